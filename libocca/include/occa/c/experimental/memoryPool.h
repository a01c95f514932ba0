/* Where OCCA 1 had its pools. */
#pragma once

#include <occa/c/memoryPool.h>
