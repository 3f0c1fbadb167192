//! A relay's heartbeat, which proves that it can use the store, and renews its claims and its lead.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{try_join_all, try_join4};
use tapline_core::aep::RemoteClock;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, timeout_at};

use super::directory::{Beat, LAPSE, Lease};
use super::layout::{self, LIVE_AGE};
use super::log::json;
use super::receipts::Account;
use super::{Member, RETRY, unavailable};
use crate::Refusal;
use crate::backend::{UNAVAILABLE, system_millis};
use crate::hub::{Enrolment, PeerId};

const INTERVAL: Duration = Duration::from_secs(2);
/// Without a good beat for this long, a relay closes its connections and stops leading. The others
/// wait longer than that before they take over.
const GRACE: Duration = LAPSE.saturating_sub(Duration::from_secs(3));
/// Twice the longest pause between an emitter's tries.
const RETURN_OF_EMITTERS: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Health {
    /// When the last good beat began.
    proven: Option<Instant>,
    /// When a beat last failed, once one had been good.
    failed: Option<Instant>,
    /// Why the latest beat failed.
    fault: Option<Refusal>,
    /// When the beat began that last renewed its lease.
    led: Option<Instant>,
    /// As the leader has saved it.
    pub(super) through: u64,
    /// Every relay tells the time by it, so that a deadline from one holds at another.
    pub(super) store_clock: RemoteClock,
    is_leaving: bool,
    has_met_another_token: bool,
}

impl Health {
    pub(super) fn readiness(&self) -> Result<(), Refusal> {
        match &self.fault {
            Some(fault) => Err(fault.clone()),
            None if is_fresh(self.proven) => Ok(()),
            None => Err(unavailable("JetStream does not answer")),
        }
    }

    /// Emitters that were turned away keep their claims for a while, and so look connected.
    pub(super) fn is_recovering(&self) -> bool {
        self.failed.is_some_and(|failed| failed.elapsed() < RETURN_OF_EMITTERS)
    }

    pub(super) fn leads(&self) -> bool {
        is_fresh(self.led) && !self.is_leaving
    }
}

impl Member {
    pub(super) async fn beat(self: Arc<Self>) {
        let mut has_warned = false;
        while !self.health.lock().is_leaving {
            let (began, proven) = (Instant::now(), self.health.lock().proven);
            let due = proven.filter(|_| is_fresh(proven)).unwrap_or(began) + GRACE;
            let outcome = timeout_at(due, self.prove(began)).await;
            let fault =
                outcome.unwrap_or_else(|_| Err(unavailable("JetStream does not answer"))).err();
            match &fault {
                Some(fault) if proven.is_some() && !has_warned => {
                    tracing::warn!("{}; it confirms nothing until it can", fault.detail);
                    has_warned = true;
                }
                None if std::mem::take(&mut has_warned) => {
                    tracing::info!("the relay can use NATS again");
                }
                _ => {}
            }
            let proven = if fault.is_none() { Some(began) } else { proven };
            if !is_fresh(proven) {
                // A subscriber would take the silence to mean that nothing is waiting.
                self.hub.lock().close_all(UNAVAILABLE);
            }
            let pause = if fault.is_none() { INTERVAL } else { RETRY };
            {
                let mut health = self.health.lock();
                if fault.is_some() && proven.is_some() {
                    health.failed = Some(Instant::now());
                }
                (health.proven, health.fault) = (proven, fault);
            }
            sleep(pause).await;
        }
    }

    /// Lets the others take over at once.
    pub(super) async fn say_goodbye(&self) {
        self.health.lock().is_leaving = true;
        self.logs.live.put(&format!("relay.{}", self.id), None).await.ok();
        let revision = match self.directory.lock().lease() {
            (Some(lease), revision) if lease.relay == self.id => revision,
            _ => return,
        };
        self.logs.live.swap("leader", None, revision).await.ok();
    }

