//! How far the journal of an earlier start had got, for the feed that picks up from there.

use super::Journalled;
use super::sight::{LOST, RESTORED};

/// Each is a time in Unix milliseconds.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Past {
    /// Without a run's end, the session's first event.
    pub(crate) last_run_end: u64,
    pub(crate) last_prompt: u64,
    pub(crate) last_reply: u64,
    /// Of all the lines that are about the agent, and not about gaps.
    pub(crate) last_heard: u64,
}

impl Past {
    pub(super) fn restore(&mut self, line: &Journalled<'_>) {
        if self.last_run_end == 0 {
            self.last_run_end = line.unix_millis;
        }
        match line.event.kind() {
            "run.finished" | "run.failed" | "run.cancelled" => self.last_run_end = line.unix_millis,
            "run.started" | "message.user.submitted" => self.last_prompt = line.unix_millis,
            "message.agent.replied" => self.last_reply = line.unix_millis,
            LOST | RESTORED => return,
            _ => {}
        }
        self.last_heard = self.last_heard.max(line.unix_millis);
    }
}
