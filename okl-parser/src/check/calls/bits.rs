//! `popcount`, `clz`, `ctz`, `mul_hi` and `bit_cast`, under their own names and those of C++, CUDA and GCC.

use okl_ir::Scalar;
use okl_ir::library::Math;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Field, Record, Stmt, Type, TypeKind};

use crate::check::{Checked, Checker, all};
use crate::syntax::{Path, TypeOrExpr};

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    /// `popcount`, `clz` or `ctz`.
    Count(Math),
    /// The position of the lowest bit that is set, counted from one, or zero if there is none.
    FirstSet,
    MulHi,
    CastTo(Scalar),
}

/// The operation that `name` spells, and the type of its arguments if the name fixes that.
fn spelled(name: &str) -> Option<(Operation, Option<Scalar>)> {
    use Operation::{CastTo, Count, FirstSet, MulHi};
    use Scalar::{F32, F64, I32, I64, U32, U64};
    let (operation, argument) = match name {
        "popcount" => return Some((Count(Math::Popcount), None)),
        "clz" | "countl_zero" => return Some((Count(Math::Clz), None)),
        "ctz" | "countr_zero" => return Some((Count(Math::Ctz), None)),
        "mul_hi" => return Some((MulHi, None)),
        "__popc" | "__builtin_popcount" => (Count(Math::Popcount), U32),
        "__popcll" | "__builtin_popcountl" | "__builtin_popcountll" => (Count(Math::Popcount), U64),
        "__clz" | "__builtin_clz" => (Count(Math::Clz), U32),
        "__clzll" | "__builtin_clzl" | "__builtin_clzll" => (Count(Math::Clz), U64),
        "__builtin_ctz" => (Count(Math::Ctz), U32),
        "__builtin_ctzl" | "__builtin_ctzll" => (Count(Math::Ctz), U64),
        "__ffs" | "__builtin_ffs" => (FirstSet, U32),
        "__ffsll" | "__builtin_ffsl" | "__builtin_ffsll" => (FirstSet, U64),
        "__mulhi" => (MulHi, I32),
        "__umulhi" => (MulHi, U32),
        "__mul64hi" => (MulHi, I64),
        "__umul64hi" => (MulHi, U64),
        "__float_as_int" => (CastTo(I32), F32),
        "__float_as_uint" => (CastTo(U32), F32),
        "__int_as_float" => (CastTo(F32), I32),
        "__uint_as_float" => (CastTo(F32), U32),
        "__double_as_longlong" => (CastTo(I64), F64),
        "__longlong_as_double" => (CastTo(F64), I64),
        _ => return None,
    };
    Some((operation, Some(argument)))
}

impl<'a> Checker<'a> {
    /// The operation on bits that `path` names, if it names one.
    pub fn bit_function(&mut self, path: &'a Path, arguments: &[Expr], span: Span) -> Option<Checked<Expr>> {
        let name = &*path.name.name;
        let are_typed = arguments.iter().all(|argument| !argument.ty.is_opaque());
        if matches!(name, "bit_cast" | "__builtin_bit_cast") && are_typed {
            return Some(self.bit_cast_call(path, arguments, span));
        }
        let (operation, fixed) = spelled(name).filter(|(_, fixed)| are_typed || fixed.is_some())?;
        Some(self.bit_operation(name, operation, fixed, arguments, span))
    }

    fn bit_operation(
        &mut self,
        name: &str,
        operation: Operation,
        fixed: Option<Scalar>,
        arguments: &[Expr],
        span: Span,
    ) -> Checked<Expr> {
        let wanted = if operation == Operation::MulHi { 2 } else { 1 };
        if arguments.len() != wanted {
            return Err(self.wrong_count(name, wanted, arguments.len(), span, None));
        }
        let mut values = all(arguments.iter().cloned().map(|argument| match fixed {
            Some(scalar) => self.convert(argument, &scalar.into()),
            None => self.require_integer(argument, &format!("the argument of `{name}`")),
        }))?;
        let first = values.remove(0);
        let result = match operation {
            Operation::Count(math) => count(math, first),
            Operation::MulHi => high_half(first, values.remove(0)),
            Operation::CastTo(scalar) => same_bits(first, scalar),
            Operation::FirstSet => {
                let ty = first.ty.clone();
                self.call_generated("first_set", &ty, vec![first], span, |_, mut parameters| {
                    let value = parameters.remove(0);
                    let position = count(Math::Ctz, value.clone()).binary(BinaryOp::Add, Expr::int(1));
                    Ok((Vec::new(), Some(value.select(position, Expr::int(0)))))
                })?
            }
        };
        Ok(result.at(span))
    }

