// <math.h> and <cmath>. The functions are built in, so this adds the constants and the names in `std`.
#pragma once

#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#ifndef M_E
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#endif

#if defined(__clang__) || __CUDACC_VER_MAJOR__ >= 13
#define OKL_FLOAT_FROM_BITS(bits) __builtin_bit_cast(float, bits)
#else
#define OKL_FLOAT_FROM_BITS(bits) __int_as_float(bits)
#endif
#ifndef INFINITY
#define INFINITY OKL_FLOAT_FROM_BITS(0x7f800000)
#endif
#ifndef NAN
#define NAN OKL_FLOAT_FROM_BITS(0x7fc00000)
#endif
#ifndef HUGE_VAL
#define HUGE_VAL ((double)INFINITY)
#define HUGE_VALF INFINITY
#endif

// C++ computes in `double` when the arguments are integers or of mixed types. NVRTC alone finds such a call ambiguous.
#ifndef __clang__
template <class T> struct okl_promoted {};
#define OKL_PROMOTE(T) template <> struct okl_promoted<T> { typedef double type; };
OKL_PROMOTE(int) OKL_PROMOTE(long) OKL_PROMOTE(long long) OKL_PROMOTE(float) OKL_PROMOTE(double)
OKL_PROMOTE(unsigned) OKL_PROMOTE(unsigned long) OKL_PROMOTE(unsigned long long)

#define OKL_UNARY(name) \
  template <class T> __device__ typename okl_promoted<T>::type name(T x) { return name((double)x); }
OKL_UNARY(sqrt) OKL_UNARY(cbrt) OKL_UNARY(exp) OKL_UNARY(exp2) OKL_UNARY(log) OKL_UNARY(log2) OKL_UNARY(log10)
OKL_UNARY(sin) OKL_UNARY(cos) OKL_UNARY(tan) OKL_UNARY(asin) OKL_UNARY(acos) OKL_UNARY(atan) OKL_UNARY(tanh)
OKL_UNARY(fabs) OKL_UNARY(ceil) OKL_UNARY(floor) OKL_UNARY(round) OKL_UNARY(tgamma) OKL_UNARY(lgamma)

#define OKL_BINARY(name) \
  template <class T, class U, class = typename okl_promoted<U>::type> \
  __device__ typename okl_promoted<T>::type name(T x, U y) { return name((double)x, (double)y); }
OKL_BINARY(pow) OKL_BINARY(atan2) OKL_BINARY(fmod) OKL_BINARY(fmin) OKL_BINARY(fmax) OKL_BINARY(hypot)

#undef OKL_PROMOTE
#undef OKL_UNARY
#undef OKL_BINARY
#endif

namespace std {
using ::abs, ::fabs, ::fmod, ::remainder, ::remquo, ::fma, ::fmax, ::fmin, ::fdim, ::copysign, ::nextafter, ::nan;
using ::exp, ::exp2, ::expm1, ::log, ::log2, ::log10, ::log1p, ::pow, ::sqrt, ::cbrt, ::hypot;
using ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::atan2, ::sinh, ::cosh, ::tanh, ::asinh, ::acosh, ::atanh;
using ::erf, ::erfc, ::tgamma, ::lgamma, ::frexp, ::ldexp, ::modf, ::scalbn, ::scalbln, ::ilogb, ::logb;
using ::ceil, ::floor, ::trunc, ::round, ::lround, ::llround, ::nearbyint, ::rint, ::lrint, ::llrint;
using ::isfinite, ::isinf, ::isnan, ::signbit;
using ::fabsf, ::fmodf, ::fmaf, ::fmaxf, ::fminf, ::expf, ::logf, ::powf, ::sqrtf, ::sinf, ::cosf, ::ceilf, ::floorf;
}
