//! tapline's state folder: one JSONL log per session, their seal, a durable epoch, and the relay's tokens.
//!
//! Everything in it is private to the user. `docs/reference/journal.md` describes the layout.

mod backup;
mod devices;
mod grant;
mod guests;
mod history;
mod home;
mod index;
mod journal;
mod line_head;
mod lines;
mod log;
mod pairing;
mod recall;
mod retention;
mod seal;
mod sealer;
mod search;
mod shared_store;
mod state;
mod summary;
mod sync;
mod verify;

pub use devices::Device;
pub use grant::Grant;
pub use guests::GuestLogs;
pub use history::{Page, PastSession};
pub use home::{Home, LogFile};
pub use journal::Journal;
pub use lines::{Line, Lines};
pub use pairing::{CODE_LIFETIME, Offer};
pub use recall::{Recollection, recall};
pub use seal::{Checkpoint, PublicKey};
pub use search::{Hit, Search};
pub use shared_store::SharedStore;
pub use summary::condense_events;
pub use sync::sync_logs;
pub use tapline_common::state::{Error, Membership, RelayRecord, Role};
use tapline_common::{lock, names};
pub use verify::{Finding, Tampering, Verification};
