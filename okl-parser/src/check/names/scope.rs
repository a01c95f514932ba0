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
    /// It holds what the built-in library declares, and has no scope around it.
    pub const LIBRARY: Self = Self(1);
}

#[derive(Default)]
pub(crate) struct Scope<'a> {
    pub parent: Option<ScopeId>,
    pub names: FxHashMap<Name, Entity<'a>>,
    /// The names of structs, unions and enums. An ordinary name hides one of these, except after a keyword like `struct`.
    pub tags: FxHashMap<Name, Tag>,
    pub used: Vec<UsedNamespace>,
    pub kind: ScopeKind,
    /// When each name was declared, as the number of scopes that existed then. See [`Checker::horizon`].
    pub name_arrivals: FxHashMap<Name, usize>,
    /// The same for each overload of a function.
    pub overload_arrivals: FxHashMap<Overload, usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum ScopeKind {
    #[default]
    Block,
    Namespace,
    Struct,
    /// A scope that holds no names, and only marks where a template was written.
    Template,
}

/// The effect of a `using namespace`.
#[derive(Clone, Copy)]
pub(crate) struct UsedNamespace {
    pub namespace: ScopeId,
    /// The scope whose names those of the namespace count as: the innermost that holds both it and the `using`.
    pub host: ScopeId,
    /// The number of scopes that existed at the `using`.
    pub arrival: usize,
}

#[derive(Clone)]
pub(crate) struct Tag {
    pub ty: Type,
    /// The scope that holds the enumerators of an enum.
    pub enumerators: Option<ScopeId>,
}

