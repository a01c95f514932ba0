//! Initialisers, brought to one form: fully braced, by position, with zeros in the gaps.

use std::collections::BTreeMap;

use okl_ir::Scalar;
use okl_ir::constant::Constant;
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, Type, TypeKind, VarId};

use crate::check::{Checked, Checker};
use crate::limits;
use crate::syntax::{self, Declarator, Designator};

type Items = [(Vec<Designator>, syntax::Expr)];

/// An aggregate while its parts are being given.
enum Partial {
    Whole(Expr),
    Parts(BTreeMap<usize, Partial>),
}

impl<'a> Checker<'a> {
    /// The value of type `ty` that `init` gives. An array of no stated length gets one.
    pub fn initializer(&mut self, ty: &Type, init: &'a syntax::Expr) -> Checked<Expr> {
        let syntax::ExprKind::List(items) = &init.kind else {
            let value = self.expr(init)?;
            return self.initial_value(ty, value);
        };
        match &items[..] {
            _ if !self.constructors(ty).is_empty() => {
                let arguments = crate::check::all(items.iter().map(|(_, item)| self.expr(item)))?;
                self.construct(ty, arguments, init.span)
            }
            _ if ty.is_aggregate() => self.aggregate(ty, items, init.span),
            _ if ty.is_opaque() => {
                let values = crate::check::all(items.iter().map(|(_, item)| self.expr(item)))?;
                Ok(Expr::new(ExprKind::List(values), ty.unqualified(), init.span))
            }
            [] => Ok(self.program.zero(ty).at(init.span)),
            [(designators, item)] if designators.is_empty() => self.initializer(ty, item),
            _ => Err(self.error(init.span, format!("{} takes one value", self.describe(ty)))),
        }
    }

    /// The default value of a parameter, which is copied to each use.
    pub fn declared_default(&mut self, declarator: &'a Declarator, ty: &Type) -> Checked<Option<Expr>> {
        let Some(init) = &declarator.init else { return Ok(None) };
        let value = self.initializer(ty, init)?;
        self.usable_as_default(value, None, init.span).map(Some)
    }

    /// Passes a default value that uses no variable but constants and the struct `own`.
    pub fn usable_as_default(&mut self, value: Expr, own: Option<VarId>, span: Span) -> Checked<Expr> {
        if let Some(variable) = self.first_run_time_variable(&value, own) {
            return Err(self.error(span, format!("a default value cannot use `{}`", self.program[variable].name)));
        }
        self.copyable(value)
    }

    fn initial_value(&mut self, ty: &Type, value: Expr) -> Checked<Expr> {
        let TypeKind::Array(element, length) = &ty.kind else { return self.convert(value, ty) };
        let (ExprKind::String(text), Some(scalar @ (Scalar::I8 | Scalar::U8))) = (&value.kind, element.scalar()) else {
            return Err(self.error(value.span, "an array is initialised with a list in braces"));
        };
        let bytes = self.string_bytes(text, value.span)?;
        if length.is_some_and(|length| length < bytes.len() as u64) {
            return Err(self.error(value.span, format!("this string is too long for {}", self.describe(ty))));
        }
        let ty = element.unqualified().array(length.unwrap_or(bytes.len() as u64 + 1));
        let characters = bytes.into_iter().map(|byte| Constant::from_integer(scalar, byte.into()).into()).collect();
        Ok(Expr::new(ExprKind::List(characters), ty, value.span))
    }

    /// Braces around inner aggregates may be left out, so `path` tracks the part that the next value is for.
    fn aggregate(&mut self, ty: &Type, items: &'a Items, span: Span) -> Checked<Expr> {
        let mut whole = Partial::Parts(BTreeMap::new());
        let mut path = vec![0];
        for (designators, item) in items {
            if !designators.is_empty() {
                let next = self.designated(ty, designators)?;
                let common = path.iter().zip(&next).take_while(|(old, new)| old == new).count();
                let reached = next[common..].iter().fold(0, |sum: usize, &position| sum.saturating_add(position));
                self.imply(reached.saturating_sub(path.get(common).copied().unwrap_or(0)) as u64, item.span)?;
                path = next;
            }
            let mut part = self.part_type(ty, &path);
            let too_many =
                |this: &mut Self| this.error(item.span, format!("too many values for {}", this.describe(ty)));
            let value = if let syntax::ExprKind::List(_) = item.kind {
                let part = part.ok_or_else(|| too_many(self))?;
                self.initializer(&part, item)?
            } else {
                let value = self.expr(item)?;
                if items.len() == 1 && designators.is_empty() && fills(&value, ty) {
                    return self.initial_value(ty, value);
                }
                let is_opened = |part: &Type| part.is_aggregate() && self.constructors(part).is_empty();
                while part.as_ref().is_some_and(|part| is_opened(part) && !fills(&value, part)) {
                    path.push(0);
                    part = self.part_type(ty, &path);
                }
                let part = part.ok_or_else(|| too_many(self))?;
                self.initial_value(&part, value)?
            };
            let is_union = |depth| self.is_union(ty, &path[..depth]);
            whole.set(&path, 0, &is_union, value);
            self.advance(ty, &mut path);
        }
        Ok(self.complete(ty, whole, span))
    }

