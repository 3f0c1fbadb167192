//! The one way in and the one way out.
//!
//! Everything the machine asks of the outside has an [`Id`], and every kind of request is answered
//! with the same three inputs: `Opened`, `Data` and `Done`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use serde::Deserialize;

use crate::aep::{Position, Severity};
use crate::policy::Policy;
use crate::{Channel, Groundwork, Program};

/// Names one request or connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(crate) u64);

impl Id {
    /// The id of a plugin's connection, from a number that the host gives no other.
    pub fn plugin(number: u32) -> Self {
        Self(1 << 63 | u64::from(number))
    }
}

/// Something that happened. Inputs for an id that is finished or closed are ignored.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Input<'a> {
    /// Time has passed. An early tick is harmless.
    Tick,
    /// An HTTP response has begun, or the relay has answered a WebSocket handshake (101 if it agreed).
    Opened {
        /// The request.
        id: Id,
        /// The HTTP status.
        status: u16,
        /// The `Content-Type` header, or nothing.
        content_type: &'a str,
    },
    /// Bytes have arrived: any part of a body, a journal or a plugin's output, or one whole
    /// WebSocket message.
    Data {
        /// The request or connection.
        id: Id,
        /// The bytes.
        bytes: &'a [u8],
    },
    /// A request or connection is over, or a synced append is on disk.
    Done {
        /// The request or connection.
        id: Id,
        /// Why it failed, if it did.
        result: Result<(), Failure<'a>>,
    },
    /// A plugin or a hook has connected, and the host has made sure that it belongs to the user.
    PluginConnected {
        /// From [`Id::plugin`].
        id: Id,
    },
    /// A command, as JSON, from a sender that the host has authenticated itself.
    Command(&'a str),
    /// The journal has stopped taking appends, for this reason, or takes them again.
    JournalState(Result<(), &'a str>),
    /// One line of a session's log. Give the logs oldest first, before any other input.
    Restore {
        /// The channel that wrote it.
        channel: Channel,
        /// The line, without its line end.
        line: &'a str,
    },
    /// What [`Effect::Locate`] stored. Give it after that session's lines.
    RestoreDirectory {
        /// The session.
        session: &'a str,
        /// Its project directory.
        directory: &'a str,
    },
    /// The wall clock has jumped to this time, as it does after a suspend.
    WallClock(SystemTime),
    /// Begin a clean stop, which ends in [`Effect::Stopped`].
    Stop,
    /// Emit an event of tapline's own, at `notice`, on the emitter's own session.
    Announce {
        /// Its type, which starts with `x.tapline.`.
        kind: &'static str,
        /// A JSON object. It is taken for metadata, so it must hold no content.
        data: &'a str,
    },
    /// Apply this policy from now on. Give it after the restore, and whenever its file changes.
    Policy(&'a Policy),
    /// The [`Trace`](crate::Trace)s of hooks that missed the machine, a line each and oldest first.
    /// An empty line stands for one that is lost. Give them before the next hook's data.
    Missed(&'a [u8]),
}

/// How a request failed. The text is the system's reason, and may be shown to the user.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
#[non_exhaustive]
pub enum Failure<'a> {
    /// No connection was made, so the request certainly had no effect.
    Unreachable(&'a str),
    /// It broke off, and may or may not have had its effect.
    Broken(&'a str),
}

/// Something to do. Carry effects out in order: an event is appended before it is sent.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a host that misses a new effect should not compile")]
pub enum Effect {
    /// An event, for a host that consumes them itself. A repeated command repeats its ack.
    Emit(Record),
    /// Append a line to its session's log.
    Append {
        /// An event or a received command.
        record: Record,
        /// If set, sync the log to disk and answer with [`Input::Done`].
        sync: Option<Id>,
    },
    /// Store a session's directory beside its log. It is a path, so no event may carry it.
    Locate {
        /// The channel of the log.
        channel: Channel,
        /// The session.
        session: Arc<str>,
        /// Its project directory.
        directory: Arc<str>,
    },
    /// Read a part of a session's log, of any size: one `Data`, empty at the end, then `Done`.
    Read {
        /// Names the answer.
        id: Id,
        /// The channel of the log.
        channel: Channel,
        /// The session.
        session: Arc<str>,
        /// The first byte to read.
        offset: u64,
    },
    /// Make an HTTP request, once, without following redirects: `Opened`, any `Data`, then `Done`.
    Http {
        /// Names the answer.
        id: Id,
        /// The request.
        request: Request,
    },
    /// Open the relay's WebSocket at `/socket`: `Opened`, a `Data` for each message, then `Done`.
    Connect {
        /// Names the connection.
        id: Id,
    },
    /// Send one message on a WebSocket, or these bytes to a plugin or a program.
    Send {
        /// The connection.
        id: Id,
        /// What to send.
        text: Arc<str>,
    },
    /// Look at, or speak to, something on the agent's machine: at most one `Data`, then `Done`.
    Local {
        /// Names the answer.
        id: Id,
        /// What to do.
        errand: Errand,
    },
    /// Find the answer to a query that the configuration names: one `Data` of JSON, then `Done`.
    Query {
        /// Names the answer.
        id: Id,
        /// What is asked.
        query: Query,
    },
    /// Run a program. Only a machine with [`Config::starting`](crate::Config::starting) asks this.
    /// Fail as [`Failure::Unreachable`] if it cannot be run, and as [`Failure::Broken`] if it fails.
    Spawn {
        /// Names the process.
        id: Id,
        /// What to run.
        program: Program,
    },
    /// Do what comes before a start, for the same machines: one `Data` of JSON, then `Done`.
    Prepare {
        /// Names the answer.
        id: Id,
        /// What to do.
        work: Groundwork,
    },
    /// Abandon a request or close a connection. No answer is expected.
    Close {
        /// The request or connection.
        id: Id,
    },
    /// Tell the operator.
    Notice(Notice),
    /// The machine has stopped and will ask for nothing more.
    Stopped,
    /// Open the WebSocket of the agent's app server, as for [`Connect`](Self::Connect). Fail as
    /// [`Failure::Unreachable`] if none is running.
    ConnectAppServer {
        /// Names the connection.
        id: Id,
    },
}

/// Something to find out or to do on the agent's own computer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a host that misses a new errand should not compile")]
pub enum Errand {
    /// Fail as [`Failure::Unreachable`] if this process is not running.
    Probe {
        /// Its id.
        process: u32,
    },
    /// The same, and give for how many seconds it has run, in digits, if the system tells.
    Age {
        /// Its id.
        process: u32,
    },
    /// List those of a process's children that lead a process group, as JSON: each one's `process`,
    /// its age in `seconds`, and its command `line`.
    Children {
        /// The parent's id.
        process: u32,
    },
    /// Ask a process to end.
    Terminate {
        /// Its id.
        process: u32,
        /// Ask all of the group that it leads, and kill what is left of that a second later.
        with_group: bool,
    },
    /// Read a part of a regular file, of any size, and empty at its end.
    Read {
        /// The file.
        path: String,
        /// The first byte to read.
        offset: u64,
    },
    /// Give `{"input": …, "reachable": …}`: the Unix millisecond at which a session's terminal last
    /// had input, and whether there is a way to reach the person elsewhere. Fail as
    /// [`Failure::Unreachable`] if it has no terminal. Only [`Config::quiet`](crate::Config::quiet) asks for it.
    Terminal {
        /// The session's process, if it has one of its own.
        process: Option<u32>,
        /// Its directory, by which the agent's interface is found otherwise.
        folder: String,
    },
    /// Keep the computer from going to sleep.
    StayAwake {
        /// For how long.
        seconds: u32,
    },
    /// Store this, privately and durably, as the next start's [`Config::schedule`](crate::Config::schedule).
    StoreSchedule {
        /// It holds prompts that no redaction has passed over.
        text: String,
    },
    /// Look at a session's git repository, in the order asked. At a run's end, give the session's
    /// totals as `{"files":1,"added":2,"removed":3}`, or nothing. Only with [`Config::tallies`](crate::Config::tallies).
    Tally {
        /// The session.
        session: Arc<str>,
        /// Its folder.
        directory: Arc<str>,
        /// When the run started, in Unix milliseconds. `None` at its end.
        run_started: Option<u64>,
    },
    /// Connect to a Unix socket, write, and hang up.
    Tell {
        /// The socket.
        path: String,
        /// What to write. It may hold a credential.
        text: String,
    },
}

/// A query that the host can answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct QueryKind {
    /// The last part of its route.
    pub name: &'static str,
    /// The members of an answer, at any depth, whose text is metadata. Spaces separate them. All
    /// other text is content.
    pub metadata: &'static str,
}

/// One query, for the host to answer.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Query {
    /// That of its [`QueryKind`].
    pub name: String,
    /// The session that it is about, which the machine may never have had.
    pub session: String,
    /// The reader's parameters.
    pub arguments: BTreeMap<String, String>,
}

/// One serialised event or command. Cloning it copies no text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub(crate) json: Arc<str>,
    pub(crate) session: Arc<str>,
    pub(crate) channel: Channel,
    pub(crate) severity: Severity,
    pub(crate) position: Position,
    /// The order of emission across sessions.
    pub(crate) serial: u64,
}

impl Record {
    /// The JSON, on one line, without a line end.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// The session whose log it belongs to.
    pub fn session(&self) -> &str {
        &self.session
    }

    /// The channel whose log it belongs to.
    pub fn channel(&self) -> Channel {
        self.channel
    }

    /// Its severity.
    pub fn severity(&self) -> Severity {
        self.severity
    }
}

/// A server that the host knows the address of, and the credential for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Peer {
    /// The agent's server.
    Agent,
    /// The AEP relay.
    Relay,
}

/// An HTTP request. The host adds the base URL and `Authorization`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// Whom to ask.
    pub peer: Peer,
    /// `GET`, `POST` or `DELETE`.
    pub method: &'static str,
    /// The path and query, encoded.
    pub path: String,
    /// Headers, with ASCII values.
    pub headers: Vec<(&'static str, String)>,
    /// The body, empty unless it is a `POST`.
    pub body: String,
    /// Whether this is the agent's event stream, whose response never ends.
    pub streaming: bool,
}

/// One line for the operator. It holds no credential and no control character.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    /// How much it matters.
    pub severity: Severity,
    /// The server that it is about, so that the host can add the address.
    pub peer: Option<Peer>,
    /// The cause and, where there is one, the remedy.
    pub message: String,
}
