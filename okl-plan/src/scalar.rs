//! C's arithmetic types and their conversion rules.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An arithmetic type, the same on every back end: `char` is signed, and `long` and `size_t` have 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Scalar {
    /// `bool`
    Bool,
    /// `char`
    I8,
    /// `unsigned char`
    U8,
    /// `short`
    I16,
    /// `unsigned short`
    U16,
    /// `int`
    I32,
    /// `unsigned int`
    U32,
    /// `long` and `long long`
    I64,
    /// `unsigned long` and `size_t`
    U64,
    /// `float`
    F32,
    /// `double`
    F64,
    /// `float16_t`, which is IEEE 754's binary16. Kernels store it, and compute in `float`.
    F16,
    /// `bfloat16_t`, which is the upper half of a `float`. Kernels store it, and compute in `float`.
    BF16,
}

impl Scalar {
    /// Its size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Whether it is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64 | Self::F16 | Self::BF16)
    }

    /// Whether it holds negative values.
    pub fn is_signed(self) -> bool {
        !matches!(self, Self::Bool | Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Whether the host may keep it as a `given`. Rust's `bool` is not plain data, and `char` stands for a byte as often
    /// as for a number. A host that has no short floats keeps their bits.
    #[doc(hidden)]
    #[inline]
    pub fn is_stored_as(self, given: Self) -> bool {
        self == given
            || matches!((self, given), (Self::Bool | Self::I8, Self::U8) | (Self::F16 | Self::BF16, Self::U16))
    }

    /// Its name as a part of an identifier, such as `ulong`.
    #[doc(hidden)]
    pub fn one_word(self) -> String {
        self.name().replace("unsigned ", "u")
    }

    /// Its name in C.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "char",
            Self::U8 => "unsigned char",
            Self::I16 => "short",
            Self::U16 => "unsigned short",
            Self::I32 => "int",
            Self::U32 => "unsigned int",
            Self::I64 => "long",
            Self::U64 => "unsigned long",
            Self::F32 => "float",
            Self::F64 => "double",
            Self::F16 => "float16_t",
            Self::BF16 => "bfloat16_t",
        }
    }

    /// The type after C's integer promotions.
    #[doc(hidden)]
    pub fn promoted(self) -> Self {
        self.max(Self::I32)
    }

    /// The type that C's usual arithmetic conversions give. The variants are declared in that order, but
    /// for the short floats, which take part in no arithmetic.
    #[doc(hidden)]
    pub fn common(self, other: Self) -> Self {
        self.max(other).promoted()
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
