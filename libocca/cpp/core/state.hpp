// What each kind of handle refers to.

#pragma once

#include <occa/core.hpp>
#include <set>

#include "../support.hpp"
#include "context.hpp"

namespace occa {
namespace detail {

/// The state that the copies of one handle share.
class resource {
 public:
  virtual ~resource();

  virtual bool isLive() const = 0;
  /// Gives up what it holds, after which it is not live. It may be called again.
  virtual void release() = 0;

  /// Its opaque pointer, or zero if it has none yet. It is a serial number, since an address could be reused.
  uintptr_t serial = 0;
};

/// Returns the serial number of the resource, from which a handle can be made again.
uintptr_t publish(const std::shared_ptr<resource> &shared);
/// The resource with that number, or null if it is gone.
std::shared_ptr<resource> findPublished(uintptr_t serial);

/// The library's way into handles and arguments.
struct access {
  static std::shared_ptr<resource> &shared(handle &from) { return from.shared; }
  static const std::shared_ptr<resource> &shared(const handle &from) { return from.shared; }

  static kernelArg argument(const memory &from);
  /// It keeps its room, so that pushing the arguments of the next launch allocates nothing.
  static void clear(kernelArg &arguments);
  static okl_argument describe(const kernelArgData &argument, const modeKernel_t &kernel);
};

}  // namespace detail

namespace internal {

/// An allocation, which its slices share.
struct buffer {
  buffer(const std::shared_ptr<context> &place, okl_memory *made, const json &props);
  ~buffer();

  owned<okl_memory, okl_memory_free> allocation;
  const json properties;
  const bool isUnified;
  /// A device address or a `cl_mem`.
  void *const raw;
  /// Null unless the host can use it.
  char *hostAddress;
  /// What `own_host_pointer` has left to us to free.
  void *adopted = nullptr;
};

}  // namespace internal

class modeDevice_t : public detail::resource {
 public:
  ~modeDevice_t() override { release(); }
  bool isLive() const override { return place && place->isOpen(); }
  void release() override;

  std::shared_ptr<internal::context> place;
  json properties;
  std::string arch;
  okl_device_facts facts = {};
  stream currentStream;
  /// What `unwrap` points at.
  int ordinal = 0;
  void *openClDevice = nullptr;
};

class modeMemory_t : public detail::resource {
 public:
  ~modeMemory_t() override { release(); }
  bool isLive() const override { return buffer && buffer->allocation; }
  void release() override;

  const std::shared_ptr<internal::context> &place() const { return buffer->allocation.place; }
  okl_range range() const { return {buffer->allocation.get(), offset, bytes}; }
  char *hostAddress() const { return buffer->hostAddress ? buffer->hostAddress + offset : nullptr; }
  void setDtype(const dtype_t &type);

  std::shared_ptr<internal::buffer> buffer;
  udim_t offset = 0;
  udim_t bytes = 0;
  dtype_t dtype;
  /// The one type of number that the dtype is made of, if there is one.
  detail::numberType numbers = detail::numberType::unknown;
  /// The pool that lists it among its reservations, if any.
  modeMemoryPool_t *pool = nullptr;
  /// What `unwrap` points at.
  void *unwrapped = nullptr;
};

class modeMemoryPool_t : public detail::resource {
 public:
  ~modeMemoryPool_t() override { release(); }
  bool isLive() const override { return !isFreed && place->isOpen(); }
  void release() override;

  void add(modeMemory_t &reservation);
  void remove(modeMemory_t &reservation);

  std::shared_ptr<internal::context> place;
  json properties;
  /// Null while the size is zero.
  std::shared_ptr<internal::buffer> buffer;
  udim_t size = 0;
  udim_t alignment = 128;
  /// Slices of one pool may end on different threads.
  std::recursive_mutex mutex;
  std::set<modeMemory_t *> reservations;
  bool isFreed = false;
};

class modeKernel_t : public detail::resource {
 public:
  modeKernel_t(const std::shared_ptr<internal::context> &place, okl_kernel *made) : kernel(place, made) {}
  bool isLive() const override { return static_cast<bool>(kernel); }
  void release() override;

