//! OCCA's relaxed JSON. No JSON5 reader will do: a bare key may hold any character, as in `okl/enabled` and
//! `OP(a,b)`, and a number is C source text, such as `1.0f`, that must reach the kernel as it was written.

use crate::{Error, Result};

const MAX_DEPTH: usize = 64;

#[derive(Debug, PartialEq)]
pub(super) enum Json {
    /// A string, or a bare word such as a number or `true`.
    Text(String),
    Null,
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

/// Reads an object, whose outer braces may be left out.
pub(super) fn parse(text: &str) -> Result<Vec<(String, Json)>> {
    let mut reader = Reader { text, rest: text };
    let close = if reader.take('{') { Some('}') } else { None };
    let members = reader.list(close, |reader| reader.member(0))?;
    if reader.peek().is_some() {
        return reader.expected("the end");
    }
    Ok(members)
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Reader<'_> {
    fn value(&mut self, depth: usize) -> Result<Json> {
        if depth > MAX_DEPTH {
            return self.expected(&format!("at most {MAX_DEPTH} levels of nesting"));
        }
        if self.take('{') {
            self.list(Some('}'), |reader| reader.member(depth + 1)).map(Json::Object)
        } else if self.take('[') {
            self.list(Some(']'), |reader| reader.value(depth + 1)).map(Json::Array)
        } else if let Some(string) = self.string()? {
            Ok(Json::Text(string))
        } else {
            let word = self.word("a value", &[',', ':', '{', '}', '[', ']'])?;
            Ok(if word == "null" { Json::Null } else { Json::Text(word) })
        }
    }

    fn member(&mut self, depth: usize) -> Result<(String, Json)> {
        let key = match self.string()? {
            Some(key) => key,
            None => self.word("a key", &[':', '{', '}'])?,
        };
        if !self.take(':') {
            return self.expected("`:`");
        }
        Ok((key, self.value(depth)?))
    }

    /// Items between commas, up to `close` or, without one, the end.
    fn list<T>(&mut self, close: Option<char>, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while self.peek() != close {
            items.push(item(self)?);
            if !self.take(',') && self.peek() != close {
                return match close {
                    Some(close) => self.expected(&format!("`,` or `{close}`")),
                    None => self.expected("`,`"),
                };
            }
        }
        // This takes `close`, or nothing at the end.
        self.next();
        Ok(items)
    }

    fn string(&mut self) -> Result<Option<String>> {
        let Some(quote @ ('"' | '\'')) = self.peek() else { return Ok(None) };
        self.next();
        let mut string = String::new();
        loop {
            match self.next() {
                None => return self.expected(&format!("a closing {quote}")),
                Some(character) if character == quote => return Ok(Some(string)),
                Some('\\') => match self.next() {
                    None | Some('\n') => {}
                    Some('n') => string.push('\n'),
                    Some('r') => string.push('\r'),
                    Some('t') => string.push('\t'),
                    Some('u') => string.push(self.code_point()?),
                    Some(character) => string.push(character),
                },
                Some(character) => string.push(character),
            }
        }
    }

    fn code_point(&mut self) -> Result<char> {
        let code = self.rest.get(..4).and_then(|digits| u32::from_str_radix(digits, 16).ok());
        let Some(character) = code.and_then(char::from_u32) else { return self.expected("a character's code") };
        self.rest = &self.rest[4..];
        Ok(character)
    }

    fn word(&mut self, what: &str, ends: &[char]) -> Result<String> {
        let length = self.rest.find(|c: char| c.is_whitespace() || ends.contains(&c)).unwrap_or(self.rest.len());
        if length == 0 {
            return self.expected(what);
        }
        let (word, rest) = self.rest.split_at(length);
        self.rest = rest;
        Ok(word.into())
    }

    /// The next character that is not blank or in a comment.
    fn peek(&mut self) -> Option<char> {
        loop {
            self.rest = self.rest.trim_start();
            let Some(comment) = self.rest.strip_prefix("//") else { return self.rest.chars().next() };
            self.rest = comment.split_once('\n').map_or("", |(_, rest)| rest);
        }
    }

    fn take(&mut self, wanted: char) -> bool {
        let is_next = self.peek() == Some(wanted);
        if is_next {
            self.next();
        }
        is_next
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        let position = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        let next: String = self.rest.chars().take(20).collect();
        let found = if next.is_empty() { "the end".into() } else { format!("`{}`", next.escape_debug()) };
        Err(Error::Invalid(format!("in the properties, at character {position}: expected {what}, but found {found}")))
    }
}
