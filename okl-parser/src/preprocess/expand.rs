//! Macro expansion: reading the arguments of a macro, and substituting them in its body.

use okl_ir::diagnostic::{Diagnostic, Fallible, fail};
use okl_ir::source::{ExpansionId, Span};

use super::define::{Builtin, Definition, Macro, Part};
use super::lexer::{escape, first_token};
use super::{Kind, Preprocessor, Role, Symbol, Token};
use crate::limits;

/// One use of a macro.
struct Call {
    expansion: ExpansionId,
    arguments: Vec<Argument>,
    /// Whether the use has nothing, not even a comma, where the macro has `...`.
    omits_variadic: bool,
}

#[derive(Default)]
struct Argument {
    written: Vec<Token>,
    /// Its tokens with their macros expanded, which are worked out when they are first needed.
    expanded: Option<Vec<Token>>,
}

impl Preprocessor<'_> {
    /// The next token that is not a macro.
    pub(super) fn next_expanded(&mut self) -> Fallible<Option<Token>> {
        while let Some(token) = self.next_unexpanded()? {
            if token.kind != Kind::Identifier || token.frozen {
                return Ok(Some(token));
            }
            if self.state.in_condition && token.is(Symbol::DEFINED) {
                return self.defined_operator(token).map(Some);
            }
            match self.macros.get(token.symbol).cloned().as_deref() {
                Some(Macro::Builtin(builtin)) => return self.expand_builtin(token, *builtin).map(Some),
                Some(Macro::Defined(found)) if found.parameters.is_none() || self.next_is(Symbol::OPEN_PAREN) => {
                    self.expand_macro(token, found)?;
                }
                None if token.is(Symbol::ASSERT) && self.drop_assertion(token) => {}
                _ => return Ok(Some(token)),
            }
        }
        Ok(None)
    }

    /// Replaces `assert(...)` with `((void)0)` if `NDEBUG` is in force, and returns whether it did. Otherwise `assert`
    /// is left for the checker, which knows it as a built-in function.
    fn drop_assertion(&mut self, name: Token) -> bool {
        let is_disabled = self.state.header_saw_ndebug.unwrap_or(self.macros.get(Symbol::NDEBUG).is_some());
        if !is_disabled || self.take_parenthesised().is_none() {
            return false;
        }
        let mut tokens = Vec::new();
        for text in ["(", "(", "void", ")", "0", ")"] {
            let (kind, _) = first_token(text);
            tokens.push(Token::new(kind, self.symbols.intern(text), name.span));
        }
        self.push_context(tokens, Role::Inserted);
        true
    }

    /// Expands the macros in `tokens`, as if nothing came after them.
    pub(super) fn expand_all(&mut self, tokens: &[Token]) -> Fallible<Vec<Token>> {
        let Some(first) = tokens.first() else { return Ok(Vec::new()) };
        if self.state.used.macro_nesting == limits::NESTING {
            return fail(first.span, format!("macro calls are nested more than {} deep", limits::NESTING));
        }
        self.state.used.macro_nesting += 1;
        self.push_context(tokens.to_vec(), Role::Isolated);
        let mut expanded = Vec::with_capacity(tokens.len());
        while let Some(token) = self.next_expanded()? {
            expanded.push(token);
        }
        self.state.contexts.pop();
        self.state.space_pending = false;
        self.state.used.macro_nesting -= 1;
        Ok(expanded)
    }

    /// Counts `work` against the limit on macro expansion.
    pub(super) fn charge(&mut self, work: usize, span: Span) -> Fallible<()> {
        self.state.used.expansion_work += work;
        if self.state.used.expansion_work > limits::EXPANSION_WORK {
            let message = format!("macros expand to more than {} tokens", limits::EXPANSION_WORK);
            return fail(self.sources.outermost(span), message);
        }
        Ok(())
    }

    fn expand_builtin(&mut self, name: Token, builtin: Builtin) -> Fallible<Token> {
        let location = self.sources.locate(name.span);
        let (kind, text) = match builtin {
            Builtin::File => (Kind::String, format!("\"{}\"", escape(location.map_or("", |at| at.path)))),
            Builtin::Line => (Kind::Number, location.map_or(0, |at| at.line).to_string()),
            Builtin::Counter => {
                self.state.counter += 1;
                (Kind::Number, (self.state.counter - 1).to_string())
            }
            Builtin::HasInclude => (Kind::Number, u8::from(self.has_include(name)?).to_string()),
            Builtin::Token(kind, text) => (kind, text.to_owned()),
        };
        self.charge(text.len(), name.span)?;
        Ok(Token { kind, symbol: self.symbols.intern(&text), ..name })
    }

    fn expand_macro(&mut self, name: Token, definition: &Definition) -> Fallible<()> {
        let mut arguments = Vec::new();
        let mut used_at = name.span;
        let mut omits_variadic = false;
        if let Some(count) = definition.parameters {
            (arguments, used_at) = self.read_arguments(name, definition)?;
            // `F()` has one empty argument if `F` takes exactly one, and otherwise none.
            if count <= 1 && arguments.len() == 1 && arguments[0].written.is_empty() {
                arguments.truncate(if definition.variadic { 0 } else { count });
            }
            omits_variadic = definition.variadic && arguments.len() + 1 == count;
            if omits_variadic {
                arguments.push(Argument::default());
            }
            if arguments.len() != count {
                arguments = self.recount_arguments(name, definition, arguments)?;
            }
        }
        self.charge(1, name.span)?;
        let expansion = self.sources.add_expansion(definition.name, used_at);
        let mut call = Call { expansion, arguments, omits_variadic };
        let mut tokens = Vec::with_capacity(definition.body.len());
        self.substitute(&definition.body, &mut call, &mut tokens)?;
        tokens.retain(|token| token.kind != Kind::Nothing);
        if let Some(first) = tokens.first_mut() {
            first.follows_space = false;
        }
        self.state.space_pending = name.follows_space;
        self.macros.set_expanding(name.symbol, true);
        self.push_context(tokens, Role::Expansion(name.symbol));
        Ok(())
    }

    /// Reads from the `(` after `name` to its `)`. Returns the arguments and the span of the whole use.
    fn read_arguments(&mut self, name: Token, definition: &Definition) -> Fallible<(Vec<Argument>, Span)> {
        self.take();
        let mut arguments = Vec::new();
        let mut written = Vec::new();
        let mut depth = 0;
        while let Some(token) = self.next_unexpanded()? {
            self.charge(1, name.span)?;
            // The commas among the arguments for `...` are part of that one argument.
            let is_in_variadic = definition.variadic && Some(arguments.len() + 1) == definition.parameters;
            let ends_list = depth == 0 && token.is(Symbol::CLOSE_PAREN);
            let ends_argument = depth == 0 && token.is(Symbol::COMMA) && !is_in_variadic;
            if ends_list || ends_argument {
                arguments.push(Argument { written: std::mem::take(&mut written), expanded: None });
            } else {
                depth += token.parenthesis_step();
                written.push(Token { starts_line: false, ..token });
            }
            if ends_list {
                return Ok((arguments, self.sources.join(name.span, token.span)));
            }
        }
        fail(name.span, format!("expected `)` after the arguments of the macro `{}`", self.symbols.text(&name)))
    }

    /// Counts the arguments as OCCA does, where C finds too many or too few. OCCA lets a comma end the list, and it
    /// expands macros before it looks for commas, so one macro can stand for several arguments.
    fn recount_arguments(
        &mut self,
        name: Token,
        definition: &Definition,
        mut written: Vec<Argument>,
    ) -> Fallible<Vec<Argument>> {
        let error = self.wrong_argument_count(name, definition, written.len());
        let count = definition.parameters.unwrap_or(0);
        let ends_with_comma = matches!(&written[..], [_, .., last] if last.written.is_empty());
        if ends_with_comma {
            written.pop();
        }
        if ends_with_comma && written.len() == count {
            let message = format!("the `,` after the last argument of `{}` is ignored", self.symbols.text(&name));
            self.warn(Diagnostic::warning(name.span, message));
            return Ok(written);
        }

        let mut arguments = Vec::new();
        for argument in &mut written {
            let mut depth = 0;
            let parts = self.expanded(argument)?.split(|token| {
                depth += token.parenthesis_step();
                depth == 0 && token.is(Symbol::COMMA)
            });
            arguments.extend(parts.map(|part| Argument { written: part.to_vec(), expanded: Some(part.to_vec()) }));
        }
        if arguments.len() != count {
            return Err(error.into());
        }
        let message = format!("a macro stands for several arguments of `{}`", self.symbols.text(&name));
        self.warn(Diagnostic::warning(name.span, message).help("C counts a macro's arguments before it expands them"));
        Ok(arguments)
    }

    fn wrong_argument_count(&self, name: Token, definition: &Definition, given: usize) -> Diagnostic {
        let needed = definition.parameters.unwrap_or(0) - usize::from(definition.variadic);
        let message = format!(
            "the macro `{}` takes {}{needed} argument{}, but is given {given}",
            self.symbols.text(&name),
            if definition.variadic { "at least " } else { "" },
            if needed == 1 { "" } else { "s" },
        );
        Diagnostic::error(name.span, message).related(definition.name, "it is defined here")
    }

    /// Appends the tokens of `parts`. Each part gives at least one, if only `Kind::Nothing`.
    fn substitute(&mut self, parts: &[Part], call: &mut Call, output: &mut Vec<Token>) -> Fallible<()> {
        // The place of a `##` that waits for its right operand.
        let mut pasting = None;
        // How OCCA would spell the last token, if that token was pasted.
        let mut occa_spelling: Option<String> = None;
        for (index, part) in parts.iter().enumerate() {
            let start = output.len();
            let written = self.substitute_part(part, call, output)?;
            let span = written.span.produced_by(call.expansion);
            if let Part::Paste(_) = part {
                pasting = Some(span);
                continue;
            }
            if output.len() == start {
                output.push(Token::nothing(span));
            }
            output[start].follows_space = written.follows_space;
            self.charge(output.len() - start, span)?;

            let earlier_spelling = occa_spelling.take();
            let Some(span) = pasting.take() else { continue };
            let left = output[start - 1];
            let right = output.remove(start);
            let spelling = earlier_spelling.unwrap_or_else(|| self.value_of(left).to_owned()) + self.value_of(right);
            self.charge(spelling.len(), span)?;
            let goes_on = output.len() == start && matches!(parts.get(index + 1), Some(Part::Paste(_)));
            if goes_on {
                output[start - 1] = self.paste(left, right, span)?;
                occa_spelling = Some(spelling);
            } else {
                output[start - 1] = self.last_paste(left, right, &spelling, span)?;
            }
        }
        Ok(())
    }

    /// Appends the tokens of `part`, and returns the token that it was written as.
    fn substitute_part(&mut self, part: &Part, call: &mut Call, output: &mut Vec<Token>) -> Fallible<Token> {
        let written = part.token();
        let span = written.span.produced_by(call.expansion);
        match part {
            Part::Paste(_) => {}
            Part::OptionalComma(_) if call.omits_variadic => {}
            Part::Token(_) | Part::OptionalComma(_) => output.push(Token { span, ..written }),
            Part::Expanded(_, index) => output.extend(self.expanded(&mut call.arguments[*index])?),
            Part::Verbatim(_, index) => output.extend(&call.arguments[*index].written),
            Part::Stringify(_, operand) => {
                let mut tokens = Vec::new();
                self.substitute_part(operand, call, &mut tokens)?;
                output.push(self.stringify(&tokens, span)?);
            }
            Part::Optional(_, parts) => {
                if let Some(variadic) = call.arguments.last_mut()
                    && !self.expanded(variadic)?.is_empty()
                {
                    self.substitute(parts, call, output)?;
                }
            }
        }
        Ok(written)
    }

    fn expanded<'t>(&mut self, argument: &'t mut Argument) -> Fallible<&'t [Token]> {
        let expanded = match argument.expanded.take() {
            Some(expanded) => expanded,
            None => self.expand_all(&argument.written)?,
        };
        Ok(argument.expanded.insert(expanded))
    }

    /// Applies `#`.
    fn stringify(&mut self, tokens: &[Token], span: Span) -> Fallible<Token> {
        let mut text = String::from('"');
        for token in tokens.iter().filter(|token| token.kind != Kind::Nothing) {
            self.charge(self.symbols.text(token).len(), span)?;
            if token.follows_space && text.len() > 1 {
                text.push(' ');
            }
            match token.kind {
                Kind::String | Kind::Character => text += &escape(self.symbols.text(token)),
                _ => text += self.symbols.text(token),
            }
        }
        text.push('"');
        if first_token(&text) != (Kind::String, text.len()) {
            return fail(span, format!("`#` gives {text}, which is not a string"));
        }
        Ok(Token::new(Kind::String, self.symbols.intern(&text), span))
    }
}
