//! A kernel may use all that its device has, and is refused with both sizes beyond that.

use std::thread;

use occa_runtime::{Arg, Binary, Compiler, Device, Error, Job, Kernel, Mode, Options, Result, Source};

use crate::ahead_of_time::gpu_compiler;
use crate::support::{Outcome, assert_fails, assert_passed, is_child, storing, this_test};

on_every_back_end!(
    all_shared_memory_can_be_used,
    a_large_private_array_runs_or_is_refused,
    a_kernel_takes_many_arguments
);

fn mirror(shared_bytes: u64) -> Job {
    Job::new(Source::text("limits.okl", include_str!("limits.okl")), &Options::new().define("BYTES", shared_bytes))
}

fn build(device: &Device, text: &str) -> Result<Kernel> {
    device.build_kernel(Source::text("limits.okl", text), "store", &Options::new())
}

fn all_shared_memory_can_be_used(device: &Device) -> Outcome {
    let most = device.info().max_shared_bytes.min(1 << 20);
    // The drivers of OpenCL and SYCL keep a little for themselves.
    let bytes = if matches!(device.mode(), Mode::OpenCl | Mode::Sycl) { most - 1024 } else { most };
    let exported = device.compiler().compile(&mirror(bytes))?.to_bytes();
    let kernel = device.load(&unsafe { Binary::from_bytes(&exported) }?)?.kernel("mirror")?;
    assert!(kernel.resources()[0].shared_bytes >= Some(bytes - 128));

    let out = device.zeros::<i64>(4)?;
    let last = (bytes as i64 - 128) / 8 - 1;
    unsafe { kernel.launch((&out,)) }?;
    assert_eq!(out.to_vec()?, [last, 68, last + 2, 68]);
    out.fill(0)?;
    unsafe { device.record(|| kernel.launch((&out,)))?.replay() }?;
    assert_eq!(out.to_vec()?, [last, 68, last + 2, 68]);
    Ok(())
}

#[test]
fn nvrtc_builds_up_to_the_limits_of_each_architecture() -> Outcome {
    gpu_compiler(Mode::Cuda);
    for (architecture, limit) in [("sm_80", 163 << 10), ("sm_86", 99 << 10), ("sm_90a", 227 << 10)] {
        let compiler = Compiler::new(Mode::Cuda, architecture)?;
        compiler.compile(&mirror(limit))?;
        let expected = format!("at line 5, in bytes, is {}, but the limit is {limit}", limit + 16);
        assert_fails(compiler.compile(&mirror(limit + 16)), &expected);
    }
    let compile = |text: String| {
        Compiler::new(Mode::Cuda, "sm_90")?.compile(&Job::new(Source::text("limits.okl", text), &Options::new()))
    };
    let large_argument = storing("s.a[out[0]]").replace("int *out", "int *out, S s");
    assert_fails(compile(format!("struct S {{ int a[9000]; }}; {large_argument}")), "is 36008, but the limit is 32764");
    let large_array = storing("a[out[0]]; }").replace("out[i] =", "{ int a[200000] = {1}; out[i] =");
    assert_fails(compile(large_array), "is 800000, but the limit is 524288");
    Ok(())
}

fn a_large_private_array_runs_or_is_refused(device: &Device) -> Outcome {
    let text = "@kernel void store(int lanes, const int *at, double *y) {
      for (int b = 0; b < 1; ++b; @outer) for (int i = 0; i < lanes; ++i; @inner) {
        double m[1600];
        for (int k = 0; k < 1600; ++k) m[k] = k + i;
        y[i] = m[at[i]];
      }
    }";
    let kernel = build(device, text)?;
    let at = device.upload(&(0..1024).collect::<Vec<i32>>())?;
    let y = device.zeros::<f64>(1024)?;
    for lanes in [64, 256, 512, 1024] {
        match unsafe { kernel.launch((lanes, &at, &y)) } {
            Ok(()) => assert_eq!(y.to_vec()?[lanes - 1], 2.0 * (lanes - 1) as f64),
            Err(Error::Limit { wanted, limit, .. }) => {
                assert!(lanes > 64 && wanted > limit && matches!(device.mode(), Mode::OpenCl | Mode::Sycl))
            }
            Err(other) => return Err(other.into()),
        }
    }
    Ok(())
}

