//! The whole journal, one log after another, and what a log says of where it comes from.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tapline_core::aep::{Event, Severity};
use tapline_journal::{Home, LogFile};

use crate::error::{At, Error};
use crate::lines::Lines;

/// A repeat is recognised this many events of its log later, at least.
const REMEMBERED_EVENTS: usize = 1 << 16;

/// Reads a part of the journal of a state folder. On a hub, that has the joined machines too.
#[non_exhaustive]
pub struct Reader<'a> {
    /// Only what happened at this time or later.
    pub since: Option<Timestamp>,
    /// Only what happened before this time.
    pub until: Option<Timestamp>,
    pub(crate) home: &'a Home,
    on_damage: &'a dyn Fn(String),
}

/// Where a session runs, as far as its log has said.
#[derive(Debug, Default)]
pub(crate) struct Place {
    /// The joined machine of whose log this is a copy. The hub has verified that name.
    pub(crate) device: Option<String>,
    pub(crate) project: Option<String>,
    pub(crate) host: Option<String>,
    pub(crate) agent: Option<String>,
}

impl<'a> Reader<'a> {
    /// A line that is no event is passed over, and `on_damage` gets its place and its fault.
    pub fn new(home: &'a Home, on_damage: &'a dyn Fn(String)) -> Self {
        Self { since: None, until: None, home, on_damage }
    }

    pub(crate) fn covers(&self, time: Timestamp) -> bool {
        self.since.is_none_or(|since| time >= since) && self.until.is_none_or(|until| time < until)
    }

    pub(crate) fn logs(&self) -> Result<Vec<LogFile>, Error> {
        Ok(self.home.logs()?)
    }

    /// What is known before the log is read. At `metadata`, only a request names its project.
    pub(crate) fn place(&self, log: &LogFile) -> Place {
        let directory = self.home.directory_of(log).ok().flatten();
        Place {
            device: log.channel.split_once('@').map(|(_, device)| device.to_owned()),
            project: directory.as_deref().and_then(last_folder),
            ..Place::default()
        }
    }

    /// Gives `take` the log's commands, and its events of `lowest` and above, each once.
    pub(crate) fn read(
        &self,
        log: &LogFile,
        lowest: Severity,
        mut take: impl FnMut(&Event) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(mut lines) = Lines::open(&log.path, 0).at(&log.path)? else { return Ok(()) };
        let (hasher, mut recent, mut earlier) =
            (RandomState::new(), HashSet::new(), HashSet::new());
        let mut number = 0_u64;
        while let Some(line) = lines.next().at(&log.path)? {
            number += 1;
            let event = line.event(lowest).unwrap_or_else(|fault| {
                let path = log.path.display();
                (self.on_damage)(format!("{path}:{number}: skipped a damaged line: {fault}"));
                None
            });
            let Some(event) = event else { continue };
            if recent.len() == REMEMBERED_EVENTS {
                earlier = std::mem::take(&mut recent);
            }
            let identity = hasher.hash_one((event.source(), event.id()));
            if !earlier.contains(&identity) && recent.insert(identity) {
                take(&event)?;
            }
        }
        if lines.ends_unfinished() {
            let (path, number) = (log.path.display(), number + 1);
            (self.on_damage)(format!("{path}:{number}: skipped an unfinished last line"));
        }
        Ok(())
    }
}

impl Place {
    pub(crate) fn learn(&mut self, event: &Event) {
        // A command has its sender's names.
        if event.position().is_none() {
            return;
        }
        if self.agent.is_none() {
            let host = authority(event.source()).map(percent_decode_str);
            let host = host.map(|host| host.decode_utf8_lossy().into_owned());
            (self.host, self.agent) = (self.device.clone().or(host), Some(event.agent().into()));
        }
        let project = match event.kind() {
            "session.started" => event.data()["cwd"].as_str().and_then(last_folder),
            "x.tapline.attention.detail" | "x.tapline.session.updated" => {
                owned(&event.data()["project"])
            }
            // One of a session that is not watched rides a session that is no project's.
            "x.tapline.guard.refused" => Some(event.data())
                .filter(|data| data["session"].as_str() == event.session())
                .and_then(|data| owned(&data["project"])),
            _ => None,
        };
        self.project = project.or(self.project.take());
    }
}

pub(crate) fn time(event: &Event) -> Timestamp {
    event.time().parse().unwrap_or_default()
}

pub(crate) fn owned(text: &Value) -> Option<String> {
    text.as_str().map(str::to_owned)
}

/// JSON Schema counts 1.0 as an integer.
pub(crate) fn count(number: &Value) -> Option<u64> {
    number.as_u64().or_else(|| Some(number.as_f64().filter(|it| *it >= 0.0)? as u64))
}

/// For how long the request was open, in the payload of its end.
pub(crate) fn time_open(end: &Value) -> Option<u64> {
    count(&end["latency_ms"]).or(count(&end["after_ms"]))
}

pub(crate) fn authority(uri: &str) -> Option<&str> {
    uri.split_once("://")?.1.split(['/', '?', '#']).next().filter(|host| !host.is_empty())
}

fn last_folder(path: &str) -> Option<String> {
    path.trim_end().rsplit(['/', '\\']).find(|part| !part.is_empty()).map(str::to_owned)
}
