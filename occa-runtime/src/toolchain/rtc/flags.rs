//! OCCA's users write flags for nvcc and hipcc. These are the same flags as the run-time compilers take them.

use crate::toolchain::architecture::runs_on;

/// NVRTC's switches, in both spellings where it has two, without their dashes.
const SWITCHES: &str = "use_fast_math lineinfo generate-line-info G device-debug restrict w disable-warnings \
    extra-device-vectorization default-device device-as-default-execution-space minimal device-int128";
/// Its options that take a value.
const OPTIONS: &str = "ftz prec-div prec-sqrt fmad maxrregcount std dopt diag-suppress diag-warn diag-error \
    split-compile define-macro undefine-macro include-path pre-include";
/// nvcc's options that take a value and mean nothing without a host compiler, or that the device settles.
const DROPPED_OPTIONS: &str = "ccbin compiler-bindir Xcompiler compiler-options Xlinker linker-options Xcudafe \
    gencode generate-code code gpu-code x o L l optimize rdc relocatable-device-code t threads cudart";

/// hipcc's switches for the host or the linker, and those that would make it stop short of a code object.
const HIP_DROPPED_SWITCHES: &str = "--genco -c -shared -fPIC -fpic -pthread -fopenmp -fgpu-rdc --hip-link -m64";
/// Its options of that kind, and those for the architecture, whose value follows an `=` or is the next word.
const HIP_DROPPED_OPTIONS: &str = "--offload-arch --amdgpu-target --gpu-architecture -arch -mcpu -march -mtune \
    --rocm-path --hip-path -Xlinker -Xarch_host -Xcompiler -x -o -L -l";

/// What became of the user's flags.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Mapped {
    pub kept: Vec<String>,
    pub dropped: Vec<String>,
}

pub(super) fn for_nvrtc(flags: &[String], architecture: &str) -> Mapped {
    let mut mapped = Mapped::default();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        let (option, attached) = split_value(flag);
        let name = option.trim_start_matches('-');
        let mut value = || attached.or_else(|| flags.next().map(String::as_str)).unwrap_or_default();
        match name {
            "D" | "U" | "I" => mapped.kept.push(format!("-{name}{}", value())),
            "isystem" => mapped.kept.push(format!("-I{}", value())),
            "include" => mapped.kept.push(format!("--pre-include={}", value())),
            "Ofc" | "Ofast-compile" => mapped.kept.push(format!("--Ofast-compile={}", value())),
            "Xptxas" | "ptxas-options" => {
                for option in value().split([',', ' ']).filter(|option| !option.is_empty()) {
                    mapped.kept.push(format!("--ptxas-options={option}"));
                }
            }
            "arch" | "gpu-architecture" => {
                let wanted = value();
                if wanted.strip_suffix(['a', 'f']) == Some(architecture) {
                    mapped.kept.push(format!("-arch={wanted}"));
                } else if wanted != architecture && wanted != "native" {
                    mapped.dropped.push(format!("{option} {wanted}"));
                }
            }
            // Device code is always optimised.
            "O" | "O0" | "O1" | "O2" | "O3" => {}
            _ if is_among(name, SWITCHES) => mapped.kept.push(flag.clone()),
            _ if is_among(name, OPTIONS) => mapped.kept.push(format!("--{name}={}", value())),
            _ if is_among(name, DROPPED_OPTIONS) => mapped.dropped.push(format!("{option} {}", value())),
            _ => mapped.dropped.push(flag.clone()),
        }
    }
    mapped
}

/// hipRTC takes clang's flags for device code. The architecture is ours to give: it crashes on one that it does not know.
pub(super) fn for_hiprtc(flags: &[String], architecture: &str) -> Mapped {
    let mut mapped = Mapped::default();
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        let (option, attached) = split_value(flag);
        let mut value = || attached.or_else(|| flags.next().map(String::as_str)).unwrap_or_default();
        if matches!(option, "-D" | "-U" | "-I") {
            mapped.kept.push(format!("{option}{}", value()));
        } else if is_among(option, HIP_DROPPED_OPTIONS) {
            let value = value();
            // Naming the architecture that we build for anyway is not worth a warning.
            if !runs_on(value, architecture) {
                mapped.dropped.push(format!("{option} {value}"));
            }
        } else if is_among(option, HIP_DROPPED_SWITCHES) || flag.starts_with("-Wl,") || flag == "-xhip" {
            mapped.dropped.push(flag.clone());
        } else {
            mapped.kept.push(flag.clone());
        }
    }
    mapped
}

/// Splits `-Idir` and `--name=value` into the option and its value.
fn split_value(flag: &str) -> (&str, Option<&str>) {
    let is_library = flag.starts_with("-l") && flag != "-lineinfo";
    if let Some((option, value)) = flag.split_at_checked(2)
        && (matches!(option, "-D" | "-U" | "-I" | "-L") || is_library)
        && !value.is_empty()
    {
        return (option, Some(value));
    }
    match flag.split_once('=') {
        Some((option, value)) => (option, Some(value)),
        None => (flag, None),
    }
}

fn is_among(name: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(map: impl Fn(&[String]) -> Mapped, given: &str, kept: &str, dropped: &[&str]) {
        let mapped = map(&shlex::split(given).unwrap());
        assert_eq!(mapped.kept.join(" "), kept);
        assert_eq!(mapped.dropped, dropped);
    }

    #[test]
    fn nvcc_flags_become_nvrtc_flags() {
        let map = |flags: &[String]| for_nvrtc(flags, "sm_90");
        check(map, "-O3 --use_fast_math -lineinfo", "--use_fast_math -lineinfo", &[]);
        check(map, "-Xptxas -dlcm=ca,-v", "--ptxas-options=-dlcm=ca --ptxas-options=-v", &[]);
        check(map, "--ftz=true -fmad false -maxrregcount 64", "--ftz=true --fmad=false --maxrregcount=64", &[]);
        check(map, "-D A=1 -DB=x=y -I dir -include a.h", "-DA=1 -DB=x=y -Idir --pre-include=a.h", &[]);
        check(map, "-ccbin g++ -Xcompiler -w -g -G", "-G", &["-ccbin g++", "-Xcompiler -w", "-g"]);
        check(map, "-arch=sm_90 -arch sm_70 -arch=sm_90a", "-arch=sm_90a", &["-arch sm_70"]);
    }

    #[test]
    fn hipcc_flags_lose_their_architecture_and_what_is_for_the_host() {
        let map = |flags: &[String]| for_hiprtc(flags, "gfx90a:sramecc+:xnack-");
        let dropped = ["--offload-arch gfx1", "--offload-arch gfx2"];
        check(map, "-ffast-math --offload-arch=gfx1 --offload-arch gfx2 -I dir", "-ffast-math -Idir", &dropped);
        check(map, "--offload-arch=gfx90a -munsafe-fp-atomics -DA=1", "-munsafe-fp-atomics -DA=1", &[]);
        check(map, "-x hip -fgpu-rdc -march=native -lm -O2", "-O2", &["-x hip", "-fgpu-rdc", "-march native", "-l m"]);
    }
}
