//! This machine's processor, and what compiled code needs of one.

use std::collections::HashMap;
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
    /// The flags that turn off what the chip has but this process is denied, as it is AVX-512 under valgrind.
    pub hidden_feature_flags: Vec<String>,
    features: Vec<Feature>,
}

/// An extension of the instruction set.
struct Feature {
    name: &'static str,
    /// The macro that a compiler defines when it may use the extension.
    predefined: &'static str,
    is_present: bool,
}

pub(crate) fn processor() -> &'static Processor {
    static PROCESSOR: LazyLock<Processor> = LazyLock::new(Processor::detect);
    &PROCESSOR
}

impl Processor {
    fn detect() -> Self {
        let core = describe_first_core();
        let field = |name: &str| core.get(name).map(String::as_str);
        let features = features();

        let mut identity = vec![ARCH];
        for name in ["vendor_id", "cpu family", "model", "flags", "CPU part", "Features"] {
            identity.extend(field(name));
        }
        identity.extend(features.iter().filter(|feature| feature.is_present).map(|feature| feature.name));

        Self {
            name: field("model name").unwrap_or(ARCH).into(),
            identity: identity.join(" "),
            hidden_feature_flags: hidden_feature_flags(&features, field("flags").unwrap_or_default()),
            features,
        }
    }

    pub fn has(&self, name: &str) -> bool {
        name == ARCH || self.features.iter().any(|feature| feature.name == name && feature.is_present)
    }
}

/// The fields of the first core in `/proc/cpuinfo`. The rest is not read, since that is slow on a large node.
fn describe_first_core() -> HashMap<String, String> {
    let mut fields = HashMap::new();
    let Ok(file) = File::open("/proc/cpuinfo") else { return fields };
    for line in BufReader::new(file).lines().map_while(Result::ok) {
        let Some((name, value)) = line.split_once(':') else { break };
        fields.insert(name.trim().into(), value.trim().into());
    }
    fields
}

/// `chip_flags` is the kernel's list of what an x86 chip has, in which names are spelled like `avx_vnni` and `sha_ni`.
fn hidden_feature_flags(features: &[Feature], chip_flags: &str) -> Vec<String> {
    let on_chip: Vec<_> = chip_flags.split(' ').map(|flag| flag.trim_end_matches("_ni").replace('_', "")).collect();
    let mut flags = Vec::new();
    for feature in features {
        let is_hidden = !feature.is_present && on_chip.contains(&feature.name.replace('.', ""));
        // Turning off AVX-512's foundation turns off the rest of it.
        let is_implied = feature.name.starts_with("avx512") && feature.name != "avx512f";
        if is_hidden && !is_implied {
            let option = feature.predefined.trim_matches('_').replace('_', ".").to_lowercase();
            flags.push(format!("-mno-{option}"));
        }
    }
    flags
}

/// Lists features under the names that the standard library detects them by.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! detected {
    ($detect:ident: $($name:tt $predefined:ident),* $(,)?) => {
        vec![$(Feature { name: $name, predefined: stringify!($predefined), is_present: std::arch::$detect!($name) }),*]
    };
}

