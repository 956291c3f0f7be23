// Changes the groups, but not the slots. A block is one thread, which takes SPAN slots.
#include "cpu.h"

// Records and tiles are read out of order, which the processor's own prefetcher does not follow.
template <class G> MATOG_INLINE void prefetch(Buffer from, Slot first, int run) {
    if constexpr (G::stride > 8) {
        const char* ahead = G::tile(from, first + 128) + run * G::stride;
        for (int at = 0; at < WALK * G::stride; at += 64) __builtin_prefetch(ahead + at);
    }
}

MATOG_INLINE void regroup(Buffer to, Buffer from, const Job& job) {
    Vector bytes[CHUNK * TO_BYTES / VECTOR];
    const Buffer chunk{reinterpret_cast<char*>(bytes), CHUNK, 0};
    const Slot start = Slot(blockIdx.x) * SPAN, end = min(start + SPAN, Slot(to.capacity));
    for (Slot first = start; first < end; first += CHUNK) {
#pragma GCC unroll 1
        for (int run = 0; run < CHUNK; run += WALK) {
#define PREFETCH(G) prefetch<G>(from, first, run);
            EACH_FROM_GROUP(PREFETCH)
#pragma GCC unroll 1
            for (int lane = 0; lane < WALK; ++lane) move(chunk, run, from, first + run, lane);
        }
        send(to, first, chunk, job);
    }
    finish();
}

CONVERSION(regroup)
