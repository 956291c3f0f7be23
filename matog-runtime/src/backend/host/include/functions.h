// CUDA's math functions and intrinsics. None has a vector form that rounds differently, so a result
// does not depend on whether the layout let the compiler vectorise.
#pragma once

// ---- The C library's functions, with C++'s overloads for `float`

#define MATOG_LIBM(R, Rf, name, doubles, floats, ...)            \
    extern "C" R name doubles noexcept;                          \
    extern "C" Rf name##f floats noexcept;                       \
    MATOG_INLINE Rf name floats { return name##f(__VA_ARGS__); }
#define MATOG_UNARY(name)                                        \
    MATOG_LIBM(double, float, name, (double x), (float x), x)    \
    template <class T> MATOG_INLINE double name(T x) requires requires { x % 2; } { return name(double(x)); }
#define MATOG_BINARY(name)                                                                   \
    MATOG_LIBM(double, float, name, (double x, double y), (float x, float y), x, y)          \
    template <class A, class B> MATOG_INLINE double name(A x, B y) { return name(double(x), double(y)); }

MATOG_UNARY(acos) MATOG_UNARY(acosh) MATOG_UNARY(asin) MATOG_UNARY(asinh) MATOG_UNARY(atan)
MATOG_UNARY(atanh) MATOG_UNARY(cbrt) MATOG_UNARY(ceil) MATOG_UNARY(cos) MATOG_UNARY(cosh)
MATOG_UNARY(erf) MATOG_UNARY(erfc) MATOG_UNARY(exp) MATOG_UNARY(exp2) MATOG_UNARY(expm1)
MATOG_UNARY(fabs) MATOG_UNARY(floor) MATOG_UNARY(lgamma) MATOG_UNARY(log) MATOG_UNARY(log10)
MATOG_UNARY(log1p) MATOG_UNARY(log2) MATOG_UNARY(logb) MATOG_UNARY(nearbyint) MATOG_UNARY(rint)
MATOG_UNARY(round) MATOG_UNARY(sin) MATOG_UNARY(sinh) MATOG_UNARY(sqrt) MATOG_UNARY(tan)
MATOG_UNARY(tanh) MATOG_UNARY(tgamma) MATOG_UNARY(trunc)
MATOG_BINARY(atan2) MATOG_BINARY(copysign) MATOG_BINARY(fdim) MATOG_BINARY(fmod) MATOG_BINARY(hypot)
MATOG_BINARY(nextafter) MATOG_BINARY(pow) MATOG_BINARY(remainder)
MATOG_LIBM(double, float, fma, (double x, double y, double z), (float x, float y, float z), x, y, z)
MATOG_LIBM(double, float, frexp, (double x, int* e), (float x, int* e), x, e)
MATOG_LIBM(double, float, ldexp, (double x, int e), (float x, int e), x, e)
MATOG_LIBM(double, float, scalbn, (double x, int e), (float x, int e), x, e)
MATOG_LIBM(double, float, modf, (double x, double* whole), (float x, float* whole), x, whole)
MATOG_LIBM(double, float, remquo, (double x, double y, int* q), (float x, float y, int* q), x, y, q)
MATOG_LIBM(int, int, ilogb, (double x), (float x), x)
MATOG_LIBM(long, long, lrint, (double x), (float x), x)
MATOG_LIBM(long, long, lround, (double x), (float x), x)
MATOG_LIBM(long long, long long, llrint, (double x), (float x), x)
MATOG_LIBM(long long, long long, llround, (double x), (float x), x)
MATOG_LIBM(double, float, scalbln, (double x, long e), (float x, long e), x, e)
MATOG_UNARY(j0) MATOG_UNARY(j1) MATOG_UNARY(y0) MATOG_UNARY(y1)
MATOG_LIBM(double, float, jn, (int n, double x), (int n, float x), n, x)
MATOG_LIBM(double, float, yn, (int n, double x), (int n, float x), n, x)
extern "C" double nan(const char*) noexcept;
extern "C" float nanf(const char*) noexcept;
MATOG_INLINE float pow(float x, int n) { return powf(x, float(n)); }
#undef MATOG_LIBM
#undef MATOG_UNARY
#undef MATOG_BINARY

// ---- Functions that the C library lacks, or that it would keep from being vectorised

#define MATOG_DEFINE(name, parameters, ...)                                                   \
    template <class = void> MATOG_INLINE double name parameters(double) { return __VA_ARGS__; } \
    template <class = void> MATOG_INLINE float name parameters(float) { return __VA_ARGS__; }   \
    template <class = void> MATOG_INLINE float name##f parameters(float) { return __VA_ARGS__; }
#define MATOG_X(T) (T x)
#define MATOG_XY(T) (T x, T y)
#define MATOG_XYZ(T) (T x, T y, T z)
#define MATOG_XYZW(T) (T x, T y, T z, T w)

// sin(pi x) after exact reduction to |x| <= 1/2, so that whole numbers give zero.
inline double matog_sinpi(double x) {
    double r = remainder(x, 2.0);
    return sin(3.14159265358979323846 * (fabs(r) > 0.5 ? copysign(1.0, r) - r : r));
}

// The x at which erfc is y, by bisection: slow, but right in both tails.
inline double matog_erfcinv(double y) {
    if (!(y > 0 && y < 2)) return y == 0 ? __builtin_inf() : y == 2 ? -__builtin_inf() : __builtin_nan("");
    double low = -28, high = 28;
    for (int i = 0; i < 64; ++i) (erfc((low + high) / 2) > y ? low : high) = (low + high) / 2;
    return y == 1 ? 0 : low;
}

inline double matog_erfinv(double y) {
    // Near zero, 1 - y has lost the digits that one Newton step brings back.
    double x = matog_erfcinv(1 - y);
    return fabs(y) < 0.5 ? x - (erf(x) - y) * 0.88622692545275801365 * exp(x * x) : x;
}

inline double matog_erfcx(double x) {
    if (!(x > 10)) return exp(x * x) * erfc(x);
    // Both factors leave the range of a double, so this is a continued fraction.
    double fraction = x;
    for (int k = 20; k > 0; --k) fraction = x + k / (2 * fraction);
    return 0.56418958354775628695 / fraction;
}

// The power series of a modified Bessel function of order 0 or 1. Its terms have one sign, so nothing cancels.
inline double matog_bessel_i(int order, double x) {
    double term = order ? x / 2 : 1;
    double sum = term;
    for (int k = 1; fabs(term) > 0x1p-60 * fabs(sum); ++k) {
        term *= x * x / (4.0 * k * (k + order));
        sum += term;
    }
    return sum;
}

MATOG_DEFINE(erfcx, MATOG_X, matog_erfcx(x))
MATOG_DEFINE(cyl_bessel_i0, MATOG_X, matog_bessel_i(0, x))
MATOG_DEFINE(cyl_bessel_i1, MATOG_X, matog_bessel_i(1, x))
MATOG_DEFINE(fmin, MATOG_XY, (x < y) | (y != y) ? x : y)
MATOG_DEFINE(fmax, MATOG_XY, (x > y) | (y != y) ? x : y)
MATOG_DEFINE(rsqrt, MATOG_X, 1 / sqrt(x))
MATOG_DEFINE(rcbrt, MATOG_X, 1 / cbrt(x))
MATOG_DEFINE(exp10, MATOG_X, pow(10.0, double(x)))
MATOG_DEFINE(sinpi, MATOG_X, matog_sinpi(x))
MATOG_DEFINE(cospi, MATOG_X, matog_sinpi(0.5 - fabs(remainder(double(x), 2.0))))
MATOG_DEFINE(erfinv, MATOG_X, matog_erfinv(x))
MATOG_DEFINE(erfcinv, MATOG_X, matog_erfcinv(x))
MATOG_DEFINE(normcdf, MATOG_X, erfc(-x * 0.70710678118654752440) / 2)
MATOG_DEFINE(normcdfinv, MATOG_X, -1.41421356237309504880 * matog_erfcinv(2.0 * x))
MATOG_DEFINE(rhypot, MATOG_XY, 1 / hypot(x, y))
MATOG_DEFINE(norm3d, MATOG_XYZ, hypot(hypot(x, y), z))
MATOG_DEFINE(rnorm3d, MATOG_XYZ, 1 / norm3d(x, y, z))
MATOG_DEFINE(norm4d, MATOG_XYZW, hypot(hypot(x, y), hypot(z, w)))
MATOG_DEFINE(rnorm4d, MATOG_XYZW, 1 / norm4d(x, y, z, w))
#undef MATOG_DEFINE
#undef MATOG_X
#undef MATOG_XY
#undef MATOG_XYZ
#undef MATOG_XYZW

template <class A, class B> MATOG_INLINE double fmin(A x, B y) requires(!__is_same(A, B)) { return fmin(double(x), double(y)); }
template <class A, class B> MATOG_INLINE double fmax(A x, B y) requires(!__is_same(A, B)) { return fmax(double(x), double(y)); }
template <class T> MATOG_INLINE void sincos(decltype(T()) x, T* s, T* c) { *s = sin(x), *c = cos(x); }
template <class T> MATOG_INLINE void sincospi(decltype(T()) x, T* s, T* c) { *s = sinpi(x), *c = cospi(x); }
MATOG_INLINE void sincosf(float x, float* s, float* c) { sincos(x, s, c); }
MATOG_INLINE void sincospif(float x, float* s, float* c) { sincospi(x, s, c); }
template <class T> MATOG_INLINE T norm(int len, const T* parts) {
    T length = 0;
    for (int i = 0; i < len; ++i) length = hypot(length, parts[i]);
    return length;
}
template <class T> MATOG_INLINE T rnorm(int len, const T* parts) { return 1 / norm(len, parts); }
template <class = void> MATOG_INLINE float normf(int len, const float* parts) { return norm(len, parts); }
template <class = void> MATOG_INLINE float rnormf(int len, const float* parts) { return rnorm(len, parts); }
template <class T> MATOG_INLINE bool isnan(T x) { return x != x; }
template <class T> MATOG_INLINE bool isinf(T x) { return __builtin_isinf(x); }
template <class T> MATOG_INLINE bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> MATOG_INLINE bool signbit(T x) { return __builtin_signbit(x); }

// As in CUDA: the usual arithmetic conversions, and a NaN loses to a number.
template <class A, class B> MATOG_INLINE auto min(A a, B b) -> decltype(true ? +a : +b) {
    decltype(true ? +a : +b) x = a, y = b;
    return (x < y) | (y != y) ? x : y;
}
template <class A, class B> MATOG_INLINE auto max(A a, B b) -> decltype(true ? +a : +b) {
    decltype(true ? +a : +b) x = a, y = b;
    return (x > y) | (y != y) ? x : y;
}
MATOG_INLINE unsigned umin(unsigned a, unsigned b) { return min(a, b); }
MATOG_INLINE unsigned umax(unsigned a, unsigned b) { return max(a, b); }
MATOG_INLINE long long llmin(long long a, long long b) { return min(a, b); }
MATOG_INLINE long long llmax(long long a, long long b) { return max(a, b); }
MATOG_INLINE unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
MATOG_INLINE unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }
MATOG_INLINE int abs(int x) { return x < 0 ? 0u - x : x; }
MATOG_INLINE long abs(long x) { return x < 0 ? 0ul - x : x; }
MATOG_INLINE long long abs(long long x) { return abs(long(x)); }
MATOG_INLINE float abs(float x) { return fabsf(x); }
MATOG_INLINE double abs(double x) { return fabs(x); }
MATOG_INLINE long labs(long x) { return abs(x); }
MATOG_INLINE long long llabs(long long x) { return abs(x); }

