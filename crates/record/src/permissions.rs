//! Past permissions with all their facts, for trying rules on.

use jiff::Timestamp;
use serde_json::Value;
use tapline_core::aep::{Event, OpenWork, Severity, Transition};
use tapline_core::policy::Case;

use crate::values::{decision, time};
use crate::{Error, Reader};

/// One request for permission.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Permission {
    /// When it was asked.
    pub time: Timestamp,
    /// What was asked, as far as the journal has it.
    pub case: Case,
    /// Whether it was allowed. `None` if nobody is known to have decided.
    pub was_allowed: Option<bool>,
    /// Whether a person decided on this very request.
    pub is_by_person: bool,
}

impl Reader<'_> {
    /// Gives `take` each of this machine's own, a session at a time.
    pub fn permissions(&self, mut take: impl FnMut(Permission)) -> Result<(), Error> {
        let mut sessions = self.sessions()?;
        sessions.retain(|parts| !parts[0].channel.contains('@'));
        self.read(&sessions, Severity::Notice, crate::values::is_conversation, |log, events| {
            let (directory, mut open) = (self.home.directory_of(log)?, OpenWork::default());
            let asked = |event: &Event| {
                let is_detail = matches!(event.transition(), Some(Transition::Detailed(_)));
                let time = Some(time(event)).filter(|time| is_detail && self.covers(*time))?;
                let case = Case::recorded(event.agent(), directory.as_deref(), &event.data())?;
                Some(Permission { time, case, was_allowed: None, is_by_person: false })
            };
            for event in events {
                let settled = open.apply(&event, || asked(&event)).into_iter().flatten();
                settled.for_each(|permission| take(permission.ended(&event.data())));
            }
            open.marks().flatten().cloned().for_each(&mut take);
            Ok(())
        })
    }
}

impl Permission {
    fn ended(self, resolution: &Value) -> Self {
        let was_allowed = match resolution["decision"].as_str().map(decision) {
            Some("allow" | "always") => Some(true),
            Some("deny") => Some(false),
            _ => None,
        };
        let is_direct = resolution["resolution"] != "auto" && resolution["via"] != "cascade";
        Self { was_allowed, is_by_person: was_allowed.is_some() && is_direct, ..self }
    }
}
