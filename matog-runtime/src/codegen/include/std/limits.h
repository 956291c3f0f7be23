// `<limits>`.
#pragma once

namespace std {

enum float_denorm_style { denorm_indeterminate = -1, denorm_absent, denorm_present };

template <class T> struct numeric_limits {
    static constexpr bool is_specialized = is_arithmetic_v<T>;
    static constexpr bool is_integer = is_integral_v<T>;
    static constexpr bool is_exact = is_integer;
    static constexpr bool is_signed = is_signed_v<T>;
    static constexpr bool is_bounded = is_specialized;
    static constexpr bool is_modulo = is_unsigned_v<T>;
    static constexpr bool is_iec559 = is_floating_point_v<T>;
    static constexpr bool has_infinity = is_iec559;
    static constexpr bool has_quiet_NaN = is_iec559;
    static constexpr float_denorm_style has_denorm = is_iec559 ? denorm_present : denorm_absent;

private:
    template <class V> static constexpr MATOG_INLINE V pick(V of_float, V of_double, V of_integer) {
        return !is_iec559 ? of_integer : sizeof(T) == 4 ? of_float : of_double;
    }

    // The standard gives zero for any other type, which is never what a kernel wants.
    static constexpr MATOG_INLINE T number(double of_float, double of_double) {
        static_assert(is_specialized, "std::numeric_limits has no values for this type");
        return T(pick(of_float, of_double, 0.0));
    }

public:
    static constexpr int radix = 2;
    static constexpr int digits = pick<int>(FLT_MANT_DIG, DBL_MANT_DIG, matog::Alike<T, bool> ? 1 : 8 * sizeof(T) - is_signed);
    static constexpr int digits10 = pick(FLT_DIG, DBL_DIG, digits * 301 / 1000);
    static constexpr int max_digits10 = pick(9, 17, 0);
    static constexpr int min_exponent = pick(FLT_MIN_EXP, DBL_MIN_EXP, 0);
    static constexpr int max_exponent = pick(FLT_MAX_EXP, DBL_MAX_EXP, 0);
    static constexpr int min_exponent10 = pick(FLT_MIN_10_EXP, DBL_MIN_10_EXP, 0);
    static constexpr int max_exponent10 = pick(FLT_MAX_10_EXP, DBL_MAX_10_EXP, 0);

    static constexpr MATOG_INLINE T max() {
        if constexpr (is_integer) return T(~0ull >> (64 - digits));
        else return number(FLT_MAX, DBL_MAX);
    }
    static constexpr MATOG_INLINE T lowest() { return is_unsigned_v<T> ? T(0) : T(-max() - is_integer); }
    static constexpr MATOG_INLINE T min() { return is_integer ? lowest() : number(FLT_MIN, DBL_MIN); }
    static constexpr MATOG_INLINE T epsilon() { return number(FLT_EPSILON, DBL_EPSILON); }
    static constexpr MATOG_INLINE T round_error() { return number(0.5, 0.5); }
    static constexpr MATOG_INLINE T denorm_min() { return number(0x1p-149, DBL_TRUE_MIN); }
    static constexpr MATOG_INLINE T infinity() { return is_integer ? T(0) : T(INFINITY); }
    static constexpr MATOG_INLINE T quiet_NaN() { return is_integer ? T(0) : T(NAN); }
};

}  // namespace std
