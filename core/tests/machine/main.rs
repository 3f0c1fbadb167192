//! The machine's guarantees, tested through its public API on a simulated host.

mod acks;
mod journal;
mod limits;
mod outcomes;
mod ownership;
mod plugins;
mod properties;
mod reconcile;
mod refusals;
mod relay;
mod runs;
mod sim;
mod stream;
