//! The handlers of spec-kit extensions, under `tapline hook`.

use serde_json::json;

use crate::project::{Project, recorded};

const OVERRIDES: &str = ".specify/integration-events.yml";

#[test]
fn enabled_extensions_run_after_the_projects_own_handlers() {
    let project = Project::with_spec_kit();
    project.write("tapline.toml", "[[hook]]\nevent = 'session_start'\nrun = 'echo own'");
    let ran = project.hook("claude session_start", "{}");
    assert_eq!(ran.stdout + &ran.stderr, "own\n\nhello\n");
}

#[test]
fn an_extension_reads_the_agents_own_payload() {
    let payload = recorded("copilot/user_prompt_submit");
    let ran = Project::with_spec_kit().hook("copilot user_prompt_submit", &payload);
    assert_eq!(ran.json()["additionalContext"], payload.trim());
}

#[test]
fn a_matcher_in_claudes_names_holds_on_every_agent() {
    let project = Project::with_spec_kit();
    for agent in ["claude", "codex", "copilot", "gemini", "qwen", "vibe"] {
        let call = |name| {
            project.hook(&format!("{agent} pre_tool_use"), recorded(&format!("{agent}/{name}")))
        };
        assert!(call("post_tool_use.edit").stdout.contains("went wrong"), "{agent}");
        assert_eq!(call("pre_tool_use").stdout, "", "{agent}");
    }
}

#[test]
fn a_matcher_is_whole_names_in_any_case_or_else_a_regular_expression() {
    let project = Project::with_spec_kit();
    for (matcher, tool, runs) in [
        ("deploy|ship", "Ship", true),
        ("deploy|ship", "deployer", false),
        ("deploy|ship", "airship", false),
        ("ship.*", "airship", true),
        ("ship.*", "Ship", false),
    ] {
        let handler = format!("{{command: speckit.demo.hello, matcher: '{matcher}'}}");
        let events = format!("{{post_tool_use: {handler}}}");
        project.write(OVERRIDES, &format!("integrations:\n  claude:\n    events: {events}\n"));
        let ran = project.hook("claude post_tool_use", json!({ "tool_name": tool }).to_string());
        assert_eq!(ran.stdout.contains("hello"), runs, "{matcher} {tool}");
    }
}

#[test]
fn a_handler_that_spec_kit_runs_itself_is_left_to_it() {
    let project = Project::with_spec_kit();
    let command =
        "python3 \"${CLAUDE_PROJECT_DIR}/.specify/events.py\" speckit.demo.hello session_start 60";
    let entry = json!({ "command": command, "__speckit_event__": true });
    project.write(
        ".claude/settings.json",
        &json!({ "hooks": { "SessionStart": [{ "hooks": [entry] }] } }).to_string(),
    );
    project.write(
        ".opencode/plugin/speckit-events.ts",
        r#"runEvent("speckit.demo.hello", "session_start", input)"#,
    );
    for (arguments, runs) in [
        ("claude session_start", false),
        ("copilot session_start", false),
        ("opencode session_start", false),
        ("claude post_tool_use", true),
        ("gemini session_start", true),
    ] {
        assert_eq!(project.hook(arguments, "{}").stdout.contains("hello"), runs, "{arguments}");
    }
}

#[test]
fn an_override_replaces_an_agents_handlers_unless_it_is_invalid() {
    let project = Project::with_spec_kit();
    let start_with = |events: &str| {
        project.write(OVERRIDES, &format!("integrations:\n  claude:\n    events: {events}\n"));
        project.hook("claude session_start", "{}")
    };
    assert_eq!(start_with("{}").stdout, "");
    let listed =
        "{session_start: [{command: cwd, timeout: null, matcher: null}, {command: hello}]}";
    assert_eq!(start_with(listed).stdout, "cwd is project root\n\nhello\n");
    let invalid = start_with("{sesion_start: {command: cwd}}");
    assert!(invalid.stdout.contains("\\n\\nhello\""), "{}", invalid.stdout);
    assert!(invalid.stderr.contains("did you mean \"session_start\"?"));

    start_with("{post_tool_use: {command: hello, matcher: 'mcp__.*'}}");
    for (tool, runs) in [("mcp__a__b", true), ("Bash", false)] {
        let ran = project.hook("claude post_tool_use", json!({ "tool_name": tool }).to_string());
        assert_eq!(ran.stdout.contains("hello"), runs);
    }
}

#[test]
fn events_that_were_switched_off_stay_off() {
    let project = Project::with_spec_kit();
    let state =
        json!({ "integration_settings": { "claude": { "parsed_options": { "events": "Off" } } } });
    project.write(".specify/integration.json", &state.to_string());
    assert_eq!(project.hook("claude session_start", "{}").stdout, "");
    assert_eq!(project.hook("codex session_start", "{}").stdout, "hello\n");
}
