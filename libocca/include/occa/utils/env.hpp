#pragma once

#include <occa/types/json.hpp>

namespace occa {

/// The calling thread's defaults for `device`, `kernel`, `memory` and `stream` properties. They start from the file
/// that `OCCA_CONFIG` names, or else from `config.json` in `OCCA_CACHE_DIR` or `~/.occa`.
json &settings();

namespace env {

/// These start from the environment variables of the same names, and end with a slash.
extern std::string OCCA_DIR, OCCA_INSTALL_DIR, OCCA_CACHE_DIR;

/// Creates the folder, and makes later builds use it. An empty path restores the default.
void setOccaCacheDir(const std::string &path);

/// The value of an environment variable, which is empty if it is not set.
std::string var(const std::string &name);

}  // namespace env
}  // namespace occa
