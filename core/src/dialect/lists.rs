//! The answers to the reads in [`super::routes`].

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Result;

use super::Generation;
use super::asks::AskWire;
use super::v1::{ABORTED, About, ErrorWire, Status};
use crate::moment::{Ask, Canceller, Carrier, Fault, Outcome, Text};

#[derive(Deserialize)]
struct Wrapped<T> {
    data: T,
}

fn unwrap<'a, T: Deserialize<'a>>(generation: Generation, json: &'a str) -> Result<T> {
    match generation {
        Generation::Two => serde_json::from_str(json).map(|Wrapped { data }| data),
        _ => serde_json::from_str(json),
    }
}

#[derive(Deserialize)]
struct Located {
    directory: String,
}

pub(crate) fn home(json: &str) -> Result<String> {
    serde_json::from_str(json).map(|Located { directory }| directory)
}

pub(crate) fn directories(json: &str) -> Result<Vec<String>> {
    let sessions: Vec<Located> = serde_json::from_str(json)?;
    Ok(sessions.into_iter().map(|session| session.directory).collect())
}

pub(crate) fn busy(generation: Generation, json: &str) -> Result<BTreeSet<String>> {
    let statuses: BTreeMap<String, Status<'_>> = unwrap(generation, json)?;
    Ok(statuses
        .into_iter()
        .filter(|(_, status)| &*status.kind != "idle")
        .map(|(session, _)| session)
        .collect())
}

/// Each ask with its session and its JSON, from which [`ask`] reads it again.
pub(crate) fn asks(
    generation: Generation,
    json: &str,
) -> Result<Vec<(Text<'_>, Box<Ask<'_>>, &str)>> {
    let listed: Vec<&serde_json::value::RawValue> = unwrap(generation, json)?;
    listed
        .into_iter()
        .map(|raw| ask(raw.get()).map(|(session, ask)| (session, ask, raw.get())))
        .collect()
}

pub(crate) fn ask(json: &str) -> Result<(Text<'_>, Box<Ask<'_>>)> {
    serde_json::from_str(json).map(|wire: AskWire<'_>| wire.read(Carrier::Bus))
}

#[derive(Deserialize)]
struct Progress<'a> {
    time: Times,
    #[serde(borrow)]
    error: Option<ErrorWire<'a>>,
    outcome: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct Times {
    completed: Option<f64>,
    busy: Option<f64>,
    idle: Option<f64>,
}

pub(crate) fn message_is_over(json: &str) -> Result<bool> {
    let About::<Progress<'_>> { info } = serde_json::from_str(json)?;
    Ok(info.time.completed.is_some() || info.error.is_some())
}

/// A run that left no ending behind was cut off with its server.
pub(crate) fn ending(generation: Generation, json: &str) -> Result<Outcome<'static>> {
    const CUT_OFF: Outcome<'static> = Outcome::Cancelled(Canceller::Shutdown);
    if generation == Generation::Two {
        let session: Progress<'_> = unwrap(generation, json)?;
        return Ok(
            match session.outcome.as_deref().filter(|_| session.time.idle >= session.time.busy) {
                Some("succeeded") => Outcome::Finished,
                Some("failed") => Outcome::Failed(Fault::default()),
                Some("interrupted") => Outcome::Cancelled(Canceller::User),
                _ => CUT_OFF,
            },
        );
    }
    let mut messages: Vec<About<Progress<'_>>> = serde_json::from_str(json)?;
    Ok(match messages.pop().map(|message| message.info) {
        Some(Progress { error: Some(error), .. }) if error.name.as_deref() == Some(ABORTED) => {
            Outcome::Cancelled(Canceller::User)
        }
        Some(last) if last.time.completed.is_some() => Outcome::Finished,
        _ => CUT_OFF,
    })
}
