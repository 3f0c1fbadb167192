//! A request says what is being approved, or that it cannot.

use serde_json::{Value, json};
use tapline_core::Profile;
use tapline_core::aep::Capture;

use crate::sim::{Host, bus, gated, text};

const DETAIL: &str = "x.tapline.attention.detail";

/// Plays a recording of OpenCode 1.19.5.
macro_rules! recorded {
    ($name:literal) => {{
        let mut host = Host::attached(gated());
        host.stream_bytes(include_bytes!(concat!("../../../fixtures/asks/", $name, ".sse")));
        host
    }};
}

/// The latest request's detail and prompt.
fn shown(host: &Host) -> (Value, String) {
    let (detail, request) = (host.last(DETAIL), host.last("attention.requested"));
    assert_eq!(detail["subject"], request["id"]);
    assert_eq!(detail["seq"].as_u64().map(|seq| seq + 1), request["seq"].as_u64());
    (detail["data"].clone(), text(&request["data"]["prompt"]).to_owned())
}

fn asked(host: &mut Host, tool: &str, arguments: Value, mut ask: Value) -> Value {
    let mut call = bus::tool_state(tool, json!({ "status": "running", "input": arguments }));
    call["properties"]["part"]["tool"] = tool.into();
    (ask["id"], ask["tool"]) = (format!("per_{tool}").into(), json!({ "callID": tool }));
    host.bus([call, bus::event("permission.asked", ask)]);
    shown(host).0
}

#[test]
fn an_edit_shows_its_diff_project_and_task() {
    let (detail, prompt) = shown(&recorded!("edit"));
    let diff = "@@ -1,2 +1,2 @@\n-workers = 4\n+workers = 400\n retries = 3\n";
    assert_eq!(detail["files"][0]["diff"], diff);
    assert_eq!([&detail["project"], &detail["task"]], ["proj", "Tune the workers"]);
    assert!(text(&detail["always"]).starts_with("Allows every `edit` request, whatever it is for"));
    assert!(
        ["+workers = 400", "Project: proj", "Task: Tune"].iter().all(|part| prompt.contains(part))
    );
}

