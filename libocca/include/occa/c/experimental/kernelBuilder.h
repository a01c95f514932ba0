#pragma once

#include <occa/c/scope.h>
