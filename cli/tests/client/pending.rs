//! `tapline pending`.

use serde_json::json;

use crate::peer::{event, form, permission, request, resolved};
use crate::support::{World, json_lines};

#[test]
fn json_is_the_open_requests_and_nothing_else() {
    let world = World::new();
    assert_eq!(world.run(&["pending", "--json"]).stdout, "");
    assert_eq!(world.run(&["pending"]).stdout, "Nothing is waiting.\n");

    let open = [permission("ses_2", "older", "ls"), permission("ses_1", "newer", "pwd")];
    let closed = permission("ses_1", "closed", "id");
    world.emitter().emit([&open[1], &closed, &resolved("ses_1", "closed"), &closed, &open[0]]);
    assert_eq!(json_lines(&world.run(&["pending", "--json"]).stdout), open);
}

#[test]
fn a_person_sees_the_whole_prompt_and_a_command_to_paste() {
    let world = World::new();
    let parent = json!({ "data": { "parent": { "session": "ses_0" } } });
    world.emitter().emit(&[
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
