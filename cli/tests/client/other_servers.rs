//! Relays that offer less than tapline's, and addresses where there is no usable relay.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::peer::{Peer, ack, permission, started};
use crate::support::{Process, TOKEN, World, ids};

/// A world whose relay the test plays itself.
fn stage() -> (World, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut world = World::without_relay();
    world.address = listener.local_addr().unwrap().to_string();
    (world, listener)
}

/// Grants the next subscription, replays `events`, and returns the `subscribe` frame.
fn grant(relay: &mut Peer, events: &[Value]) -> Value {
    let subscribe = relay.expect("subscribe");
    relay.send(&json!({ "type": "subscribed", "id": subscribe["id"] }));
    events.iter().for_each(|event| relay.send(event));
    let ping = relay.expect("ping");
    relay.send(&json!({ "type": "pong", "t": ping["t"] }));
    subscribe
}

#[test]
fn an_absent_relay_is_one_line() {
    let world = World::without_relay();
    for arguments in [&["tail"][..], &["pending"], &["cancel", "ses_1"]] {
        world.run(arguments).assert_fails(1, &["cannot reach a relay", "tapline up"]);
    }
}

#[test]
fn the_token_comes_from_the_variable_or_else_the_file() {
    let world = World::new();
    let with_token =
        |token| Process::start(world.command(&["pending"]).env("AEP_TOKEN", token)).finish();
    with_token("").assert_fails(1, &["needs a token", "AEP_TOKEN"]);

    std::fs::write(world.home.path().join("token"), format!("{TOKEN}\r\n")).unwrap();
    assert_eq!(with_token("").code, Some(0));
    let wrong = with_token("hunter2");
    wrong.assert_fails(1, &["refused the token", "AEP_TOKEN"]);
    assert!(!wrong.stderr.contains("hunter2"));
}

#[test]
fn a_server_that_is_not_a_relay_is_one_line() {
    let (world, listener) = stage();
    for reply in ["HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\n<html>", "SSH-2.0-x\r\n", ""] {
        let pending = world.start(&["pending"]);
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(reply.as_bytes()).unwrap();
        drop(stream);
        pending.finish().assert_fails(1, &["is not an AEP relay", "--relay"]);
    }
}

#[test]
fn https_to_a_plain_relay_is_one_line() {
    let world = World::new();
    let url = format!("https://{}", world.address);
    world.run(&["pending", "--relay", &url]).assert_fails(1, &["TLS connection"]);
}

#[test]
fn without_replay_all_the_roster_names_the_sessions_to_replay() {
    let (world, listener) = stage();
    let pending = world.start(&["pending", "--json"]);
    let mut relay = Peer::relay(&listener, &json!({ "replay": { "buffer": 9 }, "roster": {} }));
    let id = relay.expect("roster")["id"].clone();
    relay.send(&json!({ "type": "roster", "id": id, "entries": [{ "session": "ses_1" }] }));
    let subscribe = grant(&mut relay, &[permission("ses_1", "ask", "ls")]);

    assert_eq!(subscribe["from"], json!([{ "session": "ses_1", "epoch": 0, "seq": 0 }]));
    assert_eq!(ids(&pending.finish().stdout), ["ask"]);
}

#[test]
fn a_relay_that_cannot_replay_does_not_pass_for_an_empty_one() {
    let (world, listener) = stage();
    let pending = world.start(&["pending"]);
    let mut relay = Peer::relay(&listener, &json!({}));
    assert_eq!(grant(&mut relay, &[]).get("from"), None);
    pending.finish().assert_fails(1, &["cannot replay"]);
}

#[test]
fn what_a_relay_says_that_it_lost_is_passed_on() {
    let (world, listener) = stage();
    let connect = |frames: &[Value]| {
        let mut relay = Peer::relay(&listener, &json!({ "replay": { "all": true } }));
        grant(&mut relay, frames);
        relay
    };
    let partial = |name: &str, count: u32| json!({ "type": "partial", "sub": "feed", name: count });
    let pending = world.start(&["pending"]);
    let _relay = connect(&[partial("requests", 52)]);
    let ended = pending.finish();
    ended.assert_fails(0, &["partial", "up to 52 more requests"]);
    assert_eq!(ended.stdout, "No request is in sight.\n");

    let tail = world.start(&["tail"]);
    let mut relay = connect(&[partial("evicted", 5)]);
    relay.send(&partial("dropped", 7));
    tail.stderr.wait_for("left out 7");
    assert!(!tail.stderr.text().contains("no longer holds"));
    drop(relay);
    let _relay = connect(&[partial("evicted", 918)]);
    tail.stderr.wait_for("may be missing here: the relay no longer holds");
}

#[test]
fn tail_answers_pings_skips_rubbish_resumes_by_position_and_reports_a_gap() {
    let (world, listener) = stage();
    let capabilities = json!({ "replay": { "buffer": 9 } });
    let tail = world.start(&["tail", "--json"]);
    let mut relay = Peer::relay(&listener, &capabilities);
    grant(&mut relay, &[]);
    let first = started("ses_1", "first");
    for message in [json!({ "type": "future" }), json!({ "type": "run.started" }), first.clone()] {
        relay.send(&message);
    }
    relay.send(&json!({ "type": "ping", "t": 7 }));
    assert_eq!(relay.expect("pong")["t"], 7);
    drop(relay);

    let mut relay = Peer::relay(&listener, &capabilities);
    let gap = json!({ "type": "replay-exhausted", "session": "ses_1" });
    let subscribe = grant(&mut relay, &[gap, first.clone(), started("ses_1", "second")]);
    assert_eq!(subscribe["from"], json!([{ "session": "ses_1", "epoch": 1, "seq": first["seq"] }]));
    tail.stdout.wait_for("run_second");
    assert_eq!(ids(&tail.stdout.text()), ["first", "second"]);
    tail.stderr.wait_for("skipped a message");
    tail.stderr.wait_for("some events of ses_1 may be missing");
}

#[test]
fn the_refusal_of_a_retry_does_not_hide_that_the_first_copy_was_carried_out() {
    let (world, listener) = stage();
    let cancel = world.start(&["cancel", "ses_1"]);
    let connect = || {
        let mut relay = Peer::relay(&listener, &json!({}));
        grant(&mut relay, &[]);
        relay
    };
    let _survey = connect();
    let command = connect().expect("control.cancel");

    let mut relay = connect();
    assert_eq!(relay.expect("control.cancel"), command);
    relay.send(&json!({ "type": "error", "cause": command["id"], "code": "no-route" }));
    relay.send(&ack(&command, "control.accepted", json!({})));
    assert_eq!(cancel.finish().code, Some(0));
}
