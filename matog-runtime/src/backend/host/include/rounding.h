// The intrinsics that round up, down or towards zero.
#pragma once

extern "C" int fesetround(int) noexcept;

#if defined(__x86_64__)
enum matog_rounding { matog_rn = 0, matog_rd = 0x400, matog_ru = 0x800, matog_rz = 0xc00 };
#elif defined(__aarch64__)
enum matog_rounding { matog_rn = 0, matog_ru = 0x400000, matog_rd = 0x800000, matog_rz = 0xc00000 };
#elif defined(__riscv)
enum matog_rounding { matog_rn, matog_rz, matog_rd, matog_ru };
#else
enum matog_rounding { matog_rn, matog_rz, matog_ru, matog_rd };
#endif

// `volatile` keeps the compiler from folding the operation, and from moving it past a change of mode.
template <class R, class T, class Operation>
__attribute__((noinline)) R matog_rounded(matog_rounding mode, Operation operation, T x, T y = 0, T z = 0) {
    const volatile T operands[] = {x, y, z};
    fesetround(mode);
    const volatile R result = operation(operands[0], operands[1], operands[2]);
    fesetround(matog_rn);
    return result;
}

#define MATOG_MODE(mode, name, R, T, parameters, arguments, ...)                                  \
    template <class = void> MATOG_INLINE R name##_##mode parameters(T) {                          \
        return matog_rounded<R, T>(matog_##mode, [](T x, T y, T z) -> R { return __VA_ARGS__; }, MATOG_LIST arguments); \
    }
#define MATOG_DIRECTED(...) MATOG_MODE(rd, __VA_ARGS__) MATOG_MODE(ru, __VA_ARGS__) MATOG_MODE(rz, __VA_ARGS__)
#define MATOG_LIST(...) __VA_ARGS__
#define MATOG_X(T) (T x)
#define MATOG_XY(T) (T x, T y)
#define MATOG_XYZ(T) (T x, T y, T z)
#define MATOG_CONVERSION(name, R, T) MATOG_DIRECTED(name, R, T, MATOG_X, (x), x)
#define MATOG_ARITHMETIC(f, T, fused)                            \
    MATOG_DIRECTED(__##f##add, T, T, MATOG_XY, (x, y), x + y)    \
    MATOG_DIRECTED(__##f##sub, T, T, MATOG_XY, (x, y), x - y)    \
    MATOG_DIRECTED(__##f##mul, T, T, MATOG_XY, (x, y), x * y)    \
    MATOG_DIRECTED(__##f##div, T, T, MATOG_XY, (x, y), x / y)    \
    MATOG_DIRECTED(__##f##rcp, T, T, MATOG_X, (x), 1 / x)        \
    MATOG_DIRECTED(__##f##sqrt, T, T, MATOG_X, (x), sqrt(x))     \
    MATOG_DIRECTED(fused, T, T, MATOG_XYZ, (x, y, z), fma(x, y, z)) \
    MATOG_CONVERSION(__ll2##T, T, long long) MATOG_CONVERSION(__ull2##T, T, unsigned long long)
MATOG_ARITHMETIC(f, float, __fmaf) MATOG_ARITHMETIC(d, double, __fma)
MATOG_CONVERSION(__int2float, float, int) MATOG_CONVERSION(__uint2float, float, unsigned)
MATOG_CONVERSION(__double2float, float, double)
#undef MATOG_MODE
#undef MATOG_DIRECTED
#undef MATOG_LIST
#undef MATOG_X
#undef MATOG_XY
#undef MATOG_XYZ
#undef MATOG_CONVERSION
#undef MATOG_ARITHMETIC
