//! A session that a plugin reports is answered through that plugin, and ends with its process.

use serde_json::{Value, json};
use tapline_core::{Id, Input};

use crate::sim::commands::{cancel, choose, respond, with};
use crate::sim::{DIRECTORY, Host, SESSION, bus, daemon};

fn running() -> (Host, Id) {
    let mut host = Host::new(daemon());
    let plugin = host.plug(1);
    host.forward(plugin, [bus::prompt("msg_1"), bus::busy()]);
    host.expect(["run.started"]);
    (host, plugin)
}

fn asking(line: Value) -> (Host, Id) {
    let (mut host, plugin) = running();
    host.tell(plugin, line);
    host.expect(["attention.requested"]);
    (host, plugin)
}

#[test]
fn an_ask_is_answered_by_an_order_and_settled_by_the_broadcast() {
    let (mut host, plugin) = asking(bus::forwarded(bus::ask("per_1")));
    host.wait_seconds(3600);
    host.command(&choose("c1", &host.request(), "once"));
    host.forward(plugin, [bus::replied("per_1", "once")]);
    host.expect([]);
    let order = host.obey(plugin);
    let expected = json!({
        "kind": "permission", "request": "per_1", "decision": "once",
        "id": order["id"], "session": SESSION, "directory": DIRECTORY,
    });
    assert_eq!(order, expected);
    host.expect(["control.accepted", "attention.answered", "attention.resolved answered"]);
}

#[test]
fn a_held_hook_is_settled_on_the_plugins_word() {
    let (mut host, plugin) = asking(bus::held_hook("per_1"));
    host.command(&choose("c1", &host.request(), "always"));
    host.expect(["control.rejected invalid unknown-option"]);
    host.command(&choose("c2", &host.request(), "allow"));
    let order = host.obey(plugin);
    assert_eq!([&order["kind"], &order["decision"]], ["settle", "allow"]);
    host.expect(["control.accepted", "attention.answered", "attention.resolved answered"]);
}

#[test]
fn a_held_hook_that_nobody_answers_goes_on_to_the_agents_own_prompt() {
    let (mut host, plugin) = asking(bus::held_hook("per_1"));
    host.wait_seconds(54);
    host.expect([]);
    host.wait_seconds(1);
    let told = ["holding", "unhold"].map(|kind| json!({ "kind": kind, "request": "per_1" }));
    assert_eq!(host.sent(plugin), told);
    host.forward(plugin, [bus::event("permission.updated", json!({ "id": "per_1" }))]);
    host.command(&choose("c1", &host.request(), "allow"));
    host.expect(["attention.timeout", "control.rejected refused stale-request"]);
}

#[test]
fn typed_text_grants_only_when_it_names_an_option() {
    for (typed, decision, message) in [
        (" allow ONCE ", "once", Value::Null),
        ("always", "always", Value::Null),
        ("yes, but not once", "reject", json!("yes, but not once")),
    ] {
        let (mut host, plugin) = asking(bus::forwarded(bus::ask("per_1")));
        host.command(&respond("c1", &host.request(), json!({ "text": typed })));
        let order = host.obey(plugin);
        assert_eq!((&order["decision"], &order["message"]), (&json!(decision), &message));
    }
}

#[test]
fn an_answer_must_fit_its_form() {
    let fields = json!([
        { "key": "count", "type": "integer", "minimum": 1, "maximum": 5, "required": true },
        { "key": "colour", "type": "string", "options": [{ "label": "Red", "value": "r" }] },
        { "key": "sure", "type": "boolean" },
    ]);
    let form = json!({ "form": { "id": "frm_1", "sessionID": SESSION, "fields": fields } });
    let (mut host, plugin) = asking(bus::forwarded(bus::event_v2("form.created", form)));
    for values in [
        Value::Null,
        json!({}),
        json!({ "1": 6 }),
        json!({ "1": 1.5 }),
        json!({ "1": "2" }),
        json!({ "1": 2, "2": "Red" }),
        json!({ "1": 2, "3": "yes" }),
        json!({ "1": 2, "4": true }),
    ] {
        host.command(&respond(&values.to_string(), &host.request(), json!({ "values": values })));
        host.expect(["control.rejected invalid answer-shape"]);
    }
    assert!(host.sent(plugin).is_empty());
    host.command(&respond("c1", &host.request(), json!({ "values": { "1": 2, "2": "1" } })));
    assert_eq!(host.obey(plugin)["answers"], json!({ "count": 2, "colour": "r" }));
}

