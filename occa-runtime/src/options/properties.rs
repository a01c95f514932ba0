//! The meaning of OCCA's kernel properties.

use super::json::{self, Json};
use super::{Options, Setting};
use crate::error::warn_once;
use crate::{Error, Mode, Result};

const KERNEL_KEYS: &[&str] = &[
    "defines",
    "includes",
    "headers",
    "compiler",
    "compiler_flags",
    "compiler_linker_flags",
    "compiler_shared_flags",
    "compiler_env_script",
    "compiler_language",
    "hipcc_compiler_flags",
    "include_occa",
    "link_occa",
    "verbose",
    "modes",
    "okl/enabled",
    "okl/include_paths",
    "okl/strict_headers",
    "okl/add_barriers",
    "okl/optimize",
    "okl/disabled_passes",
    "okl/schedule",
    "okl/check_nan",
];

pub(super) fn kernel_options(text: &str) -> Result<Options> {
    let mut options = Options::new();
    for property in flatten(text)? {
        property.add_to(&mut options)?;
    }
    Ok(options)
}

/// A value that is not an object, under its whole `a/b` key.
pub(super) struct Property {
    /// From a `modes/NAME` in the key, which has been taken out.
    pub mode: Option<Mode>,
    pub key: String,
    value: Json,
}

/// The properties for one mode come last, since they override the others wherever they are written.
pub(super) fn flatten(text: &str) -> Result<Vec<Property>> {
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
    /// Gives `None` if it is for a mode that we do not have, such as Metal.
    fn new(key: String, value: Json) -> Option<Self> {
        let Some((object @ ("" | "kernel/"), rest)) = key.split_once("modes/") else {
            return Some(Self { mode: None, key, value });
        };
        let (name, rest) = rest.split_once('/')?;
        let Ok(mode) = name.parse() else {
            let names: Vec<_> = Mode::ALL.iter().map(|mode| mode.name()).collect();
            warn_of_typo(name, &names);
            return None;
        };
        Some(Self { mode: Some(mode), key: format!("{object}{rest}"), value })
    }

    pub fn add_to(&self, options: &mut Options) -> Result<()> {
        for setting in self.settings()? {
            options.settings.push((self.mode, setting));
        }
        Ok(())
    }

    fn settings(&self) -> Result<Vec<Setting>> {
        let setting = match self.key.as_str() {
            "includes" => return self.each(|file| Setting::Include(file.into())),
            "headers" => return self.each(|text| Setting::Header(text.into())),
            "okl/include_paths" => return self.each(|folder| Setting::IncludePath(folder.into())),
            "okl/disabled_passes" => return self.each(|name| Setting::DisablePass(name.into())),
            "defines" if self.value != Json::Null => return self.must_be("an object, as in {defines: {N: 8}}"),
            // Applications start lists that they never fill.
            _ if self.value == Json::Array(Vec::new()) => return Ok(Vec::new()),
            "compiler" => Setting::Compiler(self.text()?.into()),
            "compiler_env_script" => Setting::EnvironmentScript(self.text()?.into()),
            "compiler_flags" => Setting::CompilerFlags(self.text()?.into()),
            "compiler_shared_flags" => Setting::SharedFlags(self.text()?.into()),
            "hipcc_compiler_flags" => Setting::HipFlags(self.text()?.into()),
            "compiler_linker_flags" => Setting::LinkerFlags(self.text()?.into()),
            "compiler_language" => Setting::Language(self.text()?.into()),
            "include_occa" | "kernel/include_occa" => Setting::IncludeOcca(self.switch()?),
            "link_occa" | "kernel/link_occa" => Setting::LinkOcca(self.switch()?),
            "arch" => Setting::Architecture(self.text()?.into()),
            "arch/major" => Setting::MajorCapability(self.number()?),
            "arch/minor" => Setting::MinorCapability(self.number()?),
            "okl/enabled" => Setting::Native(!self.switch()?),
            "okl/strict_headers" => Setting::StrictHeaders(self.switch()?),
            "okl/add_barriers" => Setting::AddBarriers(self.switch()?),
            "okl/optimize" => Setting::Optimize(self.switch()?),
            "okl/schedule" => Setting::Schedule(self.text()?.into()),
            "okl/check_nan" => Setting::CheckNan(self.switch()?),
            "verbose" => Setting::Verbose(self.switch()?),
            key => match key.strip_prefix("defines/") {
                Some(name) => Setting::Define(name.into(), self.text()?.into()),
                None => {
                    warn_of_ignored(key);
                    return Ok(Vec::new());
                }
            },
        };
        Ok(vec![setting])
    }

    pub fn text(&self) -> Result<&str> {
        match &self.value {
            Json::Text(text) => Ok(text),
            Json::Null => Ok(""),
            _ => self.must_be("a string"),
        }
    }

    /// One setting for each string of a list. A string alone counts as a list of one.
    fn each(&self, setting: impl Fn(&str) -> Setting) -> Result<Vec<Setting>> {
        let items = match &self.value {
            Json::Array(items) => items.as_slice(),
            Json::Null => &[],
            single => std::slice::from_ref(single),
        };
        let mut settings = Vec::new();
        for item in items {
            let Json::Text(text) = item else { return self.must_be("a list of strings") };
            settings.push(setting(text));
        }
        Ok(settings)
    }

    fn switch(&self) -> Result<bool> {
        match self.text() {
            Ok("true" | "1") => Ok(true),
            Ok("false" | "0") => Ok(false),
            _ => self.must_be("true or false"),
        }
    }

    pub fn number(&self) -> Result<usize> {
        match self.text().map(str::parse) {
            Ok(Ok(number)) => Ok(number),
            _ => self.must_be("a number from 0 up"),
        }
    }

    fn must_be<T>(&self, what: &str) -> Result<T> {
        Err(Error::Invalid(format!("the property `{}` must be {what}", self.key)))
    }
}

fn warn_of_ignored(key: &str) {
    if key.starts_with("functions/") {
        warn_once("the property `functions` has no effect, since OCCA's lambdas are not supported".into());
    } else if key == "okl/restrict" {
        warn_once("the property `okl/restrict` has no effect, since each back end has its own spelling".into());
    } else if key != "mode" {
        // Applications pass their device's `mode` on to kernels, and that is no misspelling of `modes`.
        warn_of_typo(key, KERNEL_KEYS);
    }
}

/// Applications keep their own keys among OCCA's, so only a near miss is worth a word.
pub(super) fn warn_of_typo(key: &str, known_keys: &[&str]) {
    for known in known_keys {
        let depth = known.split('/').count();
        let written = key.split('/').take(depth).collect::<Vec<_>>().join("/");
        let tolerance = (known.len() / 4).min(2);
        let is_near = strsim::osa_distance(&written, known) <= tolerance;
        if is_near && !known_keys.contains(&written.as_str()) {
            warn_once(format!("ignoring the unknown property `{written}`; did you mean `{known}`?"));
            return;
        }
    }
}
