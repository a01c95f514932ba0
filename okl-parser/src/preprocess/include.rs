//! Finding, reading and opening files.

use std::path::{Path, PathBuf};

use okl_ir::diagnostic::{Diagnostic, Fallible, fail};
use okl_ir::source::{Span, decode};

use super::lexer::{lex, too_many_tokens};
use super::{Kind, OpenFile, Preprocessor, Symbol, Token};
use crate::limits;
use crate::syntax::Ident;

/// The C library's headers, which may be named in quotes too, as may their C++ forms such as `cmath`.
const C_HEADERS: &str = "assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal stdalign \
    stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string tgmath threads time uchar wchar wctype";
const CPP_HEADERS: &str = "algorithm array atomic bit bitset chrono complex functional initializer_list iomanip iostream \
    iterator limits memory numbers numeric random string tuple type_traits utility vector any charconv codecvt compare \
    condition_variable deque exception execution filesystem forward_list fstream future ios iosfwd istream list locale \
    map memory_resource mutex new optional ostream queue ratio regex scoped_allocator set shared_mutex sstream stack \
    stdexcept streambuf string_view strstream syncstream system_error thread typeindex typeinfo unordered_map \
    unordered_set valarray variant";

/// What `#include` or `__has_include` names.
struct Header {
    name: String,
    quoted: bool,
    span: Span,
}

