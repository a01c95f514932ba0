#pragma once

#include <occa/defines/arch.hpp>
#include <occa/defines/compiledDefines.hpp>
#include <occa/defines/errors.hpp>
#include <occa/defines/macros.hpp>
#include <occa/defines/occa.hpp>
#include <occa/defines/os.hpp>
