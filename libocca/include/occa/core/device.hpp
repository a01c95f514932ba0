// A GPU, or the CPU.

#pragma once

#include <iosfwd>
#include <occa/core/kernel.hpp>
#include <occa/core/memory.hpp>
#include <occa/core/memoryPool.hpp>
#include <occa/core/stream.hpp>
#include <occa/core/streamTag.hpp>
#include <string>

namespace occa {

// The last handle closes the device, which frees all its memory, kernels and streams.
class device : public detail::handle {
 public:
  device() {}
  device(modeDevice_t *state);
  device(const std::string &props) { setup(props); }
  device(const json &props) { setup(props); }
  device(jsonInitializerList props) { setup(json(props)); }

  // Frees the device that this was, and opens another. A mode that this machine lacks gives Serial, with a message.
  void setup(const std::string &props);
  void setup(const json &props);

  // A string literal converts to both of those, so it needs overloads of its own.
  template <class Char, detail::onlyIf<std::is_same<Char, char>::value> = 0>
  device(const Char *props) {
    setup(props);
  }
  template <class Char, detail::onlyIf<std::is_same<Char, char>::value> = 0>
  void setup(const Char *props) {
    setup(std::string(props));
  }

  bool operator==(const device &other) const { return isSameAs(other); }
  bool operator!=(const device &other) const { return !isSameAs(other); }

  modeDevice_t *getModeDevice() const;
  const std::string &mode() const;
  const std::string &arch() const;
  hash_t hash() const;
  bool hasSeparateMemorySpace() const;

  // A `CUdevice *`, `hipDevice_t *` or `cl_device_id *`.
  void *unwrap();

  // The forms with a parameter add it to the device's own properties.
  const json &properties() const;
  const json &kernelProperties() const;
  const json &memoryProperties() const;
  const json &streamProperties() const;
  json kernelProperties(const json &props) const;
  json memoryProperties(const json &props) const;
  json streamProperties(const json &props) const;

  // These are in bytes.
  udim_t memorySize() const;
  udim_t memoryAllocated() const;
  udim_t maxMemoryAllocated() const;

  // `finish` waits for the current stream, and `finishAll` for every stream.
  void finish();
  void finishAll();

  stream createStream(const json &props = json());
  // Takes what `stream::unwrap` gives.
  stream wrapStream(void *ptr, const json &props = json());
  stream getStream() const;
  void setStream(stream current);

  streamTag tagStream();
  void waitFor(streamTag tag);
  // In seconds.
  double timeBetween(const streamTag &start, const streamTag &end);

  kernel buildKernel(const std::string &filename, const std::string &kernelName, const json &props = json()) const;
  kernel buildKernelFromString(const std::string &content, const std::string &kernelName,
                               const json &props = json()) const;
  kernel buildKernelFromBinary(const std::string &filename, const std::string &kernelName,
                               const json &props = json()) const;

  // These count elements in both dialects. No elements give an uninitialised handle.
  memory malloc(dim_t entries, const dtype_t &type, const void *src = nullptr, const json &props = json());
  memory malloc(dim_t entries, const dtype_t &type, const memory &src, const json &props = json());
  memory malloc(dim_t entries, const dtype_t &type, const json &props) { return malloc(entries, type, nullptr, props); }

  template <class T = void>
  memory malloc(dim_t entries, const void *src = nullptr, const json &props = json()) {
    return malloc(entries, detail::elementType<T>(), src, props);
  }
  template <class T = void>
  memory malloc(dim_t entries, const memory &src, const json &props = json()) {
    return malloc(entries, detail::elementType<T>(), src, props);
  }
  template <class T = void>
  memory malloc(dim_t entries, const json &props) {
    return malloc(entries, detail::elementType<T>(), props);
  }

  // Uses memory that the application owns and frees.
  memory wrapMemory(const void *ptr, dim_t entries, const dtype_t &type, const json &props = json());
  template <class T = void>
  memory wrapMemory(const T *ptr, dim_t entries, const json &props = json()) {
    return wrapMemory(static_cast<const void *>(ptr), entries, detail::elementType<T>(), props);
  }

  memoryPool createMemoryPool(const json &props = json());
};

template <>
hash_t hash(const device &value);

std::ostream &operator<<(std::ostream &out, const device &value);

}  // namespace occa
