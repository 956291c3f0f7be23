// Copies a range of elements, one to a thread, between any two layouts.
#include "common.h"

template <bool RowMajor> MATOG_INLINE Slot slot_at(const Side& side, const Job& job, Index position) {
    if constexpr (RowMajor) return position;
    Slot rest = position, slot = 0;
    MATOG_UNROLL
    for (int d = RANK - 1; d > 0; --d) {
        slot += rest % job.extent[d] * side.stride[d];
        rest /= job.extent[d];
    }
    return slot + rest * side.stride[0];
}

MATOG_INLINE void direct(Buffer to, Buffer from, const Job& job) {
    Index i = matog::index();
    if (i >= job.count) return;
    move(to, slot_at<TO_ROW_MAJOR>(job.to, job, job.to.first + i),
         from, slot_at<FROM_ROW_MAJOR>(job.from, job, job.from.first + i));
}

CONVERSION(direct)
