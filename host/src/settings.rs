//! Everything a runtime is told, and the variables that it comes from.

use std::time::Duration;

use tapline_core::{ACK_WINDOW, Config, Mode, Profile};
use tapline_journal::Home;

use crate::{Address, Error, variables};

const CAPTURE_LEVELS: &str = "one of none, metadata, redacted, full";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A machine's configuration, and where its servers, state folder and ports are.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The machine's part. Its `relay` and `journal` follow from the fields below.
    pub config: Config,
    /// The agent's server. A bridge needs it.
    pub agent: Option<Address>,
    /// The relay.
    pub relay: Option<Address>,
    /// The state folder. Plugins need it, and without it nothing is journalled.
    pub home: Option<Home>,
    /// Logs of sessions that have been quiet for longer are deleted.
    pub retention: Option<Duration>,
    /// The loopback port of the bridge's `/healthz`.
    pub bridge_port: Option<u16>,
    /// The loopback port of the plugin daemon's `/healthz`.
    pub daemon_port: Option<u16>,
    /// Whether a port or socket that cannot be had is only a warning.
    pub listeners_optional: bool,
}

impl Settings {
    /// Only `config`: no servers, state folder or ports.
    pub fn new(config: Config) -> Self {
        Self {
            config,
            agent: None,
            relay: None,
            home: None,
            retention: None,
            bridge_port: None,
            daemon_port: None,
            listeners_optional: false,
        }
    }

    /// `config`, overridden by the `AEP_*` variables that are set, with the state folder and the
    /// ports that it calls for. The servers are left to the caller.
    pub fn from_env(mut config: Config) -> Result<Self, Error> {
        let Profile { variable_prefix, bridge_port, daemon_port, .. } = config.profile;
        config.host = gethostname::gethostname().to_string_lossy().into_owned();
        read_capture(&mut config)?;
        config.control |=
            variables::switch(&format!("{variable_prefix}_SSE_CONTROL"))?.unwrap_or(false);
        config.attention_timeout =
            variables::millis("AEP_ATTENTION_TIMEOUT_MS")?.unwrap_or(config.attention_timeout);

        let guard_variable = format!("{variable_prefix}_SSE_ACK_GUARD_MS");
        config.ack_guard = variables::millis(&guard_variable)?.unwrap_or(config.ack_guard);
        if config.ack_guard.is_zero() || config.ack_guard >= ACK_WINDOW {
            let fault = format!(
                "must be above 0 and below the ack window of {} ms",
                ACK_WINDOW.as_millis()
            );
            return Err(Error::setting(&guard_variable, fault));
        }
        if config.answer_questions && !(config.control && config.bridge == Some(Mode::Primary)) {
            return Err(Error::setting(
                "--answer-questions",
                "needs a primary bridge with --control",
            ));
        }

        let port = |used: bool, name, default| -> Result<_, Error> {
            Ok(if used { variables::parsed(name, "a port")?.or(Some(default)) } else { None })
        };
        let days: Option<std::num::NonZeroU32> =
            variables::parsed("AEP_RETAIN_DAYS", "a number of days, 1 or more")?;
        Ok(Self {
            home: Some(Home::from_env()?),
            retention: days.map(|days| DAY * days.get()),
            bridge_port: port(config.bridge.is_some(), "AEP_SSE_IN_PORT", bridge_port)?,
            daemon_port: port(config.plugins, "AEP_ADAPTER_PORT", daemon_port)?,
            ..Self::new(config)
        })
    }

    /// `config`, overridden by only the variables that decide what events contain.
    pub fn capture_from_env(mut config: Config) -> Result<Config, Error> {
        read_capture(&mut config).map(|()| config)
    }
}

fn read_capture(config: &mut Config) -> Result<(), Error> {
    let severities = "one of debug, info, notice, warning, error, critical";
    config.min_severity =
        variables::parsed("AEP_MIN_SEVERITY", severities)?.unwrap_or(config.min_severity);
    config.capture = variables::parsed("AEP_CAPTURE", CAPTURE_LEVELS)?.unwrap_or(config.capture);
    config.attention_capture = variables::parsed("AEP_CAPTURE_ATTENTION", CAPTURE_LEVELS)?
        .unwrap_or(config.attention_capture);

    let redaction = &mut config.redaction;
    redaction.pii = variables::switch("AEP_REDACT_PII")?.unwrap_or(redaction.pii);
    redaction.home = std::env::home_dir().and_then(|home| home.into_os_string().into_string().ok());
    let listed = variables::text("AEP_SECRET_NAMES")?.unwrap_or_default();
    let names = listed.split([',', ' ']).filter(|name| !name.is_empty());
    for name in names.chain(["AEP_TOKEN"]) {
        redaction.secrets.extend(variables::text(name)?);
    }
    Ok(())
}
