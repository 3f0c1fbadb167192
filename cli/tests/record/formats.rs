//! Other people's text in a table and a spreadsheet, and logs that are not clean.

use std::fs;

use serde_json::json;

use crate::journal::{Folder, OWNER};

#[test]
fn no_cell_is_a_formula_wherever_a_spreadsheet_splits() {
    let folder = Folder::new();
    let mut log = folder.log("opencode", "s");
    let long = "x".repeat(32_767) + "=1";
    let texts =
        ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "\r=1", "a\n=1", "a;=1", "\"=1", "＝1", &long];
    for text in texts {
        let request = log.ask(text);
        let answer = json!({ "option": "reject", "text": text });
        log.answer(&request, answer, json!({ "source": OWNER, "agent": text }));
    }
    let data = json!({ "project": "=1", "cost": { "currency": "=1,=2", "total": 1 } });
    log.event("x.tapline.session.updated", json!({ "data": data }));
    log.event("run.finished", json!({ "data": data }));

    let csv = folder.says("audit --format csv");
    assert_eq!(csv.lines().count(), 1 + texts.len());
    for cell in
        (csv.clone() + &folder.says("usage --format csv")).split([',', ';', '\t', '\r', '\n'])
    {
        let start = cell.trim_start_matches([' ', '"']);
        assert!(!start.starts_with(['=', '+', '-', '@', '＝']), "{cell}");
        assert!(cell.len() < 32_767);
    }
    assert!(csv.contains(r#","'=1+1","#) && csv.contains(r#","'""=1","#), "{csv}");
    assert_eq!(folder.columns("audit", "what"), texts);
}

#[test]
fn the_csv_has_every_column_of_the_json() {
    let folder = Folder::released();
    let csv = folder.says("audit --format csv");
    let mut header: Vec<_> = csv.lines().next().unwrap().split(',').collect();
    header.sort_unstable();
    let rows = folder.objects("audit --json");
    let mut members: Vec<_> = rows[0].as_object().unwrap().keys().collect();
    members.sort_unstable();
    assert_eq!(header, members);
}

#[test]
fn nothing_printed_can_steer_a_terminal_or_add_a_row() {
    let folder = Folder::new();
    let mut log = folder.log("opencode", "s");
    let text = "a\u{1b}[2J\u{9b}\u{202e}\t\nb";
    let request = log.ask(text);
    log.event("x.tapline.session.updated", json!({ "data": { "project": text } }));
    let sender = json!({ "source": "aep://x/device/cli", "agent": "x", "taplineclaim": text });
    log.answer(&request, json!({ "option": "reject", "text": text }), sender);
    log.send("control.cancel", json!({ "source": OWNER, "agent": text }), Some(text));
    for (command, rows) in [("audit", 2), ("usage", 1)] {
        for (format, headings) in [("table", 1), ("csv", 1), ("json", 0)] {
            let shown = folder.says(&format!("{command} --format {format}"));
            assert_eq!(shown.lines().count(), rows + headings, "{shown}");
            assert!(
                shown.lines().all(|line| line.bytes().all(|it| matches!(it, b' '..=b'~'))),
                "{shown}"
            );
        }
    }
}

#[test]
fn a_damaged_line_is_named_and_costs_only_itself() {
    let folder = Folder::new();
    let mut log = folder.log("opencode", "s");
    log.ask("first");
    log.append(b"{\"aep\":\n\xff\n");
    log.append("x".repeat(3 << 20) + "\n");
    log.ask("second");
    log.append(r#"{"aep":"0.1","id":"being written"#);

    assert_eq!(folder.columns("audit", "what"), ["first", "second"]);
    let notes = String::from_utf8(folder.run("audit").stderr).unwrap();
    let places: Vec<_> = notes.lines().filter_map(|note| note.split(':').nth(2)).collect();
    assert_eq!(places, ["3", "4", "5", "8"], "{notes}");
}

#[test]
fn a_bom_crlf_and_a_missing_line_end_change_nothing() {
    let folder = Folder::released();
    let clean = ["audit --json", "usage --json"].map(|command| folder.run(command));
    for log in tapline_journal::Home::new(folder.path("")).logs().unwrap() {
        let text = fs::read_to_string(&log.path).unwrap();
        fs::write(log.path, format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n\r\n")))
            .unwrap();
    }
    assert_eq!(["audit --json", "usage --json"].map(|command| folder.run(command)), clean);
}

#[test]
fn a_folder_without_a_journal_says_so() {
    let output = Folder::new().run("audit");
    assert!(output.status.success());
    assert!(String::from_utf8(output.stderr).unwrap().contains("there is no journal in"));
}
