//! Scopes, and what names mean in them.

use std::collections::HashMap;
use std::{iter, mem};

use super::types::Declared;
use super::{Checked, Checker, Reported};
use crate::diagnostic::{Diagnostic, closest};
use crate::syntax::{Ident, Name, Path};
use crate::tree::{Expr, FunctionId, Type, VarId};

/// Past this many errors, a search of every name for each new one would be slow and of no help.
const MAX_SUGGESTIONS: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ScopeId(pub usize);

impl ScopeId {
    pub const FILE: Self = Self(0);
}

#[derive(Default)]
pub(super) struct Scope<'a> {
    parent: Option<ScopeId>,
    pub names: HashMap<Name, Entity<'a>>,
    /// Structs, unions and enums. Another name of the same scope hides one, except after its keyword.
    pub tags: HashMap<Name, Tag>,
    /// The namespaces of `using namespace`.
    used: Vec<ScopeId>,
}

#[derive(Clone)]
pub(super) struct Tag {
    pub ty: Type,
    pub enumerators: Option<ScopeId>,
}

#[derive(Clone)]
pub(super) enum Entity<'a> {
    Variable(VarId),
    /// The variable is a pointer to what the name means.
    Reference(VarId),
    /// A template's value parameter.
    Value(Expr),
    Type(Declared<'a>),
    Functions(Vec<Overload>),
    RecordTemplate(usize),
    Namespace(ScopeId),
    /// Its declaration failed, in this function if any.
    Invalid(Option<FunctionId>),
}

#[derive(Clone, Copy)]
pub(super) enum Overload {
    Function(FunctionId),
    Template(usize),
}

impl<'a> Checker<'a> {
    pub fn new_scope(&mut self, parent: ScopeId) -> ScopeId {
        self.scopes.push(Scope { parent: Some(parent), ..Scope::default() });
        ScopeId(self.scopes.len() - 1)
    }

    pub fn within<T>(&mut self, scope: ScopeId, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = mem::replace(&mut self.scope, scope);
        let result = work(self);
        self.scope = outer;
        result
    }

