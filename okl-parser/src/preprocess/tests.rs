//! Compares the preprocessor's tokens with those of the system's `cpp`.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use super::preprocess;
use crate::{Input, NoFiles};

fn tokens(text: &[u8]) -> Vec<String> {
    let output = preprocess(&Input::new("k.okl", text), &NoFiles, &mut Default::default(), &mut Vec::new()).unwrap();
    output.tokens.iter().map(|token| output.symbols.text(token).to_owned()).collect()
}

fn cpp(text: &str) -> io::Result<Vec<u8>> {
    let mut command = Command::new("cpp");
    command.args(["-P", "-w", "-xc++", "-std=gnu++20"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn()?;
    child.stdin.take().unwrap().write_all(text.as_bytes())?;
    let output = child.wait_with_output()?;
    assert!(output.status.success(), "cpp refused {text}");
    Ok(output.stdout)
}

const MACROS: &[&str] = &[
    "#define a a + b\n#define b a * b\na b",
    "#define f(x) x * g\n#define g(x) f(x)\nf(2)(9) f(f)(1) f\n(3) g",
    "#define id(x) x\n#define open id(\n#define self id(self)\nopen 1) self id(id)(2) id(id(id(3)))",
    "#define s(x) #x\n#define t(x) s(x)\n#define e\n#define n 4\ns( a  +\nb ) s(\"q\\n\" '\\'') t(n) s() t(a e+ n) t(-n)",
    "#define j(a,b) a##b\n#define k(a,b,c) a ## b ## c\n#define n 4\nnn j(n,n) j(,n) j(n,) j(,) k(1,,3) k(,,) j(<,<=) j(1e,3) j(a b,c d)",
    "#define h # ## #\n#define s(x) #x\n#define t(x) s(x)\nt(a h b)",
    "#define p(f,...) c(f,##__VA_ARGS__)\n#define q(r...) d(0,##r)\np(1) p(1,) p(1,2,3) q() q(p(1))",
    "#define o(a,...) a __VA_OPT__(: __VA_ARGS__ a##a) #__VA_OPT__(x a)\n#define e\no(1) o(1,e) o(1,2,3)",
    "#define v(a,...) a##__VA_OPT__(b c)##d\nv(x) v(x,1)",
    "#define z() 1\n#define w (1)\nz() z( ) z w __LINE__ __COUNTER__ __COUNTER__\n#line 70\n__LINE__",
    "#define f(x) [x]\nf(\n#ifdef f\n1\n#else\n2\n#endif\n)",
    "#define m 1\n#pragma push_macro(\"m\")\n#undef m\nm\n#pragma pop_macro(\"m\")\nm",
    "#if 0\nit's \"prose\n#if 1/0\n#bad\n#else\n#endif\n#elif 1\nyes\n#elif 1/0\n#else\nno\n#endif",
    "a\\\nb c\\  \nd // e \\\nf\ng /* h\n */ 1'000 1e+3 .5f 0x1p-2 a+++++b\n  # /**/ define q 1\nq",
];

const CONDITIONS: &[&str] = &[
    "-1 < 0u",
    "-1 >> 63 == -1",
    "(1 ? -1 : 0u) > 0",
    "0 && 1 / 0 || 1 || 1 % 0",
    "0xffffffffffffffff > 0 and not 0",
    "-7 / 2 == -3 && -7 % 2 == -1",
    "010 + 0b11 + 1'0 == 21",
    "'a' == 97 && '\\n' == 10 && '\\377' < 0",
    "defined __LINE__ && !defined(x) && x == 0 && true",
    "1 ? 0 : 1 ? 1 : 1",
    "(2 | 1 ^ 3 & 2) == 3 && ~0 == -1 && 1 << 2 + 1 == 8",
    "__has_include(\"no such file\")",
];

#[test]
fn gives_the_tokens_that_cpp_gives() {
    let conditions = CONDITIONS.iter().map(|condition| format!("#if {condition}\nyes\n#else\nno\n#endif"));
    for text in MACROS.iter().map(|text| text.to_string()).chain(conditions) {
        let Ok(expected) = cpp(&text) else { return eprintln!("skipped: `cpp` is not installed") };
        assert_eq!(tokens(text.as_bytes()), tokens(&expected), "{text}");
    }
}

#[test]
fn encodings_and_line_endings_change_nothing() {
    let clean = "#define a 1 \\\n + 2 // é\nx = a;\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = clean.chars().map(|c| c as u8).collect();
    let texts = [clean.replace('\n', "\r\n"), clean.replace('\n', "\r"), format!("\u{feff}\x0c{}", clean.trim_end())];
    for text in texts.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        assert_eq!(tokens(&text), ["x", "=", "1", "+", "2", ";"]);
    }
}

#[test]
fn obeys_what_occa_adds() {
    let same = |text: &str, plain: &str| assert_eq!(tokens(text.as_bytes()), tokens(plain.as_bytes()));
    same(r##"@directive("#ifdef A") a @directive("#else") b @directive("#endif") c"##, "b c");
    same("#define D @directive(\"#define N 3\")\nD N", "3");
    same("#define N 3\n#pragma occa attributes @tile(N)\nfor OKL(\"@inner\")", "@tile(3) for @inner");
    same("#define N 3\n_Pragma(\"unroll N\")", "#pragma unroll 3");
    same("#if 0.5 < 1\na \\\\\nb\n#endif", "a b");
}
