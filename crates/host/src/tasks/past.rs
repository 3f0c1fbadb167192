//! Finds a session again that is too old to have been read at the start.

use serde_json::{Value, json};
use tapline_journal::{Home, Lines, LogFile};

use super::Result;

/// The last event of each of these types says how a session stands.
const TELLING: [&str; 4] =
    ["session.started", "x.tapline.session.updated", "run.started", "session.ended"];
/// An event's type comes before anything that an agent or a person wrote.
const HEAD_BYTES: usize = 128;

pub(super) fn recall(home: &Home, channels: &[String], session: &str) -> Result<Value> {
    let mut logs = home.session_logs(session)?;
    logs.retain(|log| channels.contains(&log.channel));
    let Some(log) = logs.into_iter().max_by_key(LogFile::written) else { return Ok(json!({})) };
    let (marks, mut lines) = (TELLING.map(|kind| format!("\"type\":\"{kind}\"")), Vec::new());
    let mut reader = Lines::open(&log.path, 0)?.ok_or("its log has just been deleted")?;
    while let Some(line) = reader.next_line()? {
        let line = str::from_utf8(line.bytes).unwrap_or_default().trim_end();
        let head = &line[..line.floor_char_boundary(HEAD_BYTES)];
        if let Some(kind) = marks.iter().position(|mark| head.contains(mark)) {
            lines.retain(|(other, _)| *other != kind);
            lines.push((kind, line.to_owned()));
        }
    }
    let lines = Vec::from_iter(lines.into_iter().map(|(_, line)| line));
    let place = home.stored_directory(&log)?;
    Ok(json!({ "channel": log.channel, "place": place, "lines": lines }))
}
