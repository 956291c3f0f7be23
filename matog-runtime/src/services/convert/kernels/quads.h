// Moves four elements at a time in vectors. A compiler that is given single leaves moves them one by one, or shuffles
// across a whole wide register, and either takes longer than the memory does.
#pragma once
#include "common.h"

// One 4-byte leaf of four elements, or four such leaves of one element.
typedef unsigned Quad __attribute__((vector_size(16), aligned(4)));

MATOG_INLINE void transpose(Quad& a, Quad& b, Quad& c, Quad& d) {
    const Quad ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5), ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
    const Quad cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5), cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
    a = __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5), b = __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7);
    c = __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5), d = __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7);
}

// Four slots at equal distances. If they are neighbours, they lie in one tile.
struct Four {
    Buffer buffer;
    Slot first;
    Index step;

    template <class G, class T> MATOG_INLINE T& leaf(int offset, int element) const {
        if (G::width > 1 && step == 1) return G::template leaf<T>(buffer, offset, first, element);
        return G::template leaf<T>(buffer, offset, first + element * step, 0);
    }
};

// A leaf of four elements.
template <class T> struct Leaves {
    typedef T Vector __attribute__((vector_size(4 * sizeof(T)), aligned(1)));
    template <class G> static constexpr bool is_column = G::width > 1 || G::stride == sizeof(T);

    template <class G> static MATOG_INLINE void load(Vector& values, const Four& from, int offset) {
        auto at = [&](int element) -> T& { return from.leaf<G, T>(offset, element); };
        if (is_column<G> && from.step == 1) values = *(Vector*)&at(0);
        else values = Vector{at(0), at(1), at(2), at(3)};
    }

    template <class G> static MATOG_INLINE void store(const Vector& values, const Four& to, int offset) {
        if (is_column<G>) *(Vector*)&to.leaf<G, T>(offset, 0) = values;
        else for (int element = 0; element < 4; ++element) to.leaf<G, T>(offset, element) = values[element];
    }
};

// The destination's slots are neighbours. A quad is four 4-byte leaves that follow each other in a record.
MATOG_INLINE void move_four(const Four& to, const Four& from) {
#define DECLARE(n, T, ...) Leaves<T>::Vector leaf##n;
#define LOAD_LEAF(n, T, G, offset) Leaves<T>::load<G>(leaf##n, from, offset);
#define STORE_LEAF(n, T, G, offset) Leaves<T>::store<G>(leaf##n, to, offset);
#define RECORD(side, G, offset, element) *(Quad*)&side.leaf<G, unsigned>(offset, element)
#define LOAD_QUAD(a, b, c, d, G, offset)                                                           \
    {                                                                                              \
        Quad q[] = {RECORD(from, G, offset, 0), RECORD(from, G, offset, 1), RECORD(from, G, offset, 2), \
                    RECORD(from, G, offset, 3)};                                                   \
        transpose(q[0], q[1], q[2], q[3]);                                                         \
        leaf##a = q[0], leaf##b = q[1], leaf##c = q[2], leaf##d = q[3];                            \
    }
#define STORE_QUAD(a, b, c, d, G, offset)                                                \
    {                                                                                    \
        Quad q[] = {leaf##a, leaf##b, leaf##c, leaf##d};                                 \
        transpose(q[0], q[1], q[2], q[3]);                                               \
        for (int element = 0; element < 4; ++element) RECORD(to, G, offset, element) = q[element]; \
    }
    EACH_LEAF(DECLARE)
    EACH_FROM_PART(LOAD_QUAD, LOAD_LEAF)
    EACH_TO_PART(STORE_QUAD, STORE_LEAF)
}
