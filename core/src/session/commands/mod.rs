//! A session's commands (AEP-0004) once they are judged: each gets one decision within the ack window
//! and, if it was accepted, an end that says whether it was done.

mod attempts;
pub(crate) mod audit;
mod ledger;
mod progress;

pub(crate) use attempts::{Attempt, Attempts, Fate, Stage, Target};
pub(crate) use audit::{CLAIM, SENDER, Verdict, WILL_WRITE};
pub(crate) use ledger::{Ledger, Remembered};
