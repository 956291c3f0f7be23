//! The headers that matog supplies, and which of them a kernel gets.

use super::text::emit;
use super::textures;
use crate::source::analysis::Analysis;

/// What a kernel can include without supplying it.
const BUILT_IN: [(&str, &str); 19] = [
    ("matog/types.h", include_str!("include/types.h")),
    ("matog/arguments.h", include_str!("include/arguments.h")),
    ("matog/accessors.h", include_str!("include/accessors.h")),
    ("matog/guards.h", include_str!("include/guards.h")),
    ("matog/textures.h", include_str!("include/textures.h")),
    ("matog/handles.h", include_str!("include/handles.h")),
    ("matog/sampling.h", include_str!("include/sampling.h")),
    ("matog/surfaces.h", include_str!("include/surfaces.h")),
    ("matog/half.h", include_str!("include/half.h")),
    ("matog/standard.h", include_str!("include/standard.h")),
    ("matog/library.h", include_str!("include/library.h")),
    ("cooperative_groups.h", include_str!("include/groups.h")),
    ("cooperative_groups/reduce.h", "#include <cooperative_groups.h>\n"),
    ("cooperative_groups/scan.h", "#include <cooperative_groups.h>\n"),
    ("cooperative_groups/memcpy_async.h", "#include <cooperative_groups.h>\n"),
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

/// The name and text of each header that a unit with this prelude may include.
pub(super) fn built_in(prelude: &str) -> impl Iterator<Item = (&str, &str)> {
    let forwarded =
        FORWARDED.into_iter().flat_map(|(text, names)| names.split(' ').map(move |name| (name, text)));
    // The host writes each to a file, so it pays to leave out those that nothing names.
    BUILT_IN.into_iter().chain(forwarded.filter(|(name, _)| prelude.contains(name)))
}

/// The directives that include the libraries that a kernel needs. `has_half` says that a Rust struct has a 16-bit float.
pub(super) fn library_includes(analysis: &Analysis, has_half: bool) -> String {
    let mut text = String::new();
    for definition in &analysis.library_macros {
        emit!(text, "{definition}");
    }
    if has_half || analysis.names.iter().any(|name| name.contains("half") || name.contains("bfloat16")) {
        emit!(text, "#include \"matog/half.h\"");
    }
    for header in &analysis.library_headers {
        emit!(text, "#include <{header}>");
    }
    if textures::are_named(analysis) {
        emit!(text, "#include \"matog/textures.h\"");
    }
    text
}
