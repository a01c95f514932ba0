//! Expressions: the dispatch, names, indexing, casts and `sizeof`.

pub(super) mod conversions;
mod foreign;
mod literals;
mod operators;
pub(super) mod places;

use okl_ir::Scalar;
use okl_ir::constant::Constant;
use okl_ir::diagnostic::Diagnostic;
use okl_ir::library::named_constant;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Storage, Type, TypeKind};

use crate::check::names::scope::{Entity, standard_name};
use crate::check::{Checked, Checker};
use crate::syntax::{self, ExprKind as Syntax, Path, TypeName, TypeOrExpr};

impl<'a> Checker<'a> {
    pub fn expr(&mut self, expr: &'a syntax::Expr) -> Checked<Expr> {
        let value = self.deeper(expr.span, |this| this.expr_by_kind(expr))?;
        // A value that the checker made up, such as a zero, has no place of its own for a message to point at.
        Ok(if value.span == Span::default() { value.at(expr.span) } else { value })
    }

    fn expr_by_kind(&mut self, expr: &'a syntax::Expr) -> Checked<Expr> {
        let span = expr.span;
        match &expr.kind {
            Syntax::Number(spelling) => self.number(spelling, span),
            Syntax::Character(spelling) => self.character(spelling, span),
            Syntax::String(spelling) => self.string(spelling, span),
            Syntax::Path(path) => Ok(self.name(path)?.at(span)),
            Syntax::Unary(op, operand) => self.expr(operand).and_then(|operand| self.unary(*op, operand, span)),
            Syntax::Binary(op, left, right) => {
                let (left, right) = (self.expr(left), self.expr(right));
                self.binary(*op, left?, right?, span)
            }
            Syntax::Assign(op, target, value) => {
                let target = self.expr(target);
                let value = match &target {
                    Ok(target) if matches!(value.kind, Syntax::List(_)) => self.initializer(&target.ty, value),
                    _ => self.expr(value),
                };
                self.assign(*op, target?, value?, span)
            }
            Syntax::Conditional(condition, then, otherwise) => {
                let (condition, then, otherwise) = (self.condition(condition), self.expr(then), self.expr(otherwise));
                self.conditional(condition?, then?, otherwise?, span)
            }
            Syntax::Call(callee, arguments) => self.call(callee, arguments, span),
            Syntax::Index(base, index) => {
                let (base, index) = (self.expr(base), self.expr(index));
                self.index(base?, index?, span)
            }
            Syntax::Member(base, name) => self.expr(base).and_then(|base| self.member(base, name, span)),
            Syntax::Cast(name, value) => self.explicit_cast(name, value, false, span),
            Syntax::Reinterpret(name, value) => self.explicit_cast(name, value, true, span),
            Syntax::SizeOf(subject) => self.measure(subject, "sizeof", span),
            Syntax::AlignOf(subject) => self.measure(subject, "alignof", span),
            Syntax::List(_) => Err(self.error(span, "a list in braces needs a type here, as in `(T){...}`")),
        }
    }

    pub fn condition(&mut self, expr: &'a syntax::Expr) -> Checked<Expr> {
        let value = self.expr(expr)?;
        self.convert(value, &Scalar::Bool.into())
    }

    /// An expression of an integer type, which the message calls `what`.
    pub fn integer(&mut self, expr: &'a syntax::Expr, what: &str) -> Checked<Expr> {
        let value = self.expr(expr)?;
        self.require_integer(value, what)
    }

    pub fn require_integer(&mut self, value: Expr, what: &str) -> Checked<Expr> {
        if value.ty.is_integer() || value.ty.is_opaque() {
            return Ok(value);
        }
        Err(self.error(value.span, format!("{what} must be an integer, not {}", self.describe(&value.ty))))
    }

    fn name(&mut self, path: &'a Path) -> Checked<Expr> {
        let kind = match self.resolve(path)? {
            Some(Entity::Variable(variable)) => return Ok(self.program.use_of(variable)),
            Some(Entity::Reference(pointer)) => return Ok(self.program.use_of(pointer).pointee()),
            Some(Entity::Value(value)) => return Ok(value),
            None => return self.builtin_value(path),
            Some(Entity::Functions(_) | Entity::Methods(_)) => "a function, which can only be called",
            Some(Entity::Namespace(_)) => "a namespace, not a value",
            Some(_) => "a type, not a value",
        };
        Err(self.error(path.span, format!("`{}` is {kind}", path.name.name)))
    }

