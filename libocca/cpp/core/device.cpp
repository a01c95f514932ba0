// Opening a device, and its properties.

#include <dlfcn.h>

#include <occa/utils/env.hpp>

#include "state.hpp"

namespace occa {

using namespace internal;

namespace {

/// The properties, with those under `modes/MODE` laid over them.
json forMode(const std::string &mode, const json &props) {
  const json given = asProperties(props);
  json result = given + given["modes/" + mode];
  result.remove("modes");
  return result;
}

/// The properties of one kind of object, such as `kernel`. A mode's overrides may be inside or outside that key.
json forObject(const std::string &mode, const std::string &object, const json &props) {
  return forMode(mode, props[object]) + props["modes/" + mode + "/" + object];
}

json layeredProperties(const std::string &mode, const json &props) {
  const json &defaults = settings();
  json result = forObject(mode, "device", defaults) + forMode(mode, props);
  for (const char *object : {"kernel", "memory", "stream"}) {
    result[object] = forObject(mode, object, defaults) + forObject(mode, object, props);
    result[object]["mode"] = mode;
  }
  result["mode"] = mode;
  return result;
}

/// What the runtime needs to open the device. Kernel properties are merged here, and go to it with each build.
std::string openingProperties(const json &props) {
  json opening;
  // SYCL cannot list its devices without its compiler.
  for (const char *key : {"mode", "platform_id", "device_id", "kernel/compiler"}) {
    if (props[key].isInitialized()) {
      opening[key] = props[key];
    }
  }
  return toStrictJson(opening, numbers::plain);
}

okl_device *openOrFallBack(const json &props) {
  const std::string mode = props.get<std::string>("mode");
  okl_device *opened = nullptr;
  bool isAbsent = false;
  const okl_text failure = okl_device_open(mode.c_str(), openingProperties(props).c_str(), &opened, &isAbsent);
  if (!isAbsent) {
    check(failure);
    return opened;
  }
  const std::string reason = take(failure);
  printWarning("defaulting to [Serial] mode: " + (mode.empty() ? "the properties name no mode" : reason));
  check(okl_device_open("Serial", "Serial", &opened, &isAbsent));
  return opened;
}

/// The application that asks for it links OpenCL, which this library does not.
void *firstDeviceOf(void *openClContext) {
  typedef int (*getContextInfo)(void *, unsigned, size_t, void *, size_t *);
  const unsigned CL_CONTEXT_DEVICES = 0x1081;
  const auto query = reinterpret_cast<getContextInfo>(dlsym(RTLD_DEFAULT, "clGetContextInfo"));
  void *found = nullptr;
  if (!query || query(openClContext, CL_CONTEXT_DEVICES, sizeof found, &found, nullptr) != 0) {
    fail("cannot unwrap the OpenCL device: the program must link libOpenCL");
  }
  return found;
}

struct usage {
  uint64_t bytes = 0;
  uint64_t peakBytes = 0;
};

usage usageOf(const device &of) {
  usage used;
  if (const modeDevice_t *state = stateIfAny<modeDevice_t>(of)) {
    const deviceLock lock(*state->place);
    check(okl_device_usage(lock.device(), &used.bytes, &used.peakBytes));
  }
  return used;
}

}  // namespace

void modeDevice_t::release() {
  currentStream = stream();
  if (place) {
    place->close();
  }
}

device::device(modeDevice_t *state) { shared = fromPublished(state); }

void device::setup(const std::string &props) { setup(json::parse(props)); }

void device::setup(const json &props) {
  // The copy comes first, since `props` may be this device's own.
  const json given = asProperties(props);
  free();

  std::unique_ptr<okl_device, void (*)(okl_device *)> opened(
      openOrFallBack(layeredProperties(given.get<std::string>("mode"), given)), okl_device_free);
  const auto state = std::make_shared<modeDevice_t>();
  check(okl_device_describe(opened.get(), &state->facts));
  const std::string modeName = take(state->facts.mode);
  const std::string name = take(state->facts.name);
  const std::string architecture = take(state->facts.architecture);

  state->place = std::make_shared<context>(opened.release(), modeName);
  state->place->owner = state;
  state->properties = layeredProperties(modeName, given);
  state->ordinal = static_cast<int>(state->facts.device_id);
  if (state->place->isHost) {
    state->arch = "CPU";
  } else if (state->place->hasNullStream) {
    state->arch = architecture;
  } else {
    state->arch = name;
  }

  shared = state;
  setStream(createStream());
}

modeDevice_t *device::getModeDevice() const { return published<modeDevice_t>(*this); }

const std::string &device::mode() const { return modeOf(isInitialized() ? stateOf(*this).place.get() : nullptr); }

const std::string &device::arch() const {
  static const std::string *const none = new std::string("No Arch");
  return isInitialized() ? stateOf(*this).arch : *none;
}

hash_t device::hash() const { return isInitialized() ? occa::hash("okl " + mode() + " " + arch()) : hash_t(); }

bool device::hasSeparateMemorySpace() const { return isInitialized() && !stateOf(*this).place->isHost; }

void *device::unwrap() {
  modeDevice_t &state = stateOf(*this);
  if (state.place->hasNullStream) {
    return &state.ordinal;
  }
  if (mode() != "OpenCL") {
    fail("a device of the mode " + mode() + " cannot be unwrapped");
  }
  state.openClDevice = firstDeviceOf(state.facts.context);
  return &state.openClDevice;
}

const json &device::properties() const { return stateOf(*this).properties; }
const json &device::kernelProperties() const { return properties()["kernel"]; }
const json &device::memoryProperties() const { return properties()["memory"]; }
const json &device::streamProperties() const { return properties()["stream"]; }

json device::kernelProperties(const json &props) const { return kernelProperties() + forMode(mode(), props); }
json device::memoryProperties(const json &props) const { return memoryProperties() + forMode(mode(), props); }
json device::streamProperties(const json &props) const { return streamProperties() + forMode(mode(), props); }

udim_t device::memorySize() const { return isInitialized() ? stateOf(*this).facts.memory_bytes : 0; }
udim_t device::memoryAllocated() const { return usageOf(*this).bytes; }
udim_t device::maxMemoryAllocated() const { return usageOf(*this).peakBytes; }

template <>
hash_t hash(const device &value) {
  return value.hash();
}

std::ostream &operator<<(std::ostream &out, const device &value) { return out << value.properties(); }

}  // namespace occa
