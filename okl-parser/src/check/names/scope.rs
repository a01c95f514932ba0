//! Scopes, and what names mean in them.

use std::mem;

use okl_ir::diagnostic::{Diagnostic, closest};
use okl_ir::source::Span;
use okl_ir::tree::{Expr, FunctionId, Type, VarId};
use rustc_hash::FxHashMap;

use crate::check::types::Declared;
use crate::check::{Checked, Checker, Reported};
use crate::syntax::{Ident, Name, Path};

/// Past this many diagnostics, a search of every name for each new one would be slow and of no help.
const SUGGESTION_CUTOFF: usize = 50;

pub(crate) const FILE_SCOPE_IS_CONSTANT: &str =
    "variables at file scope are constants; pass anything else as an argument";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ScopeId(pub usize);

impl ScopeId {
    pub const FILE: Self = Self(0);
}

#[derive(Default)]
pub(crate) struct Scope<'a> {
    pub parent: Option<ScopeId>,
    pub names: FxHashMap<Name, Entity<'a>>,
    /// Structs, unions and enums. Another name of the same scope hides one, except after its keyword.
    pub tags: FxHashMap<Name, Tag>,
    pub used: Vec<UsedNamespace>,
    pub kind: ScopeKind,
    /// For each name and overload, the first scope to be made after its declaration.
    pub name_arrivals: FxHashMap<Name, usize>,
    pub overload_arrivals: FxHashMap<Overload, usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum ScopeKind {
    #[default]
    Block,
    Namespace,
    Struct,
    /// Holds no names, and marks where a template was written.
    Template,
}

/// The effect of a `using namespace`.
#[derive(Clone, Copy)]
pub(crate) struct UsedNamespace {
    pub namespace: ScopeId,
    /// Its names count as this scope's: the innermost that holds both the namespace and the `using`.
    pub host: ScopeId,
    pub arrival: usize,
}

#[derive(Clone)]
pub(crate) struct Tag {
    pub ty: Type,
    pub enumerators: Option<ScopeId>,
}

