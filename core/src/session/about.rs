//! What a session is: its place, title and parent, and whether it has begun or ended.

use std::sync::Arc;

use serde_json::Value;

use super::{Journalled, Need, Scribe};
use crate::Record;
use crate::capture::name;
use crate::json::Object;
use crate::mapping::detail::Setting;
use crate::moment::{Reach, SessionInfo};

#[derive(Debug, Default)]
pub(crate) struct About {
    pub(crate) directory: Option<Arc<str>>,
    pub(crate) has_ended: bool,
    /// The latest event that tells these things.
    pub(super) record: Option<Record>,
    title: Option<String>,
    parent: Option<String>,
    reach: Reach,
    has_started: bool,
    /// A session that is resumed can end again, and AEP takes one end.
    has_told_end: bool,
    /// Whether this start has heard, or has asked, what the session is.
    is_met: bool,
    /// The payload of the last update, or what `session.started` said of the same.
    told: Object,
}

impl About {
    pub(crate) fn locate(&mut self, directory: &str, scribe: &mut Scribe<'_>) {
        if self.directory.as_deref() != Some(directory) {
            scribe.store_place(self.directory.insert(directory.into()).clone());
        }
    }

    pub(crate) fn start(&mut self, info: &SessionInfo<'_>, scribe: &mut Scribe<'_>) {
        if !std::mem::replace(&mut self.has_started, true) {
            self.record =
                scribe.keep(scribe.mapper.session_started(info, self.directory.as_deref()));
            self.told = Object::new().maybe_text("parent", info.parent.as_deref());
        }
        self.describe(info, scribe);
    }

    pub(crate) fn describe(&mut self, info: &SessionInfo<'_>, scribe: &mut Scribe<'_>) {
        // A new title alone does not tell the parent.
        self.is_met |= info.version.is_some();
        let title = info.title.as_deref().filter(|_| !info.is_untitled);
        self.title = title.map(|title| name(title).to_owned()).or(self.title.take());
        self.parent =
            info.parent.as_deref().map(|parent| name(parent).to_owned()).or(self.parent.take());
        self.reach = info.reach.unwrap_or(self.reach);
        let draft =
            scribe.mapper.session_updated(&self.setting(), self.parent.as_deref(), self.reach);
        if draft.data != self.told {
            self.told = draft.data.clone();
            self.record = scribe.keep(draft);
        }
    }

    /// There is work in the session. If its start was missed, no start may follow that.
    pub(super) fn meet(&mut self, scribe: &mut Scribe<'_>) {
        let was_started = std::mem::replace(&mut self.has_started, true);
        let was_met = std::mem::replace(&mut self.is_met, true);
        if !(was_met || (was_started && self.title.is_some())) {
            scribe.need(Need::Description);
        }
    }

    pub(super) fn end(&mut self, scribe: &mut Scribe<'_>) {
        if !std::mem::replace(&mut self.has_told_end, true) {
            scribe.emit(scribe.mapper.session_ended());
        }
        self.has_ended = true;
    }

    pub(super) fn is_child(&self) -> bool {
        self.parent.is_some()
    }

    pub(super) fn setting(&self) -> Setting<'_> {
        Setting {
            directory: self.directory.as_deref(),
            title: self.title.as_deref(),
            ..Setting::default()
        }
    }

    pub(super) fn restore(&mut self, line: &Journalled<'_>) {
        let parent = match line.event.kind() {
            "session.started" => "/parent/session",
            "x.tapline.session.updated" => "/parent",
            "run.started" => return (self.has_started, self.has_ended) = (true, false),
            "session.ended" => return (self.has_ended, self.has_told_end) = (true, true),
            _ => return,
        };
        self.parent = line.event.data().pointer(parent).and_then(Value::as_str).map(str::to_owned);
        (self.has_started, self.record) = (true, Some(line.record.clone()));
        self.told = Object::new().maybe_text("parent", self.parent.as_ref());
    }
}
