//! Reads what stands at file scope.

use okl_ir::diagnostic::{Diagnostic, Fallible, fail};

use super::builder::{Builder, Parts};
use super::scopes::Meaning;
use super::{Pair, Pairs, Parser, Place, Rule, unsupported};
use crate::limits;
use crate::preprocess::Symbol;
use crate::syntax::{Attribute, Base, Declaration, Ident, Item, Keyword, Path, TemplateParameter, TypeName};

/// The first phrase of an item.
enum Head {
    /// An item that is a single phrase.
    Whole(Box<Item>),
    Using(Using),
    Empty,
    /// `extern "C" {`
    Linkage,
    Namespace(Vec<Ident>),
    Template,
    /// An explicit instantiation, which is `template` with no `<`.
    Instantiation,
    Declaration,
}

/// What starts with `using`, at file scope or in a function.
pub(super) enum Using {
    Namespace(Path),
    Name(Path),
    Alias(Box<Declaration>),
}

impl From<Using> for Item {
    fn from(using: Using) -> Self {
        match using {
            Using::Namespace(path) => Self::UsingNamespace(path),
            Using::Name(path) => Self::Using(path),
            Using::Alias(typedef) => Self::Declaration(*typedef),
        }
    }
}

impl Parser<'_> {
    /// Reads items up to the end of the file or past a `}`.
    pub(super) fn items(&mut self) -> Fallible<Vec<Item>> {
        let mut items = Vec::new();
        while !self.at_end() && !self.eat(Symbol::CLOSE_BRACE) {
            let first = self.position();
            if let Err(error) = self.item(&mut items) {
                items.extend(self.skip_item(first, error)?);
            }
        }
        Ok(items)
    }

    /// Reads one item, and appends what it holds to `items`.
    fn item(&mut self, items: &mut Vec<Item>) -> Fallible<()> {
        let first = self.position();
        let (attributes, head) = self.item_head()?;
        if let Some(attribute) = attributes.first()
            && !matches!(head, Head::Template | Head::Declaration)
        {
            // A block that has been opened must be read to its end, so this error does not stop the item.
            let message = format!("expected a declaration after `@{}`", attribute.name.name);
            self.errors.record(Diagnostic::error(attribute.span, message).into())?;
        }
        match head {
            Head::Whole(item) => items.push(*item),
            Head::Using(using) => items.push(self.obey(using, Place::File)?.into()),
            Head::Empty => {}
            Head::Linkage => items.extend(self.nested(Self::items)?),
            Head::Namespace(names) => items.push(self.namespace(&names)?),
            Head::Template => items.push(self.nested(|parser| parser.template(first, attributes))?),
            // Templates are instantiated as they are used, so an explicit instantiation is dropped.
            Head::Instantiation => _ = self.definition(first, attributes, Place::File)?,
            Head::Declaration => items.push(self.definition(first, attributes, Place::File)?),
        }
        Ok(())
    }

    fn item_head(&mut self) -> Fallible<(Vec<Attribute>, Head)> {
        self.read(Rule::item, |builder, mut parts| {
            let attributes = builder.attributes(&mut parts)?;
            let part = parts.part();
            let head = match part.as_rule() {
                Rule::declaration => Head::Declaration,
                Rule::empty | Rule::pragma => Head::Empty,
                Rule::linkage => Head::Linkage,
                Rule::template if part.as_str() == "template" => Head::Instantiation,
                Rule::template => Head::Template,
                Rule::namespace => Head::Namespace(part.into_inner().map(|name| builder.ident(&name)).collect()),
                Rule::static_assert => {
                    let (condition, message) = builder.static_assert(part)?;
                    Head::Whole(Box::new(Item::StaticAssert(condition, message)))
                }
                _ => Head::Using(builder.using(part)?),
            };
            Ok((attributes, head))
        })
    }

    /// Reads the body of `namespace a::b {`, which may have any number of `names`.
    fn namespace(&mut self, names: &[Ident]) -> Fallible<Item> {
        let Some((name, inner_names)) = names.split_first() else {
            let items = self.nested(Self::items)?;
            return Ok(Item::Namespace(None, items));
        };
        self.scopes.enter_namespace(self.symbol(name));
        self.spelling.discard();
        let items = self.nested(|parser| match inner_names {
            [] => parser.items(),
            _ => Ok(vec![parser.namespace(inner_names)?]),
        });
        self.scopes.leave_namespace();
        self.spelling.discard();
        Ok(Item::Namespace(Some(name.clone()), items?))
    }

    /// Reads what follows `template <`.
    fn template(&mut self, first: usize, mut attributes: Vec<Attribute>) -> Fallible<Item> {
        let mut parameters = Vec::new();
        // Each parameter is read through the `,` or `>` after it, and declared for those that follow.
        while self.previous().is(Symbol::LESS) || self.previous().is(Symbol::COMMA) {
            let parameter = self.read(Rule::template_parameter, |builder, parts| builder.template_parameter(parts))?;
            let meaning = if parameter.ty.is_some() { Meaning::Value } else { Meaning::Type };
            self.declare(&parameter.name, meaning, Place::Local);
            parameters.push(parameter);
        }

        let start = self.position();
        if let (more_attributes, Head::Declaration) = self.item_head()? {
            attributes.extend(more_attributes);
            let item = self.definition(first, attributes, Place::Template)?;
            if is_function_or_struct(&item) {
                return Ok(Item::Template(parameters, Box::new(item)));
            }
        }
        unsupported(self.span_from(start), "a template of anything but a function or a struct")
    }

    /// Makes visible the names that `using` brings in.
    pub(super) fn obey(&mut self, using: Using, place: Place) -> Fallible<Using> {
        match &using {
            Using::Namespace(path) => {
                let names: Vec<_> = path.scopes.iter().chain([&path.name]).map(|name| self.symbol(name)).collect();
                if self.scopes.use_namespace(&names, place == Place::Local) > limits::NESTING {
                    return fail(path.span, format!("more than {} namespaces are in use", limits::NESTING));
                }
            }
            Using::Name(path) => {
                let scopes: Vec<_> = path.scopes.iter().map(|name| self.symbol(name)).collect();
                if let Some(meaning) = self.scopes.meaning(&scopes, self.symbol(&path.name)) {
                    self.declare(&path.name, meaning, place);
                }
            }
            Using::Alias(typedef) => {
                for name in typedef.declarators.iter().flat_map(|declarator| &declarator.name) {
                    self.declare(name, Meaning::Type, place);
                }
            }
        }
        Ok(using)
    }

    fn symbol(&self, name: &Ident) -> Symbol {
        self.source.symbols.find(&name.name).unwrap_or(Symbol::EMPTY)
    }
}

