//! What a back end can do. Passes ask a [`Target`] for a capability, and never which back end it is.

use okl_ir::Scalar;
use okl_ir::tree::Counted;
use okl_plan::GridLimits;

/// The names of the axes, fastest first.
pub const AXES: [&str; 3] = ["x", "y", "z"];
/// The largest group that a GPU allows.
pub const MAX_LANES: u64 = 1024;

/// A back end, described by its capabilities. Start from one of the constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Target {
    /// Its name in messages.
    pub name: &'static str,
    /// The value of the macro `OKL_MODE`, without its quotes.
    pub mode_macro: &'static str,
    /// The dialect of C or C++ that its compiler reads.
    pub language: Language,
    /// How it runs groups and lanes.
    pub parallelism: Parallelism,
    /// The processor that the code is for, as far as that is known.
    pub architecture: Architecture,
    /// The number of lanes that run in lockstep, if every device of this target has the same.
    pub sub_group_size: Option<u64>,
    /// The most that a kernel may ask for.
    pub limits: Limits,
    /// The types and constructs that it supports.
    pub features: Features,
}

/// A dialect of C or C++. Each sub-kernel becomes one entry point, whose arguments are its [`Slot`](crate::Slot)s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    /// C++17: `extern "C" void entry(void **arguments)`, given the address of each argument. It runs the whole grid.
    /// It needs `-fopenmp-simd` for speed, and `-fno-strict-aliasing -fsigned-char` to mean what it does on a GPU.
    Cpp,
    /// `extern "C" __global__ void entry(arguments...)`, in C++17.
    Cuda,
    /// As `Cuda`.
    Hip,
    /// OpenCL C 1.2. A pointer is two arguments: a buffer, which may be null, and a `ulong` offset in bytes.
    OpenCl,
    /// `extern "C" void entry(sycl::queue &, const size_t *grid, const size_t *lanes, void **arguments)`, which
    /// submits the work and may throw. Kernel names live in the namespace that the macro `OKL_MODULE` names: by
    /// default a hash of the source, which a build must replace with one that covers its flags too.
    Sycl,
}

/// What runs at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parallelism {
    /// One thread runs all groups, and loops over the lanes of each.
    OneThread,
    /// OpenMP's threads share the groups, and loop over the lanes of each.
    ThreadPerGroup,
    /// Each lane is a thread of its own, as on a GPU.
    ThreadPerLane,
}

/// A processor that differs from others of its back end in what it can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    /// The code must suit every device of the back end.
    Any,
    /// An NVIDIA GPU, by its compute capability: 90 for `sm_90`.
    Nvidia(u32),
    /// An AMD GPU, by its number in hexadecimal: `0x90a` for `gfx90a`.
    Amd(u32),
}

/// Each is `u64::MAX` where there is no limit, or where only the device knows it. With [`Architecture::Any`], each is
/// that of the most capable architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Limits {
    /// The size of one launch.
    pub grid: GridLimits,
    /// The lanes of one group.
    pub lanes: u64,
    /// The bytes of `@shared` memory that one group has.
    pub shared_bytes: u64,
    /// The bytes of `@shared` memory that can be declared as variables. More must be asked for at the launch.
    pub static_shared_bytes: u64,
    /// The bytes of private memory that one lane has.
    pub private_bytes: u64,
    /// The bytes of all arguments of one entry point.
    pub parameter_bytes: u64,
}

/// What a target has or needs, beyond what all of them share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Features {
    /// Whether a pointer may point into any kind of memory. If not, its type must name one address space.
    pub generic_pointers: bool,
    /// Whether a struct that is passed to a kernel may hold a pointer.
    pub pointers_in_struct_arguments: bool,
    /// Whether structs may have bit-fields.
    pub bit_fields: bool,
    /// Whether a helper may call itself.
    pub recursion: bool,
    /// Whether some drivers need all lanes to rejoin around each branch that holds a barrier.
    pub needs_rejoins: bool,
    /// Whether it has an instruction that adds reals atomically, but only in coarse-grained memory.
    pub coarse_grained_atomics: bool,
    /// Whether a barrier waits only for the threads that have not returned.
    pub barriers_ignore_finished_threads: bool,
    /// Whether its compiler can be told how many thread blocks to leave room for on one multiprocessor.
    pub least_blocks: bool,
    /// Whether its compiler fuses multiplications with additions as it sees fit, even across statements.
    pub contracts_freely: bool,
    /// Whether its compiler moves a chain of fused multiply-adds down into the branch that uses its result.
    pub sinks_sums: bool,
    /// Whether each 32 neighbouring threads of a thread block are a warp, and can exchange their registers.
    pub warp_operations: bool,
    /// Whether a warp can multiply tiles of doubles, and is known to round just as a loop of fused multiply-adds does.
    pub matrix_instructions: bool,
    /// Whether a launch can start before the one ahead of it in its stream has ended, and wait for it on the device.
    pub early_starts: bool,
    /// Whether a recording is replayed as a graph, whose launches can be fused as it is made.
    pub graphs: bool,
}

