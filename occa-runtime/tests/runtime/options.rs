//! OCCA's property strings and environment variables.

use std::fs;

use occa_runtime::{Device, Job, Mode, Options, Source, translate};

use crate::support::{Outcome, assert_fails, assert_passed, is_child, logged, stored, storing, this_test};

/// What `expression` comes to on a device with those properties.
fn value_of(expression: &str, device: &str, options: &Options) -> occa_runtime::Result<i32> {
    stored(&Device::open(device)?.build_kernel(Source::text("store.okl", storing(expression)), "store", options)?)
}

#[test]
fn relaxed_json_has_many_spellings() -> Outcome {
    let expected = Options::new().define("N", "1.0f").define("OP(a,b)", "a + \"b\"").native(true).include("a b.h");
    for text in [
        r#"{"defines": {"N": "1.0f", "OP(a,b)": "a + \"b\""}, "okl": {"enabled": false}, "includes": ["a b.h"]}"#,
        "{defines: {N: 1.0f, OP(a,b): 'a + \"b\"',}, okl/enabled: 0, includes: 'a\\u0020b.h', mine: {x: [[1]]}}",
        "defines/N: 1.0f, // no braces\n'defines/OP(a,b)': 'a + \"b\"', okl/enabled: false, includes: ['a b.h',]",
    ] {
        assert_eq!(Options::parse(text)?, expected, "{text}");
    }
    assert_eq!(Options::parse("")?, Options::parse(" {} ")?);
    Ok(())
}

#[test]
fn bad_properties_say_what_is_wrong() {
    assert_fails(Options::parse("{a: 1 b: 2}"), "at character 7: expected `,` or `}`, but found `b: 2}`");
    assert_fails(Options::parse("{a: 'é"), "expected a closing ', but found the end");
    assert_fails(Options::parse("{a: 1} x"), "expected the end");
    assert_fails(Options::parse("{a"), "expected `:`");
    assert_fails(Options::parse("{"), "expected a key");
    assert_fails(Options::parse(&format!("a: {}", "[".repeat(100_000))), "levels of nesting");
    assert_fails(Options::parse("{defines: ['N']}"), "the property `defines` must be an object");
    assert_fails(Options::parse("{okl/enabled: 'perhaps'}"), "`okl/enabled` must be true or false");
    assert_fails(Device::open("{device_id: 0}"), "need a mode");
    assert_fails(Device::open("{mode: 'Serial', device_id: -1}"), "`device_id` must be a number");
    assert_fails(Device::open("Metal"), "there is no mode `Metal`; the modes are Serial, OpenMP");
    assert_fails(value_of("1", "Serial", &Options::new().compiler_flags("'-O2")), "a quote is not closed");
    assert_fails(value_of("1", "Serial", &Options::new().compiler("no-such-c++")), "`no-such-c++` was not found");
}

#[test]
fn only_a_near_miss_is_called_a_typo() {
    let warnings = |text| logged(|| Options::parse(text).unwrap()).1;
    assert_eq!(warnings("{define: {N: 1}}"), "WARN: ignoring the unknown property `define`; did you mean `defines`?\n");
    assert!(warnings("{okl: {add_barrier: false}}").contains("did you mean `okl/add_barriers`?"));
    assert!(warnings("{modes: {OpenMPP: {verbose: true}}}").contains("did you mean `OpenMP`?"));
    assert_eq!(warnings("{mode: 'CUDA', flags: [], header: [], modes: {Metal: {x: 1}}, okl/validate: true}"), "");
}

#[test]
fn later_and_narrower_settings_win() -> Outcome {
    let device = "{modes: {Serial: {kernel: {defines: {B: 2}}}}, mode: 'serial',
                   kernel: {defines: {A: 1, B: 9, C: 9, D: 9}, modes: {OpenMP: {defines: {A: 9}}}}}";
    let options = Options::parse("{modes: {Serial: {defines/C: 3}, CUDA: {defines/D: 9}}, defines/C: 9}")?;
    assert_eq!(
        value_of("A * 1000 + B * 100 + C * 10 + D", device, &options.merge(&Options::new().define("D", 4)))?,
        1234
    );
    Ok(())
}

