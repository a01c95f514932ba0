//! Snapshot-tests a kernel: a change in the code that a back end is given shows up as a diff, with no GPU at hand.
//!
//!     cargo run --example snapshot [MODE]    # shows the code
//!     cargo test --example snapshot          # compares it with snapshots/; `cargo insta review` accepts a change

use occa_runtime::{Job, Mode, Options, Result, Source, translate};

fn generated(mode: Mode) -> Result<String> {
    let source = Source::text("scale.okl", include_str!("scale.okl"));
    Ok(translate(&Job::new(source, &Options::new()), mode)?.source().to_owned())
}

fn main() -> Result<()> {
    print!("{}", generated(std::env::args().nth(1).map_or(Ok(Mode::Cuda), |name| name.parse())?)?);
    Ok(())
}

#[test]
fn the_generated_code_is_as_reviewed() -> Result<()> {
    for mode in [Mode::Cuda, Mode::OpenCl] {
        insta::assert_snapshot!(mode.name(), generated(mode)?);
    }
    Ok(())
}
