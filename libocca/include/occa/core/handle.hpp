// What devices, memory, kernels, streams, tags and pools have in common.

#pragma once

#include <memory>

namespace occa {

class device;
class kernel;
class memory;
class memoryPool;
class stream;
class streamTag;

// These are opaque. A handle can be made again from a pointer to one.
class modeDevice_t;
class modeKernel_t;
class modeMemory_t;
class modeMemoryPool_t;
class modeStream_t;
class modeStreamTag_t;

namespace detail {

class resource;
struct access;

// A counted reference. The last copy releases the resource.
class handle {
 public:
  // False if it was never set, has been freed, or belongs to a device that has been.
  bool isInitialized() const;

  // Releases the resource now, which leaves every copy uninitialised.
  void free();

  // Keeps the resource until `free`, even with no copy left.
  void dontUseRefs();

 protected:
  handle() {}
  // Moving copies too, since applications go on using a handle that they have moved from.
  handle(const handle &) = default;
  handle &operator=(const handle &) = default;
  ~handle() = default;

  bool isSameAs(const handle &other) const;

  std::shared_ptr<resource> shared;

  friend struct access;
};

}  // namespace detail
}  // namespace occa
