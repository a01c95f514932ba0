// One open device of the runtime, and the ownership of the objects that are made on it.

#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>

#include "../runtime.h"

namespace occa {

class modeDevice_t;

namespace internal {

/// Copies a string of the runtime's, and frees it.
std::string take(okl_text text);

[[noreturn]] void throwFailure(okl_text message);

/// Throws the failure that a call of the runtime returned, if any.
inline void check(okl_text failure) {
  if (failure) {
    throwFailure(failure);
  }
}

class ownedObject;

/// What every object of a device shares. It outlives the device, so that a late handle finds the device closed.
class context {
 public:
  /// Takes over an open device.
  context(okl_device *opened, const std::string &modeName);
  context(const context &) = delete;
  context &operator=(const context &) = delete;
  ~context() { close(); }

  /// Releases every object, and then the device.
  void close();
  bool isOpen() const { return device != nullptr; }

  const std::string mode;
  /// Kernels run on the calling thread, in the host's memory.
  const bool isHost;
  /// CUDA and HIP have a null stream, which takes turns with all their blocking streams.
  const bool hasNullStream;
  std::weak_ptr<modeDevice_t> owner;

 private:
  /// Whether a driver may have been unloaded already, by the handlers that run at exit.
  bool driverMayBeGone() const;

  std::recursive_mutex mutex;
  okl_device *device;
  okl_stream *nullStream = nullptr;
  std::unordered_set<ownedObject *> objects;

  friend class deviceLock;
  friend class ownedObject;
};

/// The right to call the runtime about one device, whose objects count their references without atomics.
class deviceLock {
 public:
  /// Throws if the device has been closed.
  explicit deviceLock(context &locked);

  okl_device *device() const { return place.device; }

  /// The stream for a copy that is not `async`: the null stream if there is one. Null means the current stream.
  okl_stream *blockingCopyStream() const;

 private:
  context &place;
  std::lock_guard<std::recursive_mutex> guard;
};

/// An object of the runtime. It is released once: by `reset`, by its destructor, or when its device closes.
class ownedObject {
 public:
  ownedObject(const ownedObject &) = delete;
  ownedObject &operator=(const ownedObject &) = delete;
  ~ownedObject() { reset(); }

  void reset();
  explicit operator bool() const { return object != nullptr; }

  const std::shared_ptr<context> place;

 protected:
  ownedObject(const std::shared_ptr<context> &owner, void *made, void (*releaser)(void *));

  void *object;

 private:
  void (*release)(void *);
};

template <class T, void (*freeObject)(T *)>
class owned : public ownedObject {
 public:
  owned(const std::shared_ptr<context> &owner, T *made)
      : ownedObject(owner, made, [](void *erased) { freeObject(static_cast<T *>(erased)); }) {}

  T *get() const { return static_cast<T *>(object); }
};

}  // namespace internal
}  // namespace occa
