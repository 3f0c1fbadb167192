use serde_json::{Value, json};

use super::*;
use crate::testing::{SOURCE, TIME, asked, event};

const WAITING: &str = "Waiting on box: shop, Fix login | bash wants to run:\nls";

fn at(seconds: u64) -> Timestamp {
    after(TIME.parse().unwrap(), Duration::from_secs(seconds))
}

fn triage(told: Option<Timestamp>, events: impl IntoIterator<Item = Event>) -> Triage {
    let [shortest_run, remind_after, away_after] = [30, 600, 60].map(Duration::from_secs);
    let told = told.map(|time| (id_of(&[SOURCE, "e2"]), time)).into_iter().collect();
    let mut triage = Triage::new(
        Timing { shortest_run, remind_after, away_after, attended_wait: away_after },
        at(0),
        told,
    );
    events.into_iter().for_each(|event| triage.observe(at(0), event));
    triage
}

fn said(triage: &mut Triage, seconds: u64) -> Vec<String> {
    let words = |notice| match notice {
        Notice::Raise(alert) => format!("{} | {}", alert.title, alert.body),
        Notice::Withdraw(_) => "withdrawn".to_owned(),
    };
    let is_told = |notice: &Notice| !matches!(notice, Notice::Raise(alert) if alert.is_minor);
    triage.poll(at(seconds)).into_iter().filter(is_told).map(words).collect()
}

/// The ids of the events that run the `--notify` command, `seconds` after they came.
fn scripted(events: impl IntoIterator<Item = Event>, seconds: u64) -> Vec<String> {
    let mut triage = triage(None, events);
    let notices = [0, seconds].into_iter().flat_map(|seconds| triage.poll(at(seconds)));
    let id = |notice| match notice {
        Notice::Raise(alert) => Some(Event::parse(&alert.script_input?).unwrap().id().to_owned()),
        Notice::Withdraw(_) => None,
    };
    notices.filter_map(id).collect()
}

fn request() -> [Event; 2] {
    asked(json!({}), json!({}))
}

fn resolved() -> Event {
    event(3, "attention.resolved", json!({ "subject": "e2" }))
}

fn machine(name: &str, away: bool) -> JoinedMachine {
    let machine = json!({ "name": name, "source": format!("aep://{name}/device"), "away": away });
    serde_json::from_value(machine).unwrap()
}

fn ended(kind: &str, data: Value) -> Event {
    event(9, kind, json!({ "run": "r", "data": data }))
}

#[test]
fn a_request_alerts_after_a_wait_is_recalled_once_and_is_withdrawn() {
    let mut triage = triage(None, request());
    assert!(said(&mut triage, 0).is_empty() && said(&mut triage, 2).is_empty());
    assert_eq!(said(&mut triage, 3), [WAITING]);
    assert_eq!(triage.next_due(), Some(at(603)));
    assert!(said(&mut triage, 603)[0].starts_with("Still waiting after 10m 3s on box"));
    assert!(said(&mut triage, 100_000).is_empty());
    triage.observe(at(100_000), resolved());
    assert_eq!(said(&mut triage, 100_000), ["withdrawn"]);
}

#[test]
fn a_session_whose_terminal_is_in_use_alerts_only_if_its_request_then_waits() {
    let mut waiting = triage(None, asked(json!({ "attended": true }), json!({})));
    assert!(said(&mut waiting, 0).is_empty() && said(&mut waiting, 59).is_empty());
    assert_eq!(said(&mut waiting, 60), [WAITING]);
    let mut failed = triage(None, [ended("run.failed", json!({ "attended": true }))]);
    assert!(matches!(&failed.poll(at(1))[..], [Notice::Raise(alert)] if alert.is_minor));
}

#[test]
fn a_limit_and_a_scheduled_prompt_that_was_not_sent_raise_alerts() {
    for (kind, subject, data, words) in [
        ("limit.reached", "silence", json!({ "limit": 1_800_000 }), "no sign of life for 30m"),
        (
            "limit.reached",
            "cost",
            json!({ "limit": 5, "estimated": true }),
            "$5.00 (estimated), so rules allow nothing more in this run",
        ),
        (
            "limit.reached",
            "tokens",
            json!({ "limit": 9, "cancels": true, "overdue": true }),
            "9 tokens, and the run has not stopped yet",
        ),
        (
            "schedule.changed",
            "failed",
            json!({ "code": "too-late" }),
            "tapline was not running at its time",
        ),
    ] {
        let event =
            event(9, &format!("x.tapline.{kind}"), json!({ "subject": subject, "data": data }));
        let alerts = said(&mut triage(None, [event]), 1);
        assert!(matches!(&alerts[..], [alert] if alert.contains(words)), "{alerts:?}");
    }
}

#[test]
fn a_request_that_is_answered_at_once_raises_nothing() {
    let mut triage = triage(None, request());
    said(&mut triage, 0);
    triage.observe(at(1), resolved());
    assert!(said(&mut triage, 5).is_empty() && triage.next_due().is_none());
}

