//! The public programs, as their authors wrote them and with the edits that let matog choose their layouts.

use anyhow::{Context, Result};
use matog::{Device, Source};
use matog_runtime::__testing::Properties;

use crate::corpus;
use crate::public::{PROGRAMS, Program, Scale, Setup};
use matog_testing::report::is_simulated;

pub const ORIGINAL: &str = "original";
pub const TUNED: &str = "tuned";

pub fn version(program: &Program, name: &str, device: &Properties) -> Result<(Source, Setup)> {
    let corpus = corpus::directory().context("the corpus is absent; name its directory in MATOG_CORPUS")?;
    let scale = match device.gpu {
        _ if is_simulated(device) => Scale::Tiny,
        true => Scale::Gpu,
        false => Scale::Cpu,
    };
    let is_original = name == ORIGINAL;
    let source =
        if is_original { program.port.unchanged(&corpus)? } else { program.port.derived(&corpus)?.0 };
    Ok((source, Setup { scale, has_authors_blocks: is_original }))
}

pub fn run(device: &Device, name: &str, version_name: &str) -> Result<()> {
    let program = PROGRAMS.iter().find(|program| program.name == name).context("no such program")?;
    let (source, setup) = version(program, version_name, device.driver().properties())?;
    (program.run)(device, &source, setup)?;
    Ok(())
}
