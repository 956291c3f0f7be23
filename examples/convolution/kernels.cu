__constant__ float filter[SIDE][SIDE];

// Each thread makes TILE pixels of a column, which share most of what they read.
__global__ void convolve(matog::Array<Pixel, 2> auto in, matog::Array<Pixel, 2> auto out) {
    auto x = matog::index(), y = matog::index_y() * TILE;
    if (x >= out.extent(1) || y >= out.extent(0)) return;
    Pixel sums[TILE] = {};
#pragma unroll UNROLL
    for (int column = 0; column < SIDE; ++column) {
#pragma unroll
        for (int row = 0; row < SIDE + TILE - 1; ++row) {
            const Pixel pixel = in(y + row, x + column);
#pragma unroll
            for (int t = 0; t < TILE; ++t) {
                if (row - t < 0 || row - t >= SIDE) continue;
                for (int c = 0; c < 4; ++c) sums[t].channels[c] += filter[row - t][column] * pixel.channels[c];
            }
        }
    }
#pragma unroll
    for (int t = 0; t < TILE; ++t) out(y + t, x) = sums[t];
}
