//! `tapline sessions`.

use serde_json::{Value, json};

use crate::log::write_log;
use crate::peer::{event, named, permission, started};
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
        r"waiting|shop|Fix\tlogin|-|-|-|test|ses_1",
        "failed|blog|Draft 👩‍💻|-|120|0.5000 USD|test|ses_2|APIError, HTTP 401",
        "working|-|-|-|-|-|test|ses_3",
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
