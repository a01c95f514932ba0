//! The helpers, structs and constants that some code needs. Nothing else of a file is printed.

use std::collections::BTreeSet;

use okl_ir::analysis::{callees_first, direct_callees};
use okl_ir::source::Span;
use okl_ir::tree::{
    Body, Callee, Expr, ExprKind, FunctionId, Program, RecordId, Stmt, Storage, SubKernel, Type, TypeKind, VarId,
};
use rustc_hash::FxHashSet;

/// In each list, an item comes after those that it needs.
#[derive(Default)]
pub struct Uses {
    pub helpers: Vec<FunctionId>,
    pub records: Vec<RecordId>,
    pub statics: BTreeSet<VarId>,
    /// The identifiers that are left to the back end's compiler, which no name of ours may hide.
    pub foreign_words: FxHashSet<String>,
}

impl Uses {
    pub fn of_entries<'a>(program: &Program, entries: impl IntoIterator<Item = &'a SubKernel>) -> Self {
        let mut collector = Collector::new(program);
        for entry in entries {
            let mut variables: Vec<_> = entry.parameters().map(|capture| capture.variable).collect();
            variables.extend(&entry.shared);
            collector.root(&variables, &entry.body);
        }
        collector.finish()
    }

    pub fn of_function(program: &Program, parameters: &[VarId], body: &[Stmt]) -> Self {
        let mut collector = Collector::new(program);
        collector.root(parameters, body);
        collector.finish()
    }
}

struct Collector<'a> {
    program: &'a Program,
    uses: Uses,
    seen_helpers: FxHashSet<FunctionId>,
    seen_records: FxHashSet<RecordId>,
    /// Structs that are only pointed at so far. They are added last, since a pointer needs no definition.
    pointed_at: Vec<RecordId>,
}

impl<'a> Collector<'a> {
    fn new(program: &'a Program) -> Self {
        Self {
            program,
            uses: Uses::default(),
            seen_helpers: FxHashSet::default(),
            seen_records: FxHashSet::default(),
            pointed_at: Vec::new(),
        }
    }

    /// Adds a function that is printed whether or not anything calls it. `outer` are declared outside its body.
    fn root(&mut self, outer: &[VarId], body: &[Stmt]) {
        self.function(outer, body);
        let mut is_new = |helper| self.seen_helpers.insert(helper);
        self.uses.helpers.extend(callees_first(self.program, direct_callees(body), &mut is_new));
    }

    fn finish(mut self) -> Uses {
        let program = self.program;
        for helper in self.uses.helpers.clone() {
            self.ty(&program[helper].returns);
            self.function(&program[helper].parameters, program.body_of(helper));
        }
        while let Some(record) = self.pointed_at.pop() {
            self.record(record);
        }
        self.uses
    }

    fn function(&mut self, outer: &[VarId], body: &[Stmt]) {
        let program = self.program;
        for &variable in outer.iter().chain(&body.declarations()) {
            self.ty(&program[variable].ty);
        }
        body.walk_exprs(&mut |expr| {
            self.ty(&expr.ty);
            if let Some(variable) = expr.variable()
                && program[variable].storage == Storage::Static
            {
                self.uses.statics.insert(variable);
            }
            if let Some(text) = foreign_text(expr) {
                self.foreign(text);
            }
        });
    }

    fn ty(&mut self, ty: &Type) {
        match &ty.kind {
            TypeKind::Pointer(pointee) => match pointee.record() {
                Some(record) if self.seen_records.contains(&record) => {}
                Some(record) => self.pointed_at.push(record),
                None => self.ty(pointee),
            },
            TypeKind::Array(element, _) => self.ty(element),
            TypeKind::Record(record) => self.record(*record),
            TypeKind::Foreign(name) => self.foreign(name),
            TypeKind::Void | TypeKind::Scalar(_) | TypeKind::Unknown => {}
        }
    }

    fn record(&mut self, record: RecordId) {
        if !self.seen_records.insert(record) {
            return;
        }
        for field in &self.program[record].fields {
            self.ty(&field.ty);
        }
        self.uses.records.push(record);
    }

    fn foreign(&mut self, text: &str) {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        self.uses.foreign_words.extend(words.map(String::from));
    }
}

/// What the user wrote here for the back end's compiler. Our own uses of its built-ins have no span.
pub fn foreign_text(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        ExprKind::Foreign(text) | ExprKind::Call(Callee::Foreign(text) | Callee::ForeignMethod(text), _)
            if expr.span != Span::default() =>
        {
            Some(text)
        }
        _ => None,
    }
}
