//! The answers to the reads in [`super::routes`].

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Result;
use serde_json::value::RawValue;

use super::asks::AskWire;
use super::envelope::Location;
use super::v1::Status;
use crate::moment::{Ask, Text};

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
struct Home {
    directory: String,
}

#[derive(Deserialize)]
struct RecentWire<'a> {
    #[serde(default)]
    id: String,
    directory: Option<String>,
    #[serde(borrow)]
    location: Option<Location<'a>>,
    time: Option<Times>,
}

/// A session that was active lately.
pub(crate) struct Recent {
    pub(crate) id: String,
    pub(crate) directory: String,
    /// When it last changed, in Unix milliseconds.
    pub(crate) updated: Option<u64>,
}

#[derive(Deserialize)]
struct Times {
    updated: Option<f64>,
}

pub(crate) fn home(json: &str) -> Result<String> {
    serde_json::from_str(json).map(|Home { directory }| directory)
}

pub(crate) fn recent(json: &str) -> Result<Vec<Recent>> {
    let read = |RecentWire { id, directory, location, time }| {
        let directory = directory.or_else(|| Some(location?.directory?.to_string()))?;
        Some(Recent { id, directory, updated: time.and_then(|it| Some(it.updated? as u64)) })
    };
    Ok(unwrap::<Vec<_>>(json)?.into_iter().filter_map(read).collect())
}

pub(crate) fn busy(json: &str) -> Result<BTreeSet<String>> {
    let statuses: BTreeMap<String, Status<'_>> = unwrap(json)?;
    let busy = statuses.into_iter().filter(|(_, status)| &*status.kind != "idle");
    Ok(busy.map(|(session, _)| session).collect())
}

/// Each ask with its session.
pub(crate) fn asks(json: &str) -> Result<Vec<(Text<'_>, Box<Ask>)>> {
    let listed: Vec<AskWire<'_>> = unwrap(json)?;
    Ok(listed.into_iter().map(AskWire::read).collect())
}
