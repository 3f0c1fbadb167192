//! The whole path, from an agent's stream through tapline to a subscriber of the relay.

use std::fmt;

use crate::agent::{Agent, Stream};
use crate::program::{Sandbox, Server};
use crate::socket::Socket;

/// A way to run the bridge, each with its own defaults.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Runtime {
    /// With the relay in the same process.
    Up,
    Bridge,
    Mini,
}

impl Runtime {
    pub(crate) fn relays_deltas(self) -> bool {
        self != Self::Up
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Up => "`tapline up`",
            Self::Bridge => "`tapline bridge`",
            Self::Mini => "`tapline-mini`",
        })
    }
}

pub(crate) struct Stage {
    pub(crate) adapter: Server,
    _relay: Option<Server>,
    pub(crate) agent: Agent,
    pub(crate) stream: Stream,
    pub(crate) subscriber: Socket,
    pub(crate) sandbox: Sandbox,
    /// The relay's.
    pub(crate) address: String,
}

impl Stage {
    pub(crate) fn new(runtime: Runtime) -> Self {
        // `tapline-mini` is built without rules.
        let has_policy = runtime != Runtime::Mini;
        let sandbox = if has_policy { Sandbox::with_policy() } else { Sandbox::new() };
        let agent = Agent::start();
        let (adapter, relay, address) = if runtime == Runtime::Up {
            let (up, address) = sandbox.up(&agent.url());
            (up, None, address)
        } else {
            let program = if runtime == Runtime::Mini { "tapline-mini" } else { "tapline" };
            let (relay, address) = sandbox.relay();
            (sandbox.bridge(program, &agent.url(), &address), Some(relay), address)
        };
        let (mut subscriber, stream) = (Socket::subscriber(&address), agent.stream());
        if has_policy {
            subscriber.expect_policy();
        }
        // The bridge asks what is open as it attaches, and the agent must answer before any turn.
        std::thread::sleep(std::time::Duration::from_millis(300));
        Self { adapter, _relay: relay, agent, stream, subscriber, sandbox, address }
    }
}
