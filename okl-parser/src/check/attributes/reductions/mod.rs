//! `@reduction(OP, place)`: makes the loop update a partial result, which is combined into the place after it.
//!
//! [`Reduction`] shows the form. The loop may do nothing with the place but update it by `OP`.

mod places;
mod updates;

use std::rc::Rc;

use okl_ir::Scalar;
use okl_ir::constant::Constant;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Body, Combiner, Expr, ExprKind, Parallel, Reduction, Stmt, StmtKind, Storage, Type, VarId};
use rustc_hash::FxHashMap;

use self::places::Place;
use self::updates::Updates;
use crate::check::attributes::Attributes;
use crate::check::calls::traits::limit;
use crate::check::{Checked, Checker};
use crate::syntax::{self, Attribute, AttributeArgument};

/// A place that a loop reduces into.
#[derive(Clone)]
pub(crate) struct Reduced {
    /// It is never a helper, whatever the type of the place.
    operation: Combiner,
    target: Expr,
    place: Place,
    /// The attribute that asks for it.
    span: Span,
}

impl<'a> Checker<'a> {
    /// Checks the `@reduction` attributes of a parallel loop. One that has errors is left out.
    pub(super) fn declared_reductions(&mut self, attributes: &Attributes<'a>) -> Vec<Reduced> {
        let given = attributes.0.iter().filter(|attribute| &*attribute.name.name == "reduction");
        given.filter_map(|attribute| self.reduced(attribute).ok()).collect()
    }

    fn reduced(&mut self, attribute: &'a Attribute) -> Checked<Reduced> {
        let span = attribute.span;
        let (operation, written) = match &attribute.arguments[..] {
            [first, AttributeArgument::Value(place)] if let Some(operation) = operation_of(first) => (operation, place),
            _ => {
                let error = Diagnostic::error(span, "`@reduction` takes an operator and a place");
                let help = "write it like `@reduction(+, sum)`, with `+`, `*`, `min`, `max`, `&`, `|` or `^`";
                return Err(self.report(error.help(help)));
            }
        };
        let target = self.expr(written)?;
        let target = self.writable(target)?;
        let place = Place::of(&self.program, &target).filter(|_| self.program.assume_pure(&target));
        let Some(place) = place.filter(|place| self.program[place.variable].storage != Storage::Exclusive) else {
            let message = "a reduction's place is a variable that is not `@exclusive`, an element or a member";
            return Err(self.error(target.span, message));
        };
        if self.program.bit_width(&target).is_some() || self.identity(operation, &target.ty).is_none() {
            let mut error = Diagnostic::error(span, format!("cannot reduce {} this way", self.describe(&target.ty)));
            if self.program.short_float(&target.ty).is_some() {
                error = error.help("reduce into a `float`, and store that");
            }
            return Err(self.report(error));
        }
        Ok(Reduced { operation, target, place, span })
    }

    /// Whether some loop of the current function reduces into `target`.
    pub fn is_reduced(&self, target: &Expr) -> bool {
        self.context.reductions.iter().any(|reduced| reduced.place.is(&self.program, target))
    }

    /// The value of type `ty` that `operation` leaves others unchanged by, if it works on that type.
    fn identity(&self, operation: Combiner, ty: &Type) -> Option<Expr> {
        use BinaryOp::{Add, Mul};
        let parts = match (operation, self.program.complex(ty), self.program.vector(ty)) {
            (Combiner::Binary(Mul), Some(part), _) => vec![Constant::from_integer(part, 1)],
            (Combiner::Binary(Add), Some(part), _) => vec![scalar_identity(operation, part)?; 2],
            (Combiner::Binary(_), _, Some((component, count))) => vec![scalar_identity(operation, component)?; count],
            _ => return scalar_identity(operation, ty.scalar()?).map(Expr::from),
        };
        let parts = parts.into_iter().map(Expr::from).collect();
        Some(Expr::new(ExprKind::List(parts), ty.unqualified(), Span::default()))
    }

    /// What a checked loop becomes, given its `own` reductions and those of the loops that are `nested` in it.
    ///
    /// A nested loop's reduction is this loop's too if every iteration means the same place, and only updates it.
    pub(super) fn with_reductions(
        &mut self,
        mut parallel: Parallel,
        own: &[Reduced],
        nested: &[Reduced],
        span: Span,
    ) -> StmtKind {
        let mut before = Vec::new();
        let mut after = Vec::new();
        for (position, reduced) in own.iter().chain(nested).enumerate() {
            let is_repeated =
                own.iter().chain(nested).take(position).any(|it| it.place.is(&self.program, &reduced.target));
            let fault = if is_repeated {
                Some(Diagnostic::error(reduced.span, "this loop already reduces into this place"))
            } else {
                self.fault_in(&parallel, reduced)
            };
            match fault {
                Some(error) if position < own.len() => _ = self.report(error),
                Some(_) => {}
                None => {
                    if let Ok((declaration, last_update)) = self.redirect(&mut parallel.body, reduced) {
                        before.push(declaration);
                        after.push(last_update);
                    }
                }
            }
        }
        let kind = StmtKind::Parallel(Box::new(parallel));
        if before.is_empty() {
            return kind;
        }
        before.push(Stmt::new(kind, span));
        before.append(&mut after);
        StmtKind::Block(before)
    }

    fn updates<'r>(&'r self, reduced: &'r Reduced) -> Updates<'r> {
        Updates { program: &self.program, operator_helpers: &self.operator_helpers, reduced }
    }

