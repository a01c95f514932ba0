//! Deals with what only advises a C compiler: keywords such as `inline`, GNU and C++ attributes, and misplaced pragmas.
//!
//! Most of it is taken out. An attribute that the checker needs is rewritten in a form that the grammar knows, and one
//! that would change what the code means is refused.

use okl_ir::diagnostic::{Diagnostic, Fallible, fail};

use super::unsupported;
use crate::preprocess::{Kind, Symbol, Symbols, Token, parenthesised};
use crate::syntax::GNU_ATTRIBUTES;
use crate::warnings::warn;

/// The attributes that are dropped without a word, since they change no result.
const HARMLESS: &str = "always_inline amdgpu_flat_work_group_size artificial assume assume_aligned cold const \
    convergent deprecated device disable_loop_pipelining fallthrough flatten forceinline gnu_inline hot host \
    intel_reqd_sub_group_size ivdep kernel_args_restrict launch_bounds leaf likely loop_coalesce malloc \
    max_work_group_size maxnreg maybe_unused minsize no_instrument_function no_sanitize no_stack_protector noclone \
    nodiscard noinline noipa nonnull noreturn nosvm nothrow opencl_unroll_hint optimize optnone overloadable pure \
    reqd_sub_group_size reqd_work_group_size returns_nonnull simd target target_clones unlikely unused used \
    vec_type_hint visibility warn_unused_result work_group_size_hint";

/// The attributes that change a layout, a place in memory or what runs. To drop one would give a wrong result.
const MEANINGFUL: &str = "address_space alias cleanup constant constructor designated_init destructor global ifunc \
    local managed matrix_type may_alias mode ms_struct naked neon_vector_type no_unique_address opencl_constant \
    opencl_global opencl_local packed scalar_storage_order section shared transparent_union weakref";

#[derive(Clone, Copy)]
enum Hint {
    /// A keyword such as `inline`.
    Word,
    /// A keyword that may have arguments, such as `noexcept`.
    Call,
    GnuAttribute,
    Extern,
}

pub(super) fn remove(tokens: &[Token], symbols: &mut Symbols, warnings: &mut Vec<Diagnostic>) -> Fallible<Vec<Token>> {
    let hints = symbols.names().iter().map(|name| hint_named(name)).collect();
    let kept = Vec::with_capacity(tokens.len() + 1);
    let mut filter = Filter { symbols, warnings, hints, kept, open_parentheses: 0 };
    let mut rest = tokens;
    while let [token, after @ ..] = rest {
        let skipped = filter.read(token, after)?;
        rest = after.get(skipped..).unwrap_or_default();
    }
    Ok(filter.kept)
}

fn hint_named(name: &str) -> Option<Hint> {
    match name {
        "inline" | "__inline" | "__inline__" | "__forceinline" | "__forceinline__" | "__noinline__" => Some(Hint::Word),
        "explicit" | "register" | "__device__" | "__host__" | "__extension__" | "_Noreturn" => Some(Hint::Word),
        "noexcept" | "__launch_bounds__" | "__maxnreg__" => Some(Hint::Call),
        "__attribute__" | "__attribute" => Some(Hint::GnuAttribute),
        "extern" => Some(Hint::Extern),
        _ => None,
    }
}

struct Filter<'a> {
    symbols: &'a mut Symbols,
    warnings: &'a mut Vec<Diagnostic>,
    /// The hint that each symbol is, if any.
    hints: Vec<Option<Hint>>,
    kept: Vec<Token>,
    open_parentheses: usize,
}

