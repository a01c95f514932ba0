//! HIP, as hipRTC compiles it with no header. It is CUDA's language, but for what is listed here.

use okl_ir::tree::{Space, SubKernel};

use super::Dialect;
use super::cuda::{CUDA, entry_with_attributes, launch_bounds};
use crate::emit::Printer;
use crate::emit::atomics::Atomic;

pub const HIP: Dialect = Dialect {
    entry,
    // HIP's own vectors are classes, and ours are plain structs.
    builtin_vector: |_| None,
    // A wavefront need not have the 32 lanes of a warp, so a warp's barrier is the whole group's.
    barrier: |_| "__syncthreads();",
    atomic_update,
    file,
    ..CUDA
};

/// HIP's own `__dmul_rn` and its kin are plain operators, which its compiler fuses like any others.
fn file(definitions: &str) -> String {
    let mut unfused = String::new();
    for (precision, ty) in [('f', "float"), ('d', "double")] {
        for (operation, sign) in [("add", '+'), ("sub", '-'), ("mul", '*')] {
            let name = format!("__{precision}{operation}_rn");
            if definitions.contains(&name) {
                let body = format!("#pragma clang fp contract(off)\n  return a {sign} b;");
                unfused += &format!("\nstatic __device__ inline {ty} {name}({ty} a, {ty} b) {{\n{body}\n}}\n");
            }
        }
    }
    (CUDA.file)(&(unfused + definitions))
}

/// Passes on the kernel's `amdgpu_` attributes, which no other compiler knows.
fn entry(printer: &mut Printer<'_>, name: &str, entry: &SubKernel) {
    // HIP's bound counts the wavefronts on each of a compute unit's four SIMD units, where CUDA's counts thread blocks.
    let wavefronts = entry.static_group_size().unwrap_or(0).div_ceil(printer.target.sub_group_size.unwrap_or(64));
    let mut attributes = launch_bounds(entry, entry.schedule.blocks.saturating_mul(wavefronts).div_ceil(4).min(8));
    for attribute in entry.hints.tuning.iter().filter(|attribute| attribute.name.starts_with("amdgpu_")) {
        let arguments: Vec<_> = attribute.arguments.iter().map(u32::to_string).collect();
        attributes += &format!("__attribute__(({}({}))) ", attribute.name, arguments.join(", "));
    }
    entry_with_attributes(printer, name, entry, &attributes);
}

/// On gfx90a, `atomicAdd` of a real is a compare-and-swap loop. `unsafeAtomicAdd` is the hardware's instruction, which
/// is undefined on fine-grained memory.
fn atomic_update(printer: &mut Printer<'_>, atomic: Atomic) -> String {
    let has_instruction = printer.has_coarse_grained_memory && atomic.place.is_float() && atomic.space == Space::Global;
    let sign = match atomic.instruction() {
        Some("add") if has_instruction => "",
        Some("sub") if has_instruction => "-",
        _ => return (CUDA.atomic_update)(printer, atomic),
    };
    format!("return unsafeAtomicAdd(({} *)place, {sign}value);", atomic.place)
}
