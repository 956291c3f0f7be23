// Surface objects, as ordinary loads and stores. A GPU's hardware has surfaces only over CUDA arrays.
#pragma once

#include "matog/handles.h"

#ifndef __CUDACC_RTC__
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };
#endif

namespace matog {

// An array in C's layout.
struct Surface {
    HandleKind kind;
    char* start;
    Index row_bytes, height, depth;

    template <class M>
    MATOG_INLINE Surface(const M& map)
        : kind{true, M::rank}, start(map.s0), row_bytes(map.extent[M::rank - 1] * sizeof(typename M::Element)),
          height(M::rank > 1 ? map.extent[M::rank > 2] : 1), depth(M::rank > 2 ? map.extent[0] : 1) {}

    MATOG_INLINE Handle matog_handle() const { return reinterpret_cast<Handle>(this); }
};

// The place of a value, or null if it lies outside and the mode ignores that. As in CUDA, `x` counts bytes.
template <class T> MATOG_INLINE T* on_surface(Handle handle, int rank, Index x, Index y, Index z, cudaSurfaceBoundaryMode mode) {
    check_handle(handle, {true, rank});
    const Surface& surface = *reinterpret_cast<const Surface*>(handle);
    constexpr Index bytes = sizeof(T);
    MATOG_REQUIRE(x % bytes == 0 && surface.row_bytes % bytes == 0,
                  "a surface's x and its rows, in bytes, must be multiples of the size of the value");
    Index column = clamped(x / bytes, surface.row_bytes / bytes);
    Index row = clamped(y, surface.height);
    Index plane = clamped(z, surface.depth);
    bool is_inside = column == x / bytes && row == y && plane == z;
    MATOG_REQUIRE(is_inside || mode != cudaBoundaryModeTrap, "the kernel reads or writes outside a surface");
    if (!is_inside && mode == cudaBoundaryModeZero) return nullptr;
    return reinterpret_cast<T*>(surface.start + (plane * surface.height + row) * surface.row_bytes) + column;
}

template <class T> MATOG_INLINE T read_surface(Handle handle, int rank, int x, int y, int z, cudaSurfaceBoundaryMode mode) {
    const T* place = on_surface<T>(handle, rank, x, y, z, mode);
    return place ? *place : T{};
}

template <class T> MATOG_INLINE void write_surface(T value, Handle handle, int rank, int x, int y, int z, cudaSurfaceBoundaryMode mode) {
    if (T* place = on_surface<T>(handle, rank, x, y, z, mode)) *place = value;
}

}  // namespace matog

// Without a surface from matog, a GPU keeps CUDA's own functions, for the handles that a program has made itself.
#if !defined(__CUDACC_RTC__) || defined(MATOG_HAS_SURFACES)

#ifdef __CUDACC_RTC__
#define surf1Dread matog_surf1Dread
#define surf1Dwrite matog_surf1Dwrite
#define surf2Dread matog_surf2Dread
#define surf2Dwrite matog_surf2Dwrite
#define surf3Dread matog_surf3Dread
#define surf3Dwrite matog_surf3Dwrite
#define surf1DLayeredread matog_surf1DLayeredread
#define surf1DLayeredwrite matog_surf1DLayeredwrite
#define surf2DLayeredread matog_surf2DLayeredread
#define surf2DLayeredwrite matog_surf2DLayeredwrite
#endif

// The parameters that follow `y` and `z` are the coordinates. A layer counts as one more of them.
#define MATOG_SURFACE(read, write, rank, y, z, ...)                                                                         \
    template <class T>                                                                                                      \
    MATOG_INLINE T read(matog::Handle handle, __VA_ARGS__, cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {           \
        return matog::read_surface<T>(handle, rank, x, y, z, mode);                                                         \
    }                                                                                                                       \
    template <class T>                                                                                                      \
    MATOG_INLINE void write(T value, matog::Handle handle, __VA_ARGS__, cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) { \
        matog::write_surface(value, handle, rank, x, y, z, mode);                                                           \
    }                                                                                                                       \
    MATOG_STORING(read)
MATOG_SURFACE(surf1Dread, surf1Dwrite, 1, 0, 0, int x)
MATOG_SURFACE(surf2Dread, surf2Dwrite, 2, y, 0, int x, int y)
MATOG_SURFACE(surf3Dread, surf3Dwrite, 3, y, z, int x, int y, int z)
MATOG_SURFACE(surf1DLayeredread, surf1DLayeredwrite, 2, layer, 0, int x, int layer)
MATOG_SURFACE(surf2DLayeredread, surf2DLayeredwrite, 3, y, layer, int x, int y, int layer)
#undef MATOG_SURFACE

#endif
