//! The built-in vector types. Each is a struct, and each operation on one a small function that is made on first use.

use okl_ir::Scalar;
use okl_ir::library::Math;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Field, Record, RecordId, Type, TypeKind};

use crate::check::types::{Declared, builtin_scalar};
use crate::check::{Checked, Checker, Reported, all};
use crate::syntax::Attribute;

const COMPONENTS: &[(&str, Scalar)] = &[
    ("char", Scalar::I8),
    ("uchar", Scalar::U8),
    ("short", Scalar::I16),
    ("ushort", Scalar::U16),
    ("int", Scalar::I32),
    ("uint", Scalar::U32),
    ("long", Scalar::I64),
    ("ulong", Scalar::U64),
    ("longlong", Scalar::I64),
    ("ulonglong", Scalar::U64),
    ("float", Scalar::F32),
    ("double", Scalar::F64),
];

impl<'a> Checker<'a> {
    /// Applies a `vector_size` or `ext_vector_type` among `attributes`, which makes a vector of the type `element`.
    pub fn vectorized(&mut self, element: Declared<'a>, attributes: &'a [Attribute]) -> Checked<Declared<'a>> {
        let makes_vector =
            |attribute: &&Attribute| matches!(&*attribute.name.name, "__vector_size__" | "__ext_vector_type__");
        let Some(attribute) = attributes.iter().find(makes_vector) else {
            return Ok(element);
        };
        let Some(component) = element.ty.scalar().filter(|&scalar| scalar != Scalar::Bool) else {
            return Err(self.error(attribute.span, format!("there are no vectors of {}", self.describe(&element.ty))));
        };

