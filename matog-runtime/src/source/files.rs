//! Finds the file that an `#include` names, alike for every backend.
//!
//! A file is known by its path, with `.` and `..` resolved. A capture holds the files under those names, so the same
//! search finds them again without a disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::description::{Files, Source};
use super::libraries::{Library, is_host_header};
use crate::Result;
use crate::error::ensure;

/// Where a system installs libraries. Its C and C++ headers there are not for a GPU, so only those in a library's own
/// directory are taken.
const SYSTEM_DIRECTORIES: [&str; 2] = ["/usr/local/include", "/usr/include"];

/// The libraries that are found there with no `include_dir`.
const SYSTEM_LIBRARIES: [&str; 1] = ["glm/"];

#[derive(Clone)]
pub(super) struct File {
    pub name: Arc<str>,
    pub text: Arc<str>,
    /// How the disk is asked for it. Unlike the name, this follows symbolic links correctly.
    path: PathBuf,
}

impl File {
    pub fn new(name: &str, text: Arc<str>) -> Self {
        Self { name: name.into(), text, path: name.into() }
    }
}

/// What an `#include` asks for.
pub(super) struct Request {
    pub name: String,
    pub is_quoted: bool,
    /// It is an `#include_next`.
    pub is_next: bool,
}

pub(super) enum Found {
    File(File),
    /// A header that matog or the vendor's toolkit supplies.
    Library,
    /// A standard header that only host code can use.
    HostHeader,
    Nothing,
}

pub(super) struct Includes<'a> {
    source: &'a Source,
    /// The source's own headers, by their normalised names.
    supplied: HashMap<String, &'a Arc<str>>,
    /// The files that were read, but for the main one and the supplied headers.
    pub read: Files,
}

/// A path with no `.` in it, and with `..` only at its start.
fn normalised(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split(std::path::is_separator) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let root = if path.starts_with(std::path::is_separator) { "/" } else { "" };
    format!("{root}{}", parts.join("/"))
}

fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

impl<'a> Includes<'a> {
    pub fn new(source: &'a Source) -> Self {
        let supplied = source.headers.iter().map(|(name, text)| (normalised(name), text)).collect();
        Self { source, supplied, read: Files::new() }
    }

    pub fn main(&self) -> File {
        File::new(&self.source.name, self.source.text.clone())
    }

    pub fn find(&mut self, request: &Request, from: &File) -> Result<Found> {
        let name = &*request.name;
        if request.is_quoted
            && !request.is_next
            && let Some(file) = self.open(directory_of(&from.path).join(name))?
        {
            return Ok(Found::File(file));
        }
        let is_other = |file: &File| !request.is_next || file.name != from.name;
        if let Some(file) = self.supplied(&normalised(name)).filter(is_other) {
            return Ok(Found::File(file));
        }
        let library = Library::of_header(name);
        let is_standard = library.is_some_and(Library::is_standard) || is_host_header(name);
        // A project may have a "math.h" or a "time.h" of its own.
        let may_be_own = if is_standard { request.is_quoted } else { library.is_none() };
        if may_be_own {
            for directory in self.directories(name) {
                if let Some(file) = self.open(directory.join(name))?.filter(is_other) {
                    return Ok(Found::File(file));
                }
            }
        }
        Ok(match library {
            Some(_) => Found::Library,
            None if is_standard => Found::HostHeader,
            None => Found::Nothing,
        })
    }

    /// Where to look for a header, in order.
    fn directories(&self, name: &str) -> Vec<&'a Path> {
        let is_in_library = name.contains('/') && !is_host_header(name);
        let is_searched =
            |directory: &&String| is_in_library || !SYSTEM_DIRECTORIES.contains(&&*normalised(directory));
        let mut directories =
            Vec::from_iter(self.source.include_dirs.iter().filter(is_searched).map(Path::new));
        directories.push(directory_of(Path::new(&self.source.name)));
        if SYSTEM_LIBRARIES.iter().any(|library| name.starts_with(library)) {
            directories.extend(SYSTEM_DIRECTORIES.map(Path::new));
        }
        directories
    }

    fn supplied(&self, name: &str) -> Option<File> {
        Some(File::new(name, Arc::clone(self.supplied.get(name)?)))
    }

    fn open(&mut self, path: PathBuf) -> Result<Option<File>> {
        let name = normalised(&path.to_string_lossy());
        if let Some(file) = self.supplied(&name) {
            return Ok(Some(file));
        }
        if name == normalised(&self.source.name) {
            return Ok(Some(self.main()));
        }
        let text_in =
            |files: &Files| files.iter().find(|(own, _)| *own == name).map(|(_, text)| text.clone());
        let text = match (&self.source.disk, text_in(&self.source.files)) {
            (None, copy) => copy,
            (Some(disk), Some(copy)) if !disk.has_directory(directory_of(&path)) => Some(copy),
            (Some(disk), _) => disk.read(&path)?,
        };
        let Some(text) = text else { return Ok(None) };
        match text_in(&self.read) {
            Some(earlier) => {
                ensure!(
                    earlier == text,
                    "a symbolic link makes {name} two different files; use their real paths"
                );
            }
            None => self.read.push((name.clone(), text.clone())),
        }
        Ok(Some(File { name: name.into(), text, path }))
    }
}
