//! The helpers, structs and tables that some code needs. Nothing else of a file is printed.

use std::collections::BTreeSet;

use okl_ir::source::Span;
use okl_ir::tree::{Body, Callee, Expr, ExprKind, FunctionId, Program, RecordId, Stmt, Storage, Type, TypeKind, VarId};
use rustc_hash::FxHashSet;

use crate::calls::collect_helpers;

/// Each list has an item after those that it needs.
#[derive(Default)]
pub struct Uses {
    pub helpers: Vec<FunctionId>,
    pub records: Vec<RecordId>,
    pub statics: BTreeSet<VarId>,
    /// The identifiers that are left to the back end's compiler, which no name of ours may hide.
    pub foreign_words: FxHashSet<String>,
    seen_records: FxHashSet<RecordId>,
    /// Structs that a field points at, which need not be complete by then.
    pointed_at: Vec<RecordId>,
}

impl Uses {
    /// `functions` gives the body of each, with the variables that are declared outside it.
    pub fn of<'a>(
        program: &Program,
        functions: impl Iterator<Item = (impl Iterator<Item = VarId>, &'a [Stmt])>,
    ) -> Self {
        let (mut uses, mut seen, mut helpers) = (Self::default(), FxHashSet::default(), Vec::new());
        for (parameters, body) in functions {
            uses.function(program, parameters, body);
            collect_helpers(program, body, &mut seen, &mut helpers);
        }
        for &helper in &helpers {
            uses.ty(program, &program[helper].returns);
            uses.function(program, program[helper].parameters.iter().copied(), program.body_of(helper));
        }
        while let Some(record) = uses.pointed_at.pop() {
            uses.record(program, record);
        }
        Self { helpers, ..uses }
    }

    fn function(&mut self, program: &Program, parameters: impl Iterator<Item = VarId>, body: &[Stmt]) {
        parameters.chain(body.declarations()).for_each(|variable| self.ty(program, &program[variable].ty));
        body.walk_exprs(&mut |expr| {
            self.ty(program, &expr.ty);
            self.statics.extend(expr.variable().filter(|&variable| program[variable].storage == Storage::Static));
            if let Some(text) = foreign_text(expr) {
                self.foreign(text);
            }
        });
    }

    fn ty(&mut self, program: &Program, ty: &Type) {
        match &ty.kind {
            TypeKind::Pointer(pointee) if pointee.record().is_some() => {
                self.pointed_at.extend(pointee.record().filter(|record| !self.seen_records.contains(record)));
            }
            TypeKind::Pointer(inner) | TypeKind::Array(inner, _) => self.ty(program, inner),
            TypeKind::Record(record) => self.record(program, *record),
            TypeKind::Foreign(name) => self.foreign(name),
            _ => {}
        }
    }

    fn record(&mut self, program: &Program, record: RecordId) {
        if self.seen_records.insert(record) {
            program[record].fields.iter().for_each(|field| self.ty(program, &field.ty));
            self.records.push(record);
        }
    }

    fn foreign(&mut self, text: &str) {
        self.foreign_words
            .extend(text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').map(String::from));
    }
}

/// What the user wrote here for the back end's compiler. Our own uses of its built-ins have no span.
pub fn foreign_text(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        ExprKind::Foreign(text) | ExprKind::Call(Callee::Foreign(text), _) if expr.span != Span::default() => {
            Some(text)
        }
        _ => None,
    }
}
