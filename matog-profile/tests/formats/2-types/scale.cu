__global__ void scale(float* x) { INDEX i = threadIdx.x; x[i] *= 2; }
