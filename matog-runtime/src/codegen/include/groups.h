// Cooperative groups within one block: the block itself, and tiles of up to a warp.
#pragma once

namespace cooperative_groups {

struct thread_block {
    static MATOG_INLINE void sync() { __syncthreads(); }
    static MATOG_INLINE unsigned num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
    static MATOG_INLINE unsigned size() { return num_threads(); }
    static MATOG_INLINE unsigned thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
    static MATOG_INLINE dim3 group_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
    static MATOG_INLINE dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
    static MATOG_INLINE dim3 dim_threads() { return dim3(blockDim.x, blockDim.y, blockDim.z); }
    static MATOG_INLINE dim3 group_dim() { return dim_threads(); }
};

MATOG_INLINE thread_block this_thread_block() { return {}; }

template <unsigned Size, class Parent = void> struct thread_block_tile {
    static_assert(Size > 0 && Size <= 32 && (Size & (Size - 1)) == 0, "a tile is a power of two of up to 32 threads");
    static constexpr MATOG_INLINE unsigned num_threads() { return Size; }
    static constexpr MATOG_INLINE unsigned size() { return Size; }
    static MATOG_INLINE unsigned thread_rank() { return thread_block::thread_rank() % Size; }
    static MATOG_INLINE unsigned meta_group_rank() { return thread_block::thread_rank() / Size; }
    static MATOG_INLINE unsigned meta_group_size() { return (thread_block::size() + Size - 1) / Size; }

    static MATOG_INLINE unsigned first_lane() { return thread_block::thread_rank() % warpSize / Size * Size; }
    static MATOG_INLINE unsigned long long lanes() { return ((1ull << Size) - 1) << first_lane(); }

    static MATOG_INLINE void sync() { __syncwarp(lanes()); }
    template <class T> static MATOG_INLINE T shfl(T value, int source) { return __shfl_sync(lanes(), value, source, Size); }
    template <class T> static MATOG_INLINE T shfl_up(T value, unsigned by) { return __shfl_up_sync(lanes(), value, by, Size); }
    template <class T> static MATOG_INLINE T shfl_down(T value, unsigned by) { return __shfl_down_sync(lanes(), value, by, Size); }
    template <class T> static MATOG_INLINE T shfl_xor(T value, unsigned flip) { return __shfl_xor_sync(lanes(), value, flip, Size); }
    static MATOG_INLINE unsigned ballot(int predicate) { return (__ballot_sync(lanes(), predicate) & lanes()) >> first_lane(); }
    static MATOG_INLINE int any(int predicate) { return ballot(predicate) != 0; }
    static MATOG_INLINE int all(int predicate) { return ballot(!predicate) == 0; }
};

template <unsigned Size> MATOG_INLINE thread_block_tile<Size> tiled_partition(const thread_block&) { return {}; }
template <class Group> MATOG_INLINE void sync(const Group& group) { group.sync(); }

template <class T> struct plus { MATOG_INLINE T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { MATOG_INLINE T operator()(T a, T b) const { return b < a ? b : a; } };
template <class T> struct greater { MATOG_INLINE T operator()(T a, T b) const { return a < b ? b : a; } };

template <unsigned Size, class Parent, class T, class Operation>
MATOG_INLINE T reduce(const thread_block_tile<Size, Parent>& tile, T value, Operation operation) {
    for (unsigned flip = Size / 2; flip > 0; flip /= 2) value = operation(value, tile.shfl_xor(value, flip));
    return value;
}

}  // namespace cooperative_groups
