//! What each connected machine can start, and the way to a session that no machine claims.

use serde::Deserialize;
use tapline_core::Profile;
use tapline_core::aep::{Event, Position};
use tapline_core::command::OFFERED;

use crate::refusal;

/// One agent on one machine that takes prompts.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Offer {
    /// Where to send it commands.
    #[serde(skip)]
    pub session: String,
    /// The agent's name in events.
    #[serde(skip)]
    pub agent: String,
    /// Its machine.
    pub host: String,
    unavailable: Option<String>,
    #[serde(skip)]
    source: String,
    #[serde(skip)]
    position: Position,
}

impl Offer {
    /// Puts the offer in `event`, if it is one, in place of an earlier one.
    pub(crate) fn keep(offers: &mut Vec<Self>, event: &Event) -> Option<()> {
        let offer = Self {
            session: event.session().filter(|_| event.kind() == OFFERED)?.to_owned(),
            agent: event.agent().to_owned(),
            source: event.source().to_owned(),
            position: event.position()?,
            ..Self::deserialize(event.data()).ok()?
        };
        offers.retain(|other| other.session != offer.session || other.position > offer.position);
        offers.iter().all(|other| other.session != offer.session).then(|| offers.push(offer))
    }

    /// Why it cannot start a task, if it cannot.
    pub fn obstacle(&self) -> Option<String> {
        Some(refusal::explain(&[self.unavailable.as_deref()?], None))
    }

    /// Whether `name` is its agent's, or that of its agent's program.
    pub fn is_of(&self, name: &str) -> bool {
        self.agent == name || Profile::named(&self.agent).is_some_and(|it| it.program == name)
    }

    /// Whether it is the one to continue a session of this source.
    pub fn continues(&self, source: &str) -> bool {
        let emitter = |source: &str| source.rsplit_once('/').map(|(start, _)| start.to_owned());
        emitter(source) == emitter(&self.source)
    }
}
