// The pairs and the common functions of `cuda_fp16.h` and `cuda_bf16.h`, where those headers are not to be had.
#pragma once

namespace matog_halves {

template <class H> struct alignas(4) Float16Pair {
    H x, y;

    Float16Pair() = default;
    MATOG_INLINE Float16Pair(H x, H y) : x(x), y(y) {}
    MATOG_INLINE Float16Pair operator-() const { return {-x, -y}; }
    MATOG_INLINE bool operator==(Float16Pair b) const { return x == b.x && y == b.y; }

#define MATOG_OPERATOR(op, name)                                                               \
    MATOG_INLINE Float16Pair operator op(Float16Pair b) const { return {x op b.x, y op b.y}; } \
    MATOG_INLINE Float16Pair& operator op##=(Float16Pair b) { return *this = *this op b; }     \
    friend MATOG_INLINE Float16Pair name(Float16Pair a, Float16Pair b) { return a op b; }
    MATOG_OPERATOR(+, __hadd2) MATOG_OPERATOR(-, __hsub2) MATOG_OPERATOR(*, __hmul2) MATOG_OPERATOR(/, __h2div)
#undef MATOG_OPERATOR

    friend MATOG_INLINE float __low2float(Float16Pair a) { return a.x; }
    friend MATOG_INLINE float __high2float(Float16Pair a) { return a.y; }
    friend MATOG_INLINE Float16Pair __lowhigh2highlow(Float16Pair a) { return {a.y, a.x}; }
    friend MATOG_INLINE Float16Pair atomicAdd(Float16Pair* target, Float16Pair value) {
        return {atomicAdd(&target->x, value.x), atomicAdd(&target->y, value.y)};
    }
};

// A `float` that narrows to the same 16 bits as the exact value, which is `value + error`. An inexact one gets an
// odd last bit, so that it is never taken for a tie.
MATOG_INLINE float rounded_to_odd(double value, double error = 0) {
    const float near = value;
    const double rest = (value - near) + error;
    const unsigned bits = __float_as_uint(near);
    if (bits & 1 || isinf(near) || !(rest < 0 || rest > 0)) return near;
    return __uint_as_float((rest < 0) == bool(bits >> 31) ? bits + 1 : bits - 1);
}

MATOG_INLINE float fused_to_odd(double a, double b, double c) {
    const double product = a * b;
    const double sum = product + c;
    const double part = sum - product;
    return rounded_to_odd(sum, (product - (sum - part)) + (c - part));
}

}  // namespace matog_halves

#define MATOG_UNARY(H, P, one, two, ...)                        \
    MATOG_INLINE H one(H h) { const float x = h; return __VA_ARGS__; } \
    MATOG_INLINE P two(P p) { return {one(p.x), one(p.y)}; }
#define MATOG_MATH(H, P, name) MATOG_UNARY(H, P, h##name, h2##name, name##f(x))
#define MATOG_COMPARISON(H, P, name, op)                        \
    MATOG_INLINE bool __h##name(H a, H b) { return a op b; }    \
    MATOG_INLINE P __h##name##2(P a, P b) { return {float(a.x op b.x), float(a.y op b.y)}; }
#define MATOG_EXTREME(H, P, name)                                            \
    MATOG_INLINE H __h##name(H a, H b) { return f##name##f(float(a), float(b)); } \
    MATOG_INLINE P __h##name##2(P a, P b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }
// `word` is how the names of the conversions spell the type.
#define MATOG_FUNCTIONS(H, P, word)                                                                           \
    MATOG_MATH(H, P, sqrt) MATOG_MATH(H, P, rsqrt) MATOG_MATH(H, P, exp) MATOG_MATH(H, P, exp2)               \
    MATOG_MATH(H, P, log) MATOG_MATH(H, P, log2) MATOG_MATH(H, P, log10) MATOG_MATH(H, P, sin)                \
    MATOG_MATH(H, P, cos) MATOG_MATH(H, P, floor) MATOG_MATH(H, P, ceil) MATOG_MATH(H, P, trunc)              \
    MATOG_MATH(H, P, rint) MATOG_UNARY(H, P, hrcp, h2rcp, 1 / x) MATOG_UNARY(H, P, __hneg, __hneg2, -x)       \
    MATOG_UNARY(H, P, __habs, __habs2, fabsf(x)) MATOG_EXTREME(H, P, min) MATOG_EXTREME(H, P, max)            \
    MATOG_COMPARISON(H, P, eq, ==) MATOG_COMPARISON(H, P, lt, <) MATOG_COMPARISON(H, P, le, <=)               \
    MATOG_COMPARISON(H, P, gt, >) MATOG_COMPARISON(H, P, ge, >=) MATOG_COMPARISON(H, P, neu, !=)              \
    MATOG_INLINE bool __hne(H a, H b) { return a < b || a > b; }                                              \
    MATOG_INLINE bool __hisnan(H a) { return a != a; }                                                        \
    MATOG_INLINE H __hfma(H a, H b, H c) { return matog_halves::fused_to_odd(float(a), float(b), float(c)); }        \
    MATOG_INLINE P __hfma2(P a, P b, P c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }          \
    MATOG_INLINE H __double2##word(double value) { return matog_halves::rounded_to_odd(value); }                     \
    MATOG_INLINE H __int2##word##_rn(int value) { return matog_halves::rounded_to_odd(value); }                      \
    MATOG_INLINE int __##word##2int_rn(H value) { return __float2int_rn(value); }                             \
    MATOG_INLINE int __##word##2int_rz(H value) { return __float2int_rz(value); }                             \
    MATOG_INLINE unsigned short __##word##_as_ushort(H value) { return value.bits; }                          \
    MATOG_INLINE H __ushort_as_##word(unsigned short bits) { H value; value.bits = bits; return value; }      \
    MATOG_INLINE P make_##word##2(H x, H y) { return {x, y}; }                                                \
    MATOG_INLINE P __halves2##word##2(H x, H y) { return {x, y}; }                                            \
    MATOG_INLINE P __##word##2##word##2(H both) { return {both, both}; }                                      \
    MATOG_INLINE P __floats2##word##2_rn(float x, float y) { return {x, y}; }                                 \
    MATOG_INLINE P __float2##word##2_rn(float both) { return {both, both}; }                                  \
    MATOG_INLINE P __float22##word##2_rn(float2 pair) { return {float(pair.x), float(pair.y)}; }              \
    MATOG_INLINE float2 __##word##22float2(P pair) { return make_float2(pair.x, pair.y); }                    \
    MATOG_INLINE H __low2##word(P pair) { return pair.x; }                                                    \
    MATOG_INLINE H __high2##word(P pair) { return pair.y; }

using half = __half;
using __half2 = matog_halves::Float16Pair<__half>;
using half2 = __half2;
MATOG_FUNCTIONS(__half, __half2, half)

using nv_bfloat16 = __nv_bfloat16;
using __nv_bfloat162 = matog_halves::Float16Pair<__nv_bfloat16>;
using nv_bfloat162 = __nv_bfloat162;
MATOG_FUNCTIONS(__nv_bfloat16, __nv_bfloat162, bfloat16)

#undef MATOG_UNARY
#undef MATOG_MATH
#undef MATOG_COMPARISON
#undef MATOG_EXTREME
#undef MATOG_FUNCTIONS
