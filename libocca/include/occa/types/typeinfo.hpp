#pragma once

#include <occa/types/tuples.hpp>
#include <occa/types/typedefs.hpp>
#include <type_traits>

namespace occa {

template <class T>
struct typeMetadata {
  typedef typename std::remove_pointer<T>::type baseType;
  static const bool isPointer = std::is_pointer<T>::value;
};

/// Names C's arithmetic types, as in `primitiveinfo<float>::name`.
template <class T>
class primitiveinfo {
 public:
  static const std::string id;
  static const std::string name;
  static const bool isUnsigned;
};

/// Names the types of fixed width and the vector types, as in `typeinfo<int32_t>::name`.
template <class T>
class typeinfo {
 public:
  static const std::string id;
  static const std::string name;
  static const bool isUnsigned;
};

// Each row is X(template, type, id, name, isUnsigned).
#define OKL_VECTOR_INFO(X, name, id, isUnsigned)          \
  X(typeinfo, name##2, "v" id "2", #name "2", isUnsigned) \
  X(typeinfo, name##4, "v" id "4", #name "4", isUnsigned)
#define OKL_TYPE_INFO(X)                             \
  X(primitiveinfo, char, "c", "char", false)         \
  X(primitiveinfo, schar_t, "sc", "schar_t", false)  \
  X(primitiveinfo, uchar_t, "uc", "uchar_t", true)   \
  X(primitiveinfo, short, "s", "short", false)       \
  X(primitiveinfo, ushort_t, "us", "ushort_t", true) \
  X(primitiveinfo, int, "i", "int", false)           \
  X(primitiveinfo, uint_t, "ui", "uint_t", true)     \
  X(primitiveinfo, long, "l", "long", false)         \
  X(primitiveinfo, ulong_t, "ul", "ulong_t", true)   \
  X(primitiveinfo, float, "f", "float", false)       \
  X(primitiveinfo, double, "d", "double", false)     \
  X(typeinfo, int8_t, "i8", "int8", false)           \
  X(typeinfo, uint8_t, "u8", "uint8", true)          \
  X(typeinfo, int16_t, "i16", "int16", false)        \
  X(typeinfo, uint16_t, "u16", "uint16", true)       \
  X(typeinfo, int32_t, "i32", "int32", false)        \
  X(typeinfo, uint32_t, "u32", "uint32", true)       \
  X(typeinfo, int64_t, "i64", "int64", false)        \
  X(typeinfo, uint64_t, "u64", "uint64", true)       \
  X(typeinfo, float, "f32", "float", false)          \
  X(typeinfo, double, "f64", "double", false)        \
  OKL_VECTOR_INFO(X, char, "c", false)               \
  OKL_VECTOR_INFO(X, uchar, "uc", true)              \
  OKL_VECTOR_INFO(X, short, "s", false)              \
  OKL_VECTOR_INFO(X, ushort, "us", true)             \
  OKL_VECTOR_INFO(X, int, "i", false)                \
  OKL_VECTOR_INFO(X, uint, "ui", true)               \
  OKL_VECTOR_INFO(X, long, "l", false)               \
  OKL_VECTOR_INFO(X, ulong, "ul", true)              \
  OKL_VECTOR_INFO(X, float, "f", false)              \
  OKL_VECTOR_INFO(X, double, "d", false)

#define OKL_DECLARE(info, T, id_, name_, isUnsigned_) \
  template <>                                         \
  const std::string info<T>::id;                      \
  template <>                                         \
  const std::string info<T>::name;                    \
  template <>                                         \
  const bool info<T>::isUnsigned;
OKL_TYPE_INFO(OKL_DECLARE)
#undef OKL_DECLARE

}  // namespace occa
