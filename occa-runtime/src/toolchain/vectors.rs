//! How wide the vectors are that a build for the CPU may use. A wrong answer costs speed, and never changes a result.

use super::NATIVE;
use super::processor::processor;

/// The flag with which a user chooses the size.
const CHOICE: &str = "-DOKL_VECTOR_BYTES=";

/// The starts of the names of x86 processors that have AVX-512.
const WITH_AVX512: &str = "x86-64-v4 skylake-avx512 cascadelake cooperlake cannonlake icelake tigerlake rocketlake \
                           sapphirerapids emeraldrapids graniterapids diamondrapids znver4 znver5 znver6";
/// The names of those that lack AVX2.
const WITHOUT_AVX2: &str = "x86-64 x86-64-v2 nocona core2 nehalem corei7 westmere sandybridge corei7-avx ivybridge \
                            core-avx-i atom bonnell silvermont goldmont goldmont-plus tremont k8 opteron barcelona \
                            amdfam10 bdver1 bdver2 bdver3 btver1 btver2";

/// The size of a vector register in bytes, given the architecture of a build and the user's flags.
pub(crate) fn vector_bytes(architecture: &str, flags: &[String]) -> u64 {
    let last_value = |option: &str| flags.iter().rev().find_map(|flag| flag.strip_prefix(option));
    if let Some(chosen) = last_value(CHOICE) {
        return chosen.parse().unwrap_or(0);
    }
    if !cfg!(target_arch = "x86_64") {
        return 16;
    }
    let mut bytes = of_x86(last_value("-march=").unwrap_or(architecture));
    for flag in flags {
        bytes = match flag.as_str() {
            "-mavx2" => bytes.max(32),
            "-mavx512dq" => 64,
            "-mno-avx512f" | "-mno-avx512dq" | "-mprefer-vector-width=256" => bytes.min(32),
            "-mno-avx" | "-mno-avx2" | "-mprefer-vector-width=128" => 16,
            _ => bytes,
        };
    }
    bytes
}

fn of_x86(name: &str) -> u64 {
    let (has_avx512, has_avx2) = if name == NATIVE {
        (processor().has("avx512dq"), processor().has("avx2"))
    } else {
        let has_avx512 = WITH_AVX512.split_whitespace().any(|start| name.starts_with(start));
        (has_avx512, !WITHOUT_AVX2.split_whitespace().any(|known| name == known))
    };
    match (has_avx512, has_avx2) {
        (true, _) => 64,
        (false, true) => 32,
        (false, false) => 16,
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::vector_bytes;

    #[test]
    fn flags_override_the_architecture() {
        let bytes =
            |architecture, flags: &str| vector_bytes(architecture, &Vec::from_iter(flags.split(' ').map(Into::into)));
        assert_eq!(bytes("x86-64-v2", "-O3"), 16);
        assert_eq!(bytes("znver3", "-O3"), 32);
        assert_eq!(bytes("x86-64", "-march=icelake-server"), 64);
        assert_eq!(bytes("znver4", "-mprefer-vector-width=256"), 32);
        assert_eq!(bytes("znver4", "-DOKL_VECTOR_BYTES=0"), 0);
    }
}
