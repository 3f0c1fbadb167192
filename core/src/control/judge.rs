//! Whether a command may be carried out, and as which write. Nothing here changes state.

use std::borrow::Cow;

use serde_json::Value;

use super::Target;
use crate::aep::Event;
use crate::dialect::Action;
use crate::feed::Abilities;
use crate::mapping::attention::Answer;
use crate::moment::Options;
use crate::session::{Offer, Request, Session};
use crate::{Config, limits};

pub(super) const RESPOND: &str = "control.attention.respond";
pub(super) const CANCEL: &str = "control.cancel";
pub(super) const SEND_INPUT: &str = "x.tapline.control.send_input";
pub(super) const SET_AWAY: &str = "x.tapline.control.set_away";
/// Agents name the same two answers differently, and either name will do.
const SYNONYMS: [[&str; 2]; 2] = [["once", "allow"], ["reject", "deny"]];

/// The commands that the hello declares.
pub(crate) fn accepted_kinds(config: &Config) -> Vec<&'static str> {
    let (answers, prompts) = (config.takes_answers(), config.takes_prompts());
    let has_hooks = config.plugins && config.profile.hooked().is_some();
    let kinds =
        [(RESPOND, answers), (CANCEL, answers), (SEND_INPUT, prompts), (SET_AWAY, has_hooks)];
    kinds.into_iter().filter_map(|(kind, is_taken)| is_taken.then_some(kind)).collect()
}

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
    /// The same, where the hello declares commands for the sake of plugins.
    const GATE_SHUT: Self = Self::new("refused", "read-only", "the bridge's control gate is off");
    const PROMPTS_OFF: Self =
        Self::new("unsupported", "prompts-off", "prompts need --accept-prompts");
    const NO_TEXT: Self = Self::new("invalid", "no-text", "a prompt needs text");
    const LONG_TEXT: Self = Self::new("invalid", "text-too-long", "the text is over 128 KiB");
    const ENDED: Self = Self::new("refused", "session-ended", "the session has been deleted");
    const NO_REASONS: Self = Self::new(
        "invalid",
        "no-reasons",
        "this agent cannot pass a reason on; refuse without one",
    );
    pub(super) const NO_WAY_IN: Self =
        Self::new("refused", "no-way-in", "nothing of the agent is listening for that now");
    const NO_STATE: Self = Self::new("invalid", "answer-shape", "away must be true or false");
    pub(super) const OLD_PLUGIN: Self =
        Self::new("refused", "old-plugin", "run tapline install again, and restart the agent");
    const UNKNOWN_KIND: Self =
        Self::new("unsupported", "unknown-command", "tapline has no such command");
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

pub(super) fn judge(
    command: &Event,
    session: &Session,
    abilities: Abilities,
    config: &Config,
) -> Result<(Target, Action, Answer), Refusal> {
    let data = command.data();
    let (target, (action, answer)) = match command.kind() {
        RESPOND | CANCEL if !config.takes_answers() => return Err(Refusal::READ_ONLY),
        SEND_INPUT if !config.takes_prompts() => return Err(Refusal::PROMPTS_OFF),
        SEND_INPUT => return Ok((Target::Session, prompt(&data, session)?, Answer::default())),
        SET_AWAY if accepted_kinds(config).contains(&SET_AWAY) => {
            let is_away = data["away"].as_bool().ok_or(Refusal::NO_STATE)?;
            return Ok((Target::Session, Action::SetAway(is_away), Answer::default()));
        }
        CANCEL => (Target::Run, (cancel(command, &data, session)?, Answer::default())),
        RESPOND => {
            let request = session
                .requests
                .find(command.subject().unwrap_or_default())
                .ok_or(Refusal::STALE)?;
            (
                Target::Request(request.vendor_id.clone()),
                respond(&data["answer"], request, abilities)?,
            )
        }
        _ => return Err(Refusal::UNKNOWN_KIND),
    };
    if !abilities.decides {
        return Err(Refusal::GATE_SHUT);
    }
    for earlier in session.attempts.aimed_at(&target) {
        if !earlier.is_acked() {
            return Err(Refusal::IN_FLIGHT);
        }
        // Until the broadcast comes, or fails to, the first answer stands.
        if earlier.has_landed() && earlier.proof_due.is_some() && target != Target::Run {
            return Err(Refusal::STALE);
        }
    }
    Ok((target, action, answer))
}

