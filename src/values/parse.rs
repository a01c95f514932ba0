//! Reads the text of one value as the type of its parameter.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use occa_runtime::{Device, Parameter, Scalar};

use super::array::Array;
use super::npy::Shape;
use super::number::Number;
use super::{Buffer, Value, fields, length, npy};

/// `given` has the text of each argument, which a length may name.
pub(super) fn value(device: &Device, parameter: &Parameter, text: &str, given: &[(&str, &str)]) -> Result<Value> {
    let reader = Reader::new(device, parameter, given);
    if Path::new(text).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")) {
        let (array, shape) = reader.read_file(text).context(text.to_owned())?;
        return reader.value_from(array, Some(shape));
    }
    if parameter.is_pointer() {
        return reader.pointer(text);
    }
    if parameter.is_scalar() {
        return Ok(Value::Number(Number::parse(text, reader.scalar)?));
    }
    match reader.array(text)? {
        Some(array) => reader.value_from(array, None),
        None => bail!("`{parameter}` takes a list such as [1,2], not `{text}`"),
    }
}

/// A `name=value` that the parameter would take.
pub(super) fn example(parameter: &Parameter) -> String {
    let value = if !parameter.is_pointer() {
        if parameter.is_scalar() { "1" } else { "zeros:1" }
    } else if has_unknown_size(parameter) {
        "bytes:8000"
    } else if !parameter.is_writable() && parameter.scalar().is_some() {
        "iota:1000"
    } else {
        "zeros:1000"
    };
    format!("{}={value}", parameter.name())
}

/// Whether its type is from a system header. `void` has no size either, but counts as one byte.
fn has_unknown_size(parameter: &Parameter) -> bool {
    parameter.element_size().is_none() && parameter.element_name() != "void"
}

struct Reader<'a> {
    device: &'a Device,
    parameter: &'a Parameter,
    given: &'a [(&'a str, &'a str)],
    /// The type of the numbers that are given and shown. It is a byte if the element is not made of one type of number.
    scalar: Scalar,
    /// How many of those numbers make one element.
    width: usize,
}

impl<'a> Reader<'a> {
    fn new(device: &'a Device, parameter: &'a Parameter, given: &'a [(&'a str, &'a str)]) -> Self {
        let scalar = parameter.scalar().unwrap_or(Scalar::U8);
        let element_size = parameter.element_size().unwrap_or(1);
        Self { device, parameter, given, scalar, width: (element_size / scalar.size()).max(1) }
    }

    fn is_complex(&self) -> bool {
        self.parameter.element_name().starts_with("std::complex<")
    }

    fn pointer(&self, text: &str) -> Result<Value> {
        let parameter = self.parameter;
        if text == "null" {
            return Ok(Value::Null);
        }
        if has_unknown_size(parameter) {
            let Some(count) = text.strip_prefix("bytes:") else {
                bail!(
                    "only the back end's compiler knows the size of `{}`, so its elements cannot be counted\n  \
                    = help: give bytes:N for N bytes of zero, or a .npy file whose numbers have that size",
                    parameter.element_name()
                );
            };
            return self.zeros_on_device(count);
        }
        if let Some(count) = text.strip_prefix("zeros:") {
            return self.zeros_on_device(count);
        }
        match self.array(text)? {
            Some(array) => self.value_from(array, None),
            None => bail!(
                "`{parameter}` takes [1,2,3], zeros:N, ones:N, iota:N, random:N, null or a .npy file, not `{text}`"
            ),
        }
    }

    /// The host needs no copy of these.
    fn zeros_on_device(&self, count: &str) -> Result<Value> {
        let len = self.numbers_in(count)?;
        let memory = self.device.zeros(len.saturating_mul(self.scalar.size()))?;
        Ok(Value::Buffer(Buffer { memory, scalar: self.scalar, shape: self.shape_of(len) }))
    }

    /// `None` if the text is neither a list nor one of the forms that generate numbers.
    fn array(&self, text: &str) -> Result<Option<Array>> {
        let array = match text.split_once(':') {
            Some(("iota" | "random", _)) if self.parameter.scalar().is_none() => bail!(self.takes_only_bytes()),
            Some(("zeros", count)) => {
                let zero = Number::parse("0", self.scalar)?;
                Array::generate(self.scalar, self.numbers_in(count)?, |_| Ok(zero))?
            }
            Some(("ones", count)) => Array::repeat(self.scalar, &self.one()?, self.numbers_in(count)? / self.width)?,
            Some(("iota", count)) => Array::iota(self.scalar, self.numbers_in(count)?)?,
            Some(("random", count)) => Array::random(self.scalar, self.numbers_in(count)?, self.parameter.name())?,
            _ if text.starts_with(['[', '{']) => self.list(text)?,
            _ if self.is_complex() && !self.parameter.is_pointer() => {
                Array::complex_list(&format!("[{text}]"), self.scalar)?
            }
            _ => return Ok(None),
        };
        Ok(Some(array))
    }

