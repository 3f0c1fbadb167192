//! A sans-IO machine that turns coding agents' events into the Agent Event Protocol (AEP),
//! and AEP commands into answers and cancellations.
//!
//! The machine touches no socket, file, clock, thread or source of chance. A host gives it
//! [`Input`]s, carries out its [`Effect`]s in order, and wakes it when it asks. Equal inputs give
//! equal effects, byte for byte.
//!
//! ```
//! use std::time::{Duration, SystemTime};
//! use tapline_core::{Config, Effect, Input, Machine, Mode, Profile, Start};
//!
//! let mut config = Config::new(Profile::OPENCODE);
//! config.bridge = Some(Mode::Primary);
//! let mut machine = Machine::new(config, Start::new(0, 7, SystemTime::UNIX_EPOCH));
//! let frame = br#"data: {"type":"session.created","properties":{"info":{"id":"ses_1"}}}
//!
//! "#;
//!
//! let mut events = Vec::new();
//! while events.is_empty() {
//!     // A real host sleeps until this time, or until a socket has bytes.
//!     let now: Duration = machine.poll_timeout().expect("a bridge always has a deadline");
//!     machine.handle(now, Input::Tick);
//!     while let Some(effect) = machine.poll_effect() {
//!         match effect {
//!             Effect::Http { id, request } if request.streaming => {
//!                 let content_type = "text/event-stream";
//!                 machine.handle(now, Input::Opened { id, status: 200, content_type });
//!                 machine.handle(now, Input::Data { id, bytes: frame });
//!             }
//!             Effect::Emit(record) => events.push(record),
//!             _ => {}
//!         }
//!     }
//! }
//! assert!(events[0].json().contains(r#""type":"session.started""#));
//! ```
//!
//! `examples/host.rs` is a whole host over real sockets. [`Replay`] maps a recorded stream.

#![forbid(unsafe_code)]
#![warn(clippy::panic, clippy::print_stderr, clippy::print_stdout, clippy::unwrap_used)]

pub mod aep;
pub mod command;
pub mod downlevel;
pub mod policy;

mod backoff;
mod capture;
mod changes;
mod config;
mod control;
mod dialect;
mod effects;
mod emitter;
mod exchange;
mod facts;
mod feed;
mod form;
mod framing;
mod health;
mod identity;
mod io;
mod json;
mod limits;
mod machine;
mod mapping;
mod moment;
mod prices;
mod profile;
mod refusal;
mod replay;
mod restore;
mod session;
mod tasks;
mod trace;
mod uplink;

pub use config::{ACK_WINDOW, Channel, Config, Mode, Redaction, Start};
pub use health::Health;
pub use io::{Effect, Errand, Failure, Id, Input, Notice, Peer, Query, QueryKind, Record, Request};
pub use machine::Machine;
pub use prices::Price;
pub use profile::{Profile, Server};
pub use replay::Replay;
pub use tasks::{
    Groundwork, Lifetime, MAX_IMAGE_BYTES, MAX_IMAGES, Program, START_WINDOW, Starting,
    project_name,
};
pub use trace::Trace;
