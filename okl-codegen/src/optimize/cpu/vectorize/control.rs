//! Which lanes are active.
//!
//! ```text
//! while (x < 4) { x *= x; }   =>   active = all lanes;
//!                                  for (;;) { active &= x < 4; if (!any(active)) break; x = select(active, x * x, x); }
//! ```
//!
//! A *region* is code that some set of lanes runs, and it has a mask of them. A branch on a varying condition opens one
//! for each side. A *target* is something that a jump can leave: a loop, one trip of it, a `switch` or a helper. If all
//! lanes of the target's region jump together, that is a plain jump. Otherwise the target opens a region of its own, and
//! a jump takes the lanes out of the masks of all regions from there inwards.
//!
//! Code runs only if some lane is active, unless it is harmless. So a uniform load or division needs no mask.

use std::mem;

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp::{BitAnd, BitOr};
use okl_ir::operator::UnaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, Stmt, StmtKind, VarId};

use super::gang::{Gang, library_call, vector_binary, vector_unary};
use super::value::{Attempt, Number, Place, Value};

/// How often a lane is taken to run one side of a branch.
const SIDE_TAKEN: f64 = 0.6;
/// The most code that runs even though no lane may be active.
const MAX_UNGUARDED_SIZE: f64 = 40.0;

#[derive(Clone, Default)]
pub struct Region {
    pub id: usize,
    /// The variables of its mask, one for each part. The outermost region has none if all lanes of the gang run.
    pub mask: Vec<Expr>,
    /// How many jumps so far may have taken lanes out of it.
    pub departures: usize,
    /// Whether it depends on a branch that neighbouring lanes may well take differently.
    pub is_patchy: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TargetKind {
    Loop,
    /// One trip of a loop.
    Trip,
    Switch,
    Helper,
    /// The whole of what a lane does.
    Lane,
}

pub struct Target {
    pub kind: TargetKind,
    number: usize,
    /// The position of the region that is current directly within it.
    region: usize,
    owns_region: bool,
    /// What follows it, once a plain jump needs that.
    label: Option<VarId>,
    /// For a helper, where its result goes.
    pub result: HelperResult,
}

pub enum HelperResult {
    None,
    /// The only `return` is the last statement, whose value is used as it is.
    Direct(Value),
    Stored(Place),
}

impl Gang<'_> {
    pub fn region(&self) -> &Region {
        self.regions.last().expect("the outermost region is never closed")
    }

    /// The current region's mask, if it has one.
    pub fn region_mask(&self, part: usize) -> Option<Expr> {
        self.region().mask.get(part).cloned()
    }

    /// The mask of the active lanes of a part, unless they fill it.
    pub fn mask(&mut self, part: usize) -> Option<Expr> {
        let lanes = self.lanes_in(part);
        match self.region_mask(part) {
            None if lanes < self.width => Some(self.lanes_below(Expr::int(lanes.into()))),
            mask => mask,
        }
    }

    pub fn lanes_below(&mut self, end: Expr) -> Expr {
        self.make("below", Scalar::Bool, vec![end])
    }

    /// The masks of the lanes that are active and for which `condition` holds, if there is one.
    pub fn active_where(&mut self, condition: Option<&[Expr]>) -> Vec<Expr> {
        let masks = self.each_part(Scalar::Bool, |gang, part| match (gang.mask(part), condition) {
            (Some(active), Some(condition)) => vector_binary(BitAnd, active, condition[part].clone()),
            (Some(active), None) => active,
            (None, Some(condition)) => condition[part].clone(),
            (None, None) => gang.lanes_below(Expr::int(gang.width.into())),
        });
        masks.parts
    }

    pub fn open_region(&mut self, masks: Vec<Expr>) {
        self.cost.charge(0.0, 1.0);
        let ty = self.vector_type(Scalar::Bool);
        let mask = masks.into_iter().map(|mask| self.variable("active", ty.clone(), Some(mask))).collect();
        self.regions_opened += 1;
        self.regions.push(Region { id: self.regions_opened, mask, departures: 0, is_patchy: self.region().is_patchy });
    }

    /// Whether any lane is active in the current region, which must have a mask.
    pub fn any_active(&mut self) -> Expr {
        self.cost.charge(0.0, 2.0);
        let union = self.region().mask.iter().cloned().reduce(|a, b| vector_binary(BitOr, a, b));
        library_call("any", Scalar::Bool.into(), Vec::from_iter(union))
    }

    /// Generates code for the active lanes, of which there may be none. It is skipped then, unless it is harmless and
    /// so short that a mispredicted branch would cost more.
    pub fn if_any_active(&mut self, generate: impl FnOnce(&mut Self) -> Attempt<()>) -> Attempt<()> {
        let outer_need = mem::replace(&mut self.needs_active_lane, false);
        let size = self.cost.size;
        let (body, ()) = self.capture(generate)?;
        let is_needed = mem::replace(&mut self.needs_active_lane, outer_need);
        if is_needed || self.cost.size - size > MAX_UNGUARDED_SIZE * self.cost.weight.copies {
            let condition = self.any_active();
            self.code.push(Stmt::when(condition, body, self.span));
        } else {
            self.code.push(Stmt::new(StmtKind::Block(body), self.span));
        }
        Ok(())
    }