/// What a name means.
#[derive(Clone)]
pub(crate) enum Entity<'a> {
    Variable(VarId),
    /// A reference. Its variable is a pointer to what the name means.
    Reference(VarId),
    /// A name that stands for an expression, such as a template's value parameter, `this`, or a field in a member function.
    Value(Expr),
    Type(Declared<'a>),
    Functions(Vec<Overload>),
    /// Member functions, whose first parameter is a reference to the struct.
    Methods(Vec<Overload>),
    RecordTemplate(usize),
    /// A variable at file scope that is declared here with no value, which is an error only if it is used.
    Valueless(Span),
    Namespace(ScopeId),
    /// A name whose declaration has failed, with the function that owns that error.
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

    pub fn current_scope(&self) -> &Scope<'a> {
        &self.scopes[self.scope.0]
    }

    pub fn current_scope_mut(&mut self) -> &mut Scope<'a> {
        &mut self.scopes[self.scope.0]
    }

    pub fn outer_scope(&self) -> ScopeId {
        self.current_scope().parent.unwrap_or(ScopeId::FILE)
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

    /// Declares `name` in the current scope. Only a typedef may be declared twice, and only as the same type.
    pub fn bind(&mut self, name: &Ident, entity: Entity<'a>) -> Checked<()> {
        self.note_arrival(name, entity.overloads());
        let earlier = self.current_scope_mut().names.insert(name.name.clone(), entity.clone());
        match (&earlier, &entity) {
            (None | Some(Entity::Invalid(_) | Entity::Valueless(_)), _) => return Ok(()),
            (Some(Entity::Type(earlier)), Entity::Type(new)) if earlier.ty == new.ty => return Ok(()),
            _ => {}
        }
        let mut error = Diagnostic::error(name.span, format!("`{}` is declared twice in one scope", name.name));
        if let Some(Entity::Variable(variable) | Entity::Reference(variable)) = earlier {
            error = error.related(self.program[variable].span, "first declared here");
        }
        Err(self.report(error))
    }

    /// What `path` means, or `None` if the file does not declare it.
    pub fn resolve(&mut self, path: &'a Path) -> Checked<Option<Entity<'a>>> {
        let Some(mut entity) = self.find_path(path) else {
            return Ok(None);
        };
        // Within a struct template, its name means the instance unless it is given arguments.
        if path.arguments.is_some()
            && let Entity::Type(instance) = &entity
            && let Some(template) = self.template_of(&instance.ty)
        {
            entity = Entity::RecordTemplate(template);
        }
        if let (Entity::RecordTemplate(template), Some(member)) = (&entity, &path.member) {
            let instance = self.record_instance(*template, path)?;
            return self.named_member(&instance, member).map(Some);
        }
        self.usable(entity, &path.name).map(Some)
    }

    pub fn find_path(&self, path: &Path) -> Option<Entity<'a>> {
        let name = &path.name.name;
        if path.scopes.is_empty() {
            return self.find(name);
        }
        let scope = &self.scopes[self.qualifying_scope(&path.scopes)?.0];
        scope.get_before(name, self.horizon()).or_else(|| scope.get(name))
    }

    /// Returns `entity`, which is what `name` means, unless it was not declared properly.
    pub fn usable(&mut self, entity: Entity<'a>, name: &Ident) -> Checked<Entity<'a>> {
        match entity {
            Entity::Invalid(owner) => {
                if let Some(owner) = owner {
                    self.depend_on(owner);
                }
                Err(Reported)
            }
            Entity::Valueless(declared) => {
                self.poison(name);
                let error = Diagnostic::error(name.span, format!("`{}` has no value", name.name))
                    .related(declared, "declared here")
                    .help(FILE_SCOPE_IS_CONSTANT);
                Err(self.report(error))
            }
            entity => Ok(entity),
        }
    }

    /// The scope that `name::` leads to, if `scope` declares that name.
    fn inner_scope(&self, scope: &Scope, name: &str) -> Option<ScopeId> {
        match scope.get(name)? {
            Entity::Namespace(namespace) => Some(namespace),
            Entity::Type(declared) if let Some(id) = declared.ty.record() => Some(self.structures.get(&id)?.scope),
            _ => scope.tags.get(name)?.enumerators,
        }
    }

    /// The scope that the qualifiers `a::b::` lead to.
    fn qualifying_scope<'n>(&self, qualifiers: impl IntoIterator<Item = &'n Ident>) -> Option<ScopeId> {
        let mut qualifiers = qualifiers.into_iter();
        let first = qualifiers.next()?;
        let mut scope = self.enclosing().find_map(|scope| self.inner_scope(scope, &first.name))?;
        for qualifier in qualifiers {
            scope = self.inner_scope(&self.scopes[scope.0], &qualifier.name)?;
        }
        Some(scope)
    }

    /// The scope of the namespace `name`, which is declared now unless it is being opened again.
    pub fn namespace(&mut self, name: &Ident) -> ScopeId {
        if let Some(namespace) = self.inner_scope(self.current_scope(), &name.name) {
            return namespace;
        }
        let namespace = self.new_scope_of_kind(self.scope, ScopeKind::Namespace);
        _ = self.bind(name, Entity::Namespace(namespace));
        namespace
    }

    /// Obeys `using namespace`. One that the file does not declare, such as `std`, adds nothing.
    pub fn use_namespace(&mut self, path: &Path) {
        let Some(namespace) = self.qualifying_scope(path.scopes.iter().chain([&path.name])) else {
            return;
        };
        let host = self.common_ancestor(self.scope, namespace);
        let arrival = self.scopes.len();
        self.current_scope_mut().used.push(UsedNamespace { namespace, host, arrival });
    }

    /// The innermost scope that holds both `a` and `b`.
    fn common_ancestor(&self, mut a: ScopeId, mut b: ScopeId) -> ScopeId {
        // A scope is made after its parent, so the later of the two cannot hold the other.
        while a != b {
            let later = if a.0 > b.0 { &mut a } else { &mut b };
            *later = self.scopes[later.0].parent.unwrap_or(ScopeId::FILE);
        }
        a
    }

    /// Obeys `using a::b;`. A function joins the overloads that the current scope already has.
    pub fn use_name(&mut self, path: &'a Path) {
        let Ok(Some(mut entity)) = self.resolve(path) else {
            return;
        };
        let name = &path.name;
        if let Some(home) = self.qualifying_scope(&path.scopes)
            && let Some(tag) = self.scopes[home.0].tags.get(&name.name).cloned()
        {
            self.declare_tag(Some(name), tag);
        }
        self.note_arrival(name, entity.overloads());
        let names = &mut self.current_scope_mut().names;
        if let Some(earlier) = names.remove(&name.name) {
            entity = entity.with_overloads_of(earlier);
        }
        names.insert(name.name.clone(), entity);
    }

    /// Whether a name that nothing declares is left for the back end's compiler.
    pub fn passes_through(&self, path: &Path) -> bool {
        let name = &path.scopes.first().unwrap_or(&path.name).name;
        name.starts_with("__") || (self.is_builtin)(name) || !self.program.system_headers.is_empty()
    }

    /// Suggests the visible or `built_in` name that `name` may be a misspelling of.
    pub fn suggestion(&self, name: &str, built_in: &[&str]) -> Option<String> {
        if self.file.diagnostics.len() > SUGGESTION_CUTOFF {
            return None;
        }
        let mut candidates = built_in.to_vec();
        for scope in self.enclosing() {
            candidates.extend(scope.names.keys().chain(scope.tags.keys()).map(|name| &**name));
        }
        candidates.sort_unstable();
        let meant = closest(name, candidates)?;
        Some(format!("did you mean `{meant}`?"))
    }

    /// Reports a name that nothing declares, once for each scope. `kind` says whether a type or a variable was wanted.
    pub fn undeclared(&mut self, path: &Path, kind: &str, built_in: &[&str]) -> Reported {
        let name = spelling(path);
        let mut error = Diagnostic::error(path.span, format!("cannot find {kind} `{name}`")).label("not declared");
        if let Some(suggestion) = self.suggestion(&path.name.name, built_in) {
            error = error.help(suggestion);
        } else if path.scopes.is_empty() && path.arguments.is_none() {
            error = error.help(format!("if it is a build-time setting, define it: `-D {name}=...`"));
        }
        self.poison(&path.name);
        self.report(error)
    }
}

impl Entity<'_> {
    fn overloads(&self) -> &[Overload] {
        if let Self::Functions(overloads) = self { overloads } else { &[] }
    }

    /// Merges two meanings of a name. Functions form one set of overloads, and otherwise the first meaning wins.
    pub fn with_overloads_of(mut self, other: Self) -> Self {
        if let (Self::Functions(own), Self::Functions(mut more)) = (&mut self, other) {
            more.retain(|overload| !own.contains(overload));
            own.extend(more);
        }
        self
    }
}

impl<'a> Scope<'a> {
    /// What `name` means in this scope alone.
    pub fn get(&self, name: &str) -> Option<Entity<'a>> {
        if let Some(entity) = self.names.get(name) {
            return Some(entity.clone());
        }
        let tag = self.tags.get(name)?;
        Some(Entity::Type(tag.ty.clone().into()))
    }
}

/// The text of `path`, without template arguments.
pub(crate) fn spelling(path: &Path) -> Name {
    let names: Vec<&str> = path.scopes.iter().chain([&path.name]).map(|part| &*part.name).collect();
    names.join("::").into()
}

/// The last name of `path`, if it has no qualifier but `std` and so may be built in.
pub(crate) fn standard_name(path: &Path) -> Option<&str> {
    path.scopes.iter().all(|scope| &*scope.name == "std").then_some(&path.name.name)
}
