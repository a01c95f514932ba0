//! Works out which memory each pointer points into, and copies helpers for each pattern of their arguments.
//!
//! OpenCL C 1.2 needs this of every pointer. The other targets need it only of atomic operations.

use std::collections::BTreeSet;
use std::rc::Rc;

use okl_ir::analysis::{Frame, Pointers, Root, Roots};
use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Span;
use okl_ir::tree::{
    Body, Callee, Expr, ExprKind, Function, FunctionId, Program, RecordId, Space, Stmt, Type, TypeKind, VarId,
};
use rustc_hash::FxHashMap;

use crate::Target;
use crate::calls::{is_atomic, reaches_expr};
use crate::lower::LoweredKernel;

/// Shares the copies among the kernels of a file.
pub struct Specializer {
    target: Target,
    /// By the types of its parameters and result.
    copies: FxHashMap<(FunctionId, Vec<Type>), FunctionId>,
    has_atomics: FxHashMap<FunctionId, bool>,
}

impl Specializer {
    pub fn new(target: Target) -> Self {
        Self { target, copies: FxHashMap::default(), has_atomics: FxHashMap::default() }
    }

    pub fn kernel(&mut self, program: &mut Program, kernel: &mut LoweredKernel, diagnostics: &mut Vec<Diagnostic>) {
        let is_opencl = !self.target.features.generic_pointers;
        let mut pass =
            Pass { file: self, is_opencl, program, pointers: &kernel.pointers, diagnostics, casts: Casts::default() };
        for block in &mut kernel.blocks {
            pass.body(Frame::KERNEL, &mut block.body);
            for variable in block.parameters().map(|capture| capture.variable).chain(block.body.declarations()) {
                pass.program[variable].ty = pass.variable_type(Frame::KERNEL, variable);
            }
        }
        if let Casts { has_lost_space: true, from_integer: Some(span) } = pass.casts {
            let error = Diagnostic::error(span, "OpenCL must know which kind of memory this integer points into");
            diagnostics.push(error.help("cast the pointer to an integer and back within one expression"));
        }
        for block in &kernel.blocks {
            kernel.pointers.update(program, &block.body);
        }
    }
}

struct Pass<'a> {
    file: &'a mut Specializer,
    is_opencl: bool,
    program: &'a mut Program,
    pointers: &'a Pointers,
    diagnostics: &'a mut Vec<Diagnostic>,
    casts: Casts,
}

/// On OpenCL a pointer that is made from an integer is global, which is sound only if no other address became one.
#[derive(Default)]
struct Casts {
    has_lost_space: bool,
    from_integer: Option<Span>,
}

