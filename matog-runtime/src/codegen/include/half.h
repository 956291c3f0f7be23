// `__half` and `__nv_bfloat16`, which NVRTC lacks. Arithmetic is done in `float` and rounded once.
#pragma once

// It is apart from `matog`, whose operators for proxies would be tried on these types.
namespace matog_halves {

struct Binary16 {
    static MATOG_INLINE unsigned short narrow(float value) {
#ifdef __CUDA_ARCH__
        unsigned short bits;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
        return bits;
#else
        unsigned sign = __float_as_uint(value) >> 16 & 0x8000;
        unsigned size = __float_as_uint(value) & 0x7fffffff;
        if (size > 0x7f800000) return 0x7fff;
        if (size >= 0x477ff000) return sign | 0x7c00;
        // Next to 0.5, a float's last place is the smallest subnormal half.
        if (size < 0x38800000) return sign | (__float_as_uint(fabsf(value) + 0.5f) - 0x3f000000);
        return sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
#endif
    }

    static MATOG_INLINE float widen(unsigned short bits) {
#ifdef __CUDA_ARCH__
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
#else
        unsigned size = bits & 0x7fff;
        unsigned rebias = size >= 0x7c00 ? 0x70000000 : 0x38000000;
        unsigned wide = size < 0x400 ? __float_as_uint(size * 0x1p-24f) : (size << 13) + rebias;
        return __uint_as_float(wide | unsigned(bits & 0x8000) << 16);
#endif
    }
};

struct Brain16 {
    static MATOG_INLINE unsigned short narrow(float value) {
        unsigned bits = __float_as_uint(value);
        return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
    static MATOG_INLINE float widen(unsigned short bits) { return __uint_as_float(unsigned(bits) << 16); }
};

template <class Format> struct Float16 {
    unsigned short bits;

    Float16() = default;
    MATOG_INLINE Float16(float value) : bits(Format::narrow(value)) {}
    MATOG_INLINE operator float() const { return Format::widen(bits); }
    MATOG_INLINE Float16 operator-() const { return -float(*this); }

    // Two of one type give that type. A mixed expression is left to the built-in operators.
#define MATOG_OPERATOR(op)                                                                    \
    template <class B>                                                                        \
        requires matog::same<B, Float16>                                                      \
    MATOG_INLINE Float16 operator op(B b) const { return float(*this) op float(b); }          \
    MATOG_INLINE Float16& operator op##=(float b) { return *this = float(*this) op b; }
    MATOG_OPERATOR(+) MATOG_OPERATOR(-) MATOG_OPERATOR(*) MATOG_OPERATOR(/)
#undef MATOG_OPERATOR

    friend MATOG_INLINE Float16 __hadd(Float16 a, Float16 b) { return a + b; }
    friend MATOG_INLINE Float16 __hsub(Float16 a, Float16 b) { return a - b; }
    friend MATOG_INLINE Float16 __hmul(Float16 a, Float16 b) { return a * b; }
    friend MATOG_INLINE Float16 __hdiv(Float16 a, Float16 b) { return a / b; }

    friend MATOG_INLINE Float16 atomicAdd(Float16* target, Float16 value) {
        Float16 old = *target;
        for (;;) {
            unsigned short seen = matog::exchange_if(&target->bits, old.bits, (old + value).bits);
            if (seen == old.bits) return old;
            old.bits = seen;
        }
    }
};

}  // namespace matog_halves

// One of NVIDIA's headers may have declared either.
#ifndef __CUDA_FP16_H__
using __half = matog_halves::Float16<matog_halves::Binary16>;
MATOG_INLINE __half __float2half(float value) { return value; }
MATOG_INLINE __half __float2half_rn(float value) { return value; }
MATOG_INLINE float __half2float(__half value) { return value; }
#endif

#ifndef __CUDA_BF16_H__
using __nv_bfloat16 = matog_halves::Float16<matog_halves::Brain16>;
MATOG_INLINE __nv_bfloat16 __float2bfloat16(float value) { return value; }
MATOG_INLINE __nv_bfloat16 __float2bfloat16_rn(float value) { return value; }
MATOG_INLINE float __bfloat162float(__nv_bfloat16 value) { return value; }
#endif