#[test]
fn an_mcp_call_waits_for_the_arguments_that_follow_its_ask() {
    let (detail, prompt) = shown(&recorded!("mcp-arguments"));
    assert_eq!(detail["arguments"], json!({ "sql": "DROP TABLE orders" }));
    assert!(prompt.starts_with(r#"Permission requested: db_query — {"sql":"DROP TABLE orders"}"#));
}

#[test]
fn arguments_that_never_come_do_not_hide_the_request() {
    let mut host = Host::running(gated());
    let ask = json!({ "id": "per_1", "permission": "db_query", "tool": { "callID": "call_1" } });
    host.bus([bus::tool("call_1", "pending"), bus::event("permission.asked", ask)]);
    host.wait_seconds(1);
    assert_eq!(shown(&host).0["incomplete"], json!(["arguments"]));
}

#[test]
fn kilos_ask_waits_for_a_late_call_and_guesses_no_folder() {
    let mut config = gated();
    config.profile = Profile::KILOCODE;
    let (mut late, mut never) = (Host::running(config.clone()), Host::running(config));
    late.bus([bus::ask("per_1")]);
    late.wait_seconds(4);
    let call = json!({ "status": "running", "input": { "workdir": "deploy" } });
    late.bus([bus::tool_state("call_1", call)]);
    assert_eq!(shown(&late).0["folder"], "deploy");

    never.bus([bus::ask("per_1")]);
    never.wait_seconds(8);
    let (detail, _) = shown(&never);
    assert_eq!([&detail["folder"], &detail["incomplete"]], [&Value::Null, &json!(["arguments"])]);
}

#[test]
fn a_command_shows_the_folder_that_it_runs_in() {
    let (detail, prompt) = shown(&recorded!("command-folder"));
    assert_eq!(detail["command"], "rm -rf cache");
    assert!(text(&detail["folder"]).ends_with("/proj/deploy") && prompt.contains("/proj/deploy"));
}

#[test]
fn a_read_outside_the_project_is_told_from_a_write() {
    let ((read, to_read), (write, to_write)) =
        (shown(&recorded!("outside-read")), shown(&recorded!("outside-write")));
    assert_eq!([&read["access"], &write["access"]], ["read", "write"]);
    assert_eq!(write["files"][0]["content"], "gone\n");
    assert!(to_read.contains("To read outside") && to_write.contains("To write outside"));
}

#[test]
fn a_question_has_the_description_of_each_choice() {
    assert_eq!(
        shown(&recorded!("question")).0["choices"],
        json!({ "1": { "1": "Warm", "2": "Cold" } })
    );
}

#[test]
fn a_refusal_of_the_provider_fails_the_run() {
    let failed = recorded!("provider-401").last("run.failed");
    assert_eq!(failed["data"]["error"], json!({ "type": "APIError", "status": 401 }));
}

#[test]
fn a_patch_a_url_and_a_subagent_show_as_what_they_are() {
    let mut host = Host::running(gated());
    let files = json!([
        { "filePath": "a", "type": "add", "patch": "Index: a\n@@ -0,0 +1 @@\n+x\n" },
        { "filePath": "b", "type": "move", "movePath": "c", "patch": "Index: b\n@@ -1 +1 @@\n-y\n+z\n" },
        { "file": "d", "status": "deleted" },
    ]);
    let patch = asked(
        &mut host,
        "apply_patch",
        json!({}),
        json!({ "permission": "edit", "metadata": { "files": files } }),
    );
    let expected = json!([
        { "path": "a", "change": "add", "diff": "@@ -0,0 +1 @@\n+x\n" },
        { "path": "b", "change": "move", "to": "c", "diff": "@@ -1 +1 @@\n-y\n+z\n" },
        { "path": "d", "change": "delete" },
    ]);
    assert_eq!(patch["files"], expected);
    let fetch = asked(
        &mut host,
        "webfetch",
        json!({ "url": "https://example.org" }),
        json!({ "permission": "webfetch" }),
    );
    assert_eq!([&fetch["kind"], &fetch["url"]], ["fetch", "https://example.org"]);
    let task = asked(
        &mut host,
        "task",
        json!({ "subagent_type": "general", "prompt": "Look" }),
        json!({ "permission": "task" }),
    );
    assert_eq!(task["subagent"], json!({ "type": "general", "prompt": "Look" }));
    assert!([patch, fetch, task].iter().all(|detail| detail["incomplete"].is_null()));
}

#[test]
fn a_long_patch_is_cut_visibly_and_still_names_every_file() {
    let mut host = Host::running(gated());
    let patch = format!("@@\n+{}", "\u{1}".repeat(100_000));
    let files: Value =
        (0..5).map(|name| json!({ "filePath": format!("f{name}"), "patch": patch })).collect();
    let detail = asked(
        &mut host,
        "apply_patch",
        json!({}),
        json!({ "permission": "edit", "metadata": { "files": files } }),
    );
    assert_eq!(detail["incomplete"], json!(["cut"]));
    assert_eq!(detail["files"][4]["path"], "f4");
    assert!(
        text(&detail["files"][4]["diff"]).starts_with("[CUT: ")
            && shown(&host).1.contains("[CUT: ")
    );
}

#[test]
fn what_is_hidden_is_named() {
    for (capture, reason) in [(Capture::Redacted, "redacted"), (Capture::Metadata, "capture")] {
        let mut config = gated();
        config.attention_capture = capture;
        let mut host = Host::running(config);
        host.bus([bus::ask_to_run("per_1", "PASSWORD=hunter2x make")]);
        assert_eq!(shown(&host).0["incomplete"], json!([reason]));
    }
}

#[test]
fn always_says_how_far_it_reaches_in_each_agent() {
    for (profile, reach) in [
        (Profile::OPENCODE, "until the agent restarts."),
        (Profile::KILOCODE, "in every project, for good."),
    ] {
        let mut config = gated();
        config.profile = profile;
        let mut host = Host::running(config);
        host.bus([bus::tool("call_1", "running"), bus::ask("per_1")]);
        let (detail, _) = shown(&host);
        assert!(
            text(&detail["always"]).contains("`touch *`")
                && text(&detail["always"]).ends_with(reach)
        );
    }
}

#[test]
fn choices_that_differ_only_by_an_address_can_be_told_apart() {
    let mut host = Host::running(gated());
    let options = json!([{ "label": "ann@work.example" }, { "label": "ann@home.example" }]);
    host.bus([bus::event(
        "question.asked",
        json!({ "id": "que_1", "questions": [{ "options": options }] }),
    )]);
    let choices = &host.last("attention.requested")["data"]["fields"][0]["choices"];
    assert_eq!(choices[0]["label"], "[REDACTED:pii] (choice 1: a…@w…)");
    assert_eq!(choices[1]["label"], "[REDACTED:pii] (choice 2: a…@h…)");
}
