//! The `okl` command.

fn main() {}
