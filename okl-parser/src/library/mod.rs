//! The part of the built-in library that is written in OKL.
//!
//! A file of it is parsed only if the user's file has one of the words that lead to it. It sees none of the user's
//! macros or names, and the user's own names hide its. Its code has no place, so messages about it point at its use.

use okl_ir::source::{Sources, Span};

use crate::preprocess::{Symbols, preprocess};
use crate::syntax::Item;
use crate::{Input, NoFiles, parse};

/// Each file, after the words that lead to it.
const FILES: &[(&[&str], &str)] = &[
    (&["complex", "polar"], include_str!("complex.okl")),
    (&["float16_t", "bfloat16_t"], include_str!("short_floats.okl")),
    (&["philox_t", "philox4x32"], include_str!("random.okl")),
];

/// What a file that has these `words` may need.
pub(crate) fn items_for(words: &Symbols) -> Vec<Item> {
    let mut items = Vec::new();
    for (leading_words, text) in FILES {
        if leading_words.iter().any(|word| words.find(word).is_some()) {
            items.extend(items_of(text).expect("the library has no syntax error"));
        }
    }
    items
}

fn items_of(text: &str) -> Option<Vec<Item>> {
    let mut sources = Sources::default();
    let mut warnings = Vec::new();
    let mut preprocessed = preprocess(&Input::new("library", text), &NoFiles, &mut sources, &mut warnings).ok()?;
    for token in &mut preprocessed.tokens {
        token.span = Span::default();
    }
    let unit = parse::parse(preprocessed, &sources, &mut warnings).ok()?;
    unit.broken_functions.is_empty().then_some(unit.items)
}
