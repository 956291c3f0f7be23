// The part of the accessors that is the same for every struct and layout.
//
// A *map* is generated for each array: it holds the array's pointers and sizes, and says where a
// leaf is. A *view* is what a kernel receives. Indexing it gives a plain reference for a scalar,
// and a *proxy* for a struct or a fixed array.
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

// ---- Reaching a part of an element, whose first column is N. Its type is T in Rust, and U in the kernel.

template <class T, int N, class C, class U = T> struct Access {
    using Leaf = typename Choice<C::Map::writable, U, const U>::Type;
    using Ref = Leaf&;

    static MATOG_INLINE Ref ref(const C& at) {
        Place place = at.holder->place(Column<N>(), at.slot, at.k);
        return *reinterpret_cast<Leaf*>(place.record + place.offset);
    }

    static MATOG_INLINE void load(const C& at, T& value) {
        if constexpr (C::Map::cached) {
            // The loads for the leaves of one vector merge.
            Place place = at.holder->place(Column<N>(), at.slot, at.k);
            if (place.alignment >= 16) return load_within<uint4>(place, value);
            if (place.alignment == 8) return load_within<uint2>(place, value);
            if (place.alignment == 4) return load_within<unsigned>(place, value);
        }
        value = Access<T, N, C>::ref(at);
    }

    template <class Vector> static MATOG_INLINE void load_within(Place place, T& value) {
        Vector vector = load_cached(reinterpret_cast<const Vector*>(place.record) + place.offset / sizeof(Vector));
        memcpy(&value, reinterpret_cast<char*>(&vector) + place.offset % sizeof(Vector), sizeof(T));
    }

    static MATOG_INLINE void store(const C& at, const T& value) { Access<T, N, C>::ref(at) = value; }
};

template <class T> struct Returnable { using Type = T; };
template <class T, size_t Len> struct Returnable<T[Len]> { struct Type {}; };

template <class R> concept IsProxy = requires { typename Plain<R>::matog_type; };

// The proxy of a struct or a vector that the kernel declares, which may have methods and operators.
template <class R>
concept IsOwnProxy = IsProxy<R> && __is_class(typename Plain<R>::matog_type) &&
                     !same<typename Plain<R>::matog_type, typename Plain<R>::matog_rust>;

// An operand, as a value if it is a proxy.
template <class R> MATOG_INLINE decltype(auto) operand(R&& given) {
    if constexpr (IsProxy<R>) return static_cast<R&&>(given).operator typename Plain<R>::matog_value();
    else return static_cast<R&&>(given);
}

#define MATOG_MUTATING_METHOD                                                                           \
    "on an element of a matog::Array, a method must be const and take these arguments, since it runs on " \
    "a copy; load the element, as in Particle q = p[i], call the method, and assign the fields that it changed"

// A method runs on a loaded copy. Writing that back would race with threads that write other fields.
#define MATOG_METHOD(name)                                                                                    \
    template <class... matog_A> MATOG_INLINE const auto name(matog_A&&... matog_a) const {                    \
        const matog_U matog_copy = static_cast<const matog_P*>(this)->matog_load();                           \
        constexpr bool matog_can = requires { matog_copy.name(static_cast<matog_A&&>(matog_a)...); };         \
        static_assert(matog_can, MATOG_MUTATING_METHOD);                                                      \
        if constexpr (matog_can) {                                                                            \
            static_assert(!matog::is_pointer<decltype(matog_copy.name(static_cast<matog_A&&>(matog_a)...))>,  \
                          MATOG_NO_BYTES);                                                                    \
            return matog_copy.name(static_cast<matog_A&&>(matog_a)...);                                       \
        }                                                                                                     \
    }

template <class matog_P, class matog_U> struct matog_methods {
    MATOG_METHODS
};

// `p[i].pos += v` loads a vector, changes it and stores it, as it would in plain C++.
#define MATOG_COMPOUND(op)                                                        \
    template <class B, class V = matog_vector>                                    \
        requires requires(V& v, B&& b) { v op operand(static_cast<B&&>(b)); }     \
    MATOG_INLINE void operator op(B&& other) && {                                 \
        V value = static_cast<matog_proxy&&>(*this);                              \
        value op operand(static_cast<B&&>(other));                                \
        static_cast<matog_proxy&&>(*this) = value;                                \
    }

