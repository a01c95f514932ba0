//! Initialisers, which are all brought to one form: fully braced, by position, with zeros in the gaps.
//!
//! A *path* names a part of an aggregate by its positions from the outside in, so `[1, 2]` is `a[1].z`.

use std::collections::BTreeMap;

use okl_ir::Scalar;
use okl_ir::constant::Constant;
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, Type, TypeKind, VarId};

use crate::check::{Checked, Checker, all};
use crate::limits;
use crate::syntax::{self, Declarator, Designator};

/// A position that no struct or union has.
const PAST_EVERY_FIELD: usize = usize::MAX / 2;

type Items = [(Vec<Designator>, syntax::Expr)];

/// An aggregate whose parts are being given one by one.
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
        if self.is_constructed(ty) {
            let arguments = self.item_values(items)?;
            return self.construct(ty, arguments, init.span);
        }
        if ty.is_aggregate() {
            return self.aggregate(ty, items, init.span);
        }
        if ty.is_opaque() {
            let values = self.item_values(items)?;
            return Ok(Expr::new(ExprKind::List(values), ty.unqualified(), init.span));
        }
        match &items[..] {
            [] => Ok(self.program.zero(ty).at(init.span)),
            [(designators, item)] if designators.is_empty() => self.initializer(ty, item),
            _ => Err(self.error(init.span, format!("{} takes one value", self.describe(ty)))),
        }
    }

    /// Whether the items of a list are the arguments from which a `ty` is made, and not its fields.
    fn is_constructed(&self, ty: &Type) -> bool {
        !self.constructors(ty).is_empty() || self.numeric(ty).is_some()
    }

    /// Checks the items of a list as plain values.
    pub fn item_values(&mut self, items: &'a Items) -> Checked<Vec<Expr>> {
        all(items.iter().map(|(_, item)| self.expr(item)))
    }

    /// The default value of a parameter, which is copied to each use.
    pub fn declared_default(&mut self, declarator: &'a Declarator, ty: &Type) -> Checked<Option<Expr>> {
        let Some(init) = &declarator.init else { return Ok(None) };
        let value = self.initializer(ty, init)?;
        self.usable_as_default(value, None, init.span).map(Some)
    }

    /// Returns a default value, or fails if it uses a variable other than a constant or the struct `own`.
    pub fn usable_as_default(&mut self, value: Expr, own: Option<VarId>, span: Span) -> Checked<Expr> {
        if let Some(variable) = self.first_run_time_variable(&value, own) {
            return Err(self.error(span, format!("a default value cannot use `{}`", self.program[variable].name)));
        }
        self.copyable(value)
    }

    /// Converts a value that is no list to the type `ty`. Of such values, only a string can initialise an array.
    fn initial_value(&mut self, ty: &Type, value: Expr) -> Checked<Expr> {
        let TypeKind::Array(element, length) = &ty.kind else {
            return self.convert(value, ty);
        };
        let (ExprKind::String(text), Some(scalar @ (Scalar::I8 | Scalar::U8))) = (&value.kind, element.scalar()) else {
            return Err(self.error(value.span, "an array is initialised with a list in braces"));
        };
        let bytes = self.string_bytes(text, value.span)?;
        let length = length.unwrap_or(bytes.len() as u64 + 1);
        if length < bytes.len() as u64 {
            return Err(self.error(value.span, format!("this string is too long for {}", self.describe(ty))));
        }
        let characters = bytes.into_iter().map(|byte| Constant::from_integer(scalar, byte.into()).into()).collect();
        Ok(Expr::new(ExprKind::List(characters), element.unqualified().array(length), value.span))
    }

    /// Checks the braced initialiser of an array or a struct.
    fn aggregate(&mut self, ty: &Type, items: &'a Items, span: Span) -> Checked<Expr> {
        let mut whole = Partial::Parts(BTreeMap::new());
        // This is the part that the next item is for.
        let mut path = vec![0];
        for (designators, item) in items {
            if !designators.is_empty() {
                let designated = self.designated(ty, designators)?;
                self.imply(skipped_parts(&path, &designated) as u64, item.span)?;
                path = designated;
            }
            let value = if let syntax::ExprKind::List(_) = item.kind {
                let part = self.existing_part(ty, &path, item.span)?;
                self.initializer(&part, item)?
            } else {
                let value = self.expr(item)?;
                if items.len() == 1 && designators.is_empty() && fills(&value, ty) {
                    return self.initial_value(ty, value);
                }
                self.enter_unbraced_parts(ty, &mut path, &value);
                let part = self.existing_part(ty, &path, item.span)?;
                self.initial_value(&part, value)?
            };
            whole.set(&path, 0, &|depth| self.is_union(ty, &path[..depth]), value);
            self.advance(ty, &mut path);
        }
        Ok(self.complete(ty, whole, span))
    }

    /// The braces around an inner aggregate may be left out, so this moves `path` in to the first part that `value` fits.
    fn enter_unbraced_parts(&self, ty: &Type, path: &mut Vec<usize>, value: &Expr) {
        while let Some(part) = self.part_type(ty, path)
            && part.is_aggregate()
            && !self.is_constructed(&part)
            && !fills(value, &part)
        {
            path.push(0);
        }
    }

    /// The type of the part at `path`, for which the item at `span` is one too many if there is no such part.
    fn existing_part(&mut self, ty: &Type, path: &[usize], span: Span) -> Checked<Type> {
        self.part_type(ty, path).ok_or_else(|| self.error(span, format!("too many values for {}", self.describe(ty))))
    }

    /// Counts values that the tree spells out although the source does not.
    pub fn imply(&mut self, count: u64, span: Span) -> Checked<()> {
        if self.implied_values.saturating_add(count) > limits::IMPLIED_VALUES {
            return Err(self.error(span, format!("initialisers imply more than {} values", limits::IMPLIED_VALUES)));
        }
        self.implied_values += count;
        Ok(())
    }

    /// The path that designators such as `.a[2]` name.
    fn designated(&mut self, ty: &Type, designators: &'a [Designator]) -> Checked<Vec<usize>> {
        let mut path = Vec::new();
        for designator in designators {
            let current = self.part_type(ty, &path).unwrap_or_else(|| ty.clone());
            match designator {
                Designator::Member(name) => path.extend(self.field_path(&current, name)?),
                Designator::Index(index) => {
                    let position = self.integer_constant(index, "an index")?;
                    path.push(position as usize);
                    if position < 0 || !current.is_array() || self.part_type(ty, &path).is_none() {
                        let message = format!("cannot set element {position} of {}", self.describe(&current));
                        return Err(self.error(index.span, message));
                    }
                }
            }
        }
        Ok(path)
    }

    /// The type of the part of `ty` at `path`, if there is such a part.
    fn part_type(&self, ty: &Type, path: &[usize]) -> Option<Type> {
        let mut part = ty;
        for &position in path {
            part = match &part.kind {
                TypeKind::Array(_, Some(length)) if position as u64 >= *length => return None,
                TypeKind::Array(element, _) => element,
                TypeKind::Record(record) => &self.program[*record].fields.get(position)?.ty,
                _ => return None,
            };
        }
        Some(part.clone())
    }

    fn is_union(&self, ty: &Type, path: &[usize]) -> bool {
        let record = self.part_type(ty, path).and_then(|part| part.record());
        record.is_some_and(|record| self.program[record].is_union)
    }

    /// Moves `path` to the next part of `ty`, and out of each inner aggregate that is full.
    fn advance(&self, ty: &Type, path: &mut Vec<usize>) {
        while let Some(position) = path.pop() {
            // A union is full after one value.
            let next = if self.is_union(ty, path) { PAST_EVERY_FIELD } else { position + 1 };
            path.push(next);
            if path.len() == 1 || self.part_type(ty, path).is_some() {
                return;
            }
            path.pop();
        }
    }

    /// The aggregate that has the `given` parts, and default values for the rest.
    pub fn with_parts(&self, ty: &Type, given: BTreeMap<usize, Expr>, span: Span) -> Expr {
        let parts = given.into_iter().map(|(position, part)| (position, Partial::Whole(part)));
        self.complete(ty, Partial::Parts(parts.collect()), span)
    }

    /// Fills the gaps of `partial` with default values and zeros.
    fn complete(&self, ty: &Type, partial: Partial, span: Span) -> Expr {
        let mut parts = match partial {
            Partial::Whole(value) => return value,
            Partial::Parts(parts) => parts,
        };
        let given = parts.last_key_value().map_or(0, |(last, _)| last + 1);
        let count = given.max(self.parts_with_defaults(ty));
        let setters: Vec<_> = self.setters(ty).iter().filter(|setter| !parts.contains_key(&setter.position)).collect();

        let mut value_at = |position| {
            let part_type = self.part_type(ty, &[position]).unwrap_or(TypeKind::Unknown.into());
            match parts.remove(&position) {
                Some(part) => self.complete(&part_type, part, span),
                None => self.part_default(ty, position).unwrap_or_else(|| self.program.zero(&part_type)),
            }
        };
        let kind = if self.is_union(ty, &[]) && count > 1 {
            ExprKind::Union(count - 1, Box::new(value_at(count - 1)))
        } else {
            ExprKind::List((0..count).map(value_at).collect())
        };
        let ty = match &ty.kind {
            TypeKind::Array(element, None) => element.unqualified().array(count as u64),
            _ => ty.unqualified(),
        };

        let mut value = Expr::new(kind, ty.clone(), span);
        for setter in setters {
            value = Expr::new(ExprKind::Call(Callee::Function(setter.function), vec![value]), ty.clone(), span);
        }
        value
    }
}

