//! Which names are types at the point that the parser has reached.

use std::iter::successors;

use rustc_hash::FxHashMap;

use super::words::is_builtin_type;
use crate::preprocess::{Symbol, Symbols};

/// As much of what a name means as the grammar needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Value,
    Type,
    FunctionTemplate,
}

pub(super) struct Scopes<'a> {
    symbols: &'a Symbols,
    /// For each symbol, its innermost declaration in a function, a struct or a template's parameters.
    locals: Vec<Option<Meaning>>,
    /// The meaning that each local declaration has hidden, which comes back when its scope ends.
    hidden: Vec<(Symbol, Option<Meaning>)>,
    /// The namespaces that `using namespace` lines in a function have opened.
    local_usings: Vec<usize>,
    /// Every namespace so far. The first is the global one.
    namespaces: Vec<Namespace>,
    /// The index of the namespace that the parser is in.
    current: usize,
}

#[derive(Default)]
struct Namespace {
    parent: Option<usize>,
    members: FxHashMap<Symbol, Meaning>,
    children: FxHashMap<Symbol, usize>,
    usings: Vec<usize>,
}

/// The start of a local scope.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    hidden: usize,
    usings: usize,
}

impl<'a> Scopes<'a> {
    pub fn new(symbols: &'a Symbols) -> Self {
        let locals = vec![None; symbols.names().len()];
        let namespaces = vec![Namespace::default()];
        Self { symbols, locals, hidden: Vec::new(), local_usings: Vec::new(), namespaces, current: 0 }
    }

    /// What `name` means after the qualifiers `path`, or `None` if nothing declares it.
    pub fn meaning(&self, path: &[Symbol], name: Symbol) -> Option<Meaning> {
        let member = |namespace: &Namespace| namespace.members.get(&name).copied();
        let declared = match path {
            [] => self.locals[name.index()].or_else(|| self.visible().find_map(member)),
            _ => self.namespace(path).and_then(|index| self.with_usings(index).find_map(member)),
        };
        if declared.is_none() && matches!(path, [] | [Symbol::STD]) && is_builtin_type(self.symbols.name(name)) {
            return Some(Meaning::Type);
        }
        declared
    }

    /// Whether `name` means something other than `::name`.
    pub fn hides_global(&self, name: Symbol) -> bool {
        let mut inner = self.enclosing().filter(|&index| index != 0).flat_map(|index| self.with_usings(index));
        self.locals[name.index()].is_some()
            || inner.any(|namespace| namespace.members.contains_key(&name) || namespace.children.contains_key(&name))
    }

    pub fn declare_local(&mut self, name: Symbol, meaning: Meaning) {
        let hidden = self.locals[name.index()].replace(meaning);
        self.hidden.push((name, hidden));
    }

    pub fn declare_in_namespace(&mut self, name: Symbol, meaning: Meaning) {
        let known = self.namespaces[self.current].members.entry(name).or_insert(meaning);
        // A plain function overloads a template, and a value hides a struct of its name whichever comes first.
        if *known == Meaning::Type || meaning == Meaning::FunctionTemplate {
            *known = meaning;
        }
    }

    pub fn mark(&self) -> Mark {
        Mark { hidden: self.hidden.len(), usings: self.local_usings.len() }
    }

    /// Takes back one local declaration made since `mark`, and returns its name.
    pub fn undeclare_since(&mut self, mark: Mark) -> Option<Symbol> {
        if self.hidden.len() <= mark.hidden {
            return None;
        }
        let (name, hidden) = self.hidden.pop()?;
        self.locals[name.index()] = hidden;
        Some(name)
    }

    /// Takes back the `using namespace` lines since `mark`, and returns whether there were any.
    pub fn forget_usings_since(&mut self, mark: Mark) -> bool {
        self.local_usings.drain(mark.usings..).len() > 0
    }

    pub fn enter_namespace(&mut self, name: Symbol) {
        let fresh = self.namespaces.len();
        let index = *self.namespaces[self.current].children.entry(name).or_insert(fresh);
        if index == fresh {
            self.namespaces.push(Namespace { parent: Some(self.current), ..Namespace::default() });
        }
        self.current = index;
    }

    pub fn leave_namespace(&mut self) {
        self.current = self.namespaces[self.current].parent.unwrap_or(0);
    }

    /// Obeys `using namespace`, and returns how many namespaces a look-up now searches.
    pub fn use_namespace(&mut self, path: &[Symbol], is_local: bool) -> usize {
        if let Some(index) = self.namespace(path) {
            let opened = [&[index], &self.namespaces[index].usings[..]].concat();
            let usings = if is_local { &mut self.local_usings } else { &mut self.namespaces[self.current].usings };
            for index in opened {
                if !usings.contains(&index) {
                    usings.push(index);
                }
            }
        }
        self.visible().count()
    }

    /// The index of the namespace that `path` names.
    fn namespace(&self, path: &[Symbol]) -> Option<usize> {
        let (first, rest) = path.split_first()?;
        let mut index = *self.visible().find_map(|namespace| namespace.children.get(first))?;
        for name in rest {
            index = *self.with_usings(index).find_map(|namespace| namespace.children.get(name))?;
        }
        Some(index)
    }

    /// The namespaces whose members need no qualifier, with the innermost first.
    fn visible(&self) -> impl Iterator<Item = &Namespace> {
        let opened_locally = self.local_usings.iter().map(|&index| &self.namespaces[index]);
        self.enclosing().flat_map(|index| self.with_usings(index)).chain(opened_locally)
    }

    fn enclosing(&self) -> impl Iterator<Item = usize> {
        successors(Some(self.current), |&index| self.namespaces[index].parent)
    }

    /// The namespace at `index`, and those that it uses.
    fn with_usings(&self, index: usize) -> impl Iterator<Item = &Namespace> {
        let namespace = &self.namespaces[index];
        [namespace].into_iter().chain(namespace.usings.iter().map(|&index| &self.namespaces[index]))
    }
}
