//! The headers of `@outer`, `@inner` and `@tile` loops.

use okl_ir::Scalar;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::library::Math;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Hints, Level, Parallel, Range, Role, Stmt, StmtKind, Tile, VarId};

use crate::check::attributes::Attributes;
use crate::check::{Checked, Checker, Reported, all};
use crate::syntax::{self, Attribute, AttributeArgument};

const HINTS: &[&str] = &["nobarrier", "max_inner_dims", "simd_length"];
const EXAMPLE: &str = "write it like `for (int i = start; i < end; i += step)`";

impl<'a> Checker<'a> {
    /// A bad header is reported and replaced, so that the loops within are still checked in the right place.
    pub fn for_loop(&mut self, header: &'a syntax::For, attributes: &Attributes<'a>, span: Span) -> StmtKind {
        let attributes = &self.with_hints_of_tile(attributes);
        let (role, tile) = match self.parallel_attribute(attributes) {
            Some(tile) if &*tile.name.name == "tile" => self.tile(tile),
            Some(attribute) => (self.role(attribute), None),
            None => (None, None),
        };
        let is_parallel = role.is_some() || tile.as_ref().is_some_and(|tile| tile.role.is_some());
        if !is_parallel {
            for hint in ["max_inner_dims", "simd_length"].into_iter().filter_map(|name| attributes.get(name)) {
                self.warning(hint.span, format!("`@{}` is ignored on a loop that is not `@outer`", hint.name.name));
            }
            return self.serial_for(header, span);
        }
        let hints = self.hints(attributes).unwrap_or_default();
        let (iterator, range) = self.range(header, span).unwrap_or_else(|_| {
            let range = Range {
                start: Expr::int(0),
                bound: Expr::int(1),
                step: Expr::int(1),
                descending: false,
                inclusive: false,
            };
            (self.program.local("i", Scalar::I32.into(), span), range)
        });
        StmtKind::Parallel(Box::new(Parallel {
            iterator,
            range,
            role,
            tile,
            hints,
            body: self.loop_body(&header.body),
        }))
    }

