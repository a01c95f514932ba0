#include "handles.hpp"

using namespace occa;
using namespace occa::c;

namespace {

kernelArg toArgument(const occaType &value) {
  const primitive number = toNumber(value);
  if (!number.isNaN()) {
    return number;
  }
  kernelArg argument;
  switch (occaIsUndefined(value) ? TAG_UNDEFINED : value.type) {
    case TAG_MEMORY: return use<memory>(value);
    case TAG_NULL: return nullptr;
    case TAG_PTR:
    case TAG_STRING: argument.addPointer(value.value.ptr); return argument;
    case TAG_STRUCT: argument.addPointer(value.value.ptr, value.bytes); return argument;
    default: internal::fail("a kernel's argument cannot be " + describe(value));
  }
}

occaDim toCDim(const dim &extents) { return occaDim{extents.x, extents.y, extents.z}; }

}  // namespace

bool occaKernelIsInitialized(occaKernel handle) try { return peek<kernel>(handle).isInitialized(); }
OKL_OR_EXIT

occaJson occaKernelGetProperties(occaKernel handle) try { return propertiesOf<kernel>(handle); }
OKL_OR_EXIT

occaDevice occaKernelGetDevice(occaKernel handle) try { return lend(peek<kernel>(handle).getDevice()); }
OKL_OR_EXIT

const char *occaKernelName(occaKernel handle) try { return peek<kernel>(handle).name().c_str(); }
OKL_OR_EXIT

const char *occaKernelSourceFilename(occaKernel handle) try { return peek<kernel>(handle).sourceFilename().c_str(); }
OKL_OR_EXIT

const char *occaKernelBinaryFilename(occaKernel handle) try { return peek<kernel>(handle).binaryFilename().c_str(); }
OKL_OR_EXIT

const char *occaKernelHash(occaKernel handle) try {
  const hash_t digest = peek<kernel>(handle).hash();
  return digest.isInitialized() ? newText(digest.getString()) : nullptr;
}
OKL_OR_EXIT

const char *occaKernelFullHash(occaKernel handle) try {
  const hash_t digest = peek<kernel>(handle).hash();
  return digest.isInitialized() ? newText(digest.getFullString()) : nullptr;
}
OKL_OR_EXIT

int occaKernelMaxDims(occaKernel handle) try { return peek<kernel>(handle).maxDims(); }
OKL_OR_EXIT

occaDim occaKernelMaxOuterDims(occaKernel handle) try { return toCDim(peek<kernel>(handle).maxOuterDims()); }
OKL_OR_EXIT

occaDim occaKernelMaxInnerDims(occaKernel handle) try { return toCDim(peek<kernel>(handle).maxInnerDims()); }
OKL_OR_EXIT

void occaKernelSetRunDims(occaKernel handle, occaDim outer, occaDim inner) try {
  use<kernel>(handle).setRunDims(dim(outer.x, outer.y, outer.z), dim(inner.x, inner.y, inner.z));
}
OKL_OR_EXIT

void occaKernelPushArg(occaKernel handle, occaType arg) try { use<kernel>(handle).pushArg(toArgument(arg)); }
OKL_OR_EXIT

void occaKernelClearArgs(occaKernel handle) try { use<kernel>(handle).clearArgs(); }
OKL_OR_EXIT

void occaKernelRunFromArgs(occaKernel handle) try { use<kernel>(handle).run(); }
OKL_OR_EXIT

void occaKernelRunN(occaKernel handle, int argc, ...) {
  va_list args;
  va_start(args, argc);
  occaKernelVaRun(handle, argc, args);
  va_end(args);
}

void occaKernelVaRun(occaKernel handle, int argc, va_list args) try {
  std::vector<occaType> values;
  va_list rest;
  va_copy(rest, args);
  for (int index = 0; index < argc; ++index) {
    values.push_back(va_arg(rest, occaType));
  }
  va_end(rest);
  occaKernelRunWithArgs(handle, argc, values.data());
}
OKL_OR_EXIT

void occaKernelRunWithArgs(occaKernel handle, int argc, occaType *args) try {
  if (argc > 0 && !args) {
    internal::fail("the array of arguments is a null pointer");
  }
  kernel launched = use<kernel>(handle);
  launched.clearArgs();
  for (int index = 0; index < argc; ++index) {
    launched.pushArg(toArgument(args[index]));
  }
  launched.run();
}
OKL_OR_EXIT
