//! Whether a command may be carried out, and as which write. Nothing here changes state.

use std::borrow::Cow;

use serde_json::Value;

use super::Stage;
use crate::aep::Event;
use crate::dialect::Action;
use crate::mapping::attention::{Answer, HOOK_OPTIONS, Options, REPLY_OPTIONS};
use crate::session::{Offer, Powers, Request, Session};

pub(super) const RESPOND: &str = "control.attention.respond";
pub(super) const CANCEL: &str = "control.cancel";
pub(crate) const ACCEPTED_KINDS: [&str; 2] = [RESPOND, CANCEL];

/// A `control.rejected`. Its `detail` is free text and usually gated away, so a fixed `code` rides
/// as the subject.
#[derive(Debug, Clone)]
pub(crate) struct Refusal {
    pub(super) reason: &'static str,
    pub(super) code: &'static str,
    pub(super) detail: Cow<'static, str>,
}

impl Refusal {
    pub(crate) const STALE: Self = Self::new("refused", "stale-request", "the request is not open");
    pub(crate) const NO_RUN: Self =
        Self::new("refused", "no-open-run", "the session has no open run");
    pub(crate) const UNREACHABLE: Self =
        Self::new("busy", "agent-unreachable", "the agent cannot be reached");
    pub(crate) const AGENT_ERROR: Self = Self::new("busy", "agent-error", "the agent failed");
    pub(crate) const AGENT_REFUSED: Self =
        Self::new("refused", "agent-refused", "the agent refused");
    pub(crate) const UNRECORDED: Self =
        Self::new("busy", "journal-unwritable", "the command could not be recorded");
    pub(crate) const RESTARTED: Self =
        Self::new("busy", "restarted", "tapline stopped before it acted on the command");
    pub(crate) const OVERLOADED: Self =
        Self::new("busy", "too-many-commands", "too many commands are under way");
    const READ_ONLY: Self =
        Self::new("unsupported", "read-only", "the bridge's control gate is off");
    const UNKNOWN_KIND: Self =
        Self::new("unsupported", "unknown-command", "only respond and cancel are supported");
    const SESSION_SCOPE: Self =
        Self::new("refused", "session-scope", "only a run can be cancelled");
    const NO_SCOPE: Self = Self::new("invalid", "no-scope", "scope must be run or session");
    const OTHER_RUN: Self = Self::new("refused", "other-run", "that run is not the open one");
    pub(crate) const IN_FLIGHT: Self =
        Self::new("busy", "in-flight", "another command for it is under way");
    const NOT_ANSWERABLE: Self =
        Self::new("refused", "not-answerable", "the request must be answered in the agent");
    const UNKNOWN_OPTION: Self =
        Self::new("invalid", "unknown-option", "the request has no such option");
    const NEEDS_OPTION: Self = Self::new("invalid", "answer-shape", "the request takes an option");
    const NEEDS_VALUES: Self = Self::new("invalid", "answer-shape", "the request takes values");

    const fn new(reason: &'static str, code: &'static str, detail: &'static str) -> Self {
        Self { reason, code, detail: Cow::Borrowed(detail) }
    }

    pub(crate) fn because(self, cause: &str) -> Self {
        Self { detail: format!("{}: {cause}", self.detail).into(), ..self }
    }
}

pub(crate) fn judge(
    command: &Event,
    session: &Session,
    powers: Powers,
) -> Result<(Action, Answer), Refusal> {
    let data = command.data();
    let (request, judged) = match command.kind() {
        RESPOND | CANCEL if !powers.control => return Err(Refusal::READ_ONLY),
        CANCEL => (None, (cancel(command, &data, session)?, Answer::default())),
        RESPOND => {
            let request = addressed_request(command, session).ok_or(Refusal::STALE)?;
            (Some(request.vendor_id.as_str()), respond(&data["answer"], request, powers)?)
        }
        _ => return Err(Refusal::UNKNOWN_KIND),
    };
    for earlier in session.attempts.aimed_at(request) {
        if !earlier.is_acked() {
            return Err(Refusal::IN_FLIGHT);
        }
        if earlier.stage == Stage::Landed && request.is_some() {
            return Err(Refusal::STALE);
        }
    }
    Ok(judged)
}

pub(super) fn addressed_request<'a>(command: &Event, session: &'a Session) -> Option<&'a Request> {
    session.requests.iter().find(|request| Some(request.id.as_str()) == command.subject())
}

/// Aborting an idle session does nothing and answers 200, so accepting that would be a fiction.
fn cancel(command: &Event, data: &Value, session: &Session) -> Result<Action, Refusal> {
    match (data["scope"].as_str(), &session.run) {
        // The only write that ends a session deletes it for good.
        (Some("session"), _) => Err(Refusal::SESSION_SCOPE),
        (Some("run"), None) => Err(Refusal::NO_RUN),
        (Some("run"), Some(open)) if command.run().is_some_and(|run| run != open.id) => {
            Err(Refusal::OTHER_RUN)
        }
        (Some("run"), Some(_)) => Ok(Action::Abort),
        _ => Err(Refusal::NO_SCOPE),
    }
}

fn respond(answer: &Value, request: &Request, powers: Powers) -> Result<(Action, Answer), Refusal> {
    let vendor_id = request.vendor_id.clone();
    let (options, held) = match &request.offer {
        Offer::Nothing => return Err(Refusal::NOT_ANSWERABLE),
        Offer::Form(_) if !powers.questions => return Err(Refusal::NOT_ANSWERABLE),
        Offer::Form(None) => return Err(Refusal::UNREACHABLE),
        Offer::Form(Some(form)) => {
            let values = answer["values"].as_object().ok_or(Refusal::NEEDS_VALUES)?;
            let answers =
                form.reply(values).map_err(|fault| Refusal::NEEDS_VALUES.because(&fault))?;
            let applied =
                Answer { values: Some((form.clone(), values.clone())), ..Answer::default() };
            return Ok((Action::Answer { request: vendor_id, answers }, applied));
        }
        Offer::Reply => (REPLY_OPTIONS, false),
        Offer::HeldHook => (HOOK_OPTIONS, true),
    };
    let text =
        answer["text"].as_str().map(str::trim).filter(|text| powers.typed_text && !text.is_empty());
    let (decision, reason) = decide(options, answer, text)?;
    let reason = reason.map(str::to_owned);
    let applied = Answer { option: Some(decision.to_owned()), text: reason.clone(), values: None };
    Ok((Action::Decide { request: vendor_id, decision, reason, held }, applied))
}

/// The option to apply, and the text that goes with a refusal. Text that names no option never grants.
fn decide<'a>(
    options: Options,
    answer: &Value,
    text: Option<&'a str>,
) -> Result<(&'static str, Option<&'a str>), Refusal> {
    let (refusing, _) = options[options.len() - 1];
    if !answer["values"].is_null() {
        return Err(Refusal::NEEDS_OPTION);
    }
    if !answer["option"].is_null() {
        let (chosen, _) = options
            .iter()
            .find(|(id, _)| answer["option"] == *id)
            .ok_or(Refusal::UNKNOWN_OPTION)?;
        return Ok((chosen, text.filter(|_| *chosen == refusing)));
    }
    let text = text.ok_or(Refusal::NEEDS_OPTION)?;
    let named = options
        .iter()
        .find(|(id, label)| text.eq_ignore_ascii_case(id) || text.eq_ignore_ascii_case(label));
    Ok(named.map_or((refusing, Some(text)), |(id, _)| (id, None)))
}