fn prompt(data: &Value, session: &Session) -> Result<Action, Refusal> {
    match data["text"].as_str().filter(|text| !text.trim().is_empty()) {
        None => Err(Refusal::NO_TEXT),
        Some(text) if text.len() > limits::TEXT_BYTES => Err(Refusal::LONG_TEXT),
        Some(_) if session.about.has_ended => Err(Refusal::ENDED),
        Some(text) => Ok(Action::Prompt { text: text.to_owned(), settings: Value::Null }),
    }
}

/// Aborting an idle session does nothing and answers 200, so accepting that would be a fiction.
fn cancel(command: &Event, data: &Value, session: &Session) -> Result<Action, Refusal> {
    match (data["scope"].as_str(), &session.runs.open) {
        // The only write that ends a session deletes it for good.
        (Some("session"), _) => Err(Refusal::SESSION_SCOPE),
        (Some("run"), None) => Err(Refusal::NO_RUN),
        (Some("run"), Some(open)) if command.run().is_some_and(|run| *run != *open.id) => {
            Err(Refusal::OTHER_RUN)
        }
        (Some("run"), Some(_)) => Ok(Action::Abort),
        _ => Err(Refusal::NO_SCOPE),
    }
}

fn respond(
    answer: &Value,
    request: &Request,
    abilities: Abilities,
) -> Result<(Action, Answer), Refusal> {
    let (kind, vendor_id) = (request.kind, request.vendor_id.clone());
    match &request.offer {
        _ if !abilities.decides => Err(Refusal::GATE_SHUT),
        Offer::Nothing => Err(Refusal::NOT_ANSWERABLE),
        Offer::Form(_) if !abilities.answers => Err(Refusal::NOT_ANSWERABLE),
        Offer::Form(_) if answer["values"].is_null() && means(&answer["option"], "reject") => {
            let applied = Answer { option: Some("reject".to_owned()), ..Answer::default() };
            match answer["text"].as_str().is_some_and(|text| !text.trim().is_empty()) {
                true => Err(Refusal::NO_REASONS),
                false => Ok((Action::Answer { request: vendor_id, kind, answers: None }, applied)),
            }
        }
        Offer::Form(None) => Err(Refusal::UNREACHABLE),
        Offer::Form(Some(form)) => {
            let values = answer["values"].as_object().ok_or(Refusal::NEEDS_VALUES)?;
            let answers =
                form.reply(values).map_err(|fault| Refusal::NEEDS_VALUES.because(&fault))?;
            let applied =
                Answer { values: Some((form.clone(), values.clone())), ..Answer::default() };
            Ok((Action::Answer { request: vendor_id, kind, answers: Some(answers) }, applied))
        }
        &Offer::Options { options, is_held: held, takes_reason, needs_person: by_person } => {
            let text = answer["text"].as_str().map(str::trim).filter(|text| !text.is_empty());
            let (decision, reason) = decide(options, answer, text)?;
            let reason = match reason {
                Some(_) if !takes_reason => return Err(Refusal::NO_REASONS),
                Some(reason) if reason.len() > limits::TEXT_BYTES => {
                    return Err(Refusal::LONG_TEXT);
                }
                _ => reason.map(str::to_owned),
            };
            let applied = Answer {
                option: Some(decision.to_owned()),
                text: reason.clone(),
                ..Answer::default()
            };
            Ok((Action::Decide { request: vendor_id, decision, reason, held, by_person }, applied))
        }
    }
}

fn means(option: &Value, id: &str) -> bool {
    let are_alike =
        |names: &[&str; 2]| names.contains(&id) && names.iter().any(|name| option == name);
    option == id || SYNONYMS.iter().any(are_alike)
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
            .find(|(id, _)| means(&answer["option"], id))
            .ok_or(Refusal::UNKNOWN_OPTION)?;
        return Ok((chosen, text.filter(|_| *chosen == refusing)));
    }
    let text = text.ok_or(Refusal::NEEDS_OPTION)?;
    let named = options
        .iter()
        .find(|(id, label)| text.eq_ignore_ascii_case(id) || text.eq_ignore_ascii_case(label));
    Ok(named.map_or((refusing, Some(text)), |(id, _)| (id, None)))
}
