//! One program, which runs in a process of its own, as its user would run it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use matog::Device;
use matog_runtime::__testing::{METER_VARIABLE, Reading};
use serde_json::Value;

use crate::{ported, public};

/// The first argument with which this executable is one of the suite's or a public one.
const OF_SUITE: &str = "suite";
const PUBLIC: &str = "public";

pub fn matog() -> PathBuf {
    std::env::var_os("MATOG_TEST_COMMAND").unwrap_or(env!("CARGO_BIN_EXE_matog").into()).into()
}

/// Runs the program that this executable's arguments name, if they name one.
pub fn run_if_asked() -> Result<bool> {
    let [_, kind, name, flags] = &Vec::from_iter(std::env::args())[..] else { return Ok(false) };
    match kind.as_str() {
        PUBLIC => ported::run(&Device::open()?, name, ported::TUNED)?,
        OF_SUITE => {
            let program = matog_examples::suite::PROGRAMS
                .iter()
                .find(|program| program.name == name)
                .context("no such program")?;
            let device = Device::open()?;
            let (size, _) = if device.driver().properties().gpu { program.gpu } else { program.cpu };
            (program.prepare)(if flags.is_empty() { size } else { flags })(
                &device,
                program.generated(),
                false,
            )?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}

pub struct Subject {
    pub name: String,
    arguments: [String; 3],
    /// Where its profiles and its compiled code are.
    pub directory: PathBuf,
}

#[derive(Debug)]
pub struct Profile {
    pub plan: PathBuf,
    pub seconds: f64,
    /// The most memory that any one of its processes had.
    pub peak_bytes: f64,
}

#[derive(Debug)]
pub struct Run {
    /// In kernels and conversions.
    pub device_seconds: f64,
    #[expect(dead_code, reason = "it is only printed")]
    pub wall: Duration,
}

/// Runs a command, which must succeed, and returns the most bytes that it or any of its descendants had.
fn peak_bytes(command: &mut Command) -> Result<f64> {
    let child = command.spawn()?.id() as i32;
    let mut status = 0;
    // SAFETY: all zeros are a valid `rusage`, both pointers are to live values, and nothing else waits for the child.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::wait4(child, &mut status, 0, &mut usage);
        usage
    };
    ensure!(status == 0, "{command:?} failed");
    Ok(1024.0 * usage.ru_maxrss as f64)
}

impl Subject {
    fn new(name: String, arguments: [&str; 3], work: &Path) -> Self {
        Self { directory: work.join(&name), name, arguments: arguments.map(String::from) }
    }

    pub fn of_suite(name: &str, flags: &str, work: &Path) -> Self {
        Self::new(name.to_owned(), [OF_SUITE, name, flags], work)
    }

    pub fn all(work: &Path) -> Vec<Self> {
        let mut all = Vec::from_iter(
            matog_examples::suite::PROGRAMS.iter().map(|program| Self::of_suite(program.name, "", work)),
        );
        for public::Program { name, .. } in public::PROGRAMS {
            all.push(Self::new(format!("public-{name}"), [PUBLIC, name, ""], work));
        }
        all
    }

    fn cache(&self) -> PathBuf {
        self.directory.join("kernels")
    }

    /// Profiles it with this command, under this name, from an empty cache.
    pub fn profile(&self, matog: &Path, name: &str, options: &[&str]) -> Result<Profile> {
        let directory = self.directory.join(name);
        for stale in [&directory, &self.cache()].into_iter().filter(|stale| stale.exists()) {
            std::fs::remove_dir_all(stale)?;
        }
        std::fs::create_dir_all(&directory)?;
        let plan = directory.join("matog.plan");
        let mut command = Command::new(matog);
        command.args(["profile", "--dir"]).arg(&directory).arg("--plan").arg(&plan).args(options);
        command.arg("--").arg(std::env::current_exe()?).args(&self.arguments);
        let start = Instant::now();
        let peak_bytes = peak_bytes(command.env("MATOG_CACHE", self.cache()).stdout(std::io::stderr()))?;
        Ok(Profile { plan, seconds: start.elapsed().as_secs_f64(), peak_bytes })
    }

    /// Captures it, and tunes it from an empty cache under a time limit. Returns the plan, and the seconds that tuning took.
    pub fn tune_within(&self, seconds: u32) -> Result<(PathBuf, f64)> {
        let plan = self.profile(&matog(), "limited", &["--seconds", "0"])?.plan;
        let mut command = Command::new(matog());
        command.args(["tune", "--seconds", &seconds.to_string(), "--plan"]).arg(&plan);
        command.arg("--dir").arg(self.directory.join("limited"));
        command.env("MATOG_CACHE", self.cache()).stdout(std::io::stderr());
        let start = Instant::now();
        ensure!(command.status()?.success(), "{command:?} failed");
        Ok((plan, start.elapsed().as_secs_f64()))
    }

    /// The plan of a profile with no options, which is made unless it has been.
    pub fn plan(&self) -> Result<PathBuf> {
        let plan = self.directory.join("default/matog.plan");
        if plan.exists() { Ok(plan) } else { Ok(self.profile(&matog(), "default", &[])?.plan) }
    }

    /// The kernels in the report of a profile that has measured every proposed layout, and nothing else.
    pub fn kernels_in_all_layouts(&self) -> Result<Vec<Value>> {
        let directory = tempfile::tempdir()?;
        let run = |arguments: &[&str]| {
            let mut command = Command::new(matog());
            command.args(&arguments[..1]).arg("--dir").arg(directory.path()).args(&arguments[1..]);
            let output = command.current_dir(&directory).env("MATOG_CACHE", self.cache()).output()?;
            ensure!(
                output.status.success(),
                "{command:?} failed: {}",
                String::from_utf8_lossy(&output.stderr)
            );
            Ok(output.stdout)
        };
        let program = std::env::current_exe()?;
        let [kind, name, flags] = &self.arguments;
        run(&[
            "profile",
            "--all-layouts",
            "--",
            program.to_str().context("its path is no text")?,
            kind,
            name,
            flags,
        ])?;
        let report: Value = serde_json::from_slice(&run(&["report", "--json"])?)?;
        Ok(report["devices"][0]["kernels"].as_array().context("the report has no kernels")?.clone())
    }

    fn run(&self, configure: impl FnOnce(&mut Command) -> &mut Command) -> Result<Run> {
        let readings = tempfile::tempdir()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(&self.arguments).env(METER_VARIABLE, readings.path()).stdout(Stdio::null());
        let start = Instant::now();
        ensure!(configure(&mut command).status()?.success(), "{command:?} failed");
        let mut run = Run { device_seconds: 0.0, wall: start.elapsed() };
        for file in readings.path().read_dir()? {
            let reading = Reading::load(&file?.path())?;
            run.device_seconds += reading.seconds - reading.transfer_seconds;
        }
        Ok(run)
    }

    /// The seconds in kernels and conversions under a plan, and in a fixed layout if one is given.
    pub fn planned(&self, plan: &Path, layout: Option<&str>) -> Result<f64> {
        let run = self.run(|command| {
            command.env("MATOG_CACHE", self.cache()).env("MATOG_LAYOUT", layout.unwrap_or_default());
            command.env("MATOG_PLAN", plan).env("MATOG_ADAPT", "plan")
        })?;
        Ok(run.device_seconds)
    }

    /// A run with no plan.
    pub fn live(&self, cache: &Path, remembers: bool) -> Result<Run> {
        self.run(|command| command.env("MATOG_CACHE", cache).env("MATOG_REMEMBER", remembers.to_string()))
    }
}
