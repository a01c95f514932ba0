//! What is kept of a sub-kernel so that a recording can run it in one launch with its neighbours.

use serde::{Deserialize, Serialize};

/// A sub-kernel whose threads exchange nothing, and reach memory only by indexing its pointers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fusable {
    /// How it uses the memory of each slot that is a pointer, by the slot's position.
    pub uses: Vec<(usize, MemoryUse)>,
    /// Its code as a function that another entry point can call, with all that it needs.
    pub function: String,
}

/// How a sub-kernel uses the memory behind one pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryUse {
    /// Whether it may store there.
    pub writes: bool,
    /// The size of an element, if each iteration touches only the element that has its own number.
    pub own_element_bytes: Option<u64>,
}
