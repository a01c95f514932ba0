//! Timing contenders in alternation, so that a change in the machine's load falls on all of them.

use std::time::Instant;

use anyhow::Result;

/// A sample lasts at least this many seconds, so that the clock and the final wait count for nothing.
const SAMPLE_SECONDS: f64 = 0.01;

/// Takes one sample, in seconds.
pub type Contender<'a> = Box<dyn FnMut() -> Result<f64> + 'a>;

/// The seconds that `work` takes, without the dropping of its result.
pub fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    work().map(|_result| start.elapsed().as_secs_f64())
}

/// The time of one repeat, where `run` does a number of them and waits for the last. Finding the number warms it up.
pub fn repeated<'a>(mut run: impl FnMut(u32) -> Result<()> + 'a) -> Result<Contender<'a>> {
    run(1)?;
    let mut repeats = 1;
    // The better of two, so that one interruption does not end the search.
    while repeats < 1 << 20 && seconds(|| run(repeats))?.min(seconds(|| run(repeats))?) < SAMPLE_SECONDS {
        repeats *= 2;
    }
    Ok(Box::new(move || Ok(seconds(|| run(repeats))? / f64::from(repeats))))
}

/// Each contender's median.
pub fn alternate(rounds: u32, contenders: Vec<Contender<'_>>) -> Result<Vec<f64>> {
    Ok(sample(rounds, contenders)?.into_iter().map(median).collect())
}

/// Each contender's least time.
pub fn best_of(rounds: u32, contenders: Vec<Contender<'_>>) -> Result<Vec<f64>> {
    let least = |samples: Vec<f64>| samples.into_iter().fold(f64::INFINITY, f64::min);
    Ok(sample(rounds, contenders)?.into_iter().map(least).collect())
}

/// Each contender's samples. They take turns to go first.
fn sample(rounds: u32, mut contenders: Vec<Contender<'_>>) -> Result<Vec<Vec<f64>>> {
    let mut samples = vec![Vec::new(); contenders.len()];
    for round in 0..rounds as usize {
        for turn in 0..contenders.len() {
            let who = (round + turn) % contenders.len();
            samples[who].push(contenders[who]()?);
        }
    }
    Ok(samples)
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    let lower = samples[(samples.len() - 1) / 2];
    let upper = samples[samples.len() / 2];
    lower.midpoint(upper)
}
