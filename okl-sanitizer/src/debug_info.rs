//! What the numbers in instrumented code stand for. Exported kernels store it, so its stored names must stay.

use std::ops::Range;

use okl_ir::Scalar;
use okl_ir::operator::BinaryOp;
use okl_ir::source::{Sources, Span};
use serde::{Deserialize, Serialize};

/// The version of the interface between instrumented code and the sanitizer. The interface may only grow.
pub const PROTOCOL: &str = "2";

/// The places, variables and loops of a file that was instrumented.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DebugInfo {
    /// The [`PROTOCOL`] of the release that made the code.
    pub protocol: String,
    pub sources: Sources,
    pub sites: Vec<Site>,
    pub variables: Vec<Variable>,
    pub scopes: Vec<Scope>,
    /// The names of the iterators of OKL loops.
    pub iterators: Vec<String>,
    #[serde(rename = "blocks")]
    pub sub_kernels: Vec<SubKernel>,
    /// Whether barriers were placed automatically.
    pub adds_barriers: bool,
}

impl DebugInfo {
    /// The function of the prelude through which the entry points are called. It is `None` for a later release's code.
    pub fn driver_symbol(&self) -> Option<&'static str> {
        match self.protocol.as_str() {
            PROTOCOL => Some("okl_run_sanitized"),
            first if first.starts_with("0.1.0 ") => Some("okl_watch"),
            _ => None,
        }
    }

    /// What the code does at a site that is known to be a memory access.
    #[inline]
    pub(crate) fn access(&self, site: usize) -> &Access {
        match &self.sites[site].event {
            Event::Access(access) => access,
            _ => unreachable!("only an access's site is used for one"),
        }
    }
}

/// One place where the code reports to the sanitizer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    pub span: Span,
    pub event: Event,
    pub is_in_helper: bool,
}

/// What happens at a site.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Access(Access),
    /// The plain variable of this name is read, and may not have been assigned.
    Variable(String),
    /// A value is put to a use for which it must be initialised.
    #[serde(rename = "Decision")]
    Use(Purpose),
    /// A sub-kernel calls a helper.
    Call,
    /// An iteration reaches a barrier within an inner loop.
    Barrier,
    /// One index of a `@dim` access to the variable of this name is compared with its extent.
    Dimension(String),
    /// An integer is divided.
    Division,
    /// An operation on integers of this type may be undefined.
    Arithmetic(BinaryOp, Scalar),
    Assertion,
    /// A value should be finite. The verb says what the code does with it.
    #[serde(rename = "Real")]
    Finite(String),
    /// A loop runs that changes nothing which its condition reads.
    #[serde(rename = "Wait")]
    SpinLoop,
}

/// What a value is used for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    Branch,
    Address,
    Output,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Access {
    pub reads: bool,
    pub writes: bool,
    pub is_atomic: bool,
    pub alignment: usize,
    pub contents: Contents,
    /// The offsets of the pointers within the value.
    pub pointers: Vec<usize>,
}

/// Which bytes of an accessed value count.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Contents {
    /// All of them count, as one value.
    Scalar,
    /// Each of these counts by itself. The rest is padding.
    Fields(Vec<Range<usize>>),
    /// Only these are touched at all.
    BitField(Range<usize>),
    /// The code works out how many there are, as for `memcpy`. A suppressed access gets a null address.
    Bytes,
}

/// A variable that lives in the sanitizer's memory, or a pointer that a sub-kernel is given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub span: Span,
    #[serde(rename = "home")]
    pub kind: MemoryKind,
    /// The bytes that a step of each index moves by.
    pub strides: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum MemoryKind {
    Global,
    Shared,
    Exclusive,
    Private,
    Constant,
}

/// The body of a group, of an inner loop, or of code that one lane runs for its group.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scope {
    /// The numbers of the iterators that have a value in it.
    pub iterators: Vec<usize>,
    /// Whether several lanes of a GPU run it with the same values.
    #[serde(rename = "is_collective")]
    pub is_uniform: bool,
    /// Whether it is outside all inner loops.
    pub is_outer: bool,
    /// The `@nobarrier` loop that it is in.
    pub no_barrier: Option<Span>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SubKernel {
    /// The symbol of its entry point.
    pub entry: String,
    /// One for each of its arguments that is a pointer.
    pub pointers: Vec<Pointer>,
    /// Whether it follows pointers that it finds in structs or in memory.
    pub follows_stored_pointers: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pointer {
    /// Its position among the variables.
    pub variable: usize,
    pub is_written: bool,
    /// The kernel's parameter that it comes from, if it can come from only one.
    #[serde(default)]
    pub parameter: Option<Parameter>,
}

/// A pointer among a kernel's own parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub span: Span,
    pub is_restrict: bool,
}
