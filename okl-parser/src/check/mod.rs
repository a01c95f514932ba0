//! Semantic checking, which resolves names and types and so turns the syntax tree into the typed tree of `okl-ir`.
//!
//! An error is recorded where it is found, and `Reported` carries the failure up to the enclosing statement, where
//! checking goes on. A name whose declaration failed is remembered, so that its uses add no further errors.

mod attributes;
mod calls;
mod declarations;
mod expressions;
mod names;
mod numbers;
mod statements;
mod templates;
mod types;

use std::rc::Rc;

use okl_ir::diagnostic::Diagnostic;
use okl_ir::operator::BinaryOp;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, FunctionId, Name, Numeric, Program, RecordId, Type, VarId};
use okl_ir::{Scalar, tree};
use rustc_hash::{FxHashMap, FxHashSet};

use self::attributes::dimensions::{Shape, Shaped};
use self::declarations::functions::{Context, Signature};
use self::names::scope::{Entity, Scope, ScopeId};
use self::templates::Template;
use self::types::members::{Method, Structure};
use crate::limits;
use crate::syntax::{self, Item};

/// An error that is already among the diagnostics.
#[derive(Clone, Copy, Debug)]
struct Reported;

type Checked<T> = Result<T, Reported>;

/// A file with its names and types checked. Where there were errors, statements are missing from it.
#[derive(Debug, Default)]
pub struct CheckedFile {
    /// Everything that the file declares.
    pub program: Program,
    /// The file's kernels, in the order of their first declarations.
    pub kernels: Vec<FunctionId>,
    /// Each diagnostic comes with the function that it is about, or `None` if it is about the whole file.
    diagnostics: Vec<(Option<FunctionId>, Diagnostic)>,
    /// For each function, the functions whose errors are its errors too.
    uses: FxHashMap<FunctionId, Vec<FunctionId>>,
    /// The functions that are called outside every function, and whose errors therefore bear on every kernel.
    file_uses: Vec<FunctionId>,
}

impl CheckedFile {
    /// The diagnostics that bear on `kernel`, or all of them if no kernel is given.
    pub fn diagnostics(&self, kernel: Option<FunctionId>) -> Vec<Diagnostic> {
        let used = kernel.map(|kernel| self.functions_used_by(kernel));
        let mut found = Vec::new();
        for (owner, diagnostic) in &self.diagnostics {
            let is_unrelated = matches!((&used, owner), (Some(used), Some(owner)) if !used.contains(owner));
            if !is_unrelated {
                found.push(diagnostic.clone());
            }
        }
        found
    }

    /// The functions whose errors stop `kernel`, itself included.
    fn functions_used_by(&self, kernel: FunctionId) -> FxHashSet<FunctionId> {
        let mut reached = FxHashSet::default();
        let mut waiting = self.file_uses.clone();
        waiting.push(kernel);
        while let Some(function) = waiting.pop() {
            if reached.insert(function)
                && let Some(used) = self.uses.get(&function)
            {
                waiting.extend(used);
            }
        }
        reached
    }
}

/// Checks `unit`. A name that nothing declares passes through to the back end if `is_builtin` says so.
pub fn check(unit: &syntax::Unit, is_builtin: &dyn Fn(&str) -> bool) -> CheckedFile {
    let mut checker = Checker {
        program: Program::default(),
        file: CheckedFile::default(),
        is_builtin,
        scopes: vec![Scope::default(), Scope::default()],
        scope: ScopeId::FILE,
        context: Context::default(),
        signatures: FxHashMap::default(),
        templates: Vec::new(),
        instances: FxHashMap::default(),
        instantiations: Vec::new(),
        depth: 0,
        implied_values: 0,
        shapes: FxHashMap::default(),
        assumed_constant: FxHashSet::default(),
        vectors: FxHashMap::default(),
        numerics: FxHashMap::default(),
        operator_helpers: FxHashMap::default(),
        generated: FxHashMap::default(),
        structures: FxHashMap::default(),
        unchecked_methods: FxHashMap::default(),
        unknown_calls: FxHashMap::default(),
        broken_functions: Vec::new(),
    };
    checker.program.system_headers = unit.system_headers.clone();
    checker.report_syntax_errors(&unit.broken_functions);
    checker.within(ScopeId::LIBRARY, |checker| checker.items(&unit.library));
    checker.items(&unit.items);
    checker.require_kernel_bodies();
    CheckedFile { program: checker.program, ..checker.file }
}

