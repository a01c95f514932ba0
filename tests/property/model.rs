//! The part of OKL that generated kernels are written in, and its text.

use std::fmt::{self, Display, Formatter};
use std::ops::{Add, Mul, Sub};

/// A kernel with the arguments to launch it on. Its parameters are:
///
/// | Parameter | Meaning |
/// |---|---|
/// | `int n`, `int m` | The same in every launch, since the bounds of loops are written in terms of them |
/// | `int cut` | How many iterations some `@outer` loops leave out |
/// | `unsigned salt` | A value that is only data |
/// | `const unsigned *in` | Only read |
/// | `unsigned *out`, `unsigned *twin` | Where they overlap, `twin[i + TWIN_OFFSET]` is `out[i]` |
/// | `unsigned *sums` | Only updated atomically |
#[derive(Clone)]
pub struct Kernel {
    pub name: String,
    pub is_restrict: bool,
    pub n: i32,
    pub m: i32,
    /// One loaded kernel makes them all, in order.
    pub launches: Vec<Launch>,
    pub input: Vec<u32>,
    /// What the arrays hold before each launch. `out` holds what `twin` does from `TWIN_OFFSET` on.
    pub twin: Vec<u32>,
    pub sums: Vec<u32>,
    pub body: Vec<Stmt>,
}

pub const TWIN_OFFSET: i32 = 3;

/// What changes from one launch to the next.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub cut: i32,
    pub salt: u32,
    /// Whether `out` is a slice of `twin`, or an array of its own.
    pub overlaps: bool,
}

/// What `out`, `twin` and `sums` hold after a launch.
pub type Results = [Vec<u32>; 3];

/// Indices are `int` and stay small. Data is `unsigned`, so that any arithmetic on it is defined and exact.
#[derive(Clone, PartialEq)]
pub enum Expr {
    Int(i32),
    Word(u32),
    Load(Place),
    Binary(&'static str, Box<Expr>, Box<Expr>),
    /// `mix`, `min`, `max` or one of the combiners.
    Call(&'static str, Box<Expr>, Box<Expr>),
    /// A call that changes the place, and gives its new value.
    Draw(&'static str, Place),
    /// To `int` or `unsigned`.
    Cast(&'static str, Box<Expr>),
    Select(Box<[Expr; 3]>),
}

#[derive(Clone, PartialEq)]
pub struct Place {
    pub name: String,
    pub indices: Vec<Expr>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    Set,
    /// `+`, `-` or `^`.
    Compound(&'static str),
    Max,
    /// Calls `addThrough`.
    AddThrough,
    /// Calls `addTo`.
    AddTo,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Constant,
    Private,
    Shared,
    Exclusive,
}

#[derive(Clone)]
pub enum Stmt {
    Declare {
        storage: Storage,
        ty: &'static str,
        name: String,
        shape: Vec<i32>,
        init: Option<Expr>,
    },
    /// `unsigned *name = out + offset`
    Pointer {
        name: String,
        offset: i32,
    },
    Store {
        place: Place,
        update: Update,
        value: Expr,
        is_atomic: bool,
    },
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    For(Header, Vec<Stmt>),
    Break,
    Continue,
    Return,
    Barrier,
}

/// `for (ty name = start; condition; name op= step; attributes)`
#[derive(Clone)]
pub struct Header {
    pub ty: &'static str,
    pub name: String,
    pub start: Expr,
    pub condition: Expr,
    pub op: &'static str,
    pub step: Expr,
    pub attributes: String,
}

impl Kernel {
    /// What `out` holds before each launch.
    pub fn out(&self) -> &[u32] {
        &self.twin[TWIN_OFFSET as usize..]
    }
}

impl Place {
    pub fn variable(name: &str) -> Self {
        Self { name: name.to_owned(), indices: Vec::new() }
    }

    pub fn element(name: &str, index: Expr) -> Self {
        Self { name: name.to_owned(), indices: vec![index] }
    }
}

impl Expr {
    pub fn variable(name: &str) -> Self {
        Self::Load(Place::variable(name))
    }

    /// Leaves out what nobody would write, such as `+ 0`.
    pub fn binary(self, op: &'static str, right: impl Into<Self>) -> Self {
        match (self, op, right.into()) {
            (Self::Int(a), "+", Self::Int(b)) => Self::Int(a + b),
            (Self::Int(a), "-", Self::Int(b)) => Self::Int(a - b),
            (Self::Int(a), "*", Self::Int(b)) => Self::Int(a * b),
            (other, "+" | "-", Self::Int(0)) | (other, "*" | "/", Self::Int(1)) | (Self::Int(0), "+", other) => other,
            (left, op, right) => Self::Binary(op, Box::new(left), Box::new(right)),
        }
    }

    pub fn call(function: &'static str, a: Self, b: Self) -> Self {
        Self::Call(function, Box::new(a), Box::new(b))
    }

    pub fn cast(self, ty: &'static str) -> Self {
        Self::Cast(ty, Box::new(self))
    }

    /// An `int` from zero up to `end`.
    pub fn wrapped(self, end: i32) -> Self {
        self.cast("unsigned").binary("%", Self::Word(end as u32)).cast("int")
    }
}

impl From<i32> for Expr {
    fn from(value: i32) -> Self {
        Self::Int(value)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:literal),*) => {$(
        impl<T: Into<Self>> $name<T> for Expr {
            type Output = Self;

            fn $method(self, right: T) -> Self {
                self.binary($op, right)
            }
        }
    )*};
}

operators!(Add add "+", Sub sub "-", Mul mul "*");

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Word(value) => write!(f, "{value}u"),
            Self::Load(place) => write!(f, "{place}"),
            Self::Binary(op, a, b) => write!(f, "{} {op} {}", Operand(a), Operand(b)),
            Self::Call(function, a, b) => write!(f, "{function}({a}, {b})"),
            Self::Draw(function, place) => write!(f, "{function}({place})"),
            Self::Cast(ty, value) => write!(f, "({ty}) {}", Operand(value)),
            Self::Select(parts) => write!(f, "{} ? {} : {}", Operand(&parts[0]), parts[1], Operand(&parts[2])),
        }
    }
}

struct Operand<'a>(&'a Expr);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if matches!(self.0, Expr::Binary(..) | Expr::Select(_)) { write!(f, "({})", self.0) } else { self.0.fmt(f) }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}", self.name)?;
        self.indices.iter().try_for_each(|index| write!(f, "[{index}]"))
    }
}

