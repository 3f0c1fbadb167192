//! What the user chose: flags win over variables, and variables over `config.toml`.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use tapline_core::Profile;
use tapline_journal::Home;

use crate::config_file::{self, Choices};
use crate::keys::{self, Key};
use crate::{Error, variables};

pub(crate) const DEFAULT_PORT: u16 = 8787;
const OTLP: &str = "OTEL_EXPORTER_OTLP_";

/// The user's settings, looked up by their keys in `config.toml`.
#[derive(Debug, Clone)]
pub struct Preferences {
    flags: BTreeMap<&'static str, String>,
    variable_prefix: &'static str,
    file: Choices,
}

/// A value that is right for its key.
#[derive(Debug, Clone)]
pub(crate) struct Choice {
    pub(crate) layer: Layer,
    /// The flag, the variable, or the file and line.
    pub(crate) origin: String,
    pub(crate) text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layer {
    Flag,
    Variable,
    File,
}

impl Preferences {
    /// The variables, and the state folder's `config.toml`. Any mistake in that is an error.
    pub fn load() -> Result<Self, Error> {
        let file = Home::from_env().ok().map(|home| config_file::read(&home.config_path()));
        Ok(Self {
            flags: BTreeMap::new(),
            variable_prefix: Profile::OPENCODE.variable_prefix,
            file: file.transpose()?.unwrap_or_default(),
        })
    }

    /// Adds the value of a flag, if the flag was given.
    pub fn with_flag(mut self, key: &'static str, value: Option<impl ToString>) -> Self {
        self.flags.extend(value.map(|value| (key, value.to_string())));
        self
    }

    /// The chosen value. A switch is a `bool`, and a list is joined by commas.
    pub fn get<T: FromStr>(&self, key: &str) -> Result<Option<T>, Error> {
        let parse = |Choice { origin, text, .. }| {
            text.parse().map_err(|_| Error::setting(&origin, "the value cannot be used here"))
        };
        self.choice(key)?.map(parse).transpose()
    }

    /// Whether a switch that is off by default has been turned on.
    pub fn is_on(&self, key: &str) -> Result<bool, Error> {
        Ok(self.get(key)?.unwrap_or(false))
    }

    /// The chosen agent, or else OpenCode.
    pub fn profile(&self) -> Result<&'static Profile, Error> {
        let name: Option<String> = self.get("profile")?;
        Ok(name.as_deref().and_then(Profile::named).unwrap_or(&Profile::OPENCODE))
    }

    /// Where a relay on this host is to listen. With TLS that is every address unless one is
    /// chosen, and with ACME the port on which an authority looks.
    pub fn listen_address(&self) -> Result<SocketAddr, Error> {
        let host = if self.has_tls()? { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST };
        let port = if self.choice("acme")?.is_some() { 443 } else { DEFAULT_PORT };
        let host = self.get("host")?.unwrap_or(host.into());
        Ok(SocketAddr::new(host, self.get("port")?.unwrap_or(port)))
    }

    /// Whether a relay on this host is to speak TLS.
    pub fn has_tls(&self) -> Result<bool, Error> {
        Ok(self.choice("tls_cert")?.or(self.choice("acme")?).is_some())
    }

    /// The chosen file. In `config.toml`, a path starts at the state folder or at `~/`.
    pub fn path(&self, key: &str) -> Result<Option<PathBuf>, Error> {
        let Some(Choice { layer, text, .. }) = self.choice(key)? else { return Ok(None) };
        Ok(Some(match text.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None if layer == Layer::File => Home::from_env()?.path().join(text),
            None => text.into(),
        }))
    }

    /// Whether a flag chose the value.
    pub fn is_flag(&self, key: &str) -> bool {
        self.flags.contains_key(key)
    }

    /// The flag, the variable, or the file and line that chose the value.
    pub fn origin(&self, key: &str) -> Result<Option<String>, Error> {
        Ok(self.choice(key)?.map(|choice| choice.origin))
    }

    /// The value in `config.toml`, whatever wins over it.
    pub fn in_file(&self, key: &str) -> Option<&str> {
        self.file.get(key).map(|choice| choice.text.as_str())
    }

    /// Some variables are named for the agent.
    pub(crate) fn for_profile(&self, profile: &Profile) -> Self {
        Self { variable_prefix: profile.variable_prefix, ..self.clone() }
    }

    /// A bare `--attach` does not hide it.
    pub(crate) fn url_in_files_attach(&self) -> Option<Choice> {
        self.file.get("attach").filter(|attach| attach.text.contains("://")).cloned()
    }

    pub(crate) fn choice(&self, name: &str) -> Result<Option<Choice>, Error> {
        let key = keys::named(name).map_err(|fault| Error::setting("settings", fault))?;
        if let Some(text) = self.flags.get(name) {
            let flag = format!("--{}", name.replace('_', "-"));
            return Choice::new(key, Layer::Flag, flag, Some(text)).map(Some);
        }
        if let Some(variable) = key.variable {
            let prefix = if variable.starts_with('_') { self.variable_prefix } else { "" };
            let variable = format!("{prefix}{variable}");
            // OpenTelemetry's variable for one signal wins over its variable for all.
            let for_logs = variable.strip_prefix(OTLP).map(|rest| format!("{OTLP}LOGS_{rest}"));
            for variable in for_logs.into_iter().chain([variable]) {
                if let Some(text) = variables::text(&variable)? {
                    return Choice::new(key, Layer::Variable, variable, Some(&text)).map(Some);
                }
            }
        }
        Ok(self.file.get(name).cloned())
    }
}

impl Choice {
    /// A wrong value is never echoed: a mistyped URL may hold a password.
    pub(crate) fn new(
        key: &Key,
        layer: Layer,
        origin: String,
        text: Option<&str>,
    ) -> Result<Self, Error> {
        match text.map(str::trim).and_then(key.kind.read) {
            Some(text) => Ok(Self { layer, origin, text }),
            None => Err(Error::setting(&origin, format!("expected {}", key.kind.expected))),
        }
    }
}
