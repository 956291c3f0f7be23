//! The headers that a kernel may include without supplying them, and what using each says about the kernel.
//!
//! matog never reads these. It passes a library on to the compiler if the kernel names something of it.

/// Standard and POSIX headers that have nothing for a kernel. So has any other whose name has no dot.
const HOST_HEADERS: &str = "sys/* bits/* linux/* arpa/* netinet/* ctype.h dirent.h dlfcn.h errno.h fcntl.h getopt.h \
    locale.h malloc.h memory.h omp.h pthread.h sched.h semaphore.h setjmp.h signal.h stdarg.h strings.h time.h \
    unistd.h wchar.h";

/// A user's macro of such a name is defined before any library is included.
const CONFIGURING_MACROS: &str = "__CUDA_NO_* CUDA_NO_* CUB_* CCCL_* LIBCUDACXX_* _CG_* CURAND_*";

/// Each list has words that are separated by spaces. A `*` at the end of one stands for any text.
#[derive(Debug, PartialEq)]
pub(crate) struct Library {
    /// The first is the one to include if the kernel needs the library, and the source has no `#include` for it.
    headers: &'static str,
    /// The namespaces that it declares.
    namespaces: &'static str,
    /// Names that show that a kernel needs it, even where no namespace is written.
    names: &'static str,
    inclusion: Inclusion,
    /// Those of its names by which threads may wait for each other, or see each other's writes.
    cooperative_names: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Inclusion {
    /// nvcc includes it in every file, or other standard headers do.
    Standard,
    /// The file has to include it.
    Explicit,
}

const LIBRARIES: [Library; 10] = [
    Library {
        headers: "stdint.h assert.h float.h inttypes.h limits.h math.h stdbool.h stddef.h stdio.h stdlib.h string.h",
        namespaces: "",
        names: "uint ushort ulong int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t intptr_t uintptr_t \
            INT_M* UINT_M* LONG_M* ULONG_M* LLONG_M* ULLONG_M* SHRT_M* USHRT_M* CHAR_* UCHAR_M* FLT_* DBL_* M_* \
            INFINITY NAN HUGE_VAL* offsetof",
        inclusion: Inclusion::Standard,
        cooperative_names: "",
    },
    Library {
        headers: "cmath algorithm cassert cfloat climits cstddef cstdint cstdio cstdlib cstring limits type_traits utility",
        namespaces: "std",
        names: "",
        inclusion: Inclusion::Standard,
        cooperative_names: "",
    },
    Library {
        headers: "cuda_runtime.h cuda.h cuda_runtime_api.h device_functions.h device_launch_parameters.h \
            vector_functions.h vector_types.h",
        namespaces: "",
        names: "*",
        inclusion: Inclusion::Explicit,
        cooperative_names: "",
    },
    Library {
        headers: "math_constants.h",
        namespaces: "",
        names: "CUDART_*",
        inclusion: Inclusion::Explicit,
        cooperative_names: "",
    },
    Library {
        headers: "cuComplex.h",
        namespaces: "",
        names: "cuC* cuFloatComplex cuDoubleComplex make_cu*",
        inclusion: Inclusion::Explicit,
        cooperative_names: "",
    },
    Library {
        headers: "cuda_fp16.h cuda_bf16.h",
        namespaces: "",
        names: "half* nv_* __half* __nv_bfloat* __h* __float2* __float22* __floats2* __bfloat*",
        inclusion: Inclusion::Explicit,
        cooperative_names: "",
    },
    Library {
        headers: "cooperative_groups.h cooperative_groups/*",
        namespaces: "cooperative_groups",
        names: "this_* thread_block* thread_group grid_group coalesced_* tiled_partition",
        inclusion: Inclusion::Explicit,
        cooperative_names: "sync this_thread_block thread_block* thread_group coalesced_* tiled_partition",
    },
    Library {
        headers: "cuda/*",
        namespaces: "cuda",
        names: "",
        inclusion: Inclusion::Explicit,
        cooperative_names: "barrier pipeline* make_pipeline latch binary_semaphore counting_semaphore memcpy_async ptx device",
    },
    Library {
        headers: "cub/*",
        namespaces: "cub",
        names: "Block* Warp*",
        inclusion: Inclusion::Explicit,
        cooperative_names: "*",
    },
    Library {
        headers: "mma.h",
        namespaces: "nvcuda",
        names: "wmma",
        inclusion: Inclusion::Explicit,
        cooperative_names: "*",
    },
];

/// Whether a list has this name.
pub(super) fn lists(list: &str, name: &str) -> bool {
    list.split(' ')
        .any(|entry| entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start)))
}

pub(super) fn is_host_header(name: &str) -> bool {
    !name.contains(['.', '/']) || lists(HOST_HEADERS, name)
}

pub(super) fn configures_library(macro_name: &str) -> bool {
    lists(CONFIGURING_MACROS, macro_name)
}

impl Library {
    pub fn of_header(name: &str) -> Option<&'static Self> {
        let is_plain = name.split('/').all(|part| {
            !part.starts_with('.') && part.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
        });
        LIBRARIES.iter().find(|library| is_plain && lists(library.headers, name))
    }

    pub(super) fn of_namespace(name: &str) -> Option<&'static Self> {
        LIBRARIES.iter().find(|library| lists(library.namespaces, name))
    }

    pub(super) fn is_standard(&self) -> bool {
        self.inclusion == Inclusion::Standard
    }

    /// Whether a `using namespace` for it matters to code with these names.
    pub(super) fn may_declare_any<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> bool {
        self.names.is_empty() || names.any(|name| lists(self.names, name))
    }

    fn is_named(&self, name: &str) -> bool {
        if self.namespaces.is_empty() { lists(self.names, name) } else { lists(self.namespaces, name) }
    }
}

/// The headers to compile a kernel with, given those that its source includes. `foreign_names` are the names that it
/// uses, and that its source does not declare.
pub(super) fn needed_headers(included: &[String], foreign_names: &[&str]) -> Vec<String> {
    let mut headers = Vec::new();
    for library in &LIBRARIES {
        let own = Vec::from_iter(included.iter().filter(|header| lists(library.headers, header)).cloned());
        let is_named = foreign_names.iter().any(|name| library.is_named(name));
        if library.is_standard() && (is_named || !own.is_empty()) {
            // One header stands in for all of them.
            headers.extend(library.headers.split(' ').next().map(str::to_owned));
        } else if is_named {
            headers.extend(own);
        }
    }
    headers
}

/// Whether code with these names uses a library through which threads cooperate.
pub(super) fn lets_threads_cooperate(names: &[&str]) -> bool {
    LIBRARIES.iter().filter(|library| !library.cooperative_names.is_empty()).any(|library| {
        names.iter().any(|name| library.is_named(name))
            && names.iter().any(|name| lists(library.cooperative_names, name))
    })
}

/// Whether this is the namespace of a library that may be given a type of the user's, and then calls their methods.
pub(super) fn may_call_methods(name: &str) -> bool {
    Library::of_namespace(name).is_some_and(|library| !library.is_standard())
}
