//! The pieces of memory that alias analysis tells apart.

use std::collections::BTreeSet;

use crate::tree::{Program, RecordId, Space, Storage, VarId};

/// A piece of memory, as coarsely as the analysis sees it. Types play no part: any memory may be read as any type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Root {
    /// A variable's own storage. These sort before all other roots.
    Variable(VarId),
    /// The device memory that a kernel's parameter was given.
    Argument(VarId),
    /// Any global or shared memory: the pointer was loaded from the device, or made by something foreign.
    Unknown,
    /// The copies that references are bound to.
    Temporary,
    /// String literals.
    Text,
    /// Standard output.
    Output,
    /// No memory of its own: it marks a pointer to this pointer field, of whichever struct of that type.
    Field(RecordId, usize),
}

pub type Roots = BTreeSet<Root>;

impl Root {
    /// The root of a field. The members of a union are one place.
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

    /// Whether the two may share bytes. Two arguments may, unless one is `@restrict`.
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

    /// Whether it may overlap any of `others`. A body may write thousands of variables, so they are not searched.
    pub fn may_overlap_any(self, others: &Roots, program: &Program) -> bool {
        let overlaps = |other: &Self| self.may_overlap(*other, program);
        if self == Self::Unknown {
            return others.iter().any(overlaps);
        }
        others.contains(&self) || others.iter().rev().take_while(|other| other.variable().is_none()).any(overlaps)
    }

    pub fn variable(self) -> Option<VarId> {
        if let Self::Variable(variable) = self { Some(variable) } else { None }
    }
}
