//! Input past a limit switches no guard off.

use crate::project::{Project, finish, recorded, start};

#[test]
fn a_manifest_too_deep_or_too_large_to_load_is_named_and_guards_still_run() {
    let project = Project::with_hooks(&[("pre_tool_use", "echo no >&2; exit 2", "")]);
    let doubling = (1..64).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    for (manifest, fault) in [
        ("- ".repeat(200_000), "extension.yml:1: nested deeper than the limit"),
        (format!("a0: &a0 x\n{}", doubling.collect::<String>()), "expands past the limit"),
    ] {
        project.write(".specify/extensions/a/extension.yml", &manifest);
        let reply = project.hook("claude pre_tool_use", recorded("claude/pre_tool_use")).json();
        assert_eq!(reply["hookSpecificOutput"]["permissionDecisionReason"], "no");
        assert!(reply["systemMessage"].as_str().unwrap().contains(fault), "{reply}");
    }
}

#[test]
fn a_blocking_guard_refuses_a_call_whose_payload_does_not_come() {
    let guard = ("pre_tool_use", "true", "tools = ['shell']\non_error = 'block'");
    let project = Project::with_hooks(&[guard]);
    let mut child = start(&mut project.tapline("hook claude pre_tool_use"));
    let _open = child.stdin.take();
    assert_eq!(
        finish(child).json()["hookSpecificOutput"]["permissionDecisionReason"],
        "The hook at tapline.toml:1 failed: unreadable payload: none came in time."
    );
}
