//! Commands (AEP-0004): each gets one decision within the ack window, at most one write, and, if it
//! was accepted, an end that says whether it was done.
//!
//! ```text
//! judged ─▶ synced to the journal ─▶ written ─▶ acked ─▶ the agent's broadcast is the outcome
//! ```

mod attempts;
mod audit;
mod desk;
mod judge;
mod ledger;
mod refusal;
mod rulings;

pub(crate) use attempts::{Attempt, Attempts, Fate, Target};
pub(crate) use audit::{CLAIM, SENDER, WILL_WRITE};
pub(crate) use desk::Desk;
pub(crate) use judge::accepted_kinds;
pub(crate) use ledger::Ledger;
use refusal::Refusal;
