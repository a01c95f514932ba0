#pragma once

#include <iostream>
#include <sstream>
#include <string>

namespace occa {

/// Throws an `occa::exception`.
[[noreturn]] void error(const std::string &filename, const std::string &function, int line, const std::string &message);

/// These print to the standard error stream.
void warn(const std::string &filename, const std::string &function, int line, const std::string &message);
void printWarning(const std::string &message, const std::string &code = "");
void printError(const std::string &message, const std::string &code = "");

}  // namespace occa
