//! The copy of the `live` bucket: which relays are alive, which leads, and who claims which session.
//!
//! Its only clock is the time of the bucket's latest message, so relays need not agree on one.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Member;
use super::layout::LIVE_AGE;
use super::log::Entry;
use crate::backend::UNAVAILABLE;
use crate::hub::{Enrolment, Query};

/// A relay that has been silent this long is dead: its claims lapse, and another may lead.
pub(super) const LAPSE: Duration = Duration::from_secs(15);
/// Of emitters, and of claimed sessions. Further ones get no commands.
const MAX_ENTRIES: usize = 1 << 21;

/// An emitter's socket, as `RELAY.PEER`.
pub(super) type Address = Arc<str>;

#[derive(Default)]
pub(super) struct Directory {
    pub(super) now: Timestamp,
    swept: Timestamp,
    relays: HashMap<String, (Timestamp, Beat)>,
    emitters: HashMap<Address, (Timestamp, Enrolment)>,
    /// Those of an emitter that has gone are passed over, until they expire.
    claims: BTreeMap<String, Vec<(Timestamp, Address)>>,
    lease: Option<(Timestamp, Lease)>,
    lease_revision: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Beat {
    pub(super) token_mark: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Lease {
    pub(super) relay: String,
    /// As the `requests` bucket has it.
    pub(super) through: u64,
}

impl Directory {
    pub(super) fn relays(&self) -> Vec<(&str, &Beat)> {
        let alive = self.relays.iter().filter(|(_, (time, _))| self.is_within(*time, LAPSE));
        alive.map(|(id, (_, beat))| (&**id, beat)).collect()
    }

    /// The lease, unless it has lapsed, and the revision that replaces it.
    pub(super) fn lease(&self) -> (Option<&Lease>, u64) {
        let lease = self.lease.as_ref();
        let is_gone = lease.is_some_and(|(time, _)| !self.is_within(*time, LIVE_AGE));
        let current = lease.filter(|(time, _)| self.is_within(*time, LAPSE));
        (current.map(|(_, lease)| lease), if is_gone { 0 } else { self.lease_revision })
    }

    pub(super) fn claimants(&self, session: &str) -> Vec<Address> {
        let addresses = self.claims.get(session).into_iter().flatten().map(|(_, address)| address);
        addresses.filter(|address| self.emitter(address).is_some()).cloned().collect()
    }

    pub(super) fn answerer(&self, query: &Query) -> Option<Address> {
        let is_for = |it: &&Address| self.emitter(it).is_some_and(|it| query.is_for(&it.declared));
        // Of an emitter that has moved to another relay, the later is the one that is there.
        let named = self.emitters.keys().filter(is_for).max_by_key(|it| self.emitters[*it].0);
        named.cloned().or_else(|| self.claimants(&query.session).pop())
    }

    /// Each claimed session, with what its emitter declared.
    pub(super) fn roster(&self) -> impl Iterator<Item = (&str, &Map<String, Value>)> {
        self.claims.iter().flat_map(move |(session, claims)| {
            let emitters = claims.iter().filter_map(|(_, address)| self.emitter(address));
            emitters.map(move |emitter| (&**session, &emitter.declared))
        })
    }

    pub(super) fn emitting_devices(&self) -> HashSet<String> {
        self.emitters.keys().filter_map(|address| self.emitter(address)?.device.clone()).collect()
    }

    fn emitter(&self, address: &str) -> Option<&Enrolment> {
        let (beat, _) = self.relays.get(address.split_once('.')?.0)?;
        self.emitters.get(address).filter(|_| self.is_within(*beat, LAPSE)).map(|(_, it)| it)
    }

    fn take(&mut self, entry: &Entry<'_>) {
        let Entry { key, time, sequence, .. } = *entry;
        self.now = time;
        match key.split_once('.').unwrap_or((key, "")) {
            ("leader", _) => {
                (self.lease, self.lease_revision) = (Some(time).zip(entry.json()), sequence);
            }
            ("relay", id) => match entry.json() {
                Some(beat) => drop(self.relays.insert(id.to_owned(), (time, beat))),
                None => drop(self.relays.remove(id)),
            },
            ("emitter", address) => {
                self.emitters.remove(address);
                let emitter = entry.json().filter(|_| self.emitters.len() < MAX_ENTRIES);
                self.emitters.extend(emitter.map(|emitter| (address.into(), (time, emitter))));
            }
            ("claim", rest) if self.claims.len() < MAX_ENTRIES => {
                if let Some(((address, _), session)) = rest.rsplit_once('.').zip(entry.json()) {
                    let claims = self.claims.entry(session).or_default();
                    claims.retain(|(_, other)| **other != *address);
                    claims.push((time, address.into()));
                }
            }
            _ => {}
        }
        if !self.is_within(self.swept, LIVE_AGE / 10) {
            self.sweep();
        }
    }

    /// The bucket tells nobody of what expires.
    fn sweep(&mut self) {
        let now = self.now;
        let lasts = |time: &Timestamp| is_within(now, *time, LIVE_AGE);
        self.relays.retain(|_, (time, _)| lasts(time));
        self.emitters.retain(|_, (time, _)| lasts(time));
        self.claims.retain(|_, claims| {
            claims.retain(|(time, _)| lasts(time));
            !claims.is_empty()
        });
        self.swept = now;
    }

    fn is_within(&self, time: Timestamp, age: Duration) -> bool {
        is_within(self.now, time, age)
    }
}

impl Member {
    pub(super) async fn follow_directory(self: Arc<Self>) {
        let reset = |_| async {
            *self.directory.lock() = Directory::default();
            // Emitters then make their claims again.
            self.hub.lock().close_all(UNAVAILABLE);
            Ok(0)
        };
        self.logs.live.follow(reset, |entry, _| self.directory.lock().take(&entry)).await;
    }
}

fn is_within(now: Timestamp, time: Timestamp, age: Duration) -> bool {
    now.duration_since(time).as_millis() < age.as_millis().cast_signed()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEAT: &str = r#"{"token_mark":"abc"}"#;
    const EMITTER: &str = r#"{"declared":{},"device":"d"}"#;

    impl Directory {
        fn at(&mut self, second: i64, key: &str, value: Option<&str>) {
            let time = Timestamp::from_second(1_000_000 + second).unwrap();
            let (value, sequence) = (value.map(str::as_bytes), second.cast_unsigned());
            self.take(&Entry { key, value, sequence, time, pending: 0 });
        }
    }

    #[test]
    fn a_claim_needs_its_emitter_and_a_relay_that_is_alive() {
        let mut directory = Directory::default();
        directory.at(0, "claim.a.1.x", Some(r#""s""#));
        directory.at(0, "emitter.a.1", Some(EMITTER));
        assert!(directory.claimants("s").is_empty());
        directory.at(1, "relay.a", Some(BEAT));
        directory.at(2, "claim.a.1.x", Some(r#""s""#));
        directory.at(15, "relay.b", Some(BEAT));
        assert_eq!(directory.claimants("s"), ["a.1".into()]);
        directory.at(16, "relay.b", Some(BEAT));
        assert_eq!((directory.roster().count(), directory.emitting_devices().len()), (0, 0));
        directory.at(17, "relay.a", Some(BEAT));
        assert_eq!((directory.roster().count(), directory.emitting_devices().len()), (1, 1));
        directory.at(18, "emitter.a.1", None);
        assert!(directory.claimants("s").is_empty());
        directory.at(700, "nonsense", Some("{"));
        assert!(directory.claims.is_empty() && directory.relays.is_empty());
    }

    #[test]
    fn a_lease_lapses_and_then_expires() {
        let mut directory = Directory::default();
        directory.at(5, "leader", Some(r#"{"relay":"a","through":0}"#));
        let after = [19, 20, 605].map(|second| {
            directory.at(second, "relay.b", Some(BEAT));
            (directory.lease().0.is_some(), directory.lease().1)
        });
        assert_eq!(after, [(true, 5), (false, 5), (false, 0)]);
    }
}
