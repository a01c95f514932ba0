//! Random schedules, none of which may change a result.

/// The value of `okl/schedule` for a file of kernels. Each part is left as it is about half of the time.
pub fn random(seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut pick = |neutral: u64, most: u64| if rng.bool() { neutral } else { rng.u64(neutral..=most) };
    let mut one = || {
        let lanes = format!("lanes={}x{}x{}", pick(1, 4), pick(1, 3), pick(1, 2));
        let groups = format!("groups={}x{}", pick(1, 3), pick(1, 2));
        format!("{lanes} {groups} pack={} unroll={} pad={} blocks={}", pick(1, 6), pick(0, 4), pick(0, 2), pick(0, 3))
    };
    [one(), one(), one()].join("; ")
}
