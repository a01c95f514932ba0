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
  std::unordered_map<const resource *, publication> entries;
};

/// It is never destroyed, since handles may be globals.
registry &publications() {
  static registry *const all = new registry();
  return *all;
}

void keep(const resource *address, std::shared_ptr<resource> kept) {
  registry &all = publications();
  const std::lock_guard<std::mutex> guard(all.mutex);
  all.entries[address].kept.swap(kept);
}

}  // namespace

resource::~resource() {
  if (isPublished) {
    registry &all = publications();
    const std::lock_guard<std::mutex> guard(all.mutex);
    all.entries.erase(this);
  }
}

void publish(const std::shared_ptr<resource> &shared) {
  registry &all = publications();
  const std::lock_guard<std::mutex> guard(all.mutex);
  all.entries[shared.get()].target = shared;
  shared->isPublished = true;
}

std::shared_ptr<resource> findPublished(const resource *address) {
  if (!address) {
    return nullptr;
  }
  registry &all = publications();
  const std::lock_guard<std::mutex> guard(all.mutex);
  const auto found = all.entries.find(address);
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
  if (freed->isPublished) {
    keep(freed.get(), nullptr);
  }
}

void handle::dontUseRefs() {
  if (isInitialized()) {
    publish(shared);
    keep(shared.get(), shared);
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
