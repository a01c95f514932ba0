//! What a part of a sub-kernel reads and writes, precisely enough to tell when each lane keeps to its own elements.
//!
//! In `s[t] = x[t];` and a later `y[t] = s[t];`, element `t` of `s` is touched by lane `t` alone, so no barrier need
//! come between them. With `s[63 - t]` in the second, one must.

use std::collections::BTreeMap;
use std::rc::Rc;

use okl_ir::analysis::{Access, Frame, Pointers, Polynomial, Root, Term};
use okl_ir::operator::UnaryOp;
use okl_ir::query::{has_label, is_innermost};
use okl_ir::tree::{Expr, ExprKind, Intrinsic, Program, Stmt, StmtKind, SubKernel, VarId};
use rustc_hash::FxHashSet;

use super::Facts;

/// Which lane makes an access. Two accesses with the same owner, other than `Any`, need no barrier between them.
#[derive(Clone, Debug, PartialEq)]
enum Owner {
    FirstLane,
    ByIndex(Rc<IndexPattern>),
    Any,
}

/// The elements of `array` that a lane touches are those whose numbers are `index` plus a multiple of `period`. No two
/// lanes have any in common.
#[derive(Debug, PartialEq)]
struct IndexPattern {
    array: VarId,
    /// It is affine in the lane's numbers.
    index: Polynomial,
    /// It is zero if the size of the group is not a constant.
    period: i128,
}

/// Who reads and who writes one piece of memory, if anybody does.
#[derive(Clone, Debug, Default, PartialEq)]
struct Use {
    reader: Option<Owner>,
    writer: Option<Owner>,
}

impl Use {
    fn conflicts_with(&self, later: &Self) -> bool {
        may_be_two_lanes(&self.writer, &later.writer)
            || may_be_two_lanes(&self.writer, &later.reader)
            || may_be_two_lanes(&self.reader, &later.writer)
    }
}

fn may_be_two_lanes(a: &Option<Owner>, b: &Option<Owner>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => a != b || *a == Owner::Any,
        _ => false,
    }
}

fn add_owner(owners: &mut Option<Owner>, new: &Owner) {
    let is_only_owner = owners.as_ref().is_none_or(|known| known == new);
    *owners = Some(if is_only_owner { new.clone() } else { Owner::Any });
}

/// The accesses that some code makes to memory that other lanes can see.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Footprint(BTreeMap<Root, Use>);

impl Footprint {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn merge(&mut self, other: &Self) {
        for (&root, theirs) in &other.0 {
            let own = self.0.entry(root).or_default();
            if let Some(reader) = &theirs.reader {
                add_owner(&mut own.reader, reader);
            }
            if let Some(writer) = &theirs.writer {
                add_owner(&mut own.writer, writer);
            }
        }
    }

    /// Whether a barrier must come between this code and `later`.
    pub fn conflicts_with(&self, later: &Self, program: &Program) -> bool {
        later.0.iter().any(|(&root, second)| {
            let conflicts =
                |(&other, first): (&Root, &Use)| other.may_overlap(root, program) && first.conflicts_with(second);
            match root {
                // Nothing else overlaps a variable, and there may be thousands of those.
                Root::Variable(_) => {
                    [root, Root::Unknown].iter().filter_map(|it| self.0.get_key_value(it)).any(conflicts)
                }
                _ => self.0.iter().any(conflicts),
            }
        })
    }

    /// The memory through which one lane may hand data to another.
    pub fn exchanges(&self) -> impl Iterator<Item = Root> {
        self.0.iter().filter(|(_, used)| may_be_two_lanes(&used.writer, &used.reader)).map(|(&root, _)| root)
    }
}

/// Where a statement stands among the regions.
#[derive(Clone)]
pub struct Position {
    /// The counter and the axis of each inner loop around it, or `None` if some lane runs several iterations.
    counters: Option<Vec<(VarId, usize)>>,
    /// Whether no region lies within the one around it.
    is_innermost: bool,
    is_first_lane: bool,
}

impl Position {
    /// Outside all regions.
    pub fn outermost() -> Self {
        Self { counters: Some(Vec::new()), ..Self::unknown() }
    }

    /// Anywhere, so that no access within has a known owner.
    pub fn unknown() -> Self {
        Self { counters: None, is_innermost: false, is_first_lane: false }
    }

    /// The position of the statements within `stmt`.
    pub fn entering(&self, stmt: &Stmt) -> Self {
        let mut inner = self.clone();
        match &stmt.kind {
            StmtKind::Once(_) => {
                inner.is_innermost = true;
                inner.is_first_lane = self.counters.as_ref().is_some_and(Vec::is_empty);
            }
            StmtKind::Counted(counted) => {
                inner.is_innermost = is_innermost(counted);
                inner.is_first_lane = false;
                match &mut inner.counters {
                    Some(counters) if !counted.strided => counters.push((counted.counter, counted.axis())),
                    _ => inner.counters = None,
                }
            }
            _ => {}
        }
        inner
    }
}

/// What stays the same throughout one group's work.
#[derive(Default)]
pub struct Invariants {
    /// The size of the group along each axis, where that is a constant.
    lanes: [Option<i128>; 3],
    /// The variables that are declared just once in each group.
    variables: FxHashSet<VarId>,
}

impl Invariants {
    pub fn of(sub_kernel: &SubKernel) -> Self {
        let mut invariants = Self {
            lanes: sub_kernel.lanes.each_ref().map(Expr::integer),
            variables: sub_kernel.grid.iter().map(|outer| outer.counter).collect(),
        };
        // A `goto` may make a loop of any code.
        if !has_label(&sub_kernel.body) {
            invariants.add_declarations(&sub_kernel.body);
        }
        invariants
    }

