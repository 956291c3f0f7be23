// `<array>`, and the functions of `<iterator>` that apply to arrays.
#pragma once

#if defined(MATOG_VENDOR) && defined(_LIBCUDACXX_CUDA_API_VERSION)
#include <cuda/std/tuple>
#endif

namespace std {

template <class T, size_t Len> struct array {
    using value_type = T;
    using size_type = size_t;
    using iterator = T*;
    using const_iterator = const T*;
    T matog_elements[Len ? Len : 1];

#define MATOG_ACCESS(qualifier)                                                                                \
    constexpr MATOG_INLINE qualifier T& operator[](size_t at) qualifier { return matog_elements[at]; }         \
    constexpr MATOG_INLINE qualifier T& front() qualifier { return matog_elements[0]; }                        \
    constexpr MATOG_INLINE qualifier T& back() qualifier { return matog_elements[Len - 1]; }                   \
    constexpr MATOG_INLINE qualifier T* data() qualifier { return matog_elements; }                            \
    constexpr MATOG_INLINE qualifier T* begin() qualifier { return matog_elements; }                           \
    constexpr MATOG_INLINE qualifier T* end() qualifier { return matog_elements + Len; }
    MATOG_ACCESS() MATOG_ACCESS(const)
#undef MATOG_ACCESS

    constexpr MATOG_INLINE const T* cbegin() const { return begin(); }
    constexpr MATOG_INLINE const T* cend() const { return end(); }
    constexpr MATOG_INLINE size_t size() const { return Len; }
    constexpr MATOG_INLINE bool empty() const { return Len == 0; }
    constexpr MATOG_INLINE void fill(const T& value) {
        for (T& element : *this) element = value;
    }
    constexpr MATOG_INLINE bool operator==(const array& other) const {
        for (size_t at = 0; at < Len; ++at)
            if (!(matog_elements[at] == other[at])) return false;
        return true;
    }
};
template <class T, class... Rest> array(T, Rest...) -> array<T, 1 + sizeof...(Rest)>;

template <size_t At, class T, size_t Len> constexpr MATOG_INLINE T& get(array<T, Len>& all) { return all[At]; }
template <size_t At, class T, size_t Len> constexpr MATOG_INLINE const T& get(const array<T, Len>& all) { return all[At]; }
template <size_t At, class T, size_t Len> constexpr MATOG_INLINE T&& get(array<T, Len>&& all) { return static_cast<T&&>(all[At]); }

template <class T, size_t Len> constexpr MATOG_INLINE T* begin(T (&all)[Len]) { return all; }
template <class T, size_t Len> constexpr MATOG_INLINE T* end(T (&all)[Len]) { return all + Len; }
template <class T, size_t Len> constexpr MATOG_INLINE size_t size(const T (&)[Len]) { return Len; }
template <class All> constexpr MATOG_INLINE auto begin(All& all) -> decltype(all.begin()) { return all.begin(); }
template <class All> constexpr MATOG_INLINE auto end(All& all) -> decltype(all.end()) { return all.end(); }
template <class All> constexpr MATOG_INLINE auto size(const All& all) -> decltype(all.size()) { return all.size(); }
template <class It> constexpr MATOG_INLINE ptrdiff_t distance(It first, It last) { return last - first; }

}  // namespace std

// Structured bindings ask for these.
#define MATOG_TUPLE(qualifier)                                                                          \
    template <class T, size_t Len>                                                                      \
    struct matog_true_std::tuple_size<qualifier std::array<T, Len>> { static constexpr size_t value = Len; }; \
    template <size_t At, class T, size_t Len>                                                           \
    struct matog_true_std::tuple_element<At, qualifier std::array<T, Len>> { using type = qualifier T; };
MATOG_TUPLE() MATOG_TUPLE(const)
#undef MATOG_TUPLE
