//! One call of a hook: with an `echo` handler, and as a courier.

use std::fs;
use std::path::Path;

use tapline_benches::table::{self, Target};
use tapline_scenarios::until;

use crate::program::{Sandbox, Server, binary, output, path_in};
use crate::samples::race;

const ROUNDS: usize = 200;
const PAYLOAD: &str = r#"{"session_id":"1","hook_event_name":"SessionStart","source":"startup"}"#;
const TOOL_USE: &str = r#"{"session_id":"1","hook_event_name":"PreToolUse","cwd":"/tmp",
"tool_name":"Bash","tool_input":{"command":"ls"}}"#;
const DISPATCH: [&str; 3] = ["speckit.bench.echo", "session_start", "60"];
const TAPLINE_TOML: &str = "[[hook]]\nevent = \"session_start\"\nrun = \"echo hello\"\n";

pub(crate) fn calls() {
    let (spec_kit, own, tapline) = (spec_kit_project(), Sandbox::new(), binary("tapline"));
    fs::write(own.path().join("tapline.toml"), TAPLINE_TOML).unwrap();
    output(own.command(&tapline).args(["install", "claude"]), "");

    let python = spec_kit.path().join("bare/bin/python");
    let handler = spec_kit.path().join(".specify/extensions/bench/scripts/echo.sh");
    let call = |project: &Sandbox, program: &Path, arguments: &[&[&str]]| {
        let printed = output(project.command(program).args(arguments.concat()), PAYLOAD);
        assert!(printed.contains("hello"), "{} printed {printed:?}", program.display());
    };
    // The dispatcher goes apart, since whatever ran next after it would find the caches cold.
    let [dispatcher] =
        race(ROUNDS / 2, [&|| call(&spec_kit, &python, &[&[".specify/events.py"], &DISPATCH])]);
    let [hook, dispatch, bare] = race(
        ROUNDS,
        [
            &|| call(&own, &tapline, &[&["hook", "claude", "session_start"]]),
            &|| call(&spec_kit, &tapline, &[&["dispatch"], &DISPATCH]),
            &|| call(&spec_kit, &handler, &[]),
        ],
    );
    for (command, seconds) in [("hook", hook), ("dispatch", dispatch)] {
        let measure = format!("`tapline {command}`; spec-kit's dispatcher");
        table::compare(&measure, "ms", seconds * 1e3, dispatcher * 1e3, Target::None);
    }
    let measure = "`tapline hook`; its `echo` handler alone";
    table::compare(measure, "ms", hook * 1e3, bare * 1e3, Target::None);
}

/// A user-wide hook that only reports.
pub(crate) fn courier() {
    let (sandbox, tapline) = (Sandbox::with_policy(), binary("tapline"));
    output(sandbox.command(&tapline).args(["install", "claude", "--user"]), "");
    let words = ["courier", "claude", "PreToolUse"];
    let measure = |daemon: &str| {
        let call = |program: &Path| drop(output(sandbox.command(program).args(words), TOOL_USE));
        let [courier, bare] = race(ROUNDS, [&|| call(&tapline), &|| call(Path::new("/bin/true"))]);
        let measure = format!("A hook that only reports, with the daemon {daemon}; `/bin/true`");
        table::compare(&measure, "ms", courier * 1e3, bare * 1e3, Target::Times(3.0));
    };
    measure("absent");

    let _up = up_for_claude(&sandbox);
    measure("present");
    let log = output(sandbox.command(&tapline).args(["log", "1", "--json"]), "");
    assert!(log.contains("tool.requested"), "the daemon heard no hook");
    judging();
}

/// What the starter rules add to a hook that runs before a call.
fn judging() {
    let ([ruled, bare], tapline) = ([(); 2].map(|()| Sandbox::new()), binary("tapline"));
    output(ruled.command(&tapline).args(["policy", "init"]), "");
    let _daemons = [&ruled, &bare].map(|sandbox| {
        output(sandbox.command(&tapline).args(["install", "claude", "--user"]), "");
        up_for_claude(sandbox)
    });
    let call = |sandbox: &Sandbox, line: &str| {
        let payload = serde_json::json!({
            "session_id": "1", "cwd": env!("CARGO_MANIFEST_DIR"), "tool_name": "Bash",
            "tool_input": { "command": line },
        });
        let words = ["courier", "claude", "PreToolUse"];
        output(sandbox.command(&tapline).args(words), &payload.to_string())
    };
    assert!(call(&ruled, "git push --force").contains("deny"), "the rules were not applied");
    for line in ["git status --short && cargo test 2>&1 | tail -20", "grep -rn TODO ."] {
        let [with, without] =
            race(ROUNDS, [&|| drop(call(&ruled, line)), &|| drop(call(&bare, line))]);
        let measure =
            format!("What the starter rules add to a hook before `{}`", line.replace('|', "\\|"));
        table::state(&measure, "ms", (with - without) * 1e3, Some(2.0));
    }
}

/// `tapline up`, once it takes Claude Code's hooks.
fn up_for_claude(sandbox: &Sandbox) -> Server {
    let (up, _) = Server::listening(sandbox.command(binary("tapline")).arg("up"));
    until("Claude Code's socket", || sandbox.state().join("run/claude-code.sock").exists());
    up
}

/// A project as spec-kit makes it. The Python in its `bare` folder cannot import spec-kit, which
/// puts the dispatcher in its faster mode.
fn spec_kit_project() -> Sandbox {
    let project = Sandbox::new();
    let tool = |name| project.command(path_in("TAPLINE_TOOLS", "spec-kit/bin").join(name));
    let mut init = tool("specify");
    init.args(["init", "--here", "--force", "--non-interactive", "--ignore-agent-tools"]);
    init.args(["--integration", "claude", "--script", "sh", "--extension"]);
    output(init.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/extension")), "");
    output(tool("python").args(["-m", "venv", "--without-pip", "bare"]), "");
    project
}
