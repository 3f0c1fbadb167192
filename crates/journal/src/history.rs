//! Earlier sessions and their events, a page at a time. Any process may read them, at any time.

use std::time::SystemTime;

use jiff::Timestamp;
use tapline_common::files::At;
use tapline_core::aep::{Event, Severity};

use crate::index::Index;
use crate::lines::{Backwards, last_event};
use crate::{Error, Home, LogFile, names, summary};

/// A page ends with the item that passes this, whatever its limit.
const PAGE_BYTES: usize = 4 << 20;

/// A part of a list.
#[derive(Debug, Clone)]
pub struct Page<Item> {
    /// It may hold fewer than were asked for, though more follow.
    pub items: Vec<Item>,
    /// The `before` that gives the earlier ones, if there are any.
    pub next: Option<String>,
}

/// One session, as one channel journalled it.
#[derive(Debug, Clone)]
pub struct PastSession {
    /// The `source` of its events.
    pub source: String,
    /// Its id.
    pub session: String,
    /// The `time` of its last event.
    pub updated: String,
    /// What a row needs: its names, runs and tasks, its open requests, the last closed one, its
    /// last reply and its last event.
    pub events: Vec<Event>,
}

/// A log's place in the list: the time of its last event in milliseconds, and a name of its own.
type Rank = (i64, String);

impl Home {
    /// Up to `limit` sessions, the most recently active first, of those active since `since`.
    pub fn past_sessions(
        &self,
        limit: usize,
        before: Option<&str>,
        since: Option<SystemTime>,
    ) -> Result<Page<PastSession>, Error> {
        let before: Option<Rank> = before.map(read_cursor).transpose()?;
        let since = since.and_then(|time| Timestamp::try_from(time).ok());
        let since = since.map_or(i64::MIN, Timestamp::as_millisecond);
        // Some logs hold only debug events, and make no row.
        let most_logs = limit.max(1).saturating_mul(4);
        let mut logs = Vec::new();
        for channel in self.channels()? {
            logs.extend(self.ranked(&channel, before.as_ref(), most_logs.saturating_add(1))?);
        }
        logs.retain(|(rank, _)| rank.0 >= since && before.as_ref().is_none_or(|it| rank < it));
        logs.sort_by(|(first, _), (second, _)| second.cmp(first));

        let (mut items, mut bytes, mut cursor) = (Vec::new(), 0, None);
        for (count, ((time, name), log)) in logs.into_iter().enumerate() {
            if items.len() >= limit.max(1) || bytes >= PAGE_BYTES || count >= most_logs {
                return Ok(Page { items, next: cursor });
            }
            cursor = Some(format!("{time}.{name}"));
            let events = summary::condense(&log.path).at(&log.path)?;
            let Some(last) = events.last() else { continue };
            bytes += events.iter().map(|event| event.json().len()).sum::<usize>();
            items.push(PastSession {
                source: last.source().to_owned(),
                session: last.session().unwrap_or_default().to_owned(),
                updated: last.time().to_owned(),
                events,
            });
        }
        Ok(Page { items, next: None })
    }

    /// The last `limit` events and commands of a session, oldest first, without debug events.
    /// With no `source`, the logs of all its channels follow one another.
    pub fn past_events(
        &self,
        session: &str,
        source: Option<&str>,
        limit: usize,
        before: Option<&str>,
    ) -> Result<Page<Event>, Error> {
        let before: Option<(u64, String)> = before.map(read_cursor).transpose()?;
        let logs = latest_first(self.session_logs(session)?, source)?.into_iter();
        let logs =
            logs.skip_while(|((_, name), _)| before.as_ref().is_some_and(|(_, its)| its != name));

        let (mut items, mut bytes, mut cursor, mut next) = (Vec::new(), 0, None, None);
        let mut end = before.as_ref().map(|(offset, _)| *offset);
        'logs: for ((_, name), LogFile { path, .. }) in logs {
            let mut log = Backwards::open(&path, end.take().unwrap_or(u64::MAX)).at(&path)?;
            while let Some((offset, event)) = log.previous_event(Severity::Info).at(&path)? {
                if items.len() >= limit.max(1) || bytes >= PAGE_BYTES {
                    next = cursor;
                    break 'logs;
                }
                cursor = Some(format!("{offset}.{name}"));
                bytes += event.json().len();
                items.push(event);
            }
        }
        items.reverse();
        Ok(Page { items, next })
    }

    /// A channel's logs, or at least the first `count` of those that rank below `before`.
    fn ranked(
        &self,
        channel: &str,
        before: Option<&Rank>,
        count: usize,
    ) -> Result<Vec<(Rank, LogFile)>, Error> {
        let Some(top) = Index::new(self, channel).top(before.map(|(time, _)| *time), count) else {
            return latest_first(self.channel_logs(channel)?, None);
        };
        let written = top.written.iter().map(|stem| self.log_file(channel, stem));
        let mut ranked = latest_first(written.collect(), None)?;
        for entry in top.latest.iter().filter(|entry| !top.written.contains(&entry.stem)) {
            let log = self.log_file(channel, &entry.stem);
            ranked.extend(entry.time.map(|time| (rank(time, &log), log)));
        }
        Ok(ranked)
    }
}

fn rank(time: i64, log: &LogFile) -> Rank {
    (time, cursor_name(log))
}

/// What a cursor calls a log.
pub(crate) fn cursor_name(log: &LogFile) -> String {
    names::digest(format!("{}/{}", log.channel, log.session))
}

/// By the events' own times, since a copied folder has lost its files' times.
fn latest_first(logs: Vec<LogFile>, source: Option<&str>) -> Result<Vec<(Rank, LogFile)>, Error> {
    let mut ranked = Vec::new();
    for log in logs {
        let last = last_event(&log.path).at(&log.path)?;
        if let Some(last) = last.filter(|last| source.is_none_or(|it| it == last.source())) {
            let time = last.time().parse().map_or(0, Timestamp::as_millisecond);
            ranked.push((rank(time, &log), log));
        }
    }
    ranked.sort_by(|(first, _), (second, _)| second.cmp(first));
    Ok(ranked)
}

fn read_cursor<Number: std::str::FromStr>(cursor: &str) -> Result<(Number, String), Error> {
    let (number, name) = cursor.split_once('.').ok_or(Error::Cursor)?;
    Ok((number.parse().map_err(|_| Error::Cursor)?, name.to_owned()))
}
