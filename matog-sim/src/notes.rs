//! The PTX that each CUBIN was compiled from, in the directory `MATOG_SIM_NOTES`.
//!
//! A CUBIN may be loaded by another process than compiled it. It stays byte for byte as NVRTC made it, so a
//! cache or a plan that holds it also serves a real GPU.

use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::path::PathBuf;

use crate::cubin;

fn directory() -> io::Result<PathBuf> {
    let directory = std::env::var_os("MATOG_SIM_NOTES");
    directory.map(PathBuf::from).ok_or_else(|| io::Error::other("MATOG_SIM_NOTES is not set"))
}

fn file_name(cubin: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(&cubin[..cubin::length(cubin)]);
    format!("{:016x}.ptx", hasher.finish())
}

pub fn write(cubin: &[u8], ptx: &[u8]) -> io::Result<()> {
    let directory = directory()?;
    std::fs::create_dir_all(&directory)?;
    // Another process may be reading or writing the same note.
    let draft = directory.join(format!("{}-{:x}.draft", std::process::id(), fastrand::u64(..)));
    std::fs::write(&draft, ptx)?;
    std::fs::rename(draft, directory.join(file_name(cubin)))
}

pub fn read(cubin: &[u8]) -> io::Result<String> {
    std::fs::read_to_string(directory()?.join(file_name(cubin)))
}
