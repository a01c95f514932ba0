#pragma once

#include <occa/dtype/builtins.hpp>
#include <occa/dtype/dtype.hpp>
#include <occa/dtype/utils.hpp>
