// plain.cu with derived arrays, whose layouts can be tuned.
__constant__ Physics physics;

__device__ void attract(float3& pull, Place own, Place other) {
    float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
    float inverse = rsqrtf(x * x + y * y + z * z + physics.softening);
    float weight = other.mass * inverse * inverse * inverse;
    pull.x += x * weight, pull.y += y * weight, pull.z += z * weight;
}

__global__ void __launch_bounds__(TILE) accelerate(matog::Array<Place> auto pos, matog::Array<Velocity> auto vel, int n) {
    __shared__ matog::Shared<Place, TILE> tile;
    const int first = blockIdx.x * TILE * BODIES_PER_THREAD + threadIdx.x;
    Place own[BODIES_PER_THREAD];
    float3 pull[BODIES_PER_THREAD] = {};
    for (int k = 0; k < BODIES_PER_THREAD; ++k) own[k] = pos[min(first + k * TILE, n - 1)];
    for (int start = 0; start < n; start += TILE) {
        int j = start + threadIdx.x;
        tile[threadIdx.x] = j < n ? matog::load(pos[j]) : Place{};
        __syncthreads();
        for (int j = 0; j < TILE; ++j)
            for (int k = 0; k < BODIES_PER_THREAD; ++k) attract(pull[k], own[k], tile[j]);
        __syncthreads();
    }
    for (int k = 0, i = first; k < BODIES_PER_THREAD && i < n; ++k, i += TILE) {
        vel[i].x += pull[k].x * physics.dt, vel[i].y += pull[k].y * physics.dt, vel[i].z += pull[k].z * physics.dt;
    }
}

__global__ void advance(matog::Array<Place> auto pos, matog::Array<Velocity> auto vel, int n) {
    auto i = matog::index();
    if (i >= n) return;
    pos[i].x += vel[i].x * physics.dt, pos[i].y += vel[i].y * physics.dt, pos[i].z += vel[i].z * physics.dt;
}
