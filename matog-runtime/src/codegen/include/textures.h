// Texture objects. A GPU reads those of one and two dimensions with its own hardware. The rest is in `sampling.h`.
#pragma once

#include "matog/sampling.h"
#include "matog/surfaces.h"

namespace matog {

// The driver's objects for one texture: one to read by index, and one to read at positions. Either may be zero.
struct TextureObjects {
    Handle fetched, sampled;
};

template <Channel C, int Channels, Filter F, AddressMode X, AddressMode Y, AddressMode Z, bool Coordinates, bool Values>
struct TextureOf {
    Texture texture;
    TextureObjects objects;

    template <class M>
    MATOG_INLINE TextureOf(const M& map, TextureObjects objects)
        : texture{{false, M::rank}, map.s0, {axis<0>(map, X), axis<1>(map, Y), axis<2>(map, Z)}, C, Channels, F, Coordinates, Values},
          objects(objects) {}

    template <int Number, class M> static MATOG_INLINE Axis axis(const M& map, AddressMode mode) {
        if constexpr (Number < M::rank) return {map.extent[M::rank - 1 - Number], map.stride[M::rank - 1 - Number], mode};
        else return {1, 0, mode};
    }

    MATOG_INLINE Handle matog_handle() const {
#ifdef __CUDACC_RTC__
        if (texture.kind.rank == 2) return objects.sampled;
#ifdef MATOG_SAMPLES_LINES
        if (texture.kind.rank == 1) return reinterpret_cast<Handle>(&objects);
#else
        if (texture.kind.rank == 1) return objects.fetched;
#endif
#endif
        return reinterpret_cast<Handle>(&texture);
    }
};

}  // namespace matog

// A texture has one level of detail, so below neither a level nor a gradient changes what it gives.

// ---- One dimension

#if defined(__CUDACC_RTC__) && defined(MATOG_SAMPLES_LINES)

// CUDA's `tex1D` cannot read linear memory, so it becomes `tex2D` on a texture of one row. `tex1Dfetch` cannot read
// that. So the handle is the address of both objects.
template <class T> MATOG_INLINE T matog_tex1Dfetch(cudaTextureObject_t handle, int x) {
    return tex1Dfetch<T>(reinterpret_cast<const matog::TextureObjects*>(handle)->fetched, x);
}
template <class T> MATOG_INLINE T matog_tex1D(cudaTextureObject_t handle, float x) {
    cudaTextureObject_t row = reinterpret_cast<const matog::TextureObjects*>(handle)->sampled;
    MATOG_REQUIRE(row != 0, "the texture is too long for tex1D on this GPU");
    // This is the middle of the row, whether or not the coordinates are normalised.
    return tex2D<T>(row, x, 0.5f);
}
#define tex1Dfetch matog_tex1Dfetch
#define tex1D matog_tex1D
#define tex1DLod matog_tex1DLod
#define tex1DGrad matog_tex1DGrad

#elif !defined(__CUDACC_RTC__)

template <class T> MATOG_INLINE T tex1Dfetch(cudaTextureObject_t handle, int x) {
    return matog::texel_at<T, 1>(matog::texture_of(handle, 1), {x, x, 0});
}
template <class T> MATOG_INLINE T tex1D(cudaTextureObject_t handle, float x) {
    return matog::sample<T, 1>(matog::texture_of(handle, 1), x);
}

#endif
#if !defined(__CUDACC_RTC__) || defined(MATOG_SAMPLES_LINES)

template <class T> MATOG_INLINE T tex1DLod(cudaTextureObject_t handle, float x, float) { return tex1D<T>(handle, x); }
template <class T> MATOG_INLINE T tex1DGrad(cudaTextureObject_t handle, float x, float, float) { return tex1D<T>(handle, x); }
MATOG_STORING(tex1Dfetch) MATOG_STORING(tex1D) MATOG_STORING(tex1DLod) MATOG_STORING(tex1DGrad)

#endif

// ---- Two dimensions

#ifndef __CUDACC_RTC__

template <class T> MATOG_INLINE T tex2D(cudaTextureObject_t handle, float x, float y) {
    return matog::sample<T, 2>(matog::texture_of(handle, 2), x, y);
}
template <class T> MATOG_INLINE T tex2DLod(cudaTextureObject_t handle, float x, float y, float) { return tex2D<T>(handle, x, y); }
template <class T> MATOG_INLINE T tex2DGrad(cudaTextureObject_t handle, float x, float y, float2, float2) {
    return tex2D<T>(handle, x, y);
}
MATOG_STORING(tex2D) MATOG_STORING(tex2DLod) MATOG_STORING(tex2DGrad)

#endif

// ---- Three dimensions. A GPU's hardware reads those only from a CUDA array, which would be a second copy.

#if !defined(__CUDACC_RTC__) || defined(MATOG_SAMPLES_VOLUMES)

#ifdef __CUDACC_RTC__
#define tex3D matog_tex3D
#define tex3DLod matog_tex3DLod
#define tex3DGrad matog_tex3DGrad
#define tex2DLayered matog_tex2DLayered
#define tex2DLayeredLod matog_tex2DLayeredLod
#define tex2DLayeredGrad matog_tex2DLayeredGrad
#endif

template <class T> MATOG_INLINE T tex3D(cudaTextureObject_t handle, float x, float y, float z) {
    return matog::sample<T, 3>(matog::texture_of(handle, 3), x, y, z);
}
template <class T> MATOG_INLINE T tex3DLod(cudaTextureObject_t handle, float x, float y, float z, float) {
    return tex3D<T>(handle, x, y, z);
}
template <class T> MATOG_INLINE T tex3DGrad(cudaTextureObject_t handle, float x, float y, float z, float4, float4) {
    return tex3D<T>(handle, x, y, z);
}

template <class T> MATOG_INLINE T tex2DLayered(cudaTextureObject_t handle, float x, float y, int layer) {
    const matog::Texture& texture = matog::texture_of(handle, 3);
    matog::Index z = matog::clamped(layer, texture.axes[2].extent);
    return matog::texel_at<T, 3>(texture, texture.around(0, x), texture.around(1, y), {z, z, 0});
}
template <class T> MATOG_INLINE T tex2DLayeredLod(cudaTextureObject_t handle, float x, float y, int layer, float) {
    return tex2DLayered<T>(handle, x, y, layer);
}
template <class T> MATOG_INLINE T tex2DLayeredGrad(cudaTextureObject_t handle, float x, float y, int layer, float2, float2) {
    return tex2DLayered<T>(handle, x, y, layer);
}
MATOG_STORING(tex3D) MATOG_STORING(tex3DLod) MATOG_STORING(tex3DGrad)
MATOG_STORING(tex2DLayered) MATOG_STORING(tex2DLayeredLod) MATOG_STORING(tex2DLayeredGrad)

#endif
