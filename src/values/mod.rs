//! The `name=value` words of a command line, as a kernel's arguments.

mod array;
mod npy;
mod number;

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use array::Array;
use number::Number;
use occa_runtime::{Arg, Device, Memory, Parameter, Scalar, Signature, Untyped};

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
    shape: Vec<u64>,
}

impl Values {
    /// Reads the text given for each name as the type that `signature` has for it.
    pub fn new(device: &Device, signature: &Signature, given: &[(&str, &str)]) -> Result<Self> {
        let (kernel, parameters) = (signature.name(), signature.parameters());
        if let Some((name, _)) = given.iter().find(|(name, _)| parameters.iter().all(|known| known.name() != *name)) {
            bail!("`{kernel}` has no parameter `{name}`\n  = note: the kernel is {signature}");
        }
        let text = |parameter: &Parameter| given.iter().find(|(name, _)| *name == parameter.name());
        let Some(texts) = parameters.iter().map(text).collect::<Option<Vec<_>>>() else {
            let missing = parameters.iter().filter(|parameter| text(parameter).is_none());
            let (names, examples): (Vec<_>, Vec<_>) = missing.map(|missing| (missing.name(), example(missing))).unzip();
            let (names, examples) = (names.join("`, `"), examples.join(" "));
            bail!(
                "no value for `{names}`\n  = note: the kernel is {signature}\n  = help: add, for example, {examples}"
            );
        };
        let values = parameters.iter().zip(texts).map(|(parameter, (name, text))| {
            let value = Value::new(device, parameter, text.trim());
            Ok((parameter.clone(), value.with_context(|| format!("argument `{name}` of `{kernel}`"))?))
        });
        values.collect::<Result<_>>().map(Self)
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

    /// The arrays that the kernel may write.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, &Buffer)> {
        let writable = self.pointers().filter(|(parameter, _)| parameter.is_writable());
        writable.filter_map(|(parameter, buffer)| Some((parameter.name(), buffer?)))
    }
}

fn example(parameter: &Parameter) -> String {
    let value = match (parameter.is_pointer(), parameter.is_writable()) {
        (true, false) if parameter.scalar().is_some() => "iota:1000",
        (true, _) => "zeros:1000",
        (false, _) if parameter.is_scalar() => "1",
        (false, _) => "zeros:1",
    };
    format!("{}={value}", parameter.name())
}

impl Value {
    fn new(device: &Device, parameter: &Parameter, text: &str) -> Result<Self> {
        // Where the signature does not give one type of number, the bytes themselves are given and shown.
        let scalar = parameter.scalar().unwrap_or(Scalar::U8);
        let element_size = parameter.element_size().unwrap_or(1).max(1);
        let width = element_size / scalar.size();
        let shape =
            |len: usize| [(len / width) as u64].into_iter().chain((width > 1).then_some(width as u64)).collect();
        let numbers_in = |count: &str| match Number::parse(count, Scalar::U64) {
            Ok(Number::Integer(count)) => Ok((count as usize).saturating_mul(width)),
            _ => Err(anyhow!("`{count}` is not a number of elements")),
        };
        let is_file = Path::new(text).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"));

        let (array, file_shape) = match text.split_once(':') {
            _ if is_file => {
                let (array, shape) = read_file(parameter, text).map_err(|error| anyhow!("{text}: {error}"))?;
                (Ok(array), Some(shape))
            }
            _ if parameter.is_scalar() && !parameter.is_pointer() => {
                return Number::parse(text, scalar).map(Self::Number).map_err(anyhow::Error::msg);
            }
            Some(("zeros", count)) if parameter.is_pointer() => {
                let len = numbers_in(count)?;
                let memory = device.zeros(len.saturating_mul(scalar.size()))?;
                return Ok(Self::Buffer(Buffer { memory, scalar, shape: shape(len) }));
            }
            Some(("zeros", count)) => {
                (Array::generate(scalar, numbers_in(count)?, |_| Number::parse("0", scalar)), None)
            }
            Some(("iota" | "random", _)) if parameter.scalar().is_none() => bail!(bytes_only(parameter)),
            Some(("iota", count)) => (Array::iota(scalar, numbers_in(count)?), None),
            Some(("random", count)) => (Array::random(scalar, numbers_in(count)?, parameter.name()), None),
            _ if text.starts_with('[') => (Array::list(text, scalar), None),
            _ if !parameter.is_pointer() => bail!("`{parameter}` takes a list such as [1,2], not `{text}`"),
            _ if text == "null" => return Ok(Self::Null),
            _ => bail!("`{parameter}` takes [1,2,3], zeros:N, iota:N, random:N, null or a .npy file, not `{text}`"),
        };
        let array = array.map_err(anyhow::Error::msg)?;

        let (len, size) = (array.len(), array.bytes.len());
        if size % element_size != 0 || (!parameter.is_pointer() && size != element_size) {
            let unit = if parameter.scalar().is_some() { "number" } else { "byte" };
            let (name, plural) = (parameter.element_name(), if width == 1 { "" } else { "s" });
            bail!("one `{name}` is {width} {unit}{plural}, but {len} were given");
        }
        Ok(if parameter.is_pointer() {
            let memory = device.upload(&array.bytes)?.cast()?;
            Self::Buffer(Buffer { memory, scalar: array.scalar, shape: file_shape.unwrap_or_else(|| shape(len)) })
        } else if parameter.is_scalar() {
            Self::Number(array.get(0))
        } else {
            Self::Aggregate(array)
        })
    }
}

fn read_file(parameter: &Parameter, path: &str) -> Result<(Array, Vec<u64>), String> {
    let (array, shape) = npy::read(Path::new(path))?;
    match parameter.scalar() {
        Some(scalar) => Ok((npy::convert(array, scalar)?, shape)),
        None if parameter.element_size().is_none() || array.scalar == Scalar::U8 => Ok((array, shape)),
        None => Err(bytes_only(parameter)),
    }
}

fn bytes_only(parameter: &Parameter) -> String {
    let name = parameter.element_name();
    format!("`{name}` is not made of one type of number: give zeros:N, or its bytes as a list or a uint8 .npy file")
}

impl Buffer {
    pub fn download(&self) -> Result<Array> {
        Ok(Array { scalar: self.scalar, bytes: self.memory.cast()?.to_vec()? })
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        npy::write(path, &self.download()?, &self.shape).with_context(|| path.display().to_string())
    }
}
