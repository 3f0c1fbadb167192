//! Where a plugin and the stream both report a session, it has one owner and each event once.

use serde_json::{Value, json};
use tapline_core::{Input, Mode};

use crate::reconcile::{STATUS, list_asks, list_busy};
use crate::sim::commands::{cancel, choose};
use crate::sim::{DIRECTORY, Host, SESSION, bridge, bus, text};

const TURN: [&str; 6] = [
    "run.started",
    "tool.requested",
    "attention.requested",
    "attention.resolved answered",
    "tool.completed",
    "run.finished",
];

fn both() -> Host {
    let mut config = bridge(Mode::Primary);
    config.plugins = true;
    Host::attached(config)
}

fn turn(number: u8) -> Vec<Value> {
    let [prompt, call, ask] = ["msg", "call", "per"].map(|kind| format!("{kind}_{number}"));
    let mut events = vec![bus::prompt(&prompt), bus::busy(), bus::tool(&call, "running")];
    events.extend([bus::ask(&ask), bus::replied(&ask, "once"), bus::tool(&call, "completed")]);
    events.extend(bus::idle());
    events
}

#[test]
fn each_core_event_comes_once_whichever_is_ahead() {
    for lead in 0..=8 {
        let mut host = both();
        let (plugin, events) = (host.plug(1), turn(1));
        host.bus(events[..lead].to_vec());
        host.forward(plugin, events.clone());
        host.bus(events[lead..].to_vec());
        host.expect(TURN);
        assert!(text(&host.last("run.finished")["source"]).ends_with("/opencode"));
    }
}

#[test]
fn a_directory_without_a_plugin_is_the_bridges_and_keeps_its_gate() {
    let mut host = both();
    host.plug(1);
    host.frame(&bus::within("/srv/blog", bus::busy()));
    host.command(&cancel("c1"));
    host.expect(["run.started", "control.rejected refused read-only"]);
}

#[test]
fn a_plugin_that_comes_mid_run_takes_over_at_the_next() {
    let mut host = both();
    host.bus(turn(1)[..2].to_vec());
    let plugin = host.plug(1);
    for events in [&turn(1)[2..], &turn(2)] {
        for event in events {
            host.forward(plugin, [event.clone()]);
            host.bus([event.clone()]);
        }
        host.expect(TURN);
    }
    assert_eq!(host.last("attention.requested")["data"]["respond_via"], json!(["control"]));
}

#[test]
fn a_hook_that_will_not_be_shown_is_not_left_held() {
    let mut host = both();
    host.bus([bus::busy()]);
    let plugin = host.plug(1);
    host.tell(plugin, bus::held_hook("per_1"));
    assert_eq!(host.sent(plugin), [json!({ "kind": "unhold", "request": "per_1" })]);
}

#[test]
fn after_a_restart_the_plugin_keeps_its_request_though_the_stream_is_back_first() {
    let mut host = both();
    let plugin = host.plug(1);
    host.forward(plugin, [bus::busy(), bus::ask("per_1")]);
    host.restart();
    host.attach(&bus::connected());
    host.bus([bus::tool("call_1", "pending")]);
    let plugin = host.plug(1);
    host.forward(plugin, [bus::ask("per_1")]);
    host.wait_seconds(60);
    host.command(&choose("c1", &host.request(), "once"));
    host.expect(["run.started", "attention.requested"]);
    assert_eq!(host.obey(plugin)["request"], "per_1");
}

#[test]
fn after_a_restart_a_plugin_is_asked_what_is_open_in_a_session_that_the_stream_began() {
    let mut host = both();
    host.bus(turn(1));
    let plugin = host.plug(1);
    host.forward(plugin, turn(2)[..4].to_vec());
    host.restart();
    host.attach(&bus::connected());
    let plugin = host.plug(1);
    host.news();
    host.forward(plugin, [bus::busy(), bus::ask("per_3")]);
    assert_eq!(host.sent(plugin), [json!({ "kind": "announce" })]);
    host.tell(
        plugin,
        json!({ "kind": "state", "session": SESSION, "busy": true, "asks": ["per_3"] }),
    );
    host.wait_seconds(2);
    host.expect(["attention.requested", "attention.resolved dismissed"]);
}

#[test]
fn a_terminal_is_heard_while_the_server_is_asked_how_its_last_run_ended() {
    let mut host = both();
    host.bus(turn(1));
    let plugin = host.plug(1);
    host.forward(plugin, turn(2)[..4].to_vec());
    host.restart();
    host.attach(&bus::connected());
    let plugin = host.plug(1);
    host.wait_seconds(3);
    host.answer(STATUS, 200, json!({}));
    host.forward(plugin, [bus::prompt("msg_3"), bus::busy(), bus::ask("per_3")]);
    host.wait_seconds(2);
    assert_eq!(host.last("attention.requested")["taplineask"], "per_3");
}

#[test]
fn an_ask_whose_plugin_is_lost_is_found_again_in_the_servers_lists() {
    let mut host = both();
    host.wait_seconds(3);
    host.answer("/path", 200, json!({ "directory": DIRECTORY }));
    host.answer("/experimental/session", 200, json!([]));
    host.answer(STATUS, 200, json!({}));
    list_asks(&mut host, &[]);
    host.answer("/question", 200, json!([]));
    let plugin = host.plug(1);
    host.forward(plugin, [bus::busy(), bus::ask("per_1")]);
    host.input(Input::Done { id: plugin, result: Ok(()) });
    host.news();
    host.wait_seconds(3);
    list_busy(&mut host);
    list_asks(&mut host, &["per_1"]);
    host.answer("/session/ses_1/message/msg_a", 200, json!({ "info": { "time": {} } }));
    host.expect(["run.started", "attention.requested"]);
}

#[test]
fn a_server_without_the_plugin_is_heard_beside_a_terminal_that_has_it() {
    let mut host = both();
    let terminal = host.plug(1);
    host.forward(terminal, [bus::of("ses_2", bus::busy())]);
    host.bus([bus::created(), bus::prompt("msg_1"), bus::busy(), bus::ask("per_1")]);
    host.wait_seconds(2);
    host.expect(["run.started", "session.started", "run.started", "attention.requested"]);
    assert!(text(&host.last("attention.requested")["source"]).ends_with("-sse-primary"));
    assert_eq!(host.last("x.tapline.attention.detail")["data"]["remedy"], "--control");
}

#[test]
fn a_session_moves_from_the_terminal_to_a_server_without_the_plugin() {
    let mut host = both();
    let terminal = host.plug(1);
    host.forward(terminal, turn(1));
    host.expect(TURN);
    host.bus(turn(2));
    host.wait_seconds(2);
    host.expect(TURN);
}

#[test]
fn another_process_that_renames_a_running_session_does_not_get_its_orders() {
    let mut host = both();
    let (running, other) = (host.plug(1), host.plug(2));
    host.forward(running, [bus::busy(), bus::ask("per_1")]);
    host.forward(other, [bus::titled("Renamed")]);
    host.command(&choose("c1", &host.request(), "once"));
    assert_eq!(host.obey(running)["request"], "per_1");
}
