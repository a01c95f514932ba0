//! OpenCL C 1.2.

use std::sync::LazyLock;

use okl_ir::Scalar;
use okl_ir::library::Math;
use okl_ir::tree::{Barrier, Capture, Expr, Intrinsic, Space, SubKernel, Type, VarId, Variable, group_size};
use rustc_hash::FxHashSet;

use super::{CPP_SYNTAX, Dialect, MathFunction, Syntax, is_c_library_name, pocl, without_standard_headers};
use crate::emit::Printer;
use crate::emit::atomics::Atomic;
use crate::emit::declarations::with_parameters;
use crate::emit::types::{aligned, with_spaces};
use crate::target::MAX_LANES;

pub const OPENCL: Dialect = Dialect {
    syntax: Syntax {
        null: "0",
        zero_initializer: "{0}",
        deduced_type: "__auto_type",
        external_qualifiers: "extern",
        has_c_structs: true,
        temporary,
        ..CPP_SYNTAX
    },
    file,
    system_headers: without_standard_headers,
    entry,
    is_keyword: |name| KEYWORDS.contains(name),
    is_predeclared: |name| name == "half" || name.starts_with("CLK_"),
    is_library_name,
    builtin_vector: |_| None,
    constant,
    intrinsic,
    barrier,
    has_unroll_pragma: true,
    math: |_, math, scalar| math_function(math, scalar),
    bit_operation: super::bits::opencl,
    printf: "printf",
    printf_format,
    atomic_update,
    compare_exchange,
};

static KEYWORDS: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
    "global local constant private generic kernel read_only write_only read_write uniform pipe half quad complex imaginary
     uchar ushort uint ulong size_t ptrdiff_t intptr_t uintptr_t vec_step sampler_t event_t queue_t ndrange_t clk_event_t
     reserve_id_t image1d_t image2d_t image3d_t kernel_exec"
        .split_whitespace()
        .collect()
});

/// The functions of OpenCL's library that C's lacks.
static LIBRARY: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
    "abs_diff acospi add_sat all any asinpi atan2pi atanpi barrier bitselect clamp clz cospi cross ctz degrees distance
     dot fast_distance fast_length fast_normalize fract hadd isequal isgreater isgreaterequal isless islessequal
     islessgreater isnormal isnotequal isordered isunordered length lgamma_r mad mad24 mad_hi mad_sat maxmag mem_fence
     minmag mix mul24 mul_hi nan normalize popcount pown powr prefetch radians read_mem_fence remquo rhadd rootn rotate
     select shuffle shuffle2 sign sincos sinpi smoothstep step sub_sat tanpi to_global to_local to_private upsample
     wait_group_events write_mem_fence"
        .split_whitespace()
        .collect()
});

/// How the names of whole families of its functions and macros start.
const LIBRARY_PREFIXES: &[&str] = &[
    "as_",
    "async_work_group_",
    "atom_",
    "atomic_",
    "cl_",
    "CL_",
    "CLK_",
    "convert_",
    "get_",
    "half_",
    "memory_order",
    "memory_scope",
    "native_",
    "read_image",
    "sub_group_",
    "vload",
    "vstore",
    "work_group_",
    "write_image",
];

const WIDE_ATOMICS: &str = "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable";

fn file(definitions: &str) -> String {
    format!("#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n{definitions}")
}

fn entry(printer: &mut Printer<'_>, name: &str, entry: &SubKernel) {
    let mut parameters = Vec::new();
    let mut pointer_declarations = Vec::new();
    for capture in entry.parameters() {
        if printer.program[capture.variable].ty.is_pointer() {
            let (buffer_and_offset, declaration) = pointer_parameter(printer, capture);
            parameters.push(buffer_and_offset);
            pointer_declarations.push((capture.variable, declaration));
        } else {
            parameters.push(value_parameter(printer, capture));
        }
    }
    pocl::guard_barriers(printer, &entry.body);
    if let Some([x, y, z]) = entry.static_lanes()
        && group_size([x, y, z]) <= MAX_LANES
    {
        printer.line(&format!("__attribute__((reqd_work_group_size({x}, {y}, {z})))"));
    }
    printer.open(&format!("__kernel void {}", with_parameters(name, &parameters)));
    for (variable, declaration) in pointer_declarations {
        printer.locate_variable(variable);
        printer.line(&declaration);
    }
    for &variable in &entry.shared {
        shared_variable(printer, variable);
    }
    printer.function_body(&entry.body);
    printer.close("}");
}

