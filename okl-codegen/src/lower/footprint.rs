//! What a part of a block reads and writes, precisely enough to tell when each lane keeps to its own elements.

use std::collections::BTreeMap;
use std::rc::Rc;

use okl_ir::Scalar;
use okl_ir::analysis::{Access, Frame, Root};
use okl_ir::operator::UnaryOp;
use okl_ir::tree::{Expr, ExprKind, Program, Stmt, StmtKind, VarId};
use rustc_hash::FxHashSet;

use super::polynomial::{Polynomial, Term};
use super::{Block, Lowering};
use crate::query::{has_label, is_innermost};
use crate::target::AXES;

/// Which lane makes an access. Two accesses with the same owner need no barrier between them.
#[derive(Clone, Debug, PartialEq)]
enum Owner {
    FirstLane,
    /// The element's number, less multiples of the period, names the lane: the array, that number and the period.
    ByIndex(Rc<(VarId, Polynomial, i128)>),
    Any,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Use {
    reader: Option<Owner>,
    writer: Option<Owner>,
}

/// Accesses to memory that other lanes can see.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Footprint(BTreeMap<Root, Use>);

/// The inner loops around an access.
#[derive(Clone, Default)]
pub(super) struct Lanes {
    /// Each one's counter and axis; `None` if some lane runs several iterations.
    counters: Option<Vec<(VarId, usize)>>,
    is_leaf: bool,
    is_first_lane: bool,
}

/// What stays the same throughout one group's work.
#[derive(Default)]
pub(super) struct Invariants {
    lanes: [Option<i128>; 3],
    variables: FxHashSet<VarId>,
}

impl Footprint {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn merge(&mut self, other: &Self) {
        for (&root, theirs) in &other.0 {
            let own = self.0.entry(root).or_default();
            theirs.reader.iter().for_each(|owner| join(&mut own.reader, owner));
            theirs.writer.iter().for_each(|owner| join(&mut own.writer, owner));
        }
    }

    pub fn conflicts_with(&self, later: &Self, program: &Program) -> bool {
        later.0.iter().any(|(&root, second)| {
            let clash = |(&other, first): (&Root, &Use)| {
                let differ = |a: &Option<Owner>, b: &Option<Owner>| {
                    a.as_ref().zip(b.as_ref()).is_some_and(|(a, b)| a != b || *a == Owner::Any)
                };
                other.may_overlap(root, program)
                    && (differ(&first.writer, &second.writer)
                        || differ(&first.writer, &second.reader)
                        || differ(&first.reader, &second.writer))
            };
            match root {
                Root::Variable(_) => {
                    [root, Root::Unknown].iter().filter_map(|root| self.0.get_key_value(root)).any(clash)
                }
                _ => self.0.iter().any(clash),
            }
        })
    }

    /// The memory through which one lane may hand data to another.
    pub fn exchanges(&self) -> impl Iterator<Item = Root> {
        let is_exchanged = |used: &Use| {
            used.writer.is_some()
                && used.reader.is_some()
                && (used.writer != used.reader || used.writer == Some(Owner::Any))
        };
        self.0.iter().filter(move |(_, used)| is_exchanged(used)).map(|(&root, _)| root)
    }
}

fn join(own: &mut Option<Owner>, other: &Owner) {
    *own = Some(if own.as_ref().is_none_or(|own| own == other) { other.clone() } else { Owner::Any });
}

impl Lanes {
    pub fn outermost() -> Self {
        Self { counters: Some(Vec::new()), ..Self::default() }
    }

    /// For the statements within `stmt`.
    pub fn entering(&self, stmt: &Stmt) -> Self {
        match &stmt.kind {
            StmtKind::Once(_) => {
                Self { is_leaf: true, is_first_lane: self.counters.as_ref().is_some_and(Vec::is_empty), ..self.clone() }
            }
            StmtKind::Counted(counted) => {
                let own = (counted.counter, counted.axis());
                let counters =
                    self.counters.as_ref().filter(|_| !counted.strided).map(|outer| [&outer[..], &[own]].concat());
                Self { counters, is_leaf: is_innermost(counted), is_first_lane: false }
            }
            _ => self.clone(),
        }
    }
}

impl Lowering<'_> {
    pub(super) fn invariants(&self, block: &Block) -> Invariants {
        fn collect(body: &[Stmt], variables: &mut FxHashSet<VarId>) {
            for stmt in body.iter().filter(|stmt| !stmt.is_loop()) {
                variables.extend(stmt.declared());
                stmt.bodies().for_each(|inner| collect(inner, variables));
            }
        }
        let mut variables = block.grid.iter().map(|outer| outer.counter).collect();
        if !has_label(&block.body) {
            collect(&block.body, &mut variables);
        }
        Invariants { lanes: block.lanes.each_ref().map(Expr::integer), variables }
    }