    /// Generates the first side for the lanes in which `condition` holds, and any second side for the others.
    pub fn branch(
        &mut self,
        condition: Number,
        sides: usize,
        side: &mut dyn FnMut(&mut Self, usize) -> Attempt<()>,
    ) -> Attempt<()> {
        let weight = self.cost.weight;
        if let Number::Uniform(condition) = condition {
            self.cost.charge_uniform(1.0);
            self.cost.scale(SIDE_TAKEN, SIDE_TAKEN, 1.0);
            let mut bodies = [Vec::new(), Vec::new()];
            for (position, code) in bodies.iter_mut().enumerate().take(sides) {
                (*code, ()) = self.capture(|gang| side(gang, position))?;
            }
            let [then, otherwise] = bodies;
            self.code.push(Stmt::new(StmtKind::If(condition, then, otherwise), self.span));
            self.cost.weight = weight;
            return Ok(());
        }

        let is_patchy = self.region().is_patchy || !condition.is_coherent();
        self.cost.has_branch = true;
        self.cost.charge(2.0, 0.0);
        self.cost.scale(SIDE_TAKEN, 0.9, 1.0);
        let holds = self.vectors(condition);
        let holds = self.save_vectors("holds", holds).parts;
        let fails: Vec<_> = holds.iter().map(|mask| vector_unary(UnaryOp::Complement, mask.clone())).collect();
        for (position, chosen) in [holds, fails].iter().enumerate().take(sides) {
            let masks = self.active_where(Some(chosen));
            self.open_region(masks);
            self.regions.last_mut().expect("a region is open").is_patchy = is_patchy;
            self.if_any_active(|gang| side(gang, position))?;
            self.regions.pop();
        }
        self.cost.weight = weight;
        Ok(())
    }

    pub fn open_target(&mut self, kind: TargetKind) {
        let number = self.targets_opened;
        self.targets_opened += 1;
        let owns_region = kind == TargetKind::Switch || self.findings.divergent_targets.contains(&number);
        if owns_region {
            let masks = self.active_where(None);
            self.open_region(masks);
        }
        let region = self.regions.len() - 1;
        self.targets.push(Target { kind, number, region, owns_region, label: None, result: HelperResult::None });
    }

    /// Adds `body`, which was generated within the innermost target, and ends that target.
    pub fn close_target(&mut self, body: Vec<Stmt>) -> HelperResult {
        let target = self.targets.pop().expect("a target is open");
        if target.owns_region {
            self.regions.pop();
        }
        match target.label {
            // A jump may not pass a declaration in the label's own scope.
            Some(label) => {
                self.code.push(Stmt::new(StmtKind::Block(body), Span::default()));
                self.code.push(Stmt::new(StmtKind::Label(label), Span::default()));
            }
            None => self.code.extend(body),
        }
        target.result
    }

    /// Whether the innermost target has a region of its own.
    pub fn target_diverges(&self) -> bool {
        self.targets.last().is_some_and(|target| target.owns_region)
    }

    pub fn is_in_loop(&self) -> bool {
        self.targets.iter().any(|target| target.kind == TargetKind::Loop)
    }

    /// The position of the innermost target of one of these kinds.
    pub fn innermost(&self, kinds: &[TargetKind]) -> Attempt<usize> {
        match self.targets.iter().rposition(|target| kinds.contains(&target.kind)) {
            Some(position) => Ok(position),
            None => self.refuse("jumps out of the loop"),
        }
    }

    /// The active lanes leave the target at this position.
    pub fn leave(&mut self, position: usize) {
        let Target { kind, region, label, .. } = self.targets[position];
        // Other lanes may be waiting for a later case of a `switch`.
        if region + 1 == self.regions.len() && kind != TargetKind::Switch {
            let jump = if kind == TargetKind::Loop {
                StmtKind::Break
            } else {
                let label = label.unwrap_or_else(|| self.program.label("done", Span::default()));
                self.targets[position].label = Some(label);
                StmtKind::Goto(label)
            };
            self.needs_active_lane = true;
            self.code.push(Stmt::new(jump, self.span));
            return;
        }
        if !self.require_own_region(position) {
            return;
        }
        let leaving = self.region().mask.clone();
        for index in region..self.regions.len() {
            self.cost.charge(0.0, 1.0);
            self.regions[index].departures += 1;
            for (mask, leaving) in self.regions[index].mask.clone().into_iter().zip(&leaving) {
                let staying = vector_binary(BitAnd, mask.clone(), vector_unary(UnaryOp::Complement, leaving.clone()));
                self.emit(mask.assign(staying));
            }
        }
    }

    /// Whether the target at this position has a region of its own. If not, the next attempt will give it one.
    pub fn require_own_region(&mut self, position: usize) -> bool {
        let target = &self.targets[position];
        if !target.owns_region {
            self.findings.divergent_targets.insert(target.number);
            self.is_stale = true;
        }
        target.owns_region
    }
}
