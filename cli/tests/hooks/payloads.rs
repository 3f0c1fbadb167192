//! The portable payload, from what real agents sent and from what they might.

use serde_json::{Value, json};

use crate::project::{Project, recorded};

const OBSERVED: [&str; 6] = ["claude", "codex", "copilot", "gemini", "qwen", "vibe"];

fn portable_text(agent: &str, event: &str, payload: impl AsRef<[u8]>) -> String {
    let project = Project::with_hooks(&[(event, "cat > seen", "")]);
    project.hook(&format!("{agent} {event}"), payload);
    project.read("seen").unwrap()
}

fn portable(agent: &str, event: &str, payload: impl AsRef<[u8]>) -> Value {
    serde_json::from_str(&portable_text(agent, event, payload)).unwrap()
}

#[test]
fn every_recorded_payload_reads_alike() {
    let lifecycle = ["session_start", "user_prompt_submit", "session_end"];
    for agent in OBSERVED {
        let events = ["pre_tool_use", "post_tool_use", "stop"].into_iter();
        for event in events.chain(lifecycle.into_iter().filter(|_| agent != "vibe")) {
            let native = recorded(&format!("{agent}/{event}"));
            let text = portable_text(agent, event, &native);
            assert!(text.contains(native.trim()), "{agent} {event}");
            let seen: Value = serde_json::from_str(&text).unwrap();
            assert_eq!((&seen["agent"], &seen["event"]), (&json!(agent), &json!(event)));
            assert_eq!(seen["session"].as_str().unwrap().len(), 36);

            let prompt =
                (event == "user_prompt_submit").then_some("Run one command, then say done.");
            assert_eq!(seen["prompt"].as_str(), prompt, "{agent}");
            let call =
                event.contains("tool").then_some(("shell", "sleep 0.2; printf tool-ran-%s 42"));
            assert_eq!(seen["tool"].as_str().zip(seen["command"].as_str()), call, "{agent}");
        }
    }
}

#[test]
fn every_recorded_edit_has_its_path() {
    for agent in OBSERVED {
        let seen =
            portable(agent, "post_tool_use", recorded(&format!("{agent}/post_tool_use.edit")));
        let file = if agent == "codex" { "b.txt" } else { "a.txt" };
        assert_eq!(seen["tool"], "edit");
        assert_eq!(seen["path"], format!("/home/user/project/{file}"));
        assert_eq!(seen.get("command"), None);
    }
}

#[test]
fn a_patch_names_all_its_files() {
    let patch = "*** Begin Patch\n*** Update File: a b\n*** Move to: /c\n+*** Add File: no\n*** Delete File: d\n";
    for (agent, payload) in [
        (
            "opencode",
            json!({ "cwd": "/p", "tool_name": "apply_patch", "tool_input": { "patchText": patch } }),
        ),
        ("copilot", json!({ "cwd": "/p", "toolName": "apply_patch", "toolArgs": patch })),
    ] {
        let seen = portable(agent, "pre_tool_use", payload.to_string());
        assert_eq!(seen["paths"], json!(["/p/a b", "/c", "/p/d"]));
    }
}

#[test]
fn an_odd_payload_cannot_hide_a_command() {
    let deep = format!("{}{}", "[".repeat(5_000), "]".repeat(5_000));
    let start =
        format!(r#"{{"tool_name":"Bash","tool_input":{{"\ud800":{deep},"command":"rm \ud83d"#);
    let payload = [b"\xef\xbb\xbf", start.as_bytes(), b"\xff\"}}"].concat();
    let text = portable_text("claude", "pre_tool_use", payload);
    assert!(text.contains("\"tool\":\"shell\",\"tool_name\":\"Bash\",\"command\":\"rm \u{fffd}"));
}

#[test]
fn a_list_of_numbers_is_no_text() {
    let payload = json!({ "tool_name": "Bash", "tool_input": { "command": [108, 115] } });
    assert_eq!(portable("claude", "pre_tool_use", payload.to_string()).get("command"), None);
}

#[test]
fn an_unreadable_payload_is_refused_only_by_a_handler_that_asks() {
    let oversized = format!(r#"{{"tool_name":"Bash","text":"{}"}}"#, "x".repeat(64 << 20));
    for payload in ["{\"tool_name\":", "[]", &oversized] {
        let guard = |more| Project::with_hooks(&[("pre_tool_use", "exit 2", more)]);
        let ran = guard("tools = ['shell']").hook("gemini pre_tool_use", payload);
        assert!(
            !ran.stdout.contains("deny")
                && ran.stdout.contains("unreadable payload")
                && ran.stderr.contains("unreadable payload")
        );
        let ran =
            guard("tools = ['shell']\non_error = 'block'").hook("gemini pre_tool_use", payload);
        assert_eq!(ran.json()["decision"], "deny");
    }
}
