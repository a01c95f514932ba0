//! Addresses, loads and stores, each in the cheapest form that the spread of the lanes' places allows.
//!
//! | Places | Load |
//! |---|---|
//! | one for all lanes | a scalar load |
//! | consecutive, upwards or downwards | a vector load |
//! | likely to be consecutive | a test, and then a vector load or a gather |
//! | any others | a gather |

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp::{self, Add, Mul, Sub};
use okl_ir::query::byte_size;
use okl_ir::tree::{Callee, Expr, ExprKind, Type, TypeKind, VarId};

use super::SIMD_NAMESPACE;
use super::gang::{Gang, library_call};
use super::value::{Attempt, Linear, Memory, Number, Place, Spread, Value, Vectors, spelled_cast};

/// The form of a vector access.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Consecutive,
    Downwards,
    LikelyRun,
    /// By `int`s that count whole elements.
    Indexed,
    /// By a stride or by offsets, in units of this many bytes.
    Scattered(u64),
}

impl Gang<'_> {
    /// The place that lies `count` places of the same type further on.
    pub fn advance_memory(&mut self, memory: Memory, count: Number) -> Memory {
        let size = byte_size(self.program, &memory.origin.ty).max(1);
        let (distance, spread) = match count {
            Number::Uniform(distance) => (distance, Spread::None),
            Number::Linear(Linear { first, stride, .. }) => {
                (first.cast(Scalar::I64), Spread::Stride(stride.cast(Scalar::I64), size))
            }
            Number::Varying(offsets) => {
                let offsets = self.convert(Number::Varying(offsets.clone()), offsets.scalar.promoted());
                let (distance, offsets) = without_uniform_terms(self.vectors(offsets));
                (distance, Spread::Offsets(offsets, size))
            }
        };
        let spread = self.sum_of_spreads(memory.spread.clone(), spread, &memory.origin);
        let origin = match &memory.origin.kind {
            _ if distance.integer() == Some(0) => memory.origin,
            ExprKind::Index(base, index) if index.integer() == Some(0) => (**base).clone().index(distance),
            _ => memory.address().index(distance),
        };
        Memory { origin, spread }
    }

    fn sum_of_spreads(&mut self, a: Spread, b: Spread, origin: &Expr) -> Spread {
        let (a_unit, b_unit) = match (&a, &b) {
            (Spread::None, _) => return b,
            (_, Spread::None) => return a,
            (Spread::Stride(_, a) | Spread::Offsets(_, a), Spread::Stride(_, b) | Spread::Offsets(_, b)) => (*a, *b),
        };
        let unit = if a_unit % b_unit == 0 { b_unit } else { 1 };
        // The offsets within a variable fit an `int`.
        let scalar = if origin.whole_variable().is_some() { Scalar::I32 } else { Scalar::I64 };
        let [a, b] = [a, b].map(|spread| self.offsets_in_units(spread, unit, scalar));
        match self.binary(Add, a, b) {
            Number::Linear(sum) => Spread::Stride(sum.stride, unit),
            sum => Spread::Offsets(self.vectors(sum), unit),
        }
    }

    fn offsets_in_units(&mut self, spread: Spread, unit: u64, scalar: Scalar) -> Number {
        let (offsets, own_unit) = match spread {
            Spread::None => return Number::Uniform(Expr::int(0).cast(scalar)),
            Spread::Stride(stride, own_unit) => {
                (Number::Linear(Linear { scalar, first: Expr::int(0).cast(Scalar::I64), stride }), own_unit)
            }
            Spread::Offsets(offsets, own_unit) => (self.convert(Number::Varying(offsets), scalar), own_unit),
        };
        if own_unit == unit {
            return offsets;
        }
        self.binary(Mul, offsets, Number::Uniform(Expr::int((own_unit / unit).into()).cast(scalar)))
    }

    /// `memory` in a form that is cheap to repeat, and that later code cannot move. Its origin is `*variable`.
    pub fn save_memory(&mut self, name: &str, memory: Memory) -> Memory {
        // A pass may have taken `const` off a variable and left it on its uses.
        let ty = memory.origin.ty.mutable().pointer();
        let pointer = self.variable(name, ty.clone(), Some(spelled_cast(memory.address(), ty)));
        let spread = match memory.spread {
            Spread::None => Spread::None,
            Spread::Stride(stride, unit) => Spread::Stride(self.constant("stride", stride), unit),
            Spread::Offsets(offsets, unit) => Spread::Offsets(self.save_vectors("offsets", offsets), unit),
        };
        Memory { origin: pointer.pointee(), spread }
    }

    pub fn load_memory(&mut self, memory: &Memory) -> Attempt<Value> {
        self.refuse_volatile(memory)?;
        if memory.spread == Spread::None {
            self.read_together.extend(array_of(&memory.origin).filter(|_| !memory.origin.ty.is_pointer()));
            if !memory.origin.is_leaf() {
                self.cost.charge_uniform(0.7);
                self.needs_active_lane = true;
            }
            return Ok(Value::uniform(memory.origin.clone()));
        }
        let Some(scalar) = memory.origin.ty.scalar() else {
            return self.refuse("loads a pointer that differs between lanes");
        };
        // With no region open, the load is made for all lanes of the gang.
        let is_safe = self.loaded.contains(memory);
        let inner_regions = if is_safe { self.regions.split_off(1) } else { Vec::new() };
        let access = self.access(memory, false);
        let loaded =
            self.each_part(scalar.promoted(), |gang, part| gang.load_part(memory, access, scalar.promoted(), part));
        if !is_safe && self.region_mask(0).is_none() && self.is_fixed(memory) {
            self.loaded.push(memory.clone());
        }
        self.regions.extend(inner_regions);
        if scalar == Scalar::Bool {
            return Ok(Value::Number(self.convert(Number::Varying(loaded), scalar)));
        }
        Ok(Value::Number(Number::Varying(Vectors::new(scalar, loaded.parts))))
    }

    /// Whether `memory` is a strided place that the same expressions would name again later.
    fn is_fixed(&self, memory: &Memory) -> bool {
        let Spread::Stride(stride, _) = &memory.spread else { return false };
        let mut may_change = |part: &Expr| match part.variable() {
            Some(variable) => self.mutable.contains(&variable),
            None => part.is_indirection() || matches!(part.kind, ExprKind::Index(..)),
        };
        !memory.origin.inputs().into_iter().chain([stride]).any(|input| input.any(&mut may_change))
    }

    fn load_part(&mut self, memory: &Memory, access: Access, scalar: Scalar, part: usize) -> Expr {
        let mut arguments = self.places(memory, access, part);
        arguments.extend(self.active_lanes_at(memory, access, part));
        match access {
            Access::Consecutive => self.make("load", scalar, arguments),
            Access::Downwards => self.make("load_down", scalar, arguments),
            Access::LikelyRun => self.make("load_likely_run", scalar, arguments),
            Access::Indexed => self.make("lookup", scalar, arguments),
            Access::Scattered(unit) => {
                let function = format!("gather<{}, {unit}>", self.vector_name(scalar));
                library_call(&function, self.vector_type(scalar), arguments)
            }
        }
    }

    /// Loads one part from a place that is that part's own.
    pub fn gather_part(&mut self, origin: Expr, offsets: Expr, scalar: Scalar, part: usize) -> Expr {
        let mut arguments = vec![origin, offsets];
        arguments.extend(self.active_lanes(Access::Indexed, part));
        self.make("lookup", scalar, arguments)
    }

    pub fn scatter_part(&mut self, origin: Expr, offsets: Expr, value: Expr, part: usize) {
        let unit = origin.ty.pointee().map_or(1, |element| byte_size(self.program, element));
        let mut arguments = vec![origin, offsets, value];
        arguments.extend(self.active_lanes(Access::Indexed, part));
        self.emit(library_call(&format!("scatter<{unit}>"), TypeKind::Void.into(), arguments));
    }

    pub fn store_memory(&mut self, memory: &Memory, value: Value) -> Attempt<()> {
        self.refuse_volatile(memory)?;
        if memory.spread == Spread::None {
            self.needs_active_lane = true;
            self.written_together.extend(array_of(&memory.origin).map(|array| (array, self.span)));
            if let Some(value) = value.as_uniform() {
                self.cost.charge_uniform(1.0);
                let value =
                    if value.ty.is_pointer() { spelled_cast(value, memory.origin.ty.unqualified()) } else { value };
                self.emit(memory.origin.clone().assign(value));
                return Ok(());
            }
        }
        let Value::Number(number) = value else { return self.refuse("stores a pointer for each lane") };
        let number = self.convert(number.clone(), number.scalar().promoted());
        let vectors = self.vectors(number);
        let access = self.access(memory, true);
        let function = match access {
            Access::Consecutive => "store".into(),
            Access::Downwards => "store_down".into(),
            Access::LikelyRun => "store_likely_run".into(),
            Access::Indexed => format!("scatter<{}>", byte_size(self.program, &memory.origin.ty)),
            Access::Scattered(unit) => format!("scatter<{unit}>"),
        };
        for (part, vector) in vectors.parts.into_iter().enumerate() {
            let mut arguments = self.places(memory, access, part);
            arguments.push(vector);
            arguments.extend(self.active_lanes_at(memory, access, part));
            self.emit(library_call(&function, TypeKind::Void.into(), arguments));
        }
        Ok(())
    }

    /// Does `place op= value` one lane at a time, if several lanes may name one place. That is no slower than a gather
    /// and a scatter, and loses no update.
    pub fn update_by_lane(&mut self, place: &Place, op: BinaryOp, value: &Number) -> bool {
        let Place::Memory(memory) = place else { return false };
        let may_collide = match &memory.spread {
            Spread::None => true,
            Spread::Stride(stride, _) => stride.integer() == Some(0),
            Spread::Offsets(offsets, _) => !offsets.is_likely_run,
        };
        if may_collide {
            let operands = vec![Value::Pointer(place.clone()), Value::Number(value.clone())];
            self.for_each_active_lane(operands, 3.0, "updates scattered places", &|pair, _, _| {
                pair[0].clone().pointee().update(op, pair[1].clone())
            });
        }
        may_collide
    }

    /// Chooses the form of an access, and counts its cost.
    fn access(&mut self, memory: &Memory, is_store: bool) -> Access {
        let size = byte_size(self.program, &memory.origin.ty);
        let access = match &memory.spread {
            Spread::None => Access::Scattered(size),
            Spread::Stride(stride, unit) => match stride.integer() {
                Some(1) if *unit == size => Access::Consecutive,
                Some(-1) if *unit == size => Access::Downwards,
                None if *unit == size => Access::LikelyRun,
                _ => Access::Scattered(*unit),
            },
            Spread::Offsets(offsets, unit) if *unit == size && offsets.is_likely_run => Access::LikelyRun,
            Spread::Offsets(offsets, unit) if *unit == size && offsets.scalar == Scalar::I32 => Access::Indexed,
            Spread::Offsets(_, unit) => Access::Scattered(*unit),
        };

        self.charge_access(memory, access, is_store);
        access
    }

    /// The arguments that tell the library where the lanes of a part are.
    fn places(&self, memory: &Memory, access: Access, part: usize) -> Vec<Expr> {
        let first_lane = Expr::int(self.first_lane(part).into());
        match &memory.spread {
            Spread::None => vec![memory.address(), Expr::int(0).cast(Scalar::I64)],
            Spread::Offsets(offsets, _) => vec![memory.address(), offsets.parts[part].clone()],
            Spread::Stride(stride, unit) => {
                let start = if part == 0 { memory.address() } else { lane_address(memory, stride, *unit, first_lane) };
                let is_plain = matches!(access, Access::Consecutive | Access::Downwards);
                if is_plain { vec![start] } else { vec![start, stride.clone()] }
            }
        }
    }

    pub fn address_in_lane(&mut self, memory: &Memory, part: usize, lane: &Expr) -> Expr {
        match &memory.spread {
            Spread::None => memory.address(),
            Spread::Stride(stride, unit) => {
                let in_gang = self.scalar_binary(Add, lane.clone(), Expr::int(self.first_lane(part).into()));
                lane_address(memory, stride, *unit, in_gang)
            }
            Spread::Offsets(offsets, unit) => {
                lane_address(memory, &self.spill(offsets.parts[part].clone()), *unit, lane.clone())
            }
        }
    }

    /// As [`active_lanes`](Self::active_lanes), but the lanes past the end of the gang may use the padding of a row.
    fn active_lanes_at(&mut self, memory: &Memory, access: Access, part: usize) -> Option<Expr> {
        if let ExprKind::Index(_, index) = &memory.origin.kind
            && let Some(start) = index.integer().and_then(|start| u64::try_from(start).ok())
            && let Some(row) = memory.origin.indexed_variable().and_then(|array| self.padded_rows.get(&array))
            && access == Access::Consecutive
            && self.region_mask(part).is_none()
            && start + self.lanes == row.length
            && start + self.parts() as u64 * self.width <= row.padded
        {
            return None;
        }
        self.active_lanes(access, part)
    }

    /// The argument that tells the library which lanes of a part are active, unless all are.
    fn active_lanes(&mut self, access: Access, part: usize) -> Option<Expr> {
        let lanes = self.lanes_in(part);
        if lanes == self.width || self.region_mask(part).is_some() || access == Access::Downwards {
            return self.mask(part);
        }
        Some(Expr::foreign(&format!("{SIMD_NAMESPACE}first<{lanes}>()"), Type::from(TypeKind::Unknown)))
    }

    fn refuse_volatile(&self, memory: &Memory) -> Attempt<()> {
        let declared = memory.origin.whole_variable().map(|variable| &self.program[variable].ty);
        if declared.unwrap_or(&memory.origin.ty).innermost().qualifiers.volatile {
            return self.refuse("accesses `volatile` memory");
        }
        Ok(())
    }
}

