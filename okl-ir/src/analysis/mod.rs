//! What passes may ask about the tree.
//!
//! | Question | Ask | When the tree changes |
//! |---|---|---|
//! | May this be repeated, dropped or reordered? | [`Program::effects`](crate::tree::Program::effects) | The program drops its summaries by itself |
//! | What memory does this read and write? What may alias? | [`Pointers`] | [`Pointers::update`], which the pipeline calls after each pass until scheduling |
//! | Is this the same in every lane? By how much does it grow from one to the next? | [`Uniformity`] | It borrows the program, so it must be made again |
//! | Are these two indices the same sum? | [`Polynomial::of`] | Nothing is kept |
//! | What values can this integer have? | [`Interval::of`] | Nothing is kept |
//! | Is this a counting loop? | [`LoopHeader::of`] | It borrows the loop |
//! | Which helpers does this reach? | [`helpers_of`] | Nothing is kept |

mod accesses;
mod calls;
mod effects;
mod loops;
mod pointers;
mod polynomial;
mod ranges;
mod roots;
mod uniformity;

pub use accesses::{Access, AccessKind};
pub use calls::{callees_first, direct_callees, helpers_of, reaches, reaches_expr};
pub(crate) use effects::Summaries;
pub use effects::{Effects, Origins};
pub use loops::{LoopHeader, step_of};
pub use pointers::{Frame, Pointers};
pub use polynomial::{Polynomial, Term};
pub use ranges::Interval;
pub use roots::{Root, Roots};
pub use uniformity::Uniformity;
