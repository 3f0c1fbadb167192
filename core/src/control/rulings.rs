//! A rule's answer is a command that the machine sends itself, so it is synced before its one write.
//! After a crash it is not tried again. A rejection for `reject_after` that cannot go out is.

use serde_json::{Value, json};

use super::dispatcher::begin;
use super::judge::{Judged, judge};
use crate::aep::{Event, Severity, VERSION};
use crate::command::{CANCEL, RESPOND};
use crate::emitter::host_in_uri;
use crate::feed::{Context, Readiness};
use crate::policy::{CHANGED, Limit, Measure, Policy, RULES, Ruling};
use crate::session::{Offer, Session, Slot};

/// Its rules judge the requests to come. Its `reject_after` also counts for those that wait.
pub(crate) fn enforce(policy: &Policy, cx: &mut Context) {
    let Context { config, sessions, effects, .. } = cx;
    let has_file = policy.rules.is_some() || policy.problem.is_some();
    if !config.takes_answers() {
        let tells = |limit: &&Limit| limit.measure == Measure::Silence && !limit.cancels;
        sessions.policy.policy.limits = policy.limits.iter().filter(tells).copied().collect();
        let words = "policy.toml is not applied: this bridge answers nothing without --control";
        if has_file {
            effects.notice(Severity::Warning, None, words);
        }
        return;
    }
    if let Some(problem) = &policy.problem {
        effects.notice(Severity::Error, None, problem);
    }
    sessions.policy.policy = policy.clone();
    for slot in sessions.select(Session::has_open_work) {
        sessions.change(slot, effects, |session, writer| session.requests.time_silence(writer));
    }
    let data = sessions.policy.data();
    let value = data.finish().parse().unwrap_or_default();
    if sessions.policy.told.as_ref().map_or(has_file, |(_, told)| *told != value) {
        cx.sessions.policy.told = cx.emit_own(CHANGED, data, None).map(|record| (record, value));
    }
}

pub(super) fn carry_out_ruling(slot: Slot, request: &str, ruling: &Ruling, cx: &mut Context) {
    // It may have ended meanwhile.
    let Some(open) = cx.sessions[slot].requests.find(request) else { return };
    let answer = match open.offer {
        _ if ruling.allows => json!({ "option": "once" }),
        Offer::Options { takes_reason: true, .. } => {
            json!({ "option": "reject", "text": ruling.reason })
        }
        _ => json!({ "option": "reject" }),
    };
    let data = json!({ "answer": answer });
    issue(slot, json!({ "type": RESPOND.name, "subject": request, "data": data }), ruling, cx);
}

pub(super) fn cancel_at_limit(slot: Slot, measure: Measure, cx: &mut Context) {
    let Some(run) = &cx.sessions[slot].runs.open else { return };
    let command = json!({ "type": CANCEL.name, "run": *run.id, "data": { "scope": "run" } });
    issue(slot, command, &cx.sessions.policy.ruling_on_limit(measure), cx);
}

/// Makes it a command of the policy's to this session, and begins it.
fn issue(slot: Slot, mut command: Value, ruling: &Ruling, cx: &mut Context) {
    let Context { config, sessions, effects, .. } = cx;
    let (id, source) = (effects.new_ulid(), format!("aep://{}/policy", host_in_uri(&config.host)));
    for (name, text) in [
        ("aep", VERSION),
        ("id", id.as_str()),
        ("time", effects.clock.text(effects.now)),
        ("source", &source),
        ("agent", RULES),
        ("session", &sessions[slot].name),
    ] {
        command[name] = text.into();
    }
    if let Ok(command) = Event::parse(&command.to_string())
        && (!ruling.is_for_silence() || can_go_out(slot, &command, cx))
    {
        cx.sessions.turn += 1;
        begin(slot, command, Some(ruling.clone()), cx);
    }
}

/// Silence is tried again and again, and must not fill the journal with refusals.
fn can_go_out(slot: Slot, command: &Event, cx: &Context) -> bool {
    let session = &cx.sessions[slot];
    matches!(judge(command, session, &cx.feeds, &cx.config), Ok(Judged::Write(action))
        if cx.feeds.readiness(session, &action) == Readiness::Now)
}
