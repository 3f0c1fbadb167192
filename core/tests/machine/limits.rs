//! Each limit admits what is within it, names itself when it is passed, and harms nothing else.
//! The limits of the relay's link are in `relay.rs`.

use serde_json::json;
use tapline_core::aep::Capture;
use tapline_core::{Effect, Id, Input};

use crate::sim::commands::{cancel, with};
use crate::sim::{Host, bus, daemon, gated, text};

const MIB: usize = 1024 * 1024;

#[track_caller]
fn assert_one_refusal(host: &Host, words: &str) {
    assert_eq!((host.machine.health().over_limit, host.notices(words)), (1, 1));
}

#[test]
fn a_frame_a_plugins_line_and_a_response() {
    let mut config = gated();
    config.plugins = true;
    let mut host = Host::running(config);
    let (plugin, (response, _)) = (host.plug(1), host.take_request("/path"));
    let bytes = &vec![b'x'; 32 * MIB + 1];
    for id in [host.stream.unwrap(), plugin, response] {
        host.input(Input::Data { id, bytes });
        host.input(Input::Data { id, bytes: b"\n\n" });
    }
    assert_eq!(host.notices("a frame past the limit of 33554432 bytes"), 2);
    assert_eq!(host.notices("a response past the limit of 33554432 bytes"), 1);
    host.bus(bus::idle());
    host.forward(plugin, [bus::of("ses_2", bus::busy())]);
    host.expect(["run.finished", "run.started"]);
}

#[test]
fn a_large_result_is_ordinary_and_its_text_is_cut_visibly() {
    let mut config = gated();
    config.capture = Capture::Full;
    let mut host = Host::running(config);
    host.bus([bus::tool_state(
        "call_1",
        json!({ "status": "completed", "output": "é".repeat(2 * MIB) }),
    )]);
    let kept = "é".repeat(64 * 1024);
    assert_eq!(
        host.last("tool.completed")["data"]["result"],
        format!("{kept}[CUT: 4063232 more bytes]")
    );
    assert_eq!(host.machine.health().over_limit, 0);
}

