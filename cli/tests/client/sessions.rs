//! `tapline sessions`.

use serde_json::{Value, json};

use crate::log::write_log;
use crate::peer::{ack, event, named, permission, started};
use crate::support::{World, json_lines};

fn listed(world: &World, flags: &[&str]) -> Vec<String> {
    let rows = json_lines(&world.run(&[&["sessions", "--json"], flags].concat()).stdout);
    let word = |value: &Value| value.as_str().unwrap().to_owned();
    rows.iter().map(|row| word(&row["session"]) + " " + &word(&row["state"])).collect()
}

#[test]
fn a_person_sees_names_states_and_costs_with_what_needs_them_first() {
    let world = World::new();
    assert_eq!(world.run(&["sessions"]).stdout, "No sessions yet.\n");
    let failure = json!({
        "error": { "type": "APIError", "status": 401 },
        "gen_ai.usage.input_tokens": 120, "cost": { "currency": "USD", "total": 0.5 },
    });
    let _emitter = world.emit(&[
        named("ses_1", "shop", "Fix\tlogin"),
        permission("ses_1", "ask", "ls"),
        named("ses_2", "blog", "Draft 👩‍💻"),
        event("ses_2", "end", "run.failed", json!({ "run": "run_2", "data": failure })),
        started("ses_3", "start"),
    ]);
    let ended = world.run(&["sessions"]);
    let is_timeless = |cell: &&str| !cell.is_empty() && !cell.ends_with(" ago");
    let cells = |line: &str| {
        line.split("  ").map(str::trim).filter(is_timeless).collect::<Vec<_>>().join("|")
    };
    let rows = [
        r"waiting|shop|Fix\tlogin|-|-|-|-|opencode|test|ses_1",
        "failed|blog|Draft 👩‍💻|-|-|120|0.5000 USD|opencode|test|ses_2|APIError, HTTP 401",
        "working|-|-|-|-|-|-|opencode|test|ses_3",
    ];
    assert_eq!(ended.stdout.lines().skip(1).map(cells).collect::<Vec<_>>(), rows);
    assert!(ended.stderr.contains("--capture redacted"), "{ended:?}");
    assert_eq!(listed(&world, &["SHOP", "login"]), ["ses_1 waiting"]);
    assert_eq!(listed(&world, &["failed"]), ["ses_2 failed"]);
}

#[test]
fn the_journal_has_the_earlier_ones_with_or_without_a_relay() {
    let mut world = World::without_relay();
    let old = json!({ "time": "2020-01-01T00:00:00Z", "run": "run_old" });
    let line = |event: Value| format!("{event}\n");
    for number in 0..120 {
        let session = format!("ses_old{number}");
        write_log(
            &world,
            "sse",
            &session,
            line(event(&session, &session, "run.finished", old.clone())),
        );
    }
    write_log(&world, "sse", "ses_open", line(started("ses_open", "start")));
    assert!(world.run(&["sessions"]).stderr.contains("the journal alone"));

    for has_relay in [false, true] {
        if has_relay {
            world.serve(&["relay"]);
        }
        assert_eq!(listed(&world, &["--since", "2h"]), ["ses_open unreachable"]);
        assert_eq!(listed(&world, &["--since", "2019-12-31", "--all"]).len(), 121);
        let first = world.run(&["sessions", "--json"]);
        assert_eq!(first.stdout.lines().count(), 50);
        assert!(first.stderr.contains("older sessions are left out"), "{first:?}");
    }
    assert_eq!(world.run(&["sessions", "--since", "soon"]).code, Some(2));
}

