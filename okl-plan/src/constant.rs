//! Numbers with C's arithmetic.

use crate::Scalar;
use crate::operator::{BinaryOp, UnaryOp};

/// What C leaves undefined, in words.
pub type Undefined = &'static str;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub scalar: Scalar,
    /// An integer extended to 64 bits by its own sign, or a float's own bits.
    pub bits: u64,
}

impl Constant {
    /// Takes as many low bits as the type has.
    pub fn from_bits(scalar: Scalar, bits: u64) -> Self {
        let unused = 64 - 8 * scalar.size() as u32;
        let extends_sign = scalar.is_signed() && !scalar.is_float();
        let bits = if extends_sign { ((bits << unused) as i64 >> unused) as u64 } else { bits << unused >> unused };
        Self { scalar, bits }
    }

    /// What a bit-field of this width keeps of an integer.
    pub fn low_bits(self, width: u64) -> Self {
        let unused = 64 - width;
        let bits = self.bits << (64 - width);
        Self { bits: if self.scalar.is_signed() { (bits as i64 >> unused) as u64 } else { bits >> unused }, ..self }
    }

    /// Converts as C does, wrapping around.
    pub fn from_integer(scalar: Scalar, value: i128) -> Self {
        match scalar {
            Scalar::Bool => Self { scalar, bits: (value != 0).into() },
            Scalar::F32 => Self { scalar, bits: (value as f32).to_bits().into() },
            Scalar::F64 => Self { scalar, bits: (value as f64).to_bits() },
            _ => Self::from_bits(scalar, value as u64),
        }
    }

    /// Rounds to `float`, or else is a `double`.
    pub fn from_float(scalar: Scalar, value: f64) -> Self {
        match scalar {
            Scalar::F32 => Self { scalar, bits: (value as f32).to_bits().into() },
            _ => Self { scalar: Scalar::F64, bits: value.to_bits() },
        }
    }

    pub fn integer(self) -> Option<i128> {
        match self.scalar {
            Scalar::F32 | Scalar::F64 => None,
            Scalar::U64 => Some(self.bits.into()),
            _ => Some((self.bits as i64).into()),
        }
    }

    pub fn float(self) -> f64 {
        match self.integer() {
            Some(value) => value as f64,
            None if self.scalar == Scalar::F32 => f32::from_bits(self.bits as u32).into(),
            None => f64::from_bits(self.bits),
        }
    }

    pub fn is_true(self) -> bool {
        if self.scalar.is_float() { self.float() != 0.0 } else { self.bits != 0 }
    }

    pub fn convert(self, to: Scalar) -> Result<Self, Undefined> {
        match self.integer() {
            Some(value) => Ok(Self::from_integer(to, value)),
            None if to == Scalar::Bool => Ok(self.is_true().into()),
            None if to.is_float() => Ok(Self::from_float(to, self.float())),
            None => {
                let whole = self.float() as i128;
                let converted = Self::from_integer(to, whole);
                let fits = self.float().is_finite() && converted.integer() == Some(whole);
                if fits { Ok(converted) } else { Err("a floating-point value does not fit the integer type") }
            }
        }
    }

    /// A sign, `~` or `!`.
    pub fn unary(self, op: UnaryOp) -> Result<Self, Undefined> {
        match (op, self.integer()) {
            (UnaryOp::Not, _) => Ok((!self.is_true()).into()),
            (UnaryOp::Minus, None) => Ok(Self::from_float(self.scalar, -self.float())),
            (UnaryOp::Minus, Some(value)) => Self::exact(self.scalar, -value),
            (UnaryOp::Complement, Some(value)) => Ok(Self::from_integer(self.scalar, !value)),
            (UnaryOp::Plus, _) => Ok(self),
            _ => Err("this is no operation on numbers"),
        }
    }

    /// Both operands have their common type, except in a shift.
    pub fn binary(self, op: BinaryOp, right: Self) -> Result<Self, Undefined> {
        let (Some(a), Some(b)) = (self.integer(), right.integer()) else { return self.float_binary(op, right) };
        let scalar = self.scalar;
        let value = match op {
            BinaryOp::Div | BinaryOp::Rem if b == 0 => return Err("an integer is divided by zero"),
            BinaryOp::Shl | BinaryOp::Shr if !(0..8 * scalar.size() as i128).contains(&b) => {
                return Err("a shift count is negative or too large");
            }
            BinaryOp::Add => a + b,
            BinaryOp::Sub => a - b,
            BinaryOp::Mul => a.wrapping_mul(b),
            BinaryOp::Div => a / b,
            BinaryOp::Rem => a % b,
            BinaryOp::Shl => return Ok(Self::from_integer(scalar, a << b)),
            BinaryOp::Shr => a >> b,
            BinaryOp::BitAnd | BinaryOp::And => a & b,
            BinaryOp::BitOr | BinaryOp::Or => a | b,
            BinaryOp::BitXor => a ^ b,
            _ => return compare(op, a, b),
        };
        Self::exact(scalar, value)
    }

    /// A `double` holds the exact result closely enough that rounding it gives what `float` arithmetic gives.
    fn float_binary(self, op: BinaryOp, right: Self) -> Result<Self, Undefined> {
        let a = self.float();
        let b = right.float();
        let value = match op {
            BinaryOp::Add => a + b,
            BinaryOp::Sub => a - b,
            BinaryOp::Mul => a * b,
            BinaryOp::Div => a / b,
            _ => return compare(op, a, b),
        };
        Ok(Self::from_float(self.scalar, value))
    }

    fn exact(scalar: Scalar, value: i128) -> Result<Self, Undefined> {
        let result = Self::from_integer(scalar, value);
        if scalar.is_signed() && result.integer() != Some(value) {
            Err("a signed integer overflows")
        } else {
            Ok(result)
        }
    }
}

impl From<bool> for Constant {
    fn from(value: bool) -> Self {
        Self { scalar: Scalar::Bool, bits: value.into() }
    }
}

fn compare<T: PartialOrd>(op: BinaryOp, a: T, b: T) -> Result<Constant, Undefined> {
    Ok(Constant::from(match op {
        BinaryOp::Lt => a < b,
        BinaryOp::Gt => a > b,
        BinaryOp::Le => a <= b,
        BinaryOp::Ge => a >= b,
        BinaryOp::Eq => a == b,
        BinaryOp::Ne => a != b,
        _ => return Err("this is no operation on numbers"),
    }))
}
