//! The results, printed as Markdown as soon as each table is complete.

use std::fmt;

use anyhow::Result;

use crate::timing::median;

/// The most that one row counts for in a geometric mean, so that a single huge ratio does not make the mean.
const CAP: f64 = 10.0;

#[derive(Default)]
pub struct Report {
    tables: Vec<Table>,
    failures: usize,
}

/// Our times beside one peer's.
pub struct Table {
    pub title: String,
    pub peer: &'static str,
    rows: Vec<Row>,
    notes: Vec<String>,
}

struct Row {
    work: String,
    ours: f64,
    theirs: f64,
}

impl Report {
    /// Runs one measurement. Its failure is reported, and the others go on.
    pub fn attempt(&mut self, what: &str, measure: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = measure(self) {
            println!("**FAILED**, {what}: {error:#}\n");
            self.failures += 1;
        }
    }

    pub fn add(&mut self, table: Table) {
        if !table.rows.is_empty() {
            println!("{table}");
            self.tables.push(table);
        }
    }

    pub fn tables(&self) -> &[Table] {
        &self.tables
    }

    pub fn has_failures(&self) -> bool {
        self.failures > 0
    }
}

impl Table {
    pub fn new(title: impl Into<String>, peer: &'static str) -> Self {
        Self { title: title.into(), peer, rows: Vec::new(), notes: Vec::new() }
    }

    /// Adds two times, in seconds.
    pub fn row(&mut self, work: impl Into<String>, ours: f64, theirs: f64) {
        let work = work.into();
        // A table may take minutes, and is printed only when it is complete.
        eprintln!("{}, {work}: {} against {} ({})", self.title, time(ours), time(theirs), self.peer);
        self.rows.push(Row { work, ours, theirs });
    }

    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    pub fn speedups(&self) -> impl Iterator<Item = f64> {
        self.rows.iter().map(|row| row.theirs / row.ours)
    }

    pub fn median(&self) -> f64 {
        median(self.speedups().collect())
    }

    fn worst(&self) -> f64 {
        self.speedups().fold(f64::INFINITY, f64::min)
    }

    fn capped_geometric_mean(&self) -> f64 {
        let logarithms = self.speedups().map(|speedup| speedup.min(CAP).ln());
        (logarithms.sum::<f64>() / self.rows.len() as f64).exp()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| {} | okl | {} | Speed-up |\n|---|--:|--:|--:|", self.title, self.peer)?;
        for (row, speedup) in self.rows.iter().zip(self.speedups()) {
            writeln!(f, "| {} | {} | {} | {} |", row.work, time(row.ours), time(row.theirs), ratio(speedup))?;
        }
        if self.rows.len() > 1 {
            let mean = ratio(self.capped_geometric_mean());
            writeln!(f, "| **Geometric mean**, each capped at {CAP}× | | | **{mean}** |")?;
            writeln!(f, "| **Median** | | | **{}** |", ratio(self.median()))?;
            writeln!(f, "| **Worst** | | | **{}** |", ratio(self.worst()))?;
        }
        if !self.notes.is_empty() {
            writeln!(f)?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "- {note}"))
    }
}

pub fn time(seconds: f64) -> String {
    let mut units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")].into_iter();
    let (scale, unit) = units.find(|&(scale, _)| seconds >= scale).unwrap_or((1e-9, "ns"));
    format!("{} {unit}", three_digits(seconds / scale))
}

pub fn ratio(ratio: f64) -> String {
    format!("{}×", three_digits(ratio))
}

fn three_digits(number: f64) -> String {
    let decimals = if number < 10.0 {
        2
    } else if number < 100.0 {
        1
    } else {
        0
    };
    format!("{number:.decimals$}")
}
