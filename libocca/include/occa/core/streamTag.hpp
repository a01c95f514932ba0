// A point in a stream, to wait for or to measure from.

#pragma once

#include <occa/core/handle.hpp>

namespace occa {

class streamTag : public detail::handle {
 public:
  streamTag() {}
  streamTag(modeStreamTag_t *state);

  bool operator==(const streamTag &other) const { return isSameAs(other); }
  bool operator!=(const streamTag &other) const { return !isSameAs(other); }

  device getDevice() const;
  modeDevice_t *getModeDevice() const;
  modeStreamTag_t *getModeStreamTag() const;

  // Makes the host wait until the stream has reached it.
  void wait() const;

  // A `CUevent *`, `hipEvent_t *`, `cl_event *` or `sycl::event *`.
  void *unwrap();
};

}  // namespace occa
