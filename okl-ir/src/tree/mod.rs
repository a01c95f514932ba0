//! The typed tree: plain C with OKL's loops.
//!
//! Every name is resolved and every expression typed. Overloads and templates have become separate functions,
//! references have become pointers, enumerators constants, and vector arithmetic calls. Variables, functions and
//! records live in the tables of a [`Program`], and the tree names them by number.

mod build;
mod expr;
mod inputs;
mod intrinsic;
mod records;
mod reduction;
mod stmt;
mod sub_kernel;
mod types;
mod vectorization;
mod visit;

use std::ops::{Index, IndexMut};
use std::rc::Rc;

pub use expr::{AtomicOp, Callee, Expr, ExprKind};
pub use intrinsic::{BuiltinEffects, Intrinsic, Shuffle};
pub use reduction::{Combiner, GroupResults, Reduction};
pub use stmt::{
    Asm, Barrier, Counted, Hints, InnerLoop, Level, Loop, Parallel, Range, Role, Stmt, StmtKind, Tile, TuningAttribute,
    Unroll,
};
pub use sub_kernel::{Assertions, Capture, Setup, Sharing, SubKernel, group_size};
pub use types::{Field, Layout, Numeric, Qualifiers, Record, Space, Type, TypeKind};
pub use vectorization::{LoopRemark, Vectorization, Verdict};
pub use visit::Body;

use rustc_hash::FxHashMap;

use crate::analysis::Summaries;
use crate::source::Span;

pub type Name = Rc<str>;

#[derive(Clone, Debug)]
pub struct Ident {
    pub name: Name,
    pub span: Span,
}

/// Everything that one file declares.
#[derive(Debug, Default)]
pub struct Program {
    variables: Vec<Variable>,
    functions: Vec<Function>,
    records: Vec<Record>,
    pub(crate) summaries: Summaries,
    pub system_headers: Vec<Ident>,
    /// For each `@dim` access, by its place: the number of indices, and the extent of the slowest if that is constant.
    pub dim_accesses: FxHashMap<Span, (usize, Option<i128>)>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Name,
    pub ty: Type,
    pub storage: Storage,
    pub span: Span,
    /// The value of a constant, with nothing but literals in it.
    pub constant: Option<Expr>,
    pub alignment: Option<u64>,
    /// Whether `&` is applied to it or to a part of it.
    pub address_taken: bool,
    /// Present if it gathers the updates of a `@reduction`.
    pub reduction: Option<Rc<Reduction>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A parameter or a plain local.
    Private,
    /// One copy for each group.
    Shared,
    /// One copy for each lane, which keeps its value from one inner loop to the next.
    Exclusive,
    /// A constant that lasts as long as the module.
    Static,
    /// No storage: the target of a `goto`.
    Label,
}

impl Storage {
    /// Whether each lane on a GPU has such a variable to itself.
    pub fn is_of_one_lane(self) -> bool {
        matches!(self, Self::Private | Self::Exclusive)
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Name,
    pub span: Span,
    pub parameters: Vec<VarId>,
    pub returns: Type,
    /// A prototype has none.
    pub body: Option<Vec<Stmt>>,
}

impl Function {
    /// Whether it overloads `=`, `+=` or their like, whose right operand C++17 evaluates first.
    pub fn is_assignment_operator(&self) -> bool {
        let spelling = self.name.rsplit_once("operator").map_or("", |(_, spelling)| spelling);
        spelling.ends_with('=') && !matches!(spelling, "==" | "!=" | "<=" | ">=")
    }
}

/// A kernel that obeys OKL's rules, with every helper that holds OKL loops inlined.
#[derive(Debug)]
pub struct Kernel {
    pub name: Name,
    pub span: Span,
    /// The parameters as they were written, which are what a launch is checked against.
    pub signature: Vec<VarId>,
    /// What host code is given: a value for each of those, and then a pointer to the scratch memory if there is any.
    pub parameters: Vec<VarId>,
    pub body: Vec<Stmt>,
    /// The device memory that its reductions need.
    pub scratch_bytes: u64,
}

impl Kernel {
    pub fn new(name: Name, span: Span, parameters: Vec<VarId>, body: Vec<Stmt>) -> Self {
        Self { name, span, signature: parameters.clone(), parameters, body, scratch_bytes: 0 }
    }
}

/// Declares the number that names an item of one of the program's tables. Changing an item invalidates `$cache`.
macro_rules! table {
    ($id:ident, $item:ident, $field:ident, $add:ident $(, $cache:ident)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $id(u32);

        impl Index<$id> for Program {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }

        impl IndexMut<$id> for Program {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                $(self.$cache.invalidate(id);)?
                &mut self.$field[id.0 as usize]
            }
        }

        impl Program {
            pub fn $add(&mut self, item: $item) -> $id {
                self.$field.push(item);
                $id(self.$field.len() as u32 - 1)
            }
        }
    };
}

table!(VarId, Variable, variables, add_variable);
table!(FunctionId, Function, functions, add_function, summaries);
table!(RecordId, Record, records, add_record);

impl Program {
    /// Adds a plain local. Its name need not be unique.
    pub fn local(&mut self, name: impl Into<Name>, ty: Type, span: Span) -> VarId {
        self.add_variable(Variable {
            name: name.into(),
            ty,
            storage: Storage::Private,
            span,
            constant: None,
            alignment: None,
            address_taken: false,
            reduction: None,
        })
    }

    /// Adds a target for `goto`.
    pub fn label(&mut self, name: impl Into<Name>, span: Span) -> VarId {
        let label = self.local(name, TypeKind::Void.into(), span);
        self[label].storage = Storage::Label;
        label
    }

    /// Adds a variable just like `original`.
    pub fn copy_variable(&mut self, original: VarId) -> VarId {
        self.add_variable(self[original].clone())
    }

    /// A use of `variable`.
    pub fn use_of(&self, variable: VarId) -> Expr {
        Expr::new(ExprKind::Variable(variable), self[variable].ty.clone(), self[variable].span)
    }

    /// The statements of `function`; none for a prototype.
    pub fn body_of(&self, function: FunctionId) -> &[Stmt] {
        self[function].body.as_deref().unwrap_or_default()
    }
}
