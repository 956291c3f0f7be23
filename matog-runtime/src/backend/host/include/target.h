// What generated code needs from a backend, for a CPU: CUDA's keywords and thread loop.
// No standard header is included, since one would take longer to compile than the kernel.
#pragma once

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
#define NULL nullptr

#define MATOG_INLINE inline __attribute__((always_inline))
#define MATOG_UNROLL _Pragma("GCC unroll 512")
// The loop over the threads can be vectorised only once the loops within it are gone.
#define MATOG_PRAGMA(...) _Pragma(#__VA_ARGS__)
#define MATOG_UNROLL_BY(count) MATOG_PRAGMA(GCC unroll count)
#define MATOG_UNROLL_WHOLE MATOG_UNROLL_BY(32)
#define MATOG_ALIGNED(pointer) __builtin_assume_aligned(pointer, 256)

#define __global__ MATOG_INLINE
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ MATOG_INLINE
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#ifndef __clang__
#define __builtin_assume(condition) ((condition) ? void() : __builtin_unreachable())
#endif
// A system thread runs one block at a time.
#define __shared__ thread_local

#define MATOG_EXPORT extern "C" __attribute__((visibility("default")))
#ifdef __clang__
#define MATOG_ENTRY static __attribute__((flatten, noinline)) void
#else
// Nothing that GCC infers about the entry may reach its caller.
#define MATOG_ENTRY static __attribute__((flatten, noipa)) void
#endif
#define MATOG_BOUNDS(...)
#define MATOG_REGISTER_BOUNDS(...)
#define MATOG_EACH_THREAD(...) matog_each_thread([&]() __attribute__((always_inline)) { __VA_ARGS__; })
#define MATOG_EXPORT_ENTRY                                                      \
    MATOG_EXPORT const bool matog_waits = MATOG_WAITS;                          \
    MATOG_EXPORT void matog_run(const matog_work* matog_w, void** matog_p) {    \
        matog_call(matog_entry, matog_w, matog_p);                              \
    }

#define MATOG_CONSTANT MATOG_EXPORT __align__(256)
#define MATOG_PROBE MATOG_EXPORT
#define MATOG_GLOBAL
#define MATOG_SYMBOLS_BEGIN extern "C" { _Pragma("GCC visibility push(default)")
#define MATOG_SYMBOLS_END _Pragma("GCC visibility pop") }

// The parts of `extern __shared__ T name[];`, which becomes a reference to the thread's buffer.
#define MATOG_EXTERN
#define MATOG_UNSIZED(name) (&name)
#define MATOG_DYNAMIC_START = matog_dynamic()
#define MATOG_DYNAMIC_BYTES matog_current->shared

#include "matog/vectors.h"

// The same as `Work` in Rust.
struct matog_work {
    uint3 grid, block;
    // The blocks to run, numbered with x fastest.
    unsigned long long first, end;
    char* shared;
    void (*fault)(const char* message);
    // The rest is for a kernel whose threads wait: each runs on a fiber of its own.
    unsigned thread;
    const void* fiber;
    unsigned (*wait)(const void* fiber, unsigned lanes, unsigned long long value);
    const unsigned long long* posted;
};

#ifdef MATOG_TRACED
#include "matog/trace.h"
#else
#define MATOG_TRACE_THREAD(number) void()
#endif

// No pointer to these is ever taken, so the compiler keeps them in registers in the thread loop.
static thread_local const matog_work* matog_current;
static thread_local uint3 threadIdx, blockIdx, blockDim, gridDim;
static thread_local long long matog_index, matog_run_start;
static thread_local int matog_lane;
constexpr int warpSize = 32;

struct matog_dynamic {
    template <class T> operator T&() const { return *reinterpret_cast<T*>(matog_current->shared); }
};

MATOG_INLINE uint3 matog_split(unsigned long long position, uint3 size) {
    unsigned long long row = position / size.x;
    return {unsigned(position % size.x), unsigned(row % size.y), unsigned(row / size.y)};
}

// Makes the built-in variables those of one fiber.
MATOG_INLINE void matog_become(const matog_work* work, uint3 thread) {
    MATOG_TRACE_THREAD(work->thread);
    matog_current = work;
    threadIdx = thread;
    matog_index = (long long)blockIdx.x * blockDim.x + thread.x;
}

// Where the loop counts in the type of the kernel's index, GCC splits it at the kernel's bounds check. It
// then vectorises without masks, which many CPUs lack or are slow at.
#if MATOG_MANY_THREADS || MATOG_CALLS_INDEX
using matog_counter = long long;
#else
using matog_counter = int;
#endif

#include "matog/tiling.h"

