//! Places of either kind, in memory and among the locals: their parts, and copies of them.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp::{Add, Mul};
use okl_ir::tree::{Expr, ExprKind, Type, TypeKind};

use super::gang::Gang;
use super::value::{Attempt, Local, Memory, Number, Place, Value, spelled_cast};

/// The longest array that is copied, since that is done element by element.
const MAX_COPIED_ELEMENTS: u64 = 64;

impl Gang<'_> {
    /// The place that lies `count` places of the same type further on.
    pub fn advance(&mut self, place: Place, count: Number) -> Attempt<Place> {
        match place {
            Place::Memory(memory) => Ok(Place::Memory(self.advance_memory(memory, count))),
            // Kernels write `(&v.x)[k]`, but the fields of a local have become variables of their own.
            Place::Local(local) if local.is_field && count.integer() != Some(0) => {
                self.refuse("steps from one field of a private struct to another")
            }
            Place::Local(local) => {
                let count = self.convert(count, Scalar::I32);
                let index = if local.index.integer() == Some(0) { count } else { self.binary(Add, local.index, count) };
                Ok(Place::Local(Local { index, ..local }))
            }
        }
    }

    /// The first element of an array.
    pub fn decay(&mut self, array: Place) -> Place {
        let TypeKind::Array(element, length) = array.ty().kind.clone() else { return array };
        match array {
            Place::Memory(memory) => Place::Memory(Memory { origin: memory.origin.index(Expr::int(0)), ..memory }),
            Place::Local(local) => {
                let index = self.binary(Mul, local.index, Number::int(length.unwrap_or(1).into()));
                Place::Local(Local { index, ty: element.unqualified(), is_field: false, ..local })
            }
        }
    }

    pub fn member(&mut self, record: Place, position: usize) -> Attempt<Place> {
        let id = record.ty().record().expect("only a record has members");
        let field = self.program[id].fields[position].clone();
        if field.bit_width.is_some() {
            return self.refuse("uses a bit-field");
        }
        Ok(match record {
            Place::Memory(memory) => {
                Place::Memory(Memory { origin: self.program.member(memory.origin, position), ..memory })
            }
            Place::Local(mut local) => {
                local.fields.push(position);
                Place::Local(Local { ty: field.ty.unqualified(), is_field: true, ..local })
            }
        })
    }

    /// The same place, taken to hold a value of the type that `pointer` points at.
    pub fn reinterpret(&self, place: Place, pointer: &Type) -> Attempt<Place> {
        let wanted = pointer.pointee().expect("this is a pointer");
        match place {
            _ if place.ty().unqualified().kind == wanted.unqualified().kind
                && place.ty().is_const() == wanted.is_const() =>
            {
                Ok(place)
            }
            Place::Local(_) if place.ty().unqualified().kind == wanted.unqualified().kind => Ok(place),
            Place::Local(_) => self.refuse("casts a pointer to a private variable"),
            Place::Memory(memory) => Ok(Place::Memory(Memory {
                origin: spelled_cast(memory.address(), pointer.unqualified()).pointee(),
                ..memory
            })),
        }
    }

    pub fn load(&mut self, place: Place) -> Attempt<Value> {
        match &place {
            _ if place.ty().is_aggregate() => Ok(Value::Aggregate(place)),
            _ if place.ty().is_void() => Ok(Value::Void),
            Place::Memory(memory) => self.load_memory(memory),
            Place::Local(local) => self.load_local(local),
        }
    }

    /// `is_first` says that this initialises the place.
    pub fn store(&mut self, place: &Place, value: Value, is_first: bool) -> Attempt<()> {
        match (place, value) {
            (_, Value::Aggregate(source)) => {
                // Either address may be computed from what the copy overwrites.
                let source = self.save_place("source", source);
                let target = self.save_place("target", place.clone());
                self.copy(target, source, is_first)
            }
            (Place::Memory(memory), value) => self.store_memory(memory, value),
            (Place::Local(local), value) => self.store_local(local, value, is_first),
        }
    }

    fn copy(&mut self, target: Place, source: Place, is_first: bool) -> Attempt<()> {
        if !target.ty().is_aggregate() {
            let value = self.load(source)?;
            return self.store(&target, value, is_first);
        }
        for position in 0..self.count_parts(target.ty())? {
            let to = self.part(target.clone(), position)?;
            let from = self.part(source.clone(), position)?;
            self.copy(to, from, is_first)?;
        }
        Ok(())
    }

    /// The number of elements or fields of an aggregate.
    fn count_parts(&mut self, ty: &Type) -> Attempt<usize> {
        self.visit_node()?;
        match ty.kind {
            TypeKind::Array(_, Some(length @ ..=MAX_COPIED_ELEMENTS)) => Ok(length as usize),
            TypeKind::Record(record) if !self.program[record].is_union => Ok(self.program[record].fields.len()),
            _ => self.refuse("copies a union or a long array"),
        }
    }

    /// An element or a field.
    fn part(&mut self, whole: Place, position: usize) -> Attempt<Place> {
        if !whole.ty().is_array() {
            return self.member(whole, position);
        }
        let first = self.decay(whole);
        self.advance(first, Number::int(position as i128))
    }

    /// Gives a new local its first value. Its arrays hold zeros already.
    pub fn initialize(&mut self, place: Place, init: &Expr) -> Attempt<()> {
        let ExprKind::List(parts) = &init.kind else {
            let value = self.value(init)?;
            return self.store(&place, value, true);
        };
        if !place.ty().is_aggregate() {
            return self.refuse("has braces around a number");
        }
        for (position, part) in parts.iter().enumerate() {
            let part_place = self.part(place.clone(), position)?;
            self.initialize(part_place, part)?;
        }
        if let Some(record) = place.ty().record() {
            for position in parts.len()..self.program[record].fields.len() {
                let field = self.member(place.clone(), position)?;
                let zero = self.program.zero(field.ty());
                self.initialize(field, &zero)?;
            }
        }
        Ok(())
    }

    /// `place` in a form that is cheap to repeat, and that later code cannot move.
    pub fn save_place(&mut self, name: &str, place: Place) -> Place {
        match place {
            Place::Memory(memory) => Place::Memory(self.save_memory(name, memory)),
            Place::Local(local) => Place::Local(Local { index: self.save("index", local.index), ..local }),
        }
    }

    /// Saves `value`, unless it is an aggregate.
    pub fn save_number_or_pointer(&mut self, value: Value) -> Value {
        match value {
            Value::Number(number) => Value::Number(self.save("value", number)),
            Value::Pointer(target) => Value::Pointer(self.save_place("pointer", target)),
            Value::Void | Value::Aggregate(_) => value,
        }
    }

    /// `value` in a form that later code cannot change.
    pub fn save_value(&mut self, value: Value) -> Attempt<Value> {
        let Value::Aggregate(place) = &value else { return Ok(self.save_number_or_pointer(value)) };
        let ty = place.ty().clone();
        Ok(Value::Aggregate(Place::Local(self.declare_with("copy", &ty, value)?)))
    }
}
