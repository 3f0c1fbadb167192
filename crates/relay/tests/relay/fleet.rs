//! What only a fleet has to get right.

use serde_json::{Value, json};
use tapline_core::aep::MAX_EVENT_BYTES;
use tapline_journal::SharedStore;
use tapline_relay::{Error, Nats, Relay};

use crate::nats::Server;
use crate::support::*;

fn pair_of_relays(settings: &str) -> (Running, Running, Server) {
    let server = Server::start(settings);
    (server.relay(loopback()), server.relay(loopback()), server)
}

fn of_kind(kind: &str, mut event: Value) -> Value {
    event["type"] = kind.into();
    event
}

fn of_size(bytes: usize, seq: u64) -> String {
    let mut event = event("s", seq);
    event["data"] = json!({ "padding": "" });
    event["data"]["padding"] = "x".repeat(bytes - event.to_string().len()).into();
    event.to_string()
}

fn history(relay: &Running, session: &str) -> Vec<Value> {
    let page =
        relay.call("GET", &format!("/history/events?session={}", encoded(session)), Value::Null);
    page["events"].as_array().unwrap().clone()
}

fn roster(socket: &mut Socket) -> Value {
    socket.ask(json!({ "type": "roster", "id": "r" }))["entries"].take()
}

#[test]
#[ignore = "needs nats-server"]
fn a_name_that_no_subject_could_hold_is_claimed_commanded_and_found_again() {
    let (first, second, _server) = pair_of_relays("");
    let mut emitter = first.join("emitter", &["control.cancel"]);
    let mut sender = second.join("consumer", &[]);
    for name in ["a.b", "*", ">", "a b\r\nPUB x 0\r\n", &"é".repeat(512)] {
        let mut event = event(name, 0);
        event["id"] = "one\r\nNats-Rollup: all".into();
        emitter.send(&event);
        emitter.settle();
        sender.send(cancel(name));
        assert_eq!(emitter.next(), cancel(name));
        sender.settle();
        assert_eq!(history(&second, name), [event, cancel(name)]);
    }
}

#[test]
#[ignore = "needs nats-server"]
fn the_largest_event_fits_and_a_copy_that_the_stream_did_not_know_shows_once() {
    let (first, second, _server) = pair_of_relays("");
    let sent = [of_size(MAX_EVENT_BYTES, 0), of_size(MAX_EVENT_BYTES - 128, 1)];
    assert_eq!(
        first.post(&[&sent[0], &sent[0], &sent[1]].map(String::as_str).join("\n")).status(),
        202
    );
    assert!(second.held() == sent);
    assert_eq!(history(&second, "s").len(), 2);
}

#[test]
#[ignore = "needs nats-server"]
fn an_event_past_a_lowered_max_payload_is_refused_by_name_and_the_rest_go_on() {
    let (first, second, _server) = pair_of_relays("max_payload: 65536");
    let (fits, too_large) = (of_size(65_536, 0), of_size(65_537, 1));
    let refusal = first.post(&format!("{}\n{too_large}", event("other", 0)));
    assert_eq!(refusal.status(), 413);
    assert!(text(refusal).contains("65536 bytes, the max_payload"));
    let mut emitter = first.join("emitter", &[]);
    let error = emitter.ask(too_large);
    assert_eq!([&error["code"], &error["cause"]], ["too-large", "e1"]);
    emitter.send(&fits);
    emitter.settle();
    assert!(second.held() == [fits]);
}

#[test]
#[ignore = "needs nats-server"]
fn a_resend_is_stored_once_even_past_the_duplicate_window_but_an_ack_is_repeated() {
    let (first, second, server) = pair_of_relays("");
    let mut config = server.ask("$JS.API.STREAM.INFO.tapline-events", json!({}))["config"].take();
    config["duplicate_window"] = 100_000_000.into();
    assert!(server.ask("$JS.API.STREAM.UPDATE.tapline-events", config)["error"].is_null());
    let mut watcher = second.watch();
    let mut ack = of_kind("control.accepted", event("s", 1));
    ack["cause"] = "c1".into();
    first.post(&lines([event("s", 0), event("s", 0), ack.clone()]));
    assert_eq!([watcher.next(), watcher.next()], [event("s", 0), ack.clone()]);
    std::thread::sleep(std::time::Duration::from_millis(300));
    second.post(&lines([event("s", 0), ack.clone()]));
    assert_eq!(watcher.next(), ack);
    assert_eq!(second.metric("stream_sequence"), 3);
    assert_eq!(history(&first, "s"), [event("s", 0), ack]);
}