#[test]
fn a_restart_keeps_the_time_of_the_reminder_and_withdraws_what_has_ended() {
    let mut restarted = triage(Some(at(0)), request());
    said(&mut restarted, 100);
    said(&mut restarted, 108);
    assert_eq!(restarted.next_due(), Some(at(600)));
    assert_eq!(said(&mut triage(Some(at(0)), [resolved()]), 0), ["withdrawn"]);
}

#[test]
fn an_unreachable_request_alerts_when_its_agent_is_back() {
    let lost = event(3, "x.tapline.feed.lost", json!({}));
    let mut triage = triage(None, request().into_iter().chain([lost]));
    assert!(said(&mut triage, 0).is_empty() && said(&mut triage, 50).is_empty());
    triage.observe(at(51), event(4, "x.tapline.feed.restored", json!({})));
    assert_eq!(said(&mut triage, 55), [WAITING]);
}

#[test]
fn the_end_of_a_run_borrows_no_name_from_a_request() {
    let end = ended("run.finished", json!({ "duration_ms": 30_000 }));
    let mut triage = triage(None, request().into_iter().chain([resolved(), end]));
    let [Notice::Raise(alert)] = &triage.poll(at(1))[..] else { panic!() };
    assert_eq!(alert.title, "Finished on box: opencode s1");
    assert_eq!((&alert.project, &alert.task), (&None, &None));
}

#[test]
fn the_end_of_a_run_has_its_last_reply_or_its_failure() {
    let names = json!({ "data": { "title": "Fix login", "project": "shop" } });
    let reply = |seq, text| {
        event(seq, "message.agent.replied", json!({ "run": "r", "data": { "text": text } }))
    };
    let work = [event(1, "x.tapline.session.updated", names), reply(2, "Hm"), reply(3, "It\nis.")];
    let told = |end| said(&mut triage(None, work.clone().into_iter().chain([end])), 1);
    let finished = ended("run.finished", json!({ "duration_ms": 61_000 }));
    assert_eq!(told(finished), ["Finished on box: shop, Fix login | It is.\n1m 1s"]);
    let failed = ended("run.failed", json!({ "error": { "message": "No credit" } }));
    assert_eq!(told(failed), ["Failed on box: shop, Fix login | No credit"]);
}

#[test]
fn short_old_delegated_and_deliberately_cancelled_runs_raise_nothing() {
    let child = event(1, "x.tapline.session.updated", json!({ "data": { "parent": "s0" } }));
    let cases = [
        vec![ended("run.finished", json!({ "duration_ms": 29_999 }))],
        vec![event(1, "run.started", json!({ "run": "r" })), ended("run.finished", json!({}))],
        vec![event(1, "run.finished", json!({ "time": "2026-01-01T11:59:59Z" }))],
        vec![ended("run.finished", json!({})), child],
        vec![ended("run.cancelled", json!({ "by": "user" }))],
    ];
    for events in cases {
        assert_eq!(said(&mut triage(None, events), 1), [""; 0]);
    }
}

#[test]
fn a_machine_alerts_once_if_it_stays_away_with_work_open() {
    let mut triage = triage(None, request());
    triage.observe_machines(at(0), vec![machine("box", true), machine("idle", true)]);
    assert!(said(&mut triage, 0).is_empty() && said(&mut triage, 59).is_empty());
    assert_eq!(said(&mut triage, 60), ["Away with work open: box | opencode s1 was waiting"]);
    triage.observe_machines(at(61), vec![machine("box", true), machine("idle", false)]);
    assert_eq!(said(&mut triage, 500), ["withdrawn"]);
    triage.observe_machines(at(501), vec![machine("box", false)]);
    assert_eq!(said(&mut triage, 505), ["withdrawn", WAITING]);
}

#[test]
fn a_request_that_a_rule_answers_alerts_only_if_that_fails() {
    let ruled =
        |verdict| triage(None, asked(json!({ "rule": "a", "verdict": verdict }), json!({})));
    let (mut settled, mut stuck, mut asking) = (ruled("allow"), ruled("deny"), ruled("ask"));
    for seconds in [0, 19] {
        assert!(said(&mut settled, seconds).is_empty() && said(&mut stuck, seconds).is_empty());
    }
    settled.observe(at(19), resolved());
    assert!(said(&mut settled, 20).is_empty());
    assert_eq!(said(&mut stuck, 20), [WAITING]);
    assert!(said(&mut asking, 0).is_empty());
    assert_eq!(said(&mut asking, 3), [WAITING]);
}

#[test]
fn a_run_whose_command_still_runs_is_not_called_finished() {
    let end = ended("run.finished", json!({ "background": ["shell"] }));
    assert!(said(&mut triage(None, [end]), 1)[0].starts_with("Replied on box"));
}

#[test]
fn a_failure_alerts_however_short_its_run() {
    let failed = ended("run.failed", json!({ "duration_ms": 40, "error": { "message": "No" } }));
    assert!(said(&mut triage(None, [failed]), 1)[0].starts_with("Failed on box"));
}

