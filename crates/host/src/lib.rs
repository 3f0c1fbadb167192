//! What every tapline runtime does the same way.
//!
//! [`Settings`] come from flags, variables and `config.toml`. A [`Driver`] is a machine with its
//! clock, journal and log attached, which leaves a runtime only the network: it carries out
//! [`Task`]s and hands back [`Report`]s.

mod answers;
mod bridge_options;
mod checkpoints;
mod driver;
mod errands;
mod handle;
mod health;
mod journals;
mod listeners;
mod machine_options;
#[cfg(feature = "policy")]
mod objections;
mod policy_file;
#[cfg(feature = "policy")]
mod rules;
mod saved_rules;
mod servers;
mod settings;
pub mod subprocess;
mod task;
#[cfg_attr(not(feature = "tasks"), path = "no_tasks.rs")]
mod tasks;
mod traces;
mod waker;
mod writer;

use std::thread::{self, JoinHandle};

pub use bridge_options::BridgeOptions;
pub use driver::Driver;
pub use errands::{Answerer, Tallier};
pub use handle::{Handle, HandleError};
pub use listeners::check_plugin_socket;
pub use machine_options::{ControlOptions, MachineOptions, profile_parser};
#[cfg(feature = "policy")]
pub use objections::Objections;
#[cfg(feature = "policy")]
pub use rules::{keep_hub_rules, read_rules, rules_to_share, surroundings};
pub use saved_rules::policy_path;
pub use settings::{Settings, host_name};
pub use tapline_common::{Address, Command, Endpoint, Error, LinkError, Preferences, RelayOptions};
use tapline_common::{lock, variables};
pub use task::{Report, Task};
pub use traces::Traces;

/// Sends `tracing` events of `info` and above to standard error, one a line.
pub fn log_to_stderr() {
    use tracing_subscriber::filter::filter_fn;
    use tracing_subscriber::prelude::*;

    let subscriber = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
    // The NATS client logs each try to reconnect, and the relay says what matters of that.
    let is_wanted = filter_fn(|line| !line.target().starts_with("async_nats"));
    // An embedder's own subscriber, if there is one, stays.
    drop(subscriber.log_internal_errors(false).finish().with(is_wanted).try_init());
}

/// Starts a thread, which logs where its starter does.
fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<JoinHandle<T>> {
    let log = tracing::dispatcher::get_default(Clone::clone);
    let thread = thread::Builder::new().name(name.to_owned());
    thread.spawn(move || tracing::dispatcher::with_default(&log, work))
}
