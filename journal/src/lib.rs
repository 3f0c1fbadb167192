//! tapline's state folder: one JSONL log per session, a durable epoch, and the relay's token.
//!
//! Everything in it is private to the user. `docs/journal.md` describes the layout.

mod error;
mod home;
mod journal;
mod log;
mod names;
mod private;
mod state;

pub use error::Error;
pub use home::{Home, LogFile};
pub use journal::Journal;
