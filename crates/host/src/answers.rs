//! How work that was done on another thread gives the machine its one result.

use std::io;

use tapline_core::Id;

use crate::spawn;
use crate::waker::Reporter;

pub(crate) type Answer = Result<Vec<u8>, Failed>;
pub(crate) type Answers = Reporter<(Id, Answer)>;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) enum Failed {
    NotThere(io::Error),
    /// It may have had its effect, and says nothing of what is there.
    Midway(#[from] io::Error),
}

impl Answers {
    /// Does `work` on a thread of its own, since it can take seconds or minutes.
    pub(crate) fn find(&self, id: Id, work: impl FnOnce() -> Answer + Send + 'static) {
        let answers = self.clone();
        if let Err(error) = spawn("tapline-answer", move || answers.report((id, work()))) {
            tracing::warn!("cannot start a thread: {error}");
            self.report((id, Err(Failed::NotThere(error))));
        }
    }
}
