#pragma once

#include <string>

namespace occa {
namespace io {

/// Makes `occa://library/file` stand for `path/file`, in a build and in an `#include`.
void addLibraryPath(const std::string &library, const std::string &path);

/// Expands `~`, `$NAME`, `${NAME}` and `occa://library`. It throws if the library has no path.
std::string expandFilename(const std::string &filename, bool makeAbsolute = true);

/// Whether the expanded name is that of a file or a folder.
bool exists(const std::string &filename);

std::string read(const std::string &filename);
/// Creates the file's folder if it is missing.
void write(const std::string &filename, const std::string &content);

}  // namespace io
}  // namespace occa
