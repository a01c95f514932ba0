/* Functions of the calling thread's default device. */
#pragma once

#include <occa/c/types.h>

OCCA_START_EXTERN_C

occaJson occaSettings(void);
void occaPrintModeInfo(void);

occaDevice occaHost(void);
occaDevice occaGetDevice(void);
void occaSetDevice(occaDevice device);
void occaSetDeviceFromString(const char *info);
occaJson occaDeviceProperties(void);
void occaFinish(void);

occaStream occaCreateStream(occaJson props);
occaStream occaGetStream(void);
void occaSetStream(occaStream stream);
void *occaStreamUnwrap(occaStream stream);
occaStreamTag occaTagStream(void);
void occaWaitForTag(occaStreamTag tag);
double occaTimeBetweenTags(occaStreamTag startTag, occaStreamTag endTag);

occaKernel occaBuildKernel(const char *filename, const char *kernelName, occaJson props);
occaKernel occaBuildKernelFromString(const char *source, const char *kernelName, occaJson props);
occaKernel occaBuildKernelFromBinary(const char *filename, const char *kernelName, occaJson props);
void occaLoadKernels(const char *library);

occaMemory occaMalloc(occaUDim_t bytes, const void *src, occaJson props);
occaMemory occaTypedMalloc(occaUDim_t entries, occaDtype dtype, const void *src, occaJson props);
occaMemory occaWrapMemory(const void *ptr, occaUDim_t bytes, occaJson props);
occaMemory occaTypedWrapMemory(const void *ptr, occaUDim_t entries, occaDtype dtype, occaJson props);
occaMemoryPool occaCreateMemoryPool(occaJson props);

OCCA_END_EXTERN_C
