//! Operators and conversions. A result keeps the cheapest shape that it can: uniform, linear, or else varying.

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp::{self, Add, And, BitAnd, BitOr, Div, Eq, Mul, Ne, Or, Rem, Shl, Shr, Sub};
use okl_ir::operator::UnaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind};

use super::gang::{Gang, library_call, vector_binary, vector_select, vector_unary};
use super::value::{Linear, Number, Value, Vectors};

/// Scalar arithmetic on indices mostly ends up outside the loop, or in the addresses of its accesses.
const INDEX_ARITHMETIC: f64 = 0.2;

impl Gang<'_> {
    /// The operands have the types that the operator takes.
    pub fn binary(&mut self, op: BinaryOp, left: Number, right: Number) -> Number {
        if let (Number::Uniform(left), Number::Uniform(right)) = (&left, &right) {
            self.cost.charge_uniform(INDEX_ARITHMETIC);
            let may_trap = right.ty.is_integer() && right.integer().is_none_or(|divisor| divisor <= 0);
            self.needs_active_lane |= matches!(op, Div | Rem) && may_trap;
            return Number::Uniform(self.scalar_binary(op, left.clone(), right.clone()));
        }
        if let Some(linear) = self.linear_binary(op, &left, &right) {
            self.cost.charge_uniform(INDEX_ARITHMETIC);
            return Number::Linear(linear);
        }
        let scalar = left.scalar();
        let is_likely_run = match op {
            Add => left.is_likely_run() != right.is_likely_run(),
            Sub => left.is_likely_run() && !right.is_likely_run(),
            And | Or => left.is_coherent() && right.is_coherent(),
            _ if op.is_comparison() => {
                matches!((&left, &right), (Number::Uniform(_), run) | (run, Number::Uniform(_)) if run.is_likely_run())
            }
            Rem | BitAnd => left.is_likely_run() && right.integer().is_none_or(|period| period >= 15),
            _ => false,
        };
        let vectors = match op {
            _ if op.is_comparison() => self.compare(op, left, right),
            Div | Rem if !scalar.is_float() => self.divide(op, left, right),
            Shl | Shr => self.shift(op, left, right),
            And => self.elementwise(BitAnd, left, right),
            Or => self.elementwise(BitOr, left, right),
            _ => self.elementwise(op, left, right),
        };
        Number::Varying(Vectors { is_likely_run: is_likely_run && !scalar.is_float(), ..vectors })
    }

    /// Signed arithmetic does not overflow, and that of 64 bits wraps around just as addresses do.
    fn linear_binary(&mut self, op: BinaryOp, left: &Number, right: &Number) -> Option<Linear> {
        let scalar = left.scalar();
        let wide = match scalar {
            Scalar::I32 | Scalar::I64 => Scalar::I64,
            Scalar::U64 => Scalar::U64,
            _ => return None,
        };
        let first_and_stride = |number: &Number| match number {
            Number::Uniform(value) => Some((value.clone().cast(wide), Expr::int(0).cast(wide))),
            Number::Linear(linear) => Some((linear.first.clone(), linear.stride.clone())),
            Number::Varying(_) => None,
        };
        let (a, a_stride) = first_and_stride(left)?;
        let (b, b_stride) = first_and_stride(right)?;
        let stride = match (op, left, right) {
            (Add | Sub, ..) => self.scalar_binary(op, a_stride, b_stride),
            (Mul, _, Number::Uniform(_)) => self.scalar_binary(Mul, a_stride, b.clone()),
            (Mul, Number::Uniform(_), _) => self.scalar_binary(Mul, a.clone(), b_stride),
            _ => return None,
        };
        Some(Linear { scalar, first: self.scalar_binary(op, a, b), stride })
    }

    fn elementwise(&mut self, op: BinaryOp, left: Number, right: Number) -> Vectors {
        let scalar = left.scalar();
        match (op, scalar) {
            (Div, Scalar::F32 | Scalar::F64) => self.cost.charge(6.0, 7.0),
            (Mul, Scalar::I64 | Scalar::U64) => self.cost.charge(1.0, 8.0),
            _ => self.cost.charge(1.0, 1.0),
        }
        let left = self.vectors(left).parts;
        let right = self.vectors(right).parts;
        Vectors::new(scalar, left.into_iter().zip(right).map(|(a, b)| vector_binary(op, a, b)).collect())
    }

    fn compare(&mut self, op: BinaryOp, left: Number, right: Number) -> Vectors {
        let fits_mask = self.element(left.scalar()).size() == self.mask_scalar.size();
        let mask_type = self.vector_type(Scalar::Bool);
        let compared = self.elementwise(op, left, right).parts;
        self.each_part(Scalar::Bool, |gang, part| {
            let mask = Expr { ty: mask_type.clone(), ..compared[part].clone() };
            if fits_mask { mask } else { gang.make("convert", Scalar::Bool, vec![mask]) }
        })
    }

    fn shift(&mut self, op: BinaryOp, left: Number, right: Number) -> Vectors {
        let scalar = left.scalar();
        let Number::Uniform(count) = right else {
            let counts = self.convert(right, scalar);
            return self.elementwise(op, left, counts);
        };
        self.cost.charge(1.0, 1.0);
        let shifted = self.vectors(left).parts;
        let count = count.cast(scalar);
        Vectors::new(scalar, shifted.into_iter().map(|part| vector_binary(op, part, count.clone())).collect())
    }

    /// No processor divides vectors of integers, and the scalar instruction would trap in an idle lane.
    fn divide(&mut self, op: BinaryOp, left: Number, right: Number) -> Vectors {
        let scalar = left.scalar();
        let divisor = right.integer().filter(|&divisor| divisor > 0);
        if divisor.is_some_and(|divisor| scalar.size() == 4 || divisor.count_ones() == 1) {
            // The compiler makes this a multiplication or a shift.
            self.cost.charge(3.0, 6.0);
            return self.elementwise(op, left, right);
        }
        self.cost.is_intricate = true;
        if scalar != Scalar::I32 {
            let operands = vec![Value::Number(left), Value::Number(right)];
            let cost = if divisor.is_some() { 4.0 } else { 15.0 };
            return self.by_lane(operands, scalar, cost, "divides integers that are not `int`s", &|pair| {
                pair[0].clone().binary(op, pair[1].clone())
            });
        }
        self.cost.charge(15.0, 2.0 * self.width as f64);
        let function = if op == Div { "divide" } else { "modulo" };
        let left = self.vectors(left).parts;
        let right = self.vectors(right).parts;
        let ty = self.vector_type(scalar);
        let parts = left.into_iter().zip(right).map(|(a, b)| library_call(function, ty.clone(), vec![a, b]));
        Vectors::new(scalar, parts.collect())
    }

    /// `op` is a sign, `!` or `~`.
    pub fn unary(&mut self, op: UnaryOp, operand: Number) -> Number {
        let scalar = operand.scalar();
        match (op, operand) {
            (UnaryOp::Plus, operand) => operand,
            (_, Number::Uniform(value)) => Number::Uniform(self.program.folded_integer(value.unary(op))),
            (UnaryOp::Minus, operand @ Number::Linear(_)) => {
                self.binary(Sub, Number::Uniform(Expr::int(0).cast(scalar)), operand)
            }
            (_, operand) => {
                self.cost.charge(1.0, 1.0);
                let op = if op == UnaryOp::Not { UnaryOp::Complement } else { op };
                let is_likely_run = scalar == Scalar::Bool && operand.is_likely_run();
                let parts = self.vectors(operand).parts.into_iter().map(|part| vector_unary(op, part)).collect();
                Number::Varying(Vectors { scalar, parts, is_likely_run })
            }
        }
    }

    pub fn convert(&mut self, number: Number, to: Scalar) -> Number {
        let from = number.scalar();
        match number {
            _ if from == to => number,
            Number::Uniform(value) => Number::Uniform(value.cast(to)),
            Number::Linear(Linear { first, stride, .. }) if matches!(to, Scalar::I64 | Scalar::U64) => {
                Number::Linear(Linear { scalar: to, first: first.cast(to), stride: stride.cast(to) })
            }
            Number::Linear(linear) if matches!(to, Scalar::I32 | Scalar::U32) => {
                Number::Varying(self.vectors(Number::Linear(Linear { scalar: to, ..linear })))
            }
            _ if to == Scalar::Bool => {
                let number = self.convert(number, from.promoted());
                self.binary(Ne, number, Number::Uniform(Expr::int(0).cast(from.promoted())))
            }
            _ if to < Scalar::I32 => Number::Varying(self.narrow(number, to)),
            _ => Number::Varying(self.convert_vectors(number, to)),
        }
    }

    /// Drops the bits that an integer narrower than `int` has no room for.
    fn narrow(&mut self, number: Number, to: Scalar) -> Vectors {
        // A negative real number has no conversion to an unsigned type.
        let number = if number.scalar().is_float() { self.convert(number, Scalar::I32) } else { number };
        let whole = self.convert(number, Scalar::U32);
        let spare_bits = Number::int(32 - 8 * to.size() as i128);
        let raised = self.binary(Shl, whole, spare_bits.clone());
        let raised = if to.is_signed() { self.convert(raised, Scalar::I32) } else { raised };
        let lowered = self.binary(Shr, raised, spare_bits);
        let lowered = self.convert(lowered, Scalar::I32);
        Vectors::new(to, self.vectors(lowered).parts)
    }

    fn convert_vectors(&mut self, number: Number, to: Scalar) -> Vectors {
        let from = number.scalar();
        let source = self.vectors(number);
        let is_long = |scalar| matches!(scalar, Scalar::I64 | Scalar::U64);
        if is_long(from) && to.is_float() || from.is_float() && is_long(to) {
            let what = "converts between real numbers and integers of 64 bits";
            self.cost.charge_by_lane(1.0, 2.0 * self.width as f64, self.span, what);
        } else if from.is_float() || to.is_float() || from.promoted().size() != to.size() {
            self.cost.charge(if from.is_float() || to.is_float() { 1.0 } else { 0.0 }, 1.0);
        }
        let converted = self.each_part(to, |gang, part| {
            let mut vector = source.parts[part].clone();
            if from == Scalar::Bool {
                vector = gang.make("convert", Scalar::I32, vec![vector_unary(UnaryOp::Minus, vector)]);
            }
            if from.promoted() == to { vector } else { gang.make("convert", to, vec![vector]) }
        });
        Vectors { is_likely_run: source.is_likely_run && from != Scalar::Bool && !to.is_float(), ..converted }
    }

    /// `condition ? then : otherwise`, where all lanes may evaluate both sides.
    pub fn select(&mut self, condition: Number, then: Number, otherwise: Number) -> Number {
        if let (Number::Uniform(condition), Number::Uniform(then), Number::Uniform(otherwise)) =
            (&condition, &then, &otherwise)
        {
            let [condition, then, otherwise] = [condition, then, otherwise].map(|side| Box::new(side.clone()));
            let ty = then.ty.unqualified();
            return Number::Uniform(Expr::new(ExprKind::Conditional(condition, then, otherwise), ty, Span::default()));
        }
        self.cost.charge(2.0, 2.0);
        self.cost.has_branch = true;
        let is_likely_run = then.is_likely_run() || otherwise.is_likely_run();
        let [mask, then, otherwise] = [condition, then, otherwise].map(|number| self.vectors(number));
        let chosen = self.each_part(then.scalar, |_, part| {
            vector_select(mask.parts[part].clone(), then.parts[part].clone(), otherwise.parts[part].clone())
        });
        Number::Varying(Vectors { is_likely_run, ..chosen })
    }

    pub fn equals(&mut self, left: Number, right: Number) -> Number {
        let right = self.convert(right, left.scalar());
        self.binary(Eq, left, right)
    }
}
