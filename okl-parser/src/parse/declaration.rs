//! Reads declarations and function definitions, and records the names that they declare.

use okl_ir::diagnostic::{Fallible, fail};

use super::builder::Parts;
use super::scopes::Meaning;
use super::{Parser, Place, Rule, unsupported};
use crate::preprocess::Symbol;
use crate::syntax::{Attribute, Base, Declaration, Declarator, Enum, Function, Ident, Item, Keyword, Specifiers, Stmt};

impl Parser<'_> {
    /// Reads a declaration or a function at file scope. It starts at the token `first`, with `attributes`.
    pub(super) fn definition(&mut self, first: usize, attributes: Vec<Attribute>, place: Place) -> Fallible<Item> {
        let (specifiers, declarator) = self.declaration_head(attributes, place)?;
        match declarator {
            Some(declarator) if self.starts_function_body(&declarator) => {
                let function = self.function(specifiers, declarator)?;
                Ok(Item::Function(Box::new(function)))
            }
            _ => self.finish_declaration(first, specifiers, declarator, place).map(Item::Declaration),
        }
    }

    /// Reads the body of a function.
    pub(super) fn function(&mut self, specifiers: Specifiers, declarator: Declarator) -> Fallible<Function> {
        let mark = self.errors.unowned.len();
        let body = self.nested(|parser| {
            for name in declarator.parameters().iter().filter_map(|parameter| parameter.declarator.name.as_ref()) {
                parser.declare(name, Meaning::Value, Place::Local);
            }
            parser.function_body()
        })?;
        let broken = declarator.name.as_ref().and_then(|name| self.errors.blame(name, mark));
        Ok(Function { specifiers, declarator, is_const: false, member_initializers: Vec::new(), body, broken })
    }

    /// Reads from the `{` of a function through its `}`.
    pub(super) fn function_body(&mut self) -> Fallible<Vec<Stmt>> {
        if let Some(error) = self.brace_errors.remove(&self.position()) {
            self.errors.record(error.into())?;
        }
        self.eat(Symbol::OPEN_BRACE);
        self.statements()
    }

    /// Reads the specifiers and the first declarator. Where there is no declarator, the `;` is read too.
    pub(super) fn declaration_head(
        &mut self,
        attributes: Vec<Attribute>,
        place: Place,
    ) -> Fallible<(Specifiers, Option<Declarator>)> {
        let mut specifiers = self.specifiers(place)?;
        specifiers.attributes.splice(..0, attributes);
        if matches!(specifiers.base, Base::Record(_) | Base::Enum(_)) && self.eat(Symbol::SEMICOLON) {
            return Ok((specifiers, None));
        }
        let declarator = self.declarator(&mut specifiers, place)?;
        Ok((specifiers, Some(declarator)))
    }

    /// Reads the rest of a declaration, from where [`Self::declaration_head`] has stopped through the `;`.
    pub(super) fn finish_declaration(
        &mut self,
        first: usize,
        mut specifiers: Specifiers,
        mut next: Option<Declarator>,
        place: Place,
    ) -> Fallible<Declaration> {
        let mut declarators = Vec::with_capacity(1);
        while let Some(mut declarator) = next.take() {
            if self.starts_function_body(&declarator) {
                return fail(declarator.span, "a function cannot be defined here");
            }
            self.read(Rule::declarator_tail, |builder, parts| builder.declarator_tail(parts, &mut declarator))?;
            declarators.push(declarator);
            if self.previous().is(Symbol::COMMA) {
                next = Some(self.declarator(&mut specifiers, place)?);
            }
        }
        Ok(Declaration { specifiers, declarators, span: self.span_from(first) })
    }

    fn starts_function_body(&self, declarator: &Declarator) -> bool {
        declarator.is_function() && self.next().is(Symbol::OPEN_BRACE)
    }

    fn declarator(&mut self, specifiers: &mut Specifiers, place: Place) -> Fallible<Declarator> {
        let first = self.position();
        let mut declarator =
            self.read(Rule::declarator, |builder, parts| builder.declarator(specifiers.span, parts, specifiers))?;
        declarator.span = self.span_from(first);
        let meaning = match place {
            _ if specifiers.has(Keyword::Typedef) => Meaning::Type,
            Place::Template => Meaning::FunctionTemplate,
            _ => Meaning::Value,
        };
        match &declarator.name {
            Some(_) if self.next().is(Symbol::SCOPE) => {
                return unsupported(declarator.span, "declaring a qualified name");
            }
            Some(name) => self.declare(name, meaning, place),
            // An unnamed bit-field is left for the checker to refuse.
            None if place == Place::Member && self.next().is(Symbol::COLON) => {}
            None => return Err(self.source.missing_declarator(first, self.position()).into()),
        }
        Ok(declarator)
    }

    /// Reads the specifiers of a declaration, with the body of a struct or an enum among them.
    fn specifiers(&mut self, place: Place) -> Fallible<Specifiers> {
        let first = self.position();
        let start = self.next().span;
        let mut specifiers = self.read(Rule::specifiers, |builder, parts| builder.specifiers(start, parts))?;
        let has_body = self.next().is(Symbol::OPEN_BRACE);
        match &mut specifiers.base {
            Base::Record(record) => {
                self.declare_tag(record.name.as_ref(), has_body, place);
                if has_body {
                    self.record_body(record)?;
                }
            }
            Base::Enum(enumeration) => {
                self.declare_tag(enumeration.name.as_ref(), has_body, place);
                if has_body {
                    self.enum_body(enumeration, place)?;
                }
            }
            _ => {}
        }
        if has_body {
            self.specifiers_after_body(&mut specifiers)?;
        }
        specifiers.span = self.span_from(first);
        Ok(specifiers)
    }

    fn specifiers_after_body(&mut self, specifiers: &mut Specifiers) -> Fallible<()> {
        self.read(Rule::more_specifiers, |builder, mut parts| {
            // GNU's `struct { ... } __attribute__((aligned(N)))` aligns the struct and not just one variable.
            if let Base::Record(record) = &mut specifiers.base
                && let Some(part) = parts.part_if(Rule::alignment)
            {
                builder.align(part, &mut record.alignment)?;
            }
            builder.add_specifiers(parts, specifiers)
        })
    }

    /// Declares the name of a struct or an enum. With no body it refers to an earlier one, if the name is known, and
    /// then leaves alone a variable that hides it.
    fn declare_tag(&mut self, name: Option<&Ident>, has_body: bool, place: Place) {
        let Some(name) = name else {
            return;
        };
        let known = self.source.symbols.find(&name.name).and_then(|symbol| self.scopes.meaning(&[], symbol));
        if has_body || known.is_none() {
            self.declare(name, Meaning::Type, place);
            // If this is a template, the text must be spelled again so that the nesting of its arguments is counted.
            self.spelling.discard();
        }
    }

    fn enum_body(&mut self, enumeration: &mut Enum, place: Place) -> Fallible<()> {
        let mut enumerators = Vec::new();
        self.read(Rule::enumerators, |builder, written| {
            for enumerator in written {
                let mut parts = enumerator.into_inner();
                let name = builder.ident(&parts.part());
                let value = builder.optional_expression(parts.next())?;
                enumerators.push((name, value));
            }
            Ok(())
        })?;
        if !enumeration.scoped {
            for (name, _) in &enumerators {
                self.declare(name, Meaning::Value, place);
            }
        }
        enumeration.enumerators = Some(enumerators);
        Ok(())
    }
}