// The type that a compound assignment to a part works on, if that part is a vector.
template <class T, class U> struct Compounded { using Type = void; };
template <class T, class U> requires(Lanewise<T>::lanes > 0 && __is_class(U) && !same<T, U>)
struct Compounded<T, U> { using Type = U; };
template <class S, size_t Len> requires requires { typename VectorType<S, Len>::Type; }
struct Compounded<S[Len], S[Len]> : VectorType<S, Len> {};

// The base of every proxy. Only an unnamed proxy can be read or assigned whole: otherwise
// `auto t = p[0]; p[0] = p[1]; p[1] = t;` would compile and lose a record.
template <class T, int N, class C, class U> struct matog_proxy : matog_methods<matog_proxy<T, N, C, U>, U> {
    using matog_type = U;
    using matog_rust = T;
    using matog_value = typename Returnable<U>::Type;
    using matog_vector = typename Compounded<T, U>::Type;
    MATOG_STANDS_FOR(U, T)
    C matog_at;

    MATOG_INLINE explicit matog_proxy(const C& at) : matog_at(at) {}
    matog_proxy(const matog_proxy&) = default;
    void operator=(const matog_proxy&) = delete;

    template <class V> MATOG_INLINE void matog_read(V& value) const {
        if constexpr (same<V, T>) {
            Access<T, N, C>::load(matog_at, value);
        } else {
            T own;
            Access<T, N, C>::load(matog_at, own);
            convert<V, T>(value, own);
        }
    }

    template <class V> MATOG_INLINE void matog_write(const V& value) const {
        static_assert(C::Map::writable, "this array is read-only; pass it as &mut to write it");
        if constexpr (C::Map::writable && same<V, T>) {
            Access<T, N, C>::store(matog_at, value);
        } else if constexpr (C::Map::writable) {
            T own;
            convert<T, T>(own, value);
            Access<T, N, C>::store(matog_at, own);
        }
    }

    template <class V = matog_value> MATOG_INLINE V matog_load() const {
        Blank<V> blank;
        matog_read(blank.value);
        return blank.value;
    }

    MATOG_INLINE operator matog_value() const&& { return matog_load(); }

    MATOG_INLINE operator matog_value() const& {
        static_assert(never<C>, MATOG_NAMED_PROXY);
        return matog_load();
    }

    // Where a function has overloads for both a struct and a vector, the struct's own must win.
    template <VectorFor<T> V>
        requires(!same<V, U>)
    MATOG_INLINE explicit(MATOG_EXPLICIT_VECTORS && __is_class(U)) operator V() const&& {
        return matog_load<V>();
    }

    template <VectorFor<T> V>
        requires(!same<V, U>)
    MATOG_INLINE explicit(MATOG_EXPLICIT_VECTORS && __is_class(U)) operator V() const& {
        static_assert(never<V>, MATOG_NAMED_PROXY);
        return {};
    }

    MATOG_INLINE void operator=(const U& value) && { matog_write(value); }

    template <VectorFor<T> V>
        requires(!same<V, U>)
    MATOG_INLINE void operator=(const V& value) && {
        matog_write(value);
    }

    template <IsProxy R>
        requires same<typename Plain<R>::matog_type, U>
    MATOG_INLINE void operator=(R&& other) && {
        static_assert(same<R, Plain<R>>, MATOG_NAMED_PROXY);
        Blank<U> blank;
        other.matog_read(blank.value);
        matog_write(blank.value);
    }

    template <class R> MATOG_INLINE void operator=(R&&) & {
        static_assert(never<R>, MATOG_NAMED_PROXY);
    }

    MATOG_COMPOUND(+=) MATOG_COMPOUND(-=) MATOG_COMPOUND(*=) MATOG_COMPOUND(/=)

    template <class I, class V = U>
        requires(__is_class(V) && requires(const V& value, I index) { value[index]; })
    MATOG_INLINE const auto operator[](I index) const {
        const V copy = matog_load();
        return copy[index];
    }

    // The address of a whole element is a view that starts there.
    template <class Self> static MATOG_INLINE auto matog_address(const Self& self) {
        if constexpr (same<T, typename C::Map::Element>) {
            return View<typename C::Holder, U>{self.matog_at.holder, self.matog_at.position};
        } else {
            return AddressOf<Self>{self};
        }
    }
};

// An operator that is a template or a member would not convert a proxy.
#define MATOG_OPERATOR(op)                                                                                  \
    template <class A, class B>                                                                             \
        requires(IsOwnProxy<A> || IsOwnProxy<B>) &&                                                         \
                requires(A&& a, B&& b) { operand(static_cast<A&&>(a)) op operand(static_cast<B&&>(b)); }    \
    MATOG_INLINE auto operator op(A&& a, B&& b) {                                                           \
        return operand(static_cast<A&&>(a)) op operand(static_cast<B&&>(b));                                \
    }
