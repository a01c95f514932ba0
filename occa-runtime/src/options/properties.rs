//! The meaning of OCCA's property strings.

use super::json::{self, Json};
use super::settings::variable;
use super::{Options, Setting};
use crate::{Error, Mode, Result};

const DEVICE_KEYS: &[&str] = &["mode", "modes", "device_id", "platform_id", "kernel", "verbose"];
const KERNEL_KEYS: &[&str] = &[
    "defines",
    "includes",
    "headers",
    "compiler",
    "compiler_flags",
    "compiler_linker_flags",
    "compiler_language",
    "verbose",
    "modes",
    "okl/enabled",
    "okl/include_paths",
    "okl/add_barriers",
    "okl/optimize",
    "okl/check_nan",
];

/// Which device to open.
#[derive(Debug)]
pub(crate) struct DeviceSpec {
    pub mode: Mode,
    /// By default the first that has a GPU, if any has.
    pub platform_id: Option<usize>,
    pub device_id: usize,
    /// What every build on it starts from.
    pub kernel: Options,
}

impl DeviceSpec {
    /// Reads a mode's name or a property string.
    pub fn parse(text: &str) -> Result<Self> {
        if !text.contains([':', '{']) {
            return Ok(Self::first(text.trim().parse()?));
        }
        let properties = flatten(text)?;
        let mode = properties.iter().rfind(|property| property.key == "mode");
        let mode = mode.ok_or_else(|| Error::Invalid("the properties need a mode, as in {mode: 'Serial'}".into()))?;
        let mut spec = Self::first(mode.text()?.parse()?);
        for mut property in properties {
            match property.key.as_str() {
                _ if property.mode.is_some_and(|only| only != spec.mode) => {}
                "platform_id" => spec.platform_id = Some(property.number()?),
                "device_id" => spec.device_id = property.number()?,
                "verbose" => property.add_to(&mut spec.kernel)?,
                key => match key.strip_prefix("kernel/") {
                    Some(inner) => {
                        property.key = inner.into();
                        property.add_to(&mut spec.kernel)?;
                    }
                    None => warn_of_typo(key, DEVICE_KEYS),
                },
            }
        }
        Ok(spec)
    }

    /// The Check device in its place, if `OKL_CHECK` asks for that.
    pub fn or_checked(self) -> Result<Self> {
        let kernel = match variable("OKL_CHECK").as_deref() {
            None | Some("0") => return Ok(self),
            Some("1") => self.kernel,
            Some("nan") => self.kernel.check_nan(true),
            Some(other) => return Err(Error::Invalid(format!("OKL_CHECK must be 0, 1 or nan, not `{other}`"))),
        };
        Ok(Self { kernel, ..Self::first(Mode::Check) })
    }

    fn first(mode: Mode) -> Self {
        Self { mode, platform_id: None, device_id: 0, kernel: Options::new() }
    }
}

pub(super) fn kernel_options(text: &str) -> Result<Options> {
    let mut options = Options::new();
    flatten(text)?.iter().try_for_each(|property| property.add_to(&mut options))?;
    Ok(options)
}

/// A value that is not an object, under its whole `a/b` key.
struct Property {
    /// From a `modes/NAME` in the key, which has been taken out.
    mode: Option<Mode>,
    key: String,
    value: Json,
}

/// Those for one mode come last, since they override the others wherever they are written.
fn flatten(text: &str) -> Result<Vec<Property>> {
    fn visit(prefix: &str, members: Vec<(String, Json)>, properties: &mut Vec<Property>) {
        for (key, value) in members {
            match value {
                Json::Object(inner) => visit(&format!("{prefix}{key}/"), inner, properties),
                value => properties.extend(Property::new(format!("{prefix}{key}"), value)),
            }
        }
    }
    let mut properties = Vec::new();
    visit("", json::parse(text)?, &mut properties);
    properties.sort_by_key(|property| property.mode.is_some());
    Ok(properties)
}

