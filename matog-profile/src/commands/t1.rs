//! `matog tune --t1`: checks and captures the kernel of a T1 file, with this executable in the place of a program.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use matog_runtime::__profiler::{CAPTURE_BYTES_VARIABLE, CAPTURE_VARIABLE, Capture};

use crate::application;
use crate::directory::{CaptureFile, Directory, T1_COMMAND};
use crate::files::entries;
use crate::interrupt::{self, Interrupted};
use crate::t1::{Launcher, Problem, argument_defects, dependence};
use crate::tune::{TuneOptions, tune};

/// What a child process is to do with the kernel. With no probe, it launches it once.
#[derive(clap::Args)]
pub(super) struct LaunchOptions {
    /// The file that gets the probe's findings, since the kernel may print
    #[arg(long)]
    findings: PathBuf,
    #[arg(long)]
    timeout: u32,
    #[arg(long)]
    probe_arguments: bool,
    #[arg(long)]
    probe_parameter: Option<usize>,
    file: PathBuf,
}

/// Does the work of a child process.
pub(super) fn launch(options: &LaunchOptions) -> Result<()> {
    let problem = Problem::load(&options.file)?;
    let launcher = Launcher::new(&problem, Duration::from_secs(options.timeout.into()))?;
    let findings = match options.probe_parameter {
        Some(parameter) => Vec::from_iter(dependence(&launcher, parameter)?),
        None if options.probe_arguments => argument_defects(&launcher)?,
        None => launcher.run_defaults().map(|()| Vec::new())?,
    };
    Ok(std::fs::write(&options.findings, serde_json::to_vec(&findings)?)?)
}

/// Starts the child processes for one file.
struct Children<'a> {
    file: &'a Path,
    timeout: u32,
}

impl Children<'_> {
    /// Runs one to its end, and returns its findings.
    fn run(&self, configure: impl FnOnce(&mut Command) -> &mut Command) -> Result<Vec<String>> {
        let scratch = tempfile::tempdir()?;
        let findings = scratch.path().join("findings");
        let mut command = application::command(&[std::env::current_exe()?.into(), "launch-t1".into()]);
        command.arg("--findings").arg(&findings).args(["--timeout", &self.timeout.to_string()]);
        command.env("MATOG_ADAPT", "off").stdin(Stdio::null()).stdout(Stdio::null());
        let output =
            configure(&mut command).arg("--").arg(self.file).output().context("cannot start a process")?;
        interrupt::check()?;
        let log = String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0) => Ok(serde_json::from_slice(&std::fs::read(findings)?)?),
            Some(1) => bail!("{}", log.trim().trim_start_matches("error: ")),
            _ => bail!(
                "it crashed ({}); see whether each `Size` covers what it accesses. {}",
                output.status,
                log.trim()
            ),
        }
    }

    /// Reports all that the probes find, and fails if the arguments do not suit the kernel.
    fn probe(&self, problem: &Problem) -> Result<()> {
        let file = self.file.display();
        let defects = self.run(|command| command.arg("--probe-arguments"));
        let defects =
            defects.with_context(|| format!("{file}: the kernel does not run with its defaults"))?;
        for defect in &defects {
            eprintln!("error: {file}: {defect}");
        }
        for parameter in problem.tuned_parameters() {
            match self.run(|command| command.args(["--probe-parameter", &parameter.to_string()])) {
                Ok(findings) => findings.iter().for_each(|finding| eprintln!("warning: {file}: {finding}")),
                Err(error) if error.is::<Interrupted>() => return Err(error),
                // A configuration may fail like any variant, and the tuner reports those.
                Err(_) => {}
            }
        }
        ensure!(defects.is_empty(), "{file}: nothing is tuned, since the arguments do not suit the kernel");
        Ok(())
    }

    fn capture(&self, directory: &Directory) -> Result<()> {
        let incoming = directory.incoming()?;
        let bytes = Problem::MAX_CAPTURE_BYTES.to_string();
        let outcome = self
            .run(|command| command.env(CAPTURE_VARIABLE, incoming.path()).env(CAPTURE_BYTES_VARIABLE, bytes));
        let advice =
            "the kernel ran with padding after its arrays, and fails without, so a `Size` may be too small";
        outcome.with_context(|| format!("{}: {advice}", self.file.display()))?;
        for path in entries(incoming.path())? {
            Capture::load(&path).context("the capture was not finished; see whether the disk is full")?;
        }
        directory.keep(incoming, &[OsString::from(T1_COMMAND), self.file.canonicalize()?.into()])
    }
}

/// Names the other T1 files that have been captured into the directory.
fn note_other_files(directory: &Directory, file: &Path) -> Result<()> {
    let mut others = BTreeSet::from_iter(directory.captures()?.iter().filter_map(CaptureFile::t1_file));
    others.remove(&*file.canonicalize()?.to_string_lossy());
    if !others.is_empty() {
        eprintln!(
            "note: {} also holds {}, and the plan, the report and the export cover all its files; \
             give each file its own --dir and --plan to keep them apart",
            directory.path.display(),
            Vec::from_iter(others).join(", ")
        );
    }
    Ok(())
}

pub(super) fn tune_t1(file: &Path, directory: &Path, mut options: TuneOptions) -> Result<()> {
    let problem = Problem::load(file)?;
    for warning in &problem.warnings {
        eprintln!("warning: {}: {warning}", file.display());
    }
    if options.limits.budget.is_none() && options.limits.seconds.is_none() {
        options.limits.budget = problem.budget;
        options.limits.seconds = problem.seconds;
    }
    options.check()?;
    let directory = Directory::create(directory)?;
    let children = Children { file, timeout: options.timeout };
    eprintln!("checking the kernel of {}", file.display());
    children.probe(&problem)?;
    children.capture(&directory)?;
    note_other_files(&directory, file)?;
    tune(&directory, &options, None)
}
