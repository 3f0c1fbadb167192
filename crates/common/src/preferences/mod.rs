//! What the user chose: flags win over variables, and variables over `config.toml`.
//!
//! To add a setting, add a field to [`Values`] or to one of its tables.

mod file;
mod kinds;
mod values;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};
use tapline_core::Profile;
use values::{AGENT_VARIABLES, OTLP_VARIABLES, VARIABLES};
pub use values::{Agent, Alerts, Attach, Export, Ntfy, Otlp, Push, Values, Webhook};

use crate::{Error, StateFolder, variables};

pub(crate) const DEFAULT_PORT: u16 = 8787;
const OTLP_PREFIX: &str = "OTEL_EXPORTER_OTLP_";

/// The user's settings. It dereferences to the [`Values`] that win.
#[derive(Clone)]
pub struct Preferences {
    chosen: Values,
    /// What the flags alone say.
    pub flags: Values,
    /// What the variables alone say.
    pub variables: Values,
    /// What `config.toml` alone says.
    pub file: Values,
    /// A later one wins.
    entries: Vec<Entry>,
}

/// A value that the user gave for one key.
#[derive(Debug, Clone)]
struct Entry {
    layer: Layer,
    /// A key in a table has dots, as in `alerts.ntfy.topic`.
    key: String,
    /// The flag, the variable, or the file and line.
    origin: String,
    value: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Layer {
    File,
    Variable,
    Flag,
}

impl Preferences {
    /// The variables, and the state folder's `config.toml`. Any mistake in them is an error.
    pub fn load() -> Result<Self, Error> {
        Self::with_flags(&())
    }

    /// As [`load`](Self::load), under a struct of flags whose fields are named as their keys.
    pub fn with_flags(flags: &impl Serialize) -> Result<Self, Error> {
        let file = StateFolder::from_env().ok().map(|folder| file::read(&folder.config_path()));
        let mut entries = file.transpose()?.unwrap_or_default();
        for (key, value) in json!(flags).as_object().into_iter().flatten() {
            if !value.is_null() {
                let flag = format!("--{}", key.replace('_', "-"));
                entries.push(Entry::new(Layer::Flag, key, flag, value.clone())?);
            }
        }
        for (key, variable) in VARIABLES {
            add_variable(&mut entries, key, variable)?;
        }
        Self::of(entries)
    }

    /// With the variables that are named for this agent.
    pub fn for_profile(&self, profile: &Profile) -> Result<Self, Error> {
        let mut entries = self.entries.clone();
        for (key, ending) in AGENT_VARIABLES {
            add_variable(&mut entries, key, &format!("{}{ending}", profile.variable_prefix))?;
        }
        Self::of(entries)
    }

    /// With OpenTelemetry's variables, or `None` if no collector is named. Only the export reads
    /// them, since they may be meant for another program.
    pub fn for_export(&self) -> Result<Option<Self>, Error> {
        let mut entries = self.entries.clone();
        for (key, variable) in OTLP_VARIABLES {
            let key = format!("export.otlp.{key}");
            // The variable for one signal wins over the variable for all.
            if let Some(rest) = variable.strip_prefix(OTLP_PREFIX) {
                add_variable(&mut entries, &key, &format!("{OTLP_PREFIX}LOGS_{rest}"))?;
            }
            add_variable(&mut entries, &key, variable)?;
            if entries.iter().all(|entry| entry.key != "export.otlp.endpoint") {
                return Ok(None);
            }
        }
        Self::of(entries).map(Some)
    }

    /// The chosen agent, or else OpenCode.
    pub fn profile(&self) -> &'static Profile {
        self.profile.as_deref().and_then(Profile::named).unwrap_or(&Profile::OPENCODE)
    }

    /// Where a relay on this host is to listen. With TLS that is every address unless one is
    /// chosen, and with ACME the port on which an authority looks.
    pub fn listen_address(&self) -> SocketAddr {
        let host = if self.has_tls() { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST };
        let port = if self.acme.is_some() { 443 } else { DEFAULT_PORT };
        SocketAddr::new(self.host.unwrap_or(host.into()), self.port.unwrap_or(port))
    }

    /// Whether a relay on this host is to speak TLS.
    pub fn has_tls(&self) -> bool {
        self.tls_cert.is_some() || self.acme.is_some()
    }

    /// The file that a field names. In `config.toml`, a relative path starts at the state folder.
    pub fn path(&self, field: fn(&Values) -> &Option<PathBuf>) -> Option<PathBuf> {
        let in_file =
            || Some(StateFolder::from_env().ok()?.path().join(field(&self.file).as_ref()?));
        field(&self.flags).clone().or(field(&self.variables).clone()).or_else(in_file)
    }

    /// For a message: the flag, the variable, or the file and line that gave this key, if any did.
    pub fn origin(&self, key: &str) -> Option<&str> {
        self.entries.iter().rfind(|entry| entry.key == key).map(|entry| entry.origin.as_str())
    }

    fn of(mut entries: Vec<Entry>) -> Result<Self, Error> {
        entries.sort_by_key(|entry| entry.layer);
        let layer = |layer| values("settings", entries.iter().filter(|it| it.layer == layer));
        Ok(Self {
            chosen: values("settings", &entries)?,
            flags: layer(Layer::Flag)?,
            variables: layer(Layer::Variable)?,
            file: layer(Layer::File)?,
            entries,
        })
    }
}

impl std::ops::Deref for Preferences {
    type Target = Values;

    fn deref(&self) -> &Values {
        &self.chosen
    }
}

/// Only where each setting was given, since some are secrets.
impl std::fmt::Debug for Preferences {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.entries.iter().map(|entry| &entry.origin)).finish()
    }
}

impl Entry {
    /// Each entry is checked alone, so that a mistake names its origin.
    fn new(layer: Layer, key: &str, origin: String, value: Value) -> Result<Self, Error> {
        let entry = Self { layer, key: key.to_owned(), origin, value };
        values(&entry.origin, [&entry])?;
        Ok(entry)
    }
}

/// A variable is not read if a flag or an earlier variable has given its key.
fn add_variable(entries: &mut Vec<Entry>, key: &str, variable: &str) -> Result<(), Error> {
    if !entries.iter().any(|entry| entry.key == key && entry.layer != Layer::File)
        && let Some(text) = variables::text(variable)?
    {
        entries.push(Entry::new(Layer::Variable, key, variable.to_owned(), text.into())?);
    }
    Ok(())
}

fn values<'a>(origin: &str, entries: impl IntoIterator<Item = &'a Entry>) -> Result<Values, Error> {
    let mut tree = json!({});
    for Entry { key, value, .. } in entries {
        *key.split('.').fold(&mut tree, |table, word| &mut table[word]) = value.clone();
    }
    serde_json::from_value(tree).map_err(|error| Error::setting(origin, error))
}
