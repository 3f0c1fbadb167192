//! What differs between agents, as data.

/// An agent's names and habits. Its routes and events follow from its version alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// The `agent` of every event, and the vendor in `x.{vendor}.*`.
    pub name: &'static str,
    /// The product's name, for messages.
    pub title: &'static str,
    /// The agent's executable.
    pub program: &'static str,
    /// What tapline's own variables for this agent start with, as in `AEP_OPENCODE_URL`.
    pub variable_prefix: &'static str,
    /// Its HTTP server, if it has one.
    pub server: Option<&'static Server>,
    pub(crate) family: Family,
    /// Whether it says what a run has cost.
    pub(crate) tells_prices: bool,
    /// How long an `always` lasts, if that is the same for all its requests.
    pub(crate) grants_last: Option<&'static str>,
}

/// How to reach an agent's server, and the ports of tapline's bridge and daemon for it.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Server {
    /// The vendor's variable for the server's password.
    pub password_variable: &'static str,
    /// The vendor's variable for the server's user name.
    pub username_variable: &'static str,
    /// The user name when that variable is unset.
    pub default_username: &'static str,
    /// Where the server listens unless told otherwise.
    pub default_url: &'static str,
    /// The background service's discovery file, below the XDG state folder.
    pub service_file: Option<&'static str>,
    /// The header that names a request's project directory.
    pub directory_header: &'static str,
    /// The port of the bridge's `/healthz`.
    pub bridge_port: u16,
    /// The port of the plugin daemon's `/healthz`.
    pub daemon_port: u16,
}

/// Which dialect an agent speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    OpenCode,
    /// OpenCode 1.x, with suggestions.
    Kilo,
    Hooks(Hooked),
    /// It is known only by the Agent Client Protocol.
    Acp,
}

/// An agent that is reached by its hooks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Hooked {
    #[default]
    Claude,
    Codex,
    Qwen,
    Copilot,
    Gemini,
}

impl Profile {
    /// OpenCode 1.0, 1.x and 2.
    pub const OPENCODE: Self = Self {
        name: "opencode",
        title: "OpenCode",
        program: "opencode",
        variable_prefix: "AEP_OPENCODE",
        server: Some(&Server {
            password_variable: "OPENCODE_SERVER_PASSWORD",
            username_variable: "OPENCODE_SERVER_USERNAME",
            default_username: "opencode",
            default_url: "http://127.0.0.1:4096",
            service_file: Some("opencode/service.json"),
            directory_header: "x-opencode-directory",
            bridge_port: 4320,
            daemon_port: 8390,
        }),
        tells_prices: true,
        grants_last: None,
        family: Family::OpenCode,
    };

    /// Kilo Code's command-line agent.
    pub const KILOCODE: Self = Self {
        name: "kilocode",
        title: "Kilo",
        program: "kilo",
        variable_prefix: "AEP_KILOCODE",
        server: Some(&Server {
            password_variable: "KILO_SERVER_PASSWORD",
            username_variable: "KILO_SERVER_USERNAME",
            default_username: "kilo",
            default_url: "http://127.0.0.1:4096",
            service_file: None,
            directory_header: "x-kilo-directory",
            bridge_port: 4322,
            daemon_port: 8391,
        }),
        tells_prices: true,
        grants_last: Some("in every project, for good"),
        family: Family::Kilo,
    };

    /// Every profile that has a server and a plugin.
    pub const ALL: &[Self] = &[Self::OPENCODE, Self::KILOCODE];

    /// Every profile that is reached by hooks. They connect as plugins do.
    pub const HOOKED: &[Self] = &[
        Self::with_hooks("claude-code", "Claude Code", "claude", "AEP_CLAUDE_CODE", Hooked::Claude),
        Self::with_hooks("codex", "Codex", "codex", "AEP_CODEX", Hooked::Codex),
        Self::with_hooks("qwen-code", "Qwen Code", "qwen", "AEP_QWEN_CODE", Hooked::Qwen),
        Self::with_hooks(
            "copilot-cli",
            "Copilot CLI",
            "copilot",
            "AEP_COPILOT_CLI",
            Hooked::Copilot,
        ),
        Self::with_hooks("gemini-cli", "Gemini CLI", "gemini", "AEP_GEMINI_CLI", Hooked::Gemini),
    ];

    /// The profile with this [`name`](Self::name).
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().chain(Self::HOOKED).find(|profile| profile.name == name)
    }

    /// The profile with this name, or with this program.
    pub fn known_as(word: &str) -> Option<&'static Self> {
        Self::ALL.iter().chain(Self::HOOKED).find(|it| it.name == word || it.program == word)
    }

    /// The profile of an agent that tapline knows only as speaking the Agent Client Protocol.
    /// [`Starting::command`](crate::Starting::command) says how to run it.
    pub const fn by_acp(name: &'static str) -> Self {
        Self {
            family: Family::Acp,
            ..Self::with_hooks(name, name, name, "AEP_ACP", Hooked::Gemini)
        }
    }

    /// Whether its tasks are started by the Agent Client Protocol.
    pub fn is_started_by_acp(&self) -> bool {
        use Hooked::{Copilot, Gemini, Qwen};
        matches!(self.family, Family::Acp | Family::Hooks(Copilot | Gemini | Qwen))
    }

    pub(crate) fn hooked(&self) -> Option<Hooked> {
        if let Family::Hooks(agent) = self.family { Some(agent) } else { None }
    }

    const fn with_hooks(
        name: &'static str,
        title: &'static str,
        program: &'static str,
        variable_prefix: &'static str,
        agent: Hooked,
    ) -> Self {
        Self {
            name,
            title,
            program,
            variable_prefix,
            server: None,
            tells_prices: false,
            grants_last: None,
            family: Family::Hooks(agent),
        }
    }
}
