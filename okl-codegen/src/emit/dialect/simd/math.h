// Math on vectors. The functions that are written out here give the same bits as their scalar forms.
namespace okl_simd {
// Returns the vector whose lanes are the C function `name` of those of `a`, and of any further arguments.
#define OKL_BY_LANE(name, ...) \
  for (int l = 0; l < width<Vector>; ++l) { \
    if constexpr (is_wide<Vector>) a[l] = __builtin_##name(__VA_ARGS__); \
    else a[l] = __builtin_##name##f(__VA_ARGS__); \
  } \
  return a

// Returns the result of an x86 instruction, if the vector fills a register. The compilers' built-ins for these differ.
#if defined(__AVX512F__)
#define OKL_REGISTER 64
#elif defined(__AVX__)
#define OKL_REGISTER 32
#endif
#if defined(OKL_REGISTER)
#define OKL_INSTRUCTION(name, name_512, immediate) \
  if constexpr (sizeof a == 64 && sizeof a <= OKL_REGISTER) OKL_ASSEMBLY("v" name_512, immediate, "v") \
  else if constexpr (sizeof a >= 16 && sizeof a <= OKL_REGISTER) OKL_ASSEMBLY("v" name, immediate, "x")
#elif defined(__SSE4_1__)
#define OKL_INSTRUCTION(name, name_512, immediate) if constexpr (sizeof a == 16) OKL_ASSEMBLY(name, immediate, "x")
#else
#define OKL_INSTRUCTION(name, name_512, immediate)
#endif
#define OKL_ASSEMBLY(name, immediate, kind) { \
    Vector result; \
    if constexpr (is_wide<Vector>) __asm__(name "pd " immediate "%1, %0" : "=" kind(result) : kind(a)); \
    else __asm__(name "ps " immediate "%1, %0" : "=" kind(result) : kind(a)); \
    return result; \
  }
#define OKL_ONE_INSTRUCTION(name, ...) \
  template <class Vector> OKL_INLINE Vector name(Vector a) { OKL_INSTRUCTION(__VA_ARGS__) OKL_BY_LANE(name, a[l]); }
OKL_ONE_INSTRUCTION(sqrt, "sqrt", "sqrt", "")
OKL_ONE_INSTRUCTION(floor, "round", "rndscale", "$9, ")
OKL_ONE_INSTRUCTION(ceil, "round", "rndscale", "$10, ")
OKL_ONE_INSTRUCTION(trunc, "round", "rndscale", "$11, ")
OKL_ONE_INSTRUCTION(rint, "round", "rndscale", "$12, ")

template <class Vector> OKL_INLINE Vector fma(Vector a, Vector b, Vector c) { OKL_BY_LANE(fma, a[l], b[l], c[l]); }

template <class Vector> OKL_INLINE mask_for<Vector> magnitude_bits() {
  return splat<mask_for<Vector>>(is_wide<Vector> ? __LONG_MAX__ : __INT_MAX__);
}
template <class Vector> OKL_INLINE Vector fabs(Vector a) { return (Vector)((mask_for<Vector>)a & magnitude_bits<Vector>()); }
template <class Vector> OKL_INLINE Vector copysign(Vector a, Vector b) {
  return (Vector)((mask_for<Vector>)fabs(a) | ((mask_for<Vector>)b & ~magnitude_bits<Vector>()));
}
template <class Vector> OKL_INLINE Vector round(Vector a) {
  const Vector whole = trunc(a);
  return select(fabs(a - whole) >= splat<Vector>(0.5), whole + copysign(splat<Vector>(1), a), whole);
}
template <class Vector> OKL_INLINE Vector rsqrt(Vector a) { return splat<Vector>(1) / sqrt(a); }
template <class Vector> OKL_INLINE Vector fmin(Vector a, Vector b) { return select((b < a) | (a != a), b, a); }
template <class Vector> OKL_INLINE Vector fmax(Vector a, Vector b) { return select((b > a) | (a != a), b, a); }
template <class Vector> OKL_INLINE Vector least(Vector a, Vector b) { return select(b < a, b, a); }
template <class Vector> OKL_INLINE Vector greatest(Vector a, Vector b) { return select(b > a, b, a); }
template <class Vector> OKL_INLINE Vector magnitude(Vector a) { return select(a < Vector{}, -a, a); }

