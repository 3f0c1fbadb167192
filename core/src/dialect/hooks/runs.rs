//! Where a terminal's runs begin and end.

use serde_json::Value;

use super::Line;
use super::payloads::fault;
use super::terminal::{Held, Setting, Terminal};
use crate::dialect::values::list;
use crate::moment::{Canceller, Moment, Outcome, Said, Text};
use crate::profile::Hooked;
use crate::{Id, capture, limits};

const TITLE_CHARACTERS: usize = 80;

impl Terminal {
    pub(super) fn begin_run(&mut self, setting: &Setting<'_>, moments: &mut Vec<Moment<'_>>) {
        if !std::mem::replace(&mut self.is_running, true) {
            // The agent can log its first answer before this hook's process has started.
            self.run_began = setting.unix_millis.saturating_sub(200);
            self.stale_looks = 20;
            self.looks_left = if self.agent == Hooked::Copilot { 5 } else { 0 };
        }
        if self.agent != Hooked::Claude {
            self.waiter = None;
        }
        moments.push(Moment::Busy);
    }

    pub(super) fn prompted<'a>(
        &mut self,
        line: &Line<'a>,
        setting: &Setting<'_>,
        moments: &mut Vec<Moment<'a>>,
    ) {
        let payload = &line.payload;
        // Qwen fires it again after each tool's result, without the prompt as it was typed.
        let is_repeat =
            self.agent == Hooked::Qwen && payload.submitted_prompt.is_none() && self.is_running;
        if is_repeat || line.is_subagents() || std::mem::take(&mut self.owes_echo) {
            return;
        }
        self.owes_idle = false;
        // A prompt cannot be typed over a dialog, and Gemini takes none in a turn: Esc, which has no hook, came first.
        if self.agent == Hooked::Gemini || (self.is_asking() && self.subagents.is_empty()) {
            self.end_run(Outcome::Cancelled(Canceller::User), moments);
        }
        let text = payload.submitted_prompt.clone().or(payload.prompt.clone());
        let text = text.filter(|text| !text.starts_with("<task-notification>"));
        let first_line =
            text.as_deref().and_then(|text| text.lines().find(|line| !line.trim().is_empty()));
        if let Some(title) = first_line.filter(|_| setting.has_content && !self.is_titled) {
            // Cut at a space, so that no part of a secret is left for redaction to miss.
            let end =
                title.char_indices().skip(TITLE_CHARACTERS).find(|(_, letter)| *letter == ' ');
            moments.push(Moment::titled(Some(Text::owned(
                &title[..end.map_or(title.len(), |(at, _)| at)],
            ))));
            self.is_titled = true;
        }
        moments.push(Moment::Prompt { id: Text::owned(setting.name), text });
        self.begin_run(setting, moments);
    }

    pub(super) fn stopped<'a>(
        &mut self,
        hook: Id,
        line: &Line<'a>,
        setting: &Setting<'_>,
        moments: &mut Vec<Moment<'a>>,
    ) -> Held {
        let payload = &line.payload;
        // All that Gemini tells of a failure of its provider.
        let has_failed = self.agent == Hooked::Gemini
            && payload
                .last_assistant_message
                .is_some_and(|text| text.get() == r#""[no response text]""#);
        let said = |text| Said {
            id: Text::owned(setting.name),
            message: Text::default(),
            text,
            is_finished: true,
        };
        moments.extend(
            payload
                .last_assistant_message
                .filter(|_| !has_failed)
                .map(said)
                .map(Box::new)
                .map(Moment::Said),
        );
        moments.extend(
            payload.input_tokens.map(|count| Moment::tokens(Text::owned(setting.name), count, 0)),
        );
        let is_delegated = |task: &Value| task["type"] == "subagent" && task["status"] == "running";
        // The work goes on in the background, and its result will begin another turn.
        if list(&payload.background_tasks).any(is_delegated) {
            return Held::No;
        }
        let no_reply = || Outcome::Failed(fault(&"no_response".into(), &Value::Null));
        self.ending = Some(if has_failed { no_reply() } else { Outcome::Finished });
        let is_listening = setting.is_away && !matches!(self.agent, Hooked::Claude | Hooked::Qwen);
        let held = self.wait_for_follow_up(hook, is_listening, setting);
        if self.log_file(setting.session).is_none() || matches!(held, Held::Told(..)) {
            self.finish_ending(moments);
        }
        held
    }

    pub(crate) fn finish_ending(&mut self, moments: &mut Vec<Moment<'_>>) {
        self.ending.take().into_iter().for_each(|outcome| self.end_run(outcome, moments));
    }

    pub(super) fn end_run(&mut self, outcome: Outcome, moments: &mut Vec<Moment<'_>>) {
        if std::mem::take(&mut self.is_running) {
            moments.push(Moment::ended(self.ending.take().unwrap_or(outcome)));
        }
        (self.asks, self.unconfirmed, self.calls) = (Vec::new(), Vec::new(), Vec::new());
        (self.is_to_stop, self.owes_echo) = (false, false);
        self.subagents.clear();
    }

    pub(super) fn delegated<'a>(&mut self, line: &Line<'a>, has_stopped: bool) -> Moment<'a> {
        let id = line.payload.agent_id.clone().unwrap_or_default();
        let name = capture::name(&id);
        if has_stopped {
            self.subagents.remove(name);
        } else if self.subagents.len() < limits::CALLS_PER_SESSION {
            self.subagents.insert(name.to_owned());
        }
        Moment::Delegated { id, kind: line.payload.agent_type.clone(), has_stopped }
    }
}
