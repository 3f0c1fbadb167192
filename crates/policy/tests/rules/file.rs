use std::time::Duration;

use tapline_core::policy::{Limit, Measure};
use tapline_policy::{Act, MAX_FILE_BYTES, RuleSet};

use crate::{expect, rule, rules, surroundings};

#[test]
fn a_file_as_people_save_it_means_the_same() {
    let clean =
        rule("a", "allow", "commands = ['ls *']") + "[unanswered]\nreject_after = \"1h 30m\"\n";
    let inline = "rule = [{ name = 'a', decision = 'allow', commands = 'ls *' }]\nunanswered.reject_after = '90m'";
    for file in [&clean, &format!("\u{feff}# mine\r\n{}", clean.replace('\n', " # x\r\n")), inline]
    {
        expect(&rules(file), Act::Shell, "allow", &["ls -l"]);
        assert_eq!(rules(file).into_policy().reject_after, Some(Duration::from_secs(5400)));
    }
}

#[test]
fn an_empty_file_has_no_rules_and_the_digest_of_its_bytes() {
    let policy = rules("").into_policy();
    assert_eq!(policy.count, 0);
    assert_eq!(policy.digest, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
}

#[test]
fn beside_a_hubs_rules_a_deny_of_either_wins_and_the_shorter_wait_counts() {
    let own = rule("a", "allow", "commands = ['git *', 'cat *']")
        + &rule("b", "deny", "commands = ['ls -R *']")
        + "[unanswered]\nreject_after = '1h'";
    let hubs = rule("a", "allow", "commands = ['ls *']")
        + &rule("b", "deny", "commands = ['git push *']")
        + &rule("c", "deny", "paths = ['**/.env']")
        + "[unanswered]\nreject_after = '1m'";
    let both = rules(&own).beside(rules(&hubs));
    expect(&both, Act::Shell, "allow", &["git status && ls"]);
    expect(&both, Act::Shell, "deny", &["git push", "ls -R", "cat .env"]);
    let policy = both.into_policy();
    assert_eq!((policy.count, policy.reject_after), (5, Some(Duration::from_secs(60))));
}

#[test]
fn limits_replace_the_usual_ones_and_ask_unless_they_say_cancel() {
    assert_eq!(rules("").into_policy().limits, Limit::USUAL);
    let file = "[limits]\nsilence = false\nrun_time = '2h'\ncost = { at = 2.5, then = 'cancel' }";
    let [run_time, cost] =
        [Limit::new(Measure::RunTime, 7_200_000.0, false), Limit::new(Measure::Cost, 2.5, true)];
    assert_eq!(rules(file).into_policy().limits, [Limit::USUAL[0], run_time, cost]);
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let allow = |conditions| rule("a", "allow", conditions);
    for (file, expected) in [
        (
            allow("comands = ['ls']"),
            "line 4: \"comands\" is not a key here: did you mean commands?",
        ),
        (allow(""), "line 1: this rule would allow everything"),
        (allow("commands = []"), "line 4: commands: the list is empty"),
        (allow("commands = [\n'ls',\n1]"), "line 6: commands: it must be text"),
        (allow("commands = ['ls a?']"), "line 4: commands: only * is a wildcard"),
        (allow("commands = ['git*']"), "line 4: commands: a program's name cannot"),
        (allow("commands = ['!ls']"), "line 4: commands: it has only exceptions"),
        (allow("commands = ['ls && pwd']"), "line 4: commands: a pattern is one command"),
        (allow("commands = ['A=1']"), "line 4: commands: a pattern is plain words"),
        (allow("commands = ['ls ~']"), "line 4: commands: a word with ~"),
        (allow("commands = 'ls'\nhosts = 'a'"), "line 1: a rule with hosts takes no"),
        (allow("paths = ['../a']"), "line 4: paths: a pattern cannot have .."),
        (allow("paths = ['a**']"), "line 4: paths: recursive wildcards"),
        (allow("hosts = ['https://a.example']"), "line 4: hosts: a host is a name"),
        (allow("projects = ['shop']"), "line 4: projects: a project is a path"),
        (allow("agents = ['cloud']"), "line 4: agents: the agents are opencode"),
        (allow("tools = 'x'").repeat(2), "line 5: an earlier rule has the same name"),
        (rule("a", "yes", ""), "line 3: decision: it must be"),
        (rule("unanswered", "deny", ""), "line 2: name:"),
        ("[rule]\nname = 'a'".into(), "line 1: each rule starts with [[rule]]"),
        ("[unanswered]\nreject_after = '30'".into(), "line 2: reject_after: it must be a time"),
        ("[unanswered]\nreject_after = '-5m'".into(), "line 2: reject_after: it must be a time"),
        ("[unanswered]\nallow_after = '5m'".into(), "line 2: \"allow_after\" is not a key"),
        ("[limits]\nrepeats = 0".into(), "line 2: repeats: it must be a whole number above 0"),
        ("[limits]\nrun_time = 30".into(), "line 2: run_time: it must be a time"),
        ("[limits]\ncost = { then = 'cancel' }".into(), "line 2: cost: it must be a number of"),
        ("[limits]\ncost = { at = 1, then = 'stop' }".into(), "line 2: then: it must be"),
        ("\n[[rule".into(), "line 2: "),
        ("#".repeat(MAX_FILE_BYTES + 1), "line 1: the file is over 1 MiB"),
    ] {
        let error =
            RuleSet::parse(file.as_bytes(), surroundings()).map(drop).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}, not {expected}");
    }
}
