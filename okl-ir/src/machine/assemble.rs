//! Turns functions and statements into code for the machine.

use rustc_hash::FxHashMap;

use super::{Code, Op};
use crate::Scalar;
use crate::diagnostic::{Diagnostic, Fallible};
use crate::operator::BinaryOp;
use crate::source::Span;
use crate::tree::{Body, Expr, FunctionId, Loop, Program, Stmt, StmtKind, Type, VarId};

pub(super) type Assembled<T = ()> = Fallible<T>;

#[derive(Debug)]
pub struct Assembly {
    pub code: Code,
    /// The first operation of each statement, in order.
    pub statements: Vec<(usize, Span)>,
}

/// Code that takes one value for each of `parameters` and runs `body`.
pub fn assemble(program: &Program, parameters: &[VarId], body: &[Stmt]) -> Assembled<Assembly> {
    let mut assembler = Assembler {
        program,
        code: Code::default(),
        statements: Vec::new(),
        targets: Vec::new(),
        helpers: FxHashMap::default(),
        waiting: Vec::new(),
        tables: FxHashMap::default(),
        frame: Frame::default(),
    };
    assembler.function(parameters, None, body)?;
    while let Some((helper, entry)) = assembler.waiting.pop() {
        assembler.place(entry);
        let function = &program[helper];
        assembler.function(&function.parameters, Some(&function.returns), program.body_of(helper))?;
    }
    for op in &mut assembler.code.ops {
        if let Op::Jump(target) | Op::JumpUnless(target) | Op::Call(target) = op {
            *target = assembler.targets[*target as usize];
        }
    }
    Ok(Assembly { code: assembler.code, statements: assembler.statements })
}

pub(super) struct Assembler<'a> {
    pub program: &'a Program,
    pub code: Code,
    statements: Vec<(usize, Span)>,
    /// Jumps name an entry here until the end, when all positions are known.
    targets: Vec<u32>,
    helpers: FxHashMap<FunctionId, u32>,
    waiting: Vec<(FunctionId, u32)>,
    pub tables: FxHashMap<VarId, u64>,
    pub frame: Frame,
}

#[derive(Default)]
pub(super) struct Frame {
    size: u32,
    pub offsets: FxHashMap<VarId, u32>,
    /// Holds the address to which a struct is returned.
    result: Option<u32>,
    labels: FxHashMap<VarId, u32>,
    break_targets: Vec<u32>,
    continue_targets: Vec<u32>,
    cases: Vec<Vec<(Option<u64>, u32)>>,
}

pub(super) fn not_on_host(span: Span, what: &str) -> Box<Diagnostic> {
    let error = Diagnostic::error(span, format!("host code cannot use {what}"));
    Box::new(error.help("code outside every `@outer` loop runs on the host; move this into one"))
}

