#include "d3q19.h"

// Each inner cell pulls from its neighbours, and collides.
__global__ void step(matog::Array<Cell, 3> auto from, matog::Array<Cell, 3> auto to) {
    auto x = matog::index() + 1, y = matog::index_y() + 1, z = matog::index_z() + 1;
    if (x >= from.extent(2) - 1 || y >= from.extent(1) - 1 || z >= from.extent(0) - 1) return;
    float in[19], out[19];
#pragma unroll
    for (int q = 0; q < 19; ++q) in[q] = from(z - along(q, 2), y - along(q, 1), x - along(q, 0)).f[q];
    collide(in, from(z, y, x).kind, out);
    to(z, y, x).f = out;
}