impl Display for Stmt {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Declare { storage, ty, name, shape, init } => {
                let storage = ["const ", "", "@shared ", "@exclusive "][*storage as usize];
                let shape: String = shape.iter().map(|length| format!("[{length}]")).collect();
                let init = init.as_ref().map(|init| format!(" = {init}")).unwrap_or_default();
                write!(f, "{storage}{ty} {name}{shape}{init};")
            }
            Self::Pointer { name, offset } => write!(f, "unsigned *{name} = out + {offset};"),
            Self::Store { place, update, value, is_atomic } => {
                f.write_str(if *is_atomic { "@atomic " } else { "" })?;
                match update {
                    Update::Set => write!(f, "{place} = {value};"),
                    Update::Compound(op) => write!(f, "{place} {op}= {value};"),
                    Update::Max => write!(f, "{place} = max({place}, {value});"),
                    Update::AddThrough => write!(f, "addThrough(&{place}, {value});"),
                    Update::AddTo => write!(f, "addTo({place}, {value});"),
                }
            }
            Self::If(condition, then, otherwise) if otherwise.is_empty() => {
                write!(f, "if ({condition}) {}", block(then))
            }
            Self::If(condition, then, otherwise) => {
                write!(f, "if ({condition}) {} else {}", block(then), block(otherwise))
            }
            Self::For(Header { ty, name, start, condition, op, step, attributes }, body) => {
                let update =
                    if *step == Expr::Int(1) { format!("{op}{op}{name}") } else { format!("{name} {op}= {step}") };
                let attributes = if attributes.is_empty() { String::new() } else { format!("; {attributes}") };
                write!(f, "for ({ty} {name} = {start}; {condition}; {update}{attributes}) {}", block(body))
            }
            Self::Break => f.write_str("break;"),
            Self::Continue => f.write_str("continue;"),
            Self::Return => f.write_str("return;"),
            Self::Barrier => f.write_str("@barrier;"),
        }
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let restrict = if self.is_restrict { "@restrict " } else { "" };
        let arrays = ["const unsigned *in", "unsigned *out", "unsigned *twin", "unsigned *sums"];
        let arrays = arrays.map(|array| format!("{restrict}{array}")).join(", ");
        let numbers = "const int n, const int m, const int cut, const unsigned salt";
        writeln!(f, "// n = {}, m = {}, and `out` has {} elements", self.n, self.m, self.out().len())?;
        for launch in &self.launches {
            writeln!(f, "// {launch:?}")?;
        }
        writeln!(f, "@kernel void {}({numbers}, {arrays}) {}", self.name, block(&self.body))
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Display::fmt(self, f)
    }
}

fn block(body: &[Stmt]) -> String {
    let lines: String = body.iter().map(|stmt| format!("\n{stmt}").replace('\n', "\n  ")).collect();
    format!("{{{lines}\n}}")
}
