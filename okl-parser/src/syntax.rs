//! The syntax tree: what was written, with no names resolved. The checker reads a template's once for each use.

#![allow(missing_docs, reason = "most nodes are named after the C construct that they hold")]

use okl_ir::diagnostic::Diagnostic;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
pub use okl_ir::tree::{Ident, Name, Qualifiers};

#[derive(Debug)]
pub struct Unit {
    pub items: Vec<Item>,
    /// The parts of the built-in library that the file may need.
    pub library: Vec<Item>,
    /// The headers that the loader did not find, which are left to the back end's compiler.
    pub system_headers: Vec<Ident>,
    pub broken_functions: Vec<BrokenFunction>,
}

/// A function that has syntax errors. They stop only the kernels that use it.
#[derive(Debug)]
pub struct BrokenFunction {
    pub name: Ident,
    pub errors: Vec<Diagnostic>,
}

/// Something at file scope. `extern "C"`, pragmas and stray semicolons are dropped.
#[derive(Debug)]
pub enum Item {
    Declaration(Declaration),
    Function(Box<Function>),
    /// A template of a function, a function's prototype or a struct. A full specialisation has no parameters.
    Template(Vec<TemplateParameter>, Box<Item>),
    Namespace(Option<Ident>, Vec<Item>),
    UsingNamespace(Path),
    /// `using std::sqrt;`
    Using(Path),
    StaticAssert(Expr, Option<String>),
    /// A function whose header has a syntax error, by its index in [`Unit::broken_functions`].
    Broken {
        index: usize,
        is_kernel: bool,
    },
}

#[derive(Debug)]
pub struct TemplateParameter {
    pub name: Ident,
    /// The type of a value parameter. It is `None` for `typename` and `class`.
    pub ty: Option<TypeName>,
    pub default: Option<TypeOrExpr>,
}

#[derive(Debug)]
pub struct Function {
    pub specifiers: Specifiers,
    /// Its first derivation is `Derived::Function`.
    pub declarator: Declarator,
    /// Whether it is a `const` member function.
    pub is_const: bool,
    /// The `: a(1), b(2)` of a constructor. The specifiers of a constructor name the struct that it makes.
    pub member_initializers: Vec<(Ident, Expr)>,
    pub body: Vec<Stmt>,
    /// Its index in [`Unit::broken_functions`], if statements are missing from its body because of syntax errors.
    pub broken: Option<usize>,
}

/// Variables, members, prototypes or typedefs. `using a = b;` is given as the typedef that it means.
#[derive(Debug)]
pub struct Declaration {
    pub specifiers: Specifiers,
    pub declarators: Vec<Declarator>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Specifiers {
    pub base: Base,
    pub qualifiers: Qualifiers,
    pub keywords: Vec<Keyword>,
    /// The attributes before and among the specifiers, which apply to every declarator.
    pub attributes: Vec<Attribute>,
    /// The argument of `alignas`, `_Alignas`, `__align__` or `__attribute__((aligned))`.
    pub alignment: Option<Box<Expr>>,
    pub span: Span,
}

impl Specifiers {
    /// Specifiers that have nothing but their `base`.
    pub(crate) fn new(base: Base, span: Span) -> Self {
        Self {
            base,
            qualifiers: Qualifiers::default(),
            keywords: Vec::new(),
            attributes: Vec::new(),
            alignment: None,
            span,
        }
    }

    pub(crate) fn has(&self, keyword: Keyword) -> bool {
        self.keywords.contains(&keyword)
    }
}

/// A specifier that is no part of the type. Hints such as `inline`, `register` and `__device__` are dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    Typedef,
    Static,
    Extern,
    Constexpr,
}

#[derive(Debug)]
pub enum Base {
    /// Keywords such as `unsigned`, `long` and `void`, as written. `_Bool` is given as `bool`.
    Words(Vec<Name>),
    Auto,
    TypeOf(Box<Expr>, TypeOf),
    /// A typedef, a struct or a template parameter, or a name that nothing declares.
    Named(Path),
    Record(Box<Record>),
    Enum(Box<Enum>),
}

