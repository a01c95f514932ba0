//! Describes a parameter's type field by field, so that a launch can compare it with the host's type.

use okl_ir::query::byte_size;
use okl_ir::tree::{Program, Record, Type, TypeKind};
use okl_plan::{Field, Layout};

/// A description is stored with each kernel, and structs of structs can double its size at each level. Whatever lies
/// beyond these limits is described as opaque bytes.
const MAX_FIELDS: usize = 1024;
const MAX_DEPTH: usize = 16;

pub fn layout_of(program: &Program, ty: &Type) -> Layout {
    Describer { program, fields_left: MAX_FIELDS }.layout(ty, 0)
}

struct Describer<'a> {
    program: &'a Program,
    fields_left: usize,
}

impl Describer<'_> {
    fn layout(&mut self, ty: &Type, depth: usize) -> Layout {
        let size = byte_size(self.program, ty) as usize;
        if depth > MAX_DEPTH {
            return Layout::Opaque { size };
        }
        match &ty.kind {
            TypeKind::Scalar(scalar) => Layout::Number(*scalar),
            TypeKind::Array(element, Some(len)) => {
                Layout::Array { element: Box::new(self.layout(element, depth + 1)), len: *len as usize }
            }
            TypeKind::Record(_) if let Some(scalar) = self.program.short_float(ty) => Layout::Number(scalar),
            TypeKind::Record(record) => self.record(&self.program[*record], size, depth),
            _ => Layout::Opaque { size },
        }
    }

    fn record(&mut self, record: &Record, size: usize, depth: usize) -> Layout {
        if record.is_union || record.fields.len() > self.fields_left {
            return Layout::Opaque { size };
        }
        self.fields_left -= record.fields.len();
        let mut fields = Vec::new();
        for field in record.fields.iter().filter(|field| field.bit_width.is_none()) {
            let name = field.name.as_deref().unwrap_or_default();
            fields.push(Field::new(name, field.offset as usize, self.layout(&field.ty, depth + 1)));
        }
        Layout::Struct { size, fields }
    }
}
