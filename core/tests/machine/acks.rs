//! Each `(source, id)` gets one decision, inside the ack window, and at most one write.

use std::time::Duration;

use serde_json::json;
use tapline_core::{ACK_WINDOW, Effect, Failure, Input};

use crate::sim::commands::{ABORT, cancel, with};
use crate::sim::{Host, bus, gated};

fn ack_lines(host: &Host) -> Vec<&str> {
    let lines = host.effects.iter().filter_map(|effect| match effect {
        Effect::Emit(record) => Some(record.json()),
        _ => None,
    });
    lines.filter(|line| line.contains(r#""type":"control."#)).collect()
}

#[test]
fn a_retry_gets_the_same_bytes_whatever_has_happened_since() {
    let mut host = Host::running(gated());
    host.command(&cancel("c1"));
    host.answer(ABORT, 200, json!(true));
    host.bus(bus::idle());
    host.wait_seconds(60);
    host.bus([bus::busy()]);
    let journalled = host.journal.len();
    host.command(&cancel("c1"));
    assert_eq!(host.journal.len(), journalled);
    host.restart();
    host.command(&cancel("c1"));

    let acks = ack_lines(&host);
    assert_eq!(acks, [acks[0]; 3]);
    assert_eq!(host.writes().len(), 1);
}

#[test]
fn a_refusal_is_remembered_too() {
    let mut host = Host::attached(gated());
    host.command(&cancel("c1"));
    host.bus([bus::busy()]);
    host.command(&cancel("c1"));
    let refusal = "control.rejected refused no-open-run";
    host.expect([refusal, "run.started", refusal]);
}

#[test]
fn a_retry_during_the_write_shares_the_one_ack() {
    let mut host = Host::running(gated());
    host.command(&cancel("c1"));
    host.command(&cancel("c1"));
    host.expect([]);
    host.answer(ABORT, 200, json!(true));
    host.expect(["control.accepted"]);
    assert_eq!(host.writes().len(), 1);
}

#[test]
fn two_senders_with_one_id_are_two_commands() {
    let mut host = Host::running(gated());
    host.command(&cancel("c1"));
    host.command(&with(cancel("c1"), "source", "aep://desk/inbox"));
    host.answer(ABORT, 200, json!(true));
    host.expect(["control.rejected busy in-flight", "control.accepted"]);
    assert_eq!(host.last("control.rejected")["taplinesender"], "aep://desk/inbox");
    assert_eq!(host.last("control.accepted")["taplinesender"], "aep://phone/inbox");
}

#[test]
fn a_slow_write_is_accepted_at_the_guard_and_its_result_adds_no_ack() {
    for (status, end) in [(200, "run.cancelled control"), (500, "run.finished")] {
        let mut host = Host::running(gated());
        host.command(&cancel("c1"));
        host.wait(Duration::from_millis(7999));
        host.expect([]);
        host.wait(Duration::from_millis(1));
        host.expect(["control.accepted"]);
        host.answer(ABORT, status, json!(true));
        host.bus(bus::idle());
        host.expect([end]);
    }
}

#[test]
fn a_guard_set_too_long_still_ends_inside_the_window() {
    let mut config = gated();
    config.ack_guard = Duration::MAX;
    let mut host = Host::running(config);
    host.command(&cancel("c1"));
    host.wait(ACK_WINDOW - Duration::from_secs(1));
    host.expect(["control.accepted"]);
}

#[test]
fn a_connection_lost_after_the_request_went_out_is_will_try() {
    let mut host = Host::running(gated());
    host.command(&cancel("c1"));
    host.fail(ABORT, Failure::Broken("reset"));
    host.bus(bus::idle());
    host.expect(["control.accepted", "run.cancelled control"]);
}

#[test]
fn a_stop_decides_what_is_in_flight_and_leaves_the_run_open() {
    let mut host = Host::running(gated());
    host.command(&cancel("c1"));
    host.input(Input::Stop);
    host.expect(["control.accepted"]);
    assert_eq!(host.effects.last(), Some(&Effect::Stopped));
    assert_eq!(host.machine.poll_timeout(), None);
}
