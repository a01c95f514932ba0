//! All that differs between the back ends' languages. Each has one file, which fills in a [`Dialect`].

mod bits;
mod cpu;
pub mod cuda;
mod hip;
mod opencl;
pub mod pocl;
mod simd;
mod sycl;

use okl_ir::Scalar;
use okl_ir::library::Math;
use okl_ir::tree::{Barrier, Expr, Intrinsic, Record, SubKernel, Type, Variable};

use super::Printer;
use super::atomics::Atomic;
use super::expressions::{ASSIGNMENT, implicit};
use crate::{Language, Target};

/// How one language spells each construct.
pub struct Dialect {
    pub syntax: Syntax,
    /// Makes the text that follows the `#include` lines, out of all definitions.
    pub file: fn(definitions: &str) -> String,
    /// The system headers to include, given those that the OKL file includes.
    pub system_headers: fn(included: Vec<String>) -> Vec<String>,
    /// Prints an entry point, with the calling convention that [`Language`] documents.
    pub entry: fn(&mut Printer<'_>, name: &str, &SubKernel),

    /// Whether nothing at all may have this name, not even a field. C++'s keywords need not be listed.
    pub is_keyword: fn(name: &str) -> bool,
    /// Whether the compiler declares a variable or type of this name, which a kernel may use.
    pub is_predeclared: fn(name: &str) -> bool,
    /// Whether the language's library has a function or type of this name, which a variable must not hide.
    pub is_library_name: fn(name: &str) -> bool,
    /// The language's own name for a vector type, if it has one with the same layout.
    pub builtin_vector: fn(&Record) -> Option<String>,
    /// The storage class and type of a constant at file scope, given whether constant memory still has room for it.
    pub constant: fn(&Variable, has_room: bool) -> (&'static str, Type),

    /// The whole expression for an intrinsic that takes nothing, and the function to call for any other. It is `None` if
    /// the language has no such operation.
    pub intrinsic: fn(&mut Printer<'_>, Intrinsic, arguments: &[Expr]) -> Option<String>,
    /// The statement that makes a barrier.
    pub barrier: fn(Barrier) -> &'static str,
    /// Whether `#pragma unroll` is passed on.
    pub has_unroll_pragma: bool,
    /// The function that computes `Math` on arguments of the given type.
    pub math: fn(&mut Printer<'_>, Math, Scalar) -> MathFunction,
    /// The body of the function for an operation on bits.
    pub bit_operation: bits::BitOperation,
    /// The name of `printf`.
    pub printf: &'static str,
    /// Adapts a format string to that `printf`.
    pub printf_format: fn(literal: String) -> String,

    /// The body of a function that updates `*place` with `value` atomically, and returns the old value. It may fall
    /// back on [`Printer::compare_exchange_loop`].
    pub atomic_update: fn(&mut Printer<'_>, Atomic) -> String,
    /// The body of a function that stores `value` if `*place` equals `*seen`, or else updates `*seen`, atomically. It
    /// returns whether it stored.
    pub compare_exchange: fn(&mut Printer<'_>, Atomic) -> String,
}

/// The spellings in which C, C++ and their extensions differ.
pub struct Syntax {
    /// The names of the 64-bit integers.
    pub long: &'static str,
    pub unsigned_long: &'static str,
    /// The suffix of a 64-bit literal.
    pub long_suffix: &'static str,
    pub null: &'static str,
    /// The initialiser that sets all of an aggregate to zero.
    pub zero_initializer: &'static str,
    /// The type of a variable that takes it from its initialiser.
    pub deduced_type: &'static str,
    /// What stands before the result type of a helper.
    pub helper_qualifiers: &'static str,
    /// What stands before the result type of a function that is defined elsewhere.
    pub external_qualifiers: &'static str,
    /// Whether structs are as in C: one needs a `typedef` to have a name, and a value is written `(S){...}`.
    pub has_c_structs: bool,
    /// An infinity or a NaN, given the suffix of its type.
    pub non_finite: fn(value: f64, suffix: &str) -> String,
    /// The address of a copy of a value, with the given type, that lasts until the end of the statement.
    pub temporary: fn(&mut Printer<'_>, &Type, value: &Expr) -> String,
}

pub struct MathFunction {
    pub name: String,
    /// The type that its result must be cast to, if it returns another.
    pub cast: Option<Scalar>,
}

impl Dialect {
    pub fn of(target: Target) -> &'static Self {
        match target.language {
            Language::Cpp => &cpu::CPU,
            Language::Cuda => &cuda::CUDA,
            Language::Hip => &hip::HIP,
            Language::OpenCl => &opencl::OPENCL,
            Language::Sycl => &sycl::SYCL,
        }
    }
}

/// Plain C++, on which most dialects build.
const CPP_SYNTAX: Syntax = Syntax {
    long: "long",
    unsigned_long: "unsigned long",
    long_suffix: "L",
    null: "nullptr",
    zero_initializer: "{}",
    deduced_type: "auto",
    helper_qualifiers: "static inline",
    external_qualifiers: "extern \"C\"",
    has_c_structs: false,
    non_finite: non_finite_builtin,
    temporary: temporary_by_reference,
};

fn non_finite_builtin(value: f64, suffix: &str) -> String {
    if value.is_nan() {
        return format!("__builtin_nan{suffix}(\"\")");
    }
    let sign = if value < 0.0 { "-" } else { "" };
    format!("{sign}__builtin_huge_val{suffix}()")
}

fn temporary_by_reference(printer: &mut Printer<'_>, ty: &Type, value: &Expr) -> String {
    let qualifiers = printer.dialect.syntax.helper_qualifiers;
    printer
        .require(&format!("template <class T> {qualifiers} const T *okl_address(const T &value) {{ return &value; }}"));
    format!("okl_address<{}>({})", printer.type_name(ty), printer.expr(implicit(value), ASSIGNMENT))
}

/// The namespace keeps the kernel's names apart from those of the system's headers.
fn in_namespace(definitions: &str) -> String {
    format!("\nnamespace okl {{\n{definitions}\n}}\n")
}

fn static_constant(variable: &Variable, _has_room: bool) -> (&'static str, Type) {
    ("static", variable.ty.clone())
}

/// A GPU's compiler has no standard headers, and has built in what it supports of their contents.
fn without_standard_headers(mut headers: Vec<String>) -> Vec<String> {
    headers.retain(|header| !is_standard_header(header));
    headers
}

fn is_standard_header(header: &str) -> bool {
    const CPP_HEADERS: &[&str] =
        &["algorithm", "bit", "complex", "iostream", "stdfloat", "limits", "type_traits", "utility"];
    const C_HEADERS: &[&str] =
        &["assert", "float", "inttypes", "limits", "math", "stdbool", "stddef", "stdint", "stdio", "stdlib", "string"];
    // A header of C is spelled either `math.h` or `cmath`.
    let c_header = header.strip_suffix(".h").or(header.strip_prefix('c'));
    CPP_HEADERS.contains(&header) || c_header.is_some_and(|stem| C_HEADERS.contains(&stem))
}

fn is_c_library_name(name: &str) -> bool {
    Math::named(name).is_some() || name == "printf"
}

/// The suffix of a literal or a math function of this type.
fn float_suffix(scalar: Scalar) -> &'static str {
    if scalar == Scalar::F32 { "f" } else { "" }
}
