//! `matog check`, which compiles a file's kernels as they are, and says what can be tuned in each.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use matog_runtime::__profiler::{Checked, Toolchain, check_kernel, list_kernels};
use matog_runtime::Source;
use rayon::prelude::*;
use serde_json::json;

use crate::output::print_if_open;

#[derive(clap::Args)]
pub(super) struct CheckOptions {
    /// A CUDA file, which may have host code
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Only this kernel; name a template with its arguments
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Look for headers in this directory
    #[arg(short = 'I', value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
    /// Define a macro, as 1 unless it has a value
    #[arg(short = 'D', value_name = "X[=V]")]
    defines: Vec<String>,
    /// What to compile for: `native` is this CPU, and `sm_90` and `gfx90a` are GPUs
    #[arg(long, value_name = "A", default_value = "native", value_parser = crate::architecture::parse)]
    arch: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// What a check has found.
#[derive(Default)]
struct Findings {
    kernels: Vec<(String, matog_runtime::Result<Checked>)>,
    /// The kernels that were left out, since they need arguments in their names.
    templates: Vec<String>,
}

fn examine(options: &CheckOptions) -> Result<Findings> {
    let mut source = Source::file(&options.file)?;
    for directory in &options.include_dirs {
        ensure!(directory.is_dir(), "{} is no directory", directory.display());
        source = source.include_dir(directory);
    }
    for definition in &options.defines {
        let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
        source = source.define(name, value);
    }
    let Toolchain { compiler, device } = Toolchain::new(&options.arch)?;
    let mut names = Vec::from_iter(options.kernel.clone());
    let mut templates = Vec::new();
    if names.is_empty() {
        for kernel in list_kernels(&source)? {
            if kernel.is_template { templates.push(kernel.name) } else { names.push(kernel.name) }
        }
    }
    let check = |name: String| {
        let outcome = check_kernel(&source, &name, &device, &|unit| compiler.compile(unit));
        (name, outcome)
    };
    Ok(Findings { kernels: names.into_par_iter().map(check).collect(), templates })
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    Vec::from_iter(names.into_iter().map(|name| format!("`{name}`"))).join(", ")
}

/// What can be tuned in a kernel, and what prevents the rest.
fn tuning(checked: &Checked) -> String {
    let mut tuned = Vec::new();
    let mut prevented = Vec::new();
    let arrays = quoted(checked.tuned_arrays.iter().chain(&checked.shared_arrays));
    if !arrays.is_empty() {
        tuned.push(format!("the layout of {arrays}"));
    }
    match checked.fixed_block_reason {
        Some(reason) => prevented.push(format!("it has {reason}, so you state its block sizes")),
        None if checked.sees_block => tuned.push("the block size (in a profile only)".to_owned()),
        None => tuned.push("the block size".to_owned()),
    }
    if let Some((name, element)) = checked.held_arrays.first() {
        let held = quoted(checked.held_arrays.iter().map(|(name, _)| name));
        prevented.push(format!(
            "a plain pointer keeps {held} in C's layout, so write `matog::Array<{element}> auto {name}`"
        ));
    }
    let others = if tuned.is_empty() { "only".to_owned() } else { format!("{} and", tuned.join(", ")) };
    prevented.insert(0, format!("tunes {others} the macros that you list"));
    prevented.join("; ")
}

fn as_json(findings: &Findings) -> serde_json::Value {
    let describe = |(name, outcome): &(String, matog_runtime::Result<Checked>)| {
        let error = outcome.as_ref().err().map(ToString::to_string);
        json!({ "name": name, "ok": outcome.is_ok(), "error": error, "tuning": outcome.as_ref().ok().map(tuning) })
    };
    json!({ "kernels": Vec::from_iter(findings.kernels.iter().map(describe)) })
}

fn print_text(findings: &Findings) -> Result<()> {
    for (name, outcome) in &findings.kernels {
        match outcome {
            Ok(checked) => print_if_open(format_args!("ok     {name}: {}", tuning(checked)))?,
            Err(error) => print_if_open(format_args!(
                "error  {name}: {}",
                error.to_string().replace('\n', "\n       ")
            ))?,
        }
    }
    if !findings.templates.is_empty() {
        let templates = quoted(&findings.templates);
        print_if_open(format_args!(
            "note: to check the template {templates}, give --kernel its name with its arguments"
        ))?;
    }
    let mut checked = findings.kernels.iter().filter_map(|(_, outcome)| outcome.as_ref().ok());
    if let Some(missing) =
        checked.next().map(|first| &first.missing_headers).filter(|missing| !missing.is_empty())
    {
        print_if_open(format_args!(
            "note: {} could not be found, so any macro of theirs is undefined",
            quoted(missing)
        ))?;
    }
    Ok(())
}

pub(super) fn check(options: &CheckOptions) -> Result<()> {
    let findings = examine(options);
    if options.json {
        print_if_open(as_json(findings.as_ref().unwrap_or(&Findings::default())))?;
    }
    let findings = findings?;
    if !options.json {
        print_text(&findings)?;
    }
    let file = options.file.display();
    ensure!(
        !findings.kernels.is_empty() || !findings.templates.is_empty(),
        "{file} has no `__global__` function"
    );
    match findings.kernels.iter().filter(|(_, outcome)| outcome.is_err()).count() {
        0 => Ok(()),
        failed => bail!(
            "{failed} of the {} kernels in {file} cannot be compiled for {}",
            findings.kernels.len(),
            options.arch
        ),
    }
}
