// The intrinsics that treat a word as four bytes or as two halves.
#pragma once

// Applies an operation to each pair of parts, which are of type `T`. With `Sums` it adds the results up.
template <class T, bool Sums, class Operation> MATOG_INLINE unsigned matog_partwise(unsigned x, unsigned y, Operation operation) {
    constexpr int bits = 8 * sizeof(T);
    unsigned result = 0;
    for (int shift = 0; shift < 32; shift += bits) {
        const int part = operation(T(x >> shift), T(y >> shift));
        result += Sums ? part : (part & ((1u << bits) - 1)) << shift;
    }
    return result;
}

template <class T> MATOG_INLINE int matog_clamped(int value) {
    constexpr int low = T(-1) < 0 ? -(1 << (8 * sizeof(T) - 1)) : 0;
    return min(max(value, low), low + (1 << 8 * sizeof(T)) - 1);
}

#define MATOG_PARTS(name, Part, sums, ...)                                                 \
    template <class T = Part> MATOG_INLINE unsigned name(unsigned x, unsigned y = 0) {     \
        return matog_partwise<T, sums>(x, y, [](int a, int b) { return __VA_ARGS__; });    \
    }
#define MATOG_SIZES(name, sign, ...) MATOG_PARTS(name##2, sign short, __VA_ARGS__) MATOG_PARTS(name##4, sign char, __VA_ARGS__)
#define MATOG_SIGNS(name, ...) MATOG_SIZES(name##s, signed, __VA_ARGS__) MATOG_SIZES(name##u, unsigned, __VA_ARGS__)
#define MATOG_COMPARISON(Kind, name, op) Kind(__vcmp##name, false, -(a op b)) Kind(__vset##name, false, a op b)
#define MATOG_SIGNED(name, ...) MATOG_SIZES(name, signed, __VA_ARGS__)
MATOG_SIGNED(__vadd, false, a + b) MATOG_SIGNED(__vsub, false, a - b)
MATOG_SIGNED(__vabs, false, abs(a)) MATOG_SIGNED(__vneg, false, -a)
MATOG_SIGNED(__vabsss, false, matog_clamped<T>(abs(a))) MATOG_SIGNED(__vnegss, false, matog_clamped<T>(-a))
MATOG_SIGNED(__vaddss, false, matog_clamped<T>(a + b)) MATOG_SIGNED(__vsubss, false, matog_clamped<T>(a - b))
MATOG_SIZES(__vaddus, unsigned, false, matog_clamped<T>(a + b)) MATOG_SIZES(__vsubus, unsigned, false, matog_clamped<T>(a - b))
MATOG_SIZES(__vhaddu, unsigned, false, (a + b) >> 1)
MATOG_SIGNS(__vavg, false, (a + b + (a + b >= 0)) >> 1)
MATOG_SIGNS(__vmin, false, min(a, b)) MATOG_SIGNS(__vmax, false, max(a, b))
MATOG_SIGNS(__vabsdiff, false, abs(a - b)) MATOG_SIGNS(__vsad, true, abs(a - b))
MATOG_COMPARISON(MATOG_SIGNED, eq, ==) MATOG_COMPARISON(MATOG_SIGNED, ne, !=)
MATOG_COMPARISON(MATOG_SIGNS, lt, <) MATOG_COMPARISON(MATOG_SIGNS, le, <=)
MATOG_COMPARISON(MATOG_SIGNS, gt, >) MATOG_COMPARISON(MATOG_SIGNS, ge, >=)
#undef MATOG_PARTS
#undef MATOG_SIZES
#undef MATOG_SIGNS
#undef MATOG_SIGNED
#undef MATOG_COMPARISON

#define MATOG_DOT_PRODUCTS(sign, Bytes, Halves)                                                        \
    template <class = void> MATOG_INLINE sign int __dp4a(Bytes a, Bytes b, sign int sum) {             \
        return unsigned(sum) + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;                          \
    }                                                                                                  \
    template <class = void> MATOG_INLINE sign int __dp4a(sign int a, sign int b, sign int sum) {       \
        return __dp4a(__builtin_bit_cast(Bytes, a), __builtin_bit_cast(Bytes, b), sum);                \
    }                                                                                                  \
    template <class = void> MATOG_INLINE sign int __dp2a_lo(sign int a, sign int b, sign int sum) {    \
        const auto halves = __builtin_bit_cast(Halves, a);                                             \
        const auto bytes = __builtin_bit_cast(Bytes, b);                                               \
        return unsigned(sum) + halves.x * bytes.x + halves.y * bytes.y;                                \
    }                                                                                                  \
    template <class = void> MATOG_INLINE sign int __dp2a_hi(sign int a, sign int b, sign int sum) {    \
        return __dp2a_lo(a, b >> 16, sum);                                                             \
    }
MATOG_DOT_PRODUCTS(signed, char4, short2) MATOG_DOT_PRODUCTS(unsigned, uchar4, ushort2)
#undef MATOG_DOT_PRODUCTS
