//! What an array's elements are, and what NumPy, the buffer protocol and DLPack call each of OKL's numbers.

use std::sync::Arc;

use occa_runtime::{Field, Layout, Scalar};
use pyo3::intern;
use pyo3::prelude::*;

use crate::dlpack::{DataType, code};

/// The names of one type of number.
struct Number {
    scalar: Scalar,
    /// The dtype's name, which PyTorch shares.
    name: &'static str,
    /// NumPy's `dtype.kind`.
    kind: char,
    /// The buffer protocol's format characters. Some stand for several sizes, which the item size tells apart.
    formats: &'static str,
    dlpack_code: u8,
}

const NUMBERS: &[Number] = &[
    Number { scalar: Scalar::F32, name: "float32", kind: 'f', formats: "f", dlpack_code: code::FLOAT },
    Number { scalar: Scalar::F64, name: "float64", kind: 'f', formats: "d", dlpack_code: code::FLOAT },
    Number { scalar: Scalar::F16, name: "float16", kind: 'f', formats: "e", dlpack_code: code::FLOAT },
    // NumPy itself does not have it, so it is told by its name alone.
    Number { scalar: Scalar::BF16, name: "bfloat16", kind: '-', formats: "", dlpack_code: code::BFLOAT },
    Number { scalar: Scalar::I32, name: "int32", kind: 'i', formats: "il", dlpack_code: code::INT },
    Number { scalar: Scalar::I64, name: "int64", kind: 'i', formats: "lqn", dlpack_code: code::INT },
    Number { scalar: Scalar::I16, name: "int16", kind: 'i', formats: "h", dlpack_code: code::INT },
    Number { scalar: Scalar::I8, name: "int8", kind: 'i', formats: "bc", dlpack_code: code::INT },
    Number { scalar: Scalar::U32, name: "uint32", kind: 'u', formats: "IL", dlpack_code: code::UINT },
    Number { scalar: Scalar::U64, name: "uint64", kind: 'u', formats: "LQN", dlpack_code: code::UINT },
    Number { scalar: Scalar::U16, name: "uint16", kind: 'u', formats: "H", dlpack_code: code::UINT },
    Number { scalar: Scalar::U8, name: "uint8", kind: 'u', formats: "B", dlpack_code: code::UINT },
    Number { scalar: Scalar::Bool, name: "bool", kind: 'b', formats: "?", dlpack_code: code::BOOL },
];

/// The type of an array's elements.
#[derive(Clone)]
pub enum Element {
    Number(Scalar),
    /// With the type of its parts.
    Complex(Scalar),
    Struct(Arc<Layout>),
    /// Plain data that OKL has no type for. Only `void *` and pointers to a header's types take it.
    Other,
    /// References to Python objects, which no kernel may touch.
    Objects,
}

impl Element {
    pub fn of_dlpack(data_type: DataType) -> Self {
        if data_type.lanes != 1 || !data_type.bits.is_multiple_of(8) {
            return Self::Other;
        }
        let size = usize::from(data_type.bits / 8);
        match data_type.code {
            code::COMPLEX => Self::complex(size),
            code => Self::find(size, |number| number.dlpack_code == code),
        }
    }

    /// `format` is a buffer's, and describes no struct.
    pub fn of_format(format: &[u8], size: usize) -> Self {
        match format {
            [b'O'] | [_, b'O'] => Self::Objects,
            [b'Z', _] | [b'@' | b'=' | b'<', b'Z', _] => Self::complex(size),
            [letter] | [b'@' | b'=' | b'<', letter] => {
                Self::find(size, |number| number.formats.as_bytes().contains(letter))
            }
            _ => Self::Other,
        }
    }