// ---- Floating-point intrinsics. The fast ones are as exact as the ordinary ones here.

MATOG_INLINE float __sinf(float x) { return sinf(x); }
MATOG_INLINE float __cosf(float x) { return cosf(x); }
MATOG_INLINE float __tanf(float x) { return tanf(x); }
MATOG_INLINE float __tanhf(float x) { return tanhf(x); }
MATOG_INLINE float __expf(float x) { return expf(x); }
MATOG_INLINE float __exp10f(float x) { return exp10f(x); }
MATOG_INLINE float __logf(float x) { return logf(x); }
MATOG_INLINE float __log2f(float x) { return log2f(x); }
MATOG_INLINE float __log10f(float x) { return log10f(x); }
MATOG_INLINE float __powf(float x, float y) { return powf(x, y); }
MATOG_INLINE void __sincosf(float x, float* s, float* c) { sincos(x, s, c); }
MATOG_INLINE float __fdividef(float x, float y) { return x / y; }
MATOG_INLINE float fdividef(float x, float y) { return x / y; }
MATOG_INLINE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
MATOG_INLINE float __frsqrt_rn(float x) { return rsqrt(double(x)); }
MATOG_INLINE float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
MATOG_INLINE double __fma_rn(double x, double y, double z) { return fma(x, y, z); }

