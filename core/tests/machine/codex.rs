//! Codex's app server, on what Codex 0.177.3 sent to a second client.

use serde_json::{Value, json};
use tapline_core::aep::Capture;
use tapline_core::{Config, Effect, Failure, Id, Input, Profile};

use crate::sim::commands::{cancel, choose, respond, send, with};
use crate::sim::{Host, text};

const THREAD: &str = "01a2b1b6-a4b8-7fe1-b57e-08deab09fc20";
const PROMPTED: [&str; 2] = ["run.started", "message.user.submitted"];

/// The host, and what is left of the recording that it is played.
struct Codex {
    host: Host,
    rest: std::vec::IntoIter<Value>,
}

/// The server's side.
#[allow(clippy::disallowed_methods, reason = "a test reads its fixtures")]
fn recording(name: &str) -> Vec<Value> {
    let path = format!("{}/../fixtures/codex-app-server/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let lines = std::fs::read_to_string(path).unwrap();
    let lines = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.filter(|line| line["from"] == "server").map(|line| line["message"].clone()).collect()
}

fn config() -> Config {
    let mut config = Config::new(*Profile::named("codex").unwrap());
    (config.plugins, config.app_server, config.journal) = (true, true, true);
    (config.accept_prompts, config.capture) = (true, Capture::Redacted);
    config
}

impl Codex {
    /// Joined to a thread as this recording begins.
    fn joined(name: &str) -> Self {
        let mut codex = Self { host: Host::new(config()), rest: Vec::new().into_iter() };
        codex.attach(name);
        codex
    }

    fn playing(name: &str) -> Self {
        let mut codex = Self::joined("joined-at-rest");
        codex.host.expect([]);
        codex.rest = recording(name).into_iter();
        codex
    }

    /// Played up to its first request.
    fn asking(name: &str) -> Self {
        let mut codex = Self::playing(name);
        codex.play_to_request();
        codex.host.news();
        codex
    }

    fn attach(&mut self, name: &str) {
        self.greet(&[THREAD]);
        self.rest = recording(name).into_iter();
        let joined = self.rest.next().unwrap();
        self.reply("thread/resume", &joined["result"]);
    }

    fn greet(&mut self, loaded: &[&str]) {
        self.host.input(Input::Opened { id: self.link(), status: 101, content_type: "" });
        self.reply("initialize", &json!({}));
        self.reply("thread/loaded/list", &json!({ "data": loaded }));
    }

    fn link(&self) -> Id {
        let dialled = self.host.effects.iter().rev().find_map(|effect| match effect {
            Effect::ConnectAppServer { id } => Some(*id),
            _ => None,
        });
        dialled.unwrap()
    }

    fn say(&mut self, message: &Value) {
        self.host.input(Input::Data { id: self.link(), bytes: message.to_string().as_bytes() });
    }

    fn hang_up(&mut self, failure: Failure<'_>) {
        self.host.input(Input::Done { id: self.link(), result: Err(failure) });
    }

    fn last_sent(&self) -> Value {
        self.host.last_sent(self.link()).unwrap()
    }

    /// Answers the last request, and returns its parameters.
    #[track_caller]
    fn reply(&mut self, method: &str, result: &Value) -> Value {
        let request = self.last_sent();
        assert_eq!(request["method"], method);
        self.say(&json!({ "id": request["id"], "result": result }));
        request["params"].clone()
    }

    fn play_through(&mut self, is_last: impl Fn(&Value) -> bool) {
        while let Some(message) = self.rest.find(|message| message["method"].is_string()) {
            self.say(&message);
            if is_last(&message) {
                return;
            }
        }
    }

    fn play_to_request(&mut self) {
        self.play_through(|message| !message["id"].is_null());
    }

    fn play_on(&mut self) {
        self.play_through(|_| false);
    }

    fn command(&mut self, command: Value) {
        self.host.input(Input::Command(&with(command, "session", THREAD).to_string()));
    }

    fn choose(&mut self, option: &str) {
        let request = self.host.request();
        self.command(choose(&format!("{option}-{request}"), &request, option));
    }

    fn detail(&self) -> Value {
        self.host.last("x.tapline.attention.detail")["data"].clone()
    }

    fn resolutions(&self) -> Vec<String> {
        let all = self.host.all("attention.resolved").into_iter().map(|event| &event["data"]);
        all.map(|data| format!("{} {}", text(&data["decision"]), text(&data["via"]))).collect()
    }

    /// Returns what the hook is told.
    fn hook(&mut self, number: u32, session: &str) -> Vec<Value> {
        let payload = json!({ "session_id": session, "turn_id": "1", "cwd": "/srv/shop", "prompt": "Add a file." });
        let line =
            json!({ "kind": "hook", "event": "UserPromptSubmit", "id": "1", "payload": payload });
        let id = Id::plugin(number);
        self.host.input(Input::PluginConnected { id });
        self.host.input(Input::Data { id, bytes: format!("{line}\n").as_bytes() });
        self.host.sent(id)
    }
}

#[test]
fn a_command_that_the_terminal_allows_is_told_whole() {
    let mut codex = Codex::playing("terminal-yes");
    codex.play_on();
    let asked = ["tool.requested", "attention.requested", "attention.resolved answered"];
    let rest = ["tool.completed", "message.agent.replied", "run.finished"];
    assert_eq!(codex.host.news(), [&PROMPTED[..], &asked, &rest].concat());
    let detail = codex.detail();
    assert_eq!(detail["command"], "sleep 1; echo hi; exit 2");
    assert_eq!((text(&detail["project"]), text(&detail["task"])), ("shop", "decline"));
    assert!(text(&detail["always"]).contains("starts with `sleep 1`"));
    assert_eq!(codex.resolutions(), ["allowed agent"]);
    assert_eq!(codex.host.last("tool.completed")["data"]["status"], "exit 2");
    assert_eq!(codex.host.last("run.finished")["data"]["gen_ai.usage.input_tokens"], 2);
}

#[test]
fn an_answer_that_crosses_the_terminals_takes_no_credit() {
    for (name, option, won) in
        [("terminal-escape", "once", "deny agent"), ("terminal-yes", "reject", "allowed agent")]
    {
        let mut codex = Codex::asking(name);
        codex.choose(option);
        codex.play_on();
        assert_eq!(codex.resolutions(), [won]);
        assert!(codex.host.all("attention.answered").is_empty());
        assert!(codex.host.fates()[0].ends_with("superseded"));
    }
}

#[test]
fn an_answer_after_the_terminals_is_refused_unsent() {
    let mut codex = Codex::asking("terminal-yes");
    codex.play_through(|message| message["method"] == "serverRequest/resolved");
    codex.choose("reject");
    codex.host.expect(["control.rejected refused stale-request"]);
    assert_eq!(codex.last_sent()["method"], "thread/resume");
    codex.host.wait_seconds(2);
    assert_eq!(codex.resolutions(), ["answered agent"]);
}

#[test]
fn a_patch_shows_its_files() {
    let mut codex = Codex::asking("patch");
    let moved = json!({
        "path": "/srv/shop/a.txt", "change": "move", "to": "/srv/shop/c.txt",
        "diff": "@@ -1,2 +1,2 @@\n-one\n+uno\n two\n",
    });
    let added = json!({ "path": "/srv/shop/b.txt", "change": "add", "content": "new\n" });
    assert_eq!(codex.detail()["files"], json!([moved, added]));
    codex.choose("always");
    assert_eq!(codex.last_sent(), json!({ "id": 3, "result": { "decision": "acceptForSession" } }));
    codex.play_on();
    assert_eq!(codex.resolutions(), ["always control"]);
}

#[test]
fn mcp_calls_are_matched_to_their_requests() {
    let mut codex = Codex::asking("mcp");
    let detail = codex.detail();
    assert_eq!(
        (text(&detail["call_id"]), text(&detail["arguments"]["sql"])),
        ("call_10", "select 1")
    );
    codex.choose("reject");
    codex.play_to_request();
    codex.choose("always");
    assert_eq!(codex.last_sent()["result"]["_meta"]["persist"], "session");
    codex.play_on();
    assert_eq!(codex.resolutions(), ["deny control", "always control"]);
}

#[test]
fn of_two_calls_each_gets_its_own_answer_and_a_reason_goes_first() {
    let mut codex = Codex::asking("parallel");
    let first = codex.host.request();
    codex.play_to_request();
    codex.choose("once");
    assert_eq!(codex.last_sent(), json!({ "id": 7, "result": { "decision": "accept" } }));
    codex.command(respond("no", &first, json!({ "option": "reject", "text": "Not there" })));
    assert!(
        text(&codex.reply("turn/steer", &json!({}))["input"][0]["text"]).ends_with("Not there")
    );
    assert_eq!(codex.last_sent(), json!({ "id": 6, "result": { "decision": "decline" } }));
    codex.play_on();
    assert_eq!(codex.resolutions(), ["deny control", "allow control"]);
}

#[test]
fn questions_are_answered_declined_or_left_to_the_terminal() {
    let mut codex = Codex::asking("questions");
    codex.command(respond("blue", &codex.host.request(), json!({ "values": { "1": "2" } })));
    assert_eq!(
        codex.last_sent()["result"],
        json!({ "answers": { "colour": { "answers": ["Blue"] } } })
    );
    codex.play_to_request();
    codex.choose("reject");
    assert_eq!(codex.last_sent()["result"], json!({ "answers": {} }));
    codex.play_on();
    assert_eq!(codex.resolutions(), ["answered control", "declined control", "answered agent"]);
    assert_eq!(codex.host.last("message.agent.replied")["data"]["text"], "# Plan\n- paint\n");
}

#[test]
fn a_cancel_interrupts_the_turn() {
    let mut codex = Codex::asking("interrupt");
    codex.command(cancel("stop"));
    assert!(text(&codex.reply("turn/interrupt", &json!({}))["turnId"]).ends_with("e904"));
    codex.play_on();
    codex.host.expect([
        "control.accepted",
        "tool.failed",
        "attention.resolved dismissed",
        "run.cancelled control",
    ]);
}

#[test]
fn a_cancel_ends_only_its_turns_commands_and_claims_no_end_that_it_has_not_seen() {
    let mut codex = Codex::asking("interrupt");
    codex.command(cancel("stop"));
    codex.reply("turn/interrupt", &json!({}));
    let running = [("call_18", "1"), ("call_2", "2")]
        .map(|(item, process)| json!({ "itemId": item, "processId": process }));
    codex.reply("thread/backgroundTerminals/list", &json!({ "data": running }));
    assert_eq!(codex.reply("thread/backgroundTerminals/terminate", &json!({}))["processId"], "1");
    codex.rest.find(|message| message["method"] == "item/completed");
    codex.play_on();
    codex.host.wait_seconds(3);
    assert_eq!(codex.host.last("tool.failed")["data"]["error"]["type"], "unknown");
}

#[test]
fn a_failure_has_the_providers_words() {
    let mut codex = Codex::playing("failure");
    codex.play_on();
    let error = json!({ "type": "other", "message": "scripted failure" });
    assert_eq!(codex.host.last("run.failed")["data"]["error"], error);
}

#[test]
fn a_prompt_into_a_turn_is_queued_and_told_once() {
    let mut codex = Codex::asking("terminal-yes");
    let turn = codex.rest.as_slice().last().unwrap()["params"]["turn"]["id"].clone();
    codex.command(send("more", "And this"));
    let sent = codex.reply("turn/start", &json!({ "turn": { "id": turn } }));
    assert_eq!(codex.host.last("x.tapline.input.sent")["data"]["queued"], true);
    let item = json!({ "type": "userMessage", "id": "9", "clientId": sent["clientUserMessageId"], "content": sent["input"] });
    codex.say(&json!({ "method": "item/completed", "params": { "threadId": THREAD, "turnId": turn, "item": item } }));
    codex.host.expect(["control.accepted", "message.user.submitted"]);
}

#[test]
fn a_subagent_is_a_session_under_its_parent() {
    let mut codex = Codex::playing("subagent");
    for message in recording("subagent") {
        if message["method"].is_string() {
            codex.say(&message);
        } else {
            let mut joined = message["result"].clone();
            joined["initialTurnsPage"] = json!({ "data": [{ "id": "1", "status": "inProgress" }] });
            codex.reply("thread/resume", &joined);
        }
    }
    let (started, request) =
        (codex.host.last("session.started"), codex.host.last("attention.requested"));
    assert_eq!(started["data"]["parent"]["session"], THREAD);
    assert_eq!(request["session"], started["session"]);
    assert_eq!(codex.host.all("run.finished").len(), 2);
}

#[test]
fn a_request_from_before_the_join_is_whole_and_outlives_a_restart() {
    let mut codex = Codex::joined("joined-late");
    codex.play_to_request();
    assert_eq!(codex.host.news(), [PROMPTED, ["tool.requested", "attention.requested"]].concat());
    assert_eq!(codex.detail()["files"][0]["content"], "new\n");
    codex.host.restart();
    codex.attach("joined-late");
    codex.play_to_request();
    codex.host.wait_seconds(60);
    codex.host.expect([]);
    codex.choose("once");
    codex.play_on();
    assert_eq!(codex.resolutions(), ["allow control"]);
}

#[test]
fn an_answer_waits_for_a_request_that_is_slow_to_be_asked_again() {
    let mut codex = Codex::joined("joined-late");
    codex.play_to_request();
    codex.host.restart();
    codex.attach("joined-late");
    codex.host.wait_seconds(5);
    codex.choose("once");
    codex.play_on();
    assert_eq!(codex.resolutions(), ["allow control"]);
}

#[test]
fn what_ended_in_a_gap_ends_as_the_server_recorded_it() {
    let mut codex = Codex::joined("joined-late");
    codex.play_to_request();
    codex.host.news();
    codex.host.restart();
    codex.attach("joined-at-rest");
    codex.host.expect([
        "tool.completed",
        "message.agent.replied",
        "attention.resolved answered",
        "run.finished",
    ]);
    assert_eq!(codex.resolutions(), ["allowed "]);
}

#[test]
fn open_work_ends_with_the_server_whose_absence_is_no_news() {
    let mut codex = Codex::asking("patch");
    codex.hang_up(Failure::Broken("reset"));
    assert_eq!(codex.host.all("x.tapline.feed.lost").len(), 1);
    codex.choose("once");
    codex.host.expect(["control.rejected busy agent-unreachable"]);
    for _ in 0..3 {
        codex.host.wait_seconds(1);
        codex.hang_up(Failure::Unreachable("no such file"));
    }
    codex.host.expect(["attention.resolved dismissed", "tool.failed", "run.cancelled shutdown"]);
    assert_eq!(codex.host.last("run.cancelled")["data"]["inferred"], true);
    assert_eq!(codex.host.notices(""), 0);
}

#[test]
fn a_thread_at_rest_is_left_and_a_turn_too_quick_to_join_is_retold() {
    let mut codex = Codex::playing("failure");
    codex.play_on();
    codex.host.wait_seconds(11);
    codex.reply("thread/unsubscribe", &json!({}));
    codex.host.news();
    let status = |kind| json!({ "method": "thread/status/changed", "params": { "threadId": THREAD, "status": { "type": kind } } });
    codex.say(&status("active"));
    codex.reply("thread/resume", &recording("joined-at-rest")[0]["result"]);
    codex.say(&status("notLoaded"));
    let rest = [
        "tool.requested",
        "tool.completed",
        "message.agent.replied",
        "run.finished",
        "session.ended",
    ];
    assert_eq!(codex.host.news(), [&PROMPTED[..], &rest].concat());
}

#[test]
fn hooks_speak_only_for_sessions_outside_the_server() {
    let mut codex = Codex::playing("patch");
    assert_eq!(codex.hook(1, THREAD), [json!({ "kind": "finish" })]);
    codex.host.expect([]);
    codex.hook(2, "elsewhere");
    assert_eq!(codex.host.last("run.started")["session"], "elsewhere");
}

#[test]
fn a_run_that_hooks_began_goes_on_once_the_server_is_found() {
    let mut codex = Codex { host: Host::new(config()), rest: Vec::new().into_iter() };
    codex.hook(1, THREAD);
    codex.attach("joined-late");
    codex.play_on();
    for kind in ["run.started", "message.user.submitted", "attention.requested", "run.finished"] {
        assert_eq!(codex.host.all(kind).len(), 1, "{kind}");
    }
}

#[test]
fn messages_of_any_shape_cost_only_themselves() {
    let mut codex = Codex::asking("patch");
    codex.host.input(Input::Data { id: codex.link(), bytes: b"{\"method\":\xff" });
    for method in [
        "item/started",
        "item/completed",
        "item/tool/call",
        "thread/tokenUsage/updated",
        "serverRequest/resolved",
    ] {
        for odd in [json!(null), json!(7), json!([]), json!({ "type": "fileChange", "id": [] })] {
            codex.say(&odd);
            codex.say(&json!({ "method": method, "id": odd, "params": { "threadId": THREAD, "item": odd } }));
        }
    }
    codex.host.expect([]);
    codex.choose("once");
    codex.play_on();
    assert_eq!(codex.resolutions(), ["allow control"]);
}
