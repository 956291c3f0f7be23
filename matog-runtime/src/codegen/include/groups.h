// Cooperative groups: the grid, a block, and sets of the threads of one warp.
#pragma once

namespace matog::groups {

MATOG_INLINE unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
MATOG_INLINE unsigned rank_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
MATOG_INLINE unsigned long long blocks() { return (unsigned long long)gridDim.x * gridDim.y * gridDim.z; }
MATOG_INLINE unsigned long long block_rank() {
    return ((unsigned long long)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

// ---- Sets of lanes, each of which has the calling thread

MATOG_INLINE unsigned lane() { return rank_in_block() % 32; }
MATOG_INLINE unsigned first_lanes(unsigned count) { return count < 32 ? (1u << count) - 1 : ~0u; }
MATOG_INLINE unsigned rank_among(unsigned lanes) { return __popc(lanes & first_lanes(lane())); }

// The last warp of a block may have fewer than 32.
MATOG_INLINE unsigned lanes_of_warp() { return first_lanes(block_size() - rank_in_block() / 32 * 32); }

// Those from a rank on.
MATOG_INLINE unsigned from_rank(unsigned lanes, unsigned rank) {
    for (; rank > 0; --rank) lanes &= lanes - 1;
    return lanes;
}

// Turns a bit for each lane into a bit for each rank.
MATOG_INLINE unsigned by_rank(unsigned lanes, unsigned bits) {
    unsigned packed = 0;
    for (unsigned rank = 0; lanes != 0; lanes &= lanes - 1, ++rank) packed |= (bits >> (__ffs(lanes) - 1) & 1) << rank;
    return packed;
}

// Gives a value of any size to a shuffle, one word at a time.
template <class T, class Shuffle> MATOG_INLINE T in_words(T value, Shuffle shuffle) {
    unsigned words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, (const void*)&value, sizeof(T));
    MATOG_UNROLL
    for (unsigned i = 0; i < (sizeof(T) + 3) / 4; ++i) words[i] = shuffle(words[i]);
    memcpy((void*)&value, words, sizeof(T));
    return value;
}

template <class T> MATOG_INLINE T from_lane(unsigned lanes, T value, int source) {
    return in_words(value, [=](unsigned word) { return __shfl_sync(lanes, word, source); });
}

// Those that have the caller's value. `__match_any_sync` is not on every backend.
template <class T> MATOG_INLINE unsigned matching(unsigned lanes, T value) {
    unsigned long long bits = 0;
    static_assert(sizeof(T) <= sizeof(bits), "only a value of up to 8 bytes can be matched");
    memcpy(&bits, &value, sizeof(T));
    unsigned own = 0;
    for (unsigned left = lanes; left != 0;) {
        bool is_equal = from_lane(lanes, bits, __ffs(left) - 1) == bits;
        unsigned equal = __ballot_sync(lanes, is_equal) & lanes;
        if (is_equal) own = equal;
        left &= ~equal;
    }
    return own;
}

// ---- The grid's barrier

#ifdef __CUDACC_RTC__

// Launches of one module run one after another, so they can share this.
struct GridBarrier {
    unsigned arrivals, phase;
};
MATOG_INLINE GridBarrier& grid_barrier() {
    static GridBarrier barrier;
    return barrier;
}

// Returns the phase that ends once every block has arrived.
MATOG_INLINE unsigned arrive_at_grid() {
    // The backend looks for this in the PTX, and then launches the kernel with all of its blocks resident.
    asm volatile("// matog: grid sync");
    GridBarrier& barrier = grid_barrier();
    unsigned phase = 0;
    __syncthreads();
    if (rank_in_block() == 0) {
        phase = *(volatile unsigned*)&barrier.phase;
        __threadfence();
        // The last block takes the count back to zero.
        unsigned last = blocks() - 1;
        if (atomicInc(&barrier.arrivals, last) == last) {
            __threadfence();
            atomicAdd(&barrier.phase, 1);
        }
    }
    return phase;
}

MATOG_INLINE void wait_for_grid(unsigned phase) {
    if (rank_in_block() == 0) {
        while (*(volatile unsigned*)&grid_barrier().phase == phase) {}
        __threadfence();
    }
    __syncthreads();
}

#else

// The compile fails, with this name in its log, only if a call is left in the optimised code.
extern "C" __device__ __attribute__((error("this backend cannot sync a grid"))) unsigned matog_refuses_grid_sync();
MATOG_INLINE unsigned arrive_at_grid() { return matog_refuses_grid_sync(); }
MATOG_INLINE void wait_for_grid(unsigned) {}

#endif

__device__ inline void sync_grid() { wait_for_grid(arrive_at_grid()); }

template <class T> struct Unqualified { using Type = T; };
template <class T> struct Unqualified<const T> : Unqualified<T> {};
template <class T> struct Unqualified<T&> : Unqualified<T> {};

}  // namespace matog::groups

namespace cooperative_groups {

// Any group. The others derive from it or convert to it.
class thread_group {
  public:
    // Some lanes of a warp, or with none the block.
    explicit MATOG_INLINE thread_group(unsigned lanes) : matog_lanes(lanes) {}
    explicit MATOG_INLINE thread_group(void (*sync_grid)()) : matog_sync_grid(sync_grid) {}

