//! What the sanitizer needs to know of a type's layout.

use std::ops::Range;

use okl_ir::Scalar;
use okl_ir::query::byte_size;
use okl_ir::tree::{Program, Type, TypeKind};
use okl_sanitizer::debug_info::Contents;

/// A larger struct is copied as if all of it were initialised.
const MAX_DESCRIBED_BYTES: usize = 1 << 16;

/// For an array or a pointer: the size of an element, then that of an element of the element, and so on.
pub fn strides(program: &Program, ty: &Type) -> Vec<usize> {
    let mut strides = Vec::new();
    let mut whole = ty;
    while let Some(element) = whole.element() {
        strides.push(size(program, element).max(1));
        if !element.is_array() {
            break;
        }
        whole = element;
    }
    strides
}

/// Which bytes of a value of this type count, and the offsets of the pointers within it.
pub fn contents(program: &Program, ty: &Type) -> (Contents, Vec<usize>) {
    let mut parts = Parts::default();
    if size(program, ty) <= MAX_DESCRIBED_BYTES {
        parts.add(program, ty, 0);
    }
    let contents = if ty.is_aggregate() || ty.is_opaque() { Contents::Fields(parts.fields) } else { Contents::Scalar };
    (contents, parts.pointers)
}

#[derive(Default)]
struct Parts {
    /// The bytes that are not padding, with neighbours joined.
    fields: Vec<Range<usize>>,
    pointers: Vec<usize>,
}

impl Parts {
    /// Adds a value of type `ty` that lies at the offset `start`.
    fn add(&mut self, program: &Program, ty: &Type, start: usize) {
        let end = start + size(program, ty);
        if start == end {
            return;
        }
        match &ty.kind {
            TypeKind::Array(element, _) => {
                for element_start in (start..end).step_by(size(program, element)) {
                    self.add(program, element, element_start);
                }
            }
            // Whichever member is in use covers the smallest one, and need not be a pointer if that is.
            TypeKind::Record(record) if program[*record].is_union => {
                if let Some(smallest) = program[*record].fields.iter().min_by_key(|field| size(program, &field.ty)) {
                    let known_pointers = self.pointers.len();
                    self.add(program, &smallest.ty, start);
                    self.pointers.truncate(known_pointers);
                }
            }
            TypeKind::Record(record) => {
                for field in &program[*record].fields {
                    let field_start = start + field.offset as usize;
                    match field.bit_width {
                        None => self.add(program, &field.ty, field_start),
                        Some(0) => {}
                        Some(_) => self.add(program, &Scalar::U8.into(), field_start),
                    }
                }
            }
            _ => {
                if ty.is_pointer() {
                    self.pointers.push(start);
                }
                match self.fields.last_mut() {
                    Some(last) if last.end >= start => last.end = end,
                    _ => self.fields.push(start..end),
                }
            }
        }
    }
}

fn size(program: &Program, ty: &Type) -> usize {
    byte_size(program, ty) as usize
}
