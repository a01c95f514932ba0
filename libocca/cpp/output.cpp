// Where the library's messages go.

#include <occa/c/io.h>

#include <atomic>
#include <cstdio>

#include "support.hpp"

namespace {

std::atomic<occaIoOutputFunction_t> outputOverride(nullptr);
std::atomic<occaIoOutputFunction_t> diagnosticOverride(nullptr);

void printTo(occaIoOutputFunction_t replacement, std::FILE *stream, const std::string &text) {
  if (replacement) {
    replacement(text.c_str());
    return;
  }
  std::fputs(text.c_str(), stream);
  std::fflush(stream);
}

}  // namespace

void occa::internal::printOutput(const std::string &text) { printTo(outputOverride, stdout, text); }

void occa::internal::printDiagnostic(const std::string &text) { printTo(diagnosticOverride, stderr, text); }

void occaOverrideStdout(occaIoOutputFunction_t output) { outputOverride = output; }

void occaOverrideStderr(occaIoOutputFunction_t output) { diagnosticOverride = output; }
