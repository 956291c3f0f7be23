// The functions of the other headers that MinGW's C library lacks, or has with other types or constants.
#pragma once

struct matog_time;

extern "C" {

int QueryPerformanceCounter(long long*);
int QueryPerformanceFrequency(long long*);

inline int clock_gettime(int, matog_time* now) noexcept {
    long long ticks, frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    const long parts[] = {long(ticks / frequency), long(ticks % frequency * 1000000000 / frequency)};
    __builtin_memcpy(now, parts, sizeof(parts));
    return 0;
}

#ifdef __x86_64__
// The numbers of the modes differ between MinGW's versions. Those of `rounding.h` are bits of the x87's control word.
inline int fesetround(int mode) noexcept {
    unsigned control;
    asm volatile("stmxcsr %0" : "=m"(control));
    control = (control & ~0x6000u) | mode << 3;
    asm volatile("ldmxcsr %0" : : "m"(control) : "memory");
    return 0;
}
#endif

}
