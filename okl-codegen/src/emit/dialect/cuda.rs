//! CUDA C++, as NVRTC compiles it with no header.

use okl_ir::Scalar;
use okl_ir::library::{Math, Shape};
use okl_ir::operator::BinaryOp;
use okl_ir::tree::{Barrier, Expr, Intrinsic, Record, SubKernel, Type, Variable, group_size};

use super::{
    CPP_SYNTAX, Dialect, MathFunction, Syntax, float_suffix, in_namespace, is_c_library_name, without_standard_headers,
};
use crate::emit::Printer;
use crate::emit::atomics::Atomic;
use crate::emit::declarations::with_parameters;
use crate::emit::types::aligned;
use crate::resources::dynamic_shared;
use crate::target::{AXES, MAX_LANES};

pub const CUDA: Dialect = Dialect {
    syntax: Syntax {
        // The built-in functions are overloaded for `long long`, and not for `long`.
        long: "long long",
        unsigned_long: "unsigned long long",
        long_suffix: "LL",
        helper_qualifiers: "static __device__ inline",
        external_qualifiers: "extern \"C\" __device__",
        non_finite,
        ..CPP_SYNTAX
    },
    file: in_namespace,
    system_headers: without_standard_headers,
    entry,
    is_keyword: |_| false,
    is_predeclared: |name| matches!(name, "threadIdx" | "blockIdx" | "blockDim" | "gridDim" | "warpSize" | "dim3"),
    is_library_name: is_c_library_name,
    builtin_vector,
    constant,
    intrinsic,
    barrier: |barrier| if barrier == Barrier::Warp { "__syncwarp();" } else { "__syncthreads();" },
    has_unroll_pragma: true,
    math,
    bit_operation: super::bits::cuda,
    printf: "printf",
    printf_format: |literal| literal,
    atomic_update,
    compare_exchange,
};

/// Programmatic dependent launch. Loads through `__restrict__` pointers are taken to be free of all order, so they could
/// be moved above the wait. None is moved above a `return` that depends on the clock, which the wait comes before.
///
/// Letting the next launch start doubles the time that it takes to start each thread block, so a large grid does not.
pub const WAIT_FOR_EARLIER_LAUNCH: &str = r#"static __device__ inline bool okl_wait_for_earlier_launch() {
  unsigned long long time;
  asm volatile("griddepcontrol.wait; mov.u64 %0, %%clock64;" : "=l"(time) :: "memory");
  if (1ull * gridDim.x * gridDim.y * gridDim.z <= 2048) asm volatile("griddepcontrol.launch_dependents;");
  return time != ~0ull;
}"#;
pub const WAIT_OR_RETURN: &str = "if (!okl_wait_for_earlier_launch()) return;";

/// In a whole warp, the first of each run of lanes with one address makes the update for them all.
const ADD_ACROSS_WARP: &str = r#"template <class Sum, class T> static __device__ inline void okl_add_across_warp(volatile T *place, T value) {
  Sum sum = value;
  if (__activemask() == ~0u) {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    const unsigned long long address = (unsigned long long)place;
    const unsigned firsts = __ballot_sync(~0u, __shfl_up_sync(~0u, address, 1) != address) | 1;
    if (firsts != ~0u) {
      const unsigned later_firsts = firsts >> lane >> 1;
      const unsigned followers = later_firsts ? __ffs(later_firsts) - 1 : 31 - lane;
      for (unsigned distance = 1; distance < 32; distance *= 2) {
        const Sum other = __shfl_down_sync(~0u, sum, distance);
        if (distance <= followers) sum += other;
      }
      if (!(firsts >> lane & 1)) return;
    }
  }
  atomicAdd((Sum *)place, sum);
}"#;

/// NVRTC moves no `asm` into a branch, not even an empty one.
const PINNED: &str = r#"static __device__ inline float okl_pinned(float value) { asm("" : "+f"(value)); return value; }
static __device__ inline double okl_pinned(double value) { asm("" : "+d"(value)); return value; }"#;

const MATRIX_MULTIPLY_ADD: &str = r#"static __device__ inline void okl_matrix_multiply_add(double *c, double a0, double a1, double b) {
  asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
               : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3]) : "d"(a0), "d"(a1), "d"(b));
}"#;

fn entry(printer: &mut Printer<'_>, name: &str, entry: &SubKernel) {
    entry_with_attributes(printer, name, entry, &launch_bounds(entry, entry.schedule.blocks));
}

/// Prints an entry point with `attributes` before its name.
pub(super) fn entry_with_attributes(printer: &mut Printer<'_>, name: &str, entry: &SubKernel, attributes: &str) {
    let parameters: Vec<_> = entry.parameters().map(|capture| printer.parameter(capture)).collect();
    printer.open(&format!("extern \"C\" __global__ void {attributes}{}", with_parameters(name, &parameters)));
    shared_variables(printer, name, entry);
    if entry.starts_early {
        printer.require(WAIT_FOR_EARLIER_LAUNCH);
        printer.line(WAIT_OR_RETURN);
    }
    printer.function_body(&entry.body);
    printer.close("}");
}

