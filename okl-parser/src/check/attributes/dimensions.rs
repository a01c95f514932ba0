//! `@dim` and `@dimOrder`, which let an array be indexed like `a(i, j)`.
//!
//! OCCA reads an extent where the array is indexed, not where it is declared. So an extent may name something that is
//! declared later, and the slowest one, which takes no part in the index, may name something that is never declared.

use std::rc::Rc;

use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, RecordId, Type, VarId};

use crate::check::attributes::Attributes;
use crate::check::{Checked, Checker, Reported, all};
use crate::syntax::{self, Attribute};

/// What a `@dim` is attached to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Shaped {
    Variable(VarId),
    /// The field at a position of a struct.
    Field(RecordId, usize),
}

pub(crate) struct Shape<'a> {
    /// They run from the fastest to the slowest, and there is at least one.
    dimensions: Vec<Dimension<'a>>,
    /// For a field, the variable that stands for its struct in an extent that names another field.
    owner: Option<VarId>,
}

struct Dimension<'a> {
    /// The position of its index among those of an access.
    position: usize,
    written: &'a syntax::Expr,
    /// This is `None` if the extent names something that was not in scope at the declaration.
    extent: Option<Expr>,
}

impl<'a> Checker<'a> {
    /// Records the `@dim` and `@dimOrder` of a variable.
    pub fn declare_dimensions(&mut self, variable: VarId, attributes: &Attributes<'a>) {
        let ty = self.program[variable].ty.clone();
        self.declare_shape(Shaped::Variable(variable), &ty, attributes, None);
    }

    /// Records the `@dim` and `@dimOrder` of something of type `ty`. For `owner`, see [`Shape`].
    pub fn declare_shape(&mut self, shaped: Shaped, ty: &Type, attributes: &Attributes<'a>, owner: Option<VarId>) {
        let order = attributes.get("dimOrder");
        match (attributes.get("dim"), order) {
            (None, None) => {}
            (None, Some(order)) => self.warning(order.span, "this `@dimOrder` is ignored, since there is no `@dim`"),
            (Some(dim), _) if ty.element().is_none() && !ty.is_opaque() => {
                self.warning(
                    dim.span,
                    format!("`@dim` is ignored on {}, which is no pointer or array", self.describe(ty)),
                );
            }
            (Some(dim), _) => {
                let shape = self.dimensions(dim, order).map(|dimensions| Rc::new(Shape { dimensions, owner }));
                self.shapes.insert(shaped, shape.ok());
            }
        }
    }

