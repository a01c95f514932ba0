//! Functions that have syntax errors. Their bodies are not checked, since the missing statements would cause false errors.

use okl_ir::diagnostic::Diagnostic;
use okl_ir::tree::FunctionId;

use crate::check::Checker;
use crate::check::names::scope::{Entity, Overload};
use crate::syntax::BrokenFunction;

impl Checker<'_> {
    /// Reports the errors at the start, because a template or a member function is not checked unless it is used.
    pub fn report_syntax_errors(&mut self, functions: &[BrokenFunction]) {
        for function in functions {
            let owner = self.new_function(&function.name);
            self.file.diagnostics.extend(function.errors.iter().map(|error| (Some(owner), error.clone())));
            self.broken_functions.push(owner);
        }
    }

    /// Declares a function whose header could not be read, so that each use of its name fails with its errors.
    pub fn broken_header(&mut self, index: usize, is_kernel: bool) {
        let function = self.broken_functions[index];
        let name = self.program[function].name.clone();
        if let Some(&prototype) = self.file.kernels.iter().find(|&&kernel| self.program[kernel].name == name) {
            self.file.uses.entry(prototype).or_default().push(function);
        } else if is_kernel {
            self.file.kernels.push(function);
        }
        // Whatever has called an earlier prototype of this name may have meant this function.
        if let Some(Entity::Functions(overloads)) = self.scopes[self.scope.0].names.get(&name) {
            for overload in overloads {
                if let Overload::Function(earlier) = overload {
                    self.file.uses.entry(*earlier).or_default().push(function);
                }
            }
        }
        self.current_scope_mut().names.insert(name, Entity::Invalid(Some(function)));
    }

    /// Gives `function` the syntax errors of its body. A kernel is left with no body, so that OKL's rules skip it.
    pub fn broken_body(&mut self, function: FunctionId, index: usize) {
        self.file.uses.entry(function).or_default().push(self.broken_functions[index]);
        if !self.file.kernels.contains(&function) {
            self.program[function].body = Some(Vec::new());
        }
    }

    /// Reports each kernel that has no body and no syntax error to explain that.
    pub fn require_kernel_bodies(&mut self) {
        for &kernel in &self.file.kernels {
            let declared = &self.program[kernel];
            if declared.body.is_some() {
                continue;
            }
            let mut related = self.file.uses.get(&kernel).into_iter().flatten().chain([&kernel]);
            if !related.any(|function| self.broken_functions.contains(function)) {
                let message = format!("the kernel `{}` is declared but never defined", declared.name);
                self.file.diagnostics.push((Some(kernel), Diagnostic::error(declared.span, message)));
            }
        }
    }
}