/// A pointer is passed as a buffer and an offset. Gives those two parameters, and the declaration that adds them up.
fn pointer_parameter(printer: &mut Printer<'_>, capture: Capture) -> (String, String) {
    let ty = printer.parameter_type(capture);
    let name = printer.names.declare(printer.program, capture.variable);
    let buffer = printer.names.issue(&format!("{name}_buffer"));
    let offset = printer.names.issue(&format!("{name}_offset"));
    let constant = if ty.pointee().is_some_and(Type::is_const) { "const " } else { "" };
    let restrict = if capture.restrict { "restrict " } else { "" };
    let parameters = format!("__global {constant}char *{restrict}{buffer}, ulong {offset}");

    let pointer = with_spaces(&ty.unqualified(), &|_| Some(Space::Global));
    let value = format!("({})({buffer} + {offset})", printer.type_name(&pointer));
    (parameters, format!("{} = {value};", printer.declarator(&pointer, &name)))
}

fn value_parameter(printer: &mut Printer<'_>, capture: Capture) -> String {
    let mut ty = printer.parameter_type(capture);
    // A kernel may not take a `bool`.
    if ty.scalar() == Some(Scalar::Bool) {
        ty = Scalar::U8.into();
    }
    let name = printer.names.declare(printer.program, capture.variable);
    printer.locate_variable(capture.variable);
    printer.declarator(&ty, &name)
}

fn shared_variable(printer: &mut Printer<'_>, id: VarId) {
    let variable = &printer.program[id];
    let name = printer.names.declare(printer.program, id);
    // Before a pointer's type, `__local` would say where it points. Next to its name, it says where the pointer is.
    let declaration = if variable.ty.innermost().is_pointer() {
        printer.declarator(&variable.ty, &format!("__local {name}"))
    } else {
        format!("__local {}", printer.declarator(&variable.ty, &name))
    };
    printer.locate_variable(id);
    printer.line(&format!("{declaration}{};", aligned(variable.alignment)));
}

fn is_library_name(name: &str) -> bool {
    is_c_library_name(name)
        || is_vector_type(name)
        || LIBRARY.contains(name)
        || LIBRARY_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether the name is like `float4` or `uchar16`.
fn is_vector_type(name: &str) -> bool {
    let component = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let signed = component.strip_prefix('u').unwrap_or(component);
    component != name && matches!(signed, "bool" | "char" | "short" | "int" | "long" | "half" | "float" | "double")
}

fn constant(variable: &Variable, _has_room: bool) -> (&'static str, Type) {
    let ty = with_spaces(&variable.ty, &|_| Some(Space::Constant)).mutable();
    let storage = if ty.innermost().is_pointer() { "static __constant" } else { "__constant" };
    (storage, ty)
}

/// Clang puts a compound literal in no address space unless it is told one.
fn temporary(printer: &mut Printer<'_>, ty: &Type, value: &Expr) -> String {
    format!("({}){{{}}}", printer.declarator(ty, "__private [1]"), printer.initializer(value))
}

/// OpenCL promises no warps, so a warp's barrier is the whole group's.
fn barrier(barrier: Barrier) -> &'static str {
    if barrier == Barrier::Rejoin { pocl::REJOIN } else { "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);" }
}

