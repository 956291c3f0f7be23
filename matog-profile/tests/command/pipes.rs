//! A command whose output nobody reads any more, as in `matog doctor | head -1`.

use std::process::Command;

use crate::sandbox::{Outcome, PLAIN};
use crate::{Sandbox, cases};

cases![CASES: a_closed_pipe_ends_every_command_quietly];

fn closed_pipe() -> std::io::PipeWriter {
    let (_, writer) = std::io::pipe().unwrap();
    writer
}

fn unread(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = sandbox.command(line);
    command.stdout(closed_pipe());
    command
}

fn a_closed_pipe_ends_every_command_quietly(sandbox: &Sandbox) {
    sandbox.write("first.cu", PLAIN);
    sandbox.write("k.cu", "__global__ void k() {}");
    sandbox.run("matog capture -- ./subject").ends(0, &[]);
    // As with `2>&1 | head -1`. The plan is still written.
    Outcome::of(unread(sandbox, "matog tune --budget 1").stderr(closed_pipe())).ends(0, &[]);
    assert!(sandbox.path("matog.plan").exists());
    sandbox.write("t4.json", sandbox.run("matog export --kernel first").ends(0, &[]).out);
    sandbox.run("cp -r .matog copy").ends(0, &[]);
    for line in [
        "doctor",
        "help",
        "check k.cu",
        "report",
        "report --json",
        "export",
        "analyze .matog",
        "replay t4.json --budget 1",
        "merge .matog --dir copy",
        "compare --runs 1 -- ./subject",
    ] {
        let text = Outcome::of(&mut unread(sandbox, &format!("matog {line}"))).ends(0, &[]).text;
        assert!(!text.contains("error") && !text.contains("panicked"), "{line}: {text}");
    }
    // A failure keeps its status.
    Outcome::of(unread(sandbox, "matog check k.cu --kernel absent").stderr(closed_pipe())).ends(1, &[]);
}
