//! The machine's guarantees, tested through its public API on a simulated host.

mod acks;
mod answers;
mod codex;
mod details;
mod gaps;
mod guards;
mod hook_facts;
mod hook_pins;
mod hooks;
mod journal;
mod layers;
mod limits;
mod logs;
mod missed;
mod outcomes;
mod ownership;
mod pins;
mod plugins;
mod policy;
mod progress;
mod prompts;
mod properties;
mod reconcile;
mod refusals;
mod relay;
mod run_limits;
mod runs;
mod sim;
mod stream;
#[cfg(feature = "acp")]
mod tasks;
mod unattended;
