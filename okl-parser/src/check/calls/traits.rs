//! `std::numeric_limits` and the commonest type traits, which are built in.

use okl_ir::Scalar;
use okl_ir::constant::Constant;
use okl_ir::tree::Expr;

use crate::check::names::scope::standard_name;
use crate::check::templates::Argument;
use crate::check::{Checked, Checker};
use crate::syntax::Path;

impl<'a> Checker<'a> {
    /// The constant that `path` names, if it is a type trait or a member of `numeric_limits`.
    pub fn type_property(&mut self, path: &'a Path) -> Option<Checked<Expr>> {
        let (name, member) = match (standard_name(path)?, &path.member) {
            (name, Some(member)) => (name, &*member.name),
            // `is_same_v<A, B>` is short for `is_same<A, B>::value`.
            (name, None) => (name.strip_suffix("_v")?, "value"),
        };
        let arguments = match self.template_arguments(path.arguments.as_deref()?) {
            Ok(arguments) => arguments,
            Err(reported) => return Some(Err(reported)),
        };
        if let [Argument::Type(ty)] = &arguments[..]
            && let Some(scalar) = self.program.short_float(ty)
        {
            let value = match (name, member) {
                ("numeric_limits", _) => self.short_float_limit(scalar, member)?,
                ("is_floating_point" | "is_signed" | "is_integral", "value") => Expr::boolean(name != "is_integral"),
                _ => return None,
            };
            return Some(Ok(value.at(path.span)));
        }
        let value = match (name, member, &arguments[..]) {
            ("is_same", "value", [a, b]) => (a == b).into(),
            ("is_floating_point", "value", [Argument::Type(ty)]) => ty.scalar().is_some_and(Scalar::is_float).into(),
            ("is_integral", "value", [Argument::Type(ty)]) => ty.is_integer().into(),
            ("is_signed", "value", [Argument::Type(ty)]) => ty.scalar().is_some_and(Scalar::is_signed).into(),
            ("numeric_limits", _, [Argument::Type(ty)]) => limit(ty.scalar()?, member)?,
            _ => return None,
        };
        Some(Ok(Expr::from(value).at(path.span)))
    }
}

/// The member `name` of `numeric_limits` for `scalar`.
pub(crate) fn limit(scalar: Scalar, name: &str) -> Option<Constant> {
    match name {
        "digits" => Some(Constant::from_integer(Scalar::I32, digits(scalar).into())),
        "is_signed" => Some(scalar.is_signed().into()),
        "is_integer" => Some((!scalar.is_float()).into()),
        _ if scalar.is_float() => real_limit(scalar, name),
        _ => integer_limit(scalar, name),
    }
}

/// How many bits of a value are neither its sign nor its exponent.
fn digits(scalar: Scalar) -> u32 {
    match scalar {
        Scalar::Bool => 1,
        Scalar::F32 => f32::MANTISSA_DIGITS,
        Scalar::F64 => f64::MANTISSA_DIGITS,
        _ => 8 * scalar.size() as u32 - u32::from(scalar.is_signed()),
    }
}

fn real_limit(scalar: Scalar, name: &str) -> Option<Constant> {
    let (single, double) = match name {
        "max" => (f32::MAX, f64::MAX),
        "min" => (f32::MIN_POSITIVE, f64::MIN_POSITIVE),
        "lowest" => (f32::MIN, f64::MIN),
        "epsilon" => (f32::EPSILON, f64::EPSILON),
        "infinity" => (f32::INFINITY, f64::INFINITY),
        "quiet_NaN" => (f32::NAN, f64::NAN),
        "denorm_min" => return Some(Constant::from_bits(scalar, 1)),
        _ => return None,
    };
    let value = if scalar == Scalar::F32 { single.into() } else { double };
    Some(Constant::from_float(scalar, value))
}

fn integer_limit(scalar: Scalar, name: &str) -> Option<Constant> {
    let value = match name {
        "max" => (1 << digits(scalar)) - 1,
        "min" | "lowest" if scalar.is_signed() => -(1 << digits(scalar)),
        "min" | "lowest" | "epsilon" => 0,
        _ => return None,
    };
    Some(Constant::from_integer(scalar, value))
}
