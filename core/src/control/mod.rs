//! Judges each command, and takes it through the journal to its feed, at most once.
//!
//! ```text
//! judged ─▶ synced to the journal ─▶ written ─▶ acked ─▶ the agent's broadcast is the outcome
//! ```
//!
//! What follows the write is the session's. A command for the whole machine is acked once it is
//! synced, and its feed tells the outcome.

mod dispatcher;
mod judge;
pub(crate) mod query;
mod rulings;

pub(crate) use dispatcher::{command, meet_needs, recalled, stop, synced};
pub(crate) use judge::accepted_kinds;
pub(crate) use rulings::enforce;