MATOG_OPERATOR(+) MATOG_OPERATOR(-) MATOG_OPERATOR(*) MATOG_OPERATOR(/) MATOG_OPERATOR(==) MATOG_OPERATOR(!=)
MATOG_OPERATOR(<) MATOG_OPERATOR(>) MATOG_OPERATOR(<=) MATOG_OPERATOR(>=)
template <IsOwnProxy A> MATOG_INLINE auto operator-(A&& a) { return -operand(static_cast<A&&>(a)); }

// The members of every class that derives from `matog_base`, a `matog_proxy`. Its own copy assignment keeps the
// compiler from adding a move assignment, which `p[i] = p[j]` would choose. It also makes the class not trivially
// copyable, so that `bit_cast` refuses it.
#define MATOG_PROXY_MEMBERS(Self, C)                                                                  \
    using matog_base::operator=;                                                                      \
    MATOG_INLINE void operator=(const Self&) & { static_assert(matog::never<C>, MATOG_NAMED_PROXY); } \
    MATOG_INLINE auto operator&() const { return matog_base::matog_address(*this); }

// The members of the proxy of a vector.
template <class Ref, int Count> struct Components {};
template <class Ref> struct Components<Ref, 1> { Ref x; };
template <class Ref> struct Components<Ref, 2> { Ref x, y; };
template <class Ref> struct Components<Ref, 3> { Ref x, y, z; };
template <class Ref> struct Components<Ref, 4> { Ref x, y, z, w; };

template <class U, class T> struct ElementIn { using Type = T; };
template <class U, size_t Len, class T> struct ElementIn<U[Len], T> { using Type = U; };

template <class T, size_t Len, int N, class C, class U> struct Access<T[Len], N, C, U> {
    using Inner = Access<T, N, C, typename ElementIn<U, T>::Type>;
    static constexpr int components = HasComponents<U, T> ? Len : 0;
    using Named = Components<typename Inner::Ref, components>;

    struct Ref : matog_proxy<T[Len], N, C, U>, Named {
        using matog_base = matog_proxy<T[Len], N, C, U>;
        MATOG_PROXY_MEMBERS(Ref, C)
        MATOG_INLINE typename Inner::Ref operator[](Index i) const {
            return Inner::ref(this->matog_at.enter(Len, int(i)));
        }
        static constexpr Index size() { return Len; }
    };

#define MATOG_COMPONENT(name) Inner::ref(at.enter(Len, MATOG_OFFSET(U, name) / sizeof(T)))
    static MATOG_INLINE Named named(const C& at) {
        if constexpr (components == 0) return {};
        else if constexpr (components == 1) return {MATOG_COMPONENT(x)};
        else if constexpr (components == 2) return {MATOG_COMPONENT(x), MATOG_COMPONENT(y)};
        else if constexpr (components == 3) return {MATOG_COMPONENT(x), MATOG_COMPONENT(y), MATOG_COMPONENT(z)};
        else return {MATOG_COMPONENT(x), MATOG_COMPONENT(y), MATOG_COMPONENT(z), MATOG_COMPONENT(w)};
    }
#undef MATOG_COMPONENT

    static MATOG_INLINE Ref ref(const C& at) { return {matog_proxy<T[Len], N, C, U>(at), named(at)}; }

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
        Index row = 0;
        MATOG_UNROLL
        for (int d = 0; d < rank; ++d) {
            if (d != Map::innermost) row += index[d] * holder->stride[d];
        }
        Index along = index[Map::innermost];
        if constexpr (Map::ranged) along += holder->first;
        if constexpr (Map::walked) {
            if (is_own_index(along)) return in_slot({row + own_run(), own_lane()}, position);
        }
        return in_slot({row + along, 0}, position);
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

// Exchanges two elements or fields, of one array or of two.
template <class A, class B> MATOG_INLINE void swap(A&& a, B&& b) {
    Blank<typename ValueOf<A>::Type> first, second;
    matog::read(a, first.value);
    matog::read(b, second.value);
    matog::store(a, second.value);
    matog::store(b, first.value);
}

MATOG_INLINE Index index_y() { return Index(blockIdx.y) * blockDim.y + threadIdx.y; }
MATOG_INLINE Index index_z() { return Index(blockIdx.z) * blockDim.z + threadIdx.z; }

}  // namespace matog
