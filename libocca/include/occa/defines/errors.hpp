#pragma once

#ifdef __cplusplus
#include <occa/utils/logging.hpp>

// The message is a chain of `<<` operands, and is evaluated only if the condition fails.
#define OKL_REPORT_UNLESS(report, condition, message)            \
  do {                                                           \
    if (!static_cast<bool>(condition)) {                         \
      std::ostringstream oklReportText;                          \
      oklReportText << message;                                  \
      report(__FILE__, __func__, __LINE__, oklReportText.str()); \
    }                                                            \
  } while (false)

/// Throws an `occa::exception` unless the condition holds.
#define OCCA_ERROR(message, condition) OKL_REPORT_UNLESS(::occa::error, condition, message)
#define OCCA_FORCE_ERROR(message) OCCA_ERROR(message, false)

/// Prints a warning unless the condition holds.
#define OCCA_WARNING(message, condition) OKL_REPORT_UNLESS(::occa::warn, condition, message)
#define OCCA_FORCE_WARNING(message) OCCA_WARNING(message, false)
#endif
