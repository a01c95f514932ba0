//! Names the element that a pointer points at, and the bounds of its array.

use crate::DebugInfo;
use crate::debug_info::{MemoryKind, Variable};
use crate::run::{Object, Occurrence, Pointee};

impl DebugInfo {
    pub(super) fn accessed_variable(&self, access: &Occurrence) -> Option<&Variable> {
        self.variable_of(access.pointee?.object)
    }

    fn variable_of(&self, object: Object) -> Option<&Variable> {
        Some(&self.variables[object.variable?])
    }

    /// What was accessed, as in `tile[0][4]`, with its backquotes.
    pub(super) fn element(&self, access: &Occurrence) -> String {
        let (Some(Pointee { object, offset }), Some(variable)) = (access.pointee, self.accessed_variable(access))
        else {
            return "the memory behind a stored pointer".into();
        };
        let name = &variable.name;
        if !object.is_row || object.holds(offset, 1) {
            return format!("`{name}{}`", subscripts(&variable.strides, offset - object.origin));
        }
        // Outside its row, the element is named by that row and an index that is too large or too small for it.
        let row_offset = -object.origin;
        match row_depth(variable, object) {
            Some(depth) => {
                let (to_row, within_row) = variable.strides.split_at(depth);
                format!("`{name}{}{}`", subscripts(to_row, row_offset), subscripts(within_row, offset))
            }
            None => format!("this element of an array in `{name}{}`", subscripts(&variable.strides, row_offset)),
        }
    }

    /// Says how far the object reaches that an access of `bytes` bytes has left, and what to do.
    pub(super) fn describe_bounds(&self, pointee: Pointee, bytes: usize) -> String {
        let Pointee { object, offset } = pointee;
        let Some(variable) = self.variable_of(object) else { return format!("that memory has {} bytes", object.bytes) };
        let all_strides = variable.strides.len();
        let depth = if object.is_row { row_depth(variable, object).unwrap_or(all_strides) } else { 0 };
        let name = format!("{}{}", variable.name, subscripts(&variable.strides[..depth], -object.origin));
        let Some(&stride) = variable.strides.get(depth) else {
            // The variable's type does not describe this array, so its elements are taken to be like the access.
            let array = if object.is_row { format!("the array in `{name}`") } else { format!("`{name}`") };
            let index = offset.div_euclid(bytes as isize);
            return format!("{array} has room for {} elements, and the index is {index}", object.bytes / bytes);
        };
        let advice = if object.holds(offset, 1) {
            format!("this access of {bytes} bytes runs past the end")
        } else if object.is_row {
            "each index must stay within its own dimension".into()
        } else if variable.kind == MemoryKind::Global && offset > 0 {
            "guard the access, or pass a longer array".into()
        } else {
            "guard the access, or correct the index".into()
        };
        format!("{}; {advice}", describe_indices(&name, object, stride as isize))
    }
}

/// Says which indices an array has.
fn describe_indices(name: &str, array: Object, stride: isize) -> String {
    let origin = if array.is_row { 0 } else { array.origin };
    let first = -(origin / stride);
    let end = (array.bytes as isize - origin).div_euclid(stride);
    match (first, end) {
        _ if first >= end => format!("`{name}` has no elements"),
        (0, 1) => format!("`{name}` has 1 element"),
        (0, _) => format!("`{name}` has {end} elements"),
        _ => format!("host code has moved `{name}`, so its indices run from {first} to {}", end - 1),
    }
}

/// How many subscripts lead from a variable to one of its rows. It is `None` for an array inside a struct.
fn row_depth(variable: &Variable, row: Object) -> Option<usize> {
    let depth = variable.strides.iter().position(|&stride| stride == row.bytes)? + 1;
    (depth < variable.strides.len()).then_some(depth)
}

/// The subscripts of the byte at `offset`, one for each stride, as in `[0][4]`.
fn subscripts(strides: &[usize], mut offset: isize) -> String {
    let mut text = String::new();
    for &stride in strides {
        text += &format!("[{}]", offset.div_euclid(stride as isize));
        offset = offset.rem_euclid(stride as isize);
    }
    text
}
