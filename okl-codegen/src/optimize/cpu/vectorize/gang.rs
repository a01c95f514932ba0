//! A *gang* is the lanes that run together. They fill one or more vectors, which are its *parts*.
//!
//! This file has the state of the code generator, and its means of writing vector code. Vectors have types that only
//! the C++ compiler knows, and most operations on them are calls of the library in `emit/dialect/simd`.

use std::mem;

use okl_ir::Scalar;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Callee, Expr, ExprKind, Program, Stmt, Type, TypeKind, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::control::{Region, Target};
use super::cost::Cost;
use super::locals::{Guess, Object};
use super::padding::PaddedRows;
use super::value::{Attempt, Linear, Memory, Number, Obstacle, Vectors};
use super::{SIMD_NAMESPACE, Settings};

/// What earlier attempts at a loop have found out. An attempt hopes for the best of whatever is not listed here. If that
/// proves wrong, it adds to this and its code is thrown away.
#[derive(Default)]
pub struct Findings {
    /// The numbers in locals that lose the shape of their first value, by object and fields.
    pub shapes: FxHashMap<(usize, Vec<usize>), Guess>,
    /// The targets of jumps that only some lanes take, by the order in which they are met.
    pub divergent_targets: FxHashSet<usize>,
    /// Whether any vector has elements of 64 bits.
    pub is_wide: bool,
}

pub struct Gang<'a> {
    pub program: &'a mut Program,
    pub findings: &'a mut Findings,
    /// Whether the code so far rests on a hope that has proved wrong.
    pub is_stale: bool,
    pub settings: Settings,
    pub padded_rows: &'a PaddedRows,
    /// The lanes of one vector.
    pub width: u64,
    /// The lanes of the gang. They may not fill its last part.
    pub lanes: u64,
    /// The type of the elements of a mask.
    pub mask_scalar: Scalar,
    /// The statements of the current block.
    pub code: Vec<Stmt>,
    /// The statement of the source that is being translated.
    pub span: Span,
    pub objects: Vec<Object>,
    /// The object that each local of the source now stands for.
    pub bindings: FxHashMap<VarId, usize>,
    /// The locals of the source that are assigned after their declarations.
    pub assigned: FxHashSet<VarId>,
    /// The variables of the generated code that are not constants.
    pub mutable: FxHashSet<VarId>,
    /// The places that every lane of the gang has loaded from on its way here, so that idle lanes may do so again.
    pub loaded: Vec<Memory>,
    /// The open regions and targets, outermost first.
    pub regions: Vec<Region>,
    pub targets: Vec<Target>,
    pub regions_opened: usize,
    pub targets_opened: usize,
    /// The arrays of which all lanes read one element, and those of which all write one.
    pub read_together: FxHashSet<VarId>,
    pub written_together: FxHashMap<VarId, Span>,
    /// Whether the code since the last test for an active lane would do harm if none were.
    pub needs_active_lane: bool,
    /// The arrays that are loaded from in order, with the places.
    pub runs_loaded: Vec<(Option<VarId>, Expr)>,
    /// The vectors of offsets that gathers and scatters have used so far.
    pub offsets_taken_apart: Vec<Expr>,
    pub calls_math: bool,
    pub cost: Cost,
}

impl<'a> Gang<'a> {
    pub fn new(
        program: &'a mut Program,
        findings: &'a mut Findings,
        settings: Settings,
        padded_rows: &'a PaddedRows,
        width: u64,
        lanes: u64,
    ) -> Self {
        let mask_scalar = if findings.is_wide { Scalar::I64 } else { Scalar::I32 };
        Self {
            program,
            findings,
            is_stale: false,
            settings,
            padded_rows,
            width,
            lanes,
            mask_scalar,
            code: Vec::new(),
            span: Span::default(),
            objects: Vec::new(),
            bindings: FxHashMap::default(),
            assigned: FxHashSet::default(),
            mutable: FxHashSet::default(),
            loaded: Vec::new(),
            regions: vec![Region::default()],
            targets: Vec::new(),
            regions_opened: 0,
            targets_opened: 0,
            read_together: FxHashSet::default(),
            written_together: FxHashMap::default(),
            needs_active_lane: false,
            runs_loaded: Vec::new(),
            offsets_taken_apart: Vec::new(),
            calls_math: false,
            cost: Cost::new(lanes.div_ceil(width)),
        }
    }

