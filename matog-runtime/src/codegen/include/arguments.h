// What the entry passes to a kernel. Each converts only to the types that hold the same values.
#pragma once

#include "matog/accessors.h"

namespace matog {

// Whether a `U*` can address an array of `R` in C's layout.
template <class U, class R>
concept Addresses = same<U, void> || (matches<U, R> && has_layout<U, R>) || VectorFor<U, R> ||
                    (!__is_class(R) && Alike<U, typename Parts<R>::Scalar>) ||
                    (!is_composite<R> && (Alike<typename Parts<U>::Scalar, R> || ClassOf<U, R>));

// What a pointer to an array may point to, if its elements lie as Rust's struct would in C. Such a class is generated
// for an array whose elements lie otherwise.
struct NaturalPointee {
    static constexpr bool is_natural = true;
    template <class R> static constexpr unsigned long long size = sizeof(R);
    template <class U, class R> static constexpr bool may_be = Addresses<U, R>;
};

// The same for a null pointer, which any struct of the same fields suits.
struct NoPointee : NaturalPointee {
    template <class U, class R> static constexpr bool may_be = Addresses<U, R> || matches<U, R>;
};

template <class A> struct ElementType {};
template <class T, size_t Len> struct ElementType<T[Len]> { using Type = T; };
template <class A> using ElementOf = typename ElementType<A>::Type;

// An array for a parameter that is a plain pointer.
template <class M, class P> struct Pointer {
    using Pointee = P;
    using Rust = typename M::Element;
    const M* map;

    template <class U>
        requires(P::template may_be<Plain<U>, Rust> && (M::writable || M::loose || same<const U, U>))
    MATOG_INLINE operator U*() const {
        if constexpr (M::rank > 1 && !is_composite<Rust> && !__is_class(U) && is_composite<Plain<U>>) {
            assert(!map->s0 || map->extent[M::rank - 1] * sizeof(Rust) == sizeof(U) || M::rank > 2);
        }
        if constexpr (M::ranged) {
            constexpr auto size = P::template size<Rust>;
            if constexpr (__is_class(U)) {
                if constexpr (size % alignof(U) != 0)
                    assert(map->first * size % alignof(U) == 0 && "a slice must start on a whole vector");
            }
            return reinterpret_cast<U*>(map->s0 + map->first * size);
        }
        return reinterpret_cast<U*>(map->s0);
    }
};

// A value for a parameter that has a type of its own.
template <class R> struct Value {
    R value;

    template <class U>
        requires(!is_pointer<U> && (matches<U, R> || VectorFor<U, R>))
    MATOG_INLINE operator U() const {
        if constexpr (same<U, R>) {
            return value;
        } else {
            Blank<U> blank;
            convert<U, R>(blank.value, value);
            return blank.value;
        }
    }
};

// ---- Constants in the place of parameters

#ifdef MATOG_GENERAL
#define MATOG_FOLDED(parameter, ...) parameter
#else
#define MATOG_FOLDED(parameter, ...) __VA_ARGS__
#endif

template <class T> MATOG_INLINE T from_bits(unsigned long long bits) {
    T value;
    memcpy(&value, &bits, sizeof(T));
    return value;
}

template <unsigned X, unsigned Y, unsigned Z, class Size, class At>
MATOG_INLINE void assume_sizes(const Size& size, const At& at) {
    const unsigned sizes[] = {size.x, size.y, size.z}, indices[] = {at.x, at.y, at.z};
    __builtin_assume(sizes[0] == X), __builtin_assume(indices[0] < X);
    __builtin_assume(sizes[1] == Y), __builtin_assume(indices[1] < Y);
    __builtin_assume(sizes[2] == Z), __builtin_assume(indices[2] < Z);
}

// ---- The fields of a struct of arguments

template <class U, class Argument> constexpr bool takes = Converts<const Argument&, U>;
template <class U, class M, class P>
constexpr bool takes<U, Pointer<M, P>> = is_pointer<U> && Converts<const Pointer<M, P>&, U>;
template <class U, class R> constexpr bool takes<U, Value<R>> = matches<U, R> || VectorFor<U, R>;
template <class U, class Argument> concept Takes = takes<U, Argument>;

template <class U, class Argument> MATOG_INLINE void put(U& field, const Argument& argument) {
    Plain<U> value = argument;
    field = value;
}
template <class U, class R> MATOG_INLINE void put(U& field, const Value<R>& argument) {
    convert<U, R>(field, argument.value);
}

// ---- Questions about a signature

// Stands for a read-only array as if it had been passed to be written.
template <class M> struct Writable : M { static constexpr bool writable = true; };

// Stands for an argument, and has the compiler say why a struct does not match it.
template <class Argument> struct Explainer {
    template <class U> requires(__is_class(U) && sizeof(typename Argument::template matog_explained<U>) == 0)
    operator U() const;
};
template <class M, class P> struct Explainer<Pointer<M, P>> {
    template <class U>
        requires(__is_class(U) && sizeof(Explained<Plain<U>, typename M::Element, P::is_natural>) == 0)
    operator U*() const;
};
template <class R> struct Explainer<Value<R>> {
    template <class U> requires(__is_class(U) && sizeof(Explained<U, R, false>) == 0)
    operator U() const;
};

template <class Function> struct ParameterOf;
template <class P> struct ParameterOf<void(P)> { using Type = Plain<P>; };

// The kernel's type for an element, if that matches Rust's. Otherwise the signature's check fails on Rust's.
template <class U, class R> struct ElementAs { using Type = R; };
template <class U, class R> requires(!same<U, void> && matches<U, R>) struct ElementAs<U, R> { using Type = U; };

}  // namespace matog

template <class M, class U>
using matog_view = matog::View<matog::Borrowed<M>, typename matog::ElementAs<matog::Plain<U>, typename M::Element>::Type>;
template <class Function> using matog_parameter = typename matog::ParameterOf<Function>::Type;
