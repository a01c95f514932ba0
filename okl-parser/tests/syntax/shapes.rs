//! The trees that ambiguous and unusual code gives.

use okl_parser::Input;
use okl_parser::syntax::*;

use crate::parse_input;

const PRELUDE: &str = "typedef float T; template <class A, int N = 2> struct Box { A a[N]; }; struct S { int T; };
    template <class A> A f(A x) { return x; } namespace n { typedef int U; int T; } int a, b, c, *p;";

/// Asserts the shape of the last statement of each body.
fn check(cases: &[(&str, &str)]) {
    for (body, expected) in cases {
        let input = Input::new("k.okl", format!("{PRELUDE} void g() {{\n{body}\n}}"));
        let shape = parse_input(&input, &[], |unit, _| match unit.items.last() {
            Some(Item::Function(function)) => statement(function.body.last().unwrap()),
            other => panic!("{other:?}"),
        });
        assert_eq!(shape.unwrap_or_else(|error| panic!("{error}")), *expected, "{body}");
    }
}

#[test]
fn operators_group_as_in_c() {
    check(&[
        ("a = b += c - 1 - 2 * -a, 3;", "((a = (b += ((c - 1) - (2 * (-a))))) , 3)"),
        ("a || b ? 1, 2 : c ? 3 : a = 4;", "((a || b) ? (1 , 2) : (c ? 3 : (a = 4)))"),
        ("*p++ = a - -b + +c >> 1 > 2;", "((*(p++)) = ((((a - (-b)) + (+c)) >> 1) > 2))"),
        ("p->T.y[1](2, 3) and not a;", "((*p).T.y[1](2, 3) && (!a))"),
    ]);
}

#[test]
fn declarations_decide_what_is_a_type() {
    check(&[
        ("(T) -a + (a) -b;", "((<T>(-a) + a) - b)"),
        ("(T)(a) * (a)(b) * (T(a) + 1) * (int(a));", "(((<T>a * a(b)) * (T(a) + 1)) * <int>a)"),
        ("a * b;", "(a * b)"),
        ("T * b;", "T b*"),
        ("int T; T * b;", "(T * b)"),
        ("{ int T; } T * b;", "T b*"),
        ("for (int T = 0; ; ) (T) -a; (T) -a;", "<T>(-a)"),
        ("int T = 1, d = (T) -a;", "int T=1 d=(T - a)"),
        ("enum { T }; (T) -a;", "(T - a)"),
        ("T (*q)[3], *r[2], (*h)(int, T);", "T q*[3] r[2]* h*(int, T)"),
        ("sizeof(T) * sizeof(a) * sizeof a;", "((size<T> * size<a>) * size<a>)"),
        ("f<T>(a) + (a < b > (c));", "(f<T>(a) + ((a < b) > c))"),
        ("Box<Box<T, (4 >> 1)>> x;", "Box<Box<T, (4 >> 1)>> x"),
        ("(n::U) -a + (n::T) -a + (std::size_t) -a;", "(((<U>(-a) + T) - a) + <size_t>(-a))"),
        ("using namespace n; U * b;", "U b*"),
        ("S s{1}, t(a * b), u = (S){.T = 1};", "S s={1} t=(a * b) u=<S>{1}"),
        ("float uint = 1; (uint) -a + (double4) -a;", "((uint - a) + <double4>(-a))"),
        ("using V = T *; (V) *p;", "<V>(*p)"),
    ]);
}

#[test]
fn undeclared_names_are_types_where_nothing_else_fits() {
    check(&[
        ("half x;", "half x"),
        ("half *x = (half *) p;", "half x*=<half *>p"),
        ("const half x = (half) a + (N) -a;", "half x=((<half>a + N) - a)"),
        ("N * a + 1;", "((N * a) + 1)"),
    ]);
}

#[test]
fn attributes_go_anywhere() {
    check(&[
        ("@atomic (*p)++;", "@atomic ((*p)++)"),
        ("@atomic *p += 1;", "@atomic ((*p) += 1)"),
        ("a += 1 @atomic;", "@atomic (a += 1)"),
        ("@barrier(\"warp\");", "@barrier(1) ;"),
        ("volatile @shared T x[2] @dim(1, 2), * @ restrict y = p @z;", "@shared T x[2]@dim(2) y*=p@restrict@z"),
        ("@a for (;; ++a; @tile(4, @outer(1), , check=false) @b; @c) [[likely]];", "@a@tile(4)@b@c for ;"),
        ("@inner\n#pragma unroll 2 * 2\nfor (;;)\n#pragma x\n;", "@inner for {pragma x ;}"),
        ("register const int restrict __attribute__((unused)) = 1;", "int restrict=1"),
    ]);
}

