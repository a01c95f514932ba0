//! What a kernel's pointers may point at, and so what each piece of it reads and writes. OKL's rules, barriers,
//! atomics and address spaces all rest on this.

mod accesses;
mod calls;
mod effects;
mod pointers;
mod ranges;

use std::collections::BTreeSet;

pub use accesses::{Access, AccessKind};
pub use calls::{callees_first, direct_callees, helpers_of, reaches, reaches_expr};
pub(crate) use effects::Summaries;
pub use effects::{Effects, Origins};
pub use pointers::{Frame, Pointers};
pub use ranges::Interval;

use crate::tree::{Program, RecordId, Space, Storage, VarId};

/// A piece of memory, as coarsely as the analysis sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Root {
    /// A variable's own storage.
    Variable(VarId),
    /// The device memory that a kernel's parameter was given.
    Argument(VarId),
    /// Any global or shared memory: the pointer was loaded from the device, or made by something foreign.
    Unknown,
    Temporary,
    /// A string literal.
    Text,
    /// Standard output.
    Output,
    /// No memory of its own: marks a pointer to this pointer field, of whichever struct.
    Field(RecordId, usize),
}

pub type Roots = BTreeSet<Root>;

impl Root {
    /// The members of a union are one place.
    pub fn field(program: &Program, record: RecordId, position: usize) -> Self {
        Self::Field(record, if program[record].is_union { 0 } else { position })
    }

    pub fn space(self, program: &Program) -> Option<Space> {
        Some(match self {
            Self::Variable(variable) => match program[variable].storage {
                Storage::Shared => Space::Shared,
                Storage::Static => Space::Constant,
                Storage::Private | Storage::Exclusive | Storage::Label => Space::Private,
            },
            Self::Argument(_) | Self::Unknown | Self::Output => Space::Global,
            Self::Temporary => Space::Private,
            Self::Text => Space::Constant,
            Self::Field(..) => return None,
        })
    }

    /// Whether other lanes see what is written there.
    pub fn is_visible(self, program: &Program) -> bool {
        matches!(self.space(program), Some(Space::Global | Space::Shared))
    }

    /// Two arguments may be the same memory unless one is `@restrict`.
    pub fn may_overlap(self, other: Self, program: &Program) -> bool {
        match (self, other) {
            _ if self == other => true,
            (Self::Argument(a), Self::Argument(b)) => {
                !program[a].ty.qualifiers.restrict && !program[b].ty.qualifiers.restrict
            }
            (Self::Unknown, known) | (known, Self::Unknown) => known.is_visible(program),
            _ => false,
        }
    }

    pub fn variable(self) -> Option<VarId> {
        if let Self::Variable(variable) = self { Some(variable) } else { None }
    }
}
