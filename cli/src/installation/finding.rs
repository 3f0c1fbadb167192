//! The outcome of one check, or of one step of the set-up.

use anyhow::Result;
use serde::Serialize;

/// What was found, and what to do about it. Its text may quote files and servers.
#[derive(Serialize)]
pub(crate) struct Finding {
    /// What it is about, such as `relay` or `opencode plugin`.
    pub(crate) check: String,
    pub(crate) status: Status,
    pub(crate) detail: String,
    /// What to do, unless all is well.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) remedy: Option<String>,
}

/// How bad a [`Finding`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Ok,
    /// It may not be what the person wants.
    Warn,
    Fail,
}

#[derive(Default)]
pub(crate) struct Findings(pub(crate) Vec<Finding>);

impl Findings {
    pub(crate) fn ok(&mut self, check: &str, detail: impl ToString) {
        self.add(Status::Ok, check, detail.to_string(), None);
    }

    pub(crate) fn warn(&mut self, check: &str, detail: impl ToString, remedy: impl ToString) {
        self.add(Status::Warn, check, detail.to_string(), Some(remedy.to_string()));
    }

    pub(crate) fn fail(&mut self, check: &str, detail: impl ToString, remedy: impl ToString) {
        self.add(Status::Fail, check, detail.to_string(), Some(remedy.to_string()));
    }

    /// tapline's errors read "cause; remedy".
    pub(crate) fn error(&mut self, check: &str, error: impl ToString, otherwise: &str) {
        let message = error.to_string();
        let (cause, remedy) = message.rsplit_once("; ").unwrap_or((&message, otherwise));
        self.fail(check, cause, remedy);
    }

    pub(crate) fn attempt(&mut self, check: &str, step: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = step(self) {
            self.error(check, error, "mend that, and run this again");
        }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.0.iter().any(|finding| finding.status == Status::Fail)
    }

    fn add(&mut self, status: Status, check: &str, detail: String, remedy: Option<String>) {
        self.0.push(Finding { check: check.to_owned(), status, detail, remedy });
    }
}
