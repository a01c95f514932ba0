//! The description of a suite: which kernels to run, built how, on what.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};
use occa_runtime::{Device, Job, Kernel, Mode, Options};
use serde::Deserialize;
use serde_json::json;

/// Without flags, OCCA's OpenMP mode does not optimise at all.
const CPU_FLAGS: &str = "-O3 -march=native";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Suite {
    /// These apply to every case.
    #[serde(default)]
    defines: BTreeMap<String, String>,
    case: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub file: PathBuf,
    pub kernel: String,
    #[serde(default)]
    defines: BTreeMap<String, String>,
    #[serde(default)]
    sizes: BTreeMap<String, BTreeMap<Size, u64>>,
    pub arguments: String,
    /// The bytes that a streaming kernel must move.
    pub streams: Option<String>,
    /// The modes on which OCCA gives no result to compare with.
    #[serde(default)]
    except: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Size {
    Quick,
    Cpu,
    Gpu,
}

/// What both contenders are asked to build.
pub struct Build {
    pub file: PathBuf,
    pub kernel: String,
    /// The kernel properties, in OCCA's JSON.
    pub properties: String,
}

pub fn read_suite(path: &Path) -> Result<Vec<Case>> {
    let place = || path.display().to_string();
    let mut suite: Suite = toml::from_str(&fs::read_to_string(path).with_context(place)?).with_context(place)?;
    for case in &mut suite.case {
        case.file = path.with_file_name("").join(&case.file);
        for (name, value) in &suite.defines {
            case.defines.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }
    Ok(suite.case)
}

impl Case {
    pub fn occa_runs_on(&self, mode: Mode) -> bool {
        !self.except.iter().any(|name| name.eq_ignore_ascii_case(mode.name()))
    }

    pub fn build(&self, mode: Mode) -> Build {
        Build::new(mode, &self.file, &self.kernel, &self.defines)
    }

    /// A build that no cache has seen, the compiler's own included: a macro gives the kernel a new name.
    pub fn unseen_build(&self, mode: Mode) -> Build {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let kernel = format!("{}_{}_{}", self.kernel, std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let mut defines = self.defines.clone();
        defines.insert(self.kernel.clone(), kernel.clone());
        Build::new(mode, &self.file, &kernel, &defines)
    }

    /// The value of a sum of products of numbers and sizes, such as `6*n*n+1`.
    pub fn evaluate(&self, formula: &str, size: Size) -> Result<f64> {
        let factor = |word: &str| match self.sizes.get(word) {
            Some(values) => Ok(*values.get(&size).with_context(|| format!("`{word}` has no {size:?} size"))? as f64),
            None => word.parse::<f64>().with_context(|| format!("`{word}` is neither a number nor a size")),
        };
        formula.split('+').map(|term| term.split('*').map(factor).product::<Result<f64>>()).sum()
    }
}

impl Build {
    pub fn new(mode: Mode, file: &Path, kernel: &str, defines: &BTreeMap<String, String>) -> Self {
        let properties = match mode {
            Mode::Serial | Mode::OpenMp => {
                json!({ "defines": defines, "compiler_flags": CPU_FLAGS, "serial": { "include_std": true } })
            }
            // OCCA otherwise asks for 2.0, which PoCL 5 refuses.
            Mode::OpenCl => json!({ "defines": defines, "compiler_flags": "-cl-std=CL1.2" }),
            _ => json!({ "defines": defines }),
        };
        Self { file: file.to_owned(), kernel: kernel.to_owned(), properties: properties.to_string() }
    }

    pub fn job(&self) -> Result<Job> {
        Ok(Job::new(&self.file, &self.properties.parse()?).kernel(&self.kernel))
    }

    pub fn on(&self, device: &Device) -> Result<Kernel> {
        // A cache that was kept from an earlier run may hold tuning results.
        let options = self.properties.parse::<Options>()?.schedule("default");
        Ok(device.build_kernel(&self.file, &self.kernel, &options)?)
    }
}
