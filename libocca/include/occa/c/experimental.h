#pragma once

#include <occa/c/experimental/kernelBuilder.h>
#include <occa/c/experimental/memoryPool.h>
