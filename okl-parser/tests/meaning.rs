//! What the checker takes code to mean. Each text asserts C++'s answer with `static_assert`.

use okl_parser::{Input, NoFiles};

/// The first line of each message that bears on the last kernel of `text`, or on all of it if it has none.
fn messages(text: &str) -> Vec<String> {
    let (mut sources, mut diagnostics) = Default::default();
    if let Some(unit) = okl_parser::parse(&Input::new("k.okl", text), &NoFiles, &mut sources, &mut diagnostics) {
        let file = okl_parser::check::check(&unit, &|_| false);
        diagnostics.extend(file.diagnostics(file.kernels.last().copied()));
    }
    diagnostics.iter().map(|diagnostic| diagnostic.render(&sources).lines().take(1).collect()).collect()
}

#[track_caller]
fn accepts(text: &str) {
    assert_eq!(messages(text), [""; 0]);
}

#[test]
fn a_used_namespace_hides_no_local() {
    accepts(
        "namespace c { const int x = 7, y = 8; }
         constexpr int f(int x) { using namespace c; return x + y; }
         static_assert(f(1) == 9);
         const int z = 1;
         namespace a { namespace detail { const int z = 2; } constexpr int g() { using namespace detail; return z; } }
         static_assert(a::g() == 2);",
    );
}

#[test]
fn using_adds_to_the_overloads_of_a_name() {
    let spaces =
        "namespace a { constexpr int f(int) { return 1; } } namespace b { constexpr int f(double) { return 2; } }";
    for using in [
        "using a::f; using b::f; using b::f;",
        "using namespace a; using namespace b; using namespace b;",
        "using namespace a; constexpr int f(double) { return 2; }",
    ] {
        accepts(&format!("{spaces} {using} static_assert(f(0) == 1 && f(0.5) == 2);"));
    }
}

#[test]
fn a_kernel_is_refused_for_errors_in_helpers_that_it_does_not_name() {
    let texts = [
        "struct S { int a; S() { a = oops; } }; @kernel void k() { S s; }",
        "constexpr int f() { return oops; } const int N = f(); @kernel void k() { int a = N; }",
        "template <class T> struct S { T a; S() { a = oops; } };
         @kernel void first() { S<int> s; } @kernel void k() { S<int> s; }",
    ];
    for text in texts {
        assert_eq!(messages(text), ["error: cannot find variable `oops`"], "{text}");
    }
}

#[test]
fn a_template_is_no_candidate_in_its_own_signature() {
    accepts(
        "constexpr int f(int a, int b) { return a + b; }
         template <class T> constexpr auto f(T x) -> decltype(f(x, x)) { return f(x, x); }
         constexpr int g() { int r = 0; r = f(1); return r; }
         static_assert(g() == 2);",
    );
}

#[test]
fn a_struct_cannot_be_defined_within_itself() {
    assert_eq!(messages("struct S { struct S { int a; } b; };"), ["error: `S` is defined twice"]);
}

#[test]
fn a_member_function_changes_the_struct_that_a_conditional_chooses() {
    accepts(
        "struct S { int v; constexpr void bump() { ++v; } constexpr int get() const { return v; } };
         constexpr int f(bool c) { S a = {1}, b = {5}; (c ? a : b).bump(); return 10 * (c ? a : b).get() + b.v; }
         static_assert(f(true) == 25 && f(false) == 66);",
    );
}

#[test]
fn a_default_value_cannot_use_a_parameter() {
    assert_eq!(messages("int f(int a, int b = a);"), ["error: a default value cannot use `a`"]);
    accepts("const int n = 2; int f(int a, int b = n + sizeof(a));");
}

#[test]
fn an_operator_on_enums_is_refused() {
    let text = "enum class E { a, b }; E operator-(E e) { return E::b; } int operators(E e);";
    assert_eq!(messages(text), ["error: `operator-` must take a struct"]);
}

#[test]
fn an_assignment_works_out_its_value_first() {
    accepts(
        "constexpr int set(int &x) { x = 10; return 1; }
         constexpr int f(int x) { x += set(x); return x; }
         constexpr int g(int i) { int a[3] = {}; a[i] = ++i; a[i] += ++i; return 10 * a[1] + a[2]; }
         static_assert(f(1) == 11 && g(0) == 12);",
    );
}

#[test]
fn an_enum_holds_all_its_values() {
    accepts(
        "enum E { A = -1, B = 0x80000000 }; const E e = A;
         static_assert(e < 0 && A < B && sizeof(E) == 8 && sizeof(A) == 8);",
    );
}