    pub fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let scope = self.new_scope(self.scope);
        self.within(scope, work)
    }

    pub fn bind(&mut self, name: &Ident, entity: Entity<'a>) -> Checked<()> {
        let earlier = self.scopes[self.scope.0].names.insert(name.name.clone(), entity.clone());
        let earlier_span = match (earlier, entity) {
            (None | Some(Entity::Invalid(_)), _) => return Ok(()),
            (Some(Entity::Type(a)), Entity::Type(b)) if a.ty == b.ty => return Ok(()),
            (Some(Entity::Variable(variable) | Entity::Reference(variable)), _) => Some(self.program[variable].span),
            _ => None,
        };
        let error = Diagnostic::error(name.span, format!("`{}` is declared twice in one scope", name.name));
        Err(self.report(earlier_span.into_iter().fold(error, |error, span| error.related(span, "first declared here"))))
    }

    fn enclosing(&self) -> impl Iterator<Item = &Scope<'a>> {
        iter::successors(Some(&self.scopes[self.scope.0]), |scope| Some(&self.scopes[scope.parent?.0]))
            .flat_map(|scope| iter::once(scope).chain(scope.used.iter().map(|used| &self.scopes[used.0])))
    }

    pub fn find(&self, name: &str) -> Option<Entity<'a>> {
        self.enclosing().find_map(|scope| scope.get(name))
    }

    pub fn find_tag(&self, name: &str) -> Option<Tag> {
        self.enclosing().find_map(|scope| scope.tags.get(name)).cloned()
    }

    /// What `path` means, or `None` if the file does not declare it.
    pub fn resolve(&mut self, path: &Path) -> Checked<Option<Entity<'a>>> {
        let entity = match self.qualifying_scope(&path.scopes) {
            _ if path.scopes.is_empty() => self.find(&path.name.name),
            Some(scope) => self.scopes[scope.0].get(&path.name.name),
            None => None,
        };
        let Some(Entity::Invalid(owner)) = entity else { return Ok(entity) };
        owner.into_iter().for_each(|owner| self.depend_on(owner));
        Err(Reported)
    }

    fn qualifying_scope<'n>(&self, names: impl IntoIterator<Item = &'n Ident>) -> Option<ScopeId> {
        let mut names = names.into_iter();
        let first = &names.next()?.name;
        let outermost = self.enclosing().find_map(|scope| scope.inner_scope(first))?;
        names.try_fold(outermost, |scope, name| self.scopes[scope.0].inner_scope(&name.name))
    }

    pub fn namespace(&mut self, name: &Ident) -> ScopeId {
        self.scopes[self.scope.0].inner_scope(&name.name).unwrap_or_else(|| {
            let namespace = self.new_scope(self.scope);
            _ = self.bind(name, Entity::Namespace(namespace));
            namespace
        })
    }

    /// A namespace that the file does not declare, such as `std`, adds nothing: its library is built in.
    pub fn use_namespace(&mut self, path: &Path) {
        let namespace = self.qualifying_scope(path.scopes.iter().chain([&path.name]));
        self.scopes[self.scope.0].used.extend(namespace);
    }

    pub fn use_name(&mut self, path: &Path) {
        if let Ok(Some(entity)) = self.resolve(path) {
            self.scopes[self.scope.0].names.insert(path.name.name.clone(), entity);
        }
    }

    /// Whether a name that nothing declares is left for the back end's compiler.
    pub fn passes_through(&self, path: &Path) -> bool {
        let name = &path.scopes.first().unwrap_or(&path.name).name;
        name.starts_with("__") || (self.is_builtin)(name) || !self.program.system_headers.is_empty()
    }

    /// The visible name, or the one of `more`, that `name` looks most like.
    pub fn suggestion(&self, name: &str, more: &[&str]) -> Option<String> {
        if self.file.diagnostics.len() > MAX_SUGGESTIONS {
            return None;
        }
        let visible = self.enclosing().flat_map(|scope| scope.names.keys().chain(scope.tags.keys()));
        let mut candidates: Vec<&str> = visible.map(|name| &**name).chain(more.iter().copied()).collect();
        candidates.sort_unstable();
        closest(name, candidates).map(|close| format!("did you mean `{close}`?"))
    }

    /// Reports a name that nothing declares, once for each scope. `kind` is what was wanted.
    pub fn undeclared(&mut self, path: &Path, kind: &str, built_in: &[&str]) -> Reported {
        let name = spelling(path);
        let help = self.suggestion(&path.name.name, built_in);
        let help = help.unwrap_or_else(|| format!("if it is a build-time setting, define it: `-D {name}=...`"));
        self.poison(&path.name);
        self.report(
            Diagnostic::error(path.span, format!("cannot find {kind} `{name}`")).label("not declared").help(help),
        )
    }
}

impl<'a> Scope<'a> {
    fn get(&self, name: &str) -> Option<Entity<'a>> {
        self.names.get(name).cloned().or_else(|| Some(Entity::Type(self.tags.get(name)?.ty.clone().into())))
    }

    fn inner_scope(&self, name: &str) -> Option<ScopeId> {
        match self.names.get(name) {
            Some(Entity::Namespace(namespace)) => Some(*namespace),
            _ => self.tags.get(name)?.enumerators,
        }
    }
}

/// `path` as it was written, without template arguments.
pub(super) fn spelling(path: &Path) -> Name {
    path.scopes.iter().chain([&path.name]).map(|part| &*part.name).collect::<Vec<_>>().join("::").into()
}

/// The name within `path` if it may be one of the standard library's.
pub(super) fn standard_name(path: &Path) -> Option<&str> {
    path.scopes.iter().all(|scope| &*scope.name == "std").then_some(&path.name.name)
}
