//! The relay gets every event that matters, whether it is slow, away or restarted.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tapline_core::aep::{Capture, EXPIRES, Severity};
use tapline_core::{Config, Effect, Id, Input, Mode, Peer};

use crate::sim::commands::{ABORT, cancel, choose, with};
use crate::sim::{Host, bridge, bus, daemon, gated};

fn linked(mut config: Config) -> Config {
    config.relay = true;
    config
}

fn events_sent(host: &Host, socket: Id) -> Vec<&str> {
    host.sent_text(socket).into_iter().filter(|text| text.starts_with(r#"{"aep""#)).collect()
}

fn journalled(host: &Host, least: Severity) -> Vec<&str> {
    let records = host.journal.iter().filter(|record| record.severity() >= least);
    records.map(|record| record.json()).filter(|line| line.contains(r#""seq":"#)).collect()
}

/// Twelve megabytes of requests while the relay is away.
fn flooded(mut config: Config) -> Host {
    config.attention_capture = Capture::Full;
    let mut host = Host::running(linked(config));
    for number in 0..100 {
        let ask = json!({ "id": format!("per_{number}"), "title": "x".repeat(120_000) });
        host.bus([
            bus::event("permission.asked", ask),
            bus::replied(&format!("per_{number}"), "once"),
        ]);
    }
    host
}

#[test]
fn the_hello_declares_what_is_taken_and_no_event_precedes_the_relays() {
    let both = json!(["control.attention.respond", "control.cancel"]);
    let mut gated_companion = bridge(Mode::Companion);
    gated_companion.control = true;
    for (config, accepts) in [
        (gated(), &both),
        (daemon(), &both),
        (bridge(Mode::Primary), &json!([])),
        (gated_companion, &json!([])),
    ] {
        let mut host = Host::new(linked(config));
        let id = host.socket.unwrap();
        host.input(Input::Opened { id, status: 101, content_type: "" });
        host.command(&cancel("c1"));
        let [hello] = &host.sent(id)[..] else { panic!("more than a hello was sent") };
        let control = json!({ "accepts": accepts, "ack_window_ms": 10_000 });
        assert_eq!(hello["capabilities"]["control"], control);
        assert!(!host.machine.health().relay);
    }
}

#[test]
fn a_command_on_the_socket_is_acked_on_it_each_time() {
    let mut host = Host::running(linked(gated()));
    let socket = host.greet();
    host.relay_says(&cancel("c1"));
    host.answer(ABORT, 200, json!(true));
    host.relay_says(&cancel("c1"));
    let [.., first, second] = events_sent(&host, socket)[..] else { panic!("too few events") };
    assert!(first == second && first.contains("control.accepted"));
}

#[test]
fn a_command_before_the_hello_is_ignored() {
    let mut host = Host::running(linked(gated()));
    host.input(Input::Opened { id: host.socket.unwrap(), status: 101, content_type: "" });
    host.relay_says(&cancel("c1"));
    assert!(host.writes().is_empty());
}

/// A machine with an open request, under a relay whose clock has just read 2001-01-01T00:00:00Z.
fn asking_under_a_relay_of_another_year() -> (Host, Value) {
    let mut host = Host::asking(linked(gated()));
    host.input(Input::Opened { id: host.socket.unwrap(), status: 101, content_type: "" });
    host.relay_says(&json!({ "type": "hello", "now": 978_307_200_000_u64 }));
    host.news();
    let allow = choose("c1", &host.request(), "once");
    (host, with(allow, EXPIRES, "2001-01-01T00:00:10Z"))
}

#[test]
fn an_answer_expires_by_the_relays_clock_and_its_repeat_gets_the_same_ack() {
    let (mut host, allow) = asking_under_a_relay_of_another_year();
    host.wait_seconds(9);
    host.relay_says(&allow);
    assert_eq!(host.writes().len(), 1);

    let (mut host, allow) = asking_under_a_relay_of_another_year();
    host.wait_seconds(11);
    // A pong that was held up with the command does not set the clock back.
    host.relay_says(&json!({ "type": "pong", "t": 1, "now": 978_307_200_250_u64 }));
    host.relay_says(&allow);
    host.expect(["control.rejected refused expired"]);
    host.relay_says(&with(allow, EXPIRES, "2001-01-01T00:00:30Z"));
    assert_eq!(host.last("control.rejected")["subject"], "expired");
    assert!(host.writes().is_empty());
}

#[test]
fn an_answer_expires_while_the_machine_sleeps_and_so_does_one_with_an_unreadable_deadline() {
    let (mut host, allow) = asking_under_a_relay_of_another_year();
    host.relay_says(&with(with(allow.clone(), "id", "c0"), EXPIRES, "soon"));
    let awake = Duration::from_millis(host.unix_millis().unsigned_abs() + 3_600_000);
    host.input(Input::WallClock(SystemTime::UNIX_EPOCH + awake));
    host.relay_says(&allow);
    host.expect(["control.rejected refused expired"; 2]);
    assert!(host.writes().is_empty());
}

#[test]
fn a_refused_token_is_named_once() {
    let mut host = Host::new(linked(daemon()));
    for _ in 0..3 {
        let id = host.await_link(|host| host.socket);
        host.input(Input::Opened { id, status: 401, content_type: "" });
    }
    assert_eq!(host.notices("AEP_TOKEN"), 1);
}

#[test]
fn a_ping_is_answered_and_a_relay_that_answers_none_is_left() {
    let mut host = Host::new(linked(daemon()));
    let socket = host.greet();
    host.relay_says(&json!({ "type": "ping", "t": "a" }));
    assert_eq!(host.last_sent(socket), Some(json!({ "type": "pong", "t": "a" })));
    host.wait_seconds(61);
    assert_ne!(host.socket, Some(socket));
    assert_eq!(host.notices("stopped answering"), 1);
}

#[test]
fn a_reconnect_sends_again_what_was_unconfirmed_and_a_tail_in_order() {
    let mut host = Host::asking(linked(gated()));
    host.greet();
    host.confirm_delivery();
    host.bus([bus::replied("per_1", "once")]);
    host.drop_socket();
    host.bus(bus::idle());
    let socket = host.greet();
    assert_eq!(events_sent(&host, socket), journalled(&host, Severity::Info));
}

#[test]
fn what_is_open_is_claimed_again_however_old_and_the_tail_is_bounded() {
    let mut host = Host::asking(linked(gated()));
    let claims = ["run.started", "x.tapline.attention.detail", "attention.requested"]
        .map(|kind| host.last(kind));
    host.greet();
    for _ in 0..1001 {
        host.bus([bus::busy(), bus::idle()[1].clone()].map(|event| bus::of("ses_2", event)));
    }
    host.confirm_delivery();
    for interrupt in [Host::drop_socket, Host::restart] {
        interrupt(&mut host);
        let socket = host.greet();
        let sent = events_sent(&host, socket);
        let first = sent[..3].iter().map(|line| serde_json::from_str(line).unwrap());
        assert_eq!(first.collect::<Vec<Value>>(), claims);
        assert_eq!(sent.len(), 3 + 2 * 1000 + host.all("x.tapline.feed.lost").len());
        host.confirm_delivery();
    }
}

#[test]
fn after_a_crash_a_long_log_does_not_push_out_the_later_events_of_another() {
    let mut host = Host::attached(linked(gated()));
    for _ in 0..1000 {
        host.bus([bus::busy(), bus::idle()[1].clone()]);
    }
    host.wait_seconds(1);
    host.bus([bus::of("ses_2", bus::deleted()), bus::deleted()]);
    host.restart();
    let socket = host.greet();
    assert_eq!(
        events_sent(&host, socket).iter().filter(|line| line.contains("session.ended")).count(),
        2
    );
}

#[test]
fn past_the_outbox_limit_what_matters_comes_from_the_journal() {
    let mut host = flooded(gated());
    assert_eq!(host.notices("outbox limit of 8388608 bytes"), 1);
    let socket = host.greet();
    let unconfirmed: usize = events_sent(&host, socket).iter().map(|line| line.len()).sum();
    assert!(unconfirmed < 2 * 1024 * 1024);
    host.confirm_delivery();

    let sent = BTreeSet::from_iter(events_sent(&host, socket));
    let missing =
        |least| journalled(&host, least).into_iter().filter(|line| !sent.contains(line)).count();
    assert_eq!(missing(Severity::Notice), 0);
    assert!((1..=host.machine.health().dropped).contains(&(missing(Severity::Debug) as u64)));
}

#[test]
fn what_came_from_the_journal_goes_again_to_a_relay_that_restarts_meanwhile() {
    let mut host = flooded(gated());
    host.greet();
    for ping in 1..=2 {
        host.wait_seconds(1);
        host.relay_says(&json!({ "type": "pong", "t": ping }));
    }
    host.drop_socket();
    let socket = host.greet();
    host.confirm_delivery();
    let sent = BTreeSet::from_iter(events_sent(&host, socket));
    let lines = journalled(&host, Severity::Notice);
    assert_eq!(lines.iter().filter(|line| !sent.contains(*line)).count(), 0);
}

#[test]
fn without_a_journal_every_event_is_sent_or_counted() {
    let mut config = gated();
    config.journal = false;
    let mut host = flooded(config);
    host.bus(bus::idle());
    let socket = host.greet();
    host.confirm_delivery();
    let dropped = host.machine.health().dropped as usize;
    assert!(dropped > 0);
    assert_eq!(events_sent(&host, socket).len() + dropped, host.events.len());
}

#[test]
fn a_companion_posts_its_events_and_claims_nothing() {
    let mut host = Host::attached(linked(bridge(Mode::Companion)));
    host.bus([bus::created(), bus::busy()]);
    let socket = host.greet();
    let refused = host.answer("/events", 503, json!({}));
    host.wait_seconds(1);
    let taken = host.answer("/events", 202, json!({}));
    host.wait_seconds(5);

    assert_eq!((taken.peer, taken.method, &taken.body), (Peer::Relay, "POST", &refused.body));
    assert_eq!(taken.body.lines().collect::<Vec<_>>(), journalled(&host, Severity::Debug));
    assert!(host.open.is_empty() && events_sent(&host, socket).is_empty());
}

#[test]
fn a_stop_waits_a_little_for_the_last_events_to_arrive() {
    for answers in [true, false] {
        let mut host = Host::running(linked(gated()));
        let socket = host.greet();
        host.input(Input::Stop);
        assert!(!host.effects.contains(&Effect::Stopped));
        match answers {
            true => host.relay_says(&json!({ "type": "pong", "t": 1 })),
            false => host.wait_seconds(2),
        }
        assert_eq!(host.last_sent(socket).unwrap()["type"], "closing");
        assert_eq!(host.effects.last(), Some(&Effect::Stopped));
    }
}

#[test]
fn an_end_that_a_slow_clock_dated_is_sent_again_with_its_request() {
    let mut host = Host::asking(linked(gated()));
    let two_days_ago = (host.unix_millis() - 2 * 24 * 3_600_000).unsigned_abs();
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_millis(two_days_ago);
    host.input(tapline_core::Input::WallClock(time));
    host.bus([bus::replied("per_1", "once")]);
    host.restart();
    let socket = host.greet();
    let sent = events_sent(&host, socket).concat();
    assert!(sent.contains("attention.requested") && sent.contains("attention.resolved"));
}

#[test]
fn every_open_request_reaches_a_new_relay_however_large_they_are() {
    let mut config = linked(gated());
    config.attention_capture = tapline_core::aep::Capture::Full;
    let mut host = Host::running(config);
    host.bus(
        (0..150).map(|number| bus::ask_to_run(&format!("per_{number}"), &"x ".repeat(50_000))),
    );
    host.restart();
    let socket = host.greet();
    host.confirm_delivery();
    let is_request = |line: &&&str| line.contains(r#""type":"attention.requested""#);
    assert_eq!(host.sent_text(socket).iter().filter(is_request).count(), 150);
}
