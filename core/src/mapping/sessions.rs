//! A session's start, name and end.

use super::detail::Setting;
use super::{Draft, Mapper, runs};
use crate::aep::Severity;
use crate::capture;
use crate::json::Object;
use crate::moment::{Reach, SessionInfo, Usage};

impl Mapper {
    pub(crate) fn session_started(
        &self,
        info: &SessionInfo<'_>,
        directory: Option<&str>,
    ) -> Draft<'static> {
        let gate = self.gate();
        let client = Object::new()
            .text("name", self.profile.name)
            .maybe_text("version", info.version.as_deref().map(capture::name));
        let parent =
            info.parent.as_ref().map(|it| Object::new().text("session", capture::name(it)));
        let data = Object::new().object("client", &client).maybe_object("parent", parent);
        let data = (info.settings.iter())
            .fold(data, |data, (key, word)| data.text(key, capture::name(word)))
            .maybe_text("label", gate.text(info.title.as_deref()))
            .maybe_text("cwd", gate.text(directory));
        Draft::new("session.started", Severity::Info, data, &gate)
    }

    /// All that is known of the session. AEP has no event for a change of it.
    pub(crate) fn session_updated(
        &self,
        setting: &Setting<'_>,
        parent: Option<&str>,
        predecessor: Option<&str>,
        reach: Reach,
    ) -> Draft<'static> {
        let gate = self.gate();
        let data = Object::new()
            .maybe_text("title", gate.text(setting.title))
            .maybe_text("project", gate.project(setting.directory))
            .maybe_text("cwd", gate.text(setting.directory))
            .maybe_text("parent", parent.map(capture::name))
            .maybe_text("predecessor", predecessor.map(capture::name))
            .maybe_text("reply", reach.reply)
            .maybe_text("cancel", reach.cancel);
        Draft::new("x.tapline.session.updated", Severity::Notice, data, &gate)
    }

    pub(crate) fn session_compacted(&self, trigger: Option<&str>) -> Draft<'static> {
        let data = Object::new().maybe_text("trigger", trigger.map(capture::name));
        Draft::new("session.compacted", Severity::Info, data, &self.gate())
    }

    pub(crate) fn delegation<'a>(
        &self,
        id: &'a str,
        kind: Option<&str>,
        has_stopped: bool,
        usage: Usage,
    ) -> Draft<'a> {
        let data = Object::new().maybe_text("agent_type", kind.map(capture::name));
        let data = runs::with_known_tokens(data, usage);
        let event =
            if has_stopped { "delegation.subagent.stopped" } else { "delegation.subagent.started" };
        Draft::new(event, Severity::Info, data, &self.gate()).about(capture::name(id))
    }

    pub(crate) fn session_ended(&self, is_cleared: bool) -> Draft<'static> {
        let data = Object::new().text("reason", "normal").flag("cleared", is_cleared);
        self.notice("session.ended", data)
    }
}
