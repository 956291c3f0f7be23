#include "hand.h"

__constant__ float filter[SIDE][SIDE];

template <int Side> struct RECORD(16) Pixels {
    float channels[4] COLUMN(Side * Side);
};

__global__ void convolve(matog::Array<Pixel, 2> auto in_, matog::Array<Pixel, 2> auto out_) {
    const Pixels<COUNT + SIDE - 1>* __restrict__ in = RAW(in_);
    Pixels<COUNT>* __restrict__ out = RAW(out_);
    const long long x = matog::index(), y = matog::index_y() * TILE, side = out_.extent(1);
    if (x >= side || y >= out_.extent(0)) return;
    float sums[TILE][4] = {};
#pragma unroll UNROLL
    for (int column = 0; column < SIDE; ++column) {
#pragma unroll
        for (int row = 0; row < SIDE + TILE - 1; ++row) {
            float pixel[4];
            for (int c = 0; c < 4; ++c) pixel[c] = AT(in, (y + row) * (side + SIDE - 1) + x + column, channels[c]);
#pragma unroll
            for (int t = 0; t < TILE; ++t) {
                if (row - t < 0 || row - t >= SIDE) continue;
                for (int c = 0; c < 4; ++c) sums[t][c] += filter[row - t][column] * pixel[c];
            }
        }
    }
#pragma unroll
    for (int t = 0; t < TILE; ++t)
        for (int c = 0; c < 4; ++c) AT(out, (y + t) * side + x, channels[c]) = sums[t][c];
}
