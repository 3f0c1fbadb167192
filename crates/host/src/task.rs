//! The network's part of the machine's effects and inputs, in forms that can cross threads.

use std::path::PathBuf;
use std::sync::Arc;

use tapline_core::{Failure, Id, Input};

use crate::LinkError;

/// Network work for a runtime. It must never block the thread that drives the machine.
#[derive(Debug)]
#[expect(clippy::exhaustive_enums, reason = "a runtime that misses a new task should not compile")]
pub enum Task {
    /// Make this request once, with no redirect, on a connection of its own to its
    /// [`Endpoint`](crate::Endpoint::of). Report `Opened`, any `Data`, then `Ended`, `Unreachable` or `Broken`.
    Http(Id, Box<http::Request<String>>),
    /// Open a WebSocket to this `ws` or `wss` URL, with these headers. Report `Opened` with the
    /// handshake's status, `Data` for each text message, then how it ended.
    Connect(Id, Box<http::Request<()>>),
    /// Send a text message on a WebSocket, or bytes to a plugin.
    Send(Id, Arc<str>),
    /// Abandon a request, or close a connection after what was sent on it.
    Close(Id),
    /// Return from the runtime.
    Exit,
    /// As `Connect`, over this Unix socket, and only to a process of the user's own.
    ConnectLocal(Id, PathBuf),
}

/// What the network did.
#[derive(Debug)]
#[non_exhaustive]
pub enum Report {
    /// A response has begun, with this status and content type.
    Opened(Id, u16, String),
    /// A part of a body or of a plugin's output, or one WebSocket message.
    Data(Id, Vec<u8>),
    /// A response or connection has ended in order.
    Ended(Id),
    /// No connection was made, for this reason.
    Unreachable(Id, String),
    /// A connection broke off, for this reason.
    Broken(Id, String),
    /// A plugin has connected.
    PluginConnected(Id),
    /// The runtime has been asked to stop.
    Stop,
}

impl Report {
    /// The `Opened` of a response.
    pub fn opened<Body>(id: Id, response: &http::Response<Body>) -> Self {
        let content_type = response
            .headers()
            .get(http::header::CONTENT_TYPE)
            .and_then(|value| value.to_str().ok());
        Self::Opened(id, response.status().as_u16(), content_type.unwrap_or_default().to_owned())
    }

    /// How a request or connection ended.
    pub fn ended(id: Id, result: Result<(), LinkError>) -> Self {
        match result {
            Ok(()) => Self::Ended(id),
            Err(error @ LinkError::Broken(_)) => Self::Broken(id, error.to_string()),
            Err(error) => Self::Unreachable(id, error.to_string()),
        }
    }

    /// The request or connection of which this is the last report.
    pub fn finished(&self) -> Option<Id> {
        match self {
            Self::Ended(id) | Self::Unreachable(id, _) | Self::Broken(id, _) => Some(*id),
            Self::Opened(..) | Self::Data(..) | Self::PluginConnected(_) | Self::Stop => None,
        }
    }

    pub(crate) fn as_input(&self) -> Input<'_> {
        match self {
            Self::Opened(id, status, content_type) => {
                Input::Opened { id: *id, status: *status, content_type }
            }
            Self::Data(id, bytes) => Input::Data { id: *id, bytes },
            Self::Ended(id) => Input::Done { id: *id, result: Ok(()) },
            Self::Unreachable(id, reason) => {
                Input::Done { id: *id, result: Err(Failure::Unreachable(reason)) }
            }
            Self::Broken(id, reason) => {
                Input::Done { id: *id, result: Err(Failure::Broken(reason)) }
            }
            Self::PluginConnected(id) => Input::PluginConnected { id: *id },
            Self::Stop => Input::Stop,
        }
    }
}
