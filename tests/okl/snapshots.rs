//! The code that each example's kernels become. Review changes with `cargo insta review`.

use std::path::Path;
use std::process::Command;

use occa_runtime::Mode;

use crate::support::{Outcome, judge_all, kernel_files, okl, skip_unless_it_compiles};

fn command(words: &[&str], file: &Path) -> Command {
    let mut command = okl();
    command.args(words).arg(file);
    command
}

#[test]
fn every_example_on_every_target() {
    for file in kernel_files("examples") {
        let stem = file.strip_prefix("examples").unwrap().with_extension("").to_str().unwrap().replace('/', "-");
        let targets = Mode::ALL.iter().map(|mode| (mode.name(), vec!["translate", "-m", mode.name()]));
        for (name, words) in targets.chain([("plan", vec!["translate", "-m", "CUDA", "-l"])]) {
            // The size of a vector would otherwise be that of this machine.
            let text = Outcome::of(command(&words, &file).env("OCCA_CXXFLAGS", "-DOKL_VECTOR_BYTES=32")).success();
            insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(format!("{stem}.{name}"), text);
            });
        }
    }
}

/// The snapshot's own text goes to the compiler, as a native kernel.
fn snapshots_compile(compiler: &str, mode: Mode, architecture: &str) {
    skip_unless_it_compiles(compiler, &["--arch", architecture]);
    judge_all(&kernel_files("examples"), |file| {
        let source = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&source, Outcome::of(&mut command(&["translate", "-m", mode.name()], file)).success()).unwrap();
        let flags = ["compile", "--arch", architecture, "-k", "{okl: {enabled: false}}"];
        let outcome = Outcome::of(&mut command(&flags, source.path()));
        if outcome.status == Some(0) { Ok(()) } else { Err(format!("{}: {}", file.display(), outcome.stderr)) }
    });
}

#[test]
fn nvrtc_compiles_the_cuda_snapshots() {
    snapshots_compile("nvrtc", Mode::Cuda, "sm_90");
}

#[test]
fn hiprtc_compiles_the_hip_snapshots() {
    snapshots_compile("hiprtc", Mode::Hip, "gfx90a");
}