/// Those that are too large to declare become references into the memory that the launch asks for.
fn shared_variables(printer: &mut Printer<'_>, name: &str, entry: &SubKernel) {
    let mut declared = entry.shared.clone();
    if let Some(dynamic) = dynamic_shared(printer.program, entry, printer.target) {
        // All such arrays of a module are one, and the compiler wants one alignment for each name.
        let memory = format!("okl_shared_{name}");
        printer.line(&format!("extern __shared__{} char {memory}[];", aligned(Some(dynamic.alignment))));
        for (variable, offset) in dynamic.offsets {
            let pointer_type = printer.type_name(&printer.program[variable].ty.clone().pointer());
            let name = printer.names.declare(printer.program, variable);
            printer.line(&format!("auto &{name} = *({pointer_type})({memory} + {offset});"));
            declared.retain(|&other| other != variable);
        }
    }
    for variable in declared {
        let declaration = printer.variable(variable);
        printer.line(&format!("__shared__ {declaration};"));
    }
}

/// Knowing the size of a group lets the compiler choose how many registers a lane may have. It also leaves room
/// for `least_resident` units of work on a multiprocessor, unless that is zero.
pub(super) fn launch_bounds(block: &SubKernel, least_resident: u64) -> String {
    let promised = &block.hints.max_inner_dims;
    let lanes = match block.static_group_size() {
        Some(lanes) => lanes,
        None if !promised.is_empty() => group_size(promised.iter().copied()),
        None => return String::new(),
    };
    match least_resident {
        _ if lanes > MAX_LANES => String::new(),
        0 => format!("__launch_bounds__({lanes}) "),
        _ => format!("__launch_bounds__({lanes}, {least_resident}) "),
    }
}

/// NVRTC has no built-in for an infinity or a NaN.
fn non_finite(value: f64, suffix: &str) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    let dividend = if value.is_nan() { "0.0" } else { "1.0" };
    format!("({sign}{dividend}{suffix} / 0.0{suffix})")
}

/// CUDA's intrinsics take only its own vectors, so those are used wherever they are laid out as ours are.
fn builtin_vector(record: &Record) -> Option<String> {
    let component_size = record.component?.size();
    let length = record.fields.len();
    let has_same_layout = component_size > 1 && length <= 4 && component_size * length <= 16;
    has_same_layout.then(|| record.name.replace("long", "longlong"))
}

fn constant(variable: &Variable, has_room: bool) -> (&'static str, Type) {
    let needs_memory = variable.ty.is_aggregate() || variable.address_taken;
    let storage = match (needs_memory, has_room) {
        (false, _) => "static",
        (true, true) => "static __constant__",
        (true, false) => "static __device__",
    };
    (storage, variable.ty.clone())
}

fn math(_: &mut Printer<'_>, math: Math, scalar: Scalar) -> MathFunction {
    let name = match math.shape() {
        _ if math == Math::Abs && scalar == Scalar::I64 => "llabs".into(),
        Shape::Test(_) | Shape::Generic(_) => math.name().into(),
        _ => format!("{}{}", math.name(), float_suffix(scalar)),
    };
    let returns_long = matches!(math, Math::Lrint | Math::Lround);
    MathFunction { name, cast: returns_long.then_some(Scalar::I64) }
}

fn atomic_update(printer: &mut Printer<'_>, atomic: Atomic) -> String {
    let Some(instruction) = atomic.instruction() else { return printer.compare_exchange_loop(atomic, "*place") };
    let (function, sign) = match instruction {
        "add" => ("atomicAdd", ""),
        // `atomicSub` exists for 32-bit integers only.
        "sub" => ("atomicAdd", "-"),
        "and" => ("atomicAnd", ""),
        "or" => ("atomicOr", ""),
        "xor" => ("atomicXor", ""),
        "min" => ("atomicMin", ""),
        "max" => ("atomicMax", ""),
        _ => ("atomicExch", ""),
    };
    // Of the functions on 64-bit integers, only those that compare have a signed form.
    let needs_unsigned = atomic.place == Scalar::I64 && !matches!(instruction, "min" | "max");
    let ty = printer.scalar_name(if needs_unsigned { Scalar::U64 } else { atomic.place });
    format!("return {function}(({ty} *)place, {sign}({ty})value);")
}

fn compare_exchange(printer: &mut Printer<'_>, atomic: Atomic) -> String {
    printer.compare_exchange_of_bits(atomic, "atomicCAS", "")
}

fn intrinsic(printer: &mut Printer<'_>, intrinsic: Intrinsic, arguments: &[Expr]) -> Option<String> {
    match intrinsic {
        Intrinsic::LaneNumber(axis) => Some(format!("threadIdx.{}", AXES[axis])),
        Intrinsic::LaneCount(axis) => Some(format!("blockDim.{}", AXES[axis])),
        Intrinsic::GroupNumber(axis) => Some(format!("blockIdx.{}", AXES[axis])),
        Intrinsic::Shuffle(shuffle) => Some(shuffle.name().into()),
        Intrinsic::MatrixMultiplyAdd => {
            printer.require(MATRIX_MULTIPLY_ADD);
            Some("okl_matrix_multiply_add".into())
        }
        Intrinsic::Pinned => {
            printer.require(PINNED);
            Some("okl_pinned".into())
        }
        Intrinsic::Unfused(op) => {
            let precision = if arguments[0].ty.scalar()? == Scalar::F32 { 'f' } else { 'd' };
            let operation = match op {
                BinaryOp::Add => "add",
                BinaryOp::Sub => "sub",
                _ => "mul",
            };
            Some(format!("__{precision}{operation}_rn"))
        }
        Intrinsic::PendingSum => {
            printer.require(ADD_ACROSS_WARP);
            // Sums of integers are unsigned, so that they wrap as atomic ones do.
            let sum = match arguments[1].ty.scalar()? {
                real if real.is_float() => real.name(),
                integer if integer.size() == 8 => "unsigned long long",
                _ => "unsigned",
            };
            Some(format!("okl_add_across_warp<{sum}>"))
        }
    }
}
