// A drop that has grown too heavy splits, and its other half is appended to the same array.
__global__ void step(matog::Array<Drop> auto drops, unsigned* appended) {
    auto i = matog::index();
    if (i >= drops.size()) return;
    Drop drop = drops[i];
    drop.mass += 1 + drop.id % 7;
    for (int d = 0; d < 3; ++d) drop.pos[d] += drop.vel[d];
    if (drop.mass >= 32) {
        drop.mass /= 2, drop.id *= 2;
        Drop twin = drop;
        twin.id += 1, twin.vel[twin.id % 3] *= -1;
        drops[drops.size() + atomicAdd(appended, 1)] = twin;
    }
    drops[i] = drop;
}
