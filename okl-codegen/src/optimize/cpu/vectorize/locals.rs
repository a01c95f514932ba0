//! The variables that each lane has for itself.
//!
//! ```text
//! struct { int id; float v[3]; } s;   =>   long s_id; okl_float8 s_v[3];
//! ```
//!
//! A struct is split into its *leaves*, and an array of anything becomes one array for each leaf, with the lane last.
//! A leaf keeps the shape of its first value until another is assigned, or only some lanes assign it.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp::{Add, Mul};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Name, Type, TypeKind};
use rustc_hash::FxHashMap;

use super::gang::{Gang, library_call, vector_select};
use super::memory::splatted;
use super::value::{Attempt, Linear, Local, Memory, Number, Place, Spread, Value, Vectors, spelled_cast};

/// The most that the private arrays of a gang may take of the stack.
pub const MAX_PRIVATE_BYTES: u64 = 32 << 10;

/// The shape that an earlier attempt found a leaf to need.
#[derive(Clone, PartialEq)]
pub enum Guess {
    /// With this literal as its stride.
    Linear(Expr),
    Varying,
}

impl Guess {
    pub fn is_varying(&self) -> bool {
        *self == Self::Varying
    }
}

pub struct Object {
    name: Name,
    /// The region in which an assignment is one by every lane that can still read the variable.
    pub home: usize,
    /// By the positions of the fields that lead to each.
    leaves: FxHashMap<Vec<usize>, Leaf>,
}

#[derive(Clone)]
enum Leaf {
    /// Its expressions are the variables that hold it.
    Number(Number),
    /// The same, but they are arrays, and it is not linear.
    Array(Number),
    /// What it points at. The origin of a place in memory is `*variable`.
    Pointer(Place),
}

