#pragma once

#include <cstddef>
#include <occa/defines.hpp>
#include <occa/dtype/builtins.hpp>

// Each row is X(type, tag), where the tag names both a constant of `primitiveType` and a member of `primitive::value`.
#define OKL_NUMBER_TYPES(X)      \
  X(bool, bool_)                 \
  X(int8_t, int8_)               \
  X(uint8_t, uint8_)             \
  X(int16_t, int16_)             \
  X(uint16_t, uint16_)           \
  X(int32_t, int32_)             \
  X(uint32_t, uint32_)           \
  X(long, int64_)                \
  X(unsigned long, uint64_)      \
  X(long long, int64_)           \
  X(unsigned long long, uint64_) \
  X(float, float_)               \
  X(double, double_)

namespace occa {

/// One bit for each type, in the order of C's conversions: arithmetic yields the greater of its operands' types.
namespace primitiveType {
const int none = 1 << 0;
const int bool_ = 1 << 1;
const int int8_ = 1 << 2;
const int uint8_ = 1 << 3;
const int int16_ = 1 << 4;
const int uint16_ = 1 << 5;
const int int32_ = 1 << 6;
const int uint32_ = 1 << 7;
const int int64_ = 1 << 8;
const int uint64_ = 1 << 9;
const int float_ = 1 << 10;
const int double_ = 1 << 11;
const int ptr = 1 << 12;

const int isSigned = int8_ | int16_ | int32_ | int64_;
const int isUnsigned = uint8_ | uint16_ | uint32_ | uint64_;
const int isInteger = isSigned | isUnsigned;
const int isFloat = float_ | double_;
}  // namespace primitiveType

/// A number or a pointer, with its C type.
class primitive {
 public:
  int type = primitiveType::none;
  /// The literal that the number was read from, if any. It is printed as it was written.
  std::string source;
  union {
    uint64_t uint64_;
    uint32_t uint32_;
    uint16_t uint16_;
    uint8_t uint8_;
    int64_t int64_;
    int32_t int32_;
    int16_t int16_;
    int8_t int8_;
    bool bool_;
    float float_;
    double double_;
    char *ptr;
  } value = {0};

  primitive() {}
  primitive(const char *literal) : primitive(load(literal)) {}
  primitive(const std::string &literal) : primitive(load(literal)) {}
  primitive(const void *pointer) : type(primitiveType::ptr) {
    value.ptr = static_cast<char *>(const_cast<void *>(pointer));
  }
  primitive(std::nullptr_t) : type(primitiveType::ptr) {}

#define OKL_CONVERSIONS(T, tag)                                          \
  primitive(T number) : type(primitiveType::tag) { value.tag = number; } \
  operator T() const { return to<T>(); }
  OKL_NUMBER_TYPES(OKL_CONVERSIONS)
#undef OKL_CONVERSIONS

  /// Reads a C literal, and moves `text` past it. Without one, the result has the type `none`.
  static primitive load(const char *&text, bool includeSign = true);
  static primitive load(const std::string &text, bool includeSign = true);
  /// These read the digits that follow `0b` or `0x`.
  static primitive loadBinary(const char *&text, bool isNegative = false);
  static primitive loadHex(const char *&text, bool isNegative = false);

  /// Converts the number as a C cast does.
  template <class T>
  T to() const {
    switch (type) {
      case primitiveType::float_: return static_cast<T>(value.float_);
      case primitiveType::double_: return static_cast<T>(value.double_);
      case primitiveType::uint64_: return static_cast<T>(value.uint64_);
      default: return static_cast<T>(widenedInteger());
    }
  }

  bool isNaN() const { return type == primitiveType::none; }
  bool isBool() const { return type == primitiveType::bool_; }
  bool isSigned() const { return (type & primitiveType::isSigned) != 0; }
  bool isUnsigned() const { return (type & primitiveType::isUnsigned) != 0; }
  bool isInteger() const { return (type & primitiveType::isInteger) != 0; }
  bool isFloat() const { return (type & primitiveType::isFloat) != 0; }
  bool isPointer() const { return type == primitiveType::ptr; }
  bool isNull() const { return ptr() == nullptr; }

  /// The address of a number, or the value of a pointer.
  const void *ptr() const;
  void *ptr();

  dtype_t dtype() const;
  uint64_t sizeof_() const;

  /// A C literal that keeps every bit of the number.
  std::string toString() const;

  static primitive not_(const primitive &operand);
  static primitive positive(const primitive &operand);
  static primitive negative(const primitive &operand);
  static primitive tilde(const primitive &operand);
  static primitive &leftIncrement(primitive &operand);
  static primitive &leftDecrement(primitive &operand);
  static primitive rightIncrement(primitive &operand);
  static primitive rightDecrement(primitive &operand);

  static primitive lessThan(const primitive &a, const primitive &b);
  static primitive lessThanEq(const primitive &a, const primitive &b);
  static primitive equal(const primitive &a, const primitive &b);
  static primitive notEqual(const primitive &a, const primitive &b);
  static primitive greaterThanEq(const primitive &a, const primitive &b);
  static primitive greaterThan(const primitive &a, const primitive &b);
  static primitive compare(const primitive &a, const primitive &b);
  static primitive and_(const primitive &a, const primitive &b);
  static primitive or_(const primitive &a, const primitive &b);

  static primitive &assign(primitive &a, const primitive &b) { return a = b; }

#define OKL_ARITHMETIC(name, assigning)                          \
  static primitive name(const primitive &a, const primitive &b); \
  static primitive &assigning(primitive &a, const primitive &b) { return a = name(a, b); }
  OKL_ARITHMETIC(add, addEq)
  OKL_ARITHMETIC(sub, subEq)
  OKL_ARITHMETIC(mult, multEq)
  OKL_ARITHMETIC(div, divEq)
  OKL_ARITHMETIC(mod, modEq)
  OKL_ARITHMETIC(bitAnd, bitAndEq)
  OKL_ARITHMETIC(bitOr, bitOrEq)
  OKL_ARITHMETIC(xor_, xorEq)
  OKL_ARITHMETIC(leftShift, leftShiftEq)
  OKL_ARITHMETIC(rightShift, rightShiftEq)
#undef OKL_ARITHMETIC

 private:
  /// Throws if this is not a number.
  int64_t widenedInteger() const;
};

}  // namespace occa
