// Changes the groups, but not the slots. Each group's part of a chunk is contiguous, so a block moves
// it to or from shared memory in coalesced 16-byte pieces, and rearranges the leaves there.
#include "common.h"

MATOG_INLINE void copy(char* to, const char* from, int bytes) {
    MATOG_UNROLL
    for (int start = 0; start < bytes; start += 16 * 256) {
        int at = start + 16 * threadIdx.x;
        if (at < bytes) *reinterpret_cast<uint4*>(to + at) = *reinterpret_cast<const uint4*>(from + at);
    }
}

MATOG_INLINE void regroup(Buffer to, Buffer from, const Job&) {
    __shared__ uint4 before_bytes[CHUNK * FROM_BYTES / 16], after_bytes[CHUNK * TO_BYTES / 16];
    const Buffer before{reinterpret_cast<char*>(before_bytes), CHUNK, 0};
    const Buffer after{reinterpret_cast<char*>(after_bytes), CHUNK, 0};
    const Slot first = Slot(blockIdx.x) * CHUNK;

#define FETCH(G) copy(G::tile(before, 0), G::tile(from, first), CHUNK * G::stride);
    EACH_FROM_GROUP(FETCH)
    __syncthreads();
    if (threadIdx.x < CHUNK) move(after, threadIdx.x, before, threadIdx.x);
    __syncthreads();
#define SEND(G) copy(G::tile(to, first), G::tile(after, 0), CHUNK * G::stride);
    EACH_TO_GROUP(SEND)
}

CONVERSION(regroup)
