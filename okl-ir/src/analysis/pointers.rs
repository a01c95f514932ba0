//! Points-to analysis. It ignores the order of statements, tells apart the calls of a helper by what their
//! arguments point at, and gives each pointer field one answer for all structs of its type.

use std::collections::BTreeSet;
use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{AccessKind, Root, Roots};
use crate::operator::{BinaryOp, UnaryOp};
use crate::tree::{Body, Callee, Expr, ExprKind, FunctionId, Program, RecordId, Stmt, StmtKind, Type, VarId};

/// The kernel itself, or a helper with one pattern of arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame(usize);

impl Frame {
    pub const KERNEL: Self = Self(0);
}

/// Somewhere that holds pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Cell {
    Local(Frame, VarId),
    Memory(Root),
    Result(Frame),
}

#[derive(Debug, Default)]
pub struct Pointers {
    contents: FxHashMap<Cell, Roots>,
    frames: FxHashMap<(FunctionId, Vec<Roots>), Frame>,
    /// For each frame after the kernel's: its helper, and what that does through pointers.
    helpers: Vec<(FunctionId, BTreeSet<(Root, AccessKind)>)>,
    /// The structs that the kernel's caller may have filled in.
    given_records: FxHashSet<RecordId>,
    changed: bool,
}

impl Pointers {
    pub fn of(program: &Program, parameters: &[VarId], body: &[Stmt]) -> Self {
        let mut pointers = Self::default();
        for &parameter in parameters {
            if program[parameter].ty.is_pointer() {
                pointers.add(variable_cell(program, Frame::KERNEL, parameter), &[Root::Argument(parameter)].into());
            }
            pointers.note_given(program, &program[parameter].ty);
        }
        pointers.update(program, body);
        pointers
    }

