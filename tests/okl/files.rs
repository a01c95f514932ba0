//! Kernel files as people save and name them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::{AXPY, Outcome, Sandbox};

fn run(sandbox: &Sandbox, file: impl AsRef<OsStr>) -> Outcome {
    Outcome::of(sandbox.command("run -m Serial --").arg(file).args(["n=2", "a=3", "x=[1,2]", "y=[1,1]"]))
}

#[test]
fn encodings_and_line_endings_make_no_difference() {
    let text = format!("// Größe\n{AXPY}");
    let utf16 = |encode: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(encode).collect();
    let sandbox = Sandbox::with(&[]);
    for (name, bytes) in [
        ("crlf", text.replace('\n', "\r\n").into_bytes()),
        ("byte-order-mark", format!("\u{feff}{text}").into_bytes()),
        ("form-feed", text.replace("@kernel", "\x0c@kernel").into_bytes()),
        ("no-final-newline", text.trim_end().into()),
        ("latin-1", text.chars().map(|character| character as u8).collect()),
        ("utf-16le", utf16(u16::to_le_bytes)),
        ("utf-16be", utf16(u16::to_be_bytes)),
    ] {
        sandbox.write(name, bytes);
        assert_eq!(run(&sandbox, name).success(), "y = [4, 7]\n", "{name}");
    }
}

#[test]
fn a_path_is_only_a_path() {
    let sandbox = Sandbox::with(&[]);
    let names: [&[u8]; 7] = [
        b"a b/c d.okl",
        b"it's \"x\".okl",
        b"$HOME;`x`.okl",
        b"a\\n*/\n.okl",
        b"-n=1.okl",
        "核.okl".as_bytes(),
        b"caf\xe9.okl",
    ];
    for name in names.map(OsStr::from_bytes) {
        sandbox.write(name, AXPY);
        assert_eq!(run(&sandbox, name).success(), "y = [4, 7]\n", "{name:?}");
    }
}

#[test]
fn a_cache_folder_may_have_any_name() {
    let sandbox = Sandbox::with(&[("axpy.okl", AXPY)]);
    let mut command = sandbox.command("run -m Serial axpy.okl n=1 a=3 x=[1] y=[1]");
    assert_eq!(Outcome::of(command.env("OCCA_CACHE_DIR", "my \"cache\" $dir")).success(), "y = [4]\n");
    assert!(sandbox.path("my \"cache\" $dir").is_dir());
}

#[test]
fn what_is_not_a_kernel_file_is_refused_by_name() {
    let sandbox = Sandbox::with(&[("folder/inside", ""), ("binary.okl", "\x7fELF\0\0\x01\x02")]);
    for command in ["translate", "compile -m Serial", "run -m Serial", "bench -m Serial", "check"] {
        sandbox.okl(&format!("{command} absent.okl")).fails(1, "absent.okl");
        sandbox.okl(&format!("{command} folder")).fails(1, "folder");
        sandbox.okl(&format!("{command} binary.okl")).fails(1, "binary.okl");
    }
}

#[test]
fn libraries_and_variables_are_expanded_in_paths() {
    let kernel = "#include \"occa://math/terms/sum.h\"\n#include \"${UNITS}/unit.h\"\n#include \"~/zero.h\"
        @kernel void store(int *x) { for (int i = 0; i < 1; ++i; @tile(1, @outer, @inner)) x[i] = SUM * UNIT + ZERO; }";
    let sandbox = Sandbox::with(&[
        ("kernels/store.okl", kernel),
        ("old/terms/sum.h", "#include \"../term.h\"\n#define SUM (TERM + TERM)"),
        ("old/term.h", "#define TERM 1"),
        ("new/terms/sum.h", "#define SUM 3"),
        ("tens/unit.h", "#define UNIT 10"),
        ("hundreds/unit.h", "#define UNIT 100"),
        ("home/zero.h", "#define ZERO 0"),
    ]);
    let run = |libraries: &str, units: &str| {
        let mut command = sandbox.command(&format!("run -m Serial {libraries} occa://app/store.okl x=zeros:1"));
        Outcome::of(command.env("UNITS", sandbox.path(units)).env("HOME", sandbox.path("home")))
    };
    // The cache must notice when a name comes to stand for another file.
    assert_eq!(run("--library app=kernels --library math=old", "tens").success(), "x = [20]\n");
    assert_eq!(run("--library app=kernels --library math=new/", "tens").success(), "x = [30]\n");
    assert_eq!(run("--library app=kernels --library math=new/", "hundreds").success(), "x = [300]\n");
    run("", "tens").fails(1, "occa://app/store.okl: no library is named `app`");
    run("--library app=kernels", "tens").fails(1, "no library is named `math`");
    run("--library app=kernels --library math=tens", "tens").fails(1, "cannot find the file `occa://math/terms/sum.h`");
}
