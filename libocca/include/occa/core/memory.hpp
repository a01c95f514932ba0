// An array on a device.

#pragma once

#include <iosfwd>
#include <occa/core/handle.hpp>
#include <occa/core/kernelArg.hpp>
#include <occa/defines.hpp>
#include <occa/dtype.hpp>
#include <occa/types.hpp>
#include <string>

namespace occa {

// What copies and `size()` count: elements of the dtype, as in OCCA 2.0, or bytes, as in OCCA 1.
enum class dialect { elements, bytes };

// The installed prefix chooses it, unless the application defines the macro.
constexpr dialect defaultDialect = OKL_COPIES_COUNT_BYTES ? dialect::bytes : dialect::elements;

class memory : public detail::handle {
 public:
  memory() {}
  memory(modeMemory_t *state);

  bool operator==(const memory &other) const { return isSameAs(other); }
  bool operator!=(const memory &other) const { return !isSameAs(other); }
  memory &swap(memory &other);

  // Uninitialised and empty memory is a null pointer to a kernel.
  operator kernelArg() const;

  device getDevice() const;
  modeDevice_t *getModeDevice() const;
  modeMemory_t *getModeMemory() const;
  const std::string &mode() const;
  const json &properties() const;

  // The address of the first element. The host can use it on the CPU, and for memory made with `host: true`.
  template <class T = void>
  T *ptr() {
    return static_cast<T *>(address());
  }
  template <class T = void>
  const T *ptr() const {
    return static_cast<const T *>(address());
  }

  // OCCA 1.1 asked for the host's address of pinned memory with a property. Here it is the only one.
  template <class T = void>
  T *ptr(const json &) {
    return ptr<T>();
  }
  template <class T = void>
  const T *ptr(const json &) const {
    return ptr<T>();
  }

  // The address of the driver's handle, such as a `CUdeviceptr *`.
  void *unwrap();

  // Like `free`, but leaves the allocation for the application to free.
  void detach();

  // Copies of the handle share the dtype. A slice starts with the same one, and then has its own.
  const dtype_t &dtype() const;
  void setDtype(const dtype_t &type);

  udim_t byte_size() const;
  udim_t length() const;
  template <class T>
  udim_t length() const {
    return byte_size() / sizeof(T);
  }
  udim_t size() const { return size(defaultDialect); }
  udim_t size(dialect unit) const;

  // These count elements in both dialects. A count of -1 means all the rest. They share the allocation.
  memory slice(dim_t offset, dim_t count = -1) const;
  memory operator+(dim_t offset) const { return slice(offset); }
  memory &operator+=(dim_t offset) { return *this = slice(offset); }
  memory cast(const dtype_t &type) const;

  memory clone() const;

  // A count of -1 means the whole of this memory. With `async: true`, a copy is queued on the current stream.
  void copyFrom(const void *src, dim_t count = -1, dim_t offset = 0, const json &props = json()) {
    copyFrom(defaultDialect, src, count, offset, props);
  }
  void copyFrom(const memory &src, dim_t count = -1, dim_t destOffset = 0, dim_t srcOffset = 0,
                const json &props = json()) {
    copyFrom(defaultDialect, src, count, destOffset, srcOffset, props);
  }
  void copyTo(void *dest, dim_t count = -1, dim_t offset = 0, const json &props = json()) const {
    copyTo(defaultDialect, dest, count, offset, props);
  }
  void copyTo(const memory &dest, dim_t count = -1, dim_t destOffset = 0, dim_t srcOffset = 0,
              const json &props = json()) const {
    copyTo(defaultDialect, dest, count, destOffset, srcOffset, props);
  }
  void copyFrom(const void *src, const json &props) { copyFrom(src, -1, 0, props); }
  void copyFrom(const memory &src, const json &props) { copyFrom(src, -1, 0, 0, props); }
  void copyTo(void *dest, const json &props) const { copyTo(dest, -1, 0, props); }
  void copyTo(const memory &dest, const json &props) const { copyTo(dest, -1, 0, 0, props); }

  // The same in a stated dialect. The library itself calls only these, so one build of it serves both.
  void copyFrom(dialect unit, const void *src, dim_t count, dim_t offset, const json &props);
  void copyFrom(dialect unit, const memory &src, dim_t count, dim_t destOffset, dim_t srcOffset, const json &props);
  void copyTo(dialect unit, void *dest, dim_t count, dim_t offset, const json &props) const;
  void copyTo(dialect unit, const memory &dest, dim_t count, dim_t destOffset, dim_t srcOffset,
              const json &props) const;

 private:
  void *address() const;
};

extern memory null;

typedef std::map<hash_t, memory> hashedMemoryMap;

std::ostream &operator<<(std::ostream &out, const memory &value);

namespace detail {

// The dtype to allocate T with: bytes for void, and an opaque one of the right size for a type that has none.
template <class T>
dtype_t elementType() {
  const dtype_t known = dtype::get<T>();
  if (known.bytes() > 0) {
    return known;
  }
  // It is never destroyed, since destructors of globals may allocate.
  static const dtype_t *const opaque = new dtype_t("opaque", static_cast<int>(sizeof(T)), true);
  return *opaque;
}

template <>
inline dtype_t elementType<void>() {
  return dtype::byte;
}

}  // namespace detail
}  // namespace occa
