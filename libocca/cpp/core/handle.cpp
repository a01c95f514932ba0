// Counted references, and the opaque pointers from which they can be made again.

#include <unordered_map>

#include "state.hpp"

namespace occa {
namespace detail {
namespace {

struct publication {
  std::weak_ptr<resource> target;
  /// Set by `dontUseRefs`.
  std::shared_ptr<resource> kept;
};

/// Going through this table makes a stale pointer an uninitialised handle, and not a crash.
struct registry {
  std::mutex mutex;
  uintptr_t lastSerial = 0;
  std::unordered_map<uintptr_t, publication> entries;
};

/// It is never destroyed, since handles may be globals.
registry &publications() {
  static registry *const all = new registry();
  return *all;
}

void keep(uintptr_t serial, std::shared_ptr<resource> kept) {
  registry &all = publications();
  const std::lock_guard<std::mutex> guard(all.mutex);
  all.entries[serial].kept.swap(kept);
}

}  // namespace

resource::~resource() {
  if (serial != 0) {
    registry &all = publications();
    const std::lock_guard<std::mutex> guard(all.mutex);
    all.entries.erase(serial);
  }
}

uintptr_t publish(const std::shared_ptr<resource> &shared) {
  registry &all = publications();
  const std::lock_guard<std::mutex> guard(all.mutex);
  if (shared->serial == 0) {
    shared->serial = ++all.lastSerial;
    all.entries[shared->serial].target = shared;
  }
  return shared->serial;
}

std::shared_ptr<resource> findPublished(uintptr_t serial) {
  registry &all = publications();
  const std::lock_guard<std::mutex> guard(all.mutex);
  const auto found = all.entries.find(serial);
  return found == all.entries.end() ? nullptr : found->second.target.lock();
}

bool handle::isInitialized() const { return shared && shared->isLive(); }

bool handle::isSameAs(const handle &other) const {
  return internal::stateIfAny<resource>(*this) == internal::stateIfAny<resource>(other);
}

void handle::free() {
  // Releasing can destroy this very handle, as it does a device's current stream.
  const std::shared_ptr<resource> freed = std::move(shared);
  if (!freed) {
    return;
  }
  freed->release();
  if (freed->serial != 0) {
    keep(freed->serial, nullptr);
  }
}

void handle::dontUseRefs() {
  if (isInitialized()) {
    keep(publish(shared), shared);
  }
}

}  // namespace detail

namespace internal {

void failUninitialized(const char *what) {
  fail(std::string("the ") + what + " is not initialized, or it or its device has been freed");
}

device deviceOf(const context *place) { return place ? handleTo<device>(place->owner.lock()) : device(); }

const std::string &modeOf(const context *place) {
  static const std::string *const none = new std::string("No Mode");
  return place ? place->mode : *none;
}

const json &noProperties() {
  static const json *const none = new json();
  return *none;
}

const std::string &noText() {
  static const std::string *const none = new std::string();
  return *none;
}

}  // namespace internal
}  // namespace occa
