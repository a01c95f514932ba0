//! Statements.

use okl_ir::source::Span;
use okl_ir::tree::{Asm, Barrier, Body, Expr, ExprKind, Loop, Stmt, StmtKind, Unroll, VarId};

use super::expressions::{ANY, ASSIGNMENT, PREFIX, implicit};
use super::uses::foreign_text;
use super::{Lines, Printer};
use crate::Target;

/// Frees its memory at the end of the scope.
const BUFFER: &str = "struct okl_buffer {
  void *data;
  explicit okl_buffer(unsigned long bytes) : data(__builtin_aligned_alloc(64, (bytes + 63) / 64 * 64)) {
    if (!data) __builtin_abort();
  }
  ~okl_buffer() { __builtin_free(data); }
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
        let scope = self.names.scope();
        self.statements(body, true);
        self.names.leave(scope);
    }

    /// A block needs no braces if it declares nothing, or if its scope ends with the one around it.
    fn statements(&mut self, body: &[Stmt], ends_scope: bool) {
        for (position, stmt) in body.iter().enumerate() {
            let is_last = ends_scope && position + 1 == body.len();
            match &stmt.kind {
                StmtKind::Block(inner) if is_last || !inner.iter().any(declares) => self.statements(inner, is_last),
                _ => self.statement(stmt, body.get(position + 1)),
            }
        }
    }

    fn statement(&mut self, stmt: &Stmt, next: Option<&Stmt>) {
        // C wants a statement after a label, and a declaration is none.
        let after_label =
            if next.is_none_or(|next| declares(next) || matches!(next.kind, StmtKind::Block(_))) { ":;" } else { ":" };
        let text = match &stmt.kind {
            StmtKind::Expr(expr) => self.expr(expr, ANY) + ";",
            StmtKind::Declare(variable, init) => self.local(*variable, init.as_ref()) + ";",
            StmtKind::Allocate(variable, count) => self.allocation(*variable, count),
            StmtKind::Block(body) => return self.compound("", body),
            StmtKind::Critical(body) => return self.critical(body, stmt.span),
            StmtKind::If(..) => return self.branches(stmt),
            StmtKind::Loop(serial) => return self.serial_loop(serial, stmt),
            StmtKind::Switch(value, body) => {
                let header = format!("switch ({})", self.expr(implicit(value), ANY));
                self.locate(stmt, 0);
                return self.compound(&header, body);
            }
            StmtKind::Case(Some(value)) => {
                let value = self.expr(value, ANY);
                return self.label(&format!("case {value}{after_label}"));
            }
            StmtKind::Case(None) => return self.label(&format!("default{after_label}")),
            StmtKind::Label(label) => return self.label(&format!("{}{after_label}", self.names.variables[label])),
            StmtKind::Goto(label) => format!("goto {};", self.names.variables[label]),
            StmtKind::Break => return self.line("break;"),
            StmtKind::Continue => return self.line("continue;"),
            StmtKind::Return(None) => return self.line("return;"),
            StmtKind::Return(Some(value)) => format!("return {};", self.expr(implicit(value), ANY)),
            StmtKind::Pragma(text) => format!("#pragma {text}"),
            StmtKind::Asm(asm) => self.asm(asm),
            StmtKind::Barrier(barrier) => return self.line(self.barrier(*barrier)),
            StmtKind::Launch(block, values) => self.launch(*block, values),
            StmtKind::Require(condition, _) => format!("require({});", self.expr(condition, ANY)),
            StmtKind::Parallel(_) | StmtKind::Counted(_) | StmtKind::Once(_) => {
                unreachable!("scheduling leaves no OKL loop")
            }
        };
        self.locate(stmt, 0);
        self.line(&text);
    }

    fn locate(&mut self, stmt: &Stmt, ahead: u32) {
        let is_foreign = || {
            let declares_foreign =
                stmt.declared().is_some_and(|variable| self.program[variable].ty.innermost().is_opaque());
            let uses_foreign = stmt.exprs().any(|expr| expr.any(&mut |part| foreign_text(part).is_some()));
            declares_foreign || uses_foreign || matches!(stmt.kind, StmtKind::Asm(_))
        };
        if self.lines == Lines::Everywhere || self.lines == Lines::AtForeignCode && is_foreign() {
            let mut first_foreign = None;
            stmt.exprs().for_each(|expr| {
                expr.walk(&mut |part| first_foreign = first_foreign.or(foreign_text(part).map(|_| part.span)))
            });
            self.mark(first_foreign.unwrap_or(stmt.span), ahead);
        }
    }

    fn compound(&mut self, header: &str, body: &[Stmt]) {
        self.open(header);
        self.scope(body);
        self.close("}");
    }

    fn label(&mut self, text: &str) {
        self.depth -= 1;
        self.line(text);
        self.depth += 1;
    }

    fn local(&mut self, variable: VarId, init: Option<&Expr>) -> String {
        let declaration = self.variable(variable);
        match init {
            Some(list @ Expr { kind: ExprKind::List(_) | ExprKind::Union(..), .. }) => {
                format!("{declaration} = {}", self.initializer(list))
            }
            Some(value) => format!("{declaration} = {}", self.expr(implicit(value), ASSIGNMENT)),
            None => declaration,
        }
    }

    fn allocation(&mut self, pointer: VarId, count: &Expr) -> String {
        self.require(BUFFER.into());
        let (buffer, count) =
            (self.names.issue(&format!("{}_buffer", self.program[pointer].name)), self.expr(count, PREFIX));
        let (declaration, ty) = (self.variable(pointer), self.type_name(&self.program[pointer].ty.unqualified()));
        format!("const okl_buffer {buffer}({count} * sizeof *({ty})0);\n{declaration} = ({ty}){buffer}.data;")
    }

    fn critical(&mut self, body: &[Stmt], span: Span) {
        if self.target.is_gpu() {
            self.refuse(
                span,
                "this `@atomic` statement",
                "a GPU can update one place at a time atomically; give each update its own `@atomic`",
            );
        }
        self.compound("", body);
    }

    fn branches(&mut self, mut stmt: &Stmt) {
        let mut keyword = "if";
        while let StmtKind::If(condition, then, otherwise) = &stmt.kind {
            let header = format!("{keyword} ({})", self.expr(implicit(condition), ANY));
            self.locate(stmt, 0);
            self.open(&header);
            self.scope(then);
            self.depth -= 1;
            match &otherwise[..] {
                [] => return self.line("}"),
                [chained @ Stmt { kind: StmtKind::If(..), .. }] => (stmt, keyword) = (chained, "} else if"),
                _ => return self.compound("} else", otherwise),
            }
        }
    }

    fn serial_loop(&mut self, serial: &Loop, stmt: &Stmt) {
        let scope = self.names.scope();
        let init = match serial.init.first().map(|init| &init.kind) {
            Some(StmtKind::Declare(variable, value)) => self.local(*variable, value.as_ref()),
            Some(StmtKind::Expr(expr)) => self.expr(expr, ANY),
            Some(_) => {
                self.statements(&serial.init, false);
                String::new()
            }
            None => String::new(),
        };
        let [condition, update] = [serial.condition.as_ref().map(implicit), serial.update.as_ref()]
            .map(|part| part.map(|part| self.expr(part, ANY)).unwrap_or_default());
        let pragmas: Vec<_> =
            serial.pragmas.iter().cloned().chain(serial.unroll.and_then(|unroll| self.unroll(unroll))).collect();
        self.locate(stmt, pragmas.len() as u32);
        pragmas.iter().for_each(|pragma| self.line(&format!("#pragma {pragma}")));
        if serial.tests_last {
            self.open("do");
            self.scope(&serial.body);
            self.close(&format!("}} while ({condition});"));
        } else if init.is_empty() && update.is_empty() && !condition.is_empty() {
            self.compound(&format!("while ({condition})"), &serial.body);
        } else {
            self.compound(&format!("for ({init}; {condition}; {update})"), &serial.body);
        }
        self.names.leave(scope);
    }

    /// A count that suits a GPU says little about a CPU, whose compiler unrolls short loops by itself.
    fn unroll(&self, unroll: Unroll) -> Option<String> {
        self.target.is_gpu().then(|| match unroll {
            Unroll::Fully => "unroll".into(),
            Unroll::By(count) => format!("unroll {count}"),
        })
    }

    fn asm(&mut self, asm: &Asm) -> String {
        let operands = asm.constraints.iter().zip(&asm.operands);
        let operands: Vec<_> =
            operands.map(|(constraint, operand)| format!("{constraint}({})", self.expr(operand, ANY))).collect();
        let (outputs, inputs) = operands.split_at(asm.outputs);
        let mut sections = vec![asm.template.clone(), outputs.join(", "), inputs.join(", "), asm.clobbers.join(", ")];
        while sections.pop_if(|last| last.is_empty()).is_some() {}
        format!("__asm__{}({});", if asm.volatile { " volatile" } else { "" }, sections.join(" : "))
    }

    /// Only CUDA promises warps of 32 lanes, so elsewhere a warp's barrier is the whole group's.
    fn barrier(&self, barrier: Barrier) -> &'static str {
        match self.target {
            _ if barrier == Barrier::Rejoin => "OKL_REJOIN;",
            Target::Cuda if barrier == Barrier::Warp => "__syncwarp();",
            Target::Cuda | Target::Hip => "__syncthreads();",
            Target::OpenCl => "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
            Target::Sycl => "sycl::group_barrier(item_.get_group());",
            Target::Serial | Target::OpenMp => ";",
        }
    }
}

fn declares(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Declare(..) | StmtKind::Allocate(..))
}
