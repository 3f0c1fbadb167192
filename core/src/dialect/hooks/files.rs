//! The files in which agents keep what their hooks leave out. None is documented, so whatever is
//! missing or has another shape is passed over.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::terminal::Terminal;
use crate::dialect::values::{count, word};
use crate::identity::parse_unix_millis;
use crate::moment::{Canceller, Moment, Outcome, Said, Text};
use crate::profile::Hooked;

/// A line of Claude Code's or Gemini's transcript, or of Copilot's log of events.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    id: Text<'a>,
    timestamp: Text<'a>,
    message: Message<'a>,
    content: Option<&'a RawValue>,
    data: Data<'a>,
    #[serde(rename = "toolCalls")]
    calls: Vec<Call<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    usage: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Data<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    usage: Value,
    prompt_cache_break_state: Value,
    input: Value,
    result: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call<'a> {
    #[serde(borrow)]
    status: Text<'a>,
}

impl Terminal {
    /// Claude Code says there whether it works, waits for a person or rests.
    pub(crate) fn status_file(&self) -> Option<String> {
        let (home, process) = (self.whereabouts.home.as_ref()?, self.whereabouts.process?);
        (self.agent == Hooked::Claude).then(|| format!("{home}/sessions/{process}.json"))
    }

    pub(crate) fn log_file(&self, session: &str) -> Option<String> {
        let is_a_name = session.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        match (self.agent, &self.whereabouts.home) {
            (Hooked::Copilot, Some(home)) if is_a_name => {
                Some(format!("{home}/session-state/{session}/events.jsonl"))
            }
            (Hooked::Claude | Hooked::Gemini, _) => self.whereabouts.transcript.clone(),
            _ => None,
        }
    }

    pub(crate) fn read_status(&mut self, session: &str, json: &[u8]) -> Vec<Moment<'static>> {
        let file: Value = serde_json::from_slice(json).unwrap_or_default();
        let Some(status) = file["status"].as_str().filter(|_| file["sessionId"] == session) else {
            return Vec::new();
        };
        self.has_status = true;
        // The file trails the hooks, and a hook may be on its way: only a status that lasts counts.
        let lasts = self.last_status.replace(status.to_owned()).is_some_and(|last| last == status);
        let mut moments = Vec::new();
        self.stale_looks = if status == "idle" { self.stale_looks.saturating_sub(1) } else { 0 };
        match status {
            "waiting" => self.asks.iter_mut().for_each(|ask| ask.was_shown |= ask.is_prompt_live),
            "busy" if lasts => {
                self.settle(|ask| ask.was_shown && !ask.is_denied, true, &mut moments)
            }
            "idle" if lasts && self.stale_looks == 0 && self.subagents.is_empty() => {
                self.end_run(Outcome::Cancelled(Canceller::User), &mut moments)
            }
            _ => {}
        }
        moments
    }

    /// Without a log, looks at the process count down to the end of a run.
    pub(crate) fn find_alive(&mut self, session: &str, moments: &mut Vec<Moment<'_>>) {
        if self.log_file(session).is_none() {
            self.reach_log_end(moments);
        }
    }

    /// The log has nothing new, so a run that has ended may have no more to tell.
    pub(crate) fn reach_log_end(&mut self, moments: &mut Vec<Moment<'_>>) {
        match self.looks_left.checked_sub(1).filter(|_| self.ending.is_some()) {
            Some(left) => self.looks_left = left,
            None => self.finish_ending(moments),
        }
    }

    pub(crate) fn read_log<'a>(&mut self, line: &'a str) -> Vec<Moment<'a>> {
        let entry: Entry<'a> = serde_json::from_str(line).unwrap_or_default();
        let mut moments = Vec::new();
        if parse_unix_millis(&entry.timestamp).is_none_or(|time| time < self.run_began) {
            return moments;
        }
        let stopped = Outcome::Cancelled(Canceller::User);
        match (self.agent, &*entry.kind) {
            (Hooked::Claude, "assistant") => {
                let Message { id, usage } = entry.message;
                let inputs =
                    ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
                let input =
                    inputs.iter().map(|name| count(&usage[name])).fold(0, u64::saturating_add);
                moments.push(Moment::tokens(id, input, count(&usage["output_tokens"])));
            }
            (Hooked::Copilot, "session.usage_record") => {
                let [input, output] =
                    ["inputTokens", "outputTokens"].map(|name| count(&entry.data.usage[name]));
                moments.push(Moment::tokens(entry.id, input, output));
            }
            (Hooked::Copilot, "assistant.message") => {
                let said = |text| Said {
                    id: entry.id.clone(),
                    message: entry.id,
                    text,
                    is_finished: true,
                };
                moments.extend(entry.data.content.map(said).map(Box::new).map(Moment::Said));
            }
            (Hooked::Copilot, "permission.completed") => {
                let is_allowed = word(&entry.data.result["kind"]).starts_with("approved");
                let first =
                    self.asks.iter().find(|ask| ask.hook.is_none()).map(|ask| ask.ask.id.clone());
                self.settle(|ask| Some(&ask.ask.id) == first.as_ref(), is_allowed, &mut moments);
            }
            // Esc before the first word of a reply takes the turn back, and leaves only this.
            (Hooked::Copilot, "session.usage_checkpoint")
                if entry.data.prompt_cache_break_state[0]["pendingRewriteSources"][0]
                    == "rewind" =>
            {
                self.end_run(stopped, &mut moments);
            }
            // The start of the stop hook, which comes after the last of the reply.
            (Hooked::Copilot, "hook.start")
                if entry.data.input["stopReason"].is_string()
                    && entry.data.input["parentAgentId"].is_null() =>
            {
                self.looks_left = 0;
            }
            (Hooked::Copilot, "abort") => self.end_run(stopped, &mut moments),
            (Hooked::Gemini, "info")
                if entry.content.is_some_and(|text| text.get() == r#""Request cancelled.""#) =>
            {
                self.end_run(stopped, &mut moments);
            }
            (Hooked::Gemini, _) if entry.calls.iter().any(|call| &*call.status == "cancelled") => {
                self.end_run(stopped, &mut moments);
            }
            _ => {}
        }
        moments
    }
}
