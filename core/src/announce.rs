//! Events about the emitter itself, which ride a session of its own.

use crate::Record;
use crate::aep::grammar;
use crate::feed::Link;
use crate::intake::Intake;
use crate::json::Object;

impl Intake<'_> {
    /// An event that the host has composed.
    pub(crate) fn announce(&mut self, kind: &'static str, data: &str) {
        let is_own =
            kind.starts_with("x.tapline.") && grammar::is_type(kind) && !grammar::is_command(kind);
        match Object::parse(data).filter(|_| is_own) {
            Some(data) => drop(self.emit_own(kind, data)),
            None => self.effects.skip_malformed("announcement", kind),
        }
    }

    pub(crate) fn emit_own(&mut self, kind: &'static str, data: Object) -> Option<Record> {
        let channel = self.feeds.channel(Link::None);
        let slot = self.sessions.admit(&self.config.own_session(channel), channel, self.effects)?;
        let draft = self.sessions.mapper.notice(kind, data);
        Some(self.sessions.change(slot, self.effects, |_, scribe| scribe.insist(draft)))
    }
}
