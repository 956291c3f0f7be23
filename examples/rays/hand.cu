#include "hand.h"
#include "ray.h"

struct RECORD(16) Spheres {
    float centre[3] COLUMN(COUNT), radius COLUMN(COUNT), vel[3] COLUMN(COUNT);
    float colour[3] COLUMN(COUNT), gloss COLUMN(COUNT), glow COLUMN(COUNT);
};
struct RECORD(16) Boxes {
    float low[3] COLUMN(2 * COUNT), high[3] COLUMN(2 * COUNT);
};

__global__ void animate(matog::Array<Sphere> auto spheres_, float dt) {
    Spheres* __restrict__ spheres = RAW(spheres_);
    if (matog::index() >= spheres_.size()) return;
    for (int d = 0; d < 3; ++d) OWN(spheres, centre[d]) += OWN(spheres, vel[d]) * dt;
}

__global__ void bound(matog::Array<Sphere> auto spheres_, matog::Array<Box> auto nodes_) {
    const Spheres* __restrict__ spheres = RAW(spheres_);
    Boxes* __restrict__ nodes = RAW(nodes_);
    if (matog::index() >= spheres_.size()) return;
    const long long i = spheres_.size() + matog::index();
    const float radius = OWN(spheres, radius), centre[3] = {OWN(spheres, centre[0]), OWN(spheres, centre[1]), OWN(spheres, centre[2])};
    for (int d = 0; d < 3; ++d) AT(nodes, i, low[d]) = centre[d] - radius, AT(nodes, i, high[d]) = centre[d] + radius;
}

__global__ void refit(matog::Array<Box> auto nodes_, int count) {
    Boxes* __restrict__ nodes = RAW(nodes_);
    if (matog::index() >= count) return;
    const long long i = count + matog::index();
    float low[3], high[3];
    for (int d = 0; d < 3; ++d) {
        low[d] = min(AT(nodes, 2 * i, low[d]), AT(nodes, 2 * i + 1, low[d]));
        high[d] = max(AT(nodes, 2 * i, high[d]), AT(nodes, 2 * i + 1, high[d]));
    }
    for (int d = 0; d < 3; ++d) AT(nodes, i, low[d]) = low[d], AT(nodes, i, high[d]) = high[d];
}

__global__ void cast(matog::Array<Sphere> auto spheres_, matog::Array<Box> auto nodes_, float* image, int side) {
    const Spheres* __restrict__ spheres = RAW(spheres_);
    const Boxes* __restrict__ nodes = RAW(nodes_);
    const int x = matog::index(), y = matog::index_y();
    if (x >= side || y >= side) return;
    Ray ray(x, y, side);
    const unsigned leaves = spheres_.size();
    int nearest = -1;
    for (unsigned node = 1; node != 0;) {
        float low[3], high[3];
        for (int d = 0; d < 3; ++d) low[d] = AT(nodes, node, low[d]), high[d] = AT(nodes, node, high[d]);
        const bool enters = ray.enters(low, high);
        if (enters && node >= leaves) {
            const unsigned i = node - leaves;
            if (ray.hits(AT(spheres, i, centre[0]), AT(spheres, i, centre[1]), AT(spheres, i, centre[2]), AT(spheres, i, radius))) nearest = i;
        }
        node = enters && node < leaves ? 2 * node : after(node);
    }
    float shade = 0;
    if (nearest >= 0) {
        const unsigned i = nearest;
        shade = ray.shade(AT(spheres, i, colour[0]), AT(spheres, i, colour[1]), AT(spheres, i, colour[2]), AT(spheres, i, gloss), AT(spheres, i, glow));
    }
    image[y * side + x] = shade;
}