#[test]
fn defines_come_before_includes_and_then_headers() -> Outcome {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("b.h"), "#if A == 1\n#define B 2\n#endif")?;
    let options = Options::new().header("#if B == 2\n#define C 3\n#endif").include("b.h").define("A", 1);
    assert_eq!(value_of("C + D", "Serial", &options.include_path(folder.path()).compiler_flags("-O1 -DD=4"))?, 7);
    Ok(())
}

#[test]
fn a_macro_among_the_flags_is_expanded_once() -> Outcome {
    let options = Options::new().header("#undef out").compiler_flags("-Dout=( -D arguments=7");
    assert_eq!(value_of("arguments", "Serial", &options)?, 7);
    Ok(())
}

#[test]
fn a_translation_lists_the_files_that_it_read() -> Outcome {
    let folder = tempfile::tempdir()?;
    let main = folder.path().join("main.okl");
    let header = folder.path().join("value.h");
    fs::write(&main, format!("#include \"value.h\"\n#warning careful\n{}", storing("VALUE")))?;
    fs::write(&header, "#define VALUE 4321")?;
    let translation = translate(&Job::new(&main, &Options::new()), Mode::OpenCl)?;
    assert_eq!(translation.files(), [main.clone(), header.clone()]);
    assert!(translation.source().contains("4321") && translation.launch_plan().contains("store"));
    assert!(matches!(translation.warnings(), [warning] if warning.contains("careful")));

    let embedded = Source::text(&main, fs::read(&main)?).with_file(&header, "#define VALUE 8765");
    assert!(translate(&Job::new(embedded, &Options::new()), Mode::OpenCl)?.source().contains("8765"));
    assert_fails(
        translate(&Job::new(folder.path().join("absent.okl"), &Options::new()), Mode::Serial),
        "absent.okl: No such file",
    );
    Ok(())
}

#[test]
fn occas_variables_are_honoured() -> Outcome {
    if is_child() {
        let options = Options::new().compiler("overridden-by-the-variable");
        let (kernel, log) = logged(|| Device::open(Mode::Serial)?.build_kernel("found.okl", "store", &options));
        assert_eq!(stored(&kernel?)?, 42);
        assert!(log.contains("INFO: running") && log.contains("-O1") && log.contains("INFO: built"), "{log}");
        return Ok(());
    }
    let [kernels, headers, cache] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    fs::write(kernels.path().join("found.okl"), format!("#include \"forty.h\"\n{}", storing("FORTY + TWO")))?;
    fs::write(headers.path().join("forty.h"), "#define FORTY 40")?;
    let mut child = this_test();
    child.envs(
        [("OCCA_KERNEL_PATH", &kernels), ("OCCA_INCLUDE_PATH", &headers), ("OCCA_CACHE_DIR", &cache)]
            .map(|(name, folder)| (name, folder.path())),
    );
    child.envs([
        ("OCCA_CXX", "c++"),
        ("OCCA_CXXFLAGS", "-O1 -DTWO=2"),
        ("CXXFLAGS", "--nonsense"),
        ("OCCA_VERBOSE", "1"),
    ]);
    assert_passed(child.output()?)?;
    assert_eq!(occa_runtime::Cache::inside(&cache).usage()?.entries, 1);
    Ok(())
}

#[test]
fn occas_variables_for_c_are_honoured() -> Outcome {
    if is_child() {
        let source = Source::text("plain.c", "#include <occa.hpp>\nvoid store(int *class) { *class = A + B + C + D; }");
        let options = Options::parse("{okl/enabled: false, kernel/include_occa: true, compiler: 'overridden'}")?;
        assert_eq!(stored(&Device::open(Mode::Serial)?.build_kernel(source, "store", &options.cache(None))?)?, 4321);
        return Ok(());
    }
    let prefix = tempfile::tempdir()?;
    fs::create_dir(prefix.path().join("include"))?;
    fs::write(prefix.path().join("include/occa.hpp"), "#define D 4000")?;
    let mut child = this_test();
    child.env("OCCA_INSTALL_DIR", prefix.path()).envs([
        ("OCCA_COMPILER_LANGUAGE", "C"),
        ("OCCA_CC", "c++ -DA=1"),
        ("OCCA_CFLAGS", "-DB=20"),
        ("OCCA_COMPILER_SHARED_FLAGS", "-fPIC -shared -DC=300"),
        ("OCCA_CXXFLAGS", "--nonsense"),
    ]);
    assert_passed(child.output()?)
}