    /// The bytes of an element of `ones:N`.
    fn one(&self) -> Result<Vec<u8>> {
        match self.parameter.layout() {
            _ if self.is_complex() => Ok(Array::complex_list("[1]", self.scalar)?.bytes),
            Some(layout) if self.parameter.scalar().is_none() => fields::ones(&layout),
            _ => Ok(Array::generate(self.scalar, self.width, |_| Number::parse("1", self.scalar))?.bytes),
        }
    }

    fn list(&self, text: &str) -> Result<Array> {
        if self.is_complex() && fields::has_imaginary_unit(text) {
            return Array::complex_list(text, self.scalar);
        }
        let plain = Array::list(text, self.scalar);
        let Some(layout) = self.parameter.layout().filter(|_| !self.parameter.is_scalar()) else { return plain };
        // A list that can be the bytes of a struct is.
        let is_bytes = plain.as_ref().is_ok_and(|bytes| self.check_len(bytes.len()).is_ok());
        if is_bytes || self.parameter.scalar().is_some() && !text.contains(['{', '=', ':']) {
            return plain;
        }
        let bytes =
            if self.parameter.is_pointer() { fields::several(&layout, text) } else { fields::one(&layout, text) };
        let name = self.parameter.element_name();
        let expected = || format!("one `{name}` is the values of its fields, or its {} bytes", layout.size());
        Ok(Array { scalar: self.scalar, bytes: bytes.with_context(expected)? })
    }

    /// The numbers in `count` elements. A count that the parameter cannot take is refused before any is made.
    fn numbers_in(&self, count: &str) -> Result<usize> {
        let elements = length::evaluate(count, self.given)?;
        let len = (elements as usize).saturating_mul(self.width);
        if !self.parameter.is_pointer() {
            self.check_len(len)?;
        }
        Ok(len)
    }

    fn read_file(&self, path: &str) -> Result<(Array, Shape)> {
        let (array, shape) = npy::read(Path::new(path))?;
        let name = self.parameter.element_name();
        let takes_pairs = self.width == 2 || self.parameter.element_size().is_none();
        ensure!(!shape.is_complex || takes_pairs, "it holds complex numbers, which a `{name}` is not");
        let is_pairs = shape.is_complex || shape.extents.last() == Some(&2);
        ensure!(is_pairs || !self.is_complex(), "it holds real numbers; save it as complex64 or complex128");
        if let Some(scalar) = self.parameter.scalar() {
            return Ok((npy::convert(array, scalar)?, shape));
        }
        ensure!(self.parameter.element_size().is_none() || array.scalar == Scalar::U8, self.takes_only_bytes());
        Ok((array, shape))
    }

    fn value_from(&self, array: Array, file_shape: Option<Shape>) -> Result<Value> {
        self.check_len(array.len())?;
        if self.parameter.is_pointer() {
            let memory = self.device.upload(&array.bytes)?.cast()?;
            let shape = file_shape.unwrap_or_else(|| self.shape_of(array.len()));
            return Ok(Value::Buffer(Buffer { memory, scalar: array.scalar, shape }));
        }
        Ok(if self.parameter.is_scalar() { Value::Number(array.get(0)) } else { Value::Aggregate(array) })
    }

    /// A pointer takes whole elements, and a value takes exactly one.
    fn check_len(&self, len: usize) -> Result<()> {
        let width = self.width;
        let fits = if self.parameter.is_pointer() { len.is_multiple_of(width) } else { len == width };
        let unit = if self.parameter.scalar().is_some() { "number" } else { "byte" };
        let name = self.parameter.element_name();
        ensure!(fits, "one `{name}` is {}, but {len} were given", crate::report::count(width, unit));
        Ok(())
    }

    /// A vector's numbers are the second dimension.
    fn shape_of(&self, len: usize) -> Shape {
        let elements = (len / self.width) as u64;
        let is_complex = self.is_complex();
        let extents = if self.width == 1 || is_complex { vec![elements] } else { vec![elements, self.width as u64] };
        Shape { extents, is_complex }
    }

    fn takes_only_bytes(&self) -> String {
        let name = self.parameter.element_name();
        format!(
            "`{name}` is not made of one type of number: give zeros:N, a list of its fields, or its bytes as a list or a uint8 .npy file"
        )
    }
}
