#pragma once

#include <occa/functional.hpp>
