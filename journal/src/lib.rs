//! tapline's state folder: one JSONL log per session, a durable epoch, and the relay's token.
//!
//! Everything in it is private to the user. `docs/reference/journal.md` describes the layout.

mod error;
mod history;
mod home;
mod journal;
mod log;
mod names;
mod private;
mod reading;
mod relays;
mod standing;
mod state;
mod summary;
mod sync;

pub use error::Error;
pub use history::{Page, PastSession};
pub use home::{Home, LogFile};
pub use journal::Journal;
pub use relays::RelayRecord;
pub use sync::sync_logs;
