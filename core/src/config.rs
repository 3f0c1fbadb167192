//! Everything a machine is told before its first input.

use std::fmt;
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;

use crate::aep::{Capture, Severity};
use crate::command::Power;
use crate::{Profile, QueryKind, Starting};

/// Every command is decided within this time, which the hello declares to the relay.
pub const ACK_WINDOW: Duration = Duration::from_secs(10);

/// What a machine listens to, what it may write, and what it reveals.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Config {
    /// The agent.
    pub profile: Profile,
    /// The host name in every event's `source`.
    pub host: String,
    /// Whether to attach to the agent's server, and as what.
    pub bridge: Option<Mode>,
    /// The gate: lets a primary bridge reply to permissions and abort runs.
    pub control: bool,
    /// Lets a bridge whose gate is on reply to questions too.
    pub answer_questions: bool,
    /// The gate for follow-up prompts, on every feed. Whoever sends one can make the agent do anything.
    pub accept_prompts: bool,
    /// Where tasks may be started, if the host can run programs. It needs `accept_prompts`.
    pub starting: Option<Starting>,
    /// Whether plugins connect. They take commands whatever the gate says.
    pub plugins: bool,
    /// Whether to join Codex's app server whenever there is one, beside its hooks. Needs `plugins`.
    pub app_server: bool,
    /// The queries that the host answers.
    pub queries: Vec<QueryKind>,
    /// Whether the host has a relay. Without one, commands come as [`Input::Command`](crate::Input::Command).
    pub relay: bool,
    /// Whether the host keeps a journal. Without one, nothing survives a restart.
    pub journal: bool,
    /// Whether the host tallies the files that sessions change, as an [`Errand`](crate::Errand).
    pub tallies: bool,
    /// Prices by the names of models. They win over the built-in ones.
    pub prices: std::collections::BTreeMap<String, crate::Price>,
    /// The capture ceiling of all but `attention.*` events.
    pub capture: Capture,
    /// The capture ceiling of `attention.*` events.
    pub attention_capture: Capture,
    /// What the redaction pipeline removes beyond its built-in patterns.
    pub redaction: Redaction,
    /// Events below this are not emitted. Acks always are.
    pub min_severity: Severity,
    /// How long a write may take before its command is accepted as "will try".
    /// At most nine tenths of [`ACK_WINDOW`] is used.
    pub ack_guard: Duration,
    /// How long a request from the hold-open hook waits for an answer.
    pub attention_timeout: Duration,
    /// After how long without input a person has left a terminal. `None` if that is not observed.
    pub quiet: Option<Duration>,
    /// For how long a run, or a scheduled prompt, keeps the computer awake.
    pub keep_awake: Option<Duration>,
    /// What [`Errand::StoreSchedule`](crate::Errand::StoreSchedule) has stored last, which is empty
    /// at first. `None` if the host cannot store prompts for later.
    pub schedule: Option<String>,
    /// The zone in which agents tell when a usage limit resets.
    pub time_zone: Option<TimeZone>,
}

impl Config {
    /// The defaults: no input, no relay, no journal, no control, and metadata outside prompts.
    pub fn new(profile: Profile) -> Self {
        Self {
            profile,
            host: "localhost".to_owned(),
            bridge: None,
            control: false,
            answer_questions: false,
            accept_prompts: false,
            starting: None,
            plugins: false,
            app_server: false,
            queries: Vec::new(),
            relay: false,
            journal: false,
            tallies: false,
            prices: Default::default(),
            capture: Capture::Metadata,
            attention_capture: Capture::Redacted,
            redaction: Redaction::default(),
            min_severity: Severity::Debug,
            ack_guard: Duration::from_secs(8),
            attention_timeout: Duration::from_secs(55),
            quiet: None,
            keep_awake: None,
            schedule: None,
            time_zone: None,
        }
    }

    /// The channels that a machine with this configuration writes.
    pub fn channels(&self) -> Vec<Channel> {
        let primary = self.bridge == Some(Mode::Primary);
        let companion = self.bridge == Some(Mode::Companion)
            || (primary && self.plugins && self.min_severity == Severity::Debug);
        [
            (self.plugins, Channel::Plugin),
            (primary, Channel::Primary),
            (companion, Channel::Companion),
        ]
        .into_iter()
        .filter_map(|(used, channel)| used.then_some(channel))
        .collect()
    }

    /// The channel of the events that are about the machine itself, and of a session that is first
    /// met in a command.
    pub(crate) fn own_channel(&self) -> Channel {
        match self.bridge {
            None => Channel::Plugin,
            Some(Mode::Primary) => Channel::Primary,
            Some(Mode::Companion) => Channel::Companion,
        }
    }

    /// The gate is honoured in primary mode only: a companion owns nothing to command.
    pub(crate) fn gate_is_on(&self) -> bool {
        self.control && self.bridge == Some(Mode::Primary)
    }

    pub(crate) fn grants(&self, power: Power) -> bool {
        match power {
            Power::Answer => self.takes_answers(),
            Power::Prompt => self.takes_prompts(),
        }
    }

    pub(crate) fn takes_answers(&self) -> bool {
        self.gate_is_on() || self.plugins
    }

    pub(crate) fn takes_prompts(&self) -> bool {
        self.accept_prompts && (self.plugins || self.bridge == Some(Mode::Primary))
    }
}

/// What a bridge is to the sessions it sees.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// A plugin may own them, so the bridge emits `x.*` events only.
    Companion,
    /// The bridge owns them and emits the whole mapping.
    Primary,
}

/// One way of observing an agent. Each has its own `source` and its own journal folder.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Channel {
    /// The plugin.
    #[default]
    Plugin,
    /// The primary bridge.
    Primary,
    /// The companion bridge.
    Companion,
}

impl Channel {
    /// The channel's name for an agent, such as `opencode-sse-primary`.
    pub fn name(self, profile: &Profile) -> String {
        let suffix = match self {
            Self::Plugin => "",
            Self::Primary => "-sse-primary",
            Self::Companion => "-sse-companion",
        };
        format!("{}{suffix}", profile.name)
    }
}

/// The operator's part of the redaction pipeline (AEP-0003 §9.4, rules b to d).
#[derive(Clone)]
#[non_exhaustive]
pub struct Redaction {
    /// Values to replace wherever they appear.
    pub secrets: Vec<String>,
    /// The home directory, which becomes `~`.
    pub home: Option<String>,
    /// Whether to replace e-mail addresses and phone numbers.
    pub pii: bool,
}

impl Default for Redaction {
    fn default() -> Self {
        Self { secrets: Vec::new(), home: None, pii: true }
    }
}

impl fmt::Debug for Redaction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Redaction");
        fields.field("home", &self.home).field("pii", &self.pii).finish_non_exhaustive()
    }
}

/// What differs between two starts of the same machine.
#[derive(Debug, Clone, Copy)]
pub struct Start {
    pub(crate) epoch: u64,
    pub(crate) seed: u64,
    pub(crate) wall_clock: SystemTime,
}

impl Start {
    /// `epoch` must exceed that of every earlier start. `seed` gives ids and jitter.
    /// `wall_clock` is the time at which `now` is zero.
    pub fn new(epoch: u64, seed: u64, wall_clock: SystemTime) -> Self {
        Self { epoch, seed, wall_clock }
    }
}
