// Functions of the calling thread's default device, and questions about the machine.

#pragma once

#include <occa/core/device.hpp>

namespace occa {

// The thread's Serial device, which is its default until `setDevice`.
device host();
device &getDevice();

void setDevice(device chosen);
void setDevice(const std::string &props);
void setDevice(const json &props);
void setDevice(jsonInitializerList props);
template <class Char, detail::onlyIf<std::is_same<Char, char>::value> = 0>
void setDevice(const Char *props) {
  setDevice(std::string(props));
}

inline const json &deviceProperties() { return getDevice().properties(); }
inline void finish() { getDevice().finish(); }

inline stream createStream(const json &props = json()) { return getDevice().createStream(props); }
inline stream getStream() { return getDevice().getStream(); }
inline void setStream(stream current) { getDevice().setStream(current); }
inline streamTag tagStream() { return getDevice().tagStream(); }
inline void waitFor(streamTag tag) { getDevice().waitFor(tag); }
inline double timeBetween(const streamTag &start, const streamTag &end) { return getDevice().timeBetween(start, end); }

inline kernel buildKernel(const std::string &filename, const std::string &kernelName, const json &props = json()) {
  return getDevice().buildKernel(filename, kernelName, props);
}
inline kernel buildKernelFromString(const std::string &content, const std::string &kernelName,
                                    const json &props = json()) {
  return getDevice().buildKernelFromString(content, kernelName, props);
}
inline kernel buildKernelFromBinary(const std::string &filename, const std::string &kernelName,
                                    const json &props = json()) {
  return getDevice().buildKernelFromBinary(filename, kernelName, props);
}

// OCCA 1.1 read a library's cached kernels ahead of their builds. Here each build finds its own, so it does nothing.
inline void loadKernels(const std::string & = "") {}

inline memoryPool createMemoryPool(const json &props = json()) { return getDevice().createMemoryPool(props); }

inline memory malloc(dim_t entries, const dtype_t &type, const void *src = nullptr, const json &props = json()) {
  return getDevice().malloc(entries, type, src, props);
}
template <class T = void>
memory malloc(dim_t entries, const void *src = nullptr, const json &props = json()) {
  return getDevice().malloc<T>(entries, src, props);
}

inline memory wrapMemory(const void *ptr, dim_t entries, const dtype_t &type, const json &props = json()) {
  return getDevice().wrapMemory(ptr, entries, type, props);
}
template <class T = void>
memory wrapMemory(const T *ptr, dim_t entries, const json &props = json()) {
  return getDevice().wrapMemory<T>(ptr, entries, props);
}

// OCCA 1.1's way to use host memory. With no device, it is the host's.
namespace cpu {
memory wrapMemory(device owner, void *ptr, udim_t bytes, const json &props = json());
memory wrapMemory(void *ptr, udim_t bytes, const json &props = json());
}  // namespace cpu

inline void memcpy(memory dest, const void *src, dim_t count = -1, dim_t offset = 0, const json &props = json()) {
  dest.copyFrom(src, count, offset, props);
}
inline void memcpy(void *dest, memory src, dim_t count = -1, dim_t offset = 0, const json &props = json()) {
  src.copyTo(dest, count, offset, props);
}
inline void memcpy(memory dest, memory src, dim_t count = -1, dim_t destOffset = 0, dim_t srcOffset = 0,
                   const json &props = json()) {
  dest.copyFrom(src, count, destOffset, srcOffset, props);
}
inline void memcpy(memory dest, const void *src, const json &props) { dest.copyFrom(src, props); }
inline void memcpy(void *dest, memory src, const json &props) { src.copyTo(dest, props); }
inline void memcpy(memory dest, memory src, const json &props) { dest.copyFrom(src, props); }

inline void free(device handle) { handle.free(); }
inline void free(stream handle) { handle.free(); }
inline void free(kernel handle) { handle.free(); }
inline void free(memory handle) { handle.free(); }

template <class Handle>
void *unwrap(Handle &handle) {
  return handle.unwrap();
}

// Whether this machine has a device of that mode.
bool modeIsEnabled(const std::string &mode);

int getDeviceCount(const std::string &props);
int getDeviceCount(const json &props);
template <class Char, detail::onlyIf<std::is_same<Char, char>::value> = 0>
int getDeviceCount(const Char *props) {
  return getDeviceCount(std::string(props));
}

void printModeInfo();

}  // namespace occa
