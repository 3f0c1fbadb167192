//! What the traces of hooks tell of the time in which the machine could not be reached.

use std::collections::BTreeMap;

use super::{Context, guard};
use crate::aep::Severity;
use crate::dialect::hooks::Line;
use crate::dialect::screen::Call;
use crate::json::Object;
use crate::moment::{Ask, Gap, Wants};
use crate::{Channel, capture, dialect, limits};

const TRACES_LOST: &str = "x.tapline.traces.lost";

/// Each event gets the time of its hook, and each session a mark of the gap if a line `is_gap`.
/// `hear` returns whether the feed reports that session. Returns whether no trace is lost.
pub(super) fn recover(
    traces: &[u8],
    is_gap: fn(&Line<'_>) -> bool,
    mut hear: impl FnMut(&Line<'_>, Option<Gap>, &mut Context) -> bool,
    cx: &mut Context,
) -> bool {
    let now = cx.effects.unix_millis();
    let started = now.saturating_sub(cx.effects.now.as_millis() as u64);
    let texts = traces.split_inclusive(|byte| *byte == b'\n');
    let texts: Vec<_> = texts.map(|text| dialect::text(text).unwrap_or_default()).collect();
    let lines = texts.iter().filter_map(|json| {
        let line: Line<'_> = serde_json::from_str(json).ok()?;
        Some((line.missed?.min(now), line, json))
    });
    let mut lines: Vec<_> = lines.filter(|(_, line, _)| line.is_whole()).collect();
    let is_whole = lines.len() == texts.len();
    lines.iter_mut().for_each(|(_, line, _)| line.is_among_lost = !is_whole);
    // This start has those on its socket.
    lines.retain(|(time, line, _)| !(line.sent && *time >= started));

    let mut gaps = BTreeMap::new();
    for (_, line, _) in lines.iter().filter(|(_, line, _)| &*line.kind == "hook" && is_gap(line)) {
        gaps.entry(line.session()).or_insert(Gap { until: now, missed: 0 }).missed += 1;
    }
    for (time, line, json) in &lines {
        cx.at_time(*time, |cx| match (&*line.kind, gaps.remove(line.session())) {
            ("hook", gap) if hear(line, gap, cx) => {}
            ("hook", gap) => note_elsewhere(line, json, gap, cx),
            _ => guard::record(json, cx),
        });
    }
    if !is_whole {
        let words = "some of what agents did while tapline could not be reached is not on record";
        cx.effects.notice(Severity::Warning, None, words);
        cx.emit_own(TRACES_LOST, Object::new(), None);
    }
    is_whole
}

/// Records the gap and the denial, if any, in a session that another feed reports.
pub(super) fn note_elsewhere(line: &Line<'_>, json: &str, gap: Option<Gap>, cx: &mut Context) {
    if gap.is_none() && line.denied.is_none() {
        return;
    }
    let Some(slot) = cx.admit(line.session(), Channel::Plugin) else {
        return;
    };
    let is_fit = |path: &&str| path.len() <= limits::DIRECTORY_BYTES && !path.contains('\0');
    let folder = line.payload.cwd.as_deref().filter(is_fit);
    let denied = line.denied.as_ref().and_then(|denial| {
        let call = Call::in_line(json)?;
        let wants = Wants::Permission(call.permission(&cx.config.profile)?);
        let id = capture::name(line.id.as_str().unwrap_or_default());
        Some((Ask::new(id.to_owned(), call.id, wants), denial.ruling()))
    });
    cx.change(slot, |session, writer| {
        if let Some(folder) = folder.filter(|_| session.about.directory.is_none()) {
            session.about.locate(folder, writer);
        }
        gap.iter().for_each(|gap| session.note_gap(*gap, writer));
        denied.iter().for_each(|(ask, ruling)| session.note_denial(ask, ruling, writer));
    });
}
