//! The journal comes first, and a restart picks up from it.

use serde_json::{Value, json};
use tapline_core::{Channel, Effect, Input, Machine, Start};

use crate::sim::commands::{ABORT, REPLY, cancel, choose, command};
use crate::sim::{Disk, Host, bus, gated};

#[test]
fn an_event_is_appended_before_it_is_sent() {
    let mut config = gated();
    config.relay = true;
    let mut host = Host::attached(config);
    host.greet();
    host.bus([bus::busy(), bus::ask("per_1")]);
    let is_appended = |line: &str, effects: &[Effect]| {
        effects
            .iter()
            .any(|effect| matches!(effect, Effect::Append { record, .. } if record.json() == line))
    };
    let mut sent = 0;
    for (index, effect) in host.effects.iter().enumerate() {
        if let Effect::Send { text, .. } = effect
            && text.starts_with(r#"{"aep""#)
        {
            assert!(is_appended(text, &host.effects[..index]), "{text}");
            sent += 1;
        }
    }
    assert_eq!(sent, host.journal.len());
}

#[test]
fn a_command_is_on_disk_before_its_write() {
    let mut host = Host::running(gated());
    host.disk = Disk::Slow;
    host.command(&cancel("c1"));
    assert!(host.journal.last().unwrap().json().contains(r#""type":"control.cancel""#));
    assert!(host.writes().is_empty());
    host.finish_syncs();
    assert_eq!(host.writes().len(), 1);
}

#[test]
fn a_command_that_cannot_be_recorded_is_not_run() {
    for disk in [Disk::Full, Disk::Slow] {
        let mut host = Host::running(gated());
        host.disk = disk;
        host.command(&cancel("c1"));
        host.wait_seconds(8);
        host.finish_syncs();
        host.expect(["control.rejected busy journal-unwritable"]);
        assert!(host.writes().is_empty());
    }
}

#[test]
fn a_failing_journal_shows_in_health_and_is_reported_once() {
    let mut host = Host::running(gated());
    host.input(Input::JournalState(Err("disk full")));
    host.input(Input::JournalState(Err("disk full")));
    assert_eq!((host.machine.health().ok, host.notices("disk full")), (false, 1));
    host.input(Input::JournalState(Ok(())));
    assert!(host.machine.health().ok);
}

#[test]
fn a_host_without_a_journal_is_asked_for_none() {
    let mut config = gated();
    config.journal = false;
    let mut host = Host::running(config);
    host.command(&cancel("c1"));
    assert_eq!((host.writes().len(), host.journal.len()), (1, 0));
}

#[test]
fn a_journalled_command_keeps_within_the_capture_ceiling() {
    let mut host = Host::running(gated());
    host.command(&command("c1", "control.cancel", json!({ "scope": "run", "reason": "private" })));
    let line: Value = serde_json::from_str(host.journal.last().unwrap().json()).unwrap();
    assert_eq!(line["data"], json!({ "scope": "run" }));
}

#[test]
fn an_open_run_call_and_request_are_adopted() {
    let mut host = Host::asking(gated());
    host.bus([bus::tool("call_1", "running")]);
    host.expect(["tool.requested"]);
    host.wait_seconds(5);
    host.restart();
    host.attach(&bus::connected());
    host.command(&choose("c1", &host.request(), "once"));
    assert!(host.answer(REPLY, 200, json!(true)).path.ends_with("?directory=%2Fsrv%2Fshop"));
    host.bus([bus::replied("per_1", "once"), bus::tool("call_1", "completed")]);
    host.bus(bus::idle());
    host.expect([
        "control.accepted",
        "attention.answered",
        "attention.resolved answered",
        "tool.completed",
        "run.finished",
    ]);
    let (started, finished) = (host.last("run.started"), host.last("run.finished"));
    assert_eq!((&finished["run"], &finished["cause"]), (&started["run"], &started["id"]));
    assert_eq!(
        (&finished["epoch"], &finished["data"]),
        (&json!(2), &json!({ "duration_ms": 5000 }))
    );
}

#[test]
fn what_was_closed_before_a_restart_is_not_opened_again() {
    let mut host = Host::asking(gated());
    let again = [
        bus::created(),
        bus::ask("per_1"),
        bus::tool("call_1", "completed"),
        bus::todos(&[("Test", "pending")]),
    ];
    host.bus([bus::replied("per_1", "once")]);
    host.bus(again.clone());
    host.restart();
    host.attach(&bus::connected());
    host.news();
    host.bus(again);
    host.expect([]);
    // Some providers give each message's first call the same id.
    for mut update in ["pending", "running"].map(|status| bus::tool("call_1", status)) {
        update["properties"]["part"]["messageID"] = "msg_b".into();
        host.bus([update]);
    }
    host.expect(["tool.requested"]);
}

#[test]
fn a_command_cut_off_by_a_crash_gets_a_decision_and_no_second_write() {
    let mut host = Host::running(gated());
    host.command(&cancel("c1"));
    host.take_request(ABORT);
    host.restart();
    host.expect(["control.accepted"]);
    host.attach(&bus::connected());
    host.command(&cancel("c1"));
    host.restart();
    host.expect(["control.accepted"]);
    assert_eq!(host.writes().len(), 1);
}

#[test]
fn a_command_cut_off_before_its_refusal_is_refused() {
    let mut host = Host::attached(gated());
    host.fuse = Some(1);
    host.command(&cancel("c1"));
    host.restart();
    host.expect(["control.rejected busy restarted"]);
}

#[test]
fn a_request_cut_off_between_its_answer_and_its_end_gets_the_end() {
    let mut host = Host::asking(gated());
    host.command(&choose("c1", &host.request(), "once"));
    host.answer(REPLY, 200, json!(true));
    host.fuse = Some(2);
    host.bus([bus::replied("per_1", "once")]);
    host.expect(["control.accepted", "attention.answered"]);
    host.restart();
    host.expect(["attention.resolved answered"]);
}

#[test]
fn a_damaged_line_is_counted_and_the_rest_is_restored() {
    let earlier = Host::running(gated());
    let mut host = Host::new(gated());
    host.machine = Machine::new(gated(), Start::new(2, 7, std::time::SystemTime::UNIX_EPOCH));
    let lines = earlier.journal.iter().map(|record| format!("\u{feff}{}\r", record.json()));
    for line in ["{\"aep\":".to_owned(), String::new()].into_iter().chain(lines) {
        host.input(Input::Restore { channel: Channel::Primary, line: &line });
    }
    host.input(Input::Tick);
    host.attach(&bus::connected());
    host.bus(bus::idle());
    assert_eq!(host.last("run.finished")["run"], earlier.last("run.started")["run"]);
    assert_eq!(host.machine.health().malformed, 1);
}
