//! Atomic operations. Each is a small function: the target's own operation if it has one, else a compare-and-swap loop.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp::{Add, BitAnd, BitOr, BitXor, Sub};
use okl_ir::source::Span;
use okl_ir::tree::{AtomicOp, Expr, Space};

use super::Printer;
use super::expressions::{PREFIX, implicit};
use crate::Target;

#[derive(Clone, Copy)]
struct Operation {
    op: AtomicOp,
    place: Scalar,
    operand: Scalar,
    space: Space,
}

impl Printer<'_> {
    pub(super) fn atomic(&mut self, op: AtomicOp, arguments: &[Expr], span: Span) -> String {
        let (address, value) = (&arguments[0], &arguments[arguments.len() - 1]);
        let place = address.ty.pointee().and_then(|place| place.scalar()).unwrap_or(Scalar::I32);
        let mut operation = Operation {
            op,
            place,
            operand: value.ty.scalar().unwrap_or(place),
            space: address.ty.space.unwrap_or(Space::Global),
        };
        if operation.works_in_place_type() {
            operation.operand = place;
        }
        if self.target.is_gpu() && place.size() < 4 && self.is_contended(operation) {
            self.refuse(span, &format!("an `@atomic` update of a `{}`", place.name()), "use a 32-bit or 64-bit type");
        }
        let is_volatile = address.ty.pointee().is_some_and(|place| place.qualifiers.volatile);
        let cast = if is_volatile && !self.is_contended(operation) {
            format!("({} *)", self.scalar_name(place))
        } else {
            String::new()
        };
        let value = if operation.operand == place { implicit(value) } else { value };
        let rest = self.arguments(arguments[1..arguments.len() - 1].iter().chain([value]));
        format!("{}({cast}{}, {rest})", self.define(operation), self.expr(address, PREFIX))
    }

    /// The name of the function that adds to a number in global memory.
    pub(super) fn atomic_addition(&mut self, place: Scalar) -> String {
        self.define(Operation { op: AtomicOp::Binary(Add), place, operand: place, space: Space::Global })
    }

    /// Whether another thread can reach the place.
    fn is_contended(&self, operation: Operation) -> bool {
        match operation.space {
            Space::Global => self.target != Target::Serial,
            Space::Shared => self.target.is_gpu(),
            Space::Private | Space::Constant => false,
        }
    }

    /// Gives the function's name.
    fn define(&mut self, operation: Operation) -> String {
        let Operation { op, place, operand, space } = operation;
        let (ty, operand_type) = (self.scalar_name(place), self.scalar_name(operand));
        let mut name = format!("okl_atomic_{}_{}", word(op), place.name());
        name.extend((operand != place).then(|| format!("_by_{}", operand.name())));
        name += ["", "_shared", "_constant", "_private"][space as usize];
        let name = name.replace("unsigned ", "u");
        let keyword = space
            .keyword()
            .filter(|_| self.target == Target::OpenCl)
            .map(|keyword| format!("{keyword} "))
            .unwrap_or_default();
        let volatile = if self.is_contended(operation) { "volatile " } else { "" };
        let (header, body) = if op == AtomicOp::CompareExchange {
            (
                format!("bool {name}({keyword}{volatile}{ty} *place, {ty} *seen, {ty} value)"),
                self.compare_exchange(operation),
            )
        } else {
            (format!("{ty} {name}({keyword}{volatile}{ty} *place, {operand_type} value)"), self.update(operation))
        };
        if self.target == Target::OpenCl && place.size() == 8 && self.is_contended(operation) {
            self.require(
                ["base", "extended"]
                    .map(|set| format!("#pragma OPENCL EXTENSION cl_khr_int64_{set}_atomics : enable"))
                    .join("\n"),
            );
        }
        let body: String =
            body.lines().map(|line| format!("{}{line}\n", if line.starts_with('#') { "" } else { "  " })).collect();
        self.require(format!("{} {header} {{\n{body}}}", self.helper_qualifiers()));
        name
    }

    fn update(&mut self, operation: Operation) -> String {
        let ty = self.scalar_name(operation.place);
        let new = match operation.op {
            AtomicOp::Binary(op) => format!("old {} value", op.spelling()),
            AtomicOp::Min if operation.operand.is_float() => "value < old || old != old ? value : old".into(),
            AtomicOp::Max if operation.operand.is_float() => "value > old || old != old ? value : old".into(),
            AtomicOp::Min => "value < old ? value : old".into(),
            AtomicOp::Max => "value > old ? value : old".into(),
            AtomicOp::Exchange | AtomicOp::CompareExchange => "value".into(),
        };
        if !self.is_contended(operation) {
            return format!("const {ty} old = *place;\n*place = {new};\nreturn old;");
        }
        if let Some(native) = self.native(operation).filter(|_| operation.operand == operation.place) {
            return format!("return {native};");
        }
        let swap = self.define(Operation { op: AtomicOp::CompareExchange, operand: operation.place, ..operation });
        // A first guess need not be right, but to OpenCL a plain read would be a race.
        let guess = if self.target == Target::OpenCl { "0" } else { "*place" };
        let retry = format!("{ty} old = {guess};\nwhile (!{swap}(place, &old, {new})) {{}}\nreturn old;");
        match self.ptx_addition(operation) {
            Some(instruction) => {
                format!("#ifdef __NV_CL_C_VERSION\n{ty} old;\n{instruction}\nreturn old;\n#else\n{retry}\n#endif")
            }
            None => retry,
        }
    }

    fn native(&self, Operation { op, place, .. }: Operation) -> Option<String> {
        let name = match op {
            AtomicOp::Binary(Add) => "add",
            AtomicOp::Binary(Sub) => "sub",
            _ if place.is_float() => return None,
            AtomicOp::Binary(BitAnd | BitOr | BitXor) | AtomicOp::Min | AtomicOp::Max | AtomicOp::Exchange => word(op),
            _ => return None,
        };
        let (ty, is_exchange) = (self.scalar_name(place), op == AtomicOp::Exchange);
        match self.target {
            Target::Cuda | Target::Hip => {
                let is_ordered = matches!(op, AtomicOp::Min | AtomicOp::Max);
                let ty = if place == Scalar::I64 && !is_ordered { self.scalar_name(Scalar::U64) } else { ty };
                let (name, sign) =
                    if name == "sub" { ("add", "-") } else { (if is_exchange { "exch" } else { name }, "") };
                Some(format!("atomic{}{}(({ty} *)place, {sign}({ty})value)", name[..1].to_uppercase(), &name[1..]))
            }
            Target::Sycl => {
                Some(format!("{}.{}{name}(value)", sycl_reference(ty), if is_exchange { "" } else { "fetch_" }))
            }
            _ if place.is_float() => None,
            Target::OpenCl => {
                Some(format!("{}_{}(place, value)", opencl_family(place), if is_exchange { "xchg" } else { name }))
            }
            _ if place == Scalar::Bool || matches!(op, AtomicOp::Min | AtomicOp::Max) => None,
            _ if is_exchange => Some("__atomic_exchange_n(place, value, __ATOMIC_RELAXED)".into()),
            _ => Some(format!("__atomic_fetch_{name}(place, value, __ATOMIC_RELAXED)")),
        }
    }

    /// NVIDIA's OpenCL has no function for what its hardware can do, but it takes PTX.
    fn ptx_addition(&self, Operation { op, place, operand, space }: Operation) -> Option<String> {
        let sign = [(Add, ""), (Sub, "-")].into_iter().find(|&(sum, _)| op == AtomicOp::Binary(sum))?.1;
        let (bits, register) = if place == Scalar::F32 { (32, 'f') } else { (64, 'd') };
        (self.target == Target::OpenCl && place.is_float() && operand == place && space == Space::Global).then(|| {
            format!("asm volatile(\"atom.global.add.f{bits} %0, [%1], %2;\" : \"={register}\"(old) : \"l\"(place), \"{register}\"({sign}value) : \"memory\");")
        })
    }

    /// Compares bits, so that a NaN equals itself.
    fn compare_exchange(&self, operation: Operation) -> String {
        let (ty, is_wide) = (self.scalar_name(operation.place), operation.place.size() == 8);
        let bits = self.scalar_name(if is_wide { Scalar::U64 } else { Scalar::U32 });
        let swap = match self.target {
            _ if !self.is_contended(operation) => {
                return "const bool is_same = *place == *seen || (*place != *place && *seen != *seen);\nif (is_same) *place = value; else *seen = *place;\nreturn is_same;".into();
            }
            Target::Serial | Target::OpenMp => return "return __atomic_compare_exchange(place, seen, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);".into(),
            Target::Sycl => return format!("return {}.compare_exchange_strong(*seen, value);", sycl_reference(ty)),
            Target::Cuda | Target::Hip => format!("atomicCAS(({bits} *)place"),
            Target::OpenCl => format!("{}_cmpxchg(({} volatile {bits} *)place", opencl_family(operation.place), operation.space.keyword().unwrap_or_default()),
        };
        format!(
            "union {{ {ty} number; {bits} bits; }} expected = {{*seen}}, wanted = {{value}}, found;
found.bits = {swap}, expected.bits, wanted.bits);
*seen = found.number;
return found.bits == expected.bits;"
        )
    }
}

impl Operation {
    /// Whether the operand may first be converted to the type of the place. For reals that changes only the rounding,
    /// which the order of atomic additions leaves open anyway.
    fn works_in_place_type(self) -> bool {
        match self.op {
            AtomicOp::Exchange | AtomicOp::CompareExchange => true,
            _ if self.place == Scalar::Bool => false,
            AtomicOp::Binary(Add | Sub) => self.place.is_float() || !self.operand.is_float(),
            op => matches!(op, AtomicOp::Binary(BitAnd | BitOr | BitXor)),
        }
    }
}

fn word(op: AtomicOp) -> &'static str {
    match op {
        AtomicOp::Binary(op) => op.word(),
        AtomicOp::Min => "min",
        AtomicOp::Max => "max",
        AtomicOp::Exchange => "exchange",
        AtomicOp::CompareExchange => "compare_exchange",
    }
}

fn opencl_family(place: Scalar) -> &'static str {
    if place.size() == 8 { "atom" } else { "atomic" }
}

fn sycl_reference(ty: &str) -> String {
    format!("sycl::atomic_ref<{ty}, sycl::memory_order::relaxed, sycl::memory_scope::device>(*({ty} *)place)")
}
