#include "handles.hpp"

using namespace occa;
using namespace occa::c;

occaDevice occaCreateDevice(occaType info) try {
  if (!occaIsUndefined(info) && info.type == TAG_STRING) {
    return occaCreateDeviceFromString(info.value.ptr);
  }
  return keep(device(toJson(info)));
}
OKL_OR_EXIT

occaDevice occaCreateDeviceFromString(const char *info) try {
  return keep(device(toText(info, "the description of the device")));
}
OKL_OR_EXIT

bool occaDeviceIsInitialized(occaDevice handle) try { return peek<device>(handle).isInitialized(); }
OKL_OR_EXIT

const char *occaDeviceMode(occaDevice handle) try { return peek<device>(handle).mode().c_str(); }
OKL_OR_EXIT

const char *occaDeviceArch(occaDevice handle) try { return peek<device>(handle).arch().c_str(); }
OKL_OR_EXIT

bool occaDeviceHasSeparateMemorySpace(occaDevice handle) try { return peek<device>(handle).hasSeparateMemorySpace(); }
OKL_OR_EXIT

occaUDim_t occaDeviceMemorySize(occaDevice handle) try { return peek<device>(handle).memorySize(); }
OKL_OR_EXIT

occaUDim_t occaDeviceMemoryAllocated(occaDevice handle) try { return peek<device>(handle).memoryAllocated(); }
OKL_OR_EXIT

occaJson occaDeviceGetProperties(occaDevice handle) try { return propertiesOf<device>(handle); }
OKL_OR_EXIT

occaJson occaDeviceGetKernelProperties(occaDevice handle) try {
  return jsonView(handle, "kernel", [handle]() -> const json & { return use<device>(handle).kernelProperties(); });
}
OKL_OR_EXIT

occaJson occaDeviceGetMemoryProperties(occaDevice handle) try {
  return jsonView(handle, "memory", [handle]() -> const json & { return use<device>(handle).memoryProperties(); });
}
OKL_OR_EXIT

occaJson occaDeviceGetStreamProperties(occaDevice handle) try {
  return jsonView(handle, "stream", [handle]() -> const json & { return use<device>(handle).streamProperties(); });
}
OKL_OR_EXIT

void occaDeviceFinish(occaDevice handle) try { use<device>(handle).finish(); }
OKL_OR_EXIT

void occaDeviceFinishAll(occaDevice handle) try { use<device>(handle).finishAll(); }
OKL_OR_EXIT

occaStream occaDeviceCreateStream(occaDevice handle, occaJson props) try {
  return keep(use<device>(handle).createStream(toProperties(props)));
}
OKL_OR_EXIT

// C holds no count on the stream that it gets, and may well set it again after another.
occaStream occaDeviceGetStream(occaDevice handle) try { return keep(use<device>(handle).getStream()); }
OKL_OR_EXIT

void occaDeviceSetStream(occaDevice handle, occaStream current) try {
  use<device>(handle).setStream(use<stream>(current));
}
OKL_OR_EXIT

void occaStreamFinish(occaStream handle) try { use<stream>(handle).finish(); }
OKL_OR_EXIT

void *occaStreamUnwrap(occaStream handle) try { return use<stream>(handle).unwrap(); }
OKL_OR_EXIT

occaStreamTag occaDeviceTagStream(occaDevice handle) try { return keep(use<device>(handle).tagStream()); }
OKL_OR_EXIT

void occaDeviceWaitForTag(occaDevice handle, occaStreamTag point) try {
  use<device>(handle).waitFor(use<streamTag>(point));
}
OKL_OR_EXIT

double occaDeviceTimeBetweenTags(occaDevice handle, occaStreamTag start, occaStreamTag end) try {
  return use<device>(handle).timeBetween(use<streamTag>(start), use<streamTag>(end));
}
OKL_OR_EXIT

occaKernel occaDeviceBuildKernel(occaDevice handle, const char *filename, const char *kernelName, occaJson props) try {
  const std::string name = toText(kernelName, "the kernel's name");
  return keep(use<device>(handle).buildKernel(toText(filename, "the file's name"), name, toProperties(props)));
}
OKL_OR_EXIT

occaKernel occaDeviceBuildKernelFromString(occaDevice handle, const char *source, const char *kernelName,
                                           occaJson props) try {
  const std::string name = toText(kernelName, "the kernel's name");
  return keep(use<device>(handle).buildKernelFromString(toText(source, "the source"), name, toProperties(props)));
}
OKL_OR_EXIT

occaKernel occaDeviceBuildKernelFromBinary(occaDevice handle, const char *filename, const char *kernelName,
                                           occaJson props) try {
  const std::string name = toText(kernelName, "the kernel's name");
  return keep(
      use<device>(handle).buildKernelFromBinary(toText(filename, "the file's name"), name, toProperties(props)));
}
OKL_OR_EXIT

occaMemory occaDeviceMalloc(occaDevice handle, occaUDim_t bytes, const void *src, occaJson props) try {
  return keep(use<device>(handle).malloc(bytes, dtype::byte, src, toProperties(props)));
}
OKL_OR_EXIT

occaMemory occaDeviceTypedMalloc(occaDevice handle, occaUDim_t entries, occaDtype type, const void *src,
                                 occaJson props) try {
  return keep(use<device>(handle).malloc(entries, toDtype(type), src, toProperties(props)));
}
OKL_OR_EXIT

occaMemory occaDeviceWrapMemory(occaDevice handle, const void *ptr, occaUDim_t bytes, occaJson props) try {
  return keep(use<device>(handle).wrapMemory(ptr, bytes, dtype::byte, toProperties(props)));
}
OKL_OR_EXIT

occaMemory occaDeviceTypedWrapMemory(occaDevice handle, const void *ptr, occaUDim_t entries, occaDtype type,
                                     occaJson props) try {
  return keep(use<device>(handle).wrapMemory(ptr, entries, toDtype(type), toProperties(props)));
}
OKL_OR_EXIT

occaMemoryPool occaDeviceCreateMemoryPool(occaDevice handle, occaJson props) try {
  return keep(use<device>(handle).createMemoryPool(toProperties(props)));
}
OKL_OR_EXIT
