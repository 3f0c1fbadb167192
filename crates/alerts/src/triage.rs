//! What deserves an alert, and when. It is given each event once, and reads no clock.
//!
//! The times that it keeps are by a clock that never runs backwards.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::time::Duration;

use hashlink::LruCache;
use jiff::{SignedDuration, Timestamp};
use tapline_client::{Ending, Event, Inbox, JoinedMachine, time};
use tapline_host::Preferences;
use tapline_journal::Grant;

use crate::alert::{Alert, id_of};
use crate::wording;

/// Someone at the keyboard, or a script, answers sooner than this.
const REQUEST_WAIT: Duration = Duration::from_secs(3);
/// By then a rule's answer has failed, or has had no proof: its ack and its end take up to 16 s.
const RULED_WAIT: Duration = Duration::from_secs(20);
/// In a re-sent batch, a run's reply and its session's names can trail its end.
const RUN_END_WAIT: Duration = Duration::from_millis(500);
/// A request that is older than this when it arrives is being recovered, and its end may follow.
const OLD_REQUEST: Duration = Duration::from_secs(60);
/// By then, all that was recovered from a session's missed hooks has come.
const RECOVERY: Duration = Duration::from_secs(8);
/// The end of a run that is recovered later than this is no news.
const STALE_RECOVERY: Duration = Duration::from_secs(300);
/// Past this, the oldest is dropped.
const MAX_RUN_ENDS: usize = crate::queue::MAX_SUMMARISED;
/// Past this, the start and reply of the quietest session's run are forgotten.
const MAX_RUNS: usize = 1000;
/// Past this, the quietest session's project is forgotten, and no token narrowed to it is alerted.
const MAX_PROJECTS: usize = 16 * 1024;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timing {
    shortest_run: Duration,
    /// Zero means never.
    remind_after: Duration,
    away_after: Duration,
    /// How long a request waits for a person who was at its terminal.
    attended_wait: Duration,
}

#[derive(Debug, Clone)]
pub(crate) enum Notice {
    Raise(Box<Alert>),
    /// What the alert with this id was about is over.
    Withdraw(String),
}

pub(crate) struct Triage {
    timing: Timing,
    started: Timestamp,
    latest: Timestamp,
    /// By how much the system's clock has been set back since the start.
    setback: SignedDuration,
    /// By session, when the recovery of its missed hooks began.
    recoveries: LruCache<String, Timestamp>,
    inbox: Inbox,
    /// Has seen no request, so its names are within the ordinary capture ceiling.
    plain: Inbox,
    /// By session, as the relay knows it. The inbox also guesses one from a folder.
    projects: LruCache<String, String>,
    has_news: bool,
    /// When each request that an earlier start told of first alerted, until it is heard of again.
    told: BTreeMap<String, Timestamp>,
    requests: BTreeMap<String, Waiting>,
    runs: LruCache<String, Run>,
    /// With the other events that alert once, such as a limit.
    run_ends: VecDeque<(Timestamp, Event)>,
    /// By source: the machine's name, and when its alert is due, until that is raised.
    away: BTreeMap<String, (String, Option<Timestamp>)>,
    /// By source, each machine that the relay has listed, and whether it still does.
    listed: LruCache<String, bool>,
    notices: Vec<Notice>,
}

struct Waiting {
    due: Option<Timestamp>,
    has_alerted: bool,
}

#[derive(Default)]
struct Run {
    start: Option<Timestamp>,
    /// When its start arrived.
    seen: Option<Timestamp>,
    reply: Option<String>,
}

impl Timing {
    pub(crate) fn read(preferences: &Preferences) -> Self {
        let seconds =
            |chosen: Option<u32>, usual| Duration::from_secs(chosen.unwrap_or(usual).into());
        Self {
            shortest_run: seconds(preferences.alerts.shortest_run_s, 30),
            remind_after: seconds(preferences.alerts.remind_after_s, 600),
            away_after: seconds(preferences.alerts.away_after_s, 60),
            attended_wait: seconds(preferences.alerts.attended_wait_s, 60),
        }
    }
}

impl Triage {
    /// The type that it needs beside the inbox's.
    pub(crate) const REPLY: &str = "message.agent.replied";

    /// Emitters re-send recent events to a new relay, so runs that ended before `started` are no news.
    pub(crate) fn new(
        timing: Timing,
        started: Timestamp,
        told: BTreeMap<String, Timestamp>,
    ) -> Self {
        Self {
            timing,
            started,
            latest: started,
            setback: SignedDuration::ZERO,
            recoveries: LruCache::new(MAX_RUNS),
            inbox: Inbox::with_short_memory(),
            plain: Inbox::with_short_memory(),
            projects: LruCache::new(MAX_PROJECTS),
            has_news: false,
            told,
            requests: BTreeMap::new(),
            runs: LruCache::new(MAX_RUNS),
            run_ends: VecDeque::new(),
            away: BTreeMap::new(),
            listed: LruCache::new(MAX_RUNS),
            notices: Vec::new(),
        }
    }

