//! A call that a rule stopped in its hook. It is told as a request that the rule has settled.

use super::VENDOR_ID;
use crate::mapping::attention::{Answer, Resolution};
use crate::moment::Ask;
use crate::policy::{Decision, RULES, Ruling};
use crate::session::{Session, SessionWriter};

impl Session {
    pub(crate) fn note_denial(
        &mut self,
        ask: &Ask,
        ruling: &Ruling,
        writer: &mut SessionWriter<'_>,
    ) {
        // A crash can come between the record of a trace and its removal.
        if self.requests.settled.note_mut(&ask.id).is_some() {
            return;
        }
        self.requests.settled.insert(&ask.id, false);
        let (id, setting) = (writer.new_id(), self.about.setting());
        let detail = (writer.mapper.detail(ask, &setting))
            .with(|data| data.text("rule", &ruling.rule).text("verdict", Decision::Deny.as_str()));
        writer.emit(detail.about(id.as_str()));
        let request = writer.mapper.request(ask, None, &setting);
        writer.keep_as(id, request.marked(VENDOR_ID, &ask.id));

        let answer = Answer { option: Some("deny"), text: Some(&ruling.reason), values: None };
        let answered = writer.mapper.answered(answer, RULES, Some(ruling)).about(id.as_str());
        let answered = writer.emit(answered.caused_by(Some(id.as_str())));
        let (decision, by, ruling) = (Some("deny"), Some(RULES), Some(ruling));
        let resolved =
            writer.mapper.resolved(Resolution { decision, by, ruling, ..Resolution::default() });
        let resolved = resolved.timed("latency_ms", Some(0)).about(id.as_str());
        writer.emit(resolved.caused_by(Some(answered.as_str())));
    }
}
