//! Recognises the names that only host code can use.
//!
//! Code that is not marked `__device__` may still be meant for a kernel, so it counts as host code only on evidence.

use crate::source::libraries::lists;
use crate::source::tokens::{Kind, Token, text_at};

/// From the C library and POSIX.
const C_NAMES: &str = "FILE fopen fclose fread fwrite fprintf fscanf fgets fputs fflush fseek \
    sprintf snprintf sscanf puts putchar perror exit abort getenv atoi atof atol strtol strtod strcmp strncmp strcpy \
    strncpy strcat strlen strstr strchr calloc realloc qsort rand srand drand48 lrand48 gettimeofday timeval timespec \
    clock_gettime time_t pthread_* va_list omp_* MPI_*";

/// From the C++ library. Without `std::` these are also common names of fields, so they count only as templates.
const CPP_TEMPLATES: &str = "vector map unordered_map set unordered_set list deque queue unique_ptr shared_ptr function \
    hash sort thread mutex chrono exception";

/// From the C++ library, with or without `std::`.
const CPP_NAMES: &str = "string string_view cout cerr cin ostream istream ifstream ofstream fstream stringstream \
    ostringstream istringstream runtime_error logic_error mt19937";

/// The starts of the names of CUDA's runtime, its driver, and its libraries for the host.
const API_STARTS: [&str; 9] = ["cuda", "cu", "CU", "cublas", "cufft", "cusparse", "cusolver", "nvrtc", "gl"];

/// What a kernel can use, though it has such a start.
const DEVICE_NAMES: &str = "cudaTextureObject_t cudaSurfaceObject_t cudaBoundaryMode* cudaRound* cudaExtent cudaPos \
    cudaPitchedPtr cuC* cuFloatComplex cuDoubleComplex CUdeviceptr";

fn is_api_name(name: &str) -> bool {
    let has_start = |start: &&str| {
        let rest = name.strip_prefix(*start).unwrap_or_default();
        // The driver's types go on in lower case, as in `CUstream`.
        rest.starts_with(
            |c: char| if *start == "CU" { c.is_ascii_lowercase() } else { c.is_ascii_uppercase() },
        )
    };
    API_STARTS.iter().any(has_start) && !lists(DEVICE_NAMES, name)
}

/// Whether the token at `at` shows that code is for the host. `is_foreign` tells whether it is a name that neither
/// that code nor the source declares.
pub(super) fn is_for_host(tokens: &[Token], at: usize, is_foreign: bool) -> bool {
    let text = tokens[at].text;
    if tokens[at].kind != Kind::Word {
        return is_launch(tokens, at);
    }
    let is_in_std = at > 1 && tokens[at - 1].text == "::" && tokens[at - 2].text == "std";
    let next = tokens.get(at + 1).map_or("", |next| if next.kind == Kind::Word { "word" } else { next.text });
    // Any other use may be that of a field or a local whose declaration was not recognised.
    let is_type_or_called = matches!(next, "word" | "(" | "<" | "<<" | "::" | "*" | "&");
    let is_known = lists(CPP_NAMES, text) || lists(C_NAMES, text) || text == "thrust" || is_api_name(text);
    matches!(text, "try" | "typeid")
        || text == "throw" && next != "("
        || is_in_std && (is_known || lists(CPP_TEMPLATES, text))
        || is_foreign && (is_known && is_type_or_called || next == "<" && lists(CPP_TEMPLATES, text))
}

/// Whether `<<<` starts at this token.
pub(crate) fn is_launch(tokens: &[Token], at: usize) -> bool {
    tokens[at].text == "<<"
        && text_at(tokens, at + 1) == "<"
        && (at == 0 || tokens[at - 1].text != "operator")
}
