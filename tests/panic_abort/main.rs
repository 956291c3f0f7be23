//! A kernel's fault on the CPU is an error, however the program handles panics.
//!
//! The final program decides whether panics abort. So rustc links one with the library that cargo has built already,
//! where a cargo profile with that setting would build every dependency again.

mod program;

use std::path::{Path, PathBuf};
use std::process::Command;

/// Builds with other settings leave their libraries in the same directory. The newest is of the present source.
fn newest_library(dependencies: &Path) -> PathBuf {
    let is_library = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libmatog-") && name.ends_with(".rlib")
    };
    let libraries = dependencies.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(is_library);
    libraries.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).expect("cargo has built matog")
}

/// The standard output of a command that must succeed.
fn output_of(command: &mut Command) -> String {
    let output = command.env("MATOG_BACKEND", "host").output().unwrap();
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn faults_are_errors_where_panics_abort() {
    let test = std::env::current_exe().unwrap();
    let dependencies = test.parent().unwrap();
    let directory = tempfile::tempdir().unwrap();
    let executable = directory.path().join("program").with_extension(std::env::consts::EXE_EXTENSION);
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--edition=2024", "-Cpanic=abort", "tests/panic_abort/program.rs", "-o"]).arg(&executable);
    rustc.arg(format!("-Ldependency={}", dependencies.display()));
    rustc.arg(format!("--extern=matog={}", newest_library(dependencies).display()));
    output_of(&mut rustc);
    assert_eq!(
        output_of(&mut Command::new(executable)).trim(),
        "4 faults were errors, and panics abort: true"
    );
}

#[test]
fn faults_are_errors_where_panics_unwind() {
    program::main().unwrap();
}
