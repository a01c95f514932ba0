//! Whatever the source, translation ends with code or with an error that points into it.

use std::fs;
use std::panic::catch_unwind;
use std::path::Path;

use fastrand::Rng;
use occa_runtime::{Job, Mode, Options, Source, translate};

use crate::helpers::HELPERS;
use crate::{generate, seeds};

const ODD_WORDS: &[&str] = &[
    "0",
    "-1",
    "2147483647",
    "18446744073709551615u",
    "1e999",
    "@outer",
    "@inner",
    "@shared",
    "@exclusive",
    "@atomic",
    "@barrier;",
    "continue;",
    "break;",
    "return;",
    "goto",
    "const",
    "volatile",
    "auto",
    "void",
    "bool",
    "float4",
    "*",
    "&",
    "{}",
    "[]",
    "()",
    "::",
    "sizeof",
    "__x",
    "\"",
    "\\",
    "\n#",
    "/*",
    "\0",
    "é",
];

#[test]
fn mangled_sources_never_panic() {
    let mut paths: Vec<_> = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases"))
        .unwrap()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    let cases: Vec<_> = paths.iter().filter_map(|path| fs::read_to_string(path).ok()).collect();
    let mut accepted = 0;
    let mut failures = Vec::new();
    for seed in seeds(0..1500) {
        let mut rng = Rng::with_seed(seed);
        let original = if seed % 8 == 0 {
            format!("{HELPERS}{}", generate::kernel(seed))
        } else {
            rng.choice(&cases).unwrap().clone()
        };
        let donor = rng.choice(&cases).unwrap();
        let text = mangle(&original, donor, &mut rng);
        for &mode in Mode::ALL {
            let job = || Job::new(Source::text("mangled.okl", &*text), &Options::new());
            match catch_unwind(|| translate(&job(), mode).map_err(|error| error.to_string())) {
                Ok(Ok(_)) => accepted += 1,
                Ok(Err(message)) if message.contains("--> ") => break,
                outcome => {
                    failures.push(format!("seed {seed} on {mode}: {:?}\n{text}", outcome.map(Result::err).ok()));
                    break;
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(accepted > 0, "no mangled source got as far as the back ends");
}

/// Most edits keep the syntax whole, so that they reach the later passes.
fn mangle(text: &str, donor: &str, rng: &mut Rng) -> String {
    let mut lines: Vec<_> = code_lines(text).into_iter().map(str::to_owned).collect();
    for _ in 0..rng.u8(1..4) {
        let at = rng.usize(..lines.len());
        let other = rng.choice(&lines).unwrap().clone();
        let statements =
            code_lines(if rng.bool() { text } else { donor }).into_iter().filter(|line| line.ends_with(';'));
        let mut own = words(&lines[at]);
        let position = rng.usize(..own.len());
        let class = |word: &str| {
            word.chars().next().map(|first| (first.is_alphabetic(), first.is_numeric(), first.is_whitespace()))
        };
        let alike = words(&other).into_iter().filter(|word| class(word) == class(own[position]));
        match rng.u8(..8) {
            0 | 1 => own.extend(["\n"].into_iter().chain(rng.choice(Vec::from_iter(statements)))),
            2 => own[position] = rng.choice(ODD_WORDS).unwrap(),
            3 => own.insert(position, rng.choice(ODD_WORDS).unwrap()),
            4 if lines[at].ends_with(';') => own = vec![" "],
            _ => own[position] = rng.choice(Vec::from_iter(alike)).unwrap_or(" "),
        }
        lines[at] = own.concat();
    }
    lines.join("\n")
}

fn code_lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).collect()
}

/// Names, numbers and single other characters.
fn words(line: &str) -> Vec<&str> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    line.as_bytes().chunk_by(|a, b| is_in_word(a) && is_in_word(b)).map(|word| str::from_utf8(word).unwrap()).collect()
}
