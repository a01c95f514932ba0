//! One module for each command.

pub mod bench;
pub mod check;
pub mod clear;
pub mod compile;
pub mod machine;
pub mod run;
pub mod translate;
pub mod tune;
