//! One verdict among 1,000 rules, with the parsing of its line and its looks at the real disk.

use tapline_benches::table;
use tapline_core::policy::{Act, Case, Decision, Rules};
use tapline_journal::Home;

use crate::samples;

const RULES: usize = 1000;
const PROGRAMS: [&str; 5] = ["git", "cargo", "npm", "make", "docker"];

/// Mostly commands, of few programs, as people write them. The rules that match come last.
fn file() -> String {
    let rule = |number: usize| {
        let program = PROGRAMS[number / 10 % PROGRAMS.len()];
        let (decision, condition) = match number % 10 {
            0 => ("deny", format!("paths = ['**/secret{number}.*', '/srv/vault{number}']")),
            1 => ("allow", format!("paths = ['lib{number}/**/*.rs']")),
            2 => ("allow", format!("hosts = ['*.docs{number}.example']")),
            3 | 4 => ("deny", format!("commands = ['{program} wipe{number} *']")),
            _ => ("allow", format!("commands = ['{program} task{number} *', 'tool{number}']")),
        };
        format!("[[rule]]\nname = 'r{number}'\ndecision = '{decision}'\n{condition}\n")
    };
    let last = "[[rule]]\nname = 'a'\ndecision = 'allow'\npaths = ['src/**']\n\
        [[rule]]\nname = 'b'\ndecision = 'allow'\ncommands = ['git status *', 'cargo test *', 'tail *']\n";
    (2..RULES).map(rule).collect::<String>() + last
}

pub(crate) fn deciding() {
    let folder = tempfile::tempdir().unwrap();
    let (path, project) = (folder.path().join("policy.toml"), folder.path().join("shop"));
    std::fs::create_dir_all(project.join("src")).unwrap();
    std::fs::write(&path, file()).unwrap();
    let read = || tapline_host::read_rules(&path, &Home::new(folder.path().join("state")));
    let rules = read().unwrap().unwrap();
    for (name, act, subject, decision) in [
        ("a command", Act::Shell, "git status --short", Decision::Allow),
        (
            "three commands",
            Act::Shell,
            "git status && cargo test -p shop 2>&1 | tail -n 20",
            Decision::Allow,
        ),
        ("a wrapped deny", Act::Shell, "sudo sh -c 'docker wipe994 --all'", Decision::Deny),
        ("an edit", Act::Edit, "src/cart/total.rs", Decision::Allow),
    ] {
        let mut case = Case::default();
        (case.act, case.project) = (act, project.to_str().map(str::to_owned));
        match act {
            Act::Shell => case.command = Some(subject.to_owned()),
            _ => case.paths.push(subject.to_owned()),
        }
        let [seconds] =
            samples::race(2000, [&|| assert_eq!(rules.judge(&case).decision, decision)]);
        table::state(
            &format!("Deciding {name} with 1,000 rules"),
            "µs",
            seconds * 1e6,
            Some(100.0),
        );
    }
    let [seconds] = samples::race(5, [&|| assert!(read().is_ok())]);
    table::state("Reading 1,000 rules", "ms", seconds * 1e3, None);
}
