//! Reads the members of a struct.

use okl_ir::diagnostic::Fallible;

use super::builder::Parts;
use super::item::Using;
use super::{Parser, Place, Rule, unsupported};
use crate::preprocess::Symbol;
use crate::syntax::{Attribute, Base, Declarator, Function, Item, Record, Specifiers};

/// The first phrase of a member.
enum Head {
    /// Something that declares nothing, such as `public:`.
    Empty,
    /// A member that is a single phrase.
    Whole(Box<Item>),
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
        let (attributes, head) = self.member_head()?;
        let (specifiers, declarator) = match head {
            Head::Empty => return Ok(None),
            Head::Whole(item) => return Ok(Some(*item)),
            Head::Using(using) => return Ok(Some(self.obey(using, Place::Member)?.into())),
            Head::Constructor => self.constructor_head(attributes)?,
            Head::Declaration => self.declaration_head(attributes, Place::Member)?,
        };
        match declarator {
            Some(declarator) if declarator.is_function() => self.method(specifiers, declarator),
            _ => {
                let declaration = self.finish_declaration(first, specifiers, declarator, Place::Member)?;
                Ok(Some(Item::Declaration(declaration)))
            }
        }
    }

    fn member_head(&mut self) -> Fallible<(Vec<Attribute>, Head)> {
        self.read(Rule::member, |builder, mut parts| {
            let attributes = builder.attributes(&mut parts)?;
            let part = parts.part();
            let head = match part.as_rule() {
                Rule::declaration => Head::Declaration,
                Rule::constructor => Head::Constructor,
                Rule::empty | Rule::pragma | Rule::access => Head::Empty,
                Rule::static_assert => {
                    let (condition, message) = builder.static_assert(part)?;
                    Head::Whole(Box::new(Item::StaticAssert(condition, message)))
                }
                _ => Head::Using(builder.using(part)?),
            };
            Ok((attributes, head))
        })
    }

    /// Reads the name and the parameters of a constructor, as if the struct had been written for its result.
    fn constructor_head(&mut self, attributes: Vec<Attribute>) -> Fallible<(Specifiers, Option<Declarator>)> {
        let name = self.source.ident(self.position());
        let span = name.span;
        let mut specifiers = Specifiers { attributes, ..Specifiers::new(Base::Named(name.into()), span) };
        let declarator =
            self.read(Rule::declarator, |builder, parts| builder.declarator(span, parts, &mut specifiers))?;
        Ok((specifiers, Some(declarator)))
    }

    /// Reads what follows the parameters of a member function. One that is `= default` is left out.
    fn method(&mut self, specifiers: Specifiers, declarator: Declarator) -> Fallible<Option<Item>> {
        let mut is_const = false;
        let mut member_initializers = Vec::new();
        self.read(Rule::method_tail, |builder, parts| {
            for part in parts {
                is_const |= builder.text(&part) == "const";
                if part.as_rule() == Rule::member_initializer {
                    let mut parts = part.into_inner();
                    let name = builder.ident(&parts.part());
                    let value = builder.initializer(parts.part())?;
                    member_initializers.push((name, value));
                }
            }
            Ok(())
        })?;
        let is_defaulted = self.previous().is(Symbol::SEMICOLON);
        if is_defaulted {
            return Ok(None);
        }
        if !self.next().is(Symbol::OPEN_BRACE) {
            return unsupported(declarator.span, "a member function whose body is not in its struct");
        }
        let function = Function { is_const, member_initializers, ..self.function(specifiers, declarator)? };
        Ok(Some(Item::Function(Box::new(function))))
    }
}
