//! Context injection and tool guards for coding agents.
//!
//! A project lists its scripts once, in `tapline.toml`, and they run under whichever agent is used.
//!
//! - [`Agent`] and [`Envelope`] are pure: which form an agent takes at an [`Event`], and that form
//!   rendered.
//! - [`Hook`] runs an event's handlers and gives a [`Report`] with the agent's reply.
//! - [`Installer`] registers `tapline hook` with agents, undoes that, and says what is registered;
//!   a [`Job`] does that for many agents. [`Config`] says whether `tapline.toml` is valid.
//! - [`Courier`] carries the events of user-wide hooks to `tapline up`, and its answers back.
//! - [`Dispatch`] stands in for spec-kit's dispatcher.
//!
//! `docs/reference/hooks.md` is the manual.

mod agent;
mod config;
mod courier;
mod envelope;
mod error;
mod event;
mod files;
mod handler;
mod hook;
mod install;
mod payload;
mod place;
mod process;
mod release;
mod report;
mod rules;
mod speckit;
mod table;
mod tool;
mod watch;
mod worktree;

pub use agent::Agent;
pub use config::Config;
pub use courier::Courier;
pub use envelope::Envelope;
pub use error::{Error, UnknownWord};
pub use event::Event;
pub use files::project_root;
pub use hook::Hook;
pub use install::{Change, Installer, Job, Line, PluginShape, Registration, installed_projects};
pub use release::Release;
pub use report::{Outcome, Report, Step};
pub use speckit::Dispatch;