impl Pass<'_> {
    fn body(&mut self, frame: Frame, body: &mut [Stmt]) {
        body.rewrite_stmts(&mut |stmt| stmt.exprs_mut().for_each(|expr| self.expr(frame, expr)));
    }

    /// Outside in, since the analysis knows calls by the helpers that they had at first.
    fn expr(&mut self, frame: Frame, expr: &mut Expr) {
        let mut atomic_space = None;
        let mut copy = None;
        match &expr.kind {
            ExprKind::Call(Callee::Atomic(_), arguments) => {
                let roots = self.pointers.targets(self.program, frame, &arguments[0]);
                atomic_space = Some(self.space_of(&roots, expr.span).unwrap_or(Space::Global));
            }
            ExprKind::Call(Callee::Function(helper), arguments) => copy = self.helper(frame, *helper, arguments),
            ExprKind::Cast(operand) if self.is_opencl && expr.ty.is_pointer() => {
                let roots = self.pointers.targets(self.program, frame, expr);
                if operand.ty.is_integer() && roots.contains(&Root::Unknown) {
                    self.casts.from_integer = Some(expr.span);
                }
                expr.ty = self.placed(&expr.ty, &roots, expr.span);
            }
            _ if let Some(pointer) = expr.as_address().filter(|_| self.is_opencl) => {
                let mut roots = self.pointers.targets(self.program, frame, pointer).into_iter();
                self.casts.has_lost_space |= roots.any(|root| root.space(self.program) != Some(Space::Global));
            }
            ExprKind::Temporary(value) if self.is_opencl && value.ty.is_pointer() => {
                expr.ty =
                    self.placed(&value.ty, &self.pointers.targets(self.program, frame, value), expr.span).pointer();
            }
            _ => {}
        }
        if let Some(record) = expr.ty.record().filter(|_| self.is_opencl) {
            (0..self.program[record].fields.len()).for_each(|position| self.field(record, position, expr.span));
        }
        expr.operands_mut().for_each(|operand| self.expr(frame, operand));
        if let ExprKind::Call(callee, arguments) = &mut expr.kind {
            if let Some(copy) = copy {
                *callee = Callee::Function(copy);
            } else if atomic_space.is_some() {
                let ty = Type { space: atomic_space, ..arguments[0].ty.clone() };
                arguments[0] = Expr::new(ExprKind::Convert(Box::new(arguments[0].take())), ty, expr.span);
            }
        }
    }

    /// A struct has one definition, so its pointer fields must agree throughout the file.
    fn field(&mut self, record: RecordId, position: usize, span: Span) {
        let ty = self.program[record].fields[position].ty.clone();
        if !ty.innermost().is_pointer() {
            return;
        }
        let roots = self.pointers.held_in(&[Root::field(self.program, record, position)].into());
        let placed = self.placed(&ty, &roots, span);
        match ty.innermost().space {
            _ if roots.is_empty() => {}
            Some(earlier) if Some(earlier) != placed.innermost().space => self.mixed(span),
            _ => self.program[record].fields[position].ty = placed,
        }
    }

    fn helper(&mut self, caller: Frame, helper: FunctionId, arguments: &[Expr]) -> Option<FunctionId> {
        let program = &*self.program;
        let has_atomics = || reaches_expr(program, program.body_of(helper), &mut is_atomic);
        if !self.is_opencl && !*self.file.has_atomics.entry(helper).or_insert_with(has_atomics) {
            return None;
        }
        let frame = self.pointers.frame_of(self.program, caller, helper, arguments)?;
        self.program[helper].body.as_ref()?;
        let Function { name, span, parameters, returns, body } = self.program[helper].clone();
        let returns = self.placed(&returns, &self.pointers.returned(frame), span);
        let types = parameters.iter().map(|&parameter| self.variable_type(frame, parameter));
        let key = (helper, types.chain([returns.clone()]).collect());
        if let Some(&copy) = self.file.copies.get(&key) {
            return Some(copy);
        }
        let copy = self.program.add_function(Function { name, span, parameters: Vec::new(), returns, body: None });
        self.file.copies.insert(key, copy);
        let mut body = body?;
        self.body(frame, &mut body);
        let mut renamed = FxHashMap::default();
        for original in parameters.iter().copied().chain(body.declarations()) {
            let (variable, ty) = (self.program.copy_variable(original), self.variable_type(frame, original));
            self.program[variable].ty = ty;
            renamed.insert(original, variable);
        }
        body.rename(&renamed);
        self.program[copy].parameters = parameters.iter().map(|parameter| renamed[parameter]).collect();
        self.program[copy].body = Some(body);
        Some(copy)
    }

    fn variable_type(&mut self, frame: Frame, variable: VarId) -> Type {
        let (ty, span) = (self.program[variable].ty.clone(), self.program[variable].span);
        if !ty.innermost().is_pointer() {
            return ty;
        }
        self.placed(&ty, &self.pointers.held_by(self.program, frame, variable), span)
    }

    /// `ty` with the space of each of its pointers, of which the outermost point at `roots`.
    fn placed(&mut self, ty: &Type, roots: &Roots, span: Span) -> Type {
        match &ty.kind {
            TypeKind::Array(element, length) => {
                TypeKind::Array(Rc::new(self.placed(element, roots, span)), *length).into()
            }
            TypeKind::Pointer(pointee) => Type {
                kind: TypeKind::Pointer(Rc::new(self.placed(pointee, &self.pointers.held_in(roots), span))),
                qualifiers: ty.qualifiers,
                space: self.space_of(roots, span),
            },
            _ => ty.clone(),
        }
    }

    fn space_of(&mut self, roots: &Roots, span: Span) -> Option<Space> {
        let spaces: BTreeSet<_> = roots.iter().filter_map(|root| root.space(self.program)).collect();
        if spaces.len() > 1 && self.is_opencl {
            self.mixed(span);
        }
        spaces.first().copied()
    }

    fn mixed(&mut self, span: Span) {
        let error = Diagnostic::error(
            span,
            "this pointer may point into more than one kind of memory, which OpenCL does not allow",
        );
        self.diagnostics.push(error.help("use one pointer each for global, `@shared`, constant and private memory"));
    }
}
