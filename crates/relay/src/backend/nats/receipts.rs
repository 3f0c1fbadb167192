//! Writes that are sent without waiting, and whose acknowledgements are collected in order.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use async_nats::jetstream::context::PublishAckFuture;
use bytes::Bytes;
use tapline_core::aep::Event;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use super::log::{Log, REQUEST_TIMEOUT};
use super::{Member, layout, unavailable};
use crate::Refusal;
use crate::backend::UNAVAILABLE;
use crate::hub::PeerId;

/// With this many unacknowledged, emitters wait. Servers drop what passes 10,000 for a stream.
pub(super) const IN_FLIGHT: usize = 1024;
/// With the hub this far behind the stream, emitters wait too. Otherwise a flood would leave the
/// relay ever further behind, until it counted as cut off.
const MAX_LAG: u64 = 2048;

/// One sender's writes. After a failure it takes no more, and its socket is closed.
#[derive(Default)]
pub(super) struct Account {
    peer: Option<PeerId>,
    fault: OnceLock<Refusal>,
    is_owed: AtomicBool,
    /// The stream's sequence number of its latest event.
    last_event: AtomicU64,
}

pub(super) enum Awaited {
    Ack {
        ack: PublishAckFuture,
        due: Instant,
        account: Arc<Account>,
        is_event: bool,
    },
    /// Told when all before it are settled.
    Mark(oneshot::Sender<()>),
}

impl Account {
    pub(super) fn new(peer: Option<PeerId>) -> Arc<Self> {
        Arc::new(Self { peer, ..Self::default() })
    }

    fn standing(&self) -> Result<(), Refusal> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }
}

impl Member {
    pub(super) async fn collect_receipts(self: Arc<Self>, mut awaited: mpsc::Receiver<Awaited>) {
        while let Some(next) = awaited.recv().await {
            let (ack, due, account, is_event) = match next {
                Awaited::Ack { ack, due, account, is_event } => (ack, due, account, is_event),
                Awaited::Mark(mark) => {
                    mark.send(()).ok();
                    continue;
                }
            };
            let fault = match timeout_at(due, ack).await {
                Ok(Ok(_)) if !is_event => continue,
                Ok(Ok(ack)) => {
                    account.last_event.fetch_max(ack.sequence, Relaxed);
                    let events = &self.logs.events;
                    if ack.sequence > events.applied() + MAX_LAG {
                        timeout_at(due, events.reach(ack.sequence - MAX_LAG / 2)).await.ok();
                    }
                    continue;
                }
                Ok(Err(error)) => unavailable(error),
                Err(_) => unavailable("a write was not acknowledged"),
            };
            self.failed_writes.fetch_add(1, Relaxed);
            account.fault.set(fault).ok();
            account.peer.inspect(|peer| self.hub.lock().close(*peer, UNAVAILABLE));
        }
    }

    /// Sends an event to the stream, unless that has it. The hub gets it when it comes back.
    pub(super) async fn append(
        &self,
        event: &Event,
        account: &Arc<Account>,
    ) -> Result<(), Refusal> {
        let id = layout::message_id(event);
        if id.is_some() && self.hub.lock().holds(event) {
            return Ok(());
        }
        self.send(&self.logs.events, &layout::key_of(event), bytes(event.json()), id, account).await
    }

    pub(super) async fn write(
        &self,
        bucket: &Log,
        key: &str,
        value: Bytes,
        account: &Arc<Account>,
    ) -> Result<(), Refusal> {
        self.send(bucket, key, value, None, account).await
    }

    /// Returns when JetStream has all of the account's writes, and the hub has its events.
    pub(super) async fn confirm(&self, account: &Account) -> Result<(), Refusal> {
        if account.is_owed.swap(false, Relaxed) {
            let (mark, settled) = oneshot::channel();
            self.awaited.send(Awaited::Mark(mark)).await.map_err(unavailable)?;
            settled.await.map_err(unavailable)?;
            account.standing()?;
            self.logs.events.reach(account.last_event.swap(0, Relaxed)).await?;
        }
        account.standing()
    }

    async fn send(
        &self,
        log: &Log,
        key: &str,
        value: Bytes,
        id: Option<String>,
        account: &Arc<Account>,
    ) -> Result<(), Refusal> {
        let place = self.awaited.reserve().await.map_err(unavailable)?;
        account.standing()?;
        let ack = log.send(key, value, id).await?;
        account.is_owed.store(true, Relaxed);
        let (due, is_event) =
            (Instant::now() + REQUEST_TIMEOUT, std::ptr::eq(log, &self.logs.events));
        place.send(Awaited::Ack { ack, due, account: account.clone(), is_event });
        Ok(())
    }
}

/// Lends an event's text to the client without a copy.
pub(super) fn bytes(text: &Arc<str>) -> Bytes {
    Bytes::from_owner(Arc::<[u8]>::from(text.clone()))
}
