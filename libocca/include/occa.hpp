// OCCA's C++ interface, implemented by okl.

#pragma once

// Applications rely on getting these from here.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iomanip>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <occa/array/linalg.hpp>
#include <occa/core.hpp>
#include <occa/dtype.hpp>
#include <occa/functional.hpp>
#include <occa/loops.hpp>
#include <occa/types.hpp>
#include <occa/utils.hpp>
