// How a type from Rust compares with one that a kernel declares, and how values go between the two.
//
// Throughout, `R` is the type from Rust, as matog declares it, and `U` is the kernel's.
#pragma once

#ifdef __CUDACC_RTC__
#define MATOG_OFFSET(T, member) size_t(__INTADDR__(&((T*)0)->member))
#else
#define MATOG_OFFSET(T, member) __builtin_offsetof(T, member)
#endif

namespace matog {

using Index = long long;

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class... A> constexpr bool never = false;

template <bool First, class A, class B> struct Choice { using Type = A; };
template <class A, class B> struct Choice<false, A, B> { using Type = B; };

template <class T> struct Bare { using Type = T; };
template <class T> struct Bare<const T> : Bare<T> {};
template <class T> struct Bare<volatile T> : Bare<T> {};
template <class T> struct Bare<const volatile T> : Bare<T> {};
template <class T> struct Bare<T* __restrict__> { using Type = T*; };
template <class T> struct Bare<T&> : Bare<T> {};
template <class T> struct Bare<T&&> : Bare<T> {};
template <class T> using Plain = typename Bare<T>::Type;

template <class T> constexpr bool is_pointer = false;
template <class T> constexpr bool is_pointer<T*> = true;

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
template <class T, int Lanes> struct VectorType;
#define MATOG_LANES(V, T, n)                                                             \
    template <> struct Parts<V##n> { using Scalar = T; static constexpr int lanes = n; }; \
    template <> struct VectorType<T, n> { using Type = V##n; };
#define MATOG_PARTS(V, T) MATOG_LANES(V, T, 1) MATOG_LANES(V, T, 2) MATOG_LANES(V, T, 3) MATOG_LANES(V, T, 4)
MATOG_PARTS(char, signed char) MATOG_PARTS(uchar, unsigned char) MATOG_PARTS(short, short)
MATOG_PARTS(ushort, unsigned short) MATOG_PARTS(int, int) MATOG_PARTS(uint, unsigned) MATOG_PARTS(long, long)
MATOG_PARTS(ulong, unsigned long) MATOG_PARTS(longlong, long long) MATOG_PARTS(ulonglong, unsigned long long)
MATOG_PARTS(float, float) MATOG_PARTS(double, double)
#undef MATOG_PARTS
#undef MATOG_LANES
template <class V, class T>
concept VectorOf = Parts<Plain<V>>::lanes > 0 && Alike<typename Parts<Plain<V>>::Scalar, T>;

template <class T, class... Known> constexpr int position_of = 0;
template <class T, class First, class... Rest>
constexpr int position_of<T, First, Rest...> = Alike<T, First> ? 0 : 1 + position_of<T, Rest...>;
template <class T>
concept Integer = position_of<T, signed char, unsigned char, short, unsigned short, int, unsigned, long long,
                              unsigned long long> < 8;

// Stands for a value: it converts to its own kind, width and signedness, and to nothing else.
template <class T> struct Exactly {
    template <Alike<T> U> operator U() const;
};

// ---- Types that consist of one scalar

// Whether `Count` such scalars initialise a `U`.
template <class U, class S, int Count, class... Given>
constexpr bool is_filled_by = is_filled_by<U, S, Count - 1, Exactly<S>, Given...>;
template <class U, class S, class... Given> constexpr bool is_filled_by<U, S, 0, Given...> = requires { U{Given()...}; };

// It has as many of the members `x`, `y`, `z` and `w` as it has room for, and nothing else.
template <class U, class S>
concept HasComponents = Alike<decltype(U::x), S> && sizeof(U) <= 4 * sizeof(S) &&
                        (sizeof(U) <= sizeof(S) || Alike<decltype(U::y), S>) &&
                        (sizeof(U) <= 2 * sizeof(S) || Alike<decltype(U::z), S>) &&
                        (sizeof(U) <= 3 * sizeof(S) || Alike<decltype(U::w), S>);

// A vector of CUDA's, of glm's or of the kernel's own, such as `struct float8 { float4 low, high; }`.
template <class U, class S>
concept ClassOf = __is_class(U) && !is_composite<U> && !__is_class(S) && sizeof(U) % sizeof(S) == 0 &&
                  (HasComponents<U, S> || Alike<typename U::value_type, S> ||
                   (__is_aggregate(U) && sizeof(U) <= 64 * sizeof(S) && is_filled_by<U, S, sizeof(U) / sizeof(S)>));

// A short array of scalars, or a derived struct of up to four, which stands for one of CUDA's vectors.
template <class R> struct Lanewise { using Scalar = void; static constexpr int lanes = 0; };
template <class S, size_t Len> requires(Len <= 4 && !is_composite<S>)
struct Lanewise<S[Len]> { using Scalar = S; static constexpr int lanes = Len; };
template <class V, class R>
concept VectorFor = Lanewise<R>::lanes > 0 && Parts<V>::lanes == Lanewise<R>::lanes &&
                    Alike<typename Parts<V>::Scalar, typename Lanewise<R>::Scalar>;

// ---- Matching

// An integer may stand for an enum, and a `u64` for a pointer.
template <class U, class R>
concept ScalarFor = Alike<U, R> || (__is_enum(U) && Integer<R> && sizeof(U) == sizeof(R)) ||
                    (is_pointer<U> && Alike<R, unsigned long long>);

// Whether the two hold the same leaves under the same names. It is specialised for each derived struct.
template <class U, class R> constexpr bool matches = ScalarFor<U, R>;
template <class U, class R, size_t Len> constexpr bool matches<U[Len], R[Len]> = matches<U, R>;
template <class U, class R, size_t Len>
    requires ClassOf<U, typename Parts<R>::Scalar>
constexpr bool matches<U, R[Len]> = sizeof(U) == sizeof(R[Len]);

// Whether two that match also have their leaves at the same offsets.
template <class U, class R> constexpr bool has_layout = sizeof(U) == sizeof(R);

// Copies between two types that match. It is specialised for each derived struct.
template <class R> struct Copy {
    template <class To, class From> static MATOG_INLINE void assign(To& to, const From& from) {
        const_cast<Plain<To>&>(to) = Plain<To>(from);
    }
};
template <class R, size_t Len> struct Copy<R[Len]> {
    template <class To, class From> static MATOG_INLINE void assign(To& to, const From& from) {
        if constexpr (__is_class(To) || __is_class(From)) {
            memcpy((void*)&to, (const void*)&from, sizeof(To));
        } else {
            MATOG_UNROLL
            for (int i = 0; i < int(Len); ++i) Copy<R>::assign(to[i], from[i]);
        }
    }
};

template <class U, class R, size_t Len> constexpr bool has_layout<U[Len], R[Len]> = has_layout<U, R>;
template <class U, class R>
    requires(__is_class(R) && is_composite<R> && !same<U, R>)
constexpr bool has_layout<U, R> = sizeof(U) == sizeof(R) && Copy<R>::template has_offsets<U>;

// A variable that is about to be filled, of a type that may have no default constructor.
template <class T> struct Blank { T value; };
template <class T>
    requires(__is_class(T) && !requires { T(); })
struct Blank<T> {
    union { char none; T value; };
    MATOG_INLINE Blank() : none() {}
};

// The value of one type as the other, where one of the two is `R`.
template <class To, class R, class From> MATOG_INLINE void convert(To& to, const From& from) {
    using Other = typename Choice<same<To, R>, From, To>::Type;
    if constexpr (matches<Other, R>) Copy<R>::assign(to, from);
    else memcpy((void*)&to, (const void*)&from, sizeof(R));
}

// Specialised for each derived struct, but only in a unit that is compiled to say why two types do not match.
template <class U, class R, bool WithLayout> struct Explained {};
template <class U, class R, size_t Len, bool WithLayout>
struct Explained<U[Len], R[Len], WithLayout> : Explained<U, R, WithLayout> {};

}  // namespace matog
