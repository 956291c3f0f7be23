// The parts of `<algorithm>`, `<numeric>` and `<functional>` that suit one thread of a kernel.
#pragma once

namespace std {

#define MATOG_FUNCTOR(name, op)                                                                    \
    template <class T = void> struct name {                                                        \
        constexpr MATOG_INLINE auto operator()(const T& a, const T& b) const { return MATOG_RESULT(a op b); } \
    };                                                                                             \
    template <> struct name<void> {                                                                \
        template <class A, class B> constexpr MATOG_INLINE auto operator()(const A& a, const B& b) const { return a op b; } \
    };
#define MATOG_RESULT T
MATOG_FUNCTOR(plus, +) MATOG_FUNCTOR(minus, -) MATOG_FUNCTOR(multiplies, *) MATOG_FUNCTOR(divides, /)
MATOG_FUNCTOR(bit_and, &) MATOG_FUNCTOR(bit_or, |) MATOG_FUNCTOR(bit_xor, ^)
#undef MATOG_RESULT
#define MATOG_RESULT bool
MATOG_FUNCTOR(less, <) MATOG_FUNCTOR(less_equal, <=) MATOG_FUNCTOR(greater, >) MATOG_FUNCTOR(greater_equal, >=)
MATOG_FUNCTOR(equal_to, ==) MATOG_FUNCTOR(not_equal_to, !=) MATOG_FUNCTOR(logical_and, &&) MATOG_FUNCTOR(logical_or, ||)
#undef MATOG_RESULT
#undef MATOG_FUNCTOR

template <class It, class F> constexpr MATOG_INLINE F for_each(It first, It last, F visit) {
    for (; first != last; ++first) visit(*first);
    return visit;
}

template <class It, class Out, class F> constexpr MATOG_INLINE Out transform(It first, It last, Out out, F change) {
    for (; first != last; ++first, ++out) *out = change(*first);
    return out;
}

template <class It, class Out> constexpr MATOG_INLINE Out copy(It first, It last, Out out) {
    for (; first != last; ++first, ++out) *out = *first;
    return out;
}
template <class It, class N, class Out> constexpr MATOG_INLINE Out copy_n(It first, N len, Out out) {
    return std::copy(first, first + len, out);
}

template <class It, class T> constexpr MATOG_INLINE void fill(It first, It last, const T& value) {
    for (; first != last; ++first) *first = value;
}
template <class It, class N, class T> constexpr MATOG_INLINE It fill_n(It first, N len, const T& value) {
    std::fill(first, first + len, value);
    return first + len;
}

template <class It, class T> constexpr MATOG_INLINE void iota(It first, It last, T value) {
    for (; first != last; ++first, ++value) *first = value;
}

template <class It> MATOG_INLINE void reverse(It first, It last) {
    for (; first != last && first != --last; ++first) matog::swap(*first, *last);
}

template <class It, class F> constexpr MATOG_INLINE It find_if(It first, It last, F holds) {
    while (first != last && !holds(*first)) ++first;
    return first;
}
template <class It, class T> constexpr MATOG_INLINE It find(It first, It last, const T& value) {
    while (first != last && !(*first == value)) ++first;
    return first;
}
template <class It, class F> constexpr MATOG_INLINE bool any_of(It first, It last, F holds) {
    return std::find_if(first, last, holds) != last;
}
template <class It, class F> constexpr MATOG_INLINE bool none_of(It first, It last, F holds) {
    return !std::any_of(first, last, holds);
}
template <class It, class F> constexpr MATOG_INLINE bool all_of(It first, It last, F holds) {
    while (first != last && holds(*first)) ++first;
    return first == last;
}

template <class It, class F> constexpr MATOG_INLINE ptrdiff_t count_if(It first, It last, F holds) {
    ptrdiff_t found = 0;
    for (; first != last; ++first) found += bool(holds(*first));
    return found;
}
template <class It, class T> constexpr MATOG_INLINE ptrdiff_t count(It first, It last, const T& value) {
    return std::count_if(first, last, [&](const auto& element) { return element == value; });
}

template <class A, class B> constexpr MATOG_INLINE bool equal(A first, A last, B other) {
    for (; first != last; ++first, ++other)
        if (!(*first == *other)) return false;
    return true;
}

template <class It, class Less = less<>> constexpr MATOG_INLINE It min_element(It first, It last, Less is_less = {}) {
    It least = first;
    for (; first != last; ++first)
        if (is_less(*first, *least)) least = first;
    return least;
}
template <class It, class Less = less<>> constexpr MATOG_INLINE It max_element(It first, It last, Less is_less = {}) {
    return std::min_element(first, last, [&](const auto& a, const auto& b) { return is_less(b, a); });
}

template <class It, class F> constexpr MATOG_INLINE It partition_point(It first, It last, F holds) {
    while (first != last) {
        const It middle = first + (last - first) / 2;
        if (holds(*middle)) first = middle + 1;
        else last = middle;
    }
    return first;
}
template <class It, class T, class Less = less<>>
constexpr MATOG_INLINE It lower_bound(It first, It last, const T& value, Less is_less = {}) {
    return std::partition_point(first, last, [&](const auto& element) { return is_less(element, value); });
}
template <class It, class T, class Less = less<>>
constexpr MATOG_INLINE It upper_bound(It first, It last, const T& value, Less is_less = {}) {
    return std::partition_point(first, last, [&](const auto& element) { return !is_less(value, element); });
}
template <class It, class T, class Less = less<>>
constexpr MATOG_INLINE bool binary_search(It first, It last, const T& value, Less is_less = {}) {
    first = std::lower_bound(first, last, value, is_less);
    return first != last && !is_less(value, *first);
}

template <class It, class T, class F = plus<>> constexpr MATOG_INLINE T accumulate(It first, It last, T sum, F add = {}) {
    for (; first != last; ++first) sum = add(sum, *first);
    return sum;
}
template <class A, class B, class T> constexpr MATOG_INLINE T inner_product(A first, A last, B other, T sum) {
    for (; first != last; ++first, ++other) sum = sum + *first * *other;
    return sum;
}

}  // namespace std
