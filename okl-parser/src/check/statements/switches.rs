//! `switch` and its labels.
//!
//! A label may be a constant of a system header, whose value is not known here. Such a `switch` first finds the number
//! of the matching label by comparisons, so that every label of the checked tree is a literal:
//!
//! ```c
//! switch (code) {          const int value = code;
//!   case EDOM: ...         int label = 0;
//!   case 0: ...            if (value == EDOM) label = 1;
//! }                        if (value == 0) label = 2;
//!                          switch (label) { case 1: ... case 2: ... }
//! ```

use okl_ir::Scalar;
use okl_ir::constant::Constant;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, Stmt, StmtKind, Type};
use rustc_hash::FxHashMap;

use crate::check::{Checked, Checker};
use crate::syntax;

/// A `switch` whose body is being checked.
pub(crate) struct Switch {
    /// The type in which its value is compared with its labels.
    scalar: Scalar,
    /// The place of each label so far, by the bits of its value. The key of `default` is `None`.
    labels: FxHashMap<Option<u64>, Span>,
    has_foreign_label: bool,
}

impl<'a> Checker<'a> {
    pub(super) fn switch(&mut self, value: &'a syntax::Expr, body: &'a syntax::Stmt) -> StmtKind {
        let value = self.integer(value, "the value of a `switch`").unwrap_or(Expr::int(0));
        let value = if value.ty.is_opaque() { value.cast(Scalar::I64) } else { value };
        let scalar = value.ty.scalar().unwrap_or(Scalar::I32).promoted();
        let value = value.convert(scalar);

        self.context.switches.push(Switch { scalar, labels: FxHashMap::default(), has_foreign_label: false });
        let body = self.body(body);
        match self.context.switches.pop() {
            Some(switch) if switch.has_foreign_label => self.switch_by_comparisons(value, body),
            _ => StmtKind::Switch(value, body),
        }
    }

    /// Checks `case value:`, or `default:` if there is no value.
    pub(super) fn case(&mut self, value: Option<&'a syntax::Expr>, span: Span) -> Checked<StmtKind> {
        let mut number = None;
        let mut foreign = None;
        if let Some(written) = value {
            let value = self.expr(written)?.at(written.span);
            if self.is_foreign_constant(&value) {
                foreign = Some(value);
            } else {
                number = Some(self.integer_value(&value, "a `case`")?);
            }
        }
        let Some(switch) = self.context.switches.last_mut() else {
            return Err(self.error(span, "there is no `switch` around this label"));
        };
        if let Some(foreign) = foreign {
            switch.has_foreign_label = true;
            return Ok(StmtKind::Case(Some(foreign.cast(switch.scalar))));
        }

        let constant = number.map(|number| Constant::from_integer(switch.scalar, number));
        if let Some(first) = switch.labels.insert(constant.map(|constant| constant.bits), span) {
            return Err(self.report(Diagnostic::error(span, "this case appears twice").related(first, "first here")));
        }
        Ok(StmtKind::Case(constant.map(Expr::from)))
    }

    fn switch_by_comparisons(&mut self, value: Expr, mut body: Vec<Stmt>) -> StmtKind {
        let span = value.span;
        let mut labels = Vec::new();
        number_labels(&mut body, &mut labels);

        let saved = self.program.local("value", value.ty.constant(), span);
        let chosen = self.program.local("label", Type::from(Scalar::I32), span);
        let mut statements =
            vec![Stmt::declare(saved, Some(value), span), Stmt::declare(chosen, Some(Expr::int(0)), span)];
        for (number, mut label) in (1..).zip(labels) {
            // A label may name a constant that is declared within the body, and so is not in scope before it.
            label.rewrite(&mut |part| {
                if let Some(constant) = self.program.fold(part) {
                    *part = Expr::from(constant).at(part.span);
                }
            });
            let label_span = if label.span == Span::default() { span } else { label.span };
            let matches = self.program.use_of(saved).at(label_span).binary(BinaryOp::Eq, label);
            let choice = self.program.use_of(chosen).assign(Expr::int(number));
            statements.push(Stmt::when(matches, vec![choice.into_stmt()], label_span));
        }
        statements.push(Stmt::new(StmtKind::Switch(self.program.use_of(chosen), body), span));
        StmtKind::Block(statements)
    }
}

/// Replaces the values of a switch's labels with 1, 2 and so on, and appends the old values to `labels`.
fn number_labels(body: &mut [Stmt], labels: &mut Vec<Expr>) {
    for stmt in body {
        match &mut stmt.kind {
            StmtKind::Case(Some(value)) => {
                let number = Expr::int(labels.len() as i128 + 1);
                labels.push(std::mem::replace(value, number));
            }
            // The labels of a nested switch are its own.
            StmtKind::Switch(..) => {}
            _ => {
                for inner in stmt.bodies_mut() {
                    number_labels(inner, labels);
                }
            }
        }
    }
}
