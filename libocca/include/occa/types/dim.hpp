#pragma once

#include <occa/types/typedefs.hpp>
#include <ostream>

namespace occa {

/// The extents of a launch along up to three axes. An unused axis has the extent 1.
class dim {
 public:
  int dims;
  udim_t x, y, z;

  dim() : dim(0, 1, 1, 1) {}
  dim(udim_t x_) : dim(1, x_, 1, 1) {}
  dim(udim_t x_, udim_t y_) : dim(2, x_, y_, 1) {}
  dim(udim_t x_, udim_t y_, udim_t z_) : dim(3, x_, y_, z_) {}
  dim(int dims_, udim_t x_, udim_t y_, udim_t z_) : dims(dims_), x(x_), y(y_), z(z_) {}

  bool operator==(const dim &other) const { return dims == other.dims && x == other.x && y == other.y && z == other.z; }

  dim operator+(const dim &other) const { return dim(axesWith(other), x + other.x, y + other.y, z + other.z); }
  dim operator-(const dim &other) const { return dim(axesWith(other), x - other.x, y - other.y, z - other.z); }
  dim operator*(const dim &other) const { return dim(axesWith(other), x * other.x, y * other.y, z * other.z); }
  dim operator/(const dim &other) const { return dim(axesWith(other), x / other.x, y / other.y, z / other.z); }

  template <class T>
  static bool hasNegativeBitSet(const T &value) {
    return (value >> (8 * sizeof(T) - 1)) != 0;
  }

  bool isZero() const { return x == 0 || y == 0 || z == 0; }
  bool hasNegativeEntries() const { return hasNegativeBitSet(x | y | z); }

  udim_t &operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
  udim_t operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }

 private:
  int axesWith(const dim &other) const { return dims < other.dims ? other.dims : dims; }
};

inline std::ostream &operator<<(std::ostream &out, const dim &extents) {
  out << '[';
  for (int axis = 0; axis < extents.dims && axis < 3; ++axis) {
    out << (axis == 0 ? "" : ", ") << extents[axis];
  }
  return out << ']';
}

}  // namespace occa
