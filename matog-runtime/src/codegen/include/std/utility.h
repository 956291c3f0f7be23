// `<utility>`, `<initializer_list>`, and the `min` and `max` that most standard headers bring along.
#pragma once

// The compiler looks for these in the true `std`, for which a backend may have put another namespace.
#pragma push_macro("std")
#undef std
namespace std {

// libcu++ declares them in its own way.
#if !defined(MATOG_VENDOR) || !defined(_LIBCUDACXX_CUDA_API_VERSION)
template <class T> struct tuple_size;
template <size_t At, class T> struct tuple_element;
#endif

#ifndef __NV_BUILTIN_INITIALIZER_LIST
template <class T> class initializer_list {
    const T* first;
    size_t len;
    constexpr initializer_list(const T* first, size_t len) : first(first), len(len) {}

public:
    using value_type = T;
    constexpr initializer_list() : first(nullptr), len(0) {}
    constexpr size_t size() const { return len; }
    constexpr const T* begin() const { return first; }
    constexpr const T* end() const { return first + len; }
};
#endif

}  // namespace std
namespace matog_true_std = std;
#pragma pop_macro("std")

namespace std {

#ifdef std
using matog_true_std::initializer_list, matog_true_std::tuple_element, matog_true_std::tuple_size;
#endif

#ifndef __NV_BUILTIN_MOVE_FORWARD
template <class T> constexpr MATOG_INLINE remove_reference_t<T>&& move(T&& value) {
    return static_cast<remove_reference_t<T>&&>(value);
}
template <class T> constexpr MATOG_INLINE T&& forward(remove_reference_t<T>& value) { return static_cast<T&&>(value); }
template <class T> constexpr MATOG_INLINE T&& forward(remove_reference_t<T>&& value) { return static_cast<T&&>(value); }
#endif

using matog::swap;
template <class T> constexpr MATOG_INLINE const T& as_const(T& value) { return value; }
template <class T, class U = T> constexpr MATOG_INLINE T exchange(T& target, U&& next) {
    static_assert(!matog::IsIndirect<T>, MATOG_NAMED_PROXY);
    T old = static_cast<T&&>(target);
    target = static_cast<U&&>(next);
    return old;
}

template <class A, class B> struct pair {
    using first_type = A;
    using second_type = B;
    A first;
    B second;

    constexpr MATOG_INLINE pair() : first(), second() {}
    constexpr MATOG_INLINE pair(const A& first, const B& second) : first(first), second(second) {}
    template <class C, class D> constexpr MATOG_INLINE pair(const pair<C, D>& other) : first(other.first), second(other.second) {}

    friend constexpr MATOG_INLINE bool operator==(const pair& a, const pair& b) { return a.first == b.first && a.second == b.second; }
    friend constexpr MATOG_INLINE bool operator<(const pair& a, const pair& b) {
        return a.first < b.first || (!(b.first < a.first) && a.second < b.second);
    }
    friend constexpr MATOG_INLINE bool operator>(const pair& a, const pair& b) { return b < a; }
    friend constexpr MATOG_INLINE bool operator<=(const pair& a, const pair& b) { return !(b < a); }
    friend constexpr MATOG_INLINE bool operator>=(const pair& a, const pair& b) { return !(a < b); }
};
template <class A, class B> pair(A, B) -> pair<A, B>;
template <class A, class B> constexpr MATOG_INLINE pair<A, B> make_pair(A first, B second) { return {first, second}; }

template <class T, T... Values> struct integer_sequence {
    using value_type = T;
    static constexpr MATOG_INLINE size_t size() { return sizeof...(Values); }
};
template <class T, size_t Left, T... Values> struct matog_count_up : matog_count_up<T, Left - 1, Left - 1, Values...> {};
template <class T, T... Values> struct matog_count_up<T, 0, Values...> { using type = integer_sequence<T, Values...>; };
template <class T, T Len> using make_integer_sequence = typename matog_count_up<T, Len>::type;
template <size_t... Values> using index_sequence = integer_sequence<size_t, Values...>;
template <size_t Len> using make_index_sequence = make_integer_sequence<size_t, Len>;
template <class... T> using index_sequence_for = make_index_sequence<sizeof...(T)>;

template <class T> constexpr MATOG_INLINE const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <class T> constexpr MATOG_INLINE const T& max(const T& a, const T& b) { return a < b ? b : a; }
template <class T, class Less> constexpr MATOG_INLINE const T& min(const T& a, const T& b, Less less) { return less(b, a) ? b : a; }
template <class T, class Less> constexpr MATOG_INLINE const T& max(const T& a, const T& b, Less less) { return less(a, b) ? b : a; }
template <class T> constexpr MATOG_INLINE T min(initializer_list<T> values) {
    T least = *values.begin();
    for (const T& value : values) least = std::min(least, value);
    return least;
}
template <class T> constexpr MATOG_INLINE T max(initializer_list<T> values) {
    T most = *values.begin();
    for (const T& value : values) most = std::max(most, value);
    return most;
}
template <class T> constexpr MATOG_INLINE const T& clamp(const T& value, const T& low, const T& high) {
    return value < low ? low : high < value ? high : value;
}

}  // namespace std

#ifndef MATOG_VENDOR
namespace cuda::std { using namespace ::std; }
#endif
