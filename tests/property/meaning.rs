//! What a generated kernel computes: its loops run in order, as plain C. Operands and arguments are evaluated from left
//! to right, and an assignment's value before its place. This shares no code with the compiler.

use std::collections::HashMap;

use crate::helpers::{combined, drawn};
use crate::model::{Expr, Header, Kernel, Launch, Place, Results, Stmt, Storage, TWIN_OFFSET, Update};
use crate::races::{Moment, RaceDetector};

/// What a launch comes to.
pub struct Outcome {
    pub results: Results,
    pub races: bool,
    pub strays: bool,
    pub reads_unwritten: bool,
}

impl Outcome {
    fn is_faultless(&self) -> bool {
        !self.races && !self.strays && !self.reads_unwritten
    }
}

/// The results of each launch of a kernel that has no fault.
pub fn results(kernel: &Kernel) -> Vec<Results> {
    let mut results = Vec::new();
    for &launch in &kernel.launches {
        let outcome = outcome(kernel, launch, true, 0);
        assert!(outcome.is_faultless(), "the generator has made a faulty kernel:\n{kernel}");
        results.push(outcome.results);
    }
    results
}

pub fn is_faultless(kernel: &Kernel) -> bool {
    kernel.launches.iter().all(|&launch| outcome(kernel, launch, true, 0).is_faultless())
}

/// What nothing has written reads as `garbage`.
pub fn outcome(kernel: &Kernel, launch: Launch, adds_barriers: bool, garbage: u32) -> Outcome {
    let mut state = State { garbage, ..State::default() };
    state.detector.lacks_barriers = !adds_barriers;
    state.declare_number("n", Value::Int(kernel.n));
    state.declare_number("m", Value::Int(kernel.m));
    state.declare_number("cut", Value::Int(launch.cut));
    state.declare_number("salt", Value::Word(launch.salt));
    state.declare_array("in", &kernel.input);
    state.declare_array("twin", &kernel.twin);
    state.declare_array("sums", &kernel.sums);
    if launch.overlaps {
        state.pointers.insert("out".into(), ("twin", TWIN_OFFSET));
    } else {
        state.declare_array("out", kernel.out());
    }

    state.body(&kernel.body);

    let twin = state.contents("twin");
    let out = if launch.overlaps { twin[TWIN_OFFSET as usize..].to_vec() } else { state.contents("out") };
    Outcome {
        results: [out, twin, state.contents("sums")],
        races: state.detector.has_race,
        strays: state.strays,
        reads_unwritten: state.reads_unwritten,
    }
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

/// A variable's name, and the key of one of its cells.
type Address<'a> = (&'a str, Vec<i32>);

/// Names are unique within a kernel, so there are no scopes.
#[derive(Default)]
struct State {
    variables: HashMap<String, Variable>,
    /// The array that each pointer points into, and where.
    pointers: HashMap<String, (&'static str, i32)>,
    now: Moment,
    is_in_sub_kernel: bool,
    garbage: u32,
    detector: RaceDetector,
    strays: bool,
    reads_unwritten: bool,
}

impl State {
    fn declare(&mut self, name: &str, variable: Variable) {
        if variable.is_visible {
            self.detector.forget(name);
        }
        self.variables.insert(name.to_owned(), variable);
    }

    fn declare_number(&mut self, name: &str, value: Value) {
        self.declare(name, Variable { initial: Some(value), ..Variable::default() });
    }

    fn declare_array(&mut self, name: &str, words: &[u32]) {
        let cells = (0..).zip(words).map(|(at, &word)| (vec![at], Value::Word(word))).collect();
        let shape = vec![words.len() as i32];
        self.declare(name, Variable { shape, is_unsigned: true, is_visible: true, cells, ..Variable::default() });
    }

    fn contents(&self, name: &str) -> Vec<u32> {
        let array = &self.variables[name];
        (0..array.shape[0]).map(|at| array.cells[&vec![at]].word()).collect()
    }

    fn body(&mut self, body: &[Stmt]) -> Flow {
        for stmt in body {
            let flow = self.statement(stmt);
            if flow != Flow::Next {
                return flow;
            }
        }
        Flow::Next
    }

