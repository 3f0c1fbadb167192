//! By which way a prompt from elsewhere gets into a session, and how its model then takes it.

use super::replies::{self, can_cancel};
use super::terminal::{Setting, Terminal};
use super::{Inbox, Line};
use crate::moment::{Moment, Reach, Text};
use crate::profile::Hooked;
use crate::tasks::SHIELD;
use crate::{Errand, limits};

/// A prompt that Claude Code has been given, or will be, and whose hook has yet to come.
#[derive(Debug)]
pub(super) struct Relayed {
    text: String,
    /// It is in the conversation already, since it had to wait.
    is_told: bool,
}

impl Terminal {
    /// Whether a prompt goes in by stopping the session and resuming it, which makes that its user's
    /// own. It would also end the tasks that the session has left running.
    pub(crate) fn is_resumed_for_prompts(&self, can_start: bool) -> bool {
        can_start
            && self.whereabouts.job.is_some()
            && !(self.whereabouts.has_tasks && self.inbox().is_some())
    }

    /// The write that gives the text to the agent's socket for messages, if it has one.
    pub(crate) fn message(&mut self, text: &str, setting: &Setting<'_>) -> Option<Errand> {
        let inbox = self.inbox()?;
        let lines = replies::message(self.agent, inbox, &self.session, text, setting.random);
        let path = inbox.socket.clone();
        if self.agent == Hooked::Claude
            && !self.relayed.iter().any(|it| it.is_told && text.contains(&it.text))
        {
            self.relay(text, false);
        }
        Some(Errand::Tell { path, text: lines })
    }

    /// Tells a prompt now that the agent will get after its turn.
    pub(crate) fn tell_queued(&mut self, text: &str, id: &str) -> Moment<'static> {
        self.relay(text, true);
        Moment::Prompt { id: Text::owned(id), text: Some(Text::owned(text)) }
    }

    /// The mode in which it goes on in the background. Nothing from elsewhere turns permissions off.
    pub(crate) fn mode_to_keep(&self) -> &str {
        let is_kept = |mode: &&str| ["acceptEdits", "auto"].contains(mode);
        let mode = self.whereabouts.mode.as_deref().filter(is_kept).unwrap_or("default");
        if self.is_planning { "plan" } else { mode }
    }

    /// Where permissions are off, Claude Code holds a message until someone approves it there.
    pub(super) fn inbox(&self) -> Option<&Inbox> {
        self.inbox
            .as_ref()
            .filter(|_| self.whereabouts.mode.as_deref() != Some("bypassPermissions"))
    }

    pub(super) fn reach(&self, can_start: bool) -> Reach {
        let reply = match self.agent {
            Hooked::Claude if self.is_resumed_for_prompts(can_start) => None,
            Hooked::Claude if self.inbox().is_some() => Some("peer"),
            Hooked::Claude | Hooked::Qwen => Some("notice"),
            _ => Some("away"),
        };
        let cancel = match self.agent {
            Hooked::Claude => "next-step",
            agent if can_cancel(agent) => "next-hook",
            _ => "no",
        };
        Reach { reply, cancel: Some(cancel) }
    }

    /// The words of a prompt's hook, unless they are nobody's or have been told.
    pub(super) fn untold_prompt(&mut self, line: &Line<'_>) -> Option<Text<'static>> {
        let text = line.payload.submitted_prompt.as_deref().or(line.payload.prompt.as_deref());
        let text =
            text.filter(|text| line.missed.is_none() && !text.starts_with("<task-notification>"))?;
        let text = text.trim_start_matches(SHIELD);
        let index =
            self.relayed.iter().position(|it| text.trim_start().starts_with(it.text.trim()));
        let is_told = index.is_some_and(|index| self.relayed.remove(index).is_told);
        (!is_told).then(|| Text::owned(text))
    }

    /// The log shows that a message waits for the call under way, which is long before its hook does.
    pub(super) fn found_queued(&mut self, text: &str, time: u64) {
        let is_it = |it: &&mut Relayed| !it.is_told && it.text.trim() == text.trim();
        let Some(relayed) = self.relayed.iter_mut().find(is_it) else { return };
        relayed.is_told = true;
        let (id, text) = (Text(format!("queued-{time}").into()), Some(Text::owned(&relayed.text)));
        self.moments.push(Moment::Prompt { id, text });
    }

    fn relay(&mut self, text: &str, is_told: bool) {
        if self.relayed.len() == limits::QUEUED_PROMPTS {
            self.relayed.remove(0);
        }
        self.relayed.push(Relayed { text: text.to_owned(), is_told });
    }
}
