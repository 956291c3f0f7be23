//! A translation unit: the generated text, and the headers that it may include.

use std::sync::Arc;

use super::text::{emit, line_marker};
use crate::file::Digest;
use crate::source::usage::Usage;
use crate::variant::{Build, LoadOptions, Program};

/// What a kernel can include without supplying it.
const BUILT_IN: [(&str, &str); 11] = [
    ("matog/accessors.h", include_str!("include/accessors.h")),
    ("matog/guards.h", include_str!("include/guards.h")),
    ("matog/half.h", include_str!("include/half.h")),
    ("matog/standard.h", include_str!("include/standard.h")),
    ("matog/library.h", include_str!("include/library.h")),
    ("cooperative_groups.h", include_str!("include/groups.h")),
    ("cooperative_groups/reduce.h", "#include <cooperative_groups.h>\n"),
    ("math_constants.h", include_str!("include/constants.h")),
    ("cuComplex.h", include_str!("include/complex.h")),
    ("cuda_fp16.h", "#include \"matog/half.h\"\nusing half = __half;\n"),
    ("cuda_bf16.h", "#include \"matog/half.h\"\nusing nv_bfloat16 = __nv_bfloat16;\n"),
];

/// Headers that only include one of matog's own, and their names.
const FORWARDED: [(&str, &str); 2] = [
    (
        "#include \"matog/standard.h\"\n",
        "assert.h cuda.h cuda_runtime.h cuda_runtime_api.h device_functions.h device_launch_parameters.h float.h \
         limits.h math.h stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h vector_functions.h vector_types.h",
    ),
    (
        "#include \"matog/library.h\"\n",
        "algorithm cassert cfloat climits cmath cstddef cstdint cstdio cstdlib cstring limits type_traits utility \
         cuda/std/cmath cuda/std/cstdint cuda/std/limits cuda/std/type_traits cuda/std/utility",
    ),
];

/// A translation unit whose entry is `matog_entry`. It is the same for every backend, each of which
/// supplies its own `matog/target.h`.
#[derive(Clone)]
pub struct Unit {
    /// The name and text of the user's file, for a compiler that quotes it.
    pub(crate) file: String,
    pub(crate) source: Arc<str>,
    /// The kernel's name.
    pub kernel: String,
    pub(crate) usage: Usage,
    pub(crate) options: Vec<String>,
    pub(crate) load_options: LoadOptions,
    supplied: Vec<(String, String)>,
    /// The text in three parts: what comes before the user's macros and file, those, and the entry.
    pub prelude: String,
    user: String,
    entry: String,
}

/// The user's macros and file.
pub(super) fn user_text(program: &Program, build: &Build) -> String {
    let spec = &program.spec;
    let analysis = &program.analysis;
    let mut user = String::new();
    let tuned = |name: &str| spec.parameters.iter().any(|(other, _)| other == name);
    for (name, value) in spec.source.defines.iter().filter(|(name, _)| !tuned(name)) {
        emit!(user, "#define {name} {value}");
    }
    for ((name, _), value) in spec.parameters.iter().zip(&build.parameters) {
        // Brackets would keep a value from being pasted into a name.
        if *value < 0 {
            emit!(user, "#define {name} ({value})");
        } else {
            emit!(user, "#define {name} {value}");
        }
    }
    for (axis, threads) in ["X", "Y", "Z"].iter().zip(build.block.iter().flatten()) {
        emit!(user, "#define MATOG_BLOCK_{axis} {threads}");
    }
    emit!(user, "{}{}\n", line_marker(&spec.source.name), analysis.text);

    user
}

impl Unit {
    /// A unit of the user's, from the three parts of its text.
    pub(super) fn of(
        Program { spec, analysis, .. }: &Program,
        build: &Build,
        [prelude, user, entry]: [String; 3],
    ) -> Self {
        let mut options = spec.source.options.clone();
        for (option, value) in &build.compiler_options {
            options.push(format!("{option}={value}"));
        }
        Self {
            file: spec.source.name.clone(),
            source: spec.source.text.as_str().into(),
            kernel: analysis.short_name.clone(),
            usage: analysis.usage.clone(),
            options,
            load_options: build.load_options,
            supplied: analysis.headers.clone(),
            prelude,
            user,
            entry,
        }
    }

    /// A unit of matog's own, whose `text` has the entry.
    pub(crate) fn internal(name: &str, text: &str, supplied: Vec<(String, String)>, barriers: bool) -> Self {
        Self {
            file: String::new(),
            source: "".into(),
            kernel: name.to_owned(),
            usage: Usage { barriers, ..Usage::default() },
            options: Vec::new(),
            load_options: LoadOptions::default(),
            supplied,
            prelude: if name.ends_with(".cl") { String::new() } else { opening(1, true) },
            user: format!("{}{text}", line_marker(name)),
            entry: String::new(),
        }
    }

    /// The whole text.
    pub fn text(&self) -> String {
        [&*self.prelude, &self.user, &self.entry].concat()
    }

    pub(crate) fn user_text(&self) -> &str {
        &self.user
    }

    /// The name and text of each header that is not built in.
    pub(crate) fn supplied(&self) -> impl Iterator<Item = (&str, &str)> {
        self.supplied.iter().map(|(name, text)| (&**name, &**text))
    }

    /// The name and text of each header. One that the user supplies replaces a built-in one.
    pub(crate) fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let kept = |(name, _): &(&str, &str)| self.supplied.iter().all(|(other, _)| other != name);
        let forwarded =
            FORWARDED.into_iter().flat_map(|(text, names)| names.split(' ').map(move |name| (name, text)));
        // The host writes each to a file, so it pays to leave out those that nothing names.
        let is_named = |(name, _): &(&str, &str)| {
            self.user.contains(name) || self.supplied.iter().any(|(_, text)| text.contains(name))
        };
        BUILT_IN.into_iter().chain(forwarded.filter(is_named)).filter(kept).chain(self.supplied())
    }

    /// Covers all that decides the compiled code, given the compiler's identity.
    pub(crate) fn key(&self, compiler: &str) -> Digest {
        let headers: Vec<_> = self.headers().collect();
        Digest::of(&(compiler, self.text(), headers, &self.options, self.usage.waits()))
    }
}

/// The first lines of every unit.
pub(super) fn opening(walk: usize, many_threads: bool) -> String {
    format!(
        "#define MATOG_WALK {walk}\n#define MATOG_MANY_THREADS {}\n#include \"matog/target.h\"\n",
        u8::from(many_threads)
    )
}
