#pragma once

#include <occa/defines/compiledDefines.hpp>

/* Applications choose between counting bytes and elements by the version, so it follows the dialect. */
#if OKL_COPIES_COUNT_BYTES
#define OCCA_MAJOR_VERSION 1
#define OCCA_MINOR_VERSION 6
#define OCCA_VERSION_STR "1.6.0"
#else
#define OCCA_MAJOR_VERSION 2
#define OCCA_MINOR_VERSION 0
#define OCCA_VERSION_STR "2.0.0"
#endif
#define OCCA_PATCH_VERSION 0
#define OCCA_VERSION (OCCA_MAJOR_VERSION * 10000 + OCCA_MINOR_VERSION * 100 + OCCA_PATCH_VERSION)

/* The kernel language is the same in both dialects. */
#define OKL_MAJOR_VERSION 2
#define OKL_MINOR_VERSION 0
#define OKL_PATCH_VERSION 0
#define OKL_VERSION 20000
#define OKL_VERSION_STR "2.0.0"

#define OCCA_DEFAULT_MEM_BYTE_ALIGN 64