// The block that runs in the place of another.
MATOG_INLINE uint3 matog_block_at(uint3 place, uint3 grid) {
#ifdef MATOG_TILED
    place = matog::tiled(place, grid);
#endif
#ifdef MATOG_KNOWN_GRID
    if (grid.y == 1) place.y = 0;
    if (grid.z == 1) place.z = 0;
#endif
    return place;
}

// GCC moves a store of one member out of the thread loop, but not that of a whole vector, which would cost each thread a
// call for the variable's address.
#define MATOG_SET(variable, value) variable.x = value.x, variable.y = value.y, variable.z = value.z

template <class Body> MATOG_INLINE void matog_each_thread(Body body) {
    const matog_work* work = matog_current;
#ifdef MATOG_KNOWN_GRID
    const uint3 grid = MATOG_KNOWN_GRID;
#else
    const uint3 grid = work->grid;
#endif
#ifdef MATOG_KNOWN_BLOCK
    const uint3 block = MATOG_KNOWN_BLOCK;
#else
    const uint3 block = work->block;
#endif
    uint3 place = matog_split(work->first, grid);
#if MATOG_WAITS
    gridDim = grid, blockDim = block, blockIdx = matog_block_at(place, grid);
    matog_become(work, matog_split(work->thread, block));
    body();
#else
    for (unsigned long long left = work->end - work->first; left > 0; --left) {
        const uint3 at = matog_block_at(place, grid);
        const unsigned low_bits = at.x * block.x;
        const matog_counter first = MATOG_MANY_THREADS ? matog_counter(at.x) * block.x : low_bits;
        const matog_counter end = first + block.x;
        // This proves that CUDA's usual 32-bit index does not wrap.
        if (!MATOG_MANY_THREADS) __builtin_assume(end <= 1 << 30);
        for (unsigned z = 0; z < block.z; ++z)
            for (unsigned y = 0; y < block.y; ++y)
                // Under AoSoA the inner loop stays within one tile, and so can be vectorised.
                for (matog_counter run = first; run < end; run += MATOG_WALK) {
                    matog_counter x = run;
                    int lane = 0;
#if MATOG_WALK > 1
#pragma GCC unroll 1
                    for (; x < run + MATOG_WALK; ++x, ++lane)
#endif
                    {
                        MATOG_SET(gridDim, grid), MATOG_SET(blockDim, block), MATOG_SET(blockIdx, at);
                        threadIdx.x = unsigned(x) - low_bits, threadIdx.y = y, threadIdx.z = z;
                        matog_index = x, matog_run_start = run, matog_lane = lane;
                        MATOG_TRACE_THREAD(threadIdx.x + block.x * (y + block.y * z));
                        body();
                    }
                }
        if (++place.x == grid.x && (place.x = 0, ++place.y == grid.y)) place.y = 0, ++place.z;
    }
#endif
}

// Parameters arrive as CUDA's do: a pointer to each.
template <class... P> MATOG_INLINE void matog_call(void (*entry)(P...), const matog_work* work, void** p) {
    // Braces evaluate their arguments in order.
    struct Call {
        MATOG_INLINE Call(void (*entry)(P...), P... values) { entry(values...); }
    };
    matog_current = work;
    Call{entry, *static_cast<const P*>(*p++)...};
}

namespace matog {

MATOG_INLINE long long index() { return matog_index; }

// True only where the compiler can prove it, so it costs nothing for any other index.
MATOG_INLINE bool is_own_index(long long i) {
    return !MATOG_WAITS && __builtin_constant_p(i == matog_index) && i == matog_index;
}
MATOG_INLINE long long opaque(long long value) { return value; }
MATOG_INLINE void compute_early(const char*) {}
MATOG_INLINE long long own_run() { return matog_run_start; }
MATOG_INLINE int own_lane() { return matog_lane; }

template <class Vector> MATOG_INLINE Vector load_cached(const Vector* from) { return *from; }

}  // namespace matog

extern "C" int printf(const char*, ...);
extern "C" void* memcpy(void*, const void*, size_t) noexcept;
extern "C" void* memset(void*, int, size_t) noexcept;

[[noreturn]] MATOG_INLINE void matog_fault(const char* message) {
    matog_current->fault(message);
    __builtin_unreachable();
}

#define MATOG_TEXT(x) #x
#define MATOG_PLACE(line) __FILE__ ":" MATOG_TEXT(line) ": "
#define __trap() matog_fault(MATOG_PLACE(__LINE__) "the kernel trapped")
#define assert(...) \
    ((__VA_ARGS__) ? void() : matog_fault(MATOG_PLACE(__LINE__) "assertion failed: " #__VA_ARGS__))

#include "matog/functions.h"
#if MATOG_RARE_INTRINSICS
#include "matog/rounding.h"
#include "matog/packed.h"
#endif
#include "matog/runtime.h"
#include "matog/atomics.h"
#include "matog/warps.h"
