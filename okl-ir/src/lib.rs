//! The intermediate representation of `okl`: the typed tree, its constants and its analyses. It knows neither OKL's
//! syntax nor any back end.

#[doc(hidden)]
pub mod analysis;
#[doc(hidden)]
pub mod constant;
#[doc(hidden)]
pub mod diagnostic;
#[doc(hidden)]
pub mod library;
#[doc(hidden)]
pub mod machine;
#[doc(hidden)]
pub mod source;
#[doc(hidden)]
pub mod tree;

pub use okl_plan::{Scalar, operator};
