//! The headers that a kernel may include without supplying them, and what using each says about the kernel.
//!
//! matog never reads these. It passes a library on to the compiler if the kernel names something of it.

/// Standard, POSIX and processors' headers that have nothing for a kernel. So has any other whose name has no dot.
const HOST_HEADERS: &str = "sys/* bits/* linux/* arpa/* netinet/* ctype.h dirent.h dlfcn.h errno.h fcntl.h getopt.h \
    locale.h malloc.h memory.h omp.h pthread.h sched.h semaphore.h setjmp.h signal.h stdarg.h strings.h time.h \
    unistd.h wchar.h intrin.h immintrin.h xmmintrin.h emmintrin.h pmmintrin.h tmmintrin.h smmintrin.h nmmintrin.h \
    popcntintrin.h arm_neon.h CL/sycl.hpp";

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
    supplier: Supplier,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Supplier {
    /// matog's own header serves on every backend.
    Matog,
    /// NVIDIA's header serves on CUDA. It is tried before any stand-in if the kernel has one of these names, for which
    /// it makes better code or has the only code. Otherwise it would only take longer to compile.
    Vendor { first_for: &'static str },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Inclusion {
    /// nvcc includes it in every file, or other standard headers do.
    Standard,
    /// The file has to include it.
    Explicit,
}

const LIBRARIES: [Library; 13] = [
    Library {
        headers: "stdint.h assert.h float.h inttypes.h limits.h math.h stdbool.h stddef.h stdio.h stdlib.h string.h",
        namespaces: "",
        names: "uint ushort ulong int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t intptr_t uintptr_t \
            int_least* uint_least* int_fast* uint_fast* intmax_t uintmax_t ssize_t clock_t INT_* UINT_* INT8_* INT16_* \
            INT32_* INT64_* UINT8_* UINT16_* UINT32_* UINT64_* SIZE_MAX LONG_M* ULONG_M* LLONG_M* ULLONG_M* SHRT_M* \
            USHRT_M* CHAR_* SCHAR_M* UCHAR_M* FLT_* DBL_* M_* INFINITY NAN HUGE_VAL* MAXFLOAT RAND_MAX offsetof \
            CUDART_VERSION cudaExtent cudaPos cudaPitchedPtr make_cuda*",
        inclusion: Inclusion::Standard,
        cooperative_names: "",
        supplier: Supplier::Matog,
    },
    Library {
        headers: "cmath algorithm cassert cfloat climits cstddef cstdint cstdio cstdlib cstring limits type_traits utility \
            array cinttypes concepts functional initializer_list iterator new numeric",
        namespaces: "std",
        names: "",
        inclusion: Inclusion::Standard,
        cooperative_names: "",
        supplier: Supplier::Matog,
    },
    Library {
        headers: "cuda_runtime.h cuda.h cuda_runtime_api.h device_functions.h device_launch_parameters.h \
            vector_functions.h vector_types.h",
        namespaces: "",
        names: "*",
        inclusion: Inclusion::Explicit,
        cooperative_names: "",
        supplier: Supplier::Matog,
    },
    Library {
        headers: "math_constants.h",
        namespaces: "",
        names: "CUDART_*",
        inclusion: Inclusion::Explicit,
        cooperative_names: "",
        supplier: Supplier::Matog,
    },
    Library {
        headers: "cuComplex.h",
        namespaces: "",
        names: "cuC* cuFloatComplex cuDoubleComplex make_cu*",
        inclusion: Inclusion::Explicit,
        cooperative_names: "",
        supplier: Supplier::Matog,
    },
    Library {
        headers: "cuda_fp16.h cuda_bf16.h",
        namespaces: "",
        names: "half* nv_* __half* __nv_bfloat* __h* __float2* __float22* __floats2* __bfloat* __double2* \
            __int2* __uint2* __short* __ushort* __ll2* __ull2* __low* __high* make_half2 make_bfloat162 h2* hsqrt hrsqrt \
            hrcp hexp* hlog* hsin hcos htanh* hfloor hceil htrunc hrint",
        inclusion: Inclusion::Explicit,
        cooperative_names: "",
        supplier: Supplier::Vendor { first_for: "*" },
    },
    Library {
        headers: "cooperative_groups.h cooperative_groups/*",
        namespaces: "cooperative_groups",
        names: "this_* thread_block* thread_group grid_group coalesced_* tiled_partition",
        inclusion: Inclusion::Explicit,
        cooperative_names: "sync this_thread_block thread_block* thread_group coalesced_* tiled_partition \
            this_cluster cluster_group barrier_* memcpy_async",
        supplier: Supplier::Vendor {
            first_for: "this_grid this_cluster grid_group reduce* inclusive_scan* exclusive_scan* memcpy_async \
                coalesced_* labeled_partition binary_partition",
        },
    },
    Library {
        headers: "cuda/*",
        namespaces: "cuda",
        names: "",
        inclusion: Inclusion::Explicit,
        cooperative_names: "barrier pipeline* make_pipeline latch binary_semaphore counting_semaphore memcpy_async ptx device",
        supplier: Supplier::Vendor { first_for: "" },
    },
    Library {
        headers: "cub/*",
        namespaces: "cub",
        names: "Block* Warp* Thread* BLOCK_* WARP_* LOAD_* STORE_* Load* Store* Shuffle* Arg* Cache* Sum Min Max \
            Equality Inequality KeyValuePair NullType Uninitialized Traits Log2 PowerOfTwo LaneId RowMajorTid",
        inclusion: Inclusion::Explicit,
        cooperative_names: "*",
        supplier: Supplier::Vendor { first_for: "*" },
    },
    Library {
        headers: "mma.h",
        namespaces: "nvcuda",
        names: "wmma",
        inclusion: Inclusion::Explicit,
        cooperative_names: "*",
        supplier: Supplier::Vendor { first_for: "*" },
    },
    Library {
        headers: "curand_kernel.h",
        namespaces: "",
        names: "curand* skipahead* CURAND_*",
        inclusion: Inclusion::Explicit,
        // The Mersenne Twister's state belongs to a block.
        cooperative_names: "curandStateMtgp32* curand_mtgp32*",
        supplier: Supplier::Vendor { first_for: "*" },
    },
    Library {
        headers: "cuda_pipeline.h cuda_pipeline_primitives.h cuda_awbarrier_primitives.h",
        namespaces: "",
        names: "__pipeline_* __mbarrier_*",
        inclusion: Inclusion::Explicit,
        cooperative_names: "*",
        supplier: Supplier::Vendor { first_for: "*" },
    },
    Library {
        headers: "cuda_fp8.h",
        namespaces: "",
        names: "__nv_fp8* __nv_cvt_*",
        inclusion: Inclusion::Explicit,
        cooperative_names: "",
        supplier: Supplier::Vendor { first_for: "*" },
    },
];

/// The standard headers that `cmath` does not stand for.
const SEPARATE_HEADERS: &str = "algorithm array functional iterator numeric";

/// Whether a list has this name.
pub(crate) fn lists(list: &str, name: &str) -> bool {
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

    pub fn is_vendors(&self) -> bool {
        self.supplier != Supplier::Matog
    }

    /// Whether a kernel with this name gets the vendor's header in preference to a stand-in.
    pub fn prefers_vendor_for(&self, name: &str) -> bool {
        matches!(self.supplier, Supplier::Vendor { first_for } if lists(first_for, name))
    }

    /// Whether this name shows that code uses the library.
    pub fn is_named(&self, name: &str) -> bool {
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
            // One header stands in for nearly all of them.
            headers.extend(library.headers.split(' ').next().map(str::to_owned));
            headers.extend(own.into_iter().filter(|header| lists(SEPARATE_HEADERS, header)));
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
