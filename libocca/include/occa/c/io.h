/* Sends what the library prints to a function of the application's. A null function restores the stream. */
#pragma once

#include <occa/c/types.h>

OCCA_START_EXTERN_C

typedef void (*occaIoOutputFunction_t)(const char *text);

void occaOverrideStdout(occaIoOutputFunction_t output);
void occaOverrideStderr(occaIoOutputFunction_t output);

OCCA_END_EXTERN_C