#define MATOG_ROUNDED(f, T)                                       \
    MATOG_INLINE T __##f##add_rn(T x, T y) { return x + y; }      \
    MATOG_INLINE T __##f##sub_rn(T x, T y) { return x - y; }      \
    MATOG_INLINE T __##f##mul_rn(T x, T y) { return x * y; }      \
    MATOG_INLINE T __##f##div_rn(T x, T y) { return x / y; }      \
    MATOG_INLINE T __##f##rcp_rn(T x) { return 1 / x; }           \
    MATOG_INLINE T __##f##sqrt_rn(T x) { return sqrt(x); }
MATOG_ROUNDED(f, float) MATOG_ROUNDED(d, double)
#undef MATOG_ROUNDED

MATOG_INLINE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
MATOG_INLINE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
MATOG_INLINE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
MATOG_INLINE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
MATOG_INLINE long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
MATOG_INLINE double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
MATOG_INLINE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
MATOG_INLINE int __double2loint(double x) { return __double_as_longlong(x); }
MATOG_INLINE double __hiloint2double(int high, int low) { return __longlong_as_double((long long)high << 32 | unsigned(low)); }
MATOG_INLINE float __double2float_rn(double x) { return x; }

// These conversions saturate, and make a NaN zero.
template <class I, class F> MATOG_INLINE I matog_saturate(F x) {
    constexpr I low = I(-1) < 0 ? I(1) << (8 * sizeof(I) - 1) : 0, high = ~low;
    return x != x ? 0 : x <= F(low) ? low : x >= F(high) ? high : I(x);
}
#define MATOG_CONVERSIONS(F, name, I)                                                   \
    MATOG_INLINE I __##F##2##name##_rn(F x) { return matog_saturate<I>(rint(x)); }      \
    MATOG_INLINE I __##F##2##name##_rz(F x) { return matog_saturate<I>(x); }            \
    MATOG_INLINE I __##F##2##name##_ru(F x) { return matog_saturate<I>(ceil(x)); }      \
    MATOG_INLINE I __##F##2##name##_rd(F x) { return matog_saturate<I>(floor(x)); }     \
    MATOG_INLINE F __##name##2##F##_rn(I x) { return x; }