    pub fn refuse<T>(&self, reason: &'static str) -> Attempt<T> {
        Err(Obstacle { span: self.span, reason })
    }

    pub fn parts(&self) -> usize {
        self.lanes.div_ceil(self.width) as usize
    }

    /// How many lanes of the gang lie in this part.
    pub fn lanes_in(&self, part: usize) -> u64 {
        self.width.min(self.lanes - self.first_lane(part))
    }

    pub fn first_lane(&self, part: usize) -> u64 {
        part as u64 * self.width
    }

    pub fn emit(&mut self, effect: Expr) {
        self.code.push(effect.at(Span::default()).into_stmt());
        if let Some(stmt) = self.code.last_mut() {
            stmt.span = self.span;
        }
    }

    /// Gives the statements that `generate` makes, in place of adding them to the current block.
    pub fn capture<T>(&mut self, generate: impl FnOnce(&mut Self) -> Attempt<T>) -> Attempt<(Vec<Stmt>, T)> {
        let outer = mem::take(&mut self.code);
        let loaded = self.loaded.len();
        let result = generate(self);
        self.loaded.truncate(loaded);
        let inner = mem::replace(&mut self.code, outer);
        Ok((inner, result?))
    }

    /// Declares a variable, and gives a use of it.
    pub fn variable(&mut self, name: &str, ty: Type, init: Option<Expr>) -> Expr {
        let is_mutable = !ty.is_const();
        let variable = self.program.local(name, ty, Span::default());
        if is_mutable {
            self.mutable.insert(variable);
        }
        self.code.push(Stmt::declare(variable, init, Span::default()));
        self.program.use_of(variable)
    }

    /// `value` as a leaf that never changes.
    pub fn constant(&mut self, name: &str, value: Expr) -> Expr {
        let is_fixed = |variable: VarId| self.program[variable].ty.is_const();
        if value.literal().is_some() || value.variable().is_some_and(is_fixed) {
            return value;
        }
        self.variable(name, value.ty.unqualified().constant(), Some(value))
    }

    /// `number` in a form that is cheap to repeat, and that later code cannot change.
    pub fn save(&mut self, name: &str, number: Number) -> Number {
        match number {
            Number::Uniform(value) => Number::Uniform(self.constant(name, value)),
            Number::Linear(Linear { scalar, first, stride }) => {
                let first = self.constant(name, first);
                let stride = self.constant("stride", stride);
                Number::Linear(Linear { scalar, first, stride })
            }
            Number::Varying(vectors) => Number::Varying(self.save_vectors(name, vectors)),
        }
    }

    pub fn save_vectors(&mut self, name: &str, vectors: Vectors) -> Vectors {
        let parts = vectors.parts.into_iter().map(|part| self.constant(name, part)).collect();
        Vectors { parts, ..vectors }
    }

    /// The type in which a vector holds numbers of this type.
    pub fn element(&self, scalar: Scalar) -> Scalar {
        if scalar == Scalar::Bool { self.mask_scalar } else { scalar.promoted() }
    }

    pub fn vector_type(&mut self, scalar: Scalar) -> Type {
        TypeKind::Foreign(self.vector_name(scalar).into()).into()
    }

    pub fn vector_name(&mut self, scalar: Scalar) -> String {
        let element = self.element(scalar);
        if element.size() == 8 && !self.findings.is_wide {
            self.findings.is_wide = true;
            self.is_stale = true;
        }
        format!("okl_{}{}", element.one_word(), self.width)
    }

