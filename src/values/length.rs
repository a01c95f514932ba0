//! The length after `zeros:` and its like: arithmetic on whole numbers and on the values of other arguments.

use anyhow::{Context, Result, bail, ensure};
use occa_runtime::Scalar;

use super::number::Number;

/// Bounds the recursion.
const MAX_PARENTHESES: usize = 32;

/// Works out text such as `(n+1)*n/2`. `given` has the text of each argument, by name.
pub fn evaluate(text: &str, given: &[(&str, &str)]) -> Result<u64> {
    if let Ok(Number::Integer(plain)) = Number::parse(text, Scalar::U64) {
        return Ok(plain as u64);
    }
    let refusal = format!("`{text}` is not a number of elements");
    let is_arithmetic = text.contains(|letter: char| "*/(".contains(letter) || letter.is_alphabetic())
        || text.trim_start_matches('-').contains(['+', '-']);
    ensure!(is_arithmetic && text.matches('(').count() <= MAX_PARENTHESES, refusal);
    Reader { rest: text, given }.all().context(refusal)
}

struct Reader<'a> {
    rest: &'a str,
    given: &'a [(&'a str, &'a str)],
}

impl Reader<'_> {
    fn all(&mut self) -> Result<u64> {
        let value = self.sum()?;
        ensure!(self.rest.is_empty(), "expected `+`, `-`, `*` or `/` before `{}`", self.rest);
        u64::try_from(value).ok().with_context(|| format!("it comes to {value}"))
    }

    fn sum(&mut self) -> Result<i128> {
        let mut sum = self.product()?;
        while let Some(operator) = self.take("+-") {
            let term = self.product()?;
            sum = if operator == '+' { sum.saturating_add(term) } else { sum.saturating_sub(term) };
        }
        Ok(sum)
    }

    fn product(&mut self) -> Result<i128> {
        let mut product = self.factor()?;
        while let Some(operator) = self.take("*/") {
            let factor = self.factor()?;
            product = match operator {
                '*' => product.checked_mul(factor).context("it is too large")?,
                _ => product.checked_div(factor).context("it divides by zero")?,
            };
        }
        Ok(product)
    }

    fn factor(&mut self) -> Result<i128> {
        if self.take("(").is_some() {
            let value = self.sum()?;
            self.take(")").context("a `)` is missing")?;
            return Ok(value);
        }
        let end = self.rest.find(|letter: char| !letter.is_alphanumeric() && !"_.".contains(letter));
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        ensure!(!word.is_empty(), "a number or a name is missing");
        let argument = self.given.iter().find(|(name, _)| *name == word);
        match Number::parse(argument.map_or(word, |(_, text)| text.trim()), Scalar::I64) {
            Ok(Number::Integer(value)) => Ok(value),
            _ => bail!("`{word}` is neither a whole number nor an argument that is one"),
        }
    }

    /// Moves past the next character if it is one of `wanted`.
    fn take(&mut self, wanted: &str) -> Option<char> {
        self.rest = self.rest.trim_start();
        let next = self.rest.chars().next().filter(|next| wanted.contains(*next))?;
        self.rest = &self.rest[1..];
        Some(next)
    }
}