MATOG_CONVERSIONS(float, int, int) MATOG_CONVERSIONS(float, uint, unsigned)
MATOG_CONVERSIONS(float, ll, long long) MATOG_CONVERSIONS(float, ull, unsigned long long)
MATOG_CONVERSIONS(double, int, int) MATOG_CONVERSIONS(double, uint, unsigned)
MATOG_CONVERSIONS(double, ll, long long) MATOG_CONVERSIONS(double, ull, unsigned long long)
#undef MATOG_CONVERSIONS

// ---- Integer intrinsics

MATOG_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
MATOG_INLINE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
MATOG_INLINE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
MATOG_INLINE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
MATOG_INLINE int __ffs(int x) { return __builtin_ffs(x); }
MATOG_INLINE int __ffsll(long long x) { return __builtin_ffsll(x); }
MATOG_INLINE unsigned long long __brevll(unsigned long long x) {
    x = (x >> 1 & 0x5555555555555555) | (x & 0x5555555555555555) << 1;
    x = (x >> 2 & 0x3333333333333333) | (x & 0x3333333333333333) << 2;
    return __builtin_bswap64((x >> 4 & 0x0f0f0f0f0f0f0f0f) | (x & 0x0f0f0f0f0f0f0f0f) << 4);
}
MATOG_INLINE unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
MATOG_INLINE int __mul24(int x, int y) { return (long long)(x << 8 >> 8) * (y << 8 >> 8); }
MATOG_INLINE unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
MATOG_INLINE int __mulhi(int x, int y) { return (long long)x * y >> 32; }
MATOG_INLINE unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }
MATOG_INLINE long long __mul64hi(long long x, long long y) { return (__int128)x * y >> 64; }
MATOG_INLINE unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
    return (unsigned __int128)x * y >> 64;
}
MATOG_INLINE unsigned __sad(int x, int y, unsigned z) { return abs((long long)x - y) + z; }
MATOG_INLINE unsigned __usad(unsigned x, unsigned y, unsigned z) { return abs((long long)x - y) + z; }
MATOG_INLINE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long long)high << 32 | low) << (shift & 31) >> 32;
}
MATOG_INLINE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long long)high << 32 | low) >> (shift & 31);
}
MATOG_INLINE unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
    return shift < 32 ? __funnelshift_l(low, high, shift) : low;
}
MATOG_INLINE unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
    return shift < 32 ? __funnelshift_r(low, high, shift) : high;
}
MATOG_INLINE int __hadd(int x, int y) { return ((long long)x + y) >> 1; }
MATOG_INLINE int __rhadd(int x, int y) { return ((long long)x + y + 1) >> 1; }
MATOG_INLINE unsigned __uhadd(unsigned x, unsigned y) { return ((long long)x + y) >> 1; }
MATOG_INLINE unsigned __urhadd(unsigned x, unsigned y) { return ((long long)x + y + 1) >> 1; }
inline unsigned __fns(unsigned mask, unsigned base, int offset) {
    if (offset == 0) return mask >> base & 1 ? base : ~0u;
    int left = abs(offset);
    for (unsigned at = base; at < 32; at += offset < 0 ? -1 : 1)
        if (mask >> at & 1 && --left == 0) return at;
    return ~0u;
}
MATOG_INLINE unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
    unsigned long long bytes = (unsigned long long)y << 32 | x;
    unsigned result = 0;
    for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    return result;
}

// ---- Loads and stores with a hint for a GPU's caches

#define MATOG_LOAD(name) template <class T> MATOG_INLINE T name(const T* pointer) { return *pointer; }
#define MATOG_STORE(name) template <class T> MATOG_INLINE void name(T* pointer, decltype(T()) value) { *pointer = value; }
MATOG_LOAD(__ldg) MATOG_LOAD(__ldca) MATOG_LOAD(__ldcg) MATOG_LOAD(__ldcs) MATOG_LOAD(__ldlu)
MATOG_STORE(__stwb) MATOG_STORE(__stcg) MATOG_STORE(__stcs) MATOG_STORE(__stwt)
#undef MATOG_LOAD
#undef MATOG_STORE
