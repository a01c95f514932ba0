// Temporary memory, carved out of one allocation.

#pragma once

#include <occa/core/memory.hpp>

namespace occa {

// A pool that has no room grows and packs its reservations, which keeps their contents but changes their `ptr()`.
// Its reservations end with it.
class memoryPool : public detail::handle {
 public:
  memoryPool() {}
  memoryPool(modeMemoryPool_t *state);

  bool operator==(const memoryPool &other) const { return isSameAs(other); }
  bool operator!=(const memoryPool &other) const { return !isSameAs(other); }
  memoryPool &swap(memoryPool &other);

  device getDevice() const;
  modeDevice_t *getModeDevice() const;
  modeMemoryPool_t *getModeMemoryPool() const;
  const std::string &mode() const;
  const json &properties() const;

  // These three are in bytes.
  udim_t size() const;
  udim_t reserved() const;
  udim_t alignment() const;

  // A slice counts as a reservation of its own.
  udim_t numReservations() const;

  void resize(udim_t bytes);
  void shrinkToFit();
  void setAlignment(udim_t bytes);

  memory reserve(dim_t entries, const dtype_t &type);
  template <class T = void>
  memory reserve(dim_t entries) {
    return reserve(entries, detail::elementType<T>());
  }
};

// Its name in OCCA 1.
namespace experimental {
using occa::memoryPool;
}

}  // namespace occa
