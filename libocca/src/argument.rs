//! An argument as C++ gives it, and the conversions that C++ programmers expect of it.

use std::ffi::c_void;
use std::slice;

use occa_runtime::{Arg, Parameter, Scalar, ShortFloat};

use crate::memory::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
#[expect(dead_code, reason = "C++ makes them")]
pub enum Kind {
    Null,
    Number,
    Bytes,
    Memory,
    ForeignMemory,
}

/// The same as `occa::detail::numberType`.
#[derive(Clone, Copy)]
#[repr(u8)]
#[expect(dead_code, reason = "C++ makes them")]
pub enum NumberType {
    Unknown,
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

impl NumberType {
    #[inline]
    pub fn scalar(self) -> Option<Scalar> {
        match self {
            Self::Unknown => None,
            Self::Bool => Some(Scalar::Bool),
            Self::I8 => Some(Scalar::I8),
            Self::U8 => Some(Scalar::U8),
            Self::I16 => Some(Scalar::I16),
            Self::U16 => Some(Scalar::U16),
            Self::I32 => Some(Scalar::I32),
            Self::U32 => Some(Scalar::U32),
            Self::I64 => Some(Scalar::I64),
            Self::U64 => Some(Scalar::U64),
            Self::F32 => Some(Scalar::F32),
            Self::F64 => Some(Scalar::F64),
        }
    }
}

/// `cpp/runtime.h` says which fields each kind uses.
#[repr(C)]
pub struct Argument<'a> {
    pub kind: Kind,
    pub number_type: NumberType,
    bits: u64,
    pub address: *mut c_void,
    pub range: Range<'a>,
}

impl<'a> Argument<'a> {
    /// A number or a struct, converted for its parameter. A native kernel has no parameters to go by.
    #[inline]
    pub fn by_value(&self, parameter: Option<&Parameter>) -> Arg<'a> {
        let wanted = parameter.filter(|parameter| parameter.is_scalar() && !parameter.is_pointer());
        let wanted = wanted.and_then(Parameter::scalar);
        if let Some(given) = self.number_type.scalar() {
            return self.number(given).cast(wanted.unwrap_or(given));
        }

        // SAFETY: C++ passes the address and the size of an object that outlives the launch.
        let bytes = unsafe { slice::from_raw_parts(self.address.cast::<u8>(), self.range.bytes) };
        match wanted {
            // A struct that only wraps a number, such as a strong typedef, stands for that number.
            Some(wanted) if wanted.size() == bytes.len() => Number::from_bytes(bytes, wanted).cast(wanted),
            _ => Arg::bytes(bytes),
        }
    }

    #[inline]
    fn number(&self, given: Scalar) -> Number {
        if given.is_float() {
            Number::Float(f64::from_bits(self.bits))
        } else if given.is_signed() {
            Number::Integer((self.bits as i64).into())
        } else {
            Number::Integer(self.bits.into())
        }
    }

    #[inline]
    pub fn is_memory(&self) -> bool {
        matches!(self.kind, Kind::Memory | Kind::ForeignMemory)
    }

    /// Whether it is the integer zero, which is what `NULL` is in C++.
    pub fn is_zero(&self) -> bool {
        self.kind == Kind::Number && self.bits == 0 && !self.number_type.scalar().is_some_and(Scalar::is_float)
    }
}

#[derive(Clone, Copy)]
enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    /// Reads a number of the type `scalar`, which is as long as `bytes`.
    fn from_bytes(bytes: &[u8], scalar: Scalar) -> Self {
        let mut padded = [0; 8];
        padded[..bytes.len()].copy_from_slice(bytes);
        let bits = u64::from_le_bytes(padded);
        match scalar {
            _ if let Some(format) = ShortFloat::of(scalar) => Self::Float(format.value(bits as u16)),
            Scalar::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            Scalar::F64 => Self::Float(f64::from_bits(bits)),
            _ => Self::Integer(bits.into()),
        }
    }

    /// Converts as a cast in C does, where the runtime would refuse a value that changes.
    #[inline]
    fn cast(self, to: Scalar) -> Arg<'static> {
        match (self, to) {
            (Self::Float(value), Scalar::F64) => value.into(),
            (Self::Float(value), Scalar::F32) => (value as f32).into(),
            (Self::Float(value), _) if let Some(format) = ShortFloat::of(to) => {
                format.value(format.round(value)).into()
            }
            (Self::Integer(value), Scalar::F16 | Scalar::BF16) => Self::Float(value as f64).cast(to),
            (Self::Float(value), Scalar::Bool) => (value != 0.0).into(),
            (Self::Float(value), _) => cast_integer(value as i128, to),
            (Self::Integer(value), _) => cast_integer(value, to),
        }
    }
}

#[inline]
fn cast_integer(value: i128, to: Scalar) -> Arg<'static> {
    match to {
        Scalar::Bool => (value != 0).into(),
        Scalar::I8 => (value as i8).into(),
        Scalar::U8 => (value as u8).into(),
        Scalar::I16 => (value as i16).into(),
        Scalar::U16 => (value as u16).into(),
        Scalar::I32 => (value as i32).into(),
        Scalar::U32 => (value as u32).into(),
        Scalar::I64 => (value as i64).into(),
        Scalar::U64 => (value as u64).into(),
        Scalar::F32 => (value as f32).into(),
        Scalar::F64 => (value as f64).into(),
        // The runtime converts to any type that it gains later, if the value fits.
        _ => (value as i64).into(),
    }
}
