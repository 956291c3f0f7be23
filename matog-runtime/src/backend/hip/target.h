// What generated code needs from a backend, for hiprtc.
#pragma once

// As under NVRTC's `-default-device`, a function needs no `__device__`.
#pragma clang force_cuda_host_device begin

#define MATOG_INLINE __device__ inline __attribute__((always_inline))
#define MATOG_UNROLL _Pragma("unroll")
#define MATOG_PRAGMA(...) _Pragma(#__VA_ARGS__)
#define MATOG_UNROLL_BY(count) MATOG_PRAGMA(unroll count)
#define MATOG_UNROLL_WHOLE MATOG_UNROLL
#define MATOG_ALIGNED(pointer) __builtin_assume_aligned(pointer, 256)
#define MATOG_HIP

#undef __global__
#define __global__ MATOG_INLINE
#undef __launch_bounds__
#define __launch_bounds__(...)
#define __grid_constant__
#define MATOG_ENTRY extern "C" __attribute__((global)) void
#define MATOG_FIRST(first, ...) first
#define MATOG_BOUNDS(...) __attribute__((amdgpu_flat_work_group_size(1, MATOG_FIRST(__VA_ARGS__, 0))))
#define MATOG_REGISTER_BOUNDS(threads, registers) MATOG_BOUNDS(threads) __attribute__((amdgpu_num_vgpr(registers)))
#define MATOG_EACH_THREAD(...) __VA_ARGS__
#define MATOG_EXPORT_ENTRY

#define MATOG_CONSTANT extern "C" __constant__ __attribute__((aligned(256)))
#define MATOG_PROBE extern "C" __device__
#define MATOG_GLOBAL __device__
#define MATOG_SYMBOLS_BEGIN extern "C" {
#define MATOG_SYMBOLS_END }

#define MATOG_EXTERN extern
#define MATOG_UNSIZED(name) name
#define MATOG_DYNAMIC_START
#define MATOG_DYNAMIC_BYTES matog_dynamic_shared
extern __shared__ __attribute__((aligned(16))) char matog_dynamic_shared[];

#ifndef assert
#define assert(...) ((__VA_ARGS__) ? void() : __builtin_trap())
#endif
#ifndef NULL
#define NULL nullptr
#endif
#define __trap __builtin_trap
typedef __PTRDIFF_TYPE__ ptrdiff_t;

// hiprtc declares some of these itself, and which depends on its version. So matog's go by other names.
#define int64_t matog_int64
#define uint64_t matog_uint64
#define __half matog_half
#define __nv_bfloat16 matog_bfloat16
#define __float2half matog_float2half
#define __float2half_rn matog_float2half_rn
#define __half2float matog_half2float
#define __float2bfloat16 matog_float2bfloat16
#define __float2bfloat16_rn matog_float2bfloat16_rn
#define __bfloat162float matog_bfloat162float
#define half matog_half_alias
#define cooperative_groups matog_cooperative_groups
#define std matog_std
#define __half2 matog_half2
#define half2 matog_half2_alias
#define __nv_bfloat162 matog_nv_bfloat162
#define __double2half matog_double2half
#define __int2half_rn matog_int2half_rn
#define __ushort_as_half matog_ushort_as_half
#define __floats2half2_rn matog_floats2half2_rn
#define __float2half2_rn matog_float2half2_rn
#define __float22half2_rn matog_float22half2_rn
#define __double2bfloat16 matog_double2bfloat16
#define __int2bfloat16_rn matog_int2bfloat16_rn
#define __ushort_as_bfloat16 matog_ushort_as_bfloat16
#define __floats2bfloat162_rn matog_floats2bfloat162_rn
#define __float2bfloat162_rn matog_float2bfloat162_rn
#define __float22bfloat162_rn matog_float22bfloat162_rn

namespace matog {

MATOG_INLINE long long index() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }

MATOG_INLINE bool is_own_index(long long) { return false; }
MATOG_INLINE long long opaque(long long value) { return value; }
MATOG_INLINE void compute_early(const char*) {}
MATOG_INLINE long long own_run() { return 0; }
MATOG_INLINE int own_lane() { return 0; }

template <class Vector> MATOG_INLINE Vector load_cached(const Vector* from) { return *from; }

MATOG_INLINE unsigned short exchange_if(unsigned short* target, unsigned short old, unsigned short next) {
    __atomic_compare_exchange_n(target, &old, next, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return old;
}

// CUDA's masks have 32 bits, so each half of a wavefront of 64 is a warp of its own. A kernel then means the
// same whether it says `warpSize` or 32. HIP's `__shfl` and `__ballot` still span the wavefront.
MATOG_INLINE unsigned ballot(unsigned mask, int predicate) { return unsigned(::__ballot(predicate) >> (__lane_id() & 32)) & mask; }
template <class T> MATOG_INLINE T shfl(unsigned, T value, int source, int width = 32) { return ::__shfl(value, source & (width - 1), width); }
template <class T> MATOG_INLINE T shfl_up(unsigned, T value, unsigned delta, int width = 32) { return ::__shfl_up(value, delta, width); }
template <class T> MATOG_INLINE T shfl_down(unsigned, T value, unsigned delta, int width = 32) { return ::__shfl_down(value, delta, width); }
template <class T> MATOG_INLINE T shfl_xor(unsigned, T value, int flip, int width = 32) { return ::__shfl_xor(value, flip & 31, width); }

// A wavefront runs in step, so only the compiler has to be kept from moving accesses across this.
MATOG_INLINE void syncwarp(unsigned = ~0u) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

}  // namespace matog

#undef warpSize
#define warpSize 32
#define __shfl_sync matog::shfl
#define __shfl_up_sync matog::shfl_up
#define __shfl_down_sync matog::shfl_down
#define __shfl_xor_sync matog::shfl_xor
#define __ballot_sync matog::ballot
#define __any_sync(mask, predicate) (matog::ballot(mask, predicate) != 0)
#define __all_sync(mask, predicate) (matog::ballot(mask, !(predicate)) == 0)
#define __activemask() matog::ballot(~0u, 1)
#define __syncwarp matog::syncwarp