struct Checker<'a> {
    program: Program,
    file: CheckedFile,
    is_builtin: &'a dyn Fn(&str) -> bool,
    scopes: Vec<Scope<'a>>,
    /// The scope in which names are now looked up and declared.
    scope: ScopeId,
    context: Context,
    signatures: FxHashMap<FunctionId, Signature>,
    templates: Vec<Template<'a>>,
    /// The template and the arguments that each instance of a struct template was made from.
    instances: FxHashMap<RecordId, (usize, Vec<templates::Argument>)>,
    structures: FxHashMap<RecordId, Structure>,
    /// The member functions that nothing has called yet. A body is checked at its first call.
    unchecked_methods: FxHashMap<FunctionId, Method<'a>>,
    /// The uses of the templates that are now being instantiated, with the outermost first.
    instantiations: Vec<Span>,
    /// How many expressions and statements are open, counting those that led to the current template.
    depth: usize,
    /// How much of [`limits::IMPLIED_VALUES`] has been used.
    implied_values: u64,
    /// The shape of each variable and field that has a `@dim`, or `None` if that attribute has errors.
    shapes: FxHashMap<Shaped, Option<Rc<Shape<'a>>>>,
    /// The local `static` variables that are not declared `const`, and so must never be written.
    assumed_constant: FxHashSet<VarId>,
    vectors: FxHashMap<(Scalar, usize), RecordId>,
    numerics: FxHashMap<Numeric, RecordId>,
    /// The operator of each helper that stands for a built-in one on vectors or complex numbers.
    operator_helpers: FxHashMap<FunctionId, BinaryOp>,
    /// The helpers that stand for built-in operations, by name and by the types that they work on.
    generated: FxHashMap<(&'static str, Vec<Type>), FunctionId>,
    /// The first call of each function that is left to the back end's compiler, and the function that makes it.
    unknown_calls: FxHashMap<Name, (Span, Option<FunctionId>)>,
    /// For each function with syntax errors, the empty function that owns them, on which its users come to depend.
    broken_functions: Vec<FunctionId>,
}

impl<'a> Checker<'a> {
    fn report(&mut self, mut diagnostic: Diagnostic) -> Reported {
        if let Some(&first_use) = self.instantiations.first() {
            diagnostic = diagnostic.related(first_use, "in the template that is used here");
        }
        self.file.diagnostics.push((self.context.function, diagnostic));
        Reported
    }

    fn error(&mut self, span: Span, message: impl Into<String>) -> Reported {
        self.report(Diagnostic::error(span, message))
    }

    fn warning(&mut self, span: Span, message: impl Into<String>) {
        self.report(Diagnostic::warning(span, message));
    }

    /// Checks an expression or a statement. Only templates and member functions can go past the parser's limit.
    fn deeper<T>(&mut self, span: Span, check: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        if self.depth > limits::TREE_DEPTH + limits::NESTING {
            return Err(self.error(span, "helpers are nested too deeply here"));
        }
        self.depth += 1;
        let checked = check(self);
        self.depth -= 1;
        checked
    }

    /// Returns an expression that will be copied to each use, or fails if copies of copies have made it too long.
    fn copyable(&mut self, expr: Expr) -> Checked<Expr> {
        let mut nodes = 0;
        expr.walk(&mut |_| nodes += 1);
        if nodes > limits::COPIED_NODES {
            return Err(self.error(expr.span, "this is too long to repeat at each use; make it a constant"));
        }
        Ok(expr)
    }