    fn bit_cast_call(&mut self, path: &'a Path, arguments: &[Expr], span: Span) -> Checked<Expr> {
        let (Some([TypeOrExpr::Type(to)]), [value]) = (path.arguments.as_deref(), arguments) else {
            return Err(self.error(span, "`bit_cast` takes a type and a value, as in `bit_cast<int>(x)`"));
        };
        let to = self.type_name(to)?.ty.unqualified();
        let from = &value.ty;
        let problem = match (self.program.layout(from), self.program.layout(&to)) {
            _ if self.program.holds_pointer(from) || self.program.holds_pointer(&to) => {
                "a pointer takes an ordinary cast".to_owned()
            }
            _ if to.is_array() || from.is_array() => "put the array in a struct".to_owned(),
            (Some(given), Some(wanted)) if given.size == wanted.size => return self.bit_cast(value.clone(), &to, span),
            (Some(given), Some(wanted)) => format!("they have {} and {} bytes", given.size, wanted.size),
            _ => "the size of one is not known".to_owned(),
        };
        Err(self.error(span, format!("cannot `bit_cast` {} to {}: {problem}", self.describe(from), self.describe(&to))))
    }

    /// The two types have one size.
    fn bit_cast(&mut self, mut value: Expr, to: &Type, span: Span) -> Checked<Expr> {
        if self.program.short_float(&value.ty).is_some() {
            value = self.program.member(value, 0);
        }
        if let Some(scalar) = self.program.short_float(to) {
            let bits = self.bit_cast(value, &Scalar::U16.into(), span)?;
            return Ok(self.short_float_from_bits(scalar, bits));
        }
        if let (Some(_), Some(scalar)) = (value.ty.scalar(), to.scalar()) {
            return self.copy_of(same_bits(value, scalar).at(span), to, span);
        }
        self.call_generated("bit_cast", to, vec![value], span, |this, parameters| {
            let union = this.program.add_record(Record::new("bit_cast".into(), span, true));
            let fields = [("from", parameters[0].ty.unqualified()), ("to", to.clone())];
            this.program.define_record(union, fields.map(|(name, ty)| Field::new(Some(name.into()), ty, span)).into());
            let ty = Type::from(TypeKind::Record(union));
            let both = this.program.local("both", ty.clone(), span);
            let declaration = Stmt::declare(both, Some(Expr::new(ExprKind::List(parameters), ty, span)), span);
            Ok((vec![declaration], Some(this.program.member(this.program.use_of(both), 1))))
        })
    }
}

fn scalar_of(number: &Expr) -> Scalar {
    number.ty.scalar().unwrap_or(Scalar::U64)
}

fn unsigned_of_size(bytes: usize) -> Scalar {
    match bytes {
        1 => Scalar::U8,
        2 => Scalar::U16,
        4 => Scalar::U32,
        _ => Scalar::U64,
    }
}

/// Counts within the integer's own width, however narrow that is.
fn count(math: Math, value: Expr) -> Expr {
    let bytes = scalar_of(&value).size();
    let value = value.cast(unsigned_of_size(bytes));
    if bytes >= 4 {
        return Expr::on_bits(math, vec![value]);
    }
    let width = 8 * bytes as i128;
    let word = value.cast(Scalar::U32);
    match math {
        Math::Clz => Expr::on_bits(math, vec![word]).binary(BinaryOp::Sub, Expr::int(32 - width)),
        Math::Ctz => Expr::on_bits(math, vec![word.binary(BinaryOp::BitOr, Expr::int(1 << width))]),
        _ => Expr::on_bits(math, vec![word]),
    }
}

/// Two integers of one narrow type keep it. Any others are brought to their common type.
fn high_half(a: Expr, b: Expr) -> Expr {
    let scalar = scalar_of(&a);
    if scalar == scalar_of(&b) && scalar.size() < 4 {
        let product = a.cast(Scalar::I64).binary(BinaryOp::Mul, b);
        return product.binary(BinaryOp::Shr, Expr::int(8 * scalar.size() as i128)).cast(scalar);
    }
    let common = scalar.common(scalar_of(&b));
    Expr::on_bits(Math::MulHi, vec![a.convert(common), b.convert(common)])
}

/// The number of the type `to` that has the bits of `value`, which is as large.
fn same_bits(value: Expr, to: Scalar) -> Expr {
    match (scalar_of(&value).is_float(), to.is_float()) {
        (true, false) => Expr::on_bits(Math::Reinterpret, vec![value]).cast(to),
        (false, true) => Expr::on_bits(Math::Reinterpret, vec![value.cast(unsigned_of_size(to.size()))]),
        _ => value.cast(to),
    }
}
