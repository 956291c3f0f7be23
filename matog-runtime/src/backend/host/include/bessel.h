// The Bessel functions for `float`, which the C libraries of macOS and MinGW lack.
#pragma once

extern "C" {

#define MATOG_BESSEL(name)                \
    double name(double) noexcept;         \
    inline float name##f(float x) noexcept { return name(x); }
MATOG_BESSEL(j0) MATOG_BESSEL(j1) MATOG_BESSEL(y0) MATOG_BESSEL(y1)
#undef MATOG_BESSEL

double jn(int, double) noexcept;
double yn(int, double) noexcept;
inline float jnf(int n, float x) noexcept { return jn(n, x); }
inline float ynf(int n, float x) noexcept { return yn(n, x); }

}
