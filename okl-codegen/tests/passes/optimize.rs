//! Each snapshot is named for the pass that it shows.

use okl_codegen::{Input, NoFiles, Request, Target, translate};

use crate::code;

#[track_caller]
fn check(name: &str, target: Target, body: &str) {
    let optimized = code(target, true, body);
    assert_ne!(optimized, code(target, false, body));
    insta::with_settings!({ description => body, omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, optimized);
    });
}

#[test]
fn atomics() {
    let sum = "LANES { @atomic y[0] += x[64 * g + t]; }";
    check("atomics_on_cuda", Target::CUDA, sum);
    check("atomics_on_openmp", Target::OPENMP, sum);
    check("atomics_pending", Target::OPENMP, "LANES { @atomic y[ids[64 * g + t]] += 1; }");
}

#[test]
fn fuse() {
    check("fuse", Target::SERIAL, "@shared float s[64]; LANES s[t] = x[t]; LANES y[64 * g + t] = s[t];");
}

#[test]
fn hoist() {
    check("hoist", Target::SERIAL, "@exclusive int row; LANES { row = ids[g]; y[64 * row + t] = x[t]; }");
}

#[test]
fn narrow() {
    check("narrow", Target::SERIAL, "LANES { const int i = 64 * g + t; if (t >= 8 && i < n) y[i] = x[i]; }");
}

#[test]
fn interchange() {
    let sum_over = |header| format!("LANES {{ float sum = 0; for ({header}) sum += x[i]; y[64 * g + t] = sum; }}");
    check("interchange", Target::SERIAL, &sum_over("int i = 64 * g + t; i < ids[0]; i += 64 * n"));
    check("interchange_leaves_a_lanes_own_row", Target::SERIAL, &sum_over("int i = n * t; i < n * t + n; ++i"));
}

#[test]
fn distribute() {
    let body = "LANES {
      const float gathered = x[ids[64 * g + t]];
      float value = 0;
      for (int k = 0; k < 16; ++k) value = value * gathered + x[64 * k + t];
      y[64 * g + t] = value;
    }";
    check("distribute", Target::SERIAL, body);
}

#[test]
fn serial() {
    check("serial", Target::SERIAL, "LANES { for (int k = 0; k < 3; ++k) y[192 * g + 64 * k + t] = k; }");
}

#[test]
fn cost() {
    check("cost", Target::OPENMP, "LANES y[64 * g + t] = 1;");
}

#[test]
fn exclusive_arrays_are_laid_out_lane_last() {
    let body = "@exclusive float pair[2]; LANES { pair[0] = x[t]; pair[1] = 1; } @barrier; LANES y[t] = pair[ids[g]];";
    check("lane_last", Target::SERIAL, body);
}

#[test]
fn only_a_stencil_has_its_foremost_rows_prefetched() {
    let prefetches = |value: &str| -> Vec<String> {
        let text = format!(
            "@kernel void k(int n, @restrict const float *u, @restrict float *v) {{
               for (int j = 1; j < n; ++j; @tile(8, @outer, @inner))
                 for (int i = 0; i < n; ++i; @tile(32, @outer, @inner)) {{ const int at = n * j + i; v[at] = {value}; }}
             }}"
        );
        let mut request = Request::new(Input::new("k.okl", text), Target::SERIAL);
        request.vector_bytes = 32;
        let code = translate(&request, &NoFiles).unwrap().source;
        code.lines().filter_map(|line| line.trim().strip_prefix("okl_simd::prefetch")).map(String::from).collect()
    };
    assert_eq!(prefetches("u[at - n] + u[at + n] + u[at + 1]"), ["(&v[at]);", "(&u[at + (long)n]);"]);
    assert_eq!(prefetches("2 * u[at]"), [""; 0]);
}
