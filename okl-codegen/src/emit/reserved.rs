//! The names that each target has a use for.

use std::sync::LazyLock;

use okl_ir::library::{Math, named_constant};
use rustc_hash::FxHashSet;

use crate::Target;

type Words = LazyLock<FxHashSet<&'static str>>;

/// Keywords and macros of C++ that OKL leaves free, and macros of the headers and compilers in use.
static CPP: Words = LazyLock::new(|| {
    "alignas alignof and and_eq asm bitand bitor catch char8_t char16_t char32_t class co_await co_return co_yield compl
     concept const_cast consteval constinit decltype delete dynamic_cast explicit export friend mutable namespace new
     noexcept not not_eq nullptr operator or or_eq private protected public reinterpret_cast requires restrict
     static_cast template this thread_local throw try typeid typename typeof using virtual wchar_t xor xor_eq
     linux unix main errno stdin stdout stderr assert offsetof NULL EOF BUFSIZ RAND_MAX"
        .split_whitespace()
        .collect()
});

static OPENCL: Words = LazyLock::new(|| {
    "global local constant private generic kernel read_only write_only read_write uniform pipe half quad complex imaginary
     uchar ushort uint ulong size_t ptrdiff_t intptr_t uintptr_t vec_step sampler_t event_t queue_t ndrange_t clk_event_t
     reserve_id_t image1d_t image2d_t image3d_t kernel_exec"
        .split_whitespace()
        .collect()
});

static OPENCL_LIBRARY: Words = LazyLock::new(|| {
    "abs_diff acospi add_sat all any asinpi atan2pi atanpi barrier bitselect clamp clz cospi cross ctz degrees distance
     dot fast_distance fast_length fast_normalize fract hadd isequal isgreater isgreaterequal isless islessequal
     islessgreater isnormal isnotequal isordered isunordered length lgamma_r mad mad24 mad_hi mad_sat maxmag mem_fence
     minmag mix mul24 mul_hi nan normalize popcount pown powr prefetch radians read_mem_fence remquo rhadd rootn rotate
     select shuffle shuffle2 sign sincos sinpi smoothstep step sub_sat tanpi to_global to_local to_private upsample
     wait_group_events write_mem_fence"
        .split_whitespace()
        .collect()
});

const OPENCL_FAMILIES: &[&str] = &[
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

/// Whether nothing at all can have this name, not even a field.
pub fn is_keyword(name: &str, target: Target) -> bool {
    CPP.contains(name) || named_constant(name).is_some() || target == Target::OpenCl && OPENCL.contains(name)
}

/// Whether the generated code or the target's library has something of this name.
pub fn is_library_name(name: &str, target: Target) -> bool {
    let is_math = || Math::named(name).is_some() || name == "printf";
    let is_vector = || {
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let scalars = ["bool", "char", "short", "int", "long", "half", "float", "double"];
        stem != name && scalars.contains(&stem.strip_prefix('u').unwrap_or(stem))
    };
    name.starts_with("okl_")
        || target.declares(name)
        || match target {
            Target::Serial | Target::OpenMp | Target::Sycl => false,
            Target::Cuda | Target::Hip => is_math(),
            Target::OpenCl => {
                is_math()
                    || is_vector()
                    || OPENCL_LIBRARY.contains(name)
                    || OPENCL_FAMILIES.iter().any(|family| name.starts_with(family))
            }
        }
}

pub fn is_standard_header(header: &str) -> bool {
    let c =
        ["assert", "float", "inttypes", "limits", "math", "stdbool", "stddef", "stdint", "stdio", "stdlib", "string"];
    let cpp = ["algorithm", "iostream", "limits", "type_traits", "utility"];
    cpp.contains(&header)
        || header.strip_suffix(".h").or(header.strip_prefix('c')).is_some_and(|stem| c.contains(&stem))
}
