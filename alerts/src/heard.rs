//! The latest presses that were acted on. ntfy resumes by whole seconds, so after a quick restart
//! it gives the last ones again.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;

use tapline_journal::Home;

use crate::store;

const REMEMBERED: usize = 100;

pub(crate) struct Heard {
    path: PathBuf,
    messages: VecDeque<String>,
}

impl Heard {
    /// A press that is forgotten costs a needless notice, and never a second answer.
    pub(crate) fn load(home: &Home) -> Self {
        let path = store::path(home, "heard.json");
        let messages = serde_json::from_slice(&fs::read(&path).unwrap_or_default());
        Self { path, messages: messages.unwrap_or_default() }
    }

    /// Whether ntfy's message of this id is met for the first time.
    pub(crate) fn is_new(&mut self, id: &str) -> bool {
        if self.messages.iter().any(|heard| heard == id) {
            return false;
        }
        self.messages.push_front(id.to_owned());
        self.messages.truncate(REMEMBERED);
        let text = serde_json::json!(self.messages).to_string();
        if let Err(error) = store::write(&self.path, text.as_bytes()) {
            tracing::warn!("a press may be reported again after a restart: {error}");
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_presses_are_known_after_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::new(folder.path());
        let mut heard = Heard::load(&home);
        assert!((0..=REMEMBERED).all(|press| heard.is_new(&press.to_string())));

        let mut heard = Heard::load(&home);
        assert!((1..=REMEMBERED).all(|press| !heard.is_new(&press.to_string())));
        assert!(heard.is_new("0"));
    }
}
