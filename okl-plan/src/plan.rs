//! The launch plan: a kernel's signature, and its host code as data. Exported kernels store it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::machine::Code;
use crate::{Scalar, Schedule, ScheduleSpace};

/// A launch's values start with its groups and its lanes along each axis.
pub const LAUNCH_SIZES: usize = 6;

/// How to launch one kernel. `Display` shows it to a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The kernel's name.
    pub name: String,
    /// Its signature.
    pub parameters: Vec<Parameter>,
    /// Its sub-kernels.
    pub blocks: Vec<Block>,
    /// Its host code.
    pub code: Code,
    /// The parameters that host code looks at. It only hands the others to blocks.
    pub steering: Vec<usize>,
    /// The first operation of each statement, with its file and line.
    pub places: Vec<(usize, String)>,
    /// A larger grid is split into several launches.
    pub limits: GridLimits,
    /// The host code, for a person to read.
    pub listing: String,
    /// The device memory that its reductions need. If it is not zero, host code takes a pointer to that much memory
    /// after the kernel's parameters. Version 1 of the stored form lacks it.
    #[serde(default)]
    pub scratch_bytes: u64,
}

/// The largest launch that a target allows along each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GridLimits {
    /// The most groups.
    pub groups: [u64; 3],
    /// Of all groups together.
    pub lanes: u64,
}

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    /// Its name in the OKL file.
    pub name: String,
    /// What it takes.
    pub kind: ParameterKind,
}

/// What a parameter takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ParameterKind {
    /// A number, a vector or a struct, by value. An enum is its integer type.
    Value(Element),
    /// Device memory, or null.
    Pointer {
        /// What it points at.
        element: Element,
        /// False if the kernel cannot write through it.
        writable: bool,
    },
}

/// The type of a value, or of what a pointer points at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Element {
    /// A number.
    Scalar(Scalar),
    /// A vector, a struct, an array or a pointer.
    Aggregate {
        /// Its name in C.
        name: String,
        /// In bytes.
        size: usize,
        /// In bytes.
        align: usize,
        /// The one type that all of it is made of, if there is one, as in `float4`.
        scalar: Option<Scalar>,
        /// Its fields. Kernels that the first release exported lack them.
        #[serde(default)]
        layout: Option<crate::Layout>,
    },
    /// `void`. Any memory will do.
    Unknown,
    /// A type of this name whose size only the back end's compiler knows. Any memory will do.
    Foreign(String),
}

/// One top-level `@outer` loop: an entry point of the module.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// The symbol to look up.
    pub entry: String,
    /// Its arguments.
    pub slots: Vec<Slot>,
    /// The bytes of `@shared` memory that it declares.
    pub shared_bytes: u64,
    /// The line of its `@outer` loop.
    pub line: u32,
    /// The axes along which it may take several launches. Its last slots get each launch's first group along them.
    pub split_axes: Vec<usize>,
    /// Each slot that gets a parameter which does not steer, with that parameter.
    pub forwarded: Vec<(usize, usize)>,

    // Version 1 of the stored form lacks the rest.
    /// The part of `shared_bytes` that each launch must ask for.
    #[serde(default)]
    pub dynamic_shared_bytes: u64,
    /// The bytes of private arrays and structs that each lane has. On a CPU, only those on the heap count.
    #[serde(default)]
    pub lane_private_bytes: u64,
    /// The bytes that a CPU allocates for a group, besides those of its lanes.
    #[serde(default)]
    pub group_private_bytes: u64,
    /// The number and the error message of each assertion. If there are any, the entry point takes one more pointer
    /// after its slots: to a 32-bit word that starts as zero, in which it stores the number of one that fails.
    #[serde(default)]
    pub assertions: Vec<(u32, String)>,
    /// A faster entry point for the launches whose pointers all lead into coarse-grained memory.
    #[serde(default)]
    pub coarse_grained_entry: Option<String>,
    /// How it was laid on the threads of a GPU. The host code already launches it accordingly.
    #[serde(default)]
    pub schedule: Schedule,
    /// The schedules that it could have, unless only the plain one is safe.
    #[serde(default)]
    pub schedule_space: Option<ScheduleSpace>,
    /// Whether its code waits for the launch ahead of it in its stream, so that the driver need not.
    #[serde(default)]
    pub starts_early: bool,
    /// Present if a recording may run it in one launch with its neighbours.
    #[serde(default)]
    pub fusable: Option<crate::Fusable>,
    /// In a build that counts its work: the `double` literals that meet `float`s, each with its place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub promoting_literals: Vec<String>,
}

impl Block {
    /// The size of its entry point's arguments, with padding, if a pointer takes `pointer_bytes`.
    pub fn parameter_bytes(&self, pointer_bytes: u64) -> u64 {
        let status = if self.assertions.is_empty() { None } else { Some(&Slot::Pointer) };
        let mut bytes = 0_u64;
        for slot in self.slots.iter().chain(status) {
            let size = match *slot {
                Slot::Scalar(scalar) => scalar.size() as u64,
                Slot::Pointer => pointer_bytes,
                Slot::Aggregate(size) => size as u64,
            };
            // A struct's alignment is not stored, but it divides the size.
            let alignment = 1 << size.trailing_zeros().min(3);
            bytes = bytes.next_multiple_of(alignment) + size;
        }
        bytes
    }
}

/// The kind of one argument of an entry point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Slot {
    /// Filled by a `Value::Bits`, whose low bytes hold it.
    Scalar(Scalar),
    /// Filled by a `Value::Argument` or `Value::Null`.
    Pointer,
    /// Filled by a `Value::Argument`: a struct of this many bytes, found at that offset in that by-value argument.
    Aggregate(usize),
}

/// An argument of a kernel or of one of its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// A number of the parameter's own type: an integer extended to 64 bits, or a float's `to_bits`.
    Bits(u64),
    /// The memory or struct given as the kernel's argument `index`, from `offset` bytes on.
    Argument {
        /// The parameter's position.
        index: u32,
        /// Zero, unless host code moved the pointer.
        offset: i64,
    },
    /// A null pointer.
    Null,
}

/// One launch of one block. No count is zero, and `grid` is within what the target allows.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// The position in `Plan::blocks`.
    pub block: usize,
    /// Work-groups along each axis, fastest first. The CPU targets loop by themselves and ignore it.
    pub grid: [u64; 3],
    /// Work-items in a group along each axis, which the caller checks against the device's limits.
    pub lanes: [u64; 3],
    /// One for each of the block's slots.
    pub arguments: &'a [Value],
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.listing)
    }
}
