//! Mistakes in the use of OKL's attributes and loops, and what one target cannot do.

use okl_codegen::Target;

use crate::check;

#[test]
fn attributes() {
    let text = r#"
@shared int atFileScope;
void f(@restrict int n, int scalar @dim(2), int *a @dim(2, 3), int *b @dimOrder(0), int *c @dim(2, 2) @dimOrder(1, 1)) {
  @exlusive int x;
  @outer int y;
  @shared(1) int z;
  @shared @exclusive int both;
  int *d @dim;
  a(1) = 0;
  @barrier("block");
  @atomic a[0] + 1;
  @atomic int slot = n;
  @atomic { if (n) return; }
}
"#;
    check("attributes", Target::SERIAL, text);
}

#[test]
fn loop_headers() {
    let text = "
void f(int n) {
  for (int i = 0; i < n; ++i; @outer @inner) {}
  for (int i = 0; i < n; ++i; @outer(3)) {}
  for (int i = 0; i < n; ++i; @tile(@outer, @inner)) {}
  for (int i = 0; i < n; ++i; @tile(0, @outer, @inner)) {}
  for (int i = 0; i < n; ++i; @outer @simd_length(0)) {}
  for (int i = 0; i < n; ++i; @max_inner_dims(8)) {}
  for (float x = 0; x < n; ++x; @outer) {}
  for (int i = 1; i < n; i *= 2; @outer) {}
  for (int i = 0; i * i < n; ++i; @outer) {}
  for (int i = 0; i != n; i += 2; @outer) {}
  for (int i = 0; i < n; --i; @outer) {}
  for (int i = 0; i < n - i; ++i; @outer) {}
  for (int i = 0; i < n--; ++i; @outer) {}
  for (unsigned i = n; i >= 0; --i; @outer) {}
}
";
    check("loop_headers", Target::SERIAL, text);
}

#[test]
fn structure() {
    let text = "
@kernel int empty() {}
@kernel void idle() {}
@kernel void idle(int n) {}
@kernel void misplaced(int n) {
  @shared int s[4];
  @barrier;
  for (int t = 0; t < 4; ++t; @inner) {}
  for (int b = 0; b < 2; ++b; @outer) {
    for (int t = 0; t < 4; ++t; @inner) {
      @exclusive int e;
      for (int b = 0; b < 2; ++b; @outer) {}
      for (int t = 0; t < 4; ++t; @inner) for (int t = 0; t < 4; ++t; @inner)
        for (int t = 0; t < 4; ++t; @inner) {}
    }
  }
}
@kernel void jumps(int n) {
  switch (n) {
    for (int b = 0; b < 2; ++b; @outer) {
      case 1: if (n) break;
      for (int t = 0; t < 4; ++t; @inner) {
        if (n) return;
        goto end;
      }
    }
  }
  end: ;
}
";
    check("structure", Target::SERIAL, text);
}

#[test]
fn host_and_device() {
    let text = r#"
@kernel void crossing(int n, int *a, int *c) {
  a[0] = 1;
  if (a[1] || a == c) return;
  for (int b = 0; b < 2; ++b; @outer) {
    for (int t = 0; t < 4; ++t; @inner) {
      n = 1;
      t += 1;
    }
  }
}
@kernel void printing(int *a) {
  printf("starting");
  for (int b = 0; b < 2; ++b; @outer) for (int t = 0; t < 4; ++t; @inner) a[t] = 1;
}
@kernel void uncounted(int *a) {
  for (int b = 0; b < __groups(); ++b; @outer) for (int t = 0; t < 4; ++t; @inner) a[t] = 1;
}
@kernel void captured(int *a) {
  int big[200], small = 0;
  const int *pointer = &small;
  big[0] = 1;
  for (int b = 0; b < 2; ++b; @outer) for (int t = 0; t < 4; ++t; @inner) a[t] = big[t] + *pointer;
}
"#;
    check("host_and_device", Target::SERIAL, text);
}

#[test]
fn helpers() {
    let text = "
int elsewhere(int);
bool fill(int *a) { for (int t = 0; t < 4; ++t; @inner) a[t] = elsewhere(t); return true; }
void again(int *a) { @barrier; again(a); }
@kernel void run(const int n, int *a) {
  for (int b = 0; b < 2; ++b; @outer) {
    if (n && fill(a)) again(a);
    fill(a);
  }
}
";
    check("helpers", Target::SERIAL, text);
}

#[test]
fn lanes() {
    let text = "
@kernel void serialised(int *a) {
  for (int b = 0; b < 2; ++b; @outer) {
    int sum = 0, last;
    for (int t = 0; t < 4; ++t; @inner) sum += a[t];
    for (int t = 0; t < 4; ++t; @inner) { last = t; a[t] = last + sum; }
    for (int c = 0; c < a[0]; ++c; @outer) for (int t = 0; t < 4; ++t; @inner) a[t] = c;
  }
}
@kernel void exclusive(int *a) {
  for (int b = 0; b < 2; ++b; @outer) {
    @exclusive int own;
    int sum = 0;
    for (int t = 0; t < a[0]; ++t; @inner) own = t;
    for (int t = 0; t < 4; ++t; @inner) sum += own;
    a[b] = own + sum;
    while (a[b]--) for (int t = 0; t < 4; ++t; @inner) a[t] = 1;
  }
}
@kernel void barriers(int *a) {
  for (int b = 0; b < 2; ++b; @outer) {
    for (int t = 0; t < 4; ++t; @inner) {
      while (a[t]) { a[t] = a[3 - t]; @barrier; }
    }
  }
}
@kernel void nested(int *a) {
  for (int b = 0; b < 2; ++b; @outer) {
    @exclusive int own;
    for (int j = 0; j < 4; ++j; @inner) {
      while (a[j]) {
        for (int t = 0; t < 4; ++t; @inner) own = a[3 - t];
        for (int t = 0; t < 4; ++t; @inner) a[t] = own;
      }
    }
  }
}
";
    check("lanes", Target::CUDA, text);
}

#[test]
fn opencl_limits() {
    let text = "
struct Flags { int low : 2; };
struct View { int *data; };
int factorial(const int n) { return n ? n * factorial(n - 1) : 1; }
@kernel void run(const View view, Flags *flags, int *a, char *bytes) {
  for (int i = 0; i < 8; ++i; @tile(4, @outer, @inner)) {
    a[i] = factorial(flags[i].low) + view.data[i];
    @atomic bytes[0] += 1;
    @atomic { const int old = a[0]; a[0] = a[1]; a[1] = old; }
  }
}
";
    check("opencl_limits", Target::OPENCL, text);
}

#[test]
fn opencl_address_spaces() {
    let text = "
@kernel void run(int *a) {
  for (int b = 0; b < 2; ++b; @outer) {
    @shared int s[4];
    for (int t = 0; t < 4; ++t; @inner) {
      int *either = b ? s : a;
      either[t] = 1;
    }
  }
}
";
    check("opencl_address_spaces", Target::OPENCL, text);
}