  internal::owned<okl_kernel, okl_kernel_free> kernel;
  json properties;
  std::string name;
  std::string sourceFilename;
  std::string binaryFilename;
  hash_t hash;
  udim_t maxBlockSize = 0;
  bool isNative = false;
  bool checksTypes = true;
  dim outer;
  dim inner;
  kernelArg pushed;
  /// Kept between launches, so that a launch allocates nothing.
  std::vector<okl_argument> described;
};

class modeStream_t : public detail::resource {
 public:
  modeStream_t(const std::shared_ptr<internal::context> &place, okl_stream *made)
      : stream(place, made), raw(okl_stream_raw(made)) {}
  bool isLive() const override { return static_cast<bool>(stream); }
  void release() override { stream.reset(); }

  internal::owned<okl_stream, okl_stream_free> stream;
  void *raw;
  json properties;
  /// Whether it is known to take turns with the null stream.
  bool isBlocking = false;
};

class modeStreamTag_t : public detail::resource {
 public:
  modeStreamTag_t(const std::shared_ptr<internal::context> &place, okl_event *made)
      : event(place, made), raw(okl_event_raw(made)) {}
  bool isLive() const override { return static_cast<bool>(event); }
  void release() override { event.reset(); }

  internal::owned<okl_event, okl_event_free> event;
  void *raw;
};

namespace internal {

/// The state behind a handle, or null if the handle is not initialised.
template <class State>
State *stateIfAny(const detail::handle &from) {
  detail::resource *const shared = detail::access::shared(from).get();
  return shared && shared->isLive() ? static_cast<State *>(shared) : nullptr;
}

[[noreturn]] void failUninitialized(const char *what);

/// The state behind a handle. `what` names its kind in the error for one that is not initialised.
template <class State>
State &stateOf(const detail::handle &from, const char *what) {
  State *const state = stateIfAny<State>(from);
  if (!state) {
    failUninitialized(what);
  }
  return *state;
}

inline modeDevice_t &stateOf(const device &from) { return stateOf<modeDevice_t>(from, "device"); }
inline modeKernel_t &stateOf(const kernel &from) { return stateOf<modeKernel_t>(from, "kernel"); }
inline modeMemory_t &stateOf(const memory &from) { return stateOf<modeMemory_t>(from, "memory"); }
inline modeMemoryPool_t &stateOf(const memoryPool &from) { return stateOf<modeMemoryPool_t>(from, "memory pool"); }
inline modeStream_t &stateOf(const stream &from) { return stateOf<modeStream_t>(from, "stream"); }
inline modeStreamTag_t &stateOf(const streamTag &from) { return stateOf<modeStreamTag_t>(from, "stream tag"); }

template <class Handle>
Handle handleTo(std::shared_ptr<detail::resource> state) {
  Handle made;
  detail::access::shared(made) = std::move(state);
  return made;
}

/// The opaque pointer of a handle, which is null if it is not initialised.
template <class State>
State *published(const detail::handle &from) {
  return from.isInitialized() ? reinterpret_cast<State *>(detail::publish(detail::access::shared(from))) : nullptr;
}

/// The state that an opaque pointer stands for, or null if it is gone or is of another kind.
template <class State>
std::shared_ptr<State> fromPublished(const State *opaque) {
  return std::dynamic_pointer_cast<State>(detail::findPublished(reinterpret_cast<uintptr_t>(opaque)));
}

/// What `getDevice`, `mode` and `properties` give, where null stands for a handle that is not initialised.
device deviceOf(const context *place);
const std::string &modeOf(const context *place);
const json &noProperties();
const std::string &noText();

/// The size of `entries` elements. It throws if that is negative or too large.
udim_t sizeInBytes(dim_t entries, const dtype_t &type);

std::shared_ptr<buffer> allocate(const std::shared_ptr<context> &place, udim_t bytes, const json &props);
memory viewOf(const std::shared_ptr<buffer> &whole, udim_t offset, udim_t bytes, const dtype_t &type);

}  // namespace internal
}  // namespace occa
