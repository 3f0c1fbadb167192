//! Reading stdin and running a child, each within a deadline and a size limit.
//!
//! One `poll` loop moves a child's input and output and wakes for its exit: no thread, no sleep.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::de::IgnoredAny;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;
use signal_hook::low_level::emulate_default_handler;

/// A larger payload is refused.
const MAX_INPUT_BYTES: usize = 64 << 20;
/// Of each of a child's streams. The rest is read and dropped, so that the child can finish.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// More than the longest command line of macOS, which `ps` is asked for.
const MAX_PRINTED_BYTES: u64 = 4 << 20;

/// Its socket becomes readable when a child exits or this process is asked to end.
type Signals = SignalDelivery<UnixStream, SignalOnly>;

/// How a child ended, and what it had written by then.
#[derive(Debug)]
pub(crate) struct Finished {
    pub(crate) ending: Ending,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
}

/// Reads until the end, the deadline, or a pause after a whole JSON object, since some agents
/// never close a hook's stdin. A terminal reads as `{}`.
pub(crate) fn read_stdin(deadline: Instant) -> io::Result<Vec<u8>> {
    let stdin = io::stdin();
    if stdin.is_terminal() {
        return Ok(b"{}".to_vec());
    }
    let mut input = Vec::new();
    let mut chunk = [0; 16 << 10];
    while Instant::now() < deadline {
        if !wait(&mut [PollFd::new(&stdin, PollFlags::IN)], deadline)? {
            continue;
        }
        let count = match rustix::io::read(&stdin, &mut chunk) {
            Ok(0) => break,
            Err(Errno::AGAIN | Errno::INTR) => continue,
            other => other?,
        };
        input.extend_from_slice(&chunk[..count]);
        if input.len() > MAX_INPUT_BYTES {
            return Err(io::Error::other("larger than the limit of 64 MiB"));
        }
        let may_be_whole =
            input.trim_ascii_end().ends_with(b"}") && ioctl_fionread(&stdin) == Ok(0);
        if may_be_whole && serde_json::from_slice::<IgnoredAny>(&input).is_ok() {
            break;
        }
    }
    Ok(input)
}

/// What `command` prints, if it exits in time. Unlike a [`Runner`], this leaves signals alone, so
/// any program may call it.
pub(crate) fn printed_by(mut command: Command, timeout: Duration) -> Option<String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    let stdout = child.stdout.take()?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(io::read_to_string(stdout.take(MAX_PRINTED_BYTES))));
    let printed = receiver.recv_timeout(timeout);
    let _ = child.kill();
    let _ = child.wait();
    printed.ok()?.ok()
}

/// Runs children one at a time, each in a process group of its own.
///
/// From its first child on it takes over SIGTERM, SIGINT and SIGHUP, to end the child's group
/// before this process goes.
#[derive(Default)]
pub(crate) struct Runner {
    signals: Option<Signals>,
}

impl Runner {
    /// Returns when the child itself has exited: a job that it left behind is not waited for.
    /// At the deadline the whole group is killed.
    pub(crate) fn run(
        &mut self,
        mut command: Command,
        input: &[u8],
        deadline: Instant,
    ) -> io::Result<Finished> {
        let signals = match &mut self.signals {
            Some(signals) => signals,
            unset => {
                let (reader, writer) = UnixStream::pair()?;
                let taken = [SIGTERM, SIGINT, SIGHUP, SIGCHLD];
                unset.insert(Signals::with_pipe(reader, writer, SignalOnly, taken)?)
            }
        };
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.process_group(0).spawn()?;
        let mut outputs = [Output::new(child.stdout.take()), Output::new(child.stderr.take())];

        let ending = supervise(&mut child, input, &mut outputs, signals, deadline);
        if !matches!(ending, Ok(Ending::Exited(_) | Ending::Signalled(_))) {
            kill(&mut child)?;
        }
        termination(signals).map_or(Ok(()), emulate_default_handler)?;
        let [stdout, stderr] = outputs.map(Output::into_text);
        Ok(Finished { ending: ending?, stdout, stderr })
    }
}

fn supervise(
    child: &mut Child,
    mut input: &[u8],
    outputs: &mut [Output; 2],
    signals: &mut Signals,
    deadline: Instant,
) -> io::Result<Ending> {
    let mut stdin = child.stdin.take();
    if let Some(pipe) = &stdin {
        ioctl_fionbio(pipe, true)?;
    }
    while Instant::now() < deadline {
        if let Some(pipe) = &mut stdin {
            match pipe.write(input) {
                Ok(count) => input = &input[count..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // The child need not read its input.
                Err(_) => input = &[],
            }
            stdin.take_if(|_| input.is_empty());
        }

        let mut watched = vec![PollFd::new(signals.get_read(), PollFlags::IN)];
        let pipes = outputs.iter().flat_map(|output| &output.pipe);
        watched.extend(pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        watched.extend(stdin.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT)));
        wait(&mut watched, deadline)?;

        // In this order, no exit is missed and all that was written before it is read.
        if let Some(signal) = termination(signals) {
            kill(child)?;
            emulate_default_handler(signal)?;
        }
        let status = child.try_wait()?;
        outputs.iter_mut().for_each(Output::read_ready);
        if let Some(status) = status {
            let signalled = Ending::Signalled(status.signal().unwrap_or_default());
            return Ok(status.code().map_or(signalled, Ending::Exited));
        }
    }
    Ok(Ending::TimedOut)
}

/// Empties the socket, and gives the signal that has asked this process to end, if one has.
fn termination(signals: &mut Signals) -> Option<i32> {
    signals.pending().find(|signal| *signal != SIGCHLD)
}

fn kill(child: &mut Child) -> io::Result<()> {
    let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    // A child that has left its group is killed by its own id.
    let _ = child.kill();
    child.wait().map(drop)
}

/// Whether something became ready before the deadline or a signal.
pub(crate) fn wait(watched: &mut [PollFd<'_>], deadline: Instant) -> io::Result<bool> {
    let timeout = Timespec::try_from(deadline.saturating_duration_since(Instant::now()));
    match poll(watched, Some(&timeout.map_err(io::Error::other)?)) {
        Err(Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

/// One of a child's output streams.
struct Output {
    pipe: Option<File>,
    /// One byte past the limit shows that the rest was dropped.
    kept: Vec<u8>,
}

impl Output {
    fn new(pipe: Option<impl Into<OwnedFd>>) -> Self {
        let pipe = pipe.map(|pipe| File::from(pipe.into()));
        Self { pipe: pipe.filter(|pipe| ioctl_fionbio(pipe, true).is_ok()), kept: Vec::new() }
    }

    /// Reads what is there, but no more than the limit at once, so an endless writer cannot hold
    /// the loop.
    fn read_ready(&mut self) {
        let Some(pipe) = &self.pipe else { return };
        match pipe.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut self.kept) {
            Ok(count) if count > MAX_OUTPUT_BYTES => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Ok(_) | Err(_) => self.pipe = None,
        }
        self.kept.truncate(MAX_OUTPUT_BYTES + 1);
    }

    fn into_text(mut self) -> String {
        if self.kept.len() > MAX_OUTPUT_BYTES {
            self.kept.splice(MAX_OUTPUT_BYTES.., *b"\n[tapline cut this output at 1 MiB]\n");
        }
        String::from_utf8_lossy(&self.kept).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_a_long_command_line_is_read() {
        let mut command = Command::new("echo");
        command.args([&"prompt ".repeat(2000), "--deny-tool"]);
        let printed = printed_by(command, Duration::from_secs(600)).unwrap();
        assert!(printed.ends_with(" --deny-tool\n"));
    }
}