/// Takes `ids + 3` apart, so that several gathers share the work of taking `ids` out of its vector. An unsigned sum
/// stays whole, since it may wrap around.
fn without_uniform_terms(mut offsets: Vectors) -> (Expr, Vectors) {
    let mut distance = Expr::int(0);
    while offsets.scalar.is_signed()
        && let ExprKind::Binary(op @ (Add | Sub), left, right) = &offsets.parts[0].kind
    {
        let (op, term, kept) = match (splatted(left), splatted(right)) {
            (_, Some(term)) => (*op, term.clone(), 0),
            (Some(term), _) if *op == Add => (Add, term.clone(), 1),
            _ => break,
        };
        distance = distance.cast(Scalar::I64).binary(op, term);
        for part in &mut offsets.parts {
            let operand = part.operands_mut().nth(kept).map(Expr::take);
            *part = operand.expect("all parts have one form");
        }
    }
    (distance, offsets)
}

/// The number that `vector` has in every lane.
pub fn splatted(vector: &Expr) -> Option<&Expr> {
    let ExprKind::Call(Callee::Foreign(name), arguments) = &vector.kind else { return None };
    name.strip_prefix(SIMD_NAMESPACE)?.starts_with("splat<").then(|| &arguments[0])
}

fn lane_address(memory: &Memory, offsets: &Expr, unit: u64, lane: Expr) -> Expr {
    let address = memory.address();
    library_call(&format!("at<{unit}>"), address.ty.unqualified(), vec![address, offsets.clone(), lane])
}

/// The variable that `place` is a part of, or is reached from.
pub fn array_of(place: &Expr) -> Option<VarId> {
    place.variable().or_else(|| array_of(place.operands().next()?))
}