#[test]
fn a_clock_that_is_set_back_silences_and_delays_nothing() {
    let hour_ago = |seconds| before(at(seconds), Duration::from_hours(1));
    let mut triage = triage(None, request());
    triage.poll(at(0));
    let failed = json!({ "time": hour_ago(1).to_string() });
    triage.observe(hour_ago(1), event(9, "run.failed", failed));
    assert_eq!(triage.poll(hour_ago(2)).len(), 1);
    assert_eq!(triage.next_due(), Some(hour_ago(4)));
    assert_eq!(triage.poll(hour_ago(4)).len(), 1);
}

#[test]
fn a_run_that_was_seen_at_work_alerts_though_its_machines_clock_is_behind() {
    let behind =
        |seq, kind| event(seq, kind, json!({ "run": "r", "time": "2026-01-01T11:00:00Z" }));
    let mut triage = triage(None, [behind(1, "run.started")]);
    triage.observe(at(9), behind(2, "run.failed"));
    assert_eq!(said(&mut triage, 10).len(), 1);
}

#[test]
fn what_is_recovered_from_missed_hooks_alerts_only_if_it_is_recent() {
    let recovered = |seconds: u64| {
        let mut triage = triage(None, [event(0, "run.started", json!({ "run": "r" }))]);
        let gap = event(1, "x.tapline.feed.restored", json!({ "data": { "missed": 2 } }));
        triage.observe(at(seconds), gap);
        triage.observe(at(seconds), ended("run.failed", json!({})));
        said(&mut triage, seconds + 1).len()
    };
    assert_eq!([recovered(20), recovered(3600)], [1, 0]);

    // The end of a recovered request can trail it by the five seconds that a hook waits for its log.
    let mut triage = triage(None, []);
    request().into_iter().for_each(|event| triage.observe(at(3600), event));
    assert!(said(&mut triage, 3600).is_empty() && said(&mut triage, 3605).is_empty());
    triage.observe(at(3605), resolved());
    assert!(said(&mut triage, 3700).is_empty());
}

#[test]
fn a_call_that_its_hook_denied_raises_nothing() {
    let denied = asked(json!({ "rule": "a", "verdict": "deny" }), json!({}));
    let mut triage = triage(None, denied.into_iter().chain([resolved()]));
    assert!(triage.poll(at(0)).is_empty() && triage.poll(at(700)).is_empty());
}

#[test]
fn the_command_runs_for_a_request_that_has_waited_and_for_every_end_of_a_run() {
    assert!(scripted(request(), 2).is_empty());
    assert_eq!(scripted(request(), 3), ["e2"]);
    let kinds = ["run.started", "run.finished", "run.failed", "run.cancelled"];
    let data = json!({ "data": { "duration_ms": 1, "by": "user" } });
    let events = (0..).zip(kinds).map(|(seq, kind)| event(seq, kind, data.clone()));
    assert_eq!(scripted(events, 1), ["e1", "e2", "e3"]);
    let flood = (1..=300).map(|seq| event(seq, "run.finished", json!({})));
    assert_eq!(scripted(flood, 1).len(), 300);
}

#[test]
fn the_command_runs_for_no_old_event_and_for_no_subagents_run() {
    let old = || json!({ "time": "2026-01-01T11:59:59.999Z" });
    let events = [event(1, "attention.requested", old()), event(2, "run.finished", old())];
    assert!(scripted(events, 60).is_empty());
    let mut events = [
        event(0, "session.started", json!({ "data": { "parent": { "session": "s0" } } })),
        event(1, "attention.requested", json!({})),
        event(2, "run.finished", json!({})),
    ];
    assert_eq!(scripted(events.clone(), 3), ["e1"]);
    events.reverse();
    assert_eq!(scripted(events, 3), ["e1"]);
}

#[test]
fn a_revoked_machines_request_is_withdrawn_and_never_recalled() {
    let mut triage = triage(None, request());
    triage.observe_machines(at(0), vec![machine("box", false)]);
    assert!(said(&mut triage, 0).is_empty() && said(&mut triage, 3) == [WAITING]);
    triage.observe_machines(at(3), vec![]);
    assert_eq!(said(&mut triage, 4), ["withdrawn"]);
    assert!(said(&mut triage, 1000).is_empty());
}

#[test]
fn a_narrow_token_hears_of_a_project_only_where_the_relay_would_show_it() {
    let projects = |naming: Event| {
        let [_, request] = request();
        let mut triage = triage(None, [naming, request, ended("run.failed", json!({}))]);
        let project = |notice| match notice {
            Notice::Raise(alert) => alert.origin.unwrap().1,
            Notice::Withdraw(_) => unreachable!(),
        };
        triage.poll(at(0));
        Vec::from_iter(triage.poll(at(3)).into_iter().map(project))
    };
    let naming = |kind, data| event(0, kind, json!({ "data": data }));
    let guessed = naming("session.started", json!({ "cwd": "/home/ada/shop" }));
    assert_eq!(projects(guessed), [None, None]);
    let stated = naming("x.tapline.session.updated", json!({ "project": "shop" }));
    assert_eq!(projects(stated), [Some("shop".to_owned()), Some("shop".to_owned())]);
}
