//! Which declarations a name can reach from the current scope.

use std::iter;

use okl_ir::tree::Expr;
use rustc_hash::FxHashSet;

use crate::check::Checker;
use crate::check::names::scope::{Entity, Overload, Scope, ScopeId, ScopeKind, Tag, UsedNamespace};
use crate::check::templates::Argument;
use crate::syntax::Ident;

/// The horizon of code that is checked where it stands.
const NO_HORIZON: usize = usize::MAX;

impl<'a> Checker<'a> {
    pub fn note_arrival(&mut self, name: &Ident, overloads: &[Overload]) {
        let now = self.scopes.len();
        let scope = &mut self.scopes[self.scope.0];
        scope.name_arrivals.entry(name.name.clone()).or_insert(now);
        overloads.iter().for_each(|&overload| _ = scope.overload_arrivals.entry(overload).or_insert(now));
    }

    fn outwards(&self, from: ScopeId) -> impl Iterator<Item = ScopeId> {
        iter::successors(Some(from), |scope| self.scopes[scope.0].parent)
    }

    /// Member functions and templates are checked at their first use, but see only what came before their outermost
    /// scope, which this gives.
    pub fn horizon(&self) -> usize {
        let is_deferred =
            |scope: &ScopeId| matches!(self.scopes[scope.0].kind, ScopeKind::Struct | ScopeKind::Template);
        self.outwards(self.scope).filter(is_deferred).last().map_or(NO_HORIZON, |scope| scope.0)
    }

    /// Each scope from the current one outwards, together with the used namespaces that it hosts.
    fn levels(&self, horizon: usize) -> impl Iterator<Item = impl Iterator<Item = &Scope<'a>>> {
        let mut waiting: Vec<UsedNamespace> = Vec::new();
        self.outwards(self.scope).map(move |scope| {
            waiting
                .extend(self.scopes[scope.0].used.iter().filter(|used| scope.0 >= horizon || used.arrival <= horizon));
            let hosted: Vec<_> = waiting.extract_if(.., |used| used.host == scope).map(|used| used.namespace).collect();
            iter::once(scope).chain(hosted).map(|scope| &self.scopes[scope.0])
        })
    }

    pub fn enclosing(&self) -> impl Iterator<Item = &Scope<'a>> {
        self.levels(NO_HORIZON).flatten()
    }

    fn find_before(&self, name: &str, horizon: usize, wanted: fn(&Entity) -> bool) -> Option<Entity<'a>> {
        let get = |scope: &Scope<'a>| scope.get_before(name, horizon).filter(wanted);
        self.levels(horizon).find_map(|level| level.filter_map(get).reduce(Entity::with_overloads_of))
    }

    /// A later declaration counts only where there is no earlier one.
    pub fn find(&self, name: &str) -> Option<Entity<'a>> {
        [self.horizon(), NO_HORIZON].into_iter().find_map(|horizon| self.find_before(name, horizon, |_| true))
    }

    /// The operator functions called `name` that are no struct's members.
    pub fn find_free_operator(&self, name: &str, operands: &[&Expr]) -> Option<Entity<'a>> {
        let found = self.find_before(name, self.horizon(), |found| matches!(found, Entity::Functions(_)));
        self.with_associated(found, name, operands)
    }

    /// Argument-dependent lookup: adds the functions that are declared beside the structs among `arguments`.
    pub fn with_associated(&self, found: Option<Entity<'a>>, name: &str, arguments: &[&Expr]) -> Option<Entity<'a>> {
        // For a template, C++ does this lookup at the point of use.
        let is_template =
            |horizon: &usize| self.scopes.get(*horizon).is_some_and(|scope| scope.kind == ScopeKind::Template);
        let horizon = Some(self.horizon()).filter(|horizon| !is_template(horizon)).unwrap_or(NO_HORIZON);
        let (mut functions, mut seen) = (Vec::new(), FxHashSet::default());
        let mut waiting: Vec<_> = arguments.iter().map(|argument| &argument.ty).collect();
        while let Some(ty) = waiting.pop() {
            waiting.extend(ty.element());
            let Some(record) = ty.record().filter(|&record| seen.insert(record)) else { continue };
            let template_arguments = self.instances.get(&record).into_iter().flat_map(|(_, arguments)| arguments);
            waiting.extend(
                template_arguments
                    .filter_map(|argument| if let Argument::Type(ty) = argument { Some(ty) } else { None }),
            );
            let own = self.structures.get(&record).map_or(ScopeId::FILE, |structure| structure.scope);
            let home = self.outwards(own).find(|scope| self.scopes[scope.0].kind == ScopeKind::Namespace);
            functions.extend(self.scopes[home.unwrap_or(ScopeId::FILE).0].get_before(name, horizon));
        }
        functions.retain(|entity| matches!(entity, Entity::Functions(_)));
        found.into_iter().chain(functions).reduce(Entity::with_overloads_of)
    }

    pub fn find_tag(&self, name: &str) -> Option<Tag> {
        self.enclosing().find_map(|scope| scope.tags.get(name)).cloned()
    }
}

impl<'a> Scope<'a> {
    /// What `name` meant when the scope `horizon` was made. Structs, and the scopes within that one, are seen whole.
    pub fn get_before(&self, name: &str, horizon: usize) -> Option<Entity<'a>> {
        let mut entity = self.get(name)?;
        if self.kind == ScopeKind::Struct || self.parent.is_some_and(|parent| parent.0 >= horizon) {
            return Some(entity);
        }
        let is_early = |arrival: Option<&usize>| arrival.is_none_or(|&arrival| arrival <= horizon);
        if let Entity::Functions(overloads) = &mut entity {
            overloads.retain(|overload| is_early(self.overload_arrivals.get(overload)));
        }
        is_early(self.name_arrivals.get(name)).then_some(entity)
    }
}
