//! Measures a session's open run against the policy's limits.

use std::sync::Arc;
use std::time::Duration;

use super::recent::fingerprint;
use super::runs::Run;
use super::{Journalled, Need, SessionWriter};
use crate::aep::Severity;
use crate::json::Object;
use crate::limits::RECENT_IDS;
use crate::mapping::Draft;
use crate::moment::Permission;
use crate::policy::{Act, Limit, Measure};

const REACHED: &str = "x.tapline.limit.reached";
/// A run that outlasts its cancel by this much is told of again.
const STOP_TAKES: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct Gauge {
    run: Option<Arc<str>>,
    /// How often rules have allowed each call since the last edit, the latest call last.
    repeats: Vec<(u64, u32)>,
    worked: Duration,
    silent: Duration,
    /// Up to when those two are counted. `None` while the run waits, or is out of sight.
    counted_to: Option<Duration>,
    /// While restoring, the same as a Unix millisecond.
    restored_to: Option<u64>,
    reached: Vec<Measure>,
    /// When a cancel should have taken effect, and what it was for.
    stop_due: Option<(Duration, Limit)>,
    pub(super) review_at: Option<Duration>,
}

impl Gauge {
    pub(super) fn note_life(&mut self, now: Duration) {
        self.count_time(now);
        self.silent = Duration::ZERO;
    }

    pub(super) fn note_call(&mut self, tool: &str) {
        if !self.repeats.is_empty() && Act::of_tool(tool) == Act::Edit {
            self.repeats.clear();
        }
    }

    /// Counts a call that a rule allows, or gives the limit that leaves it to a person.
    pub(super) fn bars(
        &mut self,
        asked: &Permission,
        writer: &mut SessionWriter<'_>,
    ) -> Option<Limit> {
        let limits = || writer.policy.policy.limits.iter().copied();
        let is_spent = |limit: &Limit| {
            let bars_all = !matches!(limit.measure, Measure::Repeats | Measure::Silence);
            self.reached.contains(&limit.measure) && (bars_all || limit.cancels)
        };
        if let Some(limit) = limits().find(is_spent) {
            return Some(limit);
        }
        let limit = limits().find(|limit| limit.measure == Measure::Repeats)?;
        let call = identity(asked);
        let known = self.repeats.iter().position(|(known, _)| *known == call);
        let count = known.map_or(0, |index| self.repeats.remove(index).1);
        if self.repeats.len() == RECENT_IDS {
            self.repeats.remove(0);
        }
        self.repeats.push((call, count.saturating_add(1)));
        let is_barred = f64::from(count) >= limit.amount;
        if is_barred && !self.reached.contains(&limit.measure) {
            self.reach(limit, count.into(), false, writer);
        }
        is_barred.then_some(limit)
    }

    /// Follows every change of the session.
    pub(super) fn review(
        &mut self,
        run: Option<&Run>,
        is_paused: bool,
        writer: &mut SessionWriter<'_>,
    ) {
        let (now, policy) = (writer.now(), writer.policy);
        self.follow(run);
        let Some(run) = run else { return };
        self.count_time(now);
        self.counted_to = (!is_paused).then_some(now);
        let mut next = None;
        for &limit in &policy.policy.limits {
            let millis = |time: Duration| time.as_millis() as f64;
            let used = match limit.measure {
                measure if self.reached.contains(&measure) => continue,
                Measure::Repeats => continue,
                Measure::RunTime => millis(self.worked),
                Measure::Silence => millis(self.silent),
                Measure::Tokens => {
                    let usage = run.usage();
                    let fresh = usage.input_tokens.saturating_sub(usage.cached_tokens);
                    fresh.saturating_add(usage.output_tokens) as f64
                }
                Measure::Cost => run.usage().dollars,
            };
            if used >= limit.amount {
                let is_estimate = limit.measure == Measure::Cost && run.usage().is_estimate;
                self.reach(limit, used, is_estimate, writer);
            } else if !is_paused && matches!(limit.measure, Measure::RunTime | Measure::Silence) {
                let at = writer.after(Duration::from_millis((limit.amount - used).ceil() as u64));
                next = Some(next.map_or(at, |next: Duration| next.min(at)));
            }
        }
        if let Some((_, limit)) = self.stop_due.take_if(|(at, _)| *at <= now) {
            writer.insist(event(limit, writer).with(|data| data.flag("overdue", true)));
            writer.need(Need::Cancel(limit.measure));
        }
        // An earlier timer is kept, so that it does not move with every token.
        let earlier = self.review_at.filter(|at| *at > now);
        let stop = self.stop_due.map(|(at, _)| at);
        self.review_at = [earlier, next, stop].into_iter().flatten().min();
    }

