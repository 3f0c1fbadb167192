//! The bridge finds the agent's stream, notices its silence, and comes back without hammering.

use serde_json::json;
use tapline_core::{Failure, Input};

use crate::sim::commands::cancel;
use crate::sim::{Host, bus, gated};

fn streams(host: &Host) -> Vec<&str> {
    host.requests().filter(|request| request.streaming).map(|request| &*request.path).collect()
}

fn refuse_stream(host: &mut Host, status: u16, content_type: &str) {
    let id = host.await_link(|host| host.stream);
    host.input(Input::Opened { id, status, content_type });
}

#[test]
fn another_route_is_tried_only_where_one_is_missing() {
    let mut host = Host::new(gated());
    refuse_stream(&mut host, 401, "");
    refuse_stream(&mut host, 503, "");
    assert_eq!(streams(&host), ["/global/event"; 2]);
    assert_eq!(host.notices("OPENCODE_SERVER_PASSWORD"), 1);

    refuse_stream(&mut host, 200, "text/html");
    refuse_stream(&mut host, 404, "");
    refuse_stream(&mut host, 404, "");
    assert_eq!(streams(&host)[2..], ["/global/event", "/event", "/api/event"]);
    assert_eq!(host.notices("is not OpenCode"), 1);
}

#[test]
fn three_missed_heartbeats_mean_a_reconnect() {
    for (first_frame, silence) in
        [(bus::connected(), 30), (bus::connected_v2(), 45), (bus::connected_v1_0(), 90)]
    {
        let mut host = Host::new(gated());
        host.attach(&first_frame);
        host.wait_seconds(600);
        host.agent_is_up = false;
        host.wait_seconds(silence);
        assert!(host.machine.health().source);
        host.wait_seconds(2);
        assert!(!host.machine.health().source);
        assert_eq!((streams(&host).len(), host.notices("gone silent")), (2, 1));
    }
}

#[test]
fn a_frame_torn_by_a_reconnect_does_not_spoil_the_next() {
    let mut host = Host::running(gated());
    host.stream_bytes(br#"data: {"type":"session.id"#);
    host.drop_stream();
    host.attach(&bus::connected());
    host.bus(bus::idle());
    host.expect(["run.finished"]);
    assert_eq!(host.machine.health().malformed, 0);
}

#[test]
fn a_server_that_stays_away_is_reported_once_and_tried_at_a_slowing_pace() {
    let mut host = Host::new(gated());
    while host.clock.as_secs() < 60 {
        let id = host.await_link(|host| host.stream);
        host.input(Input::Done { id, result: Err(Failure::Unreachable("connection refused")) });
    }
    assert!((12..32).contains(&streams(&host).len()));
    assert_eq!(host.notices("start `opencode serve`"), 1);
}

#[test]
fn frames_that_outlive_their_stream_do_not_pass_for_a_new_one() {
    let mut host = Host::running(gated());
    host.command(&cancel("c1"));
    host.bus(bus::idle());
    host.drop_stream();
    host.expect(["control.accepted", "run.cancelled control"]);
    assert!(!host.machine.health().source);
    host.attach(&bus::connected());
    host.take_request("/path");
}

#[test]
fn a_malformed_frame_is_counted_and_not_quoted() {
    let mut host = Host::running(gated());
    host.stream_bytes(b"data: \xff\n\ndata: {\n\n");
    host.bus([bus::event("session.status", json!({ "status": "private words" }))]);
    host.bus(bus::idle());
    host.expect(["run.finished"]);
    assert_eq!((host.machine.health().malformed, host.notices("private")), (3, 0));
}