    /// A call of a function of the library that must be told the type of the vector that it gives.
    pub fn make(&mut self, function: &str, scalar: Scalar, arguments: Vec<Expr>) -> Expr {
        let name = format!("{function}<{}>", self.vector_name(scalar));
        library_call(&name, self.vector_type(scalar), arguments)
    }

    /// Vectors of this type, with each part made from its number.
    pub fn each_part(&mut self, scalar: Scalar, mut make: impl FnMut(&mut Self, usize) -> Expr) -> Vectors {
        Vectors::new(scalar, (0..self.parts()).map(|part| make(self, part)).collect())
    }

    /// `number` with a value for each lane.
    pub fn vectors(&mut self, number: Number) -> Vectors {
        let scalar = number.scalar();
        let is_likely_run = number.is_likely_run();
        let vectors = match number {
            Number::Varying(vectors) => return vectors,
            Number::Uniform(value) => {
                let value = if self.parts() > 1 { self.constant("uniform", value) } else { value };
                let value = if scalar == Scalar::Bool { value.unary(UnaryOp::Minus) } else { value };
                self.each_part(scalar, |gang, _| gang.make("splat", scalar, vec![value.clone()]))
            }
            Number::Linear(linear) => {
                self.cost.charge(0.0, 2.0);
                self.each_part(scalar, |gang, part| {
                    let start = gang.linear_at(&linear, Expr::int(gang.first_lane(part).into()));
                    gang.make("ramp", scalar, vec![start, linear.stride.clone()])
                })
            }
        };
        Vectors { is_likely_run, ..vectors }
    }

    /// The value of `linear` in a lane, in 64 bits.
    pub fn linear_at(&self, linear: &Linear, lane: Expr) -> Expr {
        let distance = self.scalar_binary(BinaryOp::Mul, lane.cast(linear.stride.ty.clone()), linear.stride.clone());
        self.scalar_binary(BinaryOp::Add, linear.first.clone(), distance)
    }

    /// An operator on two uniform numbers, with the integer arithmetic on literals done.
    pub fn scalar_binary(&self, op: BinaryOp, left: Expr, right: Expr) -> Expr {
        let has_one_type = left.ty.kind == right.ty.kind && left.ty.scalar().is_some_and(|ty| ty >= Scalar::I32);
        match (op, left.integer(), right.integer()) {
            (_, Some(_), Some(_)) => self.program.folded_integer(left.binary(op, right)),
            (BinaryOp::Add | BinaryOp::Sub, _, Some(0)) | (BinaryOp::Mul, _, Some(1)) if has_one_type => left,
            (BinaryOp::Add, Some(0), _) | (BinaryOp::Mul, Some(1), _) if has_one_type => right,
            (BinaryOp::Mul, Some(0), _) if has_one_type => left,
            _ => left.binary(op, right),
        }
    }
}

pub fn library_call(function: &str, ty: Type, arguments: Vec<Expr>) -> Expr {
    let callee = Callee::Foreign(format!("{SIMD_NAMESPACE}{function}").into());
    Expr::new(ExprKind::Call(callee, arguments), ty, Span::default())
}

/// An operator of C on two vectors, which gives one of the type of the first.
pub fn vector_binary(op: BinaryOp, left: Expr, right: Expr) -> Expr {
    let ty = left.ty.unqualified();
    Expr::new(ExprKind::Binary(op, Box::new(left), Box::new(right)), ty, Span::default())
}

pub fn vector_unary(op: UnaryOp, operand: Expr) -> Expr {
    let ty = operand.ty.unqualified();
    Expr::new(ExprKind::Unary(op, Box::new(operand)), ty, Span::default())
}

pub fn vector_select(mask: Expr, then: Expr, otherwise: Expr) -> Expr {
    library_call("select", then.ty.unqualified(), vec![mask, then, otherwise])
}

/// One lane of a vector whose elements have the type `element`.
pub fn vector_lane(vector: Expr, lane: Expr, element: Scalar) -> Expr {
    Expr::new(ExprKind::Index(Box::new(vector), Box::new(lane)), element.into(), Span::default())
}