/// The forms of `typeof` and `decltype`, which differ in when they give a reference.
#[derive(Clone, Copy, Debug)]
pub enum TypeOf {
    /// `typeof(x)`
    Value,
    /// `decltype(a)` or `decltype(a.b)`
    Name,
    /// Any other `decltype`, such as `decltype((a))`.
    Expression,
}

#[derive(Debug)]
pub struct Record {
    pub is_union: bool,
    pub name: Option<Ident>,
    /// The template arguments, if this is a specialisation.
    pub arguments: Option<Vec<TypeOrExpr>>,
    /// This is `None` where the struct is only named.
    pub members: Option<Vec<Item>>,
    pub alignment: Option<Box<Expr>>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Enum {
    /// Whether it is an `enum class`.
    pub scoped: bool,
    pub name: Option<Ident>,
    pub underlying: Option<TypeName>,
    pub enumerators: Option<Vec<(Ident, Option<Expr>)>>,
}

#[derive(Debug)]
pub struct Declarator {
    /// This is `None` in a type name or an unnamed parameter. An operator function is named like `operator+`.
    pub name: Option<Ident>,
    /// The template arguments, if this is a specialisation.
    pub arguments: Option<Vec<TypeOrExpr>>,
    /// These run from the name outwards: `*a[3]` is `[Array, Pointer]`, and `(*a)[3]` is `[Pointer, Array]`.
    pub derived: Vec<Derived>,
    /// The attributes within and after the declarator, and after its initialiser.
    pub attributes: Vec<Attribute>,
    pub alignment: Option<Box<Expr>>,
    pub bit_width: Option<Box<Expr>>,
    /// An initialiser or a default argument. `a{1}` is given as `a = {1}`, and `a(1)` as `a = 1`.
    pub init: Option<Expr>,
    pub span: Span,
}

impl Declarator {
    /// The declarator that adds nothing to its specifiers, as in the cast `(int)`.
    pub(crate) fn empty(span: Span) -> Self {
        Self {
            name: None,
            arguments: None,
            derived: Vec::new(),
            attributes: Vec::new(),
            alignment: None,
            bit_width: None,
            init: None,
            span,
        }
    }

    pub(crate) fn is_function(&self) -> bool {
        matches!(self.derived.first(), Some(Derived::Function(_)))
    }

