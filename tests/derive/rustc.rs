//! Checks one file against the build of matog that the tests already have.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

/// One of the compiler's errors.
#[derive(Debug)]
pub struct Diagnostic {
    pub message: String,
    pub line: usize,
}

/// Every file that cargo has built for this test. Only cargo knows where they are, and it finds them up to date.
static ARTIFACTS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["test", "--workspace", "--offline", "--test", "derive", "--no-run", "--message-format=json"]);
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    json_lines(&output.stdout).filter(|message| message["reason"] == "compiler-artifact").collect()
});

fn json_lines(text: &[u8]) -> impl Iterator<Item = Value> {
    text.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
}

fn files(artifact: &Value) -> impl Iterator<Item = PathBuf> {
    artifact["filenames"].as_array().unwrap().iter().map(|name| name.as_str().unwrap().into())
}

/// The errors in a program that has matog as the crate `name`.
pub fn errors(file: &Path, name: &str) -> Vec<Diagnostic> {
    let output_directory = tempfile::tempdir().unwrap();
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--edition=2024", "--emit=metadata", "--error-format=json", "--out-dir"]);
    rustc.arg(output_directory.path()).arg(file);
    let is_matog =
        |artifact: &&Value| artifact["target"]["name"] == "matog" && artifact["executable"].is_null();
    for library in files(ARTIFACTS.iter().find(is_matog).unwrap()) {
        rustc.arg(format!("--extern={name}={}", library.display()));
    }
    let directories = ARTIFACTS.iter().flat_map(files).map(|file| file.parent().unwrap().to_owned());
    for directory in BTreeSet::from_iter(directories) {
        rustc.arg(format!("-Ldependency={}", directory.display()));
    }
    let output = rustc.output().unwrap();
    let mut errors = Vec::new();
    for error in json_lines(&output.stderr).filter(|diagnostic| diagnostic["level"] == "error") {
        // The closing count of errors has no place.
        if let Some(span) = error["spans"].as_array().unwrap().iter().find(|span| span["is_primary"] == true)
        {
            let message = error["message"].as_str().unwrap().to_owned();
            errors.push(Diagnostic { message, line: span["line_start"].as_u64().unwrap() as usize });
        }
    }
    assert_eq!(output.status.success(), errors.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    errors
}