/// The extensions that compute. Those for system code, timers and cache control are left out, since no kernel holds
/// them and virtual machines often hide them.
#[cfg(target_arch = "x86_64")]
fn features() -> Vec<Feature> {
    use std::arch::x86_64::{__cpuid, __cpuid_count};

    let mut features = detected!(is_x86_feature_detected:
        "sse3" __SSE3__, "ssse3" __SSSE3__, "sse4.1" __SSE4_1__, "sse4.2" __SSE4_2__, "sse4a" __SSE4A__,
        "popcnt" __POPCNT__, "lzcnt" __LZCNT__, "movbe" __MOVBE__, "bmi1" __BMI__, "bmi2" __BMI2__, "tbm" __TBM__,
        "adx" __ADX__, "avx" __AVX__, "avx2" __AVX2__, "fma" __FMA__, "f16c" __F16C__,
        "aes" __AES__, "pclmulqdq" __PCLMUL__, "sha" __SHA__, "gfni" __GFNI__, "vaes" __VAES__,
        "vpclmulqdq" __VPCLMULQDQ__, "avxvnni" __AVXVNNI__, "avxvnniint8" __AVXVNNIINT8__,
        "avxvnniint16" __AVXVNNIINT16__, "avxifma" __AVXIFMA__, "avxneconvert" __AVXNECONVERT__,
        "avx512f" __AVX512F__, "avx512vl" __AVX512VL__, "avx512bw" __AVX512BW__, "avx512dq" __AVX512DQ__,
        "avx512cd" __AVX512CD__, "avx512er" __AVX512ER__, "avx512pf" __AVX512PF__, "avx512ifma" __AVX512IFMA__,
        "avx512vbmi" __AVX512VBMI__, "avx512vbmi2" __AVX512VBMI2__, "avx512vnni" __AVX512VNNI__,
        "avx512bitalg" __AVX512BITALG__, "avx512vpopcntdq" __AVX512VPOPCNTDQ__, "avx512bf16" __AVX512BF16__,
        "avx512fp16" __AVX512FP16__, "avx512vp2intersect" __AVX512VP2INTERSECT__,
    );

    // The standard library does not detect the rest, so they are read from the bits that AMD and Intel document.
    let bit = |register: u32, position: u32| register >> position & 1 == 1;
    let amd = __cpuid(0x8000_0001);
    let last_leaf = __cpuid(0).eax;
    let recent = if last_leaf >= 7 { __cpuid_count(7, 1).edx } else { 0 };
    let avx10_version = if last_leaf >= 0x24 && bit(recent, 19) { __cpuid_count(0x24, 0).ebx & 0xff } else { 0 };
    features.extend([
        Feature { name: "3dnow", predefined: "__3dNOW__", is_present: bit(amd.edx, 31) },
        Feature { name: "fma4", predefined: "__FMA4__", is_present: bit(amd.ecx, 16) },
        Feature { name: "xop", predefined: "__XOP__", is_present: bit(amd.ecx, 11) },
        Feature { name: "apxf", predefined: "__APX_F__", is_present: bit(recent, 21) },
        Feature { name: "avx10.2", predefined: "__AVX10_2__", is_present: avx10_version >= 2 },
    ]);
    features
}

#[cfg(target_arch = "aarch64")]
fn features() -> Vec<Feature> {
    detected!(is_aarch64_feature_detected:
        "lse" __ARM_FEATURE_ATOMICS, "crc" __ARM_FEATURE_CRC32, "rdm" __ARM_FEATURE_QRDMX,
        "dotprod" __ARM_FEATURE_DOTPROD, "fp16" __ARM_FEATURE_FP16_VECTOR_ARITHMETIC, "fhm" __ARM_FEATURE_FP16_FML,
        "fcma" __ARM_FEATURE_COMPLEX, "rcpc" __ARM_FEATURE_RCPC, "frintts" __ARM_FEATURE_FRINT,
        "sha3" __ARM_FEATURE_SHA3, "i8mm" __ARM_FEATURE_MATMUL_INT8, "bf16" __ARM_FEATURE_BF16_VECTOR_ARITHMETIC,
        "sve" __ARM_FEATURE_SVE, "sve2" __ARM_FEATURE_SVE2,
    )
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn features() -> Vec<Feature> {
    Vec::new()
}

/// C source that makes the compiler write down the features that it was allowed, whichever flags allowed them. The
/// list is exported, so that no linker discards it.
pub(super) fn feature_stamp() -> String {
    let mut stamp = String::from("extern __attribute__((visibility(\"default\"))) const char okl_features_[];\n");
    stamp += &format!("const char okl_features_[] = \"{MARK} {ARCH}\"\n");
    for feature in &processor().features {
        stamp += &format!("#ifdef {}\n\" {}\"\n#endif\n", feature.predefined, feature.name);
    }
    stamp + ";\n"
}

/// What [`feature_stamp`] left in `code`.
pub(super) fn stamped_features(code: &[u8]) -> Vec<String> {
    let Some(start) = code.windows(MARK.len()).position(|window| window == MARK.as_bytes()) else { return Vec::new() };
    let stamp = code[start + MARK.len()..].split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(stamp).split_whitespace().map(Into::into).collect()
}

/// Why this processor cannot run code that needs `needed`.
pub(crate) fn missing_features(needed: &[String]) -> Option<String> {
    let missing: Vec<_> = needed.iter().map(String::as_str).filter(|name| !processor().has(name)).collect();
    if missing.is_empty() {
        return None;
    }
    Some(format!("it needs a processor with {}, which this one lacks", missing.join(", ")))
}

/// Whether code that uses the features `used` may stand in for a build for this very processor. It must run here, and
/// it must not forgo AVX2, without which it is several times slower.
pub(crate) fn is_well_served_by(used: &[String]) -> bool {
    let forgoes_avx2 = processor().has("avx2") && !used.iter().any(|name| name == "avx2");
    !used.is_empty() && missing_features(used).is_none() && !forgoes_avx2
}
