//! SYCL 2020. An entry point is a host function that submits the kernel to a queue.

use okl_ir::Scalar;
use okl_ir::library::{Math, Shape};
use okl_ir::tree::{Expr, Intrinsic, SubKernel};

use super::{CPP_SYNTAX, Dialect, MathFunction, Syntax, opencl, static_constant};
use crate::emit::Printer;
use crate::emit::atomics::Atomic;
use crate::emit::declarations::with_parameters;

pub const SYCL: Dialect = Dialect {
    syntax: Syntax { external_qualifiers: "extern \"C\" SYCL_EXTERNAL", ..CPP_SYNTAX },
    file,
    system_headers: |included| included,
    entry,
    is_keyword: |_| false,
    is_predeclared: |name| matches!(name, "sycl" | "item_"),
    is_library_name: |_| false,
    builtin_vector: |_| None,
    constant: static_constant,
    intrinsic,
    // A sub-group need not have the 32 lanes of a warp, so a warp's barrier is the whole group's.
    barrier: |_| "sycl::group_barrier(item_.get_group());",
    has_unroll_pragma: true,
    math,
    bit_operation: super::bits::sycl,
    printf: "sycl::ext::oneapi::experimental::printf",
    printf_format: |literal| literal,
    atomic_update,
    compare_exchange,
};

const ENTRY_PARAMETERS: [&str; 4] =
    ["sycl::queue &okl_queue", "const size_t *okl_grid", "const size_t *okl_lanes", "void **okl_arguments"];

/// SYCL counts its axes from the slowest.
const RANGES: &str = "const sycl::range<3> okl_group(okl_lanes[2], okl_lanes[1], okl_lanes[0]);
const sycl::nd_range<3> okl_range(sycl::range<3>(okl_grid[2], okl_grid[1], okl_grid[0]) * okl_group, okl_group);";

/// Kernel names are global to the process, so each file has a namespace of its own.
fn file(definitions: &str) -> String {
    let hash = &blake3::hash(definitions.as_bytes()).to_hex()[..16];
    let default_name = format!("#ifndef OKL_MODULE\n#define OKL_MODULE okl_{hash}\n#endif");
    format!("#include <sycl/sycl.hpp>\n\n{default_name}\n\nnamespace OKL_MODULE {{\n{definitions}\n}}\n")
}

fn entry(printer: &mut Printer<'_>, name: &str, entry: &SubKernel) {
    let shared = &entry.shared;
    printer.line(&format!("class okl_{name};"));
    printer.open(&format!("extern \"C\" void {}", with_parameters(name, &ENTRY_PARAMETERS.map(String::from))));
    for capture in entry.parameters() {
        printer.names.declare(printer.program, capture.variable);
    }
    printer.unpack_arguments(entry);
    printer.line(RANGES);

    printer.open("okl_queue.submit([&](sycl::handler &okl_handler)");
    if !shared.is_empty() {
        printer.open("struct okl_variables");
        for &variable in shared {
            let declaration = printer.variable(variable);
            printer.line(&format!("{declaration};"));
        }
        printer.close("};");
        printer.line("const sycl::local_accessor<okl_variables, 1> okl_shared(1, okl_handler);");
    }
    let attribute = match entry.hints.simd_length {
        Some(lanes) => format!(" [[sycl::reqd_sub_group_size({lanes})]]"),
        None => String::new(),
    };
    printer.open(&format!("okl_handler.parallel_for<okl_{name}>(okl_range, [=](sycl::nd_item<3> item_){attribute}"));
    for variable in shared {
        printer.line(&format!("auto &{0} = okl_shared[0].{0};", printer.names.variables[variable]));
    }
    printer.function_body(&entry.body);
    printer.close("});");
    printer.close("});");
    printer.close("}");
}

fn math(printer: &mut Printer<'_>, math: Math, scalar: Scalar) -> MathFunction {
    let MathFunction { name, cast } = opencl::math_function(math, scalar);
    if !matches!(math.shape(), Shape::Split(_)) {
        return MathFunction { name: format!("sycl::{name}"), cast };
    }
    // SYCL writes a second result only through a pointer that names its address space.
    printer.require(&format!(
        "template <class T, class U> static inline T okl_{name}(T a, U *part) {{
  U own;
  const T result = sycl::{name}(a, sycl::address_space_cast<sycl::access::address_space::private_space, sycl::access::decorated::no>(&own));
  *part = own;
  return result;
}}"
    ));
    MathFunction { name: format!("okl_{name}"), cast }
}

fn atomic_update(printer: &mut Printer<'_>, atomic: Atomic) -> String {
    let reference = atomic_reference(atomic.place);
    match atomic.instruction() {
        Some("exchange") => format!("return {reference}.exchange(value);"),
        Some(name) => format!("return {reference}.fetch_{name}(value);"),
        None => printer.compare_exchange_loop(atomic, "*place"),
    }
}

fn compare_exchange(_: &mut Printer<'_>, atomic: Atomic) -> String {
    format!("return {}.compare_exchange_strong(*seen, value);", atomic_reference(atomic.place))
}

fn atomic_reference(ty: Scalar) -> String {
    format!("sycl::atomic_ref<{ty}, sycl::memory_order::relaxed, sycl::memory_scope::device>(*({ty} *)place)")
}

/// SYCL numbers its dimensions from the slowest.
fn intrinsic(_: &mut Printer<'_>, intrinsic: Intrinsic, _arguments: &[Expr]) -> Option<String> {
    match intrinsic {
        Intrinsic::LaneNumber(axis) => Some(format!("item_.get_local_id({})", 2 - axis)),
        Intrinsic::LaneCount(axis) => Some(format!("item_.get_local_range({})", 2 - axis)),
        Intrinsic::GroupNumber(axis) => Some(format!("item_.get_group({})", 2 - axis)),
        Intrinsic::Shuffle(_)
        | Intrinsic::PendingSum
        | Intrinsic::Unfused(_)
        | Intrinsic::Pinned
        | Intrinsic::MatrixMultiplyAdd => None,
    }
}
