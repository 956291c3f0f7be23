//! A source as the user describes it.

use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::disk::{Disk, without_mark};
use super::tokens::is_identifier;
use super::words::Words;
use crate::error::ensure;
use crate::file::{Digest, named_entries};
use crate::schema::{GpuArray, Type};
use crate::{Error, Result};

/// Options that would let code past the analysis, the cache's key and the capture.
const HIDDEN_INPUTS: [&str; 10] = [
    "-D",
    "-U",
    "-I",
    "-include",
    "--define",
    "--undefine",
    "--include",
    "--pre-include",
    "-use-pch",
    "--use-pch",
];

/// Files, each with its name and its text.
pub(crate) type Files = Vec<(String, Arc<str>)>;

/// What a source is written in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    /// CUDA C++.
    #[default]
    Cuda,
    /// OpenCL C.
    OpenCl,
}

/// A kernel's source text, with all that it needs to compile. It is CUDA C++, or OpenCL C if its name ends
/// in `.cl`.
///
/// A source is either read from the disk with [`Source::file`], or held in the program together with its
/// [headers](Source::header). It may be a whole CUDA program, since matog compiles only what a kernel reaches.
/// Mistakes in it are reported when a kernel is built from it, or first launched.
///
/// ```
/// let source = matog::Source::new("scale.cu", r#"
///     #include "twice.h"
///     __global__ void scale(float* x) { x[matog::index()] = twice(OFFSET); }
/// "#)
/// .header("twice.h", "__device__ float twice(float v) { return 2 * v; }")
/// .define("OFFSET", 1.5);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: Arc<str>,
    pub(crate) headers: Files,
    pub(crate) defines: Vec<(String, String)>,
    pub(crate) options: Vec<String>,
    pub(crate) uses: Vec<Type>,
    pub(crate) include_dirs: Vec<String>,
    /// Headers that were read from a disk before, such as the one of the machine that made a capture.
    pub(crate) files: Arc<Files>,
    /// `None` if it may read no file.
    pub(super) disk: Option<Arc<Disk>>,
    /// The parameters with words, of the kernel that it is read for.
    pub(super) words: Words,
    digest: Arc<OnceLock<Digest>>,
}
// Its only shared state is a cache of files that were read, whose entries are added whole.
impl std::panic::UnwindSafe for Source {}
impl std::panic::RefUnwindSafe for Source {}

named_entries!(
    Source,
    required: [name, text],
    defaulted: [headers, defines, options, uses, include_dirs, files],
    transient: [disk, words, digest],
);

/// A [`Source`] from a file, which is found as `include_str!` finds it and compiled into the
/// program.
///
/// ```ignore
/// let source = matog::source!("drift.cu");
/// ```
#[macro_export]
macro_rules! source {
    ($path:expr $(,)?) => {
        $crate::Source::new($path, ::core::include_str!($path))
    };
}

/// A path as every system reads it, since a capture may be tuned on another.
fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

