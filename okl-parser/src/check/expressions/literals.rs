//! The literals: numbers, characters and strings.

use okl_ir::Scalar::{self, F32, F64, I32, I64, U32, U64};
use okl_ir::constant::Constant;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Name, Type};

use crate::check::{Checked, Checker};

impl Checker<'_> {
    pub fn number(&mut self, spelling: &Name, span: Span) -> Checked<Expr> {
        let text = spelling.replace('\'', "").to_ascii_lowercase();
        let is_hexadecimal = text.starts_with("0x");
        let exponent_letter = if is_hexadecimal { 'p' } else { 'e' };
        let is_real = text.contains(['.', exponent_letter]);
        let parsed = if is_real { real(&text) } else { integer(&text) };
        let value = parsed.map_err(|problem| self.error(span, format!("`{spelling}` {problem}")))?;

        // The user's spelling is printed where every target reads it alike. They differ on the suffix `l`, and not all
        // of them have `0b` or digit separators.
        let has_separators = text.len() != spelling.len();
        let is_portable = (is_real || is_hexadecimal) && !has_separators && !text.contains('l');
        let printed = (is_portable && value.float().is_finite()).then(|| spelling.clone());
        Ok(Expr::new(ExprKind::Literal(value, printed), value.scalar.into(), span))
    }

    pub fn character(&mut self, spelling: &Name, span: Span) -> Checked<Expr> {
        let (prefix, quoted) = spelling.split_at(spelling.find('\'').unwrap_or(0));
        let bytes = self.string_bytes(quoted, span)?;
        let Some(value) = character_value(prefix, &bytes) else {
            return Err(self.error(span, "a character literal must hold one character"));
        };
        let is_printable = spelling.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ');
        let printed = (prefix.is_empty() && bytes.len() == 1 && is_printable).then(|| spelling.clone());
        Ok(Expr::new(ExprKind::Literal(value, printed), value.scalar.into(), span))
    }

    pub fn string(&mut self, spelling: &Name, span: Span) -> Checked<Expr> {
        let length = self.string_bytes(spelling, span)?.len() as u64 + 1;
        Ok(Expr::new(ExprKind::String(spelling.clone()), Type::from(Scalar::I8).constant().array(length), span))
    }

    /// The bytes of one or more quoted literals, with no final zero.
    pub fn string_bytes(&mut self, spelling: &str, span: Span) -> Checked<Vec<u8>> {
        unquote(spelling.as_bytes())
            .ok_or_else(|| self.error(span, "only plain strings with escapes for single bytes are supported in OKL"))
    }
}

/// The value of a character literal that has this `prefix` and these `bytes` between its quotes.
fn character_value(prefix: &str, bytes: &[u8]) -> Option<Constant> {
    let scalar = match prefix {
        "L" => I32,
        "u" => Scalar::U16,
        "U" => U32,
        _ if bytes.len() == 1 => Scalar::I8,
        // As in GCC, a literal such as `'ab'` is an `int` whose last byte is the lowest.
        "" if (2..=4).contains(&bytes.len()) => {
            let value = bytes.iter().fold(0, |value, &byte| value << 8 | i128::from(byte));
            return Some(Constant::from_integer(I32, value));
        }
        _ => return None,
    };
    if let &[byte] = bytes {
        return Some(Constant::from_integer(scalar, byte.into()));
    }
    let letter: char = String::from_utf8_lossy(bytes).parse().ok()?;
    Some(Constant::from_integer(scalar, u32::from(letter).into()))
}

/// Reads an integer literal in lower case. Its type is the first that its suffix allows and that holds its value.
fn integer(text: &str) -> Result<Constant, &'static str> {
    let number = text.trim_end_matches(['u', 'l', 'z']);
    let suffix = &text[number.len()..];
    let (radix, digits) = match number.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ if number.starts_with('0') => (8, number),
        _ => (10, number),
    };
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return Err("is not a number");
    }
    let types: &[Scalar] = match suffix {
        "" if radix == 10 => &[I32, I64, U64],
        "" => &[I32, U32, I64, U64],
        "u" => &[U32, U64],
        "l" | "ll" | "z" => &[I64, U64],
        "ul" | "lu" | "ull" | "llu" | "uz" | "zu" => &[U64],
        _ => return Err("is not a number"),
    };

    if let Ok(value) = i128::from_str_radix(digits, radix) {
        for &scalar in types {
            let constant = Constant::from_integer(scalar, value);
            if constant.integer() == Some(value) {
                return Ok(constant);
            }
        }
    }
    Err("is too large for any integer type")
}

/// Reads a floating-point literal in lower case.
fn real(text: &str) -> Result<Constant, &'static str> {
    let digits = text.strip_suffix(['f', 'l']).unwrap_or(text);
    let scalar = if text.ends_with('f') { F32 } else { F64 };
    let value = match digits.strip_prefix("0x") {
        Some(digits) => hexadecimal_real(digits),
        // Reading it as a `double` first would round it twice.
        None if scalar == F32 => digits.parse::<f32>().ok().map(f64::from),
        None => digits.parse().ok(),
    };
    value.map(|value| Constant::from_float(scalar, value)).ok_or("is not a number")
}

fn hexadecimal_real(digits: &str) -> Option<f64> {
    let (mantissa, exponent) = digits.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    // Each digit after the point is worth four bits.
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(4 * fraction.len() as i32)?;
    Some(libm::ldexp(mantissa as f64, exponent))
}

/// The bytes of one or more literals with spaces between them, or `None` if one has a prefix or a wide escape.
fn unquote(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while let [quote, inside @ ..] = rest.trim_ascii_start() {
        if !matches!(quote, b'"' | b'\'') {
            return None;
        }
        rest = inside;
        while rest.first()? != quote {
            let (byte, after) = match rest {
                [b'\\', escape @ ..] => unescape(escape)?,
                _ => (rest[0], &rest[1..]),
            };
            bytes.push(byte);
            rest = after;
        }
        rest = &rest[1..];
    }
    Some(bytes)
}

/// The byte that the text after a backslash stands for, and what follows the escape.
fn unescape(text: &[u8]) -> Option<(u8, &[u8])> {
    let (&letter, rest) = text.split_first()?;
    let byte = match letter {
        b'x' => return numeric_escape(rest, 16, usize::MAX),
        b'0'..=b'7' => return numeric_escape(text, 8, 3),
        b'u' | b'U' => return None,
        b'a' => 0x07,
        b'b' => 0x08,
        b'e' => 0x1b,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0b,
        other => other,
    };
    Some((byte, rest))
}

/// Reads at `most` so many digits, and returns their value and the text after them.
fn numeric_escape(text: &[u8], radix: u32, most: usize) -> Option<(u8, &[u8])> {
    let length = text.iter().take(most).take_while(|&&digit| char::from(digit).is_digit(radix)).count();
    let (digits, rest) = text.split_at(length);
    let byte = u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()?;
    Some((byte, rest))
}