impl Filter<'_> {
    /// Keeps, drops or rewrites what starts with `token`. Returns how many of the tokens `after` it belong to that.
    fn read(&mut self, token: &Token, after: &[Token]) -> Fallible<usize> {
        let next_is = |symbol| after.first().is_some_and(|next| next.is(symbol));
        match self.hint(token) {
            Some(Hint::Word) => return Ok(0),
            Some(Hint::Call) if !next_is(Symbol::OPEN_PAREN) => return Ok(0),
            Some(Hint::Call) => {
                return match parenthesised(after) {
                    Some(arguments) => Ok(arguments.len() + 2),
                    None => fail(after[0].span, "unclosed `(`"),
                };
            }
            Some(Hint::GnuAttribute) => return self.gnu_attributes(token, after),
            Some(Hint::Extern) if is_linkage_of_one_declaration(after) => return Ok(1),
            Some(Hint::Extern) | None => {}
        }
        if token.is(Symbol::OPEN_BRACKET) && next_is(Symbol::OPEN_BRACKET) {
            return self.cpp_attributes(token, after);
        }
        if token.kind == Kind::Pragma {
            let length = after.iter().take_while(|token| token.kind != Kind::PragmaEnd).count() + 1;
            if !self.is_before_statement(after.get(length)) {
                return Ok(length);
            }
        }

        if token.is(Symbol::OPEN_PAREN) {
            self.open_parentheses += 1;
        } else if token.is(Symbol::CLOSE_PAREN) {
            self.open_parentheses = self.open_parentheses.saturating_sub(1);
        }
        self.kept.push(*token);
        Ok(0)
    }

    fn hint(&self, token: &Token) -> Option<Hint> {
        let hint = self.hints[token.symbol.index()]?;
        let names_attribute = self.kept.last().is_some_and(|previous| previous.is(Symbol::AT));
        (token.kind == Kind::Identifier && !names_attribute).then_some(hint)
    }

    /// Whether a statement may start here, with `next`. A pragma anywhere else applies to nothing.
    fn is_before_statement(&self, next: Option<&Token>) -> bool {
        let follows_operator = self.kept.last().is_some_and(|previous| {
            previous.kind == Kind::Punctuator && !matches!(self.symbols.text(previous), ";" | "{" | "}" | ")" | ":")
        });
        let precedes_else = next.is_some_and(|next| next.is(Symbol::ELSE));
        self.open_parentheses == 0 && !follows_operator && !precedes_else
    }

    /// Reads the `((...))` after `__attribute__`, and returns its length.
    fn gnu_attributes(&mut self, keyword: &Token, after: &[Token]) -> Fallible<usize> {
        let outer = parenthesised(after).unwrap_or_default();
        match parenthesised(outer) {
            Some(list) if list.len() + 2 == outer.len() => {
                self.attribute_list(list)?;
                Ok(outer.len() + 2)
            }
            _ => fail(keyword.span, "expected `((...))` after `__attribute__`"),
        }
    }

    /// Reads the rest of `[[...]]` after its first bracket, and returns the length of that rest.
    fn cpp_attributes(&mut self, open: &Token, after: &[Token]) -> Fallible<usize> {
        let is_end = |pair: &[Token]| pair.iter().all(|token| token.is(Symbol::CLOSE_BRACKET));
        let Some(end) = after.windows(2).position(is_end) else {
            return fail(open.span, "unclosed `[[`");
        };
        self.attribute_list(&after[1..end])?;
        Ok(end + 2)
    }

    fn attribute_list(&mut self, mut list: &[Token]) -> Fallible<()> {
        while let Some(name) = list.split_off_first() {
            let length = parenthesised(list).map_or(0, |inside| inside.len() + 2);
            let (arguments, rest) = list.split_at(length);
            list = rest;
            if self.symbols.text(name).starts_with("okl") {
                return unsupported(name.span, "writing `[[okl...]]` in place of `@`");
            }
            let is_namespace = list.first().is_some_and(|next| next.is(Symbol::SCOPE));
            if !is_namespace && !name.is(Symbol::COMMA) && !name.is(Symbol::SCOPE) {
                self.attribute(name, arguments)?;
            }
        }
        Ok(())
    }

    /// Deals with one attribute. Its `arguments` include their parentheses.
    fn attribute(&mut self, name: &Token, arguments: &[Token]) -> Fallible<()> {
        let written = self.symbols.name(name.symbol).clone();
        let bare = written.trim_matches('_');
        let is_among = |list: &str| list.split(' ').any(|known| known == bare);

        if bare == "aligned" {
            if arguments.is_empty() {
                return unsupported(name.span, "`aligned` with no number");
            }
            self.kept.push(Token { symbol: Symbol::ALIGNAS, ..*name });
            self.kept.extend(arguments);
        } else if let Some(reserved) = GNU_ATTRIBUTES.iter().find(|known| known.trim_matches('_') == bare) {
            self.kept.push(Token::new(Kind::Punctuator, Symbol::AT, name.span));
            self.kept.push(Token { symbol: self.symbols.intern(reserved), ..*name });
            self.kept.extend(arguments);
        } else if is_among(MEANINGFUL) || name.kind != Kind::Identifier {
            return unsupported(name.span, &format!("the attribute `{written}`"));
        } else if !is_among(HARMLESS) {
            warn(self.warnings, Diagnostic::warning(name.span, format!("the attribute `{written}` is ignored")));
        }
        Ok(())
    }
}

/// Whether the tokens after an `extern` are a `"C"` that opens no block.
fn is_linkage_of_one_declaration(after: &[Token]) -> bool {
    matches!(after, [language, next, ..] if language.kind == Kind::String && !next.is(Symbol::OPEN_BRACE))
}