#[test]
fn the_nesting_of_a_tools_arguments() {
    let mut config = gated();
    config.capture = Capture::Full;
    let mut host = Host::running(config);
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let frame = bus::tool("call_1", "running").to_string().replace(r#""ls""#, &deep);
    host.stream_bytes(format!("data: {frame}\n\n").as_bytes());
    assert!(host.last("tool.requested").to_string().contains("the limit of 128 levels"));
}

#[test]
fn the_size_of_an_event() {
    let mut config = gated();
    config.attention_capture = Capture::Full;
    let mut host = Host::running(config);
    let questions = vec![json!({ "question": "x".repeat(120_000) }); 9];
    host.bus([bus::event("question.asked", json!({ "id": "que_1", "questions": questions }))]);
    assert_one_refusal(&host, "an event's data past the limit of 1048576 bytes");
    assert_eq!(host.last("attention.requested")["capture"], "none");
}

#[test]
fn the_length_of_an_id() {
    let mut host = Host::running(gated());
    for id in ["x".repeat(512), "y".repeat(513)] {
        host.bus([bus::of(&id, bus::created()), bus::ask(&id), bus::tool(&id, "running")]);
        host.command(&with(cancel(&id), "run", "run_other"));
    }
    let refusal = "control.rejected refused other-run";
    host.expect(["session.started", "attention.requested", "tool.requested", refusal]);
    assert_eq!(host.notices("past the limit of 512 bytes"), 4);
}

#[test]
fn the_length_of_a_directory() {
    let mut host = Host::attached(gated());
    host.frame(&bus::within(&"x".repeat(4097), bus::created()));
    host.frame(&bus::within(&"x".repeat(4096), bus::busy()));
    host.expect(["run.started"]);
    assert_one_refusal(&host, "a directory's name past the limit of 4096 bytes");
}

#[test]
fn sessions_with_open_work_while_one_at_rest_makes_room() {
    let mut host = Host::new(daemon());
    let plugin = host.plug(1);
    let start = |number: usize| [bus::of(&format!("ses_{number}"), bus::busy())];
    (1..=4097).for_each(|number| host.forward(plugin, start(number)));
    assert_eq!(host.news().len(), 4096);
    assert_one_refusal(&host, "the limit of 4096 sessions");

    host.forward(plugin, bus::idle());
    let last_position = host.last("run.finished")["seq"].as_u64();
    host.forward(plugin, start(4097));
    host.forward(plugin, bus::idle().map(|event| bus::of("ses_2", event)));
    host.forward(plugin, start(1));
    host.expect(["run.finished", "run.started", "run.finished", "run.started"]);
    assert!(host.last("run.started")["seq"].as_u64() > last_position);
}

#[test]
fn open_requests_in_a_session() {
    let mut host = Host::new(daemon());
    let plugin = host.plug(1);
    (1..=257).for_each(|number| host.tell(plugin, bus::held_hook(&format!("per_{number}"))));
    assert_eq!(host.news().len(), 256);
    assert_one_refusal(&host, "the limit of 256 open requests");
    assert_eq!(host.sent(plugin)[256..], [json!({ "kind": "unhold", "request": "per_257" })]);
}

#[test]
fn open_calls_in_a_session() {
    let mut host = Host::running(gated());
    host.bus((0..=1024).map(|number| bus::tool(&format!("call_{number}"), "running")));
    assert_eq!(host.news().len(), 1024);
    assert_one_refusal(&host, "the limit of 1024 open calls");
}

#[test]
fn the_items_of_a_todo_list() {
    let mut host = Host::running(gated());
    host.bus([bus::todos(&[("Test", "pending"); 1025]), bus::todos(&[("Test", "pending"); 1024])]);
    assert_eq!(host.news().len(), 1024);
    assert_one_refusal(&host, "a todo list past the limit of 1024 items");
}

#[test]
fn the_oldest_settled_request_is_forgotten_first() {
    let mut host = Host::running(gated());
    host.bus((0..=256).map(|number| bus::replied(&format!("per_{number}"), "once")));
    host.bus([bus::ask("per_1"), bus::ask("per_0")]);
    host.expect(["attention.requested"]);
    assert_eq!(host.last("attention.requested")["taplineask"], "per_0");
}

#[test]
fn the_oldest_command_is_forgotten_first() {
    let mut host = Host::attached(gated());
    (0..=4096).for_each(|number| host.command(&cancel(&format!("c{number}"))));
    host.command(&cancel("c1"));
    host.command(&cancel("c0"));
    let acks = host.all("control.rejected");
    assert_eq!(acks[4097], acks[1]);
    assert_ne!(acks[4098]["id"], acks[0]["id"]);
}

#[test]
fn commands_in_flight() {
    let mut host = Host::attached(gated());
    for session in (1..=257).map(|number| format!("ses_{number}")) {
        host.bus([bus::of(&session, bus::busy())]);
        host.command(&with(cancel(&session), "session", &session));
    }
    assert_eq!(host.writes().len(), 256);
    assert_eq!(host.news().pop().unwrap(), "control.rejected busy too-many-commands");
}

#[test]
fn too_much_held_behind_an_ack_brings_the_ack_forward_and_loses_nothing() {
    let mut host = Host::running(gated());
    host.command(&cancel("c1"));
    host.bus(bus::idle());
    host.bus([bus::tool_state(
        "call_1",
        json!({ "status": "completed", "output": "x".repeat(4 * MIB) }),
    )]);
    host.expect(["control.accepted", "run.cancelled control", "tool.requested", "tool.completed"]);
}

#[test]
fn connected_plugins() {
    let mut host = Host::new(daemon());
    (1..=257).for_each(|number| host.input(Input::PluginConnected { id: Id::plugin(number) }));
    assert_one_refusal(&host, "the limit of 256 agent processes");
    assert_eq!(host.effects.last(), Some(&Effect::Close { id: Id::plugin(257) }));
}

#[test]
fn the_directories_of_a_plugin() {
    let mut host = Host::new(daemon());
    let plugin = host.plug(1);
    for number in 1..=1024 {
        host.tell(plugin, json!({ "kind": "serve", "directory": format!("/srv/{number}") }));
    }
    assert_one_refusal(&host, "the limit of 1024 directories");
}

#[test]
fn the_directories_whose_lists_are_read_while_their_events_still_come() {
    let mut host = Host::attached(gated());
    for number in 0..=1024 {
        host.frame(&bus::within(
            &format!("/srv/{number}"),
            bus::of(&format!("ses_{number}"), bus::created()),
        ));
    }
    assert_one_refusal(&host, "the limit of 1024 directories");
    assert_eq!(text(&host.last("session.started")["session"]), "ses_1024");
}
