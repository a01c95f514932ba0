//! The intermediate representation of `okl`. It knows neither OKL's syntax nor any back end.
//!
//! [`tree`] holds the representation itself, [`analysis`] what passes may ask about it, [`verify`] its invariants, and
//! [`print`](mod@print) its text. The crate is internal to `okl`, and may change in any release.

#![expect(missing_docs, reason = "an item of this internal crate is documented where its name does not say enough")]

pub mod analysis;
pub mod constant;
pub mod diagnostic;
pub mod library;
pub mod machine;
pub mod print;
pub mod query;
pub mod source;
pub mod tree;
pub mod verify;

pub use okl_plan::{Scalar, ShortFloat, operator};