    /// What keeps `parallel` from reducing into the place.
    fn fault_in(&self, parallel: &Parallel, reduced: &Reduced) -> Option<Diagnostic> {
        let mut changing = parallel.body.declarations();
        changing.push(parallel.iterator);
        parallel.body.walk_exprs(&mut |expr| {
            changing.extend(expr.written_variable().filter(|&written| written != reduced.place.variable));
        });
        if let Some(&variable) = changing.iter().find(|&&variable| reduced.target.mentions(variable)) {
            let message = format!("the place of this reduction changes with `{}`", self.program[variable].name);
            let help = "all iterations must mean one place; `@atomic` can update many";
            return Some(Diagnostic::error(reduced.span, message).help(help));
        }

        let other_use = self.updates(reduced).first_other_use(&parallel.body)?;
        let name = &self.program[reduced.place.variable].name;
        let example = match reduced.operation {
            Combiner::Extreme(math) => format!("place = {}(place, value);", math.name()),
            Combiner::Binary(op) => format!("place {}= value;", op.spelling()),
            Combiner::Helper(_) => String::new(),
        };
        let error = Diagnostic::error(other_use, format!("the loop reduces into `{name}`, so it cannot use it here"))
            .related(reduced.span, "the place has no value until the loop ends")
            .help(format!("it can only have statements like `{example}`, in the place's own kind of number"));
        Some(error)
    }

    /// Makes `body` update a new partial result. Gives its declaration, and the statement that ends the reduction.
    fn redirect(&mut self, body: &mut [Stmt], reduced: &Reduced) -> Checked<(Stmt, Stmt)> {
        let Reduced { operation, target, place, span } = reduced;
        let name = format!("{}_part", self.program[place.variable].name);
        let variable = self.program.local(name, target.ty.unqualified(), *span);
        let partial = self.program.use_of(variable);
        let combiner = match *operation {
            Combiner::Binary(op) if target.ty.is_aggregate() => {
                let helper = self.binary(op, partial.clone(), partial.clone(), *span)?.called_helper();
                let built_in = helper.filter(|helper| self.operator_helpers.contains_key(helper));
                Combiner::Helper(built_in.ok_or_else(|| self.error(*span, "only a built-in operator can reduce"))?)
            }
            operation => operation,
        };
        let identity = self.identity(*operation, &target.ty).unwrap_or_else(|| self.program.zero(&target.ty));
        self.program[variable].reduction =
            Some(Rc::new(Reduction { combiner, identity: identity.clone(), results: None }));

        body.rewrite_exprs(&mut |expr| {
            if place.is(&self.program, expr) {
                *expr = partial.clone().at(expr.span);
            }
        });
        self.absorb_nested_partials(body, variable, combiner);
        Ok((Stmt::declare(variable, Some(identity), *span), combiner.update(target.clone().at(*span), partial)))
    }

    /// A nested loop that reduces into the same place needs no partial result of its own.
    fn absorb_nested_partials(&self, body: &mut [Stmt], partial: VarId, combiner: Combiner) {
        let program = &self.program;
        body.rewrite_stmts(&mut |stmt| {
            let StmtKind::Block(block) = &mut stmt.kind else { return };
            let declared: Vec<_> = block.iter().filter_map(Stmt::declared).collect();
            for nested in declared.into_iter().filter(|&variable| program.is_partial_result(variable)) {
                let combined = combiner.combine(program.use_of(partial), program.use_of(nested));
                let last_update = program.use_of(partial).assign(combined);
                let is_last_update = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Expr(expr) if *expr == last_update);
                if block.iter().any(is_last_update) {
                    block.retain(|stmt| !is_last_update(stmt) && stmt.declared() != Some(nested));
                    block.rename(&FxHashMap::from_iter([(nested, partial)]));
                }
            }
        });
    }
}

fn operation_of(argument: &AttributeArgument) -> Option<Combiner> {
    use BinaryOp::{Add, BitAnd, BitOr, BitXor, Mul};
    match argument {
        AttributeArgument::Operator(op @ (Add | Mul | BitAnd | BitOr | BitXor)) => Some(Combiner::Binary(*op)),
        AttributeArgument::Value(syntax::Expr { kind: syntax::ExprKind::Path(path), .. }) => match &*path.name.name {
            "min" => Some(Combiner::Extreme(Math::Min)),
            "max" => Some(Combiner::Extreme(Math::Max)),
            _ => None,
        },
        _ => None,
    }
}

fn scalar_identity(operation: Combiner, scalar: Scalar) -> Option<Constant> {
    let integer = |value| Some(Constant::from_integer(scalar, value));
    let real = |value| Some(Constant::from_float(scalar, value));
    match (operation, scalar.is_float()) {
        // Adding a positive zero would change a negative one.
        (Combiner::Binary(BinaryOp::Add), true) => real(-0.0),
        (Combiner::Binary(BinaryOp::Add | BinaryOp::Mul), _) if scalar == Scalar::Bool => None,
        (Combiner::Binary(BinaryOp::Mul), _) => integer(1),
        (Combiner::Binary(BinaryOp::BitAnd), false) => integer(-1),
        (Combiner::Binary(_), false) => integer(0),
        (Combiner::Extreme(Math::Min), true) => real(f64::INFINITY),
        (Combiner::Extreme(_), true) => real(f64::NEG_INFINITY),
        (Combiner::Extreme(math), false) => limit(scalar, if math == Math::Min { "max" } else { "lowest" }),
        (Combiner::Binary(_), true) | (Combiner::Helper(_), _) => None,
    }
}
