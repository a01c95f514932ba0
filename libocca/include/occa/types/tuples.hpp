// The host's counterparts of the kernels' vector types. A three-component vector is stored as four, as in OpenCL.
#pragma once

#include <cmath>
#include <ostream>

namespace occa {

template <class T>
class type2 {
 public:
  union {
    T s0, x;
  };
  union {
    T s1, y;
  };

  type2(const T &x_ = 0, const T &y_ = 0) : x(x_), y(y_) {}
};

template <class T>
class type4 {
 public:
  union {
    T s0, x;
  };
  union {
    T s1, y;
  };
  union {
    T s2, z;
  };
  union {
    T s3, w;
  };

  type4(const T &x_ = 0, const T &y_ = 0, const T &z_ = 0, const T &w_ = 0) : x(x_), y(y_), z(z_), w(w_) {}
};

#define OKL_VECTOR_TYPES(name, component) \
  typedef type2<component> name##2;       \
  typedef type4<component> name##3;       \
  typedef type4<component> name##4;
OKL_VECTOR_TYPES(char, char)
OKL_VECTOR_TYPES(uchar, unsigned char)
OKL_VECTOR_TYPES(short, short)
OKL_VECTOR_TYPES(ushort, unsigned short)
OKL_VECTOR_TYPES(int, int)
OKL_VECTOR_TYPES(uint, unsigned int)
OKL_VECTOR_TYPES(long, long)
OKL_VECTOR_TYPES(ulong, unsigned long)
OKL_VECTOR_TYPES(float, float)
OKL_VECTOR_TYPES(double, double)
#undef OKL_VECTOR_TYPES

// Arithmetic is by component, and a scalar operand applies to every component.
#define OKL_VECTOR_OPERATOR(op)                                      \
  template <class T>                                                 \
  type2<T> operator op(const type2<T> &a, const type2<T> &b) {       \
    return type2<T>(a.x op b.x, a.y op b.y);                         \
  }                                                                  \
  template <class T, class Scalar>                                   \
  type2<T> operator op(const type2<T> &a, const Scalar b) {          \
    return type2<T>(a.x op b, a.y op b);                             \
  }                                                                  \
  template <class T, class Scalar>                                   \
  type2<T> operator op(const Scalar a, const type2<T> &b) {          \
    return type2<T>(a op b.x, a op b.y);                             \
  }                                                                  \
  template <class T, class Operand>                                  \
  type2<T> &operator op## = (type2<T> & a, const Operand &b) {       \
    return a = a op b;                                               \
  }                                                                  \
  template <class T>                                                 \
  type4<T> operator op(const type4<T> &a, const type4<T> &b) {       \
    return type4<T>(a.x op b.x, a.y op b.y, a.z op b.z, a.w op b.w); \
  }                                                                  \
  template <class T, class Scalar>                                   \
  type4<T> operator op(const type4<T> &a, const Scalar b) {          \
    return type4<T>(a.x op b, a.y op b, a.z op b, a.w op b);         \
  }                                                                  \
  template <class T, class Scalar>                                   \
  type4<T> operator op(const Scalar a, const type4<T> &b) {          \
    return type4<T>(a op b.x, a op b.y, a op b.z, a op b.w);         \
  }                                                                  \
  template <class T, class Operand>                                  \
  type4<T> &operator op## = (type4<T> & a, const Operand &b) {       \
    return a = a op b;                                               \
  }
OKL_VECTOR_OPERATOR(+)
OKL_VECTOR_OPERATOR(-)
OKL_VECTOR_OPERATOR(*)
OKL_VECTOR_OPERATOR(/)
#undef OKL_VECTOR_OPERATOR

template <class T>
type2<T> operator-(const type2<T> &v) {
  return type2<T>(-v.x, -v.y);
}

template <class T>
type4<T> operator-(const type4<T> &v) {
  return type4<T>(-v.x, -v.y, -v.z, -v.w);
}

template <class T>
std::ostream &operator<<(std::ostream &out, const type2<T> &v) {
  return out << '[' << v.x << ", " << v.y << "]\n";
}

template <class T>
std::ostream &operator<<(std::ostream &out, const type4<T> &v) {
  return out << '[' << v.x << ", " << v.y << ", " << v.z << ", " << v.w << "]\n";
}

template <class T>
double dot(const type2<T> &a, const type2<T> &b) {
  return a.x * b.x + a.y * b.y;
}

template <class T>
double dot(const type4<T> &a, const type4<T> &b) {
  return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

template <class T>
double length(const type2<T> &v) {
  return std::sqrt(dot(v, v));
}

template <class T>
double length(const type4<T> &v) {
  return std::sqrt(dot(v, v));
}

template <class T>
type2<T> normalize(const type2<T> &v) {
  return v * (1 / length(v));
}

template <class T>
type4<T> normalize(const type4<T> &v) {
  return v * (1 / length(v));
}

template <class T>
T clamp(const T &value, const T low, const T high) {
  if (value < low) {
    return low;
  }
  return high < value ? high : value;
}

template <class T, class Scalar>
type2<T> clamp(const type2<T> &v, const Scalar low, const Scalar high) {
  return type2<T>(occa::clamp<T>(v.x, low, high), occa::clamp<T>(v.y, low, high));
}

template <class T, class Scalar>
type4<T> clamp(const type4<T> &v, const Scalar low, const Scalar high) {
  return type4<T>(occa::clamp<T>(v.x, low, high), occa::clamp<T>(v.y, low, high), occa::clamp<T>(v.z, low, high),
                  occa::clamp<T>(v.w, low, high));
}

/// The left-handed product, which is b × a. Host code written for OCCA depends on that sign.
template <class T>
type4<T> cross(const type4<T> &a, const type4<T> &b) {
  return type4<T>(b.y * a.z - b.z * a.y, b.z * a.x - b.x * a.z, b.x * a.y - b.y * a.x);
}

}  // namespace occa
