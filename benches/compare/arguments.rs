//! A case's arguments on the host: made from its description, and compared after a run.

use anyhow::{Context, Result, bail, ensure};
use occa_runtime::{Parameter, Scalar, Signature};

use crate::case::{Case, Size};

/// The types that both contenders take. `occa_bridge.cpp` counts on their order.
#[derive(Clone, Copy, PartialEq)]
#[repr(i32)]
pub enum Type {
    Int,
    Unsigned,
    Long,
    Float,
    Double,
}

pub enum Argument {
    Number(Type, f64),
    Array(Array),
}

pub struct Array {
    pub name: String,
    pub is_written: bool,
    pub bytes: Vec<u8>,
    element: Type,
}

pub fn generate(case: &Case, size: Size, signature: &Signature) -> Result<Vec<Argument>> {
    let words: Vec<_> = case.arguments.split_whitespace().collect();
    ensure!(words.len() == signature.parameters().len(), "{} arguments are described for {signature}", words.len());
    let mut random = fastrand::Rng::with_seed(1);
    let mut arguments = Vec::new();
    for (word, parameter) in words.into_iter().zip(signature.parameters()) {
        let made = argument(word, parameter, |formula| case.evaluate(formula, size), &mut random);
        arguments.push(made.with_context(|| format!("argument `{}`", parameter.name()))?);
    }
    Ok(arguments)
}

fn argument(
    word: &str,
    parameter: &Parameter,
    evaluate: impl Fn(&str) -> Result<f64>,
    random: &mut fastrand::Rng,
) -> Result<Argument> {
    let element = Type::of(parameter)?;
    if !parameter.is_pointer() {
        return Ok(Argument::Number(element, evaluate(word)?));
    }
    let (kind, numbers) = word.split_once(':').unwrap_or((word, "0"));
    let numbers = numbers.split(':').map(|formula| Ok(evaluate(formula)? as usize)).collect::<Result<Vec<_>>>()?;
    let bytes = match (kind, numbers.as_slice()) {
        ("zeros", &[len]) => element.encode(len, |_| 0.0),
        ("random", &[len]) => element.encode(len, |_| random.f32().into()),
        ("random", &[len, least]) => element.encode(len, |_| least as f64 + f64::from(random.f32())),
        ("iota", &[len]) => element.encode(len, |i| i as f64),
        ("iota", &[len, step]) => element.encode(len, |i| (i * step) as f64),
        ("indices", &[len, limit, spread]) if limit > 0 && spread > 0 => {
            element.encode(len, |i| ((i * limit / len + random.usize(..spread)) % limit) as f64)
        }
        _ => bail!("expected zeros:N, random:N[:LEAST], iota:N[:STEP] or indices:N:LIMIT:SPREAD, but found `{word}`"),
    };
    Ok(Argument::Array(Array { name: parameter.name().into(), is_written: parameter.is_writable(), bytes, element }))
}

impl Type {
    fn of(parameter: &Parameter) -> Result<Self> {
        Ok(match parameter.scalar().filter(|_| parameter.is_pointer() || parameter.is_scalar()) {
            Some(Scalar::I32) => Self::Int,
            Some(Scalar::U32) => Self::Unsigned,
            Some(Scalar::I64) => Self::Long,
            Some(Scalar::F32) => Self::Float,
            Some(Scalar::F64) => Self::Double,
            _ => bail!("the benchmark cannot make a `{}`", parameter.element_name()),
        })
    }

    fn encode(self, len: usize, value: impl FnMut(usize) -> f64) -> Vec<u8> {
        fn bytes<const N: usize>(elements: impl Iterator<Item = [u8; N]>) -> Vec<u8> {
            elements.collect::<Vec<_>>().into_flattened()
        }
        let values = (0..len).map(value);
        match self {
            Self::Int => bytes(values.map(|x| (x as i32).to_ne_bytes())),
            Self::Unsigned => bytes(values.map(|x| (x as u32).to_ne_bytes())),
            Self::Long => bytes(values.map(|x| (x as i64).to_ne_bytes())),
            Self::Float => bytes(values.map(|x| (x as f32).to_ne_bytes())),
            Self::Double => bytes(values.map(f64::to_ne_bytes)),
        }
    }
}

impl Array {
    pub fn zeros(element: Type, len: usize) -> Self {
        Self { name: String::new(), is_written: false, bytes: element.encode(len, |_| 0.0), element }
    }

    /// ‖ours − reference‖ / ‖reference‖ for two runs' copies of this array. More than rounding is an error.
    pub fn difference(&self, ours: &[u8], reference: &[u8]) -> Result<f64> {
        fn relative<const N: usize>(ours: &[u8], reference: &[u8], decode: impl Fn([u8; N]) -> f64) -> f64 {
            let mut error = 0.0;
            let mut norm = 0.0;
            for (&ours, &reference) in ours.as_chunks().0.iter().zip(reference.as_chunks().0) {
                error += (decode(ours) - decode(reference)).powi(2);
                norm += decode(reference).powi(2);
            }
            if error == 0.0 { 0.0 } else { f64::sqrt(error / norm) }
        }
        let (difference, tolerance) = match self.element {
            Type::Int => (relative(ours, reference, |x| i32::from_ne_bytes(x).into()), 0.0),
            Type::Unsigned => (relative(ours, reference, |x| u32::from_ne_bytes(x).into()), 0.0),
            Type::Long => (relative(ours, reference, |x| i64::from_ne_bytes(x) as f64), 0.0),
            Type::Float => (relative(ours, reference, |x| f32::from_ne_bytes(x).into()), 1e-4),
            Type::Double => (relative(ours, reference, f64::from_ne_bytes), 1e-11),
        };
        ensure!(difference <= tolerance, "the results differ in `{}` by {difference:.1e}", self.name);
        Ok(difference)
    }
}
