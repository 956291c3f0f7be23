// `<cmath>`, `<cstdint>`, `<cstring>` and the like: C's names in `std`.
#pragma once

namespace std {

using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
using ::int_least8_t, ::int_least16_t, ::int_least32_t, ::int_least64_t;
using ::uint_least8_t, ::uint_least16_t, ::uint_least32_t, ::uint_least64_t;
using ::int_fast8_t, ::int_fast16_t, ::int_fast32_t, ::int_fast64_t;
using ::uint_fast8_t, ::uint_fast16_t, ::uint_fast32_t, ::uint_fast64_t;
using ::clock_t, ::intmax_t, ::intptr_t, ::uintmax_t, ::uintptr_t;
enum class byte : unsigned char {};

#define MATOG_BOTH(name) using ::name, ::name##f;
MATOG_BOTH(acos) MATOG_BOTH(acosh) MATOG_BOTH(asin) MATOG_BOTH(asinh) MATOG_BOTH(atan) MATOG_BOTH(atan2)
MATOG_BOTH(atanh) MATOG_BOTH(cbrt) MATOG_BOTH(ceil) MATOG_BOTH(copysign) MATOG_BOTH(cos) MATOG_BOTH(cosh)
MATOG_BOTH(erf) MATOG_BOTH(erfc) MATOG_BOTH(exp) MATOG_BOTH(exp2) MATOG_BOTH(expm1) MATOG_BOTH(fabs)
MATOG_BOTH(fdim) MATOG_BOTH(floor) MATOG_BOTH(fma) MATOG_BOTH(fmax) MATOG_BOTH(fmin) MATOG_BOTH(fmod)
MATOG_BOTH(frexp) MATOG_BOTH(hypot) MATOG_BOTH(ilogb) MATOG_BOTH(ldexp) MATOG_BOTH(lgamma) MATOG_BOTH(llrint)
MATOG_BOTH(llround) MATOG_BOTH(log) MATOG_BOTH(log10) MATOG_BOTH(log1p) MATOG_BOTH(log2) MATOG_BOTH(logb)
MATOG_BOTH(lrint) MATOG_BOTH(lround) MATOG_BOTH(modf) MATOG_BOTH(nan) MATOG_BOTH(nearbyint) MATOG_BOTH(nextafter)
MATOG_BOTH(pow) MATOG_BOTH(remainder) MATOG_BOTH(remquo) MATOG_BOTH(rint) MATOG_BOTH(round) MATOG_BOTH(scalbn)
MATOG_BOTH(sin) MATOG_BOTH(sinh) MATOG_BOTH(sqrt) MATOG_BOTH(tan) MATOG_BOTH(tanh) MATOG_BOTH(tgamma)
MATOG_BOTH(trunc)
#undef MATOG_BOTH
using ::abs, ::isfinite, ::isinf, ::isnan, ::labs, ::llabs, ::signbit;
using ::clock, ::free, ::malloc, ::memcpy, ::memset, ::printf;

template <class T> MATOG_INLINE int fpclassify(T x) {
    if (x != x) return FP_NAN;
    if (isinf(x)) return FP_INFINITE;
    if (x == 0) return FP_ZERO;
    return fabs(x) < numeric_limits<T>::min() ? FP_SUBNORMAL : FP_NORMAL;
}
template <class T> MATOG_INLINE bool isnormal(T x) { return std::fpclassify(x) == FP_NORMAL; }
template <class A, class B> MATOG_INLINE bool isunordered(A a, B b) { return a != a || b != b; }

MATOG_INLINE int memcmp(const void* a, const void* b, size_t bytes) {
    for (size_t i = 0; i < bytes; ++i) {
        const int difference = ((const unsigned char*)a)[i] - ((const unsigned char*)b)[i];
        if (difference != 0) return difference;
    }
    return 0;
}

}  // namespace std
