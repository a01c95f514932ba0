//! OCCA's users write flags for nvcc and hipcc. These are the same flags as the run-time compilers take them.

/// NVRTC's switches, in both spellings where it has two, without their dashes.
const SWITCHES: &str = "use_fast_math lineinfo generate-line-info G device-debug restrict w disable-warnings \
    extra-device-vectorization default-device device-as-default-execution-space minimal device-int128";
/// Its options that take a value.
const OPTIONS: &str = "ftz prec-div prec-sqrt fmad maxrregcount std dopt diag-suppress diag-warn diag-error \
    split-compile define-macro undefine-macro include-path pre-include";
/// nvcc's options that take a value and mean nothing without a host compiler, or that the device settles.
const DROPPED_OPTIONS: &str = "ccbin compiler-bindir Xcompiler compiler-options Xlinker linker-options Xcudafe \
    gencode generate-code code gpu-code x o L l optimize rdc relocatable-device-code t threads cudart";

/// What became of the user's flags.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Mapped {
    pub kept: Vec<String>,
    pub dropped: Vec<String>,
}

pub(super) fn for_nvrtc(flags: &[String], architecture: &str) -> Mapped {
    let (mut mapped, mut flags) = (Mapped::default(), flags.iter());
    while let Some(flag) = flags.next() {
        let (head, attached) = match flag.split_at_checked(2) {
            Some((head @ ("-D" | "-U" | "-I"), rest)) => (head, Some(rest).filter(|rest| !rest.is_empty())),
            _ => flag.split_once('=').map_or((flag.as_str(), None), |(head, value)| (head, Some(value))),
        };
        let name = head.trim_start_matches('-');
        let is_in = |list: &str| list.split_whitespace().any(|known| known == name);
        let mut value = || attached.or_else(|| flags.next().map(String::as_str)).unwrap_or_default();
        match name {
            "D" | "U" | "I" => mapped.kept.push(format!("-{name}{}", value())),
            "isystem" => mapped.kept.push(format!("-I{}", value())),
            "include" => mapped.kept.push(format!("--pre-include={}", value())),
            "Ofc" | "Ofast-compile" => mapped.kept.push(format!("--Ofast-compile={}", value())),
            "Xptxas" | "ptxas-options" => {
                let options = value().split([',', ' ']).filter(|option| !option.is_empty());
                mapped.kept.extend(options.map(|option| format!("--ptxas-options={option}")));
            }
            "arch" | "gpu-architecture" => match value() {
                same if same == architecture => {}
                extended if extended.strip_suffix(['a', 'f']) == Some(architecture) => {
                    mapped.kept.push(format!("-arch={extended}"));
                }
                other => mapped.dropped.push(format!("{head} {other}")),
            },
            // Device code is always optimised.
            "O" | "O0" | "O1" | "O2" | "O3" => {}
            _ if is_in(SWITCHES) => mapped.kept.push(flag.clone()),
            _ if is_in(OPTIONS) => mapped.kept.push(format!("--{name}={}", value())),
            _ if is_in(DROPPED_OPTIONS) => mapped.dropped.push(format!("{head} {}", value())),
            _ => mapped.dropped.push(flag.clone()),
        }
    }
    mapped
}

/// hipRTC takes clang's flags, but the architecture is ours to give: it crashes on one that it does not know.
pub(super) fn for_hiprtc(flags: &[String]) -> Mapped {
    let (mut mapped, mut flags) = (Mapped::default(), flags.iter());
    while let Some(flag) = flags.next() {
        match flag.split('=').next().unwrap_or_default() {
            "-I" | "-D" | "-U" => mapped.kept.push(format!("{flag}{}", flags.next().map_or("", String::as_str))),
            "--offload-arch" | "--amdgpu-target" | "--gpu-architecture" | "-arch" | "-mcpu" | "--genco" | "-fPIC" => {
                let value = (!flag.contains('=') && flag.contains("arch")).then(|| flags.next()).flatten();
                mapped.dropped.push(value.map_or_else(|| flag.clone(), |value| format!("{flag} {value}")));
            }
            _ => mapped.kept.push(flag.clone()),
        }
    }
    mapped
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
    fn hipcc_flags_lose_their_architecture() {
        let dropped = ["--offload-arch=gfx1", "--offload-arch gfx2"];
        check(for_hiprtc, "-ffast-math --offload-arch=gfx1 --offload-arch gfx2 -I dir", "-ffast-math -Idir", &dropped);
    }
}
