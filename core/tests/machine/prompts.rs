//! The conversation, and adding to it from elsewhere.

use serde_json::{Value, json};
use tapline_core::aep::Capture;
use tapline_core::{Config, Mode};

use crate::sim::commands::send;
use crate::sim::{Host, SESSION, bridge, bus, daemon, gated, text};

const MESSAGES: &str = "/session/ses_1/message?";
const PROMPT: &str = "/session/ses_1/prompt_async";

fn open(mut config: Config) -> Config {
    (config.accept_prompts, config.capture) = (true, Capture::Redacted);
    config
}

fn typed(id: &str, words: &str) -> [Value; 2] {
    [bus::prompt(id), bus::said(id, words, Value::Null)]
}

#[test]
fn each_prompt_and_reply_is_told_once_and_only_with_content() {
    for (config, expected) in [(open(gated()), &["Fix it", "Done"][..]), (gated(), &[])] {
        let mut host = Host::attached(config);
        host.bus(typed("msg_1", "Fix it"));
        let summary = bus::message(json!({ "id": "msg_3", "role": "assistant", "summary": true }));
        let reply = bus::said("msg_2", "Done", json!({ "start": 1, "end": 2 }));
        host.bus([bus::said("msg_2", "Do", json!({ "start": 1 })), reply.clone(), reply]);
        host.bus([summary, bus::said("msg_3", "So far", json!({ "end": 3 }))]);
        let told = host.events.iter().filter(|event| text(&event["type"]).starts_with("message."));
        assert_eq!(Vec::from_iter(told.map(|event| text(&event["data"]["text"]))), expected);
    }
}

#[test]
fn a_reply_precedes_the_call_that_began_before_its_end() {
    let mut host = Host::running(open(gated()));
    let begun = bus::said("msg_2", "", json!({ "start": 1 }));
    host.bus([begun.clone(), bus::tool("call_1", "running"), bus::ask("per_1")]);
    host.bus([bus::said("msg_2", "Looking", json!({ "start": 1, "end": 2 }))]);
    host.expect(["message.agent.replied", "tool.requested", "attention.requested"]);

    host.bus([begun, bus::tool("call_2", "running")]);
    host.wait_seconds(1);
    host.expect(["tool.requested"]);
}

#[test]
fn a_long_reply_is_cut_visibly() {
    let mut host = Host::running(open(gated()));
    host.bus([bus::said("msg_2", &"é".repeat(100_000), json!({ "end": 2 }))]);
    let reply = &host.last("message.agent.replied")["data"];
    assert!(
        reply["truncated"] == true
            && reply["chars"] == 100_000
            && text(&reply["text"]).ends_with("more bytes]")
    );
}

#[test]
fn a_title_is_kept_current_and_a_placeholder_is_none() {
    let mut host = Host::attached(open(gated()));
    host.bus(
        ["New session - 2026-12-25T16:45:10.906Z", "Fix it", "Fix it", "Ship it"].map(bus::titled),
    );
    let titles = host
        .all("x.tapline.session.updated")
        .into_iter()
        .map(|event| event["data"]["title"].clone());
    assert_eq!(titles.collect::<Value>(), json!([null, "Fix it", "Ship it"]));
}

#[test]
fn a_prompt_keeps_the_agent_and_model_and_is_written_once() {
    let mut host = Host::running(open(bridge(Mode::Primary)));
    host.command(&send("c1", "And test it"));
    let model = json!({ "providerID": "local", "modelID": "big" });
    host.answer(
        MESSAGES,
        200,
        json!([{ "info": { "role": "user", "agent": "plan", "model": model } }]),
    );
    host.bus(typed("msg_2", "And test it"));
    host.command(&send("c1", "And test it"));
    let body: Value = host.answer(PROMPT, 204, Value::Null).body.parse().unwrap();
    assert_eq!(
        body,
        json!({ "agent": "plan", "model": model, "parts": [{ "type": "text", "text": "And test it" }] })
    );
    host.expect(["control.accepted", "message.user.submitted"]);
    let sent = host.last("x.tapline.input.sent");
    assert_eq!(
        (&sent["cause"], &sent["data"]),
        (&json!("c1"), &json!({ "by": "phone", "queued": true }))
    );

    host.restart();
    host.attach(&bus::connected());
    host.command(&send("c1", "And test it"));
    assert!(host.writes().len() == 1 && host.fates().is_empty());
}

#[test]
fn a_prompt_that_is_sent_again_after_an_unknown_end_gets_the_credit() {
    let mut host = Host::running(open(gated()));
    for id in ["c1", "c2"] {
        host.wait_seconds(6);
        host.command(&send(id, "Go on"));
        host.answer(MESSAGES, 200, json!([]));
        host.answer(PROMPT, 204, Value::Null);
    }
    host.bus(typed("msg_2", "Go on"));
    host.wait_seconds(6);
    assert_eq!(host.last("x.tapline.input.sent")["cause"], "c2");
    assert_eq!(host.fates(), ["c1 unknown"]);
}

#[test]
fn a_prompt_is_not_sent_to_a_session_whose_model_is_unknown() {
    let mut host = Host::running(open(gated()));
    host.command(&send("c1", "Go on"));
    host.answer(MESSAGES, 404, json!({}));
    host.expect(["control.rejected refused agent-refused"]);
    assert!(host.writes().is_empty());
}

#[test]
fn prompts_have_a_gate_of_their_own_on_every_feed() {
    for config in [gated(), daemon()] {
        let mut host = Host::new(config);
        host.command(&send("c1", "Go on"));
        host.expect(["control.rejected unsupported prompts-off"]);
    }
    let mut host = Host::running(open(gated()));
    host.command(&send("c1", " \n"));
    host.command(&send("c2", &"x".repeat(200_000)));
    host.expect(["control.rejected invalid no-text", "control.rejected invalid text-too-long"]);
}

#[test]
fn a_plugin_of_the_first_form_is_not_sent_what_it_cannot_do() {
    let mut host = Host::new(open(daemon()));
    let plugin = host.plug(1);
    host.forward(plugin, [bus::busy()]);
    host.command(&send("c1", "Go on"));
    host.expect(["run.started", "control.rejected refused old-plugin"]);
    assert!(host.sent(plugin).is_empty());
}

#[test]
fn a_session_of_last_week_is_claimed_again_and_takes_a_prompt() {
    let mut config = open(daemon());
    config.relay = true;
    let mut host = Host::new(config);
    let plugin = host.plug(1);
    host.forward(plugin, [bus::busy()].into_iter().chain(bus::idle()));
    host.clock += std::time::Duration::from_secs(7 * 24 * 3600);
    host.restart();
    let socket = host.greet();
    assert!(host.sent(socket).iter().any(|event| event["session"] == SESSION));
    let plugin = host.plug_with_routes(2);
    host.command(&send("c1", "Go on"));
    let read = host.last_sent(plugin).unwrap();
    host.tell(plugin, json!({ "kind": "result", "id": read["id"], "status": 200, "body": [] }));
    assert_eq!(host.obey(plugin)["path"], PROMPT);
}
