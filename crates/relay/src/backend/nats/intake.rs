//! Takes what sockets and posts send. Only what JetStream has acknowledged is confirmed.

use std::sync::Arc;

use async_trait::async_trait;
use tapline_core::aep::Event;

use super::log::json;
use super::receipts::Account;
use super::{Member, layout, unavailable};
use crate::Refusal;
use crate::backend::{Attendant, Backend, UNAVAILABLE, representatives};
use crate::caller::Caller;
use crate::hub::{self, Ask, PeerId};

/// One socket.
pub(super) struct Line {
    member: Arc<Member>,
    id: PeerId,
    caller: Caller,
    account: Arc<Account>,
    is_enrolled: bool,
}

impl Line {
    pub(super) fn new(member: Arc<Member>, id: PeerId, caller: Caller) -> Self {
        Self { member, id, caller, account: Account::new(Some(id)), is_enrolled: false }
    }

    async fn emit(&self, event: &Event) -> Result<(), Refusal> {
        let Self { member, id, caller, account, .. } = self;
        let check = async {
            member.check_size(event)?;
            member.check_right(caller, event).await
        };
        match check.await {
            // An error frame would let the next pong confirm the event.
            Err(refusal) if refusal.code == UNAVAILABLE => return Err(refusal),
            Err(refusal) => member.hub.lock().refuse(*id, event, &refusal),
            Ok(()) => {
                if self.is_enrolled && member.hub.lock().claim(*id, event) {
                    member.claim(*id, event.session().unwrap_or_default(), account).await?;
                    // First, so that whoever sees the event can send a command to its session.
                    if !member.hub.lock().holds(event) {
                        member.confirm(account).await?;
                    }
                }
                member.append(event, account).await?;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Attendant for Line {
    async fn answer(&mut self, ask: Ask) -> Result<(), Refusal> {
        let (member, id, account) = (&self.member, &self.id, &self.account);
        if !matches!(ask, Ask::Emit(_)) {
            member.confirm(account).await?;
        }
        match ask {
            Ask::Enrol => {
                let Some(enrolment) = member.hub.lock().enrolment(*id) else { return Ok(()) };
                self.is_enrolled = true;
                member.enrol(*id, &enrolment, account).await?;
            }
            Ask::Emit(event) => self.emit(&event).await?,
            Ask::Route(command) => {
                if let Err(refusal) = member.route(&command).await {
                    member.hub.lock().refuse(*id, &command, &refusal);
                }
            }
            Ask::Roster(request) => {
                member.logs.live.catch_up().await?;
                if self.caller.narrow().is_some() {
                    member.logs.events.catch_up().await?;
                }
                let (directory, mut hub) = (member.directory.lock(), member.hub.lock());
                let claims =
                    directory.roster().filter(|(session, _)| hub.reaches(&self.caller, session));
                let reply = hub::roster(&request, claims);
                hub.send_reply(*id, reply);
            }
            Ask::Subscribe(_) => {
                member.logs.events.catch_up().await?;
                member.hub.lock().answer(*id, ask);
            }
            Ask::Ping(_) => member.hub.lock().answer(*id, ask),
        }
        Ok(())
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if self.is_enrolled {
            self.member.departures.send(self.id).ok();
        }
    }
}

impl Member {
    pub(super) async fn take_batch(
        &self,
        caller: &Caller,
        events: &[Event],
    ) -> Result<(), Refusal> {
        self.readiness()?;
        events.iter().try_for_each(|event| self.check_size(event))?;
        let firsts = representatives(events);
        firsts.iter().try_for_each(|event| caller.may_publish(event))?;
        for event in firsts {
            self.check_right(caller, event).await?;
        }
        if let Some(device) = caller.device() {
            self.note_use(device, Some(true)).await;
        }
        let account = Account::new(None);
        for event in events {
            self.append(event, &account).await?;
        }
        self.confirm(&account).await
    }

    pub(super) fn check_size(&self, event: &Event) -> Result<(), Refusal> {
        let limit = self.client.max_payload();
        let detail =
            format_args!("an event must be at most {limit} bytes, the max_payload of NATS");
        if event.json().len() > limit { Err(Refusal::new("too-large", detail)) } else { Ok(()) }
    }

    /// A session belongs to the first token that emits it, at whichever relay.
    async fn check_right(&self, caller: &Caller, event: &Event) -> Result<(), Refusal> {
        caller.may_publish(event)?;
        let Some(holders) = self.hub.lock().other_holders(caller, event) else { return Ok(()) };
        // Seldom needed, and large beside the rest of an event's way.
        Box::pin(self.hold(caller, event.session().unwrap_or_default(), holders)).await
    }

    async fn hold(
        &self,
        caller: &Caller,
        session: &str,
        mut holders: Vec<Option<String>>,
    ) -> Result<(), Refusal> {
        let (sessions, key) =
            (&self.logs.sessions, format!("holder.{}", layout::digest(&[session])));
        // The second time sees who has won a race.
        for _ in 0..2 {
            let (stored, revision) = sessions.get(&key).await?;
            let stored: Option<Option<String>> =
                stored.map(|name| serde_json::from_slice(&name).unwrap_or_default());
            if stored.as_ref().is_some_and(|name| name.as_deref() == caller.name()) {
                return Ok(());
            }
            holders.extend(stored);
            if !holders.is_empty() {
                self.logs.devices.catch_up().await?;
            }
            caller.may_take_over(&holders, |name| self.devices.lock().named(name).is_none())?;
            if sessions.swap(&key, Some(json(&caller.name())), revision).await?.is_some() {
                return Ok(());
            }
        }
        Err(unavailable("a session's holder keeps changing"))
    }
}
