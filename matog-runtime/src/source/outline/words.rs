//! The words that C++ and CUDA give a meaning.

use std::collections::HashSet;
use std::sync::LazyLock;

const TYPE_KEYWORDS: &str = "auto bool char char8_t char16_t char32_t double float int long short signed unsigned void \
    wchar_t";

const OTHER_KEYWORDS: &str = "alignas alignof and asm break case catch class concept const const_cast consteval \
    constexpr constinit continue decltype default delete do dynamic_cast else enum explicit export extern false final \
    for friend goto if inline mutable namespace new noexcept not nullptr operator or override private protected public \
    register reinterpret_cast requires return sizeof static static_assert static_cast struct switch template this \
    thread_local throw true try typedef typeid typename union using virtual volatile while __global__ __device__ \
    __host__ __shared__ __constant__ __managed__ __forceinline__ __noinline__ __inline__ __inline __restrict__ \
    __restrict __grid_constant__ __extension__";

/// Each is followed by brackets that hold no parameters.
const ATTRIBUTES: &str = "__align__ __attribute__ __builtin_align__ __cluster_dims__ __declspec __launch_bounds__ \
    __maxnreg__ __typeof__ _Pragma alignas decltype explicit noexcept throw typeof";

const VECTOR_STEMS: &str = "char uchar short ushort int uint long ulong longlong ulonglong float double dim";

pub(crate) fn is_keyword(word: &str) -> bool {
    static ALL: LazyLock<HashSet<&str>> =
        LazyLock::new(|| TYPE_KEYWORDS.split(' ').chain(OTHER_KEYWORDS.split(' ')).collect());
    ALL.contains(word)
}

pub(super) fn is_attribute(word: &str) -> bool {
    static ALL: LazyLock<HashSet<&str>> = LazyLock::new(|| ATTRIBUTES.split(' ').collect());
    ALL.contains(word)
}

/// Whether it names a scalar or a vector of the language or of its standard headers.
pub(crate) fn is_built_in_type(word: &str) -> bool {
    let stem = word.trim_end_matches(['1', '2', '3', '4']);
    TYPE_KEYWORDS.split(' ').any(|keyword| keyword == word)
        || word != "dim" && VECTOR_STEMS.split(' ').any(|known| known == stem)
        || word.ends_with("_t")
            && ["int", "uint", "size", "ptrdiff"].iter().any(|start| word.starts_with(start))
}
