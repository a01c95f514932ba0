#pragma once

#include <occa/dtype/dtype.hpp>
#include <occa/types/typeinfo.hpp>

namespace occa {

class memory;

namespace dtype {

extern const dtype_t none, void_, byte, memory;
extern const dtype_t bool_, char_, short_, int_, long_, float_, double_;

// Signedness is not part of a dtype, so each of these equals one of the above.
extern const dtype_t int8, uint8, int16, uint16, int32, uint32, int64, uint64;

extern const dtype_t char2, char3, char4, uchar2, uchar3, uchar4;
extern const dtype_t short2, short3, short4, ushort2, ushort3, ushort4;
extern const dtype_t int2, int3, int4, uint2, uint3, uint4;
extern const dtype_t long2, long3, long4, ulong2, ulong3, ulong4;
extern const dtype_t float2, float3, float4, double2, double3, double4;

/// The dtype of `T`, or of what it points to. It is `none` for a type that nobody has specialised this for.
template <class T>
dtype_t get() {
  typedef typename std::remove_cv<typename std::remove_pointer<T>::type>::type base;
  return std::is_same<T, base>::value ? none : get<base>();
}

#define OKL_DTYPE_OF(T, constant) \
  template <>                     \
  inline dtype_t get<T>() {       \
    return constant;              \
  }
#define OKL_DTYPE_OF_VECTORS(name) OKL_DTYPE_OF(occa::name##2, name##2) OKL_DTYPE_OF(occa::name##4, name##4)
OKL_DTYPE_OF(void, void_)
OKL_DTYPE_OF(bool, bool_)
OKL_DTYPE_OF(char, char_)
OKL_DTYPE_OF(signed char, char_)
OKL_DTYPE_OF(unsigned char, char_)
OKL_DTYPE_OF(short, short_)
OKL_DTYPE_OF(unsigned short, short_)
OKL_DTYPE_OF(int, int_)
OKL_DTYPE_OF(unsigned int, int_)
OKL_DTYPE_OF(long, long_)
OKL_DTYPE_OF(unsigned long, long_)
OKL_DTYPE_OF(long long, long_)
OKL_DTYPE_OF(unsigned long long, long_)
OKL_DTYPE_OF(float, float_)
OKL_DTYPE_OF(double, double_)
OKL_DTYPE_OF(occa::memory, memory)
OKL_DTYPE_OF_VECTORS(char)
OKL_DTYPE_OF_VECTORS(uchar)
OKL_DTYPE_OF_VECTORS(short)
OKL_DTYPE_OF_VECTORS(ushort)
OKL_DTYPE_OF_VECTORS(int)
OKL_DTYPE_OF_VECTORS(uint)
OKL_DTYPE_OF_VECTORS(long)
OKL_DTYPE_OF_VECTORS(ulong)
OKL_DTYPE_OF_VECTORS(float)
OKL_DTYPE_OF_VECTORS(double)
#undef OKL_DTYPE_OF_VECTORS
#undef OKL_DTYPE_OF

template <class... Types>
dtypeVector getMany() {
  return dtypeVector{get<Types>()...};
}

}  // namespace dtype
}  // namespace occa
