//! Expressions, with only the parentheses and casts that their meaning or a reader needs.

use okl_ir::Scalar;
use okl_ir::constant::Constant;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::tree::{Callee, Expr, ExprKind};

use super::Printer;
use crate::Target;

/// How tightly a form binds, on the scale of [`BinaryOp::precedence`].
pub const ANY: u8 = 0;
pub const ASSIGNMENT: u8 = 2;
pub const PREFIX: u8 = 13;
pub const POSTFIX: u8 = 14;

/// `expr` without the conversion that C makes by itself where a value of its type is wanted.
pub fn implicit(expr: &Expr) -> &Expr {
    if let ExprKind::Convert(inner) = &expr.kind { inner } else { expr }
}

impl Printer<'_> {
    /// `expr`, in parentheses unless it binds at least as tightly as `least`.
    pub(super) fn expr(&mut self, expr: &Expr, least: u8) -> String {
        let (text, binds) = self.bare(expr);
        if binds < least { format!("({text})") } else { text }
    }

    /// The value of a variable, a field or an element.
    pub(super) fn initializer(&mut self, value: &Expr) -> String {
        match &value.kind {
            ExprKind::List(parts) if parts.is_empty() && self.target == Target::OpenCl => "{0}".into(),
            ExprKind::List(parts) => {
                format!("{{{}}}", parts.iter().map(|part| self.initializer(part)).collect::<Vec<_>>().join(", "))
            }
            ExprKind::Union(position, part) => {
                format!("{{.{} = {}}}", self.field_name(value, *position), self.initializer(part))
            }
            _ => self.expr(value, ASSIGNMENT),
        }
    }

    pub(super) fn arguments<'e>(&mut self, arguments: impl IntoIterator<Item = &'e Expr>) -> String {
        arguments.into_iter().map(|argument| self.expr(argument, ASSIGNMENT)).collect::<Vec<_>>().join(", ")
    }

    fn bare(&mut self, expr: &Expr) -> (String, u8) {
        let primary = match &expr.kind {
            ExprKind::Literal(_, Some(spelling)) | ExprKind::String(spelling) | ExprKind::Foreign(spelling) => {
                spelling.to_string()
            }
            ExprKind::Literal(value, None) => return self.literal(*value),
            ExprKind::Null => if self.target == Target::OpenCl { "0" } else { "nullptr" }.into(),
            ExprKind::Variable(variable) => {
                self.names.variables.get(variable).unwrap_or(&self.program[*variable].name).to_string()
            }
            ExprKind::Unary(op, operand) => return self.unary(*op, operand),
            ExprKind::Binary(op, left, right) => return (self.binary(*op, left, right), op.precedence()),
            ExprKind::Assign(op, target, value) => return (self.assignment(*op, target, value), ASSIGNMENT),
            ExprKind::Conditional(condition, then, otherwise) => {
                return (self.conditional(condition, then, otherwise), ASSIGNMENT);
            }
            ExprKind::Call(Callee::Function(helper), arguments) => {
                let arguments = self.arguments(arguments.iter().map(implicit));
                format!("{}({arguments})", self.names.helpers[helper])
            }
            ExprKind::Call(Callee::Atomic(op), arguments) => self.atomic(*op, arguments, expr.span),
            ExprKind::Call(Callee::Math(math), arguments) => return self.math(*math, arguments),
            ExprKind::Call(Callee::Printf, arguments) => self.printf(arguments),
            ExprKind::Call(Callee::Assert, arguments) => self.assertion(&arguments[0], expr.span),
            ExprKind::Call(Callee::Foreign(name), arguments) => format!("{name}({})", self.arguments(arguments)),
            ExprKind::Index(base, index) => self.expr(base, POSTFIX) + "[" + &self.expr(index, ANY) + "]",
            ExprKind::Member(base, position) => self.owner(base) + &self.field_name(base, *position),
            ExprKind::ForeignMember(base, name) => self.owner(base) + name,
            ExprKind::Convert(operand) if expr.ty.scalar().is_none() => return self.bare(operand),
            ExprKind::Convert(operand) | ExprKind::Cast(operand) => return self.cast(operand, expr),
            ExprKind::List(_) | ExprKind::Union(..) => {
                let (ty, list) = (self.type_name(&expr.ty), self.initializer(expr));
                if self.target == Target::OpenCl || expr.ty.is_array() { format!("({ty}){list}") } else { ty + &list }
            }
            ExprKind::Temporary(value) => self.temporary(value, expr),
        };
        (primary, POSTFIX)
    }

    fn literal(&self, value: Constant) -> (String, u8) {
        let long = if self.has_long_long() { "LL" } else { "L" };
        let text = match (value.scalar, value.integer()) {
            (Scalar::Bool, _) => value.is_true().to_string(),
            (Scalar::I32, Some(-0x8000_0000)) => "(-2147483647 - 1)".into(),
            (Scalar::I64, Some(-0x8000_0000_0000_0000)) => format!("(-9223372036854775807{long} - 1)"),
            (Scalar::U32, Some(number)) => format!("{number}u"),
            (Scalar::I64, Some(number)) => format!("{number}{long}"),
            (Scalar::U64, Some(number)) => format!("{number}u{long}"),
            (_, Some(number)) => number.to_string(),
            (scalar, None) => self.real(value.float(), scalar == Scalar::F32),
        };
        let binds = if text.starts_with('-') { PREFIX } else { POSTFIX };
        (text, binds)
    }

    fn real(&self, value: f64, is_single: bool) -> String {
        let (suffix, sign) = (if is_single { "f" } else { "" }, if value < 0.0 { "-" } else { "" });
        match value {
            // NVRTC has no built-in for these.
            _ if !value.is_finite() && matches!(self.target, Target::Cuda | Target::Hip) => {
                format!("({sign}{}.0{suffix} / 0.0{suffix})", u8::from(value.is_infinite()))
            }
            _ if value.is_nan() => format!("__builtin_nan{suffix}(\"\")"),
            _ if value.is_infinite() => format!("{sign}__builtin_huge_val{suffix}()"),
            _ if is_single => format!("{:?}f", value as f32),
            _ => format!("{value:?}"),
        }
    }

    fn cast(&mut self, operand: &Expr, result: &Expr) -> (String, u8) {
        let folded = operand.literal().zip(result.ty.scalar()).filter(|(_, to)| *to >= Scalar::I32);
        match folded.and_then(|(value, to)| value.convert(to).ok()) {
            Some(value) => self.literal(value),
            None => (format!("({}){}", self.type_name(&result.ty), self.expr(operand, PREFIX)), PREFIX),
        }
    }

    fn unary(&mut self, op: UnaryOp, operand: &Expr) -> (String, u8) {
        if op.is_postfix() {
            return (self.expr(operand, POSTFIX) + op.spelling(), POSTFIX);
        }
        let text = self.expr(if op == UnaryOp::Not { implicit(operand) } else { promoted(operand) }, PREFIX);
        let would_merge = matches!(op, UnaryOp::Plus | UnaryOp::Minus) && text.starts_with(op.spelling());
        (if would_merge { format!("{}({text})", op.spelling()) } else { format!("{}{text}", op.spelling()) }, PREFIX)
    }

    fn binary(&mut self, op: BinaryOp, left: &Expr, right: &Expr) -> String {
        let [left, right] = match op {
            BinaryOp::And | BinaryOp::Or => [left, right].map(implicit),
            BinaryOp::Shl | BinaryOp::Shr => [left, right].map(promoted),
            BinaryOp::Comma => return self.expr(left, op.precedence()) + ", " + &self.expr(right, ASSIGNMENT),
            _ => balanced(left, right),
        };
        let least = |operand: &Expr, least: u8| match operand.kind {
            ExprKind::Binary(inner, ..) if is_puzzling(op, inner) => PREFIX,
            _ => least,
        };
        let left = self.expr(left, least(left, op.precedence()));
        left + " " + op.spelling() + " " + &self.expr(right, least(right, op.precedence() + 1))
    }

    fn assignment(&mut self, op: Option<BinaryOp>, target: &Expr, value: &Expr) -> String {
        let value = match op {
            None => implicit(value),
            Some(_) => {
                let natural = target.ty.scalar().zip(implicit(value).ty.scalar()).map(|(a, b)| a.common(b));
                if natural == value.ty.scalar() { implicit(value) } else { value }
            }
        };
        format!("{} {}= {}", self.expr(target, PREFIX), op.map_or("", BinaryOp::spelling), self.expr(value, ASSIGNMENT))
    }

    fn conditional(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> String {
        // OpenCL takes no real number as a condition.
        let condition =
            if implicit(condition).ty.scalar().is_some_and(Scalar::is_float) { condition } else { implicit(condition) };
        let [then, otherwise] = balanced(then, otherwise);
        let otherwise_binds = if matches!(otherwise.kind, ExprKind::Assign(..)) { PREFIX } else { ASSIGNMENT };
        format!(
            "{} ? {} : {}",
            self.expr(condition, ASSIGNMENT + 1),
            self.expr(then, ASSIGNMENT + 1),
            self.expr(otherwise, otherwise_binds)
        )
    }

    /// What comes before the name of a member.
    fn owner(&mut self, base: &Expr) -> String {
        match &base.kind {
            ExprKind::Unary(UnaryOp::Deref, pointer) => self.expr(pointer, POSTFIX) + "->",
            _ => self.expr(base, POSTFIX) + ".",
        }
    }

    fn field_name(&self, whole: &Expr, position: usize) -> String {
        whole.ty.record().map(|record| self.names.field(&self.program[record], position)).unwrap_or_default()
    }

    fn temporary(&mut self, value: &Expr, pointer: &Expr) -> String {
        let ty = pointer.ty.pointee().unwrap_or(&value.ty).unqualified();
        if self.target == Target::OpenCl {
            // Clang puts a compound literal in no address space unless it is told one.
            return format!("({}){{{}}}", self.declarator(&ty, "__private [1]"), self.initializer(value));
        }
        self.require(format!(
            "template <class T> {} const T *okl_address(const T &value) {{ return &value; }}",
            self.helper_qualifiers()
        ));
        format!("okl_address<{}>({})", self.type_name(&ty), self.expr(implicit(value), ASSIGNMENT))
    }
}

/// Without the conversion, if it is C's integer promotion.
fn promoted(operand: &Expr) -> &Expr {
    if implicit(operand).ty.scalar().map(Scalar::promoted) == operand.ty.scalar() { implicit(operand) } else { operand }
}

/// Without their conversions, if those are what C does to bring the two to one type.
fn balanced<'e>(a: &'e Expr, b: &'e Expr) -> [&'e Expr; 2] {
    let natural = implicit(a).ty.scalar().zip(implicit(b).ty.scalar()).map(|(a, b)| a.common(b));
    if natural == a.ty.scalar() && natural == b.ty.scalar() { [a, b].map(implicit) } else { [a, b] }
}

/// Whether few readers know which of the two binds tighter.
fn is_puzzling(outer: BinaryOp, inner: BinaryOp) -> bool {
    use BinaryOp::{And, BitAnd, BitOr, BitXor, Or, Shl, Shr};
    match outer {
        BitAnd | BitOr | BitXor | Shl | Shr => inner != outer,
        Or => inner == And,
        _ => outer.is_comparison() && inner.is_comparison(),
    }
}
