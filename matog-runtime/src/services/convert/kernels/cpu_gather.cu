// Fills the destination in the order of its slots, between any two layouts. A block is one thread, which takes SPAN
// slots.
#include "cpu.h"

constexpr int ALONG = to_dimension(0);

// Bricks are read in short pieces, which the processor's own prefetcher does not follow. This asks for the piece that
// is this many elements further along.
constexpr int AHEAD = 64;

// The elements in a piece, away from the edges.
constexpr int WHOLE = FromSlots::side(ALONG) > 1 ? FromSlots::side(ALONG)
                      : TO_BRICK_SLOTS > 1 ? ToSlots::side(ALONG) : CHUNK;

template <class G> MATOG_INLINE void prefetch(Buffer from, Slot first) {
    for (int at = 0; at < WHOLE * G::stride; at += 64) __builtin_prefetch(G::tile(from, first) + at);
}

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
    // The source's slots are at equal distances as far as the end of a brick.
    constexpr Slot side = FromSlots::side(ALONG);
    constexpr bool is_innermost = ALONG == FROM_INNERMOST && FROM_BRICK_SLOTS == 1;
    const Index step = side > 1 ? FromSlots::step(ALONG) : is_innermost ? 1 : job.from.stride[ALONG];
    for (int done = 0, piece; done < count; done += piece) {
        piece = side > 1 ? min(int(side - Slot(start + done) % side), count - done) : count;
        const Slot first = source + FromSlots::along(job.from, ALONG, start + done);
#define PREFETCH(G) prefetch<G>(from, source + FromSlots::along(job.from, ALONG, start + done + AHEAD));
        if constexpr (FROM_BRICK_SLOTS > 1 || TO_BRICK_SLOTS > 1) { EACH_FROM_GROUP(PREFETCH) }
        // With a count that is known, the compiler takes a vector of each column.
        if (piece == WHOLE) move_run(chunk, filled + done, from, first, step, WHOLE);
        else move_run(chunk, filled + done, from, first, step, piece);
    }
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
