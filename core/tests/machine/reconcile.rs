//! After an attach the server's lists are read once. They add what was missed and close what is
//! gone, but never undo what the stream has said since.

use serde_json::{Value, json};
use tapline_core::Mode;

use crate::sim::commands::{REPLY, choose};
use crate::sim::{DIRECTORY, Host, bridge, bus, gated};

pub(crate) const STATUS: &str = "/session/status?directory=%2Fsrv%2Fshop";
pub(crate) const LAST_MESSAGE: &str = "/session/ses_1/message?limit=20";
const ASKING_MESSAGE: &str = "/session/ses_1/message/msg_a";

pub(crate) fn reattached(mut host: Host) -> Host {
    host.drop_stream();
    host.attach(&bus::connected());
    host.answer("/path", 200, json!({ "directory": DIRECTORY }));
    host.answer("/experimental/session", 200, json!([]));
    host
}

pub(crate) fn list_busy(host: &mut Host) {
    host.answer(STATUS, 200, json!({ "ses_1": { "type": "busy" } }));
}

pub(crate) fn list_asks(host: &mut Host, ids: &[&str]) {
    let asks = ids.iter().map(|id| bus::ask(id)["properties"].take());
    host.answer("/permission", 200, asks.collect());
}

fn message(time: Value) -> Value {
    json!({ "info": { "time": time } })
}

#[test]
fn a_run_and_ask_that_began_unseen_are_found_once_and_nothing_is_polled() {
    let mut host = reattached(Host::attached(gated()));
    list_busy(&mut host);
    list_asks(&mut host, &["per_1"]);
    host.answer("/question", 200, json!([]));
    host.answer("/session/ses_1?", 200, json!({ "id": "ses_1" }));
    host.answer(ASKING_MESSAGE, 200, message(json!({})));
    host.bus([bus::ask("per_1")]);
    host.expect(["run.started", "attention.requested"]);
    let requests = host.requests().count();
    host.wait_seconds(3600);
    assert_eq!(host.requests().count(), requests);
}

#[test]
fn an_ask_left_over_from_an_aborted_run_is_ignored() {
    let mut idle = reattached(Host::attached(gated()));
    idle.answer(STATUS, 200, json!({}));
    list_asks(&mut idle, &["per_1"]);
    idle.expect([]);

    let mut busy_again = reattached(Host::running(gated()));
    list_busy(&mut busy_again);
    list_asks(&mut busy_again, &["per_1"]);
    busy_again.answer(ASKING_MESSAGE, 200, message(json!({ "completed": 1 })));
    busy_again.expect([]);
}

#[test]
fn an_ask_that_cannot_be_checked_is_shown() {
    let mut host = reattached(Host::running(gated()));
    list_busy(&mut host);
    list_asks(&mut host, &["per_1"]);
    host.answer(ASKING_MESSAGE, 404, json!({}));
    host.expect(["attention.requested"]);
}

#[test]
fn an_ask_that_was_settled_unseen_is_dismissed() {
    let mut host = reattached(Host::asking(gated()));
    list_busy(&mut host);
    host.answer("/question", 200, json!([]));
    host.wait_seconds(2);
    host.expect([]);
    list_asks(&mut host, &[]);
    host.wait_seconds(2);
    host.expect(["attention.resolved dismissed"]);
}

#[test]
fn a_list_that_beats_the_broadcast_of_an_answer_does_not_take_its_credit() {
    for has_run_ended in [false, true] {
        let mut host = reattached(Host::asking(gated()));
        host.command(&choose("c1", &host.request(), "once"));
        host.answer(REPLY, 200, json!(true));
        if has_run_ended {
            host.answer(STATUS, 200, json!({}));
            assert!(host.open.is_empty());
        } else {
            list_busy(&mut host);
            list_asks(&mut host, &[]);
        }
        host.wait_seconds(1);
        host.bus([bus::replied("per_1", "once")]);
        host.expect(["control.accepted", "attention.answered", "attention.resolved answered"]);
    }
}

#[test]
fn a_run_that_ended_unseen_ends_as_its_last_message_says() {
    let aborted = json!({ "info": { "time": {}, "error": { "name": "MessageAbortedError" } } });
    for (last, end) in [
        (message(json!({ "completed": 1 })), "run.finished"),
        (aborted, "run.cancelled user"),
        (message(json!({})), "run.cancelled shutdown"),
    ] {
        let mut host = reattached(Host::asking(gated()));
        host.answer(STATUS, 200, json!({}));
        host.answer(LAST_MESSAGE, 200, json!([last]));
        host.expect(["attention.resolved dismissed", end]);
    }
}

#[test]
fn the_lists_of_one_directory_close_nothing_in_another() {
    let mut host = Host::asking(gated());
    host.drop_stream();
    host.attach(&bus::connected());
    host.answer("/path", 200, json!({ "directory": "/srv/blog" }));
    host.answer("/experimental/session", 200, json!([{ "directory": "/srv/wiki" }]));
    for directory in ["%2Fsrv%2Fblog", "%2Fsrv%2Fwiki"] {
        for (list, empty) in
            [("session/status", json!({})), ("permission", json!([])), ("question", json!([]))]
        {
            host.answer(&format!("/{list}?directory={directory}"), 200, empty);
        }
    }
    host.wait_seconds(2);
    host.expect([]);
    host.take_request(STATUS);
    assert!(host.open.is_empty());
}

#[test]
fn a_list_that_fails_closes_nothing() {
    let mut host = reattached(Host::asking(gated()));
    for _ in 0..3 {
        host.answer(STATUS, 500, json!({}));
        host.wait_seconds(2);
    }
    assert!(host.open.is_empty());
    assert_eq!(host.notices("did not give /session/status (HTTP 500)"), 1);

    for (content_type, body) in [("text/html", "[]"), ("application/json", "{}")] {
        host = reattached(host);
        list_busy(&mut host);
        let (id, _) = host.take_request("/permission");
        host.respond(id, 200, content_type, body);
        host.wait_seconds(2);
    }
    host.expect([]);
}

