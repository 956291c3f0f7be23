// `<type_traits>`.
#pragma once

namespace std {

using ::ptrdiff_t, ::size_t;
using nullptr_t = decltype(nullptr);

template <class T, T Value> struct integral_constant {
    using value_type = T;
    using type = integral_constant;
    static constexpr T value = Value;
    constexpr MATOG_INLINE operator T() const { return Value; }
    constexpr MATOG_INLINE T operator()() const { return Value; }
};
template <bool Value> using bool_constant = integral_constant<bool, Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <class T> T&& declval() noexcept;
template <class...> using void_t = void;

template <bool Holds, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool Holds, class T = void> using enable_if_t = typename enable_if<Holds, T>::type;
template <bool First, class A, class B> struct conditional { using type = A; };
template <class A, class B> struct conditional<false, A, B> { using type = B; };
template <bool First, class A, class B> using conditional_t = typename conditional<First, A, B>::type;

// ---- Changes to a type

#define MATOG_CHANGE(name, ...)                                     \
    template <class T> struct name { using type = __VA_ARGS__; };   \
    template <class T> using name##_t = typename name<T>::type;
#define MATOG_REMOVES(name, ...) template <class T> struct name<__VA_ARGS__> { using type = T; };
MATOG_CHANGE(type_identity, T)
MATOG_CHANGE(remove_const, T) MATOG_REMOVES(remove_const, const T)
MATOG_CHANGE(remove_volatile, T) MATOG_REMOVES(remove_volatile, volatile T)
MATOG_CHANGE(remove_reference, T) MATOG_REMOVES(remove_reference, T&) MATOG_REMOVES(remove_reference, T&&)
MATOG_CHANGE(remove_pointer, T) MATOG_REMOVES(remove_pointer, T*) MATOG_REMOVES(remove_pointer, T* const)
MATOG_REMOVES(remove_pointer, T* __restrict__)
MATOG_CHANGE(remove_extent, T) MATOG_REMOVES(remove_extent, T[])
template <class T, size_t Len> struct remove_extent<T[Len]> { using type = T; };
MATOG_CHANGE(remove_all_extents, T)
template <class T, size_t Len> struct remove_all_extents<T[Len]> : remove_all_extents<T> {};
MATOG_CHANGE(remove_cv, remove_const_t<remove_volatile_t<T>>)
MATOG_CHANGE(remove_cvref, remove_cv_t<remove_reference_t<T>>)
MATOG_CHANGE(add_const, const T)
MATOG_CHANGE(add_volatile, volatile T)
MATOG_CHANGE(add_cv, const volatile T)
MATOG_CHANGE(add_pointer, remove_reference_t<T>*)
MATOG_CHANGE(add_lvalue_reference, T&)
MATOG_CHANGE(add_rvalue_reference, T&&)
MATOG_CHANGE(underlying_type, __underlying_type(T))

template <class T> struct make_signed;
template <class T> struct make_unsigned;
template <class T> using make_signed_t = typename make_signed<T>::type;
template <class T> using make_unsigned_t = typename make_unsigned<T>::type;
template <class T> struct make_signed<const T> { using type = const make_signed_t<T>; };
template <class T> struct make_unsigned<const T> { using type = const make_unsigned_t<T>; };
#define MATOG_SIGNS(From, T)                                       \
    template <> struct make_signed<From> { using type = signed T; }; \
    template <> struct make_unsigned<From> { using type = unsigned T; };
#define MATOG_BOTH_SIGNS(T) MATOG_SIGNS(signed T, T) MATOG_SIGNS(unsigned T, T)
MATOG_SIGNS(char, char) MATOG_BOTH_SIGNS(char) MATOG_BOTH_SIGNS(short) MATOG_BOTH_SIGNS(int)
MATOG_BOTH_SIGNS(long) MATOG_BOTH_SIGNS(long long)
#undef MATOG_BOTH_SIGNS
#undef MATOG_SIGNS

// ---- Questions about one type

#define MATOG_TRAIT(name, ...)                                      \
    template <class T> struct name : bool_constant<(__VA_ARGS__)> {}; \
    template <class T> constexpr bool name##_v = name<T>::value;
#define MATOG_HOLDS(name, ...) template <class T> struct name<__VA_ARGS__> : true_type {};
MATOG_TRAIT(is_const, false) MATOG_HOLDS(is_const, const T)
MATOG_TRAIT(is_volatile, false) MATOG_HOLDS(is_volatile, volatile T)
MATOG_TRAIT(is_lvalue_reference, false) MATOG_HOLDS(is_lvalue_reference, T&)
MATOG_TRAIT(is_rvalue_reference, false) MATOG_HOLDS(is_rvalue_reference, T&&)
MATOG_TRAIT(is_reference, is_lvalue_reference_v<T> || is_rvalue_reference_v<T>)
MATOG_TRAIT(is_array, !matog::same<T, remove_extent_t<T>>)
MATOG_TRAIT(is_pointer, !is_reference_v<T> && matog::is_pointer<matog::Plain<T>>)
MATOG_TRAIT(is_function, !is_const_v<const T> && !is_reference_v<T>)
MATOG_TRAIT(is_void, matog::same<remove_cv_t<T>, void>)
MATOG_TRAIT(is_null_pointer, matog::same<remove_cv_t<T>, nullptr_t>)
MATOG_TRAIT(is_integral, !is_reference_v<T> && (matog::Integer<T> || matog::Alike<T, bool>))
MATOG_TRAIT(is_floating_point, !is_reference_v<T> && matog::position_of<T, float, double, long double> < 3)
MATOG_TRAIT(is_arithmetic, is_integral_v<T> || is_floating_point_v<T>)
MATOG_TRAIT(is_fundamental, is_arithmetic_v<T> || is_void_v<T> || is_null_pointer_v<T>)
MATOG_TRAIT(is_signed, false)
template <class T> requires is_arithmetic_v<T> struct is_signed<T> : bool_constant<(T(-1) < T(0))> {};
MATOG_TRAIT(is_unsigned, is_arithmetic_v<T> && !is_signed_v<T>)
MATOG_TRAIT(is_enum, __is_enum(T))
MATOG_TRAIT(is_class, __is_class(T))
MATOG_TRAIT(is_union, __is_union(T))
MATOG_TRAIT(is_scalar, is_arithmetic_v<T> || is_enum_v<T> || is_pointer_v<T> || is_null_pointer_v<T>)
MATOG_TRAIT(is_empty, __is_empty(T))
MATOG_TRAIT(is_aggregate, __is_aggregate(T))
MATOG_TRAIT(is_polymorphic, __is_polymorphic(T))
MATOG_TRAIT(is_abstract, __is_abstract(T))
MATOG_TRAIT(is_pod, __is_pod(T))
MATOG_TRAIT(is_trivial, __is_trivial(T))
MATOG_TRAIT(is_trivially_copyable, __is_trivially_copyable(T))
MATOG_TRAIT(is_standard_layout, __is_standard_layout(T))
MATOG_TRAIT(is_default_constructible, __is_constructible(T))
MATOG_TRAIT(is_copy_constructible, __is_constructible(T, const T&))
MATOG_TRAIT(is_move_constructible, __is_constructible(T, T&&))
MATOG_TRAIT(is_copy_assignable, __is_assignable(T&, const T&))
MATOG_TRAIT(is_move_assignable, __is_assignable(T&, T&&))

template <class T> struct alignment_of : integral_constant<size_t, alignof(T)> {};
template <class T> constexpr size_t alignment_of_v = alignof(T);
template <class T> struct rank : integral_constant<size_t, 0> {};
template <class T, size_t Len> struct rank<T[Len]> : integral_constant<size_t, rank<T>::value + 1> {};
template <class T> constexpr size_t rank_v = rank<T>::value;
template <class T, unsigned Axis = 0> struct extent : integral_constant<size_t, 0> {};
template <class T, size_t Len, unsigned Axis>
struct extent<T[Len], Axis> : conditional_t<Axis == 0, integral_constant<size_t, Len>, extent<T, Axis - 1>> {};
template <class T, unsigned Axis = 0> constexpr size_t extent_v = extent<T, Axis>::value;

MATOG_CHANGE(decay, remove_cvref_t<T>)
template <class T> requires(is_array_v<remove_reference_t<T>> || is_function_v<remove_reference_t<T>>)
struct decay<T> { using type = remove_extent_t<remove_reference_t<T>>*; };
#undef MATOG_CHANGE
#undef MATOG_REMOVES
#undef MATOG_TRAIT
#undef MATOG_HOLDS

// ---- Questions about several

#define MATOG_RELATION(name, ...)                                              \
    template <class A, class B> struct name : bool_constant<(__VA_ARGS__)> {}; \
    template <class A, class B> constexpr bool name##_v = name<A, B>::value;
MATOG_RELATION(is_same, matog::same<A, B>)
MATOG_RELATION(is_base_of, __is_base_of(A, B))
MATOG_RELATION(is_assignable, __is_assignable(A, B))
template <class A, class B> concept matog_passes_as = requires(void (*take)(B)) { take(std::declval<A>()); };
MATOG_RELATION(is_convertible, matog_passes_as<A, B> || (is_void_v<A> && is_void_v<B>))
#undef MATOG_RELATION

template <class T, class... From> struct is_constructible : bool_constant<__is_constructible(T, From...)> {};
template <class T, class... From> constexpr bool is_constructible_v = is_constructible<T, From...>::value;
template <class... T> struct conjunction : true_type {};
template <class T, class... Rest> struct conjunction<T, Rest...> : conditional_t<bool(T::value), conjunction<Rest...>, T> {};
template <class... T> constexpr bool conjunction_v = conjunction<T...>::value;
template <class... T> struct disjunction : false_type {};
template <class T, class... Rest> struct disjunction<T, Rest...> : conditional_t<bool(T::value), T, disjunction<Rest...>> {};
template <class... T> constexpr bool disjunction_v = disjunction<T...>::value;
template <class T> struct negation : bool_constant<!T::value> {};
template <class T> constexpr bool negation_v = !T::value;

template <class... T> struct common_type;
template <class... T> using common_type_t = typename common_type<T...>::type;
template <class T> struct common_type<T> : decay<T> {};
template <class A, class B, class... Rest>
struct common_type<A, B, Rest...> : common_type<decltype(true ? std::declval<A>() : std::declval<B>()), Rest...> {};
template <class F, class... A> struct invoke_result { using type = decltype(std::declval<F>()(std::declval<A>()...)); };
template <class F, class... A> using invoke_result_t = typename invoke_result<F, A...>::type;

template <class A, class B> concept same_as = is_same_v<A, B>;
template <class A, class B> concept convertible_to = is_convertible_v<A, B>;
template <class T> concept integral = is_integral_v<T>;
template <class T> concept signed_integral = integral<T> && is_signed_v<T>;
template <class T> concept unsigned_integral = integral<T> && !is_signed_v<T>;
template <class T> concept floating_point = is_floating_point_v<T>;

}  // namespace std
