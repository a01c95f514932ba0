//! Puts the body of each helper that holds OKL loops, barriers or storage in place of its calls, since what those
//! mean depends on where they stand in the kernel.

use std::mem;

use okl_ir::diagnostic::Diagnostic;
use okl_ir::operator::{BinaryOp, UnaryOp};
use okl_ir::source::Span;
use okl_ir::tree::{Body, Callee, Expr, ExprKind, FunctionId, Program, Stmt, StmtKind, Storage, TypeKind, VarId};
use rustc_hash::FxHashMap;

use crate::limits;

pub(super) fn expand(
    program: &mut Program,
    kernel: FunctionId,
    body: &mut Vec<Stmt>,
    diagnostics: &mut Vec<Diagnostic>,
) {
    Inliner { program, diagnostics, holds_okl: FxHashMap::default(), callers: vec![kernel], nodes: 0 }.body(body);
}

struct Inliner<'a> {
    program: &'a mut Program,
    diagnostics: &'a mut Vec<Diagnostic>,
    holds_okl: FxHashMap<FunctionId, bool>,
    callers: Vec<FunctionId>,
    nodes: usize,
}

impl Inliner<'_> {
    fn body(&mut self, body: &mut Vec<Stmt>) {
        for mut stmt in mem::take(body) {
            stmt.bodies_mut().for_each(|inner| self.body(inner));
            let runs_once = !stmt.is_loop();
            stmt.exprs_mut().for_each(|expr| self.expr(expr, runs_once, body));
            if !matches!(&stmt.kind, StmtKind::Expr(expr) if expr.ty.is_void() && expr.literal().is_some()) {
                body.push(stmt);
            }
        }
    }

    /// Moves the calls within `expr` to the end of `before`.
    fn expr(&mut self, expr: &mut Expr, runs_once: bool, before: &mut Vec<Stmt>) {
        let is_sequenced = matches!(
            expr.kind,
            ExprKind::Conditional(..) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Comma, ..)
        );
        for (position, operand) in expr.operands_mut().enumerate() {
            self.expr(operand, runs_once && (position == 0 || !is_sequenced), before);
        }
        let ExprKind::Call(Callee::Function(helper), arguments) = &mut expr.kind else { return };
        let helper = *helper;
        let problem = match () {
            _ if !holds_okl(self.program, helper, &mut self.holds_okl, self.diagnostics, expr.span) => return,
            _ if self.nodes > limits::INLINED_NODES => return,
            _ if self.callers.contains(&helper) || self.callers.len() > limits::INLINING_DEPTH => {
                "it cannot be recursive or nested so deeply"
            }
            _ if !runs_once => "its call cannot be in a loop's header or behind `&&`, `||`, `,` or `?`",
            _ => return *expr = self.call(helper, mem::take(arguments), expr.span, before),
        };
        let message = format!("`{}` holds OKL loops or barriers, so {problem}", self.program[helper].name);
        self.diagnostics.push(Diagnostic::error(expr.span, message));
    }

    /// Gives the call's value.
    fn call(&mut self, helper: FunctionId, arguments: Vec<Expr>, span: Span, before: &mut Vec<Stmt>) -> Expr {
        let function = self.program[helper].clone();
        let mut body = function.body.unwrap_or_default();
        body.walk_stmts(&mut |_| self.nodes += 1);
        body.walk_exprs(&mut |_| self.nodes += 1);
        if self.nodes > limits::INLINED_NODES {
            self.diagnostics.push(Diagnostic::error(span, "this kernel is too large once its helpers are inlined"));
        }
        let originals = function.parameters.iter().copied().chain(body.declarations());
        let renamed: FxHashMap<_, _> =
            originals.map(|original| (original, self.program.copy_variable(original))).collect();
        body.rename(&renamed);
        let mut block = Vec::new();
        for (parameter, argument) in function.parameters.iter().zip(arguments) {
            self.pass(renamed[parameter], argument, &mut body, &mut block);
        }
        let result = (!function.returns.is_void())
            .then(|| self.program.local(format!("{}_result", function.name), function.returns, span));
        let end = self.replace_returns(&mut body, result, span);
        self.callers.push(helper);
        self.body(&mut body);
        self.callers.pop();
        block.extend(body);
        before.extend(result.map(|result| Stmt::declare(result, None, span)));
        before.push(Stmt::new(StmtKind::Block(block), span));
        before.extend(end);
        result.map_or(Expr { ty: TypeKind::Void.into(), ..Expr::int(0) }, |result| self.program.use_of(result))
    }

    /// A variable that is passed by its address is used directly, so that an `@exclusive` stays one for each lane.
    fn pass(&mut self, parameter: VarId, mut argument: Expr, body: &mut [Stmt], block: &mut Vec<Stmt>) {
        let span = argument.span;
        if let ExprKind::Temporary(value) = argument.kind {
            let copy = self.program.local(self.program[parameter].name.clone(), value.ty.constant(), span);
            block.push(Stmt::declare(copy, Some(*value), span));
            argument = self.program.address_of(self.program.use_of(copy));
        }
        let is_direct = match argument.unconverted() {
            Expr { kind: ExprKind::Unary(UnaryOp::Address, place), .. } => self.is_fixed_place(place),
            array => array.ty.is_array() && self.is_fixed_place(array),
        };
        let is_same_type = argument.unconverted().ty.element().map(|ty| ty.unqualified())
            == argument.ty.element().map(|ty| ty.unqualified());
        let is_assigned = body.any_expr(&mut |expr| expr.written_place().and_then(Expr::variable) == Some(parameter));
        if !is_direct || !is_same_type || is_assigned || self.program[parameter].address_taken {
            self.program[parameter].ty.qualifiers.restrict = false;
            return block.push(Stmt::declare(parameter, Some(argument), span));
        }
        body.rewrite_exprs(&mut |expr| match &mut expr.kind {
            ExprKind::Variable(variable) if *variable == parameter => *expr = argument.clone(),
            ExprKind::Unary(UnaryOp::Deref, pointer) if **pointer == argument => {
                *expr = pointer.unconverted().clone().pointee().at(expr.span)
            }
            ExprKind::Index(base, _) if **base == argument => **base = base.unconverted().clone(),
            _ => {}
        });
    }

    /// Whether it is a variable, or a part of an `@exclusive` one whose indices no helper can change.
    fn is_fixed_place(&self, place: &Expr) -> bool {
        let may_change = |part: &Expr| match part.variable().map(|variable| &self.program[variable]) {
            Some(variable) => {
                variable.address_taken || variable.ty.is_aggregate() || variable.storage != Storage::Private
            }
            None => part.is_place() || part.written_place().is_some() || matches!(part.kind, ExprKind::Call(..)),
        };
        let is_exclusive =
            place.whole_variable().is_some_and(|whole| self.program[whole].storage == Storage::Exclusive);
        match &place.kind {
            ExprKind::Index(base, index) => {
                is_exclusive && self.is_fixed_place(base) && !index.any(&mut |part| may_change(part))
            }
            ExprKind::Member(base, _) => is_exclusive && self.is_fixed_place(base),
            _ => place.variable().is_some(),
        }
    }

    /// Gives the label that early returns now jump to, if there were any.
    fn replace_returns(&mut self, body: &mut Vec<Stmt>, result: Option<VarId>, span: Span) -> Option<Stmt> {
        let store = |program: &Program, value: Option<Expr>| {
            value.map(|value| result.map_or(value.clone(), |result| program.use_of(result).assign(value)).into_stmt())
        };
        if let Some(StmtKind::Return(value)) =
            body.pop_if(|last| matches!(last.kind, StmtKind::Return(_))).map(|last| last.kind)
        {
            body.extend(store(self.program, value));
        }
        body.any_stmt(&mut |stmt| matches!(stmt.kind, StmtKind::Return(_))).then(|| {
            let end = self.program.label("done", span);
            body.rewrite_stmts(&mut |stmt| {
                if let StmtKind::Return(value) = &mut stmt.kind {
                    let jump = Stmt::new(StmtKind::Goto(end), stmt.span);
                    stmt.kind = StmtKind::Block(store(self.program, value.take()).into_iter().chain([jump]).collect());
                }
            });
            Stmt::new(StmtKind::Label(end), span)
        })
    }
}

/// Also warns of a helper that is called, at `call`, and never defined.
fn holds_okl(
    program: &Program,
    helper: FunctionId,
    known: &mut FxHashMap<FunctionId, bool>,
    diagnostics: &mut Vec<Diagnostic>,
    call: Span,
) -> bool {
    if let Some(&answer) = known.get(&helper) {
        return answer;
    }
    let Some(body) = &program[helper].body else {
        let message = format!("`{}` is never defined, so it is left to the back end's linker", program[helper].name);
        diagnostics.push(Diagnostic::warning(call, message).related(program[helper].span, "declared here"));
        known.insert(helper, false);
        return false;
    };
    let mut answer = body.any_stmt(&mut |stmt| match stmt.kind {
        StmtKind::Declare(variable, _) => program[variable].storage != Storage::Private,
        _ => matches!(stmt.kind, StmtKind::Parallel(_) | StmtKind::Barrier(_)),
    });
    known.insert(helper, answer);
    body.walk_exprs(&mut |expr| {
        if let ExprKind::Call(Callee::Function(callee), _) = expr.kind {
            answer |= holds_okl(program, callee, known, diagnostics, expr.span);
        }
    });
    known.insert(helper, answer);
    answer
}
