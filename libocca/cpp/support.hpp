// What the library's own sources share. Applications never see it.
#pragma once

#include <occa/types/json.hpp>

/// Constructs a global before those of the application, and destroys it after them.
#define OKL_BEFORE_OTHER_GLOBALS __attribute__((init_priority(101)))

namespace occa {
namespace internal {

/// Throws an `occa::exception` whose text is the message alone.
[[noreturn]] void fail(const std::string &message);

/// These write to the standard streams, or to the functions that the application has put in their place.
void printOutput(const std::string &text);
void printDiagnostic(const std::string &text);

/// The folder of each library that `io::addLibraryPath` has named. The paths are absolute, with no final slash.
std::map<std::string, std::string> libraryPaths();

/// The folder for the cache, or an empty string if the application and its environment have chosen none.
std::string chosenCacheFolder();

/// Creates a folder and its missing parents.
void createFolders(const std::string &path);

/// The object that properties stand for: a string is parsed, and an uninitialised or null value has no members.
json asProperties(const json &properties);

enum class numbers {
  /// As JSON's numbers. Those that are not finite become `null`.
  plain,
  /// As strings that hold C literals, such as `"1.50000000e+00f"` and `"3L"`. Booleans stay `true` and `false`.
  typedLiterals,
};

/// One line that any JSON reader accepts. An uninitialised value is written as `{}`.
std::string toStrictJson(const json &value, numbers style);

}  // namespace internal
}  // namespace occa
