// A block takes its cells' temperatures, with a rim, through shared memory. The chip's edges are insulated.
__global__ void step(matog::Array<Cell, 2> auto from, matog::Array<Cell, 2> auto to) {
    __shared__ matog::Shared<float, MATOG_BLOCK_Y + 2, MATOG_BLOCK_X + 2> tile;
    const int width = from.extent(1), height = from.extent(0);
    const int x = matog::index(), y = matog::index_y(), tx = threadIdx.x + 1, ty = threadIdx.y + 1;
    auto at = [&](int y, int x) { return from(min(max(y, 0), height - 1), min(max(x, 0), width - 1)).temperature; };
    tile(ty, tx) = at(y, x);
    if (tx == 1) tile(ty, 0) = at(y, x - 1), tile(ty, MATOG_BLOCK_X + 1) = at(y, x + MATOG_BLOCK_X);
    if (ty == 1) tile(0, tx) = at(y - 1, x), tile(MATOG_BLOCK_Y + 1, tx) = at(y + MATOG_BLOCK_Y, x);
    __syncthreads();
    if (x >= width || y >= height) return;
    const float own = tile(ty, tx), around = tile(ty, tx - 1) + tile(ty, tx + 1) + tile(ty - 1, tx) + tile(ty + 1, tx);
    to(y, x).temperature = own + from(y, x).power + SPREAD * (around - 4 * own) - COOLING * own;
}
