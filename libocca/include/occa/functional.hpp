// OCCA's kernels from C++ lambdas are left out. These declarations make any use of them an error that says so.

#pragma once

#define OKL_NO_LAMBDAS "okl does not make kernels from C++ lambdas: write the kernel in OKL, and use buildKernel"

#if defined(__has_attribute)
#  if __has_attribute(unavailable)
#    define OKL_LEFT_OUT __attribute__((unavailable(OKL_NO_LAMBDAS)))
#  endif
#endif
#ifndef OKL_LEFT_OUT
#  define OKL_LEFT_OUT __attribute__((deprecated(OKL_NO_LAMBDAS)))
#endif

namespace occa {

// They are declared but not defined, so their use is an error on compilers that only warn of the attribute.
class OKL_LEFT_OUT scope;
class OKL_LEFT_OUT range;
class OKL_LEFT_OUT forLoop;
class OKL_LEFT_OUT kernelBuilder;

template <class T>
class array {
  static_assert(sizeof(T *) == 0, OKL_NO_LAMBDAS);
};

template <class T>
class function {
  static_assert(sizeof(T *) == 0, OKL_NO_LAMBDAS);
};

}  // namespace occa

#define OCCA_JIT(...) static_assert(false, OKL_NO_LAMBDAS)
#define OCCA_FUNCTION(...) ([] { static_assert(false, OKL_NO_LAMBDAS); })
