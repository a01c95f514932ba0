//! Statements.

use okl_ir::source::Span;
use okl_ir::tree::{Asm, Body, Expr, ExprKind, Loop, Stmt, StmtKind, Unroll, VarId};

use super::expressions::{ANY, ASSIGNMENT, PREFIX, implicit};
use super::uses::foreign_text;
use super::{LineDirectives, Printer};

const CACHE_LINE: u64 = 64;

/// Memory on the heap, which is freed at the end of the scope. Only code for the CPU allocates any.
/// Clang has no built-ins for these two functions, and their header is slow to compile.
const BUFFER: &str =
    "void *okl_allocate(unsigned long, unsigned long) noexcept __asm__(\"aligned_alloc\") __attribute__((malloc));
void okl_free(void *) noexcept __asm__(\"free\");
struct okl_buffer {
  void *data;
  okl_buffer(unsigned long bytes, unsigned long unit) : data(okl_allocate(unit, (bytes + unit - 1) / unit * unit)) {
    if (!data) __builtin_abort();
  }
  ~okl_buffer() { okl_free(data); }
};";

impl Printer<'_> {
    /// The statements of a function, whose labels are visible throughout it.
    pub(super) fn function_body(&mut self, body: &[Stmt]) {
        body.walk_stmts(&mut |stmt| {
            if let StmtKind::Label(label) = stmt.kind {
                self.names.declare(self.program, label);
            }
        });
        self.scope(body);
    }

    fn scope(&mut self, body: &[Stmt]) {
        let scope = self.names.enter_scope();
        self.statements(body, true);
        self.names.leave_scope(scope);
    }

    /// A block needs no braces if it declares nothing, or if its scope ends with the one around it.
    fn statements(&mut self, body: &[Stmt], ends_scope: bool) {
        for (position, stmt) in body.iter().enumerate() {
            let next = body.get(position + 1);
            let is_last = ends_scope && next.is_none();
            match &stmt.kind {
                StmtKind::Block(inner) if is_last || !inner.iter().any(is_declaration) => {
                    self.statements(inner, is_last);
                }
                _ => self.statement(stmt, next),
            }
        }
    }

    fn statement(&mut self, stmt: &Stmt, next: Option<&Stmt>) {
        let text = match &stmt.kind {
            StmtKind::Expr(expr) => self.expr(expr, ANY) + ";",
            StmtKind::Declare(variable, init) => self.local_variable(*variable, init.as_ref()) + ";",
            StmtKind::Allocate(variable, count) => self.allocation(*variable, count),
            StmtKind::Block(body) => return self.compound("", body),
            StmtKind::Critical(body) => return self.critical_section(body, stmt.span),
            StmtKind::If(..) => return self.branches(stmt),
            StmtKind::Loop(details) => return self.plain_loop(details, stmt),
            StmtKind::Switch(value, body) => {
                let header = format!("switch ({})", self.expr(implicit(value), ANY));
                self.locate(stmt, 0);
                return self.compound(&header, body);
            }
            StmtKind::Case(Some(value)) => {
                let label = format!("case {}", self.expr(value, ANY));
                return self.label(&label, next);
            }
            StmtKind::Case(None) => return self.label("default", next),
            StmtKind::Label(label) => return self.label(&self.names.variables[label].clone(), next),
            StmtKind::Goto(label) => format!("goto {};", self.names.variables[label]),
            StmtKind::Break => return self.line("break;"),
            StmtKind::Continue => return self.line("continue;"),
            StmtKind::Return(None) => return self.line("return;"),
            StmtKind::Return(Some(value)) => format!("return {};", self.expr(implicit(value), ANY)),
            StmtKind::Pragma(text) => format!("#pragma {text}"),
            StmtKind::Asm(asm) => self.asm(asm),
            StmtKind::Barrier(barrier) => return self.line((self.dialect.barrier)(*barrier)),
            StmtKind::Launch(sub_kernel, values) => self.launch(*sub_kernel, values),
            StmtKind::Require(condition, _) => format!("require({});", self.expr(condition, ANY)),
            StmtKind::Parallel(_) | StmtKind::Counted(_) | StmtKind::Once(_) => {
                unreachable!("scheduling leaves no OKL loop")
            }
        };
        self.locate(stmt, 0);
        self.line(&text);
    }

    /// Prints the `#line` directive, if one is wanted, for a statement that starts `lines_ahead` lines after the next.
    fn locate(&mut self, stmt: &Stmt, lines_ahead: u32) {
        if self.line_directives == LineDirectives::Nowhere {
            return;
        }
        let foreign_names = foreign_names(stmt);
        let declares_foreign =
            stmt.declared().is_some_and(|variable| self.program[variable].ty.innermost().is_opaque());
        let is_foreign = !foreign_names.is_empty() || declares_foreign || matches!(stmt.kind, StmtKind::Asm(_));
        let is_for_compiler = self.line_directives == LineDirectives::Everywhere;
        if is_foreign || is_for_compiler {
            let span = foreign_names.first().map_or(stmt.span, |&(_, span)| span);
            self.line_directive(span, lines_ahead);
        }
        if is_for_compiler
            && stmt.exprs().any(|expr| expr.any(&mut |part| part.span != Span::default() && part.is_foreign()))
        {
            for expr in stmt.exprs() {
                self.anchor_words_of(expr.span);
            }
            // A macro may have produced a name, which is then not among those words.
            for (name, span) in foreign_names {
                self.anchor(name, span);
            }
        }
    }

    fn compound(&mut self, header: &str, body: &[Stmt]) {
        self.open(header);
        self.scope(body);
        self.close("}");
    }

    /// C wants a statement after a label. A declaration is none, and a block may be printed as nothing.
    fn label(&mut self, name: &str, next: Option<&Stmt>) {
        let needs_statement = next.is_none_or(|next| is_declaration(next) || matches!(next.kind, StmtKind::Block(_)));
        self.depth -= 1;
        self.line(&format!("{name}:{}", if needs_statement { ";" } else { "" }));
        self.depth += 1;
    }

    fn local_variable(&mut self, variable: VarId, init: Option<&Expr>) -> String {
        let declaration = self.variable(variable);
        let Some(init) = init else { return declaration };
        let value = match init.kind {
            ExprKind::List(_) | ExprKind::Union(..) => self.initializer(init),
            _ => self.expr(implicit(init), ASSIGNMENT),
        };
        format!("{declaration} = {value}")
    }

    fn allocation(&mut self, pointer: VarId, count: &Expr) -> String {
        self.require(BUFFER);
        let buffer = self.names.issue(&format!("{}_buffer", self.program[pointer].name));
        let count = self.expr(count, PREFIX);
        let declaration = self.variable(pointer);
        let variable = &self.program[pointer];
        let ty = self.type_name(&variable.ty.unqualified());
        let layout = variable.ty.pointee().and_then(|element| self.program.layout(element));
        let alignment = layout.map_or(1, |layout| layout.align).max(variable.alignment.unwrap_or(1)).max(CACHE_LINE);
        format!(
            "const okl_buffer {buffer}({count} * sizeof *({ty})0, {alignment});\n{declaration} = ({ty}){buffer}.data;"
        )
    }

    /// On the CPU, a sub-kernel that has one runs on a single thread, so it needs no lock.
    fn critical_section(&mut self, body: &[Stmt], span: Span) {
        if self.target.is_gpu() {
            let help = "a GPU can update one place at a time atomically; give each update its own `@atomic`";
            self.refuse(span, "this `@atomic` statement", help);
        }
        self.compound("", body);
    }

    /// Prints an `if`, and each `else if` that follows it.
    fn branches(&mut self, first: &Stmt) {
        let mut stmt = first;
        let mut keyword = "if";
        while let StmtKind::If(condition, then, otherwise) = &stmt.kind {
            let header = format!("{keyword} ({})", self.expr(implicit(condition), ANY));
            self.locate(stmt, 0);
            self.open(&header);
            self.scope(then);
            self.depth -= 1;
            match &otherwise[..] {
                [] => return self.line("}"),
                [chained] if matches!(chained.kind, StmtKind::If(..)) => {
                    stmt = chained;
                    keyword = "} else if";
                }
                _ => return self.compound("} else", otherwise),
            }
        }
    }

    fn plain_loop(&mut self, details: &Loop, stmt: &Stmt) {
        let scope = self.names.enter_scope();
        let init = self.loop_initializer(&details.init);
        let condition = self.optional_expr(details.condition.as_ref().map(implicit));
        let update = self.optional_expr(details.update.as_ref());
        let pragmas = self.loop_pragmas(details);
        self.locate(stmt, pragmas.len() as u32);
        for pragma in &pragmas {
            self.line(&format!("#pragma {pragma}"));
        }
        if details.tests_last {
            self.open("do");
            self.scope(&details.body);
            self.close(&format!("}} while ({condition});"));
        } else if init.is_empty() && update.is_empty() && !condition.is_empty() {
            self.compound(&format!("while ({condition})"), &details.body);
        } else {
            self.compound(&format!("for ({init}; {condition}; {update})"), &details.body);
        }
        self.names.leave_scope(scope);
    }

    /// The first clause of a `for`. A statement that cannot stand there is printed before the loop.
    fn loop_initializer(&mut self, init: &[Stmt]) -> String {
        match init.first().map(|first| &first.kind) {
            Some(StmtKind::Declare(variable, value)) => self.local_variable(*variable, value.as_ref()),
            Some(StmtKind::Expr(expr)) => self.expr(expr, ANY),
            _ => {
                self.statements(init, false);
                String::new()
            }
        }
    }

    fn optional_expr(&mut self, expr: Option<&Expr>) -> String {
        match expr {
            Some(expr) => self.expr(expr, ANY),
            None => String::new(),
        }
    }

    fn loop_pragmas(&self, details: &Loop) -> Vec<String> {
        let mut pragmas = details.pragmas.clone();
        if details.is_simd {
            pragmas.push("omp simd".into());
        }
        match details.unroll {
            Some(Unroll::Trips(trips)) => pragmas.push(format!("GCC unroll {trips}")),
            Some(Unroll::Fully) if self.dialect.has_unroll_pragma => pragmas.push("unroll".into()),
            Some(Unroll::By(count)) if self.dialect.has_unroll_pragma => pragmas.push(format!("unroll {count}")),
            _ => {}
        }
        pragmas
    }

    fn asm(&mut self, asm: &Asm) -> String {
        let mut operands = Vec::new();
        for (constraint, operand) in asm.constraints.iter().zip(&asm.operands) {
            operands.push(format!("{constraint}({})", self.expr(operand, ANY)));
        }
        let (outputs, inputs) = operands.split_at(asm.outputs);
        let mut sections = vec![asm.template.clone(), outputs.join(", "), inputs.join(", "), asm.clobbers.join(", ")];
        while sections.last().is_some_and(String::is_empty) {
            sections.pop();
        }
        let volatile = if asm.volatile { " volatile" } else { "" };
        format!("__asm__{volatile}({});", sections.join(" : "))
    }
}

fn is_declaration(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Declare(..) | StmtKind::Allocate(..))
}

/// The names in a statement that only the back end's compiler knows, each with its place.
fn foreign_names(stmt: &Stmt) -> Vec<(&str, Span)> {
    let mut names = Vec::new();
    for expr in stmt.exprs() {
        expr.walk(&mut |part| {
            if let Some(name) = foreign_text(part) {
                names.push((name, part.span));
            }
        });
    }
    names
}