const NO_LIMITS: Limits = Limits {
    grid: GridLimits { groups: [u64::MAX; 3], lanes: u64::MAX },
    lanes: u64::MAX,
    shared_bytes: u64::MAX,
    static_shared_bytes: u64::MAX,
    private_bytes: u64::MAX,
    parameter_bytes: u64::MAX,
};

const GPU_GRID: GridLimits = GridLimits { groups: [i32::MAX as u64, 65_535, 65_535], lanes: u64::MAX };

const CPP_FEATURES: Features = Features {
    generic_pointers: true,
    pointers_in_struct_arguments: true,
    bit_fields: true,
    recursion: true,
    needs_rejoins: false,
    coarse_grained_atomics: false,
    barriers_ignore_finished_threads: false,
    least_blocks: false,
    contracts_freely: false,
    sinks_sums: false,
    warp_operations: false,
    matrix_instructions: false,
    early_starts: false,
    graphs: false,
};

impl Target {
    /// One thread of the CPU.
    pub const SERIAL: Self = Self {
        name: "Serial",
        mode_macro: "SERIAL",
        language: Language::Cpp,
        parallelism: Parallelism::OneThread,
        architecture: Architecture::Any,
        sub_group_size: None,
        limits: Limits { shared_bytes: 1 << 20, ..NO_LIMITS },
        features: CPP_FEATURES,
    };

    /// All threads of the CPU. Its code needs `-fopenmp`.
    pub const OPENMP: Self =
        Self { name: "OpenMP", mode_macro: "OPENMP", parallelism: Parallelism::ThreadPerGroup, ..Self::SERIAL };

    /// NVIDIA's GPUs.
    pub const CUDA: Self = Self {
        name: "CUDA",
        mode_macro: "CUDA",
        language: Language::Cuda,
        parallelism: Parallelism::ThreadPerLane,
        architecture: Architecture::Any,
        sub_group_size: Some(32),
        limits: Limits {
            grid: GPU_GRID,
            lanes: MAX_LANES,
            shared_bytes: 227 << 10,
            static_shared_bytes: 48 << 10,
            private_bytes: 512 << 10,
            parameter_bytes: 32_764,
        },
        features: Features {
            least_blocks: true,
            contracts_freely: true,
            sinks_sums: true,
            warp_operations: true,
            graphs: true,
            ..CPP_FEATURES
        },
    };

    /// AMD's GPUs.
    pub const HIP: Self = Self {
        name: "HIP",
        mode_macro: "HIP",
        language: Language::Hip,
        parallelism: Parallelism::ThreadPerLane,
        architecture: Architecture::Any,
        sub_group_size: None,
        limits: Limits {
            grid: GridLimits { lanes: u32::MAX as u64, ..GPU_GRID },
            lanes: MAX_LANES,
            shared_bytes: 160 << 10,
            ..NO_LIMITS
        },
        features: Features { least_blocks: true, contracts_freely: true, graphs: true, ..CPP_FEATURES },
    };

    /// Any device of OpenCL 1.2.
    pub const OPENCL: Self = Self {
        name: "OpenCL",
        mode_macro: "OPENCL",
        language: Language::OpenCl,
        parallelism: Parallelism::ThreadPerLane,
        architecture: Architecture::Any,
        sub_group_size: None,
        limits: Limits { grid: GPU_GRID, ..NO_LIMITS },
        features: Features {
            generic_pointers: false,
            pointers_in_struct_arguments: false,
            bit_fields: false,
            recursion: false,
            needs_rejoins: true,
            ..CPP_FEATURES
        },
    };

