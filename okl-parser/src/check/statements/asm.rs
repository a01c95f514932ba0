//! GNU inline assembly.
//!
//! Building and loading a kernel must run none of its code, but an assembler directive can put code where the loader
//! runs it, in `.init_array` for example. So a template may hold instructions, labels and the few directives that stay
//! within its own function.

use okl_ir::source::Span;
use okl_ir::tree::{Asm, Expr, StmtKind};

use crate::check::{Checked, Checker, all};
use crate::syntax;

/// The GNU assembler's directives that only add bytes to the current function, or choose its syntax.
const GNU_DIRECTIVES: &str = "align att_syntax balign byte endr inst intel_syntax long p2align quad rept short word";

/// The words with which PTX declares a register or a variable.
const PTX_DIRECTIVES: &str = "b8 b16 b32 b64 b128 f16 f16x2 f32 f64 local param pred reg s8 s16 s32 s64 shared u8 u16 \
    u32 u64 v2 v4";

impl<'a> Checker<'a> {
    pub(super) fn asm(&mut self, asm: &'a syntax::Asm, span: Span) -> Checked<StmtKind> {
        let template = self.string_bytes(&asm.template, span)?;
        if let Some(forbidden) = forbidden_part(&String::from_utf8_lossy(&template)) {
            let message = format!("`asm` cannot hold `{forbidden}`, which could reach outside its function");
            return Err(self.error(span, message));
        }

        let operands = || asm.outputs.iter().chain(&asm.inputs);
        Ok(StmtKind::Asm(Box::new(Asm {
            volatile: asm.volatile,
            template: asm.template.clone(),
            constraints: operands().map(|(constraint, _)| constraint.clone()).collect(),
            operands: all(operands().map(|(_, operand)| self.expr(operand).map(Expr::decay)))?,
            outputs: asm.outputs.len(),
            clobbers: asm.clobbers.clone(),
        })))
    }
}

/// The first part of `template` that is not known to stay within the function.
fn forbidden_part(template: &str) -> Option<String> {
    for reading in [template, &first_alternatives(template)] {
        let pieces = split_at_substitutions(reading);
        let joined = pieces.concat();
        // The compiler may print nothing for a substitution, so the text is read with and without a break there.
        if let Some(forbidden) = pieces.into_iter().chain([joined.as_str()]).find_map(forbidden_text) {
            return Some(forbidden.to_owned());
        }
    }
    None
}

/// The template as a compiler for x86 reads it, which takes `{a|b}` to mean `a`.
fn first_alternatives(template: &str) -> String {
    let groups = template.split('}').map(|group| group.split('|').next().unwrap_or_default());
    groups.collect::<Vec<_>>().join("}")
}

/// Splits a template at its operands, such as `%0` and `%w[sum]`, and at the `{`, `|` and `}` of dialect alternatives.
fn split_at_substitutions(mut rest: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut searched = 0;
    while let Some(offset) = rest[searched..].find(['%', '{', '|', '}']) {
        let start = searched + offset;
        match substitution_length(&rest[start..]) {
            Some(length) => {
                pieces.push(&rest[..start]);
                rest = &rest[start + length..];
                searched = 0;
            }
            None => searched = start + 1,
        }
    }
    pieces.push(rest);
    pieces
}

/// The length of the substitution with which `text` starts, or `None` if it starts with a register such as `%tid`.
fn substitution_length(text: &str) -> Option<usize> {
    let Some(after_percent) = text.strip_prefix('%') else {
        return Some(1);
    };
    if after_percent.starts_with(|c: char| c.is_ascii_punctuation() && c != '[') {
        return Some(2);
    }
    let operand = after_percent.strip_prefix(|c: char| c.is_ascii_alphabetic()).unwrap_or(after_percent);
    let rest = match operand.strip_prefix('[') {
        Some(named) => named.split_once(']')?.1,
        None => operand.trim_start_matches(|c: char| c.is_ascii_digit()),
    };
    (rest.len() < operand.len()).then_some(text.len() - rest.len())
}

fn forbidden_text(text: &str) -> Option<&str> {
    // A string or a comment that stays open would change how the compiler's own output is read.
    if let Some(forbidden) = ["\"", "/*"].into_iter().find(|forbidden| text.contains(forbidden)) {
        return Some(forbidden);
    }
    if text.ends_with('/') && !text.ends_with("//") {
        return Some("/");
    }

    let is_in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '.');
    let mut rest = text;
    while let Some(start) = rest.find(is_in_word) {
        let length = rest[start..].find(|c| !is_in_word(c)).unwrap_or(rest.len() - start);
        let word = &rest[start..start + length];
        rest = &rest[start + length..];

        // A label with a reserved name could take the place of a library's function that runs at load.
        let is_reserved_label = word.starts_with('_') && rest.trim_start().starts_with([':', '=']);
        if is_reserved_label || word.starts_with('.') && !is_allowed_directive(word) {
            return Some(word);
        }
    }
    None
}

/// Whether a word that starts with a dot is a local label or an allowed directive. PTX joins several, as in `.reg.f32`.
fn is_allowed_directive(word: &str) -> bool {
    let name = word.split('.').nth(1).unwrap_or_default();
    let is_known = GNU_DIRECTIVES.split(' ').chain(PTX_DIRECTIVES.split(' ')).any(|known| known == name);
    is_known || name.starts_with('L') || matches!(name, "x" | "y" | "z" | "w")
}
