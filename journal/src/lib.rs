//! tapline's state folder: one JSONL log per session, their seal, a durable epoch, and the relay's tokens.
//!
//! Everything in it is private to the user. `docs/reference/journal.md` describes the layout.

mod devices;
mod error;
mod glance;
mod guests;
mod history;
mod home;
mod index;
mod journal;
mod keeper;
mod log;
mod membership;
mod names;
mod pairing;
mod private;
mod reading;
mod recall;
mod relays;
mod retention;
mod role;
mod seal;
mod standing;
mod state;
mod summary;
mod sync;
mod verify;

pub use devices::Device;
pub use error::Error;
pub use guests::GuestLogs;
pub use history::{Page, PastSession};
pub use home::{Home, LogFile};
pub use journal::Journal;
pub use membership::Membership;
pub use pairing::{CODE_LIFETIME, Offer};
pub use recall::{Recollection, recall};
pub use relays::RelayRecord;
pub use role::Role;
pub use seal::{Checkpoint, PublicKey};
pub use summary::condense_events;
pub use sync::sync_logs;
pub use verify::{Finding, Tampering, Verification};

/// No lock here guards anything that a panic could leave unsafe to use.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
