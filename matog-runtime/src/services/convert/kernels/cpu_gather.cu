// Fills the destination in the order of its slots, between any two layouts. A block is one thread, which takes SPAN
// slots.
#include "cpu.h"

constexpr int ALONG = to_dimension(0);

// Moves the elements from a slot of the destination to the end of their row in its brick, but at most `room`. Returns
// the slots that they take, with any padding.
MATOG_INLINE int gather_run(Buffer chunk, int filled, int room, Buffer from, const Job& job, Index slot) {
    if (slot < TO_OFFSET) return min(TO_OFFSET - slot, Index(room));
    Slot rest = slot - TO_OFFSET;
    Index index[RANK];
    MATOG_UNROLL
    for (int depth = RANK - 1; depth >= 0; --depth) {
        const int d = to_dimension(depth);
        const Slot stride = depth == 0 ? TO_BRICK_SLOTS : job.to.stride[d];
        index[d] = rest / stride * ToSlots::side(d);
        rest %= stride;
    }
    bool is_inside = true;
    Slot source = FROM_OFFSET;
    MATOG_UNROLL
    for (int d = 0; d < RANK; ++d) {
        index[d] += rest / ToSlots::step(d) % ToSlots::side(d);
        is_inside &= index[d] < job.extent[d];
        if (d != ALONG) source += FromSlots::along(job.from, d, index[d]);
    }
    const Index start = index[ALONG];
    const Index row = TO_BRICK_SLOTS > 1 ? ToSlots::side(ALONG) - start % ToSlots::side(ALONG)
                                         : job.to.stride[to_dimension(1)] - start;
    const int slots = min(row, Index(room));
    const int count = is_inside ? min(Index(slots), job.extent[ALONG] - start) : 0;
    for (int i = 0; i < count; ++i) move(chunk, filled + i, from, source + FromSlots::along(job.from, ALONG, start + i));
    return slots;
}

MATOG_INLINE void gather(Buffer to, Buffer from, const Job& job) {
    Vector bytes[CHUNK * TO_BYTES / VECTOR];
    const Buffer chunk{reinterpret_cast<char*>(bytes), CHUNK, 0};
    const Slot start = Slot(blockIdx.x) * SPAN, end = min(start + SPAN, Slot(to.capacity));
    for (Slot first = start; first < end; first += CHUNK) {
        for (int filled = 0; filled < CHUNK;) filled += gather_run(chunk, filled, CHUNK - filled, from, job, first + filled);
        send(to, first, chunk, job);
    }
    finish();
}

CONVERSION(gather)
