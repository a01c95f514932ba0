// The arguments of a launch.

#pragma once

#include <cstddef>
#include <cstdint>
#include <occa/core/handle.hpp>
#include <occa/dtype.hpp>
#include <occa/types.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace occa {

class kernelArg;

namespace detail {

enum class numberType : uint8_t { unknown, bool_, i8, u8, i16, u16, i32, u32, i64, u64, f32, f64 };

constexpr numberType integerType(size_t bytes, bool isSigned) {
  return bytes == 1   ? (isSigned ? numberType::i8 : numberType::u8)
         : bytes == 2 ? (isSigned ? numberType::i16 : numberType::u16)
         : bytes == 4 ? (isSigned ? numberType::i32 : numberType::u32)
                      : (isSigned ? numberType::i64 : numberType::u64);
}

template <class T>
constexpr numberType numberTypeOf() {
  return std::is_same<T, bool>::value       ? numberType::bool_
         : std::is_same<T, float>::value    ? numberType::f32
         : std::is_floating_point<T>::value ? numberType::f64
                                            : integerType(sizeof(T), std::is_signed<T>::value);
}

template <bool condition>
using onlyIf = typename std::enable_if<condition, int>::type;

// Whether T has an `operator kernelArg()`, as memory and the classes derived from it do.
template <class T, class = void>
struct convertsItself : std::false_type {};

template <class T>
struct convertsItself<T, decltype(void(std::declval<T &>().operator kernelArg()))> : std::true_type {};

// Whether a kernel is given a copy of T's bytes.
template <class T>
struct isPassedAsBytes
    : std::integral_constant<bool, !std::is_scalar<T>::value && !std::is_array<T>::value &&
                                       !std::is_base_of<kernelArg, T>::value && !convertsItself<T>::value> {};

}  // namespace detail

// One argument.
class kernelArgData {
 public:
  // A null pointer.
  kernelArgData() {}
  kernelArgData(const primitive &number);

  modeDevice_t *getModeDevice() const;
  modeMemory_t *getModeMemory() const;
  bool isPointer() const;
  udim_t size() const;

 private:
  enum class form : uint8_t { null, number, bytes, pointer, memory };

  form what = form::null;
  detail::numberType type = detail::numberType::unknown;
  union {
    uint64_t integer = 0;
    double real;
    const void *address;
  };
  size_t bytes = 0;
  std::shared_ptr<detail::resource> memory;

  friend class kernelArg;
  friend struct detail::access;
};

// Any number of arguments, usually one. A class becomes an argument by converting itself to this.
class kernelArg {
 public:
  kernelArg() {}
  kernelArg(const kernelArgData &argument) : first(argument), isEmpty(false) {}
  kernelArg(const primitive &number) : first(number), isEmpty(false) {}
  kernelArg(std::nullptr_t) : isEmpty(false) {}
  kernelArg(modeMemory_t *memory) { addMemory(memory); }
  kernelArg(const modeMemory_t *memory) { addMemory(const_cast<modeMemory_t *>(memory)); }

  template <class T, detail::onlyIf<std::is_integral<T>::value> = 0>
  kernelArg(T value) : isEmpty(false) {
    first.what = kernelArgData::form::number;
    first.type = detail::numberTypeOf<T>();
    first.integer = static_cast<uint64_t>(value);
  }

  template <class T, detail::onlyIf<std::is_floating_point<T>::value> = 0>
  kernelArg(T value) : isEmpty(false) {
    first.what = kernelArgData::form::number;
    first.type = detail::numberTypeOf<T>();
    first.real = static_cast<double>(value);
  }

  template <class T, detail::onlyIf<std::is_enum<T>::value> = 0>
  kernelArg(T value) : kernelArg(static_cast<typename std::underlying_type<T>::type>(value)) {}

  // Only native kernels take a raw pointer, and OKL on the CPU with `type_validation: false`.
  template <class T>
  kernelArg(const T *pointer) {
    addPointer(const_cast<T *>(pointer));
  }

  // A struct or a vector. It is read at the launch, so it must live until then.
  template <class T, detail::onlyIf<detail::isPassedAsBytes<T>::value> = 0>
  kernelArg(const T &value) {
    addPointer(const_cast<T *>(std::addressof(value)), sizeof(T));
  }

  int size() const { return isEmpty ? 0 : 1 + static_cast<int>(others.size()); }
  const kernelArgData &operator[](int index) const { return index == 0 ? first : others[index - 1]; }

  // The device of its first memory.
  device getDevice() const;

  void add(const kernelArg &more);
  void addMemory(modeMemory_t *memory);
  void addPointer(void *pointer);
  // Adds the `bytes` bytes at `value`, as a struct.
  void addPointer(void *value, size_t bytes);

  static int argumentCount(const std::vector<kernelArg> &arguments);

 private:
  void append(const kernelArgData &argument);

  // The first is kept apart so that the usual argument allocates nothing.
  kernelArgData first;
  std::vector<kernelArgData> others;
  bool isEmpty = true;

  friend struct detail::access;
};

}  // namespace occa
