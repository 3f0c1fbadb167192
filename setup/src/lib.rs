//! Sets a machine up for tapline, and checks it.

mod doctor;
mod finding;

pub use doctor::examine;
pub use finding::{Finding, Status};
