//! Devices in the hub: whose a session is, revocation, and which machines are away.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde_json::json;
use tapline_core::aep::Event;
use tapline_journal::Device;

use super::{Hub, Peer, PeerId, Refusal};
use crate::caller::Caller;

/// The devices that emit, by name, each with its source.
pub(super) type Machines = BTreeMap<String, (String, Presence)>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Here,
    AwaySince(Timestamp),
    /// It uses HTTP alone, so nothing tells whether it is there.
    Posting,
}

impl Hub {
    /// Whether the caller may publish this event, which is not a command.
    pub(crate) fn check_emission(&self, caller: &Caller, event: &Event) -> Result<(), Refusal> {
        caller.may_publish(event)?;
        let (Some(session), Some(home)) = (event.session(), &self.home) else {
            return Ok(());
        };
        let Some(mut holders) = self.other_holders(caller, event) else { return Ok(()) };
        // A journal that cannot be read is taken to say that the session is the owner's.
        holders.extend(home.session_holders(session).unwrap_or(vec![None]));
        let is_revoked =
            |name: &str| home.devices().is_ok_and(|all| all.iter().all(|it| it.name != name));
        caller.may_take_over(&holders, is_revoked)
    }

    /// `None` if the caller needs no further right to the event's session. Otherwise those whom
    /// the hub knows to have written it: a device's name, or `None` for the owner.
    pub(crate) fn other_holders(
        &self,
        caller: &Caller,
        event: &Event,
    ) -> Option<Vec<Option<String>>> {
        let session = event.session()?;
        let claimed = self.claims.on(session).iter().map(|claim| &*claim.source);
        let held = || self.store.sources(session).chain(claimed.clone()).map(Device::name_in);
        // Without a position it is a consumer's note on a session, which the owner may make on any.
        let is_note = event.position().is_none() && caller.device().is_none();
        let is_free = is_note || held().any(|holder| holder == caller.name());
        (!is_free).then(|| held().map(|holder| holder.map(str::to_owned)).collect())
    }

    /// Ends a connection at once. What was queued for it is not sent.
    pub(crate) fn revoke(&mut self, id: PeerId) {
        if let Some(peer) = self.peers.get_mut(&id) {
            peer.outbox.abort("revoked");
        }
    }

    /// As [`revoke`](Self::revoke), for each connection of a device that is not to stay.
    pub(crate) fn retain_devices(&mut self, mut stays: impl FnMut(&Device) -> bool) {
        for Peer { caller, outbox, .. } in self.peers.values_mut() {
            if !caller.device().is_none_or(&mut stays) {
                outbox.abort("revoked");
            }
        }
    }

    pub(crate) fn note_post(&mut self, device: &Device) {
        if !matches!(self.machines.get(&device.name), Some((_, Presence::Here))) {
            self.machines.insert(device.name.clone(), (device.source(), Presence::Posting));
        }
    }

    /// Tells the subscribers if a machine has come, gone or been revoked. `emitting` has the ids of
    /// those that are connected.
    pub(crate) fn review_machines(
        &mut self,
        devices: &[Device],
        emitting: &HashSet<String>,
        now: Timestamp,
    ) {
        self.retain_devices(|device| !device.grant.has_lapsed());
        let machines = devices.iter().filter(|it| it.is_machine() && !it.grant.has_lapsed());
        let machines = machines.filter_map(|device| {
            let presence = match self.machines.get(&device.name) {
                _ if emitting.contains(&device.id) => Presence::Here,
                Some((_, Presence::Here)) => Presence::AwaySince(now),
                Some((_, presence)) => *presence,
                None => Presence::AwaySince(device.last_used?),
            };
            Some((device.name.clone(), (device.source(), presence)))
        });
        let machines = machines.collect::<Machines>();
        if machines != self.machines {
            self.machines = machines;
            let subscribers = self.peers.iter().filter(|(_, it)| !it.subscriptions.is_empty());
            for id in Vec::from_iter(subscribers.map(|(id, _)| *id)) {
                self.send_machines(id);
            }
        }
    }

    /// Those that have open work, and no token any more with which to end it.
    pub(crate) fn departed(&self, devices: &[Device]) -> HashSet<String> {
        let valid = devices.iter().filter(|device| !device.grant.has_lapsed());
        let valid: HashSet<_> = valid.map(|device| &*device.name).collect();
        let departed = self.store.devices_at_work().filter(|name| !valid.contains(name));
        departed.map(str::to_owned).collect()
    }

    pub(super) fn send_machines(&mut self, id: PeerId) {
        let Some(peer) = self.peers.get(&id) else { return };
        let reached = peer.caller.narrow().map(|device| self.store.machines_for(device));
        let is_shown = |name: &str| reached.as_ref().is_none_or(|it| it.contains(name));
        let shown = self.machines.iter().filter(|(name, _)| is_shown(name));
        let machines = shown.filter_map(|(name, (source, presence))| match presence {
            Presence::Here => Some(json!({ "name": name, "source": source, "away": false })),
            Presence::AwaySince(time) => {
                let since = format!("{time:.3}");
                Some(json!({ "name": name, "source": source, "away": true, "since": since }))
            }
            Presence::Posting => None,
        });
        self.send(id, json!({ "type": "machines", "machines": machines.collect::<Vec<_>>() }));
    }

    /// The ids of the devices that have an emitter's socket here.
    pub(crate) fn emitting_devices(&self) -> HashSet<String> {
        let emitters = self.peers.values().filter(|peer| peer.emits());
        emitters.filter_map(|peer| Some(peer.caller.device()?.id.clone())).collect()
    }
}
