//! Projects made with spec-kit: its extensions' handlers, and its dispatcher's command line.
//! `dispatch.rs` says where tapline differs.

mod declared;
mod dispatch;
mod extensions;
mod formats;
mod script;

pub(crate) use declared::handlers;
pub use dispatch::Dispatch;
pub(crate) use script::resolve;