    MATOG_INLINE void sync() const {
        if (matog_sync_grid) matog_sync_grid();
        else if (matog_lanes) __syncwarp(matog_lanes);
        else __syncthreads();
    }
    MATOG_INLINE unsigned long long num_threads() const {
        if (matog_lanes) return __popc(matog_lanes);
        return (matog_sync_grid ? matog::groups::blocks() : 1) * matog::groups::block_size();
    }
    MATOG_INLINE unsigned long long size() const { return num_threads(); }
    MATOG_INLINE unsigned long long thread_rank() const {
        if (matog_lanes) return matog::groups::rank_among(matog_lanes);
        unsigned long long block = matog_sync_grid ? matog::groups::block_rank() : 0;
        return block * matog::groups::block_size() + matog::groups::rank_in_block();
    }

    unsigned matog_lanes = 0;

  private:
    // With a pointer, a kernel has the grid's barrier in its code only if it has made one of these from the grid.
    void (*matog_sync_grid)() = nullptr;
};

class grid_group {
  public:
    using arrival_token = unsigned;

    MATOG_INLINE operator thread_group() const { return thread_group(matog::groups::sync_grid); }

    static MATOG_INLINE bool is_valid() {
#ifdef __CUDACC_RTC__
        return true;
#else
        return false;
#endif
    }
    static MATOG_INLINE arrival_token barrier_arrive() { return matog::groups::arrive_at_grid(); }
    static MATOG_INLINE void barrier_wait(arrival_token&& token) { matog::groups::wait_for_grid(token); }
    static MATOG_INLINE void sync() { barrier_wait(barrier_arrive()); }

    static MATOG_INLINE unsigned long long num_blocks() { return matog::groups::blocks(); }
    static MATOG_INLINE unsigned long long block_rank() { return matog::groups::block_rank(); }
    static MATOG_INLINE unsigned long long num_threads() { return num_blocks() * matog::groups::block_size(); }
    static MATOG_INLINE unsigned long long size() { return num_threads(); }
    static MATOG_INLINE unsigned long long thread_rank() {
        return block_rank() * matog::groups::block_size() + matog::groups::rank_in_block();
    }
    static MATOG_INLINE dim3 dim_blocks() { return dim3(gridDim.x, gridDim.y, gridDim.z); }
    static MATOG_INLINE dim3 group_dim() { return dim_blocks(); }
    static MATOG_INLINE dim3 block_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
    static MATOG_INLINE dim3 dim_threads() { return dim3(gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z); }
    static MATOG_INLINE dim3 thread_index() {
        return dim3(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
                    blockIdx.z * blockDim.z + threadIdx.z);
    }
};

class thread_block : public thread_group {
  public:
    struct arrival_token {};

    MATOG_INLINE thread_block() : thread_group(0u) {}

