//! Large and mangled input.

use crate::parse;

/// Code in which one construct is nested or chained `n` times.
fn nested(n: usize) -> Vec<String> {
    let wrap = |before: &str, open: &str, core: &str, close: &str, after: &str| {
        format!("template <class T> struct A {{}}; {before}{}{core}{}{after}", open.repeat(n), close.repeat(n))
    };
    vec![
        wrap("int a = ", "(", "1", ")", ";"),
        wrap("int a = ", "(a[", "1", "])", ";"),
        wrap("int a = ", "(int) sizeof(int[", "1", "])", ";"),
        wrap("int a = ", "a ? ", "1", " : 2", ";"),
        wrap("int a = ", "(A<", "1", ">(1))", ";"),
        wrap("", "A<", "int", ">", " a;"),
        wrap("int ", "*", "a", "", ";"),
        wrap("void f() {", "if (1) ", ";", "", "}"),
        wrap("void f() {", "for (;;) {", "", "}", "}"),
        wrap("namespace ", "a::", "a {}", "", ""),
        wrap("\n#define F(a) a\nint a = ", "F(", "1", ")", ";"),
    ]
}

fn chained(n: usize) -> Vec<String> {
    let chain = |link: &str| format!("void f(int a) {{ {} a; }}", link.repeat(n));
    ["a[0] * 2 + ", "a = ", "!", "(int)", "a ? 1 : ", "a, ", "if (a) {} else "].map(chain).into()
}

#[test]
fn what_is_within_the_limits_parses() {
    for text in nested(256).into_iter().chain(chained(10_000)) {
        assert_eq!(parse(&text), Ok(()));
    }
}

#[test]
fn what_is_past_them_gets_a_short_refusal() {
    let laughs: String = (0..40).map(|n| format!("#define A{} A{n} A{n}\n", n + 1)).collect();
    let pastes = format!("#define J(a) a##a\n#define D(a) J(a)\n{}x{}", "D(".repeat(40), ")".repeat(40));
    for text in nested(20_000).into_iter().chain(chained(12_000)).chain([laughs + "A40", pastes]) {
        let message = parse(&text).expect_err(&text[..80]);
        assert!(message.contains("more than") && message.len() < 2000, "{message}");
    }
}

#[test]
fn mangled_source_never_panics() {
    const SOURCE: &str = "# define F( a , ... ) a ## 1 # a __VA_OPT__ ( , ) \n # if defined ( F ) && 1 \n namespace n { \
        typedef struct S { int a : 2 ; } T ; } \n # endif \n using namespace n ; enum class E : int { x = 1 , } ; template \
        < class A , int N = 2 > auto f ( A & a , A ( * g ) ( int ) ) -> A { return static_cast < A > ( a ) ; } @ kernel void \
        k ( T * @ restrict p ) { \n # pragma unroll 2 \n for ( int i = 0 ; i < 3 ; ++ i ; @ tile ( 2 , @ outer , c = 1 ) ) { \
        T t = { . a = 1 , [ 0 ] = sizeof ( T ) } ; switch ( i ) { case 1 : l : break ; } if ( i ) p -> a = ( int ) f < n :: T \
        > ( t ) ? 'a' : 2 >> 1 ; else do asm ( \"é\" : \"=r\" ( i ) :: \"m\" ) ; while ( 0 ) ; } } int alignas ( 8 ) z ;";
    assert_eq!(parse(SOURCE), Ok(()));
    let extra = ["F(", "\\", "\"", "/*", "[[", "operator", "_Pragma", "@directive", "__attribute__", "#line", "R\"("];
    let words: Vec<_> = SOURCE.split(' ').collect();
    let mut state = 1u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    for _ in 0..4000 {
        let mut mangled = words.clone();
        for _ in 0..=below(3) {
            let at = below(mangled.len());
            let word = if below(8) == 0 { extra[below(extra.len())] } else { words[below(words.len())] };
            mangled.splice(at..mangled.len().min(at + below(3)), [word].into_iter().take(below(2)));
        }
        let text = mangled.join(" ");
        if let Err(message) = parse(&text) {
            assert!(message.contains("--> k.okl:") && !message.contains("nested more"), "{text}\n{message}");
        }
    }
}
