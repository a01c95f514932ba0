//! Math functions, atomic updates, and the fallback for any operation that has no vector form.

use okl_ir::Scalar;
use okl_ir::constant::Constant;
use okl_ir::library::{Math, Shape};
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, Stmt, Type, TypeKind};

use super::gang::{Gang, library_call, vector_lane, vector_select};
use super::value::{Attempt, Number, Place, Value, Vectors, spelled_cast};

/// A function that glibc has vector forms of.
pub struct LibraryFunction {
    pub math: Math,
    /// The minor number of the first version that has them.
    pub since_glibc: u32,
    /// Whether round arguments go to the scalar function, which gives exact results where there are any.
    pub keeps_exact_results: bool,
}

const fn function(math: Math, since_glibc: u32, keeps_exact_results: bool) -> LibraryFunction {
    LibraryFunction { math, since_glibc, keeps_exact_results }
}

pub const VECTOR_LIBRARY: &[LibraryFunction] = &[
    function(Math::Acos, 35, false),
    function(Math::Acosh, 35, false),
    function(Math::Asin, 35, false),
    function(Math::Asinh, 35, false),
    function(Math::Atan, 35, false),
    function(Math::Atan2, 35, false),
    function(Math::Atanh, 35, false),
    function(Math::Cbrt, 35, true),
    function(Math::Cos, 22, false),
    function(Math::Cosh, 35, false),
    function(Math::Erf, 35, false),
    function(Math::Erfc, 35, false),
    function(Math::Exp, 22, false),
    function(Math::Exp2, 35, true),
    function(Math::Expm1, 35, false),
    function(Math::Hypot, 35, true),
    function(Math::Log, 22, false),
    function(Math::Log10, 35, true),
    function(Math::Log1p, 35, false),
    function(Math::Log2, 35, true),
    function(Math::Pow, 22, true),
    function(Math::Sin, 22, false),
    function(Math::Sinh, 35, false),
    function(Math::Tan, 35, false),
    function(Math::Tanh, 35, false),
];

/// The cost of a call of the C library.
const LIBRARY_CALL: f64 = 40.0;

/// The name and the cost of a function that takes a few instructions, for arguments of this type.
pub fn inline_function(math: Math, scalar: Scalar) -> Option<(&'static str, f64)> {
    Some(match math {
        Math::Abs if !scalar.is_float() => ("magnitude", 1.0),
        Math::Min if !scalar.is_float() => ("least", 1.0),
        Math::Max if !scalar.is_float() => ("greatest", 1.0),
        Math::Abs | Math::Fabs => ("fabs", 1.0),
        Math::Min | Math::Fmin => ("fmin", 4.0),
        Math::Max | Math::Fmax => ("fmax", 4.0),
        Math::Nearbyint => ("rint", 1.0),
        Math::Floor | Math::Ceil | Math::Trunc | Math::Rint | Math::Fma => (math.name(), 1.0),
        Math::Copysign => ("copysign", 3.0),
        Math::Round | Math::Sqrt => (math.name(), 8.0),
        Math::Rsqrt => ("rsqrt", 14.0),
        Math::FromFloat16 | Math::ToFloat16 => (math.name(), 4.0),
        Math::ToBfloat16 => (math.name(), 6.0),
        Math::MulHi if scalar == Scalar::U32 => ("high_product", 4.0),
        _ => return None,
    })
}

