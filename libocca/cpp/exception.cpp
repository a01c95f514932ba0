#include <occa/utils/exception.hpp>
#include <occa/utils/logging.hpp>

#include "support.hpp"

namespace occa {

exception::exception(const std::string &header_, const std::string &filename_, const std::string &function_, int line_,
                     const std::string &message_)
    : header(header_), filename(filename_), function(function_), message(message_), line(line_) {
  exceptionMessage = toString();
}

const char *exception::what() const noexcept { return exceptionMessage.c_str(); }

std::string exception::toString(int) const {
  if (filename.empty()) {
    return message;
  }
  return header + ": " + message + "\n  at " + location();
}

std::string exception::location() const {
  if (filename.empty()) {
    return "";
  }
  return filename + ":" + std::to_string(line) + ", in " + function;
}

std::ostream &operator<<(std::ostream &out, const exception &failure) { return out << failure.what() << std::endl; }

void internal::fail(const std::string &message) { throw exception("Error", "", "", 0, message); }

void error(const std::string &filename, const std::string &function, int line, const std::string &message) {
  throw exception("Error", filename, function, line, message);
}

void warn(const std::string &filename, const std::string &function, int line, const std::string &message) {
  internal::printDiagnostic(exception("Warning", filename, function, line, message).toString() + "\n");
}

static void print(const char *severity, const std::string &message, const std::string &code) {
  internal::printDiagnostic(severity + (code.empty() ? "" : " " + code) + ": " + message + "\n");
}

void printWarning(const std::string &message, const std::string &code) { print("Warning", message, code); }

void printError(const std::string &message, const std::string &code) { print("Error", message, code); }

}  // namespace occa
