//! One call of a hook whose handler is `echo`, beside spec-kit's dispatcher and the bare handler.

use std::fs;
use std::path::Path;

use tapline_benches::table::{self, Target};

use crate::program::{Sandbox, binary, output, path_in};
use crate::samples::race;

const ROUNDS: usize = 200;
const PAYLOAD: &str = r#"{"session_id":"1","hook_event_name":"SessionStart","source":"startup"}"#;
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
        table::compare(&measure, "ms", seconds * 1e3, dispatcher * 1e3, Target::Fraction(15.0));
    }
    table::state("The `echo` handler alone", "ms", bare * 1e3, None);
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
