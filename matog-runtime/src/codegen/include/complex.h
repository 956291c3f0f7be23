// Complex numbers under the names of CUDA's `cuComplex.h`.
#pragma once

#define MATOG_COMPLEX(C, T, f)                                                                              \
    typedef T##2 C;                                                                                         \
    MATOG_INLINE C make_##C(T x, T y) { return make_##T##2(x, y); }                                         \
    MATOG_INLINE T cuCreal##f(C a) { return a.x; }                                                          \
    MATOG_INLINE T cuCimag##f(C a) { return a.y; }                                                          \
    MATOG_INLINE T cuCabs##f(C a) { return hypot##f(a.x, a.y); }                                            \
    MATOG_INLINE C cuConj##f(C a) { return make_##C(a.x, -a.y); }                                           \
    MATOG_INLINE C cuCadd##f(C a, C b) { return make_##C(a.x + b.x, a.y + b.y); }                           \
    MATOG_INLINE C cuCsub##f(C a, C b) { return make_##C(a.x - b.x, a.y - b.y); }                           \
    MATOG_INLINE C cuCmul##f(C a, C b) { return make_##C(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }   \
    MATOG_INLINE C cuCdiv##f(C a, C b) {                                                                    \
        const T size = cuCabs##f(b);                                                                        \
        return cuCmul##f(make_##C(a.x / size, a.y / size), make_##C(b.x / size, -b.y / size));              \
    }
MATOG_COMPLEX(cuFloatComplex, float, f)
MATOG_COMPLEX(cuDoubleComplex, double, )
#undef MATOG_COMPLEX

typedef cuFloatComplex cuComplex;
MATOG_INLINE cuComplex make_cuComplex(float x, float y) { return make_float2(x, y); }
