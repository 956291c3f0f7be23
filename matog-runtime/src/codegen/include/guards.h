// Keeps a kernel from seeing the bytes of a proxy or of a shared array, where plain C++ would see an element's.
// Each use of them gives plain C++'s value, or does not compile.
#pragma once

namespace matog {

// It stands for a value of its `matog_plain` type, whose bytes lie elsewhere or in another order.
template <class R> concept IsIndirect = requires { typename Plain<R>::matog_plain; };

#define MATOG_NO_BYTES                                                                              \
    "an element, an array field or a matog::Shared has no bytes of its own to point to or to cast, " \
    "since its layout is tuned; copy the element first, as in Particle q = p[i], and use the copy"

#define MATOG_NAMED_PROXY                                                                        \
    "a named element (auto q = p[i]) refers to the array and is no copy, so it cannot be read " \
    "or assigned whole, and nor can its vectors and structs; declare it with its struct's type, " \
    "point to it (auto q = p + i), or use matog::load, matog::store or matog::swap"

template <class T> struct PlainType { using Type = T; };
template <IsIndirect T> struct PlainType<T> { using Type = typename Plain<T>::matog_plain; };

template <class From, class To> concept Converts = requires(From (*make)()) { static_cast<To>(make()); };

template <class V, class R> concept IsConstVectorFor = same<const V, V> && VectorFor<Plain<V>, R>;

// A cast in C's style converts if it can, and otherwise reinterprets.
template <class Function, class From> struct CheckedCast;
template <class To, class From> struct CheckedCast<void(To), From> {
    static_assert(!IsIndirect<From> || same<Plain<From>, Plain<To>> || Converts<From, To>, MATOG_NO_BYTES);
};

// What `&` gives. `Target` is a proxy, or a reference to a shared array.
template <class Target> struct AddressOf {
    Target target;

    MATOG_INLINE Target operator*() const { return target; }
    MATOG_INLINE auto* operator->() const { return __builtin_addressof(target); }

    template <class U> MATOG_INLINE operator U*() const {
        static_assert(never<U>, MATOG_NO_BYTES);
        return nullptr;
    }
};

}  // namespace matog

// The members that a class needs if it stands for a `T`, which is a `Rust` there. A cast to a reference whose type is
// spelled out is also checked by `MATOG_CAST`, since these conversions cannot cover the types that `T` converts to.
//
// An unnamed proxy converts to a vector, whose constructor takes that by a `const` reference. So only a named one, which
// alone binds to `volatile`, refuses such a reference.
#define MATOG_STANDS_FOR(T, Rust)                                                              \
    using matog_plain = T;                                                                     \
    template <class matog_U>                                                                   \
        requires(!IsIndirect<matog_U> && !IsConstVectorFor<matog_U, Rust> &&                   \
                 (same<matog_U, T> || !Converts<const T&, matog_U>))                           \
    MATOG_INLINE explicit operator matog_U&() const& {                                         \
        static_assert(never<matog_U>, MATOG_NO_BYTES);                                         \
        return *(matog_U*)this;                                                                \
    }                                                                                          \
    template <IsConstVectorFor<Rust> matog_U>                                                  \
    MATOG_INLINE explicit operator matog_U&() const volatile& {                                \
        static_assert(never<matog_U>, MATOG_NO_BYTES);                                         \
        return *(matog_U*)this;                                                                \
    }

// The runtime writes these into the user's text.
#if MATOG_HAS_PROXIES
template <class T> using matog_plain_type = typename matog::PlainType<T>::Type;
template <class T> constexpr bool matog_is_indirect = matog::IsIndirect<T>;
template <class Function, class From> using matog_cast = matog::CheckedCast<Function, From>;
template <class From> struct matog_reinterpreted {
    static_assert(!matog::IsIndirect<From>, MATOG_NO_BYTES);
};
// A named proxy that is moved would pass for an unnamed one.
template <class From> struct matog_moved {};
template <class From> struct matog_moved<From&> {
    static_assert(!matog::IsIndirect<From>, MATOG_NAMED_PROXY);
};

// `of` is `decltype` for a value, and `MATOG_TYPE` for a type.
#define MATOG_TYPE(...) __VA_ARGS__
#define MATOG_SIZEOF(of, ...) sizeof(::matog_plain_type<of(__VA_ARGS__)>)
// An `aligned` attribute of the operand's own would be lost in a template's argument.
#define MATOG_ALIGNOF(of, ...) \
    (::matog_is_indirect<of(__VA_ARGS__)> ? alignof(::matog_plain_type<of(__VA_ARGS__)>) : __alignof__(__VA_ARGS__))
#define MATOG_REINTERPRETED(...) (void(sizeof(::matog_reinterpreted<decltype((__VA_ARGS__))>)), __VA_ARGS__)
#define MATOG_MOVED(...) ((void(sizeof(::matog_moved<decltype((__VA_ARGS__))>)), __VA_ARGS__))
#define MATOG_CAST(type, ...) (void(sizeof(::matog_cast<void type, decltype((__VA_ARGS__))>)), __VA_ARGS__)
#else
#define MATOG_SIZEOF(of, ...) sizeof(__VA_ARGS__)
#define MATOG_ALIGNOF(of, ...) __alignof__(__VA_ARGS__)
#define MATOG_REINTERPRETED(...) (__VA_ARGS__)
#define MATOG_MOVED(...) (__VA_ARGS__)
#define MATOG_CAST(type, ...) __VA_ARGS__
#endif
