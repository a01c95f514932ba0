#pragma once

#include <occa/defines.hpp>

/* The values of an occaType's `magicHeader`, which tell it from stray bytes. */
#define OCCA_C_TYPE_MAGIC_HEADER 0x3030CE64
#define OCCA_C_TYPE_UNDEFINED_HEADER 0x770C2D18
