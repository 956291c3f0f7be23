// Changes the groups, but not the slots. A block is one thread, which takes SPAN slots.
#include "cpu.h"

// The processor's own prefetcher does not follow reads that are out of order, as those of tiles are, and those of records
// if they are not moved as quads.
template <class G> MATOG_INLINE void prefetch(Buffer from, Slot first, int run) {
    if constexpr (G::stride > 8 && (G::width > 1 || !USES_QUADS)) {
        const char* ahead = G::tile(from, first + (VECTOR == 64 || G::width > 32 ? 128 : 32)) + run * G::stride;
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
#if USES_QUADS
            move_run(chunk, run, from, first + run, 1, WALK);
#else
#pragma GCC unroll 1
            for (int lane = 0; lane < WALK; ++lane) move(chunk, run, from, first + run, lane);
#endif
        }
        send(to, first, chunk, job);
    }
    finish();
}

CONVERSION(regroup)
