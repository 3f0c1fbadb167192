//! The agent gets the answer that the person gave, and the record says what came of it.

use serde_json::{Value, json};
use tapline_core::{Failure, Profile};

use crate::sim::commands::{ABORT, REPLY, cancel, choose, respond, with};
use crate::sim::{Host, bus, gated};

fn questioned(profile: Profile, event: Value) -> Host {
    let mut config = gated();
    (config.profile, config.answer_questions) = (profile, true);
    let mut host = Host::running(config);
    host.bus([event]);
    host.expect(["attention.requested"]);
    host
}

fn body(host: &mut Host, path: &str) -> Value {
    host.answer(path, 200, json!(true)).body.parse().unwrap()
}

#[test]
fn own_words_that_look_like_an_id_reach_the_agent_as_typed() {
    let options = json!([{ "label": "Delete all of them" }, { "label": "Keep 5" }]);
    let question = bus::event(
        "question.asked",
        json!({ "id": "que_1", "questions": [{ "options": options }] }),
    );
    let mut host = questioned(Profile::OPENCODE, question);
    host.command(&respond("c1", &host.request(), json!({ "values": { "1": "1 " } })));
    assert_eq!(body(&mut host, "/question/que_1/reply"), json!({ "answers": [["1"]] }));
}

#[test]
fn a_question_can_be_declined() {
    let mut host = questioned(Profile::OPENCODE, bus::question("que_1"));
    host.command(&choose("c1", &host.request(), "reject"));
    host.bus([bus::event("question.rejected", json!({ "requestID": "que_1" }))]);
    body(&mut host, "/question/que_1/reject");
    host.expect(["control.accepted", "attention.answered", "attention.resolved dismissed"]);
    assert_eq!(host.last("attention.resolved")["data"]["decision"], "declined");
}

#[test]
fn a_reason_goes_by_the_route_that_takes_one_or_is_refused() {
    let mut host = Host::asking(gated());
    let answer = json!({ "option": "deny", "text": "use staging" });
    host.command(&respond("c1", &host.request(), answer.clone()));
    assert_eq!(
        body(&mut host, "/permission/per_1/reply"),
        json!({ "reply": "reject", "message": "use staging" })
    );

    host.bus([bus::event("permission.updated", json!({ "id": "per_2", "type": "bash" }))]);
    host.command(&respond("c2", &host.request(), answer));
    host.expect(["control.accepted", "attention.requested", "control.rejected invalid no-reasons"]);
}

#[test]
fn kilo_is_told_that_a_person_decided_where_it_insists_also_after_a_restart() {
    let mut ask = bus::ask("per_1");
    ask["properties"]["metadata"]["skillShell"] = true.into();
    ask["properties"]["tool"].take();
    let mut host = questioned(Profile::KILOCODE, ask);
    host.restart();
    host.attach(&bus::connected());
    host.command(&choose("c1", &host.request(), "allow"));
    assert_eq!(
        body(&mut host, "/permission/per_1/reply"),
        json!({ "reply": "once", "interactive": true })
    );
}

#[test]
fn a_suggestion_and_its_call_wait_past_the_idle() {
    let actions = json!([{ "label": "Review", "prompt": "/review" }]);
    let shown = json!({ "id": "sug_1", "text": "Next?", "actions": actions, "tool": { "callID": "call_1" } });
    let mut config = gated();
    (config.profile, config.answer_questions) = (Profile::KILOCODE, true);
    let mut host = Host::running(config);
    host.bus(
        [bus::tool("call_1", "running"), bus::event("suggestion.shown", shown)]
            .into_iter()
            .chain(bus::idle()),
    );
    host.wait_seconds(60);
    host.expect(["tool.requested", "attention.requested", "run.finished"]);
    host.command(&respond("c1", &host.request(), json!({ "values": { "1": "1" } })));
    assert_eq!(body(&mut host, "/suggestion/sug_1/accept"), json!({ "index": 0 }));
    let accepted = bus::event("suggestion.accepted", json!({ "requestID": "sug_1", "index": 0 }));
    host.bus([accepted, bus::tool("call_1", "completed")]);
    host.expect([
        "control.accepted",
        "attention.answered",
        "attention.resolved answered",
        "tool.completed",
    ]);
}

