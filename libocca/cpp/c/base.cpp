#include <occa/utils/env.hpp>

#include "handles.hpp"

using namespace occa;
using namespace occa::c;

occaJson occaSettings() try { return jsonView(occaDefault, "settings", settings); }
OKL_OR_EXIT

void occaPrintModeInfo() try { printModeInfo(); }
OKL_OR_EXIT

occaDevice occaHost() try { return lend(host()); }
OKL_OR_EXIT

occaDevice occaGetDevice() try { return lend(getDevice()); }
OKL_OR_EXIT

void occaSetDevice(occaDevice chosen) try { setDevice(use<device>(chosen)); }
OKL_OR_EXIT

void occaSetDeviceFromString(const char *info) try { setDevice(toText(info, "the description of the device")); }
OKL_OR_EXIT

void occaLoadKernels(const char *library) try { loadKernels(library ? library : ""); }
OKL_OR_EXIT

occaJson occaDeviceProperties() { return occaDeviceGetProperties(occaGetDevice()); }

void occaFinish() { occaDeviceFinish(occaGetDevice()); }

occaStream occaCreateStream(occaJson props) { return occaDeviceCreateStream(occaGetDevice(), props); }

occaStream occaGetStream() { return occaDeviceGetStream(occaGetDevice()); }

void occaSetStream(occaStream current) { occaDeviceSetStream(occaGetDevice(), current); }

occaStreamTag occaTagStream() { return occaDeviceTagStream(occaGetDevice()); }

void occaWaitForTag(occaStreamTag point) { occaDeviceWaitForTag(occaGetDevice(), point); }

double occaTimeBetweenTags(occaStreamTag start, occaStreamTag end) {
  return occaDeviceTimeBetweenTags(occaGetDevice(), start, end);
}

occaKernel occaBuildKernel(const char *filename, const char *kernelName, occaJson props) {
  return occaDeviceBuildKernel(occaGetDevice(), filename, kernelName, props);
}

occaKernel occaBuildKernelFromString(const char *source, const char *kernelName, occaJson props) {
  return occaDeviceBuildKernelFromString(occaGetDevice(), source, kernelName, props);
}

occaKernel occaBuildKernelFromBinary(const char *filename, const char *kernelName, occaJson props) {
  return occaDeviceBuildKernelFromBinary(occaGetDevice(), filename, kernelName, props);
}

occaMemory occaMalloc(occaUDim_t bytes, const void *src, occaJson props) {
  return occaDeviceMalloc(occaGetDevice(), bytes, src, props);
}

occaMemory occaTypedMalloc(occaUDim_t entries, occaDtype type, const void *src, occaJson props) {
  return occaDeviceTypedMalloc(occaGetDevice(), entries, type, src, props);
}

occaMemory occaWrapMemory(const void *ptr, occaUDim_t bytes, occaJson props) {
  return occaDeviceWrapMemory(occaGetDevice(), ptr, bytes, props);
}

occaMemory occaTypedWrapMemory(const void *ptr, occaUDim_t entries, occaDtype type, occaJson props) {
  return occaDeviceTypedWrapMemory(occaGetDevice(), ptr, entries, type, props);
}

occaMemoryPool occaCreateMemoryPool(occaJson props) { return occaDeviceCreateMemoryPool(occaGetDevice(), props); }
