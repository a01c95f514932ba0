//! Finds, reads and writes places in the sanitizer's memory.

use okl_ir::Scalar;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Stmt, Storage, Type, TypeKind, VarId};
use okl_sanitizer::debug_info::{Access, Contents, Event, Purpose};

use super::code::{Value, address_of, assignment, call, convert_pointer, number, sequence, void_call};
use super::{Rewriter, layout, lives_in_sanitizer};

#[derive(Clone, Copy, PartialEq)]
pub enum AccessKind {
    Read,
    Write,
    /// A read and then a write, as in `+=`.
    Update,
}

/// A write that has begun. The code makes it at `place`, and then calls `okl_end_write`.
pub struct PendingWrite {
    pub place: Expr,
    /// The taint of the old value, if the write reads it.
    pub old_taint: VarId,
}

/// An access that has been taken apart.
struct Located<'p> {
    site: Expr,
    /// The sanitizer's pointer to what is accessed.
    pointer: Expr,
    /// The part of the place that the pointer stands for, which the caller must fill in.
    hole: &'p mut Expr,
}

impl Rewriter<'_> {
    /// Whether `expr` is read and written through the sanitizer.
    pub(super) fn is_in_memory(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Variable(variable) => lives_in_sanitizer(self.program, *variable),
            ExprKind::Index(base, _) | ExprKind::Unary(UnaryOp::Deref, base) => {
                base.ty.element().is_some() && !expr.ty.is_void()
            }
            ExprKind::Member(..) => true,
            ExprKind::ForeignMember(base, _) => self.is_in_memory(base),
            _ => false,
        }
    }

    /// The pointer to a variable in the sanitizer's memory. For an `@exclusive` one, it still needs its lane.
    pub(super) fn pointer_to(&mut self, id: VarId) -> Expr {
        if let Some(&pointer) = self.pointers.get(&id) {
            return self.program.use_of(pointer);
        }
        let variable = self.program[id].clone();
        self.program.make_assignable(&variable.ty);
        let pointer = self.program.local(variable.name, variable.ty.mutable().pointer(), Span::default());
        let variable_number = number(self.file.variable_number(self.program, id));
        let copies = match &self.group_size {
            Some(lanes) if variable.storage == Storage::Exclusive => lanes.clone(),
            _ => number(1),
        };
        let allocation = void_call("okl_allocate", [self.program.use_of(pointer), variable_number, copies]);
        self.prologue.extend([Stmt::declare(pointer, None, Span::default()), allocation.into_stmt()]);
        self.pointers.insert(id, pointer);
        self.first_pointer.get_or_insert(pointer);
        self.program.use_of(pointer)
    }

    /// The number of the running lane.
    fn lane(&mut self) -> Expr {
        if let Some(lane) = self.lane {
            return self.program.use_of(lane);
        }
        let lane = self.program.local("lane", Scalar::I32.into(), Span::default());
        self.program[lane].storage = Storage::Exclusive;
        // Nothing before the end of the prologue chooses a lane, so this numbers them from zero.
        let next = call("okl_next_lane", [], Scalar::I32.into());
        self.prologue.push(Stmt::declare(lane, Some(next), Span::default()));
        self.lane = Some(lane);
        self.program.use_of(lane)
    }

    /// A pointer to `place`. A value that is no place is put in one.
    pub(super) fn address(&mut self, place: Expr) -> Value {
        let span = place.span;
        match place.kind {
            ExprKind::Variable(variable) if lives_in_sanitizer(self.program, variable) => {
                Value::untainted(self.address_of_variable(variable, place))
            }
            ExprKind::String(_) => Value::untainted(convert_pointer("okl_unchecked", address_of(place))),
            ExprKind::Unary(UnaryOp::Deref, pointer) if pointer.ty.is_pointer() => self.value(*pointer),
            ExprKind::Index(base, index) if base.ty.element().is_some() => self.address_of_element(*base, *index, span),
            ExprKind::Member(base, position) => {
                let whole = self.address(*base);
                whole.map(|whole| address_of(self.program.member(whole.pointee(), position)))
            }
            _ if place.is_place() => {
                let foreign = self.with_instrumented_operands(place);
                foreign.map(|place| convert_pointer("okl_unchecked", address_of(place)))
            }
            _ => self.address_of_copy(place),
        }
    }

    fn address_of_variable(&mut self, variable: VarId, place: Expr) -> Expr {
        let ty = place.ty.clone().pointer();
        match self.program[variable].storage {
            Storage::Static => {
                let variable_number = number(self.file.variable_number(self.program, variable));
                call("okl_constant", [variable_number, address_of(place)], ty)
            }
            Storage::Exclusive => call("okl_copy_of_lane", [self.pointer_to(variable), self.lane()], ty),
            Storage::Private | Storage::Shared | Storage::Label => self.pointer_to(variable),
        }
    }

    pub(super) fn address_of_copy(&mut self, value: Expr) -> Value {
        let copy = self.program.local("temporary", value.ty.unqualified(), value.span);
        self.program[copy].address_taken = true;
        let value = self.value(value);
        let initialization = self.initialization(copy, value);
        Value::untainted(sequence([initialization], self.pointer_to(copy)))
    }

    fn address_of_element(&mut self, base: Expr, mut index: Expr, span: Span) -> Value {
        let name = base.whole_variable().map(|variable| self.program[variable].name.to_string());
        self.check_dimensions(&mut index, &name.unwrap_or_default(), span);
        let index = self.value(index);
        let row_length = row_length(&base);
        let first = if base.ty.is_array() { self.first_element(base) } else { self.value(base) };

        let ty = first.expr.ty.clone();
        let constant_index = index.expr.integer().and_then(|index| u64::try_from(index).ok());
        let expr = match row_length {
            Some(length) if constant_index.is_none_or(|index| index >= length) => {
                call("okl_element", [first.expr, index.expr, Expr::int(length.into())], ty)
            }
            _ => Expr::new(ExprKind::Binary(BinaryOp::Add, Box::new(first.expr), Box::new(index.expr)), ty, span),
        };
        Value { expr, taints: [index.taints, first.taints].concat() }
    }

    /// Has each index of a `@dim` access compared with its extent. The offset is `index + extent * rest`, where `rest`
    /// is the offset within the slower dimensions.
    fn check_dimensions(&mut self, offset: &mut Expr, name: &str, span: Span) {
        let Some(&(rank, last_extent)) = self.program.dim_accesses.get(&span) else { return };
        let mut rest = offset;
        for _ in 1..rank {
            let ExprKind::Binary(BinaryOp::Add, index, product) = &mut unconverted(rest).kind else { return };
            let ExprKind::Binary(BinaryOp::Mul, extent, slower) = &mut unconverted(product).kind else { return };
            if self.program.is_pure(extent) {
                self.check_index(index, (**extent).clone(), name, span);
            }
            rest = slower;
        }
        if let Some(extent) = last_extent {
            self.check_index(rest, Expr::int(extent), name, span);
        }
    }

    fn check_index(&mut self, index: &mut Expr, extent: Expr, name: &str, span: Span) {
        let site = self.site(span, Event::Dimension(name.into()));
        let ty = index.ty.clone();
        *index = call("okl_dimension", [site, index.take(), extent], ty);
    }

    /// A pointer to the first element of `array`, which can reach all of the variable or argument that holds it.
    pub(super) fn first_element(&mut self, array: Expr) -> Value {
        self.address(array).map(|whole| {
            let ty = whole.ty.pointee().map_or(TypeKind::Unknown.into(), Type::decayed);
            whole.cast(ty)
        })
    }

    /// A pointer to the first element of `array`, which can reach only that array.
    pub(super) fn decayed(&mut self, array: Expr) -> Value {
        let row_length = if array.is_place() { row_length(&array) } else { None };
        let first = self.first_element(array);
        let Some(length) = row_length else { return first };
        let ty = first.expr.ty.clone();
        first.map(|first| call("okl_confine", [first, number(0), Expr::int(length.into())], ty))
    }

    pub(super) fn load(&mut self, mut place: Expr) -> Value {
        let is_initialized = self.analysis.is_always_initialized(self.program, &place);
        let Located { site, pointer, hole } = self.locate(&mut place, AccessKind::Read);
        let ty = pointer.ty.clone();
        let mut arguments = vec![site, pointer];
        let mut taints = Vec::new();
        if !is_initialized {
            let taint = self.new_taint();
            arguments.push(self.program.use_of(taint));
            taints.push(taint);
        }
        *hole = call("okl_read", arguments, ty).pointee();
        Value { expr: place, taints }
    }

    /// Adds the start of a write to `steps`.
    pub(super) fn begin_write(&mut self, mut place: Expr, kind: AccessKind, steps: &mut Vec<Expr>) -> PendingWrite {
        let Located { site, pointer, hole } = self.locate(&mut place, kind);
        let ty = pointer.ty.clone();
        let old_taint = self.new_taint();
        let address = call("okl_begin_write", [site, pointer, self.program.use_of(old_taint)], ty);
        *hole = self.evaluate_now(address, steps).pointee();
        PendingWrite { place, old_taint }
    }

    /// Gives a variable in the sanitizer's memory its first value.
    pub(super) fn initialization(&mut self, variable: VarId, value: Value) -> Expr {
        let mut place = self.program.use_of(variable);
        place.ty = place.ty.mutable();
        let mut steps = Vec::new();
        let first_value = self.evaluate_now(value.expr, &mut steps);
        let write = self.with_atomicity(false, |this| this.begin_write(place, AccessKind::Write, &mut steps));
        steps.push(assignment(write.place, first_value));
        sequence(steps, void_call("okl_end_write", [self.merged(&value.taints)]))
    }

    /// Takes out the innermost part of `place` that has an address. A bit-field has none, and a foreign member none
    /// that we know.
    fn locate<'p>(&mut self, place: &'p mut Expr, kind: AccessKind) -> Located<'p> {
        let span = place.span;
        let bit_field = self.bit_field_bytes(place);
        let hole = match (bit_field.is_some(), place) {
            (true, Expr { kind: ExprKind::Member(whole, _), .. }) => &mut **whole,
            (_, place) => without_foreign_members(place),
        };
        let mut access = self.describe_access(&hole.ty, kind);
        if let Some(contents) = bit_field {
            access.contents = contents;
        }
        let site = self.site(span, Event::Access(access));
        // What is read to work out the address is not part of an atomic access.
        let address = self.with_atomicity(false, |this| this.address(hole.take()));
        Located { site, pointer: self.require_initialized(address, span, Purpose::Address), hole }
    }

    pub(super) fn describe_access(&self, ty: &Type, kind: AccessKind) -> Access {
        let (contents, pointers) = layout::contents(self.program, ty);
        Access {
            reads: kind != AccessKind::Write,
            writes: kind != AccessKind::Read,
            is_atomic: self.is_atomic,
            alignment: self.program.layout(ty).map_or(1, |layout| layout.align as usize),
            contents,
            pointers,
        }
    }

    fn bit_field_bytes(&self, place: &Expr) -> Option<Contents> {
        let ExprKind::Member(whole, position) = &place.kind else { return None };
        let field = &self.program[whole.ty.record()?].fields[*position];
        let start = field.offset as usize;
        let length = field.bit_width?.div_ceil(8) as usize;
        Some(Contents::BitField(start..start + length))
    }
}

/// The length of an array that is a part of something larger. The bounds of a whole variable are checked at each access.
fn row_length(array: &Expr) -> Option<u64> {
    match array.ty.kind {
        TypeKind::Array(_, Some(length)) if length > 0 && array.variable().is_none() => Some(length),
        _ => None,
    }
}

fn unconverted(expr: &mut Expr) -> &mut Expr {
    match expr {
        Expr { kind: ExprKind::Convert(inner), .. } => unconverted(inner),
        expr => expr,
    }
}

fn without_foreign_members(place: &mut Expr) -> &mut Expr {
    match place {
        Expr { kind: ExprKind::ForeignMember(whole, _), .. } => without_foreign_members(whole),
        place => place,
    }
}