/// SYCL's math library is the same, in a namespace.
pub fn math_function(math: Math, scalar: Scalar) -> MathFunction {
    let (available, cast) = match math {
        // The absolute value of an integer is unsigned here.
        Math::Abs => (Math::Abs, Some(scalar)),
        Math::Lrint => (Math::Rint, Some(Scalar::I64)),
        Math::Lround => (Math::Round, Some(Scalar::I64)),
        Math::Nearbyint => (Math::Rint, None),
        _ => (math, None),
    };
    MathFunction { name: available.name().into(), cast }
}

/// OpenCL's `printf` knows a 64-bit integer only by the length `l`.
fn printf_format(literal: String) -> String {
    let mut adapted = String::new();
    let mut rest = literal.as_str();
    while let Some((before, directive)) = rest.split_once('%') {
        adapted.extend([before, "%"]);
        if let Some(after) = directive.strip_prefix('%') {
            adapted.push('%');
            rest = after;
            continue;
        }
        rest = directive.trim_start_matches(|letter| "0123456789+-#. ".contains(letter));
        let flags_and_width = &directive[..directive.len() - rest.len()];
        adapted += flags_and_width;
        if let Some(after) = ["ll", "z", "j", "t"].iter().find_map(|length| rest.strip_prefix(length)) {
            adapted.push('l');
            rest = after;
        }
    }
    adapted + rest
}

/// OpenCL 1.2 has atomic functions for integers only.
fn atomic_update(printer: &mut Printer<'_>, atomic: Atomic) -> String {
    let instruction = atomic.instruction();
    if let Some(instruction) = instruction
        && !atomic.place.is_float()
    {
        let name = if instruction == "exchange" { "xchg" } else { instruction };
        return format!("return {}(place, value);", atomic_function(printer, atomic, name));
    }
    // The first guess need not be right, and to OpenCL a plain read of the place would be a race.
    let portable = printer.compare_exchange_loop(atomic, "0");
    let sign = match instruction {
        Some("add") if atomic.space == Space::Global => "",
        Some("sub") if atomic.space == Space::Global => "-",
        _ => return portable,
    };
    format!("#ifdef __NV_CL_C_VERSION\n{}\n#else\n{portable}\n#endif", ptx_addition(atomic.place, sign))
}

/// NVIDIA's OpenCL has no function for the floating-point addition that its hardware can do, but it takes PTX.
fn ptx_addition(ty: Scalar, sign: &str) -> String {
    let (bits, register) = if ty == Scalar::F32 { (32, 'f') } else { (64, 'd') };
    let template = format!("\"atom.global.add.f{bits} %0, [%1], %2;\"");
    let output = format!("\"={register}\"(old)");
    let inputs = format!("\"l\"(place), \"{register}\"({sign}value)");
    format!("{ty} old;\nasm volatile({template} : {output} : {inputs} : \"memory\");\nreturn old;")
}

fn compare_exchange(printer: &mut Printer<'_>, atomic: Atomic) -> String {
    let function = atomic_function(printer, atomic, "cmpxchg");
    let qualifiers = format!("{} volatile ", atomic.space.keyword().unwrap_or_default());
    printer.compare_exchange_of_bits(atomic, &function, &qualifiers)
}

/// The functions on 64 bits are an extension, with names of their own.
fn atomic_function(printer: &mut Printer<'_>, atomic: Atomic, operation: &str) -> String {
    if atomic.place.size() < 8 {
        return format!("atomic_{operation}");
    }
    printer.require(WIDE_ATOMICS);
    format!("atom_{operation}")
}

fn intrinsic(_: &mut Printer<'_>, intrinsic: Intrinsic, _arguments: &[Expr]) -> Option<String> {
    match intrinsic {
        Intrinsic::LaneNumber(axis) => Some(format!("get_local_id({axis})")),
        Intrinsic::LaneCount(axis) => Some(format!("get_local_size({axis})")),
        Intrinsic::GroupNumber(axis) => Some(format!("get_group_id({axis})")),
        Intrinsic::Shuffle(_)
        | Intrinsic::PendingSum
        | Intrinsic::Unfused(_)
        | Intrinsic::Pinned
        | Intrinsic::MatrixMultiplyAdd => None,
    }
}
