//! The agent's broadcast is the outcome. It follows the ack, and credits only the command that
//! caused it.

use serde_json::json;
use tapline_core::{Failure, Profile};

use crate::sim::commands::{ABORT, REPLY, cancel, choose, respond, with};
use crate::sim::{Disk, Host, bus, gated, text};

const ANSWERED: [&str; 3] =
    ["control.accepted", "attention.answered", "attention.resolved answered"];

#[test]
fn an_answer_is_written_to_its_directory_and_chained_to_its_command() {
    let mut host = Host::asking(gated());
    let request = host.request();
    host.command(&choose("c1", &request, "always"));
    let write = host.answer(REPLY, 200, json!(true));
    assert_eq!(write.path, format!("{REPLY}?directory=%2Fsrv%2Fshop"));
    assert_eq!(write.body, r#"{"response":"always"}"#);
    host.expect(["control.accepted"]);

    host.bus([bus::replied("per_1", "always")]);
    host.expect(["attention.answered", "attention.resolved answered"]);
    let (answered, resolved) = (host.last("attention.answered"), host.last("attention.resolved"));
    let said = json!({ "answer": { "option": "always" }, "by": "phone", "via": "control" });
    assert_eq!((&answered["data"], text(&answered["cause"])), (&said, "c1"));
    assert_eq!(resolved["cause"], answered["id"]);
    assert_eq!([&answered["subject"], &resolved["subject"]], [&json!(request); 2]);
}

#[test]
fn kilo_gets_its_own_directory_header() {
    let mut config = gated();
    config.profile = Profile::KILOCODE;
    let mut host = Host::running(config);
    host.command(&with(cancel("c1"), "run", text(&host.last("run.started")["run"])));
    assert!(host.writes()[0].headers.contains(&("x-kilo-directory", "%2Fsrv%2Fshop".into())));
}

#[test]
fn opencode_2_gets_its_own_routes_and_its_word_on_the_outcome_stands() {
    for (name, end) in [("interrupted", "run.cancelled control"), ("succeeded", "run.finished")] {
        let mut host = Host::new(gated());
        host.attach(&bus::connected_v2());
        host.frame(&bus::event_v2("session.execution.started", json!({})));
        host.command(&cancel("c1"));
        host.answer("/api/session/ses_1/interrupt", 200, json!({ "interrupted": true }));
        host.frame(&bus::event_v2(&format!("session.execution.{name}"), json!({})));
        host.expect(["run.started", "control.accepted", end]);
    }
}

#[test]
fn an_answer_to_a_question_goes_back_in_the_agents_own_words() {
    let mut config = gated();
    config.answer_questions = true;
    let mut host = Host::running(config);
    host.bus([bus::question("que_1")]);
    host.expect(["attention.requested"]);
    host.command(&respond("c1", &host.request(), json!({ "values": { "1": "2" } })));
    let write = host.answer("/question/que_1/reply", 200, json!(true));
    assert_eq!(write.body, r#"{"answers":[["Blue"]]}"#);
    host.bus([bus::event(
        "question.replied",
        json!({ "requestID": "que_1", "answers": [["Blue"]] }),
    )]);
    host.expect(ANSWERED);
}

#[test]
fn a_broadcast_that_beats_the_response_waits_for_the_ack_with_all_behind_it() {
    let mut host = Host::asking(gated());
    host.command(&choose("c1", &host.request(), "once"));
    host.bus([bus::replied("per_1", "once"), bus::tool("call_1", "running")]);
    host.bus([bus::of("ses_2", bus::created())]);
    host.expect(["session.started"]);
    host.answer(REPLY, 200, json!(true));
    host.expect([ANSWERED[0], ANSWERED[1], ANSWERED[2], "tool.requested"]);
}

#[test]
fn the_guard_ends_that_wait() {
    let mut host = Host::asking(gated());
    host.command(&choose("c1", &host.request(), "once"));
    host.bus([bus::replied("per_1", "once")]);
    host.wait_seconds(8);
    host.expect(ANSWERED);
}

#[test]
fn a_reply_from_the_terminal_is_not_credited_to_a_command() {
    for (reply, status, ack) in [
        ("reject", 200, "control.accepted"),
        ("once", 404, "control.rejected refused agent-refused"),
    ] {
        let mut host = Host::asking(gated());
        host.command(&choose("c1", &host.request(), "once"));
        host.bus([bus::replied("per_1", reply)]);
        host.answer(REPLY, status, json!(true));
        host.expect([ack, "attention.resolved answered"]);
    }
}

#[test]
fn a_request_that_the_agent_no_longer_has_is_dismissed() {
    let mut host = Host::asking(gated());
    host.command(&choose("c1", &host.request(), "once"));
    host.answer(REPLY, 404, json!({ "_tag": "PermissionNotFoundError" }));
    host.wait_seconds(2);
    host.expect(["control.rejected refused agent-refused", "attention.resolved dismissed"]);
}

#[test]
fn an_ask_settled_by_cascade_is_plainly_resolved() {
    let mut host = Host::asking(gated());
    let first = host.request();
    host.bus([bus::ask("per_2")]);
    host.expect(["attention.requested"]);
    host.command(&choose("c1", &first, "always"));
    host.bus([bus::replied("per_1", "always"), bus::replied("per_2", "always")]);
    host.answer(REPLY, 200, json!(true));
    host.expect([ANSWERED[0], ANSWERED[1], ANSWERED[2], "attention.resolved answered"]);
    assert_eq!(host.last("attention.resolved")["cause"], host.request());
}

#[test]
fn a_cancel_labels_its_own_run_and_no_later_one() {
    let mut host = Host::running(gated());
    host.command(&cancel("c1"));
    host.bus(bus::idle());
    host.bus([bus::prompt("msg_2"), bus::busy()]);
    host.bus(bus::idle());
    host.answer(ABORT, 200, json!(true));
    host.expect(["control.accepted", "run.cancelled control", "run.started", "run.finished"]);
    assert_eq!(host.last("run.cancelled")["cause"], "c1");
}

#[test]
fn of_two_aborts_that_may_have_landed_the_first_is_credited() {
    let mut host = Host::running(gated());
    for id in ["c1", "c2"] {
        host.command(&cancel(id));
        host.wait_seconds(8);
    }
    host.fail(ABORT, Failure::Broken("reset"));
    host.bus(bus::idle());
    assert_eq!(host.last("run.cancelled")["cause"], "c1");
}

#[test]
fn an_abort_is_withdrawn_when_its_run_closes_before_it_is_sent() {
    let mut host = Host::running(gated());
    host.disk = Disk::Slow;
    host.command(&cancel("c1"));
    host.bus(bus::idle());
    host.bus([bus::prompt("msg_2"), bus::busy()]);
    host.finish_syncs();
    host.expect(["run.finished", "run.started", "control.rejected refused no-open-run"]);
    assert!(host.writes().is_empty());
}

#[test]
fn an_abort_that_is_still_on_its_way_is_abandoned_when_its_run_closes() {
    let mut host = Host::running(gated());
    host.command(&cancel("c1"));
    host.wait_seconds(8);
    let is_on_its_way =
        |host: &Host| host.open.iter().any(|(_, open)| open.path.starts_with(ABORT));
    assert!(is_on_its_way(&host));
    host.bus(bus::idle());
    assert!(!is_on_its_way(&host));
}

#[test]
fn no_abort_goes_out_for_a_run_whose_end_is_waiting_behind_an_ack() {
    for disk in [Disk::Quick, Disk::Slow] {
        let mut host = Host::asking(gated());
        host.command(&choose("c1", &host.request(), "reject"));
        host.disk = disk;
        if disk == Disk::Slow {
            host.command(&cancel("c2"));
        }
        host.bus([bus::replied("per_1", "reject")]);
        host.bus(bus::idle());
        host.bus([bus::prompt("msg_2"), bus::busy()]);
        host.command(&cancel("c2"));
        host.finish_syncs();
        host.expect(["control.rejected busy in-flight"]);
        assert_eq!(host.writes().len(), 1);
    }
}

#[test]
fn writes_and_lists_wait_until_a_new_stream_is_live() {
    let signs: [fn(&mut Host); 2] = [|host| host.bus([bus::busy()]), |host| host.wait_seconds(1)];
    for sign in signs {
        let mut host = Host::asking(gated());
        host.restart();
        host.attach_only(&bus::connected());
        let earlier = host.requests().count();
        host.command(&choose("c1", &host.request(), "once"));
        assert_eq!(host.requests().count(), earlier);
        assert!(host.requests().last().unwrap().streaming);
        sign(&mut host);
        host.take_request("/path");
        assert_eq!(host.writes().len(), 1);
    }
}

#[test]
fn a_write_that_waits_for_a_stream_is_refused_if_that_is_lost() {
    let mut host = Host::asking(gated());
    host.restart();
    host.attach_only(&bus::connected());
    host.command(&choose("c1", &host.request(), "once"));
    host.drop_stream();
    assert_eq!(host.last("control.rejected")["subject"], "agent-unreachable");
    assert!(host.writes().is_empty());
}