    fn builtin_value(&mut self, path: &'a Path) -> Checked<Expr> {
        if let Some(value) = self.type_property(path) {
            return value;
        }
        let name = standard_name(path).unwrap_or_default();
        Ok(match (name, named_constant(name)) {
            (_, Some(value)) => value.into(),
            ("true" | "false", _) => Expr::boolean(name == "true"),
            ("nullptr" | "NULL", _) => Expr::new(ExprKind::Null, Type::from(TypeKind::Void).pointer(), path.span),
            _ if self.passes_through(path) => Expr::foreign(&self.foreign_spelling(path)?, TypeKind::Unknown.into()),
            _ => return Err(self.undeclared(path, "variable", &[])),
        })
    }

    pub fn index(&mut self, base: Expr, index: Expr, span: Span) -> Checked<Expr> {
        if let Some(call) = self.overloaded_operator("[]", &[&base, &index], span) {
            return call;
        }
        let (base, index) =
            if base.ty.is_integer() && index.ty.element().is_some() { (index, base) } else { (base, index) };
        let index = self.require_integer(index, "an index")?;
        let base = match self.program.vector(&base.ty) {
            Some((_, length))
                if let Some(at) = self.program.fold_integer(&index).filter(|at| (0..length as i128).contains(at)) =>
            {
                return Ok(self.program.member(base, at as usize).at(span));
            }
            // OpenCL's compilers take a pointer to one component to reach no other.
            Some(_) => {
                let component = self.program.member(base.clone(), 0).ty;
                self.address(base)?.cast(component.pointer())
            }
            None => base,
        };
        match base.ty.element().cloned() {
            Some(element) => self.require_complete(&element, span)?,
            None if base.ty.is_opaque() => {}
            None => {
                let error = Diagnostic::error(span, format!("cannot index {}", self.describe(&base.ty)));
                return Err(self.report(error.label("not an array or a pointer")));
            }
        }
        Ok(base.index(index).at(span))
    }

    fn explicit_cast(
        &mut self,
        name: &'a TypeName,
        value: &'a syntax::Expr,
        reinterprets: bool,
        span: Span,
    ) -> Checked<Expr> {
        if let Syntax::List(_) = value.kind {
            let ty = self.type_name(name)?.ty;
            let value = self.initializer(&ty, value)?;
            return if ty.is_array() { self.array_literal(&value, span) } else { self.copy_of(value, &ty, span) };
        }
        let (to, value) = (self.type_name(name), self.expr(value));
        let (to, value) = (to?, value?);
        if to.is_reference && (reinterprets || !self.converts_for_reference(&value, &to.ty)) {
            return Ok(self.address(value)?.cast(to.ty.pointer()).pointee().at(span));
        }
        self.cast(value, &to.ty, span).and_then(|value| self.copy_of(value, &to.ty, span))
    }

    /// `(int[]){1, 2}` is a constant table with no name.
    fn array_literal(&mut self, value: &Expr, span: Span) -> Checked<Expr> {
        let constant = self
            .constant_value(value)
            .ok_or_else(|| self.error(span, "an array literal must be constant; give this array a name"))?;
        let table = self.program.local("table", value.ty.constant(), span);
        (self.program[table].storage, self.program[table].constant) = (Storage::Static, Some(constant));
        Ok(self.program.use_of(table))
    }

    /// `offsetof(record, member)`
    pub fn offset_of(&mut self, record: &'a syntax::Expr, member: &'a syntax::Expr, span: Span) -> Checked<Expr> {
        if let (Syntax::Path(record), Syntax::Path(member)) = (&record.kind, &member.kind)
            && let Some(Entity::Type(declared)) = self.resolve(record)?
            && let Some(record) = declared.ty.record()
            && let Some(field) = self.program[record]
                .fields
                .iter()
                .find(|field| field.name.as_ref() == Some(&member.name.name) && field.bit_width.is_none())
        {
            return Ok(Expr::from(Constant::from_bits(Scalar::U64, field.offset)).at(span));
        }
        Err(self.error(span, "`offsetof` takes the name of a struct and that of one of its own members"))
    }

    fn measure(&mut self, subject: &'a TypeOrExpr, operator: &str, span: Span) -> Checked<Expr> {
        let ty = match subject {
            TypeOrExpr::Type(name) => self.type_name(name)?.ty,
            TypeOrExpr::Expr(expr) => self.expr(expr)?.ty,
        };
        self.require_complete(&ty, span)?;
        match (self.program.layout(&ty), &ty.kind) {
            (Some(layout), _) => {
                let bytes = if operator == "sizeof" { layout.size } else { layout.align };
                Ok(Expr::from(Constant::from_bits(Scalar::U64, bytes)).at(span))
            }
            (None, TypeKind::Foreign(name)) => {
                Ok(Expr::foreign(&format!("{operator}({name})"), Scalar::U64.into()).at(span))
            }
            (None, _) => Err(self.error(span, "only the back end's compiler knows this type, so name it here")),
        }
    }
}
