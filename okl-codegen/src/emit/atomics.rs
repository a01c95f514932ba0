//! Atomic operations. Each is a call of a small function, whose body the dialect supplies.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp::{Add, BitAnd, BitOr, BitXor, Sub};
use okl_ir::source::Span;
use okl_ir::tree::{AtomicOp, Expr, Space};

use super::Printer;
use super::expressions::{PREFIX, implicit};

/// What a compare-and-exchange does where no other thread can interfere. A NaN equals itself here.
const PLAIN_COMPARE_EXCHANGE: &str = "const bool is_same = *place == *seen || (*place != *place && *seen != *seen);
if (is_same) *place = value; else *seen = *place;
return is_same;";

/// One atomic operation, on given types and in a given kind of memory.
#[derive(Clone, Copy)]
pub struct Atomic {
    pub op: AtomicOp,
    /// The type of the number that is updated.
    pub place: Scalar,
    /// The type of the value that it is updated with.
    pub operand: Scalar,
    pub space: Space,
}

impl Atomic {
    /// The usual name of the instruction that does this, such as `add` or `exchange`, if processors commonly have one.
    pub fn instruction(self) -> Option<&'static str> {
        if self.operand != self.place {
            return None;
        }
        match self.op {
            AtomicOp::Binary(Add) => Some("add"),
            AtomicOp::Binary(Sub) => Some("sub"),
            _ if self.place.is_float() => None,
            AtomicOp::Binary(BitAnd | BitOr | BitXor) | AtomicOp::Min | AtomicOp::Max | AtomicOp::Exchange => {
                Some(self.verb())
            }
            AtomicOp::Binary(_) | AtomicOp::CompareExchange => None,
        }
    }

    /// Whether the operand may first be converted to the type of the place. For reals that changes only the rounding,
    /// which the order of atomic additions leaves open anyway.
    fn works_in_type_of_place(self) -> bool {
        match self.op {
            AtomicOp::Exchange | AtomicOp::CompareExchange => true,
            _ if self.place == Scalar::Bool => false,
            AtomicOp::Binary(Add | Sub) => self.place.is_float() || !self.operand.is_float(),
            op => matches!(op, AtomicOp::Binary(BitAnd | BitOr | BitXor)),
        }
    }

    fn verb(self) -> &'static str {
        match self.op {
            AtomicOp::Binary(op) => op.word(),
            AtomicOp::Min => "min",
            AtomicOp::Max => "max",
            AtomicOp::Exchange => "exchange",
            AtomicOp::CompareExchange => "compare_exchange",
        }
    }

    /// As in `okl_atomic_add_uint_shared`.
    fn function_name(self) -> String {
        let mut name = format!("okl_atomic_{}_{}", self.verb(), self.place);
        if self.operand != self.place {
            name += &format!("_by_{}", self.operand);
        }
        name += match self.space {
            Space::Global => "",
            Space::Shared => "_shared",
            Space::Constant => "_constant",
            Space::Private => "_private",
        };
        name.replace("unsigned ", "u")
    }

    /// The value to store, in terms of the variables `old` and `value`.
    fn new_value(self) -> String {
        match self.op {
            AtomicOp::Binary(op) => format!("old {} value", op.spelling()),
            AtomicOp::Min if self.operand.is_float() => "value < old || old != old ? value : old".into(),
            AtomicOp::Max if self.operand.is_float() => "value > old || old != old ? value : old".into(),
            AtomicOp::Min => "value < old ? value : old".into(),
            AtomicOp::Max => "value > old ? value : old".into(),
            AtomicOp::Exchange | AtomicOp::CompareExchange => "value".into(),
        }
    }
}