impl Builder<'_> {
    pub fn using(&mut self, pair: Pair) -> Fallible<Using> {
        let rule = pair.as_rule();
        let span = self.span(&pair);
        let mut parts = pair.into_inner();
        match rule {
            Rule::using_namespace => self.path(parts.part()).map(Using::Namespace),
            Rule::using_name => self.path(parts.part()).map(Using::Name),
            _ => {
                let name = self.ident(&parts.part());
                let TypeName { mut specifiers, mut declarator } = self.type_name(parts.part())?;
                specifiers.keywords.push(Keyword::Typedef);
                declarator.span = name.span;
                declarator.name = Some(name);
                Ok(Using::Alias(Box::new(Declaration { specifiers, declarators: vec![declarator], span })))
            }
        }
    }

    fn template_parameter(&mut self, mut parts: Pairs) -> Fallible<TemplateParameter> {
        let written = parts.part();
        let span = self.span(&written);
        let mut parameter = if written.as_rule() == Rule::type_parameter {
            TemplateParameter { name: self.ident(&written.into_inner().part()), ty: None, default: None }
        } else {
            let mut ty = self.parameter(written)?;
            let Some(name) = ty.declarator.name.take() else {
                return unsupported(span, "a template parameter with no name");
            };
            TemplateParameter { name, ty: Some(ty), default: None }
        };
        if let Some(default) = parts.next() {
            parameter.default = Some(self.type_or_expression(default)?);
        }
        Ok(parameter)
    }
}

fn is_function_or_struct(item: &Item) -> bool {
    let Item::Declaration(declaration) = item else {
        return true;
    };
    match &declaration.declarators[..] {
        [] => matches!(declaration.specifiers.base, Base::Record(_)),
        [prototype] => prototype.is_function(),
        _ => false,
    }
}
