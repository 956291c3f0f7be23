// The directions of D3Q19, and what happens in one cell. Each odd direction's opposite follows it.
#pragma once

__device__ constexpr int along(int q, int axis) {
    constexpr int directions[19][3] = {{0, 0, 0},  {1, 0, 0},  {-1, 0, 0},  {0, 1, 0},  {0, -1, 0},  {0, 0, 1}, {0, 0, -1},
                                       {1, 1, 0},  {-1, -1, 0}, {1, -1, 0}, {-1, 1, 0}, {1, 0, 1},   {-1, 0, -1},
                                       {1, 0, -1}, {-1, 0, 1}, {0, 1, 1},   {0, -1, -1}, {0, 1, -1}, {0, -1, 1}};
    return directions[q][axis];
}

// A wall reflects what arrives. Any other cell relaxes towards its equilibrium, which in the lid is moving.
__device__ void collide(const float (&in)[19], unsigned kind, float (&out)[19]) {
    float density = 0, u[3] = {};
#pragma unroll
    for (int q = 0; q < 19; ++q) {
        density += in[q];
        for (int d = 0; d < 3; ++d) {
            if (along(q, d) != 0) u[d] += along(q, d) * in[q];
        }
    }
    const float inverse = 1 / density;
    for (int d = 0; d < 3; ++d) u[d] = kind == LID ? (d == 0 ? SPEED : 0) : u[d] * inverse;
    const float rest = 1 - 1.5f * (u[0] * u[0] + u[1] * u[1] + u[2] * u[2]);
#pragma unroll
    for (int q = 0; q < 19; ++q) {
        float flow = 0;
        for (int d = 0; d < 3; ++d) {
            if (along(q, d) != 0) flow += along(q, d) * u[d];
        }
        const float weight = q == 0 ? 1.f / 3 : q < 7 ? 1.f / 18 : 1.f / 36;
        const float relaxed = in[q] + OMEGA * (weight * density * (rest + flow * (3 + 4.5f * flow)) - in[q]);
        out[q] = kind == WALL ? in[q == 0 ? 0 : q % 2 ? q + 1 : q - 1] : relaxed;
    }
}