    pub(crate) fn observe(&mut self, now: Timestamp, event: Event) {
        let now = self.steady(now);
        self.inbox.apply(&event);
        self.has_news = true;
        if let Some(project) = Grant::project_in(&event) {
            self.projects.insert(session_key(&event), project);
        }
        match event.kind() {
            "session.started" | "x.tapline.session.updated" => self.plain.apply(&event),
            "attention.resolved" | "attention.timeout" => {
                let id = id_of(&[event.source(), event.subject().unwrap_or_default()]);
                self.notices.extend(self.told.remove(&id).map(|_| Notice::Withdraw(id)));
            }
            "run.started" => {
                self.plain.apply(&event);
                let run = Run { start: time(&event), seen: Some(now), reply: None };
                self.runs.insert(run_key(&event), run);
            }
            "x.tapline.feed.restored" if event.data()["missed"].is_u64() => {
                self.recoveries.insert(session_key(&event), now);
            }
            Self::REPLY => {
                let mut run = self.runs.remove(&run_key(&event)).unwrap_or_default();
                let reply = event.data()["text"].as_str().map(wording::start_of_reply);
                run.reply = reply.filter(|reply| !reply.is_empty()).or(run.reply);
                self.runs.insert(run_key(&event), run);
            }
            _ if Ending::of(&event).is_none() && wording::setback(&event).is_none() => {}
            _ if self.is_stale(now, &event) => {}
            _ => {
                self.plain.apply(&event);
                self.run_ends.push_back((after(now, RUN_END_WAIT), event));
                if self.run_ends.len() > MAX_RUN_ENDS {
                    self.run_ends.pop_front();
                    tracing::warn!("over {MAX_RUN_ENDS} runs ended at once; one raises no alert");
                }
            }
        }
    }

    /// Takes every machine. One that is no longer among them has been revoked.
    pub(crate) fn observe_machines(&mut self, now: Timestamp, machines: Vec<JoinedMachine>) {
        let (now, mut before) = (self.steady(now), mem::take(&mut self.away));
        self.listed.iter_mut().for_each(|(_, is_listed)| *is_listed = false);
        for JoinedMachine { source, name, away, .. } in machines {
            if away {
                let fresh = (name, Some(after(now, self.timing.away_after)));
                self.away.insert(source.clone(), before.remove(&source).unwrap_or(fresh));
            }
            self.listed.insert(source, true);
        }
        self.notices.extend(before.keys().map(|source| Notice::Withdraw(id_of(&[source]))));
        self.has_news = true;
    }

    /// What is due. Requests go first, since an agent is blocked on each.
    pub(crate) fn poll(&mut self, now: Timestamp) -> Vec<Notice> {
        let now = self.steady(now);
        let is_due = |waiting: &Waiting| waiting.due.is_some_and(|due| due <= now);
        if mem::take(&mut self.has_news) || self.requests.values().any(is_due) {
            self.review_requests(now);
        }
        while let Some((_, end)) = self.run_ends.pop_front_if(|(due, _)| *due <= now) {
            let alert = match wording::setback(&end) {
                Some(setback) => Some(wording::of_setback(&end, setback, &self.plain.names(&end))),
                None => self.run_end(&end),
            };
            self.notices.extend(alert.map(Notice::from));
        }
        self.review_machines(now);
        for notice in &mut self.notices {
            if let Notice::Raise(alert) = notice
                && let (Some(source), Some(session)) = (&alert.source, &alert.session)
            {
                let project = self.projects.get(&id_of(&[source, session])).cloned();
                alert.origin = Some((source.clone(), project));
            }
        }
        mem::take(&mut self.notices)
    }

    pub(crate) fn next_due(&self) -> Option<Timestamp> {
        let requests = self.requests.values().filter_map(|waiting| waiting.due);
        let machines = self.away.values().filter_map(|(_, due)| *due);
        let due = requests.chain(machines).chain(self.run_ends.front().map(|(due, _)| *due)).min();
        due?.checked_sub(self.setback).ok()
    }

    fn steady(&mut self, now: Timestamp) -> Timestamp {
        self.setback = self.setback.max(self.latest.duration_since(now));
        self.latest = now.checked_add(self.setback).unwrap_or(Timestamp::MAX);
        self.latest
    }

    /// Whether it happened before `limit`. Events' times are no finer than a millisecond.
    fn predates(&self, event: &Event, limit: Timestamp) -> bool {
        let time = time(event).and_then(|time| time.checked_add(self.setback).ok());
        time.is_some_and(|time| time.as_millisecond() < limit.as_millisecond())
    }

    fn is_stale(&self, now: Timestamp, end: &Event) -> bool {
        let recovery = self.recoveries.peek(&session_key(end));
        if recovery.is_some_and(|began| now <= after(*began, RECOVERY)) {
            return self.predates(end, self.started.max(before(now, STALE_RECOVERY)));
        }
        // A run that was seen at work has ended since, whatever its machine's clock says.
        let seen = self.runs.peek(&run_key(end)).and_then(|run| run.seen);
        self.predates(end, self.started) && seen.is_none_or(|seen| now <= after(seen, RECOVERY))
    }

