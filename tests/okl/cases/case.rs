//! One file of `tests/cases` or `tests/bugs`, whose comments say what must happen:
//!
//! ```text
//! // kernel: NAME                  only where the file has several
//! // defines: A=1 T=float
//! // args: n=4 a=iota:4 out=zeros:4
//! // expect: out=[0,2,4,6] out[1]=2 sum(out)=12     one for each `args`
//! // error: line 7                 instead: translation is refused at that line
//! // finding: race line 7          instead: `okl check` reports that kind of fault at that line
//! ```

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{Outcome, kernel_files, okl};

pub struct Case {
    pub path: PathBuf,
    text: String,
}

impl Case {
    pub fn all_in(folder: &str) -> Vec<Self> {
        let read = |path: &Path| fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
        kernel_files(folder).into_iter().map(|path| Self { text: read(&path), path }).collect()
    }

    /// The words of each comment with this key.
    pub fn directives(&self, key: &str) -> Vec<Vec<&str>> {
        let values =
            self.text.lines().filter_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(':'));
        values.map(|value| value.split_whitespace().collect()).collect()
    }

    pub fn is_refused(&self) -> bool {
        !self.directives("error").is_empty()
    }

    /// `okl`, `words`, the case's defines and its file.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = okl();
        command.args(words).args(self.directives("defines").concat().iter().flat_map(|define| ["-D", define]));
        command.arg(&self.path);
        command
    }

    /// As `command`, with the kernel and values of each run.
    pub fn runs(&self, words: &[&str]) -> Vec<Command> {
        let run = |values| {
            let mut command = self.command(words);
            command.args(self.directives("kernel").concat()).args(values);
            command
        };
        self.directives("args").into_iter().map(run).collect()
    }

    pub fn complaint<T>(&self, problem: impl std::fmt::Display) -> Result<T, String> {
        Err(format!("{}: {problem}", self.path.display()))
    }

    /// The standard output of a command that must succeed.
    pub fn succeeds(&self, command: &mut Command) -> Result<String, String> {
        match Outcome::of(command) {
            Outcome { status: Some(0), stdout, .. } => Ok(stdout),
            Outcome { status, stderr, .. } => self.complaint(format_args!("exit status {status:?}\n{stderr}")),
        }
    }

    /// The standard error of a command that must fail at the line that ends the `key` directive.
    pub fn fails_at(&self, key: &str, command: &mut Command) -> Result<String, String> {
        let place = format!("{}:{}:", self.path.display(), self.directives(key)[0].last().unwrap());
        match Outcome::of(command) {
            Outcome { status: Some(1), stderr, .. } if stderr.contains(&place) => Ok(stderr),
            outcome => self.complaint(format_args!("wanted a failure at {place} but got {outcome:#?}")),
        }
    }

    /// Runs the case with `flags` and compares its results.
    pub fn computes(&self, flags: &[&str]) -> Result<(), String> {
        let runs = self.runs(&[&["run", "--json"], flags].concat());
        let expectations = self.directives("expect");
        assert!(!runs.is_empty() && runs.len() == expectations.len(), "{} is malformed", self.path.display());
        for (mut run, checks) in runs.into_iter().zip(expectations) {
            let arrays = serde_json::from_str(&self.succeeds(&mut run)?).or_else(|error| self.complaint(error))?;
            for (subject, wanted) in checks.iter().map(|check| check.split_once('=').unwrap()) {
                let found = look_up(&arrays, subject);
                if !same(&found, &serde_json::from_str(wanted).unwrap()) {
                    return self.complaint(format_args!("{subject} is {found}, not {wanted}"));
                }
            }
        }
        Ok(())
    }
}

/// `name`, `name[index]` or `sum(name)`.
fn look_up(arrays: &Value, subject: &str) -> Value {
    match subject.trim_end_matches([')', ']']).split_once(['(', '[']) {
        Some(("sum", name)) => {
            let numbers = arrays[name].as_array().unwrap().iter();
            let exact = numbers.clone().map(Value::as_i64).sum::<Option<i64>>();
            exact.map_or_else(|| numbers.map(Value::as_f64).sum::<Option<f64>>().into(), Value::from)
        }
        Some((name, index)) => arrays[name][index.parse::<usize>().unwrap()].clone(),
        None => arrays[subject].clone(),
    }
}

fn same(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Array(found), Value::Array(wanted)) => {
            found.len() == wanted.len() && found.iter().zip(wanted).all(|(found, wanted)| same(found, wanted))
        }
        _ if !found.is_f64() && !wanted.is_f64() => found == wanted,
        _ => found.as_f64().zip(wanted.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= (1e-5 * b.abs()).max(1e-9)),
    }
}
