//! One printer for all targets. Each module says where the dialects differ in its part of the language.

mod atomics;
mod cpu;
mod declarations;
mod entries;
mod expressions;
mod library;
mod listing;
mod names;
pub mod pocl;
mod reserved;
mod statements;
mod uses;

use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::{Sources, Span};
use okl_ir::tree::Program;

pub use self::listing::list_host_code;
use self::names::Names;
pub use self::names::entry_name;
use self::uses::Uses;
use crate::lower::Block;
use crate::schedule::Schedule;
use crate::{Request, Target};
use okl_sanitizer::PRELUDE;

/// A block that is ready to print.
pub struct Entry {
    pub name: String,
    pub block: Block,
    pub schedule: Schedule,
}

/// Gives the source text. Adds an error to `diagnostics` for whatever the target cannot express.
pub fn emit(
    program: &Program,
    entries: &[Entry],
    request: &Request,
    sources: &Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> String {
    let target = request.target;
    let functions = entries.iter().map(|Entry { block, schedule, .. }| {
        (block.parameters().map(|capture| capture.variable).chain(schedule.shared.iter().copied()), &block.body[..])
    });
    let uses = Uses::of(program, functions);
    let names = Names::new(program, target, &uses, entries.iter().map(|entry| entry.name.as_str()));
    let lines = if request.line_directives { Lines::Everywhere } else { Lines::AtForeignCode };
    let mut printer =
        Printer { has_vector_math: request.optimize, ..Printer::new(program, sources, target, names, lines) };
    printer.support.extend(request.watching().map(|_| PRELUDE.into()));
    printer.declarations(&uses);
    entries.iter().for_each(|entry| printer.entry(entry));
    diagnostics.append(&mut printer.refusals);

    let mut source = format!("// {} code, translated from OKL by okl.\n", target.name());
    source.extend(system_headers(program, target, &uses).iter().map(|header| format!("#include <{header}>\n")));
    let body: String =
        printer.support.iter().flat_map(|support| ["\n", support, "\n"]).chain([&*printer.text]).collect();
    source += &match target {
        Target::OpenCl => format!("#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n{body}"),
        Target::Sycl => {
            let module = format!(
                "#ifndef OKL_MODULE\n#define OKL_MODULE okl_{}\n#endif",
                &blake3::hash(body.as_bytes()).to_hex()[..16]
            );
            format!("#include <sycl/sycl.hpp>\n\n{module}\n\nnamespace OKL_MODULE {{\n{body}\n}}\n")
        }
        _ => format!("\nnamespace okl {{\n{body}\n}}\n"),
    };
    source
}

/// Headers take most of a compile, so they stay only if some name may come from them. A GPU's compiler has no
/// standard ones, and knows what it can of their contents already.
fn system_headers(program: &Program, target: Target, uses: &Uses) -> Vec<String> {
    if uses.foreign_words.iter().all(|word| word.starts_with("okl_")) {
        return Vec::new();
    }
    let mut headers: Vec<_> = program.system_headers.iter().map(|header| header.name.to_string()).collect();
    match target {
        Target::Serial | Target::OpenMp => headers.extend(["math.h", "stdlib.h", "string.h"].map(String::from)),
        Target::Cuda | Target::Hip | Target::OpenCl => headers.retain(|header| !reserved::is_standard_header(header)),
        Target::Sycl => {}
    }
    headers
}

/// Where `#line` keeps the compiler's idea of the place in step with the OKL file.
#[derive(Clone, Copy, PartialEq)]
enum Lines {
    Everywhere,
    AtForeignCode,
    Nowhere,
}

struct Printer<'a> {
    program: &'a Program,
    sources: &'a Sources,
    target: Target,
    names: Names,
    text: String,
    depth: usize,
    lines: Lines,
    has_vector_math: bool,
    /// The file and line that the compiler takes the next line to be.
    place: Option<(&'a str, u32)>,
    /// The definitions that the text relies on, each after those that it relies on.
    support: Vec<String>,
    refusals: Vec<Diagnostic>,
}

impl<'a> Printer<'a> {
    fn new(program: &'a Program, sources: &'a Sources, target: Target, names: Names, lines: Lines) -> Self {
        Self {
            program,
            sources,
            target,
            names,
            text: String::new(),
            depth: 0,
            lines,
            has_vector_math: false,
            place: None,
            support: Vec::new(),
            refusals: Vec::new(),
        }
    }

    /// Adds one or more lines.
    fn line(&mut self, text: &str) {
        for line in text.split('\n') {
            if !line.is_empty() {
                self.text.extend(std::iter::repeat_n("  ", self.depth.min(40)));
            }
            self.text.extend([line, "\n"]);
            self.place = self.place.map(|(path, line)| (path, line + 1));
        }
    }

    fn open(&mut self, header: &str) {
        self.line(format!("{header} {{").trim_start());
        self.depth += 1;
    }

    fn close(&mut self, closing: &str) {
        self.depth -= 1;
        self.line(closing);
    }

    /// Tells the compiler that the line which comes `ahead` lines after the next is at `span`.
    fn mark(&mut self, span: Span, ahead: u32) {
        let Some(location) = self.sources.locate(span) else { return };
        let place = (location.path, location.line.saturating_sub(ahead).max(1));
        match self.place.replace(place) {
            Some(believed) if believed == place => {}
            Some((path, _)) if path == place.0 => self.text += &format!("#line {}\n", place.1),
            _ => self.text += &format!("#line {} {}\n", place.1, quoted(place.0)),
        }
    }

    fn require(&mut self, definition: String) {
        if !self.support.contains(&definition) {
            self.support.push(definition);
        }
    }

    fn refuse(&mut self, span: Span, what: &str, help: &str) {
        self.refusals.push(Diagnostic::error(span, format!("{} does not allow {what}", self.target.name())).help(help));
    }

    /// What stands before the result type of a helper.
    fn helper_qualifiers(&self) -> &'static str {
        if matches!(self.target, Target::Cuda | Target::Hip) { "static __device__ inline" } else { "static inline" }
    }
}

/// `text` as a C string literal.
fn quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' | '?' => format!("\\{letter}"),
        _ if letter.is_ascii_control() => format!("\\{:03o}", letter as u32),
        _ => letter.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
