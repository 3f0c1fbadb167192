//! From a start's command to its program, whichever the agent.

use serde_json::json;
use tapline_core::{Effect, Failure, Groundwork, Input};

use super::{PIXEL, named};
use crate::sim::commands::send;
use crate::sim::{DIRECTORY, Disk, Host, SESSION, bus};

#[test]
fn the_offer_names_the_projects_and_is_withdrawn_when_prompts_are_turned_off() {
    let mut host = Host::offering(named("copilot-cli"));
    let offer = json!({
        "host": "localhost", "title": "Copilot CLI", "modes": ["ask", "plan"], "resume": "afterwards",
        "folders": ["/srv"], "projects": [DIRECTORY],
    });
    assert_eq!(host.last("x.tapline.start.offered")["data"], offer);
    host.wait_seconds(60);
    host.list();
    assert_eq!(host.all("x.tapline.start.offered").len(), 1);

    host.config.accept_prompts = false;
    host.restart();
    assert_eq!(host.last("x.tapline.start.offered")["data"]["unavailable"], "prompts-off");
    host.start("s1", json!({}));
    host.expect(["control.rejected unsupported prompts-off"]);
}

#[test]
fn a_sender_chooses_no_flag_no_unasking_mode_and_no_large_picture() {
    let mut host = Host::offering(named("gemini-cli"));
    let picture = |data: &str| json!({ "type": "image/png", "data": data });
    let cases = [
        (json!({ "text": " " }), "no-text"),
        (json!({ "project": "" }), "no-project"),
        (json!({ "mode": "yolo" }), "unknown-mode"),
        (json!({ "model": "--yolo" }), "bad-model"),
        (json!({ "model": "a --yolo" }), "bad-model"),
        (json!({ "images": [picture("not base64")] }), "bad-image"),
        (json!({ "images": [{ "type": "image/svg+xml", "data": PIXEL }] }), "bad-image"),
        (json!({ "images": vec![picture(PIXEL); 5] }), "images-too-large"),
        (json!({ "images": [picture(&"A".repeat(819_204))] }), "images-too-large"),
    ];
    for (number, (data, code)) in cases.into_iter().enumerate() {
        host.start(&format!("s{number}"), data);
        assert_eq!(host.news(), [format!("control.rejected invalid {code}")]);
    }
    host.start("largest", json!({ "images": [picture(&"A".repeat(819_200))] }));
    host.expect(["control.accepted"]);
    assert!(
        host.journal
            .iter()
            .all(|line| !line.json().contains("AAAA") && !line.json().contains(PIXEL))
    );
}

#[test]
fn a_folder_that_is_missing_outside_or_untrusted_starts_nothing() {
    let mut host = Host::offering(named("gemini-cli"));
    for (folder, is_trusted, code) in [
        (None, true, "no-folder"),
        (Some("/etc"), true, "outside-start-in"),
        (Some("/srv2/shop"), true, "outside-start-in"),
        (Some(DIRECTORY), false, "untrusted-folder"),
    ] {
        host.start(&format!("{folder:?}"), json!({ "project": "shop" }));
        assert!(
            matches!(host.groundwork().1, Groundwork::Find { paths, .. } if paths[0] == DIRECTORY)
        );
        host.prepared(json!({ "folder": folder, "roots": ["/srv"], "is_trusted": is_trusted }));
        assert_eq!(host.failure(), code);
    }
    assert!(host.programs().is_empty());
}

#[test]
fn tasks_past_the_limit_fail_until_one_is_done() {
    let mut host = Host::at_work();
    host.start("s2", json!({}));
    host.start("s3", json!({}));
    assert_eq!((host.fates(), host.failure()), (vec!["s3 failed".into()], "too-many-tasks".into()));
    host.reply("result", json!({ "stopReason": "end_turn" }));
    host.start("s4", json!({}));
    assert_eq!(host.fates().len(), 1);
}

#[test]
fn a_worktree_is_the_tasks_folder_and_goes_again_if_the_agent_does_not_start() {
    let mut host = Host::offering(named("gemini-cli"));
    host.start("s1", json!({ "worktree": true }));
    host.find(DIRECTORY);
    let Groundwork::AddWorktree { project, name } = host.groundwork().1 else { panic!() };
    host.prepared(json!({ "folder": "/srv/shop/.tapline/worktrees/a", "branch": "tapline/a" }));
    assert_eq!(host.programs()[0].1.folder.as_deref(), Some("/srv/shop/.tapline/worktrees/a"));
    host.input(Input::Done { id: host.agent(), result: Err(Failure::Broken("no key")) });
    assert_eq!(
        host.last("x.tapline.command.ended")["data"]["detail"],
        "the agent failed: it exited: no key"
    );
    assert_eq!(host.groundwork().1, Groundwork::RemoveWorktree { project, name });
}

