//! Entry points, in the form that [`Target`] documents for each.

use okl_ir::Scalar;
use okl_ir::tree::{Program, Space, Type, TypeKind};

use super::declarations::{aligned, with_spaces};
use super::{Entry, Printer};
use crate::Target;
use crate::lower::{Capture, group_size};
use crate::target::MAX_LANES;

impl Printer<'_> {
    pub(super) fn entry(&mut self, entry: &Entry) {
        self.line("");
        let scope = self.names.scope();
        match self.target {
            Target::Serial | Target::OpenMp => self.cpu_entry(entry),
            Target::Cuda | Target::Hip => self.cuda_entry(entry),
            Target::OpenCl => self.opencl_entry(entry),
            Target::Sycl => self.sycl_entry(entry),
        }
        self.names.leave(scope);
    }

    /// A block writes none of its parameters.
    fn parameter_type(&self, capture: Capture) -> Type {
        self.program[capture.variable].ty.requalified(|qualifiers| {
            (qualifiers.constant, qualifiers.volatile, qualifiers.restrict) = (false, false, capture.restrict);
        })
    }

    pub(super) fn parameter(&mut self, capture: Capture) -> String {
        let name = self.names.declare(self.program, capture.variable);
        self.declarator(&self.parameter_type(capture), &name)
    }

    fn lane_code(&mut self, entry: &Entry, shared_keyword: &str) {
        for &variable in &entry.schedule.shared {
            let name = self.names.declare(self.program, variable);
            let ty = &self.program[variable].ty;
            // Where it is itself stands next to its name, which matters for a pointer.
            let declaration = match ty.innermost().is_pointer() && self.target == Target::OpenCl {
                true => self.declarator(ty, &format!("{shared_keyword} {name}")),
                false => format!("{shared_keyword} {}", self.declarator(ty, &name)),
            };
            self.line(&format!("{declaration}{};", aligned(self.program[variable].alignment)));
        }
        self.function_body(&entry.block.body);
    }

    fn cuda_entry(&mut self, entry: &Entry) {
        let block = &entry.block;
        let promised = Some(&block.hints.max_inner_dims).filter(|dims| !dims.is_empty()).cloned();
        let lanes = block.static_group_size().or(promised.map(group_size));
        let bounds = lanes.filter(|&lanes| lanes <= MAX_LANES).map(|lanes| format!("__launch_bounds__({lanes}) "));
        let parameters: Vec<_> = block.parameters().map(|capture| self.parameter(capture)).collect();
        self.open(&format!(
            "extern \"C\" __global__ void {}{}",
            bounds.unwrap_or_default(),
            self.with_parameters(&entry.name, &parameters)
        ));
        self.lane_code(entry, "__shared__");
        self.close("}");
    }

    fn opencl_entry(&mut self, entry: &Entry) {
        let (mut parameters, mut pointers) = (Vec::new(), Vec::new());
        for capture in entry.block.parameters() {
            let (ty, name) = (self.parameter_type(capture), self.names.declare(self.program, capture.variable));
            if let Some(pointee) = ty.pointee() {
                let [buffer, offset] = ["buffer", "offset"].map(|part| self.names.issue(&format!("{name}_{part}")));
                let (constant, restrict) =
                    (if pointee.is_const() { "const " } else { "" }, if capture.restrict { "restrict " } else { "" });
                parameters.push(format!("__global {constant}char *{restrict}{buffer}, ulong {offset}"));
                let ty = with_spaces(&ty.unqualified(), &|_| Some(Space::Global));
                pointers.push(format!(
                    "{} = ({})({buffer} + {offset});",
                    self.declarator(&ty, &name),
                    self.type_name(&ty)
                ));
                continue;
            }
            if holds_pointer(self.program, &ty) {
                self.refuse(
                    self.program[capture.variable].span,
                    "a pointer inside a struct argument",
                    "pass the pointer as an argument of its own",
                );
            }
            parameters
                .push(self.declarator(&if ty.scalar() == Some(Scalar::Bool) { Scalar::U8.into() } else { ty }, &name));
        }
        self.guard_against_pocl(&entry.block.body);
        if let Some([x, y, z]) = entry.block.static_lanes().filter(|&lanes| group_size(lanes) <= MAX_LANES) {
            self.line(&format!("__attribute__((reqd_work_group_size({x}, {y}, {z})))"));
        }
        self.open(&format!("__kernel void {}", self.with_parameters(&entry.name, &parameters)));
        pointers.iter().for_each(|pointer| self.line(pointer));
        self.lane_code(entry, "__local");
        self.close("}");
    }

    /// Declares each parameter as a variable, with its value from the array of their addresses.
    pub(super) fn unpack(&mut self, entry: &Entry) {
        for (position, capture) in entry.block.parameters().enumerate() {
            let ty = self.parameter_type(Capture { restrict: false, ..capture }).constant();
            let name = &self.names.variables[&capture.variable];
            if ty.is_aggregate() {
                let declaration = self.declarator(&ty.mutable(), name);
                self.line(&format!(
                    "{declaration};\n__builtin_memcpy((void *)&{name}, okl_arguments[{position}], sizeof {name});"
                ));
            } else {
                self.line(&format!(
                    "{} = *({})okl_arguments[{position}];",
                    self.declarator(&ty, name),
                    self.type_name(&ty.clone().pointer())
                ));
            }
        }
    }

    fn sycl_entry(&mut self, entry: &Entry) {
        let (name, shared) = (&entry.name, &entry.schedule.shared);
        let parameters =
            ["sycl::queue &okl_queue", "const size_t *okl_grid", "const size_t *okl_lanes", "void **okl_arguments"];
        self.line(&format!("class okl_{name};"));
        self.open(&format!("extern \"C\" void {}", self.with_parameters(name, &parameters.map(String::from))));
        entry.block.parameters().for_each(|capture| _ = self.names.declare(self.program, capture.variable));
        self.unpack(entry);
        self.line("const sycl::range<3> okl_group(okl_lanes[2], okl_lanes[1], okl_lanes[0]);");
        self.line("const sycl::nd_range<3> okl_range(sycl::range<3>(okl_grid[2], okl_grid[1], okl_grid[0]) * okl_group, okl_group);");
        self.open("okl_queue.submit([&](sycl::handler &okl_handler)");
        if !shared.is_empty() {
            self.open("struct okl_variables");
            for &variable in shared {
                let declaration = self.variable(variable);
                self.line(&format!("{declaration};"));
            }
            self.close("};");
            self.line("const sycl::local_accessor<okl_variables, 1> okl_shared(1, okl_handler);");
        }
        let width = entry.block.hints.simd_length.map(|lanes| format!(" [[sycl::reqd_sub_group_size({lanes})]]"));
        self.open(&format!(
            "okl_handler.parallel_for<okl_{name}>(okl_range, [=](sycl::nd_item<3> item_){}",
            width.unwrap_or_default()
        ));
        for variable in shared {
            self.line(&format!("auto &{0} = okl_shared[0].{0};", self.names.variables[variable]));
        }
        self.function_body(&entry.block.body);
        self.close("});");
        self.close("});");
        self.close("}");
    }
}

fn holds_pointer(program: &Program, ty: &Type) -> bool {
    match ty.innermost().kind {
        TypeKind::Record(record) => program[record].fields.iter().any(|field| holds_pointer(program, &field.ty)),
        _ => ty.innermost().is_pointer(),
    }
}