    /// `dtype` is NumPy's.
    pub fn of_dtype(dtype: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = dtype.py();
        if dtype.getattr(intern!(py, "hasobject"))?.is_truthy()? {
            return Ok(Self::Objects);
        }
        if !dtype.getattr(intern!(py, "names"))?.is_none() {
            return Ok(Self::Struct(Arc::new(layout(dtype)?)));
        }
        if !dtype.getattr(intern!(py, "isnative"))?.is_truthy()? {
            return Ok(Self::Other);
        }
        let kind: char = dtype.getattr(intern!(py, "kind"))?.extract()?;
        let size = dtype.getattr(intern!(py, "itemsize"))?.extract()?;
        Ok(match kind {
            'c' => Self::complex(size),
            'V' if dtype.getattr(intern!(py, "name"))?.eq("bfloat16")? => Self::Number(Scalar::BF16),
            _ => Self::find(size, |number| number.kind == kind),
        })
    }

    fn complex(size: usize) -> Self {
        match size {
            8 => Self::Complex(Scalar::F32),
            16 => Self::Complex(Scalar::F64),
            _ => Self::Other,
        }
    }

    fn find(size: usize, is_wanted: impl Fn(&Number) -> bool) -> Self {
        match NUMBERS.iter().find(|number| number.scalar.size() == size && is_wanted(number)) {
            Some(number) => Self::Number(number.scalar),
            None => Self::Other,
        }
    }

    pub fn to_dlpack(&self) -> Option<DataType> {
        if let Self::Complex(part) = *self {
            return Some(DataType { code: code::COMPLEX, bits: 16 * part.size() as u8, lanes: 1 });
        }
        let Self::Number(scalar) = *self else { return None };
        let number = NUMBERS.iter().find(|number| number.scalar == scalar)?;
        Some(DataType { code: number.dlpack_code, bits: 8 * scalar.size() as u8, lanes: 1 })
    }
}

/// NumPy's name for a number.
pub fn name(scalar: Scalar) -> &'static str {
    NUMBERS.iter().find(|number| number.scalar == scalar).map_or(scalar.name(), |number| number.name)
}

/// C's name for the dtype of this name.
#[pyfunction]
pub fn c_type(dtype_name: &str) -> Option<&'static str> {
    match dtype_name {
        "complex64" => Some("std::complex<float>"),
        "complex128" => Some("std::complex<double>"),
        _ => Some(NUMBERS.iter().find(|number| number.name == dtype_name)?.scalar.name()),
    }
}

/// Where the numbers of a NumPy dtype lie.
fn layout(dtype: &Bound<'_, PyAny>) -> PyResult<Layout> {
    let py = dtype.py();
    let size = dtype.getattr(intern!(py, "itemsize"))?.extract()?;

    let subarray: Option<(Bound<'_, PyAny>, Vec<usize>)> = dtype.getattr(intern!(py, "subdtype"))?.extract()?;
    if let Some((element, shape)) = subarray {
        return Ok(Layout::Array { element: Box::new(layout(&element)?), len: shape.iter().product() });
    }

    let names: Option<Vec<String>> = dtype.getattr(intern!(py, "names"))?.extract()?;
    if let Some(names) = names {
        let entries = dtype.getattr(intern!(py, "fields"))?;
        let mut fields = Vec::new();
        for name in names {
            let entry = entries.get_item(&name)?;
            fields.push(Field::new(name, entry.get_item(1)?.extract()?, layout(&entry.get_item(0)?)?));
        }
        return Ok(Layout::Struct { size, fields });
    }

    if dtype.getattr(intern!(py, "kind"))?.eq("S")? {
        return Ok(Layout::Array { element: Box::new(Layout::Number(Scalar::I8)), len: size });
    }
    match Element::of_dtype(dtype)? {
        Element::Number(scalar) => Ok(Layout::Number(scalar)),
        Element::Complex(part) => Ok(Layout::Array { element: Box::new(Layout::Number(part)), len: 2 }),
        // With no fields, it matches none of the kernel's numbers.
        _ => Ok(Layout::Struct { size, fields: Vec::new() }),
    }
}
