// For an entry that runs its kernel as other threads than its own: as several, or in another order of blocks.
#pragma once

#include "matog/accessors.h"
#include "matog/tiling.h"

namespace matog {

// The type of `threadIdx` and `blockIdx`, or what HIP's own convert to.
#ifdef MATOG_HIP
using Coordinates = dim3;
#else
using Coordinates = uint3;
#endif

MATOG_INLINE Index index(Coordinates thread, Coordinates block, dim3 size) { return Index(block.x) * size.x + thread.x; }
MATOG_INLINE Index index_y(Coordinates thread, Coordinates block, dim3 size) { return Index(block.y) * size.y + thread.y; }
MATOG_INLINE Index index_z(Coordinates thread, Coordinates block, dim3 size) { return Index(block.z) * size.z + thread.z; }

// What the entry cannot tell from its own launch.
struct Blocks {
    Index along_x;  // as the kernel counts them
    Index is_reversed;
};

enum class Order { forward, alternating, tiled };

// The `Count` threads that one real thread stands for. `Width` is a block's threads along x, as the kernel counts them.
template <unsigned Count, bool Adjacent, unsigned Width, Order BlockOrder> struct Threads {
    uint3 own_thread, own_block;
    dim3 size, grid;
    // Both are index(0). The compiler knows only that they are multiples of `Count`, and so does not rewrite them.
    Index first, run;

    MATOG_INLINE explicit Threads(Blocks blocks)
        : own_thread{threadIdx.x, threadIdx.y, threadIdx.z},
          own_block{blockIdx.x, blockIdx.y, blockIdx.z},
          size(Count > 1 ? Width : blockDim.x, blockDim.y, blockDim.z),
          grid(Count > 1 && !Adjacent ? unsigned(blocks.along_x) : gridDim.x, gridDim.y, gridDim.z) {
        const uint3 real{gridDim.x, gridDim.y, gridDim.z};
        if constexpr (BlockOrder == Order::tiled) own_block = tiled(own_block, real);
        if (BlockOrder == Order::alternating && blocks.is_reversed)
            own_block = {real.x - 1 - own_block.x, real.y - 1 - own_block.y, real.z - 1 - own_block.z};
        first = opaque(index(0) / Count) * Count;
        run = opaque(first / Count) * Count;
    }

    MATOG_INLINE Coordinates thread(unsigned k) const {
        return {Adjacent ? own_thread.x * Count + k : own_thread.x, own_thread.y, own_thread.z};
    }

    MATOG_INLINE Coordinates block(unsigned k) const {
        return {Adjacent ? own_block.x : own_block.x * Count + k, own_block.y, own_block.z};
    }

    // The last real block may stand for fewer than the others.
    MATOG_INLINE bool exists(unsigned k) const { return Count == 1 || Adjacent || block(k).x < grid.x; }

    MATOG_INLINE Index index(unsigned k) const { return matog::index(thread(k), block(k), size); }

    // The index as CUDA's usual expression gives it.
    MATOG_INLINE unsigned narrow(unsigned k) const { return block(k).x * size.x + thread(k).x; }

    // Whether all exist, and have an index that every type holds.
    MATOG_INLINE bool are_whole() const { return exists(Count - 1) && index(Count - 1) <= 0x7fffffff; }

    template <class T> MATOG_INLINE bool are_below(T limit) const { return index(Count - 1) < Index(limit); }

    // Adjacent threads that are whole always pass. But only from such a test does NVRTC learn that their addresses
    // through a plain pointer are neighbours.
    MATOG_INLINE bool is_numbered(unsigned k) const {
        return first + k == Index(int(narrow(k))) && first + k == Index(narrow(k)) && first + k == index(k);
    }

    // The assumptions follow from `are_whole` and `are_below`. A compiler uses one only in the form that a kernel has.
    template <class T> MATOG_INLINE void assume_below(unsigned k, T limit) const {
        __builtin_assume(int(narrow(k)) < limit);
        __builtin_assume(narrow(k) < limit);
        __builtin_assume(index(k) < limit);
        __builtin_assume((unsigned long long)narrow(k) < limit);
        __builtin_assume((unsigned long long)index(k) < limit);
    }

    // The element that the accessors should know as that of adjacent thread `k`. The threads are whole.
    MATOG_INLINE Own own(unsigned k, bool are_numbered) const {
        __builtin_assume(index(k) == Index(int(narrow(k))));
        __builtin_assume(index(k) == Index(narrow(k)));
        return {true, are_numbered ? first + k : index(k), run, int(k)};
    }
};

}  // namespace matog
