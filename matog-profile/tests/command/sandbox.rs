//! A directory to run commands in.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::{chooser, clock, subject};

/// A body that is right under every `V`.
/// Most tests count the variants of their own parameters, so a sandbox sets this.
pub const WITHOUT_ENTRY_KNOBS: &str = "MATOG_TEST_WITHOUT_ENTRY_KNOBS";

pub const PLAIN: &str = "p[i].b += 1;";

pub struct Sandbox(tempfile::TempDir);

/// What a command printed, and how it ended.
pub struct Outcome {
    code: Option<i32>,
    pub out: String,
    pub text: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), text: format!("{out}{err}"), out }
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Asserts the exit code, and that each part was printed.
    #[track_caller]
    pub fn ends(self, code: i32, parts: &[&str]) -> Self {
        let said = parts.iter().all(|part| self.text.contains(part));
        assert!(self.code == Some(code) && said, "exit {:?}, wanted {parts:?}:\n{}", self.code, self.text);
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ends(0, &[]).out).unwrap()
    }
}

/// Waits for a condition. The limit only keeps a broken build from waiting for ever.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    for _ in 0..60_000 {
        if condition() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("it never happened");
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        for name in [subject::COMMAND, chooser::COMMAND] {
            std::os::unix::fs::symlink(std::env::current_exe().unwrap(), sandbox.path(name)).unwrap();
        }
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// The command under test.
    pub fn matog() -> PathBuf {
        std::env::var_os("MATOG_TEST_COMMAND").unwrap_or(env!("CARGO_BIN_EXE_matog").into()).into()
    }

    /// A command that runs here. Its words are separated by spaces, and `matog` is the one under test. On the
    /// CPU its time is [counted](clock).
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = match words.next().unwrap() {
            "matog" => Command::new(Self::matog()),
            program => Command::new(program),
        };
        command.args(words).current_dir(&self.0).stdout(Stdio::piped()).stderr(Stdio::piped());
        // No message may be lost in a backtrace.
        command.env("RUST_BACKTRACE", "1");
        command.env(WITHOUT_ENTRY_KNOBS, "true");
        if *clock::IS_HOST {
            clock::count(&mut command, self.0.path());
        }
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }

    /// Profiles the subject with this body for its first kernel.
    pub fn profile(&self, body: &str, flags: &str) -> Outcome {
        self.write("first.cu", body);
        self.run(&format!("matog profile -- ./subject {flags}"))
    }

    /// What the subject reports under the plan.
    #[track_caller]
    pub fn planned(&self, flags: &str) -> Value {
        self.run(&format!("env MATOG_PLAN=matog.plan MATOG_ADAPT=plan ./subject {flags}")).json()
    }

    /// The T4 results so far.
    pub fn results(&self) -> Vec<Value> {
        let outcome = self.run("matog export");
        if outcome.text.contains("nothing has been measured") {
            return Vec::new();
        }
        outcome.json()["results"].as_array().unwrap().clone()
    }

    /// T4's verdict on each value of `V`.
    pub fn verdicts(&self) -> Vec<String> {
        let verdict = |result: &Value| {
            (result["configuration"]["V"].as_i64(), result["invalidity"].as_str().unwrap().to_owned())
        };
        let distinct: std::collections::BTreeSet<_> = self.results().iter().map(verdict).collect();
        distinct.into_iter().map(|(_, verdict)| verdict).collect()
    }

    /// The number of processes that run here.
    pub fn processes(&self) -> usize {
        let here = self.0.path().canonicalize().unwrap();
        let directories = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path().join("cwd"));
        directories.filter(|link| link.read_link().is_ok_and(|directory| directory == here)).count()
    }
}
