// Copies a range of elements, one to a thread, between any two layouts.
#include "common.h"

template <bool RowMajor, class S> MATOG_INLINE Slot slot_at(const Side& side, const Job& job, Index position) {
    if constexpr (RowMajor) return position;
    Slot rest = position, slot = S::offset;
    MATOG_UNROLL
    for (int d = RANK - 1; d > 0; --d) {
        slot += S::along(side, d, rest % job.extent[d]);
        rest /= job.extent[d];
    }
    return slot + S::along(side, 0, rest);
}

MATOG_INLINE void direct(Buffer to, Buffer from, const Job& job) {
    Index i = matog::index();
    if (i >= job.count) return;
    move(to, slot_at<TO_ROW_MAJOR, ToSlots>(job.to, job, job.to.first + i),
         from, slot_at<FROM_ROW_MAJOR, FromSlots>(job.from, job, job.from.first + i));
}

CONVERSION(direct)
