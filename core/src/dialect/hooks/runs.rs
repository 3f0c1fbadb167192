//! Where a terminal's runs begin and end.

use super::Line;
use super::payloads::fault;
use super::terminal::{Held, Setting, Terminal};
use super::waits::Source;
use crate::Id;
use crate::dialect::values::leniently;
use crate::moment::{Canceller, Fault, Moment, Outcome, Text, Usage};
use crate::profile::Hooked;

impl Terminal {
    pub(super) fn begin_run(&mut self, setting: &Setting<'_>) {
        if !std::mem::replace(&mut self.is_running, true) {
            self.run_began = setting.hook_began();
            self.stale_looks = 20;
        }
        if self.agent != Hooked::Claude {
            self.waiter = None;
        }
        self.moments.push(Moment::Busy);
    }

    pub(super) fn prompted(&mut self, line: &Line<'_>, setting: &Setting<'_>) {
        let payload = &line.payload;
        // Qwen fires it again after each tool's result, without the prompt as it was typed.
        let is_repeat =
            self.agent == Hooked::Qwen && payload.submitted_prompt.is_none() && self.is_running;
        if is_repeat || line.is_subagents() || std::mem::take(&mut self.owes_echo) {
            return;
        }
        self.owes_idle = false;
        // A prompt cannot be typed over a dialog, and Gemini takes none in a turn: Esc, which has no hook, came first.
        let is_over = self.agent == Hooked::Gemini || self.is_asking();
        if is_over && !self.subagents.are_at_work() {
            self.end_run(self.silent_end());
        }
        let text = self.untold_prompt(line);
        self.moments.push(Moment::Prompt { id: Text::owned(setting.name), text });
        self.begin_run(setting);
    }

    pub(super) fn stopped(&mut self, hook: Id, line: &Line<'_>, setting: &Setting<'_>) -> Held {
        let mut reply: Option<String> = leniently(line.payload.last_assistant_message);
        // All that Gemini's hooks tell of a failure of its provider.
        let has_failed = self.agent == Hooked::Gemini
            && reply.take_if(|text| text == "[no response text]").is_some();
        if let Some(reply) = reply.filter(|text| !text.trim().is_empty()) {
            let (id, text) = (Text::owned(setting.name), Text(reply.into()));
            self.moments.push(Moment::Words { id, text, is_users: false });
        }
        let usage = line.payload.input_tokens.map(|count| Usage::of_tokens([count, 0, 0]));
        self.moments.extend(usage.map(|usage| Moment::tokens(Text::owned(setting.name), usage)));
        match self.subagents.left_running(&line.payload.background_tasks) {
            // Another kind of task, such as a teammate, keeps the run open while it asks.
            Some(kinds) if kinds.is_empty() || !self.is_asking_for_subagent() => {
                let had_tasks =
                    std::mem::replace(&mut self.whereabouts.has_tasks, !kinds.is_empty());
                // They change the way in for a prompt.
                if self.whereabouts.job.is_some() && had_tasks != self.whereabouts.has_tasks {
                    self.moments.push(Moment::Described(self.info(line, setting)));
                }
                self.moments.extend((!kinds.is_empty()).then_some(Moment::LeftRunning(kinds)))
            }
            // Their result will begin another turn.
            _ => {
                self.moments.push(Moment::AwaitingSubagents);
                return Held::No;
            }
        }
        let no_reply = || Outcome::Failed(Fault::new(Some("no_response"), None));
        self.end_run(if has_failed { no_reply() } else { Outcome::Finished });
        let is_listening = setting.is_away && !matches!(self.agent, Hooked::Claude | Hooked::Qwen);
        self.wait_for_follow_up(hook, is_listening, setting)
    }

    pub(super) fn failed(&mut self, line: &Line<'_>, setting: &Setting<'_>) {
        let payload = &line.payload;
        let mut fault = fault(&payload.error, &payload.error_details);
        // Claude Code's terminal shows these words, which say when a limit is reset.
        let shown: Option<String> = leniently(payload.last_assistant_message);
        if let Some(shown) =
            shown.filter(|_| self.agent == Hooked::Claude || fault.message.is_none())
        {
            fault.message = Some(Text(shown.into()));
        }
        // Copilot calls every error recoverable, and only its log says which have ended the run.
        if payload.recoverable && self.log_file().is_some() {
            self.setback = Some((setting.unix_millis, fault));
        } else {
            self.end_run(Outcome::Failed(fault));
        }
    }

    /// The agent's process has been looked at, which counts down to an end that is only expected.
    pub(crate) fn find_alive(&mut self) {
        match self.looks_left.checked_sub(1) {
            Some(left) => self.looks_left = left,
            None => self.finish_ending(),
        }
    }

    /// How a run has ended that no hook has told the end of. Only Esc does that.
    pub(super) fn silent_end(&self) -> Outcome {
        if self.may_have_missed { Outcome::Unknown } else { Outcome::Cancelled(Canceller::User) }
    }

    pub(crate) fn finish_ending(&mut self) {
        self.ending.take().into_iter().for_each(|outcome| self.end_run(outcome));
    }

    pub(super) fn end_run(&mut self, outcome: Outcome) {
        // Their answers may be among what was missed.
        self.lapse(|ask| ask.source != Source::Hook);
        if std::mem::take(&mut self.is_running) {
            self.moments.push(Moment::ended(self.ending.take().unwrap_or(outcome)));
        }
        (self.asks, self.unconfirmed, self.calls) = (Vec::new(), Vec::new(), Vec::new());
        (self.is_to_stop, self.owes_echo) = (false, false);
        (self.setback, self.attempts) = (None, 0);
        self.forget_subagents();
    }
}
