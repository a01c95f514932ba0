// Reads, prints and computes with C's numbers.

#include <algorithm>
#include <cctype>
#include <cstring>
#include <iomanip>
#include <limits>
#include <occa/types/primitive.hpp>

#include "support.hpp"

namespace occa {
namespace {

namespace types = primitiveType;

/// Converts the number to the type with that tag.
primitive castTo(int type, const primitive &number) {
#define OKL_CAST(T, tag)    \
  if (type == types::tag) { \
    return number.to<T>();  \
  }
  OKL_NUMBER_TYPES(OKL_CAST)
  internal::fail("arithmetic needs a number");
}

/// The type in which C computes with these two operands.
int commonType(const primitive &a, const primitive &b) { return std::max({a.type, b.type, types::int32_}); }

bool skip(const char *&text, const char *word) {
  const size_t length = std::strlen(word);
  if (std::strncmp(text, word, length) != 0) {
    return false;
  }
  text += length;
  return true;
}

size_t skipAll(const char *&text, const char *characters) {
  const size_t count = std::strspn(text, characters);
  text += count;
  return count;
}

/// Reads digits and suffixes. As for C's decimals, the type is the narrowest that the suffixes allow and that holds the value.
primitive loadInteger(const char *&text, const char *digits, int base, bool isNegative) {
  const char *start = text;
  if (skipAll(text, digits) == 0) {
    return primitive();
  }
  const uint64_t magnitude = std::strtoull(std::string(start, text).c_str(), nullptr, base);
  const char *suffixStart = text;
  skipAll(text, "uUlL");
  const std::string suffix(suffixStart, text);
  const bool isUnsigned = suffix.find_first_of("uU") != std::string::npos;
  const bool isLong = suffix.find_first_of("lL") != std::string::npos;

  const uint64_t largestInt = isUnsigned ? UINT32_MAX : INT32_MAX + uint64_t(isNegative);
  int type = isUnsigned ? types::uint32_ : types::int32_;
  if (isLong || magnitude > largestInt) {
    type = isUnsigned || (magnitude > INT64_MAX && !isNegative) ? types::uint64_ : types::int64_;
  }
  return castTo(type, isNegative ? -magnitude : magnitude);
}

// The streams use the classic locale, since an application's own may write a decimal comma.
template <class Real>
Real parseReal(const std::string &digits) {
  std::istringstream in(digits);
  in.imbue(std::locale::classic());
  Real number = 0;
  in >> number;
  return number;
}

template <class Real>
std::string printReal(Real number) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << std::scientific << std::setprecision(std::numeric_limits<Real>::max_digits10 - 1) << number;
  return out.str();
}

primitive loadDecimal(const char *&text, bool isNegative) {
  const char *const digits = "0123456789";
  const char *start = text;
  const size_t wholeDigits = skipAll(text, digits);
  const size_t fractionDigits = skip(text, ".") ? skipAll(text, digits) : 0;
  if (wholeDigits + fractionDigits == 0) {
    return primitive();
  }
  if (*text == 'e' || *text == 'E') {
    const char *exponent = text + (text[1] == '+' || text[1] == '-' ? 2 : 1);
    if (skipAll(exponent, digits) > 0) {
      text = exponent;
    }
  }
  const std::string real = (isNegative ? "-" : "") + std::string(start, text);
  if (skip(text, "f") || skip(text, "F")) {
    return parseReal<float>(real);
  }
  if (text != start + wholeDigits) {
    skipAll(text, "lL");
    return parseReal<double>(real);
  }
  text = start;
  const bool isOctal = *start == '0' && std::strspn(start, "01234567") == wholeDigits;
  return loadInteger(text, digits, isOctal ? 8 : 10, isNegative);
}

void requireIntegers(const primitive &a, const primitive &b, const char *operation) {
  if (a.isFloat() || b.isFloat()) {
    internal::fail(std::string("`") + operation + "` does not apply to floating-point numbers");
  }
}

/// Divides integers, or takes the remainder, without the two cases in which the processor traps.
primitive divideIntegers(const primitive &a, const primitive &b, bool wantsRemainder) {
  const int type = commonType(a, b);
  const primitive dividend = castTo(type, a);
  const primitive divisor = castTo(type, b);
  if (!divisor.to<bool>()) {
    internal::fail("an integer was divided by zero");
  }
  if (divisor.isUnsigned()) {
    const uint64_t x = dividend;
    const uint64_t y = divisor;
    return castTo(type, wantsRemainder ? x % y : x / y);
  }
  const int64_t x = dividend;
  const int64_t y = divisor;
  if (y == -1) {
    return wantsRemainder ? castTo(type, 0) : primitive::negative(dividend);
  }
  return castTo(type, wantsRemainder ? x % y : x / y);
}

int shiftCount(const primitive &a, const primitive &b, const char *operation) {
  requireIntegers(a, b, operation);
  if (b.to<uint64_t>() >= 64) {
    internal::fail("cannot shift by " + b.toString() + " bits");
  }
  return b;
}

primitive &step(primitive &operand, int amount) {
  if (operand.isBool()) {
    internal::fail("a boolean cannot be incremented or decremented");
  }
  return operand = castTo(operand.type, primitive::add(operand, amount));
}

}  // namespace

