// Conversions between `float`s and the bits of short floats, which take a lane of 32 bits each. The plain forms are those
// of bits.rs.
namespace okl_simd {
#if defined(__F16C__) && (defined(__clang__) || __GNUC__ >= 9)
template <class Vector> constexpr bool has_float16_instructions = sizeof(Vector) == 32
#ifdef __AVX512F__
                                                                  || sizeof(Vector) == 64
#endif
    ;
template <class Bits> OKL_INLINE auto narrow(Bits bits) {
  return __builtin_convertvector(bits, vector<unsigned short, width<Bits>>);
}
#else
template <class Vector> constexpr bool has_float16_instructions = false;
template <class Bits> Bits narrow(Bits bits);
#endif

template <class Bits> OKL_INLINE as<float, Bits> from_float16(Bits bits) {
  using Reals = as<float, Bits>;
  if constexpr (has_float16_instructions<Bits>) {
    Reals result;
    asm("vcvtph2ps %1, %0" : "=x"(result) : "x"(narrow(bits)));
    return result;
  } else {
    const Bits size = bits & 0x7fff;
    const Bits small = (Bits)(convert<Reals>(size) * 0x1p-24f);
    const Bits normal = (size << 13) + 0x38000000 + ((size >= 0x7c00) & 0x38000000);
    return (Reals)((as<unsigned, Bits>)(bits & 0x8000) << 16 | (as<unsigned, Bits>)select(size < 0x400, small, normal));
  }
}

template <class Reals> OKL_INLINE as<int, Reals> to_float16(Reals reals) {
  using Bits = as<int, Reals>;
  if constexpr (has_float16_instructions<Reals>) {
    vector<unsigned short, width<Reals>> result;
    asm("vcvtps2ph $0, %1, %0" : "=x"(result) : "x"(reals));
    return convert<Bits>(result);
  } else {
    const Bits size = (Bits)reals & 0x7fffffff;
    const Bits small = (Bits)((Reals)size + 0.5f) & 0xffff;
    const Bits normal = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
    const Bits rounded = select(size < 0x38800000, small, normal);
    const Bits limited = select(rounded < 0x7c00, rounded, splat<Bits>(0x7c00));
    return ((Bits)reals >> 16 & 0x8000) | limited | ((size > 0x7f800000) & 0x3ff);
  }
}

// `bits` are those of `float`s.
template <class Unsigned> OKL_INLINE as<int, Unsigned> to_bfloat16(Unsigned bits) {
  using Bits = as<int, Unsigned>;
  const Bits rounded = (Bits)((bits + 0x7fffu + (bits >> 16 & 1)) >> 16);
  return select(((Bits)bits & 0x7fffffff) > 0x7f800000, splat<Bits>(0x7fff), rounded);
}
}
