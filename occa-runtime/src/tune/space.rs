//! The variants to try.

use std::fmt::{self, Display};

use crate::options::Settings;
use crate::{Device, Error, Job, Mode, Options, Result, Source, translate};

const MAX_COMBINATIONS: usize = 100_000;

/// Macros, the values to try for each, and conditions on them.
///
/// ```
/// # use occa_runtime::{Device, Options, tune::Space};
/// let space = Space::new().vary("BX", [8, 32]).vary("BY", [8, 32]).require("BX * BY <= MOST");
/// let variants = space.variants(&Device::best()?, &Options::new().define("MOST", 256))?;
/// assert_eq!(Vec::from_iter(variants.iter().map(|v| v.to_string())), ["BX=8 BY=8", "BX=8 BY=32", "BX=32 BY=8"]);
/// # Ok::<(), occa_runtime::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Space {
    pub(super) choices: Vec<(String, Vec<String>)>,
    pub(super) conditions: Vec<String>,
}

/// One value for each macro of a [`Space`]. `Display` gives `A=1 B=2`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant(pub(super) Vec<(String, String)>);

impl Space {
    /// One variant, which defines nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Tries each of `values` for a macro. Put first the one whose results you trust.
    pub fn vary(mut self, name: impl Into<String>, values: impl IntoIterator<Item: Display>) -> Self {
        self.choices.push((name.into(), values.into_iter().map(|value| value.to_string()).collect()));
        self
    }

    /// Leaves out the variants for which `condition` is false. It is what `#if` takes, on these macros and the options'.
    pub fn require(mut self, condition: impl Into<String>) -> Self {
        self.conditions.push(condition.into());
        self
    }

    /// Every combination that meets the conditions, with the last macro changing fastest. It is an error if none does.
    pub fn variants(&self, device: &Device, options: &Options) -> Result<Vec<Variant>> {
        let defines = Settings::resolve(device.mode(), &[device.compiler().options(), options])?.defines;
        let defines = Variant(defines).applied_to(&Options::new());
        let mut variants = self.combinations()?;
        for condition in &self.conditions {
            let mut kept = Vec::new();
            for variant in variants {
                if holds(condition, &variant.applied_to(&defines), device.mode())? {
                    kept.push(variant);
                }
            }
            variants = kept;
            if variants.is_empty() {
                return Err(Error::Invalid(format!("no variant is left by the condition `{condition}`")));
            }
        }
        Ok(variants)
    }

    fn combinations(&self) -> Result<Vec<Variant>> {
        let mut variants = vec![Variant(Vec::new())];
        for (name, values) in &self.choices {
            let refuse = |problem: &str| Err(Error::Invalid(format!("`{name}` {problem}")));
            if values.is_empty() {
                return refuse("is given no value to try");
            }
            if variants.len().saturating_mul(values.len()) > MAX_COMBINATIONS {
                return refuse(&format!("brings the variants to over {MAX_COMBINATIONS}"));
            }
            if variants[0].defines().iter().any(|(earlier, _)| earlier == name) {
                return refuse("is varied twice");
            }

            let mut extended = Vec::new();
            for variant in &variants {
                for value in values {
                    let mut defines = variant.defines().to_vec();
                    defines.push((name.clone(), value.clone()));
                    extended.push(Variant(defines));
                }
            }
            variants = extended;
        }
        Ok(variants)
    }
}

/// Whether `#if` finds the condition true. The preprocessor gives its answer as the name of a kernel.
fn holds(condition: &str, defines: &Options, mode: Mode) -> Result<bool> {
    let mut text = format!(
        "#if {}\n#define OKL_ANSWER yes\n#else\n#define OKL_ANSWER no\n#endif\n",
        condition.replace(['\n', '\r'], " ")
    );
    // `#if` would take a misspelt name for zero.
    for name in condition.split(|letter: char| !letter.is_alphanumeric() && letter != '_') {
        let is_keyword = matches!(name, "true" | "false" | "and" | "or" | "not");
        if name.starts_with(|letter: char| !letter.is_numeric()) && !is_keyword {
            text += &format!(
                "#ifndef {name}\n#error the condition names `{name}`, which is neither varied nor defined\n#endif\n"
            );
        }
    }
    text += "@kernel void OKL_ANSWER(int *okl_x) { for (int okl_i = 0; okl_i < 1; ++okl_i; @tile(1, @outer, @inner)) *okl_x = 0; }\n";
    let translation = translate(&Job::new(Source::text("<condition>", text), defines), mode)?;
    Ok(translation.signatures().iter().any(|kernel| kernel.name() == "yes"))
}

impl Variant {
    /// Each macro with its value.
    pub fn defines(&self) -> &[(String, String)] {
        &self.0
    }

    /// `options` with these defines added.
    pub fn applied_to(&self, options: &Options) -> Options {
        let mut options = options.clone();
        for (name, value) in &self.0 {
            options = options.define(name, value);
        }
        options
    }
}

impl Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" "))
    }
}