fn list<'a, T: 'a>(items: impl IntoIterator<Item = &'a T>, show: fn(&T) -> String, separator: &str) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(separator)
}

fn statement(stmt: &Stmt) -> String {
    let shape = match &stmt.kind {
        StmtKind::Empty => ";".to_owned(),
        StmtKind::Expr(value) => expression(value),
        StmtKind::Declaration(it) => {
            format!("{} {}", specifiers(&it.specifiers), list(&it.declarators, declarator, " "))
        }
        StmtKind::Block(statements) => format!("{{{}}}", list(statements, statement, " ")),
        StmtKind::For(it) => format!("for {}", statement(&it.body)),
        StmtKind::Pragma(pragma) => format!("pragma {}", pragma.text),
        other => panic!("{other:?}"),
    };
    format!("{} {shape}", list(&stmt.attributes, attribute, "")).trim().to_owned()
}

/// Shows how many arguments it has.
fn attribute(attribute: &Attribute) -> String {
    format!("@{}({})", attribute.name.name, attribute.arguments.len()).replace("(0)", "")
}

fn specifiers(specifiers: &Specifiers) -> String {
    let base = match &specifiers.base {
        Base::Words(words) => words.join(" "),
        Base::Named(name) => path(name),
        other => panic!("{other:?}"),
    };
    format!("{} {base}", list(&specifiers.attributes, attribute, "")).trim().to_owned()
}

/// Shows the derivations after the name, from the name outwards.
fn declarator(declarator: &Declarator) -> String {
    let derived = |derived: &Derived| match derived {
        Derived::Pointer(_) => "*".to_owned(),
        Derived::Reference => "&".to_owned(),
        Derived::Array(length) => format!("[{}]", list(length, expression, "")),
        Derived::Function(parameters) => format!("({})", list(parameters, type_name, ", ")),
    };
    list(&declarator.name, |name| name.name.to_string(), "")
        + &list(&declarator.derived, derived, "")
        + &list(&declarator.init, |init| format!("={}", expression(init)), "")
        + &list(&declarator.attributes, attribute, "")
}

fn type_name(ty: &TypeName) -> String {
    format!("{} {}", specifiers(&ty.specifiers), declarator(&ty.declarator)).trim().to_owned()
}

fn argument(argument: &TypeOrExpr) -> String {
    match argument {
        TypeOrExpr::Type(ty) => type_name(ty),
        TypeOrExpr::Expr(value) => expression(value),
    }
}

fn path(path: &Path) -> String {
    path.name.name.to_string() + &list(&path.arguments, |all| format!("<{}>", list(all, argument, ", ")), "")
}

fn expression(expr: &Expr) -> String {
    let show = expression;
    match &expr.kind {
        ExprKind::Number(text) | ExprKind::Character(text) | ExprKind::String(text) => text.to_string(),
        ExprKind::Path(name) => path(name),
        ExprKind::Unary(op, a) if op.is_postfix() => format!("({}{})", show(a), op.spelling()),
        ExprKind::Unary(op, a) => format!("({}{})", op.spelling(), show(a)),
        ExprKind::Binary(op, a, b) => format!("({} {} {})", show(a), op.spelling(), show(b)),
        ExprKind::Assign(op, a, b) => format!("({} {}= {})", show(a), op.map_or("", |op| op.spelling()), show(b)),
        ExprKind::Conditional(a, b, c) => format!("({} ? {} : {})", show(a), show(b), show(c)),
        ExprKind::Call(callee, arguments) => format!("{}({})", show(callee), list(arguments, show, ", ")),
        ExprKind::Index(a, index) => format!("{}[{}]", show(a), show(index)),
        ExprKind::Member(a, member) => format!("{}.{}", show(a), member.name),
        ExprKind::Cast(ty, a) | ExprKind::Reinterpret(ty, a) => format!("<{}>{}", type_name(ty), show(a)),
        ExprKind::SizeOf(operand) | ExprKind::AlignOf(operand) => format!("size<{}>", argument(operand)),
        ExprKind::List(elements) => format!("{{{}}}", list(elements, |(_, value)| expression(value), ", ")),
    }
}
