//! Expressions. This file chooses by the kind of expression, and checks names, indexing, casts and `sizeof` itself.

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

    /// Every operand is checked before the first failure is passed on, so that each reports its own errors.
    fn expr_by_kind(&mut self, expr: &'a syntax::Expr) -> Checked<Expr> {
        let span = expr.span;
        match &expr.kind {
            Syntax::Number(spelling) => self.number(spelling, span),
            Syntax::Character(spelling) => self.character(spelling, span),
            Syntax::String(spelling) => self.string(spelling, span),
            Syntax::Path(path) => Ok(self.name(path)?.at(span)),
            Syntax::Unary(op, operand) => {
                let operand = self.expr(operand)?;
                self.unary(*op, operand, span)
            }
            Syntax::Binary(op, left, right) => {
                let left = self.expr(left);
                let right = self.expr(right);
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
                let condition = self.condition(condition);
                let then = self.expr(then);
                let otherwise = self.expr(otherwise);
                self.conditional(condition?, then?, otherwise?, span)
            }
            Syntax::Call(callee, arguments) => self.call(callee, arguments, span),
            Syntax::Index(base, index) => {
                let base = self.expr(base);
                let index = self.expr(index);
                self.index(base?, index?, span)
            }
            Syntax::Member(base, name) => {
                let base = self.expr(base)?;
                self.member(base, name, span)
            }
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

    /// Checks an expression that must have an integer type. An error message calls it `what`.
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

    /// The value of a name that the file does not declare.
    fn builtin_value(&mut self, path: &'a Path) -> Checked<Expr> {
        if let Some(value) = self.type_property(path) {
            return value;
        }
        let name = standard_name(path).unwrap_or_default();
        if let Some(value) = named_constant(name) {
            return Ok(value.into());
        }
        match name {
            "true" | "false" => Ok(Expr::boolean(name == "true")),
            "nullptr" | "NULL" => Ok(Expr::new(ExprKind::Null, Type::from(TypeKind::Void).pointer(), path.span)),
            _ if self.passes_through(path) => {
                Ok(Expr::foreign(&self.foreign_spelling(path)?, TypeKind::Unknown.into()))
            }
            _ => Err(self.undeclared(path, "variable", &[])),
        }
    }

    /// Checks `base[index]`.
    pub fn index(&mut self, mut base: Expr, mut index: Expr, span: Span) -> Checked<Expr> {
        if let Some(call) = self.overloaded_operator("[]", &[&base, &index], span) {
            return call;
        }
        // C also allows `2[array]`.
        if base.ty.is_integer() && index.ty.element().is_some() {
            std::mem::swap(&mut base, &mut index);
        }
        let index = self.require_integer(index, "an index")?;

        if let Some((_, length)) = self.program.vector(&base.ty) {
            if let Some(position) = self.program.fold_integer(&index)
                && (0..length as i128).contains(&position)
            {
                return Ok(self.program.member(base, position as usize).at(span));
            }
            // The address is that of the whole vector, since OpenCL's compilers take a pointer to one component to
            // reach no other.
            let component = self.program.member(base.clone(), 0).ty;
            base = self.address(base)?.cast(component.pointer());
        }

        if let Some(element) = base.ty.element() {
            self.require_complete(element, span)?;
        } else if !base.ty.is_opaque() {
            let error = Diagnostic::error(span, format!("cannot index {}", self.describe(&base.ty)));
            return Err(self.report(error.label("not an array or a pointer")));
        }
        Ok(base.index(index).at(span))
    }

    /// Checks `(T) value`, a named cast, or the compound literal `(T){...}`.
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
        let to = self.type_name(name);
        let value = self.expr(value)?;
        let to = to?;

        let keeps_bytes = to.is_reference && (reinterprets || !self.converts_for_reference(&value, &to.ty));
        if keeps_bytes {
            let address = self.address(value)?;
            return Ok(address.cast(to.ty.pointer()).pointee().at(span));
        }
        let value = self.cast(value, &to.ty, span)?;
        self.copy_of(value, &to.ty, span)
    }

    /// Makes a constant table with no name for a literal such as `(int[]){1, 2}`.
    fn array_literal(&mut self, value: &Expr, span: Span) -> Checked<Expr> {
        let Some(constant) = self.constant_value(value) else {
            return Err(self.error(span, "an array literal must be constant; give this array a name"));
        };
        let table = self.program.local("table", value.ty.constant(), span);
        self.program[table].storage = Storage::Static;
        self.program[table].constant = Some(constant);
        Ok(self.program.use_of(table))
    }

    /// Checks `offsetof(record, member)`.
    pub fn offset_of(&mut self, record: &'a syntax::Expr, member: &'a syntax::Expr, span: Span) -> Checked<Expr> {
        if let (Syntax::Path(record), Syntax::Path(member)) = (&record.kind, &member.kind)
            && let Some(Entity::Type(declared)) = self.resolve(record)?
            && let Some(record) = declared.ty.record()
        {
            for field in &self.program[record].fields {
                if field.name.as_ref() == Some(&member.name.name) && field.bit_width.is_none() {
                    return Ok(Expr::from(Constant::from_bits(Scalar::U64, field.offset)).at(span));
                }
            }
        }
        Err(self.error(span, "`offsetof` takes the name of a struct and that of one of its own members"))
    }

    /// Checks `sizeof` or `alignof`, whichever `operator` is.
    fn measure(&mut self, subject: &'a TypeOrExpr, operator: &str, span: Span) -> Checked<Expr> {
        let ty = match subject {
            TypeOrExpr::Type(name) => self.type_name(name)?.ty,
            TypeOrExpr::Expr(expr) => self.expr(expr)?.ty,
        };
        self.require_complete(&ty, span)?;
        if let Some(layout) = self.program.layout(&ty) {
            let bytes = if operator == "sizeof" { layout.size } else { layout.align };
            return Ok(Expr::from(Constant::from_bits(Scalar::U64, bytes)).at(span));
        }
        match &ty.kind {
            TypeKind::Foreign(name) => Ok(Expr::foreign(&format!("{operator}({name})"), Scalar::U64.into()).at(span)),
            _ => Err(self.error(span, "only the back end's compiler knows this type, so name it here")),
        }
    }
}
