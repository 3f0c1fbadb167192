//! Tells a person when an agent needs them: on the desktop, by a webhook, by ntfy, by Web Push, or by
//! running a command of theirs.
//!
//! [`Alerts`] is an ordinary consumer of a relay, on threads of its own. The `[alerts]` table of
//! `config.toml` chooses its routes, and each device that has subscribed to [`Push`] is one more.
//! What it stores is in `alerts/`, in the state folder, or on a fleet's [`SharedStore`].

mod alert;
mod buttons;
mod deliveries;
mod heard;
mod http;
mod pairings;
mod presses;
mod queue;
mod routes;
mod store;
mod subscriptions;
#[cfg(test)]
mod testing;
mod triage;
mod troubles;
mod watch;
mod wording;

pub use routes::ntfy::{PUBLIC_NTFY, random_topic};
pub use routes::{Trial, route_troubles, try_routes};
pub use subscriptions::Push;
pub use tapline_host::Error;
pub use tapline_journal::SharedStore;
pub use troubles::Trouble;
pub use watch::Alerts;
