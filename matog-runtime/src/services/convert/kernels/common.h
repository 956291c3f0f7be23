// What the conversion kernels share. They move leaves as unsigned integers, so every bit survives.
#pragma once

using Index = long long;
using Slot = unsigned long long;

struct Side {
    Index capacity, stride[4];
    Index first;  // the row-major position at which a range starts
};

struct Job {
    Side to, from;
    Index extent[4];
    Index count;      // the elements in a range
    Index streaming;  // the array is too large to stay in the cache
};

// A whole array, or a part of one laid out in the same way in faster memory.
struct Buffer {
    char* bytes;
    Index capacity, gap;
};

template <int Number, int Width, int Stride, int Prefix> struct Group {
    static constexpr int width = Width, stride = Stride;

    // The start of the tile that holds a slot.
    static MATOG_INLINE char* tile(Buffer buffer, Slot slot) {
        return buffer.bytes + (Prefix * buffer.capacity + Number * buffer.gap) + slot / Width * (Width * Stride);
    }

    // A leaf of slot `run + lane`, which is in the same tile as `run`.
    template <class T> static MATOG_INLINE T& leaf(Buffer buffer, int offset, Slot run, int lane) {
        if constexpr (Width == 1) return *reinterpret_cast<T*>(tile(buffer, run + lane) + offset);
        return reinterpret_cast<T*>(tile(buffer, run) + offset * Width)[Index(run % Width) + lane];
    }
};

// Defines the groups, RANK, GAP, the sizes of tiles, and the lists EACH_LEAF, EACH_TO_GROUP and
// EACH_FROM_GROUP.
#include "generated.h"

// How indices give a slot. The logarithms of a brick's sides, and of the steps within it, are a hexadecimal digit each.
template <int Offset, int Sides, int Steps> struct Slots {
    static constexpr int offset = Offset;
    static MATOG_INLINE constexpr Slot side(int d) { return 1 << (Sides >> 4 * d & 15); }
    static MATOG_INLINE constexpr Slot step(int d) { return 1 << (Steps >> 4 * d & 15); }

    // What an index along dimension `d` adds.
    static MATOG_INLINE Slot along(const Side& array, int d, Slot i) {
        return i / side(d) * array.stride[d] + i % side(d) * step(d);
    }
};
using ToSlots = Slots<TO_OFFSET, TO_BRICKS>;
using FromSlots = Slots<FROM_OFFSET, FROM_BRICKS>;

// Copies one element. All of it is loaded before any is stored, so that the accesses can merge.
MATOG_INLINE void move(Buffer to, Slot to_run, Buffer from, Slot from_run, int lane = 0) {
#define LOAD(n, T, To, to_offset, From, from_offset) T leaf##n = From::leaf<T>(from, from_offset, from_run, lane);
#define STORE(n, T, To, to_offset, From, from_offset) To::leaf<T>(to, to_offset, to_run, lane) = leaf##n;
#define BOTH(...) LOAD(__VA_ARGS__) STORE(__VA_ARGS__)
#if TO_BYTES <= 256
    EACH_LEAF(LOAD)
    EACH_LEAF(STORE)
#else
    // So wide an element would not fit in registers.
    EACH_LEAF(BOTH)
#endif
}

// The dimension that is `depth` places from the destination's innermost.
MATOG_INLINE constexpr int to_dimension(int depth) { return TO_ORDER >> 4 * depth & 15; }

#define CONVERSION(function)                                                                          \
    MATOG_ENTRY MATOG_BOUNDS(256) matog_entry(char* __restrict__ to, char* __restrict__ from, Job job) { \
        MATOG_EACH_THREAD(function(Buffer{(char*)MATOG_ALIGNED(to), job.to.capacity, GAP},            \
                                   Buffer{(char*)MATOG_ALIGNED(from), job.from.capacity, GAP}, job)); \
    }                                                                                                 \
    MATOG_EXPORT_ENTRY
