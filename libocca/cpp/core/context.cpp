#include "context.hpp"

#include <atomic>
#include <cstdlib>

#include "../support.hpp"

namespace occa {
namespace internal {
namespace {

std::atomic<bool> processIsEnding(false);

void printForRuntime(const char *text) noexcept { printDiagnostic(text); }

// A library's constructors run before those of the application that links it.
__attribute__((constructor)) void startLogging() { okl_start_logging(printForRuntime); }

}  // namespace

std::string take(okl_text text) {
  const std::unique_ptr<char, void (*)(okl_text)> freed(text, okl_text_free);
  return text ? text : "";
}

void throwFailure(okl_text message) { fail(take(message)); }

context::context(okl_device *opened, const std::string &modeName)
    : mode(modeName),
      isHost(mode == "Serial" || mode == "OpenMP"),
      hasNullStream(mode == "CUDA" || mode == "HIP"),
      device(opened) {
  if (!isHost) {
    // Exit handlers run in reverse, so this one runs before the driver's, and before the destructors of older globals.
    std::atexit([] { processIsEnding = true; });
  }
}

bool context::driverMayBeGone() const { return !isHost && processIsEnding; }

void context::close() {
  const std::lock_guard<std::recursive_mutex> guard(mutex);
  while (!objects.empty()) {
    (*objects.begin())->reset();
  }
  if (device && !driverMayBeGone()) {
    if (nullStream) {
      okl_stream_free(nullStream);
    }
    okl_device_free(device);
  }
  nullStream = nullptr;
  device = nullptr;
}

deviceLock::deviceLock(context &locked) : place(locked), guard(locked.mutex) {
  if (!place.isOpen()) {
    fail("the device has been freed");
  }
}

okl_stream *deviceLock::blockingCopyStream() const {
  if (place.hasNullStream && !place.nullStream) {
    check(okl_stream_wrap(place.device, nullptr, &place.nullStream));
  }
  return place.nullStream;
}

ownedObject::ownedObject(const std::shared_ptr<context> &owner, void *made, void (*releaser)(void *))
    : place(owner), object(made), release(releaser) {
  const std::lock_guard<std::recursive_mutex> guard(place->mutex);
  place->objects.insert(this);
}

void ownedObject::reset() {
  const std::lock_guard<std::recursive_mutex> guard(place->mutex);
  if (object && !place->driverMayBeGone()) {
    release(object);
  }
  object = nullptr;
  place->objects.erase(this);
}

}  // namespace internal
}  // namespace occa
