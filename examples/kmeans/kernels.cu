__global__ void assign(matog::Array<Point<DIMENSIONS>> auto points, matog::Array<Point<DIMENSIONS>> auto centres, int* labels) {
    auto i = matog::index();
    if (i >= points.size()) return;
    const Point<DIMENSIONS> point = points[i];
    float least = 3e38f;
    int label = 0;
    for (int c = 0; c < CLUSTERS; ++c) {
        float squared = 0;
#pragma unroll
        for (int d = 0; d < DIMENSIONS; ++d) squared += (point.at[d] - centres[c].at[d]) * (point.at[d] - centres[c].at[d]);
        label = squared < least ? c : label;
        least = squared < least ? squared : least;
    }
    labels[i] = label;
}