#[test]
#[ignore = "needs nats-server"]
fn the_roster_and_its_refusals_are_the_same_at_every_relay() {
    let (first, second, _server) = pair_of_relays("");
    let _emitter = first.claimant();
    let mut sender = second.join("consumer", &[]);
    let entry =
        json!({ "agent": "a", "session": "s", "control": { "accepts": ["control.cancel"] } });
    assert_eq!(roster(&mut sender), json!([entry]));
    assert_eq!(sender.ask(of_kind("control.pause", cancel("s")))["code"], "unsupported");

    let mut rival = second.claimant();
    assert_eq!(first.join("consumer", &[]).ask(cancel("s"))["code"], "ambiguous");
    drop(first);
    eventually(|| (roster(&mut sender) == json!([entry])).then_some(()));
    sender.send(cancel("s"));
    assert_eq!(rival.next(), cancel("s"));
}

#[test]
#[ignore = "needs nats-server"]
fn a_new_relay_has_the_open_requests_that_the_stream_no_longer_has() {
    let (first, _second, server) = pair_of_relays("");
    let request = |seq| of_kind("attention.requested", event("s", seq));
    let open_keys = |count: usize| {
        let filter = json!({ "subjects_filter": "$KV.tapline-requests.open.*" });
        let info = server.ask("$JS.API.STREAM.INFO.KV_tapline-requests", filter);
        (info["state"]["subjects"].as_object()?.len() == count).then_some(())
    };
    first.post(&lines([request(0), request(1)]));
    eventually(|| open_keys(2));
    let mut resolved = of_kind("attention.resolved", event("s", 2));
    resolved["subject"] = "e0".into();
    first.post(&lines([resolved]));
    eventually(|| open_keys(1));

    assert_eq!(server.ask("$JS.API.STREAM.PURGE.tapline-events", json!({}))["purged"], 3);
    first.post(&lines([event("s", 3)]));
    let held = server.relay(loopback()).held();
    assert_eq!(held, [request(1).to_string(), event("s", 3).to_string()]);
}

#[test]
#[ignore = "needs nats-server"]
fn a_stream_that_was_deleted_is_made_again_and_its_emitters_are_made_to_resend() {
    let (first, second, server) = pair_of_relays("");
    let mut emitter = first.join("emitter", &[]);
    (0..3).for_each(|seq| emitter.send(event("s", seq)));
    emitter.settle();
    assert_eq!(server.ask("$JS.API.STREAM.DELETE.tapline-events", json!({}))["success"], true);
    assert_eq!(emitter.next()["reason"], "store-unavailable");
    eventually(|| (first.post(&lines([event("s", 0)])).status() == 202).then_some(()));
    eventually(|| (second.held() == [event("s", 0).to_string()]).then_some(()));
}

