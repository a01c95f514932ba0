//! Works out which address space each pointer points into, and copies helpers for each pattern of their arguments.
//!
//! ```text
//! float first(float *p) { return *p; }        float first(__global float *p) { return *p; }
//! y[t] = first(x) + first(shared);       =>   float first_2(__local float *p) { return *p; }
//!                                             y[t] = first(x) + first_2(shared);
//! ```
//!
//! A target with no generic pointers needs this of every pointer, and refuses one that may point into two spaces. The
//! other targets need it only of the addresses of atomic operations.

use std::collections::BTreeSet;
use std::rc::Rc;

use okl_ir::analysis::{Frame, Pointers, Root, Roots, reaches_expr};
use okl_ir::diagnostic::Diagnostic;
use okl_ir::source::Span;
use okl_ir::tree::{
    Body, Callee, Expr, ExprKind, Function, FunctionId, Program, RecordId, Space, Stmt, SubKernel, Type, TypeKind,
    VarId,
};
use rustc_hash::FxHashMap;

use crate::Target;

/// Shares the copies of helpers among the kernels of a file.
pub struct Specializer {
    /// Whether every pointer needs a space.
    places_all_pointers: bool,
    /// The copies of each helper, by the types of their parameters and result.
    copies: FxHashMap<(FunctionId, Vec<Type>), FunctionId>,
    has_atomics: FxHashMap<FunctionId, bool>,
}

impl Specializer {
    pub fn new(target: Target) -> Self {
        let places_all_pointers = !target.features.generic_pointers;
        Self { places_all_pointers, copies: FxHashMap::default(), has_atomics: FxHashMap::default() }
    }

    /// Rewrites the sub-kernels of one kernel.
    pub fn kernel(
        &mut self,
        program: &mut Program,
        pointers: &Pointers,
        sub_kernels: &mut [SubKernel],
        diagnostics: &mut Vec<Diagnostic>,
    ) {
        let mut placer =
            Placer { file: self, program, pointers, diagnostics, loses_space: false, pointer_from_integer: None };
        for sub_kernel in sub_kernels {
            placer.body(Frame::KERNEL, &mut sub_kernel.body);
            let parameters = sub_kernel.parameters().map(|capture| capture.variable);
            for variable in parameters.chain(sub_kernel.body.declarations()) {
                placer.program[variable].ty = placer.variable_type(Frame::KERNEL, variable);
            }
        }
        // A pointer that is made from an integer is taken to be global, which is sound only if no other became one.
        if placer.loses_space
            && let Some(span) = placer.pointer_from_integer
        {
            let error = Diagnostic::error(span, "OpenCL must know which kind of memory this integer points into");
            diagnostics.push(error.help("cast the pointer to an integer and back within one expression"));
        }
    }
}

struct Placer<'a> {
    file: &'a mut Specializer,
    program: &'a mut Program,
    pointers: &'a Pointers,
    diagnostics: &'a mut Vec<Diagnostic>,
    /// Whether a pointer that is not global is cast to an integer.
    loses_space: bool,
    /// Where an integer of unknown origin is cast to a pointer.
    pointer_from_integer: Option<Span>,
}

