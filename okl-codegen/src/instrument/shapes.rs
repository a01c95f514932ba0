//! What the watcher needs to know of a type.

use std::ops::Range;

use okl_ir::query::byte_size;
use okl_ir::tree::{Program, Type, TypeKind};

use okl_sanitizer::legend::Contents;

/// A larger struct is copied as if all of it were known.
const MAX_DESCRIBED_BYTES: usize = 1 << 16;

fn size(program: &Program, ty: &Type) -> usize {
    byte_size(program, ty) as usize
}

/// The size of an element of an array, of an element of that, and so on. `is_followed` counts a pointer as an array.
pub fn strides(program: &Program, ty: &Type, is_followed: bool) -> Vec<usize> {
    let first = ty.element().filter(|_| is_followed || ty.is_array());
    let elements = std::iter::successors(first, |element| element.element().filter(|_| element.is_array()));
    elements.map(|element| size(program, element).max(1)).collect()
}

/// Also gives the offsets of the pointers within it.
pub fn contents(program: &Program, ty: &Type) -> (Contents, Vec<usize>) {
    let (mut fields, mut pointers) = (Vec::new(), Vec::new());
    if size(program, ty) <= MAX_DESCRIBED_BYTES {
        collect(program, ty, 0, &mut fields, &mut pointers);
    }
    (if ty.is_aggregate() || ty.is_opaque() { Contents::Fields(fields) } else { Contents::Scalar }, pointers)
}

fn collect(program: &Program, ty: &Type, start: usize, fields: &mut Vec<Range<usize>>, pointers: &mut Vec<usize>) {
    let end = start + size(program, ty);
    match &ty.kind {
        _ if start == end => {}
        TypeKind::Array(element, _) => {
            (start..end).step_by(size(program, element)).for_each(|at| collect(program, element, at, fields, pointers));
        }
        // Whichever member is in use covers the smallest one.
        TypeKind::Record(record) if program[*record].is_union => {
            let smallest = program[*record].fields.iter().min_by_key(|field| size(program, &field.ty));
            smallest.into_iter().for_each(|field| collect(program, &field.ty, start, fields, &mut Vec::new()));
        }
        TypeKind::Record(record) => {
            for field in program[*record].fields.iter().filter(|field| field.bit_width != Some(0)) {
                let ty = if field.bit_width.is_some() { &okl_ir::Scalar::U8.into() } else { &field.ty };
                collect(program, ty, start + field.offset as usize, fields, pointers);
            }
        }
        _ => {
            pointers.extend(ty.is_pointer().then_some(start));
            match fields.last_mut() {
                Some(last) if last.end >= start => last.end = end,
                _ => fields.push(start..end),
            }
        }
    }
}
