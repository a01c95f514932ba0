// Converts between the C interface's tagged values and the C++ classes.
//
// No handle is trusted as an address. A resource is looked up by the core, and JSON and dtypes by their number in a
// table, so a stale copy of a freed handle gives an error.
#pragma once

#include <occa.h>

#include <functional>
#include <occa/core.hpp>

#include "../support.hpp"

/// Ends the `try` that is the body of a C function, since no exception may unwind through C or Fortran.
#define OKL_OR_EXIT                   \
  catch (...) {                       \
    occa::c::exitWithError(__func__); \
  }

// The tags of an occaType in the order of their values, which fortran/occa.f90 repeats.
// clang-format off
#define OKL_TAGS(X)                                                                                    \
  X(UNDEFINED) X(DEFAULT) X(NULL) X(PTR) X(BOOL)                                                       \
  X(INT8) X(UINT8) X(INT16) X(UINT16) X(INT32) X(UINT32) X(INT64) X(UINT64) X(FLOAT) X(DOUBLE)         \
  X(STRUCT) X(STRING) X(DEVICE) X(KERNEL) X(KERNELBUILDER) X(MEMORY) X(MEMORYPOOL)                     \
  X(STREAM) X(STREAMTAG) X(DTYPE) X(SCOPE) X(JSON)
// clang-format on

namespace occa {
namespace c {

#define OKL_TAG(name) TAG_##name,
enum tag { OKL_TAGS(OKL_TAG) };
#undef OKL_TAG

/// Prints the exception that is being handled, and ends the program.
[[noreturn]] void exitWithError(const char *function);

constexpr occaType tagged(tag type, uint64_t value, occaUDim_t bytes = sizeof(void *), bool needsFree = false) {
  return occaType{OCCA_C_TYPE_MAGIC_HEADER, type, bytes, needsFree, {value}};
}

occaType taggedPointer(tag type, const void *pointer, occaUDim_t bytes = sizeof(void *));

/// Throws unless the value has that tag and has not been through `occaFree`.
void require(const occaType &value, tag type);

/// Says what the value is, for an error.
std::string describe(const occaType &value);

/// Throws for a null pointer.
std::string toText(const char *text, const char *meaning);
/// Returns a copy that the caller frees.
const char *newText(const std::string &text);

/// Gives the type `none` for a value that is no number or boolean.
primitive toNumber(const occaType &value);

json &toJson(const occaJson &handle);
json toProperties(const occaJson &props);
occaJson newJson(const json &value);
/// A handle to JSON that `owner` holds under `name`. Each use calls `find`, which throws if the JSON is gone.
occaJson jsonView(const occaType &owner, const std::string &name, std::function<const json &()> find);
/// Forgets the views of a handle's JSON, and the JSON itself if the handle owns it.
void releaseJson(const occaType &handle);

dtype_t &toDtype(const occaDtype &handle);
void releaseDtype(const occaDtype &handle);

template <class Handle>
struct resourceTraits;

#define OKL_RESOURCE(Handle, Name, TAG)                                            \
  template <>                                                                      \
  struct resourceTraits<Handle> {                                                  \
    typedef mode##Name##_t state;                                                  \
    static const tag type = TAG;                                                   \
    static state *stateOf(const Handle &handle) { return handle.getMode##Name(); } \
  };
OKL_RESOURCE(device, Device, TAG_DEVICE)
OKL_RESOURCE(kernel, Kernel, TAG_KERNEL)
OKL_RESOURCE(memory, Memory, TAG_MEMORY)
OKL_RESOURCE(memoryPool, MemoryPool, TAG_MEMORYPOOL)
OKL_RESOURCE(stream, Stream, TAG_STREAM)
OKL_RESOURCE(streamTag, StreamTag, TAG_STREAMTAG)
#undef OKL_RESOURCE

/// For a question, which an undefined or freed handle answers as an uninitialised one does.
template <class Handle>
Handle peek(const occaType &value) {
  typedef resourceTraits<Handle> traits;
  if (occaIsUndefined(value)) {
    return Handle();
  }
  require(value, traits::type);
  return Handle(reinterpret_cast<typename traits::state *>(value.value.ptr));
}

/// For an action, which needs a live handle.
template <class Handle>
Handle use(const occaType &value) {
  require(value, resourceTraits<Handle>::type);
  const Handle handle = peek<Handle>(value);
  if (!handle.isInitialized()) {
    internal::fail("this " + describe(value) + " has been freed, or its device has");
  }
  return handle;
}

/// A handle to a resource that something else keeps alive.
template <class Handle>
occaType lend(const Handle &handle) {
  typedef resourceTraits<Handle> traits;
  return handle.isInitialized() ? taggedPointer(traits::type, traits::stateOf(handle)) : occaUndefined;
}

/// A handle that keeps a new resource alive until `occaFree`.
template <class Handle>
occaType keep(Handle handle) {
  if (handle.isInitialized()) {
    handle.dontUseRefs();
  }
  return lend(handle);
}

template <class Handle>
occaJson propertiesOf(const occaType &owner) {
  use<Handle>(owner);
  return jsonView(owner, "properties", [owner]() -> const json & { return use<Handle>(owner).properties(); });
}

}  // namespace c
}  // namespace occa
