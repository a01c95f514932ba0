//! `okl bench`. Only the shape of its figures is tested, never a speed.

use crate::support::Sandbox;

const STEPS: &str = "\
@kernel void steps(int n, int repeats, float *x) {
  for (int i = 0; i < n; ++i; @tile(64, @outer, @inner)) x[i] += 1;
  for (int r = 0; r < repeats; ++r) {
    for (int i = 0; i < n; ++i; @tile(64, @outer, @inner)) x[i] *= 0.5f;
  }
}
";

#[test]
fn json_gives_the_build_the_launch_and_each_block() {
    let sandbox = Sandbox::with(&[("steps.okl", STEPS)]);
    let line = "bench -m Serial --json --runs 5 steps.okl n=1000 repeats=3 x=zeros:1000";
    let report = sandbox.okl(line).json();
    let figure = |name: &str| report[name].as_f64().unwrap();
    assert!(figure("build_ms") > 0.0 && figure("device_us") > 0.0 && figure("min_us") > 0.0);
    assert!(["min_us", "q1_us", "median_us", "q3_us", "max_us"].map(figure).is_sorted());
    assert!(report["runs"] == 5 && report["cached"] == false && report["mode"] == "Serial", "{report}");
    let blocks = report["blocks"].as_array().unwrap().iter();
    let blocks: Vec<_> = blocks.map(|block| ["line", "launches"].map(|key| block[key].as_u64().unwrap())).collect();
    assert_eq!(blocks, [[2, 1], [4, 3]]);
    assert_eq!(sandbox.okl(line).json()["cached"], true);
}

#[test]
fn restore_gives_every_launch_the_same_arrays() {
    let kernel = "@kernel void count(int *x) {
      for (int i = 0; i < 1; ++i; @tile(1, @outer, @inner)) if (x[i]++ > 0) printf(\"used before\\n\");
    }";
    let sandbox = Sandbox::with(&[("count.okl", kernel)]);
    for (flag, used_before) in [("", true), ("--restore", false)] {
        let outcome = sandbox.okl(&format!("bench -m Serial --runs 2 --warmup 1 {flag} count.okl x=[0]"));
        assert_eq!(outcome.stderr.contains("used before"), used_before);
        assert!(outcome.success().contains("median"));
    }
}

#[test]
fn all_compares_the_devices_present() {
    let sandbox = Sandbox::with(&[("steps.okl", STEPS)]);
    let reports = sandbox.okl("bench --all --json --runs 2 steps.okl n=10 repeats=1 x=zeros:10").json();
    let mut modes: Vec<_> = reports.as_array().unwrap().iter().map(|report| report["mode"].as_str().unwrap()).collect();
    modes.dedup();
    assert_eq!(modes, sandbox.okl("modes").success().lines().collect::<Vec<_>>());
}

#[test]
fn a_count_that_could_never_finish_is_refused() {
    let sandbox = Sandbox::with(&[("steps.okl", STEPS)]);
    for flag in ["--runs", "--warmup"] {
        let line = format!("bench -m Serial {flag} 99999999999999999 steps.okl n=1 repeats=1 x=zeros:1");
        sandbox.okl(&line).fails(2, "1000000000");
    }
}

#[test]
fn the_work_is_counted_and_a_double_literal_is_pointed_out() {
    let kernel = "float twice(float v) { return v + v; }
    @kernel void smooth(int n, const float *x, float *y, const float *unused) {
      for (int i = 0; i < n; ++i; @tile(64, @outer, @inner)) {
        if (i % 2) continue;
        for (int k = 0; k < i % 4; ++k) y[i] += twice(x[k]);
        y[i] *= 0.5;
      }
    }";
    let sandbox = Sandbox::with(&[("smooth.okl", kernel)]);
    let line = "bench -m Serial --runs 1 --warmup 0 smooth.okl n=100 x=zeros:2 y=zeros:1000 unused=zeros:1000";
    let work = &sandbox.okl(&format!("{line} --json")).json()["work"];
    assert_eq!(work["float_operations"]["count"], 25 * 2 * 2);
    assert_eq!(work["double_operations"]["count"], 50);
    assert_eq!(work["bytes"]["count"], 8 + 2 * 4 * 100);
    assert!(work["bytes"]["share"].as_f64().unwrap() > 0.0);
    assert!(sandbox.okl(line).success().contains("smooth.okl:6: 0.5 is a `double`"));
}