    /// Takes in a part of the kernel that has been rewritten.
    pub fn update(&mut self, program: &Program, body: &[Stmt]) {
        self.changed = true;
        while mem::take(&mut self.changed) {
            self.follow_body(program, Frame::KERNEL, body);
            for helper in (1..=self.helpers.len()).rev() {
                self.follow_helper(program, Frame(helper));
            }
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
                let mut sources = Vec::new();
                number.walk(&mut |part| sources.extend(part.as_address()));
                if let [only] = sources[..] { targets(only) } else { [Root::Unknown].into() }
            }
            ExprKind::Convert(inner) | ExprKind::Cast(inner) | ExprKind::Assign(_, inner, _) => targets(inner),
            ExprKind::Unary(op, place) if op.writes() => targets(place),
            ExprKind::Binary(op, left, right) => targets(if *op == BinaryOp::Comma { right } else { left }),
            ExprKind::Conditional(_, then, otherwise) => &targets(then) | &targets(otherwise),
            ExprKind::Call(Callee::Function(function), _) if program[*function].body.is_none() => {
                [Root::Unknown].into()
            }
            ExprKind::Call(Callee::Function(function), arguments) => {
                let callee = self.frame_of(program, frame, *function, arguments);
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

    /// [`storage`](Self::storage) with no copy, for the usual case: an element that a plain pointer variable reaches.
    pub(super) fn known_storage(&self, frame: Frame, place: &Expr) -> Option<&Roots> {
        let ExprKind::Index(base, _) = &place.kind else { return None };
        self.contents.get(&Cell::Local(frame, base.variable()?)).filter(|roots| !roots.is_empty())
    }

    /// What the pointers in a variable may point at.
    pub fn held_by(&self, program: &Program, frame: Frame, variable: VarId) -> Roots {
        self.read(variable_cell(program, frame, variable))
    }

    /// What the pointers that lie in `roots` may point at.
    pub fn held_in(&self, roots: &Roots) -> Roots {
        roots.iter().flat_map(|&root| self.read(Cell::Memory(root))).collect()
    }

    pub fn returned(&self, frame: Frame) -> Roots {
        self.read(Cell::Result(frame))
    }

    /// The frame in which a call runs.
    pub fn frame_of(
        &self,
        program: &Program,
        caller: Frame,
        function: FunctionId,
        arguments: &[Expr],
    ) -> Option<Frame> {
        self.frames.get(&self.frame_key(program, caller, function, arguments)).copied()
    }

    /// What a helper does to memory other than its own variables.
    pub(super) fn effects_of(&self, frame: Frame) -> &BTreeSet<(Root, AccessKind)> {
        &self.helpers[frame.0 - 1].1
    }

    fn frame_key(
        &self,
        program: &Program,
        caller: Frame,
        function: FunctionId,
        arguments: &[Expr],
    ) -> (FunctionId, Vec<Roots>) {
        (function, arguments.iter().map(|argument| self.targets(program, caller, argument)).collect())
    }

    fn address(&self, program: &Program, frame: Frame, place: &Expr) -> Roots {
        let mut roots = self.storage(program, frame, place);
        if place.ty.innermost().is_pointer() {
            let field = |cell| if let Cell::Memory(field @ Root::Field(..)) = cell { Some(field) } else { None };
            roots.extend(self.cells(program, frame, place).into_iter().filter_map(field));
        }
        roots
    }

    fn cells(&self, program: &Program, frame: Frame, place: &Expr) -> Vec<Cell> {
        match &place.kind {
            ExprKind::Variable(variable) => vec![variable_cell(program, frame, *variable)],
            ExprKind::Member(base, position) => base
                .ty
                .record()
                .map(|record| Cell::Memory(Root::field(program, record, *position)))
                .into_iter()
                .collect(),
            ExprKind::Index(base, _) if base.ty.is_array() => self.cells(program, frame, base),
            _ => self.storage(program, frame, place).into_iter().map(Cell::Memory).collect(),
        }
    }

    fn read(&self, cell: Cell) -> Roots {
        let mut roots = self.contents.get(&cell).cloned().unwrap_or_default();
        let is_given = match cell {
            Cell::Memory(Root::Field(record, _)) => self.given_records.contains(&record),
            cell => matches!(cell, Cell::Memory(Root::Argument(_) | Root::Unknown)),
        };
        roots.extend(is_given.then_some(Root::Unknown));
        roots
    }

    fn add(&mut self, cell: Cell, roots: &Roots) {
        let contents = self.contents.entry(cell).or_default();
        let before = contents.len();
        contents.extend(roots);
        self.changed |= contents.len() > before;
    }

    fn note_given(&mut self, program: &Program, ty: &Type) {
        match (ty.element(), ty.record()) {
            (Some(element), _) => self.note_given(program, element),
            (_, Some(record)) if self.given_records.insert(record) => {
                program[record].fields.iter().for_each(|field| self.note_given(program, &field.ty));
            }
            _ => {}
        }
    }

    fn follow_helper(&mut self, program: &Program, frame: Frame) {
        let body = program.body_of(self.helpers[frame.0 - 1].0);
        self.follow_body(program, frame, body);
        let mut effects = BTreeSet::new();
        self.body_accesses(program, frame, body, &mut |access| {
            if access.place.and_then(Expr::whole_variable).is_none() {
                effects.insert((access.root, access.kind));
            }
        });
        let earlier = mem::replace(&mut self.helpers[frame.0 - 1].1, effects);
        self.helpers[frame.0 - 1].1.extend(&earlier);
        self.changed |= self.effects_of(frame).len() > earlier.len();
    }

    fn follow_body(&mut self, program: &Program, frame: Frame, body: &[Stmt]) {
        body.walk_stmts(&mut |stmt| {
            stmt.exprs().for_each(|expr| self.follow(program, frame, expr));
            match &stmt.kind {
                StmtKind::Declare(variable, Some(init)) => {
                    self.flow(program, frame, init, variable_cell(program, frame, *variable))
                }
                StmtKind::Return(Some(value)) => self.flow(program, frame, value, Cell::Result(frame)),
                _ => {}
            }
        });
    }

    fn follow(&mut self, program: &Program, frame: Frame, expr: &Expr) {
        expr.operands().for_each(|operand| self.follow(program, frame, operand));
        match (&expr.kind, expr.ty.record()) {
            (ExprKind::Assign(None, target, value), _) if target.ty.is_pointer() => {
                self.cells(program, frame, target).into_iter().for_each(|cell| self.flow(program, frame, value, cell));
            }
            (ExprKind::Temporary(value), _) => self.flow(program, frame, value, Cell::Memory(Root::Temporary)),
            (_, Some(record)) if let Some(parts) = expr.parts() => {
                for (position, part) in parts {
                    self.flow(program, frame, part, Cell::Memory(Root::field(program, record, position)));
                }
            }
            (ExprKind::Call(Callee::Function(function), arguments), _) => {
                self.enter(program, self.frame_key(program, frame, *function, arguments))
            }
            _ => {}
        }
    }

    fn flow(&mut self, program: &Program, frame: Frame, value: &Expr, cell: Cell) {
        match &value.kind {
            _ if !value.ty.innermost().is_pointer() => {}
            ExprKind::List(parts) => parts.iter().for_each(|part| self.flow(program, frame, part, cell)),
            _ => self.add(cell, &self.targets(program, frame, value)),
        }
    }

    fn enter(&mut self, program: &Program, key: (FunctionId, Vec<Roots>)) {
        if self.frames.contains_key(&key) {
            return;
        }
        self.helpers.push((key.0, BTreeSet::new()));
        let frame = Frame(self.helpers.len());
        for (&parameter, roots) in program[key.0].parameters.iter().zip(&key.1) {
            self.add(variable_cell(program, frame, parameter), roots);
        }
        self.frames.insert(key, frame);
        self.follow_helper(program, frame);
    }
}

fn variable_cell(program: &Program, frame: Frame, variable: VarId) -> Cell {
    let is_only_named = program[variable].ty.is_pointer() && !program[variable].address_taken;
    if is_only_named { Cell::Local(frame, variable) } else { Cell::Memory(Root::Variable(variable)) }
}
