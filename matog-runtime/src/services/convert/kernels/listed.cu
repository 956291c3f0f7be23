// Copies or compares a range of elements between any two layouts of any type, which a list of leaves describes. It is
// slower than a kernel that is made for the pair, but is compiled only once. A thread takes RUN elements.
#include "generated.h"

// Its loops gain nothing from the passes that would triple the time to compile it.
#if defined(__GNUC__) && !defined(__clang__) && RUN > 1
#pragma GCC optimize("no-tree-vectorize", "no-unswitch-loops", "no-peel-loops", "no-split-loops", "no-version-loops-for-strides")
#endif

using Word = unsigned long long;

struct Side {
    Word capacity, stride[4], first;
    // The logarithms of a brick's sides, and of the steps within it, are a hexadecimal digit each.
    Word is_row_major, offset, sides, steps;
};

struct Job {
    Side to, from;
    Word extent[4], rank, count, leaves;
    // Whether to compare, and then for each kind of float how many of its steps two values may be apart.
    Word compares, tolerance[4];
};

// A leaf of slot 0 is at `prefix * capacity + offset`. A tile has `mask + 1` slots.
struct Place {
    Word prefix, offset, mask, stride;
};

struct Leaf {
    Place to, from;
    // An integer has a mantissa of no bits. `kind` picks a float's tolerance.
    Word size, mantissa, kind;
};

MATOG_INLINE Word slot_at(const Side& side, const Job& job, Word position) {
    if (side.is_row_major) return position;
    Word slot = side.offset;
    for (int d = int(job.rank) - 1; d >= 0; --d) {
        const Word i = d == 0 ? position : position % job.extent[d];
        if (d > 0) position /= job.extent[d];
        const int bits = side.sides >> 4 * d & 15;
        slot += (i >> bits) * side.stride[d] + ((i & (1u << bits) - 1) << (side.steps >> 4 * d & 15));
    }
    return slot;
}

// Whether two floats are normal, have one sign, and are at most this many steps apart.
MATOG_INLINE bool are_close(Word a, Word b, const Leaf& leaf, Word steps) {
    const Word exponents = (Word(1) << 8 * leaf.size - 1 - leaf.mantissa) - 1;
    const Word of_a = a >> leaf.mantissa & exponents, of_b = b >> leaf.mantissa & exponents;
    const bool are_normal = of_a != 0 && of_a != exponents && of_b != 0 && of_b != exponents;
    return leaf.mantissa != 0 && are_normal && (a < b ? b - a : a - b) <= steps;
}

template <class T>
MATOG_INLINE void take_leaf(char* to, const char* from, const Leaf leaf, const Job& job, const Word* to_slots,
                            const Word* from_slots, int count, unsigned* differs) {
    to += leaf.to.prefix * job.to.capacity + leaf.to.offset;
    from += leaf.from.prefix * job.from.capacity + leaf.from.offset;
    const bool compares = job.compares;
    const auto take = [&](Word to_offset, Word from_offset) {
        T& own = *reinterpret_cast<T*>(to + to_offset);
        const T other = *reinterpret_cast<const T*>(from + from_offset);
        if (!compares) own = other;
        else if (own != other && !are_close(own, other, leaf, job.tolerance[leaf.kind])) *differs = 1;
    };
    if ((leaf.to.mask | leaf.from.mask) == 0) {
        for (int i = 0; i < count; ++i) take(to_slots[i] * leaf.to.stride, from_slots[i] * leaf.from.stride);
        return;
    }
    for (int i = 0; i < count; ++i) {
        const Word to_lane = to_slots[i] & leaf.to.mask, from_lane = from_slots[i] & leaf.from.mask;
        take((to_slots[i] - to_lane) * leaf.to.stride + to_lane * sizeof(T),
             (from_slots[i] - from_lane) * leaf.from.stride + from_lane * sizeof(T));
    }
}

MATOG_INLINE void listed(char* to, const char* from, const Leaf* leaves, unsigned* differs, const Job& job) {
    const Word first = Word(matog::index()) * RUN;
    if (first >= job.count) return;
    const int count = job.count - first < RUN ? int(job.count - first) : RUN;
    Word to_slots[RUN], from_slots[RUN];
    for (int i = 0; i < count; ++i) {
        to_slots[i] = slot_at(job.to, job, job.to.first + first + i);
        from_slots[i] = slot_at(job.from, job, job.from.first + first + i);
    }
    for (Word number = 0; number < job.leaves; ++number) {
        const Leaf leaf = leaves[number];
        if (leaf.size == 1) take_leaf<unsigned char>(to, from, leaf, job, to_slots, from_slots, count, differs);
        else if (leaf.size == 2) take_leaf<unsigned short>(to, from, leaf, job, to_slots, from_slots, count, differs);
        else if (leaf.size == 4) take_leaf<unsigned>(to, from, leaf, job, to_slots, from_slots, count, differs);
        else take_leaf<Word>(to, from, leaf, job, to_slots, from_slots, count, differs);
    }
}

MATOG_ENTRY MATOG_BOUNDS(256) matog_entry(char* to, const char* from, const Leaf* leaves, unsigned* differs, Job job) {
    MATOG_EACH_THREAD(listed(to, from, leaves, differs, job));
}
MATOG_EXPORT_ENTRY
