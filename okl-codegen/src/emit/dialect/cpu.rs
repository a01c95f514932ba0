//! C++ with OpenMP, for the CPU. An entry point runs the whole grid.

use okl_ir::Scalar;
use okl_ir::library::{Math, Shape};
use okl_ir::operator::BinaryOp;
use okl_ir::tree::{AtomicOp, Capture, Expr, Intrinsic, Sharing, SubKernel};

use super::{CPP_SYNTAX, Dialect, MathFunction, float_suffix, in_namespace, simd, static_constant};
use crate::emit::Printer;
use crate::emit::atomics::Atomic;
use crate::emit::declarations::with_parameters;
use crate::emit::expressions::{ANY, PREFIX};

pub const CPU: Dialect = Dialect {
    syntax: CPP_SYNTAX,
    file: in_namespace,
    system_headers,
    entry,
    is_keyword: |_| false,
    is_predeclared: |_| false,
    is_library_name: |_| false,
    builtin_vector: |_| None,
    constant: static_constant,
    intrinsic,
    // One thread runs all lanes of a group, so there is nothing to wait for.
    barrier: |_| ";",
    // A count that suits a GPU says little about a CPU, whose compiler unrolls short loops by itself.
    has_unroll_pragma: false,
    math,
    bit_operation: super::bits::cpu,
    printf: "__builtin_printf",
    printf_format: |literal| literal,
    atomic_update,
    compare_exchange,
};

/// A direct-mapped table of sums. Each is added atomically when its slot is needed, or when the thread is done.
const PENDING_SUMS: &str =
    "template <class T, class Sum, T (*add_atomically)(volatile T *, T)> struct okl_pending_sums {
  static const unsigned slots = 1024;
  volatile T *places[slots] = {};
  Sum sums[slots];
  void add(volatile T *place, T value) {
    const unsigned slot = (unsigned long)place / sizeof(T) % slots;
    if (places[slot] == place) return (void)(sums[slot] += value);
    if (places[slot]) add_atomically(places[slot], sums[slot]);
    places[slot] = place;
    sums[slot] = value;
  }
  ~okl_pending_sums() {
    for (unsigned slot = 0; slot < slots; ++slot) {
      if (places[slot]) add_atomically(places[slot], sums[slot]);
    }
  }
};";

const THREAD_COUNT: &str = "extern \"C\" int okl_thread_count() noexcept __asm__(\"omp_get_num_threads\");";
const TURNS_OF_A_THREAD: u64 = 16;

/// One thread's table of the sums that it has yet to add to memory.
struct SumTable {
    ty: String,
    name: String,
}

/// Kernels that are written for a GPU use these functions with no header.
fn system_headers(mut included: Vec<String>) -> Vec<String> {
    included.extend(["math.h", "stdlib.h", "string.h"].map(String::from));
    included
}

/// One group's work is a function of its own, since only parameters can tell a compiler of `restrict`.
fn entry(printer: &mut Printer<'_>, name: &str, entry: &SubKernel) {
    if entry.vectorization.has_vectors {
        simd::require_library(printer, entry);
    }
    let mut tables = Vec::new();
    for &scalar in &entry.pending_sums {
        tables.push(sum_table(printer, scalar));
    }

    let counters = entry.grid.iter().map(|outer| Capture { variable: outer.counter, restrict: false });
    let mut parameters = Vec::new();
    let mut arguments = Vec::new();
    for capture in entry.parameters().chain(counters) {
        parameters.push(printer.parameter(capture));
        arguments.push(printer.names.variables[&capture.variable].to_string());
    }
    for SumTable { ty, name } in &tables {
        parameters.push(format!("{ty} &__restrict__ {name}"));
        arguments.push(name.clone());
    }

    let group_function = format!("okl_{name}");
    printer.open(&format!("static inline void {}", with_parameters(&group_function, &parameters)));
    printer.function_body(&entry.body);
    printer.close("}");
    printer.line("");
    grid_function(printer, name, entry, &tables, &format!("{group_function}({});", arguments.join(", ")));
}