    static MATOG_INLINE void sync() { __syncthreads(); }
    static MATOG_INLINE arrival_token barrier_arrive() { return {}; }
    static MATOG_INLINE void barrier_wait(arrival_token&&) { sync(); }
    static MATOG_INLINE unsigned num_threads() { return matog::groups::block_size(); }
    static MATOG_INLINE unsigned size() { return num_threads(); }
    static MATOG_INLINE unsigned thread_rank() { return matog::groups::rank_in_block(); }
    static MATOG_INLINE dim3 group_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
    static MATOG_INLINE dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
    static MATOG_INLINE dim3 dim_threads() { return dim3(blockDim.x, blockDim.y, blockDim.z); }
    static MATOG_INLINE dim3 group_dim() { return dim_threads(); }
};

// Any set of the threads of one warp, ranked by their lanes.
class coalesced_group : public thread_group {
  public:
    MATOG_INLINE coalesced_group(unsigned lanes, unsigned meta_rank, unsigned meta_size)
        : thread_group(lanes), matog_meta_rank(meta_rank), matog_meta_size(meta_size) {}

    MATOG_INLINE void sync() const { __syncwarp(matog_lanes); }
    MATOG_INLINE unsigned num_threads() const { return __popc(matog_lanes); }
    MATOG_INLINE unsigned size() const { return num_threads(); }
    MATOG_INLINE unsigned thread_rank() const { return matog::groups::rank_among(matog_lanes); }
    MATOG_INLINE unsigned meta_group_rank() const { return matog_meta_rank; }
    MATOG_INLINE unsigned meta_group_size() const { return matog_meta_size; }

    template <class T> MATOG_INLINE T shfl(T value, unsigned source) const {
        unsigned from_source = matog::groups::from_rank(matog_lanes, source % size());
        return matog::groups::from_lane(matog_lanes, value, __ffs(from_source) - 1);
    }
    template <class T> MATOG_INLINE T shfl_up(T value, unsigned by) const {
        return shfl(value, by <= thread_rank() ? thread_rank() - by : thread_rank());
    }
    template <class T> MATOG_INLINE T shfl_down(T value, unsigned by) const {
        return shfl(value, by < size() - thread_rank() ? thread_rank() + by : thread_rank());
    }

    MATOG_INLINE int any(int predicate) const { return (__ballot_sync(matog_lanes, predicate) & matog_lanes) != 0; }
    MATOG_INLINE int all(int predicate) const { return !any(!predicate); }
    MATOG_INLINE unsigned ballot(int predicate) const {
        return matog::groups::by_rank(matog_lanes, __ballot_sync(matog_lanes, predicate));
    }
    template <class T> MATOG_INLINE unsigned match_any(T value) const {
        return matog::groups::by_rank(matog_lanes, matog::groups::matching(matog_lanes, value));
    }
    template <class T> MATOG_INLINE unsigned match_all(T value, int& are_equal) const {
        are_equal = matog::groups::matching(matog_lanes, value) == matog_lanes;
        return are_equal ? matog::groups::first_lanes(size()) : 0;
    }

