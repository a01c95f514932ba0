#include <dlfcn.h>

#include <cstdlib>
#include <occa/utils/env.hpp>
#include <occa/utils/io.hpp>

#include "per_thread.hpp"
#include "support.hpp"

namespace occa {
namespace {

std::string withFinalSlash(const std::string &path) { return path.empty() || path.back() == '/' ? path : path + "/"; }

std::string variableOr(const char *name, const std::string &fallback) {
  const std::string value = env::var(name);
  return value.empty() ? fallback : value;
}

/// The prefix that holds `lib/libocca.so`, wherever it has been moved to.
std::string installedPrefix() {
  Dl_info library;
  if (!dladdr(reinterpret_cast<void *>(&installedPrefix), &library)) {
    return "";
  }
  const std::string path = library.dli_fname;
  const std::string folder = path.substr(0, path.rfind('/'));
  return folder.substr(0, folder.rfind('/'));
}

/// Some applications empty this folder, so it cannot be the runtime's own default, which is all of `~/.cache`.
std::string defaultCacheFolder() { return env::var("HOME") + "/.occa/"; }

json initialSettings() {
  json initial{{"version", OCCA_VERSION_STR}, {"okl_version", OKL_VERSION_STR}};
  const std::string verbose = variableOr("OCCA_VERBOSE", "0");
  if (verbose != "0" && verbose != "false" && verbose != "no" && verbose != "off") {
    initial += json{{"device/verbose", true}, {"kernel/verbose", true}, {"memory/verbose", true}};
  }
  const std::string configFolder = variableOr("OCCA_CACHE_DIR", defaultCacheFolder());
  const std::string config = variableOr("OCCA_CONFIG", configFolder + "/config.json");
  if (io::exists(config)) {
    initial += json::read(config);
  }
  return initial;
}

}  // namespace

json &settings() { return internal::ofThisThread<json, initialSettings>(); }

// With no choice made, builds share the cache of the `okl` command.
std::string internal::chosenCacheFolder() {
  return env::OCCA_CACHE_DIR == defaultCacheFolder() ? "" : env::OCCA_CACHE_DIR;
}

namespace env {

OKL_BEFORE_OTHER_GLOBALS
std::string OCCA_DIR = withFinalSlash(variableOr("OCCA_DIR", installedPrefix()));
OKL_BEFORE_OTHER_GLOBALS
std::string OCCA_INSTALL_DIR = withFinalSlash(variableOr("OCCA_INSTALL_DIR", installedPrefix()));
OKL_BEFORE_OTHER_GLOBALS
std::string OCCA_CACHE_DIR = withFinalSlash(variableOr("OCCA_CACHE_DIR", defaultCacheFolder()));

void setOccaCacheDir(const std::string &path) {
  const std::string folder = io::expandFilename(path.empty() ? defaultCacheFolder() : path);
  internal::createFolders(folder);
  OCCA_CACHE_DIR = withFinalSlash(folder);
}

std::string var(const std::string &name) {
  const char *value = std::getenv(name.c_str());
  return value ? value : "";
}

}  // namespace env
}  // namespace occa