impl Preprocessor<'_> {
    /// Obeys `#include`.
    pub(super) fn include(&mut self, directive: &Token, line: &[Token]) -> Fallible<()> {
        let header = self.header(directive, line)?;
        let folders = self.folders_for(&header);
        if let Some((path, bytes)) = self.find(header.name.as_ref(), &folders, header.span)? {
            return self.open(path, &bytes, header.span);
        }
        if header.quoted && !is_standard(&header.name) && !self.input.defers_missing_includes {
            return not_found(header.name.as_ref(), &folders, header.span);
        }

        // The header is left to the back end's compiler.
        if matches!(&*header.name, "assert.h" | "cassert") {
            self.state.header_saw_ndebug = Some(self.macros.get(Symbol::NDEBUG).is_some());
        }
        if !self.state.system_headers.iter().any(|known| *known.name == header.name) {
            self.state.system_headers.push(Ident { name: header.name.into(), span: header.span });
        }
        Ok(())
    }

    /// Opens one of the files that the caller asks to have included.
    pub(super) fn force_include(&mut self, name: &Path) -> Fallible<()> {
        let mut folders = vec![PathBuf::new(), folder_of(&self.input.path)];
        folders.extend_from_slice(&self.input.include_paths);
        folders.dedup();
        match self.find(name, &folders, Span::default())? {
            Some((path, bytes)) => self.open(path, &bytes, Span::default()),
            None => not_found(name, &folders, Span::default()),
        }
    }

    /// Reads the operand of `__has_include`, and returns whether `#include` would find it.
    pub(super) fn has_include(&mut self, operator: Token) -> Fallible<bool> {
        let operand = match self.take_parenthesised() {
            Some(operand) if self.state.in_condition => operand,
            _ => return fail(operator.span, "`__has_include` belongs in `#if`, with a file's name in parentheses"),
        };
        let header = self.header(&operator, &operand)?;
        let folders = self.folders_for(&header);
        let found = self.find(header.name.as_ref(), &folders, header.span)?;
        Ok(found.is_some() || is_standard(&header.name))
    }

    /// Reads the `"name"` or `<name>` on the `line` after `directive`, which a macro may stand for.
    fn header(&mut self, directive: &Token, line: &[Token]) -> Fallible<Header> {
        let line = match line.first() {
            Some(first) if first.kind == Kind::Identifier => &self.expand_all(line)?,
            _ => line,
        };
        let first = line.first().unwrap_or(directive);
        let mut header = Header { name: String::new(), quoted: first.kind == Kind::String, span: first.span };
        if header.quoted {
            header.name = self.symbols.text(first).trim_matches('"').to_owned();
        } else if first.is(Symbol::LESS)
            && let Some(close) = line.iter().position(|token| token.is(Symbol::GREATER))
        {
            self.charge(line.iter().map(|token| self.symbols.text(token).len()).sum(), first.span)?;
            header.name = self.symbols.spell(&line[1..close]);
            header.span = self.span_through(first, &line[..=close]);
        }

        if header.name.is_empty() {
            return fail(header.span, "expected a file's name, as \"name\" or <name>");
        }
        // The name may be handed to the back end's compiler between `<` and `>`, so it must not end them.
        if header.name.contains(|c: char| c.is_control() || matches!(c, '"' | '>')) {
            return fail(header.span, "a file's name cannot hold `\"`, `>` or a control character");
        }
        Ok(header)
    }

    /// The folders in which to look for `header`, in order. The empty path is the working folder.
    fn folders_for(&self, header: &Header) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        if header.quoted
            && let Some(including) = self.state.files.last()
        {
            folders.push(folder_of(&including.path));
        }
        folders.extend_from_slice(&self.input.include_paths);
        // OCCA's users also name files from the working folder.
        if (header.quoted || Path::new(&header.name).is_absolute()) && !folders.contains(&PathBuf::new()) {
            folders.push(PathBuf::new());
        }
        folders
    }

    /// The path and the bytes of the first file called `name` in one of `folders`.
    fn find(&mut self, name: &Path, folders: &[PathBuf], span: Span) -> Fallible<Option<(PathBuf, Vec<u8>)>> {
        self.state.used.includes += 1;
        if self.state.used.includes > limits::INCLUDES {
            return fail(span, format!("more than {} files are included", limits::INCLUDES));
        }
        for path in folders.iter().map(|folder| folder.join(name)) {
            match self.loader.read(&path) {
                Ok(Some(bytes)) => return Ok(Some((path, bytes))),
                Ok(None) => {}
                Err(error) => return fail(span, format!("cannot read `{}`: {error}", path.display())),
            }
        }
        Ok(None)
    }

    /// Makes a file the one that is read next.
    pub(super) fn open(&mut self, path: PathBuf, bytes: &[u8], included_at: Span) -> Fallible<()> {
        // Different paths can lead to one file, so it is known by its name and its text.
        let mut namesakes = self.state.read_once.iter().filter(|(once, _)| once.file_name() == path.file_name());
        if namesakes.any(|(_, text)| self.sources.text(*text) == decode(bytes)) {
            return Ok(());
        }
        if self.state.files.len() > limits::INCLUDE_DEPTH {
            let message = format!("`#include` is nested more than {} deep", limits::INCLUDE_DEPTH);
            let error = Diagnostic::error(included_at, message);
            return Err(error.help("a file that includes itself needs `#pragma once` or an include guard").into());
        }
        if self.state.contexts.iter().any(|context| context.tokens.len() > 0) {
            return fail(included_at, "a file cannot be included from the middle of a macro");
        }
        let (text, tokens) = self.add_file(path.display().to_string(), bytes, included_at)?;
        let outer_conditionals = self.state.conditionals.len();
        self.state.files.push(OpenFile { path, text, tokens: tokens.into_iter(), outer_conditionals });
        Ok(())
    }

    /// Adds a file to the sources, and returns its span and its tokens.
    pub(super) fn add_file(&mut self, path: String, bytes: &[u8], included_at: Span) -> Fallible<(Span, Vec<Token>)> {
        self.state.used.bytes += bytes.len();
        if bytes.len() > limits::FILE_BYTES {
            return fail(included_at, format!("`{path}` is larger than {} MiB", limits::FILE_BYTES >> 20));
        }
        if self.state.used.bytes > limits::TOTAL_BYTES {
            return fail(included_at, format!("the source files come to more than {} MiB", limits::TOTAL_BYTES >> 20));
        }
        let file = self.sources.add_file(path, decode(bytes), included_at);
        let tokens =
            lex(self.sources.text(file), &mut self.symbols, self.warnings, |start, end| file.part(start..end))?;
        self.state.used.tokens += tokens.len();
        if self.state.used.tokens > limits::TOKENS {
            return too_many_tokens(included_at);
        }
        Ok((file, tokens))
    }

    /// Obeys `#pragma once`.
    pub(super) fn read_only_once(&mut self) {
        if let Some(file) = self.state.files.last() {
            self.state.read_once.push((file.path.clone(), file.text));
            self.state.read_once.dedup();
        }
    }
}

fn folder_of(path: &Path) -> PathBuf {
    path.parent().map(Path::to_owned).unwrap_or_default()
}

/// Whether `name` is a header of the C or the C++ library.
fn is_standard(name: &str) -> bool {
    let c_name = name.strip_suffix(".h").or(name.strip_prefix('c'));
    C_HEADERS.split(' ').any(|known| Some(known) == c_name) || CPP_HEADERS.split(' ').any(|known| known == name)
}

fn not_found(name: &Path, folders: &[PathBuf], span: Span) -> Fallible<()> {
    let mut error = Diagnostic::error(span, format!("cannot find the file `{}` to include", name.display()));
    if name.is_relative() {
        let describe = |folder: &PathBuf| {
            if folder.as_os_str().is_empty() {
                "the working folder".to_owned()
            } else {
                format!("`{}`", folder.display())
            }
        };
        let searched: Vec<_> = folders.iter().map(describe).collect();
        error = error.help(format!("looked in {}", searched.join(", ")));
    }
    Err(error.into())
}
