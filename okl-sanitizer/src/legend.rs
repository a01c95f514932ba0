//! What the numbers in instrumented code stand for. It is stored with the compiled code.

use std::ops::Range;

use okl_ir::source::{Sources, Span};
use serde::{Deserialize, Serialize};

/// The places, variables and loops of a file that was translated to be watched.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Legend {
    /// The agreement between the code and its watcher.
    pub protocol: String,
    pub sources: Sources,
    pub sites: Vec<Site>,
    pub variables: Vec<Variable>,
    pub scopes: Vec<Scope>,
    /// The names of the iterators of OKL loops.
    pub iterators: Vec<String>,
    pub blocks: Vec<Block>,
    pub adds_barriers: bool,
}

impl Legend {
    /// Whether the code was made by a release whose [`Watcher`](super::Watcher) is this one.
    pub fn is_current(&self) -> bool {
        self.protocol == protocol()
    }
}

pub fn protocol() -> String {
    format!("{} {}", env!("CARGO_PKG_VERSION"), blake3::hash(super::PRELUDE.as_bytes()))
}

/// One place where the code reports something.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    pub span: Span,
    pub event: Event,
    pub is_in_helper: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Access(Access),
    /// A read of this plain variable, which may not have been assigned.
    Variable(String),
    /// A value is put to a use that it must be known for.
    Decision(Purpose),
    Call,
    Barrier,
    /// One index of a `@dim` access to this variable.
    Dimension(String),
    Division,
    Assertion,
    /// A value that should be finite, with the verb for what is done with it.
    Real(String),
    /// A loop that changes nothing that its condition reads.
    Wait,
}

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
    /// All of them, as one.
    Scalar,
    /// These, each for itself. The rest is padding.
    Fields(Vec<Range<usize>>),
    /// Only these are touched at all.
    BitField(Range<usize>),
    /// A run of bytes whose length the code works out. A suppressed access gets a null address.
    Bytes,
}

/// A variable that lives in watched memory, or a pointer that a block is given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub span: Span,
    pub home: Home,
    /// The bytes that a step of each index moves by.
    pub strides: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Home {
    Global,
    Shared,
    Exclusive,
    Private,
    Constant,
}

/// The body of a group, of an inner loop or of a `Once`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scope {
    pub iterators: Vec<usize>,
    /// Whether a GPU has several lanes run it alike.
    pub is_collective: bool,
    /// Whether it is outside all inner loops.
    pub is_outer: bool,
    /// The `@nobarrier` loop that it is in.
    pub no_barrier: Option<Span>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Block {
    pub entry: String,
    /// One for each of its slots that is a pointer.
    pub pointers: Vec<Pointer>,
    /// Whether it follows pointers that it finds in structs or in memory.
    pub follows_stored_pointers: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pointer {
    pub variable: usize,
    pub is_written: bool,
}
