// A *map* is generated for each array: it holds the array's pointers and sizes, and says where a leaf is. This is the
// part that is the same for every struct and layout.
#pragma once

#include "matog/types.h"
#include "matog/guards.h"

namespace matog {

// What the runtime reads of a variable: the size of its scalar or struct, its own size, and the number of its scalar
// as `Scalar::ALL` counts them. An address would be wrong in another module, so a variable that holds one has no size.
template <class T, class S = typename Parts<T>::Scalar,
          int Number = position_of<S, bool, signed char, unsigned char, short, unsigned short, int, unsigned, long long,
                                   unsigned long long, float, double>>
constexpr unsigned long long facts = is_pointer<S> ? 0 : (unsigned long long)sizeof(S) << 44 | sizeof(T) << 8 | (Number < 11 ? Number : 255);
#define MATOG_SYMBOL(name) MATOG_GLOBAL unsigned long long matog_facts_##name = matog::facts<decltype(name)>;

// ---- Where a leaf is

// An element's position in every group is `run + lane`, and the two lie in one tile. The host
// keeps them apart so that its compiler sees neighbouring threads use neighbouring addresses.
struct Slot {
    Index run;
    int lane;
    // On a GPU whose threads take adjacent elements: whether it is the thread's own, and if so the first of their slots.
    bool is_own = false;
    Index own_run = 0;
};

// The element that such a thread is at, which is `run + lane` too.
struct Own {
    bool is_known;
    Index index, run;
    int lane;
};

// The leaves that differ only in array indices.
template <int N> struct Column {};

// A leaf is at `record + offset`, and `record` is a multiple of `alignment`. The next slot's is `step` bytes on.
struct Place {
    char* record;
    int offset;
    int alignment;
    int step;
};

template <int Width>
MATOG_INLINE Place locate(char* group, Slot slot, int stride, int offset, int size) {
    if constexpr (Width == 1) {
        return {group + (slot.run + slot.lane) * stride, offset, stride & -stride, stride};
    } else {
        unsigned long long run = slot.run;
        char* tile = group + run / Width * (Width * stride);
        return {tile + (Index(run % Width) + slot.lane) * size, offset * Width, size, size};
    }
}

// Exchanges the same `Size` bytes of two slots.
template <int Width, int Size> MATOG_INLINE void exchange(char* group, Slot a, Slot b, int stride, int offset) {
    const Place first = locate<Width>(group, a, stride, offset, Size), second = locate<Width>(group, b, stride, offset, Size);
    char from_first[Size], from_second[Size];
    memcpy(from_first, first.record + first.offset, Size);
    memcpy(from_second, second.record + second.offset, Size);
    memcpy(first.record + first.offset, from_second, Size);
    memcpy(second.record + second.offset, from_first, Size);
}

// The base of every map.
template <class T, int Rank> struct Frame {
    using Element = T;
    static constexpr int rank = Rank;
    Index capacity;  // slots in each group
    Index gap;       // bytes between groups
    Index extent[Rank];
    Index stride[Rank];
    Index spare;  // room beyond the last element
    static constexpr bool loose = false, ranged = false;
    static constexpr int adjacent = 1;  // with more, the map has `const Own* own`, and its rows start at multiples
};

struct Range {
    Index start, end;
};

// The map of an argument that shows only a range of its array, or allows other access to it. A loose one
// binds to a pointer that lacks `const`.
template <class M, bool Writable, bool Loose, bool Ranged> struct Part : M {
    static constexpr bool writable = Writable, loose = Loose, ranged = Ranged, walked = M::walked && !Ranged;
    static constexpr int adjacent = Ranged ? 1 : M::adjacent;
    Index first;
    MATOG_INLINE Part(const M& whole, Range range) : M(whole), first(range.start) {
        if constexpr (Ranged) this->extent[0] = range.end - range.start, this->spare = 0;
    }
};

// Two ways to hold a map. One with many pointers stays in the entry, which outlives every view.
template <class M> struct Borrowed {
    using Map = M;
    const M* map;
    MATOG_INLINE const M* operator->() const { return map; }
};
template <class M> struct Owned {
    using Map = M;
    M map;
    MATOG_INLINE const M* operator->() const { return &map; }
};

// One element, and the row-major position `k` within the array fields entered so far.
template <class H> struct Cursor {
    using Holder = H;
    using Map = typename Holder::Map;
    Holder holder;
    Slot slot;
    int k;
    Index position;  // of the element, in row-major order
    MATOG_INLINE Cursor enter(int len, int i) const { return {holder, slot, k * len + i, position}; }
};

template <class Holder, class T> struct View;

}  // namespace matog
