//! Makes structs and unions, and places their fields.

use super::{Field, Layout, Name, Program, Record, RecordId, Type};
use crate::Scalar;
use crate::source::Span;

impl Record {
    pub fn new(name: Name, span: Span, is_union: bool) -> Self {
        Self {
            name,
            span,
            is_union,
            component: None,
            numeric: None,
            fields: Vec::new(),
            layout: None,
            is_defined: false,
            alignment: None,
        }
    }
}

impl Field {
    pub fn new(name: Option<Name>, ty: Type, span: Span) -> Self {
        Self { name, ty, span, offset: 0, bit_width: None, alignment: None }
    }
}

impl Program {
    pub fn define_record(&mut self, id: RecordId, mut fields: Vec<Field>) {
        if fields.is_empty() {
            // An empty struct has one byte in C++ and none in C.
            fields.push(Field::new(Some("unused".into()), Scalar::I8.into(), self[id].span));
        }
        let layout = self.lay_out(&self[id], &mut fields);
        let record = &mut self[id];
        record.fields = fields;
        record.layout = layout;
        record.is_defined = true;
    }

    /// Takes `const` off the fields of any struct in `ty`, so that a variable of that type can be assigned.
    pub fn make_assignable(&mut self, ty: &Type) {
        let Some(record) = ty.innermost().record() else { return };
        for position in 0..self[record].fields.len() {
            let field = self[record].fields[position].ty.mutable();
            self.make_assignable(&field);
            self[record].fields[position].ty = field;
        }
    }

    /// Whether a value of type `ty` is a pointer or has one among its parts.
    pub fn holds_pointer(&self, ty: &Type) -> bool {
        match ty.innermost().record() {
            Some(record) => self[record].fields.iter().any(|field| self.holds_pointer(&field.ty)),
            None => ty.innermost().is_pointer(),
        }
    }

    /// Places fields as the System V ABI does, which every target follows.
    fn lay_out(&self, record: &Record, fields: &mut [Field]) -> Option<Layout> {
        let mut end_bit = 0;
        let mut align = record.alignment.unwrap_or(1);
        for field in fields {
            let layout = self.layout(&field.ty)?;
            let field_align = layout.align.max(field.alignment.unwrap_or(1));
            let bits = field.bit_width.unwrap_or(8 * layout.size);
            let free_bit: u64 = if record.is_union { 0 } else { end_bit };
            let shares_unit = field.bit_width.is_some() && free_bit % (8 * layout.size) + bits <= 8 * layout.size;
            let first_bit = if shares_unit { free_bit } else { free_bit.next_multiple_of(8 * field_align) };
            field.offset = first_bit / 8;
            end_bit = end_bit.max(first_bit + bits).min(1 << 50);
            align = align.max(field_align);
        }
        Some(Layout { size: end_bit.div_ceil(8).next_multiple_of(align), align })
    }
}
