/* The members of occa::memory. */
#pragma once

#include <occa/c/types.h>

OCCA_START_EXTERN_C

bool occaMemoryIsInitialized(occaMemory memory);
void *occaMemoryPtr(occaMemory memory);
occaDevice occaMemoryGetDevice(occaMemory memory);
occaJson occaMemoryGetProperties(occaMemory memory);

/* A slice counts elements in both dialects. */
occaMemory occaMemorySlice(occaMemory memory, occaDim_t offset, occaDim_t count);
occaMemory occaMemoryClone(occaMemory memory);
void occaMemoryDetach(occaMemory memory);
occaMemory occaWrapCpuMemory(occaDevice device, void *ptr, occaUDim_t bytes, occaJson props);

/* These count in the dialect of the installed prefix. They are what Fortran calls. */
occaUDim_t occaMemorySize(occaMemory memory);
void occaCopyMemToMem(occaMemory dest, occaMemory src, occaUDim_t count, occaUDim_t destOffset, occaUDim_t srcOffset,
                      occaJson props);
void occaCopyPtrToMem(occaMemory dest, const void *src, occaUDim_t count, occaUDim_t offset, occaJson props);
void occaCopyMemToPtr(void *dest, occaMemory src, occaUDim_t count, occaUDim_t offset, occaJson props);

/* A call from C states its dialect, since the application may have defined the macro itself. */
occaUDim_t oklMemorySize(bool countsBytes, occaMemory memory);
void oklCopyMemToMem(bool countsBytes, occaMemory dest, occaMemory src, occaUDim_t count, occaUDim_t destOffset,
                     occaUDim_t srcOffset, occaJson props);
void oklCopyPtrToMem(bool countsBytes, occaMemory dest, const void *src, occaUDim_t count, occaUDim_t offset,
                     occaJson props);
void oklCopyMemToPtr(bool countsBytes, void *dest, occaMemory src, occaUDim_t count, occaUDim_t offset, occaJson props);

#define occaMemorySize(...) oklMemorySize(OKL_COPIES_COUNT_BYTES, __VA_ARGS__)
#define occaCopyMemToMem(...) oklCopyMemToMem(OKL_COPIES_COUNT_BYTES, __VA_ARGS__)
#define occaCopyPtrToMem(...) oklCopyPtrToMem(OKL_COPIES_COUNT_BYTES, __VA_ARGS__)
#define occaCopyMemToPtr(...) oklCopyMemToPtr(OKL_COPIES_COUNT_BYTES, __VA_ARGS__)

OCCA_END_EXTERN_C
