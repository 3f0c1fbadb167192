//! What a session is: its place, title and parent, and whether it has begun or ended.

use std::sync::Arc;

use serde_json::Value;

use super::{Need, SessionWriter};
use crate::Record;
use crate::aep::{Capture, Event};
use crate::capture::name;
use crate::dialect::Read;
use crate::json::Object;
use crate::mapping::Draft;
use crate::mapping::detail::Setting;
use crate::moment::{Reach, SessionInfo};

const TITLE_CHARACTERS: usize = 80;

#[derive(Debug, Default)]
pub(crate) struct About {
    pub(crate) directory: Option<Arc<str>>,
    pub(crate) has_ended: bool,
    /// The latest event that tells these things.
    pub(super) record: Option<Record>,
    title: Option<String>,
    /// The journal has told it, and the agent may have changed it since.
    is_title_old: bool,
    parent: Option<String>,
    predecessor: Option<String>,
    is_cleared: bool,
    reach: Reach,
    unenforced: &'static [&'static str],
    has_started: bool,
    /// A session that is resumed can end again, and AEP takes one end. An update tells the others.
    has_told_end: bool,
    /// Whether this start has heard, or has asked, what the session is.
    is_met: bool,
    /// The payload of the last update, or what `session.started` said of the same.
    told: Object,
}

impl About {
    pub(crate) fn locate(&mut self, directory: &str, writer: &mut SessionWriter<'_>) {
        if self.directory.as_deref() != Some(directory) {
            writer.store_place(self.directory.insert(directory.into()).clone());
        }
    }

    pub(crate) fn start(&mut self, info: &SessionInfo<'_>, writer: &mut SessionWriter<'_>) {
        if !std::mem::replace(&mut self.has_started, true) {
            self.record =
                writer.keep(writer.mapper.session_started(info, self.directory.as_deref()));
            self.told = Object::new().maybe_text("parent", info.parent.as_deref());
        }
        self.describe(info, writer);
    }

    pub(crate) fn describe(&mut self, info: &SessionInfo<'_>, writer: &mut SessionWriter<'_>) {
        // A new title alone does not tell the parent.
        self.is_met |= info.version.is_some();
        let title = info.title.as_deref().filter(|_| !info.is_untitled);
        self.is_title_old &= title.is_none();
        self.is_cleared = info.is_cleared;
        self.predecessor =
            info.predecessor.as_deref().map(|it| name(it).to_owned()).or(self.predecessor.take());
        self.title = title.map(|it| writer.mapper.redactor.shortened(it)).or(self.title.take());
        self.parent =
            info.parent.as_deref().map(|parent| name(parent).to_owned()).or(self.parent.take());
        self.reach = info.reach.unwrap_or(self.reach);
        // Another reach is that of another process.
        self.unenforced =
            info.unenforced.or(info.reach.map(|_| &[][..])).unwrap_or(self.unenforced);
        self.tell(self.update(writer), writer);
    }

    /// Says whether any process of its agent is left to take a prompt.
    pub(crate) fn set_deserted(&mut self, is_deserted: bool, writer: &mut SessionWriter<'_>) {
        if is_deserted != self.is_deserted() && !self.has_ended {
            self.reach.reply = is_deserted.then_some("no");
            let draft = self.update(writer);
            (self.told, self.record) = (draft.data.clone(), writer.keep(draft));
        }
    }

    pub(crate) fn is_deserted(&self) -> bool {
        self.reach.reply == Some("no")
    }

    fn update(&self, writer: &SessionWriter<'_>) -> Draft<'static> {
        let [parent, predecessor] = [&self.parent, &self.predecessor].map(Option::as_deref);
        writer
            .mapper
            .session_updated(&self.setting(), parent, predecessor, self.reach)
            .with(|data| data.any("unenforced", self.unenforced))
    }

    fn tell(&mut self, draft: Draft<'_>, writer: &mut SessionWriter<'_>) {
        if draft.data != self.told {
            self.told = draft.data.clone();
            self.record = writer.keep(draft);
        }
    }

    /// Names a session that has no name after a prompt, if the ceiling lets prompts be shown.
    pub(super) fn title_after(&mut self, prompt: &str, writer: &mut SessionWriter<'_>) {
        let is_due = self.title.is_none() && writer.mapper.gate().ceiling() >= Capture::Redacted;
        let Some(line) = prompt.lines().find(|line| is_due && !line.trim().is_empty()) else {
            return;
        };
        // Cut at a space, so that no part of a secret is left for redaction to miss.
        let end = line.char_indices().skip(TITLE_CHARACTERS).find(|(_, letter)| *letter == ' ');
        let cut = end.map(|(at, _)| writer.mapper.redactor.after_cutting(&line[..at]).trim_end());
        let title = Some(cut.unwrap_or(line).into());
        self.describe(&SessionInfo { title, ..SessionInfo::default() }, writer);
    }

    pub(super) fn resume(&mut self) {
        (self.has_ended, self.is_cleared) = (false, false);
    }

    /// There is work in the session. If its start was missed, no start may follow that.
    pub(super) fn meet(&mut self, writer: &mut SessionWriter<'_>) {
        let was_started = std::mem::replace(&mut self.has_started, true);
        let was_met = std::mem::replace(&mut self.is_met, true);
        if !(was_met || (was_started && self.title.is_some() && !self.is_title_old)) {
            writer.need(Need::Read(Read::Session));
        }
    }

    pub(super) fn end(&mut self, writer: &mut SessionWriter<'_>) {
        if std::mem::replace(&mut self.has_told_end, true) {
            let ended = |data: Object| data.flag("ended", true).flag("cleared", self.is_cleared);
            self.tell(self.update(writer).with(ended), writer);
        } else {
            writer.emit(writer.mapper.session_ended(self.is_cleared));
        }
        self.has_ended = true;
    }

    pub(crate) fn is_child(&self) -> bool {
        self.parent.is_some()
    }

    pub(super) fn setting(&self) -> Setting<'_> {
        Setting {
            directory: self.directory.as_deref(),
            title: self.title.as_deref(),
            ..Setting::default()
        }
    }

    pub(super) fn restore(&mut self, event: &Event, record: &Record) {
        let parent = match event.kind() {
            "session.started" => "/parent/session",
            "x.tapline.session.updated" => "/parent",
            "run.started" => return (self.has_started, self.has_ended) = (true, false),
            "session.ended" => return (self.has_ended, self.has_told_end) = (true, true),
            _ => return,
        };
        let data = event.data();
        self.has_ended |= data["ended"] == true;
        let told =
            |pointer| data.pointer(pointer).and_then(Value::as_str).map(|it| name(it).to_owned());
        (self.parent, self.predecessor) = (told(parent), told("/predecessor"));
        (self.title, self.is_title_old) = (told("/title").or(self.title.take()), true);
        let known = |pointer, words: &[&'static str]| {
            words.iter().copied().find(|word| told(pointer).as_deref() == Some(word))
        };
        self.reach = Reach {
            reply: known("/reply", &["notice", "peer", "away", "no"]),
            cancel: known("/cancel", &["next-hook", "next-step", "no"]),
        };
        (self.has_started, self.record) = (true, Some(record.clone()));
        self.told = Object::new().maybe_text("parent", self.parent.as_ref());
    }
}
