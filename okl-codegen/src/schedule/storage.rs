//! Where a CPU keeps `@exclusive` and `@shared` variables.
//!
//! An `@exclusive` variable becomes an array with an element for each lane. The lane is its last index where that is
//! possible, so that neighbouring lanes are neighbours in memory, as SIMD needs.

use std::collections::BTreeMap;

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp::{Add, Mul};
use okl_ir::operator::UnaryOp;
use okl_ir::tree::{Body, Expr, ExprKind, Program, Stmt, StmtKind, Storage, Type, TypeKind, VarId};
use rustc_hash::FxHashSet;

use crate::lower::Block;
use crate::query::byte_size;

/// What a group's variables may take of its thread's stack. The rest goes on the heap.
const STACK_BYTES: u64 = 512 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Placement {
    LaneLast,
    LaneFirst,
    /// A pointer to the copies of all lanes, or to the one copy of a `@shared` variable.
    Heap,
}

pub struct Arrays {
    lanes: [Expr; 3],
    /// What stands for each variable.
    replacements: BTreeMap<VarId, (VarId, Placement)>,
}

impl Arrays {
    pub fn for_lanes(program: &mut Program, block: &Block, optimize: bool) -> Self {
        let (lanes, addressed) = (block.static_lanes(), addressed_arrays(&block.body));
        let (mut replacements, mut room) = (BTreeMap::new(), STACK_BYTES);
        for variable in block.body.declarations() {
            let copies = match program[variable].storage {
                Storage::Exclusive => block.static_group_size(),
                Storage::Shared => Some(1),
                _ => continue,
            };
            let ty = program[variable].ty.clone();
            let bytes = copies.map(|copies| copies.saturating_mul(byte_size(program, &ty)));
            let left = bytes.and_then(|bytes| room.checked_sub(bytes));
            room = left.unwrap_or(room);
            let by_lane = |ty: Type| lanes.into_iter().flatten().filter(|&count| count != 1).fold(ty, Type::array);
            let (ty, placement) = match left {
                None => (ty.pointer().constant(), Placement::Heap),
                Some(_) if program[variable].storage == Storage::Shared => continue,
                Some(_) if optimize && !addressed.contains(&variable) => {
                    (with_elements(&ty, &by_lane), Placement::LaneLast)
                }
                Some(_) => (by_lane(ty), Placement::LaneFirst),
            };
            let replacement = program.local(program[variable].name.clone(), ty, program[variable].span);
            program[replacement].alignment = program[variable].alignment;
            replacements.insert(variable, (replacement, placement));
        }
        Self { lanes: block.lanes.clone(), replacements }
    }

    /// Makes each `@exclusive` variable in `body` mean the copy of `lane`.
    pub fn choose_lane(&self, program: &Program, body: &mut [Stmt], lane: &[Expr; 3]) {
        body.rewrite_stmts(&mut |stmt| stmt.exprs_mut().for_each(|expr| self.replace(program, expr, lane)));
    }

    fn replace(&self, program: &Program, expr: &mut Expr, lane: &[Expr; 3]) {
        let exclusive = indexed_variable(expr).filter(|&variable| program[variable].storage == Storage::Exclusive);
        let axes = || (0..3).rev().filter(|&axis| self.lanes[axis].integer() != Some(1));
        let by_lane = |array: Expr| axes().fold(array, |array, axis| array.index(lane[axis].clone()));
        match exclusive.and_then(|variable| self.replacements.get(&variable)) {
            Some(&(array, Placement::LaneLast)) => *expr = by_lane(self.reindexed(program, expr.take(), array, lane)),
            Some(&(array, Placement::LaneFirst)) if expr.variable().is_some() => *expr = by_lane(program.use_of(array)),
            Some(&(copies, Placement::Heap)) if expr.variable().is_some() => {
                let number =
                    axes().fold(None, |slower: Option<Expr>, axis| {
                        let own = lane[axis].clone();
                        Some(slower.map_or(own.clone(), |slower| {
                            slower.binary(Mul, self.lanes[axis].clone()).binary(Add, own)
                        }))
                    });
                *expr = program.use_of(copies).index(number.unwrap_or(Expr::int(0)));
            }
            _ => expr.operands_mut().for_each(|operand| self.replace(program, operand, lane)),
        }
    }

    /// The same indices, applied to `array`.
    fn reindexed(&self, program: &Program, element: Expr, array: VarId, lane: &[Expr; 3]) -> Expr {
        let ExprKind::Index(base, mut index) = element.kind else { return program.use_of(array).at(element.span) };
        self.replace(program, &mut index, lane);
        self.reindexed(program, *base, array, lane).index(*index)
    }

    /// Replaces the declarations. What is on the heap is allocated once for each group.
    pub fn declare(&self, program: &Program, block: &mut Block) {
        let mut allocations = Vec::new();
        block.body.rewrite_stmts(&mut |stmt| {
            let StmtKind::Declare(variable, _) = stmt.kind else { return };
            match self.replacements.get(&variable) {
                Some(&(copies, Placement::Heap)) => {
                    let lanes = self
                        .lanes
                        .iter()
                        .filter(|lanes| program[variable].storage == Storage::Exclusive && lanes.integer() != Some(1));
                    let count = lanes.map(|lanes| lanes.clone().cast(Scalar::I64)).reduce(|a, b| a.binary(Mul, b));
                    allocations
                        .push(Stmt::new(StmtKind::Allocate(copies, count.unwrap_or(Expr::int(1))), stmt.take().span));
                }
                Some(&(array, _)) => stmt.kind = StmtKind::Declare(array, None),
                None => {}
            }
        });
        block.body.rewrite_exprs(&mut |expr| {
            if let Some(&(shared, _)) = expr.variable().and_then(|variable| self.replacements.get(&variable)) {
                *expr = program.use_of(shared).pointee();
            }
        });
        block.body.splice(0..0, allocations);
    }
}

/// The variable that `expr` is, or is an element or a row of.
pub fn indexed_variable(expr: &Expr) -> Option<VarId> {
    match &expr.kind {
        ExprKind::Index(base, _) if base.ty.is_array() => indexed_variable(base),
        _ => expr.variable(),
    }
}

/// The arrays, and the structs with arrays, that some pointer may step through, so that their elements must stay side by side.
pub fn addressed_arrays(body: &[Stmt]) -> FxHashSet<VarId> {
    let mut addressed = FxHashSet::default();
    body.walk_exprs(&mut |expr| match &expr.kind {
        ExprKind::Index(..) => {}
        ExprKind::Unary(UnaryOp::Address, place) if place.variable().is_none() => {
            addressed.extend(place.whole_variable())
        }
        _ => addressed.extend(expr.operands().filter(|operand| operand.ty.is_array()).filter_map(Expr::whole_variable)),
    });
    body.walk_stmts(&mut |stmt| {
        addressed.extend(stmt.exprs().filter(|expr| expr.ty.is_array()).filter_map(Expr::whole_variable))
    });
    addressed
}

pub fn with_elements(ty: &Type, change: &dyn Fn(Type) -> Type) -> Type {
    match &ty.kind {
        TypeKind::Array(element, Some(length)) => with_elements(element, change).array(*length),
        _ => change(ty.clone()),
    }
}
