//! A mistake in `tapline.toml` never switches a blocking guard off, and the person hears of it.

use serde_json::{Value, json};

use crate::project::Project;

const GUARD: &str = "[[hook]]\nevent = 'pre_tool_use'\ntools = ['shell']\non_error = 'block'\n\
                     run = 'if grep -q reboot; then echo guarded >&2; exit 2; fi'\n";

fn with_file(text: &str) -> Project {
    let project = Project::new();
    project.write("tapline.toml", text);
    project
}

fn refusal(project: &Project, tool: &str, input: Value) -> Option<String> {
    let payload = json!({ "tool_name": tool, "tool_input": input }).to_string();
    let reply = project.hook("claude pre_tool_use", payload).json();
    assert!(reply["systemMessage"].as_str().unwrap().contains("tapline.toml:"), "{reply}");
    reply["hookSpecificOutput"]["permissionDecisionReason"].as_str().map(str::to_owned)
}

fn of_command(project: &Project, command: &str) -> Option<String> {
    refusal(project, "Bash", json!({ "command": command }))
}

#[test]
fn a_guard_holds_beside_a_mistake_elsewhere() {
    for text in [
        format!("oops = \n{GUARD}"),
        format!("{GUARD}[[hook]]\nevent = 'stop'\nrun = \"open\n# on_error = 'block'\n"),
        format!("[[hook]]\nrun = '''\n{GUARD}"),
        format!("[[hook]]\noops = \non_error = 'allow'\n{GUARD}"),
    ] {
        let project = with_file(&text);
        assert_eq!(of_command(&project, "reboot").as_deref(), Some("guarded"), "{text}");
        assert_eq!(of_command(&project, "ls"), None, "{text}");
    }
}

#[test]
fn a_broken_guard_refuses_with_the_line_at_fault() {
    for (right, wrong, line) in [
        ("fi'\n", "fi'\noops = \n", 8),
        ("on_error", "on_eror", 6),
        ("on_error", "if_it_fails", 6),
        ("'block'", "'blok'", 6),
        ("'block'", "block", 6),
        ("'block'", "", 6),
        ("pre_tool_use", "PreToolUse", 4),
        ("event", "evnt", 4),
        ("'shell'", "'shel'", 5),
        ("[[hook]]", "[[hooks]]", 3),
        ("[[hook]]", "[hook]", 3),
        ("[[hook]]", "[[hook]", 3),
        ("[[hook]]", "", 4),
        ("fi'", "fi", 7),
    ] {
        let project = with_file(&format!("# Ours\n\n{}", GUARD.replacen(right, wrong, 1)));
        let reason = of_command(&project, "ls").expect(wrong);
        assert!(reason.contains(&format!("/tapline.toml:{line}: ")), "{wrong}: {reason}");
    }
}

#[test]
fn a_guard_in_a_file_of_another_encoding_refuses() {
    let wide = format!("\u{feff}{GUARD}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [wide, [b"# caf\xe9\n", GUARD.as_bytes()].concat()] {
        let project = Project::new();
        std::fs::write(project.root.join("tapline.toml"), bytes).unwrap();
        assert!(of_command(&project, "ls").unwrap().contains("not UTF-8"));
    }
}

#[test]
fn a_broken_guard_refuses_only_what_it_was_to_check() {
    let project = with_file(&format!("{GUARD}oops = "));
    assert_eq!(refusal(&project, "Edit", json!({ "file_path": "a.txt" })), None);
    assert_eq!(project.hook("claude user_prompt_submit", "{}").json().get("decision"), None);

    let project =
        with_file("[[hook]]\nevent = 'user_prompt_sumbit'\nrun = 'x'\non_error = 'block'");
    assert_eq!(project.hook("claude user_prompt_submit", "{}").json()["decision"], "block");
    assert_eq!(of_command(&project, "ls"), None);
}

#[test]
fn the_file_can_be_mended_from_the_agent_and_nothing_else_touched() {
    let project = with_file("[[hook]]\nevent = 'pre_tool_use'\nrun = 'x'\non_eror = 'block'");
    for (tool, path, is_refused) in [
        ("Read", "tapline.toml", false),
        ("Edit", "./tapline.toml", false),
        ("Write", "tapline.toml", false),
        ("Write", "src/tapline.toml", true),
        ("Bash", "tapline.toml", true),
        ("mcp__files__upload", "tapline.toml", true),
    ] {
        let refused = refusal(&project, tool, json!({ "file_path": path }));
        assert_eq!(refused.is_some(), is_refused, "{tool} {path}");
    }
    for (more, is_refused) in [("", false), ("*** Delete File: a.txt\n", true)] {
        let input = json!({ "command": format!("*** Update File: tapline.toml\n{more}") });
        let payload = json!({ "tool_name": "apply_patch", "tool_input": input }).to_string();
        assert_eq!(project.hook("codex pre_tool_use", payload).stdout.contains("deny"), is_refused);
    }
}

#[test]
fn each_agent_is_given_the_mistake_in_a_form_that_it_shows() {
    let project = with_file("oops = \n[[hook]]\nevent = 'session_start'\nrun = 'echo text'");
    for (agent, pointer) in [
        ("claude", "/systemMessage"),
        ("codex", "/systemMessage"),
        ("gemini", "/systemMessage"),
        ("qwen", "/systemMessage"),
        ("opencode", "/systemMessage"),
        ("copilot", "/additionalContext"),
        ("cursor", "/additional_context"),
    ] {
        let reply = project.hook(&format!("{agent} session_start"), "{}").json();
        assert!(
            reply.pointer(pointer).unwrap().to_string().contains("tapline.toml:1: "),
            "{agent}"
        );
        assert!(reply.to_string().contains("text\""), "{reply}");
    }
    assert!(project.hook("vibe pre_tool_use", "{}").json()["system_message"].is_string());
}

#[test]
fn the_person_hears_of_a_guard_that_crashed_but_not_of_one_with_no_objection() {
    let project = Project::with_hooks(&[("pre_tool_use", "./missing.sh", "")]);
    let message = "tapline: the hook at tapline.toml:1 checked nothing: exited with 127";
    assert_eq!(
        project.hook("claude pre_tool_use", "{}").json(),
        json!({ "systemMessage": message })
    );
    let project = Project::with_hooks(&[("pre_tool_use", "grep -q reboot && exit 2", "")]);
    assert_eq!(project.hook("claude pre_tool_use", "{}").stdout, "");
}
