//! Finds prompts, replies, commands and file names in every log. It keeps no index: it reads each
//! log once, a part at a time, and parses only the lines that may match.

mod needle;

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tapline_common::files::{At, if_present};
use tapline_core::aep::{Event, Severity};

use crate::history::cursor_name;
use crate::line_head::LineHead;
use crate::lines::{Backwards, read_event};
use crate::{Error, Home, LogFile, lock};
use needle::Needle;

/// More would only wait for the disk.
const MOST_THREADS: usize = 8;
/// At capture `metadata`, only requests have commands and files.
const SEARCHED: [&str; 4] = [
    "message.user.submitted",
    "message.agent.replied",
    "tool.requested",
    "x.tapline.attention.detail",
];
/// The members in which agents' tools, and requests, name files.
const FILES: [&str; 8] = [
    "file_path",
    "filePath",
    "absolute_path",
    "notebook_path",
    "path",
    "paths",
    "files",
    "changes",
];

/// What to look for.
#[derive(Debug, Clone)]
pub struct Search {
    /// Found in any case, also inside a word.
    pub text: String,
    /// Only what happened from then on.
    pub since: Option<SystemTime>,
    /// Only in this project, by its folder's name.
    pub project: Option<String>,
    /// The most hits to give.
    pub limit: usize,
}

/// One place where the text is.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Hit {
    /// The session's id.
    pub session: String,
    /// The `source` of its events.
    pub source: String,
    /// Its agent.
    pub agent: String,
    /// The name of its folder.
    pub project: Option<String>,
    /// Its task.
    pub title: Option<String>,
    /// The event's id.
    pub id: String,
    /// The event's time.
    pub time: String,
    /// `prompt`, `reply`, `command` or `file`.
    pub kind: String,
    /// The words around the match, on one line.
    pub excerpt: String,
    /// The cursor with which [`Home::past_events`] ends at this event.
    pub before: String,
}

impl Home {
    /// The hits, those of the latest session first, and whether there are more.
    pub fn search(&self, search: &Search) -> Result<(Vec<Hit>, bool), Error> {
        let written = |log: LogFile| Some((log.written()?, log));
        let mut logs = Vec::from_iter(self.logs()?.into_iter().filter_map(written));
        logs.retain(|(written, _)| Some(*written) >= search.since);
        logs.sort_by(|first, second| second.cmp(first));

        let (needle, next, count) =
            (Needle::new(&search.text), AtomicUsize::new(0), AtomicUsize::new(0));
        let found = Mutex::new(BTreeMap::new());
        // Logs are begun in order and always finished, so no hit is passed over for an older one.
        let work = || {
            while count.load(Relaxed) <= search.limit {
                let rank = next.fetch_add(1, Relaxed);
                let Some((_, log)) = logs.get(rank) else { return };
                let hits = self.hits_in(log, &needle, search);
                count.fetch_add(hits.as_ref().map_or(1, Vec::len), Relaxed);
                if !hits.as_ref().is_ok_and(Vec::is_empty) {
                    lock(&found).insert(rank, hits);
                }
            }
        };
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        thread::scope(|scope| {
            (1..threads).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
            work();
        });

        let mut hits = Vec::new();
        for more in std::mem::take(&mut *lock(&found)).into_values() {
            hits.extend(more?);
        }
        let has_more = hits.len() > search.limit;
        hits.truncate(search.limit);
        Ok((hits, has_more))
    }

    /// The latest hits of one log, latest first: one more than the limit, at most.
    fn hits_in(&self, log: &LogFile, needle: &Needle, search: &Search) -> Result<Vec<Hit>, Error> {
        let path = &log.path;
        let Some(file) = if_present(File::open(path)).at(path)? else { return Ok(Vec::new()) };
        let since = search.since.and_then(|time| Timestamp::try_from(time).ok());
        let mut hits = VecDeque::<Hit>::new();
        let mut take = |line: &[u8], end: u64| {
            if LineHead::own(line).is_some_and(|head| !SEARCHED.contains(&&*head.kind)) {
                return None;
            }
            let event =
                read_event(line, Severity::Debug).filter(|it| it.time().parse().ok() >= since)?;
            let (kind, excerpt) = find(&event, needle)?;
            // A call that asks for permission is told twice.
            if hits.front().is_some_and(|last| (&*last.kind, &last.excerpt) == (kind, &excerpt)) {
                hits.pop_front();
            }
            hits.truncate(search.limit);
            hits.push_front(Hit {
                session: event.session()?.to_owned(),
                source: event.source().to_owned(),
                agent: event.agent().to_owned(),
                id: event.id().to_owned(),
                time: event.time().to_owned(),
                kind: kind.to_owned(),
                excerpt,
                before: format!("{end}.{}", cursor_name(log)),
                ..Hit::default()
            });
            Some(())
        };
        needle.scan(file, |line, end| _ = take(line, end)).at(path)?;
        if hits.is_empty() {
            return Ok(Vec::new());
        }

        let (project, title) = self.names_of(log)?;
        let lower = |name: &Option<String>| name.as_deref().map(str::to_lowercase);
        let is_wanted = search.project.is_none() || lower(&search.project) == lower(&project);
        let named = |hit| Hit { project: project.clone(), title: title.clone(), ..hit };
        Ok(hits.into_iter().filter(|_| is_wanted).map(named).collect())
    }

    /// The project and the title that the log names last.
    fn names_of(&self, log: &LogFile) -> Result<(Option<String>, Option<String>), Error> {
        let mut earlier = Backwards::open(&log.path, u64::MAX).at(&log.path)?;
        let mut names = None;
        while names.is_none()
            && let Some((_, line)) = earlier.previous_line().at(&log.path)?
        {
            if LineHead::of(line).is_some_and(|head| head.kind == "x.tapline.session.updated") {
                names = read_event(line, Severity::Debug);
            }
        }
        let names = names.map(|event| event.data()).unwrap_or_default();
        let [project, title] = ["project", "title"].map(|it| names[it].as_str().map(str::to_owned));
        let directory = self.directory_of(log)?.unwrap_or_default();
        Ok((project.or(tapline_core::project_name(&directory).map(str::to_owned)), title))
    }
}

/// What kind of text matches in `event`, and an excerpt of it.
fn find(event: &Event, needle: &Needle) -> Option<(&'static str, String)> {
    let data = event.data();
    let call = match event.kind() {
        "message.user.submitted" => return Some(("prompt", excerpt(&data["text"], needle)?)),
        "message.agent.replied" => return Some(("reply", excerpt(&data["text"], needle)?)),
        "tool.requested" => data.get("args").or(data.get("args_redacted"))?,
        "x.tapline.attention.detail" => &data,
        _ => return None,
    };
    let file = || Some(("file", FILES.iter().find_map(|name| excerpt(&call[name], needle))?));
    excerpt(&call["command"], needle).map(|command| ("command", command)).or_else(file)
}

/// Looks through lists, and into the `path` of an object.
fn excerpt(value: &Value, needle: &Needle) -> Option<String> {
    match value {
        Value::Array(items) => items.iter().find_map(|item| excerpt(item, needle)),
        Value::Object(file) => excerpt(file.get("path")?, needle),
        _ => needle.excerpt(value.as_str()?),
    }
}