impl Assembler<'_> {
    pub fn emit(&mut self, ops: impl IntoIterator<Item = Op>) {
        self.code.ops.extend(ops);
    }

    pub fn target(&mut self) -> u32 {
        self.targets.push(0);
        self.targets.len() as u32 - 1
    }

    pub fn place(&mut self, target: u32) {
        self.targets[target as usize] = self.code.ops.len() as u32;
    }

    pub fn helper_entry(&mut self, helper: FunctionId) -> u32 {
        self.helpers.get(&helper).copied().unwrap_or_else(|| {
            let entry = self.target();
            self.helpers.insert(helper, entry);
            self.waiting.push((helper, entry));
            entry
        })
    }

    pub fn size_of(&self, ty: &Type, span: Span) -> Assembled<u32> {
        let size = self.program.layout(ty).map(|layout| layout.size).filter(|&size| size < 1 << 24);
        size.map(|size| size as u32).ok_or_else(|| not_on_host(span, &format!("a `{}`", self.program.describe(ty))))
    }

    pub fn allocate(&mut self, ty: &Type, span: Span) -> Assembled<u32> {
        let offset = self.frame.size;
        self.frame.size = offset.saturating_add(self.size_of(ty, span)?).min(1 << 30);
        Ok(offset)
    }

    fn declare(&mut self, variable: VarId) -> Assembled<u32> {
        let offset = self.allocate(&self.program[variable].ty, self.program[variable].span)?;
        self.frame.offsets.insert(variable, offset);
        Ok(offset)
    }

    /// Pops a value, or the address of an aggregate, into the frame.
    pub fn store_local(&mut self, offset: u32, ty: &Type, span: Span) -> Assembled {
        match word(ty) {
            Some(scalar) => self.emit([Op::StoreLocal(offset, scalar)]),
            None => self.emit([Op::Local(offset), Op::Swap, Op::Copy(self.size_of(ty, span)?), Op::Pop]),
        }
        Ok(())
    }

    /// Every function leaves one value. One that returns a struct is given an address for it, after its arguments.
    fn function(&mut self, parameters: &[VarId], returns: Option<&Type>, body: &[Stmt]) -> Assembled {
        self.frame = Frame::default();
        let enter = self.code.ops.len();
        self.emit([Op::Enter(0)]);
        if returns.is_some_and(Type::is_aggregate) {
            let offset = self.allocate(&Scalar::U64.into(), Span::default())?;
            self.frame.result = Some(offset);
            self.emit([Op::StoreLocal(offset, Scalar::U64)]);
        }
        for &parameter in parameters.iter().rev() {
            let offset = self.declare(parameter)?;
            self.store_local(offset, &self.program[parameter].ty, self.program[parameter].span)?;
        }
        body.walk_stmts(&mut |stmt| {
            if let StmtKind::Label(label) = stmt.kind {
                let target = self.target();
                self.frame.labels.insert(label, target);
            }
        });
        self.body(body)?;
        self.emit([Op::Push(0), Op::Return]);
        self.code.ops[enter] = Op::Enter(self.frame.size);
        Ok(())
    }

    fn body(&mut self, body: &[Stmt]) -> Assembled {
        body.iter().try_for_each(|stmt| self.statement(stmt))
    }

    fn statement(&mut self, stmt: &Stmt) -> Assembled {
        self.statements.push((self.code.ops.len(), stmt.span));
        match &stmt.kind {
            StmtKind::Expr(expr) => self.discard(expr)?,
            StmtKind::Declare(variable, init) => {
                let offset = self.declare(*variable)?;
                init.iter().try_for_each(|init| self.initialize(offset, init))?;
            }
            StmtKind::Block(body) => self.body(body)?,
            StmtKind::If(condition, then, otherwise) => {
                self.branch(condition, |this| this.body(then), |this| this.body(otherwise))?;
            }
            StmtKind::Loop(serial) => self.serial_loop(serial, stmt.span)?,
            StmtKind::Switch(value, body) => self.switch(value, body)?,
            StmtKind::Case(value) => {
                let target = self.target();
                self.place(target);
                let bits = value.as_ref().and_then(Expr::literal).map(|value| value.bits);
                if let Some(cases) = self.frame.cases.last_mut() {
                    cases.push((bits, target));
                }
            }
            StmtKind::Label(label) => self.place(self.frame.labels[label]),
            StmtKind::Goto(label) => self.jump(self.frame.labels.get(label).copied(), stmt.span)?,
            StmtKind::Break => self.jump(self.frame.break_targets.last().copied(), stmt.span)?,
            StmtKind::Continue => self.jump(self.frame.continue_targets.last().copied(), stmt.span)?,
            StmtKind::Return(value) => self.leave(value.as_ref())?,
            StmtKind::Launch(block, values) => {
                values.iter().try_for_each(|value| self.value(value))?;
                self.emit([Op::Launch(*block as u32, values.len() as u32)]);
            }
            StmtKind::Require(condition, message) => self.require(condition, message)?,
            StmtKind::Pragma(_) => {}
            StmtKind::Asm(_) => return Err(not_on_host(stmt.span, "`asm`")),
            _ => return Err(not_on_host(stmt.span, "this statement")),
        }
        Ok(())
    }

    pub fn require(&mut self, condition: &Expr, message: &str) -> Assembled {
        self.value(condition)?;
        self.emit([Op::Require(self.code.messages.len() as u32)]);
        self.code.messages.push(message.to_owned());
        Ok(())
    }

    fn discard(&mut self, expr: &Expr) -> Assembled {
        self.value(expr)?;
        self.emit([Op::Pop]);
        Ok(())
    }

    fn jump(&mut self, target: Option<u32>, span: Span) -> Assembled {
        self.emit([Op::Jump(target.ok_or_else(|| not_on_host(span, "this jump"))?)]);
        Ok(())
    }

    fn leave(&mut self, value: Option<&Expr>) -> Assembled {
        match (value, self.frame.result) {
            (Some(value), Some(result)) => {
                self.emit([Op::LoadLocal(result, Scalar::U64)]);
                self.value(value)?;
                self.emit([Op::Copy(self.size_of(&value.ty, value.span)?)]);
            }
            (Some(value), None) => self.value(value)?,
            (None, _) => self.emit([Op::Push(0)]),
        }
        self.emit([Op::Return]);
        Ok(())
    }

    pub fn branch(
        &mut self,
        condition: &Expr,
        then: impl FnOnce(&mut Self) -> Assembled,
        otherwise: impl FnOnce(&mut Self) -> Assembled,
    ) -> Assembled {
        let skip = self.target();
        let end = self.target();
        self.value(condition)?;
        self.emit([Op::JumpUnless(skip)]);
        then(self)?;
        self.emit([Op::Jump(end)]);
        self.place(skip);
        otherwise(self)?;
        self.place(end);
        Ok(())
    }

    fn serial_loop(&mut self, serial: &Loop, span: Span) -> Assembled {
        let [test, body, next, end] = [(); 4].map(|()| self.target());
        self.body(&serial.init)?;
        self.emit(serial.tests_last.then_some(Op::Jump(body)));
        self.place(test);
        self.statements.push((self.code.ops.len(), span));
        if let Some(condition) = &serial.condition {
            self.value(condition)?;
            self.emit([Op::JumpUnless(end)]);
        }
        self.place(body);
        self.frame.break_targets.push(end);
        self.frame.continue_targets.push(next);
        self.body(&serial.body)?;
        self.frame.break_targets.pop();
        self.frame.continue_targets.pop();
        self.place(next);
        self.statements.push((self.code.ops.len(), span));
        serial.update.iter().try_for_each(|update| self.discard(update))?;
        self.emit([Op::Jump(test)]);
        self.place(end);
        Ok(())
    }

    /// The comparisons come after the body, by when its cases are known.
    fn switch(&mut self, value: &Expr, body: &[Stmt]) -> Assembled {
        let dispatch = self.target();
        let end = self.target();
        let chosen = self.allocate(&Scalar::U64.into(), value.span)?;
        self.value(value)?;
        self.emit([Op::StoreLocal(chosen, Scalar::U64), Op::Jump(dispatch)]);
        self.frame.break_targets.push(end);
        self.frame.cases.push(Vec::new());
        self.body(body)?;
        self.frame.break_targets.pop();
        self.emit([Op::Jump(end)]);
        self.place(dispatch);
        let mut default = end;
        for (bits, target) in self.frame.cases.pop().unwrap_or_default() {
            let Some(bits) = bits else {
                default = target;
                continue;
            };
            let differs = Op::Binary(BinaryOp::Ne, Scalar::U64);
            self.emit([Op::LoadLocal(chosen, Scalar::U64), Op::Push(bits), differs, Op::JumpUnless(target)]);
        }
        self.emit([Op::Jump(default)]);
        self.place(end);
        Ok(())
    }
}

/// How a number or a pointer is held; `None` for anything that is handled by its address.
pub(super) fn word(ty: &Type) -> Option<Scalar> {
    ty.scalar().or(ty.is_pointer().then_some(Scalar::U64))
}