#[test]
fn the_record_has_each_decision_and_where_it_was_made() {
    let mut host = Host::asking(gated());
    host.command(&choose("c1", &host.request(), "always"));
    host.bus([
        bus::ask("per_2"),
        bus::ask("per_3"),
        bus::replied("per_1", "always"),
        bus::replied("per_2", "always"),
    ]);
    body(&mut host, REPLY);
    host.bus([bus::replied("per_3", "reject")]);
    let made = |end: &Value| {
        ["decision", "via", "by"]
            .map(|key| end["data"][key].as_str().unwrap_or("-").to_owned())
            .join(" ")
    };
    let made: Vec<_> = host.all("attention.resolved").into_iter().map(made).collect();
    assert_eq!(made, ["always control phone", "always cascade -", "reject agent -"]);
}

#[test]
fn a_write_that_the_agent_confirms_and_ignores_ends_as_unknown_and_can_be_tried_again() {
    let mut host = Host::asking(gated());
    host.command(&choose("c1", &host.request(), "once"));
    body(&mut host, REPLY);
    host.wait_seconds(10);
    assert_eq!(host.fates(), ["c1 unknown"]);
    host.command(&choose("c2", &host.request(), "reject"));
    assert_eq!(body(&mut host, REPLY), json!({ "response": "reject" }));
}

#[test]
fn a_will_try_is_marked_and_followed_to_its_end() {
    let mut host = Host::asking(gated());
    host.command(&choose("c1", &host.request(), "once"));
    host.fail(REPLY, Failure::Broken("reset"));
    assert_eq!(host.last("control.accepted")["subject"], "will-try");
    host.bus([bus::replied("per_1", "reject")]);

    host.command(&cancel("c2"));
    host.wait_seconds(8);
    host.answer(ABORT, 500, json!({}));
    assert_eq!(host.fates(), ["c1 superseded", "c2 failed"]);
}

#[test]
fn a_command_that_a_crash_cut_off_ends_as_unknown_once() {
    let mut host = Host::asking(gated());
    host.command(&choose("c1", &host.request(), "once"));
    body(&mut host, REPLY);
    host.command(&cancel("c2"));
    host.restart();
    host.restart();
    assert_eq!(host.last("control.accepted")["subject"], "will-try");
    assert_eq!(host.fates(), ["c1 unknown", "c2 unknown"]);
}

#[test]
fn after_a_restart_one_senders_outcome_does_not_stand_for_anothers_of_the_same_id() {
    let mut host = Host::asking(gated());
    host.command(&cancel("c1"));
    body(&mut host, ABORT);
    host.command(&with(choose("c1", &host.request(), "once"), "source", "aep://desk/inbox"));
    body(&mut host, REPLY);
    host.bus([bus::replied("per_1", "once")]);
    host.restart();
    assert_eq!(host.fates(), ["c1 unknown"]);
    assert_eq!(host.last("x.tapline.command.ended")["taplinesender"], "aep://phone/inbox");
}

#[test]
fn a_cancelled_run_names_who_asked() {
    let mut host = Host::running(gated());
    host.command(&cancel("c1"));
    body(&mut host, ABORT);
    host.bus(bus::idle());
    assert_eq!(host.last("run.cancelled")["data"]["requested_by"], "phone");
    assert!(host.fates().is_empty());
}

#[test]
fn a_write_that_waits_for_a_new_stream_is_not_blamed_on_the_journal() {
    let mut host = Host::asking(gated());
    host.drop_stream();
    host.attach_only(&bus::connected());
    host.command(&cancel("c1"));
    host.input(tapline_core::Input::Stop);
    host.expect(["control.rejected busy agent-unreachable"]);
}
