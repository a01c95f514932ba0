//! What stands at file scope before the entry points: structs, constants and helpers.

use okl_ir::tree::{Body, Expr, ExprKind, FunctionId, Record, RecordId, Space, Type, VarId};
use rustc_hash::FxHashSet;

use super::Printer;
use super::types::{aligned, with_spaces};
use super::uses::Uses;

/// The width at which the elements of a table move to a new line.
const TABLE_WIDTH: usize = 100;
/// The width beyond which each parameter of a function has a line of its own.
const PARAMETERS_WIDTH: usize = 80;
/// What tables may take of CUDA's 64 KiB of constant memory, which its compiler uses too.
const CONSTANT_BYTES: u64 = 48 << 10;

impl Printer<'_> {
    pub(super) fn declarations(&mut self, uses: &Uses) {
        let mut records = uses.records.clone();
        records.retain(|&record| (self.dialect.builtin_vector)(&self.program[record]).is_none());
        self.declare_records(&records);
        for &record in &records {
            if self.program[record].is_defined {
                self.define_record(record);
            }
        }
        let mut constant_bytes_left = CONSTANT_BYTES;
        for &variable in &uses.statics {
            self.constant(variable, &mut constant_bytes_left);
        }
        self.helpers(&uses.helpers);
    }

    /// Declares the structs whose names are needed apart from their definitions.
    fn declare_records(&mut self, records: &[RecordId]) {
        let needs_typedefs = self.dialect.syntax.has_c_structs;
        let fields = records.iter().flat_map(|&record| &self.program[record].fields);
        let pointed_at: FxHashSet<_> = fields.filter_map(|field| pointee_record(&field.ty)).collect();
        let mut declarations = Vec::new();
        for id in records {
            let record = &self.program[*id];
            let keyword = keyword(record);
            let name = &self.names.records[id];
            if needs_typedefs {
                declarations.push(format!("typedef {keyword} {name} {name};"));
            } else if pointed_at.contains(id) || !record.is_defined {
                declarations.push(format!("{keyword} {name};"));
            }
        }
        if !declarations.is_empty() {
            self.line("");
            self.line(&declarations.join("\n"));
        }
    }

    fn define_record(&mut self, id: RecordId) {
        let record = &self.program[id];
        self.line("");
        self.open(&format!("{}{} {}", keyword(record), aligned(record.alignment), self.names.records[&id]));
        for (position, field) in record.fields.iter().enumerate() {
            // Passes turn initialisers into assignments, which a `const` field would forbid.
            let ty = with_spaces(&field.ty.mutable(), &|space| space.or(Some(Space::Global)));
            let name = if field.bit_width == Some(0) { String::new() } else { self.names.field(record, position) };
            let mut declaration = self.declarator(&ty, &name);
            if let Some(bits) = field.bit_width {
                declaration += &format!(" : {bits}");
                if !self.target.features.bit_fields {
                    self.refuse(field.span, "bit-fields", "use shifts and masks");
                }
            }
            self.locate_declaration(&ty, field.span);
            self.line(&format!("{declaration}{};", aligned(field.alignment)));
        }
        self.close("};");
    }

    fn constant(&mut self, id: VarId, constant_bytes_left: &mut u64) {
        let variable = &self.program[id];
        let Some(value) = &variable.constant else { return };
        let size = self.program.layout(&variable.ty).map_or(u64::MAX, |layout| layout.size);
        let has_room = size <= *constant_bytes_left;
        if has_room {
            *constant_bytes_left -= size;
        }
        let (storage, ty) = (self.dialect.constant)(variable, has_room);
        let declarator = self.declarator(&ty, &self.names.variables[&id]);
        let declaration = format!("{storage} {declarator}{} =", aligned(variable.alignment));
        self.line("");
        match &value.kind {
            ExprKind::List(elements) if !elements.is_empty() => {
                self.open(&declaration);
                self.table_elements(elements);
                self.close("};");
            }
            _ => {
                let value = self.initializer(value);
                self.line(&format!("{declaration} {value};"));
            }
        }
    }

    /// Fills lines with the elements, but starts a new one for each row of a matrix.
    fn table_elements(&mut self, elements: &[Expr]) {
        let mut line = String::new();
        for element in elements {
            let text = self.initializer(element);
            let needs_new_line = element.ty.is_array() || line.len() + text.len() > TABLE_WIDTH;
            if needs_new_line && !line.is_empty() {
                self.line(line.trim_end());
                line.clear();
            }
            line.extend([&text, ", "]);
        }
        self.line(line.trim_end());
    }

    /// Each helper comes after those that it calls, so only recursion needs a prototype.
    fn helpers(&mut self, helpers: &[FunctionId]) {
        let mut declared = FxHashSet::default();
        for &helper in helpers {
            self.line("");
            self.program.body_of(helper).walk_exprs(&mut |call| {
                if let Some(callee) = call.called_helper()
                    && declared.insert(callee)
                {
                    if !self.target.features.recursion {
                        self.refuse(call.span, "recursion", "write it as a loop");
                    }
                    self.prototype(callee);
                }
            });
            declared.insert(helper);
            self.helper(helper);
        }
    }

    fn helper(&mut self, helper: FunctionId) {
        let Some(body) = &self.program[helper].body else { return self.prototype(helper) };
        let scope = self.names.enter_scope();
        let signature = self.signature(helper);
        self.open(&signature);
        self.function_body(body);
        self.close("}");
        self.names.leave_scope(scope);
    }

    fn prototype(&mut self, helper: FunctionId) {
        let scope = self.names.enter_scope();
        let signature = self.signature(helper);
        self.line(&format!("{signature};"));
        self.names.leave_scope(scope);
    }

    fn signature(&mut self, helper: FunctionId) -> String {
        let function = &self.program[helper];
        let syntax = &self.dialect.syntax;
        let qualifiers = if function.body.is_some() { syntax.helper_qualifiers } else { syntax.external_qualifiers };
        self.locate_declaration(&function.returns, function.span);
        let parameters: Vec<_> = function.parameters.iter().map(|&parameter| self.variable(parameter)).collect();
        let call = with_parameters(&self.names.helpers[&helper], &parameters);
        format!("{qualifiers} {}", self.declarator(&function.returns.unqualified(), &call))
    }
}

/// A function's name and its list of parameters.
pub fn with_parameters(name: &str, parameters: &[String]) -> String {
    let list = parameters.join(", ");
    if name.len() + list.len() <= PARAMETERS_WIDTH {
        format!("{name}({list})")
    } else {
        format!("{name}(\n    {})", parameters.join(",\n    "))
    }
}

fn keyword(record: &Record) -> &'static str {
    if record.is_union { "union" } else { "struct" }
}

/// The struct that `ty` points at, through any number of pointers and arrays.
fn pointee_record(ty: &Type) -> Option<RecordId> {
    let pointee = ty.innermost().pointee()?;
    pointee.innermost().record().or_else(|| pointee_record(pointee))
}
