//! OCCA's properties that choose a GPU architecture other than the device's own.

use crate::Mode;
use crate::error::warn_once;

#[derive(Debug, Default)]
pub(crate) struct ArchitectureChoice {
    /// The property `arch`, such as `gfx90a`.
    pub(super) name: Option<String>,
    /// The properties `arch/major` and `arch/minor`, which are the two parts of a compute capability.
    pub(super) major: Option<usize>,
    pub(super) minor: Option<usize>,
}

impl ArchitectureChoice {
    /// The architecture to build for in place of `own`, if another was chosen.
    pub fn in_place_of(&self, mode: Mode, own: &str) -> Option<String> {
        let has_capability = self.major.is_some() || self.minor.is_some();
        let chosen = match (mode, &self.name) {
            (Mode::Hip, Some(name)) if name.starts_with("gfx") => name.clone(),
            (Mode::Cuda, Some(name)) if name.starts_with("sm_") => name.clone(),
            (Mode::Cuda, _) if has_capability => {
                let own: usize = own.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0);
                format!("sm_{}{}", self.major.unwrap_or(own / 10), self.minor.unwrap_or(own % 10))
            }
            _ => {
                if self.name.is_some() || has_capability {
                    warn_once(format!("the property `arch` has no effect, since it names no GPU for {mode}"));
                }
                return None;
            }
        };
        if chosen == own { None } else { Some(chosen) }
    }
}
