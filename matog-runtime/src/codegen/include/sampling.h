// Reads a texture with ordinary loads, and with the arithmetic that CUDA documents.
#pragma once

#include "matog/handles.h"

namespace matog {

enum class Channel { I8, U8, I16, U16, I32, U32, F16, F32 };
enum class Filter { Point, Linear };
enum class AddressMode { Wrap, Clamp, Mirror, Border };

// A double holds the product of a coordinate and an extent exactly, but is slow on most GPUs.
#ifdef __CUDACC_RTC__
using Position = float;
MATOG_INLINE Position rounded_down(Position position) { return floorf(position); }
#else
using Position = double;
MATOG_INLINE Position rounded_down(Position position) { return __builtin_floor(position); }
#endif

// In elements.
struct Axis {
    Index extent, stride;
    AddressMode mode;

    MATOG_INLINE bool has(Index index) const { return index >= 0 && index < extent; }

    // The element for an index that is next to the array or within it. That of the border stays outside.
    MATOG_INLINE Index addressed(Index index) const {
        if (mode == AddressMode::Border) return index;
        if (mode == AddressMode::Wrap) return index < 0 ? extent - 1 : index >= extent ? 0 : index;
        // Next to the edge, the mirror image is the edge's own element.
        return clamped(index, extent);
    }
};

// The elements around a position along one axis, and the weight of the second.
struct Neighbours {
    Index first, second;
    float weight;

    MATOG_INLINE Index index(bool is_second) const { return is_second ? second : first; }
    MATOG_INLINE float share(bool is_second) const { return is_second ? weight : 1 - weight; }
};

MATOG_INLINE float from_half_bits(unsigned bits) {
    unsigned magnitude = bits & 0x7fff;
    float value = magnitude < 0x400    ? magnitude / 16777216.0f
                  : magnitude < 0x7c00 ? __uint_as_float((magnitude << 13) + (112u << 23))
                                       : __uint_as_float(magnitude << 13 | 0x7f800000u);
    return bits & 0x8000 ? -value : value;
}

struct Texture {
    HandleKind kind;
    const char* start;
    // Along x, y and z.
    Axis axes[3];
    Channel channel;
    int channels;
    Filter filter;
    bool normalized_coordinates, normalized_values;

    MATOG_INLINE bool gives_floats() const {
        return normalized_values || channel == Channel::F16 || channel == Channel::F32;
    }

    MATOG_INLINE Neighbours around(int number, float coordinate) const {
        const Axis& axis = axes[number];
        Position position = coordinate;
        if (axis.mode == AddressMode::Wrap) position -= rounded_down(position);
        if (axis.mode == AddressMode::Mirror) {
            position -= 2 * rounded_down(position / 2 + 0.5f);
            if (position < 0) position = -position;
        }
        if (normalized_coordinates) position *= axis.extent;
        if (position != position) position = 0;
        position = position < -1 ? -1 : position > axis.extent + 1 ? axis.extent + 1 : position;

        if (filter == Filter::Point) {
            Index index = axis.addressed(Index(rounded_down(position)));
            return {index, index, 0};
        }
        // The hardware keeps eight fractional bits of the position.
        Index fixed = Index(rounded_down((position - 0.5f) * 256 + 0.5f));
        Index first = fixed >> 8;
        return {axis.addressed(first), axis.addressed(first + 1), (fixed & 255) / 256.0f};
    }

    MATOG_INLINE bool has(Index x, Index y, Index z) const { return axes[0].has(x) && axes[1].has(y) && axes[2].has(z); }

    // The position of an element's first channel among all channels.
    MATOG_INLINE Index place(Index x, Index y, Index z) const { return (z * axes[2].stride + y * axes[1].stride + x) * channels; }

    template <class S> MATOG_INLINE S stored(Index place) const { return reinterpret_cast<const S*>(start)[place]; }

    MATOG_INLINE int integer(Index place) const {
        switch (channel) {
            case Channel::I8: return stored<signed char>(place);
            case Channel::U8: return stored<unsigned char>(place);
            case Channel::I16: return stored<short>(place);
            case Channel::U16: return stored<unsigned short>(place);
            default: return stored<int>(place);
        }
    }

