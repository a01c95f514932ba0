//! Compilers other than the usual one, each behind a script whose name gives nothing away.

use std::{env, fs};

use occa_runtime::{Device, Mode, Options, Source};

use crate::cache::Project;
use crate::support::{Outcome, assert_passed, is_child, storing, this_test};

/// Makes `c++` act as a compiler that defines `macro_name`, refuses `refused`, and takes other vendors' flags.
fn impersonate(project: &Project, macro_name: &str, refused: &str) -> Outcome {
    let hook = format!(
        r#"for flag; do
             shift
             case $flag in
               {refused}) echo "unknown switch $flag" >&2; exit 1;;
               -fp-model=precise | -Kieee) set -- "$@" -DPRECISE=1;;
               -static-intel) ;;
               *) set -- "$@" "$flag";;
             esac
           done
           set -- -D{macro_name} "$@""#
    );
    Ok(project.write("hook", &hook)?)
}

/// Stores 1 if the compiler was told to keep floating point in order, plus `EXTRA`.
const PRECISION: &str = "#ifndef PRECISE\n#define PRECISE 0\n#endif
    extern \"C\" void store(int *out) { *out = PRECISE + EXTRA; }";

fn variant(extra: i32) -> Options {
    Options::new().native(true).define("EXTRA", extra)
}

#[test]
fn a_wrapped_compiler_is_identified_once() -> Outcome {
    if is_child() {
        let project = Project::at(env::var("PROJECT")?.into());
        let before = project.compiles();
        project.check(&variant(10), 11, before);
        project.check(&variant(20), 21, before + 1);
        return Ok(());
    }
    let project = Project::new(PRECISION)?;
    impersonate(&project, "__INTEL_LLVM_COMPILER", "-none")?;
    assert_eq!(project.run(&variant(10))?, 11);
    assert_passed(this_test().env("PROJECT", &project.root).output()?)
}

#[test]
fn a_wrapper_that_changes_its_compiler_is_noticed() -> Outcome {
    let project = Project::new(PRECISION)?;
    project.check(&variant(10), 10, 1);
    impersonate(&project, "__NVCOMPILER", "-fno-math-errno | -fopenmp-simd")?;
    assert_eq!(project.run(&variant(20))?, 21);
    fs::remove_file(project.root.join("hook"))?;
    assert_eq!(project.run(&variant(30))?, 30);
    Ok(())
}

#[test]
fn an_environment_script_runs_before_the_compiler() -> Outcome {
    let project = Project::new(&storing("7"))?;
    project.write("hook", "test \"$PREPARED\" = 0 || exit 1")?;
    project.write("setvars.sh", "export PREPARED=$#")?;
    let script = shlex::try_quote(project.root.join("setvars.sh").to_str().unwrap())?.into_owned();
    let properties = format!("{{compiler_env_script: {:?}}}", format!("source {script}"));
    project.check(&Options::parse(&properties)?, 7, 1);
    project.check(&Options::parse(&properties)?, 7, 1);
    Ok(())
}

const KERNELS: &str = "
    @kernel void math(int n, float tiny, const double *x, double *y, double *sum) {
      for (int group = 0; group < n; group += 16; @outer) {
        @shared double tile[16];
        for (int i = 0; i < 16; ++i; @inner) tile[i] = exp(x[group + i]);
        for (int i = 0; i < 16; ++i; @inner) {
          y[group + i] = tile[15 - i] + ((tiny + 1) - 1) * 1e8f;
          @atomic *sum += x[group + i];
        }
      }
    }";

/// Builds and runs on both CPU modes, with the compiler whose path is in `variable`.
fn works_behind_a_wrapper(name: &str, variable: &str) -> Outcome {
    let Ok(compiler) = env::var(variable) else { okl_testing::skip(name, format!("{variable} is not set")) };
    if !is_child() {
        // Each compiler brings its own OpenMP runtime, and a process may hold only one.
        return assert_passed(this_test().env_remove("OCCA_CXX").output()?);
    }
    let project = Project::new("")?;
    project.write("CC", &format!("exec {} \"$@\"", shlex::try_quote(&compiler)?))?;
    let command = format!("sh {}", shlex::try_quote(project.root.join("CC").to_str().unwrap())?);
    let options = Options::new().cache(project.cache()).compiler(command);

    for mode in [Mode::Serial, Mode::OpenMp] {
        let device = Device::open(mode)?;
        let kernel = device.build_kernel(Source::text("math.okl", KERNELS), "math", &options)?;
        let input: Vec<f64> = (0..1 << 16).map(|i| f64::from(i % 16)).collect();
        let x = device.upload(&input)?;
        let y = device.zeros::<f64>(input.len())?;
        let sum = device.zeros::<f64>(1)?;
        unsafe { kernel.launch((input.len(), 1e-8_f32, &x, &y, &sum)) }?;
        for (got, x) in y.to_vec()?.into_iter().zip(&input) {
            assert!((got / (15.0 - x).exp() - 1.0).abs() < 1e-14, "{mode}: {got} for {x}");
        }
        assert_eq!(sum.to_vec()?, [input.iter().sum::<f64>()]);
    }
    Ok(())
}

#[test]
fn clang_works() -> Outcome {
    works_behind_a_wrapper("clang", "OKL_TEST_CLANG")
}

#[test]
fn icpx_works() -> Outcome {
    works_behind_a_wrapper("icpx", "OKL_TEST_ICPX")
}

#[test]
fn an_old_gcc_and_glibc_work() -> Outcome {
    works_behind_a_wrapper("old-gcc", "OKL_TEST_OLD_GCC")
}

#[test]
fn sycl_rounds_correctly_and_takes_any_number_of_work_items() -> Outcome {
    let device = okl_testing::open(Mode::Sycl);
    let text = "
        @kernel void divide(int n, const float *x, float *quotient, float *root) {
          for (int i = 0; i < n; ++i; @tile(64, @outer, @inner)) {
            quotient[i] = x[i] / x[n - 1 - i];
            root[i] = sqrt(x[i]);
          }
        }
        @kernel void last(long n, long *out) {
          for (long i = 0; i < n; ++i; @tile(1024, @outer, @inner)) if (i == n - 1) *out = i;
        }";
    let module = device.build_module(Source::text("sycl.okl", text), &Options::new())?;

    let input: Vec<f32> = (1..=4096_u16).map(|i| f32::from(i) * 1.000_37).collect();
    let quotient = device.zeros::<f32>(input.len())?;
    let root = device.zeros::<f32>(input.len())?;
    unsafe { module.kernel("divide")?.launch((input.len(), &device.upload(&input)?, &quotient, &root)) }?;
    assert!(quotient.to_vec()?.into_iter().eq(input.iter().zip(input.iter().rev()).map(|(a, b)| a / b)));
    assert!(root.to_vec()?.into_iter().eq(input.iter().map(|x| x.sqrt())));

    let out = device.zeros::<i64>(1)?;
    unsafe { module.kernel("last")?.launch(((1_i64 << 31) + 5, &out)) }?;
    assert_eq!(out.to_vec()?, [(1 << 31) + 4]);
    Ok(())
}
