//! Slurm's job arrays, file systems without locks, and profiles that cannot be written.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::sandbox::{Outcome, PLAIN};
use crate::{Sandbox, cases};

cases![CASES:
    a_task_that_is_submitted_again_keeps_its_shard,
    shards_are_tuned_and_merged_without_file_locks,
    reading_a_profile_changes_nothing_and_needs_no_write_access,
];

const NOBODY: u32 = 65534;

/// Makes every lock fail with the error that `LOCK_ERROR` numbers, as on Lustre without `flock`.
const NO_LOCKS: &str = r#"
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
static int refuse() { errno = atoi(getenv("LOCK_ERROR")); return -1; }
extern "C" int flock(int, int) { return refuse(); }
#define WRAP(name) extern "C" int name(int file, int command, ...) { \
    if (command == GETLK || command == SETLK || command == SETLKW) return refuse(); \
    va_list rest; va_start(rest, command); void* argument = va_arg(rest, void*); va_end(rest); \
    return ((int (*)(int, int, ...))dlsym(RTLD_NEXT, #name))(file, command, argument); }
WRAP(fcntl)
WRAP(fcntl64)
"#;

fn a_task_that_is_submitted_again_keeps_its_shard(sandbox: &Sandbox) {
    let script = include_str!("../../../scripts/tune.sbatch");
    // That would give each task all of a node's GPUs.
    assert!(!script.contains("--exclusive"));
    sandbox.write("tune.sbatch", script);
    sandbox.write("matog", "#!/bin/sh\necho \"$@\"\n");
    sandbox.run("chmod +x matog").ends(0, &[]);
    let task = |array: &[u32], id: u32, setting: &str| {
        let mut command =
            sandbox.command(&format!("env PATH=.:/usr/bin:/bin {setting} bash tune.sbatch --dir d"));
        let values = [id, array.len() as u32, array[0], array[array.len() - 1]];
        for (name, value) in ["ID", "COUNT", "MIN", "MAX"].into_iter().zip(values) {
            command.env(format!("SLURM_ARRAY_TASK_{name}"), value.to_string());
        }
        Outcome::of(&mut command)
    };
    let shards = |array: &[u32], setting: &str| {
        let shard =
            |&id| task(array, id, setting).ends(0, &["--dir d"]).out.split(' ').nth(2).unwrap().to_owned();
        Vec::from_iter(array.iter().map(shard)).join(" ")
    };
    assert_eq!(shards(&[1, 2, 3, 4], ""), "1/4 2/4 3/4 4/4");
    assert_eq!(shards(&[0, 1, 2, 3], ""), "4/4 1/4 2/4 3/4");
    assert_eq!(shards(&[3], "MATOG_SHARDS=4"), "3/4");
    task(&[3], 3, "").ends(2, &["MATOG_SHARDS"]);

    sandbox.run("mkdir -p d/shards").ends(0, &[]);
    sandbox.write("d/shards/0123abcd-2-of-4.sqlite", "");
    assert_eq!(shards(&[3], ""), "3/4");
    assert_eq!(shards(&[1], ""), "1/4");
    assert_eq!(shards(&[1, 4], ""), "1/4 4/4");
    assert_eq!(shards(&[2, 3], ""), "2/4 3/4");
    assert_eq!(shards(&[1, 2, 3, 4, 5], ""), "1/5 2/5 3/5 4/5 5/5");
    task(&[1, 2], 1, "").ends(2, &["MATOG_SHARDS"]);
    assert_eq!(shards(&[1, 2], "MATOG_SHARDS=2"), "1/2 2/2");
}

fn shards_are_tuned_and_merged_without_file_locks(sandbox: &Sandbox) {
    sandbox.write("no_locks.cpp", NO_LOCKS);
    let commands = format!("-DGETLK={} -DSETLK={} -DSETLKW={}", libc::F_GETLK, libc::F_SETLK, libc::F_SETLKW);
    sandbox.run(&format!("c++ -shared -fPIC {commands} no_locks.cpp -o no_locks.so -ldl")).ends(0, &[]);
    let run = |line: &str, error: i32| {
        let mut command = sandbox.command(line);
        let others = command.get_envs().find(|(name, _)| *name == "LD_PRELOAD").and_then(|(_, value)| value);
        let libraries =
            format!("{} {}", sandbox.path("no_locks.so").display(), others.unwrap_or_default().display());
        Outcome::of(command.env("LD_PRELOAD", libraries).env("LOCK_ERROR", error.to_string()))
    };
    sandbox.write("first.cu", PLAIN);
    run("matog capture -- ./subject --values 2", libc::ENOSYS).ends(0, &["has no locks"]);
    run("matog tune --strategy exhaustive --shard 1/2", libc::ENOSYS).ends(0, &[]);
    run("matog tune --strategy exhaustive --shard 2/2", libc::ENOLCK).ends(0, &[]);
    run("matog merge", libc::EOPNOTSUPP).ends(0, &["merged 2 file(s)", "has no locks"]);
    assert_eq!(run("matog export", libc::ENOSYS).json()["results"].as_array().unwrap().len(), 2);
    assert_eq!(sandbox.planned("--values 2")["sum"], 501_500);
    // Any other failure says nothing about the file system.
    run("matog merge", libc::EIO).ends(1, &["Input/output error"]);
}

/// When each file and directory was last changed, and the files' contents.
fn contents(path: &Path) -> BTreeMap<PathBuf, (SystemTime, Option<Vec<u8>>)> {
    let own = (path.metadata().unwrap().modified().unwrap(), std::fs::read(path).ok());
    let mut all = BTreeMap::from([(path.to_owned(), own)]);
    for entry in path.read_dir().into_iter().flatten() {
        all.extend(contents(&entry.unwrap().path()));
    }
    all
}

fn reading_a_profile_changes_nothing_and_needs_no_write_access(sandbox: &Sandbox) {
    sandbox.profile(PLAIN, "").ends(0, &[]);
    let results = sandbox.results();
    // A tuner that is killed in the middle of a write leaves a journal, which SQLite would roll back.
    let store = rusqlite::Connection::open(sandbox.path(".matog/profile.sqlite")).unwrap();
    store.execute_batch("BEGIN; DELETE FROM measurements").unwrap();
    store.cache_flush().unwrap();
    sandbox.run("cp -R .matog killed").ends(0, &[]);
    drop(store);
    sandbox.run("rm killed/lock").ends(0, &[]);
    sandbox.run("cp -R killed untuned").ends(0, &[]);
    sandbox.run("rm untuned/profile.sqlite untuned/profile.sqlite-journal").ends(0, &[]);
    sandbox.run("cp -R untuned merged").ends(0, &[]);

    // Root may write anywhere, so it reads as another user, who must be able to reach the command.
    let is_root = sandbox.path(".matog").metadata().unwrap().uid() == 0;
    Outcome::of(sandbox.command("cp").arg(Sandbox::matog()).arg("reader")).ends(0, &[]);
    std::fs::set_permissions(sandbox.path("."), Permissions::from_mode(0o777)).unwrap();
    sandbox.run("rm matog.plan").ends(0, &[]);
    sandbox.run("chmod -R a+rwX merged").ends(0, &[]);
    let profiles = || [".matog", "killed", "untuned"].map(|name| contents(&sandbox.path(name)));
    let before = profiles();
    for mode in ["a+rwX", "a-w"] {
        sandbox.run(&format!("chmod -R {mode} .matog killed untuned")).ends(0, &[]);
        let read = |words: &str| {
            let mut command = sandbox.command(&format!("./reader {words}"));
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            Outcome::of(&mut command)
        };
        for directory in [".matog", "killed"] {
            read(&format!("report --dir {directory} --html report.html")).ends(0, &["first"]);
            read(&format!("analyze {directory}")).ends(0, &["first"]);
            assert_eq!(
                read(&format!("export --dir {directory}")).json()["results"].as_array(),
                Some(&results)
            );
            read(&format!("merge --dir merged {directory}")).ends(0, &["merged 1 file(s)"]);
        }
        read("report --dir untuned").ends(1, &["run `matog tune` first"]);
        assert!(profiles() == before, "a profile has changed under {mode}");
    }
    sandbox.run("chmod -R u+w .").ends(0, &[]);
}
