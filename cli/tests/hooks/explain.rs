//! `tapline hook --explain`.

use crate::project::Project;

fn guarded() -> Project {
    Project::with_hooks(&[
        ("pre_tool_use", "echo lint", "tools = ['edit']"),
        ("pre_tool_use", r"printf '\033[2Jnote'", ""),
        ("pre_tool_use", "grep -q reboot && echo no >&2 && exit 2; true", "tools = ['shell']"),
        ("pre_tool_use", "true", ""),
    ])
}

#[test]
fn it_shows_each_handler_and_what_the_agent_would_receive() {
    let ran = guarded().run("hook gemini pre_tool_use --explain --command reboot");
    assert_eq!(ran.status, Some(0));
    for line in [
        "Event: pre_tool_use (gemini: BeforeTool)",
        "tapline.toml:1 not run: it is for other tools (see --tool)",
        "  stdout | \\u{1b}[2Jnote",
        "tapline.toml:9 refused",
        "tapline.toml:13 not run: an earlier handler refused",
        "gemini would receive:",
        "  {\"decision\":\"deny\",\"reason\":\"no\"}",
    ] {
        assert!(ran.stdout.lines().any(|shown| shown == line), "{line} in\n{}", ran.stdout);
    }
}

#[test]
fn it_says_when_output_would_be_lost() {
    let ran = guarded().run("hook gemini pre_tool_use --explain --tool edit --path a.txt");
    assert!(ran.stdout.contains("\"tool\":\"edit\",\"tool_name\":\"replace\",\"path\":\"/"));
    assert!(
        ran.stdout
            .ends_with("gemini would receive nothing: it takes no context at pre_tool_use.\n")
    );
    assert!(
        guarded()
            .run("hook vibe session_start --explain")
            .stdout
            .contains("vibe has no session_start")
    );
}

#[test]
fn its_json_has_the_real_reply() {
    let project = guarded();
    let report = project.run("hook claude pre_tool_use --explain --json").json();
    assert_eq!(report["reply"], project.hook("claude pre_tool_use", "").stdout);
    assert_eq!(report["steps"][0]["outcome"], "other_tool");
}

#[test]
fn it_fails_on_a_mistake() {
    let ran = Project::with_hooks(&[("stopp", "true", "")]).run("hook claude stop --explain");
    assert_eq!(ran.status, Some(1));
    assert!(ran.stdout.contains("tapline.toml:2: unknown event \"stopp\"; did you mean \"stop\"?"));
}

#[test]
fn it_can_fail_on_a_refusal() {
    for (command, status) in [("reboot", 3), ("ls", 0)] {
        let ran = guarded().run(&format!(
            "hook claude pre_tool_use --explain --fail-on-refusal --command {command}"
        ));
        assert_eq!(ran.status, Some(status));
    }
}