  private:
    unsigned matog_meta_rank, matog_meta_size;
};

template <unsigned Size, class Parent = void> class thread_block_tile;

// Lanes that lie next to each other, which makes their ranks and shuffles cheaper.
template <unsigned Size> class thread_block_tile<Size, void> : public coalesced_group {
    static_assert(Size > 0 && Size <= 32 && (Size & (Size - 1)) == 0,
                  "without NVIDIA's own cooperative_groups.h, a tile is a power of two of up to 32 threads");
    static MATOG_INLINE unsigned first_lane() { return matog::groups::lane() / Size * Size; }
    static MATOG_INLINE unsigned lanes() { return matog::groups::first_lanes(Size) << first_lane(); }

  public:
    MATOG_INLINE thread_block_tile(unsigned meta_rank, unsigned meta_size) : coalesced_group(lanes(), meta_rank, meta_size) {}

    static constexpr MATOG_INLINE unsigned num_threads() { return Size; }
    static constexpr MATOG_INLINE unsigned size() { return Size; }
    static MATOG_INLINE unsigned thread_rank() { return matog::groups::rank_in_block() % Size; }

    static MATOG_INLINE void sync() { __syncwarp(lanes()); }
    template <class T> static MATOG_INLINE T shfl(T value, int source) {
        return matog::groups::in_words(value, [=](unsigned word) { return __shfl_sync(lanes(), word, source, Size); });
    }
    template <class T> static MATOG_INLINE T shfl_up(T value, unsigned by) {
        return matog::groups::in_words(value, [=](unsigned word) { return __shfl_up_sync(lanes(), word, by, Size); });
    }
    template <class T> static MATOG_INLINE T shfl_down(T value, unsigned by) {
        return matog::groups::in_words(value, [=](unsigned word) { return __shfl_down_sync(lanes(), word, by, Size); });
    }
    template <class T> static MATOG_INLINE T shfl_xor(T value, unsigned flip) {
        return matog::groups::in_words(value, [=](unsigned word) { return __shfl_xor_sync(lanes(), word, flip, Size); });
    }
    static MATOG_INLINE unsigned ballot(int predicate) { return (__ballot_sync(lanes(), predicate) & lanes()) >> first_lane(); }
};

template <unsigned Size, class Parent> class thread_block_tile : public thread_block_tile<Size, void> {
  public:
    MATOG_INLINE thread_block_tile(unsigned meta_rank, unsigned meta_size) : thread_block_tile<Size, void>(meta_rank, meta_size) {}
};

// NVIDIA's header needs this for tiles of several warps on older GPUs.
template <unsigned MaxBlockSize = 1024> struct block_tile_memory {};

// ---- Making groups

MATOG_INLINE grid_group this_grid() { return {}; }
MATOG_INLINE thread_block this_thread_block() { return {}; }
template <unsigned MaxBlockSize> MATOG_INLINE thread_block this_thread_block(block_tile_memory<MaxBlockSize>&) { return {}; }
MATOG_INLINE thread_block_tile<1> this_thread() { return {thread_block::thread_rank(), thread_block::size()}; }

// CUDA does not promise that any two threads run together, and on a CPU none do.
MATOG_INLINE coalesced_group coalesced_threads() {
#if defined(__CUDACC_RTC__) || defined(MATOG_HIP)
    return {__activemask(), 0, 1};
#else
    return {1u << matog::groups::lane(), 0, 1};
#endif
}

template <unsigned Size> MATOG_INLINE thread_block_tile<Size, thread_block> tiled_partition(const thread_block& block) {
    return {block.thread_rank() / Size, (block.size() + Size - 1) / Size};
}

template <unsigned Size, unsigned Whole, class Parent>
MATOG_INLINE thread_block_tile<Size, thread_block_tile<Whole, Parent>> tiled_partition(const thread_block_tile<Whole, Parent>& tile) {
    static_assert(Size <= Whole, "a tile cannot be larger than the tile that it is a part of");
    return {tile.thread_rank() / Size, Whole / Size};
}

MATOG_INLINE coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
    if (size == 0 || size > 32 || (size & (size - 1)) != 0) __trap();
    unsigned lanes = parent.matog_lanes ? parent.matog_lanes : matog::groups::lanes_of_warp();
    unsigned onwards = matog::groups::from_rank(lanes, matog::groups::rank_among(lanes) / size * size);
    unsigned tile = onwards & ~matog::groups::from_rank(onwards, size);
    return {tile, unsigned(parent.thread_rank()) / size, (unsigned(parent.size()) + size - 1) / size};
}

template <class Label> MATOG_INLINE coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
    unsigned lanes = matog::groups::matching(parent.matog_lanes, label);
    unsigned first = __ffs(lanes) - 1;
    // The parts are ranked by their first lanes.
    unsigned firsts = __ballot_sync(parent.matog_lanes, matog::groups::lane() == first) & parent.matog_lanes;
    return {lanes, unsigned(__popc(firsts & matog::groups::first_lanes(first))), unsigned(__popc(firsts))};
}

MATOG_INLINE coalesced_group binary_partition(const coalesced_group& parent, bool predicate) {
    unsigned ayes = __ballot_sync(parent.matog_lanes, predicate) & parent.matog_lanes;
    if (ayes == 0 || ayes == parent.matog_lanes) return {parent.matog_lanes, 0, 1};
    return {predicate ? ayes : parent.matog_lanes & ~ayes, predicate, 2};
}

