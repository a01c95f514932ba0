//! The tree as text, for a person who works on a pass.
//!
//! It looks like C, but hides nothing: every implicit conversion is shown, as `type(value)`, and two variables with one
//! name are told apart by a suffix, as in `i` and `i.2`. Nothing reads this text back.

use rustc_hash::FxHashMap;

use crate::operator::BinaryOp;
use crate::operator::{ASSIGNMENT, POSTFIX, PREFIX};
use crate::tree::{
    Callee, Counted, Expr, ExprKind, FunctionId, Kernel, Loop, Name, Parallel, Program, Role, Stmt, StmtKind, Storage,
    SubKernel, VarId,
};

/// How tightly a form binds, on the scale of [`BinaryOp::precedence`].
const LOOSEST: u8 = 0;

pub struct Printer<'a> {
    program: &'a Program,
    text: String,
    depth: usize,
    names: FxHashMap<VarId, String>,
    /// How many variables have been given each name.
    name_counts: FxHashMap<Name, usize>,
}

impl<'a> Printer<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, text: String::new(), depth: 0, names: FxHashMap::default(), name_counts: FxHashMap::default() }
    }

    /// All that has been printed.
    pub fn finish(self) -> String {
        self.text.trim_end().to_owned() + "\n"
    }

    pub fn function(&mut self, function: FunctionId) {
        let function = &self.program[function];
        self.forget_names();
        let parameters = self.declarations(function.parameters.iter().copied());
        let header =
            format!("function {}({parameters}) -> {}", function.name, self.program.describe(&function.returns));
        match &function.body {
            Some(body) => self.block(&header, body),
            None => self.line(&format!("{header};")),
        }
        self.line("");
    }

    /// Prints a kernel's host code, and then its sub-kernels, which may use its variables.
    pub fn kernel(&mut self, kernel: &Kernel, sub_kernels: &[SubKernel]) {
        self.forget_names();
        let parameters = self.declarations(kernel.parameters.iter().copied());
        self.block(&format!("kernel {}({parameters})", kernel.name), &kernel.body);
        self.line("");
        for sub_kernel in sub_kernels {
            self.sub_kernel(sub_kernel);
        }
    }

    fn sub_kernel(&mut self, sub_kernel: &SubKernel) {
        let parameters = self.declarations(sub_kernel.parameters().map(|capture| capture.variable));
        self.line(&format!("sub-kernel {}({parameters})", sub_kernel.name));
        self.depth += 1;
        for (title, setup) in [("setup", &sub_kernel.setup.outermost), ("inner setup", &sub_kernel.setup.inner)] {
            if !setup.is_empty() {
                self.block(title, setup);
            }
        }
        for outer in &sub_kernel.grid {
            let header = self.counted_header(outer);
            self.line(&header);
        }
        let lanes = self.list(&sub_kernel.lanes);
        self.line(&format!("lanes({lanes})"));
        for &variable in &sub_kernel.shared {
            let declaration = self.declaration(variable);
            self.line(&declaration);
        }
        if let Some(groups) = sub_kernel.threaded_from {
            self.line(&format!("threads from {groups} groups"));
        }
        self.depth -= 1;
        self.block("", &sub_kernel.body);
        self.line("");
    }

    fn line(&mut self, text: &str) {
        self.text += &"  ".repeat(self.depth.min(40));
        self.text += text;
        self.text += "\n";
    }

    fn block(&mut self, header: &str, body: &[Stmt]) {
        self.line(format!("{header} {{").trim_start());
        self.depth += 1;
        for stmt in body {
            self.statement(stmt);
        }
        self.depth -= 1;
        self.line("}");
    }

    fn statement(&mut self, stmt: &Stmt) {
        let (head, bodies) = self.statement_head(stmt);
        match bodies {
            [None, _] => self.line(&format!("{head};")),
            [Some(body), otherwise] => {
                self.block(&head, body);
                if let Some(otherwise) = otherwise.filter(|otherwise| !otherwise.is_empty()) {
                    self.block("else", otherwise);
                }
            }
        }
    }

    /// The text of a statement up to its first brace, and the bodies that follow. Only `if` has a second.
    pub(crate) fn statement_head<'s>(&mut self, stmt: &'s Stmt) -> (String, [Option<&'s [Stmt]>; 2]) {
        let head = match &stmt.kind {
            StmtKind::Expr(expr) => self.expr(expr),
            StmtKind::Declare(variable, None) => self.declaration(*variable),
            StmtKind::Declare(variable, Some(init)) => format!("{} = {}", self.declaration(*variable), self.expr(init)),
            StmtKind::Allocate(variable, count) => {
                format!("{} = allocate({})", self.declaration(*variable), self.expr(count))
            }
            StmtKind::Block(_) => String::new(),
            StmtKind::If(condition, ..) => format!("if ({})", self.expr(condition)),
            StmtKind::Loop(serial) => return (self.loop_header(serial), [Some(&serial.body), None]),
            StmtKind::Switch(value, _) => format!("switch ({})", self.expr(value)),
            StmtKind::Case(Some(value)) => format!("case {}:", self.expr(value)),
            StmtKind::Case(None) => "default:".into(),
            StmtKind::Label(label) => format!("{}:", self.name(*label)),
            StmtKind::Goto(label) => format!("goto {}", self.name(*label)),
            StmtKind::Break => "break".into(),
            StmtKind::Continue => "continue".into(),
            StmtKind::Return(None) => "return".into(),
            StmtKind::Return(Some(value)) => format!("return {}", self.expr(value)),
            StmtKind::Pragma(text) => format!("pragma({text})"),
            StmtKind::Asm(asm) => format!("asm({} : {})", asm.template, self.list(&asm.operands)),
            StmtKind::Barrier(kind) => format!("barrier({kind:?})"),
            StmtKind::Critical(_) => "critical".into(),
            StmtKind::Parallel(parallel) => self.parallel_header(parallel),
            StmtKind::Counted(counted) => self.counted_header(counted),
            StmtKind::Once(_) => "once".into(),
            StmtKind::Launch(number, values) => format!("launch {number}({})", self.list(values)),
            StmtKind::Require(condition, message) => format!("require({}, {message:?})", self.expr(condition)),
        };
        let mut bodies = stmt.bodies().map(Vec::as_slice);
        (head, [bodies.next(), bodies.next()])
    }

    fn loop_header(&mut self, serial: &Loop) -> String {
        let init: Vec<_> = serial.init.iter().map(|init| self.statement_head(init).0).collect();
        let condition = serial.condition.as_ref().map(|condition| self.expr(condition)).unwrap_or_default();
        let update = serial.update.as_ref().map(|update| self.expr(update)).unwrap_or_default();
        let keyword = if serial.tests_last { "do" } else { "for" };
        let mut header = format!("{keyword} ({}; {condition}; {update})", init.join(", "));
        if serial.is_simd {
            header += " simd";
        }
        if let Some(unroll) = serial.unroll {
            header += &format!(" unroll({unroll:?})");
        }
        for pragma in &serial.pragmas {
            header += &format!(" pragma({pragma})");
        }
        header
    }

    fn parallel_header(&mut self, parallel: &Parallel) -> String {
        let range = &parallel.range;
        let mut header = format!(
            "{} {} from {} {} {} by {}{}",
            role_name(parallel.role),
            self.declaration(parallel.iterator),
            self.expr(&range.start),
            if range.inclusive { "through" } else { "until" },
            self.expr(&range.bound),
            if range.descending { "-" } else { "+" },
            self.operand(&range.step, PREFIX),
        );
        if let Some(tile) = &parallel.tile {
            header += &format!(" in tiles of {} {}", self.expr(&tile.size), role_name(tile.role));
        }
        header
    }

    fn counted_header(&mut self, counted: &Counted) -> String {
        let counter = self.declaration(counted.counter);
        let mut header = format!("{} {counter} below {}", role_name(Some(counted.role)), self.expr(&counted.count));
        if let Some(limit) = &counted.limit {
            header += &format!(" and {}", self.expr(limit));
        }
        if let Some(first) = &counted.first {
            header += &format!(" from {}", self.expr(first));
        }
        let flags =
            [(counted.strided, " strided"), (counted.is_simd, " simd"), (counted.hints.no_barrier, " nobarrier")];
        for (is_set, word) in flags {
            if is_set {
                header += word;
            }
        }
        header
    }

    pub fn expr(&mut self, expr: &Expr) -> String {
        self.operand(expr, LOOSEST)
    }

    /// `expr`, in parentheses unless it binds at least as tightly as `least`.
    fn operand(&mut self, expr: &Expr, least: u8) -> String {
        let binds = match &expr.kind {
            ExprKind::Binary(op, ..) => op.precedence(),
            ExprKind::Assign(..) | ExprKind::Conditional(..) => ASSIGNMENT,
            ExprKind::Unary(op, _) if !op.is_postfix() => PREFIX,
            ExprKind::Cast(_) => PREFIX,
            _ => POSTFIX,
        };
        let text = self.unparenthesized(expr, binds);
        if binds < least { format!("({text})") } else { text }
    }

    fn unparenthesized(&mut self, expr: &Expr, binds: u8) -> String {
        match &expr.kind {
            ExprKind::Literal(_, Some(text)) | ExprKind::String(text) | ExprKind::Foreign(text) => text.to_string(),
            ExprKind::Literal(value, None) => match value.integer() {
                Some(integer) => integer.to_string(),
                None => format!("{:?}", value.float()),
            },
            ExprKind::Null => "null".into(),
            ExprKind::Variable(variable) => self.name(*variable),
            ExprKind::Unary(op, operand) if op.is_postfix() => self.operand(operand, POSTFIX) + op.spelling(),
            ExprKind::Unary(op, operand) => format!("{}{}", op.spelling(), self.operand(operand, POSTFIX)),
            ExprKind::Binary(op, left, right) => {
                let left = self.operand(left, binds);
                let space = if *op == BinaryOp::Comma { "" } else { " " };
                left + space + op.spelling() + " " + &self.operand(right, binds + 1)
            }
            ExprKind::Assign(op, target, value) => {
                let op = op.map_or("", BinaryOp::spelling);
                format!("{} {op}= {}", self.operand(target, PREFIX), self.operand(value, binds))
            }
            ExprKind::Conditional(condition, then, otherwise) => {
                let [condition, then, otherwise] =
                    [condition, then, otherwise].map(|part| self.operand(part, binds + 1));
                format!("{condition} ? {then} : {otherwise}")
            }
            ExprKind::Call(callee, arguments) => format!("{}({})", self.callee(callee), self.list(arguments)),
            ExprKind::Index(base, index) => format!("{}[{}]", self.operand(base, POSTFIX), self.expr(index)),
            ExprKind::Member(base, position) => {
                format!("{}.{}", self.operand(base, POSTFIX), self.field_name(base, *position))
            }
            ExprKind::ForeignMember(base, name) => format!("{}.{name}", self.operand(base, POSTFIX)),
            ExprKind::Convert(value) => format!("{}({})", self.program.describe(&expr.ty), self.expr(value)),
            ExprKind::Cast(value) => format!("({}){}", self.program.describe(&expr.ty), self.operand(value, PREFIX)),
            ExprKind::List(parts) => format!("{{{}}}", self.list(parts)),
            ExprKind::Union(position, value) => {
                format!("{{.{} = {}}}", self.field_name(expr, *position), self.expr(value))
            }
            ExprKind::Temporary(value) => format!("temporary({})", self.expr(value)),
        }
    }

    fn list(&mut self, exprs: &[Expr]) -> String {
        let texts: Vec<_> = exprs.iter().map(|expr| self.operand(expr, ASSIGNMENT)).collect();
        texts.join(", ")
    }

    fn callee(&self, callee: &Callee) -> String {
        match callee {
            Callee::Function(helper) => self.program[*helper].name.to_string(),
            Callee::Math(math) => math.name().into(),
            Callee::Atomic(op) => format!("atomic.{op:?}"),
            Callee::Intrinsic(intrinsic) => format!("{intrinsic:?}"),
            Callee::Printf => "printf".into(),
            Callee::Assert => "assert".into(),
            Callee::Foreign(name) => format!("foreign.{name}"),
            Callee::ForeignMethod(name) => format!("foreign.method.{name}"),
        }
    }

    /// The name of a field of `whole`, or its position if it has none.
    fn field_name(&self, whole: &Expr, position: usize) -> String {
        let field = whole.ty.record().and_then(|record| self.program[record].fields.get(position));
        field.and_then(|field| field.name.as_deref()).map_or(position.to_string(), str::to_owned)
    }

    fn declarations(&mut self, variables: impl Iterator<Item = VarId>) -> String {
        let texts: Vec<_> = variables.map(|variable| self.declaration(variable)).collect();
        texts.join(", ")
    }

    fn declaration(&mut self, variable: VarId) -> String {
        let storage = match self.program[variable].storage {
            Storage::Shared => "@shared ",
            Storage::Exclusive => "@exclusive ",
            Storage::Static => "static ",
            Storage::Private | Storage::Label => "",
        };
        format!("{storage}{}: {}", self.name(variable), self.program.describe(&self.program[variable].ty))
    }

    fn name(&mut self, variable: VarId) -> String {
        let name = self.names.entry(variable).or_insert_with(|| {
            let name = &self.program[variable].name;
            let count = self.name_counts.entry(name.clone()).or_default();
            *count += 1;
            if *count == 1 { name.to_string() } else { format!("{name}.{count}") }
        });
        name.clone()
    }

    fn forget_names(&mut self) {
        self.names.clear();
        self.name_counts.clear();
    }
}

fn role_name(role: Option<Role>) -> String {
    match role {
        Some(Role { level, axis: Some(axis) }) => format!("{}({axis})", level.attribute()),
        Some(Role { level, axis: None }) => level.attribute().into(),
        None => "for".into(),
    }
}
