// Moves each grain with the wind of the cell that it is in, and lets the rain wash some of it out.
__global__ void carry(matog::Array<Cell, 2> auto air, matog::Array<Grain> auto dust) {
    auto i = matog::index();
    if (i >= dust.size()) return;
    float x = dust[i].pos[0], y = dust[i].pos[1];
    if (x < 0 || y < 0 || x >= air.extent(1) || y >= air.extent(0)) return;  // it has left the map
    auto cell = air((int)y, (int)x);
    for (int d = 0; d < 3; ++d) dust[i].pos[d] += cell.wind[d];
    dust[i].mass *= 1 - cell.rain;
}
