//! What starting work needs of the host, and what a sender may choose of a task.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::dialect::values::word;
use crate::refusal::Refusal;
use crate::{Request, limits};

/// A command whose ack says `starting` has its outcome within this time.
pub const START_WINDOW: Duration = Duration::from_secs(120);
/// How many pictures a prompt may have.
pub const MAX_IMAGES: usize = 4;
/// Their size together. In base64, with the prompt, they fit in one event.
pub const MAX_IMAGE_BYTES: usize = 600 * 1024;
/// See [`Prompt::as_plain_text`].
pub(crate) const SHIELD: &str = "\u{2060}";
/// Where in a project tapline and Claude Code make worktrees of it.
const WORKTREES: [&str; 2] = ["/.tapline/worktrees/", "/.claude/worktrees/"];
const MEDIA_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/gif", "image/webp"];

/// A project is known by its folder's name, also in a worktree that lies inside it.
pub fn project_name(directory: &str) -> Option<&str> {
    project_folder(directory).rsplit(['/', '\\']).find(|part| !part.is_empty())
}

pub(crate) fn project_folder(directory: &str) -> &str {
    WORKTREES.iter().fold(directory, |path, trees| path.split(trees).next().unwrap_or(path))
}

/// Where and how a machine may start its agent.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Starting {
    /// A task's folder must be one of these, or below one. With none, sessions are only continued.
    pub roots: Vec<String>,
    /// How many started tasks may be at work at once.
    pub max_tasks: usize,
    /// The program and arguments that speak the Agent Client Protocol, if not the agent's usual ones.
    pub command: Option<Vec<String>>,
}

impl Default for Starting {
    fn default() -> Self {
        Self { roots: Vec::new(), max_tasks: 8, command: None }
    }
}

/// A program to run. No shell reads any of it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Program {
    /// Its name, which is looked for on `PATH`, and its arguments.
    pub command: Vec<String>,
    /// Where it runs, if that matters.
    pub folder: Option<String>,
    /// Variables to set, or to take away.
    pub variables: Vec<(&'static str, Option<String>)>,
    /// What it is to the machine.
    pub lifetime: Lifetime,
}

impl Program {
    /// One that runs where the host does, with the host's variables.
    pub fn new(command: &[impl AsRef<str>], lifetime: Lifetime) -> Self {
        let command = command.iter().map(|word| word.as_ref().to_owned()).collect();
        Self { command, folder: None, variables: Vec::new(), lifetime }
    }
}

/// How long a [`Program`] lives, and how the machine hears of it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a host that misses a new one should not compile")]
pub enum Lifetime {
    /// It runs to its end: one `Data` with its output, then `Done`. What it detaches lives on.
    Brief {
        /// Its standard input.
        input: String,
    },
    /// `Send` writes to it, and its output comes as `Data`. It ends, with all that it has started,
    /// on `Close` or when the host does.
    Tied,
    /// It outlives the host. `Done` comes once it has been started.
    Detached,
}

/// What the host finds out or prepares before work starts. Each is answered with JSON.
/// Paths in an answer have every link followed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a host that misses a new one should not compile")]
pub enum Groundwork {
    /// Give `has_program`, `has_hooks`, those `roots` that exist, and the `projects` in them.
    List {
        /// The agent's program.
        program: String,
        /// From [`Starting`].
        roots: Vec<String>,
    },
    /// Give the first of `paths` that is a `folder`, whether it `is_trusted` by the agent, and the `roots`.
    Find {
        /// What the sender may have meant.
        paths: Vec<String>,
        /// From [`Starting`].
        roots: Vec<String>,
    },
    /// Make a working tree on a new branch. Give its `folder` and `branch`, and whether it
    /// `lacks_handlers` that the project has.
    AddWorktree {
        /// A folder in a git repository.
        project: String,
        /// Letters and digits that no other has.
        name: String,
    },
    /// Take back a working tree in which nothing was done.
    RemoveWorktree {
        /// As it was given before.
        project: String,
        /// As it was given before.
        name: String,
    },
    /// Keep a picture in a private file for a while, and give its path, as a string.
    StorePicture {
        /// A name for the file, which no other has.
        name: String,
        /// Its bytes.
        base64: String,
    },
    /// Start the agent's own server, unless it runs, and give its `generation`, 1 or 2.
    StartServer,
    /// Ask that server. Give the `status` and the `body` of its answer.
    AskServer(Request),
    /// End the server that was started, unless a terminal shows it or it is the agent's own service.
    StopServer,
    /// Give the `channel` of a session's latest log, its `place` as [`Locate`](crate::Effect::Locate)
    /// stored that, and the `lines` that last told of its start, name, end and run.
    Recall {
        /// The session.
        session: String,
    },
}

/// How much an agent may do unasked. None of these lets a command run unasked outside a sandbox.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TaskMode {
    #[default]
    Ask,
    Edits,
    Plan,
}

/// What a feed is to start.
#[derive(Debug, Clone, Default)]
pub(crate) struct Task {
    /// The one that it continues, unless it is new.
    pub(crate) session: Option<Arc<str>>,
    /// That of a new one exists, and is one that the user has allowed.
    pub(crate) folder: String,
    pub(crate) prompt: Prompt,
    pub(crate) mode: TaskMode,
    /// Letters, digits and a few signs, and no dash at its start.
    pub(crate) model: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Prompt {
    pub(crate) text: String,
    pub(crate) images: Vec<Image>,
}

#[derive(Debug, Clone)]
pub(crate) struct Image {
    pub(crate) media_type: &'static str,
    /// Valid, and with its padding.
    pub(crate) base64: String,
}

impl Prompt {
    /// From a command's data.
    pub(crate) fn read(data: &Value) -> Result<Self, Refusal> {
        let text = Some(word(&data["text"])).filter(|text| !text.trim().is_empty());
        let text = text.ok_or(Refusal::NO_TEXT)?;
        let images = match &data["images"] {
            _ if text.len() > limits::TEXT_BYTES => return Err(Refusal::LONG_TEXT),
            Value::Null => Vec::new(),
            Value::Array(images) => {
                images.iter().map(Image::read).collect::<Option<_>>().ok_or(Refusal::BAD_IMAGE)?
            }
            _ => return Err(Refusal::BAD_IMAGE),
        };
        let bytes = images.iter().map(|it| it.base64.trim_end_matches('=').len() * 3 / 4);
        if images.len() > MAX_IMAGES || bytes.sum::<usize>() > MAX_IMAGE_BYTES {
            return Err(Refusal::LARGE_IMAGES);
        }
        Ok(Self { text: text.to_owned(), images })
    }

    /// Agents take a prompt that starts with one of these signs for a command of their own, such as
    /// Copilot's `/allow-all`. An invisible character before it keeps it a prompt.
    pub(crate) fn as_plain_text(&self) -> String {
        let start = self.text.trim_start_matches(|it: char| it.is_whitespace() || it == '\u{feff}');
        let shield = if start.starts_with(['/', '!', '$']) { SHIELD } else { "" };
        format!("{shield}{}", self.text)
    }
}

impl Image {
    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }

    fn read(image: &Value) -> Option<Self> {
        let media_type = MEDIA_TYPES.into_iter().find(|known| image["type"] == *known)?;
        let base64 = image["data"].as_str()?;
        let digits = base64.trim_end_matches('=');
        let is_valid =
            digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
                && !digits.is_empty()
                && base64.len().is_multiple_of(4)
                && base64.len() - digits.len() <= 2;
        is_valid.then(|| Self { media_type, base64: base64.to_owned() })
    }
}
