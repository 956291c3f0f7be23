// Changes the groups, but not the slots. A block is one thread, which takes SPAN slots.
#include "cpu.h"

MATOG_INLINE void regroup(Buffer to, Buffer from, const Job& job) {
    Vector bytes[CHUNK * TO_BYTES / VECTOR];
    const Buffer chunk{reinterpret_cast<char*>(bytes), CHUNK, 0};
    const Slot start = Slot(blockIdx.x) * SPAN, end = min(start + SPAN, Slot(to.capacity));
    for (Slot first = start; first < end; first += CHUNK) {
        for (int run = 0; run < CHUNK; run += WALK) {
#pragma GCC unroll 1
            for (int lane = 0; lane < WALK; ++lane) move(chunk, run, from, first + run, lane);
        }
        send(to, first, chunk, job);
    }
    finish();
}

CONVERSION(regroup)
