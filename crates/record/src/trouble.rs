//! What is wrong with the export, kept in a file so that other processes can tell the person.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tapline_journal::Home;

/// For how long after the last one refused events are spoken of.
const REFUSALS_TOLD: SignedDuration = SignedDuration::from_hours(24);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Trouble {
    pub(crate) failing: Option<Failing>,
    pub(crate) refused: Option<Refused>,
}

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("the OTLP export has been failing since {since:.0}: {why}; {remedy}")]
pub(crate) struct Failing {
    pub(crate) since: Timestamp,
    pub(crate) why: String,
    pub(crate) remedy: String,
}

/// Events that the collector will not get again.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error(
    "the OTLP collector refused {count} events, the last at {last:.0}: {why}; \
     `tapline export --format otlp` still gives them"
)]
pub(crate) struct Refused {
    pub(crate) count: u64,
    pub(crate) last: Timestamp,
    pub(crate) why: String,
}

/// What is wrong with the export to a collector, each as "cause; remedy". They may quote it.
pub fn export_troubles(home: &Home) -> Vec<String> {
    let Trouble { failing, refused } = Trouble::load(home);
    failing.iter().map(Failing::to_string).chain(refused.iter().map(Refused::to_string)).collect()
}

impl Trouble {
    pub(crate) fn path(home: &Home) -> PathBuf {
        home.path().join("export/otlp-trouble.json")
    }

    pub(crate) fn load(home: &Home) -> Self {
        let stored = std::fs::read(Self::path(home)).unwrap_or_default();
        let mut trouble: Self = serde_json::from_slice(&stored).unwrap_or_default();
        trouble.refused.take_if(|it| Timestamp::now().duration_since(it.last) > REFUSALS_TOLD);
        trouble
    }
}
