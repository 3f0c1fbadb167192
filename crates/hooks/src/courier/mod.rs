//! One run of a user-wide hook: the agent's payload goes to `tapline up`, and its answer comes back.
//!
//! The courier applies the user's denies and asks, decides nothing else, and runs nothing of a
//! project's. Whatever else goes wrong, it ends in silence, and the agent carries on as if tapline
//! were not installed.
//!
//! Each run connects to `run/AGENT.sock` in the state folder, and sends one line. Its `payload` is the
//! hook's input, `pid` is the agent's process, and `home` is the agent's folder. The core's `Line` has
//! the optional members.
//!
//! ```json
//! {"kind":"hook","event":"PermissionRequest","id":"9f2c41d07be3a655","pid":4242,"home":"/home/u/.claude","payload":{}}
//! ```
//!
//! | Line | From | Meaning |
//! |---|---|---|
//! | `{"kind":"finish"}` | Daemon | Exit with 0, in silence |
//! | `{"kind":"holding"}` | Daemon | Wait. This is repeated every second |
//! | `{"kind":"finish","id":7,"stdout":"…","stderr":"…","code":0}` | Daemon | Print these, confirm, and exit |
//! | `{"kind":"result","id":7,"status":200}` | Courier | They were printed |
//! | `{"kind":"gone"}` | Courier | It gives up. A held link that closes without this means Esc |

mod denials;
mod link;
mod message;
pub(crate) mod refusal;
mod screening;
mod trip;

use std::process::ExitCode;

use crate::agent::Agent;

/// A waiter's shell turns this into the 2 that wakes Claude Code. A usage error is 2 already, and
/// would wake it after every turn.
pub(crate) const EXIT_WAKE: u8 = 75;

/// Carry an agent's event to `tapline up`, and print its answer.
///
/// Agents call this, with their payload on stdin, once `tapline install --user` has registered it.
/// It applies the denies and asks of policy.toml, and runs nothing of a project's. If `tapline up`
/// does not answer in time, it leaves a trace for it, and the agent carries on.
#[derive(Debug)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct Courier {
    /// claude, codex, qwen, copilot, gemini, opencode or kilocode
    #[cfg_attr(feature = "clap", arg(value_parser = Agent::named))]
    pub agent: &'static Agent,
    /// The agent's own name for the event, such as PermissionRequest
    pub event: String,
    /// The agent's process, which the courier does not outlive [default: its own parent]
    pub pid: Option<i32>,
    /// Wait in the background for a prompt with which to wake Claude Code
    #[cfg_attr(feature = "clap", arg(long = "waiter"))]
    pub is_waiter: bool,
}

impl Courier {
    /// Reads the payload from stdin, prints the answer, if any, and gives the code to exit with.
    /// It is meant for a process that does nothing else.
    pub fn run(self) -> ExitCode {
        if let Some(code) = message::Message::read(&self).and_then(trip::make) {
            return if self.is_waiter && code == 2 { EXIT_WAKE } else { code }.into();
        }
        ExitCode::SUCCESS
    }
}
