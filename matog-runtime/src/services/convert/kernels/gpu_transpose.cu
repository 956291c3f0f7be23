// Changes the innermost dimension. A block reads a square along the source's rows and writes it along
// the destination's, through shared memory.
#include "common.h"

constexpr int ALONG = to_dimension(0);

// The odd pitch keeps a column of the square out of one bank.
constexpr int PITCH = SQUARE + 1;

MATOG_INLINE void transpose(Buffer to, Buffer from, const Job& job) {
    Index rest = blockIdx.x, left[RANK];
    Slot to_corner = 0, from_corner = 0;
    MATOG_UNROLL
    for (int depth = 0; depth < RANK; ++depth) {
        const int d = to_dimension(depth), side = d == ALONG || d == FROM_INNERMOST ? SQUARE : 1;
        const Index squares = (job.extent[d] + side - 1) / side, index = rest % squares * side;
        rest /= squares;
        left[d] = job.extent[d] - index;
        to_corner += index * job.to.stride[d];
        from_corner += index * job.from.stride[d];
    }

#define DECLARE(n, T, ...) __shared__ T square##n[SQUARE * PITCH];
    EACH_LEAF(DECLARE)
    MATOG_UNROLL
    for (int start = 0; start < SQUARE * SQUARE; start += 256) {
        const int row = (start + threadIdx.x) / SQUARE, column = threadIdx.x % SQUARE;
        const Slot slot = from_corner + row * job.from.stride[ALONG] + column;
#define FETCH(n, T, To, to_offset, From, offset) square##n[row * PITCH + column] = From::leaf<T>(from, offset, slot, 0);
        if (row < left[ALONG] && column < left[FROM_INNERMOST]) { EACH_LEAF(FETCH) }
    }
    __syncthreads();
    MATOG_UNROLL
    for (int start = 0; start < SQUARE * SQUARE; start += 256) {
        const int row = (start + threadIdx.x) / SQUARE, column = threadIdx.x % SQUARE;
        const Slot slot = to_corner + row * job.to.stride[FROM_INNERMOST] + column;
#define SEND(n, T, To, offset, ...) To::leaf<T>(to, offset, slot, 0) = square##n[column * PITCH + row];
        if (row < left[FROM_INNERMOST] && column < left[ALONG]) { EACH_LEAF(SEND) }
    }
}

CONVERSION(transpose)
