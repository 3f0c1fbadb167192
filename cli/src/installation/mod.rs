//! Sets a machine up for tapline, and checks it.
//!
//! [`Installation`] is `tapline setup` and its undo, and [`examine`] is `tapline doctor`. Both answer in
//! [`Findings`], and neither asks or prints anything.

mod doctor;
mod files;
mod finding;
mod machine;
mod service;

pub(crate) use doctor::{examine, rule_gaps};
pub(crate) use finding::{Findings, Status};
pub(crate) use machine::{Choices, Installation};
pub(crate) use service::Manager;