    fn add_declarations(&mut self, body: &[Stmt]) {
        for stmt in body.iter().filter(|stmt| !stmt.is_loop()) {
            self.variables.extend(stmt.declared());
            for inner in stmt.bodies() {
                self.add_declarations(inner);
            }
        }
    }
}

/// Works out the footprints of a sub-kernel's statements.
#[derive(Clone, Copy)]
pub struct Footprints<'a> {
    pub program: &'a Program,
    pub pointers: &'a Pointers,
    pub facts: &'a Facts,
    pub invariants: &'a Invariants,
}

impl Footprints<'_> {
    pub fn of_body(&self, body: &[Stmt], position: &Position) -> Footprint {
        let mut footprint = Footprint::default();
        for stmt in body {
            footprint.merge(&self.of_statement(stmt, position));
        }
        footprint
    }

    pub fn of_statement(&self, stmt: &Stmt, position: &Position) -> Footprint {
        let mut footprint = self.of_header(stmt, position);
        let within = position.entering(stmt);
        for child in stmt.children() {
            footprint.merge(&self.of_statement(child, &within));
        }
        footprint
    }

    /// The footprint of a statement's own expressions.
    pub fn of_header(&self, stmt: &Stmt, position: &Position) -> Footprint {
        let mut footprint = Footprint::default();
        self.pointers.own_accesses(self.program, Frame::KERNEL, stmt, &mut |access| {
            if !access.root.is_visible(self.program) || access.root == Root::Output || self.is_read_only(access.root) {
                return;
            }
            let used = footprint.0.entry(access.root).or_default();
            let owners = if access.writes() { &mut used.writer } else { &mut used.reader };
            if *owners != Some(Owner::Any) {
                add_owner(owners, &self.owner(&access, position));
            }
        });
        footprint
    }

    fn is_read_only(&self, root: Root) -> bool {
        let Root::Argument(parameter) = root else { return false };
        self.program[parameter].ty.qualifiers.restrict && !self.facts.written_arguments.contains(&parameter)
    }

    fn owner(&self, access: &Access, position: &Position) -> Owner {
        if position.is_first_lane {
            return Owner::FirstLane;
        }
        if position.is_innermost
            && let (Some(place), Some(counters)) = (access.place, &position.counters)
            && let Some(pattern) = self.index_pattern(place, counters)
        {
            return Owner::ByIndex(Rc::new(pattern));
        }
        Owner::Any
    }

    fn index_pattern(&self, place: &Expr, counters: &[(VarId, usize)]) -> Option<IndexPattern> {
        let (array, mut index) = self.element_number(place)?;
        if !self.program[array].ty.is_array() && !self.is_fixed_pointer(array) {
            return None;
        }

        // Each axis with several lanes must have a term of its own.
        let mut strides = Vec::new();
        for &(counter, axis) in counters.iter().filter(|(_, axis)| self.invariants.lanes[*axis] != Some(1)) {
            let is_counter = |term: &Term| matches!(&term.factors[..], [only] if only.variable() == Some(counter));
            let position = index.terms.iter().position(is_counter)?;
            strides.push((index.terms.remove(position).coefficient, axis));
        }
        if strides.is_empty() {
            return None;
        }

        // Like the digits of a number, each axis must step past all that the faster ones cover.
        strides.sort_by_key(|(stride, _)| stride.abs());
        let mut period = Some(1);
        for &(stride, axis) in &strides {
            if stride.abs() < period? || stride < 0 && strides.len() > 1 {
                return None;
            }
            period = self.invariants.lanes[axis].map(|lanes| stride.abs() * lanes);
        }

        // What is left must be a multiple of the period, or else the same throughout the group's work.
        index.terms.retain(|term| period.is_none_or(|period| term.coefficient % period != 0));
        if !index.terms.iter().flat_map(|term| &term.factors).all(|factor| self.is_invariant(factor)) {
            return None;
        }
        for (coefficient, axis) in strides {
            index.terms.push(Term { coefficient, factors: vec![Intrinsic::LaneNumber(axis).call(Vec::new())] });
        }
        Some(IndexPattern { array, index, period: period.unwrap_or(0) })
    }

    fn is_declared_once(&self, variable: VarId) -> bool {
        self.facts.is_on_host(variable) || self.invariants.variables.contains(&variable)
    }

    fn is_fixed_pointer(&self, pointer: VarId) -> bool {
        self.is_declared_once(pointer) && self.facts.is_stable(self.program, &self.program.use_of(pointer))
    }

    fn is_invariant(&self, expr: &Expr) -> bool {
        self.facts.is_stable(self.program, expr)
            && self.facts.device_variables(self.program, expr).into_iter().all(|it| self.is_declared_once(it))
    }

    /// The array or pointer that `place` is in, and the number of the element within it.
    fn element_number(&self, place: &Expr) -> Option<(VarId, Polynomial)> {
        match &place.kind {
            ExprKind::Variable(array) => Some((*array, Polynomial::default())),
            ExprKind::Member(element, _) if !place.ty.is_array() => self.element_number(element),
            ExprKind::Unary(UnaryOp::Deref, pointer) => Some((pointer.variable()?, Polynomial::default())),
            ExprKind::Index(base, index) => {
                let (array, row_start) = if base.ty.is_array() {
                    self.element_number(base)?
                } else {
                    (base.variable()?, Polynomial::default())
                };
                let element_size = self.program.layout(place.ty.innermost())?.size.max(1);
                let stride = self.program.layout(&place.ty)?.size / element_size;
                let index = Polynomial::of(&self.facts.resolve(self.program, index));
                Some((array, row_start.plus_multiple(index, stride.into())))
            }
            _ => None,
        }
    }
}
