//! Commands (AEP-0004): each gets one decision within the ack window and at most one write.
//!
//! ```text
//! judged ─▶ synced to the journal ─▶ written ─▶ acked ─▶ the agent's broadcast is the outcome
//! ```

mod attempts;
mod audit;
mod judge;
mod ledger;

pub(crate) use attempts::{Attempt, Attempts, Stage};
pub(crate) use audit::{RECORDED_ATTRIBUTES, SENDER, WILL_WRITE, ack, journal_line};
pub(crate) use judge::{ACCEPTED_KINDS, Refusal, judge};
pub(crate) use ledger::{Ledger, Remembered};
