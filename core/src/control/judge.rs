//! Whether a command may be carried out, and as which write. Nothing here changes state.

use serde_json::{Value, json};

use crate::aep::Event;
use crate::command::{CommandKind, Power, SCHEDULE_INPUT, SEND_INPUT, Scope};
use crate::dialect::Action;
use crate::feed::{Feeds, Readiness};
use crate::moment::Options;
use crate::refusal::Refusal;
use crate::session::commands::Target;
use crate::session::{Abilities, Offer, Request, Session};
use crate::tasks::Prompt;
use crate::{Config, limits};

/// Agents name the same two answers differently, and either name will do.
const SYNONYMS: [[&str; 2]; 2] = [["once", "allow"], ["reject", "deny"]];

const NO_RESET: Refusal =
    Refusal::new("refused", "no-reset", "its last run did not say when a usage limit resets");

pub(super) enum Judged {
    Write(Action),
    /// The feed that takes it knows what to do.
    ForMachine,
}

/// The commands that the hello declares.
pub(crate) fn accepted_kinds(config: &Config, feeds: &Feeds) -> Vec<&'static str> {
    let is_taken = |kind: &CommandKind| {
        let is_a_feeds = kind.scope == Scope::Machine || *kind == SCHEDULE_INPUT;
        !is_a_feeds || feeds.iter().any(|feed| feed.takes(kind.name))
    };
    let kinds = CommandKind::ALL.iter().filter(|kind| config.grants(kind.power) && is_taken(kind));
    kinds.map(|kind| kind.name).collect()
}

pub(super) fn judge(
    command: &Event,
    session: &Session,
    feeds: &Feeds,
    config: &Config,
) -> Result<Judged, Refusal> {
    let kind = CommandKind::named(command.kind()).ok_or(Refusal::UNKNOWN_KIND)?;
    if !config.grants(kind.power) {
        return Err(match kind.power {
            Power::Answer => Refusal::READ_ONLY,
            Power::Prompt => Refusal::PROMPTS_OFF,
        });
    }
    let (data, abilities) = (command.data(), feeds.abilities(session));
    let action = match kind.scope {
        Scope::Machine => return feeds.check(command).map(|()| Judged::ForMachine),
        Scope::Session if *kind == SCHEDULE_INPUT => {
            check_later(&data, session, feeds)?;
            return feeds.check(command).map(|()| Judged::ForMachine);
        }
        Scope::Session if *kind == SEND_INPUT => return prompt(&data).map(Judged::Write),
        Scope::Session => return Err(Refusal::UNKNOWN_KIND),
        Scope::Run => cancel(command, &data, session)?,
        Scope::Request => {
            let request = session.requests.find(command.subject().unwrap_or_default());
            respond(&data["answer"], request.ok_or(Refusal::STALE)?, abilities)?
        }
    };
    if !abilities.decides {
        return Err(Refusal::GATE_SHUT);
    }
    let target = action.target();
    for earlier in session.attempts.aimed_at(target) {
        if !earlier.is_acked() {
            return Err(Refusal::IN_FLIGHT);
        }
        // Until the broadcast comes, or fails to, the first answer stands.
        if earlier.has_landed() && earlier.proof_due.is_some() && target != Target::Run {
            return Err(Refusal::STALE);
        }
    }
    Ok(Judged::Write(action))
}

fn prompt(data: &Value) -> Result<Action, Refusal> {
    let prompt = Prompt::read(data)?;
    Ok(Action::Prompt { prompt, is_move: data["move"] == true, settings: Value::Null })
}

/// What would be refused at its time is refused now, while the person is there to see it.
fn check_later(data: &Value, session: &Session, feeds: &Feeds) -> Result<(), Refusal> {
    if data["at"].is_null() {
        return Ok(());
    }
    match feeds.readiness(session, &prompt(&json!({ "text": data["text"] }))?) {
        Readiness::Never(refusal) if refusal.reason != "busy" => Err(refusal),
        _ if data["at"] == "reset" && session.runs.resets_at().is_none() => Err(NO_RESET),
        _ => Ok(()),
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

fn respond(answer: &Value, asked: &Request, abilities: Abilities) -> Result<Action, Refusal> {
    let (kind, request) = (asked.kind, asked.vendor_id.clone());
    let text = answer["text"].as_str().map(str::trim).filter(|text| !text.is_empty());
    match &asked.offer {
        _ if !abilities.decides => Err(Refusal::GATE_SHUT),
        Offer::Nothing => Err(Refusal::NOT_ANSWERABLE),
        Offer::Form(_) if !abilities.answers => Err(Refusal::NOT_ANSWERABLE),
        Offer::Form(_) if answer["values"].is_null() && means(&answer["option"], "reject") => {
            match text {
                Some(_) => Err(Refusal::NO_REASONS),
                None => Ok(Action::Answer { request, kind, answers: None }),
            }
        }
        Offer::Form(None) => Err(Refusal::UNREACHABLE),
        Offer::Form(Some(form)) => {
            let values = answer["values"].as_object().ok_or(Refusal::NEEDS_VALUES)?;
            let answers = form.reply(values).map_err(|it| Refusal::NEEDS_VALUES.because(&it))?;
            Ok(Action::Answer { request, kind, answers: Some(answers) })
        }
        &Offer::Options { options, is_held: held, takes_reason, needs_person: by_person } => {
            match decide(options, answer, text)? {
                (_, Some(_)) if !takes_reason => Err(Refusal::NO_REASONS),
                (_, Some(reason)) if reason.len() > limits::TEXT_BYTES => Err(Refusal::LONG_TEXT),
                (decision, reason) => {
                    let reason = reason.map(str::to_owned);
                    Ok(Action::Decide { request, decision, reason, held, by_person })
                }
            }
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