impl Gang<'_> {
    pub fn math(&mut self, math: Math, mut arguments: Vec<Number>, result: Scalar) -> Number {
        let scalar = arguments[0].scalar();
        let call = |arguments: &[Expr]| scalar_call(Callee::Math(math), arguments.to_vec(), result.into());
        let uniform = arguments.iter().map(|argument| Value::Number(argument.clone()).as_uniform());
        if let Some(uniform) = uniform.collect::<Option<Vec<_>>>() {
            self.cost.charge_uniform(1.0);
            self.needs_active_lane |= inline_function(math, scalar).is_none();
            return Number::Uniform(call(&uniform));
        }

        let real = |value| Number::Uniform(Expr::int(value).cast(scalar));
        match (math, &arguments[..]) {
            (Math::Abs, [value]) if !scalar.is_signed() => return value.clone(),
            (Math::Exp10, [exponent]) => return self.math(Math::Pow, vec![real(10), exponent.clone()], result),
            (Math::Pow, [base, Number::Uniform(exponent)])
                if self.program.fold(exponent).is_some_and(|exponent| exponent.float() == 2.0) =>
            {
                let base = self.save("base", base.clone());
                return self.binary(BinaryOp::Mul, base.clone(), base);
            }
            (Math::Reinterpret, [value]) if scalar.size() >= 4 && scalar.size() == result.size() => {
                let bits = self.vectors(value.clone()).parts;
                let ty = self.vector_type(result);
                return Number::Varying(self.each_part(result, |_, part| spelled_cast(bits[part].clone(), ty.clone())));
            }
            (Math::IsNan, [value]) => {
                let value = self.save("tested", value.clone());
                return self.binary(BinaryOp::Ne, value.clone(), value);
            }
            _ => {}
        }

        let is_likely_run = !scalar.is_float() && arguments.iter().any(Number::is_likely_run);
        let name = if let Some((name, cost)) = inline_function(math, scalar) {
            self.cost.charge(cost, cost);
            // Compilers do not use x86's vector instructions for these.
            self.cost.is_intricate |= matches!(math, Math::FromFloat16 | Math::ToFloat16);
            name
        } else if VECTOR_LIBRARY.iter().any(|function| function.math == math) {
            self.cost.charge(LIBRARY_CALL, 1.5 * LIBRARY_CALL);
            self.cost.is_intricate = true;
            self.cost.hides_masks = true;
            self.needs_active_lane = true;
            for argument in &mut arguments {
                *argument = self.with_idle_lanes_harmless(argument.clone(), math);
            }
            math.name()
        } else {
            let cost = if matches!(math.shape(), Shape::Test(_) | Shape::Bits(..)) { 2.0 } else { LIBRARY_CALL };
            let operands = arguments.into_iter().map(Value::Number).collect();
            let what = "calls a function that has no vector form";
            return Number::Varying(self.by_lane(operands, result, cost, what, &call));
        };
        self.calls_math = true;
        let arguments: Vec<_> = arguments.into_iter().map(|argument| self.vectors(argument)).collect();
        let ty = self.vector_type(result);
        let vectors = self.each_part(result, |_, part| {
            library_call(name, ty.clone(), arguments.iter().map(|argument| argument.parts[part].clone()).collect())
        });
        Number::Varying(Vectors { is_likely_run, ..vectors })
    }

    /// The library is slow on arguments outside a function's domain, and idle lanes often hold those.
    fn with_idle_lanes_harmless(&mut self, argument: Number, math: Math) -> Number {
        let Number::Varying(vectors) = argument else { return argument };
        let harmless = Constant::from_float(vectors.scalar, if math == Math::Acosh { 1.3 } else { 0.7 });
        Number::Varying(self.each_part(vectors.scalar, |gang, part| {
            let vector = vectors.parts[part].clone();
            match gang.mask(part) {
                Some(mask) => vector_select(mask, vector, gang.make("splat", vectors.scalar, vec![harmless.into()])),
                None => vector,
            }
        }))
    }

    /// The lanes make their updates one after another. That is the order of the source if each makes only one.
    pub fn atomic(&mut self, call: &Expr, callee: &Callee, operands: Vec<Value>, is_used: bool) -> Attempt<Value> {
        let keeps_order = !self.cost.has_atomic && !self.is_in_loop();
        if operands.len() != 2 || !keeps_order && (is_used || !self.settings.has_threads) {
            return self.refuse("makes atomic updates whose order matters");
        }
        if !matches!(operands[0], Value::Pointer(Place::Memory(_))) {
            return self.refuse("updates a private variable atomically");
        }
        self.cost.has_atomic = true;
        let address_type = call.operands().next().expect("an atomic has an address").ty.clone();
        let update = |pair: &[Expr]| {
            let arguments = vec![spelled_cast(pair[0].clone(), address_type.unqualified()), pair[1].clone()];
            scalar_call(callee.clone(), arguments, call.ty.clone()).at(call.span)
        };
        let what = "makes an atomic update";
        Ok(match call.ty.scalar().filter(|_| is_used) {
            Some(result) => Value::Number(Number::Varying(self.by_lane(operands, result, 6.0, what, &update))),
            None => {
                self.for_each_active_lane(operands, 6.0, what, &|operands, _, _| update(operands));
                Value::Void
            }
        })
    }

    /// Computes a number in each active lane in turn, from that lane's `operands`. `cost` is that of one lane.
    pub fn by_lane(
        &mut self,
        operands: Vec<Value>,
        result: Scalar,
        cost: f64,
        what: &'static str,
        compute: &dyn Fn(&[Expr]) -> Expr,
    ) -> Vectors {
        let ty = self.vector_type(result);
        let element = self.element(result);
        let zero = self.program.zero(&ty);
        let results = self.each_part(result, |gang, _| gang.variable("results", ty.clone(), Some(zero.clone())));
        self.for_each_active_lane(operands, cost, what, &|operands, part, lane| {
            let value = compute(operands);
            let value = if result == Scalar::Bool { value.unary(UnaryOp::Minus) } else { value };
            vector_lane(results.parts[part].clone(), lane.clone(), element).assign(value)
        });
        results
    }

    /// Evaluates `effect(operands, part, lane within the part)` for each active lane, in order. The operands are numbers
    /// and pointers to memory.
    pub fn for_each_active_lane(
        &mut self,
        operands: Vec<Value>,
        cost: f64,
        what: &'static str,
        effect: &dyn Fn(&[Expr], usize, &Expr) -> Expr,
    ) {
        let lanes = self.width as f64;
        self.cost.charge_by_lane(cost, lanes * (cost + 3.0 + operands.len() as f64), self.span, what);
        self.cost.is_intricate = true;
        self.needs_active_lane = true;
        let operands: Vec<_> = operands.into_iter().map(|operand| self.save_number_or_pointer(operand)).collect();
        for part in 0..self.parts() {
            let counter = self.program.local("lane", Scalar::I32.into(), Span::default());
            let lane = self.program.use_of(counter);
            let own: Vec<_> = operands.iter().map(|operand| self.in_lane(operand, part, &lane)).collect();
            let mut body = vec![effect(&own, part, &lane).into_stmt()];
            if let Some(mask) = self.region_mask(part) {
                let mask = self.spill(mask);
                body = vec![Stmt::when(vector_lane(mask, lane, self.mask_scalar), body, Span::default())];
            }
            let end = Expr::int(self.lanes_in(part).into());
            let lanes = self.program.count_up(counter, Expr::int(0), end, body);
            self.code.push(lanes.into_stmt(self.span));
        }
    }

    /// A copy of `vector` that is cheap to index by a variable.
    pub fn spill(&mut self, vector: Expr) -> Expr {
        self.constant("lanes", library_call("spill", TypeKind::Unknown.into(), vec![vector]))
    }

    fn in_lane(&mut self, value: &Value, part: usize, lane: &Expr) -> Expr {
        match value {
            Value::Number(Number::Uniform(value)) => value.clone(),
            Value::Number(Number::Linear(linear)) => {
                let in_gang = self.scalar_binary(BinaryOp::Add, lane.clone(), Expr::int(self.first_lane(part).into()));
                self.linear_at(linear, in_gang).cast(linear.scalar)
            }
            Value::Number(Number::Varying(vectors)) => {
                let element = self.element(vectors.scalar);
                vector_lane(self.spill(vectors.parts[part].clone()), lane.clone(), element).cast(vectors.scalar)
            }
            Value::Pointer(Place::Memory(memory)) => self.address_in_lane(memory, part, lane),
            Value::Void | Value::Pointer(Place::Local(_)) | Value::Aggregate(_) => {
                unreachable!("only numbers and pointers to memory are taken apart")
            }
        }
    }
}

fn scalar_call(callee: Callee, arguments: Vec<Expr>, ty: Type) -> Expr {
    Expr::new(ExprKind::Call(callee, arguments), ty, Span::default())
}
