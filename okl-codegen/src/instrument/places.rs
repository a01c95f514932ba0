//! Finds, reads and writes places in watched memory.

use okl_ir::Scalar;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Stmt, Storage, Type, TypeKind, VarId};

use super::code::{Value, after, ask, assignment, number, raw_address, tell, through};
use super::{Rewriter, is_watched, shapes};
use okl_sanitizer::legend::{Access, Contents, Event, Purpose};

/// A write that has begun. The code does it natively at `place`, and then calls `okl_close`.
pub struct Opened {
    pub place: Expr,
    /// That of the old value, if the write reads it.
    pub taint: VarId,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Write,
    Update,
}

impl Rewriter<'_> {
    /// Whether `expr` is read and written through the watcher.
    pub(super) fn is_in_memory(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Variable(variable) => is_watched(self.program, *variable),
            ExprKind::Index(base, _) | ExprKind::Unary(UnaryOp::Deref, base) => {
                base.ty.element().is_some() && !expr.ty.is_void()
            }
            ExprKind::Member(..) => true,
            ExprKind::ForeignMember(base, _) => self.is_in_memory(base),
            _ => false,
        }
    }

    /// The pointer to a variable in watched memory. For an `@exclusive` one, it still needs its lane.
    pub(super) fn home(&mut self, variable: VarId) -> Expr {
        if let Some(&home) = self.homes.get(&variable) {
            return self.program.use_of(home);
        }
        let declared = self.program[variable].clone();
        self.program.make_assignable(&declared.ty);
        let home = self.program.local(declared.name, declared.ty.mutable().pointer(), Span::default());
        let (pointer, id) = (self.program.use_of(home), number(self.file.number_of(self.program, variable)));
        let copies = self.copies.clone().filter(|_| declared.storage == Storage::Exclusive).unwrap_or(number(1));
        let creation = tell("okl_create", [pointer.clone(), id, copies]);
        self.prologue.extend([Stmt::declare(home, None, Span::default()), creation.into_stmt()]);
        self.homes.insert(variable, home);
        self.first_home.get_or_insert(home);
        pointer
    }

    fn lane(&mut self) -> Expr {
        let lane = *self.lane.get_or_insert_with(|| {
            let lane = self.program.local("lane", Scalar::I32.into(), Span::default());
            self.program[lane].storage = Storage::Exclusive;
            // Nothing before the end of the prologue chooses a lane, so this numbers them from zero.
            let next = ask("okl_next_lane", [], Scalar::I32.into());
            self.prologue.push(Stmt::declare(lane, Some(next), Span::default()));
            lane
        });
        self.program.use_of(lane)
    }

    /// A pointer to `place`. A value that is no place is put in one.
    pub(super) fn address(&mut self, place: Expr) -> Value {
        let (ty, span) = (place.ty.clone().pointer(), place.span);
        match place.kind {
            ExprKind::Variable(variable) if is_watched(self.program, variable) => {
                Value::known(match self.program[variable].storage {
                    Storage::Static => {
                        let id = number(self.file.number_of(self.program, variable));
                        ask("okl_table", [id, raw_address(place)], ty)
                    }
                    Storage::Exclusive => ask("okl_own", [self.home(variable), self.lane()], ty),
                    _ => self.home(variable),
                })
            }
            ExprKind::String(_) => Value::known(through("okl_trust", raw_address(place))),
            ExprKind::Unary(UnaryOp::Deref, pointer) if pointer.ty.is_pointer() => self.value(*pointer),
            ExprKind::Index(base, index) if base.ty.element().is_some() => self.element(*base, *index, span),
            ExprKind::Member(base, position) => {
                let whole = self.address(*base);
                whole.map(|whole| raw_address(self.program.member(whole.pointee(), position)))
            }
            _ if place.is_place() => self.natively(place).map(|place| through("okl_trust", raw_address(place))),
            _ => self.address_of_copy(place),
        }
    }

    pub(super) fn address_of_copy(&mut self, value: Expr) -> Value {
        let copy = self.program.local("temporary", value.ty.unqualified(), value.span);
        self.program[copy].address_taken = true;
        let value = self.value(value);
        Value::known(after([self.initialization(copy, value)], self.home(copy)))
    }

    fn element(&mut self, base: Expr, index: Expr, span: Span) -> Value {
        let name = base.whole_variable().map(|variable| self.program[variable].name.to_string());
        let mut index = self.dimensioned(index, &name.unwrap_or_default(), span);
        // The bounds of a whole variable are checked at the access.
        let length = row_length(&base).filter(|_| base.variable().is_none());
        let first = if base.ty.is_array() { self.first_element(base) } else { self.value(base) };
        let is_inside = |length: &u64| index.expr.integer().is_some_and(|at| (0..i128::from(*length)).contains(&at));
        let ty = first.expr.ty.clone();
        let expr = match length.filter(|length| !is_inside(length)) {
            Some(length) => ask("okl_element", [first.expr, index.expr, Expr::int(length.into())], ty),
            None => Expr::new(ExprKind::Binary(BinaryOp::Add, Box::new(first.expr), Box::new(index.expr)), ty, span),
        };
        index.taints.extend(first.taints);
        Value { expr, ..index }
    }

    /// The offset of a `@dim` access is `index + extent * rest`, where `rest` is that of the slower dimensions.
    fn dimensioned(&mut self, mut offset: Expr, name: &str, span: Span) -> Value {
        let Some(&(rank, last_extent)) = self.program.dim_accesses.get(&span) else { return self.value(offset) };
        let mut confine = |index: &mut Expr, extent: Expr| {
            if !self.program.is_pure(&extent) {
                return;
            }
            let (site, ty) = (self.site(span, Event::Dimension(name.into())), index.ty.clone());
            *index = ask("okl_dimension", [site, index.take(), extent], ty);
        };
        let mut rest = &mut offset;
        for _ in 1..rank {
            let ExprKind::Binary(BinaryOp::Add, index, product) = &mut unconverted(rest).kind else {
                return self.value(offset);
            };
            let ExprKind::Binary(BinaryOp::Mul, extent, slower) = &mut unconverted(product).kind else {
                return self.value(offset);
            };
            confine(index, (**extent).clone());
            rest = slower;
        }
        if let Some(extent) = last_extent {
            confine(rest, Expr::int(extent));
        }
        self.value(offset)
    }

    /// A pointer to the first element of `array`, which can reach all of the variable or argument that holds it.
    pub(super) fn first_element(&mut self, array: Expr) -> Value {
        self.address(array).map(|whole| {
            let ty = whole.ty.pointee().map_or(TypeKind::Unknown.into(), Type::decayed);
            whole.cast(ty)
        })
    }

    /// The same, but it can reach only `array`.
    pub(super) fn decayed(&mut self, array: Expr) -> Value {
        let length = row_length(&array).filter(|_| array.is_place() && array.variable().is_none());
        self.first_element(array).map(|first| match (length, first.ty.clone()) {
            (Some(length), ty) => ask("okl_within", [first, number(0), Expr::int(length.into())], ty),
            _ => first,
        })
    }

    pub(super) fn load(&mut self, mut place: Expr) -> Value {
        let is_known = self.suspects.is_always_written(self.program, &place);
        let (site, pointer, part) = self.locate(&mut place, Use::Read);
        let (ty, taints) = (pointer.ty.clone(), Vec::from_iter((!is_known).then(|| self.new_taint())));
        let arguments = [site, pointer].into_iter().chain(taints.iter().map(|&taint| self.program.use_of(taint)));
        *part = ask("okl_read", arguments.collect::<Vec<_>>(), ty).pointee();
        Value { expr: place, taints }
    }

    /// Adds the start of a write to `steps`.
    pub(super) fn open(&mut self, mut place: Expr, usage: Use, steps: &mut Vec<Expr>) -> Opened {
        let (site, pointer, part) = self.locate(&mut place, usage);
        let (ty, taint) = (pointer.ty.clone(), self.new_taint());
        *part = self.hold(ask("okl_open", [site, pointer, self.program.use_of(taint)], ty), steps).pointee();
        Opened { place, taint }
    }

    /// Gives a variable in watched memory its first value.
    pub(super) fn initialization(&mut self, variable: VarId, value: Value) -> Expr {
        let (mut steps, mut place) = (Vec::new(), self.program.use_of(variable));
        place.ty = place.ty.mutable();
        let was_atomic = std::mem::take(&mut self.is_atomic);
        let held = self.hold(value.expr, &mut steps);
        let opened = self.open(place, Use::Write, &mut steps);
        self.is_atomic = was_atomic;
        steps.push(assignment(opened.place, held));
        after(steps, tell("okl_close", [self.merged(&value.taints)]))
    }

    /// Takes out the innermost part of `place` that has an address: a bit-field has none. Gives the site of the access,
    /// the pointer, and where the part was.
    fn locate<'p>(&mut self, place: &'p mut Expr, usage: Use) -> (Expr, Expr, &'p mut Expr) {
        let (span, bit_field) = (place.span, self.bit_field(place));
        let part = match (bit_field.is_some(), place) {
            (true, Expr { kind: ExprKind::Member(whole, _), .. }) => &mut **whole,
            (_, place) => foreign_whole(place),
        };
        let mut access = self.access(&part.ty, usage);
        access.contents = bit_field.unwrap_or(access.contents);
        let site = self.site(span, Event::Access(access));
        let was_atomic = std::mem::take(&mut self.is_atomic);
        let address = self.address(part.take());
        self.is_atomic = was_atomic;
        (site, self.decided(address, span, Purpose::Address), part)
    }

    pub(super) fn access(&self, ty: &Type, usage: Use) -> Access {
        let (contents, pointers) = shapes::contents(self.program, ty);
        let alignment = self.program.layout(ty).map_or(1, |layout| layout.align as usize);
        let (reads, writes) = (usage != Use::Write, usage != Use::Read);
        Access { reads, writes, is_atomic: self.is_atomic, alignment, contents, pointers }
    }

    fn bit_field(&self, place: &Expr) -> Option<Contents> {
        let ExprKind::Member(whole, position) = &place.kind else { return None };
        let field = &self.program[whole.ty.record()?].fields[*position];
        let start = field.offset as usize;
        Some(Contents::BitField(start..start + field.bit_width?.div_ceil(8) as usize))
    }
}

fn row_length(array: &Expr) -> Option<u64> {
    if let TypeKind::Array(_, length) = array.ty.kind { length.filter(|&length| length > 0) } else { None }
}

fn unconverted(expr: &mut Expr) -> &mut Expr {
    match expr {
        Expr { kind: ExprKind::Convert(inner), .. } => unconverted(inner),
        expr => expr,
    }
}

fn foreign_whole(place: &mut Expr) -> &mut Expr {
    match place {
        Expr { kind: ExprKind::ForeignMember(whole, _), .. } => foreign_whole(whole),
        place => place,
    }
}
