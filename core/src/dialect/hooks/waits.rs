//! Prompts in a terminal of which no live hook has told: those from before a restart, and those
//! that only a notification or the agent's status gives away.

use super::asks::OpenAsk;
use super::terminal::Terminal;
use super::tools::OpenCall;
use crate::facts::Facts;
use crate::form::Form;
use crate::moment::{Ask, AskKind, Moment, Outcome, Permission, Text, Wants};
use crate::profile::Hooked;

/// For a hook that was held before a restart to come again.
const RETURN_MILLIS: u64 = 10_000;
const UNKNOWN: &str = "It waits for an answer in its terminal";

/// How a request is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Hook,
    /// From a trace or the journal, so its end may have been missed too.
    Record,
    /// From the journal, with its hook held then, and due back by this Unix millisecond.
    Held(u64),
    /// From the trace of a hook that saw the prompt close.
    Closed,
    /// The agent has only said that it waits.
    Sign,
}

/// A request that an earlier start left open.
pub(crate) struct Adopted<'a> {
    pub(crate) id: &'a str,
    pub(crate) kind: AskKind,
    pub(crate) call: Option<&'a str>,
    pub(crate) was_held: bool,
}

impl Terminal {
    /// Takes up the calls, by id and tool, and the requests that an earlier start left open.
    pub(crate) fn adopt<'a>(
        &mut self,
        calls: impl Iterator<Item = (&'a str, &'a str)>,
        asks: impl Iterator<Item = Adopted<'a>>,
        unix_millis: u64,
    ) {
        self.may_have_missed = true;
        self.ending = (self.is_running && self.whereabouts.is_ending).then_some(Outcome::Unknown);
        for Adopted { id, kind, call, was_held } in asks {
            let wants = match kind {
                AskKind::Permission => unknown(UNKNOWN),
                _ => Wants::Answers(Form { answerable: false, ..Form::new(Some(UNKNOWN.into())) }),
            };
            let source =
                if was_held { Source::Held(unix_millis + RETURN_MILLIS) } else { Source::Record };
            self.asks.push(OpenAsk::new(Ask::new(id.into(), call.map(Into::into), wants), source));
        }
        for (id, tool) in calls {
            let has_asked = self.asks.iter().any(|ask| ask.ask.call.as_deref() == Some(id));
            // Qwen names a call only once it has been allowed, and the others do always or never.
            let is_unnamed = self.agent == Hooked::Qwen && has_asked;
            let agents_id = (!is_unnamed).then(|| id.to_owned());
            let (id, tool) = (id.to_owned(), tool.to_owned());
            self.calls.push(OpenCall { id, agents_id, tool, has_asked, ..OpenCall::default() });
        }
    }

    /// The agent says that it waits for a person. Unless it is known what for, that is a request.
    pub(super) fn found_waiting(&mut self, id: &str, words: Option<&str>) {
        if self.is_running && self.asks.is_empty() {
            let words = words.filter(|words| !words.is_empty()).unwrap_or(UNKNOWN);
            let ask = OpenAsk::new(Ask::new(id.to_owned(), None, unknown(words)), Source::Sign);
            self.show_in_terminal(ask, None);
        }
    }

    /// Takes the buttons from requests whose hooks have not come back.
    pub(crate) fn give_up_on_hooks(&mut self, unix_millis: u64) {
        let is_overdue =
            |ask: &OpenAsk| matches!(ask.source, Source::Held(due) if due <= unix_millis);
        // Where there is a status, a hook waits for as long as its prompt is up.
        if self.has_status {
            return self.lapse(is_overdue);
        }
        for ask in self.asks.iter_mut().filter(|ask| is_overdue(ask)) {
            ask.source = Source::Record;
            self.moments.push(ask.leave_to_terminal(None));
        }
    }

    /// Every trace has been heard, though not all if some are lost.
    pub(crate) fn catch_up(&mut self, is_whole: bool) {
        self.may_have_missed |= !is_whole;
        self.lapse(|ask| ask.source == Source::Closed);
        // Qwen's next call would pass for the yes, though a no may be among what is lost.
        let recorded = self.asks.iter_mut().filter(|ask| ask.source == Source::Record);
        let doubted = recorded.filter(|_| !is_whole && self.agent == Hooked::Qwen);
        doubted.for_each(|ask| ask.source = Source::Sign);
    }

    /// These are over, and nothing tells how.
    pub(super) fn lapse(&mut self, is_it: impl Fn(&OpenAsk) -> bool) {
        let over = self.asks.extract_if(.., |ask| is_it(ask));
        self.moments.extend(over.map(|ask| Moment::Lapsed { request: Text::owned(&ask.ask.id) }));
    }
}

fn unknown(words: &str) -> Wants {
    let asked = Permission::allow_or_deny("terminal", Facts::default());
    Wants::Permission(Box::new(Permission { summary: Some(words.to_owned()), ..asked }))
}
