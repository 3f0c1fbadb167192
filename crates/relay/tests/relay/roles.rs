//! Every kind of token against every route and frame.

use serde_json::{Value, json};
use tapline_journal::Role;

use crate::devices::{Hub, Member};
use crate::support::{NDJSON, VERSION, cancel, event, is_fleet};

const COMMANDS: [&str; 5] = [
    "control.attention.respond",
    "control.cancel",
    "x.tapline.control.set_away",
    "x.tapline.control.send_input",
    "control.pause",
];

/// For the owner, a viewer, an approver, an operator, an agent, a revoked operator, and no token.
/// Then for operators: a machine, the owner's browser, one of the session's project, one of another
/// project, one of the session's host, and one that has lapsed.
const TABLE: &[(&str, &str)] = &[
    ("GET /", "yyyyyyy yyyyyy"),
    ("GET /healthz", "yyyyyyy yyyyyy"),
    ("GET /readyz", "yyyyyyy yyyyyy"),
    ("GET /metrics", "yyyy--- yy----"),
    ("GET /devices", "y------ -y----"),
    ("POST /devices", "y------ ------"),
    ("DELETE /devices/spare", "y------ -y----"),
    ("POST /codes", "y------ ------"),
    ("GET /rules", "y---y-- y-----"),
    ("GET /me", "yyyyy-- yyyyy-"),
    ("GET /events", "yyyyy-- yyyyy-"),
    ("GET /.well-known/aep", "yyyyy-- yyyyy-"),
    ("GET /stream?live=0", "yyyy--- yyyyy-"),
    ("GET /history/sessions", "yyyy--- yyyyy-"),
    ("GET /history/events?session=s", "yyyy--- yyyyy-"),
    ("GET /history/search?text=a", "yyyy--- yyyyy-"),
    ("GET /query/diff?session=theirs", "yyyy--- yyy-y-"),
    ("GET /push", "yyyy--- yyyyy-"),
    ("PUT /push", "yyyy--- yyyyy-"),
    ("DELETE /push", "yyyy--- yyyyy-"),
    ("POST /events", "y---y-- y-----"),
    ("POST /pair", "------- ------"),
    ("hello consumer", "yyyyy-- yyyyy-"),
    ("hello both", "yyyyy-- yyyyy-"),
    ("hello emitter", "y---y-- y-----"),
    ("frame ping", "yyyyy-- yyyyy-"),
    ("frame subscribe", "yyyy--- yyyyy-"),
    ("frame unsubscribe", "yyyyy-- yyyyy-"),
    ("frame roster", "yyyy--- yyyyy-"),
    ("event own", "y---y-- y-----"),
    ("event under-another-source", "------- ------"),
    ("event in-another-session", "------- ------"),
    ("command control.attention.respond", "y-yy--- yyy-y-"),
    ("command control.cancel", "y-yy--- yyy-y-"),
    ("command x.tapline.control.set_away", "y-yy--- yy----"),
    ("command x.tapline.control.send_input", "y--y--- yyy-y-"),
    ("command control.pause", "y--y--- yyy-y-"),
    ("forged source", "------- ------"),
    ("forged agent", "y------ ------"),
];

#[test]
fn each_route_has_a_row() {
    let routes = include_str!("../../src/web/mod.rs").split(".route(\"").skip(1);
    let starts = Vec::from_iter(routes.filter_map(|rest| rest.split(['"', '{']).next()));
    assert!(starts.contains(&"/stream"), "{starts:?}");
    // Its rows are the hellos and frames.
    for start in starts.into_iter().filter(|start| *start != "/socket") {
        assert!(TABLE.iter().any(|(action, _)| action.contains(&format!(" {start}"))), "{start}");
    }
}

