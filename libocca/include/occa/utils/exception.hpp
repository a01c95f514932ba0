#pragma once

#include <ostream>
#include <stdexcept>
#include <string>

namespace occa {

/// What every failure throws. The place is that of an application's `OCCA_ERROR`; the library's errors have none.
class exception : public std::exception {
 public:
  const std::string header;
  const std::string filename;
  const std::string function;
  const std::string message;
  const int line;
  std::string exceptionMessage;

  exception(const std::string &header_, const std::string &filename_, const std::string &function_, int line_,
            const std::string &message_ = "");

  const char *what() const noexcept override;
  /// No stack trace is recorded, so the argument has no effect.
  std::string toString(int stackTraceStart = 4) const;
  std::string location() const;
};

std::ostream &operator<<(std::ostream &out, const exception &failure);

}  // namespace occa
