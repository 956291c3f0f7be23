// The part of the accessors that is the same for every struct and layout.
//
// A *map* is generated for each array: it holds the array's pointers and sizes, and says where a
// leaf is. A *view* is what a kernel receives. Indexing it gives a plain reference for a scalar,
// and a *proxy* for a struct or a fixed array.
#pragma once

namespace matog {

using Index = long long;

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class... A> constexpr bool never = false;

template <bool First, class A, class B> struct Choice { using Type = A; };
template <class A, class B> struct Choice<false, A, B> { using Type = B; };

template <class T> struct Bare { using Type = T; };
template <class T> struct Bare<const T> : Bare<T> {};
template <class T> struct Bare<T&> : Bare<T> {};
template <class T> struct Bare<T&&> : Bare<T> {};
template <class T> using Plain = typename Bare<T>::Type;

}  // namespace matog

#include "matog/guards.h"

namespace matog {

// `long` and `long long` are two types, but one kind, width and signedness.
template <class T> struct Spelling { using Type = T; };
template <> struct Spelling<char> { using Type = signed char; };
template <> struct Spelling<long> { using Type = long long; };
template <> struct Spelling<unsigned long> { using Type = unsigned long long; };
template <class A, class B>
concept Alike = same<typename Spelling<Plain<A>>::Type, typename Spelling<Plain<B>>::Type>;

// Specialised as true for each derived struct.
template <class T> constexpr bool is_composite = false;
template <class T, size_t Len> constexpr bool is_composite<T[Len]> = true;

// The scalar that a type consists of, and how many of them one of CUDA's vector types has.
template <class T> struct Parts { using Scalar = T; static constexpr int lanes = 0; };
template <class T, size_t Len> struct Parts<T[Len]> { using Scalar = typename Parts<T>::Scalar; static constexpr int lanes = 0; };
#define MATOG_LANES(V, T, n) template <> struct Parts<V##n> { using Scalar = T; static constexpr int lanes = n; };
#define MATOG_PARTS(V, T) MATOG_LANES(V, T, 1) MATOG_LANES(V, T, 2) MATOG_LANES(V, T, 3) MATOG_LANES(V, T, 4)
MATOG_PARTS(char, signed char) MATOG_PARTS(uchar, unsigned char) MATOG_PARTS(short, short)
MATOG_PARTS(ushort, unsigned short) MATOG_PARTS(int, int) MATOG_PARTS(uint, unsigned) MATOG_PARTS(long, long)
MATOG_PARTS(ulong, unsigned long) MATOG_PARTS(longlong, long long) MATOG_PARTS(ulonglong, unsigned long long)
MATOG_PARTS(float, float) MATOG_PARTS(double, double)
#undef MATOG_PARTS
#undef MATOG_LANES
template <class V, class T>
concept VectorOf = Parts<Plain<V>>::lanes > 0 && Alike<typename Parts<Plain<V>>::Scalar, T>;

// What the runtime reads of a variable: the size of its scalar or struct, its own size, and the number of its scalar
// as `Scalar::ALL` counts them. An address would be wrong in another module, so a variable that holds one has no size.
template <class T> constexpr bool is_pointer = false;
template <class T> constexpr bool is_pointer<T*> = true;
template <class T, class... Known> constexpr int position_of = 0;
template <class T, class First, class... Rest>
constexpr int position_of<T, First, Rest...> = Alike<T, First> ? 0 : 1 + position_of<T, Rest...>;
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
};

// The leaves that differ only in array indices.
template <int N> struct Column {};

// A leaf is at `record + offset`, and `record` is a multiple of `alignment`.
struct Place {
    char* record;
    int offset;
    int alignment;
};

template <int Width>
MATOG_INLINE Place locate(char* group, Slot slot, int stride, int offset, int size) {
    if constexpr (Width == 1) {
        return {group + (slot.run + slot.lane) * stride, offset, stride & -stride};
    } else {
        unsigned long long run = slot.run;
        char* tile = group + run / Width * (Width * stride);
        return {tile + (Index(run % Width) + slot.lane) * size, offset * Width, size};
    }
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
};

struct Range {
    Index start, end;
};

