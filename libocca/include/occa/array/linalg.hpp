// The reductions of OCCA 1.1. They read memory as int, long, float or double, whatever its dtype.

#pragma once

#include <occa/core/memory.hpp>

namespace occa {
namespace detail {

enum class reduction : uint8_t { sum, dot, min, max };

void reduce(reduction which, numberType type, const memory &x, const memory &y, void *result);

template <class T>
T reduce(reduction which, const memory &x, const memory &y) {
  T result = T();
  reduce(which, numberTypeOf<T>(), x, y, &result);
  return result;
}

}  // namespace detail

namespace linalg {

template <class T, class Result>
Result sum(const memory &x) {
  static_assert(sizeof(Result) <= sizeof(T), "okl adds in the type of the elements, so the result cannot be wider");
  return static_cast<Result>(detail::reduce<T>(detail::reduction::sum, x, x));
}

template <class T, class U, class Result>
Result dot(const memory &x, const memory &y) {
  static_assert(std::is_same<T, U>::value, "okl multiplies only vectors of one type");
  static_assert(sizeof(Result) <= sizeof(T), "okl adds in the type of the elements, so the result cannot be wider");
  return static_cast<Result>(detail::reduce<T>(detail::reduction::dot, x, y));
}

template <class T, class Result>
Result min(const memory &x) {
  return static_cast<Result>(detail::reduce<T>(detail::reduction::min, x, x));
}

template <class T, class Result>
Result max(const memory &x) {
  return static_cast<Result>(detail::reduce<T>(detail::reduction::max, x, x));
}

}  // namespace linalg
}  // namespace occa
