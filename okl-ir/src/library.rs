//! The math functions and named constants that every kernel may use with no `#include`.

use std::f64::consts;

pub use okl_plan::math::{Math, Shape};

use crate::Scalar;
use crate::constant::Constant;

/// The value of a macro of `math.h`, `float.h`, `limits.h` or `stdint.h`.
pub fn named_constant(name: &str) -> Option<Constant> {
    use Scalar::{F32, F64, I32, I64, U32, U64};
    let integer = |scalar, value: i128| Some(Constant::from_integer(scalar, value));
    let (scalar, value) = match name {
        "CHAR_BIT" => return integer(I32, 8),
        "CHAR_MIN" | "SCHAR_MIN" | "INT8_MIN" => return integer(I32, i8::MIN.into()),
        "CHAR_MAX" | "SCHAR_MAX" | "INT8_MAX" => return integer(I32, i8::MAX.into()),
        "UCHAR_MAX" | "UINT8_MAX" => return integer(I32, u8::MAX.into()),
        "SHRT_MIN" | "INT16_MIN" => return integer(I32, i16::MIN.into()),
        "SHRT_MAX" | "INT16_MAX" => return integer(I32, i16::MAX.into()),
        "USHRT_MAX" | "UINT16_MAX" => return integer(I32, u16::MAX.into()),
        "INT_MIN" | "INT32_MIN" => return integer(I32, i32::MIN.into()),
        "INT_MAX" | "INT32_MAX" => return integer(I32, i32::MAX.into()),
        "UINT_MAX" | "UINT32_MAX" => return integer(U32, u32::MAX.into()),
        "LONG_MIN" | "LLONG_MIN" | "INT64_MIN" => return integer(I64, i64::MIN.into()),
        "LONG_MAX" | "LLONG_MAX" | "INT64_MAX" => return integer(I64, i64::MAX.into()),
        "ULONG_MAX" | "ULLONG_MAX" | "UINT64_MAX" | "SIZE_MAX" => return integer(U64, u64::MAX.into()),
        "FLT_RADIX" => return integer(I32, 2),
        "FLT_DIG" => return integer(I32, f32::DIGITS.into()),
        "DBL_DIG" => return integer(I32, f64::DIGITS.into()),
        "FLT_MANT_DIG" => return integer(I32, f32::MANTISSA_DIGITS.into()),
        "DBL_MANT_DIG" => return integer(I32, f64::MANTISSA_DIGITS.into()),
        "FLT_MIN" => (F32, f32::MIN_POSITIVE.into()),
        "FLT_MAX" | "MAXFLOAT" => (F32, f32::MAX.into()),
        "FLT_EPSILON" => (F32, f32::EPSILON.into()),
        "DBL_MIN" => (F64, f64::MIN_POSITIVE),
        "DBL_MAX" => (F64, f64::MAX),
        "DBL_EPSILON" => (F64, f64::EPSILON),
        "INFINITY" | "HUGE_VALF" => (F32, f64::INFINITY),
        "HUGE_VAL" => (F64, f64::INFINITY),
        "NAN" => (F32, f64::NAN),
        _ => match name.strip_suffix("_F") {
            Some(name) => (F32, mathematical_constant(name)?),
            None => (F64, mathematical_constant(name)?),
        },
    };
    Some(Constant::from_float(scalar, value))
}

fn mathematical_constant(name: &str) -> Option<f64> {
    Some(match name {
        "M_E" => consts::E,
        "M_LOG2E" => consts::LOG2_E,
        "M_LOG10E" => consts::LOG10_E,
        "M_LN2" => consts::LN_2,
        "M_LN10" => consts::LN_10,
        "M_PI" => consts::PI,
        "M_PI_2" => consts::FRAC_PI_2,
        "M_PI_4" => consts::FRAC_PI_4,
        "M_1_PI" => consts::FRAC_1_PI,
        "M_2_PI" => consts::FRAC_2_PI,
        "M_2_SQRTPI" => consts::FRAC_2_SQRT_PI,
        "M_SQRT2" => consts::SQRT_2,
        "M_SQRT1_2" => consts::FRAC_1_SQRT_2,
        _ => return None,
    })
}
