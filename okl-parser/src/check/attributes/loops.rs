//! The attributes of `@outer`, `@inner` and `@tile` loops.

use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, Hints, Level, Parallel, Role, StmtKind, Tile};

use crate::check::attributes::Attributes;
use crate::check::{Checked, Checker, all};
use crate::syntax::{self, Attribute, AttributeArgument};

/// The attributes that say more about a parallel loop.
const HINTS: &[&str] = &["nobarrier", "max_inner_dims", "simd_length", "reduction"];

impl<'a> Checker<'a> {
    /// Checks a `for` loop of any kind. A bad header is reported and replaced, so that the loops within it are still
    /// checked at the right level.
    pub fn for_loop(&mut self, header: &'a syntax::For, attributes: &Attributes<'a>, span: Span) -> StmtKind {
        let attributes = &self.with_hints_of_tile(attributes);
        let (role, tile) = match self.parallel_attribute(attributes) {
            Some(tile) if &*tile.name.name == "tile" => self.tile(tile),
            Some(attribute) => (Some(self.role(attribute)), None),
            None => (None, None),
        };
        let is_parallel = role.is_some() || tile.as_ref().is_some_and(|tile| tile.role.is_some());
        if !is_parallel {
            for hint in ["max_inner_dims", "simd_length"].into_iter().filter_map(|name| attributes.get(name)) {
                self.warning(hint.span, format!("`@{}` is ignored on a loop that is not `@outer`", hint.name.name));
            }
            if let Some(reduction) = attributes.get("reduction") {
                let error = Diagnostic::error(reduction.span, "`@reduction` needs an `@outer`, `@inner` or tiled loop");
                self.report(error.help("a plain loop can update any variable without it"));
            }
            return self.serial_for(header, span);
        }
        let hints = self.hints(attributes).unwrap_or_default();
        let (iterator, range) = self.range(header, span).unwrap_or_else(|_| self.placeholder_range(span));
        let own = self.declared_reductions(attributes);
        self.context.reductions.extend(own.iter().cloned());
        let first_nested = self.context.reductions.len();
        let body = self.loop_body(&header.body);
        let nested = self.context.reductions[first_nested..].to_vec();
        self.with_reductions(Parallel { iterator, range, role, tile, hints, body }, &own, &nested, span)
    }

