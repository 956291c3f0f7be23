// A *proxy* stands for a struct or a fixed array within an element, wherever the layout has put its leaves.
#pragma once

#include "matog/maps.h"

namespace matog {

// ---- Reaching a part of an element, whose first column is N. Its type is T in Rust, and U in the kernel.

template <class T, int N, class C, class U = T> struct Access {
    using Leaf = typename Choice<C::Map::writable, U, const U>::Type;
    using Ref = Leaf&;

    static MATOG_INLINE Ref ref(const C& at) {
        Place place = at.holder->place(Column<N>(), at.slot, at.k);
        char* address = place.record + place.offset;
        if constexpr (C::Map::adjacent > 1) {
            // The compiler merges accesses only if they lie at constant distances from one address.
            Place first = at.holder->place(Column<N>(), {at.slot.own_run, 0}, at.k);
            char* own = first.record + (first.offset + at.holder->own->lane * first.step);
            address = at.slot.is_own ? own : address;
        }
        return *reinterpret_cast<Leaf*>(address);
    }

    static MATOG_INLINE void load(const C& at, T& value) {
        if constexpr (C::Map::cached) {
            // The loads for the leaves of one vector merge. So do plain loads of a column, for adjacent elements.
            Place place = at.holder->place(Column<N>(), at.slot, at.k);
            if (C::Map::adjacent > 1 && place.step == sizeof(T)) place.alignment = 1;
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

}  // namespace matog
