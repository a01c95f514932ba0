#pragma once

#ifdef __cplusplus
#define OCCA_START_EXTERN_C extern "C" {
#define OCCA_END_EXTERN_C }
#else
#define OCCA_START_EXTERN_C
#define OCCA_END_EXTERN_C
#endif

#define OCCA_INLINE inline __attribute__((always_inline))
