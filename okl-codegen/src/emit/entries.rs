//! What the entry points of all dialects have in common.

use okl_ir::tree::{Capture, SubKernel, Type};

use super::{Printer, Uses};

impl Printer<'_> {
    /// Prints each entry point under the name that comes with it, after all that they use.
    pub(super) fn definitions(&mut self, uses: &Uses, named_entries: &[(String, &SubKernel)]) {
        self.declarations(uses);
        for (name, entry) in named_entries {
            self.entry(name, entry);
        }
    }

    fn entry(&mut self, name: &str, entry: &SubKernel) {
        if !self.target.features.pointers_in_struct_arguments {
            self.refuse_pointers_in_structs(entry);
        }
        self.line("");
        let scope = self.names.enter_scope();
        (self.dialect.entry)(self, name, entry);
        self.names.leave_scope(scope);
    }

    /// A sub-kernel writes none of its parameters, so they need no qualifier but `restrict`.
    pub(super) fn parameter_type(&self, capture: Capture) -> Type {
        let plain = self.program[capture.variable].ty.unqualified();
        plain.requalified(|qualifiers| qualifiers.restrict = capture.restrict)
    }

    /// Names a parameter in the current scope, and gives its declaration.
    pub(super) fn parameter(&mut self, capture: Capture) -> String {
        let name = self.names.declare(self.program, capture.variable);
        self.locate_variable(capture.variable);
        self.declarator(&self.parameter_type(capture), &name)
    }

    /// Declares each parameter as a variable, with the value that the array `okl_arguments` has the address of.
    pub(super) fn unpack_arguments(&mut self, entry: &SubKernel) {
        for (position, capture) in entry.parameters().enumerate() {
            let ty = self.program[capture.variable].ty.unqualified();
            let name = self.names.variables[&capture.variable].clone();
            let address = format!("okl_arguments[{position}]");
            self.locate_variable(capture.variable);
            if ty.is_aggregate() {
                // A copy works however the argument is aligned.
                self.line(&format!("{};", self.declarator(&ty, &name)));
                self.line(&format!("__builtin_memcpy((void *)&{name}, {address}, sizeof {name});"));
            } else {
                let declaration = self.declarator(&ty.constant(), &name);
                let pointer_type = self.type_name(&ty.constant().pointer());
                self.line(&format!("{declaration} = *({pointer_type}){address};"));
            }
        }
    }

    fn refuse_pointers_in_structs(&mut self, entry: &SubKernel) {
        for capture in entry.parameters() {
            let parameter = &self.program[capture.variable];
            if !parameter.ty.is_pointer() && self.program.holds_pointer(&parameter.ty) {
                let help = "pass the pointer as an argument of its own";
                self.refuse(parameter.span, "a pointer inside a struct argument", help);
            }
        }
    }
}
