//! Makes a kernel from a seed. It has no race by construction: a [`Scope`] says what the code at each point may read
//! and write, and everything is drawn from that.

mod loops;
mod statements;
mod sub_kernels;

use fastrand::Rng;

use self::sub_kernels::Group;
use crate::model::{Expr, Kernel, Launch, Place, Stmt, Storage, TWIN_OFFSET, Update};
use crate::walk::for_each_place;

const INPUT_LENGTH: i32 = 200;
const SUMS_LENGTH: i32 = 4;

pub fn kernel(seed: u64) -> Kernel {
    let mut rng = Rng::with_seed(seed);
    let n = rng.i32(0..40);
    let m = rng.i32(1..5);
    let known = vec![(Expr::variable("n"), n), (Expr::variable("m"), m)];
    let has_effects = rng.bool();
    let mut generator = Generator { rng, names: 0, known, out_length: 1, has_effects };
    let mut body = generator.host_code();

    let is_restrict = generator.chance(40);
    if !is_restrict && generator.chance(70) {
        generator.access_some_of_out_through_twin(&mut body);
    }
    Kernel {
        name: format!("seed{seed}"),
        is_restrict,
        n,
        m,
        launches: generator.launches(!is_restrict),
        input: generator.words(INPUT_LENGTH),
        twin: generator.words(TWIN_OFFSET + generator.out_length),
        sums: generator.words(SUMS_LENGTH),
        body,
    }
}

struct Generator {
    rng: Rng,
    names: usize,
    /// Host variables, with the values that they have at this point of the launch.
    known: Vec<(Expr, i32)>,
    /// How much of `out` has been handed to sub-kernels.
    out_length: i32,
    /// Whether expressions may have side effects. Some kernels go without, since effects turn optimisations off.
    has_effects: bool,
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

    fn words(&mut self, length: i32) -> Vec<u32> {
        (0..length).map(|_| self.rng.u32(..)).collect()
    }

    /// The second launch has the same grids as the first, which lets the runtime skip the host code. The third has not.
    fn launches(&mut self, may_overlap: bool) -> Vec<Launch> {
        vec![
            Launch { cut: 0, salt: self.rng.u32(..), overlaps: false },
            Launch { cut: 0, salt: self.rng.u32(..), overlaps: may_overlap },
            Launch { cut: self.rng.i32(1..3), salt: self.rng.u32(..), overlaps: may_overlap },
        ]
    }

    /// Where the two overlap this changes no address, and where they do not it can only remove conflicts.
    fn access_some_of_out_through_twin(&mut self, body: &mut Vec<Stmt>) {
        for_each_place(body, &mut |place| {
            if place.name == "out" && self.chance(50) {
                *place = Place::element("twin", place.indices[0].clone() + TWIN_OFFSET);
            }
        });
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
        let mut body = Vec::new();
        let mut scope = Scope { values: ["n", "m", "salt"].map(Expr::variable).into(), ..Scope::default() };
        for _ in 0..self.pick(&[1, 1, 2, 3]) {
            if self.chance(50) {
                self.host_variable(&mut scope, &mut body);
            }
            let condition = if self.chance(50) {
                Expr::variable("n").binary(">", self.rng.i32(0..40))
            } else {
                Expr::variable("cut").binary(">", self.rng.i32(0..2))
            };
            match self.rng.u8(..10) {
                0 => body.push(Stmt::If(condition, self.sub_kernel(&scope), self.sub_kernel(&scope))),
                1 => {
                    let mut inner = scope.clone();
                    let count = self.disguised(2, 50);
                    let count = self.perhaps_cut(count);
                    let header = self.counting_loop(count, 2, String::new(), &mut inner);
                    body.push(Stmt::For(header, self.sub_kernel(&inner)));
                }
                2 if self.out_length > 1 => {
                    body.push(Stmt::If(condition, vec![Stmt::Return], Vec::new()));
                    body.extend(self.sub_kernel(&scope));
                }
                _ => body.extend(self.sub_kernel(&scope)),
            }
        }
        body
    }

    /// Declares an `int` whose value is known, and sometimes changes it at once.
    fn host_variable(&mut self, scope: &mut Scope, body: &mut Vec<Stmt>) {
        let value = self.rng.i32(0..9);
        let change = self.rng.i32(0..3);
        let storage = if change == 0 { Storage::Constant } else { Storage::Private };
        let init = self.disguised(value, 70);
        let place = self.declare(body, storage, "int", init);
        self.known.push((Expr::Load(place.clone()), value + change));
        scope.values.push(Expr::Load(place.clone()));
        if change > 0 {
            body.push(Stmt::Store { place, update: Update::Compound("+"), value: change.into(), is_atomic: false });
        }
    }

    /// A loop's count, sometimes lessened by an argument that changes from launch to launch.
    fn perhaps_cut(&mut self, count: Expr) -> Expr {
        if self.chance(40) { Expr::call("max", count - Expr::variable("cut"), 0.into()) } else { count }
    }
}
