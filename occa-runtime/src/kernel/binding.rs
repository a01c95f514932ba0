//! Checks an argument against its parameter, and converts it.

use okl_codegen::{Element, ParameterKind, Scalar, ShortFloat, Value};

use super::argument::{Arg, ArgValue, Shape};
use super::layout::RustType;
use super::signature::element_name;
use crate::backend::{Operand, Region};

/// The plan's value for the argument at `index`, unless there is a [`mismatch`].
#[inline]
pub(super) fn bind(kind: &ParameterKind, argument: &Arg<'_>, index: usize) -> Option<Value> {
    let itself = Value::Argument { index: index as u32, offset: 0 };
    match (kind, argument.0) {
        (ParameterKind::Value(Element::Scalar(scalar)), given) => number_bits(given, *scalar).map(Value::Bits),
        (ParameterKind::Value(element @ Element::Aggregate { size, .. }), ArgValue::Struct(bytes, rust)) => {
            let is_laid_out_alike = rust.is_none_or(|rust| check_layout(element, rust).is_ok());
            (bytes.len() == *size && is_laid_out_alike).then_some(itself)
        }
        (ParameterKind::Pointer { .. }, ArgValue::Null) => Some(Value::Null),
        (ParameterKind::Pointer { element, .. }, ArgValue::Memory(view, given)) if points_at(element, given.shape) => {
            if matches!(given.shape, Shape::Sized(_)) {
                check_layout(element, given.rust).ok()?;
            }
            let region = view.region();
            let is_aligned = region.start & (alignment(element) - 1) == 0;
            is_aligned.then_some(if region.buffer.is_null() { Value::Null } else { itself })
        }
        _ => None,
    }
}

#[cold]
pub(super) fn mismatch(kind: &ParameterKind, argument: &Arg<'_>) -> String {
    let (ParameterKind::Value(element) | ParameterKind::Pointer { element, .. }) = kind;
    let name = element_name(element);
    let size = if let Element::Aggregate { size, .. } = element { format!(" ({size} bytes)") } else { String::new() };
    if let Some(rust) = type_of_the_right_size(kind, argument)
        && let Err(problem) = check_layout(element, rust)
    {
        return format!("`{}` is not laid out as `{name}`: {problem}", (rust.name)());
    }
    match (kind, argument.0) {
        (ParameterKind::Value(Element::Scalar(_)), ArgValue::Integer(..)) => {
            format!("`{name}` cannot hold {argument:?}")
        }
        (ParameterKind::Pointer { .. }, ArgValue::Memory(view, given)) if points_at(element, given.shape) => {
            format!("the slice starts at byte {}, but must be aligned to {}", view.region().start, alignment(element))
        }
        (ParameterKind::Value(_), _) => format!("expected `{name}`{size}, but was given {argument:?}"),
        _ => format!("expected memory of `{name}`{size}, but was given {argument:?}"),
    }
}

/// The argument's Rust type, if it stands for a struct or a vector and has its size.
fn type_of_the_right_size(kind: &ParameterKind, argument: &Arg<'_>) -> Option<&'static RustType> {
    match (kind, argument.0) {
        (ParameterKind::Value(Element::Aggregate { size, .. }), ArgValue::Struct(bytes, rust))
            if bytes.len() == *size =>
        {
            rust
        }
        (ParameterKind::Pointer { element: Element::Aggregate { size, .. }, .. }, ArgValue::Memory(_, given))
            if given.shape == Shape::Sized(*size) =>
        {
            Some(given.rust)
        }
        _ => None,
    }
}

fn check_layout(element: &Element, given: &RustType) -> Result<(), String> {
    match element {
        Element::Aggregate { scalar, layout, .. } => given.check(*scalar, layout.as_ref()),
        Element::Scalar(_) | Element::Unknown | Element::Foreign(_) => Ok(()),
    }
}

#[inline]
fn number_bits(given: ArgValue<'_>, wanted: Scalar) -> Option<u64> {
    match (given, wanted) {
        (ArgValue::Float(value, _), Scalar::F64) => Some(value.to_bits()),
        (ArgValue::Float(value, _), Scalar::F32) => {
            let rounded = value as f32;
            let overflows = value.is_finite() && !rounded.is_finite();
            (!overflows).then_some(rounded.to_bits().into())
        }
        (ArgValue::Integer(value, _), Scalar::F64) => {
            let converted = value as f64;
            let is_exact = converted as i128 == value;
            is_exact.then_some(converted.to_bits())
        }
        (ArgValue::Integer(value, _), Scalar::F32) => {
            let converted = value as f32;
            let is_exact = converted as i128 == value;
            is_exact.then_some(converted.to_bits().into())
        }
        (_, Scalar::F16 | Scalar::BF16) => short_float_bits(given, ShortFloat::of(wanted)?).map(u64::from),
        (ArgValue::Integer(value, _), _) => {
            let bits = if wanted == Scalar::Bool { 1 } else { 8 * wanted.size() };
            let lowest = if wanted.is_signed() { -(1_i128 << (bits - 1)) } else { 0 };
            (lowest..lowest + (1 << bits)).contains(&value).then_some(value as u64)
        }
        _ => None,
    }
}

/// As for `float`, a float is rounded unless it overflows, and an integer must be held exactly.
fn short_float_bits(given: ArgValue<'_>, format: ShortFloat) -> Option<u16> {
    match given {
        ArgValue::Float(value, _) => {
            let bits = format.round(value);
            (!value.is_finite() || format.value(bits).is_finite()).then_some(bits)
        }
        ArgValue::Integer(value, _) => {
            let bits = format.round(value as f64);
            (format.value(bits) as i128 == value).then_some(bits)
        }
        _ => None,
    }
}

#[inline]
fn points_at(element: &Element, given: Shape) -> bool {
    match (element, given) {
        (Element::Unknown | Element::Foreign(_), _) | (_, Shape::Untyped) => true,
        (Element::Scalar(wanted), Shape::Scalar(given)) => wanted.is_stored_as(given),
        (Element::Scalar(_), Shape::Sized(_)) => false,
        (Element::Aggregate { scalar, .. }, Shape::Scalar(given)) => {
            scalar.is_some_and(|wanted| wanted.is_stored_as(given))
        }
        (Element::Aggregate { size, .. }, Shape::Sized(given)) => *size == given,
    }
}

#[inline]
pub(super) fn alignment(element: &Element) -> usize {
    match element {
        Element::Scalar(scalar) => scalar.size(),
        Element::Aggregate { align, .. } => (*align).max(1),
        Element::Unknown | Element::Foreign(_) => 1,
    }
}

/// An argument of a native kernel, which is passed as the type that it has in Rust.
#[inline]
pub(super) fn native_operand(argument: &Arg<'_>) -> Operand {
    match argument.0 {
        ArgValue::Integer(value, scalar) => Operand::Scalar { bits: value as u64, size: scalar.size() },
        ArgValue::Float(value, Scalar::F32) => Operand::Scalar { bits: (value as f32).to_bits().into(), size: 4 },
        ArgValue::Float(value, scalar) => {
            let bits = ShortFloat::of(scalar).map_or(value.to_bits(), |format| format.round(value).into());
            Operand::Scalar { bits, size: scalar.size() }
        }
        ArgValue::Struct(bytes, _) => Operand::Struct(bytes),
        ArgValue::Memory(view, _) => Operand::Pointer { extent: view.region(), offset: 0 },
        ArgValue::Null => Operand::Pointer { extent: Region::NULL, offset: 0 },
    }
}