#[test]
fn a_session_in_a_worktree_belongs_to_its_project() {
    let mut host = Host::offering(named("gemini-cli"));
    host.start("s1", json!({ "worktree": true }));
    host.find(DIRECTORY);
    host.prepared(json!({ "folder": "/srv/shop/.tapline/worktrees/shop-a/web", "branch": "b" }));
    host.open(json!({ "sessionId": SESSION }));
    let kinds = ["x.tapline.task.started", "x.tapline.session.updated"];
    assert_eq!(kinds.map(|kind| host.last(kind)["data"]["project"].clone()), ["shop", "shop"]);
    assert_eq!(tapline_core::project_name("/srv/shop/.claude/worktrees/side"), Some("shop"));
}

#[test]
fn nothing_starts_before_the_command_is_on_disk() {
    let mut host = Host::offering(named("gemini-cli"));
    host.disk = Disk::Slow;
    let effects = host.effects.len();
    host.start("s1", json!({}));
    assert!(matches!(host.effects[effects..], [Effect::Append { sync: Some(_), .. }]));
    host.finish_syncs();
    assert_eq!(host.last("control.accepted")["subject"], "starting");
}

#[test]
fn a_crash_after_any_effect_never_starts_a_task_twice() {
    for fuse in 0..30 {
        let mut host = Host::offering(named("gemini-cli"));
        host.fuse = Some(fuse);
        let try_to_start = |host: &mut Host| {
            let before = host.programs().len();
            host.start("s1", json!({}));
            host.find(DIRECTORY);
            if host.programs().len() > before && host.fuse != Some(0) {
                host.open(json!({ "sessionId": SESSION }));
            }
        };
        try_to_start(&mut host);
        host.restart();
        host.list();
        try_to_start(&mut host);
        let is_outcome =
            |kind: &str| ["x.tapline.task.started", "x.tapline.command.ended"].contains(&kind);
        assert_eq!(host.appended.iter().filter(|it| is_outcome(it.kind())).count(), 1, "{fuse}");
        assert!(host.programs().len() <= 1, "{fuse}");
    }
}

#[test]
fn a_session_too_old_to_have_been_restored_is_recalled_and_continued() {
    let mut old = Host::at_work();
    old.reply("result", json!({ "stopReason": "end_turn" }));
    let lines =
        json!([old.last("session.started").to_string(), old.last("run.started").to_string()]);

    let mut host = Host::offering(named("gemini-cli"));
    host.command(&send("c1", "Go on."));
    assert_eq!(host.groundwork().1, Groundwork::Recall { session: SESSION.into() });
    host.prepared(json!({}));
    host.expect(["control.rejected refused unknown-session"]);

    host.command(&send("c2", "Go on."));
    let place = "/srv/shop\0acp {\"mode\":\"ask\",\"model\":\"flash\"}";
    host.prepared(json!({ "channel": "gemini-cli", "place": place, "lines": lines }));
    assert_eq!(host.programs()[0].1.command, ["gemini", "--acp", "--model=flash"]);
    host.wait_seconds(30);
    host.open(json!({}));
    assert_eq!(
        host.asked()[1]["params"],
        json!({ "sessionId": SESSION, "cwd": DIRECTORY, "mcpServers": [] })
    );
    host.expect(["control.accepted", "run.started", "message.user.submitted"]);
    assert_eq!(
        (host.last("x.tapline.input.sent")["cause"].clone(), host.fates()),
        (json!("c2"), vec![])
    );
}

#[test]
fn a_server_is_ended_only_once_its_agent_has_been_idle_for_half_an_hour() {
    let mut host = Host::offering(named("opencode"));
    let is_ended = |host: &Host| {
        let mut effects = host.effects.iter();
        effects.any(|it| matches!(it, Effect::Prepare { work: Groundwork::StopServer, .. }))
    };
    let plugin = host.plug(1);
    host.wait_seconds(29 * 60);
    host.forward(plugin, [bus::prompt("msg_1"), bus::busy()]);
    host.forward(plugin, bus::idle());
    host.wait_seconds(29 * 60);
    assert!(!is_ended(&host));
    host.wait_seconds(3 * 60);
    assert!(is_ended(&host));
}
