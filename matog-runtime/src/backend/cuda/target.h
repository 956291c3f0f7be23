// What generated code needs from a backend, for NVRTC.
#pragma once

#define MATOG_INLINE __device__ __forceinline__
#define MATOG_UNROLL _Pragma("unroll")
#define MATOG_PRAGMA(...) _Pragma(#__VA_ARGS__)
#define MATOG_UNROLL_BY(count) MATOG_PRAGMA(unroll count)
#define MATOG_UNROLL_WHOLE MATOG_UNROLL
#define MATOG_ALIGNED(pointer) __builtin_assume_aligned(pointer, 256)

// The user's kernel becomes a function that the entry inlines, and its bounds move to the entry.
#undef __global__
#define __global__ MATOG_INLINE
#undef __launch_bounds__
#define __launch_bounds__(...)
#undef __grid_constant__
#define __grid_constant__
#define MATOG_ENTRY extern "C" __attribute__((global)) void
#define MATOG_BOUNDS(...) __attribute__((launch_bounds(__VA_ARGS__)))
// A multiprocessor has 65,536 registers and room for 32 blocks, so a count of blocks limits a thread's registers.
#define MATOG_BLOCKS_THAT_FIT(blocks) ((blocks) < 1 ? 1 : (blocks) > 32 ? 32 : (blocks))
#define MATOG_REGISTER_BOUNDS(threads, registers) MATOG_BOUNDS(threads, MATOG_BLOCKS_THAT_FIT(65536 / registers / threads))
#define MATOG_EACH_THREAD(...) __VA_ARGS__
#define MATOG_EXPORT_ENTRY

#define MATOG_CONSTANT extern "C" __constant__ __align__(256)
#define MATOG_PROBE extern "C" __device__
#define MATOG_GLOBAL __device__
#define MATOG_SYMBOLS_BEGIN extern "C" {
#define MATOG_SYMBOLS_END }

// The parts of `extern __shared__ T name[];`.
#define MATOG_EXTERN extern
#define MATOG_UNSIZED(name) name
#define MATOG_DYNAMIC_START
#define MATOG_DYNAMIC_BYTES matog_dynamic_shared
extern __shared__ __align__(16) char matog_dynamic_shared[];

namespace matog {

MATOG_INLINE long long index() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }

// The same value, of which the compiler knows nothing.
MATOG_INLINE long long opaque(long long value) {
    asm("mov.b64 %0, %0;" : "+l"(value));
    return value;
}

// Has an address worked out here, so that the branches that follow share it.
MATOG_INLINE void compute_early(const char* address) { asm volatile("" ::"l"(address)); }

// Only the host walks tiles.
MATOG_INLINE bool is_own_index(long long) { return false; }
MATOG_INLINE long long own_run() { return 0; }
MATOG_INLINE int own_lane() { return 0; }

// Not `volatile`, so that equal loads merge and unused ones go.
MATOG_INLINE uint4 load_cached(const uint4* from) {
    uint4 v;
    asm("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from));
    return v;
}
MATOG_INLINE uint2 load_cached(const uint2* from) {
    uint2 v;
    asm("ld.global.nc.v2.u32 {%0, %1}, [%2];" : "=r"(v.x), "=r"(v.y) : "l"(from));
    return v;
}

MATOG_INLINE unsigned load_cached(const unsigned* from) {
    unsigned v;
    asm("ld.global.nc.u32 %0, [%1];" : "=r"(v) : "l"(from));
    return v;
}

MATOG_INLINE unsigned short exchange_if(unsigned short* target, unsigned short old, unsigned short next) {
#if __CUDA_ARCH__ >= 700
    return atomicCAS(target, old, next);
#else
    // Before Volta there are no 16-bit atomics, so this exchanges the word that holds the target.
    unsigned* word = (unsigned*)((unsigned long long)target & ~3ull);
    unsigned shift = 8 * ((unsigned long long)target & 2);
    unsigned seen = *(volatile unsigned*)word;
    while ((unsigned short)(seen >> shift) == old) {
        unsigned expected = seen;
        seen = atomicCAS(word, expected, (expected & ~(0xffffu << shift)) | (unsigned)next << shift);
        if (seen == expected) break;
    }
    return seen >> shift;
#endif
}

template <class T> constexpr bool is_real = false;
template <> constexpr bool is_real<float> = true;
template <> constexpr bool is_real<double> = true;
template <class T> concept Countable = !__is_class(T) && requires(T x) { x % 2; };
template <class A, class B>
concept Promoted = (Countable<A> && Countable<B>) || (is_real<A> && is_real<B> && sizeof(A) != sizeof(B));

}  // namespace matog

// nvcc takes these overloads from the host's <cmath>. Without them, `sqrt(2)` and `pow(1.f, 2.)` are ambiguous.
#define MATOG_UNARY(name) template <matog::Countable T> MATOG_INLINE double name(T x) { return name(double(x)); }
#define MATOG_BINARY(name) \
    template <class A, class B> requires matog::Promoted<A, B> MATOG_INLINE double name(A x, B y) { return name(double(x), double(y)); }
MATOG_UNARY(acos) MATOG_UNARY(asin) MATOG_UNARY(atan) MATOG_UNARY(cbrt) MATOG_UNARY(ceil) MATOG_UNARY(cos)
MATOG_UNARY(cosh) MATOG_UNARY(erf) MATOG_UNARY(exp) MATOG_UNARY(exp2) MATOG_UNARY(fabs) MATOG_UNARY(floor)
MATOG_UNARY(lgamma) MATOG_UNARY(log) MATOG_UNARY(log10) MATOG_UNARY(log1p) MATOG_UNARY(log2) MATOG_UNARY(rint)
MATOG_UNARY(round) MATOG_UNARY(sin) MATOG_UNARY(sinh) MATOG_UNARY(sqrt) MATOG_UNARY(tan) MATOG_UNARY(tanh)
MATOG_UNARY(tgamma) MATOG_UNARY(trunc)
MATOG_BINARY(atan2) MATOG_BINARY(copysign) MATOG_BINARY(fmax) MATOG_BINARY(fmin) MATOG_BINARY(fmod)
MATOG_BINARY(hypot) MATOG_BINARY(pow)
#undef MATOG_UNARY
#undef MATOG_BINARY
