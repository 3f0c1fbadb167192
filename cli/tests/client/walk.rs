//! What differs on a terminal: the walk through waiting requests, and colour.

use std::fs::File;
use std::io::Write;

use rustix::pty::{self, OpenptFlags};
use serde_json::json;

use crate::peer::{ack, detail, form, permission, question, request, resolved};
use crate::support::{Process, Transcript, World, until};

struct Terminal {
    process: Process,
    keyboard: File,
    screen: Transcript,
    /// How much of the screen has been answered.
    read: usize,
}

impl Terminal {
    fn run(world: &World, arguments: &[&str]) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = File::from(pty::openpt(flags).unwrap());
        pty::unlockpt(&keyboard).unwrap();
        let device = || pty::ioctl_tiocgptpeer(&keyboard, flags).unwrap();
        let mut command = world.command(arguments);
        command.env("TERM", "xterm").stdin(device()).stdout(device()).stderr(device());
        let screen = Transcript::of(keyboard.try_clone().unwrap());
        Self { process: Process::start(&mut command), keyboard, screen, read: 0 }
    }

    /// Waits for `shown` and the question after it, then types.
    #[track_caller]
    fn reply(&mut self, shown: &str, keys: &str) {
        let fresh = || self.screen.text().split_off(self.read);
        until(shown, || fresh().contains(shown) && fresh().ends_with("> "));
        self.read += fresh().len();
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }
}

#[test]
fn it_walks_through_permissions_and_forms() {
    let world = World::new();
    let mut emitter = world.emitter();
    let elsewhere = json!({ "kind": "form", "prompt": "Sign in", "respond_via": ["oob"] });
    emitter.emit(&[
        permission("ses_1", "first", "touch a"),
        permission("ses_1", "settled", "touch b"),
        permission("ses_1", "skipped", "touch c"),
        request("ses_1", "elsewhere", elsewhere),
        form("ses_2", "form"),
    ]);
    let mut terminal = Terminal::run(&world, &["respond"]);

    terminal.reply("touch a", "always ask me first\n");
    emitter.emit(&[resolved("ses_1", "settled")]);
    terminal.reply("a number from 1 to 3", "3 use the other folder\n");
    let reason = json!({ "option": "reject", "text": "use the other folder" });
    emitter.send(&resolved("ses_1", "first"));
    assert_eq!(emitter.accept()["data"]["answer"], reason);

    terminal.reply("touch c", "\n");
    terminal.reply("only in the agent itself", "y\n");
    terminal.reply("Blue", "2, 1\n");
    terminal.reply("How many?", "6\n");
    terminal.reply("does not fit", "4\n");
    terminal.reply("Glossy?", "n\n");
    terminal.reply("Anything else?", "\n");
    terminal.reply("Send these answers?", "\n");
    emitter.send(&resolved("ses_2", "form"));
    let command = emitter.accept();
    assert_eq!(command["subject"], "form");
    let values = json!({ "colours": ["b", "r"], "count": 4, "gloss": false });
    assert_eq!(command["data"]["answer"]["values"], values);

    terminal.screen.wait_for("2 requests are still waiting");
    assert!(!terminal.screen.text().contains("touch b"));
    assert_eq!(terminal.process.finish().code, Some(0));
}

#[test]
fn allowing_an_incomplete_prompt_needs_a_yes() {
    let world = World::new();
    let mut emitter = world.emitter();
    emitter.emit(&[
        permission("ses_other", "other", "ls"),
        permission("ses_1", "ask", "curl [REDACTED:secret]"),
    ]);
    let mut terminal = Terminal::run(&world, &["respond", "ses_1"]);

    terminal.reply("the prompt is incomplete", "always\n");
    terminal.reply("Allow it? [y/N]", "\n");
    terminal.reply("Your choice", "1\n");
    terminal.reply("Allow it? [y/N]", "y\n");
    let command = emitter.expect("control.");
    assert_eq!(command["data"]["answer"], json!({ "option": "once" }));

    emitter.send(&ack(&command, "control.rejected", json!({ "data": { "reason": "busy" } })));
    terminal.screen.wait_for("cannot take the command now");
    assert_eq!(terminal.process.finish().code, Some(3));
}

#[test]
fn own_words_stay_words_and_an_unknown_outcome_can_be_tried_again() {
    let world = World::new();
    let mut emitter = world.emit(&question("ses_1", "ask"));
    let mut terminal = Terminal::run(&world, &["respond", "ask"]);

    terminal.reply("d to decline", "y\n");
    terminal.reply("Keep 5: The latest", "o\n");
    terminal.reply("Your own words", "1\n");
    terminal.reply("Your answer: \"1\"", "\n");
    let command = emitter.expect("control.");
    assert_eq!(command["data"]["answer"], json!({ "values": { "1": "1 " } }));
    emitter.send(&ack(&command, "x.tapline.command.ended", json!({ "subject": "unknown" })));

    terminal.reply("outcome unknown", "d\n");
    emitter.send(&resolved("ses_1", "ask"));
    assert_eq!(emitter.accept()["data"]["answer"], json!({ "option": "reject" }));
    terminal.screen.wait_for("Nothing else is waiting.");
}

#[test]
fn a_diff_has_colour() {
    let world = World::new();
    let edit = json!({ "files": [{ "path": "a", "change": "edit", "diff": "-old\n+new" }] });
    let _emitter = world.emit(&[detail("ses_1", "ask", edit), permission("ses_1", "ask", "a")]);
    let terminal = Terminal::run(&world, &["pending"]);
    terminal.screen.wait_for("\x1b[31m-old");
    terminal.screen.wait_for("\x1b[32m+new");
}

#[test]
fn q_and_the_end_of_input_both_quit() {
    let world = World::new();
    // An answer sent by mistake would get no ack.
    let _emitter = world.emit(&[permission("ses_1", "ask", "ls")]);
    for keys in ["q\n", "\x04"] {
        let mut terminal = Terminal::run(&world, &["respond"]);
        terminal.reply("Your choice", keys);
        assert_eq!(terminal.process.finish().code, Some(0));
    }
}

#[test]
fn tail_has_colour_on_a_terminal_and_none_of_it_is_the_agents() {
    let world = World::new();
    world.emitter().emit(&[permission("ses_1", "ask", "\x1b]0;title\x07")]);
    let terminal = Terminal::run(&world, &["tail", "--replay"]);
    terminal.screen.wait_for("title");
    let screen = terminal.screen.text();
    assert!(screen.contains("\x1b[33mattention.requested"), "{screen:?}");
    assert!(screen.contains(r"\u{1b}]0;title\u{7}"), "{screen:?}");
}
