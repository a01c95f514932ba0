//! Where the numbers of a type lie in its bytes, and whether two types agree on that.

use serde::{Deserialize, Serialize};

use crate::Scalar;

/// Where the numbers of a type lie in its bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Layout {
    /// One number.
    Number(Scalar),
    /// Elements with no gap between them.
    Array {
        /// The layout of each.
        element: Box<Layout>,
        /// How many there are.
        len: usize,
    },
    /// A struct, or a vector such as `float4`.
    Struct {
        /// In bytes, with any padding.
        size: usize,
        /// Bit-fields are left out.
        fields: Vec<Field>,
    },
    /// Bytes that may hold anything, such as a union or a pointer.
    Opaque {
        /// How many there are.
        size: usize,
    },
}

/// One field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Field {
    /// It is empty for an anonymous struct or union.
    pub name: String,
    /// In bytes, from the start of the struct.
    pub offset: usize,
    /// What it holds.
    pub layout: Layout,
}

impl Field {
    /// A field that starts `offset` bytes into its struct.
    pub fn new(name: impl Into<String>, offset: usize, layout: Layout) -> Self {
        Self { name: name.into(), offset, layout }
    }
}

impl Layout {
    /// The size of the type in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Number(scalar) => scalar.size(),
            Self::Array { element, len } => element.size().saturating_mul(*len),
            Self::Struct { size, .. } | Self::Opaque { size } => *size,
        }
    }

    /// Checks that data laid out as `given` can be read as `self`, or says which field is the first to differ.
    ///
    /// The sizes must be equal, and wherever `self` has a number, `given` must have one of the same type; `unsigned
    /// char` also stands for `char` and `bool`. Fields may be named and grouped differently, and `given` may have
    /// fields where `self` has padding. But a field that both name alike, ignoring case and `_`, must be in one place.
    pub fn check(&self, given: &Self) -> Result<(), String> {
        if self.size() != given.size() {
            return Err(format!("it has {} bytes, not {}", given.size(), self.size()));
        }
        compare(self, given, 0).map_err(|Mismatch { path, problem }| match path.trim_start_matches('.') {
            "" => format!("it {problem}"),
            path => format!("`{path}` {problem}"),
        })
    }

    /// The field or element that holds all the `size` bytes from `offset` on, and their offset within it.
    fn part_holding(&self, offset: usize, size: usize) -> Option<(&Self, usize)> {
        let holds = |start: usize, part: &Self| start <= offset && offset - start + size <= part.size();
        match self {
            Self::Array { element, .. } => {
                let within = offset.checked_rem(element.size())?;
                holds(offset - within, element).then_some((element, within))
            }
            Self::Struct { fields, .. } => {
                let field = fields.iter().find(|field| holds(field.offset, &field.layout))?;
                Some((&field.layout, offset - field.offset))
            }
            Self::Number(_) | Self::Opaque { .. } => None,
        }
    }
}

/// The first place where two layouts differ.
struct Mismatch {
    /// As in `.corners[2].x`.
    path: String,
    problem: String,
}

impl Mismatch {
    fn new(problem: String) -> Self {
        Self { path: String::new(), problem }
    }

    fn in_field(mut self, name: &str) -> Self {
        if !name.is_empty() {
            self.path.insert_str(0, &format!(".{name}"));
        }
        self
    }

    fn in_element(mut self, index: usize) -> Self {
        self.path.insert_str(0, &format!("[{index}]"));
        self
    }
}

/// Compares `wanted` with the bytes of `given` from `offset` on. It allocates only if they differ.
fn compare(wanted: &Layout, mut given: &Layout, mut offset: usize) -> Result<(), Mismatch> {
    while let Some(part) = given.part_holding(offset, wanted.size()) {
        (given, offset) = part;
    }
    match (wanted, given) {
        (Layout::Opaque { .. }, _) | (_, Layout::Opaque { .. }) => Ok(()),
        (Layout::Number(wanted), Layout::Number(given)) if offset == 0 && wanted.is_stored_as(*given) => Ok(()),
        (Layout::Number(wanted), Layout::Number(given)) => {
            Err(Mismatch::new(format!("is `{wanted}` in the kernel, but the data has `{given}` there")))
        }
        (Layout::Number(wanted), _) => {
            Err(Mismatch::new(format!("is `{wanted}` in the kernel, but the data has no such number there")))
        }
        // Arrays that keep step need only one element compared.
        (Layout::Array { element, .. }, Layout::Array { element: other, .. })
            if element.size() == other.size() && offset.is_multiple_of(other.size()) =>
        {
            compare(element, other, 0).map_err(|mismatch| mismatch.in_element(0))
        }
        (Layout::Array { element, len }, _) => {
            for index in 0..*len {
                compare(element, given, offset + index * element.size())
                    .map_err(|mismatch| mismatch.in_element(index))?;
            }
            Ok(())
        }
        (Layout::Struct { size, fields }, _) => {
            if let Layout::Struct { size: given_size, fields: given_fields } = given
                && given_size == size
            {
                compare_names(fields, given_fields)?;
            }
            for field in fields {
                compare(&field.layout, given, offset + field.offset)
                    .map_err(|mismatch| mismatch.in_field(&field.name))?;
            }
            Ok(())
        }
    }
}

/// Finds two fields of one type that have changed places, which their types cannot show.
fn compare_names(wanted: &[Field], given: &[Field]) -> Result<(), Mismatch> {
    for field in wanted.iter().filter(|field| !field.name.is_empty()) {
        let namesakes = || given.iter().filter(|other| is_same_name(&field.name, &other.name));
        if namesakes().any(|other| other.offset == field.offset) {
            continue;
        }
        if let Some(moved) = namesakes().next() {
            let problem =
                format!("is at byte {} in the kernel, but at byte {} in the data", field.offset, moved.offset);
            return Err(Mismatch::new(problem).in_field(&field.name));
        }
    }
    Ok(())
}

/// `timeStep` in C is `time_step` in Rust.
fn is_same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|&letter| letter != b'_').map(|letter| letter.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}
