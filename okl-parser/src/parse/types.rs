//! Builds specifiers, declarators and type names.

use okl_ir::diagnostic::{Fallible, fail};
use okl_ir::source::Span;

use super::builder::{Builder, Parts};
use super::{Pair, Pairs, Rule, too_deep, unsupported};
use crate::limits;
use crate::syntax::{
    Attribute, Base, Declarator, Derived, Enum, Expr, ExprKind, Ident, Keyword, Qualifiers, Record, Specifiers,
    TypeName, TypeOf,
};

impl Builder<'_> {
    /// Builds a type in a cast, a `sizeof` or the like, which must declare no name.
    pub fn type_name(&mut self, pair: Pair) -> Fallible<TypeName> {
        let ty = self.nested(pair, Self::parameter)?;
        match &ty.declarator.name {
            Some(name) => fail(name.span, format!("expected the type to end before `{}`", name.name)),
            None => Ok(ty),
        }
    }

    /// Builds a type that has only specifiers.
    pub fn plain_type(&mut self, specifiers: Pair) -> Fallible<TypeName> {
        let specifiers = self.specifiers(self.span(&specifiers), specifiers.into_inner())?;
        Ok(TypeName { declarator: Declarator::empty(specifiers.span), specifiers })
    }

    pub fn parameter(&mut self, pair: Pair) -> Fallible<TypeName> {
        let span = self.span(&pair);
        let mut parts = pair.into_inner();
        let tallest = std::mem::take(&mut self.height);
        let TypeName { mut specifiers, mut declarator } = self.plain_type(parts.part())?;
        let written = parts.part();
        if !written.as_str().is_empty() {
            declarator = self.declarator(self.span(&written), written.into_inner(), &mut specifiers)?;
        }
        self.declarator_tail(parts, &mut declarator)?;
        // Later passes recurse through the derivations too.
        self.height = tallest.max(self.height + declarator.derived.len() + 1);
        if self.depth + self.height > limits::TREE_DEPTH {
            return too_deep(span);
        }
        Ok(TypeName { specifiers, declarator })
    }

    pub fn specifiers(&mut self, span: Span, parts: Pairs) -> Fallible<Specifiers> {
        let mut specifiers = Specifiers::new(Base::Auto, span);
        self.add_specifiers(parts, &mut specifiers)?;
        Ok(specifiers)
    }

    pub fn add_specifiers(&mut self, parts: Pairs, specifiers: &mut Specifiers) -> Fallible<()> {
        for part in parts {
            match part.as_rule() {
                Rule::basic => {
                    let word = if self.text(&part) == "_Bool" { "bool".into() } else { self.ident(&part).name };
                    match &mut specifiers.base {
                        Base::Words(words) => words.push(word),
                        base => *base = Base::Words(vec![word]),
                    }
                }
                Rule::qualifier => self.qualify(&part, &mut specifiers.qualifiers),
                Rule::storage => specifiers.keywords.push(match self.text(&part) {
                    "typedef" => Keyword::Typedef,
                    "static" => Keyword::Static,
                    "extern" => Keyword::Extern,
                    _ => Keyword::Constexpr,
                }),
                Rule::attribute => specifiers.attributes.push(self.attribute(part)?),
                Rule::alignment => self.align(part, &mut specifiers.alignment)?,
                Rule::path => specifiers.base = Base::Named(self.path(part)?),
                Rule::type_of => specifiers.base = self.type_of(part)?,
                Rule::record => specifiers.base = Base::Record(Box::new(self.record_head(part)?)),
                Rule::enumeration => specifiers.base = Base::Enum(Box::new(self.enum_head(part)?)),
                _ => specifiers.base = Base::Auto,
            }
        }
        Ok(())
    }

    fn type_of(&mut self, pair: Pair) -> Fallible<Base> {
        let is_decltype = self.text(&pair) == "decltype";
        let operand = pair.into_inner().part();
        // Parentheses leave no node, but they make `decltype((a))` a reference.
        let may_be_name = self.source.text(self.last_token(&operand)) != ")";
        let operand = self.expression(operand)?;
        let form = match operand.kind {
            _ if !is_decltype => TypeOf::Value,
            ExprKind::Path(_) | ExprKind::Member(..) if may_be_name => TypeOf::Name,
            _ => TypeOf::Expression,
        };
        Ok(Base::TypeOf(Box::new(operand), form))
    }

    fn qualify(&self, pair: &Pair, qualifiers: &mut Qualifiers) {
        match self.text(pair).trim_matches('_') {
            "volatile" => qualifiers.volatile = true,
            "restrict" => qualifiers.restrict = true,
            _ => qualifiers.constant = true,
        }
    }

    /// Builds an `alignas` into `alignment`, which must not have been set yet.
    pub fn align(&mut self, pair: Pair, alignment: &mut Option<Box<Expr>>) -> Fallible<()> {
        let span = self.span(&pair);
        let operand = pair.into_inner().part();
        let value = match operand.as_rule() {
            Rule::type_name => Expr { kind: ExprKind::AlignOf(self.type_or_expression(operand)?), span },
            _ => self.expression(operand)?,
        };
        if alignment.is_some() {
            return unsupported(span, "a second alignment");
        }
        *alignment = Some(Box::new(value));
        Ok(())
    }

    /// Builds a struct or a union up to its `{`.
    fn record_head(&mut self, pair: Pair) -> Fallible<Record> {
        let is_union = self.text(&pair) == "union";
        let span = self.span(&pair);
        let mut parts = pair.into_inner();
        let mut alignment = None;
        while let Some(part) = parts.part_if(Rule::alignment) {
            self.align(part, &mut alignment)?;
        }
        let name = parts.next().map(|name| self.ident(&name));
        let arguments = parts.next().map(|arguments| self.template_arguments(arguments)).transpose()?;
        Ok(Record { is_union, name, arguments, members: None, alignment, span })
    }

    fn enum_head(&mut self, pair: Pair) -> Fallible<Enum> {
        let mut parts = pair.into_inner();
        Ok(Enum {
            scoped: parts.part_if(Rule::scoped).is_some(),
            name: parts.part_if(Rule::identifier).map(|name| self.ident(&name)),
            underlying: parts.next().map(|ty| self.type_name(ty)).transpose()?,
            enumerators: None,
        })
    }

    /// Builds a declarator. The type after a function's `->` takes the place of the `auto` in `specifiers`.
    pub fn declarator(&mut self, span: Span, parts: Pairs, specifiers: &mut Specifiers) -> Fallible<Declarator> {
        let mut declarator = Declarator::empty(span);
        self.add_declarator(parts, &mut declarator, specifiers)?;
        if declarator.derived.len() > limits::NESTING { too_deep(span) } else { Ok(declarator) }
    }

    fn add_declarator(
        &mut self,
        parts: Pairs,
        declarator: &mut Declarator,
        specifiers: &mut Specifiers,
    ) -> Fallible<()> {
        // `*` and `&` are written before the name, but bind less tightly than what follows it.
        let mut prefixes = Vec::new();
        for part in parts {
            match part.as_rule() {
                Rule::identifier => declarator.name = Some(self.ident(&part)),
                Rule::template_arguments => declarator.arguments = Some(self.template_arguments(part)?),
                Rule::operator_name => {
                    declarator.name = Some(Ident { name: self.texts(&part).concat().into(), span: self.span(&part) });
                }
                Rule::pointer => prefixes.push(self.pointer(part, &mut declarator.attributes)?),
                Rule::reference => prefixes.push(Derived::Reference),
                Rule::array => {
                    let length = self.optional_expression(part.into_inner().next())?;
                    declarator.derived.push(Derived::Array(length));
                }
                Rule::parameters => declarator.derived.push(Derived::Function(self.parameters(part)?)),
                Rule::result_type if matches!(specifiers.base, Base::Auto) && prefixes.is_empty() => {
                    let result = self.type_name(part.into_inner().part())?;
                    specifiers.base = result.specifiers.base;
                    specifiers.qualifiers = result.specifiers.qualifiers;
                    declarator.derived.extend(result.declarator.derived);
                }
                Rule::result_type => {
                    return fail(self.span(&part), "a function with a type after `->` starts with `auto`");
                }
                Rule::attribute => declarator.attributes.push(self.attribute(part)?),
                Rule::alignment => self.align(part, &mut declarator.alignment)?,
                _ => self.add_declarator(part.into_inner(), declarator, specifiers)?,
            }
        }
        declarator.derived.extend(prefixes.into_iter().rev());
        Ok(())
    }

    /// Builds a `*` with its qualifiers. The attributes among those are added to `attributes`.
    fn pointer(&mut self, pair: Pair, attributes: &mut Vec<Attribute>) -> Fallible<Derived> {
        let mut qualifiers = Qualifiers::default();
        for part in pair.into_inner() {
            match part.as_rule() {
                Rule::qualifier => self.qualify(&part, &mut qualifiers),
                _ => attributes.push(self.attribute(part)?),
            }
        }
        Ok(Derived::Pointer(qualifiers))
    }

    /// Adds what follows a declarator: a bit-field's width, an initialiser and attributes.
    pub fn declarator_tail(&mut self, parts: Pairs, declarator: &mut Declarator) -> Fallible<()> {
        for part in parts {
            match part.as_rule() {
                Rule::bit_width => declarator.bit_width = Some(Box::new(self.expression(part.into_inner().part())?)),
                Rule::attribute => declarator.attributes.push(self.attribute(part)?),
                Rule::alignment => self.align(part, &mut declarator.alignment)?,
                _ => declarator.init = Some(self.initializer(part)?),
            }
        }
        Ok(())
    }

    fn parameters(&mut self, pair: Pair) -> Fallible<Vec<TypeName>> {
        let first = self.first_token(&pair);
        if self.last_token(&pair) == first + 2 && self.source.text(first + 1) == "void" {
            return Ok(Vec::new());
        }
        let mut parameters = Vec::new();
        for part in pair.into_inner() {
            match part.as_rule() {
                Rule::stray_comma => self.warn(self.span(&part), "the `,` after the last parameter is ignored"),
                _ => parameters.push(self.parameter(part)?),
            }
        }
        Ok(parameters)
    }
}
