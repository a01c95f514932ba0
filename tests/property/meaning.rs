//! What a generated kernel computes: its loops run in order, as plain C. This shares no code with the compiler.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use crate::model::{Expr, Header, Kernel, Place, Stmt, Storage, Update};
use crate::rivals::{Moment, Rivals};

/// What a launch comes to.
pub struct Outcome {
    /// `out` and `sums`.
    pub results: [Vec<u32>; 2],
    pub races: bool,
    pub strays: bool,
    pub reads_unwritten: bool,
}

/// The results of a kernel that has no fault.
pub fn results(kernel: &Kernel) -> [Vec<u32>; 2] {
    let Outcome { results, races, strays, reads_unwritten } = outcome(kernel, true, 0);
    assert!(!races && !strays && !reads_unwritten, "the generator has made a faulty kernel:\n{kernel}");
    results
}

/// What nothing has written reads as `garbage`.
pub fn outcome(kernel: &Kernel, adds_barriers: bool, garbage: u32) -> Outcome {
    let mut state = State { garbage, ..State::default() };
    state.rivals.get_mut().lacks_barriers = !adds_barriers;
    for (name, value) in [("n", kernel.n), ("m", kernel.m)] {
        state.declare(name, Variable { initial: Some(Value::Int(value)), ..Variable::default() });
    }
    for (name, words) in [("in", &kernel.input), ("out", &kernel.out), ("sums", &kernel.sums)] {
        let cells = (0..).zip(words).map(|(at, &word)| (vec![at], Value::Word(word))).collect();
        state.declare(
            name,
            Variable {
                shape: vec![words.len() as i32],
                is_unsigned: true,
                is_visible: true,
                cells,
                ..Variable::default()
            },
        );
    }
    state.body(&kernel.body);
    let results = ["out", "sums"].map(|name| {
        let array = &state.variables[name];
        (0..array.shape[0]).map(|at| array.cells[&vec![at]].word()).collect()
    });
    let races = state.rivals.get_mut().has_race;
    Outcome { results, races, strays: state.strays.get(), reads_unwritten: state.reads_unwritten.get() }
}

#[derive(Clone, Copy)]
enum Value {
    Int(i32),
    Word(u32),
}

#[derive(Default)]
struct Variable {
    shape: Vec<i32>,
    is_unsigned: bool,
    is_exclusive: bool,
    /// Whether other iterations can reach it.
    is_visible: bool,
    initial: Option<Value>,
    /// By indices, and for an `@exclusive` then by the iteration of each `@inner` loop.
    cells: HashMap<Vec<i32>, Value>,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
    Return,
}

/// Names are unique within a kernel, so there are no scopes.
#[derive(Default)]
struct State {
    variables: HashMap<String, Variable>,
    /// Where each pointer points within `out`.
    offsets: HashMap<String, i32>,
    now: Moment,
    is_in_block: bool,
    garbage: u32,
    rivals: RefCell<Rivals>,
    strays: Cell<bool>,
    reads_unwritten: Cell<bool>,
}

impl State {
    fn declare(&mut self, name: &str, variable: Variable) {
        if variable.is_visible {
            self.rivals.get_mut().forget(name);
        }
        self.variables.insert(name.to_owned(), variable);
    }

    fn body(&mut self, body: &[Stmt]) -> Flow {
        body.iter().map(|stmt| self.statement(stmt)).find(|flow| *flow != Flow::Next).unwrap_or(Flow::Next)
    }

    fn statement(&mut self, stmt: &Stmt) -> Flow {
        match stmt {
            Stmt::Declare { storage, ty, name, shape, init } => {
                let (is_unsigned, is_exclusive) = (*ty == "unsigned", *storage == Storage::Exclusive);
                let initial = init.as_ref().map(|init| self.value(init).converted(is_unsigned));
                let (shape, is_visible, cells) = (shape.clone(), *storage == Storage::Shared, HashMap::new());
                self.declare(name, Variable { shape, is_unsigned, is_exclusive, is_visible, initial, cells });
            }
            Stmt::Pointer { name, offset } => _ = self.offsets.insert(name.clone(), *offset),
            Stmt::Store { place, update, value, is_atomic } => self.store(place, *update, value, *is_atomic),
            Stmt::If(condition, then, otherwise) => {
                return self.body(if self.holds(condition) { then } else { otherwise });
            }
            Stmt::For(header, body) if header.attributes.contains("@outer") && !self.is_in_block => {
                (self.now.launch, self.is_in_block) = (self.now.launch + 1, true);
                self.run_loop(header, body);
                self.is_in_block = false;
            }
            Stmt::For(header, body) => return self.run_loop(header, body),
            Stmt::Break => return Flow::Break,
            Stmt::Continue => return Flow::Continue,
            Stmt::Return => return Flow::Return,
            Stmt::Barrier => self.now.barriers += 1,
        }
        Flow::Next
    }

