//! Types, structs, tables and helpers.

use okl_ir::Scalar;
use okl_ir::tree::{Body, Expr, ExprKind, FunctionId, Record, RecordId, Space, Type, TypeKind, VarId};
use rustc_hash::FxHashSet;

use super::Printer;
use super::names::builtin_vector;
use super::uses::Uses;
use crate::Target;
use crate::calls::called_helper;

const LINE_WIDTH: usize = 100;
/// What tables may take of CUDA's 64 KiB of constant memory, which its compiler uses too.
const CONSTANT_BYTES: u64 = 48 << 10;

impl Printer<'_> {
    pub(super) fn declarations(&mut self, uses: &Uses) {
        let is_ours = |record: &RecordId| builtin_vector(&self.program[*record], self.target).is_none();
        let records: Vec<_> = uses.records.iter().copied().filter(is_ours).collect();
        self.records(&records);
        let mut room = CONSTANT_BYTES;
        uses.statics.iter().for_each(|&variable| self.table(variable, &mut room));
        let mut declared = FxHashSet::default();
        for &helper in &uses.helpers {
            self.line("");
            self.program.body_of(helper).walk_exprs(&mut |call| {
                if let Some(callee) = called_helper(call).filter(|&callee| declared.insert(callee)) {
                    self.prototype(callee, call);
                }
            });
            declared.insert(helper);
            let scope = self.names.scope();
            let header = self.helper_header(helper);
            if let Some(body) = &self.program[helper].body {
                self.open(&header);
                self.function_body(body);
                self.close("}");
            } else {
                self.line(&format!("{header};"));
            }
            self.names.leave(scope);
        }
    }

    /// Whether a 64-bit integer is a `long long`, as the built-ins of CUDA and HIP want.
    pub(super) fn has_long_long(&self) -> bool {
        matches!(self.target, Target::Cuda | Target::Hip)
    }

    pub(super) fn scalar_name(&self, scalar: Scalar) -> &'static str {
        match scalar {
            Scalar::I64 if self.has_long_long() => "long long",
            Scalar::U64 if self.has_long_long() => "unsigned long long",
            _ => scalar.name(),
        }
    }

    pub(super) fn type_name(&self, ty: &Type) -> String {
        self.declarator(ty, "")
    }

    pub(super) fn declarator(&self, ty: &Type, name: &str) -> String {
        let plain = (self.target != Target::OpenCl).then(|| with_spaces(ty, &|_| None));
        plain.as_ref().unwrap_or(ty).declare(name, &mut |base| match &base.kind {
            TypeKind::Scalar(scalar) => self.scalar_name(*scalar).into(),
            TypeKind::Record(record) => self.names.records[record].to_string(),
            TypeKind::Foreign(name) => name.to_string(),
            TypeKind::Void => "void".into(),
            _ => if self.target == Target::OpenCl { "__auto_type" } else { "auto" }.into(),
        })
    }

    /// Names `variable` in the current scope, and gives its declaration.
    pub(super) fn variable(&mut self, variable: VarId) -> String {
        let name = self.names.declare(self.program, variable);
        self.declarator(&self.program[variable].ty, &name) + &aligned(self.program[variable].alignment)
    }

    pub(super) fn with_parameters(&self, name: &str, parameters: &[String]) -> String {
        let list = parameters.join(", ");
        if name.len() + list.len() <= LINE_WIDTH - 20 {
            format!("{name}({list})")
        } else {
            format!("{name}(\n    {})", parameters.join(",\n    "))
        }
    }

    fn records(&mut self, records: &[RecordId]) {
        let pointed_at =
            |record: &RecordId| self.program[*record].fields.iter().filter_map(|field| pointee_record(&field.ty));
        let pointed_at: FxHashSet<_> = records.iter().flat_map(pointed_at).collect();
        let needs_name = |record: &RecordId| {
            self.target == Target::OpenCl || pointed_at.contains(record) || !self.program[*record].is_defined
        };
        let named: Vec<_> = records.iter().copied().filter(needs_name).collect();
        if !named.is_empty() {
            self.line("");
        }
        for record in named {
            let (keyword, name) = (keyword(&self.program[record]), &self.names.records[&record]);
            self.line(&if self.target == Target::OpenCl {
                format!("typedef {keyword} {name} {name};")
            } else {
                format!("{keyword} {name};")
            });
        }
        let program = self.program;
        records.iter().filter(|&&record| program[record].is_defined).for_each(|&record| self.record(record));
    }

    fn record(&mut self, id: RecordId) {
        let record = &self.program[id];
        self.line("");
        self.open(&format!("{}{} {}", keyword(record), aligned(record.alignment), self.names.records[&id]));
        for (position, field) in record.fields.iter().enumerate() {
            if field.bit_width.is_some() && self.target == Target::OpenCl {
                self.refuse(field.span, "bit-fields", "use shifts and masks");
            }
            let name = if field.bit_width == Some(0) { String::new() } else { self.names.field(record, position) };
            let width = field.bit_width.map(|bits| format!(" : {bits}")).unwrap_or_default();
            // Passes turn initialisers into assignments, which a `const` field would forbid.
            let ty = with_spaces(&field.ty.mutable(), &|space| space.or(Some(Space::Global)));
            self.line(&format!("{}{width}{};", self.declarator(&ty, &name), aligned(field.alignment)));
        }
        self.close("};");
    }

    fn table(&mut self, id: VarId, room: &mut u64) {
        let variable = &self.program[id];
        let Some(value) = &variable.constant else { return };
        let left = self.program.layout(&variable.ty).and_then(|layout| room.checked_sub(layout.size));
        *room = left.unwrap_or(*room);
        let storage = match self.target {
            Target::OpenCl => "__constant",
            Target::Cuda | Target::Hip if !variable.ty.is_aggregate() && !variable.address_taken => "static",
            Target::Cuda | Target::Hip if left.is_some() => "static __constant__",
            Target::Cuda | Target::Hip => "static __device__",
            _ => "static",
        };
        let ty = match self.target {
            Target::OpenCl => with_spaces(&variable.ty, &|_| Some(Space::Constant)).mutable(),
            _ => variable.ty.clone(),
        };
        let storage =
            if self.target == Target::OpenCl && ty.innermost().is_pointer() { "static __constant" } else { storage };
        let declaration =
            format!("{storage} {}{} =", self.declarator(&ty, &self.names.variables[&id]), aligned(variable.alignment));
        self.line("");
        match &value.kind {
            ExprKind::List(rows) if !rows.is_empty() => {
                self.open(&declaration);
                self.rows(rows);
                self.close("};");
            }
            _ => {
                let value = self.initializer(value);
                self.line(&format!("{declaration} {value};"));
            }
        }
    }

    fn rows(&mut self, rows: &[Expr]) {
        let mut line = String::new();
        for row in rows {
            let text = self.initializer(row);
            if !line.is_empty() && (row.ty.is_array() || line.len() + text.len() > LINE_WIDTH) {
                self.line(std::mem::take(&mut line).trim_end());
            }
            line.extend([&text, ", "]);
        }
        self.line(line.trim_end());
    }

    /// Helpers come after those that they call, so only a recursive one needs this.
    fn prototype(&mut self, helper: FunctionId, call: &Expr) {
        if matches!(self.target, Target::OpenCl | Target::Sycl) {
            self.refuse(call.span, "recursion", "write it as a loop");
        }
        let scope = self.names.scope();
        let header = self.helper_header(helper);
        self.line(&format!("{header};"));
        self.names.leave(scope);
    }

    fn helper_header(&mut self, helper: FunctionId) -> String {
        let function = &self.program[helper];
        let parameters: Vec<_> = function.parameters.iter().map(|&parameter| self.variable(parameter)).collect();
        let call = self.with_parameters(&self.names.helpers[&helper], &parameters);
        let qualifiers = match self.target {
            _ if function.body.is_some() => self.helper_qualifiers(),
            Target::Serial | Target::OpenMp => "extern \"C\"",
            Target::Cuda | Target::Hip => "extern \"C\" __device__",
            Target::OpenCl => "extern",
            Target::Sycl => "extern \"C\" SYCL_EXTERNAL",
        };
        format!("{qualifiers} {}", self.declarator(&function.returns.unqualified(), &call))
    }
}

fn keyword(record: &Record) -> &'static str {
    if record.is_union { "union" } else { "struct" }
}

pub(super) fn aligned(alignment: Option<u64>) -> String {
    alignment.map(|bytes| format!(" __attribute__((aligned({bytes})))")).unwrap_or_default()
}

fn pointee_record(ty: &Type) -> Option<RecordId> {
    let pointee = ty.innermost().pointee()?;
    pointee.innermost().record().or_else(|| pointee_record(pointee))
}

/// `ty` with the space of each of its pointers changed.
pub(super) fn with_spaces(ty: &Type, change: &dyn Fn(Option<Space>) -> Option<Space>) -> Type {
    match &ty.kind {
        TypeKind::Pointer(pointee) => {
            Type { qualifiers: ty.qualifiers, space: change(ty.space), ..with_spaces(pointee, change).pointer() }
        }
        TypeKind::Array(element, length) => TypeKind::Array(with_spaces(element, change).into(), *length).into(),
        _ => ty.clone(),
    }
}