    fn review_requests(&mut self, now: Timestamp) {
        let mut earlier = mem::take(&mut self.requests);
        for request in self.inbox.requests() {
            let machine = request.event.source().split_inclusive("/device").next();
            if machine.and_then(|it| self.listed.peek(it)) == Some(&false) {
                continue;
            }
            let id = wording::request_id(&request);
            let wait = match request.is_ruled() {
                true => RULED_WAIT,
                false if self.predates(&request.event, before(now, OLD_REQUEST)) => RECOVERY,
                false => REQUEST_WAIT,
            };
            let is_attended = request.detail["attended"] == true;
            let wait = if is_attended { wait.max(self.timing.attended_wait) } else { wait };
            let fresh = Waiting { due: Some(after(now, wait)), has_alerted: false };
            let mut waiting = earlier.remove(&id).unwrap_or(fresh);
            let under = |source: &String| is_under(request.event.source(), source);
            if waiting.due.is_none_or(|due| due > now) {
                self.requests.insert(id, waiting);
                continue;
            }
            if request.is_unreachable || self.away.keys().any(under) {
                // It may have ended unseen, and could not be answered.
                waiting.due = Some(after(now, REQUEST_WAIT));
            } else if waiting.has_alerted {
                let waited = now.duration_since(time(&request.event).unwrap_or(now));
                let waited = waited.try_into().unwrap_or_default();
                self.notices.push(wording::request(&request, Some(waited)).into());
                waiting.due = None;
            } else {
                // Each route leaves this out if it delivered it before a restart.
                let is_new = !self.predates(&request.event, self.started);
                let script_input = is_new.then(|| wording::request_for_script(&request));
                self.notices
                    .push(Alert { script_input, ..wording::request(&request, None) }.into());
                let (first, wait) = (self.told.remove(&id), self.timing.remind_after);
                let due = (!wait.is_zero()).then(|| after(first.unwrap_or(now).min(now), wait));
                waiting = Waiting { due, has_alerted: true };
            }
            self.requests.insert(id, waiting);
        }
        for (id, waiting) in earlier {
            if self.told.remove(&id).is_some() || waiting.has_alerted {
                self.notices.push(Notice::Withdraw(id));
            }
        }
    }

    fn run_end(&mut self, end: &Event) -> Option<Alert> {
        let (ending, names, data) = (Ending::of(end)?, self.plain.names(end), end.data());
        let run = self.runs.remove(&run_key(end)).unwrap_or_default();
        let seen = || time(end)?.duration_since(run.start?).try_into().ok();
        let length = data["duration_ms"].as_u64().map(Duration::from_millis).or_else(seen);
        let is_short = ending != Ending::Failed
            && length.is_some_and(|length| length < self.timing.shortest_run);
        let is_meant =
            ending == Ending::Cancelled && matches!(data["by"].as_str(), Some("user" | "control"));
        names.parent.is_none().then(|| Alert {
            // A limit that cancels has had its own alert.
            is_minor: is_short || is_meant || data["attended"] == true || data["limit"].is_string(),
            script_input: Some(wording::run_end_for_script(end, ending, &self.inbox.names(end))),
            ..wording::run_end(end, ending, &names, run.reply.as_deref())
        })
    }

    fn review_machines(&mut self, now: Timestamp) {
        for (source, (name, due)) in &mut self.away {
            if due.take_if(|due| *due <= now).is_none() {
                continue;
            }
            let mut open = self.inbox.sessions();
            open.retain(|session| {
                is_under(&session.source, source) && session.state.has_open_work()
            });
            let named = self.plain.sessions();
            for session in &mut open {
                let same =
                    named.iter().find(|it| it.source == session.source && it.id == session.id);
                session.names = same.map(|same| same.names.clone()).unwrap_or_default();
            }
            if !open.is_empty() {
                let alert = wording::away(id_of(&[source]), name, &open);
                self.notices.push(Alert { origin: Some((source.clone(), None)), ..alert }.into());
            }
        }
    }
}

impl From<Alert> for Notice {
    fn from(alert: Alert) -> Self {
        Self::Raise(Box::new(alert))
    }
}

fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

fn before(time: Timestamp, span: Duration) -> Timestamp {
    time.checked_sub(span).unwrap_or(Timestamp::MIN)
}

fn session_key(event: &Event) -> String {
    id_of(&[event.source(), event.session().unwrap_or_default()])
}

fn run_key(event: &Event) -> String {
    id_of(&[event.source(), event.session().unwrap_or_default(), event.run().unwrap_or_default()])
}

fn is_under(source: &str, machine: &str) -> bool {
    source.strip_prefix(machine).is_some_and(|rest| rest.starts_with('/'))
}

#[cfg(test)]
mod tests;
