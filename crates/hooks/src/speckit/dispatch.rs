//! spec-kit's dispatcher: one command's script, with spec-kit's envelopes and exit statuses.
//!
//! Of 32 cases recorded from spec-kit's dispatcher, 28 give the same status and output here. The other
//! four are the first rows.
//!
//! | Case | spec-kit | `tapline dispatch` |
//! |---|---|---|
//! | A failure under `hook_specific_output` | Says `"decision": "allow"` | Gives no `decision` |
//! | Death by signal S | Exits with 256 - S | Exits with 128 + S |
//! | CR or CRLF in the output | Makes it LF | Keeps it |
//! | Bytes that are not UTF-8 | Exits with 2 | Replaces them with U+FFFD |
//! | JSON | Has spaces and `\u` escapes | Is compact UTF-8 |
//! | A timeout or SIGTERM | Lets children live on | Kills them |
//! | A background job holds stdout | Times out | Succeeds |
//! | Stdin stays open | Waits for ever | Goes on after a JSON object, or times out |
//! | Large input, output or YAML | Has no limit | Has the limits of `tapline hook` |
//! | A script's interpreter is missing | Fails | Tries the next of `sh`, `ps` and `py` |
//! | A command file has a BOM | Loses the command | Runs it |
//! | The registry of extensions is damaged | Runs disabled extensions | Runs none |
//! | A command is only in the Python package | Finds it | Does not know it |

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use super::resolve;
use crate::envelope::Envelope;
use crate::process::{self, Ending, Finished, Runner};

const DEFAULT_TIMEOUT_SECONDS: i64 = 120;
/// What spec-kit exits with when a script times out or cannot start.
const FAILED: u8 = 2;

/// A call with the arguments of spec-kit's `events.py`. Like a [`Hook`](crate::Hook), it is meant
/// for a process that does nothing else.
#[derive(Debug)]
pub struct Dispatch {
    command: String,
    timeout: Duration,
    envelope: Envelope,
    native_event: String,
}

impl Dispatch {
    /// Reads `COMMAND EVENT [TIMEOUT [ENVELOPE [NATIVE_EVENT]]]` as loosely as spec-kit does. With
    /// fewer than two arguments there is nothing to do.
    pub fn from_arguments(arguments: &[String]) -> Option<Self> {
        let [command, _event, optional @ ..] = arguments else { return None };
        let optional = |index: usize| optional.get(index).map_or("", String::as_str);
        let seconds = optional(0).trim().parse().unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        Some(Self {
            command: command.clone(),
            timeout: Duration::from_secs(seconds.clamp(0, i32::MAX.into()).unsigned_abs()),
            envelope: optional(1).parse().unwrap_or(Envelope::Plain),
            native_event: optional(2).to_owned(),
        })
    }

    /// Runs the command of the nearest `.specify` at or above `directory`, on this process's stdin.
    /// Prints the script's output in its envelope, and gives the status to exit with.
    pub fn run_on_stdin(&self, directory: &Path) -> u8 {
        let deadline = Instant::now() + self.timeout;
        let input = process::read_stdin(deadline);
        let Some(root) = directory.ancestors().find(|folder| folder.join(".specify").is_dir())
        else {
            return complain(0, format!("no .specify folder at or above {}", directory.display()));
        };
        let mut command = match resolve(root, &self.command) {
            Ok(command) => command,
            Err(error) => return complain(0, error.to_string()),
        };
        command.current_dir(root);
        let name = &self.command;
        match input.and_then(|input| Runner::default().run(command, &input, deadline)) {
            Ok(finished) => self.conclude(finished),
            Err(error) => complain(FAILED, format!("{name} could not start: {error}")),
        }
    }

    fn conclude(&self, Finished { ending, stdout, stderr }: Finished) -> u8 {
        let status = match ending {
            Ending::Exited(status) => status as u8,
            Ending::Signalled(signal) => (128 + signal) as u8,
            Ending::TimedOut => return complain(FAILED, format!("{} timed out", self.command)),
        };
        let stdout = match self.envelope.json(&stdout, &self.native_event) {
            Some(mut object)
                if self.envelope == Envelope::SnakeHookSpecificOutput && status == 0 =>
            {
                object["decision"] = "allow".into();
                format!("{object}\n")
            }
            _ => self.envelope.render(&stdout, &self.native_event),
        };
        // A reader that has gone away is no failure of ours.
        let _ = io::stderr().write_all(if status == 0 { b"" } else { stderr.as_bytes() });
        let _ = io::stdout().write_all(stdout.as_bytes()).and_then(|()| io::stdout().flush());
        status
    }
}

fn complain(status: u8, message: String) -> u8 {
    let _ = writeln!(io::stderr(), "tapline: {message}");
    status
}
