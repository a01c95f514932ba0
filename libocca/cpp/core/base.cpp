// Each thread's default device, and questions about the machine.

#include <pthread.h>

#include "state.hpp"

namespace occa {

using namespace internal;

namespace {

struct threadDevices {
  device host;
  device chosen;
};

/// Unlike a `thread_local` object, the main thread's value under a key outlives the static destructors.
pthread_key_t createKey() {
  pthread_key_t key;
  if (pthread_key_create(&key, [](void *devices) { delete static_cast<threadDevices *>(devices); }) != 0) {
    fail("there is no thread-local storage left for the default device");
  }
  return key;
}

threadDevices &ofThisThread() {
  static const pthread_key_t key = createKey();
  threadDevices *devices = static_cast<threadDevices *>(pthread_getspecific(key));
  if (!devices) {
    devices = new threadDevices();
    pthread_setspecific(key, devices);
  }
  return *devices;
}

/// A mode that is absent or unknown has none.
int countDevices(const std::string &mode, int64_t platform) {
  size_t count = 0;
  okl_text_free(okl_device_count(mode.c_str(), platform, &count));
  return static_cast<int>(count);
}

}  // namespace

device host() {
  device &serial = ofThisThread().host;
  if (!serial.isInitialized()) {
    serial.setup("{mode: 'Serial'}");
    // What a thread makes on it may outlive the thread.
    serial.dontUseRefs();
  }
  return serial;
}

device &getDevice() {
  device &chosen = ofThisThread().chosen;
  if (!chosen.isInitialized()) {
    chosen = host();
  }
  return chosen;
}

void setDevice(device chosen) { ofThisThread().chosen = chosen; }
void setDevice(const std::string &props) { setDevice(device(props)); }
void setDevice(const json &props) { setDevice(device(props)); }
void setDevice(jsonInitializerList props) { setDevice(device(props)); }

bool modeIsEnabled(const std::string &mode) { return countDevices(mode, -1) > 0; }

int getDeviceCount(const std::string &props) { return getDeviceCount(json::parse(props)); }

int getDeviceCount(const json &props) {
  const json given = asProperties(props);
  const std::string mode = given.get<std::string>("mode");
  const bool hasPlatforms = mode == "OpenCL" || mode == "dpcpp" || mode == "SYCL";
  return countDevices(mode, hasPlatforms ? given.get<int64_t>("platform_id", -1) : -1);
}

void printModeInfo() {
  okl_text description = nullptr;
  check(okl_describe_modes(&description));
  printOutput(take(description));
}

}  // namespace occa
