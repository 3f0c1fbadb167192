//! What the hub counts, for `/metrics`.

use super::Hub;
use super::buffer::Usage;

/// Since the relay started.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) events: u64,
    pub(super) commands: u64,
    pub(super) refused: u64,
    /// For the connections that have ended. The others have their own counts.
    pub(super) dropped: u64,
}

/// A metric's name, its meaning and its value. A counter's name ends in `_total`.
pub(crate) type Reading = (&'static str, &'static str, u64);

impl Hub {
    pub(crate) fn readings(&self) -> Vec<Reading> {
        let Totals { events, commands, refused, dropped } = self.totals;
        let dropped = dropped + self.peers.values().map(|peer| peer.outbox.dropped).sum::<u64>();
        let Usage { evictable, pinned, evicted } = self.store.usage;
        let emitters = self.peers.values().filter(|peer| peer.emits()).count();
        let subscribers = self.peers.values().filter(|peer| !peer.subscriptions.is_empty()).count();
        let requests = self.store.buffers().map(|buffer| buffer.open_requests()).sum();
        let gauges = [
            ("connections", "Streams and sockets.", self.peers.len()),
            ("connections_limit", "The most streams and sockets it takes.", self.max_peers),
            ("emitters", "Sockets of emitters.", emitters),
            ("subscribers", "Streams and sockets with a subscription.", subscribers),
            ("claims", "Sessions that its emitters claim.", self.claims.iter().count()),
            ("sessions", "Sessions held for replay.", self.store.buffers().count()),
            ("open_requests", "Requests that wait for a person.", requests),
            ("replay_bytes", "Memory that replay takes.", evictable + pinned),
        ];
        let counters = [
            ("events_total", "Events taken. In a fleet, those of every relay.", events),
            ("commands_total", "Commands handed to its emitters.", commands),
            ("refused_total", "Events, commands and frames refused on a socket.", refused),
            ("dropped_total", "Events left out for a slow subscriber.", dropped),
            ("evicted_total", "Events that replay no longer has.", evicted),
        ];
        let gauges = gauges.map(|(name, meaning, value)| (name, meaning, value as u64));
        gauges.into_iter().chain(counters).collect()
    }
}
