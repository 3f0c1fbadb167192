//! Tools under their portable kinds, and which of them a handler asks for.

use regex::bytes::{Regex, RegexBuilder};

use crate::agent::Agent;
use crate::table::CLAUDE;

/// The kinds that `tools` in `tapline.toml` may name.
pub(crate) const KIND_NAMES: [&str; 4] = ["shell", "read", "edit", "write"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ToolKind {
    Shell,
    Read,
    Edit,
    Write,
    /// One tool that both changes and creates files.
    Patch,
    Other,
}

impl ToolKind {
    /// The kinds it counts as. Handlers are told the first.
    pub(crate) fn names(self) -> &'static [&'static str] {
        match self {
            Self::Shell => &["shell"],
            Self::Read => &["read"],
            Self::Edit => &["edit"],
            Self::Write => &["write"],
            Self::Patch => &["edit", "write"],
            Self::Other => &["other"],
        }
    }
}

/// The tool that an event is about.
#[derive(Debug)]
pub(crate) struct Tool {
    pub(crate) name: String,
    pub(crate) kind: ToolKind,
}

impl Tool {
    pub(crate) fn new(agent: &Agent, name: String) -> Self {
        let is_named = |known: &str| known.eq_ignore_ascii_case(short_name(&name));
        // Claude's names are also what other agents send through Claude's settings.
        let known = agent.tools.iter().chain(CLAUDE.tools).find(|(known, _)| is_named(known));
        Self { kind: known.map_or(ToolKind::Other, |(_, kind)| *kind), name }
    }

    fn native_names(&self) -> [&str; 2] {
        [&self.name, short_name(&self.name)]
    }

    /// What Claude calls the tools of this kind.
    fn claude_names(&self) -> impl Iterator<Item = &str> {
        let same_kind = |kind: &ToolKind| self.kind.names().contains(&kind.names()[0]);
        let names =
            CLAUDE.tools.iter().filter(move |(_, kind)| same_kind(kind)).map(|(name, _)| *name);
        // A matcher for this one does not ask for every command.
        names.filter(|name| *name != "Monitor")
    }
}

/// Vibe puts its own tools in a namespace.
fn short_name(name: &str) -> &str {
    name.strip_prefix("file_system.").unwrap_or(name)
}

/// The tools for which a handler runs.
#[derive(Debug)]
pub(crate) enum ToolFilter {
    Any,
    /// Kinds or native names, in any case; a last `*` stands for any ending.
    Names(Vec<String>),
    /// A spec-kit matcher, which is also tried on Claude's names.
    Matcher(Regex),
}

impl ToolFilter {
    pub(crate) fn accepts(&self, tool: Option<&Tool>) -> bool {
        match (self, tool) {
            (Self::Any, _) => true,
            (_, None) => false,
            (Self::Names(wanted), Some(tool)) => {
                let mut names = tool.kind.names().iter().copied().chain(tool.native_names());
                names.any(|name| wanted.iter().any(|wanted| is_wanted(wanted, name)))
            }
            (Self::Matcher(matcher), Some(tool)) => {
                let mut names = tool.claude_names().chain(tool.native_names());
                names.any(|name| matcher.is_match(name.as_bytes()))
            }
        }
    }

    /// `A|B` is whole names in any case, and anything else a regular expression.
    pub(crate) fn from_matcher(matcher: &str) -> Result<Self, regex::Error> {
        let is_in_list = |byte: u8| byte.is_ascii_alphanumeric() || b"_-|".contains(&byte);
        let pattern = match matcher {
            "" | "*" => return Ok(Self::Any),
            _ if matcher.bytes().all(is_in_list) => &format!("(?i)^(?:{matcher})$"),
            _ => matcher,
        };
        RegexBuilder::new(pattern).unicode(false).build().map(Self::Matcher)
    }
}

fn is_wanted(wanted: &str, name: &str) -> bool {
    match wanted.strip_suffix('*') {
        Some(start) => name.get(..start.len()).is_some_and(|name| name.eq_ignore_ascii_case(start)),
        None => name.eq_ignore_ascii_case(wanted),
    }
}
