//! What `std::numeric_limits` and the commonest type traits say of a type.

use okl_ir::Scalar;
use okl_ir::constant::Constant;
use okl_ir::tree::Expr;

use crate::check::names::scope::standard_name;
use crate::check::templates::Argument;
use crate::check::{Checked, Checker};
use crate::syntax::Path;

impl<'a> Checker<'a> {
    /// The constant that `path` names, if it is one of these.
    pub fn type_property(&mut self, path: &'a Path) -> Option<Checked<Expr>> {
        let (name, member) = match (standard_name(path)?, &path.member) {
            (name, Some(member)) => (name, &*member.name),
            (name, None) => (name.strip_suffix("_v")?, "value"),
        };
        let arguments = match self.template_arguments(path.arguments.as_deref()?) {
            Ok(arguments) => arguments,
            Err(reported) => return Some(Err(reported)),
        };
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

fn limit(scalar: Scalar, name: &str) -> Option<Constant> {
    let real =
        |single: f32, double| Constant::from_float(scalar, if scalar == Scalar::F32 { single.into() } else { double });
    let digits = match scalar {
        Scalar::Bool => 1,
        Scalar::F32 => f32::MANTISSA_DIGITS,
        Scalar::F64 => f64::MANTISSA_DIGITS,
        _ => 8 * scalar.size() as u32 - u32::from(scalar.is_signed()),
    };
    Some(match (name, scalar.is_float()) {
        ("digits", _) => Constant::from_integer(Scalar::I32, digits.into()),
        ("is_signed", _) => scalar.is_signed().into(),
        ("is_integer", is_float) => (!is_float).into(),
        ("max", true) => real(f32::MAX, f64::MAX),
        ("min", true) => real(f32::MIN_POSITIVE, f64::MIN_POSITIVE),
        ("lowest", true) => real(f32::MIN, f64::MIN),
        ("epsilon", true) => real(f32::EPSILON, f64::EPSILON),
        ("infinity", true) => real(f32::INFINITY, f64::INFINITY),
        ("quiet_NaN", true) => real(f32::NAN, f64::NAN),
        ("denorm_min", true) => Constant::from_bits(scalar, 1),
        ("max", false) => Constant::from_integer(scalar, (1 << digits) - 1),
        ("min" | "lowest", false) if scalar.is_signed() => Constant::from_integer(scalar, -(1 << digits)),
        ("min" | "lowest" | "epsilon", false) => Constant::from_integer(scalar, 0),
        _ => return None,
    })
}
