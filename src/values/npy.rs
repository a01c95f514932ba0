//! NumPy's `.npy` files.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, WriteOptions, WriterBuilder};
use occa_runtime::Scalar;

use super::array::Array;

/// Each C type with its NumPy code, less the byte order, and its NumPy name.
const TYPES: [(Scalar, &str, &str); 13] = [
    (Scalar::Bool, "b1", "bool"),
    (Scalar::I8, "i1", "int8"),
    (Scalar::U8, "u1", "uint8"),
    (Scalar::I16, "i2", "int16"),
    (Scalar::U16, "u2", "uint16"),
    (Scalar::I32, "i4", "int32"),
    (Scalar::U32, "u4", "uint32"),
    (Scalar::I64, "i8", "int64"),
    (Scalar::U64, "u8", "uint64"),
    (Scalar::F16, "f2", "float16"),
    // NumPy has no such type. The package `ml_dtypes` adds one, whose files have this code for two bytes of no type.
    (Scalar::BF16, "V2", "bfloat16"),
    (Scalar::F32, "f4", "float32"),
    (Scalar::F64, "f8", "float64"),
];

/// The type of the parts of each of NumPy's complex types, with its code.
const COMPLEX_TYPES: [(Scalar, &str); 2] = [(Scalar::F32, "c8"), (Scalar::F64, "c16")];

const MAGIC: &[u8] = b"\x93NUMPY";
/// All that version 1 of the format allows. Only a type with very many fields needs more.
const MAX_HEADER_BYTES: usize = u16::MAX as usize;
/// The header of a plain array opens two. The time to parse one grows exponentially with their nesting.
const MAX_HEADER_BRACKETS: usize = 6;

/// How a file arranges an [`Array`]'s numbers.
pub struct Shape {
    pub extents: Vec<u64>,
    /// Whether each element is two numbers: a real part and an imaginary one.
    pub is_complex: bool,
}

/// Gives a file's numbers in C order, and its shape.
pub fn read(path: &Path) -> Result<(Array, Shape)> {
    let mut file = BufReader::new(File::open(path)?);
    let header = read_header(&mut file)?;
    let (scalar, is_complex, byte_order) = element_type(&header)?;
    let size = if is_complex { 2 * scalar.size() } else { scalar.size() };
    let shape = header.shape();

    // One byte more is enough to show that the file is too long, even if it has no end.
    let expected = header.len().saturating_mul(size as u64);
    let mut bytes = Vec::new();
    file.take(expected.saturating_add(1)).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= expected, "it has more data than an array of shape {shape:?}");
    ensure!(bytes.len() as u64 == expected, "its {} bytes of data are not an array of shape {shape:?}", bytes.len());

    if byte_order == Endianness::Big {
        bytes.chunks_mut(scalar.size()).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        let mut in_c_order = Vec::new();
        in_c_order.try_reserve_exact(bytes.len())?;
        for position in 0..header.len() {
            let start = stored_position(position, &header) as usize * size;
            in_c_order.extend_from_slice(&bytes[start..start + size]);
        }
        bytes = in_c_order;
    }
    Ok((Array { scalar, bytes }, Shape { extents: shape.to_vec(), is_complex }))
}

/// npyz trusts a header, so it is given only one that is short and flat, and whose shape does not overflow.
fn read_header(file: &mut impl Read) -> Result<NpyHeader> {
    let mut start = [0; 8];
    ensure!(file.read_exact(&mut start).is_ok() && start.starts_with(MAGIC), "not a .npy file");
    let major_version = start[MAGIC.len()];
    let length_size = if major_version == 1 { 2 } else { 4 };
    let mut length_bytes = [0; 4];
    file.read_exact(&mut length_bytes[..length_size]).context("its header is cut short")?;

    let length = u32::from_le_bytes(length_bytes) as usize;
    ensure!(length <= MAX_HEADER_BYTES, "its header claims {length} bytes, but the limit is {MAX_HEADER_BYTES}");
    let mut text = vec![0; length];
    file.read_exact(&mut text).context("its header is cut short")?;

    if text.iter().filter(|letter| b"{[(".contains(letter)).count() > MAX_HEADER_BRACKETS {
        bail!("its header is nested or lists fields, so its type is not a C integer, float or double");
    }
    check_shape(&String::from_utf8_lossy(&text))?;
    let whole = [&start, &length_bytes[..length_size], &text].concat();
    NpyHeader::from_reader(whole.as_slice()).map_err(|error| anyhow!("not a .npy file ({error})"))
}

/// Checks that the numbers in a header, outside its strings, are plain decimals whose product does not overflow.
fn check_shape(header: &str) -> Result<()> {
    let outside_strings = header.split(['\'', '"']).step_by(2);
    let words = outside_strings.flat_map(|part| part.split(|letter: char| "{}[]():,".contains(letter)));
    let mut product = 1_u64;
    for word in words.map(str::trim).filter(|word| !matches!(*word, "" | "True" | "False")) {
        let Ok(extent) = word.parse::<u64>() else {
            bail!("not a .npy file (its header has `{}` in place of a length)", word.escape_debug());
        };
        // Strides are products too, and may leave out an extent of zero.
        product = product.checked_mul(extent.max(1)).context("its shape has too many elements to count")?;
    }
    Ok(())
}

/// The type of the file's numbers, whether they are the parts of complex ones, and their byte order.
fn element_type(header: &NpyHeader) -> Result<(Scalar, bool, Endianness)> {
    if let DType::Plain(stored) = header.dtype() {
        let code = stored.to_string();
        let without_byte_order = &code[1..];
        if let Some((scalar, ..)) = TYPES.iter().find(|(_, known, _)| *known == without_byte_order) {
            return Ok((*scalar, false, stored.endianness()));
        }
        if let Some((part, _)) = COMPLEX_TYPES.iter().find(|(_, known)| *known == without_byte_order) {
            return Ok((*part, true, stored.endianness()));
        }
    }
    bail!("its type, {}, is not a C integer, float or double", header.dtype().descr())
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
pub fn convert(array: Array, scalar: Scalar) -> Result<Array> {
    if array.scalar == scalar {
        return Ok(array);
    }
    Array::generate(scalar, array.len(), |position| {
        let number = array.get(position);
        number.exactly(scalar).with_context(|| {
            let (_, from) = spelling(array.scalar);
            let (_, to) = spelling(scalar);
            format!("it holds {from}, and element {position}, {number}, is not exactly a `{scalar}`; save it as {to}")
        })
    })
}

/// A `bfloat16_t` is written as a `float32`, which holds it exactly and which NumPy can read.
pub fn write(path: &Path, array: Array, shape: &Shape) -> Result<()> {
    let array = if array.scalar == Scalar::BF16 { convert(array, Scalar::F32)? } else { array };
    let byte_order = if array.scalar.size() == 1 { '|' } else { '<' };
    let complex_type = COMPLEX_TYPES.iter().find(|(part, _)| shape.is_complex && *part == array.scalar);
    let code = complex_type.map_or(spelling(array.scalar).0, |(_, code)| code);
    let header = WriteOptions::new_header_only().dtype(DType::Plain(format!("{byte_order}{code}").parse()?));
    let header = header.shape(&shape.extents);
    let mut file = header.writer(BufWriter::new(File::create(path)?)).write_header_only()?;
    file.write_all(&array.bytes)?;
    Ok(file.flush()?)
}

fn spelling(scalar: Scalar) -> (&'static str, &'static str) {
    TYPES.iter().find(|known| known.0 == scalar).map_or(("", scalar.name()), |&(_, code, name)| (code, name))
}
