//! Devices in the hub: whose a session is, revocation, and which machines are away.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;
use tapline_core::aep::Event;
use tapline_journal::{Device, Role};

use super::{Hub, Outgoing, PeerId, Refusal};
use crate::caller::Caller;

/// The devices that emit, by name.
#[derive(Default)]
pub(super) struct Machines(BTreeMap<String, (String, Presence)>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Here,
    AwaySince(Timestamp),
    /// It uses HTTP alone, so nothing tells whether it is there.
    Posting,
}

impl Hub {
    /// Whether the caller may publish this event, which is not a command.
    pub(crate) fn check_emission(&self, caller: &Caller, event: &Event) -> Result<(), Refusal> {
        caller.may_emit()?;
        caller.may_use_source(event)?;
        let (Some(session), Some(archive)) = (event.session(), &self.archive) else {
            return Ok(());
        };
        let claimed = self.claims.on(session).iter().map(|claim| &*claim.source);
        let held = || self.store.sources(session).chain(claimed.clone()).map(Device::name_in);
        // Without a position it is a consumer's note on a session, which the owner may make on any.
        let is_note = event.position().is_none() && caller.device().is_none();
        if is_note || held().any(|holder| holder == caller.name()) {
            return Ok(());
        }
        let journalled = archive.holders(session);
        let mut holders = held().chain(journalled.iter().map(Option::as_deref));
        // A machine that is paired again, under another name, goes on with its sessions.
        match holders.any(|it| it != caller.name() && !it.is_some_and(|it| archive.is_revoked(it)))
        {
            true => Err(Refusal::unauthorized("this session belongs to another token")),
            false => Ok(()),
        }
    }

    /// Ends a connection at once. What was queued for it is not sent.
    pub(crate) fn revoke(&mut self, id: PeerId) {
        if let Some(peer) = self.peers.get_mut(&id) {
            peer.outbox.abort("revoked");
        }
    }

    pub(crate) fn connected_devices(&self) -> impl Iterator<Item = (PeerId, &Device)> {
        self.peers.iter().filter_map(|(id, peer)| Some((*id, peer.caller.device()?)))
    }

    pub(crate) fn note_post(&mut self, device: &Device) {
        if !self.has_emitter(device) {
            self.machines.0.insert(device.name.clone(), (device.source(), Presence::Posting));
        }
    }

    /// Tells the subscribers if a machine has come, gone or been revoked.
    pub(crate) fn review_machines(&mut self, devices: &[Device], now: Timestamp) {
        let machines = devices.iter().filter(|it| it.role == Role::Agent).filter_map(|device| {
            let presence = match self.machines.0.get(&device.name) {
                _ if self.has_emitter(device) => Presence::Here,
                Some((_, Presence::Here)) => Presence::AwaySince(now),
                Some((_, presence)) => *presence,
                None => Presence::AwaySince(device.last_used?.try_into().ok()?),
            };
            Some((device.name.clone(), (device.source(), presence)))
        });
        let machines = Machines(machines.collect());
        if machines.0 != self.machines.0 {
            self.machines = machines;
            for peer in self.peers.values_mut().filter(|peer| !peer.subscriptions.is_empty()) {
                peer.outbox.send(Outgoing::Text(self.machines.frame().into()));
            }
        }
    }

    fn has_emitter(&self, device: &Device) -> bool {
        self.peers.values().any(|peer| {
            peer.caller.device().is_some_and(|its| its.id == device.id)
                && peer.greeting.as_ref().is_some_and(|greeting| greeting.emits)
        })
    }
}

impl Machines {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn frame(&self) -> String {
        let machines = self.0.iter().filter_map(|(name, (source, presence))| match presence {
            Presence::Here => Some(json!({ "name": name, "source": source, "away": false })),
            Presence::AwaySince(time) => {
                let since = format!("{time:.3}");
                Some(json!({ "name": name, "source": source, "away": true, "since": since }))
            }
            Presence::Posting => None,
        });
        json!({ "type": "machines", "machines": machines.collect::<Vec<_>>() }).to_string()
    }
}
