//! The headers that matog supplies, and which of them a kernel gets.

use super::text::emit;
use super::textures;
use super::vendor::VendorHeaders;
use crate::source::analysis::Analysis;
use crate::source::libraries::lists;

/// Those that any unit or any other header may include. No name is a vendor's, since it would hide the vendor's file.
const COMMON: [(&str, &str); 14] = [
    ("matog/types.h", include_str!("include/types.h")),
    ("matog/arguments.h", include_str!("include/arguments.h")),
    ("matog/maps.h", include_str!("include/maps.h")),
    ("matog/proxies.h", include_str!("include/proxies.h")),
    ("matog/accessors.h", include_str!("include/accessors.h")),
    ("matog/guards.h", include_str!("include/guards.h")),
    ("matog/threads.h", include_str!("include/threads.h")),
    ("matog/tiling.h", include_str!("include/tiling.h")),
    ("matog/textures.h", include_str!("include/textures.h")),
    ("matog/handles.h", include_str!("include/handles.h")),
    ("matog/sampling.h", include_str!("include/sampling.h")),
    ("matog/surfaces.h", include_str!("include/surfaces.h")),
    ("matog/half.h", include_str!("include/half.h")),
    ("matog/standard.h", include_str!("include/standard.h")),
];

/// A header of matog's that stands in for a library's.
struct StandIn {
    name: &'static str,
    text: &'static str,
    /// A kernel that needs any of these gets it.
    headers: &'static str,
    /// It has the vendor's names, so a unit has one or the other.
    yields_to_vendor: bool,
}

macro_rules! stand_in {
    ($file:literal, $headers:expr, $yields_to_vendor:literal) => {
        StandIn {
            name: concat!("matog/", $file),
            text: include_str!(concat!("include/", $file)),
            headers: $headers,
            yields_to_vendor: $yields_to_vendor,
        }
    };
}

/// `cmath` stands for all of C++'s standard headers.
const ANY_OF_CPP: &str = "cmath cuda/std/*";

/// Each follows those that it needs. A kernel gets the parts of `std` with such everyday names as `size` and `count`
/// only if it asks for them, since they would clash with its own after `using namespace std`.
const STAND_INS: [StandIn; 10] = [
    stand_in!("std/type_traits.h", ANY_OF_CPP, false),
    stand_in!("std/limits.h", ANY_OF_CPP, false),
    stand_in!("std/c_library.h", ANY_OF_CPP, false),
    stand_in!("std/utility.h", ANY_OF_CPP, false),
    stand_in!("std/array.h", "array iterator cuda/std/array cuda/std/iterator", false),
    stand_in!(
        "std/algorithm.h",
        "algorithm functional numeric cuda/std/algorithm cuda/std/functional cuda/std/numeric",
        false
    ),
    stand_in!("constants.h", "math_constants.h", false),
    stand_in!("complex.h", "cuComplex.h", false),
    stand_in!("half_functions.h", "cuda_fp16.h cuda_bf16.h", true),
    stand_in!("groups.h", "cooperative_groups.h cooperative_groups/*", true),
];

/// The name and text of each header that a unit with this prelude may include.
pub(super) fn built_in(prelude: &str) -> impl Iterator<Item = (&str, &str)> {
    // The host writes each to a file, so it pays to leave out those that nothing names.
    let named = STAND_INS.iter().filter(|stand_in| prelude.contains(stand_in.name));
    COMMON.into_iter().chain(named.map(|stand_in| (stand_in.name, stand_in.text)))
}

/// The directives that include the libraries that a kernel needs. `has_half` says that a Rust struct has a 16-bit float.
pub(super) fn library_includes(analysis: &Analysis, has_half: bool) -> String {
    let needs = |headers: &str| analysis.library_headers.iter().any(|header| lists(headers, header));
    let has_half = has_half
        || needs("cuda_fp16.h cuda_bf16.h")
        || analysis.names.iter().any(|name| name.contains("half") || name.contains("bfloat16"));
    let mut text = String::new();
    for definition in &analysis.library_macros {
        emit!(text, "{definition}");
    }
    text += &VendorHeaders::of(analysis).directives(has_half);
    if !analysis.library_headers.is_empty() {
        emit!(text, "#include \"matog/standard.h\"");
    }
    if has_half {
        emit!(text, "#include \"matog/half.h\"");
    }
    for StandIn { name, yields_to_vendor, .. } in STAND_INS.iter().filter(|stand_in| needs(stand_in.headers))
    {
        if *yields_to_vendor {
            emit!(text, "#ifndef MATOG_VENDOR\n#include \"{name}\"\n#endif");
        } else {
            emit!(text, "#include \"{name}\"");
        }
    }
    if textures::are_named(analysis) {
        emit!(text, "#include \"matog/textures.h\"");
    }
    text
}
