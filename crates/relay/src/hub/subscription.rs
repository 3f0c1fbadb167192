//! What a consumer asks for, read the same way from an SSE query and from a `subscribe` frame.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use tapline_core::aep::{Capture, Event, Position};

use super::{Refusal, is_chatter};
use crate::downlevel;
use crate::filter::Filter;

const MAX_RESUME_POSITIONS: usize = 4096;

pub(crate) struct Subscription {
    pub(super) id: String,
    pub(super) filter: Filter,
    pub(super) ceiling: Capture,
}

/// The replay that precedes live delivery.
pub(crate) enum Resume {
    All,
    /// Only what tells which requests are waiting.
    Open,
    /// Only the open requests, and what is needed to show them.
    Waiting,
    After(BTreeMap<String, Position>),
}

/// An event on its way to subscribers, with what the bindings need of its envelope.
pub(crate) struct Parcel {
    pub(crate) json: Arc<str>,
    pub(crate) kind: Box<str>,
    pub(crate) place: Option<(Arc<str>, Position)>,
    pub(crate) is_chatter: bool,
}

impl Subscription {
    pub(crate) fn parse(
        id: &str,
        filter: Option<&Value>,
        capture: Option<&Value>,
    ) -> Result<Self, Refusal> {
        let filter = filter.map(Filter::parse).transpose().map_err(Refusal::invalid_filter)?;
        let level = capture.map(|level| level.as_str().unwrap_or_default());
        let ceiling = level.map_or(Ok(Capture::Full), str::parse);
        let ceiling =
            ceiling.map_err(|fault| Refusal::invalid_filter(format!("capture: {fault}")))?;
        Ok(Self { id: id.to_owned(), filter: filter.unwrap_or_default(), ceiling })
    }
}

impl Resume {
    pub(crate) fn parse(from: Option<&Value>) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Triple {
            session: String,
            #[serde(default)]
            epoch: u64,
            seq: u64,
        }

        let triples = match from {
            None => Vec::new(),
            Some(from) if from == "all" => return Ok(Self::All),
            Some(from) if from == "open" => return Ok(Self::Open),
            Some(from) if from == "waiting" => return Ok(Self::Waiting),
            Some(from) => Vec::<Triple>::deserialize(from).map_err(|_| {
                Refusal::invalid_filter(
                    "from must be \"all\", \"open\", \"waiting\" or a list of {session, epoch, seq}",
                )
            })?,
        };
        if triples.len() > MAX_RESUME_POSITIONS {
            return Err(Refusal::limit(MAX_RESUME_POSITIONS, "resume positions"));
        }
        let mut positions = BTreeMap::new();
        for Triple { session, epoch, seq } in triples {
            let position = Position { epoch, seq };
            let earliest = positions.entry(session).or_insert(position);
            *earliest = position.min(*earliest);
        }
        Ok(Self::After(positions))
    }
}

impl Parcel {
    /// Packs the event, first lowering it to `level` if there is one.
    pub(super) fn new(event: &Event, level: Option<Capture>) -> Option<Arc<Self>> {
        let json = match level {
            Some(level) => downlevel::lower(event, level)?.into(),
            None => event.json().clone(),
        };
        let place = event.session().map(Arc::from).zip(event.position());
        let parcel = Self { json, kind: event.kind().into(), place, is_chatter: is_chatter(event) };
        Some(Arc::new(parcel))
    }
}
