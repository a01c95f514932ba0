//! Reads the members of a struct.

use okl_ir::diagnostic::Fallible;

use super::builder::Parts;
use super::item::Using;
use super::{Parser, Place, Rule, unsupported};
use crate::preprocess::Symbol;
use crate::syntax::{Attribute, Base, Declarator, Function, Item, Record, Specifiers};

/// The first phrase of a member.
enum Head {
    Whole(Option<Box<Item>>),
    Using(Using),
    Constructor,
    Declaration,
}

impl Parser<'_> {
    pub(super) fn record_body(&mut self, record: &mut Record) -> Fallible<()> {
        self.eat(Symbol::OPEN_BRACE);
        let members = record.members.insert(Vec::new());
        self.nested(|parser| {
            while !parser.at_end() && !parser.eat(Symbol::CLOSE_BRACE) {
                let first = parser.position();
                match parser.member() {
                    Ok(member) => members.extend(member),
                    Err(error) => parser.skip_member(first, error)?,
                }
            }
            Ok(())
        })
    }

    fn member(&mut self) -> Fallible<Option<Item>> {
        let first = self.position();
        let (attributes, head) = self.read(Rule::member, |builder, mut parts| {
            let (attributes, part) = (builder.attributes(&mut parts)?, parts.part());
            let head = match part.as_rule() {
                Rule::declaration => Head::Declaration,
                Rule::constructor => Head::Constructor,
                Rule::empty | Rule::pragma | Rule::access => Head::Whole(None),
                Rule::static_assert => {
                    let (condition, message) = builder.static_assert(part)?;
                    Head::Whole(Some(Box::new(Item::StaticAssert(condition, message))))
                }
                _ => Head::Using(builder.using(part)?),
            };
            Ok((attributes, head))
        })?;
        let (specifiers, declarator) = match head {
            Head::Whole(item) => return Ok(item.map(|item| *item)),
            Head::Using(using) => return Ok(Some(self.obey(using, Place::Member)?.into())),
            Head::Constructor => self.constructor_head(attributes)?,
            Head::Declaration => self.declaration_head(attributes, Place::Member)?,
        };
        match declarator {
            Some(declarator) if declarator.is_function() => {
                Ok(self.method(specifiers, declarator)?.map(Box::new).map(Item::Function))
            }
            _ => Ok(Some(Item::Declaration(self.finish_declaration(first, specifiers, declarator, Place::Member)?))),
        }
    }

    fn constructor_head(&mut self, attributes: Vec<Attribute>) -> Fallible<(Specifiers, Option<Declarator>)> {
        let (name, (qualifiers, keywords)) = (self.source.ident(self.position()), Default::default());
        let (span, base) = (name.span, Base::Named(name.into()));
        let mut specifiers = Specifiers { base, qualifiers, keywords, attributes, alignment: None, span };
        let declarator =
            self.read(Rule::declarator, |builder, parts| builder.declarator(span, parts, &mut specifiers))?;
        Ok((specifiers, Some(declarator)))
    }

    /// What follows a member function's parameters. One that is `= default` is left out.
    fn method(&mut self, specifiers: Specifiers, declarator: Declarator) -> Fallible<Option<Function>> {
        let (mut is_const, mut member_initializers) = (false, Vec::new());
        self.read(Rule::method_tail, |builder, parts| {
            for part in parts {
                is_const |= builder.text(&part) == "const";
                if part.as_rule() == Rule::member_initializer {
                    let mut parts = part.into_inner();
                    member_initializers.push((builder.ident(&parts.part()), builder.initializer(parts.part())?));
                }
            }
            Ok(())
        })?;
        if self.previous().is(Symbol::SEMICOLON) {
            return Ok(None);
        }
        if !self.next().is(Symbol::OPEN_BRACE) {
            return unsupported(declarator.span, "a member function whose body is not in its struct");
        }
        Ok(Some(Function { is_const, member_initializers, ..self.function(specifiers, declarator)? }))
    }
}
