//! Name lookup: which declarations a name can reach from the current scope.
//!
//! Templates and member functions are checked at their first use, which may come after later declarations. They must not
//! see those. So time is measured by how many scopes exist: each declaration notes its *arrival*, and a lookup ignores
//! what arrived after its *horizon*, which is the time at which the template or the struct was written.

use std::iter;

use okl_ir::tree::{Expr, RecordId};
use rustc_hash::FxHashSet;

use crate::check::Checker;
use crate::check::names::scope::{Entity, Overload, Scope, ScopeId, ScopeKind, Tag, UsedNamespace};
use crate::check::templates::Argument;
use crate::syntax::Ident;

/// The horizon of code that is checked where it stands, and so sees everything.
const NO_HORIZON: usize = usize::MAX;

impl<'a> Checker<'a> {
    /// Notes that `name` and these `overloads` of it are declared now, unless they were declared earlier.
    pub fn note_arrival(&mut self, name: &Ident, overloads: &[Overload]) {
        let now = self.scopes.len();
        let scope = self.current_scope_mut();
        scope.name_arrivals.entry(name.name.clone()).or_insert(now);
        for &overload in overloads {
            scope.overload_arrivals.entry(overload).or_insert(now);
        }
    }

    /// The scope `from` and those around it, with the innermost first.
    fn outwards(&self, from: ScopeId) -> impl Iterator<Item = ScopeId> {
        iter::successors(Some(from), |scope| self.scopes[scope.0].parent)
    }

    /// The time at which the outermost struct or template around the current scope was written.
    pub fn horizon(&self) -> usize {
        let is_checked_late =
            |scope: &ScopeId| matches!(self.scopes[scope.0].kind, ScopeKind::Struct | ScopeKind::Template);
        match self.outwards(self.scope).filter(is_checked_late).last() {
            Some(outermost) => outermost.0,
            None => NO_HORIZON,
        }
    }

    /// The scopes that a lookup searches, level by level. A level is one scope and the used namespaces that it hosts.
    fn levels(&self, horizon: usize) -> impl Iterator<Item = impl Iterator<Item = &Scope<'a>>> {
        // These have been named by a `using namespace` further in, and their host is still to come.
        let mut waiting: Vec<UsedNamespace> = Vec::new();
        self.outwards(self.scope).map(move |scope| {
            for &used in &self.scopes[scope.0].used {
                if scope.0 >= horizon || used.arrival <= horizon {
                    waiting.push(used);
                }
            }
            let hosted: Vec<_> = waiting.extract_if(.., |used| used.host == scope).map(|used| used.namespace).collect();
            iter::once(scope).chain(hosted).map(|scope| &self.scopes[scope.0])
        })
    }

    /// Every scope whose names need no qualifier, with the innermost first.
    pub fn enclosing(&self) -> impl Iterator<Item = &Scope<'a>> {
        self.levels(NO_HORIZON).flatten()
    }

    /// The `wanted` meanings of `name` in the innermost level that has any.
    fn find_before(&self, name: &str, horizon: usize, wanted: fn(&Entity) -> bool) -> Option<Entity<'a>> {
        self.levels(horizon).find_map(|level| {
            let meanings = level.filter_map(|scope| scope.get_before(name, horizon)).filter(wanted);
            meanings.reduce(Entity::with_overloads_of)
        })
    }

    /// What an unqualified name means. A declaration past the horizon counts only if there is no earlier one.
    pub fn find(&self, name: &str) -> Option<Entity<'a>> {
        let any = |_: &Entity| true;
        self.find_before(name, self.horizon(), any).or_else(|| self.find_before(name, NO_HORIZON, any))
    }

    /// The operator functions called `name` that are not members of a struct.
    pub fn find_free_operator(&self, name: &str, operands: &[&Expr]) -> Option<Entity<'a>> {
        let found = self.find_before(name, self.horizon(), |found| matches!(found, Entity::Functions(_)));
        self.with_associated(found, name, operands)
    }

    /// Argument-dependent lookup, which adds to `found` the functions that are declared beside the structs among
    /// `arguments`.
    pub fn with_associated(&self, found: Option<Entity<'a>>, name: &str, arguments: &[&Expr]) -> Option<Entity<'a>> {
        let is_in_library = self.outwards(self.scope).last() == Some(ScopeId::LIBRARY);
        if is_in_library {
            return found;
        }
        let mut horizon = self.horizon();
        // For a template, C++ does this lookup where the template is used.
        if self.scopes.get(horizon).is_some_and(|scope| scope.kind == ScopeKind::Template) {
            horizon = NO_HORIZON;
        }
        let mut meanings = Vec::from_iter(found);
        for record in self.associated_records(arguments) {
            let namespace = &self.scopes[self.namespace_of(record).0];
            if let Some(functions @ Entity::Functions(_)) = namespace.get_before(name, horizon) {
                meanings.push(functions);
            }
        }
        meanings.into_iter().reduce(Entity::with_overloads_of)
    }

    /// The structs that `arguments` are, point to, or have among their template arguments.
    fn associated_records(&self, arguments: &[&Expr]) -> Vec<RecordId> {
        let mut records = Vec::new();
        let mut seen = FxHashSet::default();
        let mut waiting: Vec<_> = arguments.iter().map(|argument| &argument.ty).collect();
        while let Some(ty) = waiting.pop() {
            if let Some(element) = ty.element() {
                waiting.push(element);
            }
            let Some(record) = ty.record().filter(|&record| seen.insert(record)) else {
                continue;
            };
            records.push(record);
            if let Some((_, template_arguments)) = self.instances.get(&record) {
                waiting.extend(template_arguments.iter().filter_map(Argument::as_type));
            }
        }
        records
    }

    /// The innermost namespace around the definition of `record`.
    fn namespace_of(&self, record: RecordId) -> ScopeId {
        let Some(structure) = self.structures.get(&record) else {
            return ScopeId::FILE;
        };
        let is_namespace = |scope: &ScopeId| self.scopes[scope.0].kind == ScopeKind::Namespace;
        self.outwards(structure.scope).find(is_namespace).unwrap_or(ScopeId::FILE)
    }

    /// What the built-in library means by `name`, if the file has led to the part that declares it.
    pub fn library_entity(&self, name: &str) -> Option<Entity<'a>> {
        self.scopes[ScopeId::LIBRARY.0].get(name)
    }

    pub fn find_tag(&self, name: &str) -> Option<Tag> {
        self.enclosing().find_map(|scope| scope.tags.get(name)).cloned()
    }
}

impl<'a> Scope<'a> {
    /// What `name` meant in this scope at the time `horizon`.
    pub fn get_before(&self, name: &str, horizon: usize) -> Option<Entity<'a>> {
        let mut entity = self.get(name)?;
        // A member function sees all of its struct, and the code past the horizon sees its own declarations.
        let is_within_horizon_scope = self.parent.is_some_and(|parent| parent.0 >= horizon);
        if self.kind == ScopeKind::Struct || is_within_horizon_scope {
            return Some(entity);
        }

        let is_late = |arrival: Option<&usize>| arrival.is_some_and(|&arrival| arrival > horizon);
        if is_late(self.name_arrivals.get(name)) {
            return None;
        }
        if let Entity::Functions(overloads) = &mut entity {
            overloads.retain(|overload| !is_late(self.overload_arrivals.get(overload)));
        }
        Some(entity)
    }
}
