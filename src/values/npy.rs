//! NumPy's `.npy` files.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, WriteOptions, WriterBuilder};
use occa_runtime::Scalar;

use super::array::Array;

/// Each C type with its NumPy code, less the byte order, and its NumPy name.
const TYPES: [(Scalar, &str, &str); 11] = [
    (Scalar::Bool, "b1", "bool"),
    (Scalar::I8, "i1", "int8"),
    (Scalar::U8, "u1", "uint8"),
    (Scalar::I16, "i2", "int16"),
    (Scalar::U16, "u2", "uint16"),
    (Scalar::I32, "i4", "int32"),
    (Scalar::U32, "u4", "uint32"),
    (Scalar::I64, "i8", "int64"),
    (Scalar::U64, "u8", "uint64"),
    (Scalar::F32, "f4", "float32"),
    (Scalar::F64, "f8", "float64"),
];

/// Gives a file's numbers in C order, and its shape.
pub fn read(path: &Path) -> Result<(Array, Vec<u64>), String> {
    let mut bytes = fs::read(path).map_err(|error| error.to_string())?;
    let mut data = bytes.as_slice();
    let header = NpyHeader::from_reader(&mut data).map_err(|error| format!("not a .npy file ({error})"))?;
    bytes.drain(..bytes.len() - data.len());

    let unsupported = || format!("its type, {}, is not a C integer, float or double", header.dtype().descr());
    let DType::Plain(stored) = header.dtype() else { return Err(unsupported()) };
    let code = stored.to_string();
    let &(scalar, ..) = TYPES.iter().find(|(_, known, _)| code[1..] == **known).ok_or_else(unsupported)?;

    let (shape, size) = (header.shape(), scalar.size());
    if shape.iter().try_fold(size as u64, |total, &extent| total.checked_mul(extent)) != Some(bytes.len() as u64) {
        return Err(format!("its {} bytes of data are not an array of shape {shape:?}", bytes.len()));
    }
    if stored.endianness() == Endianness::Big {
        bytes.chunks_mut(size).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        let elements = (0..header.len()).map(|position| stored_position(position, &header) as usize * size);
        bytes = elements.flat_map(|start| &bytes[start..start + size]).copied().collect();
    }
    Ok((Array { scalar, bytes }, shape.to_vec()))
}

/// Where the file keeps the element that C order puts at `position`.
fn stored_position(mut position: u64, header: &NpyHeader) -> u64 {
    let mut stored = 0;
    for (extent, stride) in header.shape().iter().zip(header.strides()).rev() {
        stored += position % extent * stride;
        position /= extent;
    }
    stored
}

/// The array as `scalar`, unless that would change a value.
pub fn convert(array: Array, scalar: Scalar) -> Result<Array, String> {
    if array.scalar == scalar {
        return Ok(array);
    }
    Array::generate(scalar, array.len(), |position| {
        let number = array.get(position);
        number.exactly(scalar).ok_or_else(|| {
            let (from, to) = (spelling(array.scalar).1, spelling(scalar).1);
            format!("it holds {from}, and element {position}, {number}, is not exactly a `{scalar}`; save it as {to}")
        })
    })
}

pub fn write(path: &Path, array: &Array, shape: &[u64]) -> io::Result<()> {
    let byte_order = if array.scalar.size() == 1 { '|' } else { '<' };
    let code = format!("{byte_order}{}", spelling(array.scalar).0).parse().map_err(io::Error::other)?;
    let header = WriteOptions::new_header_only().dtype(DType::Plain(code)).shape(shape);
    let mut file = header.writer(BufWriter::new(File::create(path)?)).write_header_only()?;
    file.write_all(&array.bytes)?;
    file.flush()
}

fn spelling(scalar: Scalar) -> (&'static str, &'static str) {
    TYPES.iter().find(|known| known.0 == scalar).map_or(("", scalar.name()), |&(_, code, name)| (code, name))
}
