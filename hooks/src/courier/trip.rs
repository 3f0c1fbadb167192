//! What the courier says, how long it waits, and when it gives up.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::process::{Pid, getppid, test_kill_process};
use serde::Deserialize;
use serde_json::json;
use tapline_journal::Home;

use super::link::Link;
use super::{Courier, denials};
use crate::files::BOM;
use crate::payload::Payload;
use crate::process;
use crate::table::{CLAUDE, QWEN};

/// A larger payload is dropped.
pub(super) const MAX_PAYLOAD_BYTES: usize = 16 << 20;
const STDIN_TIMEOUT: Duration = Duration::from_secs(2);
/// For the daemon's first word, unless `AEP_HOOK_PATIENCE_MS` says otherwise.
pub(super) const PATIENCE: Duration = Duration::from_millis(150);
/// A daemon that holds a hook says so every second.
const SILENCE: Duration = Duration::from_secs(5);
/// For a daemon that went away under a held hook to come back.
const RESTART: Duration = Duration::from_secs(10);
const GLANCE: Duration = Duration::from_millis(250);

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Order {
    Holding,
    Finish(Answer),
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Answer {
    id: Option<u64>,
    stdout: String,
    stderr: String,
    code: u8,
}

pub(super) struct Trip {
    socket: PathBuf,
    /// The line, without its closing brace.
    message: String,
    patience: Duration,
    /// The terminal is as usable as ever meanwhile, so there is no need to give up.
    hides_nothing: bool,
    agent: Option<Pid>,
    shell: Option<Pid>,
}

impl Trip {
    /// `None` if there is nothing to carry.
    pub(super) fn plan(courier: &Courier) -> Option<Self> {
        let Courier { agent, event, is_waiter, .. } = courier;
        let shell = getppid();
        let input = process::read_stdin(Instant::now() + STDIN_TIMEOUT).ok()?;
        let watch = agent.watch.filter(|_| input.len() <= MAX_PAYLOAD_BYTES)?;
        let text = String::from_utf8_lossy(&input);
        let text = text.trim_start_matches(BOM).trim();
        let payload = Payload::parse(text).ok().filter(|_| text.starts_with('{'))?;
        if agent.guest_in(&payload).is_some() {
            return None;
        }

        // Another agent, started from this one's shell, inherits its variables.
        let own = |owner, name| env::var(name).ok().filter(|_| *agent == owner);
        let pid = courier.pid.or_else(|| own(&CLAUDE, "CLAUDE_PID")?.parse().ok());
        let pid = pid.filter(|pid| *pid > 0).and_then(Pid::from_raw).or(shell);
        let is_headless =
            own(&CLAUDE, "CLAUDE_CODE_ENTRYPOINT").is_some_and(|way| way.starts_with("sdk"));
        if *is_waiter && is_headless {
            return None;
        }
        let home = watch.folders().next()?.0;
        // Only Copilot spells it so.
        let has_denials = event == "permissionRequest"
            && denials::exist(Pid::as_raw(pid), &home, payload.folder());
        let mut head = json!({
            "kind": "hook",
            "event": event,
            "id": format!("{:016x}", getrandom::u64().ok()?),
            "pid": Pid::as_raw(pid),
            "home": home.to_string_lossy(),
        });
        for (flag, is_set) in
            [("waiter", *is_waiter), ("headless", is_headless), ("denials", has_denials)]
        {
            if is_set {
                head[flag] = true.into();
            }
        }
        if let Some(socket) = own(&QWEN, "QWEN_CODE_MESSAGING_SOCKET")
            && let Some(token) = own(&QWEN, "QWEN_CODE_MESSAGING_TOKEN")
        {
            head["inbox"] = json!({ "socket": socket, "token": token });
        }

        let (head, one_line) = (head.to_string(), text.replace(['\n', '\r'], " "));
        let patience = env::var("AEP_HOOK_PATIENCE_MS").ok().and_then(|ms| ms.parse::<u32>().ok());
        let shows_prompt = event == "PermissionRequest" && !payload.has("agent_id") && !is_headless;
        Some(Self {
            socket: Home::from_env().ok()?.plugin_socket_path(watch.profile),
            message: format!("{},\"payload\":{one_line}", head.strip_suffix('}')?),
            patience: patience.map_or(PATIENCE, |ms| Duration::from_millis(ms.into())),
            hides_nothing: **agent == CLAUDE && (*is_waiter || shows_prompt),
            agent: pid,
            shell,
        })
    }

    /// Prints the daemon's answer and gives its exit code, if one comes.
    pub(super) fn make(self) -> Option<u8> {
        let mut link = self.deliver("").ok()?;
        let mut deadline = Instant::now() + self.patience;
        let mut is_held = false;
        loop {
            let heard = link.receive(deadline.min(Instant::now() + GLANCE));
            if is_held && self.is_abandoned() {
                return None;
            }
            match heard.map_err(|error| error.kind()) {
                Ok(line) => match serde_json::from_slice(&line).ok()? {
                    Order::Finish(answer) => return self.finish(&answer, link),
                    Order::Holding => (is_held, deadline) = (true, Instant::now() + SILENCE),
                },
                Err(ErrorKind::TimedOut) if Instant::now() < deadline => {}
                Err(ErrorKind::TimedOut) if is_held && self.hides_nothing => deadline += SILENCE,
                Err(ErrorKind::TimedOut | ErrorKind::InvalidData) => {
                    // A link that just closes means that the person has interrupted the hook.
                    let _ = link.send("{\"kind\":\"gone\"}\n", Duration::ZERO);
                    return None;
                }
                Err(_) if is_held => {
                    link = self.deliver_again(deadline + RESTART - SILENCE)?;
                    deadline = deadline.max(Instant::now() + SILENCE);
                }
                Err(_) => return None,
            }
        }
    }

    fn deliver(&self, more: &str) -> io::Result<Link> {
        let mut link = Link::connect(&self.socket)?;
        link.send(&format!("{}{more}}}\n", self.message), self.patience)?;
        Ok(link)
    }

    fn deliver_again(&self, deadline: Instant) -> Option<Link> {
        while !self.is_abandoned() && (self.hides_nothing || Instant::now() < deadline) {
            thread::sleep(GLANCE);
            if let Ok(link) = self.deliver(",\"again\":true") {
                return Some(link);
            }
        }
        None
    }

    fn finish(&self, answer: &Answer, mut link: Link) -> Option<u8> {
        let mut stdout = io::stdout();
        stdout.write_all(answer.stdout.as_bytes()).and_then(|()| stdout.flush()).ok()?;
        io::stderr().write_all(answer.stderr.as_bytes()).ok()?;
        if let Some(id) = answer.id {
            let result = json!({ "kind": "result", "id": id, "status": 200 });
            let _ = link.send(&format!("{result}\n"), self.patience);
        }
        Some(answer.code)
    }

    /// Whether an answer would reach nobody: the agent is gone, or has ended the hook's shell, or
    /// has stopped reading.
    fn is_abandoned(&self) -> bool {
        let stdout = io::stdout();
        let mut output = [PollFd::new(&stdout, PollFlags::OUT)];
        let _ = process::wait(&mut output, Instant::now());
        output[0].revents().intersects(PollFlags::HUP | PollFlags::ERR)
            || getppid() != self.shell
            || self.agent.is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH))
    }
}
