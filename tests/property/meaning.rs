//! What a generated kernel computes: its loops run in order, as plain C. This shares no code with the compiler.

use std::collections::HashMap;

use crate::model::{Expr, Header, Kernel, Place, Stmt, Storage, Update};

/// `out` and `sums` after a launch.
pub fn results(kernel: &Kernel) -> [Vec<u32>; 2] {
    let mut state = State::default();
    for (name, value) in [("n", kernel.n), ("m", kernel.m)] {
        state.declare(name, Variable { initial: Some(Value::Int(value)), ..Variable::default() });
    }
    for (name, words) in [("in", &kernel.input), ("out", &kernel.out), ("sums", &kernel.sums)] {
        let cells = (0..).zip(words).map(|(at, &word)| (vec![at], Value::Word(word))).collect();
        state.declare(
            name,
            Variable { shape: vec![words.len() as i32], is_unsigned: true, cells, ..Variable::default() },
        );
    }
    state.body(&kernel.body);
    ["out", "sums"].map(|name| {
        let array = &state.variables[name];
        (0..array.shape[0]).map(|at| array.cells[&vec![at]].word()).collect()
    })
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
    lane: Vec<i32>,
}

impl State {
    fn declare(&mut self, name: &str, variable: Variable) {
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
                self.declare(
                    name,
                    Variable { shape: shape.clone(), is_unsigned, is_exclusive, initial, cells: HashMap::new() },
                );
            }
            Stmt::Pointer { name, offset } => _ = self.offsets.insert(name.clone(), *offset),
            Stmt::Store { place, update, value, .. } => self.store(place, *update, value),
            Stmt::If(condition, then, otherwise) => {
                return self.body(if self.holds(condition) { then } else { otherwise });
            }
            Stmt::For(header, body) => return self.run_loop(header, body),
            Stmt::Break => return Flow::Break,
            Stmt::Continue => return Flow::Continue,
            Stmt::Return => return Flow::Return,
            Stmt::Barrier => {}
        }
        Flow::Next
    }

    fn run_loop(&mut self, header: &Header, body: &[Stmt]) -> Flow {
        self.declare(&header.name, Variable { initial: Some(self.value(&header.start)), ..Variable::default() });
        let depth = self.lane.len();
        for iteration in (0..).take_while(|&iteration| iteration < 100_000) {
            if !self.holds(&header.condition) {
                return Flow::Next;
            }
            self.lane.extend(header.attributes.contains("@inner").then_some(iteration));
            let flow = self.body(body);
            self.lane.truncate(depth);
            match flow {
                Flow::Break => return Flow::Next,
                Flow::Return => return flow,
                _ => self.store(&Place::variable(&header.name), Update::Compound(header.op), &header.step),
            }
        }
        panic!("the loop over {} does not end", header.name);
    }

    fn store(&mut self, place: &Place, update: Update, value: &Expr) {
        let value = self.value(value);
        let value = match update {
            Update::Set => value,
            Update::Compound(op) => self.load(place).binary(op, value),
            Update::Max => self.load(place).binary("max", value),
            Update::AddThrough | Update::AddTo => self.load(place).binary("+", value),
        };
        let (name, cell) = self.locate(place);
        let variable = self.variables.get_mut(name).unwrap();
        variable.cells.insert(cell, value.converted(variable.is_unsigned));
    }

    fn load(&self, place: &Place) -> Value {
        let (name, cell) = self.locate(place);
        let variable = &self.variables[name];
        variable.cells.get(&cell).copied().or(variable.initial).unwrap_or_else(|| panic!("{place} has no value"))
    }

    fn locate<'a>(&self, place: &'a Place) -> (&'a str, Vec<i32>) {
        let (name, offset) = self.offsets.get(&place.name).map_or((&*place.name, 0), |&offset| ("out", offset));
        let variable = &self.variables[name];
        let mut cell: Vec<_> = place.indices.iter().map(|index| self.value(index).word() as i32 + offset).collect();
        assert!(cell.iter().zip(&variable.shape).all(|(at, &end)| (0..end).contains(at)), "{place} is out of bounds");
        cell.extend(self.lane.iter().filter(|_| variable.is_exclusive));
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
            "&&" => return truth(a != 0 && b != 0),
            "||" => return truth(a != 0 || b != 0),
            _ => panic!("no operator {op}"),
        };
        if is_unsigned { Self::Word(exact as u32) } else { Self::Int(exact.try_into().unwrap()) }
    }
}