    fn run_loop(&mut self, header: &Header, body: &[Stmt]) -> Flow {
        self.declare(&header.name, Variable { initial: Some(self.value(&header.start)), ..Variable::default() });
        let (depth, is_inner) = (self.now.lane.len(), header.attributes.contains("@inner"));
        self.now.nest += usize::from(is_inner && depth == 0);
        for iteration in (0..).take_while(|&iteration| iteration < 100_000) {
            if !self.holds(&header.condition) {
                return Flow::Next;
            }
            self.now.group += usize::from(header.attributes.contains("@outer"));
            self.now.lane.extend(is_inner.then_some(iteration));
            let flow = self.body(body);
            self.now.lane.truncate(depth);
            match flow {
                Flow::Break => return Flow::Next,
                Flow::Return => return flow,
                _ => self.store(&Place::variable(&header.name), Update::Compound(header.op), &header.step, false),
            }
        }
        panic!("the loop over {} does not end", header.name);
    }

    fn store(&mut self, place: &Place, update: Update, value: &Expr, is_atomic: bool) {
        let value = self.value(value);
        self.now.is_atomic = is_atomic;
        let value = match update {
            Update::Set => value,
            Update::Compound(op) => self.load(place).binary(op, value),
            Update::Max => self.load(place).binary("max", value),
            Update::AddThrough | Update::AddTo => self.load(place).binary("+", value),
        };
        let (name, cell) = self.locate(place);
        let variable = self.variables.get_mut(name).unwrap();
        let old = variable.cells.insert(cell.clone(), value.converted(variable.is_unsigned));
        if variable.is_visible {
            self.rivals.get_mut().write(name, &cell, &self.now, old.is_none_or(|old| old.word() != value.word()));
        }
        self.now.is_atomic = false;
    }

    fn load(&self, place: &Place) -> Value {
        let (name, cell) = self.locate(place);
        let variable = &self.variables[name];
        if variable.is_visible {
            self.rivals.borrow_mut().read(name, &cell, &self.now);
        }
        variable.cells.get(&cell).copied().or(variable.initial).unwrap_or_else(|| {
            self.reads_unwritten.set(true);
            Value::Word(self.garbage)
        })
    }

    fn locate<'a>(&self, place: &'a Place) -> (&'a str, Vec<i32>) {
        let (name, offset) = self.offsets.get(&place.name).map_or((&*place.name, 0), |&offset| ("out", offset));
        let variable = &self.variables[name];
        let mut cell: Vec<_> = place.indices.iter().map(|index| self.value(index).word() as i32 + offset).collect();
        if cell.iter().zip(&variable.shape).any(|(at, &end)| !(0..end).contains(at)) {
            self.strays.set(true);
        }
        cell.extend(self.now.lane.iter().filter(|_| variable.is_exclusive));
        (name, cell)
    }

    fn holds(&self, condition: &Expr) -> bool {
        self.value(condition).word() != 0
    }

    fn value(&self, expr: &Expr) -> Value {
        match expr {
            Expr::Int(value) => Value::Int(*value),
            Expr::Word(value) => Value::Word(*value),
            Expr::Load(place) => self.load(place),
            Expr::Call("mix", a, b) => {
                let [a, b] = [a, b].map(|argument| self.value(argument).word());
                Value::Word(a.wrapping_mul(31).wrapping_add(b ^ b >> 3))
            }
            Expr::Binary("&&", a, b) => Value::Int((self.holds(a) && self.holds(b)).into()),
            Expr::Binary("||", a, b) => Value::Int((self.holds(a) || self.holds(b)).into()),
            Expr::Binary(op, a, b) | Expr::Call(op, a, b) => self.value(a).binary(op, self.value(b)),
            Expr::Cast(ty, value) => self.value(value).converted(*ty == "unsigned"),
            Expr::Select(parts) => self.value(&parts[if self.holds(&parts[0]) { 1 } else { 2 }]),
        }
    }
}

impl Value {
    fn word(self) -> u32 {
        match self {
            Self::Int(value) => value as u32,
            Self::Word(value) => value,
        }
    }

    fn converted(self, to_unsigned: bool) -> Self {
        if to_unsigned { Self::Word(self.word()) } else { Self::Int(self.word() as i32) }
    }

    fn binary(self, op: &str, other: Self) -> Self {
        let (a, b, is_unsigned) = match (self, other) {
            (Self::Int(a), Self::Int(b)) => (i128::from(a), i128::from(b), false),
            _ => (self.word().into(), other.word().into(), true),
        };
        let truth = |holds: bool| Self::Int(holds.into());
        let exact = match op {
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            "/" => a / b,
            "%" => a % b,
            "^" => a ^ b,
            "min" => a.min(b),
            "max" => a.max(b),
            "<" => return truth(a < b),
            "<=" => return truth(a <= b),
            ">" => return truth(a > b),
            ">=" => return truth(a >= b),
            "==" => return truth(a == b),
            "!=" => return truth(a != b),
            _ => panic!("no operator {op}"),
        };
        if is_unsigned { Self::Word(exact as u32) } else { Self::Int(exact.try_into().unwrap()) }
    }
}