        let argument = self.values(attribute, 1, 1)?[0];
        let size = self.integer_constant(argument, "the size of a vector")?;
        let unit = if &*attribute.name.name == "__vector_size__" { component.size() } else { 1 };
        let Some(count) = [2, 4, 8, 16].into_iter().find(|count| (count * unit) as i128 == size) else {
            return Err(self.error(argument.span, "this kind of vector must have 2, 4, 8 or 16 components in OKL"));
        };
        let ty = self.vector_type(component, count).qualified(element.ty.qualifiers);
        Ok(Declared { ty, field_alignment: Some((count * component.size()) as u64), ..element })
    }

    pub fn vector_named(&mut self, name: &str) -> Option<Type> {
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let count = name[stem.len()..].parse().ok().filter(|count| [2, 3, 4, 8, 16].contains(count))?;
        let component =
            COMPONENTS.iter().find(|known| known.0 == stem).map(|known| known.1).or(builtin_scalar(stem))?;
        Some(self.vector_type(component, count))
    }

    /// Its size and alignment are CUDA's on every target.
    fn vector_type(&mut self, component: Scalar, count: usize) -> Type {
        let id = self.vectors.get(&(component, count)).copied().unwrap_or_else(|| {
            let stem = COMPONENTS.iter().find(|known| known.1 == component).map_or("char", |known| known.0);
            let id = self.program.add_record(Record {
                component: Some(component),
                alignment: (count != 3).then_some((count * component.size()).min(16) as u64),
                ..Record::new(format!("{stem}{count}").into(), Span::default(), false)
            });
            let name = |at: usize| if count <= 4 { "xyzw"[at..=at].into() } else { format!("s{at:x}").into() };
            let fields = (0..count).map(|at| Field::new(Some(name(at)), component.into(), Span::default()));
            self.program.define_record(id, fields.collect());
            self.vectors.insert((component, count), id);
            id
        });
        TypeKind::Record(id).into()
    }

    /// A component by its other name: `s0` for `x`, and the reverse.
    pub fn component_alias(&self, record: RecordId, name: &str) -> Option<Vec<usize>> {
        let position = match name.as_bytes() {
            [b's', digit] => char::from(*digit).to_digit(16)? as usize,
            [letter] => b"xyzw".iter().position(|known| known == letter)?,
            _ => return None,
        };
        let record = &self.program[record];
        (record.component.is_some() && position < record.fields.len()).then(|| vec![position])
    }

    /// The one vector type among `operands`, if the rest are numbers.
    pub fn vector_shape(&self, operands: &[&Expr]) -> Option<Type> {
        let vector = operands.iter().find(|operand| self.program.vector(&operand.ty).is_some())?.ty.unqualified();
        operands.iter().all(|operand| operand.ty.kind == vector.kind || operand.ty.scalar().is_some()).then_some(vector)
    }

    /// A vector of these components, or of one value in every component.
    pub fn make_vector(&mut self, ty: &Type, values: Vec<Expr>, span: Span) -> Checked<Expr> {
        let (component, count) = self.program.vector(ty).ok_or(Reported)?;
        if values.len() == 1 && values[0].ty.kind == ty.kind {
            return values.into_iter().next().ok_or(Reported);
        }
        let values = all(values.into_iter().map(|value| self.convert(value, &component.into())))?;
        match values.len() {
            1 => self.componentwise("splat", ty, values, span, |_, mut values| Ok(values.remove(0))),
            given if given == count || given == 0 => Ok(Expr::new(ExprKind::List(values), ty.unqualified(), span)),
            given => Err(self.error(span, format!("{} has {count} components, not {given}", self.describe(ty)))),
        }
    }

    pub fn vector_unary(&mut self, op: UnaryOp, operand: Expr, span: Span) -> Checked<Expr> {
        let name = match op {
            UnaryOp::Minus => "negate",
            UnaryOp::Complement => "complement",
            _ => return Ok(operand),
        };
        let ty = operand.ty.clone();
        self.componentwise(name, &ty, vec![operand], span, |this, mut values| this.unary(op, values.remove(0), span))
    }

    pub fn vector_binary(&mut self, op: BinaryOp, left: Expr, right: Expr, span: Span) -> Checked<Expr> {
        let ty = self.vector_shape(&[&left, &right]).unwrap_or(left.ty.clone());
        self.componentwise(op.word(), &ty, vec![left, right], span, |this, mut values| {
            this.binary(op, values.remove(0), values.remove(0), span)
        })
    }

    /// Checks `target op= value`, where `target` is a vector, a short float or a complex number.
    pub fn update_by_value(&mut self, op: BinaryOp, target: Expr, value: Expr, span: Span) -> Checked<Expr> {
        let update = |this: &mut Self, target: Expr, value| {
            let result = this.binary(op, target.clone(), value, span)?;
            this.assign(None, target, result, span)
        };
        let is_in_any_order = self.program.is_pure(&target) && !self.program.order_matters(&target, &value);
        // The value cannot change a place that is being reduced into.
        if is_in_any_order || self.is_reduced(&target) {
            return update(self, target, value);
        }
        // A helper evaluates the value first, and the place once.
        let ty = target.ty.unqualified();
        let arguments = vec![value, self.address(target)?];
        self.vector_function(op.word(), &ty, arguments, span, |this, parameters| {
            update(this, parameters[1].clone().pointee(), parameters[0].clone())
        })
    }

    pub fn vector_math(&mut self, math: Math, ty: &Type, arguments: Vec<Expr>, span: Span) -> Checked<Expr> {
        self.componentwise(math.name(), ty, arguments, span, |this, values| this.math_call(math, None, values, span))
    }

    /// `dot`, `length`, `normalize` or `cross`, if that is what `name` and `arguments` ask for.
    pub fn vector_geometry(&mut self, name: &str, arguments: &[Expr], span: Span) -> Option<Checked<Expr>> {
        let (component, count) = self.program.vector(&arguments.first()?.ty)?;
        let ty = arguments[0].ty.unqualified();
        let name = match (name, arguments) {
            ("dot", [_, b]) if b.ty.kind == ty.kind => "dot",
            ("cross", [_, b]) if b.ty.kind == ty.kind && count == 3 => "cross",
            ("length", [_]) if component.is_float() => "length",
            ("normalize", [_]) if component.is_float() => "normalize",
            _ => return None,
        };
        Some(self.vector_function(name, &ty, arguments.to_vec(), span, |this, vectors| {
            let a = &vectors[0];
            let b = &vectors[vectors.len() - 1];
            let part = |vector: &Expr, at: usize| this.program.member(vector.clone(), at % count);
            let product = |i, j| part(a, i).binary(BinaryOp::Mul, part(b, j));
            if name == "cross" {
                let parts = (0..3).map(|at| product(at + 1, at + 2).binary(BinaryOp::Sub, product(at + 2, at + 1)));
                return this.make_vector(&ty, parts.collect(), span);
            }
            let dot = (1..count).fold(product(0, 0), |sum, at| sum.binary(BinaryOp::Add, product(at, at)));
            let result = if name == "dot" { dot } else { this.math_call(Math::Sqrt, None, vec![dot], span)? };
            if name == "normalize" { this.binary(BinaryOp::Div, a.clone(), result, span) } else { Ok(result) }
        }))
    }

    /// Calls a function that applies `operation` to each component. A number stands for itself in every component.
    fn componentwise(
        &mut self,
        name: &'static str,
        ty: &Type,
        arguments: Vec<Expr>,
        span: Span,
        mut operation: impl FnMut(&mut Self, Vec<Expr>) -> Checked<Expr>,
    ) -> Checked<Expr> {
        let (_, count) = self.program.vector(ty).ok_or(Reported)?;
        self.vector_function(name, ty, arguments, span, |this, parameters| {
            let results = (0..count).map(|at| {
                let part = |whole: &Expr| {
                    if whole.ty.is_aggregate() { this.program.member(whole.clone(), at) } else { whole.clone() }
                };
                let operands = parameters.iter().map(part).collect();
                operation(this, operands)
            });
            let results = results.collect::<Checked<_>>()?;
            this.make_vector(ty, results, span)
        })
    }

    fn vector_function(
        &mut self,
        name: &'static str,
        ty: &Type,
        arguments: Vec<Expr>,
        span: Span,
        result: impl FnOnce(&mut Self, Vec<Expr>) -> Checked<Expr>,
    ) -> Checked<Expr> {
        self.call_generated(name, ty, arguments, span, |this, parameters| {
            Ok((Vec::new(), Some(result(this, parameters)?)))
        })
    }
}
