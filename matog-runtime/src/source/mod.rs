//! A kernel's source text, and what can be learned from it without a compiler.

pub(crate) mod analysis;
mod guards;
mod indices;
mod operands;
pub(crate) mod outline;
mod rewrite;
pub(crate) mod symbols;
pub(crate) mod tokens;
pub(crate) mod usage;

use std::fmt::Display;

use crate::file::named_entries;
use crate::schema::{GpuArray, Type};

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
/// A source is self-contained: it can include only the headers given to it, so the compile cache
/// and a capture see everything that affects a kernel. Mistakes in it are reported when a kernel
/// is built from it.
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
    pub(crate) text: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) defines: Vec<(String, String)>,
    pub(crate) options: Vec<String>,
    pub(crate) uses: Vec<Type>,
}
named_entries!(Source, required: [name, text], defaulted: [headers, defines, options, uses]);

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

/// Editors on Windows may start a file with a byte order mark, which is no C++ in mid-file.
fn without_mark(text: impl Into<String>) -> String {
    text.into().trim_start_matches('\u{feff}').to_owned()
}

impl Source {
    /// A source with this text. Compile errors give `name` as its file.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: without_mark(text),
            headers: Vec::new(),
            defines: Vec::new(),
            options: Vec::new(),
            uses: Vec::new(),
        }
    }

    pub(crate) fn language(&self) -> Language {
        if self.name.ends_with(".cl") { Language::OpenCl } else { Language::Cuda }
    }

    /// Declares a struct that the file names but a kernel's arguments do not.
    pub fn uses<T: GpuArray>(mut self) -> Self {
        self.uses.push(Type::of(T::SHAPE));
        self
    }

    /// Supplies the text for `#include "name"`, replacing any earlier header of that name.
    pub fn header(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        let name = name.into();
        self.headers.retain(|(known, _)| *known != name);
        self.headers.push((name, without_mark(text)));
        self
    }

    /// Defines a macro, in place of the file's own `#define` and any earlier one of that name. A kernel's
    /// [parameter](crate::KernelBuilder::parameter) of the same name overrides it.
    pub fn define(mut self, name: impl Into<String>, value: impl Display) -> Self {
        let name = name.into();
        self.defines.retain(|(known, _)| *known != name);
        self.defines.push((name, value.to_string()));
        self
    }

    /// Adds an option for NVRTC or OpenCL, such as `--use_fast_math` or `--fmad=false`. HIP takes only
    /// those two, and the host backend none. Options that define macros or read files are refused: use [`Self::define`] and
    /// [`Self::header`].
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }
}
