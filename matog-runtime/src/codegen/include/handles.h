// What textures and surfaces have in common.
//
// Unless it is the driver's, a handle is the address of a description in the entry. Once the kernel is inlined there,
// the compiler sees through the address, and all but the array's place and sizes are constants.
#pragma once

#include "matog/types.h"

#ifdef MATOG_HIP
// A missing header ends the compile at once, with its name in the log.
#include <matog_refuses_textures>
#endif

typedef unsigned long long CUtexObject;
typedef unsigned long long CUsurfObject;

#ifdef __CUDACC_RTC__
#define MATOG_REQUIRE(condition, message) assert((condition) && message)
#else
#define MATOG_REQUIRE(condition, message) ((condition) ? void() : matog_fault(message))
typedef unsigned long long cudaTextureObject_t;
typedef unsigned long long cudaSurfaceObject_t;
#endif

// The form of a read that stores its result through a pointer.
#define MATOG_STORING(read) \
    template <class T, class... Rest> MATOG_INLINE void read(T* out, matog::Handle handle, Rest... rest) { *out = read<T>(handle, rest...); }

namespace matog {

using Handle = unsigned long long;

// For a parameter or a field that has a type of its own.
struct HandleArgument {
    Handle handle;

    template <Alike<Handle> U> MATOG_INLINE operator U() const { return handle; }
};

// The first member of every description.
struct HandleKind {
    bool is_surface;
    int rank;
};

MATOG_INLINE void check_handle(Handle handle, HandleKind expected) {
    // A field of a struct of arguments that Rust leaves out is zero.
    MATOG_REQUIRE(handle != 0, "the kernel uses a texture or a surface that is zero");
    const HandleKind& kind = *reinterpret_cast<const HandleKind*>(handle);
    MATOG_REQUIRE(kind.is_surface == expected.is_surface, "the kernel takes a texture for a surface, or the reverse");
    MATOG_REQUIRE(kind.rank == expected.rank, "the kernel uses a texture or a surface with the wrong number of dimensions");
}

MATOG_INLINE Index clamped(Index index, Index extent) { return index < 0 ? 0 : index >= extent ? extent - 1 : index; }

}  // namespace matog
