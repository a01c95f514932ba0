//! Each message, as a user sees it.

use crate::{parse, warnings};

fn messages(texts: &[&str]) -> String {
    texts.iter().map(|text| parse(text).expect_err(text)).collect::<Vec<_>>().join("\n\n")
}

#[test]
fn syntax() {
    insta::assert_snapshot!(messages(&[
        "void f() {\n  int a = 1\n  a = 2;\n}",
        "void f(int a) {\n  g(a, (1 + 2);\n}",
        "void f(int a) {\n  if (a) {\n    a = 1;\n}\nvoid g() {\n}",
        "void f(int a) {\n  if (a)\n    a = 1;\n  }\n}",
        "struct A { int a; }\nvoid f() {}",
        "int a[2 = {1 2};",
        "int a[2] = {1 2};",
        "int a = 1 ? 2;",
        "int a = 1 +\n",
        "int 3;",
        "const a = 1;",
        "@kernel f(int a) {}",
        "for (;;) {}",
        "void f() { else {} }",
        "void f() { do {} until (1); }",
        "void f() { if 1 {} }",
        "void f() { retrun 1; }",
        "void f() { void g() {} }",
        "void f() { @1; }",
        "char *s = \"abc;",
        "int é = 1 − 2; \x1b[2J",
        "int a = f(1; 2);",
        "void f(int a,, int b);",
    ]));
}

#[test]
fn unsupported() {
    insta::assert_snapshot!(messages(&[
        "struct A { int f(); };",
        "struct A { ~A() {} };",
        "struct A { virtual void f() {} };",
        "struct A { template <class T> void f() {} };",
        "struct A : B {};",
        "auto f = [&](int a) { return a; };",
        "int *p = new int;",
        "void f(int a, ...);",
        "int a = ({ 1; });",
        "template <class T> T pi = 3;",
        "struct __attribute__((packed)) A {};",
        "#pragma pack(1)",
        "int a; int f(int a) { return ::a; }",
    ]));
}

#[test]
fn preprocessor() {
    insta::assert_snapshot!(messages(&[
        "#define A 1\n#define A 2\n#warning careful\n#error don't",
        "#inclde <a>",
        "#include \"a.h\"",
        "#if X=1\n#endif",
        "#endif",
        "#if 0\n#else\n#else\n#endif",
        "#if 1 / 0\n#endif",
        "#if 1 +\n#endif",
        "#define F(a, a)",
        "#define F(a) #b",
        "#define F(a) a ##",
        "#define F(a, b)\nF(1)",
        "#define F(a)\nF(1, 2,)",
        "#define F(a)\nF(1",
        "#define F(a) a ## +\nF(1)",
        "#define A 1 + *;\n#define B A\n#define C B\n#define D C\n#define E D\nint a = E",
        "#define F(a) a\nint a = F(\n  1 + /\n);",
        "@directive(\"define A\")",
        "#line 40 \"other.okl\"\n\nint;",
    ]));
}

#[test]
fn habits_that_occa_tolerates() {
    let texts = [
        "int a = 2 * (1; + 2);",
        "int a[2;] = {1, 2;};",
        "void f(int a) { if (a;) {} if (int b = a; b) {} for (;;) {} }",
        "void f(int a, );",
        "int *a @dim(2, 3,);",
        "int a \\ = \u{200b}1; \\n `",
        "void f() { @barrier }",
        "void f() { for (;;) @outer {} }",
        "__attribute__((unheard_of(1), hot)) void f();",
        "/* a",
        "#if 1\n#if 0",
        "#ifdef A || B\n#endif",
        "#if 1;\n#endif",
        "#pragma occa outer",
        "#define F(a)\nF(1,)",
        "#define F(a, b)\n#define BOTH 1, 2\nF(BOTH)",
        "#define N 2\n#define VECTOR(type) type##N\nVECTOR(float) a;",
    ];
    insta::assert_snapshot!(texts.map(warnings).join("\n\n"));
}

#[test]
fn a_long_line_is_clipped() {
    let message = parse(&format!("int a = {0} ) {0};", "1 + 2".to_owned() + &" + 3".repeat(2000))).unwrap_err();
    assert!(message.contains("k.okl:1:8014") && message.len() < 1000, "{message}");
}
