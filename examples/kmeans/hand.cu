#include "hand.h"

template <int Count> struct RECORD(DIMENSIONS < 4 ? 4 * DIMENSIONS : 16) Points {
    float at[DIMENSIONS] COLUMN(Count);
};

__global__ void assign(matog::Array<Point<DIMENSIONS>> auto points_, matog::Array<Point<DIMENSIONS>> auto centres_, int* labels) {
    const Points<COUNT / DIMENSIONS>* __restrict__ points = RAW(points_);
    const Points<CLUSTERS>* __restrict__ centres = RAW(centres_);
    if (matog::index() >= points_.size()) return;
    float point[DIMENSIONS], least = 3e38f;
#pragma unroll
    for (int d = 0; d < DIMENSIONS; ++d) point[d] = OWN(points, at[d]);
    int label = 0;
    for (int c = 0; c < CLUSTERS; ++c) {
        float squared = 0;
#pragma unroll
        for (int d = 0; d < DIMENSIONS; ++d) squared += (point[d] - AT(centres, c, at[d])) * (point[d] - AT(centres, c, at[d]));
        label = squared < least ? c : label;
        least = squared < least ? squared : least;
    }
    labels[matog::index()] = label;
}
