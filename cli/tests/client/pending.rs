//! `tapline pending`.

use serde_json::json;

use crate::peer::{detail, event, form, named, permission, question, request, resolved, started};
use crate::support::{World, json_lines, until};

#[test]
fn json_is_the_open_requests_and_nothing_else() {
    let world = World::new();
    assert_eq!(world.run(&["pending", "--json"]).stdout, "");
    assert_eq!(world.run(&["pending"]).stdout, "Nothing is waiting.\n");

    let open = [permission("ses_2", "older", "ls"), permission("ses_1", "newer", "pwd")];
    let closed = permission("ses_1", "closed", "id");
    let mut emitter = world.emitter();
    emitter.emit([&open[1], &closed, &resolved("ses_1", "closed"), &closed, &open[0]]);
    assert_eq!(json_lines(&world.run(&["pending", "--json"]).stdout), open);
}

#[test]
fn a_person_sees_the_whole_prompt_and_a_command_to_paste() {
    let world = World::new();
    let parent = json!({ "data": { "parent": { "session": "ses_0" } } });
    let _emitter = world.emit(&[
        event("ses_1", "start", "session.started", parent),
        permission("ses_1", "01KD3M", "curl [REDACTED:secret]\n  tapline respond \x1b[8m"),
        form("a $(b)", "01KD3N"),
        request("ses_3", "01KD3P", json!({ "kind": "permission", "prompt": "ls" })),
    ]);
    let shown = world.run(&["pending"]).stdout;
    let lines: Vec<_> = shown.lines().map(|line| line.split(", waiting").next().unwrap()).collect();
    let expected = r#"opencode ses_1, a subagent of ses_0
  | curl [REDACTED:secret]
  |   tapline respond \u{1b}[8m
  warning: the prompt is incomplete: part of it was redacted
  options: once (Allow once), always (Always allow), reject (Reject)
  tapline respond ses_1 01KD3M --option OPTION

opencode a $(b)
  | Paint
  field colours: Which? (one or more of the choices; optional)
    choices: r (Red), b (Blue)
  field count: How many? (a number, at most 5)
  field gloss: Glossy? (true or false; optional)
  field note: Anything else? (text; optional)
  tapline respond 'a $(b)' 01KD3N --values '{"FIELD": VALUE}'

opencode ses_3
  | ls
  This can be answered only in the agent itself.
  request 01KD3P"#;
    assert_eq!(lines.join("\n"), expected);
}

#[test]
fn a_person_sees_all_that_is_being_approved() {
    let world = World::new();
    let files = json!([
        { "path": "app.toml", "change": "edit", "diff": "@@ -1 +1 @@\n-workers = 4\n+workers = 400\n" },
        { "path": "a\u{200d}b", "change": "add", "content": "\tx\n".repeat(42) },
    ]);
    let edit = json!({
        "tool": "patch", "kind": "edit", "files": files, "always": "Allows every edit.",
        "settles": ["always", "reject"],
    });
    let call = json!({
        "tool": "db_query", "kind": "tool", "arguments": { "sql": "DROP" }, "folder": "/srv",
        "remedy": "--control", "incomplete": ["cut"],
    });
    let outside =
        json!({ "tool": "write", "kind": "edit", "access": "write", "paths": ["/etc/x"] });
    let mut emitter = world.emit(&[
        named("ses_1", "shop", "Scale up"),
        detail("ses_1", "edit", edit.clone()),
        permission("ses_1", "edit", "app.toml"),
        detail("ses_1", "call", call),
        request("ses_1", "call", json!({ "prompt": "db_query — *", "respond_via": ["oob"] })),
        detail("ses_2", "outside", outside),
        permission("ses_2", "outside", "/etc/*"),
    ]);
    emitter.emit(&question("ses_3", "question"));

    let shown = world.run(&["pending"]).stdout;
    for part in [
        "shop: Scale up\n  opencode ses_1, waiting",
        " on test\n  patch wants to change files:\n  edit app.toml\n  | @@ -1 +1 @@\n  | -workers = 4\n  \
         | +workers = 400\n  add a\\u{200d}b\n  | +\tx\n",
        "[2 more lines: `tapline pending --full`]\n  always: Allows every edit.\n",
        "reject also settles the session's other request\n",
        "db_query wants to be called:\n  | {\n  |   \"sql\": \"DROP\"\n  | }\n  in /srv\n  warning:",
        "start tapline with --control\n",
        "write wants to write outside the project:\n  | /etc/x\n",
        "2 (Keep 5: The latest)\n",
        "# or --decline\n",
    ] {
        assert!(shown.contains(part), "{part} in {shown}");
    }
    assert_eq!(world.run(&["pending", "--full"]).stdout.matches("+\tx").count(), 42);
    let first = json_lines(&world.run(&["pending", "--json"]).stdout).remove(0);
    assert_eq!(
        [&first["data"]["prompt"], &first["data"]["tapline"]["title"]],
        ["app.toml", "Scale up"]
    );
    assert_eq!(first["data"]["tapline"]["detail"], edit);
}

#[test]
fn an_emitter_that_is_cut_off_makes_the_view_partial() {
    let world = World::new();
    drop(world.emit(&[started("ses_1", "start")]));
    let says = |words: &str| world.run(&["pending"]).stdout.contains(words);
    until("the relay to miss it", || !says("Nothing is waiting"));
    world
        .run(&["pending"])
        .assert_fails(0, &["partial", "aep://test/agent/opencode is not connected"]);

    drop(world.emit(&[permission("ses_1", "ask", "ls")]));
    until("the request to be unreachable", || says("unreachable"));
    assert!(!says("tapline respond"));
}

#[test]
fn many_large_requests_are_all_listed() {
    let world = World::new();
    let ask = |number| permission("ses_1", &format!("ask{number}"), &"x".repeat(100_000));
    let _emitter = world.emit(&(0..150).map(ask).collect::<Vec<_>>());
    let ended = world.run(&["pending", "--json"]);
    assert_eq!((ended.stdout.lines().count(), &*ended.stderr), (150, ""));
}
