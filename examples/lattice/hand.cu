#include "d3q19.h"
#include "hand.h"

struct RECORD(16) Cells {
    float f[19] COLUMN(COUNT);
    unsigned kind COLUMN(COUNT);
};

__global__ void step(matog::Array<Cell, 3> auto from_, matog::Array<Cell, 3> auto to_) {
    const Cells* __restrict__ from = RAW(from_);
    Cells* __restrict__ to = RAW(to_);
    const long long x = matog::index() + 1, y = matog::index_y() + 1, z = matog::index_z() + 1, side = from_.extent(0);
    if (x >= side - 1 || y >= side - 1 || z >= side - 1) return;
    const long long row = (z * side + y) * side;
    float in[19], out[19];
#pragma unroll
    for (int q = 0; q < 19; ++q) in[q] = AT(from, row + x - (along(q, 2) * side + along(q, 1)) * side - along(q, 0), f[q]);
    collide(in, AT(from, row + x, kind), out);
#pragma unroll
    for (int q = 0; q < 19; ++q) AT(to, row + x, f[q]) = out[q];
}
