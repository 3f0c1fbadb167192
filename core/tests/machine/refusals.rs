//! A command that cannot be carried out is refused by name, and nothing is written.

use serde_json::{Value, json};
use tapline_core::aep::Capture;
use tapline_core::{Failure, Mode};

use crate::sim::commands::{ABORT, REPLY, cancel, choose, command, respond, with};
use crate::sim::{Host, bridge, bus, gated, text};

#[track_caller]
fn assert_refused(host: &mut Host, command: &Value, refusal: &str) {
    host.news();
    let writes = host.writes().len();
    host.command(command);
    host.expect([&format!("control.rejected {refusal}")]);
    assert_eq!(host.last("control.rejected")["cause"], command["id"]);
    assert_eq!(host.writes().len(), writes);
}

#[test]
fn with_the_gate_off_nothing_is_offered_or_taken() {
    let mut host = Host::asking(bridge(Mode::Primary));
    let request = host.last("attention.requested");
    assert!(request["data"]["options"].is_null() && request["data"]["respond_via"].is_null());
    assert_refused(&mut host, &choose("c1", text(&request["id"]), "once"), "unsupported read-only");
    assert_refused(&mut host, &cancel("c2"), "unsupported read-only");
    assert!(!host.machine.health().control);
}

#[test]
fn a_companion_ignores_the_gate() {
    let mut config = bridge(Mode::Companion);
    config.control = true;
    let mut host = Host::attached(config);
    host.bus([bus::created(), bus::prompt("msg_1"), bus::busy(), bus::ask("per_1")]);
    host.expect([]);
    assert_refused(&mut host, &cancel("c1"), "unsupported read-only");
    assert!(!host.machine.health().control);
}

#[test]
fn an_unknown_command_is_unsupported() {
    let mut host = Host::running(gated());
    for kind in ["control.pause", "control.resume", "x.opencode.control.prompt"] {
        assert_refused(&mut host, &command(kind, kind, json!({})), "unsupported unknown-command");
    }
}

#[test]
fn a_cancel_needs_the_scope_run_and_that_run_open() {
    let mut host = Host::running(gated());
    let scoped = |id, scope| command(id, "control.cancel", json!({ "scope": scope }));
    assert_refused(&mut host, &scoped("c1", json!("session")), "refused session-scope");
    assert_refused(&mut host, &scoped("c2", json!("step")), "invalid no-scope");
    assert_refused(&mut host, &scoped("c3", Value::Null), "invalid no-scope");
    assert_refused(&mut host, &with(cancel("c4"), "run", "run_other"), "refused other-run");
    assert_refused(&mut host, &with(cancel("c5"), "session", "ses_2"), "refused no-open-run");
    host.bus(bus::idle());
    assert_refused(&mut host, &cancel("c6"), "refused no-open-run");
}

#[test]
fn a_permission_takes_one_of_its_options_and_nothing_else() {
    let mut host = Host::asking(gated());
    let request = host.request();
    for (answer, refusal) in [
        (json!({ "option": "yes" }), "invalid unknown-option"),
        (json!({ "option": 1 }), "invalid unknown-option"),
        (json!({ "values": { "1": "once" } }), "invalid answer-shape"),
        (json!({}), "invalid answer-shape"),
        (json!("once"), "invalid answer-shape"),
    ] {
        assert_refused(&mut host, &respond(&answer.to_string(), &request, answer), refusal);
    }
}

#[test]
fn a_request_that_is_unknown_elsewhere_or_settled_is_stale() {
    let mut host = Host::asking(gated());
    let request = host.request();
    assert_refused(&mut host, &choose("c1", "per_1", "once"), "refused stale-request");
    let elsewhere = with(choose("c2", &request, "once"), "session", "ses_2");
    assert_refused(&mut host, &elsewhere, "refused stale-request");
    host.bus([bus::replied("per_1", "once")]);
    assert_refused(&mut host, &choose("c3", &request, "once"), "refused stale-request");
}

#[test]
fn a_second_answer_is_busy_during_the_first_and_stale_after_it() {
    let mut host = Host::asking(gated());
    let request = host.request();
    host.command(&choose("c1", &request, "once"));
    assert_refused(&mut host, &choose("c2", &request, "reject"), "busy in-flight");
    host.answer(REPLY, 200, json!(true));
    assert_refused(&mut host, &choose("c3", &request, "reject"), "refused stale-request");
}

#[test]
fn a_question_is_answered_in_the_agent_unless_that_is_switched_on() {
    let mut host = Host::running(gated());
    host.bus([bus::question("que_1")]);
    assert_eq!(host.last("attention.requested")["data"]["respond_via"], json!(["oob"]));
    let answer = respond("c1", &host.request(), json!({ "values": { "1": "2" } }));
    assert_refused(&mut host, &answer, "refused not-answerable");
}

#[test]
fn without_the_stream_a_command_is_busy() {
    let mut host = Host::running(gated());
    host.drop_stream();
    assert_refused(&mut host, &cancel("c1"), "busy agent-unreachable");
}

#[test]
fn the_result_of_the_write_decides_the_ack() {
    for (status, content_type, body, ack) in [
        (200, "application/json", "true", "control.accepted"),
        (204, "", "", "control.accepted"),
        (200, "application/json", "false", "control.rejected refused agent-refused"),
        (
            200,
            "application/json",
            r#"{"interrupted":false}"#,
            "control.rejected refused agent-refused",
        ),
        (200, "Text/HTML; charset=utf-8", "<html>", "control.rejected refused agent-refused"),
        (302, "", "", "control.rejected refused agent-refused"),
        (404, "application/json", "{}", "control.rejected refused agent-refused"),
        (503, "application/json", "{}", "control.rejected busy agent-error"),
    ] {
        let mut host = Host::running(gated());
        host.command(&cancel("c1"));
        let (id, _) = host.take_request(ABORT);
        host.respond(id, status, content_type, body);
        host.bus(bus::idle());
        let end = if ack == "control.accepted" { "run.cancelled control" } else { "run.finished" };
        host.expect([ack, end]);
    }
}

#[test]
fn a_server_that_cannot_be_reached_is_busy_and_another_command_may_try() {
    let mut host = Host::running(gated());
    host.command(&cancel("c1"));
    host.fail(ABORT, Failure::Unreachable("connection refused"));
    host.command(&cancel("c2"));
    host.answer(ABORT, 200, json!(true));
    host.expect(["control.rejected busy agent-unreachable", "control.accepted"]);
}

#[test]
fn the_agents_own_words_pass_the_capture_gate() {
    for (capture, detail) in [
        (Capture::Metadata, Value::Null),
        (Capture::Redacted, json!("the agent refused: HTTP 400 bad token=[REDACTED:secret]")),
    ] {
        let mut config = gated();
        config.capture = capture;
        let mut host = Host::running(config);
        host.command(&cancel("c1"));
        host.answer(ABORT, 400, json!("bad token=hunter2"));
        assert_eq!(host.last("control.rejected")["data"]["detail"], detail);
    }
}

#[test]
fn what_is_not_a_command_gets_no_ack() {
    let mut host = Host::running(gated());
    host.command(&json!({ "type": "control.cancel" }));
    host.command(&host.last("run.started"));
    host.expect([]);
    assert_eq!(host.machine.health().malformed, 1);
}
