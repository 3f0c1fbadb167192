//! The log in which an agent keeps its conversation, read for what its hooks leave out: its words
//! before a call, its tokens and its errors. No such log is documented, so whatever is missing or has
//! another shape is passed over.

mod formats;
mod heed;

use serde::Deserialize;
use serde_json::Value;

use super::calls;
use crate::dialect::values::leniently;
use crate::identity::parse_unix_millis;
use crate::limits::TITLE_BYTES;
use crate::moment::{Fault, Text, Tool, Usage};
use crate::profile::Hooked;

/// Something that a line of a log tells.
#[derive(Debug)]
pub(crate) enum Entry {
    Prompt {
        id: String,
        text: String,
    },
    Words {
        id: String,
        text: String,
    },
    /// A call, by its [`cue`].
    Call(String),
    /// The arguments of a call of Claude Code's shell.
    Command {
        call: String,
        input: Value,
    },
    /// A message that Claude Code will take up after the call under way.
    Queued(String),
    /// The totals so far of one answer of the model, which may take several lines.
    Answer {
        id: String,
        usage: Usage,
    },
    /// Tokens that no earlier entry has told.
    Spent(Usage),
    /// A request to the model, by its digest.
    Request(String),
    /// The model is asked again, for this time in all.
    Retry(u64),
    /// The agent's words for a failure, which a hook tells of too.
    Error(String),
    /// A failure that has ended the run, and that no hook tells.
    Failed(Fault),
    Cancelled,
    /// The terminal's prompt has been answered.
    Answered {
        is_allowed: bool,
    },
    /// Nothing of the turn is still to be logged.
    TurnOver,
}

/// From which Unix millisecond on a log has news.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Since {
    pub(crate) tokens: u64,
    pub(crate) words: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Transcript {
    agent: Hooked,
    since: Since,
    /// The time of the latest line.
    latest: u64,
    answer: (String, Usage),
    /// The last request that has had no answer, and how often it has been made.
    request: Option<(String, u64)>,
    /// The name that the user has given the session, and that the agent has made up for it.
    titles: [Option<String>; 2],
}

/// Most lines are of no use, and are long. These members tell without a tree being built.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Head<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    timestamp: Text<'a>,
    #[serde(rename = "customTitle")]
    given_title: Option<String>,
    #[serde(rename = "aiTitle")]
    made_title: Option<String>,
}

impl Transcript {
    pub(crate) fn new(agent: Hooked, since: Since) -> Self {
        Self { agent, since, ..Self::default() }
    }

    /// What a line has that is new, and its time in Unix milliseconds.
    pub(crate) fn read(&mut self, line: &str) -> (u64, Vec<Entry>) {
        let head: Head<'_> = serde_json::from_str(line).unwrap_or_default();
        for (known, title) in self.titles.iter_mut().zip([head.given_title, head.made_title]) {
            let start = title.map(|it| it[..it.floor_char_boundary(TITLE_BYTES)].to_owned());
            *known = start.or(known.take());
        }
        let time = parse_unix_millis(&head.timestamp).unwrap_or_default();
        let parse = || serde_json::from_str(line).unwrap_or_default();
        if time < self.since.tokens.max(1) {
            return (time, Vec::new());
        }
        self.latest = self.latest.max(time);
        let entries = formats::entries(self.agent, &head.kind, parse).into_iter();
        (time, entries.filter_map(|entry| self.news(entry, time)).collect())
    }

    /// The log will be read from its start again, and what has been read is no news.
    pub(crate) fn rewind(&mut self) {
        let Since { tokens, words } = &mut self.since;
        [tokens, words].into_iter().for_each(|since| *since = (*since).max(self.latest + 1));
    }

    /// The session's name, and whether the agent has made it up from the conversation.
    pub(crate) fn title(&self) -> Option<(&str, bool)> {
        let [given, made] = self.titles.each_ref().map(Option::as_deref);
        given.map(|title| (title, false)).or(made.map(|title| (title, true)))
    }

    fn news(&mut self, entry: Entry, time: u64) -> Option<Entry> {
        match entry {
            Entry::Words { .. } | Entry::Prompt { .. } if time < self.since.words => None,
            Entry::Answer { id, usage } => {
                let earlier = if self.answer.0 == id { self.answer.1 } else { Usage::default() };
                let more = usage.since(earlier);
                (self.answer, self.request) = ((id, earlier.plus(more)), None);
                Some(Entry::Spent(more))
            }
            // Claude Code 2.1.358 logs no error that it retries, only the same request again.
            Entry::Request(digest) => {
                let earlier = self.request.take().filter(|(known, _)| *known == digest);
                let attempt = earlier.map_or(1, |(_, attempts)| attempts + 1);
                self.request = Some((digest, attempt));
                (attempt > 1).then_some(Entry::Retry(attempt))
            }
            entry => Some(entry),
        }
    }
}

/// What a call is known by in its agent's log. `None` where the log has a call's words before its
/// hook runs, and the call itself only later.
pub(crate) fn cue(agent: Hooked, call: &Tool<'_>) -> Option<String> {
    match agent {
        Hooked::Claude | Hooked::Codex => Some(call.call.to_string()),
        Hooked::Qwen | Hooked::Copilot => Some(key(&leniently(call.arguments.as_deref()))),
        Hooked::Gemini => None,
    }
}

fn key(arguments: &Value) -> String {
    let parsed = arguments.as_str().and_then(|json| json.parse().ok());
    crate::capture::name(&calls::key(parsed.as_ref().unwrap_or(arguments))).to_owned()
}
