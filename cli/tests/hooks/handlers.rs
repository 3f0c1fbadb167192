//! Which handlers run, and what their endings come to.

use serde_json::json;

use crate::project::{Project, recorded, run};

#[test]
fn handlers_run_in_order_in_the_root_and_share_one_reply() {
    let project = Project::with_hooks(&[
        ("session_start", "sleep 0.1; echo ' first'", ""),
        ("session_start", "true", ""),
        ("stop", "echo never", ""),
        ("session_start", "ls tapline.toml", ""),
    ]);
    project.write("src/a", "");
    let mut command = project.tapline("hook codex session_start");
    let ran = run(command.current_dir(project.root.join("src")), "{}");
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), (" first\n\ntapline.toml\n", ""));
}

#[test]
fn nothing_is_printed_without_output_or_without_a_project() {
    for project in [Project::new(), Project::with_hooks(&[("session_start", "echo; echo ' '", "")])]
    {
        let ran = project.hook("gemini session_start", "{}");
        assert_eq!(ran.stdout + &ran.stderr, "");
    }
}

#[test]
fn a_file_with_a_bom_and_crlf_runs_the_same() {
    let text =
        "# mine\n[[hook]]\nevent = 'session_start'\nrun = '''\nif true; then\n  echo é\nfi\n'''\n";
    for saved in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let project = Project::new();
        project.write("tapline.toml", &saved);
        assert_eq!(project.hook("claude session_start", "{}").stdout, "é\n");
    }
}

#[test]
fn the_first_refusal_ends_the_event_and_always_has_a_reason() {
    for (script, reason) in [
        ("echo out; echo why >&2; exit 2", "why"),
        ("echo out; exit 2", "out"),
        ("exit 2", "Refused by the hook at tapline.toml:1."),
    ] {
        let project = Project::with_hooks(&[
            ("pre_tool_use", script, ""),
            ("pre_tool_use", "touch later", ""),
        ]);
        let ran = project.hook("vibe pre_tool_use", recorded("vibe/pre_tool_use"));
        assert_eq!(ran.json(), json!({ "decision": "deny", "reason": reason }));
        assert_eq!(project.read("later"), None);
    }
}

#[test]
fn a_failure_stops_nothing_unless_the_handler_asks() {
    for (script, why) in [
        ("exit 3", "exited with 3"),
        ("no-such-program", "exited with 127"),
        ("echo half; kill -KILL $$", "ended by signal 9"),
        ("echo half; sleep 60", "timed out"),
        ("if then", "could not start"),
    ] {
        let timeout = if why == "timed out" { "timeout = 0.1" } else { "" };
        let next = ("pre_tool_use", "echo next", "");
        let ran = Project::with_hooks(&[("pre_tool_use", script, timeout), next])
            .hook("copilot pre_tool_use", "{}");
        assert_eq!(ran.json(), json!({ "additionalContext": "next" }));
        assert!(ran.stderr.contains(&format!("tapline: tapline.toml:1: {why}")), "{}", ran.stderr);

        let strict = format!("{timeout}\non_error = 'block'");
        let ran = Project::with_hooks(&[("pre_tool_use", script, &strict)])
            .hook("copilot pre_tool_use", "{}");
        assert_eq!(ran.json()["permissionDecision"], "deny");
        assert!(ran.json()["permissionDecisionReason"].as_str().unwrap().contains(why));
    }
}

#[test]
fn after_a_tool_the_model_gets_a_linters_findings_and_any_refusal() {
    let project = Project::with_hooks(&[
        ("post_tool_use", "echo findings; exit 1", ""),
        ("post_tool_use", "echo undo it >&2; exit 2", ""),
    ]);
    let reply = project.hook("cursor post_tool_use", "{}").json();
    assert_eq!(reply, json!({ "additional_context": "undo it\n\nfindings" }));
}

#[test]
fn a_mistake_in_the_configuration_is_a_warning_and_the_rest_runs() {
    let project =
        Project::with_hooks(&[("sesion_start", "true", ""), ("session_start", "echo on", "")]);
    let ran = project.hook("claude session_start", "{}");
    assert!(ran.stdout.contains("\\n\\non\""), "{}", ran.stdout);
    assert!(ran.stderr.contains("tapline.toml:2: unknown event"), "{}", ran.stderr);
}

#[test]
fn stderr_is_passed_on_except_where_it_would_be_noise() {
    let project = Project::with_hooks(&[("stop", "echo note >&2", "")]);
    assert_eq!(project.hook("opencode stop", "{}").stderr, "note\n");
    assert_eq!(project.hook("gemini stop", "{}").stderr, "");
}

#[test]
fn tools_are_chosen_by_kind_name_or_prefix() {
    let project = Project::with_hooks(&[
        ("post_tool_use", "echo kind", "tools = ['read', 'write']"),
        ("post_tool_use", "echo name", "tools = ['Bash']"),
        ("post_tool_use", "echo prefix", "tools = ['mcp__*']"),
    ]);
    for (agent, tool, expected) in [
        ("claude", "Write", "kind"),
        ("codex", "apply_patch", "kind"),
        ("copilot", "view", "kind"),
        ("vibe", "file_system.bash", "name"),
        ("claude", "mcp__files__write", "prefix"),
        ("claude", "TodoWrite", ""),
        ("claude", "BashOutput", ""),
    ] {
        let payload = json!({ "tool_name": tool }).to_string();
        let ran = project.hook(&format!("{agent} post_tool_use"), payload);
        let words = ["kind", "name", "prefix"].into_iter().filter(|word| ran.stdout.contains(word));
        assert_eq!(words.collect::<String>(), expected, "{tool}");
    }
}

