//! What the agent has stored of a session: the answers to a [`Read`](super::Read).

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Result, Value, json};

use super::envelope::Location;
use super::lists::unwrap;
use super::{leniently, v1, v2};
use crate::moment::{
    Canceller, Ending, Fault, History, Moment, Outcome, SessionInfo, Stage, Text, Tool,
};

/// A run that left no ending behind was cut off with its server.
const CUT_OFF: Outcome = Outcome::Cancelled(Canceller::Shutdown);

/// A message of 1.x, with `info` and `parts`, or of OpenCode 2, with the rest.
#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    info: Option<Info<'a>>,
    #[serde(default)]
    parts: Vec<v1::Part<'a>>,

    #[serde(default)]
    id: Text<'a>,
    #[serde(default, rename = "type")]
    kind: Text<'a>,
    #[serde(default)]
    time: Times,
    text: Option<&'a RawValue>,
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Info<'a> {
    #[serde(borrow, default)]
    id: Text<'a>,
    #[serde(default)]
    role: Text<'a>,
    time: Times,
    error: Option<v1::ErrorWire<'a>>,
    #[serde(default)]
    summary: Value,
}

#[derive(Default, Deserialize)]
struct Times {
    created: Option<f64>,
    completed: Option<f64>,
    busy: Option<f64>,
    idle: Option<f64>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    text: Option<&'a RawValue>,
    id: Option<Text<'a>>,
    name: Option<Text<'a>>,
    state: Option<ToolState<'a>>,
    #[serde(default)]
    time: Times,
}

#[derive(Deserialize)]
struct ToolState<'a> {
    #[serde(borrow)]
    status: Text<'a>,
    input: Option<&'a RawValue>,
    content: Option<&'a RawValue>,
    metadata: Option<&'a RawValue>,
    error: Option<v2::ErrorWire<'a>>,
}

pub(crate) fn messages(json: &str) -> Result<History<'_>> {
    let mut messages: Vec<Message<'_>> = unwrap(json)?;
    // OpenCode 2's server gives the latest first.
    messages.sort_by_key(|message| message.time.created.map(|time| time as u64));
    let ending = messages.last().and_then(|last| last.info.as_ref()).map(Info::ending);
    Ok(History { moments: messages.into_iter().flat_map(Message::read).collect(), ending })
}

/// Whether a message is still being written, and what it has so far.
pub(crate) fn message(json: &str) -> Result<(bool, History<'_>)> {
    let message: Message<'_> = serde_json::from_str(json)?;
    let is_over = |info: &Info<'_>| info.time.completed.is_some() || info.error.is_some();
    let is_alive = !message.info.as_ref().is_some_and(is_over);
    Ok((is_alive, History { moments: message.read(), ending: None }))
}

/// What the session is, where it lives, and how its last run ended given that none is under way.
pub(crate) fn session(json: &str) -> Result<(Box<SessionInfo<'_>>, Option<Text<'_>>, Ending)> {
    #[derive(Deserialize)]
    struct Progress<'a> {
        #[serde(default)]
        time: Times,
        #[serde(borrow)]
        outcome: Option<Text<'a>>,
        location: Option<Location<'a>>,
    }
    let Progress { time, outcome, location } = unwrap(json)?;
    let outcome = match outcome.as_deref().filter(|_| time.idle >= time.busy) {
        Some("succeeded") => Outcome::Finished,
        Some("failed") => Outcome::Failed(Fault::default()),
        Some("interrupted") => Outcome::Cancelled(Canceller::User),
        _ => CUT_OFF,
    };
    let unix_millis = time.idle.filter(|_| time.idle >= time.busy).map(|time| time as u64);
    let mut session: v1::Session<'_> = unwrap(json)?;
    let directory = session.directory.take().or(location.and_then(|at| at.directory));
    Ok((session.read().1, directory, Ending { outcome, unix_millis }))
}

/// The agent and model of the latest prompt, as a new prompt of 1.x names them.
pub(crate) fn settings(json: &str) -> Result<Value> {
    #[derive(Deserialize)]
    struct Message {
        info: Value,
    }
    let messages: Vec<Message> = serde_json::from_str(json)?;
    let mut infos = messages.iter().rev().map(|message| &message.info);
    let user = infos.clone().find(|info| info["role"] == "user");
    let Some(info) = user.or_else(|| infos.find(|info| info["summary"] != true)) else {
        return Ok(Value::Null);
    };
    let model = if info["model"].is_object() { &info["model"] } else { info };
    let named = model["modelID"].is_string();
    Ok(json!({
        "agent": info.get("agent").or(info.get("mode")),
        "model": named.then(|| json!({ "providerID": model["providerID"], "modelID": model["modelID"] })),
        "variant": model.get("variant").or(info.get("variant")),
    }))
}

impl Info<'_> {
    fn ending(&self) -> Ending {
        let outcome = match &self.error {
            Some(error) if error.name.as_deref() == Some(v1::ABORTED) => {
                Outcome::Cancelled(Canceller::User)
            }
            Some(error) => Outcome::Failed(error.fault()),
            None if self.time.completed.is_some() => Outcome::Finished,
            None => CUT_OFF,
        };
        Ending { outcome, unix_millis: self.time.completed.map(|time| time as u64) }
    }
}

impl<'a> Message<'a> {
    fn read(self) -> Vec<(Option<u64>, Moment<'a>)> {
        let (id, role, time) = match self.info {
            Some(info) if info.summary == true => return Vec::new(),
            Some(info) => (info.id, info.role, info.time),
            None => (self.id, self.kind, self.time),
        };
        let (mut moments, mut completed) = (Vec::new(), time.completed);
        if &*role == "user" {
            moments.push(Moment::Prompt { id: id.clone(), text: leniently(self.text) });
            completed = time.created;
        }
        moments.extend(self.parts.into_iter().map(|part| part.read().1));
        let mut texts = 0..;
        for content in leniently::<Vec<Content<'a>>>(self.content) {
            match content.text {
                Some(text) if &*content.kind == "text" && completed.is_some() => {
                    moments.push(v2::said(id.clone(), texts.next().unwrap_or_default(), text));
                }
                _ => moments.extend(content.tool(&id)),
            }
        }
        moments.into_iter().map(|moment| (completed.map(|time| time as u64), moment)).collect()
    }
}

impl<'a> Content<'a> {
    fn tool(self, message: &Text<'a>) -> Option<Moment<'a>> {
        let state = self.state?;
        let stage = match &*state.status {
            "running" => Stage::Running,
            "completed" => v2::completed(state.content, state.metadata),
            "error" => Stage::Failed(state.error?.fault()),
            _ => return None,
        };
        let Times { created, completed, .. } = self.time;
        let millis = completed.zip(created).map(|(end, start)| (end - start) as u64);
        let tool = Tool::new(self.id?, self.name, state.input, stage);
        Some(Moment::Tool(Box::new(Tool { message: Some(message.clone()), millis, ..tool })))
    }
}