impl Gang<'_> {
    fn new_object(&mut self, name: &str, ty: &Type) -> Local {
        let object = Object { name: name.into(), home: self.region().id, leaves: FxHashMap::default() };
        self.objects.push(object);
        self.whole_object(self.objects.len() - 1, ty)
    }

    pub fn whole_object(&self, object: usize, ty: &Type) -> Local {
        Local { object, fields: Vec::new(), index: Number::int(0), ty: ty.unqualified(), is_field: false }
    }

    /// Declares a variable with no value yet, but for zeros in its arrays if `is_zeroed`.
    pub fn declare(&mut self, name: &str, ty: &Type, is_zeroed: bool) -> Attempt<Local> {
        let local = self.new_object(name, ty);
        self.declare_leaves(local.object, &mut Vec::new(), ty, None, is_zeroed)?;
        Ok(local)
    }

    /// Declares a variable with this first value.
    pub fn declare_with(&mut self, name: &str, ty: &Type, value: Value) -> Attempt<Local> {
        let is_guessed = self.findings.shapes.contains_key(&(self.objects.len(), Vec::new()));
        let leaf = match value {
            Value::Number(number) if !is_guessed && ty.is_const() => Leaf::Number(self.save(name, number)),
            Value::Number(number) if !is_guessed => Leaf::Number(self.variables_for(name, number)),
            Value::Pointer(target) => Leaf::Pointer(self.save_place(name, target)),
            _ => {
                let local = self.declare(name, ty, false)?;
                self.store(&Place::Local(local.clone()), value, true)?;
                return Ok(local);
            }
        };
        let local = self.new_object(name, ty);
        self.objects[local.object].leaves.insert(Vec::new(), leaf);
        Ok(local)
    }

    fn variables_for(&mut self, name: &str, number: Number) -> Number {
        let mut variable = |value: Expr| self.variable(name, value.ty.unqualified(), Some(value));
        match number {
            Number::Uniform(value) => Number::Uniform(variable(value)),
            Number::Linear(Linear { scalar, first, stride }) => {
                Number::Linear(Linear { scalar, first: variable(first), stride: self.constant("stride", stride) })
            }
            Number::Varying(vectors) => {
                Number::Varying(Vectors { parts: vectors.parts.into_iter().map(variable).collect(), ..vectors })
            }
        }
    }

    /// `length` is the product of the lengths of the arrays around `ty`, if there are any.
    fn declare_leaves(
        &mut self,
        object: usize,
        fields: &mut Vec<usize>,
        ty: &Type,
        length: Option<u64>,
        is_zeroed: bool,
    ) -> Attempt<()> {
        let name = self.objects[object].name.clone();
        let leaf = match (&ty.kind, length) {
            (TypeKind::Array(element, Some(own)), _) => {
                let length = length.unwrap_or(1).saturating_mul(*own);
                return self.declare_leaves(object, fields, element, Some(length), is_zeroed);
            }
            (TypeKind::Record(record), _) => {
                let record = self.program[*record].clone();
                if record.is_union || record.fields.iter().any(|field| field.bit_width.is_some()) {
                    return self.refuse("declares a union or a bit-field");
                }
                for (position, field) in record.fields.iter().enumerate() {
                    fields.push(position);
                    self.declare_leaves(object, fields, &field.ty, length, is_zeroed)?;
                    fields.pop();
                }
                return Ok(());
            }
            (TypeKind::Pointer(_), None) => {
                let null = Expr::new(ExprKind::Null, ty.unqualified(), Span::default());
                Leaf::Pointer(self.save_place(&name, Place::uniform(null.pointee())))
            }
            (TypeKind::Scalar(scalar), _) => {
                let guess = self.findings.shapes.get(&(object, fields.clone())).cloned();
                self.declare_number(&name, *scalar, length, guess, is_zeroed)?
            }
            _ => return self.refuse("declares an array of pointers"),
        };
        self.objects[object].leaves.insert(fields.clone(), leaf);
        Ok(())
    }

    fn declare_number(
        &mut self,
        name: &str,
        scalar: Scalar,
        length: Option<u64>,
        guess: Option<Guess>,
        is_zeroed: bool,
    ) -> Attempt<Leaf> {
        let bytes = length.unwrap_or(0).saturating_mul(self.element(scalar).size() as u64 * self.width);
        self.cost.private_bytes = self.cost.private_bytes.saturating_add(bytes);
        if self.cost.private_bytes > MAX_PRIVATE_BYTES {
            return self.refuse("declares an array that is too large to keep for several lanes");
        }
        let variable = |gang: &mut Self, ty: Type| {
            let ty = length.map_or(ty.clone(), |length| ty.array(length));
            let zero = (is_zeroed || length.is_none()).then(|| gang.program.zero(&ty));
            gang.variable(name, ty, zero)
        };
        let number = match guess {
            None => Number::Uniform(variable(self, scalar.into())),
            Some(Guess::Linear(stride)) => {
                Number::Linear(Linear { scalar, first: variable(self, stride.ty.unqualified()), stride })
            }
            Some(Guess::Varying) => {
                let ty = self.vector_type(scalar);
                Number::Varying(self.each_part(scalar, |gang, _| variable(gang, ty.clone())))
            }
        };
        Ok(if length.is_some() { Leaf::Array(number) } else { Leaf::Number(number) })
    }

    fn leaf(&self, local: &Local) -> Leaf {
        self.objects[local.object].leaves[&local.fields].clone()
    }

    /// How many of the numbers in an object are held in vectors. An array counts for a few.
    pub fn vectors_in(&self, object: usize) -> usize {
        let count = |leaf: &Leaf| match leaf {
            Leaf::Number(Number::Varying(_)) => 1,
            Leaf::Array(Number::Varying(_)) => 4,
            Leaf::Number(_) | Leaf::Array(_) | Leaf::Pointer(_) => 0,
        };
        self.objects[object].leaves.values().map(count).sum()
    }

    /// `local` is a number or a pointer.
    pub fn load_local(&mut self, local: &Local) -> Attempt<Value> {
        let array = match self.leaf(local) {
            Leaf::Number(number) => return Ok(Value::Number(number)),
            Leaf::Pointer(target) => return Ok(Value::Pointer(target)),
            Leaf::Array(array) => array,
        };
        self.needs_active_lane |= local.index.integer().is_none();
        let vectors = match (array, &local.index) {
            (Number::Uniform(array), index) => {
                let first = Memory { origin: array.index(Expr::int(0)), spread: Spread::None };
                let element = self.advance_memory(first, index.clone());
                return self.load_memory(&element);
            }
            (arrays, Number::Uniform(index)) => {
                self.cost.charge(0.5, 0.5);
                let arrays = self.vectors(arrays);
                self.each_part(arrays.scalar, |_, part| arrays.parts[part].clone().index(index.clone()))
            }
            (arrays, index) => {
                let arrays = self.vectors(arrays);
                let offsets = self.offsets_in_arrays(index.clone());
                self.each_part(arrays.scalar, |gang, part| {
                    let origin = gang.first_element(&arrays, part);
                    gang.gather_part(origin, offsets.parts[part].clone(), arrays.scalar, part)
                })
            }
        };
        Ok(Value::Number(Number::Varying(vectors)))
    }

    /// Where each lane's element lies in an array of vectors.
    fn offsets_in_arrays(&mut self, index: Number) -> Vectors {
        let what = "indexes a private array differently in each lane";
        let for_each_lane = if self.region_mask(0).is_some() { 3.0 } else { 2.0 };
        self.cost.charge_by_lane(1.0, for_each_lane * self.width as f64, self.span, what);
        self.cost.is_intricate = true;
        let rows = self.binary(Mul, index, Number::int(self.width.into()));
        let lanes = self.each_part(Scalar::I32, |gang, _| gang.make("lane_numbers", Scalar::I32, Vec::new()));
        let offsets = self.binary(Add, rows, Number::Varying(lanes));
        self.vectors(offsets)
    }

    fn first_element(&self, arrays: &Vectors, part: usize) -> Expr {
        spelled_cast(arrays.parts[part].clone().decay(), Type::from(self.element(arrays.scalar)).pointer())
    }

    /// `local` is a number or a pointer. `is_first` says that this is its initialisation.
    pub fn store_local(&mut self, local: &Local, value: Value, is_first: bool) -> Attempt<()> {
        let is_by_all = self.objects[local.object].home == self.region().id;
        match (self.leaf(local), value) {
            (Leaf::Pointer(_), Value::Pointer(target)) if is_first => {
                let target = self.save_place("pointer", target);
                self.objects[local.object].leaves.insert(local.fields.clone(), Leaf::Pointer(target));
            }
            (Leaf::Pointer(Place::Memory(held)), Value::Pointer(Place::Memory(new)))
                if is_by_all && held.spread == new.spread =>
            {
                let variable = held.address();
                let address = spelled_cast(new.address(), variable.ty.clone());
                self.emit(variable.assign(address));
            }
            (Leaf::Number(held), Value::Number(new)) => self.assign_number(local, held, new, is_by_all),
            (Leaf::Array(held), Value::Number(new)) => self.assign_element(local, held, new, is_by_all),
            _ => return self.refuse("moves a pointer by another distance in each lane"),
        }
        Ok(())
    }

    fn assign_number(&mut self, local: &Local, held: Number, new: Number, is_by_all: bool) {
        match (held, new) {
            (Number::Uniform(held), Number::Uniform(new)) if is_by_all => self.emit(held.assign(new)),
            (Number::Linear(held), Number::Linear(new)) if is_by_all && held.stride == new.stride => {
                self.emit(held.first.assign(new.first));
            }
            (Number::Varying(held), new) => {
                let is_likely_run = held.is_likely_run || new.is_likely_run();
                self.assign_vectors(&held.parts, new, is_by_all);
                let held = Leaf::Number(Number::Varying(Vectors { is_likely_run, ..held }));
                self.objects[local.object].leaves.insert(local.fields.clone(), held);
            }
            (Number::Uniform(_), Number::Linear(new)) if is_by_all && new.stride.literal().is_some() => {
                self.demote(local, Guess::Linear(new.stride));
            }
            _ => self.demote(local, Guess::Varying),
        }
    }

    fn assign_element(&mut self, local: &Local, held: Number, new: Number, is_by_all: bool) {
        self.needs_active_lane |= local.index.integer().is_none();
        match (held, &local.index, new) {
            (Number::Uniform(array), Number::Uniform(index), Number::Uniform(new)) if is_by_all => {
                self.emit(array.index(index.clone()).assign(new));
            }
            (Number::Varying(arrays), Number::Uniform(index), new) => {
                self.cost.charge(0.5, 0.5);
                let elements: Vec<_> = arrays.parts.into_iter().map(|array| array.index(index.clone())).collect();
                self.assign_vectors(&elements, new, is_by_all);
            }
            (Number::Varying(arrays), index, new) => {
                let offsets = self.offsets_in_arrays(index.clone());
                for (part, value) in self.vectors(new).parts.into_iter().enumerate() {
                    self.scatter_part(self.first_element(&arrays, part), offsets.parts[part].clone(), value, part);
                }
            }
            _ => self.demote(local, Guess::Varying),
        }
    }

    fn assign_vectors(&mut self, places: &[Expr], new: Number, is_by_all: bool) {
        if !is_by_all {
            self.cost.charge(0.0, 1.0);
        }
        let new = self.vectors(new);
        for (part, mut value) in new.parts.into_iter().enumerate() {
            if let Some(mask) = self.region_mask(part).filter(|_| !is_by_all) {
                let old = places[part].clone();
                value = if !new.scalar.is_float() && is_one_more(&value, &old) {
                    library_call("count", old.ty.unqualified(), vec![mask, old])
                } else {
                    vector_select(mask, value, old)
                };
            }
            self.emit(places[part].clone().assign(value));
        }
    }

    /// Notes that a leaf needs another shape. It has that shape for the rest of this attempt too, so that one attempt
    /// finds what follows from it.
    fn demote(&mut self, local: &Local, guess: Guess) {
        self.is_stale = true;
        self.findings.shapes.insert((local.object, local.fields.clone()), guess.clone());
        let length = matches!(self.leaf(local), Leaf::Array(_)).then_some(0);
        let scalar = local.ty.scalar().expect("only numbers have shapes");
        if let Ok(leaf) = self.declare_number("stale", scalar, length, Some(guess), false) {
            self.objects[local.object].leaves.insert(local.fields.clone(), leaf);
        }
    }
}

/// Whether `new` is the vector `old`, with one added to each lane.
fn is_one_more(new: &Expr, old: &Expr) -> bool {
    let ExprKind::Binary(Add, left, right) = &new.kind else { return false };
    **left == *old && splatted(right).is_some_and(|step| step.unconverted().integer() == Some(1))
}