#[test]
fn unary_ampersand_may_be_overloaded() {
    accepts(
        "struct S { int v; constexpr int operator&() const { return 3; } };
         struct T { int v; constexpr int operator&(int) const { return 3; } };
         constexpr int f() { S s = {1}; T t = {2}; return &s + (&t)->v; }
         static_assert(f() == 5);",
    );
}

#[test]
fn a_bit_field_has_only_its_own_bits() {
    accepts(
        "struct S { unsigned a : 3; int b : 3; unsigned c : 32; unsigned long d : 8; };
         const S s = {9, 7, 1, 1};
         static_assert(s.a == 1 && s.b == -1);
         static_assert(s.a - 2 < 0 && -s.a < 0 && (false ? s.a : -1) < 0 && s.c - 2 > 0 && sizeof(+s.d) == 4);",
    );
}

#[test]
fn the_last_designator_of_a_union_wins() {
    accepts(
        "union U { int a; char b; }; struct S { U u; };
         const U u = {.b = 1, .a = 512}; const S s = {.u.b = 1, .u.a = 512};
         static_assert(u.a == 512 && s.u.a == 512);",
    );
}

#[test]
fn a_case_is_reached_within_a_false_if_of_a_template() {
    accepts(
        "template <int N> constexpr int f(int k) {
           switch (k) { case 0: if (N) { case 1: return 5; } return 2; } return 3;
         }
         static_assert(f<0>(1) == 5 && f<0>(0) == 2);",
    );
}

#[test]
fn a_range_is_chosen_once() {
    accepts(
        "struct S { int a[2]; };
         constexpr int f(int i) {
           int m[2][2] = {{1, 2}, {30, 40}}, sum = 0;
           for (int v : m[i]) { sum += v; i = 1; }
           S s = {{100, 200}}, t = {}, *p = &s;
           for (int v : p->a) { sum += v; p = &t; }
           for (int &v : (i ? t : s).a) { v = 1000; i = 0; }
           return sum + t.a[1];
         }
         static_assert(f(0) == 1303);",
    );
}

#[test]
fn template_arguments_that_would_lose_their_meaning_are_refused() {
    let text = "template <class T> void f(T x) { x = 5; } void g(int a) { f<int &>(a); }";
    assert_eq!(messages(text), ["error: a template argument cannot be a reference in OKL"]);
    let text = "template <auto N> double f() { return N; } double g() { return f<(1L << 40)>(); }";
    assert_eq!(messages(text), ["error: this parameter must name an integer type in OKL"]);
}

#[test]
fn a_cast_to_a_const_reference_converts() {
    accepts(
        "constexpr float f(int i) { const float &r = static_cast<const float &>(i); return r + (const float &)i; }
         constexpr int bits(float x) { return reinterpret_cast<const int &>(x) + ((int &)x == 0); }
         static_assert(f(1) == 2 && bits(1) == 0x3f800000);",
    );
}

#[test]
fn a_cast_makes_a_copy() {
    accepts(
        "struct S { int v; constexpr int inc() { return ++v; } };
         constexpr int f() { S a = {1}; int sum = S(a).inc() + ((S)a).inc() + S{a}.inc(); return 10 * sum + a.v; }
         constexpr int g(int x) { const int &r = int{x}; x = 2; return r; }
         static_assert(f() == 61 && g(1) == 1);",
    );
}

#[test]
fn decltype_of_a_place_is_a_reference() {
    accepts(
        "constexpr int f() {
           int a[2] = {1, 2}, x = 0, &r = x;
           decltype(a[0]) p = a[0]; typeof(a[1]) q = a[1]; p = q = 5;
           decltype(x) copy = x; decltype((x)) same = x; decltype(r) too = x; copy += 1; same += 2; too += 4;
           return 100 * a[0] + 10 * a[1] + x;
         }
         static_assert(f() == 526);",
    );
    let text = "auto larger(int a, int b) -> decltype(a > b ? a : b) { return a > b ? a : b; }";
    assert_eq!(messages(text), ["error: this returns a reference to a local variable"]);
}

