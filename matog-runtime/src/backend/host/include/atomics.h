// CUDA's atomics and fences, for exactly the types that CUDA has them for.
#pragma once

namespace matog {

// Compare and swap: returns the value that was there.
template <class T> MATOG_INLINE T exchange_if(T* target, T old, T next) {
    __atomic_compare_exchange(target, &old, &next, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return old;
}

template <class T, class Next> MATOG_INLINE T update(T* target, Next next) {
    T old, value;
    __atomic_load(target, &old, __ATOMIC_RELAXED);
    do value = next(old);
    while (!__atomic_compare_exchange(target, &old, &value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    return old;
}

}  // namespace matog

// Kernels define their own `atomicAdd(double*, double)` where `__CUDA_ARCH__` is below 600, as it is here. A template
// gives way to it.
#define MATOG_SCOPES(name, T, parameters, ...)                                 \
    template <class = void> MATOG_INLINE T name parameters { return __VA_ARGS__; } \
    MATOG_INLINE T name##_block parameters { return __VA_ARGS__; }             \
    MATOG_INLINE T name##_system parameters { return __VA_ARGS__; }
#define MATOG_FETCH(name, builtin, T) MATOG_SCOPES(name, T, (T* p, T v), builtin(p, v, __ATOMIC_RELAXED))
#define MATOG_UPDATE(name, T, ...) \
    MATOG_SCOPES(name, T, (T* p, T v), matog::update(p, [v](T old) -> T { return __VA_ARGS__; }))
#define MATOG_SWAP(T) MATOG_SCOPES(atomicCAS, T, (T* p, T old, T v), matog::exchange_if(p, old, v))
#define MATOG_ORDER(T)                            \
    MATOG_UPDATE(atomicMin, T, old < v ? old : v) \
    MATOG_UPDATE(atomicMax, T, old > v ? old : v)
#define MATOG_BITS(T)                             \
    MATOG_FETCH(atomicAnd, __atomic_fetch_and, T) \
    MATOG_FETCH(atomicOr, __atomic_fetch_or, T)   \
    MATOG_FETCH(atomicXor, __atomic_fetch_xor, T)
#define MATOG_INTEGER(T)                            \
    MATOG_FETCH(atomicAdd, __atomic_fetch_add, T)   \
    MATOG_FETCH(atomicExch, __atomic_exchange_n, T) \
    MATOG_BITS(T) MATOG_ORDER(T) MATOG_SWAP(T)

MATOG_INTEGER(int) MATOG_INTEGER(unsigned) MATOG_INTEGER(unsigned long long)
MATOG_BITS(long long) MATOG_ORDER(long long) MATOG_SWAP(unsigned short)
MATOG_FETCH(atomicSub, __atomic_fetch_sub, int)
MATOG_FETCH(atomicSub, __atomic_fetch_sub, unsigned)
MATOG_UPDATE(atomicInc, unsigned, old >= v ? 0 : old + 1)
MATOG_UPDATE(atomicDec, unsigned, old == 0 || old > v ? v : old - 1)
MATOG_UPDATE(atomicAdd, float, old + v)
MATOG_UPDATE(atomicAdd, double, old + v)
MATOG_UPDATE(atomicExch, float, v)
#undef MATOG_SCOPES
#undef MATOG_FETCH
#undef MATOG_UPDATE
#undef MATOG_SWAP
#undef MATOG_ORDER
#undef MATOG_BITS
#undef MATOG_INTEGER

MATOG_INLINE void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
MATOG_INLINE void __threadfence_system() { __threadfence(); }
// A block's threads share one system thread.
MATOG_INLINE void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
MATOG_INLINE void __nanosleep(unsigned) {}
