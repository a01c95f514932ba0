// OCCA's C++ interface behind plain functions. Its own C interface lets exceptions through, which would end the run.
#include <occa.hpp>

struct Argument {
  enum { Int, Unsigned, Long, Float, Double } type;
  double number;
  const occa::memory *memory;
};

// Returns null, or the text of the exception, which lasts until the next call.
template <class Work> static const char *attempt(Work work) {
  static std::string message;
  try {
    work();
    return nullptr;
  } catch (const occa::exception &error) {
    message = error.message;
  } catch (const std::exception &error) {
    message = error.what();
  }
  return message.c_str();
}

static occa::kernelArg convert(const Argument &argument) {
  if (argument.memory) return *argument.memory;
  switch (argument.type) {
    case Argument::Int: return (int32_t) argument.number;
    case Argument::Unsigned: return (uint32_t) argument.number;
    case Argument::Long: return (int64_t) argument.number;
    case Argument::Float: return (float) argument.number;
    default: return argument.number;
  }
}

extern "C" {
const char *open_device(const char *properties, occa::device **device) {
  return attempt([&] { *device = new occa::device(occa::json::parse(properties)); });
}

const char *mode_of(const occa::device *device) { return device->mode().c_str(); }

const char *build_kernel(occa::device *device, const char *file, const char *name, const char *properties,
                         occa::kernel **kernel) {
  return attempt([&] {
    occa::kernel built = device->buildKernel(file, name, occa::json::parse(properties));
    if (!built.isInitialized()) throw std::runtime_error("it refused the file");
    *kernel = new occa::kernel(built);
  });
}

const char *upload(occa::device *device, const void *host, size_t bytes, occa::memory **memory) {
  return attempt([&] { *memory = new occa::memory(device->malloc<void>(bytes, host)); });
}

const char *download(const occa::memory *memory, void *host) {
  return attempt([&] { memory->copyTo(host); });
}

// Applications write `kernel(a, b, ...)`. That is done for axpy, whose launch is timed, and the rest push their arguments.
const char *launch_and_finish(occa::device *device, occa::kernel *kernel, const Argument *arguments, size_t count,
                              uint32_t launches) {
  return attempt([&] {
    for (uint32_t launch = 0; launch < launches; ++launch) {
      if (count == 4) {
        (*kernel)(convert(arguments[0]), convert(arguments[1]), convert(arguments[2]), convert(arguments[3]));
        continue;
      }
      kernel->clearArgs();
      for (size_t i = 0; i < count; ++i) kernel->pushArg(convert(arguments[i]));
      kernel->run();
    }
    device->finish();
  });
}

void free_device(occa::device *device) { delete device; }
void free_kernel(occa::kernel *kernel) { delete kernel; }
void free_memory(occa::memory *memory) { delete memory; }
}
