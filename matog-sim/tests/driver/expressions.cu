// Compiled both by NVRTC and for the CPU. SAME has one expression for both, and EACH has the GPU's and the CPU's.
// MODES, CONVERSIONS and TO_INTEGER have a result for each of the four rounding modes.

using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;

#ifdef __CUDACC_RTC__
#define EACH(gpu, cpu) *out++ = bits(gpu)
#define MODES(name, arguments, cpu) \
    *out++ = bits(name##_rn arguments), *out++ = bits(name##_rz arguments), \
    *out++ = bits(name##_rd arguments), *out++ = bits(name##_ru arguments)
#define CONVERSIONS(name, value, Type) MODES(name, (value), )
#define TO_INTEGER(name, value, Type) MODES(name, (value == value ? value : 0), )
#define PTX(text, a, b, c) [&] { u32 d; asm(text : "=r"(d) : "r"(u32(a)), "r"(u32(b)), "r"(u32(c))); return d; }()
#else
#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <limits>
using std::max, std::min;
#define EACH(gpu, cpu) *out++ = bits(cpu)
#define MODES(name, arguments, cpu) \
    for (int mode : {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}) \
        fesetround(mode), *out++ = bits(cpu), fesetround(FE_TONEAREST)
#define CONVERSIONS(name, value, Type) MODES(, , Type((long double)value))
#define TO_INTEGER(name, value, Type) MODES(, , saturate<Type>(nearbyint(value)))

template <class T> T saturate(long double value) {
    return value != value ? 0 : std::clamp<long double>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}
u32 reversed(u32 value, int count = 32) { return count ? (value & 1) << (count - 1) | reversed(value >> 1, count - 1) : 0; }
u32 picked(u64 bytes, u32 selectors, int count = 4) {
    return count ? (bytes >> 8 * (selectors & 7) & 255) | picked(bytes, selectors >> 4, count - 1) << 8 : 0;
}
float flushed(float value) { return std::fpclassify(value) == FP_SUBNORMAL ? copysignf(0, value) : value; }
// The order of the two zeros is the GPU's.
template <class T> T least(T x, T y) { return x == y ? std::signbit(x) ? x : y : x != x ? y : y < x ? y : x; }
#endif
#define SAME(expression) EACH(expression, expression)

template <class T, class From> T as(From from) {
    T value = 0;
    memcpy(&value, &from, sizeof(T) < sizeof(From) ? sizeof(T) : sizeof(From));
    return value;
}

// All NaNs count as one.
template <class T> u64 bits(T value) { return value != value ? 0x7ff1 : as<u64>(value); }

extern "C" void evaluate(u64* out, const u64* in) {
    u64 a = in[0], b = in[1], c = in[2];
    i64 p = a, q = b;
    u32 u = a, v = b, w = c;
    int i = a, j = b;
    short s = a, t = b;
    signed char m = a, n = b;
    float x = as<float>(a), y = as<float>(b), z = as<float>(c);
    double d = as<double>(a), e = as<double>(b), f = as<double>(c);

    SAME(a * b + c);
    SAME(u * v - w);
    SAME(short(s * t + m));
    SAME((signed char)(m * n - 3));
    SAME((unsigned char)a / ((unsigned char)b | 1));
    SAME((unsigned short)a % ((unsigned short)b | 1));
    SAME(s / (t | 1) + m % (n | 1));
    SAME(i64(i) * j + p);
    SAME(u64(u) * v);
    SAME(a / (b | 1));
    SAME(u % (v | 1));
    SAME(q > 0 || q < -1 ? p / q + p % q : 0);
    SAME(j > 0 || j < -1 ? i / j - i % j : 0);
    SAME(i / 7 + u / 10 + p % 1000 + a / 3 + s / 5);
    SAME(min(i, j) ^ max(u, w));
    SAME(min(a, b) ^ max(p, q));
    SAME(s < t ? m : n);
    SAME((i < j) + 2 * (u <= v) + 4 * (p >= q) + 8 * (a > b) + 16 * (s == t) + 32 * (m != n));
    SAME((i < 0) != (j < 0) && !(w & 1));
    SAME((i < 0 ? -i : i) ^ -p);
    SAME((a & ~b) | (c ^ b));
    SAME(u << (v & 31) ^ u >> (w & 31) ^ i >> (v & 31));
    SAME(a << (b & 63) ^ a >> (c & 63) ^ p >> (b & 63));
    SAME(short(s >> (v & 15)) + (unsigned char)(m << (v & 7)));
    SAME((a >> 13 & 0x7ff) + (i << 9 >> 20));
    SAME(a << 7 | a >> 57);
    EACH(__mulhi(i, j), int(i64(i) * j >> 32));
    EACH(__umulhi(u, v), u32(u64(u) * v >> 32));
    EACH(__mul64hi(p, q), i64((__int128)p * q >> 64));
    EACH(__umul64hi(a, b), u64((unsigned __int128)a * b >> 64));
    EACH(__mul24(i, j), (i << 8 >> 8) * (j << 8 >> 8));
    EACH(PTX("dp2a.hi.s32.u32 %0, %1, %2, %3;", u, v, w),
         u32(short(u)) * (v >> 16 & 255) + u32(short(u >> 16)) * (v >> 24) + w);
    EACH(PTX("dp4a.u32.s32 %0, %1, %2, %3;", u & 0xff0000ff, v, w),
         (u & 255) * u32((signed char)v) + (u >> 24) * u32(int(v) >> 24) + w);
    EACH(__sad(i, j, w), u32(std::abs(i64(i) - j)) + w);
    EACH(__popc(u) + 100 * __popcll(a), std::popcount(u) + 100 * std::popcount(a));
    EACH(__clz(i) + 100 * __clzll(p), std::countl_zero(u) + 100 * std::countl_zero(a));
    EACH(__ffs(i) + 100 * __ffsll(p), __builtin_ffs(i) + 100 * __builtin_ffsll(p));
    EACH(__brev(u), reversed(u));
    EACH(__byte_perm(u, v, w), picked(u64(v) << 32 | u, w));
    EACH(__funnelshift_l(u, v, w), u32((u64(v) << 32 | u) << (w & 31) >> 32));
    EACH(__funnelshift_rc(u, v, w), u32((u64(v) << 32 | u) >> min(w, 32u)));
    EACH(PTX("shl.b32 %0, %1, %2;", u, v, 0), v < 32 ? u << v : 0);
    EACH(PTX("shr.s32 %0, %1, %2;", u, v, 0), i >> min(v, 31u));
    EACH(PTX("prmt.b32 %0, %1, %2, 0xc910;", u, v, 0), (u & 0xffff) | (s < 0) * 0xff0000u | (n < 0) * 0xff000000u);
    EACH(PTX("lop3.b32 %0, %1, %2, %3, 0xca;", u, v, w), (u & v) | (~u & w));
    EACH(PTX("bfe.u32 %0, %1, %2, %3;", u, v & 31, w & 31), u >> (v & 31) & ((1u << (w & 31)) - 1));
    EACH(PTX("bfe.s32 %0, %1, %2, 9;", u, v & 31, 0), i >> (v & 31) << 23 >> 23);
    EACH(PTX("bfi.b32 %0, %1, %2, %3, 8;", u, v, w & 31), (v & ~(255u << (w & 31))) | (u & 255) << (w & 31));
    EACH(PTX("bfind.s32 %0, %1;", u, 0, 0), 31 - std::countl_zero(i < 0 ? ~u : u));
    EACH(PTX("add.sat.s32 %0, %1, %2;", u, v, 0), saturate<int>(i64(i) + j));
    EACH(PTX("cvt.sat.s8.s32 %0, %1;", u, 0, 0), int(saturate<signed char>(i)));
    EACH(PTX("{ .reg .b32 t; add.cc.u32 t, %1, %2; addc.u32 %0, %3, t; }", u, v, w), w + u + v + (u + v < u));
    EACH(PTX("{ .reg .b32 t; sub.cc.u32 t, %1, %2; subc.u32 %0, %3, t; }", u, v, w), w - (u - v) - (u < v));
    EACH(PTX("{ .reg .b32 t; mad.lo.cc.u32 t, %1, %2, %3; madc.hi.u32 %0, %1, %2, 0; }", u, v, w), u32((u64(u) * v + w) >> 32));

    SAME(x - y * z);
    SAME(d - e * f);
    SAME(-x / y + 1 / z);
    SAME(fabs(d) / e + 1 / f);
    SAME(copysignf(x, y == y ? y : 1));
    SAME((x < y) + 2 * (x >= y) + 4 * (x != y) + 8 * !(x <= y) + 16 * (d == e) + 32 * !(d > e));
    SAME(floorf(x) + ceil(d));
    SAME(truncf(x) + rint(d));
    SAME(roundf(x) + round(d));
    SAME(fmodf(x, y));
    SAME(double(x));
    SAME(float(s) + float((unsigned char)b));
    EACH(fminf(x, y), least(x, y));
    EACH(fmax(d, e), -least(-d, -e));
    EACH(__saturatef(x), x > 0 ? min(x, 1.f) : 0.f);
    EACH(isnan(x) + 2 * isinf(d), std::isnan(x) + 2 * std::isinf(d));
    EACH(as<float>(PTX("add.ftz.f32 %0, %1, %2;", u, v, 0)), flushed(flushed(x) + flushed(y)));
    MODES(__fadd, (x, y), x + y);
    MODES(__fsub, (x, y), x - y);
    MODES(__fmul, (x, y), x * y);
    MODES(__fdiv, (x, y), x / y);
    MODES(__frcp, (x), 1 / x);
    MODES(__fsqrt, (x), sqrtf(x));
    MODES(__fmaf, (x, y, z), fmaf(x, y, z));
    MODES(__dadd, (d, e), d + e);
    MODES(__dmul, (d, e), d * e);
    MODES(__ddiv, (d, e), d / e);
    MODES(__dsqrt, (d), sqrt(d));
    MODES(__fma, (d, e, f), fma(d, e, f));
    CONVERSIONS(__double2float, d, float);
    CONVERSIONS(__int2float, i, float);
    CONVERSIONS(__uint2float, u, float);
    CONVERSIONS(__ull2float, a, float);
    CONVERSIONS(__ll2double, p, double);
    TO_INTEGER(__float2int, x, int);
    TO_INTEGER(__float2uint, x, u32);
    TO_INTEGER(__float2ll, x, i64);
    TO_INTEGER(__double2int, d, int);
    TO_INTEGER(__double2ull, d, u64);
    EACH(as<float>(PTX("{ .reg .b16 h; cvt.rn.f16.f32 h, %1; cvt.f32.f16 %0, h; }", u, 0, 0)), float(_Float16(x)));

    // The GPU's library is not exact, so these compare a few digits. Large angles take a path through local memory.
    double angle = u * 1e3;
    float power = m / 16.f;
    SAME(lrint(100 * sin(angle)));
    SAME(lrint(log(u + 1.0) + pow(1.5, double(power))));
    SAME(lrintf(expf(power) + 10 * cosf(m)));
}

#ifdef __CUDACC_RTC__
__global__ void k(u64* out, const u64* in, int results) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    evaluate(out + thread * results, in + 3 * thread);
}
#endif
