//! What the agents have used: runs, tokens, money, and time spent waiting for a person.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::Value;
use tapline_core::aep::{Event, Severity};

use crate::place::Place;
use crate::values::{count, is_conversation, time, time_open};
use crate::{Error, Reader};

/// Further groups, and a session's further days, count as the group without a name.
const GROUPS: usize = 10_000;
/// A run in a further currency counts as one without a cost.
const CURRENCIES: usize = 16;
/// No request stays open over more separate waits than this.
const WAITS: usize = 1024;

/// What [`Reader::usage`] sums by: the name of the session's folder, the agent's name in AEP, the
/// agent's machine, or the day on which a run or a request ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[expect(missing_docs, reason = "a command's help would list them")]
#[non_exhaustive]
pub enum Grouping {
    Project,
    Agent,
    Host,
    Day,
}

/// The sums of one group. Runs and requests count once they have ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// Subagents' runs included.
    pub runs: u64,
    /// Those of them that ended in an error.
    pub failed_runs: u64,
    /// Cached ones included.
    pub input_tokens: u64,
    /// Those of them that were read from a cache.
    pub cached_tokens: u64,
    /// Reasoning included.
    pub output_tokens: u64,
    /// By currency, as the agents reckon it or else estimated.
    pub cost: BTreeMap<String, f64>,
    /// Runs whose cost is an estimate from a table of prices.
    pub runs_with_estimate: u64,
    /// Runs whose agent told no tokens.
    pub runs_without_tokens: u64,
    /// Runs whose agent told no cost.
    pub runs_without_cost: u64,
    /// The runs' durations, waiting included.
    pub run_ms: u64,
    /// Permissions and questions.
    pub requests: u64,
    /// Those of them that a rule settled, so that nobody was waited for.
    pub requests_by_rule: u64,
    /// For how long sessions had any other request open.
    pub waited_ms: u64,
}

/// The stretches of time in which one session has waited, in order and apart.
#[derive(Default)]
struct Waits(Vec<(i64, i64)>);

impl Reader<'_> {
    /// The sums by name, of the projects for which `is_wanted` holds. `None` is a project, or a
    /// group, of which the journal has no name. Days are those of `zone`.
    pub fn usage(
        &self,
        grouping: Grouping,
        zone: &TimeZone,
        is_wanted: impl Fn(Option<&str>) -> bool,
    ) -> Result<BTreeMap<Option<String>, Usage>, Error> {
        let mut groups = BTreeMap::new();
        let is_needless = |kind: &str| is_conversation(kind) || kind.starts_with("tool.");
        self.read(&self.sessions()?, Severity::Info, is_needless, |log, events| {
            let (mut place, mut waits) = (Place::of(log, self.home), Waits::default());
            // A log may name its project only near its end.
            let mut days = BTreeMap::<Option<Date>, Usage>::new();
            for event in events {
                place.learn(&event);
                if let Some(usage) = Usage::of(&event, &mut waits)
                    && self.covers(time(&event))
                {
                    let day = time(&event).to_zoned_datetime(zone.clone()).date();
                    group(&mut days, Some(day)).add(&usage);
                }
            }
            for (day, usage) in days.iter().filter(|_| is_wanted(place.project.as_deref())) {
                let name = match grouping {
                    Grouping::Project => place.project.clone(),
                    Grouping::Agent => place.agent.clone(),
                    Grouping::Host => place.host.clone(),
                    Grouping::Day => day.map(|day| day.to_string()),
                };
                group(&mut groups, name).add(usage);
            }
            Ok(())
        })?;
        Ok(groups)
    }
}

impl Usage {
    /// Adds another group's sums to these.
    pub fn add(&mut self, other: &Self) {
        for (sum, more) in [
            (&mut self.runs, other.runs),
            (&mut self.failed_runs, other.failed_runs),
            (&mut self.input_tokens, other.input_tokens),
            (&mut self.cached_tokens, other.cached_tokens),
            (&mut self.output_tokens, other.output_tokens),
            (&mut self.runs_without_tokens, other.runs_without_tokens),
            (&mut self.runs_without_cost, other.runs_without_cost),
            (&mut self.runs_with_estimate, other.runs_with_estimate),
            (&mut self.run_ms, other.run_ms),
            (&mut self.requests, other.requests),
            (&mut self.requests_by_rule, other.requests_by_rule),
            (&mut self.waited_ms, other.waited_ms),
        ] {
            *sum = sum.saturating_add(more);
        }
        for (currency, amount) in &other.cost {
            if self.cost.len() == CURRENCIES && !self.cost.contains_key(currency) {
                self.runs_without_cost += 1;
                continue;
            }
            // Sums of prices pick up binary noise, such as 0.0013499999999999999.
            let sum = self.cost.entry(currency.clone()).or_default();
            *sum = (((*sum + amount) * 1e9).round() / 1e9).clamp(f64::MIN, f64::MAX);
        }
    }

    fn of(event: &Event, waits: &mut Waits) -> Option<Self> {
        match event.kind() {
            "run.finished" | "run.cancelled" => Some(Self::of_run(&event.data())),
            "run.failed" => Some(Self { failed_runs: 1, ..Self::of_run(&event.data()) }),
            "attention.resolved" | "attention.timeout" => {
                let data = event.data();
                let is_by_rule = data["resolution"] == "auto" && data["via"] != "unanswered";
                let open = time_open(&data);
                let end = time(event).as_millisecond();
                let waited_ms = open.filter(|_| !is_by_rule).map_or(0, |open| waits.add(end, open));
                let requests_by_rule = is_by_rule.into();
                Some(Self { requests: 1, requests_by_rule, waited_ms, ..Self::default() })
            }
            _ => None,
        }
    }

    fn of_run(data: &Value) -> Self {
        let [input, output] =
            ["input", "output"].map(|way| count(&data[format!("gen_ai.usage.{way}_tokens")]));
        let cost = data["cost"]["currency"].as_str().zip(data["cost"]["total"].as_f64());
        Self {
            runs: 1,
            input_tokens: input.unwrap_or(0),
            cached_tokens: count(&data["gen_ai.usage.cache_read.input_tokens"]).unwrap_or(0),
            output_tokens: output.unwrap_or(0),
            cost: cost.map(|(currency, total)| (currency.to_owned(), total)).into_iter().collect(),
            runs_without_tokens: input.or(output).is_none().into(),
            runs_with_estimate: (data["cost_estimated"] == true).into(),
            runs_without_cost: cost.is_none().into(),
            run_ms: count(&data["duration_ms"]).unwrap_or(0),
            ..Self::default()
        }
    }
}

impl Waits {
    /// How much of a wait that has just ended is new. Requests that are open together count once.
    fn add(&mut self, mut end: i64, length: u64) -> u64 {
        let (mut start, mut counted) = (end.saturating_sub_unsigned(length), 0_u64);
        while let Some((from, to)) = self.0.pop_if(|(from, to)| *to >= start && *from <= end) {
            (start, end) = (start.min(from), end.max(to));
            counted = counted.saturating_add(to.abs_diff(from));
        }
        if self.0.len() == 2 * WAITS {
            self.0.drain(..WAITS);
        }
        self.0.push((start, end));
        end.abs_diff(start).saturating_sub(counted)
    }
}

fn group<Name: Ord>(groups: &mut BTreeMap<Option<Name>, Usage>, name: Option<Name>) -> &mut Usage {
    let has_room = groups.len() < GROUPS || groups.contains_key(&name);
    groups.entry(name.filter(|_| has_room)).or_default()
}
