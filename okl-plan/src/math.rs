//! The math functions that every kernel may call, and how the host computes each.

use serde::{Deserialize, Serialize};

use crate::constant::{Constant, Undefined};
use crate::operator::{BinaryOp, UnaryOp};
use crate::{Scalar, ShortFloat};

/// How a function's types follow from its arguments' and how the host computes it.
#[derive(Clone, Copy)]
pub enum Shape {
    Real1(fn(f64) -> f64),
    Real2(fn(f64, f64) -> f64),
    Real3(fn(f64, f64, f64) -> f64),
    /// Of a real, gives `bool`.
    Test(fn(f64) -> bool),
    /// Of a real, gives this integer type.
    Whole(Scalar, fn(f64) -> f64),
    /// Of a real and an `int`.
    Scaled(fn(f64, i32) -> f64),
    /// Of a real, gives one and writes a second result, an `int` or a real, through a pointer.
    Split(Option<Scalar>),
    /// Of this many integers or reals, gives their common type.
    Generic(usize),
    /// Works on the bits of this many numbers of one type, and gives a [`Math::bits_result`]. An integer has 32 or 64
    /// bits. Kernels reach these only through the front end's own spellings.
    Bits(usize),
}

macro_rules! math {
    ($($variant:ident $name:literal $shape:expr,)*) => {
        /// Launch plans store these, so none may be renamed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Math { $($variant),* }

        impl Math {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in C, for `double`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn shape(self) -> Shape {
                use Shape::*;
                match self { $(Self::$variant => $shape),* }
            }

            fn with_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

math! {
    Abs "abs" Generic(1),
    Min "min" Generic(2),
    Max "max" Generic(2),
    Acos "acos" Real1(libm::acos),
    Acosh "acosh" Real1(libm::acosh),
    Asin "asin" Real1(libm::asin),
    Asinh "asinh" Real1(libm::asinh),
    Atan "atan" Real1(libm::atan),
    Atanh "atanh" Real1(libm::atanh),
    Cbrt "cbrt" Real1(libm::cbrt),
    Ceil "ceil" Real1(libm::ceil),
    Cos "cos" Real1(libm::cos),
    Cosh "cosh" Real1(libm::cosh),
    Erf "erf" Real1(libm::erf),
    Erfc "erfc" Real1(libm::erfc),
    Exp "exp" Real1(libm::exp),
    Exp2 "exp2" Real1(libm::exp2),
    Exp10 "exp10" Real1(libm::exp10),
    Expm1 "expm1" Real1(libm::expm1),
    Fabs "fabs" Real1(libm::fabs),
    Floor "floor" Real1(libm::floor),
    Lgamma "lgamma" Real1(libm::lgamma),
    Log "log" Real1(libm::log),
    Log2 "log2" Real1(libm::log2),
    Log10 "log10" Real1(libm::log10),
    Log1p "log1p" Real1(libm::log1p),
    Logb "logb" Real1(|x| if x.is_finite() && x != 0.0 { libm::ilogb(x).into() } else { libm::log2(x.abs()) }),
    Nearbyint "nearbyint" Real1(libm::rint),
    Rint "rint" Real1(libm::rint),
    Round "round" Real1(libm::round),
    Rsqrt "rsqrt" Real1(|x| 1.0 / libm::sqrt(x)),
    Sin "sin" Real1(libm::sin),
    Sinh "sinh" Real1(libm::sinh),
    Sqrt "sqrt" Real1(libm::sqrt),
    Tan "tan" Real1(libm::tan),
    Tanh "tanh" Real1(libm::tanh),
    Tgamma "tgamma" Real1(libm::tgamma),
    Trunc "trunc" Real1(libm::trunc),
    Atan2 "atan2" Real2(libm::atan2),
    Copysign "copysign" Real2(libm::copysign),
    Fdim "fdim" Real2(libm::fdim),
    Fmax "fmax" Real2(libm::fmax),
    Fmin "fmin" Real2(libm::fmin),
    Fmod "fmod" Real2(libm::fmod),
    Hypot "hypot" Real2(libm::hypot),
    Nextafter "nextafter" Real2(libm::nextafter),
    Pow "pow" Real2(libm::pow),
    Remainder "remainder" Real2(libm::remainder),
    Fma "fma" Real3(libm::fma),
    IsFinite "isfinite" Test(f64::is_finite),
    IsInf "isinf" Test(f64::is_infinite),
    IsNan "isnan" Test(f64::is_nan),
    Signbit "signbit" Test(f64::is_sign_negative),
    Ilogb "ilogb" Whole(Scalar::I32, |x| libm::ilogb(x).into()),
    Lrint "lrint" Whole(Scalar::I64, libm::rint),
    Lround "lround" Whole(Scalar::I64, libm::round),
    Ldexp "ldexp" Scaled(libm::ldexp),
    Frexp "frexp" Split(Some(Scalar::I32)),
    Modf "modf" Split(None),
    Popcount "popcount" Bits(1),
    Clz "clz" Bits(1),
    Ctz "ctz" Bits(1),
    MulHi "mul_hi" Bits(2),
    Reinterpret "reinterpret" Bits(1),
    ToFloat16 "to_float16" Bits(1),
    FromFloat16 "from_float16" Bits(1),
    ToBfloat16 "to_bfloat16" Bits(1),
}

impl Math {
    /// The function that a name means, and the type that the name fixes, as `sqrtf` does.
    pub fn named(name: &str) -> Option<(Self, Option<Scalar>)> {
        let real = |name| {
            let synonym = match name {
                "llrint" => "lrint",
                "llround" => "lround",
                "scalbn" => "ldexp",
                name => name,
            };
            Self::with_name(synonym).filter(|math| !matches!(math.shape(), Shape::Bits(_)))
        };
        if let "labs" | "llabs" = name {
            return Some((Self::Abs, Some(Scalar::I64)));
        }
        let single = || real(name.strip_suffix('f')?).filter(|math| !matches!(math.shape(), Shape::Generic(_)));
        real(name).map(|math| (math, None)).or_else(|| Some((single()?, Some(Scalar::F32))))
    }

    pub fn arity(self) -> usize {
        match self.shape() {
            Shape::Real1(_) | Shape::Test(_) | Shape::Whole(..) => 1,
            Shape::Real2(_) | Shape::Scaled(_) | Shape::Split(_) => 2,
            Shape::Real3(_) => 3,
            Shape::Generic(arity) | Shape::Bits(arity) => arity,
        }
    }

    /// What an operation on bits gives for an `argument` of this type.
    ///
    /// The counts take an unsigned integer. `Reinterpret` turns a real into the unsigned integer of its size, or back.
    /// A short float is its bits, and `ToBfloat16` also takes its `float` as bits.
    pub fn bits_result(self, argument: Scalar) -> Scalar {
        match (self, argument) {
            (Self::Popcount | Self::Clz | Self::Ctz, _) => Scalar::I32,
            (Self::ToFloat16 | Self::ToBfloat16, _) => Scalar::U16,
            (Self::FromFloat16, _) | (Self::Reinterpret, Scalar::U32) => Scalar::F32,
            (Self::Reinterpret, Scalar::F32) => Scalar::U32,
            (Self::Reinterpret, Scalar::U64) => Scalar::F64,
            (Self::Reinterpret, Scalar::F64) => Scalar::U64,
            _ => argument,
        }
    }

    fn evaluate_on_bits(self, arguments: &[Constant]) -> Constant {
        let Constant { scalar, bits } = arguments[0];
        let width = 8 * scalar.size() as u32;
        let result = match (self, arguments) {
            (Self::Popcount, _) => bits.count_ones().into(),
            (Self::Clz, _) => bits.leading_zeros().saturating_sub(64 - width).into(),
            (Self::Ctz, _) => bits.trailing_zeros().min(width).into(),
            (Self::MulHi, [a, b]) => (a.integer().unwrap_or(0).wrapping_mul(b.integer().unwrap_or(0)) >> width) as u64,
            (Self::ToFloat16, _) => ShortFloat::FLOAT16.round(f32::from_bits(bits as u32).into()).into(),
            (Self::ToBfloat16, _) => ShortFloat::BFLOAT16.round(f32::from_bits(bits as u32).into()).into(),
            (Self::FromFloat16, _) => (ShortFloat::FLOAT16.value(bits as u16) as f32).to_bits().into(),
            _ => bits,
        };
        Constant::from_bits(self.bits_result(scalar), result)
    }

    pub fn evaluate(self, arguments: &[Constant]) -> Result<Constant, Undefined> {
        let real = |value| Ok(Constant::from_float(arguments[0].scalar, value));
        match (self, self.shape(), arguments) {
            (Self::Nextafter, _, &[a, b]) if a.scalar == Scalar::F32 => {
                real(libm::nextafterf(a.float() as f32, b.float() as f32).into())
            }
            // By way of a `double`, it would be rounded twice.
            (Self::Fma, _, &[a, b, c]) if a.scalar == Scalar::F32 => {
                real(libm::fmaf(a.float() as f32, b.float() as f32, c.float() as f32).into())
            }
            (_, Shape::Real1(function), [a]) => real(function(a.float())),
            (_, Shape::Real2(function), [a, b]) => real(function(a.float(), b.float())),
            (_, Shape::Real3(function), [a, b, c]) => real(function(a.float(), b.float(), c.float())),
            (_, Shape::Scaled(function), [a, b]) => real(function(a.float(), b.bits as i32)),
            (_, Shape::Test(function), [a]) => Ok(function(a.float()).into()),
            (_, Shape::Whole(to, function), [a]) => Constant::from_float(Scalar::F64, function(a.float())).convert(to),
            (_, Shape::Bits(_), [_, ..]) => Ok(self.evaluate_on_bits(arguments)),
            (Self::Abs, _, &[a]) if a.float().is_sign_negative() => a.unary(UnaryOp::Minus),
            (Self::Abs, _, &[a]) => Ok(a),
            (Self::Min | Self::Max, _, &[a, b]) => {
                let beats = if self == Self::Min { BinaryOp::Lt } else { BinaryOp::Gt };
                Ok(if a.float().is_nan() || b.binary(beats, a)?.is_true() { b } else { a })
            }
            _ => Err("this function runs only inside an @outer loop"),
        }
    }
}
