//! Modes, the epoch, the token, the lock and the format.

use std::collections::BTreeSet;
use std::time::SystemTime;

use tapline_journal::{Error, Journal};

use crate::{CHANNEL, Folder};

/// The distinct results of eight calls at once.
fn race<T: Ord + Send>(call: impl Fn() -> T + Sync) -> BTreeSet<T> {
    std::thread::scope(|scope| {
        let threads = [(); 8].map(|()| scope.spawn(&call));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn reading_creates_nothing() {
    let folder = Folder::new();
    assert_eq!(folder.home.token().unwrap(), None);
    assert_eq!(folder.home.logs().unwrap(), []);
    assert!(folder.entries().is_empty());
}

#[test]
fn only_the_owner_can_read_anything() {
    use std::os::unix::fs::PermissionsExt;

    let folder = Folder::new();
    let mut journal = folder.journal();
    journal.append("ses_a", "{}").unwrap();
    journal.locate("ses_a", "/project").unwrap();
    folder.home.ensure_token().unwrap();
    folder.home.next_epoch().unwrap();
    folder.home.plugin_socket("opencode").unwrap();

    assert!(folder.entries().contains(&folder.path("logs/opencode/ses_a.jsonl")));
    for path in folder.entries() {
        let mode = path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{}", path.display());
    }
}

#[test]
fn the_epoch_starts_at_the_time_and_rises_even_if_the_clock_goes_back() {
    let (folder, now) = (Folder::new(), SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs());
    assert!(folder.home.next_epoch().unwrap() >= now);
    folder.write("state/epoch", "\u{feff}9000000000\r\n");
    assert_eq!(folder.home.next_epoch().unwrap(), 9_000_000_001);
    assert_eq!(folder.home.next_epoch().unwrap(), 9_000_000_002);
}

#[test]
fn starts_that_race_get_distinct_epochs_and_one_token() {
    let folder = Folder::new();
    assert_eq!(race(|| folder.home.next_epoch().unwrap()).len(), 8);
    let tokens = race(|| folder.home.ensure_token().unwrap());
    assert_eq!(Vec::from_iter(tokens), [folder.home.token().unwrap().unwrap()]);
}

#[test]
fn each_folder_has_a_long_token_of_its_own() {
    let [first, second] = [(); 2].map(|()| Folder::new().home.ensure_token().unwrap());
    assert_eq!(first.len(), 48);
    assert_ne!(first, second);
}

#[test]
fn a_token_saved_by_an_editor_is_the_same_token() {
    let folder = Folder::new();
    folder.write("token", "\u{feff}secret \r\n");
    assert_eq!(folder.home.ensure_token().unwrap(), "secret");
}

#[test]
fn a_damaged_file_is_named_with_the_remedy_and_never_shown_or_replaced() {
    for content in [&b""[..], b"hunter2\nhunter3\n", b"hunter2\xFF"] {
        let folder = Folder::new();
        folder.write("token", content);
        folder.write("state/epoch", content);
        let errors = [
            ("token", folder.home.ensure_token().unwrap_err()),
            ("state/epoch", folder.home.next_epoch().unwrap_err()),
        ];
        for (inner, error) in errors {
            assert!(
                matches!(&error, Error::Damaged { path, .. } if *path == folder.path(inner)),
                "{error}"
            );
            assert!(!error.to_string().contains("hunter"));
            assert_eq!(std::fs::read(folder.path(inner)).unwrap(), content);
        }
    }
}

#[test]
fn a_channel_has_one_writer_at_a_time() {
    let folder = Folder::new();
    let first = folder.journal();
    let refusal = Journal::open(&folder.home, CHANNEL).unwrap_err();
    assert!(matches!(&refusal, Error::Locked { channel, .. } if channel == CHANNEL), "{refusal}");
    Journal::open(&folder.home, "kilocode").unwrap();

    drop(first);
    Journal::open(&folder.home, CHANNEL).unwrap();
}

/// What users have stored must open in every later release.
#[test]
fn a_folder_of_format_1_opens() {
    let folder = Folder::new();
    folder.write("state/format", "1\n");
    folder.write("state/opencode/ses%2F1", "/project");
    folder.write("logs/opencode/ses%2F1.jsonl", "{}\n");
    let mut journal = folder.journal();
    journal.append("ses/1", "[]").unwrap();

    let log = folder.home.logs().unwrap().remove(0);
    assert_eq!((&*log.session, &*folder.log("ses/1")), ("ses/1", "{}\n[]\n"));
    assert_eq!(folder.home.stored_directory(&log).unwrap().as_deref(), Some("/project"));
}

#[test]
fn a_folder_of_a_later_format_is_refused_and_left_alone() {
    let folder = Folder::new();
    drop(folder.journal());
    assert_eq!(std::fs::read_to_string(folder.path("state/format")).unwrap(), "1\n");
    folder.write("state/format", "2\n");
    let before = folder.entries();

    for error in
        [Journal::open(&folder.home, "new").unwrap_err(), folder.home.next_epoch().unwrap_err()]
    {
        assert!(matches!(error, Error::Format { found: 2, .. }), "{error}");
    }
    assert_eq!(folder.entries(), before);
}