/// Prints the entry point itself, which runs the statement `run_group` for each group.
fn grid_function(printer: &mut Printer<'_>, name: &str, entry: &SubKernel, tables: &[SumTable], run_group: &str) {
    let outer_depth = printer.depth;
    printer.open(&format!("extern \"C\" void {name}(void **okl_arguments)"));
    printer.unpack_arguments(entry);

    let parallel_clause = entry.threaded_from.and_then(|least| parallel_clause(printer, entry, least));
    if let Some(clause) = &parallel_clause {
        printer.line(&format!("#pragma omp parallel{clause}"));
        printer.open("");
    }
    if entry.vectorization.has_vectors {
        printer.line("const okl_simd::no_traps okl_no_traps;");
    }
    for SumTable { ty, name } in tables {
        printer.line(&format!("{ty} {name};"));
    }
    if parallel_clause.is_some() {
        let collapse = if entry.grid.len() > 1 { format!(" collapse({})", entry.grid.len()) } else { String::new() };
        let schedule = schedule(printer, entry);
        printer.line(&format!("#pragma omp for{collapse} schedule({schedule}) nowait"));
    }
    for (position, outer) in entry.grid.iter().enumerate() {
        let counter = printer.names.variables[&outer.counter].clone();
        let count = printer.expr(&outer.count, PREFIX);
        let declaration = printer.declarator(&printer.program[outer.counter].ty.mutable(), &counter);
        let step = if position + 1 == entry.grid.len() { entry.groups_in_call } else { 1 };
        let update = if step == 1 { format!("++{counter}") } else { format!("{counter} += {step}") };
        printer.open(&format!("for ({declaration} = 0; {counter} < {count}; {update})"));
    }
    printer.line(run_group);
    while printer.depth > outer_depth {
        printer.close("}");
    }
}

/// The clause that uses threads only for a grid of at least `least` groups, or `None` if it never has so many.
fn parallel_clause(printer: &mut Printer<'_>, entry: &SubKernel, least: u64) -> Option<String> {
    let groups = group_count(entry)?;
    let is_enough = groups.binary(BinaryOp::Ge, Expr::int(least.into()));
    match printer.program.fold(&is_enough) {
        Some(known) if known.is_true() => Some(String::new()),
        Some(_) => None,
        None => Some(format!(" if ({})", printer.expr(&is_enough, ANY))),
    }
}

fn group_count(entry: &SubKernel) -> Option<Expr> {
    // The product of several counts may overflow any integer.
    let count_type = if entry.grid.len() > 1 { Scalar::F64 } else { Scalar::I64 };
    let counts = entry.grid.iter().map(|outer| outer.count.clone().convert(count_type));
    counts.reduce(|product, count| product.binary(BinaryOp::Mul, count))
}

/// With short runs, each thread gets several, but so few that moving on to the next costs nothing.
fn schedule(printer: &mut Printer<'_>, entry: &SubKernel) -> String {
    let kind = match entry.sharing {
        Sharing::Blocks => return "static".into(),
        Sharing::Cyclic => "static",
        Sharing::OnDemand => "dynamic",
    };
    printer.require(THREAD_COUNT);
    let groups = printer.expr(&group_count(entry).unwrap_or(Expr::int(1)), PREFIX);
    let divisor = TURNS_OF_A_THREAD * entry.groups_in_call;
    format!("{kind}, (long)({groups} / ({divisor} * okl_thread_count())) + 1")
}

fn sum_table(printer: &mut Printer<'_>, scalar: Scalar) -> SumTable {
    let add = printer.atomic_addition(scalar);
    printer.require(PENDING_SUMS);
    // An atomic addition wraps around, so the pending sum must too.
    let unsigned = if matches!(scalar, Scalar::I32 | Scalar::I64) { "unsigned " } else { "" };
    SumTable { ty: format!("okl_pending_sums<{scalar}, {unsigned}{scalar}, {add}>"), name: pending_sums_name(scalar) }
}