#[test]
fn each_token_may_do_what_its_role_says_and_no_more() {
    let hub = Hub::start();
    let target = hub.add("target", Role::Agent);
    let mut emitter = hub.connect(&target, "emitter", &COMMANDS).unwrap();
    emitter.send(target.own(crate::narrow::in_project("theirs", "shop")));
    emitter.settle();

    let mut members = vec![Member::owner()];
    members.extend(Role::ALL.map(|role| hub.add(role.as_str(), role)));
    members.push(hub.add("gone", Role::Operator));
    hub.revoke("gone");
    members.push(Member { token: None, ..Member::owner() });
    let grants = [
        ("laptop", json!({ "reports": true })),
        ("browser", json!({ "manages": true })),
        ("shop", json!({ "projects": ["Shop"] })),
        ("bank", json!({ "projects": ["bank"] })),
        ("neighbour", json!({ "hosts": ["target"] })),
        ("late", json!({ "expires": "2020-01-01T00:00:00Z" })),
    ];
    members.extend(grants.map(|(name, mut terms)| {
        terms["role"] = "operator".into();
        hub.add_on(name, terms)
    }));

    for &(action, expected) in TABLE {
        let allowed = members.iter().map(|member| {
            let is_allowed = attempt(&hub, member, &target, action);
            if is_allowed && (action.starts_with("command") || action.starts_with("forged")) {
                assert_eq!(emitter.next()["session"], "theirs");
            }
            // Nothing that was refused has reached it.
            emitter.settle();
            if is_allowed { 'y' } else { '-' }
        });
        assert_eq!(allowed.collect::<String>(), expected.replace(' ', ""), "{action}");
    }
}

fn attempt(hub: &Hub, member: &Member, other: &Member, action: &str) -> bool {
    let (verb, what) = action.split_once(' ').unwrap();
    let own_event = member.own(event(&member.name, 0));
    let with = |mut message: Value, name: &str, value: &str| {
        message[name] = value.into();
        message
    };
    let command = member.own(cancel("theirs"));
    let message = match (verb, what) {
        ("GET" | "POST" | "PUT" | "DELETE", _) => {
            let body = match (verb, what) {
                ("GET", _) => String::new(),
                (_, "/push") => json!({ "endpoint": "https://push.test/" }).to_string(),
                (_, "/devices") => json!({ "name": "spare", "role": "viewer" }).to_string(),
                (_, "/pair") => {
                    json!({ "code": member.token.as_deref().unwrap_or("") }).to_string()
                }
                _ => own_event.to_string(),
            };
            let credential = member.credential();
            let headers = [VERSION, NDJSON, ("authorization", &credential)];
            let response = hub.relay.request(verb, what, &headers, &body);
            let status = response.status().as_u16();
            if status == 404 && what.starts_with("/query") {
                // A token that reaches the session is told that its machine answers no query.
                return crate::support::text(response).contains("unsupported");
            }
            // The token was good enough to be told that there is no such device, or no search.
            if status == 404 {
                return verb == "DELETE" || (is_fleet() && what.contains("search"));
            }
            assert!(matches!(status, 200 | 202 | 401 | 403 | 429), "{action}: {status}");
            return status < 300;
        }
        ("hello", role) => return hub.connect(member, role, &[]).is_some(),
        ("frame", kind) => json!({ "type": kind, "id": "1" }),
        ("event", "own") => own_event,
        ("event", "under-another-source") => with(own_event, "source", &other.source),
        ("event", _) => with(own_event, "session", "theirs"),
        ("command", kind) => with(command, "type", kind),
        ("forged", "source") => with(command, "source", &other.source),
        _ => with(command, "agent", "target"),
    };
    let Some(mut socket) = hub.connect(member, "both", &[]) else { return false };
    socket.send(message);
    let reply = socket.ask(json!({ "type": "ping" }));
    assert!(
        reply["type"] != "error"
            || reply["code"] == "unauthorized"
            || (member.name == "bank" && reply["code"] == "no-route"),
        "{action}: {reply}"
    );
    reply["type"] != "error"
}