#[test]
fn a_prompt_finds_a_session_by_its_name_when_only_the_journal_has_it() {
    let world = World::new();
    for (session, title) in [("ses_old1", "Fix the login"), ("ses_old2", "Fix the cart")] {
        write_log(&world, "sse", session, format!("{}\n", named(session, "shop", title)));
    }
    let (machine, offer) = ("tapline-opencode-test", json!({ "data": { "host": "test" } }));
    let mut emitter = world.emit(&[event(machine, "offer", "x.tapline.start.offered", offer)]);
    world.run(&["send", "shop", "Go on"]).assert_fails(2, &["fits 2 sessions", "Fix the cart"]);

    let sending = world.start(&["send", "shop login", "Go on"]);
    let command = emitter.expect("x.tapline.control.send_input");
    assert_eq!([&command["session"], &command["taplinevia"]], ["ses_old1", machine]);
    let mut proof = ack(&command, "x.tapline.input.sent", json!({}));
    proof["session"] = machine.into();
    emitter.send(&proof);
    assert_eq!(sending.finish().stdout, "Sent your prompt to shop: Fix the login\n");
}

#[test]
fn what_has_happened_since_the_last_look_comes_first() {
    let world = World::new();
    let of_run = |session: &str, kind: &str, data: Value| {
        event(session, &format!("{session}-{kind}"), kind, json!({ "run": "run_1", "data": data }))
    };
    let cost = json!({ "currency": "USD", "total": 0.25 });
    let so_far = json!({
        "gen_ai.usage.input_tokens": 90, "gen_ai.usage.cache_read.input_tokens": 40,
        "cost": cost, "cost_estimated": true, "context": { "used": 50, "size": 200 },
    });
    let mut live = of_run("busy", "x.tapline.run.usage", so_far);
    live["severity"] = "debug".into();
    let _emitter = world.emit(&[
        of_run("broke", "run.failed", json!({})),
        of_run("asked", "message.agent.replied", json!({ "text": "Done.\n\nBackfill too?\n" })),
        of_run("asked", "run.finished", json!({ "question": true })),
        of_run("looped", "run.cancelled", json!({ "by": "policy" })),
        of_run("done", "run.finished", json!({})),
        of_run(
            "done",
            "x.tapline.session.changes",
            json!({ "files": 2, "added": 9, "removed": 1 }),
        ),
        of_run("busy", "run.started", json!({})),
        live,
        permission("waits", "ask", "ls"),
    ]);
    let standings = || {
        let table = world.run(&["sessions"]).stdout;
        let words = table.lines().skip(1).map(|line| line.split(' ').next().unwrap());
        (words.collect::<Vec<_>>().join(" "), table)
    };
    let (first, table) = standings();
    assert_eq!(first, "waiting failed stopped question unread working");
    for words in
        ["asked  Backfill too?", "2 files +9 -1", "90 (40 cached), context 25%  ~0.2500 USD"]
    {
        assert!(table.contains(words), "{table}");
    }
    assert_eq!(standings().0, first, "a second look is the same visit");

    let now = jiff::Timestamp::now();
    std::fs::write(world.home.path().join("looked"), format!("{now} {now}")).unwrap();
    assert_eq!(standings().0, "waiting failed working idle stopped question");
}

#[test]
fn a_project_or_a_titles_words_select_a_session_but_never_by_a_guess() {
    let world = World::new();
    let mut emitter = world.emit(&[
        named("ses_1", "shop", "Fix the login"),
        named("ses_2", "shop", "Add a footer"),
        named("add-3", "blog", "Draft"),
        named("ses_old", "blog", "Draft"),
        event("ses_old", "end", "session.ended", json!({})),
        permission("ses_2", "ask", "ls"),
    ]);
    for (words, meant) in [
        (&["cancel", "Shop LOGIN"][..], "ses_1"),
        (&["cancel", "blog"], "add-3"),
        (&["respond", "shop", "--option", "once"], "ses_2"),
    ] {
        let command = world.start(words);
        assert_eq!(emitter.accept()["session"], meant);
        assert_eq!(command.finish().code, Some(0));
    }
    world
        .run(&["cancel", "shop"])
        .assert_fails(2, &["fits 2 sessions", "ses_1 (shop: Fix the login)"]);
    world.run(&["cancel", "add"]).assert_fails(2, &["add-3", "ses_2"]);
}