    /// Departures and renewals are written in turn, so that no renewal brings an emitter back.
    pub(super) async fn keep_claims(self: Arc<Self>, mut departed: UnboundedReceiver<PeerId>) {
        let mut renew_at = Instant::now() + LIVE_AGE / 3;
        loop {
            let mut gone = Vec::new();
            timeout_at(renew_at, departed.recv_many(&mut gone, usize::MAX)).await.ok();
            let keys: Vec<_> = gone.iter().map(|peer| self.emitter_key(*peer)).collect();
            while try_join_all(keys.iter().map(|key| self.logs.live.put(key, None))).await.is_err()
            {
                sleep(INTERVAL).await;
            }
            if renew_at <= Instant::now() {
                let pause = if self.renew_claims().await.is_ok() { LIVE_AGE / 3 } else { INTERVAL };
                renew_at = Instant::now() + pause;
            }
        }
    }

    pub(super) async fn enrol(
        &self,
        peer: PeerId,
        enrolment: &Enrolment,
        account: &Arc<Account>,
    ) -> Result<(), Refusal> {
        self.write(&self.logs.live, &self.emitter_key(peer), json(enrolment), account).await
    }

    pub(super) async fn claim(
        &self,
        peer: PeerId,
        session: &str,
        account: &Arc<Account>,
    ) -> Result<(), Refusal> {
        let key = format!("claim.{}.{}.{}", self.id, peer.0, layout::digest(&[session]));
        self.write(&self.logs.live, &key, json(&session), account).await
    }

    async fn renew_claims(&self) -> Result<(), Refusal> {
        let (enrolments, account) = (self.hub.lock().enrolments(), Account::new(None));
        for (peer, (enrolment, sessions)) in enrolments {
            self.enrol(peer, &enrolment, &account).await?;
            for session in sessions {
                self.claim(peer, &session, &account).await?;
            }
        }
        self.confirm(&account).await
    }

    async fn prove(&self, began: Instant) -> Result<(), Refusal> {
        let logs = &self.logs;
        let announce = async {
            // It notices a bucket that is a new one, or gone.
            logs.live.catch_up().await?;
            let beat = json(&Beat { token_mark: self.token_mark.clone() });
            let asked = system_millis();
            let revision = logs.live.put(&format!("relay.{}", self.id), Some(beat)).await?;
            logs.live.reach(revision).await?;
            let reading = self.directory.lock().now.as_millisecond().unsigned_abs();
            self.health.lock().store_clock.observe(asked, reading, system_millis());
            Ok(())
        };
        let others = (logs.events.catch_up(), logs.devices.catch_up(), logs.sessions.info());
        try_join4(announce, others.0, others.1, others.2).await?;
        self.compare_tokens();
        self.contend(began).await
    }

    async fn contend(&self, began: Instant) -> Result<(), Refusal> {
        let revision = match self.directory.lock().lease() {
            (Some(lease), _) if lease.relay != self.id => {
                self.unlisted.lock().retain(|_, sequence| *sequence > lease.through);
                self.health.lock().led = None;
                return Ok(());
            }
            (_, revision) => revision,
        };
        let lease = Lease { relay: self.id.clone(), through: self.health.lock().through };
        let live = &self.logs.live;
        let won = match live.swap("leader", Some(json(&lease)), revision).await? {
            // A lease that was given up has expired unseen.
            None if revision > 0 => live.swap("leader", Some(json(&lease)), 0).await?,
            won => won,
        };
        self.health.lock().led = won.map(|_| began);
        live.reach(won.unwrap_or(0)).await
    }

    fn compare_tokens(&self) {
        let differs = |(_, beat): &(&str, &Beat)| beat.token_mark != self.token_mark;
        let has_met = self.directory.lock().relays().iter().any(differs);
        if !std::mem::replace(&mut self.health.lock().has_met_another_token, has_met) && has_met {
            tracing::warn!("another relay of the fleet has another token; give them one AEP_TOKEN");
        }
    }

    fn emitter_key(&self, peer: PeerId) -> String {
        format!("emitter.{}.{}", self.id, peer.0)
    }
}

fn is_fresh(time: Option<Instant>) -> bool {
    time.is_some_and(|time| time.elapsed() < GRACE)
}
