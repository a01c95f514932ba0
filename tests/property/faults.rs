//! Plants a fault in each of some generated kernels, and demands that the Check device finds it.
//!
//! A change need not do harm, since the statement may never run. The sequential meaning says which ones do.

use fastrand::Rng;
use occa_runtime::{Device, Error, Mode, Options};

use crate::model::{Kernel, Stmt, Update};
use crate::{KERNELS_IN_A_FILE, build, generate, launch, meaning, seeds};

#[test]
fn missing_barriers_are_found() {
    planted_faults_are_found(false, 0..40, |_| true);
}

#[test]
fn a_shifted_index_is_found() {
    planted_faults_are_found(true, 40..70, |stmt| {
        let Stmt::Store { place, .. } = stmt else { return false };
        place.indices.last_mut().map(|index| *index = index.clone() + 1).is_some()
    });
}

#[test]
fn an_index_that_is_the_same_in_every_iteration_is_found() {
    planted_faults_are_found(true, 70..90, |stmt| {
        let Stmt::Store { place, .. } = stmt else { return false };
        place.indices.last_mut().map(|index| *index = 0.into()).is_some()
    });
}

#[test]
fn a_missing_atomic_is_found() {
    planted_faults_are_found(true, 90..120, |stmt| match stmt {
        Stmt::Store { is_atomic, .. } => std::mem::take(is_atomic),
        _ => false,
    });
}

#[test]
fn a_missing_first_value_is_found() {
    planted_faults_are_found(true, 120..160, |stmt| match stmt {
        Stmt::Store { place, update: update @ Update::Set, .. } if place.name.starts_with(['s', 'e']) => {
            *update = Update::Compound("+");
            true
        }
        _ => false,
    });
}

/// `spoil` changes a statement, and says whether it could.
fn planted_faults_are_found(adds_barriers: bool, usual_seeds: std::ops::Range<u64>, spoil: fn(&mut Stmt) -> bool) {
    let mut faulty = Vec::new();
    for seed in seeds(usual_seeds) {
        let mut kernel = generate::kernel(seed);
        let mut statements = simple_statements(&mut kernel.body);
        Rng::with_seed(seed).shuffle(&mut statements);
        if statements.into_iter().any(spoil)
            && let Some(kinds) = kinds_of_fault(&kernel, adds_barriers)
        {
            faulty.push((kinds, kernel));
        }
    }
    assert!(faulty.len() >= 3, "too few of the changes do harm");
    let device = Device::open(Mode::Check).unwrap();
    let options = Options::new().add_barriers(adds_barriers);
    for faulty in faulty.chunks(KERNELS_IN_A_FILE) {
        let module = build(&device, faulty.iter().map(|(_, kernel)| kernel), &options).unwrap();
        for (kinds, kernel) in faulty {
            let outcome = launch(&module.kernel(&kernel.name).unwrap(), kernel, kernel.launches[0]).map(drop);
            let is_expected = |finding: &String| kinds.iter().any(|kind| finding.starts_with(kind));
            let is_found =
                matches!(&outcome, Err(Error::Findings { findings, .. }) if findings.iter().any(is_expected));
            assert!(is_found, "wanted one of {kinds:?}, but got {outcome:?} for\n{kernel}");
        }
    }
}

fn simple_statements(body: &mut [Stmt]) -> Vec<&mut Stmt> {
    let within = |stmt| match stmt {
        &mut Stmt::For(_, ref mut inner) => simple_statements(inner),
        Stmt::If(_, then, otherwise) => [then, otherwise].into_iter().flat_map(|arm| simple_statements(arm)).collect(),
        simple => vec![simple],
    };
    body.iter_mut().flat_map(within).collect()
}

/// The headings that a finding may have, or `None` if there need be none. One fault may hide those that it leads to.
fn kinds_of_fault(kernel: &Kernel, adds_barriers: bool) -> Option<Vec<&'static str>> {
    let [first, second] =
        [0, 0x9e37_79b9].map(|garbage| meaning::outcome(kernel, kernel.launches[0], adds_barriers, garbage));
    let kinds = [
        ("error[race]", first.races),
        ("error[out-of-bounds]", first.strays),
        ("error[uninitialized]", first.reads_unwritten),
    ];
    let does_harm = first.races || first.strays || first.results != second.results;
    if !does_harm {
        return None;
    }
    Some(kinds.into_iter().filter(|(_, applies)| *applies).map(|(kind, _)| kind).collect())
}
