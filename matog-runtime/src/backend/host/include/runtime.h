// The device's heap and its clock.
#pragma once

extern "C" void* malloc(size_t) noexcept;
extern "C" void* aligned_alloc(size_t, size_t) noexcept;
extern "C" void free(void*) noexcept;

namespace std { enum class align_val_t : size_t {}; }

// A kernel is not linked with the C++ library, which would define these.
#define MATOG_HEAP(form)                                                                            \
    inline void* operator new form(size_t bytes) { return malloc(bytes); }                          \
    inline void* operator new form(size_t bytes, std::align_val_t to) { return aligned_alloc(size_t(to), bytes); } \
    inline void* operator new form(size_t, void* place) noexcept { return place; }                  \
    inline void operator delete form(void* block) noexcept { free(block); }                         \
    inline void operator delete form(void* block, size_t) noexcept { free(block); }                 \
    inline void operator delete form(void* block, std::align_val_t) noexcept { free(block); }       \
    inline void operator delete form(void* block, size_t, std::align_val_t) noexcept { free(block); }
MATOG_HEAP() MATOG_HEAP([])
#undef MATOG_HEAP

// A CPU's cycles have no portable counter, so a tick is a nanosecond, as on a GPU at 1 GHz.
typedef long clock_t;
struct matog_time { long seconds, nanoseconds; };
extern "C" int clock_gettime(int, matog_time*) noexcept;

MATOG_INLINE long long clock64() {
#ifdef __APPLE__
    constexpr int monotonic = 6;
#else
    constexpr int monotonic = 1;
#endif
    matog_time now;
    clock_gettime(monotonic, &now);
    return now.seconds * 1000000000ll + now.nanoseconds;
}
MATOG_INLINE clock_t clock() { return clock64(); }
