//! This machine's processor, and what compiled code needs of one.

use std::env::consts::ARCH;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::LazyLock;

/// Starts the list of features within compiled code.
const MARK: &str = "okl needs:";

pub(crate) struct Processor {
    pub name: String,
    /// Differs between processors for which `-march=native` differs.
    pub identity: String,
}

/// An instruction set that compilers use by themselves.
struct Feature {
    name: &'static str,
    /// The macro that a compiler defines when it may use it.
    predefined: &'static str,
    present: bool,
}

pub(crate) fn processor() -> &'static Processor {
    static PROCESSOR: LazyLock<Processor> = LazyLock::new(|| {
        let lines = File::open("/proc/cpuinfo").into_iter().flat_map(|file| BufReader::new(file).lines());
        let first_core: Vec<_> = lines.map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let field = |name: &str| {
            let fields = first_core.iter().filter_map(|line| line.split_once(':'));
            fields.into_iter().find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
        };
        let mut identity = vec![ARCH];
        identity
            .extend(["vendor_id", "cpu family", "model", "flags", "CPU part", "Features"].map(field).iter().flatten());
        identity.extend(features().iter().filter(|feature| feature.present).map(|feature| feature.name));
        Processor { name: field("model name").unwrap_or(ARCH).into(), identity: identity.join(" ") }
    });
    &PROCESSOR
}

fn features() -> Vec<Feature> {
    #[allow(unused_macros, reason = "not every processor has a table")]
    macro_rules! table {
        ($detected:ident: $($name:tt $predefined:ident),*) => {
            return vec![$(Feature {
                name: $name,
                predefined: stringify!($predefined),
                present: std::arch::$detected!($name),
            }),*]
        };
    }
    #[cfg(target_arch = "x86_64")]
    table!(is_x86_feature_detected:
        "sse3" __SSE3__, "ssse3" __SSSE3__, "sse4.1" __SSE4_1__, "sse4.2" __SSE4_2__, "popcnt" __POPCNT__,
        "avx" __AVX__, "avx2" __AVX2__, "fma" __FMA__, "f16c" __F16C__, "bmi1" __BMI__, "bmi2" __BMI2__,
        "lzcnt" __LZCNT__, "movbe" __MOVBE__, "avx512f" __AVX512F__, "avx512vl" __AVX512VL__, "avx512bw" __AVX512BW__,
        "avx512dq" __AVX512DQ__, "avx512cd" __AVX512CD__, "avx512vbmi" __AVX512VBMI__, "avx512vbmi2" __AVX512VBMI2__,
        "avx512vnni" __AVX512VNNI__, "avx512vpopcntdq" __AVX512VPOPCNTDQ__, "avx512fp16" __AVX512FP16__
    );
    #[cfg(target_arch = "aarch64")]
    table!(is_aarch64_feature_detected:
        "lse" __ARM_FEATURE_ATOMICS, "dotprod" __ARM_FEATURE_DOTPROD, "sve" __ARM_FEATURE_SVE, "sve2" __ARM_FEATURE_SVE2
    );
    #[allow(unreachable_code, reason = "not every processor has a table")]
    Vec::new()
}

/// Whether this process is denied an instruction set, as it is AVX-512 under valgrind, whatever the chip has.
pub(super) fn lacks(name: &str) -> bool {
    features().iter().any(|feature| feature.name == name && !feature.present)
}

/// C source that makes the compiler write down the features that it was allowed, whichever flags allowed them.
pub(super) fn feature_stamp() -> String {
    let line = |feature: &Feature| format!("#ifdef {}\n\" {}\"\n#endif\n", feature.predefined, feature.name);
    let lines: String = features().iter().map(line).collect();
    format!("\n\n__attribute__((used)) static const char okl_features_[] = \"{MARK} {ARCH}\"\n{lines};\n")
}

/// What [`feature_stamp`] left in `code`.
pub(super) fn stamped_features(code: &[u8]) -> Vec<String> {
    let start = code.windows(MARK.len()).position(|window| window == MARK.as_bytes());
    let stamp = start.and_then(|start| code[start + MARK.len()..].split(|&byte| byte == 0).next());
    String::from_utf8_lossy(stamp.unwrap_or_default()).split_whitespace().map(Into::into).collect()
}

/// Why this processor cannot run code that needs `needed`.
pub(crate) fn missing_features(needed: &[String]) -> Option<String> {
    let features = features();
    let has = |name: &str| name == ARCH || features.iter().any(|feature| feature.name == name && feature.present);
    let missing: Vec<_> = needed.iter().map(String::as_str).filter(|name| !has(name)).collect();
    (!missing.is_empty()).then(|| format!("it needs a processor with {}, which this one lacks", missing.join(", ")))
}
