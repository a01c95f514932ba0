//! Alias analysis: what each pointer of a kernel may point at. OKL's rules, barriers, atomics and address spaces all
//! rest on it.
//!
//! It ignores the order of statements, tells apart the calls of a helper by what their arguments point at, and gives
//! each pointer field one answer for all structs of its type. Its facts only ever grow, so moving or deleting code
//! leaves them true, and new variables and calls are taken in by [`Pointers::update`].

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{AccessKind, Root, Roots};
use crate::operator::{BinaryOp, UnaryOp};
use crate::tree::{Body, Callee, Expr, ExprKind, FunctionId, Program, RecordId, Stmt, StmtKind, Type, VarId};

/// A calling context: the kernel itself, or a helper with one pattern of arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame(usize);

impl Frame {
    pub const KERNEL: Self = Self(0);
}

/// A helper, and what each of its arguments may point at.
type CallPattern = (FunctionId, Vec<Roots>);

/// Somewhere that holds pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Cell {
    /// A pointer variable whose address is never taken, which has a value of its own in each frame.
    Local(Frame, VarId),
    Memory(Root),
    Result(Frame),
}

#[derive(Debug)]
struct HelperFrame {
    helper: FunctionId,
    /// What the helper does through pointers.
    accesses: BTreeSet<(Root, AccessKind)>,
}

#[derive(Debug, Default)]
pub struct Pointers {
    /// What the pointers in each cell may point at.
    contents: FxHashMap<Cell, Roots>,
    frames: FxHashMap<CallPattern, Frame>,
    /// The frames after the kernel's, in the order of their numbers.
    helper_frames: Vec<HelperFrame>,
    /// The structs that the kernel's caller may have filled in, and whose pointers are therefore unknown.
    records_from_caller: FxHashSet<RecordId>,
    /// Whether any fact was added in the current round of the search for a fixed point.
    has_grown: bool,
}

impl Pointers {
    /// Analyses a kernel.
    pub fn of(program: &Program, parameters: &[VarId], body: &[Stmt]) -> Self {
        let mut pointers = Self::default();
        for &parameter in parameters {
            if program[parameter].ty.is_pointer() {
                pointers.add(variable_cell(program, Frame::KERNEL, parameter), &[Root::Argument(parameter)].into());
            }
            pointers.note_records_from_caller(program, &program[parameter].ty);
        }
        pointers.update(program, body);
        pointers
    }

    /// Takes in a part of the kernel that has been rewritten.
    pub fn update(&mut self, program: &Program, body: &[Stmt]) {
        self.has_grown = false;
        self.follow_body(program, Frame::KERNEL, body);
        while mem::take(&mut self.has_grown) {
            for number in (1..=self.helper_frames.len()).rev() {
                self.follow_helper(program, Frame(number));
            }
            self.follow_body(program, Frame::KERNEL, body);
        }
    }

    /// What the value of `pointer` may point at.
    pub fn targets(&self, program: &Program, frame: Frame, pointer: &Expr) -> Roots {
        let targets = |expr| self.targets(program, frame, expr);
        match &pointer.kind {
            ExprKind::String(_) => [Root::Text].into(),
            ExprKind::Temporary(_) => [Root::Temporary].into(),
            ExprKind::Unary(UnaryOp::Address, place) => self.address(program, frame, place),
            _ if pointer.ty.is_array() => self.address(program, frame, pointer),
            _ if pointer.ty.is_opaque() => [Root::Unknown].into(),
            _ if !pointer.ty.is_pointer() => Roots::new(),
            ExprKind::Cast(number) if number.ty.is_integer() => {
                // A number that was made from one pointer, within the same expression, still points where that does.
                let mut sources = Vec::new();
                number.walk(&mut |part| sources.extend(part.as_address()));
                if let [only] = sources[..] { targets(only) } else { [Root::Unknown].into() }
            }
            ExprKind::Convert(inner) | ExprKind::Cast(inner) | ExprKind::Assign(_, inner, _) => targets(inner),
            ExprKind::Unary(op, place) if op.writes() => targets(place),
            ExprKind::Binary(BinaryOp::Comma, _, last) => targets(last),
            ExprKind::Binary(_, moved, _) => targets(moved),
            ExprKind::Conditional(_, then, otherwise) => &targets(then) | &targets(otherwise),
            ExprKind::Call(Callee::Function(helper), _) if program[*helper].body.is_none() => [Root::Unknown].into(),
            ExprKind::Call(Callee::Function(helper), arguments) => {
                let callee = self.frame_of(program, frame, *helper, arguments);
                callee.map(|callee| self.returned(callee)).unwrap_or_default()
            }
            ExprKind::Null => Roots::new(),
            _ => self.cells(program, frame, pointer).into_iter().flat_map(|cell| self.read(cell)).collect(),
        }
    }

