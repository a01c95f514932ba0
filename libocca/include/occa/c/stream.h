/* The members of occa::stream. */
#pragma once

#include <occa/c/types.h>

OCCA_START_EXTERN_C

void occaStreamFinish(occaStream stream);

OCCA_END_EXTERN_C