    pub(super) fn restore(&mut self, line: &Journalled<'_>, run: Option<&Run>, is_paused: bool) {
        self.follow(run);
        let Journalled { event, unix_millis, .. } = line;
        // The gap before such an event was spent out of sight.
        let is_seen = !event.kind().starts_with("x.tapline.feed.restored");
        let since = self.restored_to.filter(|_| is_seen).unwrap_or(*unix_millis);
        self.worked += Duration::from_millis(unix_millis.saturating_sub(since));
        self.restored_to = (run.is_some() && !is_paused).then_some(*unix_millis);
        // A limit that cancels is reached anew, since its cancel may have been lost.
        if event.kind() == REACHED && event.data()["cancels"] != true {
            let is_it = |measure: &Measure| Some(measure.as_str()) == event.subject();
            let measure = Measure::ALL.into_iter().find(is_it);
            self.reached.extend(measure.filter(|it| !self.reached.contains(it)));
        }
    }

    fn follow(&mut self, run: Option<&Run>) {
        let id = run.map(|run| &run.id);
        if self.run.as_ref() != id {
            *self = Self { run: id.cloned(), ..Self::default() };
        }
    }

    fn count_time(&mut self, now: Duration) {
        match &mut self.counted_to {
            Some(counted_to) => {
                let passed = now.saturating_sub(std::mem::replace(counted_to, now));
                (self.worked, self.silent) = (self.worked + passed, self.silent + passed);
            }
            None => self.silent = Duration::ZERO,
        }
    }

    fn reach(
        &mut self,
        limit: Limit,
        used: f64,
        is_estimate: bool,
        writer: &mut SessionWriter<'_>,
    ) {
        self.reached.push(limit.measure);
        let with_use =
            |data| amount(data, "used", limit.measure, used).flag("estimated", is_estimate);
        writer.insist(event(limit, writer).with(with_use));
        if limit.cancels {
            self.stop_due = Some((writer.after(STOP_TAKES), limit));
            writer.need(Need::Cancel(limit.measure));
        }
    }
}

/// A model words its description of a command anew each time.
fn identity(Permission { action, facts, .. }: &Permission) -> u64 {
    fingerprint(&match facts.command.as_ref().or(facts.url.as_ref()) {
        Some(text) => format!("{:?} {text}", facts.folder),
        None => format!("{action} {:?} {:?} {:?}", facts.paths, facts.files, facts.arguments),
    })
}

fn event(limit: Limit, writer: &SessionWriter<'_>) -> Draft<'static> {
    let data = amount(Object::new(), "limit", limit.measure, limit.amount);
    let draft = writer.mapper.notice(REACHED, data.flag("cancels", limit.cancels));
    Draft { severity: Severity::Warning, ..draft }.about(limit.measure.as_str())
}

fn amount(data: Object, key: &str, measure: Measure, amount: f64) -> Object {
    match measure {
        Measure::Cost => data.value(key, &((amount * 1e6).round() / 1e6).min(f64::MAX)),
        _ => data.count(key, amount as u64),
    }
}
