//! The names of GPU architectures: which are valid, which run on which, and the toolkits that each needs.

/// A toolkit's major and minor version.
pub(super) type Version = (u32, u32);

/// AMD's GPUs, each with the major version of ROCm that brought it. hipRTC crashes on a name that it does not know.
const AMD_GPUS: &[(u32, &str)] = &[
    (6, "gfx803 gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx942"),
    (6, "gfx1010 gfx1011 gfx1012 gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036"),
    (6, "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1200 gfx1201"),
    (7, "gfx950 gfx1152 gfx1153"),
];

/// An NVIDIA architecture, such as `sm_90a`.
pub(super) struct ComputeCapability<'a> {
    pub number: u32,
    /// It is `a` for code that only this very architecture runs, `f` for code that its family runs, or empty.
    suffix: &'a str,
}

impl<'a> ComputeCapability<'a> {
    pub fn parse(architecture: &'a str) -> Option<Self> {
        let rest = architecture.strip_prefix("sm_")?;
        let digits = rest.strip_suffix(['a', 'f']).unwrap_or(rest);
        if !digits.bytes().all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        Some(Self { number: digits.parse().ok()?, suffix: &rest[digits.len()..] })
    }

    /// The first NVRTC that we can use and that compiles for it.
    pub fn first_nvrtc(&self) -> Version {
        match self.number {
            88 | 110 => (13, 0),
            103 | 121 => (12, 9),
            100.. if self.suffix == "f" => (12, 9),
            100.. => (12, 8),
            _ => (12, 0),
        }
    }

    /// The major version of the last NVRTC that compiles for it, if later ones have dropped it.
    pub fn last_nvrtc(&self) -> Option<u32> {
        match self.number {
            ..75 | 101 => Some(12),
            _ => None,
        }
    }
}

/// Whether code for the architecture `built` runs on `device`.
pub(super) fn runs_on(built: &str, device: &str) -> bool {
    if let Some(built) = ComputeCapability::parse(built)
        && let Some(device) = ComputeCapability::parse(device)
    {
        let is_earlier_in_family = built.number / 10 == device.number / 10 && built.number < device.number;
        return built.number == device.number || (is_earlier_in_family && built.suffix != "a");
    }
    // Code that leaves a feature such as `xnack` unsaid runs with it on or off.
    built.split(':').all(|part| device.split(':').any(|has| has == part))
}

/// The major version of the first ROCm that compiles for an AMD architecture, if the name and its features are valid.
pub(super) fn first_rocm(architecture: &str) -> Option<u32> {
    let mut parts = architecture.split(':').peekable();
    let gpu = parts.next()?;
    if matches!(gpu, "gfx906" | "gfx908" | "gfx90a" | "gfx942" | "gfx950") {
        parts.next_if(|feature| matches!(*feature, "sramecc+" | "sramecc-"));
    }
    if gpu.starts_with("gfx9") || gpu.starts_with("gfx101") {
        parts.next_if(|feature| matches!(*feature, "xnack+" | "xnack-"));
    }
    if parts.next().is_some() {
        return None;
    }
    let (version, _) = AMD_GPUS.iter().find(|(_, names)| names.split(' ').any(|name| name == gpu))?;
    Some(*version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_on_the_same_family_only() {
        for (built, device) in [("sm_80", "sm_86"), ("sm_90a", "sm_90"), ("sm_100f", "sm_103")] {
            assert!(runs_on(built, device), "{built} on {device}");
        }
        for (built, device) in [("sm_86", "sm_80"), ("sm_80", "sm_90"), ("sm_100a", "sm_103")] {
            assert!(!runs_on(built, device), "{built} on {device}");
        }
        assert!(runs_on("gfx90a", "gfx90a:sramecc+:xnack-"));
        assert!(!runs_on("gfx90a:xnack+", "gfx90a:sramecc+:xnack-"));
        assert!(!runs_on("gfx942", "gfx90a"));
    }
}