primitive primitive::load(const char *&text, bool includeSign) {
  if (skip(text, "true")) {
    return true;
  }
  if (skip(text, "false")) {
    return false;
  }
  const char *rest = text;
  const bool isNegative = includeSign && skip(rest, "-");
  if (isNegative || (includeSign && skip(rest, "+"))) {
    skipAll(rest, " \t");
  }
  primitive number;
  if (skip(rest, "0x") || skip(rest, "0X")) {
    number = loadHex(rest, isNegative);
  } else if (skip(rest, "0b") || skip(rest, "0B")) {
    number = loadBinary(rest, isNegative);
  } else {
    number = loadDecimal(rest, isNegative);
  }
  if (!number.isNaN()) {
    number.source.assign(text, rest);
    text = rest;
  }
  return number;
}

primitive primitive::load(const std::string &text, bool includeSign) {
  const char *rest = text.c_str();
  return load(rest, includeSign);
}

primitive primitive::loadBinary(const char *&text, bool isNegative) { return loadInteger(text, "01", 2, isNegative); }

primitive primitive::loadHex(const char *&text, bool isNegative) {
  return loadInteger(text, "0123456789abcdefABCDEF", 16, isNegative);
}

int64_t primitive::widenedInteger() const {
  switch (type) {
    case types::bool_: return value.bool_;
    case types::int8_: return value.int8_;
    case types::uint8_: return value.uint8_;
    case types::int16_: return value.int16_;
    case types::uint16_: return value.uint16_;
    case types::int32_: return value.int32_;
    case types::uint32_: return value.uint32_;
    case types::int64_: return value.int64_;
    default: internal::fail("this occa::primitive holds no number");
  }
}

const void *primitive::ptr() const {
  if (isPointer()) {
    return value.ptr;
  }
  return isNaN() ? nullptr : &value;
}

void *primitive::ptr() { return const_cast<void *>(static_cast<const primitive *>(this)->ptr()); }

dtype_t primitive::dtype() const {
#define OKL_DTYPE(T, tag)   \
  if (type == types::tag) { \
    return dtype::get<T>(); \
  }
  OKL_NUMBER_TYPES(OKL_DTYPE)
  return dtype::none;
}

uint64_t primitive::sizeof_() const { return isPointer() ? sizeof(void *) : dtype().bytes(); }

std::string primitive::toString() const {
  if (!source.empty()) {
    return source;
  }
  switch (type) {
    case types::none:
    case types::ptr: return "";
    case types::bool_: return value.bool_ ? "true" : "false";
    case types::float_: return printReal(value.float_) + "f";
    case types::double_: return printReal(value.double_);
    case types::int64_: return std::to_string(value.int64_) + "L";
    case types::uint64_: return std::to_string(value.uint64_) + (value.uint64_ > INT64_MAX ? "UL" : "L");
    default: return std::to_string(widenedInteger());
  }
}

primitive primitive::not_(const primitive &operand) { return !operand.to<bool>(); }

