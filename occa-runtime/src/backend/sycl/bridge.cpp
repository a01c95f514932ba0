// SYCL is a C++ library. This gives it a C interface, and is compiled with the user's SYCL compiler.
// Each function returns null, or the message of the exception that it caught.

#include <cstdint>
#include <cstdio>
#include <string>
#include <sycl/sycl.hpp>

// As `Description` in bridge.rs.
struct Description {
  uint64_t platform_id, device_id, is_gpu, memory_bytes, compute_units;
  uint64_t max_block_size, max_block_shape[3], max_shared_bytes;
  char name[256];
};

namespace {

struct Device {
  sycl::context context;
  sycl::device device;
  // Standard SYCL has no marker command, so an event is a one-byte fill of this.
  void *marker;

  Device(const sycl::context &context, const sycl::device &device)
      : context(context), device(device), marker(sycl::malloc_device(1, device, context)) {
    if (!marker) throw std::bad_alloc();
  }
  ~Device() { sycl::free(marker, context); }
};

template <class Work> const char *guarded(Work work) noexcept {
  static thread_local char message[4096];
  try {
    work();
    return nullptr;
  } catch (const std::exception &error) {
    std::snprintf(message, sizeof message, "%s", error.what());
    return message;
  } catch (...) {
    return "an exception of unknown type";
  }
}

void rethrow_first(sycl::exception_list errors) {
  for (const std::exception_ptr &error : errors) std::rethrow_exception(error);
}

template <class Visit> void for_each_device(Visit visit) {
  const auto platforms = sycl::platform::get_platforms();
  for (size_t platform = 0; platform < platforms.size(); ++platform) {
    const auto devices = platforms[platform].get_devices();
    for (size_t id = 0; id < devices.size(); ++id) visit(platform, id, devices[id]);
  }
}

Description describe(size_t platform, size_t id, const sycl::device &device) {
  namespace info = sycl::info::device;
  const auto shape = device.get_info<info::max_work_item_sizes<3>>();
  Description description{platform, id, device.is_gpu(),
                          device.get_info<info::global_mem_size>(),
                          device.get_info<info::max_compute_units>(),
                          device.get_info<info::max_work_group_size>(),
                          {shape[2], shape[1], shape[0]},
                          device.get_info<info::local_mem_size>(), {}};
  std::snprintf(description.name, sizeof description.name, "%s", device.get_info<info::name>().c_str());
  return description;
}

}  // namespace

extern "C" {

const char *okl_list(void *list, void (*add)(void *, const Description *)) {
  return guarded([&] {
    for_each_device([&](size_t platform, size_t id, const sycl::device &device) {
      const Description description = describe(platform, id, device);
      add(list, &description);
    });
  });
}

const char *okl_open(Device **out, size_t platform, size_t id) {
  return guarded([&] {
    const sycl::device device = sycl::platform::get_platforms().at(platform).get_devices().at(id);
    *out = new Device(sycl::context(device), device);
  });
}

const char *okl_wrap(Device **out, sycl::queue *queue, Description *description) {
  return guarded([&] {
    *description = describe(0, 0, queue->get_device());
    for_each_device([&](size_t platform, size_t id, const sycl::device &device) {
      if (device == queue->get_device()) *description = describe(platform, id, device);
    });
    *out = new Device(queue->get_context(), queue->get_device());
  });
}

const char *okl_close(Device *device) {
  return guarded([&] { delete device; });
}

const char *okl_allocate(void **out, Device *device, size_t bytes, bool pinned) {
  return guarded([&] {
    *out = pinned ? sycl::aligned_alloc_host(64, bytes, device->context)
                  : sycl::malloc_device(bytes, device->device, device->context);
  });
}

const char *okl_free(Device *device, void *memory) {
  return guarded([&] { sycl::free(memory, device->context); });
}

const char *okl_create_queue(sycl::queue **out, Device *device) {
  return guarded([&] {
    namespace property = sycl::property::queue;
    *out = new sycl::queue(device->context, device->device, rethrow_first,
                           {property::in_order(), property::enable_profiling()});
  });
}

const char *okl_destroy_queue(sycl::queue *queue) {
  return guarded([&] { delete queue; });
}

const char *okl_finish(sycl::queue *queue) {
  return guarded([&] { queue->wait_and_throw(); });
}

const char *okl_copy(sycl::queue *queue, void *to, const void *from, size_t bytes) {
  return guarded([&] { queue->memcpy(to, from, bytes); });
}

const char *okl_fill_bytes(sycl::queue *queue, void *to, uint8_t byte, size_t count) {
  return guarded([&] { queue->memset(to, byte, count); });
}

const char *okl_fill_words(sycl::queue *queue, void *to, uint32_t word, size_t count) {
  return guarded([&] { queue->fill(to, word, count); });
}

using Entry = void(sycl::queue &, const size_t *grid, const size_t *lanes, void **arguments);

const char *okl_launch(sycl::queue *queue, Entry *entry, const size_t *grid, const size_t *lanes, void **arguments) {
  return guarded([&] { entry(*queue, grid, lanes, arguments); });
}

// A native kernel takes the queue and its range first, and `words` has two places left for them.
const char *okl_launch_native(sycl::queue *queue, void *function, const size_t *grid, const size_t *lanes, void **words,
                              void (*call)(void *, void **)) {
  return guarded([&] {
    const sycl::range<3> local(lanes[2], lanes[1], lanes[0]);
    sycl::nd_range<3> range(sycl::range<3>(grid[2], grid[1], grid[0]) * local, local);
    words[0] = queue;
    words[1] = &range;
    call(function, words);
  });
}

const char *okl_record_event(sycl::event **out, Device *device, sycl::queue *queue) {
  return guarded([&] { *out = new sycl::event(queue->memset(device->marker, 0, 1)); });
}

const char *okl_destroy_event(sycl::event *event) {
  return guarded([&] { delete event; });
}

const char *okl_wait_in_queue(Device *device, sycl::queue *queue, sycl::event *event) {
  return guarded([&] { queue->memset(device->marker, 0, 1, *event); });
}

const char *okl_wait(sycl::event *event) {
  return guarded([&] { event->wait_and_throw(); });
}

const char *okl_has_happened(bool *out, sycl::event *event) {
  return guarded([&] {
    *out = event->get_info<sycl::info::event::command_execution_status>() == sycl::info::event_command_status::complete;
  });
}

const char *okl_event_time(uint64_t *out, sycl::event *event) {
  return guarded([&] { *out = event->get_profiling_info<sycl::info::event_profiling::command_end>(); });
}

}  // extern "C"