impl Placer<'_> {
    fn body(&mut self, frame: Frame, body: &mut [Stmt]) {
        body.rewrite_roots(&mut |expr| self.expr(frame, expr));
    }

    /// The analysis knows a call by the helpers that its arguments called at first. So each node is looked at before its
    /// operands are rewritten, and changed afterwards.
    fn expr(&mut self, frame: Frame, expr: &mut Expr) {
        let mut atomic_space = None;
        let mut copy = None;
        match &expr.kind {
            ExprKind::Call(Callee::Atomic(_), arguments) => {
                let roots = self.pointers.targets(self.program, frame, &arguments[0]);
                atomic_space = Some(self.space_of(&roots, expr.span).unwrap_or(Space::Global));
            }
            ExprKind::Call(Callee::Function(helper), arguments) => copy = self.copy_for_call(frame, *helper, arguments),
            _ => {}
        }
        if self.file.places_all_pointers {
            self.place_own_type(frame, expr);
        }
        for operand in expr.operands_mut() {
            self.expr(frame, operand);
        }
        let ExprKind::Call(callee, arguments) = &mut expr.kind else { return };
        if let Some(copy) = copy {
            *callee = Callee::Function(copy);
        } else if atomic_space.is_some() {
            let ty = Type { space: atomic_space, ..arguments[0].ty.clone() };
            arguments[0] = Expr::new(ExprKind::Convert(Box::new(arguments[0].take())), ty, expr.span);
        }
    }

    /// Places the pointers of the types that the printer will spell for this node.
    fn place_own_type(&mut self, frame: Frame, expr: &mut Expr) {
        match &expr.kind {
            ExprKind::Cast(operand) if expr.ty.is_pointer() => {
                let roots = self.pointers.targets(self.program, frame, expr);
                if operand.ty.is_integer() && roots.contains(&Root::Unknown) {
                    self.pointer_from_integer = Some(expr.span);
                }
                expr.ty = self.placed(&expr.ty, &roots, expr.span);
            }
            ExprKind::Cast(_) if let Some(pointer) = expr.as_address() => {
                let roots = self.pointers.targets(self.program, frame, pointer);
                self.loses_space |= roots.iter().any(|root| root.space(self.program) != Some(Space::Global));
            }
            ExprKind::Temporary(value) if value.ty.is_pointer() => {
                let roots = self.pointers.targets(self.program, frame, value);
                expr.ty = self.placed(&value.ty, &roots, expr.span).pointer();
            }
            _ => {}
        }
        if let Some(record) = expr.ty.record() {
            for position in 0..self.program[record].fields.len() {
                self.place_field(record, position, expr.span);
            }
        }
    }

    /// A struct has one definition, so each of its pointer fields must have one space throughout the file.
    fn place_field(&mut self, record: RecordId, position: usize, span: Span) {
        let ty = self.program[record].fields[position].ty.clone();
        if !ty.innermost().is_pointer() {
            return;
        }
        let roots = self.pointers.held_in(&[Root::field(self.program, record, position)].into());
        if roots.is_empty() {
            return;
        }
        let placed = self.placed(&ty, &roots, span);
        let earlier = ty.innermost().space;
        if earlier.is_some() && earlier != placed.innermost().space {
            self.refuse_mixed_spaces(span);
        } else {
            self.program[record].fields[position].ty = placed;
        }
    }

    /// The copy of `helper` that suits this call, if it needs one.
    fn copy_for_call(&mut self, caller: Frame, helper: FunctionId, arguments: &[Expr]) -> Option<FunctionId> {
        if self.program[helper].body.is_none() || !self.needs_copies(helper) {
            return None;
        }
        let frame = self.pointers.frame_of(self.program, caller, helper, arguments)?;
        let name = self.program[helper].name.clone();
        let span = self.program[helper].span;
        let parameters = self.program[helper].parameters.clone();
        let returns = self.placed(&self.program[helper].returns.clone(), &self.pointers.returned(frame), span);

        let mut signature: Vec<_> = parameters.iter().map(|&parameter| self.variable_type(frame, parameter)).collect();
        signature.push(returns.clone());
        let key = (helper, signature);
        if let Some(&copy) = self.file.copies.get(&key) {
            return Some(copy);
        }
        // The copy is registered before its body is made, since it may call itself.
        let copy = self.program.add_function(Function { name, span, parameters: Vec::new(), returns, body: None });
        self.file.copies.insert(key, copy);

        let mut body = self.program.body_of(helper).to_vec();
        self.body(frame, &mut body);
        let mut renamed = FxHashMap::default();
        for original in parameters.iter().copied().chain(body.declarations()) {
            let variable = self.program.copy_variable(original);
            self.program[variable].ty = self.variable_type(frame, original);
            renamed.insert(original, variable);
        }
        body.rename(&renamed);
        self.program[copy].parameters = parameters.iter().map(|parameter| renamed[parameter]).collect();
        self.program[copy].body = Some(body);
        Some(copy)
    }

    fn needs_copies(&mut self, helper: FunctionId) -> bool {
        let program = &*self.program;
        let mut is_atomic = |expr: &Expr| matches!(expr.kind, ExprKind::Call(Callee::Atomic(_), _));
        let has_atomics = || reaches_expr(program, program.body_of(helper), &mut is_atomic);
        self.file.places_all_pointers || *self.file.has_atomics.entry(helper).or_insert_with(has_atomics)
    }

    fn variable_type(&mut self, frame: Frame, variable: VarId) -> Type {
        let ty = self.program[variable].ty.clone();
        if !ty.innermost().is_pointer() {
            return ty;
        }
        let roots = self.pointers.held_by(self.program, frame, variable);
        self.placed(&ty, &roots, self.program[variable].span)
    }

    /// `ty` with the space of each of its pointers, of which the outermost point at `roots`.
    fn placed(&mut self, ty: &Type, roots: &Roots, span: Span) -> Type {
        match &ty.kind {
            TypeKind::Array(element, length) => {
                TypeKind::Array(Rc::new(self.placed(element, roots, span)), *length).into()
            }
            TypeKind::Pointer(pointee) => {
                let pointee = self.placed(pointee, &self.pointers.held_in(roots), span);
                Type { qualifiers: ty.qualifiers, space: self.space_of(roots, span), ..pointee.pointer() }
            }
            _ => ty.clone(),
        }
    }

    fn space_of(&mut self, roots: &Roots, span: Span) -> Option<Space> {
        let spaces: BTreeSet<_> = roots.iter().filter_map(|root| root.space(self.program)).collect();
        if spaces.len() > 1 && self.file.places_all_pointers {
            self.refuse_mixed_spaces(span);
        }
        spaces.first().copied()
    }

    fn refuse_mixed_spaces(&mut self, span: Span) {
        let message = "this pointer may point into more than one kind of memory, which OpenCL does not allow";
        let help = "use one pointer each for global, `@shared`, constant and private memory";
        self.diagnostics.push(Diagnostic::error(span, message).help(help));
    }
}
