//! `okl tune`.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox, okl, skip_unless_it_compiles};

/// `WAY` 0 is thousands of times slower than 1, 2 is wrong, and 3 does not build. Each reads what it writes.
const WAYS: &str = "\
#if WAY == 3
#error not written yet
#endif
@kernel void grow(int n, double *x, int *scratch) {
  for (int i = 0; i < n; ++i; @tile(BLOCK, @outer, @inner)) {
    volatile int idle = 0;
    for (int k = 0; k < (WAY == 0 ? 20000 : 0); ++k) idle = k;
    x[i] = 2 * x[i] + (WAY == 2 ? 1.001 : 1);
    scratch[i] = MARK;
  }
}
";

const VALUES: &str = "ways.okl n=100 x=iota:100 scratch=zeros:100";

fn statuses(report: &Value) -> Value {
    let variants = report["variants"].as_array().unwrap().iter();
    variants.map(|variant| json!([variant["defines"]["WAY"], variant["status"]])).collect()
}

#[test]
fn the_fastest_right_variant_wins() {
    let sandbox = Sandbox::with(&[("ways.okl", WAYS)]);
    let line = format!("tune -m Serial -D MARK=0 --vary WAY=3,0..2 --vary BLOCK=8 {VALUES}");
    let report = sandbox.okl(&format!("{line} --json")).json();
    assert_eq!(report["winner"], json!({"WAY": "1", "BLOCK": "8"}));
    assert_eq!(statuses(&report), json!([["1", "timed"], ["0", "timed"], ["2", "differs"], ["3", "skipped"]]));

    let table = sandbox.okl(&line).success();
    assert!(table.contains("-D WAY=1 -D BLOCK=8") && table.contains("not written yet"), "{table}");
    let lenient = sandbox.okl(&format!("{line} --json --tolerance 0.01")).json();
    assert!(!statuses(&lenient).to_string().contains("differs"), "{lenient}");
}

/// Such arrays are compared by a checksum that the device works out.
#[test]
fn one_wrong_number_in_a_large_array_of_a_device_is_found() {
    okl_testing::open(occa_runtime::Mode::OpenCl);
    let text = "@kernel void fill(int n, int *x) {
      for (int i = 0; i < n; ++i; @tile(64, @outer, @inner)) x[i] = i + (WAY == 2 && i == 271828);
    }";
    let sandbox = Sandbox::with(&[("fill.okl", text)]);
    let report = sandbox.okl("tune -m OpenCL --json --vary WAY=0..2 fill.okl n=400000 x=zeros:400000").json();
    assert_eq!(statuses(&report)[1][1], "timed");
    assert_eq!(statuses(&report)[2], json!(["2", "differs"]));
    assert_eq!(report["variants"][2]["reason"], "x[271828] is not the same");
}

#[test]
fn constraints_and_ignored_arrays() {
    let sandbox = Sandbox::with(&[("ways.okl", WAYS)]);
    let line = format!("tune -m Serial --json -D WAY=1 -D MARK=BLOCK --vary BLOCK=4,8,16 {VALUES}");
    let count = |flags: &str, status: &str| {
        statuses(&sandbox.okl(&format!("{line} {flags}")).json()).to_string().matches(status).count()
    };
    assert_eq!(count("", "differs"), 2);
    assert_eq!(count("--ignore scratch --where 'BLOCK * WAY < 16'", "timed"), 2);
    sandbox.okl(&format!("{line} --where 'BLOK < 16'")).fails(1, "BLOK");
    sandbox.okl(&format!("{line} --where 'BLOCK > 99'")).fails(1, "no variant");
    sandbox.okl(&format!("{line} --ignore scrach")).fails(1, "scrach");
    sandbox.okl(&format!("{line} --vary X=5..1")).fails(2, "5..1");
}

#[test]
fn results_are_kept_until_they_are_asked_away() {
    let sandbox = Sandbox::with(&[("ways.okl", WAYS)]);
    let line = format!("tune -m Serial --json -D MARK=0 -D WAY=1 --vary BLOCK=4,8 {VALUES}");
    let resumed = |flags: &str| sandbox.okl(&format!("{line} {flags}")).json()["resumed"].as_u64().unwrap();
    assert_eq!([resumed(""), resumed(""), resumed("--fresh"), resumed("--size-key other")], [0, 2, 0, 0]);
    for (flags, kept) in [("--max-size 0", 2), ("", 2), ("--tuning", 0), ("--all", 0)] {
        sandbox.okl(&format!("clear {flags}")).success();
        assert_eq!(resumed(""), kept, "after clear {flags}");
    }
}

#[test]
fn a_search_resumes_and_gets_past_a_variant_that_crashes() {
    let crashing = WAYS.replace("scratch[i] = MARK", "if (BLOCK == 8) scratch[i] = 1");
    let sandbox = Sandbox::with(&[("ways.okl", &crashing)]);
    let line = "tune -m Serial --json -D WAY=1 --vary BLOCK=4,8,16 ways.okl n=100 x=iota:100 scratch=null";
    sandbox.okl(line).fails(1, "crashed");
    sandbox.okl(line).fails(1, "crashed");
    let report = sandbox.okl(line).json();
    assert_eq!(report["resumed"], 2);
    assert_eq!(statuses(&report), json!([[null, "timed"], [null, "timed"], [null, "skipped"]]));
}

