constexpr int TILE = 2048;

// A block takes the stars through shared memory, a tile at a time.
__global__ void count(matog::Array<Star> auto stars, int* near, int reach) {
    __shared__ matog::Shared<Star, TILE> tile;
    auto i = matog::index();
    Star own = stars[min(i, stars.size() - 1)];
    int found = 0;
    for (long long first = 0; first < stars.size(); first += TILE) {
        int filled = min((long long)TILE, stars.size() - first);
        for (int k = threadIdx.x; k < filled; k += blockDim.x) tile[k] = stars[first + k];
        __syncthreads();
        for (int k = 0; k < filled; ++k) {
            int x = tile[k].x - own.x, y = tile[k].y - own.y;
            found += x * x + y * y <= reach * reach && tile[k].brightness > own.brightness;
        }
        __syncthreads();
    }
    if (i < stars.size()) near[i] = found;
}
