//! The source of a T1 file's kernel, with its compiler options.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use matog_runtime::Source;

use super::file::{KernelSpecification, Language, read_text};

const MAX_BYTES: u64 = 64 << 20;

/// The options that change only the code, without their dashes and values. Others might make the compiler read or write files.
const PASSED: [&str; 8] = [
    "use_fast_math",
    "fmad",
    "ftz",
    "prec-div",
    "prec-sqrt",
    "maxrregcount",
    "restrict",
    "extra-device-vectorization",
];

/// matog sets the standard, the optimisation and the target itself, and shows no warnings.
const DROPPED: [&str; 11] =
    ["std", "O", "O1", "O2", "O3", "arch", "gpu-architecture", "w", "Wall", "lineinfo", "generate-line-info"];

/// Looks beside the T1 file, and then where else Kernel Tuner does.
fn find(name: &str, directory: &Path) -> Result<PathBuf> {
    let places = [directory.join(name), directory.join("..").join(name), PathBuf::from(name)];
    let found = places.into_iter().find(|path| path.exists());
    found.with_context(|| {
        format!("there is no `{name}` beside the T1 file, above it, or in the current directory")
    })
}

fn with_option(source: Source, option: &str, directory: &Path) -> Result<Source> {
    if let Some(definition) = option.strip_prefix("-D") {
        let definition = definition.trim_start();
        let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
        return Ok(source.define(name, value));
    }
    if let Some(path) = option.strip_prefix("-I") {
        return Ok(source.include_dir(directory.join(path.trim_start())));
    }
    let name = option.trim_start_matches('-').split('=').next().unwrap_or_default();
    let is_one_option =
        option.starts_with('-') && option.chars().all(|c| c.is_ascii_alphanumeric() || "-_=.+".contains(c));
    match name {
        _ if !is_one_option => {
            bail!("`{option}` is not supported; give each option with its value, as in `-DX=1`")
        }
        _ if DROPPED.contains(&name) => Ok(source),
        _ if PASSED.contains(&name) => Ok(source.option(format!("--{}", option.trim_start_matches('-')))),
        _ if option.starts_with("-cl-") => Ok(source.option(option)),
        _ => bail!("`{option}` is not supported"),
    }
}

/// `directory` is that of the T1 file.
pub(super) fn load(kernel: &KernelSpecification, directory: &Path) -> Result<Source> {
    let read = || {
        let path = find(&kernel.kernel_file, directory)?;
        let is_opencl = kernel.language == Language::OpenCl;
        ensure!(
            kernel.kernel_file.ends_with(".cl") == is_opencl,
            "its name must end in `.cl` for OpenCL, and only for that"
        );
        let text = read_text(&path, MAX_BYTES).with_context(|| path.display().to_string())?;
        anyhow::Ok(Source::new(path.to_string_lossy(), text).include_dir(path.parent().unwrap_or(directory)))
    };
    let mut source = read().context("KernelSpecification.KernelFile")?.define("kernel_tuner", 1);
    for (index, option) in kernel.compiler_options.iter().flatten().enumerate() {
        let key = || format!("KernelSpecification.CompilerOptions[{index}]");
        source = with_option(source, option.trim(), directory).with_context(key)?;
    }
    Ok(source)
}
