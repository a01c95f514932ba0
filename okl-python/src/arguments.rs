//! Matches the arguments of a Python call with a kernel's parameters, and checks each array against its own.
//!
//! The runtime checks the numbers. It is given arrays as bytes, since their types are known only here.

use std::ffi::c_void;
use std::slice;
use std::sync::Arc;

use occa_runtime::{Arg, Layout, Memory, Parameter, Scalar, Signature, Untyped};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyTuple};

use crate::array::Array;
use crate::dlpack::Location;
use crate::dtypes::{self, Element};
use crate::foreign::{self, ForeignArray, Refusal};
use crate::lock::{Guarded, SharedDevice, State};
use crate::report::ArgumentError;

/// An argument that has been checked, and needs the interpreter no more.
pub enum Value {
    Plain(Arg<'static>),
    Struct(Vec<u8>),
    Own(Arc<Guarded<Memory<Untyped>>>),
    Foreign(ForeignArray),
}

// SAFETY: a plain `Arg` is a number or null, and refers to nothing.
unsafe impl Send for Value {}

/// Calls `work` with the values in the runtime's form.
pub fn with_args<R>(
    state: &State,
    values: &[Value],
    work: impl FnOnce(&[Arg<'_>]) -> occa_runtime::Result<R>,
) -> occa_runtime::Result<R> {
    let mut wrapped = Vec::with_capacity(values.len());
    for value in values {
        if let Value::Foreign(array) = value {
            // SAFETY: the array is on this device, and its owner is held until the work on it is done.
            wrapped.push(unsafe { state.device.wrap_memory::<Untyped>(array.address as *mut c_void, array.bytes) }?);
        }
    }
    let mut wrapped = wrapped.iter();
    let as_arg = |value| match value {
        &Value::Plain(arg) => arg,
        Value::Struct(bytes) => Arg::bytes(bytes),
        Value::Own(memory) => memory.get(state).into(),
        Value::Foreign(_) => wrapped.next().into(),
    };
    work(&values.iter().map(as_arg).collect::<Vec<_>>())
}

/// A kernel's parameters, ready for calls.
pub struct Parameters {
    pub signature: Signature,
    layouts: Vec<Option<Layout>>,
    device: Arc<SharedDevice>,
}

/// What is wrong with an argument.
enum Problem {
    Described(String),
    /// Python raised this while the argument was looked at.
    Raised(PyErr),
}

impl From<PyErr> for Problem {
    fn from(error: PyErr) -> Self {
        Self::Raised(error)
    }
}

fn refuse<T>(problem: impl Into<String>) -> Result<T, Problem> {
    Err(Problem::Described(problem.into()))
}

impl Parameters {
    pub fn new(signature: Signature, device: &Arc<SharedDevice>) -> Self {
        let layouts = signature.parameters().iter().map(Parameter::layout).collect();
        Self { signature, layouts, device: device.clone() }
    }

    /// Puts the arguments that were given by name in their places.
    pub fn in_order<'py>(
        &self,
        positional: &Bound<'py, PyTuple>,
        named: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let parameters = self.signature.parameters();
        let given = positional.len();
        if given == parameters.len() && named.is_none_or(|named| named.is_empty()) {
            return Ok(positional.clone());
        }

        let error = |problem: String| ArgumentError::new_err(format!("`{}` {problem}", self.signature));
        if given > parameters.len() {
            let plural = if parameters.len() == 1 { "" } else { "s" };
            return Err(error(format!("takes {} argument{plural}, but was given {given}", parameters.len())));
        }
        let mut slots: Vec<_> = positional.iter().map(Some).collect();
        slots.resize(parameters.len(), None);
        for (name, object) in named.into_iter().flatten() {
            let name: &str = name.extract()?;
            let Some(index) = parameters.iter().position(|parameter| parameter.name() == name) else {
                return Err(error(format!("has no parameter `{name}`")));
            };
            if slots[index].replace(object).is_some() {
                return Err(error(format!("was given `{name}` twice")));
            }
        }

        let mut objects = Vec::new();
        for (slot, parameter) in slots.into_iter().zip(parameters) {
            objects.push(slot.ok_or_else(|| error(format!("was not given `{}`", parameter.name())))?);
        }
        PyTuple::new(positional.py(), objects)
    }

    /// `objects` has one argument for each parameter.
    pub fn bind(&self, objects: &Bound<'_, PyTuple>) -> PyResult<Vec<Value>> {
        let mut values = Vec::with_capacity(self.layouts.len());
        for (index, parameter) in self.signature.parameters().iter().enumerate() {
            let object = objects.get_borrowed_item(index)?;
            let argument = Argument { object: &object, parameter, layout: self.layouts[index].as_ref() };
            match argument.value(&self.device) {
                Ok(value) => values.push(value),
                Err(problem) => return Err(self.error(objects.py(), parameter, problem)),
            }
        }
        Ok(values)
    }

    #[cold]
    fn error(&self, py: Python<'_>, parameter: &Parameter, problem: Problem) -> PyErr {
        let heading = format!("argument `{}` of `{}`", parameter.name(), self.signature.name());
        match problem {
            Problem::Described(problem) => ArgumentError::new_err(format!("{heading}: {problem}")),
            Problem::Raised(cause) if cause.is_instance_of::<PyException>(py) => {
                let error = ArgumentError::new_err(format!("{heading}: it cannot be shared: {}", cause.value(py)));
                error.set_cause(py, Some(cause));
                error
            }
            Problem::Raised(interruption) => interruption,
        }
    }
}

/// An object, and the parameter that it was given for.
struct Argument<'a, 'py> {
    object: &'a Bound<'py, PyAny>,
    parameter: &'a Parameter,
    layout: Option<&'a Layout>,
}

impl Argument<'_, '_> {
    fn value(&self, device: &Arc<SharedDevice>) -> Result<Value, Problem> {
        if self.parameter.is_pointer() {
            self.pointer(device)
        } else if self.parameter.is_scalar() {
            self.number().map(Value::Plain)
        } else {
            self.struct_bytes().map(Value::Struct)
        }
    }

    fn number(&self) -> Result<Arg<'static>, Problem> {
        static PLAIN_NUMBER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        if let Some(arg) = self.built_in_number(self.object)? {
            return Ok(arg);
        }
        let plain = PLAIN_NUMBER.import(self.object.py(), "okl._interop", "plain_number")?.call1((self.object,))?;
        if let Some(arg) = self.built_in_number(&plain)? {
            return Ok(arg);
        }
        let cure = if self.object.hasattr("item")? { "; `.item()` reads the number in an array of one" } else { "" };
        refuse(format!("expected `{}`, but was given {}{cure}", self.parameter.element_name(), self.type_name()?))
    }

    fn built_in_number(&self, number: &Bound<'_, PyAny>) -> Result<Option<Arg<'static>>, Problem> {
        if let Ok(truth) = number.cast::<PyBool>() {
            return Ok(Some(truth.is_true().into()));
        }
        if number.is_instance_of::<PyInt>() {
            if let Ok(signed) = number.extract::<i64>() {
                return Ok(Some(signed.into()));
            }
            return match number.extract::<u64>() {
                Ok(unsigned) => Ok(Some(unsigned.into())),
                Err(_) => refuse("the integer does not fit 64 bits"),
            };
        }
        Ok(number.cast::<PyFloat>().ok().map(|float| float.value().into()))
    }

    /// The type of the parts, if the parameter is of complex numbers.
    fn complex_part(&self) -> Option<Scalar> {
        self.parameter.scalar().filter(|_| self.parameter.element_name().starts_with("std::complex<"))
    }

    /// The bytes of any of Python's or NumPy's numbers as a complex one.
    fn complex_bytes(&self, part: Scalar) -> PyResult<Vec<u8>> {
        let mut bytes = Vec::new();
        for name in ["real", "imag"] {
            let value: f64 = self.object.getattr(name)?.extract()?;
            match part {
                Scalar::F32 => bytes.extend((value as f32).to_ne_bytes()),
                _ => bytes.extend(value.to_ne_bytes()),
            }
        }
        Ok(bytes)
    }

    fn struct_bytes(&self) -> Result<Vec<u8>, Problem> {
        if let Some(part) = self.complex_part()
            && self.object.is_instance(&self.object.py().import("numbers")?.getattr("Complex")?)?
        {
            return Ok(self.complex_bytes(part)?);
        }
        let array = match foreign::import(self.object, Some(Location::HOST)) {
            Ok(array) => array,
            Err(Refusal::Failed(error)) => return Err(error.into()),
            Err(Refusal::NotAnArray | Refusal::Elsewhere(_)) => {
                return refuse(format!(
                    "expected `{}`, but was given {}; pass a NumPy scalar or array that is laid out as one",
                    self.parameter.element_name(),
                    self.type_name()?
                ));
            }
        };
        self.check_elements(&array.element, array.bytes)?;
        check_contiguous(&array)?;
        if array.bytes == 0 {
            return Ok(Vec::new());
        }
        // SAFETY: the array is on the host, has no gaps, and is kept alive by its owner.
        Ok(unsafe { slice::from_raw_parts(array.address as *const u8, array.bytes) }.to_vec())
    }

    fn pointer(&self, device: &Arc<SharedDevice>) -> Result<Value, Problem> {
        if self.object.is_none() {
            return Ok(Value::Plain(Arg::NULL));
        }
        if let Ok(array) = self.object.cast::<Array>() {
            let array = array.get();
            let home = array.memory.device();
            if !Arc::ptr_eq(home, device) {
                let cure = "make it with the `okl.Device` that built the kernel";
                return refuse(format!("the array belongs to another device ({}); {cure}", home.info));
            }
            self.check_elements(&array.element, array.bytes)?;
            return Ok(Value::Own(array.memory.clone()));
        }

        let array = match foreign::import(self.object, device.location) {
            Ok(array) => array,
            Err(refusal) => return Err(self.describe_refusal(refusal, device)?),
        };
        self.check_elements(&array.element, array.bytes)?;
        check_contiguous(&array)?;
        if self.parameter.is_writable() && !array.is_writable {
            let cure = "declare the parameter `const`, or pass an array that can be written";
            return refuse(format!("the array is read-only, but the kernel may write it; {cure}"));
        }
        let alignment = self.parameter.element_alignment();
        if array.bytes > 0 && !array.address.is_multiple_of(alignment) {
            let cure = "copy it with `device.upload`";
            let name = self.parameter.element_name();
            return refuse(format!("the array is not aligned to {alignment} bytes, as `{name}` must be; {cure}"));
        }
        Ok(Value::Foreign(array))
    }

    #[cold]
    fn describe_refusal(&self, refusal: Refusal, device: &SharedDevice) -> PyResult<Problem> {
        let problem = match (refusal, device.location) {
            (Refusal::Failed(error), _) => return Ok(error.into()),
            (Refusal::NotAnArray, _) => format!(
                "expected an array of {}, but was given {}; make one with `numpy.array` or `device.upload`",
                self.wanted_elements(),
                self.type_name()?
            ),
            (Refusal::Elsewhere(found), Some(wanted)) => {
                let cure = match found.owner() {
                    Location::HOST => "move it there with its own library, or copy it with `device.upload`",
                    _ => "move it there with its own library, or build the kernel on the array's device",
                };
                format!("the array is on {found}, but the kernel runs on {wanted}; {cure}")
            }
            (Refusal::Elsewhere(found), None) => format!(
                "the array is on {found}, but {} takes only its own arrays; copy it with `device.upload`",
                device.info.mode
            ),
        };
        Ok(Problem::Described(problem))
    }

    /// Checks that `bytes` of these elements can be read as the parameter's.
    fn check_elements(&self, given: &Element, bytes: usize) -> Result<(), Problem> {
        if matches!(given, Element::Objects) {
            return self.wrong_type();
        }
        let Some(wanted) = self.layout else { return Ok(()) };
        let name = self.parameter.element_name();
        match given {
            Element::Struct(given) => match wanted.check(given) {
                Ok(()) => Ok(()),
                Err(problem) => refuse(format!(
                    "its dtype is not laid out as `{name}`: {problem}; \
                     give the dtype the same fields in the same order, with `align=True`"
                )),
            },
            // Kernels also keep complex numbers in `float2` and `double2`.
            Element::Complex(part) if self.parameter.scalar() == Some(*part) && wanted.size() == 2 * part.size() => {
                Ok(())
            }
            Element::Number(_) if self.complex_part().is_some() => self.wrong_type(),
            // A vector, or a struct of one type of number, can also be given as its numbers.
            Element::Number(given) if self.parameter.scalar().is_some_and(|wanted| wanted.is_stored_as(*given)) => {
                if !bytes.is_multiple_of(wanted.size()) {
                    let count = bytes / given.size();
                    let each = wanted.size() / given.size();
                    return refuse(format!("it has {count} numbers, but each `{name}` takes {each}"));
                }
                Ok(())
            }
            _ => self.wrong_type(),
        }
    }

    #[cold]
    fn wrong_type(&self) -> Result<(), Problem> {
        let given = match self.object.getattr_opt("dtype")? {
            Some(dtype) => format!("one of {dtype}"),
            None => format!("{} of another type", self.type_name()?),
        };
        let cure = match self.parameter.scalar() {
            Some(_) => "convert it, as with `.astype` or `.to`, or build the kernel for its type",
            None => "give it a structured dtype with the same fields",
        };
        refuse(format!("expected an array of {}, but was given {given}; {cure}", self.wanted_elements()))
    }

    fn wanted_elements(&self) -> String {
        let name = self.parameter.element_name();
        match self.parameter.scalar() {
            Some(part) if self.complex_part().is_some() => format!("`{name}` (complex{})", 16 * part.size()),
            Some(scalar) => format!("`{name}` ({})", dtypes::name(scalar)),
            None => format!("`{name}`"),
        }
    }

    fn type_name(&self) -> PyResult<String> {
        if self.object.is_none() {
            return Ok("None".into());
        }
        Ok(format!("a `{}`", self.object.get_type().fully_qualified_name()?))
    }
}

fn check_contiguous(array: &ForeignArray) -> Result<(), Problem> {
    if !array.is_contiguous {
        let cure = "pass a copy from `ascontiguousarray` or `.contiguous()`, and read any result from that copy";
        return refuse(format!("the array is strided, but a kernel takes its elements in C's order; {cure}"));
    }
    Ok(())
}
