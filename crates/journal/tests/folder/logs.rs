//! Appending, reading back, recovering and pruning.

use std::fs;
use std::io::read_to_string;
use std::time::Duration;

use tapline_journal::Journal;

use crate::Folder;

fn append_synced(
    journal: &mut Journal,
    session: &str,
    line: &str,
) -> Result<(), tapline_journal::Error> {
    tapline_journal::sync_logs(&[journal.append_to_sync(session, line)?].into())
}

#[test]
fn each_session_has_a_log_on_each_channel() {
    let folder = Folder::new();
    let (mut plugin, mut bridge) =
        (folder.journal(), Journal::open(&folder.home, "bridge").unwrap());
    plugin.append("ses_b", "1").unwrap();
    plugin.append("ses_a", "2").unwrap();
    append_synced(&mut plugin, "ses_b", "3").unwrap();
    bridge.append("ses_a", "4").unwrap();

    let logs = folder.home.logs().unwrap();
    let names: Vec<_> = logs.iter().map(|log| (&*log.session, &*log.channel)).collect();
    assert_eq!(names, [("ses_a", "bridge"), ("ses_a", "opencode"), ("ses_b", "opencode")]);
    assert_eq!(fs::read_to_string(folder.path("logs/opencode/ses_b.jsonl")).unwrap(), "1\n3\n");
}

#[test]
fn any_session_id_gets_a_file_of_its_own_inside_the_folder() {
    let long = ["x".repeat(511) + "a", "x".repeat(511) + "b", "é".repeat(256)];
    let odd =
        ["..", ".", "../../../out", "/out", "a/b", "a%2Fb", "a\\b", "a\0b", "a\nb", "a.jsonl", " "];
    let sessions: Vec<_> = odd.into_iter().chain(long.iter().map(String::as_str)).collect();
    let folder = Folder::new();
    let mut journal = folder.journal();
    for (number, session) in sessions.iter().enumerate() {
        journal.append(session, &number.to_string()).unwrap();
        journal.locate(session, &format!("/project/{number}")).unwrap();
    }

    assert!(folder.entries().iter().all(|path| path.starts_with(folder.home.path())));
    for (number, session) in sessions.iter().enumerate() {
        assert_eq!(folder.log(session), format!("{number}\n"));
        let log = folder.home.session_logs(session).unwrap().remove(0);
        assert_eq!(log.path.parent().unwrap(), folder.path("logs/opencode"));
        assert_eq!(folder.home.stored_directory(&log).unwrap(), Some(format!("/project/{number}")));
        assert!(log.session == *session || !odd.contains(session));
    }
}

#[test]
fn more_sessions_than_open_files_lose_nothing() {
    let folder = Folder::new();
    let mut journal = folder.journal();
    let sessions: Vec<_> = (0..100).map(|number| format!("ses_{number}")).collect();
    for line in ["1", "2"] {
        sessions.iter().for_each(|session| journal.append(session, line).unwrap());
    }
    assert!(sessions.iter().all(|session| folder.log(session) == "1\n2\n"));
}

#[test]
fn a_log_that_was_torn_while_it_was_closed_is_mended() {
    let folder = Folder::new();
    let mut journal = folder.journal();
    // Room is made by closing the log whose name comes last.
    journal.append("torn", "{}").unwrap();
    (0..100).for_each(|number| journal.append(&format!("ses_{number}"), "{}").unwrap());
    folder.write("logs/opencode/torn.jsonl", b"{}\n{\"a\":");
    journal.append("torn", "[]").unwrap();
    assert_eq!(folder.log("torn"), "{}\n[]\n");
}

#[test]
fn a_torn_last_line_is_cut_and_a_whole_one_is_kept() {
    let long = [&b"{}\n"[..], &vec![0; 3 << 20]].concat();
    let cases: [(&[u8], &str); 7] = [
        (&long, "{}\n"),
        (b"{}\n{\"a\":", "{}\n"),
        (b"{\"a\":", ""),
        (b"{}\n{\"a\":\"\xC3", "{}\n"),
        (b"{}\n\0\0\0\0", "{}\n"),
        (b"{}\n{\"a\":1}", "{}\n{\"a\":1}\n"),
        (b"\xEF\xBB\xBF{\"a\":1}", "\u{feff}{\"a\":1}\n"),
    ];
    for (found, kept) in cases {
        let folder = Folder::new();
        folder.write("logs/opencode/read.jsonl", found);
        folder.write("logs/opencode/written.jsonl", found);
        let mut journal = folder.journal();

        let log = folder.home.session_logs("read").unwrap().remove(0);
        assert_eq!(read_to_string(journal.recover(&log).unwrap()).unwrap(), kept);
        journal.append("written", "[]").unwrap();
        assert_eq!(folder.log("written"), format!("{kept}[]\n"));
    }
}

