// A CPU assembles each chunk of the destination in its cache, and then writes whole lines past the
// cache. An ordinary store would first read the line that it replaces.
#pragma once
#include "common.h"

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

// Writes a finished chunk, whose first slot is `first`.
MATOG_INLINE void send(Buffer to, Slot first, Buffer chunk, const Job& job) {
#define SEND(G) copy(G::tile(to, first), G::tile(chunk, 0), CHUNK * G::stride, job.streaming);
    EACH_TO_GROUP(SEND)
}
