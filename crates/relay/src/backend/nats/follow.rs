//! Keeps a copy of a stream up to date, and lets a reader wait until it is.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use async_nats::jetstream::stream::{Info, State};
use futures_util::StreamExt;
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};

use super::log::{Entry, Log};
use super::{RETRY, unavailable};
use crate::Refusal;

/// How long anything waits for the copy.
const PATIENCE: Duration = Duration::from_secs(10);
/// A consumer dies with its server, and its own heartbeats take 10 s to show that.
const FIRST_STALL: Duration = Duration::from_secs(1);
const LONGEST_STALL: Duration = Duration::from_secs(32);

#[derive(Default)]
pub(super) struct Progress {
    applied: watch::Sender<u64>,
    /// The furthest that anything has waited for.
    wanted: AtomicU64,
    /// The description of the stream that the copy is of.
    followed: parking_lot::Mutex<Option<String>>,
    replaced: Notify,
    /// When the stream was last asked for its end, and the answer. One serves all who waited.
    end: Mutex<Option<(Instant, Result<u64, Refusal>)>>,
}

impl Log {
    pub(super) fn applied(&self) -> u64 {
        *self.progress.applied.borrow()
    }

    /// Returns when the copy has all that the stream had at the call.
    pub(super) async fn catch_up(&self) -> Result<(), Refusal> {
        let (called, mut last) = (Instant::now(), self.progress.end.lock().await);
        let end = match &*last {
            Some((asked, end)) if *asked > called => end.clone(),
            _ => last.insert((Instant::now(), self.end().await)).1.clone(),
        };
        drop(last);
        self.reach(end?).await
    }

    /// Returns when the copy has the message with this sequence number.
    pub(super) async fn reach(&self, sequence: u64) -> Result<(), Refusal> {
        self.progress.wanted.fetch_max(sequence, Relaxed);
        let mut applied = self.progress.applied.subscribe();
        match timeout(PATIENCE, applied.wait_for(|applied| *applied >= sequence)).await {
            Ok(Ok(_)) => Ok(()),
            _ => Err(unavailable(format_args!("it is behind on {}", self.config.name))),
        }
    }

    /// Never returns. `reset` starts the copy afresh, on a stream not seen before, and gives the
    /// last message to pass over. `apply` also gets how many messages before its own were gone.
    pub(super) async fn follow<Reset: Future<Output = Result<u64, Refusal>>>(
        &self,
        reset: impl Fn(State) -> Reset,
        apply: impl Fn(Entry<'_>, u64),
    ) {
        let mut stall = FIRST_STALL;
        loop {
            let before = self.applied();
            let Err(refusal) = self.read_on(&reset, &apply, stall).await;
            tracing::debug!("reading {} again: {}", self.config.name, refusal.detail);
            stall =
                if self.applied() == before { LONGEST_STALL.min(stall * 2) } else { FIRST_STALL };
            sleep(RETRY).await;
        }
    }

    async fn end(&self) -> Result<u64, Refusal> {
        let Info { config, state, .. } = self.info().await?;
        if *self.progress.followed.lock() != Some(config.description.unwrap_or_default()) {
            self.progress.replaced.notify_waiters();
            return Err(unavailable(format_args!("it has yet to read {}", self.config.name)));
        }
        Ok(if state.messages == 0 { 0 } else { state.last_sequence })
    }

    async fn read_on<Reset: Future<Output = Result<u64, Refusal>>>(
        &self,
        reset: &impl Fn(State) -> Reset,
        apply: &impl Fn(Entry<'_>, u64),
        mut stall: Duration,
    ) -> Result<std::convert::Infallible, Refusal> {
        let Progress { applied, wanted, followed, replaced, .. } = &self.progress;
        let Info { config, state, .. } = self.info().await?;
        let description = Some(config.description.unwrap_or_default());
        if *followed.lock() != description {
            applied.send_replace(reset(state).await?);
            wanted.store(0, Relaxed);
            *followed.lock() = description;
        }
        let mut replaced = std::pin::pin!(replaced.notified());
        let mut cursor = self.cursor(None, self.applied() + 1).await?;
        let mut looks = interval(FIRST_STALL / 2);
        looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut seen, mut moved_at) = (self.applied(), Instant::now());
        loop {
            tokio::select! {
                biased;
                message = cursor.messages.next() => {
                    let message = message.ok_or_else(|| unavailable("the connection is closed"))?;
                    let message = message.map_err(unavailable)?;
                    let entry = self.entry(&message)?;
                    let sequence = entry.sequence;
                    // A consumer that the library remakes before its first message starts from 1.
                    let missed = sequence.checked_sub(self.applied() + 1);
                    apply(entry, missed.ok_or_else(|| unavailable("a consumer went back"))?);
                    applied.send_replace(sequence);
                }
                () = &mut replaced => return Err(unavailable("the stream is a new one")),
                _ = looks.tick() => {
                    if self.applied() != seen {
                        (seen, moved_at, stall) = (self.applied(), Instant::now(), FIRST_STALL);
                    } else if wanted.load(Relaxed) <= seen {
                        moved_at = Instant::now();
                    } else if moved_at.elapsed() > stall {
                        return Err(unavailable("a consumer has stalled"));
                    }
                }
            }
        }
    }
}
