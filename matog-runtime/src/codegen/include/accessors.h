// A *view* is what a kernel receives for an array. Indexing it gives a plain reference for a scalar, and a proxy for a
// struct or a fixed array.
#pragma once

#include "matog/proxies.h"

namespace matog {

// ---- Views

#define MATOG_NO_POINTER                                                                                     \
    "a plain pointer cannot address a matog::Array, since its layout is tuned; declare the pointer as auto, " \
    "as in auto q = p + i, or copy the element, as in Particle q = p[i], and use the copy"

// An array from some element on, whose elements have the type U in the kernel. It acts as a pointer does.
template <class Holder, class U> struct View {
    using Map = typename Holder::Map;
    using Element = U;
    using Root = Access<typename Map::Element, 0, Cursor<Holder>, U>;
    using Ref = typename Root::Ref;
    static constexpr int rank = Map::rank;
    static constexpr bool is_contiguous = rank == 1 && !is_composite<typename Map::Element>;

    Holder holder;
    Index start = 0;

    MATOG_INLINE Index extent(int dimension) const { return holder->extent[dimension] - (rank == 1 ? start : 0); }

    MATOG_INLINE Index size() const {
        Index product = 1;
        MATOG_UNROLL
        for (int d = 0; d < rank; ++d) product *= holder->extent[d];
        return product - start;
    }

    MATOG_INLINE Index capacity() const { return size() + holder->spare; }

    // The element at a row-major position.
    template <class I> MATOG_INLINE Ref operator[](I offset) const {
        const Index position = start + Index(offset);
        if constexpr (rank > 1 && Map::row_major) return in_slot({position, 0}, position);
        Index rest = position;
        Index index[rank];
        MATOG_UNROLL
        for (int d = rank - 1; d > 0; --d) {
            index[d] = rest % holder->extent[d];
            rest /= holder->extent[d];
        }
        index[0] = rest;
        return at(index, position);
    }

    template <class... I> MATOG_INLINE Ref operator()(I... index) const {
        static_assert(sizeof...(I) == rank, "give one index for each dimension of the array");
        const Index indices[rank] = {Index(index)...};
        Index position = 0;
        MATOG_UNROLL
        for (int d = 0; d < rank; ++d) position = position * holder->extent[d] + indices[d];
        if (rank == 1 || start != 0) return (*this)[position];
        return at(indices, position);
    }

    MATOG_INLINE Ref at(const Index (&index)[rank], Index position) const {
        if constexpr (Map::brick_sides != 0) return in_slot({slot_in_bricks(index), 0}, position);
        Index row = Map::offset;
        MATOG_UNROLL
        for (int d = 0; d < rank; ++d) {
            if (d != Map::innermost) row += index[d] * holder->stride[d];
        }
        Index along = index[Map::innermost];
        if constexpr (Map::ranged) along += holder->first;
        if constexpr (Map::walked) {
            if (is_own_index(along)) return in_slot({row + own_run(), own_lane()}, position);
        }
        if constexpr (Map::adjacent > 1) {
            const Own& own = *holder->own;
            const Index own_run = (row & -Map::adjacent) + own.run;
            return in_slot({row + along, 0, own.is_known && along == own.index, own_run}, position);
        }
        return in_slot({row + along, 0}, position);
    }

    // The map has the logarithms of a brick's sides, and of the steps within it, as a hexadecimal digit each.
    MATOG_INLINE Index slot_in_bricks(const Index (&index)[rank]) const {
        Index slot = Map::offset;
        MATOG_UNROLL
        for (int d = 0; d < rank; ++d) {
            const int side = Map::brick_sides >> 4 * d & 15, step = Map::brick_steps >> 4 * d & 15;
            slot += (index[d] >> side) * holder->stride[d] + ((index[d] & (1 << side) - 1) << step);
        }
        return slot;
    }

    MATOG_INLINE Ref in_slot(Slot slot, Index position) const {
        if constexpr (Map::narrow) slot.run = unsigned(slot.run);
        return Root::ref({holder, slot, 0, position});
    }

    MATOG_INLINE Ref operator*() const { return (*this)[0]; }
    MATOG_INLINE AddressOf<Ref> operator->() const { return {(*this)[0]}; }
    MATOG_INLINE explicit operator bool() const { return holder->s0 != nullptr; }

    MATOG_INLINE View operator+(Index offset) const { return {holder, start + offset}; }
    MATOG_INLINE View operator-(Index offset) const { return {holder, start - offset}; }
    friend MATOG_INLINE View operator+(Index offset, const View& view) { return view + offset; }
    MATOG_INLINE View& operator+=(Index offset) { return start += offset, *this; }
    MATOG_INLINE View& operator-=(Index offset) { return start -= offset, *this; }
    MATOG_INLINE View& operator++() { return *this += 1; }
    MATOG_INLINE View& operator--() { return *this -= 1; }
    MATOG_INLINE View operator++(int) { return {holder, start++}; }
    MATOG_INLINE View operator--(int) { return {holder, start--}; }

    MATOG_INLINE Index operator-(const View& other) const { return start - other.start; }
    MATOG_INLINE bool operator==(const View& other) const { return start == other.start; }
    MATOG_INLINE bool operator==(decltype(nullptr)) const { return holder->s0 == nullptr; }
    MATOG_INLINE bool operator<(const View& other) const { return start < other.start; }
    MATOG_INLINE bool operator>(const View& other) const { return start > other.start; }
    MATOG_INLINE bool operator<=(const View& other) const { return start <= other.start; }
    MATOG_INLINE bool operator>=(const View& other) const { return start >= other.start; }

    template <class H, class V>
        requires(!same<H, Holder>)
    MATOG_INLINE void operator=(const View<H, V>&) {
        static_assert(never<H>, "a pointer into one matog::Array cannot point into another, since each has its own "
                                "layout; give each array a variable of its own, or swap the arguments in Rust");
    }

    // One dimension of scalars is contiguous on every layout.
    template <class P>
        requires(is_contiguous && (Alike<P, U> || VectorOf<P, U>) && (Map::writable || Map::loose || same<const P, P>))
    MATOG_INLINE operator P*() const {
        if constexpr (Map::ranged) {
            if constexpr (alignof(P) > sizeof(U))
                assert(holder->first * sizeof(U) % alignof(P) == 0 && "a slice must start on a whole vector");
            return reinterpret_cast<P*>(holder->s0 + (holder->first + start) * sizeof(U));
        }
        return reinterpret_cast<P*>(holder->s0 + start * sizeof(U));
    }

    template <class P>
        requires(!is_contiguous)
    MATOG_INLINE operator P*() const {
        static_assert(never<P>, MATOG_NO_POINTER);
        return nullptr;
    }
};

// Stands for an argument while the others are checked against the kernel's signature.
struct Anything {
    template <class U> operator U() const;
};

// An array of T, of the given number of dimensions or of any.
template <class A, class T, int Rank = 0>
concept Array = same<A, Anything> || (Alike<typename A::Element, T> && (Rank == 0 || Rank == A::rank));

// ---- Arrays in shared memory

// Generated for each declaration in the source.
template <int Site, class T> struct SharedMap;

// The base of the map of a type that is stored whole: a scalar, or one of C++'s own.
template <class T, int Rank> struct Whole : Frame<T, Rank> {
    static_assert(!is_composite<T>, "make a fixed array a dimension of the matog::Shared");
    static constexpr int element_bytes = sizeof(T);
    char* s0;
    MATOG_INLINE Place place(Column<0>, Slot slot, int) const { return locate<1>(s0, slot, sizeof(T), 0, sizeof(T)); }
};

// `matog::Shared<T, ..>`, after its declaration has been given a number.
template <int Site, class T, Index... Extents> struct SharedAt {
    using Map = SharedMap<Site, T>;
    using Element = T;
    static constexpr int rank = sizeof...(Extents);
    static_assert(rank == Map::rank, "write out each extent of a matog::Shared");
    static_assert(((Extents > 0) && ...), "the extents of a matog::Shared must be positive");

    using Shape = Frame<typename Map::Element, rank>;

    static constexpr MATOG_INLINE Shape frame() {
        Shape frame{1, 0, {Extents...}, {}};
        MATOG_UNROLL
        for (int depth = 0; depth < rank; ++depth) {
            int d = Map::inside_out >> 4 * depth & 15;
            Index extent = frame.extent[d];
            if (depth == 0) extent = (extent + Map::align - 1) / Map::align * Map::align + Map::skew;
            frame.stride[d] = frame.capacity;
            frame.capacity *= extent;
        }
        frame.capacity = (frame.capacity + Map::granule - 1) / Map::granule * Map::granule;
        return frame;
    }

    alignas(alignof(T) > 16 ? alignof(T) : 16) char bytes[frame().capacity * Map::element_bytes];

    SharedAt() = default;
    // A helper takes `tile.view()` or a reference; a copy would be private to one thread.
    SharedAt(const SharedAt&) = delete;

    using Elements = T[(Extents * ...)];
    MATOG_STANDS_FOR(Elements, void)
    MATOG_INLINE AddressOf<SharedAt&> operator&() { return {*this}; }

    // Filling all of it with one byte means the same on every layout.
    friend MATOG_INLINE void memset(AddressOf<SharedAt&> whole, int byte, size_t size) {
        assert(size == sizeof(Elements) && "memset can only fill the whole of a matog::Shared");
        for (char& each : whole.target.bytes) each = byte;
    }

    MATOG_INLINE View<Owned<Map>, T> view() {
        View<Owned<Map>, T> view;
        static_cast<Shape&>(view.holder.map) = frame();
        view.holder.map.s0 = bytes;
        return view;
    }
    MATOG_INLINE decltype(auto) operator[](Index position) { return view()[position]; }
    template <class... I> MATOG_INLINE decltype(auto) operator()(I... i) { return view()(i...); }
    static constexpr MATOG_INLINE Index extent(int dimension) { return frame().extent[dimension]; }
    static constexpr MATOG_INLINE Index size() { return (Extents * ...); }
};

// ---- Whole elements

template <class R> struct ValueOf { using Type = Plain<R>; };
template <IsProxy R> struct ValueOf<R> { using Type = typename Plain<R>::matog_type; };

template <class R> MATOG_INLINE void read(const R& element, typename ValueOf<R>::Type& value) {
    if constexpr (IsProxy<R>) element.matog_read(value);
    else value = element;
}

// A copy of an element, named or not.
template <class R> MATOG_INLINE typename ValueOf<R>::Type load(const R& element) {
    Blank<typename ValueOf<R>::Type> blank;
    matog::read(element, blank.value);
    return blank.value;
}

// Overwrites an element, named or not.
template <class R> MATOG_INLINE void store(R&& element, const typename ValueOf<R>::Type& value) {
    if constexpr (IsProxy<R>) element.matog_write(value);
    else element = value;
}

// The proxy of a whole element, of an array whose map can exchange two.
template <class R>
concept Exchangeable = IsProxy<R> && requires(R& element) {
    element.matog_at.holder->exchange(Slot(), Slot());
    requires same<typename R::matog_rust, typename decltype(element.matog_at)::Map::Element>;
    requires decltype(element.matog_at)::Map::writable;
};

// Exchanges two elements or fields, of one array or of two.
template <class A, class B> MATOG_INLINE void swap(A&& a, B&& b) {
    if constexpr (same<Plain<A>, Plain<B>> && Exchangeable<Plain<A>>) {
        a.matog_at.holder->exchange(a.matog_at.slot, b.matog_at.slot);
    } else {
        Blank<typename ValueOf<A>::Type> first, second;
        matog::read(a, first.value);
        matog::read(b, second.value);
        matog::store(a, second.value);
        matog::store(b, first.value);
    }
}

MATOG_INLINE Index index_y() { return Index(blockIdx.y) * blockDim.y + threadIdx.y; }
MATOG_INLINE Index index_z() { return Index(blockIdx.z) * blockDim.z + threadIdx.z; }

}  // namespace matog
