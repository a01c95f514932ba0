//! The vectoriser changes no result. Each test builds kernels with and without it, for each size of vector.

#[macro_use]
extern crate okl_testing;

use std::sync::Mutex;

use occa_runtime::{Device, Job, Mode, Module, Options, Source, translate};

const KERNELS: &str = include_str!("kernels.okl");
/// Neither is a multiple of any vector's lanes.
const SIZES: [usize; 2] = [67, 1301];

/// What the library has warned of. A compiler that refuses vector code gets scalar code, with only a warning.
static WARNINGS: Warnings = Warnings(Mutex::new(Vec::new()));

struct Warnings(Mutex<Vec<String>>);

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

fn main() -> std::process::ExitCode {
    log::set_logger(&WARNINGS).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    okl_testing::main()
}

/// Vectorises whatever can be, however little that pays. Zero bytes vectorises nothing.
fn options(vector_bytes: u32) -> Options {
    // Where a multiplication is fused with an addition is up to the compiler.
    let usual = std::env::var("OCCA_CXXFLAGS").unwrap_or_default();
    let flags = format!("{usual} -ffp-contract=off -DOKL_VECTOR_BYTES={vector_bytes}");
    let options: Options = format!("{{compiler_flags: '{flags}'}}").parse().unwrap();
    options.disable_pass("vector-costs").cache(None)
}

/// `OKL_TEST_VECTOR_BYTES` chooses one size.
fn vector_sizes() -> Vec<u32> {
    std::env::var("OKL_TEST_VECTOR_BYTES").map_or(vec![16, 32, 64], |bytes| vec![bytes.parse().unwrap()])
}

fn build(device: &Device, text: &str, options: &Options) -> Module {
    let module =
        device.build_module(Source::text("kernels.okl", text), options).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(*WARNINGS.0.lock().unwrap(), Vec::<String>::new());
    module
}

fn results(device: &Device, module: &Module, name: &str, n: usize) -> (Vec<f64>, Vec<i32>) {
    let mut random = fastrand::Rng::with_seed(n as u64);
    let x = device.upload(&Vec::from_iter((0..n).map(|_| random.f64()))).unwrap();
    let ids = device.upload(&Vec::from_iter((0..n).map(|_| random.i32(0..n as i32)))).unwrap();
    let y = device.upload(&vec![0.25; 4 * n]).unwrap();
    let k = device.upload(&vec![3; 4 * n]).unwrap();
    // SAFETY: the kernels keep within arrays of these sizes.
    unsafe { module.kernel(name).unwrap().launch((n as i32, &x, &ids, &y, &k)) }.unwrap();
    (y.to_vec().unwrap(), k.to_vec().unwrap())
}

#[test]
fn every_loop_of_the_kernels_is_vectorised() {
    let translation = translate(&Job::new(Source::text("kernels.okl", KERNELS), &options(32)), Mode::Serial).unwrap();
    let scalar: Vec<_> = translation.vectorization().iter().filter(|line| !line.contains(": vectorised")).collect();
    assert!(!translation.vectorization().is_empty() && scalar.is_empty(), "{scalar:#?}");
}

#[test]
fn results_keep_their_bits() {
    let device = okl_testing::open(Mode::Serial);
    let names: Vec<_> = KERNELS.lines().filter_map(|line| line.strip_prefix("KERNEL(")?.strip_suffix(") {")).collect();
    let scalar = build(&device, KERNELS, &options(0).optimize(false));
    for bytes in vector_sizes() {
        let vector = build(&device, KERNELS, &options(bytes));
        for (name, n) in names.iter().flat_map(|name| SIZES.map(|n| (name, n))) {
            let (y, k) = results(&device, &vector, name, n);
            let (expected_y, expected_k) = results(&device, &scalar, name, n);
            let wrong = (0..4 * n).find(|&at| y[at].to_bits() != expected_y[at].to_bits() || k[at] != expected_k[at]);
            if let Some(at) = wrong {
                let found = (y[at], k[at]);
                let expected = (expected_y[at], expected_k[at]);
                panic!("{name}, with {bytes} bytes and n = {n}, has {found:?} at {at}, not {expected:?}");
            }
        }
    }
}

#[test]
fn math_functions_are_within_4_ulp() {
    let calls = "acos(v) acosh(1+v) asin(v) asinh(v) atan(9*v) atan2(v,1-2*v) atanh(v) cbrt(v) cos(99*v) cosh(v) erf(v) \
                 erfc(3*v) exp(50*v) exp2(v) exp10(v) expm1(v) hypot(v,v+1) log(v) log10(v) log1p(v) log2(v) pow(v,9*v) \
                 sin(99*v) sinh(v) tan(v) tanh(v)";
    let calls: Vec<_> = calls.split_whitespace().collect();
    let cases: String = calls.iter().enumerate().map(|(at, call)| format!("case {at}: return {call};")).collect();
    let text = format!(
        "template <class T> T call(int which, T v) {{ switch (which) {{ {cases} }} return 0; }}
         @kernel void math(int n, const double *x, const int *ids, double *y, int *k) {{
           for (int i = 0; i < n; ++i; @tile(64, @outer, @inner)) y[i] = call<double>(i % {count}, x[i]);
           for (int i = 0; i < n; ++i; @tile(64, @outer, @inner)) y[n + i] = call<float>(i % {count}, ids[i] / (float)n);
         }}",
        count = calls.len()
    );
    let device = okl_testing::open(Mode::Serial);
    let n = SIZES[1];
    let (expected, _) = results(&device, &build(&device, &text, &options(0).optimize(false)), "math", n);
    for bytes in vector_sizes() {
        let (found, _) = results(&device, &build(&device, &text, &options(bytes)), "math", n);
        for at in 0..2 * n {
            let ulp = if at < n { f64::EPSILON } else { f32::EPSILON.into() };
            let is_close =
                found[at] == expected[at] || (found[at] - expected[at]).abs() <= 4.0 * ulp * expected[at].abs();
            assert!(is_close, "{} is {}, not {}", calls[at % n % calls.len()], found[at], expected[at]);
        }
    }
}

#[test]
fn the_report_names_the_line_that_prevents_it() {
    let text = "@kernel void k(int n, const int *starts, const int *ids, const float *x, float *y) {
      for (int i = 0; i < n; ++i; @tile(64, @outer, @inner)) y[i] = x[i];
      for (int i = 0; i < n; ++i; @tile(64, @outer, @inner)) {
        if (x[i] < 0)
          printf(\"%d\", i);
      }
      for (int i = 0; i < n; ++i; @tile(64, @outer, @inner))
        y[ids[i]] += x[i];
    }";
    let options = "{compiler_flags: '-DOKL_VECTOR_BYTES=32'}".parse().unwrap();
    let translation = translate(&Job::new(Source::text("k.okl", text), &options), Mode::OpenMp).unwrap();
    let expected = [
        "k.okl:2: vectorised, 8 lanes at a time",
        "k.okl:3: not vectorised: k.okl:5 prints",
        "k.okl:7: not vectorised: vectors would be no faster, since k.okl:8 updates scattered places",
    ];
    assert_eq!(translation.vectorization(), expected);
}