#[test]
fn opencode_1_0_is_asked_only_for_routes_that_it_has() {
    let mut host = Host::new(gated());
    host.attach(&bus::connected_v1_0());
    host.answer("/path", 200, json!({ "directory": DIRECTORY }));
    list_busy(&mut host);
    host.expect(["run.started"]);
    let paths: Vec<_> = host.requests().map(|request| &request.path).collect();
    assert_eq!(paths, ["/global/event", "/path", STATUS, "/session/ses_1?directory=%2Fsrv%2Fshop"]);
}

#[test]
fn opencode_2_is_asked_by_session() {
    let mut host = Host::new(gated());
    host.attach(&bus::connected_v2());
    host.answer("/api/session/active", 200, json!({ "data": { "ses_1": { "type": "running" } } }));
    let ask =
        json!({ "id": "per_1", "sessionID": "ses_1", "action": "shell", "resources": ["ls"] });
    host.answer("/api/session/ses_1/permission", 200, json!({ "data": [ask] }));
    host.expect(["run.started", "attention.requested"]);
}

#[test]
fn a_companion_reads_no_list() {
    let mut host = Host::attached(bridge(Mode::Companion));
    host.bus([bus::busy()]);
    assert!(host.open.is_empty());
}

#[test]
fn an_older_list_reopens_nothing() {
    let mut host = reattached(Host::running(gated()));
    host.bus(bus::idle());
    list_busy(&mut host);
    list_asks(&mut host, &["per_1"]);
    host.expect(["run.finished"]);

    let mut host = reattached(Host::running(gated()));
    list_busy(&mut host);
    host.bus([bus::replied("per_1", "once")]);
    list_asks(&mut host, &["per_1"]);
    host.answer(ASKING_MESSAGE, 200, message(json!({})));
    host.expect([]);
}

#[test]
fn an_idle_that_waited_behind_an_ack_does_not_undo_the_lists_of_the_next_stream() {
    let mut host = Host::asking(gated());
    host.command(&choose("c1", &host.request(), "once"));
    host.bus(bus::idle());
    let mut host = reattached(host);
    host.answer(REPLY, 404, json!({}));
    host.news();
    list_busy(&mut host);
    host.expect(["run.started"]);
}

#[test]
fn an_older_list_dismisses_no_newer_ask() {
    let mut host = reattached(Host::running(gated()));
    list_busy(&mut host);
    host.bus([bus::ask("per_1")]);
    list_asks(&mut host, &[]);
    host.wait_seconds(2);
    host.expect(["attention.requested"]);
}

#[test]
fn a_list_read_between_a_prompt_and_its_work_ends_no_run() {
    let mut host = Host::attached(gated());
    host.bus([bus::prompt("msg_1"), bus::busy()]);
    host.answer(STATUS, 200, json!({}));
    assert!(host.requests().all(|request| !request.path.starts_with(LAST_MESSAGE)));
    host.expect(["run.started"]);
}

#[test]
fn a_list_that_overtakes_the_stream_closes_nothing_that_the_stream_has_opened() {
    let mut host = Host::attached(gated());
    let frames = [bus::busy(), bus::ask("per_1")]
        .map(|event| format!("data: {}\n\n", bus::within(DIRECTORY, event)));
    host.stream_bytes(frames.concat().as_bytes());
    host.answer(STATUS, 200, json!({}));
    list_asks(&mut host, &[]);
    host.wait_seconds(10);
    assert!(host.requests().all(|request| !request.path.starts_with(LAST_MESSAGE)));
    host.expect(["run.started", "attention.requested"]);
}

#[test]
fn a_session_that_a_list_has_found_busy_does_not_start_after_its_run() {
    let mut host = reattached(Host::attached(gated()));
    list_busy(&mut host);
    host.bus([bus::created(), bus::prompt("msg_1"), bus::busy()]);
    host.expect(["run.started"]);
}

#[test]
fn work_that_resumes_while_a_run_is_looked_up_keeps_it_open() {
    let mut host = reattached(Host::running(gated()));
    host.answer(STATUS, 200, json!({}));
    host.bus([bus::prompt("msg_2"), bus::busy(), bus::ask("per_1")]);
    host.answer(LAST_MESSAGE, 200, json!([message(json!({}))]));
    host.expect(["attention.requested"]);
}

#[test]
fn a_directory_is_found_behind_a_whole_page_of_newer_sessions() {
    let mut host = Host::attached(gated());
    let busy_elsewhere =
        |age: u64| json!({ "directory": "/srv/blog", "time": { "updated": 5000 - age } });
    host.answer("/experimental/session", 200, (0..100).map(busy_elsewhere).collect());
    let page = host.answer("/experimental/session", 200, json!([{ "directory": DIRECTORY }]));
    assert!(page.path.ends_with("&cursor=4902"), "{}", page.path);
    list_busy(&mut host);
    host.expect(["run.started"]);
}

#[test]
fn an_idle_that_a_list_has_overtaken_does_not_hide_the_next_runs_ask() {
    let mut host = reattached(Host::running(gated()));
    list_busy(&mut host);
    list_asks(&mut host, &["per_1"]);
    host.answer(ASKING_MESSAGE, 200, message(json!({})));
    host.bus(bus::idle().into_iter().chain([bus::prompt("msg_2"), bus::busy(), bus::ask("per_1")]));
    assert_eq!(host.news()[3..], ["run.started", "attention.requested"]);
}