    /// Records that the errors of `function` are errors of the function being checked, or else of the file.
    fn depend_on(&mut self, function: FunctionId) {
        match self.context.function {
            Some(current) => self.file.uses.entry(current).or_default().push(function),
            None => self.file.file_uses.push(function),
        }
    }

    fn describe(&self, ty: &tree::Type) -> String {
        format!("`{}`", self.program.describe(&ty.unqualified()))
    }

    fn items(&mut self, items: &'a [Item]) {
        for item in items {
            match item {
                Item::Declaration(declaration) => _ = self.declaration(declaration),
                Item::Function(function) => self.function_definition(function),
                Item::Template(parameters, item) => _ = self.template(parameters, item),
                Item::Namespace(Some(name), items) => {
                    let namespace = self.namespace(name);
                    self.within(namespace, |this| this.items(items));
                }
                Item::Namespace(None, items) => self.items(items),
                Item::Broken { index, is_kernel } => self.broken_header(*index, *is_kernel),
                Item::UsingNamespace(path) => self.use_namespace(path),
                Item::Using(path) => self.use_name(path),
                Item::StaticAssert(condition, message) => _ = self.static_assert(condition, message.as_deref()),
            }
        }
    }

    fn static_assert(&mut self, condition: &'a syntax::Expr, message: Option<&str>) -> Checked<()> {
        let checked = self.expr(condition)?;
        if self.is_foreign_constant(&checked) {
            self.warning(condition.span, "this `static_assert` is skipped, since only the back end knows its value");
            return Ok(());
        }
        if self.integer_value(&checked, "the condition of `static_assert`")? != 0 {
            return Ok(());
        }
        let reason = message.map(|message| format!(": {message}")).unwrap_or_default();
        Err(self.error(condition.span, format!("static assertion failed{reason}")))
    }

    /// Works out an integer constant expression. An error message calls it `what`.
    fn integer_constant(&mut self, expr: &'a syntax::Expr, what: &str) -> Checked<i128> {
        let checked = self.expr(expr)?;
        self.integer_value(&checked.at(expr.span), what)
    }

    /// Works out an integer constant expression that has already been checked.
    fn integer_value(&mut self, expr: &Expr, what: &str) -> Checked<i128> {
        if !expr.ty.is_integer() {
            return Err(self.error(expr.span, format!("{what} must be an integer, not {}", self.describe(&expr.ty))));
        }
        let value = self.program.evaluate(expr).and_then(|value| value.integer());
        value.ok_or_else(|| self.not_constant(expr, what))
    }

    /// Reports that `expr` is not a constant, and points at the variable that is to blame.
    fn not_constant(&mut self, expr: &Expr, what: &str) -> Reported {
        let mut error = Diagnostic::error(expr.span, format!("{what} must be known at compile time"));
        if let Some(id) = self.first_run_time_variable(expr, None) {
            let variable = &self.program[id];
            error = error
                .related(variable.span, format!("`{}` gets its value at run time", variable.name))
                .help("use a constant, or a define given when the kernel is built");
        }
        self.report(error)
    }

    fn first_run_time_variable(&self, expr: &Expr, except: Option<VarId>) -> Option<VarId> {
        let mut first = None;
        expr.any(&mut |part| {
            first = part.variable().filter(|&id| self.program[id].constant.is_none() && Some(id) != except);
            first.is_some()
        });
        first
    }

    /// Remembers that the declaration of `name` has failed, so that its uses add no further errors.
    fn poison(&mut self, name: &syntax::Ident) {
        let owner = self.context.function;
        self.current_scope_mut().names.entry(name.name.clone()).or_insert(Entity::Invalid(owner));
    }
}

/// Collects `results`. Unlike `collect`, it does not stop at the first failure, so that each reports its own errors.
fn all<T>(results: impl Iterator<Item = Checked<T>>) -> Checked<Vec<T>> {
    let results: Vec<Checked<T>> = results.collect();
    results.into_iter().collect()
}