    /// The memory that `place` lies in.
    pub fn storage(&self, program: &Program, frame: Frame, place: &Expr) -> Roots {
        match &place.kind {
            ExprKind::Variable(variable) => [Root::Variable(*variable)].into(),
            ExprKind::String(_) => [Root::Text].into(),
            ExprKind::Index(base, _) | ExprKind::Unary(UnaryOp::Deref, base) if !base.ty.is_array() => {
                self.targets(program, frame, base)
            }
            ExprKind::Index(base, _) | ExprKind::Member(base, _) | ExprKind::ForeignMember(base, _) => {
                self.storage(program, frame, base)
            }
            _ => [Root::Temporary].into(),
        }
    }

    /// The same as `storage`, but quick in the usual case: an element that a plain pointer variable reaches.
    pub(super) fn storage_without_copy(&self, program: &Program, frame: Frame, place: &Expr) -> Cow<'_, Roots> {
        if let ExprKind::Index(base, _) = &place.kind
            && let Some(pointer) = base.variable()
            && let Some(roots) = self.contents.get(&Cell::Local(frame, pointer))
        {
            return Cow::Borrowed(roots);
        }
        Cow::Owned(self.storage(program, frame, place))
    }

    /// What the pointers in a variable may point at.
    pub fn held_by(&self, program: &Program, frame: Frame, variable: VarId) -> Roots {
        self.read(variable_cell(program, frame, variable))
    }

    /// What the pointers that lie in `roots` may point at.
    pub fn held_in(&self, roots: &Roots) -> Roots {
        roots.iter().flat_map(|&root| self.read(Cell::Memory(root))).collect()
    }

    /// What the result of a helper may point at.
    pub fn returned(&self, frame: Frame) -> Roots {
        self.read(Cell::Result(frame))
    }

    /// The frame in which a call runs.
    pub fn frame_of(&self, program: &Program, caller: Frame, helper: FunctionId, arguments: &[Expr]) -> Option<Frame> {
        self.frames.get(&self.call_pattern(program, caller, helper, arguments)).copied()
    }

    /// What a helper does to memory other than the variables that it names.
    pub(super) fn accesses_of(&self, frame: Frame) -> &BTreeSet<(Root, AccessKind)> {
        &self.helper_frames[frame.0 - 1].accesses
    }

    fn call_pattern(&self, program: &Program, caller: Frame, helper: FunctionId, arguments: &[Expr]) -> CallPattern {
        (helper, arguments.iter().map(|argument| self.targets(program, caller, argument)).collect())
    }

    /// What the address of `place` points at. For a pointer field, that includes the field's own root.
    fn address(&self, program: &Program, frame: Frame, place: &Expr) -> Roots {
        let mut roots = self.storage(program, frame, place);
        if place.ty.innermost().is_pointer() {
            for cell in self.cells(program, frame, place) {
                if let Cell::Memory(field @ Root::Field(..)) = cell {
                    roots.insert(field);
                }
            }
        }
        roots
    }

    /// The cells that may hold the pointer which `place` names.
    fn cells(&self, program: &Program, frame: Frame, place: &Expr) -> Vec<Cell> {
        match &place.kind {
            ExprKind::Variable(variable) => vec![variable_cell(program, frame, *variable)],
            ExprKind::Member(base, position) => match base.ty.record() {
                Some(record) => vec![Cell::Memory(Root::field(program, record, *position))],
                None => Vec::new(),
            },
            ExprKind::Index(base, _) if base.ty.is_array() => self.cells(program, frame, base),
            _ => self.storage(program, frame, place).into_iter().map(Cell::Memory).collect(),
        }
    }

    fn read(&self, cell: Cell) -> Roots {
        let mut roots = self.contents.get(&cell).cloned().unwrap_or_default();
        let is_from_caller = match cell {
            Cell::Memory(Root::Field(record, _)) => self.records_from_caller.contains(&record),
            _ => matches!(cell, Cell::Memory(Root::Argument(_) | Root::Unknown)),
        };
        if is_from_caller {
            roots.insert(Root::Unknown);
        }
        roots
    }

    fn add(&mut self, cell: Cell, roots: &Roots) {
        let contents = self.contents.entry(cell).or_default();
        let before = contents.len();
        contents.extend(roots);
        self.has_grown |= contents.len() > before;
    }

    fn note_records_from_caller(&mut self, program: &Program, ty: &Type) {
        if let Some(element) = ty.element() {
            self.note_records_from_caller(program, element);
        } else if let Some(record) = ty.record()
            && self.records_from_caller.insert(record)
        {
            for field in &program[record].fields {
                self.note_records_from_caller(program, &field.ty);
            }
        }
    }

    fn follow_helper(&mut self, program: &Program, frame: Frame) {
        let body = program.body_of(self.helper_frames[frame.0 - 1].helper);
        self.follow_body(program, frame, body);
        let mut found = Vec::new();
        self.body_accesses(program, frame, body, &mut |access| {
            if access.place.and_then(Expr::whole_variable).is_none() {
                found.push((access.root, access.kind));
            }
        });
        for access in found {
            self.has_grown |= self.helper_frames[frame.0 - 1].accesses.insert(access);
        }
    }

    fn follow_body(&mut self, program: &Program, frame: Frame, body: &[Stmt]) {
        body.walk_stmts(&mut |stmt| {
            for expr in stmt.exprs() {
                self.follow_expr(program, frame, expr);
            }
            match &stmt.kind {
                StmtKind::Declare(variable, Some(init)) => {
                    self.store(program, frame, init, variable_cell(program, frame, *variable));
                }
                StmtKind::Return(Some(value)) => self.store(program, frame, value, Cell::Result(frame)),
                _ => {}
            }
        });
    }

    fn follow_expr(&mut self, program: &Program, frame: Frame, expr: &Expr) {
        for operand in expr.operands() {
            self.follow_expr(program, frame, operand);
        }
        match &expr.kind {
            ExprKind::Assign(None, target, value) if target.ty.is_pointer() => {
                for cell in self.cells(program, frame, target) {
                    self.store(program, frame, value, cell);
                }
            }
            ExprKind::Temporary(value) => self.store(program, frame, value, Cell::Memory(Root::Temporary)),
            ExprKind::Call(Callee::Function(helper), arguments) => {
                self.enter(program, self.call_pattern(program, frame, *helper, arguments));
            }
            _ => {
                let (Some(record), Some(parts)) = (expr.ty.record(), expr.parts()) else { return };
                for (position, part) in parts {
                    self.store(program, frame, part, Cell::Memory(Root::field(program, record, position)));
                }
            }
        }
    }

    /// Notes that `cell` may hold `value`, if that is a pointer or an array of pointers.
    fn store(&mut self, program: &Program, frame: Frame, value: &Expr, cell: Cell) {
        if !value.ty.innermost().is_pointer() {
            return;
        }
        if let ExprKind::List(parts) = &value.kind {
            for part in parts {
                self.store(program, frame, part, cell);
            }
        } else {
            self.add(cell, &self.targets(program, frame, value));
        }
    }

    /// Makes the frame of a call, the first time that its pattern is seen.
    fn enter(&mut self, program: &Program, pattern: CallPattern) {
        if self.frames.contains_key(&pattern) {
            return;
        }
        let (helper, arguments) = &pattern;
        self.helper_frames.push(HelperFrame { helper: *helper, accesses: BTreeSet::new() });
        let frame = Frame(self.helper_frames.len());
        for (&parameter, roots) in program[*helper].parameters.iter().zip(arguments) {
            self.add(variable_cell(program, frame, parameter), roots);
        }
        self.frames.insert(pattern, frame);
        self.follow_helper(program, frame);
    }
}

fn variable_cell(program: &Program, frame: Frame, variable: VarId) -> Cell {
    let is_only_named = program[variable].ty.is_pointer() && !program[variable].address_taken;
    if is_only_named { Cell::Local(frame, variable) } else { Cell::Memory(Root::Variable(variable)) }
}
