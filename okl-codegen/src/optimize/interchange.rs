//! Swaps an innermost loop with a plain loop inside it, so that neighbouring lanes run side by side.
//!
//! That is done for a loop that is the same in every lane, and for one that starts at consecutive values in
//! consecutive lanes, as a grid-stride loop does. Each lane still does its own work in its own order.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp::{Add, Le, Lt, Sub};
use okl_ir::tree::{Body, Expr, ExprKind, Loop, Stmt, StmtKind, VarId};

use super::leaf::{Leaf, Variance, folded};
use super::narrow::restrict;
use super::serial::{Header, step_of, unrolled_trips};
use super::split::{Cuts, Isolation, with_definitions};
use super::{Optimizer, Rewritten};
use crate::query::mentions;

enum Kind {
    Uniform,
    /// With the start in lane zero.
    Consecutive(Expr),
}

impl Optimizer<'_> {
    pub(super) fn interchange(&mut self, mut leaf: Leaf) -> Rewritten {
        if leaf.counted.count.integer().is_some_and(|lanes| lanes < 4) {
            return Err(Box::new(leaf));
        }
        self.complete_headers(&mut leaf);
        leaf.simplify();
        let variance = self.variance(&leaf);
        let cuts = Cuts::of(self.program, &leaf, &variance);
        for (position, stmt) in leaf.counted.body.iter().enumerate() {
            let StmtKind::Loop(serial) = &stmt.kind else { continue };
            let Some(kind) = self.kind_of(&variance, serial) else { continue };
            match cuts.isolate(position) {
                Isolation::Done => return Ok(Vec::from_iter(self.swap(leaf, kind))),
                Isolation::NeedsCut(at) => return Ok(self.cut(leaf, cuts.at(at))),
                Isolation::Impossible => {}
            }
        }
        Err(Box::new(leaf))
    }

    /// Writes `int i = t; while (i < n) { ...; i += step; }` as a `for` loop.
    fn complete_headers(&self, leaf: &mut Leaf) {
        for position in (0..leaf.counted.body.len()).rev() {
            let Some(declaration) = self.declaration_for_header(leaf, position) else { continue };
            let init = leaf.counted.body[declaration].take();
            if let StmtKind::Loop(serial) = &mut leaf.counted.body[position].kind {
                serial.init.push(init);
                if let Some(StmtKind::Expr(update)) =
                    serial.update.is_none().then(|| serial.body.pop()).flatten().map(|last| last.kind)
                {
                    serial.update = Some(update);
                }
            }
        }
    }

    fn declaration_for_header(&self, leaf: &Leaf, position: usize) -> Option<usize> {
        let body = &leaf.counted.body;
        let StmtKind::Loop(serial) = &body[position].kind else { return None };
        let update = match (&serial.update, &serial.body.last()?.kind) {
            _ if !serial.init.is_empty() || serial.tests_last => return None,
            (Some(update), _) => update,
            (None, StmtKind::Expr(update)) if !serial.body.iter().any(Stmt::continues) => update,
            _ => return None,
        };
        let iterator = update.written_place()?.variable()?;
        let declaration = body[..position].iter().position(|stmt| stmt.declared() == Some(iterator))?;
        let variance = self.variance(leaf);
        let is_movable = body[declaration].exprs().all(|start| variance.is_recomputable(start))
            && variance.is_uniform(&step_of(update, iterator)?)
            && !mentions(&body[declaration + 1..position], iterator)
            && !mentions(&body[position + 1..], iterator);
        is_movable.then_some(declaration)
    }

    fn kind_of(&self, variance: &Variance, serial: &Loop) -> Option<Kind> {
        let header = Header::of(self.program, serial)?;
        if !variance.is_uniform(header.bound) || !variance.is_uniform(&header.step) {
            return None;
        }
        if variance.is_uniform(header.start) {
            let is_worthwhile = unrolled_trips(self.program, serial).is_none()
                && !walks_own_memory(&variance.within(serial, header.iterator), serial, header.iterator);
            return is_worthwhile.then_some(Kind::Uniform);
        }
        let is_signed = |expr: &Expr| expr.ty.scalar().is_some_and(Scalar::is_signed);
        let is_consecutive =
            variance.stride(header.start) == Some(1) && is_signed(header.bound) && is_signed(header.step.unconverted());
        is_consecutive.then(|| Kind::Consecutive(variance.at_lane_zero(header.start)))
    }

    /// The plain loop is the last statement of `leaf`, after some definitions.
    fn swap(&mut self, mut leaf: Leaf, kind: Kind) -> Option<Stmt> {
        let Stmt { kind: StmtKind::Loop(mut serial), span } = leaf.counted.body.pop()? else { return None };
        let runs = leaf.runs_if(self.program);
        let mut lanes = leaf.with_body(Vec::new());
        let mut body = std::mem::take(&mut serial.body);
        if let Kind::Consecutive(start) = kind {
            let (outer, iterator) = self.loop_of_lane_zero(&serial, start, &mut lanes)?;
            body.insert(0, iterator);
            *serial = outer;
        }
        lanes.counted.body = with_definitions(&leaf.counted.body, body);
        serial.body.extend(self.leaf(lanes));
        serial.pragmas.clear();
        let swapped = serial.into_stmt(span);
        Some(if let Some(runs) = runs { Stmt::when(runs, vec![swapped], span) } else { swapped })
    }

    /// Also limits `lanes` to those that are still within the bound, and gives each one's iterator.
    fn loop_of_lane_zero(&mut self, serial: &Loop, start: Expr, lanes: &mut Leaf) -> Option<(Loop, Stmt)> {
        let header = Header::of(self.program, serial)?;
        let (name, ty, span) =
            (self.program[header.iterator].name.clone(), self.program[header.iterator].ty.clone(), lanes.span);
        let wide = self.program.local(format!("{name}_next"), Scalar::I64.into(), span);
        let narrow = self.program.local(format!("{name}_first"), ty.constant(), span);
        let (next, bound) = (self.program.use_of(wide), header.bound.clone().cast(Scalar::I64));
        let first_lane = lanes.counted.first.clone().map_or(next.clone(), |first| next.clone().binary(Add, first));
        let condition = first_lane.binary(if header.is_inclusive { Le } else { Lt }, bound.clone());
        let left = bound.binary(Sub, next.clone());
        restrict(
            self.program,
            &mut lanes.counted,
            None,
            Some(if header.is_inclusive { left.binary(Add, Expr::int(1)) } else { left }),
        );
        let body = vec![Stmt::declare(narrow, Some(next.clone().convert(ty.clone())), span)];
        let init = vec![Stmt::declare(wide, Some(folded(self.program, start)), span)];
        let outer = Loop::new(init, Some(condition), Some(next.update(Add, header.step)), body);
        let own = self.program.use_of(narrow).binary(Add, self.program.use_of(lanes.counted.counter));
        Some((outer, Stmt::declare(header.iterator, Some(own.convert(ty)), span)))
    }
}

/// Whether each lane goes through memory of its own, such as a row of a matrix, which it should then finish first.
fn walks_own_memory(variance: &Variance, serial: &Loop, iterator: VarId) -> bool {
    let moving = [vec![iterator], serial.body.declarations()].concat();
    serial.body.any_expr(&mut |expr| {
        let ExprKind::Index(base, index) = &expr.kind else { return false };
        let moves =
            |part: &Expr| part.any(&mut |part| part.variable().is_some_and(|variable| moving.contains(&variable)));
        let is_beside = base.ty.is_array()
            || variance.is_uniform(base) && variance.stride(index).is_some_and(|stride| stride.abs() <= 1);
        moves(expr) && !is_beside
    })
}
