//! A consumer of any AEP relay: follow it, fold an inbox, send a command.

mod alerts;
mod command;
mod error;
mod feed;
mod form;
mod inbox;
pub mod prefix;
pub mod refusal;
mod request;
mod seen;
mod socket;
mod survey;
#[cfg(test)]
mod testing;
pub mod text;

pub use alerts::Notifier;
pub use command::{Order, Verdict};
pub use error::Error;
pub use feed::{Feed, Update};
pub use form::{Field, pick, yes_or_no};
pub use inbox::{Inbox, time};
pub use request::{Answer, Choice, Request, is_refusing};
pub use seen::Seen;
pub use socket::{Claim, Incoming, Socket};
pub use survey::Survey;
pub use tapline_core::aep::Event;
pub use tapline_host::{Address, Endpoint, RelayOptions};
