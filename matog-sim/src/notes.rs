//! The PTX that each CUBIN was compiled from, in the directory `MATOG_SIM_NOTES`.
//!
//! A CUBIN may be loaded by another process than compiled it. It stays byte for byte as NVRTC made it, so a
//! cache or a plan that holds it also serves a real GPU.

use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::path::PathBuf;

pub const ELF_MAGIC: &[u8] = b"\x7fELF";
pub const ELF_HEADER_BYTES: usize = 64;

/// The length of an ELF file that ends with its tables, as a CUBIN does.
pub fn elf_length(header: &[u8]) -> usize {
    let field = |start: usize, bytes: usize| {
        header[start..][..bytes].iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
    };
    let segments_end = field(0x20, 8) + field(0x36, 2) * field(0x38, 2);
    let sections_end = field(0x28, 8) + field(0x3a, 2) * field(0x3c, 2);
    segments_end.max(sections_end)
}

fn directory() -> io::Result<PathBuf> {
    let directory = std::env::var_os("MATOG_SIM_NOTES");
    directory.map(PathBuf::from).ok_or_else(|| io::Error::other("MATOG_SIM_NOTES is not set"))
}

fn file_name(cubin: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(&cubin[..elf_length(cubin)]);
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