fn math(printer: &mut Printer<'_>, math: Math, scalar: Scalar) -> MathFunction {
    MathFunction { name: math_function(printer, math, scalar), cast: None }
}

/// Built-ins need no header. `fmin` and `fmax` are spelled out, since a call of either stops vectorisation.
fn math_function(printer: &mut Printer<'_>, math: Math, scalar: Scalar) -> String {
    let name = math.name();
    let suffix = float_suffix(scalar);
    let (parameters, result) = match math {
        Math::Exp | Math::Log | Math::Sin | Math::Cos if printer.uses_vector_math => {
            return vector_function(printer, &format!("{name}{suffix}"), scalar);
        }
        Math::Abs => ("T a", "a < 0 ? -a : a"),
        Math::Min => ("T a, T b", "b < a ? b : a"),
        Math::Max => ("T a, T b", "b > a ? b : a"),
        Math::Fmin => ("T a, T b", "(b < a) | (a != a) ? b : a"),
        Math::Fmax => ("T a, T b", "(b > a) | (a != a) ? b : a"),
        Math::Rsqrt => ("T a", "1 / (sizeof a == sizeof(float) ? (T)__builtin_sqrtf(a) : (T)__builtin_sqrt(a))"),
        Math::Exp10 => ("T a", "__builtin_pow(10, a)"),
        _ if matches!(math.shape(), Shape::Test(_)) => return format!("__builtin_{name}"),
        _ => return format!("__builtin_{name}{suffix}"),
    };
    printer.require(&format!("template <class T> static inline T okl_{name}({parameters}) {{ return {result}; }}"));
    format!("okl_{name}")
}

/// glibc has SIMD forms of a few functions, which it states to be within 4 ulp. `pow` is not asked for, since kernels
/// count on its whole-number results.
fn vector_function(printer: &mut Printer<'_>, name: &str, ty: Scalar) -> String {
    printer.require(&format!(
        "#if defined(__x86_64__) && defined(__gnu_linux__) && !defined(__clang__) && !defined(OKL_SCALAR_MATH)
extern \"C\" {ty} okl_{name}({ty}) noexcept __asm__(\"{name}\") __attribute__((const, simd(\"notinbranch\")));
#else
#define okl_{name} __builtin_{name}
#endif"
    ));
    format!("okl_{name}")
}

/// The compiler's built-ins work on integers only, and lack a minimum and a maximum.
fn atomic_update(printer: &mut Printer<'_>, atomic: Atomic) -> String {
    let is_integer = !atomic.place.is_float() && atomic.place != Scalar::Bool;
    let is_extreme = matches!(atomic.op, AtomicOp::Min | AtomicOp::Max);
    match atomic.instruction() {
        Some("exchange") if is_integer => "return __atomic_exchange_n(place, value, __ATOMIC_RELAXED);".into(),
        Some(name) if is_integer && !is_extreme => {
            format!("return __atomic_fetch_{name}(place, value, __ATOMIC_RELAXED);")
        }
        _ => printer.compare_exchange_loop(atomic, "*place"),
    }
}

fn compare_exchange(_: &mut Printer<'_>, _: Atomic) -> String {
    "return __atomic_compare_exchange(place, seen, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);".into()
}

/// A CPU's lanes and groups are the counters of plain loops.
fn intrinsic(_: &mut Printer<'_>, intrinsic: Intrinsic, arguments: &[Expr]) -> Option<String> {
    match intrinsic {
        Intrinsic::PendingSum => Some(format!("{}.add", pending_sums_name(arguments[1].ty.scalar()?))),
        Intrinsic::LaneNumber(_)
        | Intrinsic::LaneCount(_)
        | Intrinsic::GroupNumber(_)
        | Intrinsic::Shuffle(_)
        | Intrinsic::Unfused(_)
        | Intrinsic::Pinned
        | Intrinsic::MatrixMultiplyAdd => None,
    }
}

/// The name of a thread's table of sums of this type.
fn pending_sums_name(scalar: Scalar) -> String {
    format!("okl_{}_sums", scalar.one_word())
}
