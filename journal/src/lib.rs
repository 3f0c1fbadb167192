//! tapline's state folder: one JSONL log per session, a durable epoch, and the relay's tokens.
//!
//! Everything in it is private to the user. `docs/reference/journal.md` describes the layout.

mod devices;
mod error;
mod guests;
mod history;
mod home;
mod journal;
mod log;
mod membership;
mod names;
mod pairing;
mod places;
mod private;
mod reading;
mod relays;
mod role;
mod standing;
mod state;
mod summary;
mod sync;

pub use devices::Device;
pub use error::Error;
pub use guests::GuestLogs;
pub use history::{Page, PastSession};
pub use home::{Home, LogFile};
pub use journal::Journal;
pub use membership::Membership;
pub use pairing::CODE_LIFETIME;
pub use relays::RelayRecord;
pub use role::Role;
pub use sync::sync_logs;
