//! The user-wide hooks by which an agent is watched and answered: where they go, and which they are.

use std::path::PathBuf;
use std::time::Duration;

use crate::files;

/// Just under 2^31 ms. Qwen 0.24 and Gemini 0.72 let a longer timeout expire at once.
const LONGEST: Duration = Duration::from_secs(2_147_483);

#[derive(Debug)]
pub(crate) struct Watch {
    /// Its folder where a `$VARIABLE` has moved it, and under `~`.
    folders: [&'static str; 2],
    /// Where hooks go in that folder.
    pub(crate) files: &'static [&'static str],
    pub(crate) calls: &'static [Call],
    pub(crate) next_step: &'static str,
}

/// One entry that runs the courier.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Call {
    pub(crate) event: &'static str,
    pub(crate) timeout: Duration,
    /// It runs in the background, and can wake an idle session.
    pub(crate) is_waiter: bool,
}

const fn told(event: &'static str) -> Call {
    Call { event, timeout: Duration::from_secs(30), is_waiter: false }
}

const fn held(event: &'static str) -> Call {
    Call { timeout: LONGEST, ..told(event) }
}

const fn waiter(event: &'static str) -> Call {
    Call { is_waiter: true, ..held(event) }
}

impl Watch {
    /// A quick look at whether the agent's own files call the courier.
    pub(crate) fn is_installed(&self) -> bool {
        let folder = self.folders().next().unwrap_or_default().0;
        let mut texts = self.files.iter().map(|name| files::read_roughly(&folder.join(name)));
        texts.any(|text| text.contains("tapline courier "))
    }

    /// The folder that the agent uses here, and then the usual one if that is another. Each comes
    /// with the nearest folder that is not tapline's to remove.
    pub(crate) fn folders(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        self.folders.into_iter().filter_map(files::expanded)
    }
}

/// Claude Code calls it for each few lines of a reply, and would not show them until it has ended.
pub(crate) const WRITING: &str = "MessageDisplay";
const RESTART: &str = "sessions that start from now on are watched";

pub(crate) const CLAUDE: Watch = Watch {
    folders: ["$CLAUDE_CONFIG_DIR", "~/.claude"],
    files: &["settings.json"],
    // Only the reply's text is `async`: a cancel goes out as a hook's answer, and the dialect needs
    // the others in order.
    calls: &[
        told("SessionStart"),
        waiter("SessionStart"),
        told("UserPromptSubmit"),
        told("PreToolUse"),
        held("PermissionRequest"),
        told("PostToolUse"),
        told("PostToolUseFailure"),
        // No other hook tells of a call that was refused with a comment.
        told("PostToolBatch"),
        told("Elicitation"),
        told("ElicitationResult"),
        told("Notification"),
        told("Stop"),
        waiter("Stop"),
        told("StopFailure"),
        told("SubagentStart"),
        told("SubagentStop"),
        told("PostCompact"),
        told("SessionEnd"),
        told(WRITING),
    ],
    next_step: RESTART,
};

pub(crate) const CODEX: Watch = Watch {
    folders: ["$CODEX_HOME", "~/.codex"],
    files: &["hooks.json", "config.toml"],
    calls: &[
        told("SessionStart"),
        told("UserPromptSubmit"),
        told("PreToolUse"),
        held("PermissionRequest"),
        told("PostToolUse"),
        held("Stop"),
        // It cuts a longer timeout of these two to this one, with a warning.
        Call { timeout: Duration::from_secs(3), ..told("Interrupt") },
        Call { timeout: Duration::from_secs(3), ..told("SessionEnd") },
        told("SubagentStart"),
        told("SubagentStop"),
        told("PostCompact"),
    ],
    next_step: "at its next start Codex says \"Hooks need review\"; trust those that run `tapline courier`, or it skips them",
};

pub(crate) const QWEN: Watch = Watch {
    folders: ["$QWEN_HOME", "~/.qwen"],
    files: &["settings.json"],
    calls: &[
        told("SessionStart"),
        told("UserPromptSubmit"),
        told("PreToolUse"),
        held("PermissionRequest"),
        told("PostToolUse"),
        told("PostToolUseFailure"),
        told("Notification"),
        told("Stop"),
        told("StopFailure"),
        told("SubagentStart"),
        told("SubagentStop"),
        told("PostCompact"),
        told("TodoCreated"),
        told("TodoCompleted"),
        told("SessionEnd"),
    ],
    next_step: RESTART,
};

pub(crate) const COPILOT: Watch = Watch {
    folders: ["$COPILOT_HOME", "~/.copilot"],
    files: &["hooks/tapline.json"],
    calls: &[
        told("sessionStart"),
        told("userPromptSubmitted"),
        told("preToolUse"),
        held("permissionRequest"),
        told("postToolUse"),
        told("postToolUseFailure"),
        told("notification"),
        held("agentStop"),
        told("errorOccurred"),
        told("subagentStart"),
        told("subagentStop"),
        told("sessionEnd"),
    ],
    next_step: RESTART,
};

pub(crate) const GEMINI: Watch = Watch {
    folders: ["$GEMINI_CLI_HOME/.gemini", "~/.gemini"],
    files: &["settings.json"],
    // Its PreCompress fires before every call of the model, whether or not anything is compressed.
    calls: &[
        told("SessionStart"),
        told("BeforeAgent"),
        told("BeforeTool"),
        told("AfterTool"),
        told("AfterModel"),
        told("Notification"),
        held("AfterAgent"),
        told("SessionEnd"),
    ],
    next_step: RESTART,
};
