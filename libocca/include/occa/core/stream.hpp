// A queue of work on a device.

#pragma once

#include <iosfwd>
#include <occa/core/handle.hpp>
#include <occa/types.hpp>
#include <string>

namespace occa {

class stream : public detail::handle {
 public:
  stream() {}
  stream(modeStream_t *state);

  bool operator==(const stream &other) const { return isSameAs(other); }
  bool operator!=(const stream &other) const { return !isSameAs(other); }

  device getDevice() const;
  modeDevice_t *getModeDevice() const;
  modeStream_t *getModeStream() const;
  const std::string &mode() const;
  const json &properties() const;

  // Waits for its work.
  void finish();

  // A `CUstream *`, `hipStream_t *`, `cl_command_queue *` or `sycl::queue *`.
  void *unwrap();
};

std::ostream &operator<<(std::ostream &out, const stream &value);

}  // namespace occa