#[test]
fn large_variables_need_no_large_stack() -> Outcome {
    if !is_child() {
        return assert_passed(this_test().env("OMP_STACKSIZE", "256K").env("OMP_NUM_THREADS", "2").output()?);
    }
    let text = "struct Table { int first; long rest[100000]; };
    long sum(int depth, int at) {
      Table table = {depth, {1, 2}};
      table.rest[at] += 10;
      return table.first + table.rest[1] + table.rest[99999] + (depth > 0 ? sum(depth - 1, at) : 0);
    }
    @kernel void store(const int *at, long *y) {
      for (int b = 0; b < 4; ++b; @outer) {
        @shared int shared[100000];
        @exclusive int exclusive[50000];
        for (int t = 0; t < 2; ++t; @inner) {
          shared[at[0] - t] = b;
          exclusive[at[0] / 2] = t;
        }
        for (int t = 0; t < 2; ++t; @inner) {
          double local[2000000];
          for (int k = 0; k < 2000000; ++k) local[k] = k;
          y[2 * b + t] = local[at[0]] + shared[99998 + t] + exclusive[49999] + sum(3, at[0]);
        }
      }
    }";
    let run = move |mode: Mode| -> Result<Vec<i64>> {
        let binary = Device::open(mode)?.compiler().compile(&Job::new(Source::text("k.okl", text), &Options::new()))?;
        let launch = move || {
            let device = Device::open(mode)?;
            let y = device.zeros::<i64>(8)?;
            unsafe { device.load(&binary)?.kernel("store")?.launch((&device.upload(&[99_999])?, &y)) }?;
            y.to_vec()
        };
        thread::Builder::new().stack_size(128 << 10).spawn(launch).unwrap().join().unwrap()
    };
    let expected: Vec<i64> = (0..8).map(|i| 99_999 + i / 2 + i % 2 + 54).collect();
    assert_eq!(run(Mode::Serial)?, expected);
    assert_eq!(run(Mode::OpenMp)?, expected);
    Ok(())
}

#[test]
fn what_the_cpu_has_no_room_for_is_refused() -> Outcome {
    let device = Device::open(Mode::Serial)?;
    let by_value = "struct S { char a[2000000]; }; int first(S s) { return s.a[0]; }";
    let text = format!("{by_value} {}", storing("first(*(S *)out)"));
    assert_fails(build(&device, &text), "bytes of a thread's stack, but the limit is 1048576");

    let text = storing("a[out[0]]; }").replace("out[i] =", "{ char a[1L << 45]; out[i] =");
    let launched = unsafe { build(&device, &text)?.launch((&device.zeros::<i32>(1)?,)) };
    assert_fails(launched, &format!("is {}, but the limit is {}", 1_u64 << 45, device.info().memory_bytes));
    Ok(())
}

fn a_kernel_takes_many_arguments(device: &Device) -> Outcome {
    const COUNT: i32 = 300;
    let parameters: String = (1..COUNT).map(|i| format!(", int a{i}")).collect();
    let weighted_sum: String = (1..COUNT).map(|i| format!(" + {i} * a{i}")).collect();
    let text = storing(&weighted_sum).replace("int *out", &format!("int *out{parameters}"));
    let out = device.zeros::<i32>(1)?;
    let mut arguments = vec![Arg::from(&out)];
    arguments.extend((1..COUNT).map(Arg::from));
    unsafe { build(device, &text)?.launch(&arguments) }?;
    assert_eq!(out.to_vec()?, [(1..COUNT).map(|i| i * i).sum::<i32>()]);
    Ok(())
}
