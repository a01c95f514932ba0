//! Where a CPU keeps `@exclusive` and `@shared` variables.
//!
//! An `@exclusive` variable becomes an array with an element for each lane. The lane is its last index where that is
//! possible, so that neighbouring lanes are neighbours in memory, as SIMD needs.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp::{Add, Mul};
use okl_ir::query::{addressed_arrays, byte_size};
use okl_ir::tree::{Body, Expr, ExprKind, Program, Stmt, StmtKind, Storage, SubKernel, Type, VarId};
use rustc_hash::FxHashMap;

/// What a group's variables may take as plain arrays. The rest are allocated. The pass `stack` later moves the largest
/// of those arrays to the heap too.
const STACK_BYTES: u64 = 512 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Placement {
    /// `float v[3]` becomes `float v[3][lanes]`.
    LaneLast,
    /// `float v[3]` becomes `float v[lanes][3]`, so that a pointer can step through one lane's elements.
    LaneFirst,
    /// A pointer to the copies of all lanes, or to the one copy of a `@shared` variable.
    Heap,
}

pub struct Arrays {
    /// The axes with several lanes, each with their number, slowest first.
    axes: Vec<(usize, Expr)>,
    /// What stands for each variable.
    replacements: FxHashMap<VarId, (VarId, Placement)>,
}

impl Arrays {
    pub fn for_lanes(program: &mut Program, sub_kernel: &SubKernel, lanes_last: bool) -> Self {
        let mut axes: Vec<_> = sub_kernel.lanes.iter().cloned().enumerate().rev().collect();
        axes.retain(|(_, lanes)| lanes.integer() != Some(1));
        let for_each_lane = |mut ty: Type| {
            for lanes in axes.iter().rev().filter_map(|(_, lanes)| lanes.integer()) {
                ty = ty.array(lanes as u64);
            }
            ty
        };
        let addressed = addressed_arrays(&sub_kernel.body);

        let mut replacements = FxHashMap::default();
        let mut room = STACK_BYTES;
        for variable in sub_kernel.body.declarations() {
            let copies = match program[variable].storage {
                Storage::Exclusive => sub_kernel.static_group_size(),
                Storage::Shared => Some(1),
                Storage::Private | Storage::Static | Storage::Label => continue,
            };
            let ty = program[variable].ty.clone();
            let room_left = copies.and_then(|copies| room.checked_sub(copies.saturating_mul(byte_size(program, &ty))));
            room = room_left.unwrap_or(room);
            let (ty, placement) = if room_left.is_none() {
                (ty.pointer().constant(), Placement::Heap)
            } else if program[variable].storage == Storage::Shared {
                continue;
            } else if lanes_last && !addressed.contains(&variable) {
                (ty.with_elements(&for_each_lane), Placement::LaneLast)
            } else {
                (for_each_lane(ty), Placement::LaneFirst)
            };
            let replacement = program.local(program[variable].name.clone(), ty, program[variable].span);
            program[replacement].alignment = program[variable].alignment;
            replacements.insert(variable, (replacement, placement));
        }
        Self { axes, replacements }
    }

    /// Makes each `@exclusive` variable in `body` mean the copy of `lane`.
    pub fn choose_lane(&self, program: &Program, body: &mut [Stmt], lane: &[Expr; 3]) {
        body.rewrite_roots(&mut |expr| self.replace(program, expr, lane));
    }

    fn replace(&self, program: &Program, expr: &mut Expr, lane: &[Expr; 3]) {
        let exclusive = expr.indexed_variable().filter(|&variable| program[variable].storage == Storage::Exclusive);
        let is_whole = expr.variable().is_some();
        match exclusive.and_then(|variable| self.replacements.get(&variable)) {
            Some(&(array, Placement::LaneLast)) => {
                *expr = self.indexed_by_lane(self.reindexed(program, expr.take(), array, lane), lane);
            }
            Some(&(array, Placement::LaneFirst)) if is_whole => {
                *expr = self.indexed_by_lane(program.use_of(array), lane)
            }
            Some(&(copies, Placement::Heap)) if is_whole => {
                *expr = program.use_of(copies).index(self.flat_number(lane))
            }
            _ => {
                for operand in expr.operands_mut() {
                    self.replace(program, operand, lane);
                }
            }
        }
    }

    fn indexed_by_lane(&self, array: Expr, lane: &[Expr; 3]) -> Expr {
        self.axes.iter().fold(array, |array, (axis, _)| array.index(lane[*axis].clone()))
    }

    /// The number of `lane` among all lanes of the group.
    fn flat_number(&self, lane: &[Expr; 3]) -> Expr {
        let Some(((slowest, _), faster)) = self.axes.split_first() else { return Expr::int(0) };
        let mut number = lane[*slowest].clone();
        for (axis, lanes) in faster {
            number = number.binary(Mul, lanes.clone()).binary(Add, lane[*axis].clone());
        }
        number
    }

    /// The indices of `element`, applied to `array`.
    fn reindexed(&self, program: &Program, element: Expr, array: VarId, lane: &[Expr; 3]) -> Expr {
        let ExprKind::Index(base, mut index) = element.kind else { return program.use_of(array).at(element.span) };
        self.replace(program, &mut index, lane);
        self.reindexed(program, *base, array, lane).index(*index)
    }

    /// Replaces the declarations in a sub-kernel's body. What is on the heap is allocated once for each group.
    pub fn declare(&self, program: &Program, body: &mut Vec<Stmt>) {
        let mut allocations = Vec::new();
        body.rewrite_stmts(&mut |stmt| {
            let StmtKind::Declare(variable, _) = stmt.kind else { return };
            match self.replacements.get(&variable) {
                Some(&(copies, Placement::Heap)) => {
                    let is_exclusive = program[variable].storage == Storage::Exclusive;
                    let count = if is_exclusive { self.group_size() } else { Expr::int(1) };
                    allocations.push(Stmt::new(StmtKind::Allocate(copies, count), stmt.take().span));
                }
                Some(&(array, _)) => stmt.kind = StmtKind::Declare(array, None),
                None => {}
            }
        });
        // Every use of an `@exclusive` variable has had its lane chosen, so those that are left are of `@shared` ones.
        body.rewrite_exprs(&mut |expr| {
            if let Some(&(pointer, _)) = expr.variable().and_then(|variable| self.replacements.get(&variable)) {
                *expr = program.use_of(pointer).pointee();
            }
        });
        body.splice(0..0, allocations);
    }

    fn group_size(&self) -> Expr {
        let factors = self.axes.iter().rev().map(|(_, lanes)| lanes.clone().cast(Scalar::I64));
        factors.reduce(|a, b| a.binary(Mul, b)).unwrap_or(Expr::int(1))
    }
}
