#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstring>
#include <fstream>
#include <mutex>
#include <occa/utils/env.hpp>
#include <occa/utils/io.hpp>

#include "support.hpp"

namespace occa {
namespace {

const char libraryScheme[] = "occa://";

std::mutex librariesLock;

/// It is never destroyed, so that static destructors may still build kernels.
std::map<std::string, std::string> &libraries() {
  static auto *paths = new std::map<std::string, std::string>;
  return *paths;
}

[[noreturn]] void failWithErrno(const char *action, const std::string &path) {
  const std::string cause = std::strerror(errno);
  internal::fail(std::string("cannot ") + action + " `" + path + "`: " + cause);
}

bool startsWith(const std::string &text, const char *prefix) { return text.rfind(prefix, 0) == 0; }

std::string withoutFinalSlash(std::string path) {
  if (!path.empty() && path.back() == '/') {
    path.pop_back();
  }
  return path;
}

/// A variable that is not set stays as it is written, since `$` is also a legal character of a file's name.
std::string expandVariables(std::string path) {
  if (path == "~" || startsWith(path, "~/")) {
    path.replace(0, 1, "${HOME}");
  }
  size_t dollar = path.find('$');
  while (dollar != std::string::npos) {
    const bool isBraced = path[dollar + 1] == '{';
    const size_t nameStart = dollar + (isBraced ? 2 : 1);
    const size_t nameEnd = std::min(path.find(isBraced ? '}' : '/', nameStart), path.size());
    const char *value = std::getenv(path.substr(nameStart, nameEnd - nameStart).c_str());
    size_t resume = nameStart;
    if (value) {
      path.replace(dollar, nameEnd + (isBraced ? 1 : 0) - dollar, value);
      resume = dollar + std::strlen(value);
    }
    dollar = path.find('$', resume);
  }
  return path;
}

/// Returns false if the path names a library that has no folder.
bool expandLibrary(std::string &path) {
  if (!startsWith(path, libraryScheme)) {
    return true;
  }
  const size_t nameStart = std::strlen(libraryScheme);
  const size_t nameEnd = std::min(path.find('/', nameStart), path.size());
  const std::lock_guard<std::mutex> guard(librariesLock);
  const auto library = libraries().find(path.substr(nameStart, nameEnd - nameStart));
  if (library == libraries().end()) {
    return false;
  }
  path.replace(0, nameEnd, library->second);
  return true;
}

}  // namespace

std::map<std::string, std::string> internal::libraryPaths() {
  const std::lock_guard<std::mutex> guard(librariesLock);
  return libraries();
}

void internal::createFolders(const std::string &path) {
  size_t end = 0;
  while (end != std::string::npos) {
    end = path.find('/', end + 1);
    const std::string folder = path.substr(0, end);
    // Another rank may create it first, which is as good.
    if (access(folder.c_str(), F_OK) != 0 && mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) {
      failWithErrno("create the folder", folder);
    }
  }
}

void io::addLibraryPath(const std::string &library, const std::string &path) {
  const std::string name = withoutFinalSlash(library);
  if (name.empty() || name.find('/') != std::string::npos) {
    internal::fail("`" + library + "` cannot name a library: it must be one word, with no slash");
  }
  if (path.empty()) {
    return;
  }
  const std::string folder = withoutFinalSlash(expandFilename(path));
  const std::lock_guard<std::mutex> guard(librariesLock);
  libraries()[name] = folder;
}

std::string io::expandFilename(const std::string &filename, bool makeAbsolute) {
  std::string path = expandVariables(filename);
  if (!expandLibrary(path)) {
    internal::fail("the library of `" + filename + "` is unknown: name its folder with occa::io::addLibraryPath");
  }
  if (!makeAbsolute || startsWith(path, "/")) {
    return path;
  }
  char current[PATH_MAX];
  if (!getcwd(current, sizeof current)) {
    failWithErrno("find the current folder, which holds", path);
  }
  return withoutFinalSlash(current) + "/" + (startsWith(path, "./") ? path.substr(2) : path);
}

bool io::exists(const std::string &filename) {
  std::string path = expandVariables(filename);
  return expandLibrary(path) && access(path.c_str(), F_OK) == 0;
}

std::string io::read(const std::string &filename) {
  const std::string path = expandFilename(filename);
  std::ifstream file(path, std::ios::binary);
  std::string content;
  char chunk[4096];
  while (file.read(chunk, sizeof chunk).gcount() > 0) {
    content.append(chunk, file.gcount());
  }
  if (!file.eof()) {
    failWithErrno("read", path);
  }
  return content;
}

void io::write(const std::string &filename, const std::string &content) {
  const std::string path = expandFilename(filename);
  internal::createFolders(path.substr(0, path.rfind('/') + 1));
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  if (!file) {
    failWithErrno("write", path);
  }
}

}  // namespace occa