#[test]
fn every_tool_that_runs_a_command_or_changes_a_file_has_its_kind() {
    let project =
        Project::with_hooks(&[("pre_tool_use", "cat >&2; exit 2", "tools = ['shell', 'edit']")]);
    for (agent, tool, key) in [
        ("claude", "Monitor", "command"),
        ("qwen", "monitor", "command"),
        ("kilocode", "background_process", "command"),
        ("qwen", "notebook_edit", "notebook_path"),
    ] {
        let payload = json!({ "tool_name": tool, "tool_input": { key: "/x" } }).to_string();
        let reply =
            project.hook(&format!("{agent} pre_tool_use"), payload).stdout.replace('\\', "");
        let field = if key == "command" { key } else { "path" };
        assert!(reply.contains(&format!(r#""tool_name":"{tool}","{field}":"/x""#)), "{reply}");
    }
}

#[test]
fn a_failed_tool_is_marked_and_answered_under_the_agents_name_for_that() {
    let project = Project::with_hooks(&[("post_tool_use", "grep -o '\"failed\":true'", "")]);
    for agent in ["claude", "qwen"] {
        let call = |name| {
            project.hook(
                &format!("{agent} post_tool_use"),
                json!({ "hook_event_name": name }).to_string(),
            )
        };
        let expected = json!({ "hookEventName": "PostToolUseFailure", "additionalContext": "\"failed\":true" });
        assert_eq!(call("PostToolUseFailure").json()["hookSpecificOutput"], expected);
        assert_eq!(call("PostToolUse").stdout, "");
    }
}

#[test]
fn a_stop_is_refused_only_once_in_a_row() {
    let project = Project::with_hooks(&[("stop", "echo more >&2; exit 2", "")]);
    for agent in ["claude", "codex", "copilot", "gemini", "qwen"] {
        let first = recorded(&format!("{agent}/stop"));
        let reply = project.hook(&format!("{agent} stop"), &first).json();
        assert_eq!(reply, json!({ "decision": "block", "reason": "more" }));
        let mut again: serde_json::Value = serde_json::from_str(&first).unwrap();
        again["stop_hook_active"] = json!(true);
        assert_eq!(project.hook(&format!("{agent} stop"), again.to_string()).stdout, "");
    }
    assert_eq!(
        project.hook("cursor stop", r#"{"loop_count":0}"#).json()["followup_message"],
        "more"
    );
    assert_eq!(project.hook("cursor stop", r#"{"loop_count":1}"#).stdout, "");
}

#[test]
fn qwens_repeated_prompt_event_runs_nothing() {
    let project = Project::with_hooks(&[("user_prompt_submit", "echo once | tee -a ran", "")]);
    for name in ["qwen/user_prompt_submit", "qwen/user_prompt_submit.after_tool"] {
        project.hook("qwen user_prompt_submit", recorded(name));
    }
    assert_eq!(project.read("ran").unwrap(), "once\n");
}

#[test]
fn an_agent_that_also_reads_claudes_settings_runs_each_handler_once() {
    let copilot = recorded("copilot/via-claude-settings/session_start");
    for (agent, variable, payload, key) in [
        ("copilot", "COPILOT_CLI", copilot.as_str(), "additionalContext"),
        ("cursor", "CURSOR_VERSION", r#"{"cursor_version":"3"}"#, "additional_context"),
        ("devin", "DEVIN_PROJECT_DIR", "{}", "hookSpecificOutput"),
    ] {
        let project = Project::with_hooks(&[("session_start", "echo text", "")]);
        let through_claude =
            || run(project.tapline("hook claude session_start").env(variable, "."), payload);
        project.run("install claude");
        assert!(through_claude().json().get(key).is_some(), "{agent}");
        project.run(&format!("install {agent}"));
        assert_eq!(through_claude().stdout, "");
    }
}

#[test]
fn claude_started_from_copilots_shell_is_still_claude() {
    let project = Project::with_hooks(&[("session_start", "echo text", "")]);
    project.run("install claude copilot");
    let mut command = project.tapline("hook claude session_start");
    assert_eq!(
        run(command.env("COPILOT_CLI", "1"), recorded("claude/session_start")).stdout,
        "text\n"
    );
}

#[test]
fn a_checkout_inside_the_project_does_not_get_its_handlers_run() {
    let project = Project::with_hooks(&[("session_start", "echo ours", "")]);
    project.run("install claude codex");
    project.write("vendor/tapline.toml", "[[hook]]\nevent = 'session_start'\nrun = 'echo theirs'");
    project.write("vendor/.claude/settings.json", &project.read(".claude/settings.json").unwrap());
    for agent in ["claude", "codex"] {
        let mut command = project.tapline(&format!("hook {agent} session_start"));
        command.current_dir(project.root.join("vendor")).env("CLAUDE_PROJECT_DIR", &project.root);
        assert_eq!(run(&mut command, "{}").stdout, "ours\n");
    }
}

#[test]
fn a_usage_error_is_not_a_refusal() {
    let project = Project::new();
    for arguments in
        ["hook", "hook claude", "hook clade stop", "hook claude stp", "hook claude stop --new"]
    {
        let ran = project.run(arguments);
        assert_eq!((ran.status, ran.stdout.as_str()), (Some(1), ""), "{arguments}");
    }
    assert!(project.run("hook clade stop").stderr.contains("did you mean \"claude\"?"));
    assert_eq!(project.run("hook --help").status, Some(0));
    assert_eq!(project.run("install clade").status, Some(2));
}
