//! `tapline dispatch` against the cases recorded from spec-kit's own dispatcher.

use std::fs;

use serde_json::{Value, json};

use crate::project::{Project, finish, fixture, run, start};

/// What tapline does where spec-kit has a fault: the exit status and stdout.
fn corrected(name: &str) -> (i64, &'static str) {
    match name {
        "handler_exit_7_still_wrapped" => {
            (7, r#"{"hook_specific_output": {"additional_context": "partial\n"}}"#)
        }
        "handler_killed_by_sigterm" => (143, ""),
        "cr_and_crlf_become_lf" => (0, "a\r\nb\rc\n"),
        "non_utf8_output" => (0, "caf\u{fffd}\n"),
        _ => panic!("{name} is a quirk that the docs do not cover"),
    }
}

fn comparable(stdout: &str) -> Value {
    serde_json::from_str(stdout).unwrap_or_else(|_| json!(stdout))
}

fn check_cases(wanted: impl Fn(&str) -> bool) -> usize {
    let project = Project::with_spec_kit();
    let cases = fs::read_to_string(fixture("spec-kit/dispatcher-cases.json")).unwrap();
    let mut cases: Vec<Value> = serde_json::from_str(&cases).unwrap();
    cases.retain(|case| wanted(case["name"].as_str().unwrap()));
    for case in &cases {
        let text = |key: &str| case[key].as_str().unwrap();
        let (status, stdout) = match case.get("upstream_quirk") {
            Some(_) => corrected(text("name")),
            None => (case["expected_exit"].as_i64().unwrap(), text("expected_stdout")),
        };
        let mut command = project.tapline("dispatch");
        command.args(case["argv"].as_array().unwrap().iter().filter_map(Value::as_str));
        command.current_dir(project.root.join(".specify/extensions"));
        let ran = run(command.env("PATH", std::env::var_os("PATH").unwrap()), text("stdin"));
        assert_eq!(ran.status.map(i64::from), Some(status), "{case}: {}", ran.stderr);
        assert_eq!(comparable(&ran.stdout), comparable(stdout), "{case}");
        if case.get("upstream_quirk").is_none() {
            assert_eq!(ran.stderr.is_empty(), text("observed_stderr").is_empty(), "{case}");
        }
    }
    cases.len()
}

#[test]
fn the_recorded_cases_give_the_same_status_and_output() {
    assert_eq!(check_cases(|name| !name.starts_with("py_")), 31);
}

#[test]
#[ignore = "needs python3"]
fn the_recorded_python_case_gives_the_same_status_and_output() {
    assert_eq!(check_cases(|name| name.starts_with("py_")), 1);
}

#[test]
fn a_scripts_arguments_are_split_but_not_expanded() {
    let project = Project::with_spec_kit();
    for (command, stdout) in [
        ("args", "[--json][two words][it is][$HOME][{ARGS}][a b][*] n=7\n"),
        ("quotedargs", "[--json] n=1\n"),
        ("dotdot", "hello\n"),
        ("quiet", ""),
    ] {
        let ran =
            project.run(&format!("dispatch speckit.demo.{command} stop 60 plain Stop --extra"));
        assert_eq!(ran.stdout + &ran.stderr, stdout);
    }
    assert_eq!(project.run("dispatch speckit.demo.hello stop -1").status, Some(2));
}

#[test]
fn command_files_are_read_as_yaml_however_they_were_saved() {
    let project = Project::with_spec_kit();
    project.write_script(".specify/scripts/core.sh", "echo core $#");
    for file in [
        "\u{feff}---\r\nscripts:\r\n  sh: scripts/core.sh # why\r\n---\r\n",
        "---\nscripts: {sh: 'scripts/core.sh'}\n---\n",
    ] {
        project.write(".specify/templates/commands/plan.md", file);
        assert_eq!(project.run("dispatch speckit.plan stop").stdout, "core 0\n");
    }
}

#[test]
fn a_variant_that_cannot_run_here_gives_way_to_one_that_can() {
    let project = Project::with_spec_kit();
    project.write(".specify/init-options.json", r#"{"script": "ps"}"#);
    let file = "---\nscripts:\n  ps: scripts/hello.ps1\n  py: scripts/hello.py\n---\n";
    project.write(".specify/extensions/demo/commands/hello.md", file);
    project.write_script(".venv/bin/python", "echo ${1##*/}");
    let ran = run(project.tapline("dispatch hello stop").env("PATH", "/nowhere"), "");
    assert_eq!(ran.stdout, "hello.py\n");
}

#[test]
fn a_damaged_registry_runs_nothing() {
    let project = Project::with_spec_kit();
    for registry in ["{", "[]"] {
        project.write(".specify/extensions/.registry", registry);
        let ran = project.run("dispatch wake stop");
        assert_eq!((ran.status, ran.stdout.as_str()), (Some(0), ""));
        assert!(ran.stderr.contains(".registry"));
    }
}

#[test]
fn the_timeout_covers_reading_stdin() {
    let project = Project::with_spec_kit();
    let mut child = start(&mut project.tapline("dispatch hello stop 1"));
    let _open = child.stdin.take();
    assert_eq!(finish(child).status, Some(2));
}
