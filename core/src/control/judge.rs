//! Whether a command may be carried out, and as which write. Nothing here changes state.

use serde_json::Value;

use super::{Refusal, Target};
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