#[test]
fn a_macro_that_changes_nothing_gets_a_warning() {
    let sandbox = Sandbox::with(&[("ways.okl", WAYS)]);
    let outcome = sandbox.okl(&format!("tune -m Serial -D WAY=1 -D BLOCK=4 -D MARK=0 {VALUES} --vary BLCOK=4,8"));
    assert!(outcome.stderr.contains("has the same code"), "{outcome:#?}");
}

/// The digests decide whether a stored result still counts, so a later release must come to the same ones.
#[test]
fn digests_are_those_of_format_1_until_the_code_is_edited() {
    let sandbox = Sandbox::with(&[("ways.okl", WAYS)]);
    let digests = |text: String| {
        sandbox.write("ways.okl", text);
        sandbox.okl(&format!("tune -m Serial -D WAY=1 -D MARK=0 --vary BLOCK=4 {VALUES}")).success();
        let file = fs::read_dir(sandbox.path("cache/okl/tuning")).unwrap().next().unwrap().unwrap();
        let record: Value = serde_json::from_slice(&fs::read(file.path()).unwrap()).unwrap();
        json!([record["winner"]["code"], record["winner"]["contest"], record["search"]])
    };
    let first = json!([
        "d3aa2e264b9ff9378b7bcf53cfc89b8a",
        "8ffdcc4ff8851c6b8c04117933503d14",
        "65f27f42c78a5398030255ac0498ac75"
    ]);
    assert_eq!(digests(WAYS.into()), first);
    assert_eq!(digests(format!("// A comment.\n{WAYS}")), first);
    assert_ne!(digests(WAYS.replace("2 * x", "3 * x"))[0], first[0]);
}

#[test]
fn variants_must_agree_on_what_an_array_holds() {
    let kernel = "struct Pair { real value; int count; };
        @kernel void copy(int n, const element *from, element *to) {
          for (int i = 0; i < n; ++i; @tile(8, @outer, @inner)) to[i] = from[i];
        }";
    let sandbox = Sandbox::with(&[("copy.okl", kernel)]);
    let tune =
        |flags: &str| sandbox.okl(&format!("tune -m Serial --json {flags} copy.okl n=1e6 from=zeros:1e6 to=zeros:1e6"));
    tune("-D element=real --vary real=float,double")
        .fails(1, "the kernel takes `const float *from` with real=float, but `const double *from` with real=double");
    tune("-D element=Pair --vary real=float,double").fails(1, "with real=double");

    // These hold the same numbers, so the arrays are made long enough for the wider one.
    let report = tune("-D real=float --vary element=float,float4 --ignore to").json();
    assert_eq!(statuses(&report), json!([[null, "timed"], [null, "timed"]]));
}

/// One lane in each group leaves few schedules to try, which a CPU's driver is slow to build.
const ROWS: &str = "@kernel void rows(int n, float *x) { for (int i = 0; i < n; ++i; @outer) x[i] = 2 * x[i] + 1; }";

/// The first GPU, or else the CPU's OpenCL.
fn device_with_schedules() -> &'static str {
    if Outcome::of(okl().arg("modes")).success().contains("CUDA") {
        return "-m CUDA";
    }
    skip_unless_it_compiles("OpenCL", &["-m", "OpenCL"]);
    "-m OpenCL"
}

fn stored_schedules(sandbox: &Sandbox) -> Vec<PathBuf> {
    let folders = fs::read_dir(sandbox.path("cache/okl/tuning")).into_iter().flatten();
    folders.flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap()).map(|file| file.unwrap().path()).collect()
}

#[test]
fn schedules_are_searched_and_later_builds_use_the_winner() {
    let sandbox = Sandbox::with(&[("rows.okl", ROWS)]);
    let call = format!("{} rows.okl n=20001 x=iota:20001", device_with_schedules());
    let report = sandbox.okl(&format!("tune --json {call}")).json();
    let trials = report["schedules"].as_array().unwrap();
    assert!(trials.len() > 4 && trials.iter().all(|trial| trial["status"] == "timed"), "{report}");

    // Which one wins is up to the clock, so another is put in its place.
    let [path] = &stored_schedules(&sandbox)[..] else { panic!("one kernel was tuned") };
    let mut record: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    assert_eq!(record["schedules"][0], report["winner"]);
    record["schedules"][0] = "groups=3 pack=7".into();
    fs::write(path, record.to_string()).unwrap();
    let schedule = |flags: &str| {
        sandbox.okl(&format!("bench --json --runs 1 {flags} {call}")).json()["blocks"][0]["schedule"].clone()
    };
    assert_eq!(schedule(""), "groups=3 pack=7");
    assert_eq!(schedule("-k \"{okl/schedule: 'plain'}\""), "plain");

    // A running program finds nothing left to tune, until the results have been cleared.
    let run_tuning =
        || Outcome::of(sandbox.command(&format!("bench --runs 300 {call}")).env("OKL_TUNE", "1")).success();
    run_tuning();
    assert_eq!(fs::read_to_string(path).unwrap(), record.to_string());
    sandbox.okl("clear --tuning --yes").success();
    assert!(stored_schedules(&sandbox).is_empty());
    run_tuning();
    assert!(fs::read_to_string(path).unwrap().contains("\"is_finished\":true"));
}

#[test]
fn the_cpu_has_no_schedules() {
    let sandbox = Sandbox::with(&[("rows.okl", ROWS)]);
    sandbox.okl("tune -m Serial rows.okl n=1 x=[1]").fails(1, "give --vary");
    sandbox.okl("tune -m Serial --where 1 rows.okl n=1 x=[1]").fails(2, "--vary");
}
