// Vectors and masks, in the extensions that GCC and Clang share. Each operation has a plain form for any processor,
// and some have a faster one for x86. A mask is a vector of signed integers that are -1 for true and 0 for false.
#if !defined(__GNUC__) || defined(__NVCOMPILER) || defined(__INTEL_COMPILER)
#error this compiler lacks the vector extensions of GCC and Clang
#endif
#pragma GCC diagnostic ignored "-Wpsabi"
#define OKL_INLINE static inline __attribute__((always_inline))
#define OKL_RARE static __attribute__((noinline))

// Returns the vector whose lane `l` is `LANE(l)`.
#define OKL_FOUR(LANE, l) LANE(l), LANE(l + 1), LANE(l + 2), LANE(l + 3)
#define OKL_RETURN_LANES(LANE) \
  if constexpr (width<Vector> == 2) return Vector{LANE(0), LANE(1)}; \
  else if constexpr (width<Vector> == 4) return Vector{OKL_FOUR(LANE, 0)}; \
  else if constexpr (width<Vector> == 8) return Vector{OKL_FOUR(LANE, 0), OKL_FOUR(LANE, 4)}; \
  else return Vector{OKL_FOUR(LANE, 0), OKL_FOUR(LANE, 4), OKL_FOUR(LANE, 8), OKL_FOUR(LANE, 12)}

