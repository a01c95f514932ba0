//! Mistakes in the C and C++ that OKL is made of. Each text gets all its messages in one run.

use okl_codegen::Target;

use crate::check;

#[test]
fn names() {
    let text = "
#define TWICE(x) (2 * scael * x)
namespace space { struct Point { float weight; }; }
extern const int external;
int early() { return late(); }
int late() { return 1; }
int late() { return 2; }
void f(const flaot a, const int scale, space::Point p, space::Point *q) {
  int total = p_Nq + p_Nq, total;
  totl = TWICE(3);
  p.wieght = q.weight;
  total = space + late + space::Point + external + space::none;
  total = sqtr(2.0) + space();
  const scale b;
  goto nowhere;
  twice: twice: ;
}
";
    check("names", Target::SERIAL, text);
}

#[test]
fn types() {
    let text = r#"
struct Pair { int a, b; };
struct Pair { int c; };
struct Unknown;
struct Odd { int &a; int : 2; int b[]; float c : 2; };
void f(const int n, auto x) {
  long double a;
  unsigned float b;
  Unknown c;
  int d[n], e[-1], g[], h[1L << 50], i[1.5];
  int (*function)(int), &*pointer;
  alignas(3) int aligned;
  static int counter;
  extern int elsewhere;
  const int unset;
  auto *deduced = n;
}
int runs() { __opaque(); return 1; }
const int fixed = runs();
static_assert(sizeof(int) == 8, "needs long ints");
"#;
    check("types", Target::SERIAL, text);
}

#[test]
fn expressions() {
    let text = "
struct Pair { int a, b : 2; };
float table[] = {1, 2};
void f(const int n, const float *in, float *out, Pair p, float4 v) {
  int local[2], &reference = 1;
  float &other = local[0];
  n = 1, table[0] = 1;
  in[0] = 1;
  local = 0;
  n + 1 = 2;
  out = in;
  out[0.5] = n[0] + in(0) + -p + (in * 2) + (n ? p : 1) + (float) p;
  out[0] %= 2;
  &p.b, &(n + 1);
  f({1}, in);
  out[0] = sqrt(1, 2) + sizeof(__opaque()) + 1 * {1};
  v = make_float4(1, 2) + Pair(1, 2).a;
  (&v)[local[0]++] += v;
}
";
    check("expressions", Target::SERIAL, text);
}

#[test]
fn literals_and_initialisers() {
    let text = r#"
void f(int n) {
  n = 09 + 1.5x + 99999999999999999999 + 'abcde' + L"wide"[0];
  int one = {1, 2}, two[2] = {1, 2, 3}, three[2] = 1, four[2] = {[2] = 1};
  char text[2] = "abc";
  n = ((int[]){n})[0];
}
"#;
    check("literals_and_initialisers", Target::SERIAL, text);
}

#[test]
fn statements() {
    let text = "
int f(const int n, const float *p) {
  break;
  case 1: ;
  switch (p) { case 1: case 1: case n: ; }
  for (float x : p) {}
#pragma unroll p_unknown
  while (n) {}
  return;
}
void g() { return 1; }
const int &h() { return 1; }
";
    check("statements", Target::SERIAL, text);
}

#[test]
fn overloads_and_templates() {
    let text = "
void pick(float) {}
void pick(long) {}
template <class T> T first(T a) { return a.x; }
template <class T> T declared(T);
template <int N> int endless() { return endless<N + 1>(); }
template <class A, class B> struct Both {};
template <class A> struct Both<A, int> {};
template <class B> struct Both<int, B> {};
template <> struct Plain<int> {};
template <> int first(char, char) { return 0; }
template <class T> @kernel void generic(T *a) {}
void f(const int n) {
  pick(n);
  pick(&n, 1);
  first(n) + declared(n) + endless<0>() + Both<char, char>::size;
  Both<int> a;
  Both<int, int> b;
}
template <> int first(int) { return 0; }
";
    check("overloads_and_templates", Target::SERIAL, text);
}

#[test]
fn members() {
    let text = "
struct Copied { Copied(const Copied &) {} };
union Either { int a = 1; float b; };
struct Ordered {
  int a = 1, b;
  Ordered(const int n) : b(a + n) {}
  int get() const { return a; }
  void set(const int n) { a = n; }
};
void f(const Ordered fixed) {
  Ordered made(1), many[1000000];
  fixed.set(Ordered::get());
  fixed.set(1);
  fixed.get(1);
}
";
    check("members", Target::SERIAL, text);
}
