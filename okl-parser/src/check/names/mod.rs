//! Scopes, and the lookup of names in them.

mod lookup;
pub(super) mod scope;
