//! HIP, as hipRTC compiles it with no header. It is CUDA's language, but for what is listed here.

use super::Dialect;
use super::cuda::{CUDA, entry_with_attributes};
use crate::emit::{Entry, Printer};

pub const HIP: Dialect = Dialect {
    entry,
    // HIP's own vectors are classes, and ours are plain structs.
    builtin_vector: |_| None,
    // A wavefront need not have the 32 lanes of a warp, so a warp's barrier is the whole group's.
    barrier: |_| "__syncthreads();",
    failed_assertion: |_, message| format!("(printf({message}), __builtin_trap())"),
    ..CUDA
};

/// Passes on the kernel's `amdgpu_` attributes, which no other compiler knows.
fn entry(printer: &mut Printer<'_>, entry: &Entry) {
    let mut attributes = String::new();
    for attribute in entry.block.hints.tuning.iter().filter(|attribute| attribute.name.starts_with("amdgpu_")) {
        let arguments: Vec<_> = attribute.arguments.iter().map(u32::to_string).collect();
        attributes += &format!("__attribute__(({}({}))) ", attribute.name, arguments.join(", "));
    }
    entry_with_attributes(printer, entry, &attributes);
}
