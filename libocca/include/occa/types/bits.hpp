#pragma once

#include <cstring>
#include <occa/types/typedefs.hpp>

namespace occa {

/// A set of 128 flags, of which `b1` holds the upper half and `b2` the lower.
class bitfield {
 public:
  udim_t b1, b2;

  bitfield(udim_t lower = 0) : b1(0), b2(lower) {}
  bitfield(udim_t upper, udim_t lower) : b1(upper), b2(lower) {}

  static int bits() { return 128; }

  bool operator==(const bitfield &other) const { return b1 == other.b1 && b2 == other.b2; }
  bool operator!=(const bitfield &other) const { return !(*this == other); }
  bool operator<(const bitfield &other) const { return b1 == other.b1 ? b2 < other.b2 : b1 < other.b1; }
  bool operator>(const bitfield &other) const { return other < *this; }
  bool operator<=(const bitfield &other) const { return !(other < *this); }
  bool operator>=(const bitfield &other) const { return !(*this < other); }

  bitfield operator|(const bitfield &other) const { return bitfield(b1 | other.b1, b2 | other.b2); }
  bitfield operator&(const bitfield &other) const { return bitfield(b1 & other.b1, b2 & other.b2); }
  bitfield operator<<(int shift) const { return bitfield(*this) <<= shift; }
  bitfield operator>>(int shift) const { return bitfield(*this) >>= shift; }

  bitfield &operator<<=(int shift) {
    for (int step = 0; step < shift && step < bits(); ++step) {
      b1 = (b1 << 1) | (b2 >> 63);
      b2 <<= 1;
    }
    return *this;
  }

  bitfield &operator>>=(int shift) {
    for (int step = 0; step < shift && step < bits(); ++step) {
      b2 = (b2 >> 1) | (b1 << 63);
      b1 >>= 1;
    }
    return *this;
  }

  operator bool() const { return (b1 | b2) != 0; }
};

template <class A, class B>
bool areBitwiseEqual(A a, B b) {
  return sizeof(A) == sizeof(B) && std::memcmp(&a, &b, sizeof(A)) == 0;
}

}  // namespace occa