    /// Adds the hints that are written within a `@tile`, as in `@tile(16, @outer, @inner @nobarrier)`.
    fn with_hints_of_tile(&mut self, attributes: &Attributes<'a>) -> Attributes<'a> {
        let within_tile = attributes.get("tile").into_iter().flat_map(nested_attributes);
        let mut all = self.validate_attributes(within_tile.filter(|nested| HINTS.contains(&&*nested.name.name)), HINTS);
        all.0.extend(&attributes.0);
        all
    }

    /// The loop's `@outer`, `@inner` or `@tile`. A second one is an error, unless it only repeats the first.
    fn parallel_attribute(&mut self, attributes: &Attributes<'a>) -> Option<&'a Attribute> {
        let is_parallel = |attribute: &&Attribute| matches!(&*attribute.name.name, "outer" | "inner" | "tile");
        let mut given = attributes.0.iter().copied().filter(is_parallel);
        let mut chosen = given.next()?;
        for mut extra in given {
            if repeats(chosen, extra) {
                std::mem::swap(&mut chosen, &mut extra);
            }
            if !repeats(extra, chosen) {
                self.error(extra.span, "a loop takes only one of `@outer`, `@inner` and `@tile`");
                break;
            }
            self.warning(extra.span, format!("this loop is already `@{}`", extra.name.name));
        }
        Some(chosen)
    }

    /// Checks an `@outer` or `@inner`. A bad axis is reported and left out.
    fn role(&mut self, attribute: &'a Attribute) -> Role {
        let level = if &*attribute.name.name == "outer" { Level::Outer } else { Level::Inner };
        Role { level, axis: self.axis(attribute).unwrap_or(None) }
    }

    fn axis(&mut self, attribute: &'a Attribute) -> Checked<Option<usize>> {
        let Some(written) = self.values(attribute, 0, 1)?.pop() else {
            return Ok(None);
        };
        match self.integer_constant(written, "an axis")? {
            axis @ 0..=2 => Ok(Some(axis as usize)),
            other => Err(self.error(written.span, format!("an axis is 0, 1 or 2, not {other}"))),
        }
    }

    /// Checks a `@tile`. Returns the role of the loop over tiles, and the description of one tile.
    fn tile(&mut self, attribute: &'a Attribute) -> (Option<Role>, Option<Tile>) {
        let mut size = None;
        let mut roles = Vec::new();
        let mut check = true;
        for (position, argument) in attribute.arguments.iter().enumerate() {
            match argument {
                AttributeArgument::Value(value) if position == 0 => {
                    size = Some(self.tile_size(value).unwrap_or(Expr::int(1)));
                }
                AttributeArgument::Named(name, value) if &*name.name == "check" => {
                    check = !matches!(self.integer_constant(value, "`check`"), Ok(0));
                }
                AttributeArgument::Attribute(hint) if HINTS.contains(&&*hint.name.name) => {}
                AttributeArgument::Attribute(role) if roles.len() < 2 => {
                    let valid = self.validate_attributes([role], &["outer", "inner"]);
                    roles.push(valid.0.first().map(|role| self.role(role)));
                }
                AttributeArgument::Empty if roles.len() < 2 => roles.push(None),
                _ => {
                    // The error for a missing size describes the whole form, so it serves here too.
                    size = None;
                    break;
                }
            }
        }
        if size.is_none() {
            let error =
                Diagnostic::error(attribute.span, "`@tile` takes a size, up to two loop attributes, and `check`");
            self.report(error.help("write it like `@tile(256, @outer, @inner, check=true)`"));
        }
        roles.resize(2, None);
        let tile = Tile { size: size.unwrap_or(Expr::int(1)), role: roles[1], check };
        (roles[0], Some(tile))
    }

    fn tile_size(&mut self, size: &'a syntax::Expr) -> Checked<Expr> {
        let checked = self.integer(size, "the size of a tile")?;
        match self.program.fold_integer(&checked) {
            Some(value @ ..=0) => {
                Err(self.error(size.span, format!("the size of a tile must be positive, not {value}")))
            }
            _ => self.header_value(checked, None),
        }
    }

    fn hints(&mut self, attributes: &Attributes<'a>) -> Checked<Hints> {
        let signature = self.context.function.and_then(|function| self.signatures.get(&function));
        let tuning = signature.map(|signature| signature.tuning.clone()).unwrap_or_default();
        Ok(Hints {
            no_barrier: attributes.get("nobarrier").is_some(),
            max_inner_dims: self.hinted_sizes(attributes, "max_inner_dims", 3)?,
            simd_length: self.hinted_sizes(attributes, "simd_length", 1)?.pop(),
            tuning,
            ..Hints::default()
        })
    }

    /// The arguments of the hint `name`, of which there may be at `most` so many. There are none if it is not given.
    fn hinted_sizes(&mut self, attributes: &Attributes<'a>, name: &str, most: usize) -> Checked<Vec<u64>> {
        let Some(attribute) = attributes.get(name) else {
            return Ok(Vec::new());
        };
        let values = self.values(attribute, 1, most)?;
        all(values.into_iter().map(|value| match self.integer_constant(value, "a size")? {
            size @ 1..=0xfffff => Ok(size as u64),
            size => Err(self.error(value.span, format!("`@{name}` cannot be {size}"))),
        }))
    }
}

/// The attributes among the arguments of a `@tile`.
fn nested_attributes(tile: &Attribute) -> impl Iterator<Item = &Attribute> {
    tile.arguments.iter().filter_map(|argument| match argument {
        AttributeArgument::Attribute(nested) => Some(nested),
        _ => None,
    })
}

/// Whether `extra` is a bare `@outer` or `@inner` that says nothing beyond `attribute`.
fn repeats(extra: &Attribute, attribute: &Attribute) -> bool {
    let has_its_name = |other: &Attribute| other.name.name == extra.name.name;
    extra.arguments.is_empty() && (has_its_name(attribute) || nested_attributes(attribute).any(has_its_name))
}
