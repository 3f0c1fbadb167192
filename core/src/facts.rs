//! What a request would let happen, in terms that are the same for every agent. It is all raw:
//! nothing here has been redacted or cut.

use serde_json::Value;

#[derive(Debug, Clone, Default)]
pub(crate) struct Facts {
    pub(crate) kind: Act,
    pub(crate) tool: Option<String>,
    /// The agent asks because a path is outside the project.
    pub(crate) is_outside: bool,
    /// Where the call runs, if it names a folder.
    pub(crate) folder: Option<String>,
    pub(crate) command: Option<String>,
    /// The model's own words for the call.
    pub(crate) description: Option<String>,
    pub(crate) paths: Vec<String>,
    pub(crate) url: Option<String>,
    pub(crate) files: Vec<File>,
    /// Its type and its task.
    pub(crate) subagent: Option<(String, String)>,
    pub(crate) plan: Option<String>,
    /// All of them, where the members above do not say it all.
    pub(crate) arguments: Option<Value>,
    /// They were due and have not come, so the call may run anywhere.
    pub(crate) lacks_arguments: bool,
}

/// The kinds of request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Act {
    /// Run a shell line.
    Shell,
    /// Read or search files.
    Read,
    /// Create, change, move or delete files.
    Edit,
    /// Fetch a URL.
    Fetch,
    /// Start a subagent.
    Subagent,
    /// Approve a plan.
    Plan,
    /// Any other tool.
    #[default]
    Other,
}

impl Act {
    /// The one that has this name in events.
    pub(crate) fn named(name: &str) -> Option<Self> {
        use Act::{Edit, Fetch, Other, Plan, Read, Shell, Subagent};
        [Shell, Read, Edit, Fetch, Subagent, Plan, Other].into_iter().find(|it| it.as_str() == name)
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Shell => "command",
            Self::Edit => "edit",
            Self::Read => "read",
            Self::Fetch => "fetch",
            Self::Subagent => "subagent",
            Self::Plan => "plan",
            Self::Other => "tool",
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct File {
    pub(crate) path: String,
    pub(crate) change: Change,
    /// Unified hunks, without a header.
    pub(crate) diff: Option<String>,
    pub(crate) content: Option<String>,
    /// What `diff` is made of, while it has not been compared with the file.
    pub(crate) replacements: Vec<Replacement>,
}

impl File {
    pub(crate) fn new(path: impl Into<String>, change: Change) -> Self {
        Self { path: path.into(), change, ..Self::default() }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Replacement {
    pub(crate) old: String,
    pub(crate) new: String,
    pub(crate) is_everywhere: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) enum Change {
    #[default]
    Edit,
    Add,
    Delete,
    Move(String),
}

impl Facts {
    /// Whether a person could tell from these what they allow.
    pub(crate) fn tell_enough(&self) -> bool {
        let is_told = |file: &File| {
            file.diff.is_some() || file.content.is_some() || file.change == Change::Delete
        };
        self.arguments.is_some()
            || match self.kind {
                Act::Shell => self.command.is_some() && !self.lacks_arguments,
                Act::Edit => !self.files.is_empty() && self.files.iter().all(is_told),
                Act::Read => !self.paths.is_empty(),
                Act::Fetch => self.url.is_some(),
                Act::Subagent => self.subagent.is_some(),
                Act::Plan => self.plan.is_some(),
                Act::Other => false,
            }
    }

    pub(crate) fn access(&self) -> Option<&'static str> {
        match self.kind {
            _ if !self.is_outside => None,
            Act::Read => Some("read"),
            Act::Edit => Some("write"),
            Act::Shell => Some("run"),
            _ => None,
        }
    }
}

/// A unified diff from its first hunk on. `None` if it has none.
pub(crate) fn hunks(diff: &str) -> Option<String> {
    let start = if diff.starts_with("@@") { 0 } else { diff.find("\n@@")? + 1 };
    Some(diff[start..].to_owned())
}

/// Whether these hunks change a file that had no line.
pub(crate) fn starts_empty(hunks: &str) -> bool {
    hunks.starts_with("@@ -0,0 ") || hunks.starts_with("@@ -1,0 ")
}

/// The hunk of a replacement whose place in the file is not known.
pub(crate) fn replacement(old: &str, new: &str) -> String {
    let marked =
        |mark, text: &str| -> String { text.lines().flat_map(|line| [mark, line, "\n"]).collect() };
    format!("@@\n{}{}", marked("-", old), marked("+", new))
}
