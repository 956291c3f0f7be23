//! The value of `--arch`.

use std::process::Command;

use matog_runtime::__profiler::{Nvrtc, Toolchain, check_kernel};
use matog_runtime::{ErrorKind, Source};

/// No release of NVRTC that matog takes has an older one.
const OLDEST_NVIDIA: u32 = 50;

/// Every release of hiprtc that matog takes has this one.
const KNOWN_AMD: &str = "gfx90a";

/// Compiles an empty kernel. It is the work of the hidden command `try-arch`.
pub(crate) fn try_compiling(architecture: &str) -> anyhow::Result<()> {
    let Toolchain { compiler, device } = Toolchain::new(architecture)?;
    let source = Source::new("empty.cu", "__global__ void empty() {}");
    check_kernel(&source, "empty", &device, &|unit| compiler.compile(unit))?;
    Ok(())
}

/// It asks another process, since hiprtc may abort on an architecture that it does not know.
fn compiles_for(architecture: &str) -> bool {
    let run = |matog| Command::new(matog).args(["try-arch", architecture]).output();
    std::env::current_exe().and_then(run).is_ok_and(|output| output.status.success())
}

/// Says so if NVRTC does not list an architecture. It would make PTX for any later one, even one that no GPU has.
fn unknown_to_nvrtc(number: u32) -> Option<String> {
    let known = Nvrtc::architectures();
    if known.is_empty() || known.contains(&number) {
        return None;
    }
    let names = Vec::from_iter(known.iter().map(|known| format!("sm_{known}")));
    Some(format!("`sm_{number}` is no architecture that this NVRTC knows; it has {}", names.join(", ")))
}

/// Refuses a name that is no architecture. A missing compiler is no mistake in the command, so that fails later.
pub(crate) fn parse(name: &str) -> Result<String, String> {
    let number = name.strip_prefix("sm_").and_then(|number| number.parse::<u32>().ok());
    let failure = Toolchain::new(name).err();
    if let Some(error) = &failure
        && (error.kind() == ErrorKind::Invalid || number.is_some_and(|number| number < OLDEST_NVIDIA))
    {
        return Err(error.to_string());
    }
    if let Some(refusal) = number.and_then(unknown_to_nvrtc) {
        // For a GPU that is too old, the error says which NVRTC to install.
        let advice = failure.map(|error| format!("; {error}")).unwrap_or_default();
        return Err(refusal + &advice);
    }
    // hiprtc has no list of its architectures, and refuses one only when it compiles.
    let is_in_doubt = failure.is_none() && name.starts_with("gfx") && name != KNOWN_AMD;
    if is_in_doubt && !compiles_for(name) && compiles_for(KNOWN_AMD) {
        return Err(format!("`{name}` is no architecture that this hiprtc knows"));
    }
    Ok(name.to_owned())
}
