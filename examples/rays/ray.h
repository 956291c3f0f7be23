// A ray from an eye in front of the unit cube, through a pixel of the cube's face.
#pragma once

struct Ray {
    float origin[3] = {0.5f, 0.5f, -2}, direction[3], inverse[3];
    // To the nearest hit so far, and how squarely that was hit.
    float reach = 1e30f, facing = 0;

    __device__ Ray(int x, int y, int side) : direction{(x + 0.25f) / side - 0.5f, (y + 0.25f) / side - 0.5f, 2} {
        const float length = sqrtf(direction[0] * direction[0] + direction[1] * direction[1] + 4);
        for (int d = 0; d < 3; ++d) direction[d] /= length, inverse[d] = 1 / direction[d];
    }

    __device__ bool enters(const float (&low)[3], const float (&high)[3]) const {
        float in = 0, out = reach;
        for (int d = 0; d < 3; ++d) {
            const float a = (low[d] - origin[d]) * inverse[d], b = (high[d] - origin[d]) * inverse[d];
            const float near = a < b ? a : b, far = a < b ? b : a;
            in = in > near ? in : near, out = out < far ? out : far;
        }
        return in <= out;
    }

    __device__ bool hits(float x, float y, float z, float radius) {
        const float to[3] = {x - origin[0], y - origin[1], z - origin[2]};
        const float along = to[0] * direction[0] + to[1] * direction[1] + to[2] * direction[2];
        float inside = radius * radius;
        for (int d = 0; d < 3; ++d) inside -= (to[d] - along * direction[d]) * (to[d] - along * direction[d]);
        if (inside <= 0 || along - sqrtf(inside) >= reach) return false;
        reach = along - sqrtf(inside), facing = sqrtf(inside) / radius;
        return true;
    }

    __device__ float shade(float red, float green, float blue, float gloss, float glow) const {
        return (0.3f * red + 0.6f * green + 0.1f * blue) * facing + gloss * facing * facing + glow;
    }
};

// The next node that is not below this one, or 0 after the last.
__device__ unsigned after(unsigned node) {
    node = (node + 1) >> (__ffs(node + 1) - 1);
    return node == 1 ? 0 : node;
}
