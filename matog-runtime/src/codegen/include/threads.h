// For an entry that runs its kernel as other threads than its own: as several, or in another order of blocks.
#pragma once

#include "matog/accessors.h"
#include "matog/tiling.h"

namespace matog {

MATOG_INLINE Index index(uint3 thread, uint3 block, dim3 size) { return Index(block.x) * size.x + thread.x; }
MATOG_INLINE Index index_y(uint3 thread, uint3 block, dim3 size) { return Index(block.y) * size.y + thread.y; }
MATOG_INLINE Index index_z(uint3 thread, uint3 block, dim3 size) { return Index(block.z) * size.z + thread.z; }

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

    MATOG_INLINE explicit Threads(Blocks blocks)
        : own_thread{threadIdx.x, threadIdx.y, threadIdx.z},
          own_block{blockIdx.x, blockIdx.y, blockIdx.z},
          size(Count > 1 ? Width : blockDim.x, blockDim.y, blockDim.z),
          grid(Count > 1 && !Adjacent ? unsigned(blocks.along_x) : gridDim.x, gridDim.y, gridDim.z) {
        const uint3 real{gridDim.x, gridDim.y, gridDim.z};
        if constexpr (BlockOrder == Order::tiled) own_block = tiled(own_block, real);
        if (BlockOrder == Order::alternating && blocks.is_reversed)
            own_block = {real.x - 1 - own_block.x, real.y - 1 - own_block.y, real.z - 1 - own_block.z};
    }

    MATOG_INLINE uint3 thread(unsigned k) const {
        return {Adjacent ? own_thread.x * Count + k : own_thread.x, own_thread.y, own_thread.z};
    }

    MATOG_INLINE uint3 block(unsigned k) const {
        return {Adjacent ? own_block.x : own_block.x * Count + k, own_block.y, own_block.z};
    }

    // The last real block may stand for fewer than the others.
    MATOG_INLINE bool exists(unsigned k) const { return Count == 1 || Adjacent || block(k).x < grid.x; }

    MATOG_INLINE Index index(unsigned k) const { return matog::index(thread(k), block(k), size); }

    // Whether all exist, and have an index that every type holds.
    MATOG_INLINE bool are_whole() const { return exists(Count - 1) && index(Count - 1) <= 0x7fffffff; }

    template <class T> MATOG_INLINE bool are_below(T limit) const { return index(Count - 1) < Index(limit); }

    // This follows from `are_whole` and `are_below`, but compilers see it only in the form that a kernel tests.
    template <class T> MATOG_INLINE void assume_below(unsigned k, T limit) const {
        const unsigned narrow = block(k).x * size.x + thread(k).x;
        __builtin_assume(int(narrow) < limit);
        __builtin_assume(narrow < limit);
        __builtin_assume(index(k) < limit);
        __builtin_assume((unsigned long long)index(k) < limit);
    }
};

}  // namespace matog
