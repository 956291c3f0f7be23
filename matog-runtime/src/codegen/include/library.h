// The part of C++'s library that kernels commonly use, under `std` and `cuda::std`.
#pragma once
#include "matog/standard.h"

namespace matog::library {

using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::intptr_t, ::ptrdiff_t, ::size_t;
using ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t, ::uintptr_t;
using ::abs, ::acos, ::asin, ::atan, ::atan2, ::cbrt, ::ceil, ::copysign, ::cos, ::cosh, ::erf, ::erfc, ::exp;
using ::exp2, ::expm1, ::fabs, ::floor, ::fma, ::fmax, ::fmin, ::fmod, ::hypot, ::isfinite, ::isinf, ::isnan;
using ::log, ::log10, ::log1p, ::log2, ::memcpy, ::memset, ::pow, ::printf, ::rint, ::round, ::signbit, ::sin;
using ::sinh, ::sqrt, ::tan, ::tanh, ::trunc;

template <class T> constexpr MATOG_INLINE const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <class T> constexpr MATOG_INLINE const T& max(const T& a, const T& b) { return a < b ? b : a; }
template <class T> constexpr MATOG_INLINE const T& clamp(const T& v, const T& low, const T& high) {
    return v < low ? low : high < v ? high : v;
}
using matog::swap;

template <class T, T Value> struct integral_constant {
    static constexpr T value = Value;
    constexpr MATOG_INLINE operator T() const { return Value; }
};
using true_type = integral_constant<bool, true>;
using false_type = integral_constant<bool, false>;

template <class A, class B> constexpr bool is_same_v = same<A, B>;
template <class T> constexpr bool is_floating_point_v = same<const T, const float> || same<const T, const double>;
template <class T>
constexpr bool is_integral_v = position_of<T, bool, signed char, unsigned char, short, unsigned short, int, unsigned,
                                           long long, unsigned long long> < 9;
template <class T> constexpr bool is_arithmetic_v = is_integral_v<T> || is_floating_point_v<T>;
template <class T> constexpr bool is_signed_v = false;
template <class T> requires is_arithmetic_v<T> constexpr bool is_signed_v<T> = T(-1) < T(0);
template <class T> constexpr bool is_unsigned_v = is_arithmetic_v<T> && !is_signed_v<T>;

template <class A, class B> struct is_same : integral_constant<bool, same<A, B>> {};
#define MATOG_TRAIT(name) template <class T> struct name : integral_constant<bool, name##_v<T>> {};
MATOG_TRAIT(is_floating_point) MATOG_TRAIT(is_integral) MATOG_TRAIT(is_arithmetic) MATOG_TRAIT(is_signed)
MATOG_TRAIT(is_unsigned)
#undef MATOG_TRAIT

template <bool Holds, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool Holds, class T = void> using enable_if_t = typename enable_if<Holds, T>::type;
template <bool First, class A, class B> using conditional_t = typename Choice<First, A, B>::Type;
template <bool First, class A, class B> struct conditional { using type = conditional_t<First, A, B>; };
template <class T> using remove_cvref_t = Plain<T>;

template <class T> struct numeric_limits {
    static_assert(is_arithmetic_v<T>);
    static constexpr bool is_integer = is_integral_v<T>, is_signed = is_signed_v<T>, has_infinity = !is_integer;

    static constexpr MATOG_INLINE T max() {
        if constexpr (is_integer) return T(~0ull >> (64 - 8 * sizeof(T) + is_signed));
        else return sizeof(T) == 4 ? FLT_MAX : DBL_MAX;
    }
    static constexpr MATOG_INLINE T lowest() { return is_signed ? -max() - is_integer : 0; }
    static constexpr MATOG_INLINE T min() { return is_integer ? lowest() : T(sizeof(T) == 4 ? FLT_MIN : DBL_MIN); }
    static constexpr MATOG_INLINE T epsilon() { return T(sizeof(T) == 4 ? FLT_EPSILON : DBL_EPSILON); }
    static MATOG_INLINE T infinity() { return is_integer ? 0 : INFINITY; }
    static MATOG_INLINE T quiet_NaN() { return is_integer ? 0 : NAN; }
};

}  // namespace matog::library

namespace std { using namespace matog::library; }
namespace cuda::std { using namespace matog::library; }