#[derive(Clone)]
pub(crate) enum Entity<'a> {
    Variable(VarId),
    /// The variable is a pointer to what the name means.
    Reference(VarId),
    /// A template's value parameter; in a member function, `this` or a field.
    Value(Expr),
    Type(Declared<'a>),
    Functions(Vec<Overload>),
    /// Member functions, whose first parameter is a reference to the struct.
    Methods(Vec<Overload>),
    RecordTemplate(usize),
    /// A variable at file scope that is declared here with no value, which is an error only if it is used.
    Valueless(Span),
    Namespace(ScopeId),
    /// Its declaration failed, in this function if any.
    Invalid(Option<FunctionId>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Overload {
    Function(FunctionId),
    Template(usize),
}

impl<'a> Checker<'a> {
    pub fn new_scope(&mut self, parent: ScopeId) -> ScopeId {
        self.new_scope_of_kind(parent, ScopeKind::Block)
    }

    pub fn new_scope_of_kind(&mut self, parent: ScopeId, kind: ScopeKind) -> ScopeId {
        self.scopes.push(Scope { parent: Some(parent), kind, ..Scope::default() });
        ScopeId(self.scopes.len() - 1)
    }

    pub fn outer_scope(&self) -> ScopeId {
        self.scopes[self.scope.0].parent.unwrap_or(ScopeId::FILE)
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
        self.note_arrival(name, entity.overloads());
        let earlier = self.scopes[self.scope.0].names.insert(name.name.clone(), entity.clone());
        let earlier_span = match (earlier, entity) {
            (None | Some(Entity::Invalid(_) | Entity::Valueless(_)), _) => return Ok(()),
            (Some(Entity::Type(a)), Entity::Type(b)) if a.ty == b.ty => return Ok(()),
            (Some(Entity::Variable(variable) | Entity::Reference(variable)), _) => Some(self.program[variable].span),
            _ => None,
        };
        let error = Diagnostic::error(name.span, format!("`{}` is declared twice in one scope", name.name));
        Err(self.report(earlier_span.into_iter().fold(error, |error, span| error.related(span, "first declared here"))))
    }

    /// What `path` means, or `None` if the file does not declare it.
    pub fn resolve(&mut self, path: &'a Path) -> Checked<Option<Entity<'a>>> {
        let entity = match self.qualifying_scope(&path.scopes) {
            _ if path.scopes.is_empty() => self.find(&path.name.name),
            Some(scope) => {
                let (scope, name) = (&self.scopes[scope.0], &path.name.name);
                scope.get_before(name, self.horizon()).or_else(|| scope.get(name))
            }
            None => None,
        };
        let entity = match (entity, &path.arguments) {
            // Within a template its name means the instance, unless it is given arguments.
            (Some(Entity::Type(own)), Some(_)) if let Some(template) = self.template_of(&own.ty) => {
                Some(Entity::RecordTemplate(template))
            }
            (entity, _) => entity,
        };
        match (entity, &path.member) {
            (Some(Entity::RecordTemplate(template)), Some(member)) => {
                let ty = self.record_instance(template, path)?;
                self.named_member(&ty, member).map(Some)
            }
            (entity, _) => entity.map(|entity| self.usable(entity, &path.name)).transpose(),
        }
    }

    /// Fails if `name` means something that was not declared properly.
    pub fn usable(&mut self, entity: Entity<'a>, name: &Ident) -> Checked<Entity<'a>> {
        match entity {
            Entity::Invalid(owner) => {
                owner.into_iter().for_each(|owner| self.depend_on(owner));
                Err(Reported)
            }
            Entity::Valueless(declared) => {
                self.poison(name);
                let error = Diagnostic::error(name.span, format!("`{}` has no value", name.name));
                Err(self.report(error.related(declared, "declared here").help(FILE_SCOPE_IS_CONSTANT)))
            }
            entity => Ok(entity),
        }
    }

    /// The scope that `name::` leads to from `scope`.
    fn inner_scope(&self, scope: &Scope, name: &str) -> Option<ScopeId> {
        match scope.get(name)? {
            Entity::Namespace(namespace) => Some(namespace),
            Entity::Type(declared) if let Some(id) = declared.ty.record() => Some(self.structures.get(&id)?.scope),
            _ => scope.tags.get(name)?.enumerators,
        }
    }

    fn qualifying_scope<'n>(&self, names: impl IntoIterator<Item = &'n Ident>) -> Option<ScopeId> {
        let mut names = names.into_iter();
        let first = &names.next()?.name;
        let outermost = self.enclosing().find_map(|scope| self.inner_scope(scope, first))?;
        names.try_fold(outermost, |scope, name| self.inner_scope(&self.scopes[scope.0], &name.name))
    }

    pub fn namespace(&mut self, name: &Ident) -> ScopeId {
        self.inner_scope(&self.scopes[self.scope.0], &name.name).unwrap_or_else(|| {
            let namespace = self.new_scope_of_kind(self.scope, ScopeKind::Namespace);
            _ = self.bind(name, Entity::Namespace(namespace));
            namespace
        })
    }

    /// A namespace that the file does not declare, such as `std`, adds nothing: its library is built in.
    pub fn use_namespace(&mut self, path: &Path) {
        let Some(namespace) = self.qualifying_scope(path.scopes.iter().chain([&path.name])) else { return };
        let (mut host, mut other) = (self.scope, namespace);
        // A scope is made after its parent, so the later of two cannot hold the other.
        while host != other {
            let later = if host.0 > other.0 { &mut host } else { &mut other };
            *later = self.scopes[later.0].parent.unwrap_or(ScopeId::FILE);
        }
        let arrival = self.scopes.len();
        self.scopes[self.scope.0].used.push(UsedNamespace { namespace, host, arrival });
    }

    pub fn use_name(&mut self, path: &'a Path) {
        if let Ok(Some(entity)) = self.resolve(path) {
            let tag =
                self.qualifying_scope(&path.scopes).and_then(|scope| self.scopes[scope.0].tags.get(&path.name.name));
            if let Some(tag) = tag.cloned() {
                self.declare_tag(Some(&path.name), tag);
            }
            self.note_arrival(&path.name, entity.overloads());
            let names = &mut self.scopes[self.scope.0].names;
            let entity = names.remove(&path.name.name).into_iter().fold(entity, Entity::with_overloads_of);
            names.insert(path.name.name.clone(), entity);
        }
    }

    /// Whether a name that nothing declares is left for the back end's compiler.
    pub fn passes_through(&self, path: &Path) -> bool {
        let name = &path.scopes.first().unwrap_or(&path.name).name;
        name.starts_with("__") || (self.is_builtin)(name) || !self.program.system_headers.is_empty()
    }

    /// The visible name, or the one of `more`, that `name` looks most like.
    pub fn suggestion(&self, name: &str, more: &[&str]) -> Option<String> {
        if self.file.diagnostics.len() > SUGGESTION_CUTOFF {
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
        let help = self.suggestion(&path.name.name, built_in).or_else(|| {
            let is_plain = path.scopes.is_empty() && path.arguments.is_none();
            is_plain.then(|| format!("if it is a build-time setting, define it: `-D {name}=...`"))
        });
        self.poison(&path.name);
        let error = Diagnostic::error(path.span, format!("cannot find {kind} `{name}`")).label("not declared");
        self.report(error.optional_help(help))
    }
}

impl Entity<'_> {
    fn overloads(&self) -> &[Overload] {
        if let Self::Functions(overloads) = self { overloads } else { &[] }
    }

    /// Where two meanings of a name meet, functions join and anything else yields to the first.
    pub fn with_overloads_of(mut self, other: Self) -> Self {
        if let (Self::Functions(own), Self::Functions(mut more)) = (&mut self, other) {
            more.retain(|overload| !own.contains(overload));
            own.extend(more);
        }
        self
    }
}

impl<'a> Scope<'a> {
    pub fn get(&self, name: &str) -> Option<Entity<'a>> {
        self.names.get(name).cloned().or_else(|| Some(Entity::Type(self.tags.get(name)?.ty.clone().into())))
    }
}

/// `path` as it was written, without template arguments.
pub(crate) fn spelling(path: &Path) -> Name {
    path.scopes.iter().chain([&path.name]).map(|part| &*part.name).collect::<Vec<_>>().join("::").into()
}

/// The name within `path` if it may be one of the standard library's.
pub(crate) fn standard_name(path: &Path) -> Option<&str> {
    path.scopes.iter().all(|scope| &*scope.name == "std").then_some(&path.name.name)
}
