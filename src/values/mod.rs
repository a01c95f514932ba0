//! The `name=value` words of a command line, as a kernel's arguments.

mod array;
mod fields;
mod length;
mod npy;
mod number;
mod parse;

use std::path::Path;

use anyhow::{Context, Result, bail};
use array::Array;
use number::Number;
use occa_runtime::{Arg, Device, Memory, Parameter, Scalar, Signature, Untyped};
use parse::example;

/// A value for each parameter of a kernel, with the arrays on a device.
pub struct Values(Vec<(Parameter, Value)>);

enum Value {
    Number(Number),
    /// A vector or a struct.
    Aggregate(Array),
    Buffer(Buffer),
    Null,
}

/// An array on the device.
pub struct Buffer {
    pub memory: Memory<Untyped>,
    scalar: Scalar,
    /// What a saved file gets: the shape of the file that it came from, if any.
    shape: npy::Shape,
}

impl Values {
    /// Reads the text given for each name as the type that `signature` has for it.
    pub fn new(device: &Device, signature: &Signature, given: &[(&str, &str)]) -> Result<Self> {
        Self::with_types(device, signature, signature.parameters(), given)
    }

    /// The bytes of each parameter's array, or zero if it has none.
    pub fn array_sizes(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|(_, value)| if let Value::Buffer(buffer) = value { buffer.memory.len() as u64 } else { 0 })
    }

    /// As `new`, with the types of `parameters` in place of the signature's own.
    pub fn with_types(
        device: &Device,
        signature: &Signature,
        parameters: &[Parameter],
        given: &[(&str, &str)],
    ) -> Result<Self> {
        let kernel = signature.name();
        for (name, _) in given {
            if parameters.iter().all(|parameter| parameter.name() != *name) {
                bail!("`{kernel}` has no parameter `{name}`\n  = note: the kernel is {signature}");
            }
        }

        let mut texts = Vec::new();
        let mut missing = Vec::new();
        for parameter in parameters {
            match given.iter().find(|(name, _)| *name == parameter.name()) {
                Some((_, text)) => texts.push(text.trim()),
                None => missing.push(parameter),
            }
        }
        if !missing.is_empty() {
            let names = missing.iter().map(|parameter| parameter.name()).collect::<Vec<_>>().join("`, `");
            let examples = missing.into_iter().map(example).collect::<Vec<_>>().join(" ");
            bail!(
                "no value for `{names}`\n  = note: the kernel is {signature}\n  = help: add, for example, {examples}"
            );
        }

        let mut values = Vec::new();
        for (parameter, text) in parameters.iter().zip(texts) {
            let value = parse::value(device, parameter, text, given)
                .with_context(|| format!("argument `{}` of `{kernel}`", parameter.name()))?;
            values.push((parameter.clone(), value));
        }
        Ok(Self(values))
    }

    pub fn arguments(&self) -> Vec<Arg<'_>> {
        let arguments = self.0.iter().map(|(_, value)| match value {
            Value::Number(number) => (*number).into(),
            Value::Aggregate(array) => Arg::bytes(&array.bytes),
            Value::Buffer(buffer) => (&buffer.memory).into(),
            Value::Null => Arg::NULL,
        });
        arguments.collect()
    }

    /// The pointer parameters, each with its array unless it is null.
    pub fn pointers(&self) -> impl Iterator<Item = (&Parameter, Option<&Buffer>)> {
        self.0.iter().filter_map(|(parameter, value)| match value {
            Value::Buffer(buffer) => Some((parameter, Some(buffer))),
            Value::Null => Some((parameter, None)),
            Value::Number(_) | Value::Aggregate(_) => None,
        })
    }

    /// The array that is given for the parameter of this name.
    pub fn array(&self, name: &str) -> Option<&Buffer> {
        let (_, buffer) = self.pointers().find(|(parameter, _)| parameter.name() == name)?;
        buffer
    }

    /// The arrays that the kernel may write.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, &Buffer)> {
        let writable = self.pointers().filter(|(parameter, _)| parameter.is_writable());
        writable.filter_map(|(parameter, buffer)| Some((parameter.name(), buffer?)))
    }
}

impl Buffer {
    pub fn download(&self) -> Result<Array> {
        Ok(Array { scalar: self.scalar, bytes: self.memory.cast()?.to_vec()? })
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        npy::write(path, self.download()?, &self.shape).with_context(|| path.display().to_string())
    }
}