    fn dimensions(&mut self, dim: &'a Attribute, order: Option<&'a Attribute>) -> Checked<Vec<Dimension<'a>>> {
        let written = self.values(dim, 1, usize::MAX)?;
        let mut extents = all(written.iter().map(|extent| self.extent_in_scope(extent)))?;
        let positions = match order {
            Some(order) => self.index_order(order, written.len())?,
            None => (0..written.len()).collect(),
        };
        let dimension =
            |position: usize| Dimension { position, written: written[position], extent: extents[position].take() };
        Ok(positions.into_iter().map(dimension).collect())
    }

    /// The positions that `@dimOrder` lists, for an array of `rank` dimensions.
    fn index_order(&mut self, order: &'a Attribute, rank: usize) -> Checked<Vec<usize>> {
        let values = self.values(order, rank, rank)?;
        let values = all(values.into_iter().map(|value| self.integer_constant(value, "a position of `@dimOrder`")))?;
        if !(0..rank as i128).all(|position| values.contains(&position)) {
            return Err(self.error(order.span, format!("`@dimOrder` must list each of 0 to {} once", rank - 1)));
        }
        Ok(values.into_iter().map(|value| value as usize).collect())
    }

    fn extent(&mut self, written: &'a syntax::Expr) -> Checked<Expr> {
        let extent = self.integer(written, "an extent of `@dim`")?;
        self.copyable(extent)
    }

    /// Checks an extent, unless it names something that is not in scope, which is then no error.
    fn extent_in_scope(&mut self, written: &'a syntax::Expr) -> Checked<Option<Expr>> {
        let reported_before = self.file.diagnostics.len();
        let scratch = self.new_scope(self.scope);
        let extent = self.within(scratch, |this| this.extent(written));

        // A name that is not found is remembered in the current scope.
        if self.scopes[scratch.0].names.is_empty() {
            let extent = extent?;
            let passes_through = extent.any(&mut |part| matches!(part.kind, ExprKind::Foreign(_)));
            return Ok(if passes_through { None } else { Some(extent) });
        }
        // The errors of a template that was instantiated on the way must stay, since it is checked only once.
        let mut found = self.file.diagnostics.split_off(reported_before);
        found.retain(|(owner, _)| *owner != self.context.function);
        self.file.diagnostics.append(&mut found);
        Ok(None)
    }

    /// What `array` is the name of, if that has a `@dim`.
    pub fn shaped(&self, array: &Expr) -> Option<Shaped> {
        let shaped = match &array.kind {
            ExprKind::Variable(variable) => Shaped::Variable(*variable),
            ExprKind::Member(record, position) => Shaped::Field(record.ty.record()?, *position),
            _ => return None,
        };
        self.shapes.contains_key(&shaped).then_some(shaped)
    }

    /// Checks `array(i, j)`, where `array` has the `@dim` of `shaped`.
    pub fn dimension_access(
        &mut self,
        array: Expr,
        shaped: Shaped,
        indices: &'a [syntax::Expr],
        span: Span,
    ) -> Checked<Expr> {
        let indices = all(indices.iter().map(|index| self.integer(index, "an index")))?;
        let shape = self.shapes[&shaped].clone().ok_or(Reported)?;
        let rank = shape.dimensions.len();
        if indices.len() != rank {
            let name = match shaped {
                Shaped::Variable(variable) => &*self.program[variable].name,
                Shaped::Field(record, position) => self.program[record].fields[position].name.as_deref().unwrap_or(""),
            };
            let message = format!("the `@dim` of `{name}` has {rank} dimensions, not {}", indices.len());
            return Err(self.error(span, message));
        }

        // The shape is hidden meanwhile, so that an extent that indexes the array itself cannot recurse.
        self.shapes.remove(&shaped);
        let offset = self.offset(&array, &shape, &indices);
        let slowest_extent = self.slowest_extent(&shape);
        self.shapes.insert(shaped, Some(shape));

        // The instances of a template share their spans, so the extent is kept only if they agree on it.
        let access = (rank, slowest_extent);
        let known = self.program.dim_accesses.entry(span).or_insert(access);
        if *known != access {
            known.1 = None;
        }
        Ok(array.index(offset?).at(span))
    }

    /// Builds `i + X * (j + Y * k)`.
    fn offset(&mut self, array: &Expr, shape: &Shape<'a>, indices: &[Expr]) -> Checked<Expr> {
        let (slowest, faster) = shape.dimensions.split_last().ok_or(Reported)?;
        let mut offset = indices[slowest.position].clone();
        for dimension in faster.iter().rev() {
            let mut extent = match &dimension.extent {
                Some(extent) => extent.clone(),
                None => self.extent(dimension.written)?,
            };
            if let (Some(owner), ExprKind::Member(record, _)) = (shape.owner, &array.kind) {
                self.replace_owner(&mut extent, owner, record)?;
            }
            offset = indices[dimension.position].clone().binary(BinaryOp::Add, extent.binary(BinaryOp::Mul, offset));
        }
        Ok(offset)
    }

    /// Makes an extent that names other fields read them from `record`.
    fn replace_owner(&mut self, extent: &mut Expr, owner: VarId, record: &Expr) -> Checked<()> {
        if !extent.mentions(owner) {
            return Ok(());
        }
        if !self.program.assume_pure(record) {
            let message = "a `@dim` reads its extents from this struct, so it cannot be chosen with side effects";
            return Err(self.error(record.span, message));
        }
        let record = self.copyable(record.clone())?;
        extent.rewrite(&mut |part| {
            if part.variable() == Some(owner) {
                *part = record.clone();
            }
        });
        Ok(())
    }

    /// The extent that only the sanitizer uses, if it is a constant that was in scope at the declaration.
    fn slowest_extent(&self, shape: &Shape<'a>) -> Option<i128> {
        self.program.fold_integer(shape.dimensions.last()?.extent.as_ref()?)
    }
}
