// What the accessors of OpenCL C share. A slot is as in `maps.h`.
#pragma OPENCL FP_CONTRACT OFF

#define matog_locate(width, group, slot, stride, offset, size) \
    ((group) + (slot) / (width) * ((width) * (stride)) + (offset) * (width) + (slot) % (width) * (size))

typedef struct { long start, end; } matog_range;

#define MATOG_IS(value, T) __builtin_types_compatible_p(__typeof__(value), T)
#define MATOG_POINTS_TO(pointer, T)                                                                      \
    (MATOG_IS(*pointer, T) || MATOG_IS(*pointer, T##2) || MATOG_IS(*pointer, T##3) || MATOG_IS(*pointer, T##4) || \
     MATOG_IS(*pointer, T##8) || MATOG_IS(*pointer, T##16))

#define MATOG_PRAGMA(text) _Pragma(#text)
#define MATOG_UNROLL_BY(count) MATOG_PRAGMA(unroll count)
#define MATOG_UNROLL_WHOLE _Pragma("unroll")
