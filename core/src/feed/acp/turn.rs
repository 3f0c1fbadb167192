//! One turn of an agent: its words, its calls and its requests for permission.

use agent_client_protocol_schema::{PermissionOption, RequestPermissionRequest, ToolCallUpdate};
use serde_json::Value;

use super::News;
use super::agent::Agent;
use crate::dialect::acp::calls::{self, Call};
use crate::dialect::acp::{self, requests};
use crate::effects::Effects;
use crate::moment::{Ask, Canceller, Fault, Moment, Outcome, Text, Usage, Wants};
use crate::profile::Hooked;
use crate::refusal::Refusal;
use crate::{Id, limits};

/// Well past what an event shows of a reply, so that redaction sees all of that whole.
const REPLY_BYTES: usize = 4 * limits::TEXT_BYTES;

/// It is empty between turns.
#[derive(Debug, Default)]
pub(super) struct Turn {
    /// Begins the ids that the protocol does not give.
    pub(super) name: String,
    last_number: u64,
    is_cancelled: bool,
    /// The reply so far.
    words: String,
    message_id: Option<String>,
    /// Those that have not ended, each with the size of its largest update.
    calls: Vec<(Call, usize)>,
    asks: Vec<OpenAsk>,
}

#[derive(Debug)]
struct OpenAsk {
    id: String,
    request: Value,
    call: String,
    options: Vec<PermissionOption>,
}

/// What a process has told in running totals.
#[derive(Debug)]
pub(super) struct Totals {
    /// Copilot counts the tokens of its process, where the others count those of the turn.
    tokens: Option<Usage>,
    /// Not known of a loaded session until the agent first says it.
    dollars: Option<f64>,
}

impl Totals {
    pub(super) fn new(agent: Option<Hooked>, is_new_session: bool) -> Self {
        let tokens = (agent == Some(Hooked::Copilot)).then(Usage::default);
        Self { tokens, dollars: is_new_session.then_some(0.0) }
    }

    /// What has been spent since the last.
    pub(super) fn note_cost(&mut self, dollars: f64) -> Option<Usage> {
        let before = self.dollars.replace(dollars)?;
        Some(Usage { dollars: (dollars - before).max(0.0), ..Usage::default() })
    }

    fn of_turn(&mut self, told: Usage) -> Usage {
        self.tokens.as_mut().map_or(told, |total| told.since(std::mem::replace(total, told)))
    }
}

impl Turn {
    fn next_id(&mut self) -> String {
        self.last_number += 1;
        format!("{}-{}", self.name, self.last_number)
    }
}

impl Agent {
    pub(super) fn add_words(&mut self, text: &str, message_id: Option<String>) {
        if message_id.is_some() && message_id != self.turn.message_id {
            self.finish_words();
            self.turn.message_id = message_id;
        }
        let room = REPLY_BYTES.saturating_sub(self.turn.words.len());
        self.turn.words.push_str(&text[..text.floor_char_boundary(room)]);
    }

    pub(super) fn finish_words(&mut self) {
        let text = std::mem::take(&mut self.turn.words);
        if !text.trim().is_empty() {
            let id = Text(self.turn.next_id().into());
            self.tell(Moment::Words { id, text: Text(text.into()), is_users: false });
        }
    }

    /// A call that asks is kept even if it has ended, and is then the last.
    pub(super) fn update_call(&mut self, update: ToolCallUpdate, is_asking: bool, bytes: usize) {
        let id = update.tool_call_id.to_string();
        let known = self.turn.calls.extract_if(.., |(call, _)| call.id == id).next();
        if known.is_none() || is_asking {
            self.finish_words();
        }
        let is_geminis = self.known == Some(Hooked::Gemini);
        let (mut call, size) = known.unwrap_or_else(|| (Call::new(id, is_geminis), 0));
        call.update(update);
        let tool = call.tool(&self.turn.name, is_asking, self.turn.is_cancelled);
        let calls = &mut self.turn.calls;
        while calls.len() >= limits::CALLS_PER_SESSION
            || calls.iter().map(|(_, size)| size).sum::<usize>() > limits::ARGUMENT_BYTES
        {
            calls.remove(0);
        }
        calls.extend((is_asking || !tool.stage.is_over()).then(|| (call, size.max(bytes))));
        self.tell(Moment::Tool(tool.into()));
    }

    /// `None` if no person or rule will answer it.
    pub(super) fn ask(&mut self, request: &Value, params: &Value, bytes: usize) -> Option<()> {
        if self.turn.is_cancelled || self.turn.asks.len() >= limits::REQUESTS_PER_SESSION {
            return None;
        }
        let RequestPermissionRequest { tool_call, options, .. } = acp::read(params)?;
        self.update_call(tool_call, true, bytes);
        let (call, _) = self.turn.calls.last()?;
        let wants = Wants::Permission(call.permission(&self.folder, &options).into());
        let (call, id) = (call.id.clone(), self.turn.next_id());
        self.tell(Moment::Ask(Ask::new(id.clone(), Some(call.clone()), wants).into()));
        self.turn.asks.push(OpenAsk { id, request: request.clone(), call, options });
        Some(())
    }

    pub(super) fn decide(&mut self, write: Id, ask: &str, decision: &str, effects: &mut Effects) {
        let Some(ask) = self.turn.asks.extract_if(.., |open| open.id == ask).next() else {
            return self.news.push(News::Done(write, Err(Refusal::STALE)));
        };
        let option = calls::option(&ask.options, decision);
        effects.send(self.link, requests::choice(&ask.request, option));
        for (call, _) in self.turn.calls.iter_mut().filter(|(call, _)| call.id == ask.call) {
            call.is_refused = decision == "deny";
        }
        self.news.push(News::Done(write, Ok(())));
        self.tell(Moment::Settled { request: Text(ask.id.into()), reply: Some(decision.into()) });
    }

    /// The agent no longer needs an answer to this request.
    pub(super) fn withdraw(&mut self, request: &Value, effects: &mut Effects) {
        if let Some(index) = self.turn.asks.iter().position(|open| open.request == *request) {
            effects.send(self.link, requests::choice(request, None));
            let request = Text(self.turn.asks.remove(index).id.into());
            self.tell(Moment::Lapsed { request });
        }
    }

    pub(super) fn cancel_turn(&mut self, effects: &mut Effects) {
        self.turn.is_cancelled = true;
        effects.send(self.link, requests::cancel(self.session().unwrap_or_default()));
        for ask in self.turn.asks.drain(..) {
            effects.send(self.link, requests::choice(&ask.request, None));
        }
    }

    pub(super) fn end_turn(&mut self, answer: Result<&Value, Fault>) {
        self.finish_words();
        if let Some(told) = answer.as_ref().ok().and_then(|result| acp::tokens(&result["usage"])) {
            let spent = self.totals.of_turn(told);
            self.tell(Moment::Spent(spent));
        }
        let Turn { is_cancelled, .. } = std::mem::take(&mut self.turn);
        let outcome = match answer.map_or_else(Outcome::Failed, acp::outcome) {
            // An agent's own client of its model may throw when it is stopped.
            Outcome::Failed(_) if is_cancelled => Outcome::Cancelled(Canceller::User),
            outcome => outcome,
        };
        self.tell(Moment::ended(outcome));
    }
}
