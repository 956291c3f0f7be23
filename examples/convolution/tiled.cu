// By hand, in AoS: a block takes its pixels and their rim through shared memory. Each thread makes TILE of a column.
#include "hand.h"

__constant__ float filter[SIDE][SIDE];

__global__ void convolve(matog::Array<Pixel, 2> auto in_, matog::Array<Pixel, 2> auto out_) {
    constexpr int ROWS = MATOG_BLOCK_Y * TILE + SIDE - 1, COLUMNS = MATOG_BLOCK_X + SIDE - 1, WIDTH = COUNT + SIDE - 1;
    const float4* __restrict__ in = RAW(in_);
    float4* __restrict__ out = RAW(out_);
    __shared__ float4 tile[ROWS][COLUMNS];
    const int left = blockIdx.x * MATOG_BLOCK_X, top = blockIdx.y * MATOG_BLOCK_Y * TILE;
    for (int row = threadIdx.y; row < ROWS && top + row < WIDTH; row += MATOG_BLOCK_Y)
        for (int column = threadIdx.x; column < COLUMNS && left + column < WIDTH; column += MATOG_BLOCK_X)
            tile[row][column] = in[(top + row) * WIDTH + left + column];
    __syncthreads();
    const int x = threadIdx.x, y = threadIdx.y * TILE;
    if (left + x >= COUNT || top + y >= COUNT) return;
    float4 sums[TILE] = {};
#pragma unroll
    for (int column = 0; column < SIDE; ++column) {
#pragma unroll
        for (int row = 0; row < SIDE + TILE - 1; ++row) {
            const float4 pixel = tile[y + row][x + column];
#pragma unroll
            for (int t = 0; t < TILE; ++t) {
                if (row - t < 0 || row - t >= SIDE) continue;
                const float weight = filter[row - t][column];
                sums[t].x += weight * pixel.x, sums[t].y += weight * pixel.y;
                sums[t].z += weight * pixel.z, sums[t].w += weight * pixel.w;
            }
        }
    }
#pragma unroll
    for (int t = 0; t < TILE; ++t) out[(top + y + t) * COUNT + left + x] = sums[t];
}
