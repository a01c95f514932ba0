//! Makes a kernel from a seed. It has no race by construction: a [`Scope`] says what the code at each point may read
//! and write, and everything is drawn from that.

mod blocks;
mod loops;
mod statements;

use fastrand::Rng;

use self::blocks::Group;
use crate::model::{Expr, Kernel, Place, Stmt, Storage, Update};

const INPUT_LENGTH: i32 = 200;
const SUMS_LENGTH: i32 = 4;

pub fn kernel(seed: u64) -> Kernel {
    let mut rng = Rng::with_seed(seed);
    let (n, m) = (rng.i32(0..40), rng.i32(1..5));
    let known = vec![(Expr::variable("n"), n), (Expr::variable("m"), m)];
    let mut generator = Generator { rng, names: 0, known, out_length: 1 };
    let body = generator.host_code();
    let Generator { mut rng, out_length, .. } = generator;
    let is_restrict = rng.bool();
    let [input, out, sums] =
        [INPUT_LENGTH, out_length, SUMS_LENGTH].map(|length| (0..length).map(|_| rng.u32(..)).collect());
    Kernel { name: format!("seed{seed}"), is_restrict, n, m, input, out, sums, body }
}

struct Generator {
    rng: Rng,
    names: usize,
    /// Host variables, with the values that they have at this point of the launch.
    known: Vec<(Expr, i32)>,
    /// How much of `out` has been handed to blocks.
    out_length: i32,
}

/// An array, or a part of one that is indexed as if it had this shape.
#[derive(Clone)]
struct Region {
    name: String,
    /// Where it starts in a flat array; `None` if the array itself has the shape.
    start: Option<Expr>,
    shape: Vec<i32>,
}

#[derive(Clone, Default)]
struct Scope {
    /// The numbers of the iterations of the enclosing loops, and other small `int`s that are not negative.
    counters: Vec<Expr>,
    values: Vec<Expr>,
    /// No other iteration writes any of these.
    readable: Vec<Region>,
    /// No other iteration touches these.
    writable: Vec<Place>,
    /// Every iteration does only this to them, atomically.
    atomic: Vec<(Region, Update)>,
    /// Set between the `@outer` and the `@inner` loops.
    group: Option<Group>,
    /// In an inner iteration: its number among all those of the launch, and a bound on that.
    thread: Option<(Expr, i32)>,
    may_break: bool,
    may_continue: bool,
    depth: usize,
}

impl Region {
    fn flat(name: &str, length: i32) -> Self {
        Self { name: name.to_owned(), start: None, shape: vec![length] }
    }

    fn at(&self, indices: Vec<Expr>) -> Place {
        match &self.start {
            Some(start) => Place::element(&self.name, start.clone() + flatten(indices, &self.shape)),
            None => Place { name: self.name.clone(), indices },
        }
    }
}

fn flatten(indices: Vec<Expr>, shape: &[i32]) -> Expr {
    indices.into_iter().zip(shape).fold(Expr::Int(0), |slower, (index, &length)| slower * length + index)
}

impl Generator {
    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// `value`, sometimes in a form that only the launch can work out.
    fn disguised(&mut self, value: i32, percent: u8) -> Expr {
        if !self.chance(percent) {
            return value.into();
        }
        let (variable, known) = self.pick(&self.known.clone());
        if known > value { variable - (known - value) } else { variable + (value - known) }
    }

    /// Declares a scalar at the end of `body`, and gives it.
    fn declare(&mut self, body: &mut Vec<Stmt>, storage: Storage, ty: &'static str, init: Expr) -> Place {
        let name = self.name(if ty == "int" { "k" } else { "v" });
        body.push(Stmt::Declare { storage, ty, name: name.clone(), shape: Vec::new(), init: Some(init) });
        Place::variable(&name)
    }

    fn host_code(&mut self) -> Vec<Stmt> {
        let (mut body, mut scope) = (Vec::new(), Scope::default());
        scope.values = vec![Expr::variable("n"), Expr::variable("m")];
        for _ in 0..self.pick(&[1, 1, 2, 3]) {
            if self.chance(50) {
                let (value, change) = (self.rng.i32(0..9), self.rng.i32(0..3));
                let init = self.disguised(value, 70);
                let place = self.declare(
                    &mut body,
                    if change == 0 { Storage::Constant } else { Storage::Private },
                    "int",
                    init,
                );
                self.known.push((Expr::Load(place.clone()), value + change));
                scope.values.push(Expr::Load(place.clone()));
                let update = Update::Compound("+");
                body.extend((change > 0).then(|| Stmt::Store {
                    place,
                    update,
                    value: change.into(),
                    is_atomic: false,
                }));
            }
            let condition = Expr::variable("n").binary(">", self.rng.i32(0..40));
            match self.rng.u8(..10) {
                0 => body.push(Stmt::If(condition, self.block(&scope), self.block(&scope))),
                1 => {
                    let (mut inner, count) = (scope.clone(), self.disguised(2, 50));
                    let header = self.counting_loop(count, 2, String::new(), &mut inner);
                    body.push(Stmt::For(header, self.block(&inner)));
                }
                2 if self.out_length > 1 => {
                    body.push(Stmt::If(condition, vec![Stmt::Return], Vec::new()));
                    body.extend(self.block(&scope));
                }
                _ => body.extend(self.block(&scope)),
            }
        }
        body
    }
}
