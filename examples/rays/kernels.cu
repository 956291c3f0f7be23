// The tree is a heap: node 1 is the root, and the leaves of n spheres are the nodes from n on.
#include "ray.h"

__global__ void animate(matog::Array<Sphere> auto spheres, float dt) {
    auto i = matog::index();
    if (i >= spheres.size()) return;
    for (int d = 0; d < 3; ++d) spheres[i].centre[d] += spheres[i].vel[d] * dt;
}

__global__ void bound(matog::Array<Sphere> auto spheres, matog::Array<Box> auto nodes) {
    auto i = matog::index();
    if (i >= spheres.size()) return;
    Box box;
    for (int d = 0; d < 3; ++d) {
        box.low[d] = spheres[i].centre[d] - spheres[i].radius;
        box.high[d] = spheres[i].centre[d] + spheres[i].radius;
    }
    nodes[spheres.size() + i] = box;
}

// Fits the level that has `count` nodes around the one below it.
__global__ void refit(matog::Array<Box> auto nodes, int count) {
    if (matog::index() >= count) return;
    auto i = count + matog::index();
    Box left = nodes[2 * i], right = nodes[2 * i + 1];
    for (int d = 0; d < 3; ++d) left.low[d] = min(left.low[d], right.low[d]), left.high[d] = max(left.high[d], right.high[d]);
    nodes[i] = left;
}

__global__ void cast(matog::Array<Sphere> auto spheres, matog::Array<Box> auto nodes, float* image, int side) {
    const int x = matog::index(), y = matog::index_y();
    if (x >= side || y >= side) return;
    Ray ray(x, y, side);
    const unsigned leaves = spheres.size();
    int nearest = -1;
    for (unsigned node = 1; node != 0;) {
        const Box box = nodes[node];
        const bool enters = ray.enters(box.low, box.high);
        if (enters && node >= leaves) {
            auto sphere = spheres[node - leaves];
            if (ray.hits(sphere.centre[0], sphere.centre[1], sphere.centre[2], sphere.radius)) nearest = node - leaves;
        }
        node = enters && node < leaves ? 2 * node : after(node);
    }
    float shade = 0;
    if (nearest >= 0) {
        auto sphere = spheres[nearest];
        shade = ray.shade(sphere.colour[0], sphere.colour[1], sphere.colour[2], sphere.gloss, sphere.glow);
    }
    image[y * side + x] = shade;
}
