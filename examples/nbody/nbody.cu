// All-pairs gravity, as a whole program for nvcc. Nothing here knows of matog.
#include <cooperative_groups.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <vector>

namespace cg = cooperative_groups;

#define TILE 128
#define BODIES_PER_THREAD 1

struct Physics {
    float softening, dt;
};
__constant__ Physics physics;

struct Body {
    float3 pos;
    float mass;
    float3 vel;

    // Where it is and what it weighs, which is all that other bodies need.
    __device__ float4 source() const { return make_float4(pos.x, pos.y, pos.z, mass); }
};

__device__ void attract(float3& pull, float3 own, float4 other) {
    float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
    float inverse = rsqrtf(x * x + y * y + z * z + physics.softening);
    float weight = other.w * inverse * inverse * inverse;
    pull.x += x * weight, pull.y += y * weight, pull.z += z * weight;
}

extern "C" __global__ void __launch_bounds__(TILE) accelerate(Body* bodies, int n) {
    extern __shared__ float4 tile[];
    cg::thread_block block = cg::this_thread_block();
    const int first = blockIdx.x * TILE * BODIES_PER_THREAD + threadIdx.x;
    float3 own[BODIES_PER_THREAD];
    float3 pull[BODIES_PER_THREAD] = {};
    for (int k = 0; k < BODIES_PER_THREAD; ++k) own[k] = bodies[min(first + k * TILE, n - 1)].pos;
    for (int start = 0; start < n; start += TILE) {
        int j = start + threadIdx.x;
        tile[threadIdx.x] = j < n ? bodies[j].source() : make_float4(0, 0, 0, 0);
        block.sync();
        for (int j = 0; j < TILE; ++j)
            for (int k = 0; k < BODIES_PER_THREAD; ++k) attract(pull[k], own[k], tile[j]);
        block.sync();
    }
    for (int k = 0, i = first; k < BODIES_PER_THREAD && i < n; ++k, i += TILE) {
        bodies[i].vel.x += pull[k].x * physics.dt;
        bodies[i].vel.y += pull[k].y * physics.dt;
        bodies[i].vel.z += pull[k].z * physics.dt;
    }
}

extern "C" __global__ void advance(Body* bodies, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Body* body = bodies + i;
    body->pos.x += body->vel.x * physics.dt;
    body->pos.y += body->vel.y * physics.dt;
    body->pos.z += body->vel.z * physics.dt;
}

int main() {
    const int n = 2048;
    const Physics values{0.01f, 0.01f};
    std::vector<Body> start(n);
    for (int i = 0; i < n; ++i) start[i] = {{float(i % 16), float(i / 16 % 16), float(i / 256)}, 1, {}};

    Body* bodies;
    cudaMalloc(&bodies, n * sizeof(Body));
    cudaMemcpy(bodies, start.data(), n * sizeof(Body), cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(physics, &values, sizeof values);
    for (int step = 0; step < 4; ++step) {
        accelerate<<<n / (TILE * BODIES_PER_THREAD), TILE, TILE * sizeof(float4)>>>(bodies, n);
        advance<<<n / 256, 256>>>(bodies, n);
    }
    cudaMemcpy(start.data(), bodies, n * sizeof(Body), cudaMemcpyDeviceToHost);
    std::printf("the first body is at x = %g\n", start[0].pos.x);
}