impl Source {
    /// A source with this text. Compile errors give `name` as its file.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: without_mark(&text.into()),
            headers: Vec::new(),
            defines: Vec::new(),
            options: Vec::new(),
            uses: Vec::new(),
            include_dirs: Vec::new(),
            files: Arc::default(),
            disk: None,
            words: Words::new(),
            digest: Arc::default(),
        }
    }

    /// Reads a source from the disk. It can include the files around it, as it could under nvcc.
    ///
    /// Each header is read once, when the first kernel that includes it is built.
    ///
    /// ```no_run
    /// let source = matog::Source::file("src/Simulation.cu")?.include_dir("third_party/glm");
    /// # Ok::<(), matog::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The file cannot be read, or has more than 64 MiB.
    pub fn file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let disk = Disk::new();
        let text = disk.read(path)?.ok_or_else(|| Error::file(path, "there is no such file"))?;
        Ok(Self { text, disk: Some(Arc::new(disk)), ..Self::new(with_slashes(path), "") })
    }

    /// Adds a directory in which to look for headers, after those added before, as `-I` does for nvcc.
    pub fn include_dir(mut self, directory: impl AsRef<Path>) -> Self {
        self.include_dirs.push(with_slashes(directory.as_ref()));
        self.disk.get_or_insert_with(|| Arc::new(Disk::new()));
        self.changed()
    }

    fn changed(self) -> Self {
        Self { digest: Arc::default(), ..self }
    }

    /// The same source with another text in its main file.
    pub(crate) fn with_text(&self, text: &str) -> Self {
        Self { text: text.into(), ..self.clone() }.changed()
    }

    /// The same source, to be read for a kernel whose parameters have these words.
    pub(crate) fn with_words(&self, words: &Words) -> Self {
        Self { words: words.clone(), ..self.clone() }
    }

    /// The same source with these headers in place of a disk.
    pub(crate) fn sealed(&self, files: Arc<Files>) -> Self {
        Self { files, disk: None, ..self.clone() }
    }

    /// The same source, with copies of headers to take where a directory is missing.
    pub(crate) fn with_copies(&self, files: &Arc<Files>) -> Self {
        let files = if self.disk.is_some() { files } else { &self.files };
        Self { files: files.clone(), ..self.clone() }
    }

    /// The text of one of its files, by the name that errors give it.
    pub(crate) fn text_of(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter().chain(&*self.files);
        let header =
            || headers.find(|(own, _)| own.trim_start_matches("./") == name).map(|(_, text)| &**text);
        Some(&*self.text).filter(|_| name == self.name).or_else(header)
    }

    /// Tells apart the sources that do not share their variables.
    pub(crate) fn digest(&self) -> Digest {
        let compute =
            || Digest::of(&(&self.name, &self.text, &self.headers, &self.defines, &self.include_dirs));
        *self.digest.get_or_init(compute)
    }

    /// Fails if a name or an option would become code.
    pub(super) fn check(&self) -> Result<()> {
        for (name, _) in &self.headers {
            ensure!(
                !name.is_empty() && !name.starts_with("matog/"),
                "{name:?} is no name for a header; use a path such as `util/math.h`, outside `matog/`"
            );
        }
        for (name, value) in &self.defines {
            ensure!(is_identifier(name), "{name:?} is no name for a macro");
            ensure!(
                !value.contains(['\n', '\r', '\0'])
                    && !value.contains("/*")
                    && !value.trim_end().ends_with('\\'),
                "the value of `{name}` must be one line, without a comment"
            );
        }
        for option in &self.options {
            ensure!(option.starts_with('-') && !option.contains('\0'), "{option:?} is no compiler option");
            ensure!(
                !HIDDEN_INPUTS.iter().any(|prefix| option.starts_with(prefix)),
                "the option `{option}` is not allowed; use `Source::define`, `Source::include_dir` or `Source::header`"
            );
        }
        Ok(())
    }

    pub(crate) fn language(&self) -> Language {
        if self.name.ends_with(".cl") { Language::OpenCl } else { Language::Cuda }
    }

    /// Declares a struct that the file names but a kernel's arguments do not.
    pub fn uses<T: GpuArray>(mut self) -> Self {
        self.uses.push(Type::of(T::SHAPE));
        self
    }

    /// Supplies the text for `#include "name"`, replacing any earlier header or any file of that name.
    ///
    /// The name may also be the header's path, written as the source's own name is. A source `gpu/k.cu` then
    /// finds the header `common/math.h` with `#include "../common/math.h"`.
    pub fn header(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        let name = name.into();
        self.headers.retain(|(known, _)| *known != name);
        self.headers.push((name, without_mark(&text.into())));
        self.changed()
    }

    /// Defines a macro, in place of the file's own `#define` and any earlier one of that name. A kernel's
    /// [parameter](crate::KernelBuilder::parameter) of the same name overrides it.
    pub fn define(mut self, name: impl Into<String>, value: impl Display) -> Self {
        let name = name.into();
        self.defines.retain(|(known, _)| *known != name);
        self.defines.push((name, value.to_string()));
        self.changed()
    }

    /// Adds an option for NVRTC or OpenCL, such as `--use_fast_math` or `--fmad=false`. HIP takes only
    /// those two, and the host backend none. Options that define macros or read files are refused: use
    /// [`Self::define`], [`Self::include_dir`] and [`Self::header`].
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }
}
