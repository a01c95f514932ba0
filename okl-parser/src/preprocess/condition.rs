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

/// C has only the integers here. OCCA also takes floating-point numbers.
#[derive(Clone, Copy)]
enum Value {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

struct Evaluator<'a> {
    tokens: &'a [Token],
    symbols: &'a Symbols,
    end: Span,
    depth: usize,
}

impl Evaluator<'_> {
    /// Reads operators that bind at least as tightly as `precedence`. Unless `live`, the value is not used.
    fn expression(&mut self, precedence: u8, live: bool) -> Fallible<Value> {
        self.depth += 1;
        if self.depth > limits::TREE_DEPTH {
            return fail(self.next_span(), "the condition is nested too deeply");
        }
        let mut left = self.operand(live)?;
        while let Some(token) = self.tokens.first() {
            if token.is(Symbol::QUESTION) && precedence <= ASSIGNMENT {
                self.expect(Symbol::QUESTION)?;
                let yes = self.expression(0, live && left.is_true())?;
                self.expect(Symbol::COLON)?;
                let no = self.expression(ASSIGNMENT, live && !left.is_true())?;
                left = if left.is_true() { yes.converted_for(no) } else { no.converted_for(yes) };
                continue;
            }
            let operator = BinaryOp::spelled(self.symbols.text(token));
            let Some(operator) = operator.filter(|operator| operator.precedence() >= precedence) else { break };
            self.tokens = &self.tokens[1..];
            let decided = operator == if left.is_true() { BinaryOp::Or } else { BinaryOp::And };
            let right = self.expression(operator.precedence() + 1, live && !decided)?;
            left = match left.apply(operator, right) {
                Ok(value) => value,
                Err(message) if live => return fail(token.span, message),
                Err(_) => left.converted_for(right),
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self, live: bool) -> Fallible<Value> {
        let [token, rest @ ..] = self.tokens else { return self.expected("a value") };
        let text = self.symbols.text(token);
        if !matches!(token.kind, Kind::Identifier | Kind::Number | Kind::Character)
            && !matches!(text, "(" | "+" | "-" | "!" | "~")
        {
            return self.expected("a value");
        }
        self.tokens = rest;
        let value = match (token.kind, text) {
            (Kind::Identifier, "sizeof") => return fail(token.span, "`sizeof` has no meaning in `#if`"),
            (Kind::Identifier, _) if rest.first().is_some_and(|next| next.is(Symbol::OPEN_PAREN)) => {
                return fail(token.span, format!("`{text}` is not a macro, so `#if` cannot call it"));
            }
            (Kind::Identifier, _) => Some(Value::from(text == "true")),
            (Kind::Number, _) => number(text),
            (Kind::Character, _) => character(text).map(Value::Signed),
            (_, "(") => {
                let value = self.expression(0, live)?;
                self.expect(Symbol::CLOSE_PAREN)?;
                Some(value)
            }
            (_, "+") => Some(self.expression(u8::MAX, live)?),
            (_, "!") => Some(Value::from(!self.expression(u8::MAX, live)?.is_true())),
            (_, "-") => Value::Signed(0).apply(BinaryOp::Sub, self.expression(u8::MAX, live)?).ok(),
            _ => Value::Signed(-1).apply(BinaryOp::BitXor, self.expression(u8::MAX, live)?).ok(),
        };
        value.map_or_else(|| fail(token.span, format!("`#if` cannot evaluate `{text}`")), Ok)
    }

    fn expect(&mut self, symbol: Symbol) -> Fallible<()> {
        match self.tokens {
            [token, rest @ ..] if token.is(symbol) => self.tokens = rest,
            _ => return self.expected(&format!("`{}`", self.symbols.name(symbol))),
        }
        Ok(())
    }

    fn expected<T>(&self, what: &str) -> Fallible<T> {
        let found = self.tokens.first().map_or("the end of the line".into(), |t| format!("`{}`", self.symbols.text(t)));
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

    /// Itself after the usual arithmetic conversions with `other`.
    fn converted_for(self, other: Self) -> Self {
        match (self, other) {
            (_, Self::Float(_)) => Self::Float(self.float()),
            (Self::Signed(value), Self::Unsigned(_)) => Self::Unsigned(value as u64),
            _ => self,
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
            let (a, b) = (left.float(), right.float());
            return Ok(Self::Float(match operator {
                Add => a + b,
                Sub => a - b,
                Mul => a * b,
                Div => a / b,
                _ if operator.is_comparison() => return Ok(compare(operator, a.partial_cmp(&b))),
                _ => return Err("this operator needs integers"),
            }));
        };
        let value = match operator {
            Add => a + b,
            Sub => a - b,
            Mul => a.wrapping_mul(b),
            Div => a.checked_div(b).ok_or("division by zero in the condition")?,
            Rem => a.checked_rem(b).ok_or("division by zero in the condition")?,
            Shl | Shr if (operator == Shl) == (b >= 0) => a << b.abs().min(64),
            Shl | Shr => a >> b.abs().min(64),
            BitAnd => a & b,
            BitXor => a ^ b,
            BitOr => a | b,
            _ => return Ok(compare(operator, Some(a.cmp(&b)))),
        };
        Ok(if let Self::Unsigned(_) = left { Self::Unsigned(value as u64) } else { Self::Signed(value as i64) })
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

fn number(text: &str) -> Option<Value> {
    let text = text.replace('\'', "").to_ascii_lowercase();
    let digits = text.trim_end_matches(['u', 'l']);
    let integer = match digits.split_at_checked(2) {
        Some(("0x", digits)) => u64::from_str_radix(digits, 16),
        Some(("0b", digits)) => u64::from_str_radix(digits, 2),
        _ if digits.contains(['.', 'e']) => return text.trim_end_matches(['f', 'l']).parse().ok().map(Value::Float),
        _ => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    let integer = integer.ok()?;
    Some(i64::try_from(integer).ok().filter(|_| !text.contains('u')).map_or(Value::Unsigned(integer), Value::Signed))
}

fn character(literal: &str) -> Option<i64> {
    let (prefix, inside) = literal.strip_suffix('\'')?.split_once('\'')?;
    let code = match inside.as_bytes() {
        [plain] => u32::from(*plain),
        [b'\\', b'x', ..] => u32::from_str_radix(&inside[2..], 16).ok()?,
        [b'\\', b'0'..=b'7', ..] => u32::from_str_radix(&inside[1..], 8).ok()?,
        [b'\\', letter] => {
            b"abtnvfr".iter().position(|known| known == letter).map_or((*letter).into(), |at| 7 + at as u32)
        }
        _ => return None,
    };
    Some(if prefix.is_empty() { (code as i8).into() } else { code.into() })
}