    /// Adds the hints that are written within a `@tile`, as in `@tile(16, @outer, @inner @nobarrier)`.
    fn with_hints_of_tile(&mut self, attributes: &Attributes<'a>) -> Attributes<'a> {
        let within_tile = attributes.get("tile").into_iter().flat_map(nested_attributes);
        let mut all = self.screen(within_tile.filter(|nested| HINTS.contains(&&*nested.name.name)), HINTS);
        all.0.extend(&attributes.0);
        all
    }

    /// The loop's `@outer`, `@inner` or `@tile`. A second one is an error, unless it only repeats the first.
    fn parallel_attribute(&mut self, attributes: &Attributes<'a>) -> Option<&'a Attribute> {
        let is_parallel = |attribute: &&Attribute| matches!(&*attribute.name.name, "outer" | "inner" | "tile");
        let mut given = attributes.0.iter().copied().filter(is_parallel);
        let mut chosen = given.next()?;
        for mut extra in given {
            if repeats(chosen, extra) {
                std::mem::swap(&mut chosen, &mut extra);
            }
            if !repeats(extra, chosen) {
                self.error(extra.span, "a loop takes only one of `@outer`, `@inner` and `@tile`");
                break;
            }
            self.warning(extra.span, format!("this loop is already `@{}`", extra.name.name));
        }
        Some(chosen)
    }

    fn role(&mut self, attribute: &'a Attribute) -> Option<Role> {
        let level = if &*attribute.name.name == "outer" { Level::Outer } else { Level::Inner };
        let given = self.values(attribute, 0, 1).ok().and_then(|mut values| values.pop());
        let axis = given.and_then(|axis| match self.integer_constant(axis, "an axis").ok()? {
            axis @ 0..=2 => Some(axis as usize),
            other => Err(self.error(axis.span, format!("an axis is 0, 1 or 2, not {other}"))).ok(),
        });
        Some(Role { level, axis })
    }

    fn tile(&mut self, attribute: &'a Attribute) -> (Option<Role>, Option<Tile>) {
        let (mut roles, mut size, mut check) = (Vec::new(), None, true);
        for (position, argument) in attribute.arguments.iter().enumerate() {
            match argument {
                AttributeArgument::Value(value) if position == 0 => {
                    size = Some(self.tile_size(value).unwrap_or(Expr::int(1)))
                }
                AttributeArgument::Named(name, value) if &*name.name == "check" => {
                    check = !matches!(self.integer_constant(value, "`check`"), Ok(0));
                }
                AttributeArgument::Attribute(hint) if HINTS.contains(&&*hint.name.name) => {}
                AttributeArgument::Attribute(role) if roles.len() < 2 => {
                    let is_allowed = !self.screen([role], &["outer", "inner"]).0.is_empty();
                    roles.push(if is_allowed { self.role(role) } else { None });
                }
                AttributeArgument::Empty if roles.len() < 2 => roles.push(None),
                _ => {
                    size = None;
                    break;
                }
            }
        }
        let size = size.unwrap_or_else(|| {
            let error =
                Diagnostic::error(attribute.span, "`@tile` takes a size, up to two loop attributes, and `check`");
            self.report(error.help("write it like `@tile(256, @outer, @inner, check=true)`"));
            Expr::int(1)
        });
        roles.resize(2, None);
        (roles[0], Some(Tile { size, role: roles[1], check }))
    }

    fn tile_size(&mut self, size: &'a syntax::Expr) -> Checked<Expr> {
        let checked = self.integer(size, "the size of a tile")?;
        match self.program.fold_integer(&checked) {
            Some(value @ ..=0) => {
                Err(self.error(size.span, format!("the size of a tile must be positive, not {value}")))
            }
            _ => self.header_value(checked, None),
        }
    }

    fn hints(&mut self, attributes: &Attributes<'a>) -> Checked<Hints> {
        let mut sizes = |name, most| {
            let values = attributes.get(name).map_or(Ok(Vec::new()), |attribute| self.values(attribute, 1, most))?;
            all(values.into_iter().map(|value| match self.integer_constant(value, "a size")? {
                size @ 1..=0xfffff => Ok(size as u64),
                size => Err(self.error(value.span, format!("`@{name}` cannot be {size}"))),
            }))
        };
        let (max_inner_dims, simd_length) = (sizes("max_inner_dims", 3)?, sizes("simd_length", 1)?.pop());
        let signature = self.context.function.and_then(|function| self.signatures.get(&function));
        let tuning = signature.map(|signature| signature.tuning.clone()).unwrap_or_default();
        Ok(Hints { no_barrier: attributes.get("nobarrier").is_some(), max_inner_dims, simd_length, tuning })
    }

    fn bad_header(&mut self, span: Span, problem: &str) -> Reported {
        self.report(Diagnostic::error(span, format!("an `@outer` or `@inner` loop must {problem}")).help(EXAMPLE))
    }

    fn range(&mut self, header: &'a syntax::For, span: Span) -> Checked<(VarId, Range)> {
        let errors = self.file.diagnostics.len();
        let init = self.statements(std::slice::from_ref(&header.init));
        let condition = header.condition.as_ref().map(|condition| self.expr(condition)).transpose();
        let update = header.update.as_ref().map(|update| self.expr(update)).transpose();
        let (condition, update) = (condition?, update?);
        let (iterator, start) = match <[Stmt; 1]>::try_from(init).map(|[init]| init.kind) {
            Ok(StmtKind::Declare(iterator, Some(start))) if self.program[iterator].ty.is_integer() => (iterator, start),
            Ok(StmtKind::Declare(_, None)) | Err(_) if self.file.diagnostics.len() > errors => return Err(Reported),
            _ => return Err(self.bad_header(header.init.span, "declare one integer iterator with a first value")),
        };
        let (is_down, step) = update.as_ref().and_then(|update| step_of(update, iterator)).ok_or_else(|| {
            self.bad_header(update.as_ref().map_or(span, |update| update.span), "add to or subtract from its iterator")
        })?;
        let (comparison, bound) =
            condition.as_ref().and_then(|condition| comparison_of(condition, iterator)).ok_or_else(|| {
                self.bad_header(
                    condition.as_ref().map_or(span, |condition| condition.span),
                    "compare its iterator with a bound",
                )
            })?;
        let step = self.require_integer(step, "a step")?;
        let (start, bound, step) = (
            self.header_value(start, None)?,
            self.header_value(bound, Some(iterator))?,
            self.header_value(step, Some(iterator))?,
        );
        let movement = self.program.fold_integer(&step).map(|step| if is_down { -step } else { step });
        let descending = match (comparison, movement) {
            (BinaryOp::Ne, Some(1 | -1)) => movement == Some(-1),
            (BinaryOp::Ne, _) => return Err(self.bad_header(bound.span, "step by one to be compared with `!=`")),
            _ => matches!(comparison, BinaryOp::Gt | BinaryOp::Ge),
        };
        let step = match movement.map(|movement| if descending { -movement } else { movement }) {
            Some(..=0) => {
                return Err(self.bad_header(update.map_or(span, |update| update.span), "move towards its bound"));
            }
            Some(distance) => Expr::int(distance),
            None if is_down == descending => step,
            None => step.cast(Scalar::I64).unary(UnaryOp::Minus),
        };
        let inclusive = matches!(comparison, BinaryOp::Le | BinaryOp::Ge);
        let range =
            Range { start, bound: self.whole_bound(bound, descending == inclusive)?, step, descending, inclusive };
        self.require_end(iterator, &range)?;
        Ok((iterator, range))
    }

    /// A start, bound, step or tile size, which is evaluated apart from the iterations.
    fn header_value(&mut self, value: Expr, iterator: Option<VarId>) -> Checked<Expr> {
        if iterator.is_some_and(|iterator| value.mentions(iterator)) {
            return Err(self.bad_header(value.span, "have a bound and a step that do not depend on its iterator"));
        }
        if value.any(&mut |part| part.written_place().is_some()) {
            return Err(self.bad_header(value.span, "change nothing but its iterator in its header"));
        }
        Ok(if value.ty.is_opaque() { value.cast(Scalar::I64) } else { value })
    }

    /// A real bound becomes the integer that lets the same iterations through.
    fn whole_bound(&mut self, bound: Expr, rounds_up: bool) -> Checked<Expr> {
        if bound.ty.is_integer() {
            return Ok(bound);
        }
        let span = bound.span;
        Ok(self.math_call(if rounds_up { Math::Ceil } else { Math::Floor }, None, vec![bound], span)?.cast(Scalar::I64))
    }

    fn require_end(&mut self, iterator: VarId, range: &Range) -> Checked<()> {
        let is_unsigned = |ty: &okl_ir::tree::Type| ty.scalar().is_some_and(|scalar| !scalar.is_signed());
        let wraps = is_unsigned(&self.program[iterator].ty) || is_unsigned(&range.bound.ty);
        if wraps && range.descending && range.inclusive && self.program.fold_integer(&range.bound) == Some(0) {
            return Err(
                self.error(range.bound.span, "this loop never ends, since an unsigned value is never below zero")
            );
        }
        Ok(())
    }
}

/// The attributes among the arguments of a `@tile`.
fn nested_attributes(tile: &Attribute) -> impl Iterator<Item = &Attribute> {
    tile.arguments.iter().filter_map(|argument| match argument {
        AttributeArgument::Attribute(nested) => Some(nested),
        _ => None,
    })
}

/// Whether `extra` is a bare `@outer` or `@inner` that says nothing beyond `attribute`.
fn repeats(extra: &Attribute, attribute: &Attribute) -> bool {
    let has_its_name = |other: &Attribute| other.name.name == extra.name.name;
    extra.arguments.is_empty() && (has_its_name(attribute) || nested_attributes(attribute).any(has_its_name))
}

/// Whether `update` subtracts from the iterator, and how much it adds or subtracts.
fn step_of(update: &Expr, iterator: VarId) -> Option<(bool, Expr)> {
    let is_iterator = |expr: &Expr| expr.unconverted().variable() == Some(iterator);
    update.written_place().filter(|place| is_iterator(place))?;
    let (op, step) = match &update.kind {
        ExprKind::Unary(op, _) => {
            return Some((matches!(op, UnaryOp::PreDecrement | UnaryOp::PostDecrement), Expr::int(1)));
        }
        ExprKind::Assign(Some(op), _, step) => (*op, step),
        ExprKind::Assign(None, _, value) => match &value.unconverted().kind {
            ExprKind::Binary(op, left, step) if is_iterator(left) => (*op, step),
            ExprKind::Binary(BinaryOp::Add, step, right) if is_iterator(right) => (BinaryOp::Add, step),
            _ => return None,
        },
        _ => return None,
    };
    matches!(op, BinaryOp::Add | BinaryOp::Sub).then(|| (op == BinaryOp::Sub, step.unconverted().clone()))
}

/// `condition` as a comparison with the iterator on the left.
fn comparison_of(condition: &Expr, iterator: VarId) -> Option<(BinaryOp, Expr)> {
    let ExprKind::Binary(op, left, right) = &condition.kind else { return None };
    let is_iterator = |expr: &Expr| expr.unconverted().variable() == Some(iterator);
    match op.mirrored().filter(|_| *op != BinaryOp::Eq)? {
        _ if is_iterator(left) => Some((*op, (**right).clone())),
        mirrored => is_iterator(right).then(|| (mirrored, (**left).clone())),
    }
}
