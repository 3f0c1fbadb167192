//! The subagents that work within a terminal's session, and the logs that have their tokens.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Line;
use super::terminal::{Setting, Terminal};
use crate::dialect::values::{leniently, list, word};
use crate::moment::{Moment, Text, Usage};
use crate::profile::Hooked;
use crate::{capture, limits};

#[derive(Debug, Default)]
pub(super) struct Subagents {
    /// With the Unix millisecond of each one's start.
    running: BTreeMap<String, u64>,
    /// The last turn has left some in the background. A workflow has none between its steps.
    are_awaited: bool,
    unread: Vec<SubagentLog>,
}

/// The log of a subagent whose work in this run is over.
#[derive(Debug)]
pub(crate) struct SubagentLog {
    /// `None` if the run has ended before it.
    id: Option<String>,
    pub(crate) path: String,
    /// In Unix milliseconds. One that is resumed goes on in the same log.
    pub(crate) since: u64,
    pub(crate) last_words: Option<String>,
}

impl Subagents {
    pub(super) fn are_at_work(&self) -> bool {
        self.are_awaited || !self.running.is_empty()
    }

    /// Takes a stop hook's list of tasks. Gives their kinds, or `None` if the run goes on in one.
    /// A command or a monitor may well run for ever, so those do not keep a run open.
    pub(super) fn left_running(&mut self, tasks: &Value) -> Option<Vec<String>> {
        let open =
            list(tasks).filter(|task| ["running", "pending"].contains(&word(&task["status"])));
        let kinds = open.map(|task| capture::name(word(&task["type"])).to_owned());
        let kinds: Vec<_> = kinds.take(limits::CALLS_PER_SESSION).collect();
        self.are_awaited = kinds.iter().any(|kind| kind == "subagent" || kind == "workflow");
        (!self.are_awaited).then_some(kinds)
    }

    fn add_unread(&mut self, log: SubagentLog) {
        if self.unread.len() == limits::CALLS_PER_SESSION {
            self.unread.remove(0);
        }
        self.unread.push(log);
    }
}

impl Terminal {
    /// The log of this subagent, or without an id, of any that a run's end has cut off.
    pub(crate) fn take_subagent_log(&mut self, id: Option<&str>) -> Option<SubagentLog> {
        let unread = &mut self.subagents.unread;
        let index = unread.iter().position(|log| log.id.as_deref() == id.map(capture::name))?;
        Some(unread.remove(index))
    }

    pub(super) fn delegated(&mut self, line: &Line<'_>, has_stopped: bool, setting: &Setting<'_>) {
        let payload = &line.payload;
        let id = payload.agent_id.as_deref().unwrap_or_default();
        let name = capture::name(id).to_owned();
        let running = &mut self.subagents.running;
        if has_stopped {
            let since = running.remove(&name);
            // Claude Code's own helpers, such as the one that compacts, have no type and no start.
            if since.is_none() && payload.agent_type.as_deref() == Some("") {
                return self.moments.push(Moment::Other);
            }
            // The other agents log a subagent's tokens with the session's.
            let has_own_log = matches!(self.agent, Hooked::Claude | Hooked::Codex);
            let path = payload.agent_transcript_path.clone().filter(|_| has_own_log);
            if let Some(path) = path.filter(|path| path.len() <= limits::DIRECTORY_BYTES) {
                let said: Option<String> = leniently(payload.last_assistant_message);
                let last_words = said.as_deref().map(super::ending_of);
                let since = since.unwrap_or(self.run_began);
                self.subagents.add_unread(SubagentLog { id: Some(name), path, since, last_words });
            }
        } else if running.len() < limits::CALLS_PER_SESSION {
            running.insert(name, setting.hook_began());
        }
        let (id, kind) = (Text::owned(id), payload.agent_type.as_deref().map(Text::owned));
        self.moments.push(Moment::Delegated { id, kind, has_stopped, usage: Usage::default() });
    }

    /// The run is over. No hook tells of a subagent that Esc has ended with it.
    pub(super) fn forget_subagents(&mut self) {
        self.subagents.are_awaited = false;
        let transcript =
            self.whereabouts.transcript.as_deref().filter(|_| self.agent == Hooked::Claude);
        let folder = transcript.and_then(|path| path.strip_suffix(".jsonl"));
        for (id, since) in std::mem::take(&mut self.subagents.running) {
            if let Some(folder) = folder.filter(|_| !id.contains('/')) {
                let path = format!("{folder}/subagents/agent-{id}.jsonl");
                self.subagents.add_unread(SubagentLog { id: None, path, since, last_words: None });
            }
        }
    }
}