    /// Counts values that the tree spells out although the source does not.
    pub fn imply(&mut self, count: u64, span: Span) -> Checked<()> {
        if self.implied_values.saturating_add(count) > limits::IMPLIED_VALUES {
            return Err(self.error(span, format!("initialisers imply more than {} values", limits::IMPLIED_VALUES)));
        }
        self.implied_values += count;
        Ok(())
    }

    fn designated(&mut self, ty: &Type, designators: &'a [Designator]) -> Checked<Vec<usize>> {
        let mut path = Vec::new();
        for designator in designators {
            let current = self.part_type(ty, &path).unwrap_or_else(|| ty.clone());
            match designator {
                Designator::Member(name) => path.extend(self.field_path(&current, name)?),
                Designator::Index(index) => {
                    let position = self.integer_constant(index, "an index")?;
                    path.push(position as usize);
                    let exists = current.is_array() && self.part_type(ty, &path).is_some();
                    if !exists || position < 0 {
                        return Err(self.error(
                            index.span,
                            format!("cannot set element {position} of {}", self.describe(&current)),
                        ));
                    }
                }
            }
        }
        Ok(path)
    }

    fn part_type(&self, ty: &Type, path: &[usize]) -> Option<Type> {
        let part = path.iter().try_fold(ty, |ty, &position| match &ty.kind {
            TypeKind::Array(element, length) => {
                length.is_none_or(|length| (position as u64) < length).then_some(&**element)
            }
            TypeKind::Record(record) => self.program[*record].fields.get(position).map(|field| &field.ty),
            _ => None,
        });
        part.cloned()
    }

    fn is_union(&self, ty: &Type, path: &[usize]) -> bool {
        self.part_type(ty, path).and_then(|part| part.record()).is_some_and(|record| self.program[record].is_union)
    }

    /// Moves to the next part, leaving each aggregate that is full.
    fn advance(&self, ty: &Type, path: &mut Vec<usize>) {
        while let Some(position) = path.pop() {
            path.push(if self.is_union(ty, path) { usize::MAX >> 1 } else { position + 1 });
            if path.len() == 1 || self.part_type(ty, path).is_some() {
                return;
            }
            path.pop();
        }
    }

    /// An aggregate with these of its parts given, and the rest as they are by default.
    pub fn with_parts(&self, ty: &Type, given: BTreeMap<usize, Expr>, span: Span) -> Expr {
        self.complete(
            ty,
            Partial::Parts(given.into_iter().map(|(at, part)| (at, Partial::Whole(part))).collect()),
            span,
        )
    }

    fn complete(&self, ty: &Type, partial: Partial, span: Span) -> Expr {
        let mut parts = match partial {
            Partial::Whole(value) => return value,
            Partial::Parts(parts) => parts,
        };
        let part_type = |position| self.part_type(ty, &[position]).unwrap_or(TypeKind::Unknown.into());
        let count = parts.last_key_value().map_or(0, |(last, _)| last + 1).max(self.parts_with_defaults(ty));
        let setters: Vec<_> = self.setters(ty).iter().filter(|(position, _)| !parts.contains_key(position)).collect();
        let mut value_at = |position| match parts.remove(&position) {
            Some(part) => self.complete(&part_type(position), part, span),
            None => self.part_default(ty, position).unwrap_or_else(|| self.program.zero(&part_type(position))),
        };
        let kind = match ty.record() {
            Some(record) if self.program[record].is_union && count > 1 => {
                ExprKind::Union(count - 1, Box::new(value_at(count - 1)))
            }
            _ => ExprKind::List((0..count).map(value_at).collect()),
        };
        let ty = match &ty.kind {
            TypeKind::Array(element, None) => element.unqualified().array(count as u64),
            _ => ty.unqualified(),
        };
        let set =
            |value, &(_, setter)| Expr::new(ExprKind::Call(Callee::Function(setter), vec![value]), ty.clone(), span);
        setters.into_iter().fold(Expr::new(kind, ty.clone(), span), set)
    }
}

/// Whether `value` stands for the whole of an aggregate.
fn fills(value: &Expr, aggregate: &Type) -> bool {
    match (&value.kind, &aggregate.kind) {
        (ExprKind::String(_), TypeKind::Array(element, _)) => element.is_integer(),
        (_, kind) => !aggregate.is_array() && value.ty.kind == *kind,
    }
}

impl Partial {
    /// Sets the part that `path` leads to from `depth` on. A union keeps only the member that was set last.
    fn set(&mut self, path: &[usize], depth: usize, is_union: &dyn Fn(usize) -> bool, value: Expr) {
        let Some(&position) = path.get(depth) else { return *self = Self::Whole(value) };
        if let Self::Whole(earlier) = self {
            let listed = earlier.parts().into_iter().flatten();
            *self = Self::Parts(listed.map(|(at, part)| (at, Self::Whole(part.clone()))).collect());
        }
        if let Self::Parts(parts) = self {
            if is_union(depth) {
                parts.retain(|&at, _| at == position);
            }
            parts.entry(position).or_insert(Self::Parts(BTreeMap::new())).set(path, depth + 1, is_union, value);
        }
    }
}
