//! Shrinks a kernel that fails, with proptest.
//!
//! Each try costs a compile, so this makes few and large changes to the kernel itself, rather than many small ones to
//! the random choices that led to it. A change that would give the kernel a race or a stray access is never tried.

use std::collections::HashSet;

use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, TestCaseError, TestError, TestRunner};

use crate::model::{Expr, Kernel, Stmt};
use crate::walk::for_each_body;
use crate::{generate, meaning};

/// The smallest form of `kernel` that was found to fail `test`, with the reason that the test gave.
pub fn shrink(kernel: Kernel, test: impl Fn(&Kernel) -> Result<(), String>) -> (String, Kernel) {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    // `PROPTEST_MAX_SHRINK_ITERS` may set another limit.
    config.max_shrink_iters = config.max_shrink_iters().min(400);
    let outcome = TestRunner::new(config)
        .run_one(Shrinker::new(kernel.clone()), |kernel| test(&kernel).map_err(TestCaseError::fail));
    match outcome {
        Err(TestError::Fail(reason, smallest)) => (reason.to_string(), smallest),
        _ => ("it passes when it is built alone".into(), kernel),
    }
}

struct Shrinker {
    /// The smallest kernel that is known to fail.
    failing: Kernel,
    current: Kernel,
    /// Which of the possible changes to `failing` comes next.
    next_change: usize,
    /// The text of each kernel that has been proposed.
    tried: HashSet<String>,
}

impl Shrinker {
    fn new(kernel: Kernel) -> Self {
        Self { failing: kernel.clone(), current: kernel, next_change: 0, tried: HashSet::new() }
    }

    /// Makes `current` a kernel that is one change smaller than `failing`, and says whether there was one left.
    fn propose(&mut self) -> bool {
        let mut smaller = smaller_kernels(&self.failing);
        let count = smaller.len();
        for offset in 0..count {
            let change = (self.next_change + offset) % count;
            if self.tried.insert(smaller[change].to_string()) && meaning::is_faultless(&smaller[change]) {
                self.next_change = change;
                self.current = smaller.swap_remove(change);
                return true;
            }
        }
        self.current = self.failing.clone();
        false
    }
}

impl ValueTree for Shrinker {
    type Value = Kernel;

    fn current(&self) -> Kernel {
        self.current.clone()
    }

    /// proptest calls this when `current` has failed.
    fn simplify(&mut self) -> bool {
        self.failing = self.current.clone();
        self.propose()
    }

    /// proptest calls this when `current` has passed.
    fn complicate(&mut self) -> bool {
        self.propose()
    }
}

/// Every kernel that is one change smaller. Changes to outer statements come first, since they remove the most.
fn smaller_kernels(kernel: &Kernel) -> Vec<Kernel> {
    let mut smaller = Vec::new();
    if kernel.launches.len() > 1 {
        for position in 0..kernel.launches.len() {
            let mut fewer = kernel.clone();
            fewer.launches.remove(position);
            smaller.push(fewer);
        }
    }

    let text = kernel.to_string();
    let mut bodies = Vec::new();
    for_each_body(&mut kernel.body.clone(), &mut |body| bodies.push(body.clone()));
    for (body_number, body) in bodies.iter().enumerate() {
        for (position, stmt) in body.iter().enumerate() {
            for replacement in replacements(stmt, &text) {
                let mut changed = kernel.clone();
                let mut visited = 0;
                for_each_body(&mut changed.body, &mut |body| {
                    if visited == body_number {
                        body.splice(position..=position, replacement.clone());
                    }
                    visited += 1;
                });
                smaller.push(changed);
            }
        }
    }
    smaller
}

/// What may take the place of a statement in the kernel whose source is `text`.
fn replacements(stmt: &Stmt, text: &str) -> Vec<Vec<Stmt>> {
    let is_unused = |name: &str| text.split(|c: char| !c.is_alphanumeric()).filter(|word| *word == name).count() == 1;
    let mut replacements = Vec::new();
    match stmt {
        Stmt::Declare { name, .. } | Stmt::Pointer { name, .. } if !is_unused(name) => {}
        // The bounds of loops count on what the `int` variables hold.
        Stmt::Store { place, .. } if place.name.starts_with('k') => return Vec::new(),
        _ => replacements.push(Vec::new()),
    }
    match stmt {
        Stmt::If(_, then, otherwise) => replacements.extend([then.clone(), otherwise.clone()]),
        Stmt::Declare { ty: "unsigned", init: Some(value), .. } | Stmt::Store { value, .. } => {
            for smaller in smaller_values(value) {
                let mut changed = stmt.clone();
                if let Stmt::Declare { init: Some(value), .. } | Stmt::Store { value, .. } = &mut changed {
                    *value = smaller;
                }
                replacements.push(vec![changed]);
            }
        }
        _ => {}
    }
    replacements
}

/// Smaller forms of an `unsigned` value.
fn smaller_values(value: &Expr) -> Vec<Expr> {
    let mut smaller = Vec::new();
    if !matches!(value, Expr::Word(_)) {
        smaller.push(Expr::Word(1));
    }
    match value {
        Expr::Binary(name, a, b) | Expr::Call(name, a, b) => {
            let rebuild = if matches!(value, Expr::Call(..)) { Expr::Call } else { Expr::Binary };
            smaller.extend([(**a).clone(), (**b).clone()]);
            smaller.extend(smaller_values(a).into_iter().map(|a| rebuild(name, Box::new(a), b.clone())));
            smaller.extend(smaller_values(b).into_iter().map(|b| rebuild(name, a.clone(), Box::new(b))));
        }
        Expr::Select(parts) => smaller.extend_from_slice(&parts[1..]),
        _ => {}
    }
    smaller
}

#[test]
fn a_failing_kernel_shrinks_to_its_cause() {
    let test = |kernel: &Kernel| if kernel.to_string().contains("tally(") { Err("tally".into()) } else { Ok(()) };
    let large = (0..).map(generate::kernel).find(|kernel| test(kernel).is_err()).unwrap();
    let (reason, small) = shrink(large.clone(), test);
    assert_eq!(reason, "tally");
    assert_eq!(small.launches.len(), 1);
    assert_eq!(small.to_string().matches("tally(").count(), 1, "{small}");
    assert!(small.to_string().len() < large.to_string().len() / 2, "{large}\nbecame\n{small}");
}
