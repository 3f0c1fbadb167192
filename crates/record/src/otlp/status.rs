//! Tells of the export's trouble: in the log when it changes, and in the file that commands read.

use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::json;
use tapline_common::files;
use tapline_journal::Home;

use crate::trouble::{Failing, Refused, Trouble};

pub(super) struct Status {
    path: PathBuf,
    trouble: Trouble,
    /// Whether the file has it, and the log has had it from this process.
    is_stored: bool,
    is_logged: bool,
    last_warning: String,
}

impl Status {
    pub(super) fn load(home: &Home) -> Self {
        let (path, trouble) = (Trouble::path(home), Trouble::load(home));
        Self { path, trouble, is_stored: true, is_logged: false, last_warning: String::new() }
    }

    /// There is no export, by choice or for a `mistake`. Another process may still be running one.
    pub(super) fn leave_off(home: &Home, mistake: Option<tapline_host::Error>) {
        let path = Trouble::path(home);
        if mistake.is_none() && !path.exists() {
            return;
        }
        let lock = home.lock_export();
        match mistake {
            Some(mistake) if matches!(lock, Ok(None)) => {
                tracing::warn!("no OTLP export: {mistake}")
            }
            Some(mistake) => {
                let remedy =
                    "mend that and restart, or put export.otlp.enabled = false in config.toml";
                Self::load(home).fail(mistake.to_string(), remedy);
            }
            None if matches!(lock, Ok(Some(_))) => drop(std::fs::remove_file(path)),
            None => {}
        }
    }

    pub(super) fn fail(&mut self, why: String, remedy: &str) {
        let earlier = self.trouble.failing.take();
        let is_news = earlier.as_ref().is_none_or(|earlier| earlier.why != why);
        if is_news || !self.is_logged {
            tracing::warn!("the OTLP export is failing: {why}; {remedy}");
        }
        let since = earlier.map_or_else(Timestamp::now, |earlier| earlier.since);
        self.trouble.failing = Some(Failing { since, why, remedy: remedy.to_owned() });
        self.is_logged = true;
        self.store(is_news);
    }

    pub(super) fn recover(&mut self) {
        let was_failing = self.trouble.failing.take().is_some();
        if was_failing {
            tracing::info!("the OTLP export works again");
        }
        self.store(was_failing);
    }

    pub(super) fn count_refused(&mut self, count: u64, why: String) {
        tracing::warn!(
            "the OTLP collector refused {count} events, which are not sent again: {why}"
        );
        let earlier = self.trouble.refused.take().map_or(0, |earlier| earlier.count);
        let (count, last) = (earlier.saturating_add(count), Timestamp::now());
        self.trouble.refused = Some(Refused { count, last, why });
        self.store(true);
    }

    pub(super) fn pass_on_warning(&mut self, words: String) {
        if !words.is_empty() && words != self.last_warning {
            tracing::warn!("the OTLP collector warns: {words}");
            self.last_warning = words;
        }
    }

    fn store(&mut self, is_changed: bool) {
        if is_changed || !self.is_stored {
            self.is_stored = files::replace(&self.path, json!(self.trouble).to_string()).is_ok();
        }
    }
}