    MATOG_INLINE float real(Index place) const {
        // The least value of a signed type is -1 too, so that zero stays zero.
        auto signed_unit = [](int value, int largest) { return value < -largest ? -1.0f : value / float(largest); };
        switch (channel) {
            case Channel::I8: return signed_unit(stored<signed char>(place), 127);
            case Channel::U8: return stored<unsigned char>(place) / 255.0f;
            case Channel::I16: return signed_unit(stored<short>(place), 32767);
            case Channel::U16: return stored<unsigned short>(place) / 65535.0f;
            case Channel::F16: return from_half_bits(stored<unsigned short>(place));
            default: return stored<float>(place);
        }
    }
};

// CUDA leaves a read that does not suit its texture undefined. Here it is a fault.
template <class T, int Rank> MATOG_INLINE T texel_at(const Texture& texture, Neighbours x, Neighbours y = {}, Neighbours z = {}) {
    using S = typename Parts<T>::Scalar;
    constexpr int lanes = Parts<T>::lanes > 0 ? Parts<T>::lanes : 1;
    constexpr bool wants_floats = same<S, float>;
    static_assert((wants_floats || (Integer<S> && sizeof(S) <= 4)) && lanes != 3,
                  "a texture gives 1, 2 or 4 floats, or integers of up to 32 bits");
    MATOG_REQUIRE(!wants_floats || texture.gives_floats(),
                  "the kernel reads floats from a texture of integers; read integers, or use `.normalized_values()`");
    MATOG_REQUIRE(wants_floats || !texture.gives_floats(), "the kernel reads integers from a texture that gives floats");
    MATOG_REQUIRE(lanes <= texture.channels, "the kernel reads more channels than a texture's elements have");

    // These are loops, since the compiler unrolls them only once it knows the texture, and so has far less to compile.
    S values[lanes] = {};
    int corners = texture.filter == Filter::Linear ? 1 << Rank : 1;
    for (int corner = 0; corner < corners; ++corner) {
        float weight = x.share(corner & 1) * y.share(corner & 2) * z.share(corner & 4);
        Index column = x.index(corner & 1);
        Index row = y.index(corner & 2);
        Index plane = z.index(corner & 4);
        // The border is zero. An element with no weight does not count, even if it is infinite.
        if (weight == 0 || !texture.has(column, row, plane)) continue;
        Index place = texture.place(column, row, plane);
        for (int lane = 0; lane < lanes; ++lane) {
            if constexpr (wants_floats) {
                float part = weight * texture.real(place + lane);
                values[lane] = corner == 0 ? part : values[lane] + part;
            } else {
                values[lane] = S(texture.integer(place + lane));
            }
        }
    }
    if constexpr (lanes == 1) return T{values[0]};
    else if constexpr (lanes == 2) return T{values[0], values[1]};
    else return T{values[0], values[1], values[2], values[3]};
}

template <class T, int Rank> MATOG_INLINE T sample_in_place(const Texture& texture, float x, float y, float z) {
    Neighbours along_y = Rank > 1 ? texture.around(1, y) : Neighbours{};
    Neighbours along_z = Rank > 2 ? texture.around(2, z) : Neighbours{};
    return texel_at<T, Rank>(texture, texture.around(0, x), along_y, along_z);
}

// It takes a copy, so that the address of the entry's description does not escape.
template <class T, int Rank> __device__ __noinline__ T sample_apart(Texture texture, float x, float y, float z) {
    return sample_in_place<T, Rank>(texture, x, y, z);
}

template <class T, int Rank> MATOG_INLINE T sample(const Texture& texture, float x, float y = 0, float z = 0) {
#ifndef __CUDACC_RTC__
    // Where the compiler cannot tell which texture it is, each read would be a copy of the code for all of them.
    if (!__builtin_constant_p(texture.channel)) return sample_apart<T, Rank>(texture, x, y, z);
#endif
    return sample_in_place<T, Rank>(texture, x, y, z);
}

MATOG_INLINE const Texture& texture_of(Handle handle, int rank) {
    check_handle(handle, {false, rank});
    return *reinterpret_cast<const Texture*>(handle);
}

}  // namespace matog
