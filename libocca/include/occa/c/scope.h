/* Kernels written inside the host's source are left out. Using one is a compile error that says so. */
#pragma once

#include <occa/c/types.h>

#define OKL_C_INLINE_KERNELS_ARE_LEFT_OUT \
  _Pragma("GCC error \"okl has no inline kernels (OCCA_JIT, occaScope): use occaBuildKernelFromString\"")

#define occaCreateScope(...) OKL_C_INLINE_KERNELS_ARE_LEFT_OUT occaUndefined
#define occaScopeAdd(...) OKL_C_INLINE_KERNELS_ARE_LEFT_OUT
#define occaScopeAddConst(...) OKL_C_INLINE_KERNELS_ARE_LEFT_OUT
#define occaCreateKernelBuilder(...) OKL_C_INLINE_KERNELS_ARE_LEFT_OUT occaUndefined
#define occaKernelBuilderRun(...) OKL_C_INLINE_KERNELS_ARE_LEFT_OUT
#ifndef OCCA_JIT
#define OCCA_JIT(...) OKL_C_INLINE_KERNELS_ARE_LEFT_OUT
#endif