#[test]
#[ignore = "needs nats-server"]
fn of_two_relays_that_race_one_takes_a_code_and_one_gives_a_session_away() {
    let (first, second, server) = pair_of_relays("");
    let at_both = |act: &(dyn Fn(&Running, usize) -> Response + Sync)| {
        let mut replies = std::thread::scope(|scope| {
            let racers = [(&first, 0), (&second, 1)];
            racers
                .map(|(relay, it)| scope.spawn(move || act(relay, it)))
                .map(|it| it.join().unwrap())
        });
        replies.sort_by_key(Response::status);
        replies
    };
    let paired = [(); 2].map(|()| {
        let code = first.call("POST", "/codes", json!({}))["code"].take();
        let request = json!({ "code": code, "name": "ci.1", "machine": true }).to_string();
        let [won, lost] = at_both(&|relay, _| relay.request("POST", "/pair", &[], &request));
        assert_eq!([won.status(), lost.status()], [200, 401]);
        let device: Value = serde_json::from_str(&text(won)).unwrap();
        assert!(
            [&code, &device["token"]].iter().all(|it| !server.has_stored(it.as_str().unwrap()))
        );
        device
    });
    assert_eq!([&paired[0]["name"], &paired[1]["name"]], ["ci.1", "ci.1-2"]);
    assert!(server.has_stored("ci.1-2"));

    for session in 0..10 {
        let replies = at_both(&|relay, racer| {
            let mut event = event(&session.to_string(), 0);
            event["source"] = paired[racer]["source"].clone();
            let token = format!("Bearer {}", paired[racer]["token"].as_str().unwrap());
            relay.request(
                "POST",
                "/events",
                &[("authorization", &token), VERSION, NDJSON],
                &event.to_string(),
            )
        });
        assert_eq!(replies.map(|reply| reply.status()), [202, 403]);
    }
}

#[test]
#[ignore = "needs nats-server"]
fn sessions_are_listed_latest_first_a_page_at_a_time() {
    let (first, second, _server) = pair_of_relays("");
    let started = |session: u64| of_kind("run.started", event(&session.to_string(), 0));
    first.post(&lines((0..12).map(started).chain([of_kind("run.finished", event("3", 1))])));
    let page = |query: &str| second.call("GET", &format!("/history/sessions?{query}"), Value::Null);
    eventually(|| (page("limit=1")["sessions"][0]["events"][1]["seq"] == 1).then_some(()));
    let (mut names, mut before) = (Vec::new(), Some(String::new()));
    while let Some(cursor) = before {
        let page = page(&format!("limit=5&before={cursor}"));
        names.extend(page["sessions"].as_array().unwrap().iter().map(|row| row["session"].clone()));
        before = page["next"].as_str().map(str::to_owned);
    }
    assert_eq!(names, [3, 11, 10, 9, 8, 7, 6, 5, 4, 2, 1, 0].map(|name| json!(name.to_string())));
    assert_eq!(page("since=2026-07-03T10:00:01Z")["sessions"], json!([]));
}

#[test]
#[ignore = "needs nats-server"]
fn one_relay_leads_and_leaves_its_values_to_the_next() {
    let (first, second, _server) = pair_of_relays("");
    let [leader, other] = [&first, &second].map(|relay| relay.fleet.clone().unwrap());
    assert!(leader.is_on_duty() && !other.is_on_duty());
    leader.create("push.key", b"first").unwrap();
    other.create("push.key", b"second").unwrap();
    leader.write("push/a.json", Some(b"{}")).unwrap();
    other.write("push/a.json", None).unwrap();
    assert!(other.write("a.>", Some(b"")).is_err());
    drop(first);
    eventually(|| other.is_on_duty().then_some(()));
    assert!(!leader.is_on_duty());
    assert_eq!(
        (other.names(""), other.read("push.key").unwrap()),
        (vec!["push.key".into()], Some(b"first".into()))
    );
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_relay_that_cannot_have_its_store_says_why() {
    let server = Server::start("");
    let mut replicated = Nats::new(&server.url);
    replicated.replicas = 3;
    let configs = [
        (loopback().with_token(TOKEN).with_nats(replicated), "non-clustered"),
        (loopback().with_nats(Nats::new(&server.url)), "needs a token"),
    ];
    for (config, cause) in configs {
        let error = Relay::bind(config).await.unwrap_err();
        assert!(matches!(&error, Error::Store(words) if words.contains(cause)), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_relay_waits_for_a_server_that_starts_after_it() {
    // It holds the port, and refuses connections.
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = reserved.local_addr().unwrap();
    let nats = Nats::new(format!("nats://{address}"));
    let mut binding = std::pin::pin!(Relay::bind(loopback().with_token(TOKEN).with_nats(nats)));
    assert!(tokio::time::timeout(std::time::Duration::from_secs(1), &mut binding).await.is_err());

    drop(reserved);
    let _server = Server::at_port(&address.port().to_string(), "");
    assert!(binding.await.unwrap().fleet().is_some());
}
