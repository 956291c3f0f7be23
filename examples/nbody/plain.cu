// All-pairs gravity, as it is written for nvcc. Nothing here knows of matog.
#include <cooperative_groups.h>
#include <cuda_runtime.h>

namespace cg = cooperative_groups;

#define TILE 128
#define BODIES_PER_THREAD 1

struct Physics {
    float softening, dt;
};
__constant__ Physics physics;

__device__ void attract(float3& pull, float4 own, float4 other) {
    float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
    float inverse = rsqrtf(x * x + y * y + z * z + physics.softening);
    float weight = other.w * inverse * inverse * inverse;
    pull.x += x * weight, pull.y += y * weight, pull.z += z * weight;
}

// A position's w is the mass.
extern "C" __global__ void __launch_bounds__(TILE) accelerate(float4* pos, float4* vel, int n) {
    extern __shared__ float4 tile[];
    cg::thread_block block = cg::this_thread_block();
    const int first = blockIdx.x * TILE * BODIES_PER_THREAD + threadIdx.x;
    float4 own[BODIES_PER_THREAD];
    float3 pull[BODIES_PER_THREAD] = {};
    for (int k = 0; k < BODIES_PER_THREAD; ++k) own[k] = pos[min(first + k * TILE, n - 1)];
    for (int start = 0; start < n; start += TILE) {
        int j = start + threadIdx.x;
        tile[threadIdx.x] = j < n ? pos[j] : make_float4(0, 0, 0, 0);
        block.sync();
        for (int j = 0; j < TILE; ++j)
            for (int k = 0; k < BODIES_PER_THREAD; ++k) attract(pull[k], own[k], tile[j]);
        block.sync();
    }
    for (int k = 0, i = first; k < BODIES_PER_THREAD && i < n; ++k, i += TILE) {
        vel[i].x += pull[k].x * physics.dt, vel[i].y += pull[k].y * physics.dt, vel[i].z += pull[k].z * physics.dt;
    }
}

extern "C" __global__ void advance(float4* pos, const float4* vel, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    pos[i].x += vel[i].x * physics.dt, pos[i].y += vel[i].y * physics.dt, pos[i].z += vel[i].z * physics.dt;
}