#[test]
fn shared_flags_reach_the_compiler() -> Outcome {
    let source = Source::text("store.cpp", "extern \"C\" void store(int *out) { *out = V; }");
    let options = Options::parse("{okl/enabled: false, compiler_shared_flags: '-fPIC -shared -DV=9'}")?;
    assert_eq!(stored(&Device::open(Mode::Serial)?.build_kernel(source, "store", &options)?)?, 9);
    Ok(())
}

#[test]
fn the_environment_chooses_the_version_of_opencl_c() -> Outcome {
    let device = okl_testing::open(Mode::OpenCl);
    if is_child() {
        let source = Source::text("store.cl", "kernel void store(global int *out) { *out = __OPENCL_C_VERSION__; }");
        let options = Options::new().native(true).compiler_flags("-cl-std=CL1.2");
        assert_eq!(stored(&device.build_kernel(source, "store", &options)?.with_size([1; 3], [1; 3])?)?, 110);
        return Ok(());
    }
    assert_passed(this_test().env("OCCA_OPENCL_C_VERSION", "1.1").output()?)
}

#[test]
fn the_last_flag_on_contraction_counts() -> Outcome {
    let text = "@kernel void k(float *x) { for (int i = 0; i < 9; ++i; @tile(9, @outer, @inner)) x[i] += x[i] * 3; }";
    for (flags, is_fused) in [("-fmad=false --fmad=true", true), ("--fmad=true -fmad false", false), ("", true)] {
        let job = Job::new(Source::text("k.okl", text), &Options::new().compiler_flags(flags));
        assert_eq!(translate(&job, Mode::Cuda)?.source().contains("fma"), is_fused, "{flags}");
    }
    Ok(())
}

#[test]
fn translation_is_for_the_gpu_that_is_named() -> Outcome {
    let waits_on_device = |properties| -> occa_runtime::Result<bool> {
        let job = Job::new(Source::text("store.okl", storing("1")), &Options::parse(properties)?);
        Ok(translate(&job, Mode::Cuda)?.source().contains("griddepcontrol"))
    };
    assert!(waits_on_device("{arch: 'sm_90'}")? && waits_on_device("{arch/major: 9}")?);
    assert!(!waits_on_device("{arch: 'sm_80'}")? && !waits_on_device("{}")?);
    Ok(())
}

#[test]
fn a_property_with_no_effect_is_named_once() -> Outcome {
    let build = || value_of("1", "Serial", &Options::parse("{functions: {f: '0123'}, arch: 'gfx90a'}")?);
    let (built, log) = logged(build);
    built?;
    assert!(log.contains("`functions` has no effect") && log.contains("`arch` has no effect"), "{log}");
    assert!(!logged(build).1.contains("WARN"));
    Ok(())
}

#[test]
fn an_applications_own_flags_do_not_break_generated_code() -> Outcome {
    let flags = "-O3 -g -std=c++11 -Wall -Wextra -Werror -Werror=pedantic -fvisibility=hidden -fPIE";
    assert_eq!(value_of("(int)exp(0.0 * out[0])", "OpenMP", &Options::new().compiler_flags(flags))?, 1);
    Ok(())
}

#[test]
fn opencl_takes_the_flags_of_real_applications() -> Outcome {
    let _turn = crate::support::take_turn(Mode::OpenCl);
    let device = okl_testing::open(Mode::OpenCl).info().properties();
    let flags = "-cl-std=CL2.0 -cl-strict-aliasing -cl-mad-enable -cl-no-signed-zeros -cl-unsafe-math-optimizations \
                 -cl-fast-relaxed-math";
    assert_eq!(value_of("7", &device, &Options::new().compiler_flags(flags))?, 7);
    Ok(())
}
