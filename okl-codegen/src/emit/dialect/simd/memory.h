// Loads and stores. `active` is a mask or a `first`, and the memory of the other lanes is not touched. Numbers that are
// narrower than `int` are widened in a vector.
namespace okl_simd {
template <class Vector> using every = first<width<Vector>>;
template <class Vector> using unaligned = typename vector_type<element<Vector>, width<Vector>>::unaligned;

// The lanes of a vector as an array. To index a vector by a variable, a compiler would store all of it each time.
template <class Vector> struct spilled {
  element<Vector> lanes[width<Vector>];
  element<Vector> operator[](int l) const { return lanes[l]; }
};
OKL_INLINE long spill(long stride) { return stride; }
template <class Vector, class = element<Vector>> OKL_INLINE spilled<Vector> spill(Vector source) {
  spilled<Vector> copy;
  __builtin_memcpy(copy.lanes, &source, sizeof source);
  return copy;
}

// The place of lane `l`, which lies a number of times `scale` bytes from `base`. That number is a lane of `offsets`,
// or else `l` strides.
template <int scale, class Number> OKL_INLINE Number *at(Number *base, long stride, int l) {
  return (Number *)((const char *)base + l * stride * scale);
}
template <int scale, class Number, class Vector, class = element<Vector>>
OKL_INLINE Number *at(Number *base, const Vector &offsets, int l) {
  return (Number *)((const char *)base + (long)offsets[l] * scale);
}

template <class Vector, int scale, class Number, class Offsets>
OKL_RARE __attribute__((pure)) Vector gather_some(const Number *base, Offsets offsets, unsigned lanes) {
  const auto places = spill(offsets);
  Vector found = {};
  for (; lanes; lanes &= lanes - 1) found[__builtin_ctz(lanes)] = *at<scale>(base, places, __builtin_ctz(lanes));
  return found;
}

// Lanes store in order, so the last of several that share a place wins.
template <int scale, class Number, class Offsets, class Vector>
OKL_INLINE void scatter_some(Number *base, Offsets offsets, Vector value, unsigned lanes) {
  const auto places = spill(offsets);
  const auto numbers = spill(value);
  for (; lanes; lanes &= lanes - 1) *at<scale>(base, places, __builtin_ctz(lanes)) = numbers[__builtin_ctz(lanes)];
}

template <class Vector, int scale, class Number, class Offsets, class Active = every<Vector>>
OKL_INLINE Vector gather(const Number *base, Offsets offsets, Active active = {}) {
  if constexpr (known_lanes<Active> != 0) {
#define OKL_LANE(l) (l < known_lanes<Active> ? (element<Vector>)*at<scale>(base, offsets, l) : 0)
    OKL_RETURN_LANES(OKL_LANE);
#undef OKL_LANE
  } else {
    if (all(active)) return gather<Vector, scale>(base, offsets);
    return gather_some<Vector, scale>(base, offsets, bits(active));
  }
}

template <int scale, class Number, class Offsets, class Vector, class Active = every<Vector>>
OKL_INLINE void scatter(Number *base, Offsets offsets, Vector value, Active active = {}) {
  if constexpr (known_lanes<Active> != 0) {
    for (int l = 0; l < known_lanes<Active>; ++l) *at<scale>(base, offsets, l) = value[l];
  } else if (all(active)) {
    scatter<scale>(base, offsets, value);
  } else {
    scatter_some<scale>(base, offsets, value, bits(active));
  }
}

template <class Vector, class Active> OKL_INLINE mask_for<Vector> as_mask(Active active) {
  if constexpr (known_lanes<Active> != 0) return below<mask_for<Vector>>(known_lanes<Active>);
  else return convert<mask_for<Vector>>(active);
}

// A gather of whole elements by `int`s. x86 has an instruction for it, which pays for wide vectors and under a mask.
template <class Vector, class Number, class Indices, class Active = every<Vector>>
OKL_INLINE Vector lookup(const Number *base, Indices indices, Active active = {}) {
  [[maybe_unused]] constexpr bool fits = sizeof(Number) == sizeof(element<Vector>);
#ifdef __AVX512DQ__
  if constexpr (fits && sizeof(Vector) == 64 && is_wide<Vector>) {
    return (Vector)__builtin_ia32_gathersiv8df(as<double, Vector>{}, (const double *)base, indices, bits(active), 8);
  } else if constexpr (fits && sizeof(Vector) == 64) {
    return (Vector)__builtin_ia32_gathersiv16sf(as<float, Vector>{}, (const float *)base, indices, bits(active), 4);
  } else
#endif
#ifdef __AVX2__
#ifdef __clang__
#define OKL_GATHER(Real, gcc, clang) OKL_GATHER_WITH(Real, __builtin_ia32_##clang)
#else
#define OKL_GATHER(Real, gcc, clang) OKL_GATHER_WITH(Real, __builtin_ia32_##gcc)
#endif
#define OKL_GATHER_WITH(Real, builtin) \
  (Vector)builtin(as<Real, Vector>{}, (const Real *)base, indices, (as<Real, Vector>)as_mask<Vector>(active), sizeof(Real))
  if constexpr (fits && known_lanes<Active> == 0 && sizeof(Vector) == 32 && is_wide<Vector>) {
    if (all(active)) return gather<Vector, sizeof(Number)>(base, indices);
    return OKL_GATHER(double, gathersiv4df, gatherd_pd256);
  } else if constexpr (fits && known_lanes<Active> == 0 && sizeof(Vector) == 32) {
    return OKL_GATHER(float, gathersiv8sf, gatherd_ps256);
  } else if constexpr (fits && known_lanes<Active> == 0 && sizeof(Vector) == 16 && !is_wide<Vector>) {
    return OKL_GATHER(float, gathersiv4sf, gatherd_ps);
  } else
#endif
  return gather<Vector, sizeof(Number)>(base, indices, active);
}

// Consecutive elements.
template <class Vector, class Number, class Active = every<Vector>>
OKL_INLINE Vector load(const Number *base, Active active = {}) {
  if constexpr (sizeof(Number) != sizeof(element<Vector>) || known_lanes<Active> == 1 || (known_lanes<Active> == 2 && width<Vector> > 2)) {
    return gather<Vector, sizeof(Number)>(base, 1L, active);
  } else if constexpr (known_lanes<Active> == width<Vector>) {
    return ((const unaligned<Vector> *)base)->value;
#ifdef __AVX512DQ__
  } else if constexpr (sizeof(Vector) == 64 && is_wide<Vector>) {
    return (Vector)__builtin_ia32_loadupd512_mask((const double *)base, as<double, Vector>{}, bits(active));
  } else if constexpr (sizeof(Vector) == 64) {
    return (Vector)__builtin_ia32_loadups512_mask((const float *)base, as<float, Vector>{}, bits(active));
#endif
#ifdef __AVX__
  } else if constexpr (sizeof(Vector) == 32) {
    return (Vector)__builtin_ia32_maskloadps256((const as<float, Vector> *)base, (as<int, Vector>)as_mask<Vector>(active));
  } else if constexpr (sizeof(Vector) == 16) {
    return (Vector)__builtin_ia32_maskloadps((const as<float, Vector> *)base, (as<int, Vector>)as_mask<Vector>(active));
#endif
  } else if constexpr (known_lanes<Active> != 0) {
    return gather<Vector, sizeof(Number)>(base, 1L, active);
  } else {
    return all(active) ? load<Vector>(base) : gather_some<Vector, sizeof(Number)>(base, 1L, bits(active));
  }
}

// Stores the piece of `piece` lanes that the first `lanes` have, if their number has that binary digit.
template <int piece, int lanes, class Number, class Vector> OKL_INLINE void store_piece(Number *base, Vector value) {
  constexpr int start = lanes & -2 * piece;
  if constexpr ((lanes & piece) != 0) __builtin_memcpy(base + start, (Number *)&value + start, piece * sizeof(Number));
}

// Memory delivers about 2 KiB to one core in the time that it takes to answer.
OKL_INLINE void prefetch(const void *address) { __builtin_prefetch((const void *)((unsigned long)address + 2048)); }

template <class Number, class Vector, class Active = every<Vector>>
OKL_INLINE void store(Number *base, Vector value, Active active = {}) {
  constexpr int lanes = known_lanes<Active>;
  if constexpr (sizeof(Number) != sizeof(element<Vector>)) {
    scatter<sizeof(Number)>(base, 1L, value, active);
  } else if constexpr (lanes == width<Vector>) {
    ((unaligned<Vector> *)base)->value = value;
  } else if constexpr (lanes != 0) {
    store_piece<8, lanes>(base, value);
    store_piece<4, lanes>(base, value);
    store_piece<2, lanes>(base, value);
    store_piece<1, lanes>(base, value);
#ifdef __AVX512DQ__
  } else if constexpr (sizeof(Vector) == 64 && is_wide<Vector>) {
    __builtin_ia32_storeupd512_mask((double *)base, (as<double, Vector>)value, bits(active));
  } else if constexpr (sizeof(Vector) == 64) {
    __builtin_ia32_storeups512_mask((float *)base, (as<float, Vector>)value, bits(active));
#endif
  } else if (all(active)) {
    store(base, value);
#ifdef __AVX__
  } else if constexpr (sizeof(Vector) == 32 && is_wide<Vector>) {
    using Reals = as<double, Vector>;
    __builtin_ia32_maskstorepd256((Reals *)base, (as<long long, Vector>)as_mask<Vector>(active), (Reals)value);
  } else if constexpr (sizeof(Vector) == 32) {
    using Reals = as<float, Vector>;
    __builtin_ia32_maskstoreps256((Reals *)base, (as<int, Vector>)as_mask<Vector>(active), (Reals)value);
#endif
  } else {
    scatter_some<sizeof(Number)>(base, 1L, value, bits(active));
  }
}

// Consecutive elements, downwards from `base`.
template <class Vector, class Number, class... Mask> OKL_INLINE Vector load_down(const Number *base, Mask... active) {
  return reverse(load<Vector>(base - (width<Vector> - 1), reverse(active)...));
}
template <class Number, class Vector, class... Mask> OKL_INLINE void store_down(Number *base, Vector value, Mask... active) {
  store(base - (width<Vector> - 1), reverse(value), reverse(active)...);
}

// Whether the active lanes count up from lane zero, with no wrapping around.
template <class Active> OKL_INLINE bool is_run(long stride, Active) { return stride == 1; }
template <class Vector, class Active, class = element<Vector>> OKL_INLINE bool is_run(Vector indices, Active active) {
  const auto strays = (indices != ramp<Vector>(indices[0], 1)) | (indices < splat<Vector>(indices[0]));
  return (bits(strays) & bits(active)) == 0;
}
OKL_INLINE long run_start(long) { return 0; }
template <class Vector, class = element<Vector>> OKL_INLINE long run_start(Vector indices) { return indices[0]; }

template <class Vector, class Number, class Indices, class Active>
OKL_RARE __attribute__((pure)) Vector gather_rarely(const Number *base, Indices indices, Active active) {
  return gather<Vector, sizeof(Number)>(base, indices, active);
}

// Elements that are likely to be consecutive, which only their indices or their stride can tell.
template <class Vector, class Number, class Offsets, class Active = every<Vector>>
OKL_INLINE Vector load_likely_run(const Number *base, Offsets offsets, Active active = {}) {
  if (is_run(offsets, active)) return load<Vector>(base + run_start(offsets), active);
  if constexpr (sizeof offsets > sizeof(long)) return gather_rarely<Vector>(base, offsets, active);
  else return gather<Vector, sizeof(Number)>(base, offsets, active);
}
template <class Number, class Offsets, class Vector, class Active = every<Vector>>
OKL_INLINE void store_likely_run(Number *base, Offsets offsets, Vector value, Active active = {}) {
  if (is_run(offsets, active)) store(base + run_start(offsets), value, active);
  else scatter<sizeof(Number)>(base, offsets, value, active);
}
}