#[test]
fn a_long_log_is_read_in_parts() {
    let folder = Folder::new();
    let mut journal = folder.journal();
    for number in 0..10 {
        journal.append("ses_a", &number.to_string().repeat(60_000)).unwrap();
    }

    let (mut read, mut parts) = (Vec::new(), 0);
    while let part @ [_, ..] = &journal.read("ses_a", read.len() as u64).unwrap()[..] {
        read.extend_from_slice(part);
        parts += 1;
    }
    assert!(parts > 1);
    assert_eq!(read, folder.log("ses_a").as_bytes());
}

/// A folder in a log's place makes it unwritable, even for root.
fn block(folder: &Folder) -> impl FnOnce() + use<> {
    let path = folder.path("logs/opencode/blocked.jsonl");
    fs::create_dir(&path).unwrap();
    move || fs::remove_dir(path).unwrap()
}

#[test]
fn lines_wait_in_order_while_the_disk_refuses() {
    let folder = Folder::new();
    let (mut journal, unblock) = (folder.journal(), block(&folder));
    let error = journal.append("blocked", "1").unwrap_err().to_string();
    assert!(error.contains("blocked.jsonl"), "{error}");
    journal.append("other", "2").unwrap_err();
    append_synced(&mut journal, "blocked", "3").unwrap_err();
    journal.flush().unwrap_err();

    unblock();
    journal.append("other", "4").unwrap();
    assert_eq!([folder.log("blocked"), folder.log("other")], ["1\n3\n", "2\n4\n"]);
    assert_eq!(journal.lost(), 0);
}

#[test]
fn past_sixteen_mebibytes_of_waiting_lines_the_newest_are_counted_as_lost() {
    let folder = Folder::new();
    let (mut journal, unblock) = (folder.journal(), block(&folder));
    for letter in 'a'..='r' {
        journal.append("blocked", &letter.to_string().repeat((1 << 20) - 1)).unwrap_err();
    }
    assert_eq!(journal.lost(), 2);

    unblock();
    journal.flush().unwrap();
    let kept: String = folder.log("blocked").lines().map(|line| &line[..1]).collect();
    assert_eq!(kept, "abcdefghijklmnop");
}

#[test]
fn a_synced_line_is_not_lost_in_a_deleted_file() {
    let folder = Folder::new();
    let mut journal = folder.journal();
    journal.append("ses_a", "1").unwrap();
    fs::remove_dir_all(folder.path("logs")).unwrap();
    append_synced(&mut journal, "ses_a", "2").unwrap();
    assert_eq!(folder.log("ses_a"), "2\n");
}

#[test]
fn pruning_takes_only_the_quiet_sessions_of_its_own_channel() {
    let folder = Folder::new();
    let mut journal = folder.journal();
    folder.write("logs/other/quiet.jsonl", "0\n");
    folder.write("logs/opencode/notes.txt", "mine");
    for session in ["quiet", "active"] {
        journal.append(session, "1").unwrap();
        journal.locate(session, "/project").unwrap();
    }
    let hour = Duration::from_secs(3600);
    for inner in ["other/quiet.jsonl", "opencode/quiet.jsonl", "opencode/notes.txt"] {
        folder.age(&format!("logs/{inner}"), 2 * hour);
    }

    assert_eq!(journal.prune(hour).unwrap(), 1);
    assert_eq!([folder.log("quiet"), folder.log("active")], ["0\n", "1\n"]);
    assert!(folder.path("logs/opencode/notes.txt").exists());
    journal.append("quiet", "2").unwrap();
    let log = folder.home.session_logs("quiet").unwrap().remove(0);
    assert_eq!(fs::read_to_string(&log.path).unwrap(), "2\n");
    assert_eq!(folder.home.stored_directory(&log).unwrap(), None);
}
