#include "hand.h"

struct RECORD(16) Grains {
    float pos[3] COLUMN(COUNT), vel[3] COLUMN(COUNT), mass COLUMN(COUNT), charge COLUMN(COUNT);
    float solutes[SOLUTES] COLUMN(COUNT);
};
struct RECORD(16) Loads {
    float force[3] COLUMN(COUNT), uptake[SOLUTES] COLUMN(COUNT);
};

// With SPLIT, the solutes lie in records after the other fields' columns.
#if SPLIT
#define SOLUTE(grains, i, s) ((float(*)[SOLUTES])grains->solutes)[i][s]
#define OWN_SOLUTE(grains, s) SOLUTE(grains, matog::index(), s)
#else
#define SOLUTE(grains, i, s) AT(grains, i, solutes[s])
#define OWN_SOLUTE(grains, s) OWN(grains, solutes[s])
#endif

__device__ Grain fetch(const Grains* __restrict__ grains, unsigned i) {
    Grain grain;
    for (int d = 0; d < 3; ++d) grain.pos[d] = AT(grains, i, pos[d]), grain.vel[d] = AT(grains, i, vel[d]);
    grain.mass = AT(grains, i, mass), grain.charge = AT(grains, i, charge);
#pragma unroll
    for (int s = 0; s < SOLUTES; ++s) grain.solutes[s] = SOLUTE(grains, i, s);
    return grain;
}

__global__ void interact(matog::Array<Grain> auto grains_, matog::Array<unsigned, 2> auto bonds_, matog::Array<Load> auto loads_) {
    const Grains* __restrict__ grains = RAW(grains_);
    const unsigned* __restrict__ bonds = RAW(bonds_);
    Loads* __restrict__ loads = RAW(loads_);
    const long long i = matog::index(), count = grains_.size();
    if (i >= count) return;
    Grain own = fetch(grains, i), others[6];
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
    for (int k = 0; k < 6; ++k) others[k] = fetch(grains, bonds[k * count + i]);
    Load load = {};
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
    for (const Grain& other : others) {
        float apart[3], squared = SOFTENING;
        for (int d = 0; d < 3; ++d) {
            apart[d] = other.pos[d] - own.pos[d];
            squared += apart[d] * apart[d];
        }
        float pull = STIFFNESS - (STIFFNESS + own.charge * other.charge) / sqrtf(squared);
        float drag = DAMPING * (own.mass + other.mass);
        for (int d = 0; d < 3; ++d) load.force[d] += pull * apart[d] + drag * (other.vel[d] - own.vel[d]);
        for (int s = 0; s < SOLUTES; ++s) load.uptake[s] += other.solutes[s] - own.solutes[s];
    }
    for (int d = 0; d < 3; ++d) OWN(loads, force[d]) = load.force[d];
#pragma unroll
    for (int s = 0; s < SOLUTES; ++s) OWN(loads, uptake[s]) = load.uptake[s];
}

__global__ void kick(matog::Array<Grain> auto grains_, matog::Array<Load> auto loads_, float dt) {
    Grains* __restrict__ grains = RAW(grains_);
    const Loads* __restrict__ loads = RAW(loads_);
    if (matog::index() >= grains_.size()) return;
    for (int d = 0; d < 3; ++d) OWN(grains, vel[d]) += OWN(loads, force[d]) / OWN(grains, mass) * dt;
#pragma unroll
    for (int s = 0; s < SOLUTES; ++s) OWN_SOLUTE(grains, s) += OWN(loads, uptake[s]) * dt;
}

__global__ void gyrate(matog::Array<Grain> auto grains_, float field, float dt) {
    Grains* __restrict__ grains = RAW(grains_);
    if (matog::index() >= grains_.size()) return;
    float t = 0.5f * field * dt * OWN(grains, charge) / OWN(grains, mass), s = 2 * t / (1 + t * t);
    float x = OWN(grains, vel[0]) + t * OWN(grains, vel[1]), y = OWN(grains, vel[1]) - t * OWN(grains, vel[0]);
    OWN(grains, vel[0]) += s * y;
    OWN(grains, vel[1]) -= s * x;
    for (int d = 0; d < 3; ++d) OWN(grains, pos[d]) += OWN(grains, vel[d]) * dt;
}

__global__ void sample(matog::Array<Grain> auto grains_, float* energy, float weight) {
    const Grains* __restrict__ grains = RAW(grains_);
    if (matog::index() >= grains_.size()) return;
    energy[matog::index()] += weight * 0.5f * OWN(grains, mass) * OWN(grains, vel[0]) * OWN(grains, vel[0]);
}
