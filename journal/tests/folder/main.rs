//! The state folder, through the crate's public API.

mod history;
mod logs;
mod retention;
mod state;

use std::path::PathBuf;

use serde_json::{Value, json};
use tapline_journal::{Home, Journal};
use tempfile::TempDir;

const CHANNEL: &str = "opencode";

/// A state folder that does not exist yet, alone in a temporary one.
struct Folder {
    home: Home,
    parent: TempDir,
}

impl Folder {
    fn new() -> Self {
        let parent = TempDir::new().unwrap();
        Self { home: Home::new(parent.path().join("aep")), parent }
    }

    fn journal(&self) -> Journal {
        Journal::open(&self.home, CHANNEL).unwrap()
    }

    fn path(&self, inner: &str) -> PathBuf {
        self.home.path().join(inner)
    }

    fn write(&self, inner: &str, content: impl AsRef<[u8]>) {
        let path = self.path(inner);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    fn log(&self, session: &str) -> String {
        let [log] = &self.home.session_logs(session).unwrap()[..] else { panic!("not one log") };
        std::fs::read_to_string(&log.path).unwrap()
    }

    /// Every file and folder that has been made.
    fn entries(&self) -> Vec<PathBuf> {
        let (mut entries, mut folders) = (Vec::new(), vec![self.parent.path().to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(folder).unwrap() {
                let path = entry.unwrap().path();
                folders.extend(path.is_dir().then(|| path.clone()));
                entries.push(path);
            }
        }
        entries
    }
}

/// A log whose events are `e0`, `e1` and so on, each with its members laid over it. A `null` removes one.
fn log_of(session: &str, events: impl IntoIterator<Item = Value>) -> String {
    let line = |(members, seq): (Value, u64)| {
        let mut event = json!({
            "aep": "0.1", "id": format!("e{seq}"), "type": "progress.status", "agent": "a",
            "time": "2026-07-03T10:00:00Z", "source": "aep://host/a", "session": session,
            "epoch": 1, "seq": seq,
        });
        let envelope = event.as_object_mut().unwrap();
        envelope.extend(members.as_object().unwrap().clone());
        envelope.retain(|_, value| !value.is_null());
        format!("{event}\n")
    };
    events.into_iter().zip(0..).map(line).collect()
}
