//! Expressions, with only the parentheses and casts that their meaning or a reader needs.

use okl_ir::Scalar;
use okl_ir::constant::Constant;
pub use okl_ir::operator::{ASSIGNMENT, POSTFIX, PREFIX};
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind};

use super::Printer;

// These precedences complete the scale of `BinaryOp::precedence`, on which higher binds tighter.
pub const ANY: u8 = 0;

/// The text of an expression, and the precedence of its outermost operator.
pub struct Printed {
    text: String,
    precedence: u8,
}

impl Printed {
    pub fn new(text: String, precedence: u8) -> Self {
        Self { text, precedence }
    }

    /// Something that never needs parentheses, such as a name or a call.
    fn primary(text: impl Into<String>) -> Self {
        Self::new(text.into(), POSTFIX)
    }
}

/// `expr` without the conversion that C makes by itself where a value of its type is wanted.
pub fn implicit(expr: &Expr) -> &Expr {
    if let ExprKind::Convert(inner) = &expr.kind { inner } else { expr }
}

impl Printer<'_> {
    /// `expr`, in parentheses unless its precedence is at least `least`.
    pub(super) fn expr(&mut self, expr: &Expr, least: u8) -> String {
        let Printed { text, precedence } = self.unparenthesized(expr);
        if precedence < least { format!("({text})") } else { text }
    }

    /// The first value of a variable, a field or an element.
    pub(super) fn initializer(&mut self, value: &Expr) -> String {
        match &value.kind {
            ExprKind::List(parts) if parts.is_empty() => self.dialect.syntax.zero_initializer.into(),
            ExprKind::List(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| self.initializer(part)).collect();
                format!("{{{}}}", parts.join(", "))
            }
            ExprKind::Union(position, part) => {
                format!("{{.{} = {}}}", self.field_name(value, *position), self.initializer(part))
            }
            _ => self.expr(value, ASSIGNMENT),
        }
    }

    /// The arguments of a call, with commas between them.
    pub(super) fn arguments<'e>(&mut self, arguments: impl IntoIterator<Item = &'e Expr>) -> String {
        let texts: Vec<_> = arguments.into_iter().map(|argument| self.expr(argument, ASSIGNMENT)).collect();
        texts.join(", ")
    }

    fn unparenthesized(&mut self, expr: &Expr) -> Printed {
        match &expr.kind {
            ExprKind::Literal(_, Some(spelling)) | ExprKind::String(spelling) | ExprKind::Foreign(spelling) => {
                Printed::primary(&**spelling)
            }
            ExprKind::Literal(value, None) => self.literal(*value),
            ExprKind::Null => Printed::primary(self.dialect.syntax.null),
            ExprKind::Variable(variable) => {
                let name = self.names.variables.get(variable).unwrap_or(&self.program[*variable].name);
                Printed::primary(&**name)
            }
            ExprKind::Unary(op, operand) => self.unary(*op, operand),
            ExprKind::Binary(op, left, right) => Printed::new(self.binary(*op, left, right), op.precedence()),
            ExprKind::Assign(op, target, value) => Printed::new(self.assignment(*op, target, value), ASSIGNMENT),
            ExprKind::Conditional(condition, then, otherwise) => {
                Printed::new(self.conditional(condition, then, otherwise), ASSIGNMENT)
            }
            ExprKind::Call(callee, arguments) => self.call(callee, arguments, expr.span),
            ExprKind::Index(base, index) => {
                Printed::primary(self.expr(base, POSTFIX) + "[" + &self.expr(index, ANY) + "]")
            }
            ExprKind::Member(base, position) => Printed::primary(self.owner(base) + &self.field_name(base, *position)),
            ExprKind::ForeignMember(base, name) => Printed::primary(self.owner(base) + name),
            ExprKind::Convert(operand) if expr.ty.scalar().is_none() => self.unparenthesized(operand),
            ExprKind::Convert(operand) | ExprKind::Cast(operand) => self.cast(operand, expr),
            ExprKind::List(_) | ExprKind::Union(..) => Printed::primary(self.compound_literal(expr)),
            ExprKind::Temporary(value) => {
                let ty = expr.ty.pointee().unwrap_or(&value.ty).unqualified();
                Printed::primary((self.dialect.syntax.temporary)(self, &ty, value))
            }
        }
    }

    fn call(&mut self, callee: &Callee, arguments: &[Expr], span: Span) -> Printed {
        let call = match callee {
            Callee::Function(helper) => {
                let arguments = self.arguments(arguments.iter().map(implicit));
                format!("{}({arguments})", self.names.helpers[helper])
            }
            Callee::Math(math) => return self.math_call(*math, arguments),
            Callee::Atomic(op) => self.atomic_call(*op, arguments, span),
            Callee::Intrinsic(intrinsic) => self.intrinsic(*intrinsic, arguments, span),
            Callee::Printf => self.printf_call(arguments),
            // Only the listing of host code still has any.
            Callee::Assert => format!("assert({})", self.arguments(arguments.iter().map(implicit))),
            Callee::Foreign(name) => format!("{name}({})", self.arguments(arguments)),
            Callee::ForeignMethod(name) => {
                format!("{}{name}({})", self.receiver(&arguments[0]), self.arguments(&arguments[1..]))
            }
        };
        Printed::primary(call)
    }

    fn literal(&self, value: Constant) -> Printed {
        let long = self.dialect.syntax.long_suffix;
        let text = match (value.scalar, value.integer()) {
            (Scalar::Bool, _) => value.is_true().to_string(),
            // The lowest value has no literal, since its magnitude does not fit the type.
            (Scalar::I32, Some(-0x8000_0000)) => "(-2147483647 - 1)".into(),
            (Scalar::I64, Some(-0x8000_0000_0000_0000)) => format!("(-9223372036854775807{long} - 1)"),
            (Scalar::U32, Some(number)) => format!("{number}u"),
            (Scalar::I64, Some(number)) => format!("{number}{long}"),
            (Scalar::U64, Some(number)) => format!("{number}u{long}"),
            (_, Some(number)) => number.to_string(),
            (scalar, None) => self.real_literal(value.float(), scalar),
        };
        let precedence = if text.starts_with('-') { PREFIX } else { POSTFIX };
        Printed::new(text, precedence)
    }

    fn real_literal(&self, value: f64, scalar: Scalar) -> String {
        let non_finite = self.dialect.syntax.non_finite;
        match (scalar, value.is_finite()) {
            (Scalar::F32, true) => format!("{:?}f", value as f32),
            (Scalar::F32, false) => non_finite(value, "f"),
            (_, true) => format!("{value:?}"),
            (_, false) => non_finite(value, ""),
        }
    }

    fn compound_literal(&mut self, value: &Expr) -> String {
        let ty = self.type_name(&value.ty);
        let list = self.initializer(value);
        if self.dialect.syntax.has_c_structs || value.ty.is_array() { format!("({ty}){list}") } else { ty + &list }
    }

    /// A literal is converted here, unless its new type is one that has no literals.
    fn cast(&mut self, operand: &Expr, result: &Expr) -> Printed {
        if let Some(value) = operand.literal()
            && let Some(scalar) = result.ty.scalar()
            && scalar >= Scalar::I32
            && let Ok(converted) = value.convert(scalar)
        {
            return self.literal(converted);
        }
        Printed::new(format!("({}){}", self.type_name(&result.ty), self.expr(operand, PREFIX)), PREFIX)
    }

    fn unary(&mut self, op: UnaryOp, operand: &Expr) -> Printed {
        let operator = op.spelling();
        if op.is_postfix() {
            return Printed::new(self.expr(operand, POSTFIX) + operator, POSTFIX);
        }
        let operand = if op == UnaryOp::Not { implicit(operand) } else { without_promotion(operand) };
        let mut text = self.expr(operand, PREFIX);
        // Two signs in a row would read as an increment or a decrement.
        if matches!(op, UnaryOp::Plus | UnaryOp::Minus) && text.starts_with(operator) {
            text = format!("({text})");
        }
        Printed::new(format!("{operator}{text}"), PREFIX)
    }

    fn binary(&mut self, op: BinaryOp, left: &Expr, right: &Expr) -> String {
        let [left, right] = match op {
            BinaryOp::Comma => return self.expr(left, op.precedence()) + ", " + &self.expr(right, ASSIGNMENT),
            BinaryOp::And | BinaryOp::Or => [left, right].map(implicit),
            BinaryOp::Shl | BinaryOp::Shr => [left, right].map(without_promotion),
            _ => without_usual_conversions(left, right),
        };
        let left = self.operand(op, left, op.precedence());
        let right = self.operand(op, right, op.precedence() + 1);
        left + " " + op.spelling() + " " + &right
    }

    /// An operand of `op`. It also gets the parentheses that only a reader needs.
    fn operand(&mut self, op: BinaryOp, operand: &Expr, least: u8) -> String {
        match operand.kind {
            ExprKind::Binary(inner, ..) if has_obscure_precedence(op, inner) => self.expr(operand, PREFIX),
            _ => self.expr(operand, least),
        }
    }

    fn assignment(&mut self, op: Option<BinaryOp>, target: &Expr, value: &Expr) -> String {
        // In a compound assignment, C converts the value to the common type of the two sides.
        let is_conversion_implied = op.is_none() || common_type(target, implicit(value)) == value.ty.scalar();
        let value = if is_conversion_implied { implicit(value) } else { value };
        let operator = op.map_or("", BinaryOp::spelling);
        format!("{} {operator}= {}", self.expr(target, PREFIX), self.expr(value, ASSIGNMENT))
    }

    fn conditional(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> String {
        // A real number keeps its conversion to `bool`, since OpenCL takes none as a condition.
        let is_real = implicit(condition).ty.scalar().is_some_and(Scalar::is_float);
        let condition = self.expr(if is_real { condition } else { implicit(condition) }, ASSIGNMENT + 1);
        let [then, otherwise] = without_usual_conversions(then, otherwise);
        let then = self.expr(then, ASSIGNMENT + 1);
        // C and C++ disagree on an assignment after the colon.
        let is_assignment = matches!(otherwise.kind, ExprKind::Assign(..));
        let otherwise = self.expr(otherwise, if is_assignment { PREFIX } else { ASSIGNMENT });
        format!("{condition} ? {then} : {otherwise}")
    }

    /// What comes before the name of a member.
    fn owner(&mut self, base: &Expr) -> String {
        match &base.kind {
            ExprKind::Unary(UnaryOp::Deref, pointer) => self.expr(pointer, POSTFIX) + "->",
            _ => self.expr(base, POSTFIX) + ".",
        }
    }

    /// What comes before the name of a foreign member function, which is given its object or a pointer to it.
    fn receiver(&mut self, object: &Expr) -> String {
        match &object.kind {
            ExprKind::Unary(UnaryOp::Address, place) => self.owner(place),
            _ if object.ty.is_pointer() => self.expr(object, POSTFIX) + "->",
            _ => self.owner(object),
        }
    }

    fn field_name(&self, whole: &Expr, position: usize) -> String {
        match whole.ty.record() {
            Some(record) => self.names.field(&self.program[record], position),
            None => String::new(),
        }
    }
}

