#include "handles.hpp"

using namespace occa;
using namespace occa::c;

namespace {

dialect toDialect(bool countsBytes) { return countsBytes ? dialect::bytes : dialect::elements; }

/// An allocation of nothing gave occaUndefined, which may be sliced and copied. A freed handle may not.
memory useOrEmpty(const occaMemory &handle) {
  const bool isEmpty = handle.magicHeader == OCCA_C_TYPE_UNDEFINED_HEADER && handle.type == TAG_UNDEFINED;
  return isEmpty ? memory() : use<memory>(handle);
}

}  // namespace

bool occaMemoryIsInitialized(occaMemory handle) try { return peek<memory>(handle).isInitialized(); }
OKL_OR_EXIT

void *occaMemoryPtr(occaMemory handle) try { return peek<memory>(handle).ptr(); }
OKL_OR_EXIT

occaDevice occaMemoryGetDevice(occaMemory handle) try { return lend(peek<memory>(handle).getDevice()); }
OKL_OR_EXIT

occaJson occaMemoryGetProperties(occaMemory handle) try { return propertiesOf<memory>(handle); }
OKL_OR_EXIT

occaMemory occaMemorySlice(occaMemory handle, occaDim_t offset, occaDim_t count) try {
  return keep(useOrEmpty(handle).slice(offset, count));
}
OKL_OR_EXIT

occaMemory occaMemoryClone(occaMemory handle) try { return keep(useOrEmpty(handle).clone()); }
OKL_OR_EXIT

void occaMemoryDetach(occaMemory handle) try { useOrEmpty(handle).detach(); }
OKL_OR_EXIT

occaMemory occaWrapCpuMemory(occaDevice owner, void *ptr, occaUDim_t bytes, occaJson props) try {
  return keep(cpu::wrapMemory(use<device>(owner), ptr, bytes, toProperties(props)));
}
OKL_OR_EXIT

occaUDim_t oklMemorySize(bool countsBytes, occaMemory handle) try {
  return peek<memory>(handle).size(toDialect(countsBytes));
} catch (...) {
  exitWithError("occaMemorySize");
}

void oklCopyMemToMem(bool countsBytes, occaMemory dest, occaMemory src, occaUDim_t count, occaUDim_t destOffset,
                     occaUDim_t srcOffset, occaJson props) try {
  useOrEmpty(dest).copyFrom(toDialect(countsBytes), useOrEmpty(src), count, destOffset, srcOffset, toProperties(props));
} catch (...) {
  exitWithError("occaCopyMemToMem");
}

void oklCopyPtrToMem(bool countsBytes, occaMemory dest, const void *src, occaUDim_t count, occaUDim_t offset,
                     occaJson props) try {
  useOrEmpty(dest).copyFrom(toDialect(countsBytes), src, count, offset, toProperties(props));
} catch (...) {
  exitWithError("occaCopyPtrToMem");
}

void oklCopyMemToPtr(bool countsBytes, void *dest, occaMemory src, occaUDim_t count, occaUDim_t offset,
                     occaJson props) try {
  useOrEmpty(src).copyTo(toDialect(countsBytes), dest, count, offset, toProperties(props));
} catch (...) {
  exitWithError("occaCopyMemToPtr");
}

// The parentheses keep each name from expanding as a macro. The calls do expand, and pass the prefix's dialect.

occaUDim_t(occaMemorySize)(occaMemory handle) { return occaMemorySize(handle); }

void(occaCopyMemToMem)(occaMemory dest, occaMemory src, occaUDim_t count, occaUDim_t destOffset, occaUDim_t srcOffset,
                       occaJson props) {
  occaCopyMemToMem(dest, src, count, destOffset, srcOffset, props);
}

void(occaCopyPtrToMem)(occaMemory dest, const void *src, occaUDim_t count, occaUDim_t offset, occaJson props) {
  occaCopyPtrToMem(dest, src, count, offset, props);
}

void(occaCopyMemToPtr)(void *dest, occaMemory src, occaUDim_t count, occaUDim_t offset, occaJson props) {
  occaCopyMemToPtr(dest, src, count, offset, props);
}
