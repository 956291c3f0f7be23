// CUDA's vector types, with CUDA's sizes and alignments.
#pragma once

#define MATOG_VECTORS(name, T)                                                           \
    struct name##1 { T x; };                                                             \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                 \
    struct name##3 { T x, y, z; };                                                       \
    struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };      \
    MATOG_INLINE name##1 make_##name##1(T x) { return {x}; }                             \
    MATOG_INLINE name##2 make_##name##2(T x, T y) { return {x, y}; }                     \
    MATOG_INLINE name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }             \
    MATOG_INLINE name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

MATOG_VECTORS(char, signed char)
MATOG_VECTORS(uchar, unsigned char)
MATOG_VECTORS(short, short)
MATOG_VECTORS(ushort, unsigned short)
MATOG_VECTORS(int, int)
MATOG_VECTORS(uint, unsigned)
MATOG_VECTORS(long, long)
MATOG_VECTORS(ulong, unsigned long)
MATOG_VECTORS(longlong, long long)
MATOG_VECTORS(ulonglong, unsigned long long)
MATOG_VECTORS(float, float)
MATOG_VECTORS(double, double)
#undef MATOG_VECTORS

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    constexpr operator uint3() const { return {x, y, z}; }
};
