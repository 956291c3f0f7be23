// One pass: each thread adds up FAN numbers. On a GPU, neighbouring threads read neighbouring ones.
__global__ void pass(const unsigned* in, unsigned* out, unsigned count, unsigned sums) {
    auto i = matog::index();
    if (i >= sums) return;
    unsigned sum = 0;
#pragma unroll
    for (int k = 0; k < FAN; ++k) sum += i + 1ll * k * sums < count ? in[i + 1ll * k * sums] : 0;
    out[i] = sum;
}