primitive primitive::positive(const primitive &operand) { return castTo(commonType(operand, operand), operand); }

primitive primitive::negative(const primitive &operand) { return mult(operand, -1); }

primitive primitive::tilde(const primitive &operand) {
  requireIntegers(operand, operand, "~");
  return operand.isBool() ? not_(operand) : xor_(operand, -1);
}

primitive &primitive::leftIncrement(primitive &operand) { return step(operand, 1); }

primitive &primitive::leftDecrement(primitive &operand) { return step(operand, -1); }

primitive primitive::rightIncrement(primitive &operand) {
  const primitive before = operand;
  step(operand, 1);
  return before;
}

primitive primitive::rightDecrement(primitive &operand) {
  const primitive before = operand;
  step(operand, -1);
  return before;
}

#define OKL_COMPARISON(name, op)                                      \
  primitive primitive::name(const primitive &a, const primitive &b) { \
    const primitive x = castTo(commonType(a, b), a);                  \
    const primitive y = castTo(commonType(a, b), b);                  \
    if (x.isFloat()) {                                                \
      return x.to<double>() op y.to<double>();                        \
    }                                                                 \
    if (x.isSigned()) {                                               \
      return x.to<int64_t>() op y.to<int64_t>();                      \
    }                                                                 \
    return x.to<uint64_t>() op y.to<uint64_t>();                      \
  }
OKL_COMPARISON(lessThan, <)
OKL_COMPARISON(lessThanEq, <=)
OKL_COMPARISON(equal, ==)

primitive primitive::notEqual(const primitive &a, const primitive &b) { return not_(equal(a, b)); }

primitive primitive::greaterThanEq(const primitive &a, const primitive &b) { return lessThanEq(b, a); }

primitive primitive::greaterThan(const primitive &a, const primitive &b) { return lessThan(b, a); }

primitive primitive::compare(const primitive &a, const primitive &b) { return sub(lessThan(b, a), lessThan(a, b)); }

primitive primitive::and_(const primitive &a, const primitive &b) { return a.to<bool>() && b.to<bool>(); }

primitive primitive::or_(const primitive &a, const primitive &b) { return a.to<bool>() || b.to<bool>(); }

// Integers are computed in 64 unsigned bits and then narrowed, so that overflow wraps.
#define OKL_ARITHMETIC(name, op)                                           \
  primitive primitive::name(const primitive &a, const primitive &b) {      \
    if (a.isFloat() || b.isFloat()) {                                      \
      return castTo(commonType(a, b), a.to<double>() op b.to<double>());   \
    }                                                                      \
    return castTo(commonType(a, b), a.to<uint64_t>() op b.to<uint64_t>()); \
  }
OKL_ARITHMETIC(add, +)
OKL_ARITHMETIC(sub, -)
OKL_ARITHMETIC(mult, *)

#define OKL_BITWISE(name, op)                                              \
  primitive primitive::name(const primitive &a, const primitive &b) {      \
    requireIntegers(a, b, #op);                                            \
    return castTo(commonType(a, b), a.to<uint64_t>() op b.to<uint64_t>()); \
  }
OKL_BITWISE(bitAnd, &)
OKL_BITWISE(bitOr, |)
OKL_BITWISE(xor_, ^)

primitive primitive::div(const primitive &a, const primitive &b) {
  if (a.isFloat() || b.isFloat()) {
    return castTo(commonType(a, b), a.to<double>() / b.to<double>());
  }
  return divideIntegers(a, b, false);
}

primitive primitive::mod(const primitive &a, const primitive &b) {
  requireIntegers(a, b, "%");
  return divideIntegers(a, b, true);
}

primitive primitive::leftShift(const primitive &a, const primitive &b) {
  const int count = shiftCount(a, b, "<<");
  return castTo(commonType(a, a), a.to<uint64_t>() << count);
}

primitive primitive::rightShift(const primitive &a, const primitive &b) {
  const int count = shiftCount(a, b, ">>");
  if (a.isUnsigned()) {
    return castTo(commonType(a, a), a.to<uint64_t>() >> count);
  }
  return castTo(commonType(a, a), a.to<int64_t>() >> count);
}

}  // namespace occa