impl Property {
    /// `None` if it is for a mode that we do not have, such as Metal.
    fn new(key: String, value: Json) -> Option<Self> {
        let Some((object @ ("" | "kernel/"), rest)) = key.split_once("modes/") else {
            return Some(Self { mode: None, key, value });
        };
        let (name, rest) = rest.split_once('/')?;
        let names: Vec<_> = Mode::ALL.iter().map(|mode| mode.name()).collect();
        let mode = name.parse().inspect_err(|_| warn_of_typo(name, &names)).ok()?;
        Some(Self { mode: Some(mode), key: format!("{object}{rest}"), value })
    }

    fn add_to(&self, options: &mut Options) -> Result<()> {
        let mut add = |setting| options.settings.push((self.mode, setting));
        match self.key.as_str() {
            "includes" => self.list()?.into_iter().for_each(|file| add(Setting::Include(file.into()))),
            "headers" => self.list()?.into_iter().for_each(|text| add(Setting::Header(text.into()))),
            "okl/include_paths" => self.list()?.into_iter().for_each(|path| add(Setting::IncludePath(path.into()))),
            "compiler" => add(Setting::Compiler(self.text()?.into())),
            "compiler_flags" => add(Setting::CompilerFlags(self.text()?.into())),
            "compiler_linker_flags" => add(Setting::LinkerFlags(self.text()?.into())),
            "compiler_language" => add(Setting::PlainC(self.text()?.eq_ignore_ascii_case("c"))),
            "okl/enabled" => add(Setting::Native(!self.switch()?)),
            "okl/add_barriers" => add(Setting::AddBarriers(self.switch()?)),
            "okl/optimize" => add(Setting::Optimize(self.switch()?)),
            "okl/check_nan" => add(Setting::CheckNan(self.switch()?)),
            "verbose" => add(Setting::Verbose(self.switch()?)),
            "defines" if self.value != Json::Null => return self.must_be("an object, as in {defines: {N: 8}}"),
            // Applications pass their device's properties on to kernels, and start lists that they never fill.
            "mode" => {}
            _ if self.value == Json::Array(Vec::new()) => {}
            key => match key.strip_prefix("defines/") {
                Some(name) => add(Setting::Define(name.into(), self.text()?.into())),
                None => warn_of_typo(key, KERNEL_KEYS),
            },
        }
        Ok(())
    }

    fn text(&self) -> Result<&str> {
        match &self.value {
            Json::Text(text) => Ok(text),
            Json::Null => Ok(""),
            _ => self.must_be("a string"),
        }
    }

    fn list(&self) -> Result<Vec<&str>> {
        let items = match &self.value {
            Json::Array(items) => items.as_slice(),
            Json::Null => &[],
            single => std::slice::from_ref(single),
        };
        let texts = items.iter().map(|item| match item {
            Json::Text(text) => Ok(text.as_str()),
            _ => self.must_be("a list of strings"),
        });
        texts.collect()
    }

    fn switch(&self) -> Result<bool> {
        match self.text() {
            Ok("true" | "1") => Ok(true),
            Ok("false" | "0") => Ok(false),
            _ => self.must_be("true or false"),
        }
    }

    fn number(&self) -> Result<usize> {
        self.text().ok().and_then(|text| text.parse().ok()).map_or_else(|| self.must_be("a number from 0 up"), Ok)
    }

    fn must_be<T>(&self, what: &str) -> Result<T> {
        Err(Error::Invalid(format!("the property `{}` must be {what}", self.key)))
    }
}

/// Applications keep their own keys among OCCA's, so only a near miss is worth a word.
fn warn_of_typo(key: &str, known: &[&str]) {
    let near_miss = known.iter().find_map(|known| {
        let depth = known.split('/').count();
        let written = key.split('/').take(depth).collect::<Vec<_>>().join("/");
        let tolerance = (known.len() / 4).min(2);
        (1..=tolerance).contains(&strsim::osa_distance(&written, known)).then_some((written, known))
    });
    if let Some((written, meant)) = near_miss.filter(|(written, _)| !known.contains(&written.as_str())) {
        log::warn!("ignoring the unknown property `{written}`; did you mean `{meant}`?");
    }
}
