//! The value of an `#if` condition.

use std::cmp::Ordering;

use okl_ir::diagnostic::{Fallible, fail};
use okl_ir::operator::{ASSIGNMENT, BinaryOp};
use okl_ir::source::Span;

use super::{Kind, Symbol, Symbols, Token};
use crate::limits;

/// Whether the condition holds. Its macros have been expanded, and `last` is the last token of its line.
pub(super) fn evaluate(tokens: &[Token], symbols: &Symbols, last: Span) -> Fallible<bool> {
    let mut evaluator = Evaluator { tokens, symbols, end: last.after(), depth: 0 };
    let value = evaluator.expression(0, true)?;
    if !evaluator.tokens.is_empty() {
        return evaluator.expected("an operator");
    }
    Ok(value.is_true())
}

/// C allows only integers in a condition, but OCCA also takes floating-point numbers.
#[derive(Clone, Copy)]
enum Value {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

struct Evaluator<'a> {
    tokens: &'a [Token],
    symbols: &'a Symbols,
    /// The place just after the line, which is blamed if something is missing at its end.
    end: Span,
    depth: usize,
}

impl Evaluator<'_> {
    /// Reads an expression whose operators bind at least as tightly as `precedence`. If it `is_used`, and not cut off by
    /// `&&`, `||` or `?:`, a fault such as a division by zero is an error.
    fn expression(&mut self, precedence: u8, is_used: bool) -> Fallible<Value> {
        self.depth += 1;
        if self.depth > limits::TREE_DEPTH {
            return fail(self.next_span(), "the condition is nested too deeply");
        }
        let mut left = self.operand(is_used)?;
        while let Some(token) = self.tokens.first() {
            if token.is(Symbol::QUESTION) && precedence <= ASSIGNMENT {
                left = self.conditional(left, is_used)?;
                continue;
            }
            let operator = match BinaryOp::spelled(self.symbols.text(token)) {
                Some(operator) if operator.precedence() >= precedence => operator,
                _ => break,
            };
            self.tokens = &self.tokens[1..];
            let is_cut_off = match operator {
                BinaryOp::Or => left.is_true(),
                BinaryOp::And => !left.is_true(),
                _ => false,
            };
            let right = self.expression(operator.precedence() + 1, is_used && !is_cut_off)?;
            left = match left.apply(operator, right) {
                Ok(value) => value,
                Err(message) if is_used => return fail(token.span, message),
                // Only the type of a value that is not used can matter.
                Err(_) => left.converted_for(right),
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    /// Reads the `? a : b` after `condition`.
    fn conditional(&mut self, condition: Value, is_used: bool) -> Fallible<Value> {
        self.expect(Symbol::QUESTION)?;
        let then = self.expression(0, is_used && condition.is_true())?;
        self.expect(Symbol::COLON)?;
        let otherwise = self.expression(ASSIGNMENT, is_used && !condition.is_true())?;
        Ok(if condition.is_true() { then.converted_for(otherwise) } else { otherwise.converted_for(then) })
    }

    fn operand(&mut self, is_used: bool) -> Fallible<Value> {
        let [token, rest @ ..] = self.tokens else {
            return self.expected("a value");
        };
        let text = self.symbols.text(token);
        let is_value = matches!(token.kind, Kind::Identifier | Kind::Number | Kind::Character);
        if !is_value && !matches!(text, "(" | "+" | "-" | "!" | "~") {
            return self.expected("a value");
        }
        self.tokens = rest;

        let value = match (token.kind, text) {
            (Kind::Identifier, "sizeof") => return fail(token.span, "`sizeof` has no meaning in `#if`"),
            (Kind::Identifier, _) if rest.first().is_some_and(|next| next.is(Symbol::OPEN_PAREN)) => {
                return fail(token.span, format!("`{text}` is not a macro, so `#if` cannot call it"));
            }
            // A name that is not a macro counts as zero.
            (Kind::Identifier, _) => Some(Value::from(text == "true")),
            (Kind::Number, _) => number(text),
            (Kind::Character, _) => character(text).map(Value::Signed),
            (_, "(") => {
                let value = self.expression(0, is_used)?;
                self.expect(Symbol::CLOSE_PAREN)?;
                Some(value)
            }
            _ => self.expression(u8::MAX, is_used)?.apply_prefix(text),
        };
        match value {
            Some(value) => Ok(value),
            None => fail(token.span, format!("`#if` cannot evaluate `{text}`")),
        }
    }

    fn expect(&mut self, symbol: Symbol) -> Fallible<()> {
        match self.tokens {
            [token, rest @ ..] if token.is(symbol) => self.tokens = rest,
            _ => return self.expected(&format!("`{}`", self.symbols.name(symbol))),
        }
        Ok(())
    }

    fn expected<T>(&self, what: &str) -> Fallible<T> {
        let found = match self.tokens.first() {
            Some(token) => format!("`{}`", self.symbols.text(token)),
            None => "the end of the line".to_owned(),
        };
        fail(self.next_span(), format!("expected {what} in the condition, found {found}"))
    }

    fn next_span(&self) -> Span {
        self.tokens.first().map_or(self.end, |token| token.span)
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Signed(truth.into())
    }
}

impl Value {
    fn is_true(self) -> bool {
        self.float() != 0.0
    }

    fn float(self) -> f64 {
        match self {
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    fn integer(self) -> Option<i128> {
        match self {
            Self::Signed(value) => Some(value.into()),
            Self::Unsigned(value) => Some(value.into()),
            Self::Float(_) => None,
        }
    }

    /// This value after C's usual arithmetic conversions, where `other` is the other operand.
    fn converted_for(self, other: Self) -> Self {
        match (self, other) {
            (_, Self::Float(_)) => Self::Float(self.float()),
            (Self::Signed(value), Self::Unsigned(_)) => Self::Unsigned(value as u64),
            _ => self,
        }
    }

    fn apply_prefix(self, operator: &str) -> Option<Self> {
        match operator {
            "+" => Some(self),
            "!" => Some(Self::from(!self.is_true())),
            "-" => Self::Signed(0).apply(BinaryOp::Sub, self).ok(),
            _ => Self::Signed(-1).apply(BinaryOp::BitXor, self).ok(),
        }
    }

    fn apply(self, operator: BinaryOp, other: Self) -> Result<Self, &'static str> {
        use BinaryOp::*;
        let (left, right) = match operator {
            Comma => return Ok(other),
            And => return Ok((self.is_true() && other.is_true()).into()),
            Or => return Ok((self.is_true() || other.is_true()).into()),
            Shl | Shr => (self, other),
            _ => (self.converted_for(other), other.converted_for(self)),
        };
        let (Some(a), Some(b)) = (left.integer(), right.integer()) else {
            return apply_to_reals(operator, left.float(), right.float());
        };
        let value = match operator {
            Add => a + b,
            Sub => a - b,
            Mul => a.wrapping_mul(b),
            Div => a.checked_div(b).ok_or("division by zero in the condition")?,
            Rem => a.checked_rem(b).ok_or("division by zero in the condition")?,
            // As in GCC, a negative count shifts the other way.
            Shl | Shr if (operator == Shl) == (b >= 0) => a << b.abs().min(64),
            Shl | Shr => a >> b.abs().min(64),
            BitAnd => a & b,
            BitXor => a ^ b,
            BitOr => a | b,
            _ => return Ok(compare(operator, Some(a.cmp(&b)))),
        };
        match left {
            Self::Unsigned(_) => Ok(Self::Unsigned(value as u64)),
            _ => Ok(Self::Signed(value as i64)),
        }
    }
}

fn compare(operator: BinaryOp, order: Option<Ordering>) -> Value {
    use BinaryOp::*;
    Value::from(match order {
        Some(Ordering::Less) => matches!(operator, Lt | Le | Ne),
        Some(Ordering::Equal) => matches!(operator, Le | Ge | Eq),
        Some(Ordering::Greater) => matches!(operator, Gt | Ge | Ne),
        None => operator == Ne,
    })
}

fn apply_to_reals(operator: BinaryOp, a: f64, b: f64) -> Result<Value, &'static str> {
    match operator {
        BinaryOp::Add => Ok(Value::Float(a + b)),
        BinaryOp::Sub => Ok(Value::Float(a - b)),
        BinaryOp::Mul => Ok(Value::Float(a * b)),
        BinaryOp::Div => Ok(Value::Float(a / b)),
        _ if operator.is_comparison() => Ok(compare(operator, a.partial_cmp(&b))),
        _ => Err("this operator needs integers"),
    }
}

/// The value of a number. Every integer has 64 bits here, and is unsigned if its suffix or its size says so.
fn number(text: &str) -> Option<Value> {
    let text = text.replace('\'', "").to_ascii_lowercase();
    let unsuffixed = text.trim_end_matches(['u', 'l']);
    let (radix, digits) = match unsuffixed.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ if unsuffixed.contains(['.', 'e']) => {
            return text.trim_end_matches(['f', 'l']).parse().ok().map(Value::Float);
        }
        _ if unsuffixed.starts_with('0') => (8, unsuffixed),
        _ => (10, unsuffixed),
    };
    let value = u64::from_str_radix(digits, radix).ok()?;
    match i64::try_from(value) {
        Ok(signed) if !text.contains('u') => Some(Value::Signed(signed)),
        _ => Some(Value::Unsigned(value)),
    }
}

/// The value of a character literal. One with no prefix is a `char`, which is signed.
fn character(literal: &str) -> Option<i64> {
    let (prefix, inside) = literal.strip_suffix('\'')?.split_once('\'')?;
    let code = match inside.as_bytes() {
        [plain] => u32::from(*plain),
        [b'\\', b'x', ..] => u32::from_str_radix(&inside[2..], 16).ok()?,
        [b'\\', b'0'..=b'7', ..] => u32::from_str_radix(&inside[1..], 8).ok()?,
        // These letters stand for the consecutive codes from 7 on.
        [b'\\', letter] => match b"abtnvfr".iter().position(|known| known == letter) {
            Some(position) => 7 + position as u32,
            None => u32::from(*letter),
        },
        _ => return None,
    };
    Some(if prefix.is_empty() { (code as i8).into() } else { code.into() })
}
