// A CPU assembles each chunk of the destination in its cache, and then writes whole lines past the
// cache. An ordinary store would first read the line that it replaces.
#pragma once
#include "common.h"

// With AVX-512, the compiler's own shuffles keep up with the memory.
#if HAS_QUADS && __has_builtin(__builtin_shufflevector) && !defined(__AVX512F__)
#define USES_QUADS 1
#include "quads.h"
#else
#define USES_QUADS 0
#endif

#if defined(__AVX512F__)
constexpr int VECTOR = 64;
#define MATOG_STREAM __builtin_ia32_movntdq512
#elif defined(__AVX__)
constexpr int VECTOR = 32;
#define MATOG_STREAM __builtin_ia32_movntdq256
#else
constexpr int VECTOR = 16;
#define MATOG_STREAM __builtin_ia32_movntdq
#endif
typedef long long Vector __attribute__((vector_size(VECTOR)));

MATOG_INLINE void stream(Vector* to, Vector value) {
#if defined(__clang__)
    __builtin_nontemporal_store(value, to);
#elif defined(__x86_64__)
    MATOG_STREAM(to, value);
#else
    *to = value;
#endif
}

// Orders the streamed lines before whatever tells another thread that they are written.
MATOG_INLINE void finish() {
#ifdef __x86_64__
    __builtin_ia32_sfence();
#endif
}

MATOG_INLINE void copy(char* to, const char* from, int bytes, bool streaming) {
    Vector* out = reinterpret_cast<Vector*>(to);
    const Vector* in = reinterpret_cast<const Vector*>(from);
    if (streaming) {
        for (int i = 0; i < bytes / VECTOR; ++i) stream(out + i, in[i]);
    } else {
        memcpy(to, from, bytes);
    }
}

// Moves `count` elements into neighbouring slots of a chunk, from slots that are `step` apart.
MATOG_INLINE void move_run(Buffer chunk, int at, Buffer from, Slot source, Index step, int count) {
    int i = 0;
#if USES_QUADS
    // Four neighbours must not span two tiles.
#define HAS_TILES(G) || G::width > 1
    constexpr bool to_tiles = false EACH_TO_GROUP(HAS_TILES), from_tiles = false EACH_FROM_GROUP(HAS_TILES);
    if (!(to_tiles && at % 4 != 0) && !(from_tiles && step == 1 && source % 4 != 0)) {
#pragma GCC unroll 1
        for (; i + 4 <= count; i += 4) move_four({chunk, Slot(at + i), 1}, {from, source + i * step, step});
    }
#endif
#pragma GCC ivdep
#pragma GCC unroll 1
    for (; i < count; ++i) move(chunk, at + i, from, source + i * step);
}

// Writes a finished chunk, whose first slot is `first`.
MATOG_INLINE void send(Buffer to, Slot first, Buffer chunk, const Job& job) {
#define SEND(G) copy(G::tile(to, first), G::tile(chunk, 0), CHUNK * G::stride, job.streaming);
    EACH_TO_GROUP(SEND)
}
