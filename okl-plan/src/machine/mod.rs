//! A small stack machine with C's arithmetic. It runs a kernel's host code at each launch, and helpers in constant
//! expressions during checking.
//!
//! Every value is 64 bits. A struct or array is handled by its address. The top 16 bits of an address say which
//! memory it is in, so pointer arithmetic is integer arithmetic and a stray access is caught.

mod run;

use serde::{Deserialize, Serialize};

pub use self::run::{Fault, Host, Machine};
use crate::Scalar;
use crate::math::Math;
use crate::operator::{BinaryOp, UnaryOp};

/// Exported kernels store this, so an operation may be added but never renamed or changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Code {
    pub ops: Vec<Op>,
    /// The constant tables that it reads.
    pub tables: Vec<u8>,
    pub messages: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    Push(u64),
    Pop,
    /// Pushes a copy of the value this far below the top.
    Pick(u32),
    Swap,
    /// Pushes an address within the current frame.
    Local(u32),
    LoadLocal(u32, Scalar),
    /// Pops a value into the current frame.
    StoreLocal(u32, Scalar),
    Load(Scalar),
    /// Pops a value and an address, and pushes the value.
    Store(Scalar),
    /// Pops a source address, and copies bytes to the address below it.
    Copy(u32),
    /// Clears bytes of the current frame.
    Zero(u32, u32),
    Convert(Scalar, Scalar),
    Unary(UnaryOp, Scalar),
    Binary(BinaryOp, Scalar),
    Math(Math, Scalar),
    Jump(u32),
    JumpUnless(u32),
    Call(u32),
    /// Makes a frame of this many bytes.
    Enter(u32),
    Return,
    /// Hands a block's number and this many values to the host.
    Launch(u32, u32),
    /// Pops a condition, and fails with a message unless it holds.
    Require(u32),
}

pub const REGION_SHIFT: u32 = 48;
const FRAMES: u64 = 1;
pub const TABLES: u64 = 2;
const FIRST_ARGUMENT: u64 = 3;
/// A pointer may be moved to before the start of its argument.
const ARGUMENT_ORIGIN: i64 = 1 << (REGION_SHIFT - 1);

/// The address of the memory or struct that is the kernel's argument `index`.
pub fn argument_address(index: usize) -> u64 {
    (FIRST_ARGUMENT + index as u64) << REGION_SHIFT | ARGUMENT_ORIGIN as u64
}

/// The argument and the offset within it that an address means, or `None` for one that came from null.
pub fn argument_at(address: u64) -> Option<(usize, i64)> {
    let region = ((address as i64) >> REGION_SHIFT) - FIRST_ARGUMENT as i64;
    Some((usize::try_from(region).ok()?, (address & ((1 << REGION_SHIFT) - 1)) as i64 - ARGUMENT_ORIGIN))
}