impl Printer<'_> {
    /// The first argument is the address, and the last is the operand.
    pub(super) fn atomic_call(&mut self, op: AtomicOp, arguments: &[Expr], span: Span) -> String {
        let [address, between @ .., value] = arguments else { unreachable!("an atomic has an address and an operand") };
        let pointee = address.ty.pointee();
        let place = pointee.and_then(|pointee| pointee.scalar()).unwrap_or(Scalar::I32);
        let operand = value.ty.scalar().unwrap_or(place);
        let mut atomic = Atomic { op, place, operand, space: address.ty.space.unwrap_or(Space::Global) };
        if atomic.works_in_type_of_place() {
            atomic.operand = place;
        }
        let is_contended = self.is_contended(atomic);
        if self.target.is_gpu() && is_contended && place.size() < 4 {
            self.refuse(span, &format!("an `@atomic` update of a `{place}`"), "use a 32-bit or 64-bit type");
        }

        let value = if atomic.operand == place { implicit(value) } else { value };
        let other_arguments = self.arguments(between.iter().chain([value]));
        let function = self.define_atomic(atomic);
        let mut address = self.expr(address, PREFIX);
        // Only the function for a contended place takes a `volatile` one.
        if !is_contended && pointee.is_some_and(|pointee| pointee.qualifiers.volatile) {
            address = format!("({} *){address}", self.scalar_name(place));
        }
        format!("{function}({address}, {other_arguments})")
    }

    /// The name of the function that adds to a number in global memory.
    pub(super) fn atomic_addition(&mut self, place: Scalar) -> String {
        self.define_atomic(Atomic { op: AtomicOp::Binary(Add), place, operand: place, space: Space::Global })
    }

    /// The body of an update that the target has no instruction for. It starts from `guess` as the old value.
    pub(super) fn compare_exchange_loop(&mut self, atomic: Atomic, guess: &str) -> String {
        let exchange = self.define_atomic(Atomic { op: AtomicOp::CompareExchange, operand: atomic.place, ..atomic });
        let ty = self.scalar_name(atomic.place);
        format!("{ty} old = {guess};\nwhile (!{exchange}(place, &old, {})) {{}}\nreturn old;", atomic.new_value())
    }

    /// The body of a compare-and-exchange, by a `function` that takes unsigned integers and returns the old one. Its
    /// pointer needs `qualifiers`. Comparing the bits also makes a NaN equal to itself.
    pub(super) fn compare_exchange_of_bits(&self, atomic: Atomic, function: &str, qualifiers: &str) -> String {
        let ty = self.scalar_name(atomic.place);
        let bits = self.scalar_name(if atomic.place.size() == 8 { Scalar::U64 } else { Scalar::U32 });
        format!(
            "union {{ {ty} number; {bits} bits; }} expected = {{*seen}}, wanted = {{value}}, found;
found.bits = {function}(({qualifiers}{bits} *)place, expected.bits, wanted.bits);
*seen = found.number;
return found.bits == expected.bits;"
        )
    }

    /// Whether another thread can reach the place.
    fn is_contended(&self, atomic: Atomic) -> bool {
        match atomic.space {
            Space::Global => self.target.has_threads(),
            Space::Shared => self.target.is_gpu(),
            Space::Private | Space::Constant => false,
        }
    }

    /// Defines the function that does `atomic`, and gives its name.
    fn define_atomic(&mut self, atomic: Atomic) -> String {
        let name = atomic.function_name();
        let ty = self.scalar_name(atomic.place);
        let mut place = format!("{ty} *place");
        if self.is_contended(atomic) {
            place = format!("volatile {place}");
        }
        if !self.target.features.generic_pointers
            && let Some(space) = atomic.space.keyword()
        {
            place = format!("{space} {place}");
        }
        let signature = match atomic.op {
            AtomicOp::CompareExchange => format!("bool {name}({place}, {ty} *seen, {ty} value)"),
            _ => format!("{ty} {name}({place}, {} value)", self.scalar_name(atomic.operand)),
        };

        let mut definition = format!("{} {signature} {{\n", self.dialect.syntax.helper_qualifiers);
        for line in self.atomic_body(atomic).lines() {
            let indentation = if line.starts_with('#') { "" } else { "  " };
            definition.extend([indentation, line, "\n"]);
        }
        self.require(&(definition + "}"));
        name
    }

    fn atomic_body(&mut self, atomic: Atomic) -> String {
        match (atomic.op, self.is_contended(atomic)) {
            (AtomicOp::CompareExchange, true) => (self.dialect.compare_exchange)(self, atomic),
            (AtomicOp::CompareExchange, false) => PLAIN_COMPARE_EXCHANGE.into(),
            (_, true) => (self.dialect.atomic_update)(self, atomic),
            (_, false) => {
                let ty = self.scalar_name(atomic.place);
                format!("const {ty} old = *place;\n*place = {};\nreturn old;", atomic.new_value())
            }
        }
    }
}