namespace okl_simd {
template <class Number, int lanes> struct vector_type {
  typedef Number aligned __attribute__((vector_size(lanes * sizeof(Number))));
  struct __attribute__((packed, may_alias)) unaligned { aligned value; };
};
template <class Number, int lanes> using vector = typename vector_type<Number, lanes>::aligned;
template <class Vector> using element = decltype(+Vector{}[0]);
template <class Vector> constexpr int width = sizeof(Vector) / sizeof(element<Vector>);
template <class Vector> constexpr bool is_wide = sizeof(element<Vector>) == 8;
template <class Vector> using mask_for = decltype(Vector{} < Vector{});
// The same bytes, as other numbers.
template <class Number, class Vector> using as = vector<Number, sizeof(Vector) / sizeof(Number)>;

// Stands for a mask of the first lanes, where their number is a constant.
template <int lanes> struct first {};
template <class Mask> constexpr int known_lanes = 0;
template <int lanes> constexpr int known_lanes<first<lanes>> = lanes;

template <class Vector> OKL_INLINE Vector splat(element<Vector> number) {
#define OKL_LANE(l) number
  OKL_RETURN_LANES(OKL_LANE);
#undef OKL_LANE
}

template <class Vector> OKL_INLINE Vector lane_numbers() {
#define OKL_LANE(l) l
  OKL_RETURN_LANES(OKL_LANE);
#undef OKL_LANE
}

// `start`, `start + step`, and so on. Lanes that are idle may wrap around.
template <class Vector> OKL_INLINE Vector ramp(unsigned long start, unsigned long step) {
  if constexpr (is_wide<Vector>) return (Vector)(lane_numbers<as<unsigned long, Vector>>() * step + start);
  else return (Vector)(lane_numbers<as<unsigned, Vector>>() * (unsigned)step + (unsigned)start);
}

template <class Vector, class Source> OKL_INLINE Vector convert(Source source) {
#if defined(__clang__)
  return __builtin_convertvector(source, Vector);
#else
  // GCC's built-in takes several instructions to change the size of the elements, where these forms take one.
  constexpr bool has_integers = element<Vector>(0.5) == 0 && element<Source>(0.5) == 0;
  if constexpr (has_integers && sizeof(Vector) == sizeof(Source)) {
    return (Vector)source;
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
  } else if constexpr (has_integers && sizeof(Vector) < sizeof(Source)) {
    const auto halves = (as<element<Vector>, Source>)source;
#define OKL_LANE(l) halves[2 * (l)]
    OKL_RETURN_LANES(OKL_LANE);
#undef OKL_LANE
#endif
#if __GNUC__ >= 9
  } else if constexpr (sizeof(Vector) <= sizeof(Source) || sizeof(Vector) > __BIGGEST_ALIGNMENT__) {
    return __builtin_convertvector(source, Vector);
#endif
  } else {
#define OKL_LANE(l) (element<Vector>)source[l]
    OKL_RETURN_LANES(OKL_LANE);
#undef OKL_LANE
  }
#endif
}

template <class Vector> OKL_INLINE Vector reverse(Vector source) {
#define OKL_LANE(l) source[width<Vector> - 1 - (l)]
  OKL_RETURN_LANES(OKL_LANE);
#undef OKL_LANE
}

// The mask of the lanes whose number is below `end`.
template <class Mask> OKL_INLINE Mask below(long end) {
  return lane_numbers<Mask>() < splat<Mask>(end < width<Mask> ? end : width<Mask>);
}

// Clang gives a comparison a type of its own, so only one of the two sides is deduced.
template <class Mask, class Vector> OKL_INLINE Vector select(Mask mask, decltype(Vector{}) then, Vector otherwise) {
  const auto chosen = convert<mask_for<Vector>>(mask);
#if defined(__clang__) && __clang_major__ < 10
  return (Vector)((chosen & (mask_for<Vector>)then) | (~chosen & (mask_for<Vector>)otherwise));
#else
  return chosen < 0 ? then : otherwise;
#endif
}

// Adds one to the integers of the active lanes, whose mask is -1. A loop waits far less for this than for a `select`.
template <class Mask, class Vector> OKL_INLINE Vector count(Mask mask, Vector counters) {
  return counters - (Vector)convert<mask_for<Vector>>(mask);
}

// One bit for each lane of a mask.
template <int lanes> OKL_INLINE unsigned bits(first<lanes>) { return (1u << lanes) - 1; }
template <class Mask> OKL_INLINE unsigned bits(Mask mask) {
#ifdef __AVX512DQ__
  if constexpr (sizeof mask == 64 && is_wide<Mask>) return __builtin_ia32_cvtq2mask512((as<long long, Mask>)mask);
  else if constexpr (sizeof mask == 64) return __builtin_ia32_cvtd2mask512((as<int, Mask>)mask);
  else
#endif
#ifdef __AVX__
  if constexpr (sizeof mask == 32 && is_wide<Mask>) return __builtin_ia32_movmskpd256((as<double, Mask>)mask);
  else if constexpr (sizeof mask == 32) return __builtin_ia32_movmskps256((as<float, Mask>)mask);
  else
#endif
#ifdef __SSE2__
  if constexpr (sizeof mask == 16 && is_wide<Mask>) return __builtin_ia32_movmskpd((as<double, Mask>)mask);
  else if constexpr (sizeof mask == 16) return __builtin_ia32_movmskps((as<float, Mask>)mask);
  else
#endif
  {
    unsigned found = 0;
    for (int l = 0; l < width<Mask>; ++l) found |= mask[l] & 1 << l;
    return found;
  }
}
template <class Mask> OKL_INLINE bool any(Mask mask) { return bits(mask) != 0; }
template <class Mask> OKL_INLINE bool all(Mask mask) { return bits(mask) == (1u << width<Mask>) - 1; }

// Half a unit more keeps a quotient so far from any whole number that no rounding of `double`s can carry it across one.
// Dividing by zero in an idle lane does no harm.
template <class Vector> OKL_INLINE Vector divide(Vector a, Vector b) {
  using Reals = vector<double, width<Vector>>;
#if defined(__clang__) || __GNUC__ >= 9
#define OKL_CONVERT(Type, source) __builtin_convertvector(source, Type)
#else
#define OKL_CONVERT(Type, source) convert<Type>(source)
#endif
  const Reals further = OKL_CONVERT(Reals, a) + (OKL_CONVERT(Reals, a >> 31) + 0.5);
  return OKL_CONVERT(Vector, further * (1.0 / OKL_CONVERT(Reals, b)));
}

// An index that wraps around is seldom past twice its period.
template <class Vector> OKL_INLINE Vector modulo(Vector a, Vector b) {
  using Unsigned = as<unsigned, Vector>;
  const Vector once = (Vector)((Unsigned)a - (Unsigned)(b & (a >= b)));
  if (all(((a | b) >= 0) & (once < b))) return once;
  return (Vector)((Unsigned)a - (Unsigned)divide(a, b) * (Unsigned)b);
}

// Idle lanes compute with whatever they hold, so a program that traps on floating-point exceptions must not do so here.
struct no_traps {
#ifdef __SSE__
  const unsigned saved = __builtin_ia32_stmxcsr();
  OKL_RARE void set(unsigned saved, unsigned masks) noexcept { if (~saved & 0x1f80) __builtin_ia32_ldmxcsr(saved | masks); }
  no_traps() { set(saved, 0x1f80); }
  ~no_traps() { set(saved, 0); }
#else
  no_traps() {}
#endif
};
}

#define OKL_VECTORS(lanes) \
  using okl_int##lanes = okl_simd::vector<int, lanes>; \
  using okl_uint##lanes = okl_simd::vector<unsigned, lanes>; \
  using okl_long##lanes = okl_simd::vector<long, lanes>; \
  using okl_ulong##lanes = okl_simd::vector<unsigned long, lanes>; \
  using okl_float##lanes = okl_simd::vector<float, lanes>; \
  using okl_double##lanes = okl_simd::vector<double, lanes>;
OKL_VECTORS(2) OKL_VECTORS(4) OKL_VECTORS(8) OKL_VECTORS(16)