// The map of an argument that shows only a range of its array, or allows other access to it. A loose one
// binds to a pointer that lacks `const`.
template <class M, bool Writable, bool Loose, bool Ranged> struct Part : M {
    static constexpr bool writable = Writable, loose = Loose, ranged = Ranged, walked = M::walked && !Ranged;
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
template <class Holder> struct Cursor {
    using Map = typename Holder::Map;
    Holder holder;
    Slot slot;
    int k;
    MATOG_INLINE Cursor enter(int len, int i) const { return {holder, slot, k * len + i}; }
};

// ---- Reaching a part of an element, of type T, whose first column is N

template <class T, int N, class C> struct Access {
    using Ref = typename Choice<C::Map::writable, T, const T>::Type&;

    static MATOG_INLINE Ref ref(const C& at) {
        Place place = at.holder->place(Column<N>(), at.slot, at.k);
        return *reinterpret_cast<T*>(place.record + place.offset);
    }

    static MATOG_INLINE void load(const C& at, T& value) {
        if constexpr (C::Map::cached) {
            // The loads for the leaves of one vector merge.
            Place place = at.holder->place(Column<N>(), at.slot, at.k);
            if (place.alignment >= 16) return load_within<uint4>(place, value);
            if (place.alignment == 8) return load_within<uint2>(place, value);
            if (place.alignment == 4) return load_within<unsigned>(place, value);
        }
        value = ref(at);
    }

    template <class Vector> static MATOG_INLINE void load_within(Place place, T& value) {
        Vector vector = load_cached(reinterpret_cast<const Vector*>(place.record) + place.offset / sizeof(Vector));
        memcpy(&value, reinterpret_cast<char*>(&vector) + place.offset % sizeof(Vector), sizeof(T));
    }

    static MATOG_INLINE void store(const C& at, const T& value) { ref(at) = value; }
};

template <class T> struct Returnable { using Type = T; };
template <class T, size_t Len> struct Returnable<T[Len]> { struct Type {}; };

template <class R> concept IsProxy = requires { typename Plain<R>::matog_type; };

// The base of every proxy. Only an unnamed proxy can be read or assigned whole: otherwise
// `auto t = p[0]; p[0] = p[1]; p[1] = t;` would compile and lose a record.
template <class T, int N, class C> struct matog_proxy {
    using matog_type = T;
    using matog_value = typename Returnable<T>::Type;
    MATOG_STANDS_FOR(T)
    C matog_at;

    MATOG_INLINE explicit matog_proxy(const C& at) : matog_at(at) {}
    matog_proxy(const matog_proxy&) = default;
    void operator=(const matog_proxy&) = delete;

    MATOG_INLINE void matog_read(T& value) const { Access<T, N, C>::load(matog_at, value); }

    MATOG_INLINE void matog_write(const T& value) const {
        static_assert(C::Map::writable, "this array is read-only; pass it as &mut to write it");
        if constexpr (C::Map::writable) Access<T, N, C>::store(matog_at, value);
    }

    MATOG_INLINE operator matog_value() const&& {
        T value;
        matog_read(value);
        return value;
    }

    MATOG_INLINE operator matog_value() const& {
        static_assert(never<C>, MATOG_NAMED_PROXY);
        return {};
    }

    MATOG_INLINE void operator=(const T& value) && { matog_write(value); }

    template <IsProxy R>
        requires same<typename Plain<R>::matog_type, T>
    MATOG_INLINE void operator=(R&& other) && {
        static_assert(same<R, Plain<R>>, MATOG_NAMED_PROXY);
        T value;
        other.matog_read(value);
        matog_write(value);
    }

    template <class R> MATOG_INLINE void operator=(R&&) & {
        static_assert(never<R>, MATOG_NAMED_PROXY);
    }
};

// The members of every class that derives from `matog_base`, a `matog_proxy`. Its own copy assignment keeps the
// compiler from adding a move assignment, which `p[i] = p[j]` would choose. It also makes the class not trivially
// copyable, so that `bit_cast` refuses it.
#define MATOG_PROXY_MEMBERS(Self, C)                                                                  \
    using matog_base::operator=;                                                                      \
    MATOG_INLINE void operator=(const Self&) & { static_assert(matog::never<C>, MATOG_NAMED_PROXY); } \
    MATOG_INLINE matog::AddressOf<Self> operator&() const { return {*this}; }

template <class T, size_t Len, int N, class C> struct Access<T[Len], N, C> {
    using Inner = Access<T, N, C>;

    struct Ref : matog_proxy<T[Len], N, C> {
        using matog_base = matog_proxy<T[Len], N, C>;
        MATOG_PROXY_MEMBERS(Ref, C)
        MATOG_INLINE typename Inner::Ref operator[](Index i) const {
            return Inner::ref(this->matog_at.enter(Len, int(i)));
        }
        static constexpr Index size() { return Len; }
    };

    static MATOG_INLINE Ref ref(const C& at) { return {matog_proxy<T[Len], N, C>(at)}; }

    static MATOG_INLINE void load(const C& at, T (&value)[Len]) {
        MATOG_UNROLL
        for (int i = 0; i < int(Len); ++i) Inner::load(at.enter(Len, i), value[i]);
    }

    static MATOG_INLINE void store(const C& at, const T (&value)[Len]) {
        MATOG_UNROLL
        for (int i = 0; i < int(Len); ++i) Inner::store(at.enter(Len, i), value[i]);
    }
};

// ---- Views

template <class Holder> struct View {
    using Map = typename Holder::Map;
    using Element = typename Map::Element;
    using Root = Access<Element, 0, Cursor<Holder>>;
    using Ref = typename Root::Ref;
    static constexpr int rank = Map::rank;

    Holder holder;

    MATOG_INLINE Index extent(int dimension) const { return holder->extent[dimension]; }

    MATOG_INLINE Index size() const {
        Index product = 1;
        MATOG_UNROLL
        for (int d = 0; d < rank; ++d) product *= extent(d);
        return product;
    }

    MATOG_INLINE Index capacity() const { return size() + holder->spare; }

    // The element at a row-major position.
    template <class I> MATOG_INLINE Ref operator[](I position) const {
        Index rest = position;
        if constexpr (rank > 1 && Map::row_major) return in_slot({rest, 0});
        Index index[rank];
        MATOG_UNROLL
        for (int d = rank - 1; d > 0; --d) {
            index[d] = rest % extent(d);
            rest /= extent(d);
        }
        index[0] = rest;
        return at(index);
    }

    template <class... I> MATOG_INLINE Ref operator()(I... index) const {
        static_assert(sizeof...(I) == rank, "give one index for each dimension of the array");
        const Index indices[rank] = {Index(index)...};
        return at(indices);
    }

    MATOG_INLINE Ref at(const Index (&index)[rank]) const {
        Index row = 0;
        MATOG_UNROLL
        for (int d = 0; d < rank; ++d) {
            if (d != Map::innermost) row += index[d] * holder->stride[d];
        }
        Index along = index[Map::innermost];
        if constexpr (Map::ranged) along += holder->first;
        if constexpr (Map::walked) {
            if (is_own_index(along)) return in_slot({row + own_run(), own_lane()});
        }
        return in_slot({row + along, 0});
    }

    MATOG_INLINE Ref in_slot(Slot slot) const {
        if constexpr (Map::narrow) slot.run = unsigned(slot.run);
        return Root::ref({holder, slot, 0});
    }

    // One dimension of scalars is contiguous on every layout.
    template <class U>
        requires(rank == 1 && !is_composite<Element> && (Alike<U, Element> || VectorOf<U, Element>) &&
                 (Map::writable || Map::loose || same<const U, U>))
    MATOG_INLINE operator U*() const {
        if constexpr (Map::ranged) {
            if constexpr (alignof(U) > sizeof(Element))
                assert(holder->first * sizeof(Element) % alignof(U) == 0 && "a slice must start on a whole vector");
            return reinterpret_cast<U*>(holder->s0 + holder->first * sizeof(Element));
        }
        return reinterpret_cast<U*>(holder->s0);
    }
};

// A short array by value, which is the vector type of that many scalars.
template <class T, int Len> struct Lanes {
    T lanes[Len];
    template <VectorOf<T> V>
        requires(Parts<V>::lanes == Len)
    MATOG_INLINE operator V() const {
        V vector;
        memcpy(&vector, lanes, sizeof lanes);
        return vector;
    }
};

// Stands for an argument while the others are checked against the kernel's signature.
struct Anything {
    template <class U> operator U() const;
};

// Stands for a value: it converts to its own kind, width and signedness, and to nothing else.
template <class T> struct Exactly {
    template <Alike<T> U> operator U() const;
};

// Stands for a read-only array as if it had been passed to be written.
template <class M> struct Writable : M { static constexpr bool writable = true; };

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

    static constexpr MATOG_INLINE Frame<T, rank> frame() {
        Frame<T, rank> frame{1, 0, {Extents...}, {}};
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
    MATOG_STANDS_FOR(Elements)
    MATOG_INLINE AddressOf<SharedAt&> operator&() { return {*this}; }

    // Filling all of it with one byte means the same on every layout.
    friend MATOG_INLINE void memset(AddressOf<SharedAt&> whole, int byte, size_t size) {
        assert(size == sizeof(Elements) && "memset can only fill the whole of a matog::Shared");
        for (char& each : whole.target.bytes) each = byte;
    }

    MATOG_INLINE View<Owned<Map>> view() {
        View<Owned<Map>> view;
        static_cast<Frame<T, rank>&>(view.holder.map) = frame();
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

template <class R, class T> MATOG_INLINE void read(const R& element, T& value) {
    if constexpr (IsProxy<R>) element.matog_read(value);
    else value = element;
}

// A copy of an element, named or not.
template <class R> MATOG_INLINE typename ValueOf<R>::Type load(const R& element) {
    typename ValueOf<R>::Type value;
    matog::read(element, value);
    return value;
}

// Overwrites an element, named or not.
template <class R> MATOG_INLINE void store(R&& element, const typename ValueOf<R>::Type& value) {
    if constexpr (IsProxy<R>) element.matog_write(value);
    else element = value;
}

// Exchanges two elements or fields, of one array or of two.
template <class A, class B> MATOG_INLINE void swap(A&& a, B&& b) {
    typename ValueOf<A>::Type first, second;
    matog::read(a, first);
    matog::read(b, second);
    matog::store(a, second);
    matog::store(b, first);
}

MATOG_INLINE Index index_y() { return Index(blockIdx.y) * blockDim.y + threadIdx.y; }
MATOG_INLINE Index index_z() { return Index(blockIdx.z) * blockDim.z + threadIdx.z; }

}  // namespace matog