    /// The parameters of the function that it declares. Anything else has none.
    pub(crate) fn parameters(&self) -> &[TypeName] {
        match self.derived.first() {
            Some(Derived::Function(parameters)) => parameters,
            _ => &[],
        }
    }
}

#[derive(Debug)]
pub enum Derived {
    Pointer(Qualifiers),
    Reference,
    Array(Option<Expr>),
    /// `(void)` is given as no parameters.
    Function(Vec<TypeName>),
}

/// A parameter, or a type in a cast, `sizeof` or template argument.
#[derive(Debug)]
pub struct TypeName {
    pub specifiers: Specifiers,
    pub declarator: Declarator,
}

#[derive(Debug)]
pub enum TypeOrExpr {
    Type(Box<TypeName>),
    Expr(Box<Expr>),
}

/// `a`, `std::sqrt`, `power<3>` or `std::numeric_limits<int>::max`.
#[derive(Debug)]
pub struct Path {
    /// Whether it starts with `::`.
    pub is_global: bool,
    pub scopes: Vec<Ident>,
    pub name: Ident,
    pub arguments: Option<Vec<TypeOrExpr>>,
    /// The name after the template arguments and a `::`.
    pub member: Option<Ident>,
    pub span: Span,
}

impl From<Ident> for Path {
    fn from(name: Ident) -> Self {
        Self { is_global: false, scopes: Vec::new(), span: name.span, name, arguments: None, member: None }
    }
}

/// The GNU attributes that the checker needs. The parser gives each as an [`Attribute`] with this reserved name.
pub(crate) const GNU_ATTRIBUTES: [&str; 5] =
    ["__vector_size__", "__ext_vector_type__", "__amdgpu_waves_per_eu__", "__amdgpu_num_sgpr__", "__amdgpu_num_vgpr__"];

/// `@name` or `@name(arguments)`. The grammar takes any name; the checker knows which exist.
#[derive(Debug)]
pub struct Attribute {
    pub name: Ident,
    pub arguments: Vec<AttributeArgument>,
    pub span: Span,
}

#[derive(Debug)]
pub enum AttributeArgument {
    Value(Expr),
    /// `check=false`
    Named(Ident, Expr),
    /// `@outer(1)`, within `@tile`.
    Attribute(Attribute),
    /// The `+` of `@reduction(+, sum)`.
    Operator(BinaryOp),
    /// Nothing between two commas.
    Empty,
}

#[derive(Debug)]
pub struct Pragma {
    /// What follows `#pragma`, with macros expanded.
    pub text: String,
    /// The count of `#pragma unroll COUNT`.
    pub unroll_count: Option<Expr>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    /// The attributes before and after it, and in a loop's fourth clause. A declaration has its own in its specifiers.
    pub attributes: Vec<Attribute>,
    pub span: Span,
}

#[derive(Debug)]
pub enum StmtKind {
    /// `;`, which is also what `@barrier;` is attached to.
    Empty,
    Expr(Expr),
    Declaration(Box<Declaration>),
    Block(Vec<Stmt>),
    /// A declaration in a condition is given as a statement of its own, in a `Block` with the rest.
    If(Expr, Box<Stmt>, Option<Box<Stmt>>),
    For(Box<For>),
    /// `for (declaration : range) body`
    ForEach(Box<TypeName>, Expr, Box<Stmt>),
    While(Expr, Box<Stmt>),
    DoWhile(Box<Stmt>, Expr),
    Switch(Expr, Box<Stmt>),
    /// Labels and pragmas are statements of their own. Where one starts an unbraced body, the body is a `Block`.
    Case(Expr),
    Default,
    Label(Ident),
    Pragma(Pragma),
    Goto(Ident),
    Break,
    Continue,
    Return(Option<Expr>),
    Asm(Box<Asm>),
    StaticAssert(Expr, Option<String>),
    UsingNamespace(Path),
    Using(Path),
}

#[derive(Debug)]
pub struct For {
    /// This is a declaration, an expression or the empty statement.
    pub init: Stmt,
    pub condition: Option<Expr>,
    pub update: Option<Expr>,
    pub body: Stmt,
}

/// GNU inline assembly. Strings keep their quotes and escapes.
#[derive(Debug)]
pub struct Asm {
    pub volatile: bool,
    pub template: String,
    /// Each is a constraint, with its `[name]` if it has one, and an operand.
    pub outputs: Vec<(String, Expr)>,
    pub inputs: Vec<(String, Expr)>,
    pub clobbers: Vec<String>,
}

/// An expression. Parentheses leave no node of their own.
#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ExprKind {
    /// A preprocessing number, as written.
    Number(Name),
    /// A character as it was written, with its quotes.
    Character(Name),
    /// A string as it was written, with its quotes. Adjacent literals are joined by a space.
    String(Name),
    /// A name, which may also be `true`, `false` or `nullptr`.
    Path(Box<Path>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// An assignment, with the operator of a compound one.
    Assign(Option<BinaryOp>, Box<Expr>, Box<Expr>),
    Conditional(Box<Expr>, Box<Expr>, Box<Expr>),
    /// A call. It may also be `real(x)` for a named type, which only the checker can tell.
    Call(Box<Expr>, Vec<Expr>),
    Index(Box<Expr>, Box<Expr>),
    /// `a.b`; `a->b` is given as `(*a).b`.
    Member(Box<Expr>, Ident),
    /// `(T) x`, `int(x)`, `static_cast<T>(x)` and `const_cast`. With a `List`: `(T){..}`, `T{..}` and `int()`.
    Cast(Box<TypeName>, Box<Expr>),
    /// `reinterpret_cast<T>(x)`, which differs from the others where `T` is a reference.
    Reinterpret(Box<TypeName>, Box<Expr>),
    SizeOf(TypeOrExpr),
    AlignOf(TypeOrExpr),
    /// A braced initialiser. `.a = 1`, `[2] = 1` and GNU's `a: 1` have designators.
    List(Vec<(Vec<Designator>, Expr)>),
}

#[derive(Debug)]
pub enum Designator {
    Member(Ident),
    Index(Expr),
}
