// Barriers and warp operations. Each suspends the thread's fiber until the others arrive.
#pragma once

// With no lanes this is a barrier, and returns how many threads gave a value other than zero.
// Otherwise it returns the lanes that took part, whose values are then in `posted`.
inline unsigned matog_wait(unsigned lanes, unsigned long long value) {
#if MATOG_WAITS
    const matog_work* work = matog_current;
    uint3 thread = threadIdx;
    unsigned answer = work->wait(work->fiber, lanes, value);
    matog_become(work, thread);
    return answer;
#else
    matog_fault("the kernel synchronises in a way that matog did not find in its source");
#endif
}

MATOG_INLINE void __syncthreads() { matog_wait(0, 0); }
MATOG_INLINE int __syncthreads_count(int predicate) { return matog_wait(0, predicate != 0); }
MATOG_INLINE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
MATOG_INLINE int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }

MATOG_INLINE int matog_own_lane() { return matog_current->thread % 32; }

template <class T> MATOG_INLINE unsigned matog_post(unsigned mask, T value) {
    static_assert(sizeof(T) <= 8, "a warp operation takes a scalar");
    if (!(mask >> matog_own_lane() & 1)) matog_fault("a warp operation's mask omits the calling thread");
    unsigned long long bits = 0;
    memcpy(&bits, &value, sizeof(T));
    return matog_wait(mask, bits);
}

template <class T> MATOG_INLINE T matog_posted(int lane) {
    T value;
    memcpy(&value, matog_current->posted + lane, sizeof(T));
    return value;
}

// A lane that is out of range, or takes no part, yields the caller's own value.
template <class T> MATOG_INLINE T matog_shuffle(unsigned mask, T value, int source, bool in_range) {
    if constexpr (sizeof(T) <= 8) {
        unsigned present = matog_post(mask, value);
        return in_range && (present >> source & 1) ? matog_posted<T>(source) : value;
    } else {
        unsigned long long words[(sizeof(T) + 7) / 8] = {};
        memcpy(words, &value, sizeof(T));
        for (auto& word : words) word = matog_shuffle(mask, word, source, in_range);
        memcpy(&value, words, sizeof(T));
        return value;
    }
}

template <class T> MATOG_INLINE T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
    return matog_shuffle(mask, value, (matog_own_lane() & -width) | (source & (width - 1)), true);
}
template <class T> MATOG_INLINE T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    int lane = matog_own_lane(), source = lane - int(delta & 31);
    return matog_shuffle(mask, value, source, source >= (lane & -width));
}
template <class T> MATOG_INLINE T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    int lane = matog_own_lane(), source = lane + int(delta & 31);
    return matog_shuffle(mask, value, source, source < (lane & -width) + width);
}
template <class T> MATOG_INLINE T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32) {
    int lane = matog_own_lane(), source = lane ^ (flip & 31);
    return matog_shuffle(mask, value, source, source < (lane & -width) + width);
}

MATOG_INLINE void __syncwarp(unsigned mask = ~0u) { matog_post(mask, 0); }

// The lanes among `present` that posted these bits.
inline unsigned matog_agreeing(unsigned present, unsigned long long bits) {
    unsigned lanes = 0;
    for (int lane = 0; lane < 32; ++lane) lanes |= unsigned(matog_current->posted[lane] == bits) << lane;
    return lanes & present;
}

MATOG_INLINE unsigned __ballot_sync(unsigned mask, int predicate) {
    return matog_agreeing(matog_post(mask, predicate != 0), 1);
}
MATOG_INLINE int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
MATOG_INLINE int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }

template <class T> MATOG_INLINE unsigned __match_any_sync(unsigned mask, T value) {
    unsigned present = matog_post(mask, value);
    return matog_agreeing(present, matog_current->posted[matog_own_lane()]);
}
template <class T> MATOG_INLINE unsigned __match_all_sync(unsigned mask, T value, int* all) {
    unsigned present = matog_post(mask, value);
    *all = matog_agreeing(present, matog_current->posted[matog_own_lane()]) == present;
    return *all ? mask : 0;
}
MATOG_INLINE int __uni_sync(unsigned mask, int predicate) {
    int all;
    __match_all_sync(mask, predicate != 0, &all);
    return all;
}

#define MATOG_REDUCE(name, T, ...)                                                \
    inline T __reduce_##name##_sync(unsigned mask, T a) {                         \
        unsigned others = matog_post(mask, a) & ~(1u << matog_own_lane());        \
        for (; others; others &= others - 1) {                                    \
            T b = matog_posted<T>(__builtin_ctz(others));                         \
            a = __VA_ARGS__;                                                      \
        }                                                                         \
        return a;                                                                 \
    }
MATOG_REDUCE(add, int, unsigned(a) + b) MATOG_REDUCE(add, unsigned, a + b)
MATOG_REDUCE(min, int, min(a, b)) MATOG_REDUCE(min, unsigned, min(a, b))
MATOG_REDUCE(max, int, max(a, b)) MATOG_REDUCE(max, unsigned, max(a, b))
MATOG_REDUCE(and, unsigned, a & b) MATOG_REDUCE(or, unsigned, a | b) MATOG_REDUCE(xor, unsigned, a ^ b)
#undef MATOG_REDUCE
