// Streams and their tags.

#include "state.hpp"

namespace occa {

using namespace internal;

namespace {

const context *placeOf(const stream &of) { return of.isInitialized() ? stateOf(of).stream.place.get() : nullptr; }

void requireSameDevice(const ownedObject &object, const device &expected, const std::string &what) {
  if (object.place != stateOf(expected).place) {
    fail("the " + what + " belongs to another device");
  }
}

/// A SYCL object is its own handle. The other back ends' handles are pointers, and are given by their address.
void *unwrapped(const context &place, void *&raw, const std::string &what) {
  if (place.isHost) {
    fail("a " + what + " of the mode " + place.mode + " cannot be unwrapped");
  }
  return place.mode == "dpcpp" ? raw : &raw;
}

}  // namespace

stream device::createStream(const json &props) {
  const std::shared_ptr<context> &place = stateOf(*this).place;
  const json merged = streamProperties(props);
  const bool isBlocking = !merged.get("nonblocking", false);

  const deviceLock lock(*place);
  okl_stream *made = nullptr;
  check(okl_stream_create(lock.device(), isBlocking, &made));
  const auto state = std::make_shared<modeStream_t>(place, made);
  state->properties = merged;
  state->isBlocking = isBlocking;
  return handleTo<stream>(state);
}

stream device::wrapStream(void *ptr, const json &props) {
  const std::shared_ptr<context> &place = stateOf(*this).place;
  if (place->isHost) {
    return createStream(props);
  }
  if (!ptr) {
    fail("cannot wrap a stream at a null pointer");
  }
  void *const raw = mode() == "dpcpp" ? ptr : *static_cast<void **>(ptr);

  const deviceLock lock(*place);
  okl_stream *made = nullptr;
  check(okl_stream_wrap(lock.device(), raw, &made));
  const auto state = std::make_shared<modeStream_t>(place, made);
  state->properties = streamProperties(props);
  return handleTo<stream>(state);
}

stream device::getStream() const {
  const modeDevice_t &state = stateOf(*this);
  const deviceLock lock(*state.place);
  return state.currentStream;
}

void device::setStream(stream current) {
  modeDevice_t &state = stateOf(*this);
  const modeStream_t &chosen = stateOf(current);
  // A stream on the CPU holds nothing, so one of any CPU device will do.
  const bool isNominal = state.place->isHost && chosen.stream.place->isHost;

  // The stream that is replaced ends after the lock does.
  stream previous;
  const deviceLock lock(*state.place);
  if (!isNominal) {
    requireSameDevice(chosen.stream, *this, "stream");
    check(okl_stream_make_current(lock.device(), chosen.stream.get()));
  }
  previous = state.currentStream;
  state.currentStream = current;
}

void device::finish() {
  if (isInitialized()) {
    const deviceLock lock(*stateOf(*this).place);
    check(okl_stream_finish(lock.device(), nullptr));
  }
}

void device::finishAll() {
  if (isInitialized()) {
    const deviceLock lock(*stateOf(*this).place);
    check(okl_device_finish(lock.device()));
  }
}

streamTag device::tagStream() {
  const std::shared_ptr<context> &place = stateOf(*this).place;
  const deviceLock lock(*place);
  okl_event *made = nullptr;
  check(okl_event_record(lock.device(), &made));
  return handleTo<streamTag>(std::make_shared<modeStreamTag_t>(place, made));
}

void device::waitFor(streamTag tag) {
  stateOf(*this);
  tag.wait();
}

double device::timeBetween(const streamTag &start, const streamTag &end) {
  const modeStreamTag_t &first = stateOf(start);
  const modeStreamTag_t &last = stateOf(end);
  requireSameDevice(first.event, *this, "stream tag");
  requireSameDevice(last.event, *this, "stream tag");

  const deviceLock lock(*first.event.place);
  double seconds = 0;
  check(okl_event_seconds(first.event.get(), last.event.get(), &seconds));
  return seconds;
}

stream::stream(modeStream_t *state) { shared = fromPublished(state); }

device stream::getDevice() const { return deviceOf(placeOf(*this)); }
modeDevice_t *stream::getModeDevice() const { return getDevice().getModeDevice(); }
modeStream_t *stream::getModeStream() const { return published<modeStream_t>(*this); }
const std::string &stream::mode() const { return modeOf(placeOf(*this)); }
const json &stream::properties() const { return isInitialized() ? stateOf(*this).properties : noProperties(); }

void stream::finish() {
  if (const modeStream_t *state = stateIfAny<modeStream_t>(*this)) {
    const deviceLock lock(*state->stream.place);
    check(okl_stream_finish(lock.device(), state->stream.get()));
  }
}

void *stream::unwrap() {
  modeStream_t &state = stateOf(*this);
  return unwrapped(*state.stream.place, state.raw, "stream");
}

std::ostream &operator<<(std::ostream &out, const stream &value) { return out << value.properties(); }

streamTag::streamTag(modeStreamTag_t *state) { shared = fromPublished(state); }

device streamTag::getDevice() const { return deviceOf(isInitialized() ? stateOf(*this).event.place.get() : nullptr); }
modeDevice_t *streamTag::getModeDevice() const { return getDevice().getModeDevice(); }
modeStreamTag_t *streamTag::getModeStreamTag() const { return published<modeStreamTag_t>(*this); }

void streamTag::wait() const {
  if (const modeStreamTag_t *state = stateIfAny<modeStreamTag_t>(*this)) {
    const deviceLock lock(*state->event.place);
    check(okl_event_wait(state->event.get()));
  }
}

void *streamTag::unwrap() {
  modeStreamTag_t &state = stateOf(*this);
  return unwrapped(*state.event.place, state.raw, "stream tag");
}

}  // namespace occa
