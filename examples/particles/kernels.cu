// The slow forces: each grain gathers the whole record of every grain that it is bonded to.
__global__ void interact(matog::Array<Grain> auto grains, matog::Array<unsigned, 2> auto bonds,
                         matog::Array<Load> auto loads) {
    auto i = matog::index();
    if (i >= grains.size()) return;
    // All loads come first, so that their cache misses overlap.
    Grain own = grains[i], others[6];
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
    for (int k = 0; k < 6; ++k) others[k] = grains[bonds(k, i)];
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
    loads[i] = load;
}

__global__ void kick(matog::Array<Grain> auto grains, matog::Array<Load> auto loads, float dt) {
    auto i = matog::index();
    if (i >= grains.size()) return;
    for (int d = 0; d < 3; ++d) grains[i].vel[d] += loads[i].force[d] / grains[i].mass * dt;
#pragma unroll
    for (int s = 0; s < SOLUTES; ++s) grains[i].solutes[s] += loads[i].uptake[s] * dt;
}

// The fast motion: Boris's rotation in a magnetic field along z, which keeps the speed.
__global__ void gyrate(matog::Array<Grain> auto grains, float field, float dt) {
    auto i = matog::index();
    if (i >= grains.size()) return;
    auto grain = grains[i];
    float t = 0.5f * field * dt * grain.charge / grain.mass, s = 2 * t / (1 + t * t);
    float x = grain.vel[0] + t * grain.vel[1], y = grain.vel[1] - t * grain.vel[0];
    grain.vel[0] += s * y;
    grain.vel[1] -= s * x;
    for (int d = 0; d < 3; ++d) grain.pos[d] += grain.vel[d] * dt;
}

// The analysis: each grain's mean kinetic energy along x.
__global__ void sample(matog::Array<Grain> auto grains, float* energy, float weight) {
    auto i = matog::index();
    if (i >= grains.size()) return;
    energy[i] += weight * 0.5f * grains[i].mass * grains[i].vel[0] * grains[i].vel[0];
}
