#pragma once

#define OCCA_64_BIT (__SIZEOF_POINTER__ == 8)
#define OCCA_32_BIT (__SIZEOF_POINTER__ == 4)

/* The vector instructions that the application is being compiled for, and how many floats they hold. */
#ifndef OCCA_VECTOR_SET
#if defined(__AVX2__)
#define OCCA_VECTOR_SET "AVX2"
#elif defined(__AVX__)
#define OCCA_VECTOR_SET "AVX"
#elif defined(__SSE4_1__)
#define OCCA_VECTOR_SET "SSE4"
#elif defined(__SSE2__)
#define OCCA_VECTOR_SET "SSE2"
#else
#define OCCA_VECTOR_SET "N/A"
#endif
#endif

#ifndef OCCA_SIMD_WIDTH
#if defined(__AVX__)
#define OCCA_SIMD_WIDTH 8
#elif defined(__SSE__)
#define OCCA_SIMD_WIDTH 4
#else
#define OCCA_SIMD_WIDTH 1
#endif
#endif