    fn statement(&mut self, stmt: &Stmt) -> Flow {
        match stmt {
            Stmt::Declare { storage, ty, name, shape, init } => {
                let is_unsigned = *ty == "unsigned";
                let variable = Variable {
                    shape: shape.clone(),
                    is_unsigned,
                    is_exclusive: *storage == Storage::Exclusive,
                    is_visible: *storage == Storage::Shared,
                    initial: init.as_ref().map(|init| self.value(init).converted(is_unsigned)),
                    cells: HashMap::new(),
                };
                self.declare(name, variable);
            }
            Stmt::Pointer { name, offset } => {
                let (array, start) = self.pointers.get("out").copied().unwrap_or(("out", 0));
                self.pointers.insert(name.clone(), (array, start + offset));
            }
            Stmt::Store { place, update, value, is_atomic } => self.assign(place, *update, value, *is_atomic),
            Stmt::If(condition, then, otherwise) => {
                let arm = if self.holds(condition) { then } else { otherwise };
                return self.body(arm);
            }
            Stmt::For(header, body) if header.attributes.contains("@outer") && !self.is_in_sub_kernel => {
                self.now.launch += 1;
                self.is_in_sub_kernel = true;
                self.run_loop(header, body);
                self.is_in_sub_kernel = false;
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
        let start = self.value(&header.start);
        self.declare_number(&header.name, start);
        let depth = self.now.lane.len();
        let is_inner = header.attributes.contains("@inner");
        if is_inner && depth == 0 {
            self.now.nest += 1;
        }
        for iteration in 0..100_000 {
            if !self.holds(&header.condition) {
                return Flow::Next;
            }
            if header.attributes.contains("@outer") {
                self.now.group += 1;
            }
            if is_inner {
                self.now.lane.push(iteration);
            }
            let flow = self.body(body);
            self.now.lane.truncate(depth);
            match flow {
                Flow::Break => return Flow::Next,
                Flow::Return => return flow,
                _ => self.assign(&Place::variable(&header.name), Update::Compound(header.op), &header.step, false),
            }
        }
        panic!("the loop over {} does not end", header.name);
    }

    fn assign(&mut self, place: &Place, update: Update, value: &Expr, is_atomic: bool) {
        // In a call, the place is the first argument.
        let (address, value) = if matches!(update, Update::AddThrough | Update::AddTo) {
            (self.locate(place), self.value(value))
        } else {
            let value = self.value(value);
            (self.locate(place), value)
        };
        self.now.is_atomic = is_atomic;
        let value = match update {
            Update::Set => value,
            Update::Compound(op) => self.load(&address).binary(op, value),
            Update::Max => self.load(&address).binary("max", value),
            Update::AddThrough | Update::AddTo => self.load(&address).binary("+", value),
        };
        self.store(&address, value);
        self.now.is_atomic = false;
    }

    fn store(&mut self, (name, cell): &Address, value: Value) {
        let variable = self.variables.get_mut(*name).unwrap();
        let old = variable.cells.insert(cell.clone(), value.converted(variable.is_unsigned));
        if variable.is_visible {
            let changes_value = old.is_none_or(|old| old.word() != value.word());
            self.detector.write(name, cell, &self.now, changes_value);
        }
    }

    fn load(&mut self, (name, cell): &Address) -> Value {
        let variable = &self.variables[*name];
        if variable.is_visible {
            self.detector.read(name, cell, &self.now);
        }
        let value = variable.cells.get(cell).copied().or(variable.initial);
        self.reads_unwritten |= value.is_none();
        value.unwrap_or(Value::Word(self.garbage))
    }

    fn locate<'a>(&mut self, place: &'a Place) -> Address<'a> {
        let (name, offset) = self.pointers.get(&place.name).copied().unwrap_or((&place.name, 0));
        let mut cell: Vec<_> = place.indices.iter().map(|index| self.value(index).word() as i32 + offset).collect();
        let variable = &self.variables[name];
        self.strays |= cell.iter().zip(&variable.shape).any(|(at, &end)| !(0..end).contains(at));
        if variable.is_exclusive {
            cell.extend(&self.now.lane);
        }
        (name, cell)
    }

    fn holds(&mut self, condition: &Expr) -> bool {
        self.value(condition).word() != 0
    }

    fn value(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Int(value) => Value::Int(*value),
            Expr::Word(value) => Value::Word(*value),
            Expr::Load(place) => {
                let address = self.locate(place);
                self.load(&address)
            }
            Expr::Draw(_, place) => {
                let address = self.locate(place);
                let next = Value::Word(drawn(self.load(&address).word()));
                self.store(&address, next);
                next
            }
            Expr::Binary("&&", a, b) => Value::Int((self.holds(a) && self.holds(b)).into()),
            Expr::Binary("||", a, b) => Value::Int((self.holds(a) || self.holds(b)).into()),
            Expr::Binary(op, a, b) | Expr::Call(op @ ("min" | "max"), a, b) => self.value(a).binary(op, self.value(b)),
            Expr::Call(function, a, b) => Value::Word(combined(function, self.value(a).word(), self.value(b).word())),
            Expr::Cast(ty, value) => self.value(value).converted(*ty == "unsigned"),
            Expr::Select(parts) => {
                let [condition, then, otherwise] = &**parts;
                let chosen = if self.holds(condition) { then } else { otherwise };
                self.value(chosen)
            }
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
