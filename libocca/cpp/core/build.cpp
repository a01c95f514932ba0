// Building kernels.

#include "state.hpp"

namespace occa {

using namespace internal;

namespace {

/// Applications leave other things among their defines, which OCCA skips.
void keepScalars(json &defines) {
  jsonObject kept;
  for (const auto &define : defines.object()) {
    const json &value = define.second;
    if (value.isNumber()) {
      kept[define.first] = value;
    } else if (value.isString() || value.isNull()) {
      kept[define.first] = value.toString();
    }
  }
  defines = kept;
}

void keepStrings(json &list) {
  if (!list.isArray()) {
    return;
  }
  jsonArray kept;
  for (const json &element : list.array()) {
    if (element.isString()) {
      kept.push_back(element);
    }
  }
  list = kept;
}

/// The merged properties of a build, as the runtime takes them.
std::string runtimeProperties(json props) {
  keepScalars(props["defines"]);
  keepStrings(props["includes"]);
  keepStrings(props["headers"]);
  return toStrictJson(props, numbers::typedLiterals);
}

kernel adopt(const std::shared_ptr<context> &place, okl_kernel *made, const std::string &name, const json &props) {
  const auto state = std::make_shared<modeKernel_t>(place, made);
  okl_kernel_facts facts;
  check(okl_kernel_describe(made, &facts));
  state->hash = hash(take(facts.key));
  state->binaryFilename = take(facts.binary_path);
  state->maxBlockSize = facts.max_block_size;
  state->isNative = facts.is_native;
  state->name = name;
  state->properties = props;
  state->checksTypes = props.get("type_validation", true);
  return handleTo<kernel>(state);
}

/// Builds from `text`, or from the file at `path` if that is null.
kernel build(const device &target, const std::string &path, const std::string *text, const std::string &name,
             const json &props) {
  const std::shared_ptr<context> &place = stateOf(target).place;
  const json merged = target.kernelProperties(props);
  const std::string properties = runtimeProperties(merged);
  const std::string cache = chosenCacheFolder();
  const std::map<std::string, std::string> folders = libraryPaths();
  std::vector<okl_library> libraries;
  for (const auto &library : folders) {
    libraries.push_back({library.first.c_str(), library.second.c_str()});
  }

  okl_build job = {};
  job.path = path.c_str();
  job.text = text ? text->data() : nullptr;
  job.text_bytes = text ? text->size() : 0;
  job.kernel = name.c_str();
  job.properties = properties.c_str();
  job.cache = cache.c_str();
  job.libraries = libraries.data();
  job.library_count = libraries.size();

  const deviceLock lock(*place);
  okl_kernel *made = nullptr;
  const okl_text failure = okl_kernel_build(lock.device(), &job, &made);
  if (failure && merged.get("silent", false)) {
    okl_text_free(failure);
    return kernel();
  }
  check(failure);
  const kernel built = adopt(place, made, name, merged);
  stateOf(built).sourceFilename = path;
  return built;
}

}  // namespace

kernel device::buildKernel(const std::string &filename, const std::string &kernelName, const json &props) const {
  return build(*this, filename, nullptr, kernelName, props);
}

kernel device::buildKernelFromString(const std::string &content, const std::string &kernelName,
                                     const json &props) const {
  return build(*this, "string_source.okl", &content, kernelName, props);
}

kernel device::buildKernelFromBinary(const std::string &filename, const std::string &kernelName,
                                     const json &props) const {
  const std::shared_ptr<context> &place = stateOf(*this).place;
  const deviceLock lock(*place);
  okl_kernel *made = nullptr;
  check(okl_kernel_load(lock.device(), filename.c_str(), kernelName.c_str(), &made));
  const kernel loaded = adopt(place, made, kernelName, kernelProperties(props));
  stateOf(loaded).sourceFilename = filename;
  stateOf(loaded).binaryFilename = filename;
  return loaded;
}

}  // namespace occa
