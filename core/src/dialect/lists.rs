//! The answers to the reads in [`super::routes`].

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Result;
use serde_json::value::RawValue;

use super::asks::AskWire;
use super::v1::Status;
use crate::moment::{Ask, Carrier, Text};

#[derive(Deserialize)]
struct Wrapped<'a> {
    #[serde(borrow)]
    data: &'a RawValue,
}

/// OpenCode 2's server puts every answer in `data`.
pub(super) fn unwrap<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    let wrapped = json.trim_start().starts_with('{').then(|| serde_json::from_str(json).ok());
    serde_json::from_str(wrapped.flatten().map_or(json, |Wrapped { data }| data.get()))
}

#[derive(Deserialize)]
struct Located {
    directory: String,
    time: Option<Times>,
}

#[derive(Deserialize)]
struct Times {
    updated: Option<f64>,
}

pub(crate) fn home(json: &str) -> Result<String> {
    serde_json::from_str(json).map(|Located { directory, .. }| directory)
}

/// Each session's directory, and when it last changed.
pub(crate) fn directories(json: &str) -> Result<Vec<(String, Option<u64>)>> {
    let sessions: Vec<Located> = serde_json::from_str(json)?;
    let updated = |session: &Located| Some(session.time.as_ref()?.updated? as u64);
    Ok(sessions.iter().map(|session| (session.directory.clone(), updated(session))).collect())
}

pub(crate) fn busy(json: &str) -> Result<BTreeSet<String>> {
    let statuses: BTreeMap<String, Status<'_>> = unwrap(json)?;
    Ok(statuses
        .into_iter()
        .filter(|(_, status)| &*status.kind != "idle")
        .map(|(session, _)| session)
        .collect())
}

/// Each ask with its session.
pub(crate) fn asks(json: &str) -> Result<Vec<(Text<'_>, Box<Ask>)>> {
    let listed: Vec<AskWire<'_>> = unwrap(json)?;
    Ok(listed.into_iter().map(|wire| wire.read(Carrier::Bus)).collect())
}