// The upper halves of the products of `unsigned int`s.
template <class Vector> OKL_INLINE Vector high_product(Vector a, Vector b) {
  using Pairs = as<unsigned long, Vector>;
  const Pairs lower = ((Pairs)a & 0xffffffff) * ((Pairs)b & 0xffffffff);
  const Pairs upper = ((Pairs)a >> 32) * ((Pairs)b >> 32);
  return (Vector)(lower >> 32 | (upper & ~0xffffffffUL));
}

// The rest come from glibc's libmvec where it has them, and are otherwise computed lane by lane. Kernels count on
// results such as `pow(2, 10)` and `log10(1000)` being exact, so round arguments always go to the scalar function.
#if defined(__x86_64__) && defined(__gnu_linux__) && !defined(OKL_SCALAR_MATH)
#include <features.h>
#define OKL_GLIBC (__GLIBC__ * 100 + __GLIBC_MINOR__)
#else
#define OKL_GLIBC 0
#endif
#define OKL_FORMS_1(name, isa, doubles, floats) \
  vector<double, doubles> name##_library(vector<double, doubles>) noexcept \
    __asm__("_ZGV" #isa "N" #doubles "v_" #name) __attribute__((const)); \
  vector<float, floats> name##_library(vector<float, floats>) noexcept \
    __asm__("_ZGV" #isa "N" #floats "v_" #name "f") __attribute__((const));
#define OKL_FORMS_2(name, isa, doubles, floats) \
  vector<double, doubles> name##_library(vector<double, doubles>, vector<double, doubles>) noexcept \
    __asm__("_ZGV" #isa "N" #doubles "vv_" #name) __attribute__((const)); \
  vector<float, floats> name##_library(vector<float, floats>, vector<float, floats>) noexcept \
    __asm__("_ZGV" #isa "N" #floats "vv_" #name "f") __attribute__((const));
#if defined(__AVX512F__)
#define OKL_ALL_FORMS(FORMS, name) FORMS(name, b, 2, 4) FORMS(name, d, 4, 8) FORMS(name, e, 8, 16)
#elif defined(__AVX2__)
#define OKL_ALL_FORMS(FORMS, name) FORMS(name, b, 2, 4) FORMS(name, d, 4, 8)
#else
#define OKL_ALL_FORMS(FORMS, name) FORMS(name, b, 2, 4)
#endif
#if OKL_GLIBC >= 222
#define OKL_SINCE_22 OKL_ALL_FORMS
#else
#define OKL_SINCE_22(FORMS, name)
#endif
#if OKL_GLIBC >= 235
#define OKL_SINCE_35 OKL_ALL_FORMS
#else
#define OKL_SINCE_35(FORMS, name)
#endif

template <class Vector> OKL_INLINE mask_for<Vector> is_round(Vector a) {
  const Vector scaled = a * splat<Vector>(16);
  return (scaled == trunc(scaled)) & (fabs(a) < splat<Vector>(is_wide<Vector> ? 1e23 : 1e11));
}

#define OKL_LIBRARY_1(name, since, keeps_exact) \
  template <class Vector> OKL_RARE Vector name##_by_lane(Vector a) { OKL_BY_LANE(name, a[l]); } \
  template <class Vector> OKL_INLINE Vector name##_library(Vector a) { return name##_by_lane(a); } \
  OKL_SINCE_##since(OKL_FORMS_1, name) \
  template <class Vector> OKL_INLINE Vector name(Vector a) { \
    const Vector result = name##_library(a); \
    if constexpr (keeps_exact) if (any(is_round(a))) return select(is_round(a), name##_by_lane(a), result); \
    return result; \
  }
#define OKL_LIBRARY_2(name, since, keeps_exact) \
  template <class Vector> OKL_RARE Vector name##_by_lane(Vector a, Vector b) { OKL_BY_LANE(name, a[l], b[l]); } \
  template <class Vector> OKL_INLINE Vector name##_library(Vector a, Vector b) { return name##_by_lane(a, b); } \
  OKL_SINCE_##since(OKL_FORMS_2, name) \
  template <class Vector> OKL_INLINE Vector name(Vector a, Vector b) { \
    const Vector result = name##_library(a, b); \
    if constexpr (keeps_exact) { \
      const auto may_be_exact = is_round(a) & is_round(b); \
      if (any(may_be_exact)) return select(may_be_exact, name##_by_lane(a, b), result); \
    } \
    return result; \
  }
}
