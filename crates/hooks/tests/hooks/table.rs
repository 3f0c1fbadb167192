//! What a row of the agents' table needs elsewhere.

use tapline_core::policy::{Act, Case, Decision, Rules};
use tapline_hooks::{Agent, Installer};
use tapline_journal::Home;

#[test]
fn no_rule_lets_an_agent_edit_the_file_that_holds_its_hooks() {
    let folder = tempfile::tempdir().unwrap();
    let (project, path) = (folder.path().join("shop"), folder.path().join("policy.toml"));
    crate::write(&path, "[[rule]]\nname = 'all'\ndecision = 'allow'\npaths = ['**']\n");
    crate::write(&project.join("notes.md"), "");
    let home = Home::new(folder.path().join("state"));
    let rules = tapline_host::read_rules(&path, &home).unwrap().unwrap();
    let edit = |file: std::path::PathBuf| {
        let mut case = Case::default();
        (case.act, case.project) = (Act::Edit, Some(project.display().to_string()));
        case.paths.push(file.display().to_string());
        rules.judge(&case).decision
    };
    assert_eq!(edit(project.join("notes.md")), Decision::Allow);
    for agent in Agent::all() {
        let file = Installer::project(&project).path(agent).unwrap();
        assert_ne!(edit(file), Decision::Allow, "{}", agent.name());
    }
}

#[test]
fn an_agent_that_can_be_installed_for_every_project_has_a_profile() {
    let user = Installer::user().unwrap();
    for agent in Agent::all() {
        assert_eq!(user.path(agent).is_ok(), agent.profile().is_some(), "{}", agent.name());
    }
}
