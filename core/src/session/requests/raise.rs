//! From an agent's ask to its request, which waits until it can say what it would approve.

use std::time::Duration;

use super::{Offer, Request, Requests, VENDOR_ID};
use crate::capture;
use crate::limits::REQUESTS_PER_SESSION;
use crate::mapping::attention::Resolution;
use crate::mapping::detail::Setting;
use crate::moment::{Ask, AskKind, Wants};
use crate::policy::{Decision, Ruling};
use crate::session::calls::Calls;
use crate::session::{Abilities, Need, Session, SessionWriter};

/// How long an ask waits for the arguments of its call, which can come a frame after it.
const ARGUMENTS_WAIT: Duration = Duration::from_millis(500);
/// The same, on a feed that names calls late.
const CALL_WAIT: Duration = Duration::from_secs(8);

impl Session {
    /// Returns whether it is new.
    pub(crate) fn ask(
        &mut self,
        ask: &Ask,
        abilities: Abilities,
        writer: &mut SessionWriter<'_>,
    ) -> bool {
        self.about.meet(writer);
        self.runs.note_work();
        let is_new = self.admit(ask, abilities, writer);
        self.raise(writer.now(), writer);
        self.keep_awaited_calls(writer);
        is_new
    }

    /// Shows the asks whose calls are whole, or whose wait is over by `time`.
    pub(in crate::session) fn raise(&mut self, time: Duration, writer: &mut SessionWriter<'_>) {
        let is_ready = |(ask, abilities, until): &mut (Ask, _, Duration)| {
            *until <= time || !awaits_call(ask, *abilities, &self.calls)
        };
        for (ask, abilities, _) in Vec::from_iter(self.requests.unraised.extract_if(.., is_ready)) {
            self.show(ask, abilities, writer);
        }
    }

    /// Returns whether the ask is new, and is to be raised.
    fn admit(&mut self, ask: &Ask, abilities: Abilities, writer: &mut SessionWriter<'_>) -> bool {
        let (offer, known) = (Offer::of(ask, abilities), self.requests.position(&ask.id));
        let Requests { open, unraised, settled, .. } = &mut self.requests;
        // A hook that is told again after a restart no longer names its call.
        let known_call = known.and_then(|index| open[index].call.clone());
        let is_new = match known {
            // The plugin has stopped holding, and the agent shows its own prompt.
            Some(index) if open[index].offer.is_held() && !ask.is_held() => {
                self.end_request(index, None, |_| false, writer);
                return true;
            }
            // Whether it can be answered has changed, and an event cannot be amended.
            Some(index) if open[index].offer.is_nothing() != offer.is_nothing() => {
                self.end_request(index, Some(Resolution::default()), |_| false, writer);
                true
            }
            Some(index) => {
                let request = &mut open[index];
                request.expiry = offer.is_held().then(|| (writer.after(abilities.hold), true));
                (request.offer, request.is_unseen, request.evidence) = (offer, false, None);
                tell_hook(ask, true, writer);
                return false;
            }
            None if unraised.iter().any(|(known, ..)| known.id == ask.id) => return false,
            None if open.len() + unraised.len() >= REQUESTS_PER_SESSION => {
                writer.refuse("a request", REQUESTS_PER_SESSION, "open requests in a session");
                false
            }
            None => settled.note_mut(&ask.id).is_none_or(|was_inferred| *was_inferred),
        };
        tell_hook(ask, is_new, writer);
        if is_new {
            let wait = if abilities.names_calls_late { CALL_WAIT } else { ARGUMENTS_WAIT };
            let ask = Ask { call: ask.call.clone().or(known_call), ..ask.clone() };
            self.requests.unraised.push((ask, abilities, writer.after(wait)));
        }
        is_new
    }

    fn show(&mut self, mut ask: Ask, abilities: Abilities, writer: &mut SessionWriter<'_>) {
        let call = ask.call.as_deref().and_then(|call| self.calls.describe(call));
        let is_overdue = awaits_call(&ask, abilities, &self.calls);
        if let Wants::Permission(asked) = &mut ask.wants {
            asked.facts.tool = call.as_ref().map(|(tool, _)| (*tool).to_owned());
            match call {
                Some((tool, Some(all))) => (asked.read_call)(&mut asked.facts, tool, all),
                _ => asked.facts.lacks_arguments = is_overdue,
            }
        }
        let (offer, kind) = (Offer::of(&ask, abilities), ask.kind());
        let respond_via = match offer {
            Offer::Nothing if kind == AskKind::Permission && !abilities.decides => None,
            Offer::Nothing => Some("oob"),
            _ => Some("control"),
        };
        let remedy = abilities.remedy(kind).filter(|_| ask.form().is_none_or(|it| it.answerable));
        let remedy = ask.terminal_only.unwrap_or(remedy);
        let setting =
            Setting { is_answerable: !offer.is_nothing(), remedy, ..self.about.setting() };
        // The detail goes first, so that no consumer ever has a request without it.
        let id = writer.new_id();
        let judged = ask.permission().filter(|_| !offer.is_nothing());
        let mut verdict = judged.and_then(|asked| writer.policy.judge(setting.directory, asked));
        let allowing = verdict.as_mut().filter(|it| it.decision == Decision::Allow).zip(judged);
        let limit = allowing.and_then(|(verdict, asked)| {
            self.gauge.bars(asked, writer).inspect(|_| verdict.decision = Decision::Ask)
        });
        // A hook that is held for the rule can carry the cancel.
        if limit.is_some_and(|limit| !limit.cancels) {
            writer.need(Need::Person);
        }
        let rule = verdict.as_ref().and_then(|verdict| verdict.rule.as_deref());
        let detail = writer.mapper.detail(&ask, &setting).with(|data| {
            data.maybe_text("rule", rule.map(capture::name))
                .maybe_text("verdict", verdict.as_ref().map(|it| it.decision.as_str()))
                .maybe_text("limit", limit.map(|limit| limit.measure.as_str()))
                .flag("attended", writer.is_attended())
        });
        let detail = writer.keep(detail.about(id.as_str()));
        if let Some(ruling) = verdict.and_then(|it| Ruling::of(it, &writer.policy.policy.digest)) {
            writer.need(Need::Answer { request: id.as_str().to_owned(), ruling });
        }
        let draft = writer.mapper.request(&ask, respond_via, &setting).marked(VENDOR_ID, &ask.id);
        let raised = writer.keep_as(id, draft);
        let request = self.requests.open.push_mut(Request {
            id: id.as_str().to_owned(),
            settles_others: ask.permission().is_some_and(|asked| !asked.settles.is_empty()),
            vendor_id: ask.id,
            kind,
            raised_turn: writer.turn,
            call: ask.call,
            expiry: offer.is_held().then(|| (writer.after(abilities.hold), true)),
            offer,
            raised_at: writer.unix_millis(),
            run: writer.run(),
            records: detail.into_iter().chain(raised).collect(),
            ..Request::default()
        });
        request.time_silence(writer);
    }
}

fn awaits_call(ask: &Ask, abilities: Abilities, calls: &Calls) -> bool {
    ask.call.as_deref().filter(|_| ask.permission().is_some()).is_some_and(|call| {
        calls.is_being_written(call) || (abilities.names_calls_late && !calls.is_open(call))
    })
}

/// A hook that raises no request must not keep the agent's own prompt waiting.
pub(in crate::session) fn tell_hook(ask: &Ask, is_held: bool, writer: &mut SessionWriter<'_>) {
    if ask.is_held() {
        writer.need(Need::Hold { ask: ask.id.clone(), is_held });
    }
}
