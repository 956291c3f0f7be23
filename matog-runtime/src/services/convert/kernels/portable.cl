// `direct.cu` in OpenCL C. A group is its number, width, stride and prefix.
#include "generated.h"

typedef struct { long capacity, stride[4], first; } Side;
typedef struct { Side to, from; long extent[4], count, streaming; } Job;

#define LEAF(T, bytes, side, slot, offset, number, width, stride, prefix)                                    \
    *(__global T*)(bytes + prefix * side.capacity + number * GAP + slot / width * (width * stride) + offset * width + \
                   slot % width * sizeof(T))

static ulong along(int sides, int steps, const Side side, int d, ulong i) {
    const int bits = sides >> 4 * d & 15;
    return (i >> bits) * side.stride[d] + ((i & (1 << bits) - 1) << (steps >> 4 * d & 15));
}

static ulong slot_at(bool row_major, int offset, int sides, int steps, const Side side, const Job job, ulong position) {
    ulong rest = side.first + position, slot = offset;
    if (row_major) return rest;
    for (int d = RANK - 1; d > 0; --d) {
        slot += along(sides, steps, side, d, rest % job.extent[d]);
        rest /= job.extent[d];
    }
    return slot + along(sides, steps, side, 0, rest);
}

__kernel void matog_entry(__global char* restrict to, __global const char* restrict from, const Job job, __local char* unused) {
    const long i = get_global_id(0);
    if (i >= job.count) return;
    const ulong to_slot = slot_at(TO_ROW_MAJOR, TO_OFFSET, TO_BRICKS, job.to, job, i);
    const ulong from_slot = slot_at(FROM_ROW_MAJOR, FROM_OFFSET, FROM_BRICKS, job.from, job, i);
#define MOVE(n, T, To, to_offset, From, from_offset) \
    LEAF(T, to, job.to, to_slot, to_offset, To) = LEAF(const T, from, job.from, from_slot, from_offset, From);
    EACH_LEAF(MOVE)
}
