// Each thread's default device, and questions about the machine.

#include "../per_thread.hpp"
#include "state.hpp"

namespace occa {

using namespace internal;

namespace {

struct threadDevices {
  device host;
  device chosen;
};

threadDevices noDevices() { return {}; }

threadDevices &ofThisThread() { return internal::ofThisThread<threadDevices, noDevices>(); }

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
