// <stdint.h> and <cstdint>. The 64-bit types are `long long`, as they are in the vendors' own headers.
#pragma once

#ifndef __clang__
#pragma nv_diag_suppress 47 // NVIDIA's <cuda/std/...> may define these macros again, in other words.
#endif

#define OKL_INTEGERS(bits, type) \
  typedef signed type int##bits##_t, int_least##bits##_t; \
  typedef unsigned type uint##bits##_t, uint_least##bits##_t; \
  namespace std { using ::int##bits##_t, ::int_least##bits##_t, ::uint##bits##_t, ::uint_least##bits##_t; }
OKL_INTEGERS(8, char)
OKL_INTEGERS(16, short)
OKL_INTEGERS(32, int)
OKL_INTEGERS(64, long long)
#undef OKL_INTEGERS

typedef long long intptr_t, intmax_t;
typedef unsigned long long uintptr_t, uintmax_t;
namespace std {
using ::intptr_t, ::uintptr_t, ::intmax_t, ::uintmax_t, ::size_t;
}

#ifndef INT32_MAX
#define INT8_MIN (-128)
#define INT8_MAX 127
#define UINT8_MAX 255
#define INT16_MIN (-32768)
#define INT16_MAX 32767
#define UINT16_MAX 65535
#define INT32_MIN (-2147483647 - 1)
#define INT32_MAX 2147483647
#define UINT32_MAX 4294967295U
#define INT64_MIN (-9223372036854775807LL - 1)
#define INT64_MAX 9223372036854775807LL
#define UINT64_MAX 18446744073709551615ULL
#define INTPTR_MIN INT64_MIN
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define PTRDIFF_MIN INTPTR_MIN
#define PTRDIFF_MAX INTPTR_MAX
#endif
#ifndef SIZE_MAX
#define SIZE_MAX 18446744073709551615UL
#endif

#ifndef INT64_C
#define INT8_C(value) value
#define UINT8_C(value) value
#define INT16_C(value) value
#define UINT16_C(value) value
#define INT32_C(value) value
#define UINT32_C(value) value##U
#define INT64_C(value) value##LL
#define UINT64_C(value) value##ULL
#endif