#[test]
fn a_call_reported_by_the_hooks_and_the_bus_counts_once() {
    let (mut host, plugin) = running();
    let input = json!({ "tool": "bash", "sessionID": SESSION, "callID": "call_1" });
    let hook = |kind| json!({ "kind": kind, "directory": DIRECTORY, "input": input });
    host.forward(plugin, [bus::tool("call_1", "pending")]);
    host.tell(plugin, hook("tool.before"));
    host.forward(plugin, [bus::tool("call_1", "running")]);
    host.tell(plugin, hook("tool.after"));
    host.forward(plugin, [bus::tool("call_1", "completed")]);
    host.expect(["tool.requested", "tool.completed"]);
}

#[test]
fn with_two_agents_in_one_directory_each_gets_its_own_orders_and_dies_alone() {
    let (mut host, first) = asking(bus::forwarded(bus::ask("per_1")));
    let second = host.plug(2);
    host.forward(second, [bus::of("ses_2", bus::busy())]);
    host.input(Input::Done { id: first, result: Ok(()) });
    host.expect(["run.started", "attention.resolved dismissed", "run.cancelled shutdown"]);
    assert_eq!(host.last("run.cancelled")["session"], SESSION);

    host.command(&with(cancel("c1"), "session", "ses_2"));
    assert_eq!(host.obey(second)["kind"], "cancel");
    host.expect(["control.accepted"]);
    assert!(host.sent(first).is_empty());
}

#[test]
fn a_command_in_flight_when_the_agent_dies_is_decided_first_and_gets_no_credit() {
    let (mut host, plugin) = running();
    host.command(&cancel("c1"));
    host.input(Input::Done { id: plugin, result: Ok(()) });
    host.wait_seconds(120);
    host.expect(["control.accepted", "run.cancelled shutdown"]);
    assert_eq!(host.last("run.cancelled")["data"]["inferred"], true);
    assert_eq!(host.fates(), ["c1 unknown"]);
}

#[test]
fn a_directory_that_the_plugin_does_not_serve_is_not_reported() {
    let (mut host, plugin) = running();
    host.tell(plugin, json!({ "kind": "release", "directory": DIRECTORY }));
    host.forward(plugin, [bus::busy()]);
    host.tell(plugin, json!({ "kind": "from a newer plugin" }));
    host.expect(["run.cancelled shutdown"]);
    assert_eq!(host.machine.health().malformed, 0);
}

#[test]
fn after_a_restart_a_request_that_the_plugin_repeats_is_answerable_under_its_old_id() {
    let (mut host, _) = asking(bus::forwarded(bus::ask("per_1")));
    host.restart();
    host.command(&choose("c1", &host.request(), "once"));
    host.expect(["control.rejected busy agent-unreachable"]);
    let plugin = host.plug(1);
    host.forward(plugin, [bus::ask("per_1")]);
    host.wait_seconds(3600);
    host.command(&choose("c2", &host.request(), "once"));
    assert_eq!(host.obey(plugin)["request"], "per_1");
    host.expect(["control.accepted"]);
}

#[test]
fn after_a_restart_what_no_plugin_speaks_for_is_closed() {
    let (mut host, _) = asking(bus::forwarded(bus::ask("per_1")));
    host.restart();
    host.wait_seconds(14);
    host.expect([]);
    host.wait_seconds(1);
    host.expect(["attention.resolved dismissed", "run.cancelled shutdown"]);
}
