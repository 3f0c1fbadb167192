//! A consumer of any relay of the Agent Event Protocol: follow it, fold an inbox, send a command.
//!
//! Everything blocks, and needs no async runtime.
//!
//! - A [`Feed`] follows a relay across reconnects, and gives each event once.
//! - An [`Inbox`] folds events into [`Session`]s and open [`Request`]s. A [`Survey`] is the inbox of
//!   one moment, and a [`Listing`] adds the sessions of the journal.
//! - A [`Command`] is sent, and followed to its [`Outcome`].
//!
//! A bot that rejects whatever waits to force a push:
//!
//! ```no_run
//! use tapline_client::{Answer, Command, RelayOptions, Survey};
//!
//! let survey = Survey::take(&RelayOptions::default().into())?;
//! for request in survey.waiting()? {
//!     if request.prompt().contains("push --force") {
//!         let answer = Answer::reject(Some("Open a pull request instead".into()));
//!         let command = Command::respond(request.session(), request.id(), &answer);
//!         println!("{:?}", command.send(&survey, "bot", || {})?);
//!     }
//! }
//! # Ok::<(), tapline_client::Error>(())
//! ```

mod card;
mod command;
mod describe;
mod error;
mod feed;
mod fold;
mod form;
#[cfg(feature = "journal")]
mod http;
#[cfg(feature = "journal")]
mod hub_copy;
mod inbox;
#[cfg(feature = "journal")]
mod join;
#[cfg(feature = "journal")]
mod listing;
mod nearest;
mod offer;
#[cfg(feature = "journal")]
mod query;
mod refusal;
#[cfg(feature = "journal")]
mod registry;
mod request;
mod resolution;
mod seen;
mod selection;
mod session;
mod socket;
mod status;
mod survey;
#[cfg(test)]
mod testing;
pub mod text;
#[cfg(feature = "journal")]
mod transcript;
mod usage;

pub use card::LineKind;
pub use command::{Command, Outcome};
pub use describe::describe;
pub use error::Error;
pub use feed::{Feed, Update};
pub use form::{Field, pick, yes_or_no};
#[cfg(feature = "journal")]
pub use hub_copy::{HubCopy, hub_rules, hub_search};
pub use inbox::{Inbox, time};
#[cfg(feature = "journal")]
pub use join::join;
#[cfg(feature = "journal")]
pub use listing::Listing;
pub use nearest::nearest_relay;
pub use offer::Offer;
#[cfg(feature = "journal")]
pub use query::query;
#[cfg(feature = "journal")]
pub use registry::Registry;
pub use request::{Answer, Choice, Request, annotated};
pub use resolution::Resolution;
pub use session::{Changes, Context, Ending, Names, Need, Session, State, Todo};
pub use socket::{Incoming, Socket};
pub use status::{Claim, Identity, JoinedMachine, RelayStatus};
pub use survey::{Survey, Target};
pub use tapline_common::{Address, Endpoint, RelayOptions};
pub use tapline_core::aep::Event;
#[cfg(feature = "journal")]
pub use transcript::{Entry, SessionLog};
pub use usage::Usage;
