// The C interface of occa-runtime, which ../src implements. It is private to libocca.so.
//
// A function that returns `okl_text` gives null on success, and otherwise the message of its failure. The objects of
// one device are not thread-safe: the caller holds that device's lock for every call, releases included.

#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

struct okl_device;
struct okl_memory;
struct okl_stream;
struct okl_event;
struct okl_kernel;

// A string that the caller frees.
typedef char *okl_text;
void okl_text_free(okl_text text);

// Starts giving warnings, and what `verbose` asks for, to `print`. Later calls do nothing.
void okl_start_logging(void (*print)(const char *text));

// Devices.

struct okl_device_facts {
  okl_text mode;
  okl_text name;
  okl_text architecture;
  void *context;
  uint64_t device_id;
  uint64_t memory_bytes;
  uint64_t max_grid[3];
  uint64_t max_block[3];
};

// Counts the devices of a mode, on one platform unless `platform` is negative. It fails if the mode is absent.
okl_text okl_device_count(const char *mode, int64_t platform, size_t *count);
okl_text okl_describe_modes(okl_text *description);
// It fails with `absent` set if this machine cannot run the mode.
okl_text okl_device_open(const char *mode, const char *properties, okl_device **device, bool *absent);
okl_text okl_device_describe(const okl_device *device, okl_device_facts *facts);
okl_text okl_device_usage(const okl_device *device, uint64_t *bytes, uint64_t *peak_bytes);
okl_text okl_device_finish(const okl_device *device);
void okl_device_free(okl_device *device);

// Streams and events. Where a stream may be null, that means the current one.

okl_text okl_stream_create(const okl_device *device, bool blocking, okl_stream **stream);
okl_text okl_stream_wrap(const okl_device *device, void *raw, okl_stream **stream);
okl_text okl_stream_make_current(const okl_device *device, const okl_stream *stream);
okl_text okl_stream_finish(const okl_device *device, const okl_stream *stream);
void *okl_stream_raw(const okl_stream *stream);
void okl_stream_free(okl_stream *stream);

okl_text okl_event_record(const okl_device *device, okl_event **event);
okl_text okl_event_wait(const okl_event *event);
okl_text okl_event_seconds(const okl_event *start, const okl_event *end, double *seconds);
void *okl_event_raw(const okl_event *event);
void okl_event_free(okl_event *event);

// Memory.

// Some bytes of an allocation.
struct okl_range {
  const okl_memory *memory;
  size_t offset;
  size_t bytes;
};

okl_text okl_memory_allocate(const okl_device *device, size_t bytes, bool on_host, okl_memory **memory);
okl_text okl_memory_wrap(const okl_device *device, void *raw, size_t bytes, okl_memory **memory);
void *okl_memory_raw(const okl_memory *memory);
// Null unless the host can use the memory.
void *okl_memory_host_address(const okl_memory *memory);
// These start a copy, and do not wait for it.
okl_text okl_memory_write(const okl_stream *stream, const okl_range *to, const void *from);
okl_text okl_memory_read(const okl_stream *stream, void *to, const okl_range *from);
okl_text okl_memory_copy(const okl_stream *stream, const okl_range *to, const okl_range *from);
// Keeps the allocation for good, for the caller to free.
void okl_memory_leak(const okl_memory *memory);
void okl_memory_free(okl_memory *memory);

// A type of number is 0 if it is not known, and otherwise an occa::detail::numberType.
// A reduction is an occa::detail::reduction.
okl_text okl_memory_reduce(uint8_t reduction, uint8_t number_type, const okl_range *x, const okl_range *y,
                           void *result);

// Kernels.

// The folder that `occa://name/` stands for.
struct okl_library {
  const char *name;
  const char *folder;
};

struct okl_build {
  const char *path;
  // The source itself, or null to read it from `path`.
  const char *text;
  size_t text_bytes;
  const char *kernel;
  const char *properties;
  // The folder that holds the cache, or an empty string for the usual one.
  const char *cache;
  const okl_library *libraries;
  size_t library_count;
};

struct okl_kernel_facts {
  okl_text key;
  // Empty if the build is in no cache.
  okl_text binary_path;
  uint64_t max_block_size;
  bool is_native;
};

enum okl_argument_kind : uint8_t {
  OKL_NULL,
  // `bits` holds an integer extended to 64 bits, or a double.
  OKL_NUMBER,
  // A struct of `range.bytes` bytes at `address`.
  OKL_BYTES,
  // `range`.
  OKL_MEMORY,
  // `range.bytes` bytes at `address` that the device can reach, but did not allocate.
  OKL_FOREIGN_MEMORY,
};

struct okl_argument {
  okl_argument_kind kind;
  // The type of a number, or of the numbers in memory.
  uint8_t number_type;
  uint64_t bits;
  const void *address;
  okl_range range;
};

struct okl_launch {
  const okl_argument *arguments;
  size_t argument_count;
  // Only a native kernel uses these two.
  uint64_t grid[3];
  uint64_t block[3];
  bool checks_types;
};

okl_text okl_kernel_build(const okl_device *device, const okl_build *build, okl_kernel **kernel);
okl_text okl_kernel_load(const okl_device *device, const char *path, const char *name, okl_kernel **kernel);
okl_text okl_kernel_describe(const okl_kernel *kernel, okl_kernel_facts *facts);
okl_text okl_kernel_launch(const okl_kernel *kernel, const okl_launch *launch);
void okl_kernel_free(okl_kernel *kernel);
}
