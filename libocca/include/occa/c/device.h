/* The members of occa::device. Strings and properties that they return belong to the device. */
#pragma once

#include <occa/c/types.h>

OCCA_START_EXTERN_C

/* `info` is an occaJson or an occaString. */
occaDevice occaCreateDevice(occaType info);
occaDevice occaCreateDeviceFromString(const char *info);

bool occaDeviceIsInitialized(occaDevice device);
const char *occaDeviceMode(occaDevice device);
const char *occaDeviceArch(occaDevice device);
bool occaDeviceHasSeparateMemorySpace(occaDevice device);
occaUDim_t occaDeviceMemorySize(occaDevice device);
occaUDim_t occaDeviceMemoryAllocated(occaDevice device);

occaJson occaDeviceGetProperties(occaDevice device);
occaJson occaDeviceGetKernelProperties(occaDevice device);
occaJson occaDeviceGetMemoryProperties(occaDevice device);
occaJson occaDeviceGetStreamProperties(occaDevice device);

void occaDeviceFinish(occaDevice device);
void occaDeviceFinishAll(occaDevice device);

occaStream occaDeviceCreateStream(occaDevice device, occaJson props);
occaStream occaDeviceGetStream(occaDevice device);
void occaDeviceSetStream(occaDevice device, occaStream stream);
occaStreamTag occaDeviceTagStream(occaDevice device);
void occaDeviceWaitForTag(occaDevice device, occaStreamTag tag);
double occaDeviceTimeBetweenTags(occaDevice device, occaStreamTag startTag, occaStreamTag endTag);

occaKernel occaDeviceBuildKernel(occaDevice device, const char *filename, const char *kernelName, occaJson props);
occaKernel occaDeviceBuildKernelFromString(occaDevice device, const char *source, const char *kernelName,
                                           occaJson props);
occaKernel occaDeviceBuildKernelFromBinary(occaDevice device, const char *filename, const char *kernelName,
                                           occaJson props);

/* A size of zero gives occaUndefined. */
occaMemory occaDeviceMalloc(occaDevice device, occaUDim_t bytes, const void *src, occaJson props);
occaMemory occaDeviceTypedMalloc(occaDevice device, occaUDim_t entries, occaDtype dtype, const void *src,
                                 occaJson props);
occaMemory occaDeviceWrapMemory(occaDevice device, const void *ptr, occaUDim_t bytes, occaJson props);
occaMemory occaDeviceTypedWrapMemory(occaDevice device, const void *ptr, occaUDim_t entries, occaDtype dtype,
                                     occaJson props);
occaMemoryPool occaDeviceCreateMemoryPool(occaDevice device, occaJson props);

OCCA_END_EXTERN_C
