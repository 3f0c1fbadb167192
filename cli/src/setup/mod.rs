//! The commands that set a machine up, and check it.

pub(crate) mod doctor;
mod ntfy;
mod questions;
mod reach;
pub(crate) mod wizard;
