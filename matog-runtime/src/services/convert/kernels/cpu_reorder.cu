// Changes the dimension order or the row padding. A chunk of the destination belongs to the row in
// which it starts. A block is one thread, which takes SPAN slots of each of ROWS rows that are
// neighbours in the source.
#include "cpu.h"

constexpr int ALONG = to_dimension(0);
constexpr bool TRANSPOSES = ALONG != FROM_INNERMOST;
constexpr int ACROSS = TRANSPOSES ? FROM_INNERMOST : to_dimension(1);

// Fills the chunk that starts `along` slots into the row at `index`, and may run on into later rows.
MATOG_INLINE void gather(Buffer chunk, Buffer from, const Job& job, const Index (&row)[RANK], Index along) {
    const Index pitch = job.to.stride[to_dimension(1)], step = TRANSPOSES ? job.from.stride[ALONG] : 1;
    Index index[RANK];
    for (int d = 0; d < RANK; ++d) index[d] = row[d];
    for (Index filled = 0; filled < CHUNK; filled += pitch - along, along = 0) {
        Slot source = along * step;
        for (int depth = 1; depth < RANK; ++depth) source += index[to_dimension(depth)] * job.from.stride[to_dimension(depth)];
        const int count = min(CHUNK - filled, job.extent[ALONG] - along);
        if (count == CHUNK) return move_run(chunk, 0, from, source, step, CHUNK);
        for (int i = 0; i < count; ++i) move(chunk, filled + i, from, source + i * step);
        for (int depth = 1; ++index[to_dimension(depth)] == job.extent[to_dimension(depth)];) {
            index[to_dimension(depth)] = 0;
            if (++depth == RANK) return;
        }
    }
}

// A transposition reads from more places at once than the processor's own prefetcher follows. This asks for
// the next line in each, and spreads the requests over the rows that share a line.
template <class G> MATOG_INLINE void prefetch(Buffer from, const Job& job, const Index (&row)[RANK], Index start) {
    constexpr int sharing = G::stride < 64 ? 64 / G::stride : 1;
    Slot corner = start * job.from.stride[ALONG] + sharing;
    for (int d = 0; d < RANK; ++d) corner += row[d] * job.from.stride[d];
    for (int i = Slot(row[ACROSS]) % sharing; i < SPAN + CHUNK; i += sharing)
        __builtin_prefetch(G::tile(from, corner + i * job.from.stride[ALONG]));
}

MATOG_INLINE void reorder(Buffer to, Buffer from, const Job& job) {
    Vector bytes[CHUNK * TO_BYTES / VECTOR];
    const Buffer chunk{reinterpret_cast<char*>(bytes), CHUNK, 0};
    const Index pitch = job.to.stride[to_dimension(1)], spans = (pitch + SPAN - 1) / SPAN;
    const Index start = blockIdx.x % spans * SPAN, end = min(start + SPAN, pitch);
    Index rest = blockIdx.x / spans, row[RANK] = {};
    for (int depth = 1; depth < RANK; ++depth) {
        const int d = to_dimension(depth), side = d == ACROSS ? ROWS : 1;
        const Index pieces = (job.extent[d] + side - 1) / side;
        row[d] = rest % pieces * side;
        rest /= pieces;
    }
    for (const Index last = min(row[ACROSS] + ROWS, job.extent[ACROSS]); row[ACROSS] < last; ++row[ACROSS]) {
#define PREFETCH(G) prefetch<G>(from, job, row, start);
        if constexpr (TRANSPOSES) { EACH_FROM_GROUP(PREFETCH) }
        Index first = 0;
        for (int d = 0; d < RANK; ++d) first += row[d] * job.to.stride[d];
        for (Index along = start + (-first & (CHUNK - 1)); along < end; along += CHUNK) {
            gather(chunk, from, job, row, along);
            send(to, first + along, chunk, job);
        }
    }
    finish();
}

CONVERSION(reorder)