    /// That of a statement's own expressions.
    pub(super) fn header_footprint(&self, stmt: &Stmt, lanes: &Lanes, invariants: &Invariants) -> Footprint {
        let mut footprint = Footprint::default();
        self.pointers.own_accesses(self.program, Frame::KERNEL, stmt, &mut |access| {
            let is_never_written = matches!(access.root, Root::Argument(id) if self.is_read_only(id));
            if access.root.is_visible(self.program) && access.root != Root::Output && !is_never_written {
                let used = footprint.0.entry(access.root).or_default();
                let slot = if access.writes() { &mut used.writer } else { &mut used.reader };
                if *slot != Some(Owner::Any) {
                    join(slot, &self.owner(&access, lanes, invariants).unwrap_or(Owner::Any));
                }
            }
        });
        footprint
    }

    fn is_read_only(&self, parameter: VarId) -> bool {
        let ty = &self.program[parameter].ty;
        ty.qualifiers.restrict && !self.facts.written_arguments.contains(&parameter)
    }

    pub(super) fn footprint(&self, stmt: &Stmt, lanes: &Lanes, invariants: &Invariants) -> Footprint {
        let mut footprint = self.header_footprint(stmt, lanes, invariants);
        let within = lanes.entering(stmt);
        stmt.children().for_each(|child| footprint.merge(&self.footprint(child, &within, invariants)));
        footprint
    }

    fn owner(&self, access: &Access, lanes: &Lanes, invariants: &Invariants) -> Option<Owner> {
        if lanes.is_first_lane {
            return Some(Owner::FirstLane);
        }
        let counters = lanes.counters.as_ref().filter(|_| lanes.is_leaf)?;
        let is_invariant = |variable| self.facts.host.contains(&variable) || invariants.variables.contains(&variable);
        let (array, mut index) = self.element_number(access.place?)?;
        let is_fixed = self.program[array].ty.is_array()
            || is_invariant(array) && self.facts.is_stable(self.program, &self.program.use_of(array));
        is_fixed.then_some(())?;
        let mut strides = Vec::new();
        for &(counter, axis) in counters.iter().filter(|(_, axis)| invariants.lanes[*axis] != Some(1)) {
            let at = index
                .terms
                .iter()
                .position(|term| matches!(&term.factors[..], [only] if only.variable() == Some(counter)))?;
            strides.push((index.terms.remove(at).coefficient, axis));
        }
        // Like the digits of a number, each axis must step past all that the faster ones cover.
        strides.sort_by_key(|(stride, _)| stride.abs());
        let mut period = Some(1);
        for &(stride, axis) in &strides {
            (stride.abs() >= period? && (stride > 0 || strides.len() == 1)).then_some(())?;
            period = invariants.lanes[axis].map(|lanes| stride.abs() * lanes);
        }
        index.terms.retain(|term| period.is_none_or(|period| term.coefficient % period != 0));
        let mut factors = index.terms.iter().flat_map(|term| &term.factors);
        let is_settled = |factor: &Expr| {
            self.facts.is_stable(self.program, factor)
                && self.facts.device_variables(self.program, factor).into_iter().all(is_invariant)
        };
        (!strides.is_empty() && factors.all(is_settled)).then_some(())?;
        let lane = |axis: usize| Expr::foreign(AXES[axis], Scalar::I32.into());
        index
            .terms
            .extend(strides.into_iter().map(|(coefficient, axis)| Term { coefficient, factors: vec![lane(axis)] }));
        Some(Owner::ByIndex(Rc::new((array, index, period.unwrap_or(0)))))
    }

    /// The array or pointer that `place` is in, and the number of the element within it.
    fn element_number(&self, place: &Expr) -> Option<(VarId, Polynomial)> {
        match &place.kind {
            ExprKind::Variable(array) => Some((*array, Polynomial::default())),
            ExprKind::Member(element, _) if !place.ty.is_array() => self.element_number(element),
            ExprKind::Unary(UnaryOp::Deref, pointer) => Some((pointer.variable()?, Polynomial::default())),
            ExprKind::Index(base, index) => {
                let (array, outer) = if base.ty.is_array() {
                    self.element_number(base)?
                } else {
                    (base.variable()?, Polynomial::default())
                };
                let stride =
                    self.program.layout(&place.ty)?.size / self.program.layout(place.ty.innermost())?.size.max(1);
                Some((array, outer.plus(Polynomial::of(&self.facts.resolve(self.program, index)), stride.into())))
            }
            _ => None,
        }
    }
}