#[test]
fn a_default_member_sees_the_other_members() {
    accepts(
        "const int a = 7;
         struct S { int a = 1; int b = a + 1; int c = 2 * b; };
         struct T { int a; int b = a + 1; constexpr T(int x) : a(x) {} };
         constexpr int f(int i) { S s, t = {i++}, u = {1, 4}; return 1000 * i + 100 * s.c + 10 * t.b + u.c; }
         static_assert(f(4) == 5458 && T(2).b == 3);",
    );
    let text = "struct S { int a = 1; int *p = &a; };";
    assert_eq!(messages(text), ["error: only a number that is not `const` can take its default from other members"]);
    let text = "int f() { return 1; } struct S { int a = f(); int f() { return 2; } };";
    assert_eq!(messages(text), ["error: `f` must be called on a struct"]);
}

#[test]
fn functions_are_found_beside_their_arguments() {
    accepts(
        "namespace a {
           struct S { int v; };
           constexpr int f(S, int) { return 1; } constexpr int g(const S *) { return 3; }
           constexpr int operator+(S, int) { return 4; }
         }
         constexpr int f(a::S, double) { return 2; } constexpr int operator+(a::S, double) { return 5; }
         const a::S s = {1};
         static_assert(f(s, 0) == 1 && ::f(s, 0) == 2 && g(&s) == 3 && s + 0 == 4);",
    );
}

#[test]
fn methods_and_templates_do_not_see_later_declarations() {
    accepts(
        "const int n = 1; constexpr int g(double) { return 1; }
         namespace a {
           struct S { constexpr int f() const { return g(1) + n; } };
           template <class T> constexpr int h(T x) { return g(x); }
           const int n = 10;
         }
         struct Late {};
         constexpr int g(int) { return 2; } constexpr int g(Late) { return 3; }
         static_assert(a::S().f() == 2 && a::h(1) == 1 && a::h(Late()) == 3);",
    );
}

#[test]
fn ndebug_turns_assert_off() {
    let count = "constexpr int count(int i) { assert(++i); return i; }";
    accepts(&format!("#define NDEBUG\n{count} static_assert(count(0) == 0);"));
    accepts(&format!("#define NDEBUG\n#include <assert.h>\n#undef NDEBUG\n{count} static_assert(count(0) == 0);"));
    accepts(&format!("#include <cassert>\n#define NDEBUG\n{count} static_assert(count(0) == 1);"));
}

#[test]
fn asm_stays_within_its_function() {
    let asm = |template: &str| messages(&format!("void f(int a) {{ asm(\"{template}\" : \"+r\"(a)); }}"));
    for ordinary in [
        "1: dec %0; jnz 1b",
        r".L%=: .byte 0x90\n\t.p2align 4",
        "add{l $1, %0| %0, 1}",
        "{ .reg .pred p; .reg.f32 t; mov.u32 %0, %%tid.x; @p ld.global.nc.f32 t, [%0]; }",
    ] {
        assert_eq!(asm(ordinary), [""; 0]);
    }
    for reaching in [
        ".section .init_array",
        "nop; .pushsection .ctors",
        r"1:\n.SECTION .init",
        r"\056section .init_array",
        ".sec\" \"tion .init_array",
        "%K0.section .init_array",
        ".w{| }eak f",
        ".macro m",
        "__gmon_start__: ret",
        "/* open",
    ] {
        assert!(matches!(&asm(reaching)[..], [only] if only.starts_with("error: `asm` cannot hold")), "{reaching}");
    }
}

#[test]
fn what_cpp_refuses_of_value_categories_is_refused() {
    let common = "struct S { int v; void set() { v = 1; } }; const S make(); void g(int &);";
    for body in ["make().set();", "(c ? s : k).set();", "g(c++);", "(c + 1) = 2;", "(c ? s : k).v = 1;", "*\"a\" = 0;"]
    {
        let found = messages(&format!("{common} void f(int c, S s, const S k) {{ {body} }}"));
        assert!(matches!(&found[..], [only] if only.starts_with("error")), "{body}: {found:?}");
    }
}

#[test]
fn an_extent_that_an_index_needs_must_be_declared() {
    accepts("void f(int *a @dim(rows, columns)) { a[0] = 1; }");
    assert_eq!(messages("void f(int *a @dim(rows, columns)) { a(0, 0) = 1; }"), ["error: cannot find variable `rows`"]);
    assert!(!messages("void f(int *a @dim(a(0, 0) + n, 2)) { const int n = 1; a(0, 0) = 1; }").is_empty());
}

#[test]
fn a_static_variable_is_accepted_only_if_nothing_writes_it() {
    accepts("int f(int i) { static int table[2] = {1, 2}; return table[i]; }");
    assert!(messages("int f() { static int calls = 0; return ++calls; }")[0].contains("must be `const`"));
}