/// The type that C's usual arithmetic conversions give two numbers.
fn common_type(a: &Expr, b: &Expr) -> Option<Scalar> {
    Some(a.ty.scalar()?.common(b.ty.scalar()?))
}

/// The operand without its conversion, if that is C's integer promotion.
fn without_promotion(operand: &Expr) -> &Expr {
    let promoted = implicit(operand).ty.scalar().map(Scalar::promoted);
    if promoted == operand.ty.scalar() { implicit(operand) } else { operand }
}

/// The operands without their conversions, if those are what C does to bring the two to one type.
fn without_usual_conversions<'e>(a: &'e Expr, b: &'e Expr) -> [&'e Expr; 2] {
    let common = common_type(implicit(a), implicit(b));
    if common == a.ty.scalar() && common == b.ty.scalar() { [implicit(a), implicit(b)] } else { [a, b] }
}

/// Whether few readers know which of the two operators binds tighter.
fn has_obscure_precedence(outer: BinaryOp, inner: BinaryOp) -> bool {
    use BinaryOp::{And, BitAnd, BitOr, BitXor, Or, Shl, Shr};
    match outer {
        BitAnd | BitOr | BitXor | Shl | Shr => inner != outer,
        Or => inner == And,
        _ => outer.is_comparison() && inner.is_comparison(),
    }
}