MATOG_INLINE coalesced_group labeled_partition(const coalesced_group& parent, bool label) { return binary_partition(parent, label); }

// ---- What a group does together

template <class Group> MATOG_INLINE void sync(const Group& group) { group.sync(); }
template <class Group> MATOG_INLINE auto thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group> MATOG_INLINE auto group_size(const Group& group) { return group.num_threads(); }

template <class T> struct plus { MATOG_INLINE T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { MATOG_INLINE T operator()(T a, T b) const { return b < a ? b : a; } };
template <class T> struct greater { MATOG_INLINE T operator()(T a, T b) const { return a < b ? b : a; } };
template <class T> struct bit_and { MATOG_INLINE T operator()(T a, T b) const { return a & b; } };
template <class T> struct bit_or { MATOG_INLINE T operator()(T a, T b) const { return a | b; } };
template <class T> struct bit_xor { MATOG_INLINE T operator()(T a, T b) const { return a ^ b; } };

template <class Group, class T, class Operation = plus<T>>
MATOG_INLINE auto inclusive_scan(const Group& group, T value, Operation operation = {}) {
    typename matog::groups::Unqualified<decltype(operation(value, value))>::Type total = value;
    for (unsigned by = 1; by < group.size(); by *= 2) {
        auto earlier = group.shfl_up(total, by);
        if (by <= group.thread_rank()) total = operation(earlier, total);
    }
    return total;
}

// As in CUDA, the first thread gets zero whatever the operation is.
template <class Group, class T, class Operation = plus<T>>
MATOG_INLINE auto exclusive_scan(const Group& group, T value, Operation operation = {}) {
    auto earlier = group.shfl_up(cooperative_groups::inclusive_scan(group, value, operation), 1);
    return group.thread_rank() == 0 ? decltype(earlier){} : earlier;
}

template <class T, class Operation> MATOG_INLINE auto reduce(const coalesced_group& group, T value, Operation operation) {
    return group.shfl(cooperative_groups::inclusive_scan(group, value, operation), group.size() - 1);
}

template <unsigned Size, class Parent, class T, class Operation>
MATOG_INLINE auto reduce(const thread_block_tile<Size, Parent>& tile, T value, Operation operation) {
    typename matog::groups::Unqualified<decltype(operation(value, value))>::Type total = value;
    for (unsigned flip = Size / 2; flip > 0; flip /= 2) total = operation(total, tile.shfl_xor(total, flip));
    return total;
}

template <class Group, class Function, class... Arguments>
MATOG_INLINE void invoke_one(const Group& group, Function&& function, Arguments&&... arguments) {
    if (group.thread_rank() == 0) function(static_cast<Arguments&&>(arguments)...);
}

template <class Group, class Function, class... Arguments>
MATOG_INLINE auto invoke_one_broadcast(const Group& group, Function&& function, Arguments&&... arguments) {
    typename matog::groups::Unqualified<decltype(function(static_cast<Arguments&&>(arguments)...))>::Type result{};
    if (group.thread_rank() == 0) result = function(static_cast<Arguments&&>(arguments)...);
    return group.shfl(result, 0);
}

// Each thread copies its share at once, so waiting for a copy is waiting for the group.
template <class Group> MATOG_INLINE void memcpy_async(const Group& group, void* to, const void* from, size_t bytes) {
    for (size_t i = group.thread_rank(); i < bytes; i += group.size()) ((char*)to)[i] = ((const char*)from)[i];
}
template <class Group, class T>
MATOG_INLINE void memcpy_async(const Group& group, T* to, size_t room, const T* from, size_t count) {
    for (size_t i = group.thread_rank(); i < room && i < count; i += group.size()) to[i] = from[i];
}
template <class Group> MATOG_INLINE void wait(const Group& group) { group.sync(); }
template <unsigned Stage, class Group> MATOG_INLINE void wait_prior(const Group& group) { group.sync(); }

}  // namespace cooperative_groups
