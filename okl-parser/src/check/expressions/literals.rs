//! Numbers, characters and strings.

use okl_ir::Scalar::{self, F32, F64, I32, I64, U32, U64};
use okl_ir::constant::Constant;
use okl_ir::source::Span;
use okl_ir::tree::{Expr, ExprKind, Name, Type};

use crate::check::{Checked, Checker};

impl Checker<'_> {
    pub fn number(&mut self, spelling: &Name, span: Span) -> Checked<Expr> {
        let text = spelling.replace('\'', "").to_ascii_lowercase();
        let is_hex = text.starts_with("0x");
        let is_float = text.contains(['.', if is_hex { 'p' } else { 'e' }]);
        let value = if is_float { float(&text) } else { integer(&text) };
        let value = value.map_err(|problem| self.error(span, format!("`{spelling}` {problem}")))?;
        // A suffix with `l` means different things in different targets, and not all have `0b` and `'`.
        let is_portable = (is_float || is_hex) && text.len() == spelling.len() && !text.contains('l');
        let kept = (is_portable && value.float().is_finite()).then(|| spelling.clone());
        Ok(Expr::new(ExprKind::Literal(value, kept), value.scalar.into(), span))
    }

    pub fn character(&mut self, spelling: &Name, span: Span) -> Checked<Expr> {
        let (prefix, quoted) = spelling.split_at(spelling.find('\'').unwrap_or(0));
        let bytes = self.string_bytes(quoted, span)?;
        let letters: Vec<_> = String::from_utf8_lossy(&bytes).chars().collect();
        let wide = |scalar, value: u32| Ok(Expr::from(Constant::from_integer(scalar, value.into())).at(span));
        let byte = match (prefix, &bytes[..], &letters[..]) {
            ("" | "u8", &[byte], _) => byte,
            ("", [_, _] | [_, _, _] | [_, _, _, _], _) => {
                return wide(I32, bytes.iter().fold(0, |value, &byte| value << 8 | u32::from(byte)));
            }
            ("L" | "u" | "U", _, &[letter]) => {
                let scalar =
                    [("L", I32), ("u", Scalar::U16)].iter().find(|wide| wide.0 == prefix).map_or(U32, |wide| wide.1);
                return wide(scalar, if let [byte] = bytes[..] { byte.into() } else { letter.into() });
            }
            _ => return Err(self.error(span, "a character literal must hold one character")),
        };
        let kept = (prefix.is_empty() && spelling.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' '))
            .then(|| spelling.clone());
        Ok(Expr::new(ExprKind::Literal(Constant::from_integer(Scalar::I8, byte.into()), kept), Scalar::I8.into(), span))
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

fn integer(text: &str) -> Result<Constant, &'static str> {
    let digits = text.trim_end_matches(['u', 'l', 'z']);
    let (radix, body) = match digits.split_at_checked(2) {
        Some(("0x", body)) => (16, body),
        Some(("0b", body)) => (2, body),
        _ if digits.starts_with('0') => (8, digits),
        _ => (10, digits),
    };
    let candidates: &[Scalar] = match (&text[digits.len()..], radix) {
        _ if body.is_empty() || !body.chars().all(|digit| digit.is_digit(radix)) => return Err("is not a number"),
        ("", 10) => &[I32, I64, U64],
        ("", _) => &[I32, U32, I64, U64],
        ("u", _) => &[U32, U64],
        ("l" | "ll" | "z", _) => &[I64, U64],
        ("ul" | "lu" | "ull" | "llu" | "uz" | "zu", _) => &[U64],
        _ => return Err("is not a number"),
    };
    let value = i128::from_str_radix(body, radix).ok();
    let mut fitting = candidates.iter().filter_map(|&scalar| Some(Constant::from_integer(scalar, value?)));
    fitting.find(|constant| constant.integer() == value).ok_or("is too large for any integer type")
}

fn float(text: &str) -> Result<Constant, &'static str> {
    let digits = text.strip_suffix(['f', 'l']).unwrap_or(text);
    let scalar = if text.ends_with('f') { F32 } else { F64 };
    let value = match digits.strip_prefix("0x") {
        Some(digits) => hexadecimal_float(digits),
        None if scalar == F32 => digits.parse::<f32>().ok().map(f64::from),
        None => digits.parse().ok(),
    };
    value.map(|value| Constant::from_float(scalar, value)).ok_or("is not a number")
}

fn hexadecimal_float(digits: &str) -> Option<f64> {
    let (mantissa, exponent) = digits.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let scaled = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    Some(libm::ldexp(scaled as f64, exponent.parse::<i32>().ok()?.checked_sub(4 * fraction.len() as i32)?))
}

fn unquote(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while let [quote, inside @ ..] = rest.trim_ascii_start() {
        rest = matches!(quote, b'"' | b'\'').then_some(inside)?;
        loop {
            let (byte, after) = match rest {
                [end, after @ ..] if end == quote => break rest = after,
                [b'\\', escape @ ..] => unescape(escape)?,
                [byte, after @ ..] => (*byte, after),
                [] => return None,
            };
            bytes.push(byte);
            rest = after;
        }
    }
    Some(bytes)
}

/// The byte that the text after a backslash stands for, and what follows the escape.
fn unescape(text: &[u8]) -> Option<(u8, &[u8])> {
    let (radix, digits, most) = match text {
        [b'x', digits @ ..] => (16, digits, usize::MAX),
        [b'0'..=b'7', ..] => (8, text, 3),
        [b'u' | b'U', ..] | [] => return None,
        [letter, rest @ ..] => {
            let control =
                b"abefnrtv".iter().position(|known| known == letter).map(|at| b"\x07\x08\x1b\x0c\n\r\t\x0b"[at]);
            return Some((control.unwrap_or(*letter), rest));
        }
    };
    let length = digits.iter().take(most).take_while(|&&digit| char::from(digit).is_digit(radix)).count();
    Some((u8::from_str_radix(str::from_utf8(&digits[..length]).ok()?, radix).ok()?, &digits[length..]))
}