    /// Any device of SYCL 2020.
    pub const SYCL: Self = Self {
        name: "SYCL",
        mode_macro: "DPCPP",
        language: Language::Sycl,
        parallelism: Parallelism::ThreadPerLane,
        architecture: Architecture::Any,
        sub_group_size: None,
        limits: Limits { grid: GPU_GRID, ..NO_LIMITS },
        features: Features { recursion: false, ..CPP_FEATURES },
    };

    /// The same back end, with the capabilities of a GPU such as `sm_90a` or `gfx90a:xnack-`. Any other name changes
    /// nothing.
    #[must_use]
    pub fn with_architecture(mut self, name: &str) -> Self {
        self.architecture = match self.language {
            Language::Cuda | Language::Hip => Architecture::named(name),
            Language::Cpp | Language::OpenCl | Language::Sycl => Architecture::Any,
        };
        match self.architecture {
            Architecture::Any => {}
            Architecture::Nvidia(capability) => {
                self.limits.shared_bytes = nvidia_shared_kibibytes(capability) << 10;
                self.features.barriers_ignore_finished_threads = capability >= 70;
                self.features.matrix_instructions = capability == 90;
                self.features.early_starts = capability >= 90;
                if capability < 70 {
                    self.limits.parameter_bytes = 4096;
                }
            }
            Architecture::Amd(number) => {
                self.limits.shared_bytes = if number == 0x950 { 160 << 10 } else { 64 << 10 };
                self.sub_group_size = Some(if number < 0x1000 { 64 } else { 32 });
                self.features.coarse_grained_atomics = number == 0x90a;
            }
        }
        self
    }

    /// Whether the iterations of an `@inner` loop run on lanes of their own.
    pub(crate) fn is_gpu(self) -> bool {
        self.parallelism == Parallelism::ThreadPerLane
    }

    /// Whether several groups can run at the same time.
    pub(crate) fn has_threads(self) -> bool {
        self.parallelism != Parallelism::OneThread
    }

    /// The macros that OCCA defines, with OCCA 2.0's values.
    pub(crate) fn predefined_macros(self) -> Vec<(String, String)> {
        let mode = format!("\"{}\"", self.mode_macro);
        let mut macros = vec![
            ("OCCA_MAJOR_VERSION", "2"),
            ("OCCA_MINOR_VERSION", "0"),
            ("OCCA_PATCH_VERSION", "0"),
            ("OCCA_VERSION", "20000"),
            ("OKL_VERSION", "20000"),
            ("__OKL__", "1"),
            ("__OCCA__", "1"),
            ("OKL_KERNEL_HASH", "\"unknown\""),
        ];
        if self.is_gpu() {
            macros.push(("OCCA_USING_GPU", "1"));
        }
        macros.push(("OKL_MODE", &mode));
        macros.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// Whether this loop of the grid may have more iterations than one launch allows.
    pub(crate) fn may_split(self, outer: &Counted) -> bool {
        let most_iterations = match (outer.count.integer(), outer.count.ty.scalar()) {
            (Some(count), _) => count,
            (None, Some(Scalar::I32)) => i32::MAX.into(),
            (None, _) => i64::MAX.into(),
        };
        let grid = self.limits.grid;
        let most_groups = grid.groups[outer.axis()].min(grid.lanes / MAX_LANES);
        self.is_gpu() && most_iterations > most_groups.into()
    }
}

impl Architecture {
    fn named(name: &str) -> Self {
        if let Some(rest) = name.strip_prefix("sm_")
            && let Ok(capability) = rest.trim_end_matches(char::is_alphabetic).parse()
        {
            return Self::Nvidia(capability);
        }
        let without_features = name.split_once(':').map_or(name, |(gpu, _)| gpu);
        if let Some(digits) = without_features.strip_prefix("gfx")
            && let Ok(number) = u32::from_str_radix(digits, 16)
        {
            return Self::Amd(number);
        }
        Self::Any
    }
}

/// The most shared memory of one thread block, from the CUDA programming guide's table of compute capabilities. A GPU
/// that came later is given the most that any has, and its driver has the last word.
fn nvidia_shared_kibibytes(capability: u32) -> u64 {
    match capability {
        ..70 => 48,
        70 | 72 => 96,
        75 => 64,
        80 | 87 => 163,
        86 | 88 | 89 | 120 | 121 => 99,
        _ => 227,
    }
}
