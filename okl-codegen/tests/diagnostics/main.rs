//! Each message about a file that parses, as a user sees it.

mod language;
mod limits;
mod okl;
mod recovery;

use okl_codegen::{Input, NoFiles, Request, Target, translate};

/// The warnings of a translation, or else its refusal.
fn outcome(text: &str, target: Target) -> Result<String, String> {
    let translation = translate(&Request::new(Input::new("k.okl", text), target), &NoFiles);
    let warnings = translation.map_err(|refusal| refusal.to_string())?.warnings;
    Ok(warnings.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n\n"))
}

/// Compares the messages for `text` with the snapshot `name`.
#[track_caller]
fn check(name: &str, target: Target, text: &str) {
    let (Ok(messages) | Err(messages)) = outcome(text, target);
    insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, messages);
    });
}

#[test]
fn an_error_in_one_kernel_spares_the_others() {
    let text = "int broken() { return missing; }
        @kernel void bad(int *a) { for (int i = 0; i < 4; ++i; @tile(2, @outer, @inner)) a[i] = broken(); }
        @kernel void good(int *a) { for (int i = 0; i < 4; ++i; @tile(2, @outer, @inner)) a[i] = i; }";
    let builds = |kernel: Option<&str>| {
        let mut request = Request::new(Input::new("k.okl", text), Target::SERIAL);
        request.kernel = kernel.map(String::from);
        translate(&request, &NoFiles).is_ok()
    };
    assert_eq!([Some("good"), Some("bad"), None].map(builds), [true, false, false]);
}

#[test]
fn only_what_tunes_a_back_end_reaches_it() {
    let text = "@kernel __attribute__((amdgpu_waves_per_eu(1, 1 + 1), optimize(\"fast-math\"))) void k(int *a) {
        for (int i = 0; i < 4; ++i; @tile(2, @outer, @inner)) {
            #pragma clang section text = \".init\"
            #pragma STDC FP_CONTRACT OFF
            a[i] = i;
        }
    }";
    let source = |target| translate(&Request::new(Input::new("k.okl", text), target), &NoFiles).unwrap().source;
    assert!(source(Target::HIP).contains("__attribute__((amdgpu_waves_per_eu(1, 2))) k_"));
    for source in [Target::SERIAL, Target::CUDA, Target::OPENCL, Target::SYCL].map(source) {
        assert!(source.contains("FP_CONTRACT"));
        assert!(!source.contains("amdgpu") && !source.contains("fast-math") && !source.contains(".init"), "{source}");
    }
}
