//! What a narrow token sees, and what the hub says of machines that sleep or are revoked.

use serde_json::{Value, json};
use tapline_journal::{Journal, Role};

use crate::devices::{Hub, Member};
use crate::support::{Socket, event, eventually, is_fleet, text};

/// A session's first event, which names its project.
pub(crate) fn in_project(session: &str, project: &str) -> Value {
    typed(session, 0, "x.tapline.session.updated", json!({ "project": project }))
}

fn typed(session: &str, seq: u64, kind: &str, data: Value) -> Value {
    let mut event = event(session, seq);
    event["id"] = format!("{session}-{seq}").into();
    (event["type"], event["data"], event["capture"]) = (kind.into(), data, "redacted".into());
    event
}

fn asking(hub: &Hub, machine: &Member, session: &str, project: Option<&str>) -> Socket {
    let mut emitter = hub.connect(machine, "emitter", &[]).unwrap();
    project.into_iter().for_each(|project| emitter.send(machine.own(in_project(session, project))));
    emitter.send(machine.own(typed(
        session,
        1,
        "message.user.submitted",
        json!({ "text": "needle" }),
    )));
    emitter.send(machine.own(typed(session, 2, "attention.requested", json!({}))));
    emitter.settle();
    hub.history(session, &format!("{session}-2"));
    emitter
}

fn read(hub: &Hub, member: &Member, path: &str) -> String {
    text(hub.relay.get(path, &[("authorization", &member.credential())]))
}

/// All that a socket is sent until the relay has answered a ping.
fn drain(socket: &mut Socket) -> String {
    socket.send(json!({ "type": "ping" }));
    let messages = std::iter::repeat_with(|| socket.next());
    messages.take_while(|message| message["type"] != "pong").map(|it| it.to_string()).collect()
}

#[test]
fn a_narrow_token_finds_no_trace_of_another_project_or_machine_by_any_route() {
    let hub = Hub::start();
    let [near, far] = ["near", "faraway"].map(|name| hub.add(name, Role::Agent));
    let by_project = hub.add_on("sam", json!({ "role": "viewer", "projects": ["shop"] }));
    let by_both = hub.add_on(
        "kim",
        json!({ "role": "viewer", "projects": ["shop", "vault"], "hosts": ["near"] }),
    );
    let mut live = [&by_project, &by_both].map(|member| {
        let mut socket = hub.connect(member, "consumer", &[]).unwrap();
        socket.ask(json!({ "type": "subscribe", "id": "live" }));
        socket
    });
    let _emitters = [
        asking(&hub, &near, "ours", Some("shop")),
        asking(&hub, &far, "hidden", Some("vault")),
        asking(&hub, &near, "nameless", None),
    ];
    // Only its folder tells this one's project.
    let said = typed("nameless-here", 0, "message.user.submitted", json!({ "text": "needle" }));
    let mut journal = Journal::open(&hub.home, "opencode").unwrap();
    journal.append("nameless-here", &said.to_string()).unwrap();
    journal.locate("nameless-here", "/work/shop").unwrap();
    eventually(|| {
        read(&hub, &Member::owner(), "/history/sessions").contains("\"nameless\"").then_some(())
    });

    for (member, socket) in [&by_project, &by_both].into_iter().zip(&mut live) {
        let positions = ["ours", "hidden", "nameless"].map(|it| json!({ "session": it, "seq": 0 }));
        let mut seen = vec![drain(socket), socket.ask(json!({ "type": "roster" })).to_string()];
        for from in [json!("all"), json!("open"), json!("waiting"), json!(positions)] {
            socket.send(json!({ "type": "subscribe", "id": "again", "from": from }));
            seen.push(drain(socket));
        }
        let paths = [
            "/stream?from=all&live=0",
            "/history/sessions?limit=1",
            "/history/events?session=ours",
        ];
        let search = (!is_fleet()).then_some("/history/search?text=needle");
        seen.extend(paths.into_iter().chain(search).map(|path| read(&hub, member, path)));
        for seen in seen {
            assert!(seen.contains("ours"), "{seen}");
            assert!(
                !["hidden", "vault", "faraway", "nameless"].iter().any(|it| seen.contains(it)),
                "{seen}"
            );
        }
        for session in ["hidden", "nameless", "absent"] {
            let page = read(&hub, member, &format!("/history/events?session={session}"));
            assert_eq!(page, r#"{"events":[],"next":null}"#);
        }
    }
}

#[test]
fn a_session_comes_into_view_whole_once_its_project_is_known_and_a_token_lapses() {
    let hub = Hub::start();
    let machine = hub.add("box", Role::Agent);
    let mut emitter = asking(&hub, &machine, "s", None);
    let expires = jiff::Timestamp::now() + std::time::Duration::from_secs(4);
    let sam =
        hub.add_on("sam", json!({ "role": "viewer", "projects": ["shop"], "expires": expires }));
    let mut socket = hub.connect(&sam, "consumer", &[]).unwrap();
    socket.send(json!({ "type": "subscribe", "id": "live", "from": "all" }));
    assert!(!drain(&mut socket).contains("needle"));
    emitter.send(machine.own(typed(
        "s",
        3,
        "x.tapline.attention.detail",
        json!({ "project": "shop" }),
    )));

    let messages = std::iter::repeat_with(|| socket.next());
    let seen: Vec<_> = messages.take_while(|message| message["reason"] != "revoked").collect();
    assert!(seen.iter().any(|message| message["data"]["text"] == "needle"), "{seen:?}");
    assert!(hub.connect(&sam, "consumer", &[]).is_none());
}

#[test]
fn a_sleeping_machines_request_outlives_a_restart_of_the_hub_but_not_its_token() {
    let mut hub = Hub::start();
    let machine = hub.add("box", Role::Agent);
    drop(asking(&hub, &machine, "s", Some("shop")));
    hub.relay = Hub::serve(&hub.home, Some(&hub.relay));
    let is_offered = || read(&hub, &Member::owner(), "/stream?from=waiting&live=0").contains("s-2");
    assert!(is_offered());
    hub.revoke("box");
    eventually(|| (!is_offered()).then_some(()));
}

#[test]
fn only_a_machine_that_may_answer_also_reports_and_no_device_is_named_policy() {
    let hub = Hub::start();
    let reports = |role, is_machine| {
        let request = json!({ "code": hub.offer(None, Some(role)), "machine": is_machine });
        hub.pair(request).1["reports"] == true
    };
    let cases = [
        (Role::Operator, true),
        (Role::Approver, true),
        (Role::Viewer, true),
        (Role::Operator, false),
    ];
    assert_eq!(
        cases.map(|(role, is_machine)| reports(role, is_machine)),
        [true, true, false, false]
    );
    let refused =
        hub.relay.call("POST", "/devices", json!({ "name": "Policy", "role": "approver" }));
    assert_eq!(refused["error"], "not-paired");
}
