//! Where a terminal's log is, and what its entries mean for the run under way.

use super::Entry;
use crate::dialect::hooks::Terminal;
use crate::moment::{Canceller, Moment, Outcome, Text};
use crate::profile::Hooked;

/// Copilot logs that an error was final within this time of telling its hook.
const VERDICT_MILLIS: u64 = 500;

impl Terminal {
    pub(crate) fn log_file(&self) -> Option<String> {
        let session = &self.session;
        let is_a_name = session.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        match (self.agent, &self.whereabouts.home) {
            (Hooked::Copilot, Some(home)) if is_a_name => {
                Some(format!("{home}/session-state/{session}/events.jsonl"))
            }
            (Hooked::Copilot, _) => None,
            _ => self.whereabouts.transcript.clone(),
        }
    }

    /// Whether this Unix millisecond is in the latest run, or after it.
    pub(crate) fn is_of_run(&self, time: u64) -> bool {
        time >= self.run_began
    }

    /// `time` is the entry's, in Unix milliseconds.
    pub(crate) fn heed(&mut self, time: u64, entry: &Entry) {
        if !self.is_of_run(time) || !self.is_running {
            return;
        }
        match entry {
            Entry::Retry(attempt) => {
                let message =
                    format!("The request to the model failed. This is attempt {attempt}.");
                self.retry(*attempt, Some(Text(message.into())));
            }
            Entry::Spent(_) => {
                self.setback.take_if(|(at, _)| *at <= time);
                if std::mem::take(&mut self.attempts) > 0 {
                    self.moments.push(Moment::Busy);
                }
            }
            // A call from before a restart is known only by its id.
            Entry::Command { call, input } => {
                let known = self.calls.iter_mut().filter(|it| it.id == *call && it.input.is_null());
                known.for_each(|known| known.input = input.clone());
            }
            Entry::Queued(text) => self.found_queued(text, time),
            Entry::Failed(fault) => self.end_run(Outcome::Failed(fault.clone())),
            Entry::Cancelled => self.end_run(Outcome::Cancelled(Canceller::User)),
            Entry::Answered { is_allowed } => {
                let first = self.asks.iter().find(|ask| ask.hook.is_none());
                let first = first.map(|ask| ask.ask.id.clone());
                self.settle(|ask| Some(&ask.ask.id) == first.as_ref(), *is_allowed);
            }
            _ => {}
        }
    }

    /// The log has nothing more, or cannot be read. An error that it does not call final is retried.
    pub(crate) fn reach_log_end(&mut self, unix_millis: u64, is_readable: bool) {
        match self.setback.take_if(|(at, _)| *at + VERDICT_MILLIS <= unix_millis) {
            Some((_, fault)) if is_readable => self.retry(self.attempts.max(1) + 1, fault.message),
            Some((_, fault)) => self.end_run(Outcome::Failed(fault)),
            None => {}
        }
    }

    fn retry(&mut self, attempt: u64, message: Option<Text<'static>>) {
        self.attempts = attempt;
        self.moments.push(Moment::Retry { attempt, message });
    }
}
