//! Options as a list of builds stores them: each setting is one object, as in `{"define": ["N", "8"]}`.

use serde::{Deserialize, Serialize};

use super::{Options, Setting};
use crate::Result;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ListedSetting {
    /// The one mode that it is for, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mode: Option<String>,
    #[serde(flatten)]
    setting: Setting,
}

impl Options {
    /// All the settings that bear on what is built, in order.
    pub(crate) fn to_listed(&self) -> Vec<ListedSetting> {
        let mut listed = Vec::new();
        for (mode, setting) in &self.settings {
            if !matches!(setting, Setting::Cache(_) | Setting::Verbose(_)) {
                listed.push(ListedSetting { mode: mode.map(|mode| mode.to_string()), setting: setting.clone() });
            }
        }
        listed
    }

    pub(crate) fn from_listed(listed: Vec<ListedSetting>) -> Result<Self> {
        let mut options = Self::new();
        for ListedSetting { mode, setting } in listed {
            options.settings.push((mode.map(|name| name.parse()).transpose()?, setting));
        }
        Ok(options)
    }
}
