//! A translation unit: the generated text, and the headers that it may include.

use super::headers;
use super::text::{emit, line_marker};
use super::vendor::VendorHeaders;
use crate::Result;
use crate::file::Digest;
use crate::source::usage::Usage;
use crate::source::{Language, OnCpu, macro_value};
use crate::variant::{BlockOrder, Build, LoadOptions, Program};

/// A translation unit whose entry is `matog_entry`. It is the same for every backend, each of which
/// supplies its own `matog/target.h`.
#[derive(Clone)]
pub struct Unit {
    /// The kernel's name.
    pub kernel: String,
    /// What it does where `__CUDA_ARCH__` is not defined.
    pub(crate) usage_on_cpu: Usage,
    pub(crate) options: Vec<String>,
    pub(crate) load_options: LoadOptions,
    pub(crate) vendor_headers: VendorHeaders,
    /// Its registers are limited, so the compiler refuses it if that makes it spill badly.
    pub(crate) limits_registers: bool,
    /// It has constants that no profile has verified. With `MATOG_GENERAL` defined, it has none.
    pub(crate) has_unverified_constants: bool,
    /// It logs its accesses.
    pub(crate) is_traced: bool,
    supplied: Vec<(String, String)>,
    /// The text in three parts: what comes before the user's text, that text, and the entry.
    pub prelude: String,
    user: String,
    entry: String,
    /// Covers the user's text, without its comments and the numbers of its lines.
    user_digest: Digest,
}

/// The macros that matog and the tuner define for the user's text.
fn macros(program: &Program, build: &Build, poses_as_nvcc: bool) -> String {
    let mut text = String::new();
    for ((name, _), value) in program.spec.parameters.iter().zip(&build.parameters) {
        emit!(text, "#define {name} {}", macro_value(*value));
    }
    for (axis, threads) in ["X", "Y", "Z"].iter().zip(build.block.iter().flatten()) {
        emit!(text, "#define MATOG_BLOCK_{axis} {threads}");
    }
    let specialisations = &program.analysis.specialisations;
    if poses_as_nvcc && specialisations.tests_for_nvcc && program.spec.language() == Language::Cuda {
        // A text that tests for HIP has code of its own for it.
        let unless_hip = if specialisations.tests_for_hip { " && !defined(MATOG_HIP)" } else { "" };
        emit!(text, "#if !defined(__CUDACC__){unless_hip}\n#define __CUDACC__ 1\n#endif");
    }
    text
}

impl Unit {
    /// A unit of the user's, from the text before and after the user's own.
    pub(super) fn of(program: &Program, build: &Build, prelude: String, entry: String) -> Result<Self> {
        let Program { spec, analysis, .. } = program;
        let mut options = spec.source.options.clone();
        options.extend(build.compiler_options.iter().copied().map(String::from));
        let relabelled_text = analysis.relabelled_text.as_ref().filter(|_| build.is_relabelled());
        let usage = analysis.usage_with(&build.parameters);
        let OnCpu { usage, poses_as_nvcc } = analysis.specialisations.on_cpu(&build.parameters, &usage)?;
        Ok(Self {
            kernel: analysis.short_name.clone(),
            usage_on_cpu: usage,
            options,
            load_options: build.load_options,
            vendor_headers: VendorHeaders::of(analysis),
            limits_registers: build.bounds.is_some_and(|bounds| bounds.registers.is_some()),
            has_unverified_constants: build.folded.as_ref().is_some_and(|folded| !folded.is_verified),
            is_traced: build.is_traced,
            supplied: Vec::new(),
            prelude: prelude + &macros(program, build, poses_as_nvcc),
            user: relabelled_text.unwrap_or(&analysis.text).clone(),
            entry,
            user_digest: analysis.code_digest,
        })
    }

    /// A unit of matog's own, whose `text` has the entry.
    pub(crate) fn internal(name: &str, text: &str, supplied: Vec<(String, String)>, barriers: bool) -> Self {
        Self {
            kernel: name.to_owned(),
            usage_on_cpu: Usage { barriers, ..Usage::default() },
            options: Vec::new(),
            load_options: LoadOptions::default(),
            vendor_headers: VendorHeaders::default(),
            limits_registers: false,
            has_unverified_constants: false,
            is_traced: false,
            supplied,
            prelude: if name.ends_with(".cl") { String::new() } else { opening(1, true) },
            user: format!("{}{text}", line_marker(name)),
            entry: String::new(),
            user_digest: Digest::of(&text),
        }
    }

    /// The whole text.
    pub fn text(&self) -> String {
        [&*self.prelude, &self.user, &self.entry].concat()
    }

    pub(crate) fn user_text(&self) -> &str {
        &self.user
    }

    /// The name and text of each header that only this unit has.
    pub(crate) fn supplied(&self) -> impl Iterator<Item = (&str, &str)> {
        self.supplied.iter().map(|(name, text)| (&**name, &**text))
    }

    /// The name and text of each header.
    pub(crate) fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        headers::built_in(&self.prelude).chain(self.supplied())
    }

    /// Covers all that decides the compiled code, given the compiler's identity.
    pub(crate) fn key(&self, compiler: &str) -> Digest {
        Digest::of(&(self.lasting_key(Digest::of(&compiler)), &self.user))
    }

    /// Covers the same but for the numbers of the user's lines, which only the message of a failed assertion shows. So
    /// the code in a plan outlasts an edit to a comment or to another kernel.
    pub(crate) fn lasting_key(&self, target: Digest) -> Digest {
        let headers: Vec<_> = self.headers().collect();
        let text = (&self.prelude, self.user_digest, &self.entry);
        let flags = (self.usage_on_cpu.waits(), self.has_unverified_constants);
        Digest::of(&(target, text, headers, &self.options, flags))
    }
}

/// What the CPU's loop over the threads is told before the [`opening`].
pub(super) fn loop_macros(build: &Build) -> String {
    let mut text = String::new();
    if build.is_gpu {
        return text;
    }
    if build.is_traced {
        emit!(text, "#define MATOG_TRACED");
    }
    if build.order == BlockOrder::Tiled {
        emit!(text, "#define MATOG_TILED");
    }
    if let Some(folded) = &build.folded {
        let (block, grid) = build.real_sizes(folded);
        for (name, sizes) in [("BLOCK", Some(block)), ("GRID", grid)] {
            if let Some([x, y, z]) = sizes {
                emit!(text, "#define MATOG_KNOWN_{name} {{{x}, {y}, {z}}}");
            }
        }
    }
    text
}

/// The first lines of every unit.
pub(super) fn opening(walk: usize, many_threads: bool) -> String {
    format!(
        "#define MATOG_WALK {walk}\n#define MATOG_MANY_THREADS {}\n#include \"matog/target.h\"\n",
        u8::from(many_threads)
    )
}