/// About how many parts a designator passes over when it moves from the path `from` to the path `to`.
fn skipped_parts(from: &[usize], to: &[usize]) -> usize {
    let common = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let reached = to[common..].iter().fold(0, |sum: usize, &position| sum.saturating_add(position));
    reached.saturating_sub(from.get(common).copied().unwrap_or(0))
}

/// Whether `value` initialises the whole of `aggregate`, and not just its first part.
fn fills(value: &Expr, aggregate: &Type) -> bool {
    match (&value.kind, &aggregate.kind) {
        (ExprKind::String(_), TypeKind::Array(element, _)) => element.is_integer(),
        (_, kind) => !aggregate.is_array() && value.ty.kind == *kind,
    }
}

impl Partial {
    /// Sets the part that `path` leads to from `depth` on. A union keeps only the member that was set last.
    fn set(&mut self, path: &[usize], depth: usize, is_union: &dyn Fn(usize) -> bool, value: Expr) {
        let Some(&position) = path.get(depth) else {
            *self = Self::Whole(value);
            return;
        };
        // A later designator may change one part of what an earlier list has set.
        if let Self::Whole(earlier) = self {
            let listed = earlier.parts().into_iter().flatten();
            *self = Self::Parts(listed.map(|(position, part)| (position, Self::Whole(part.clone()))).collect());
        }
        if let Self::Parts(parts) = self {
            if is_union(depth) {
                parts.retain(|&kept, _| kept == position);
            }
            let part = parts.entry(position).or_insert(Self::Parts(BTreeMap::new()));
            part.set(path, depth + 1, is_union, value);
        }
    }
}
