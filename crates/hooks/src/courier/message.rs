//! What the courier has to tell the daemon, and what the rules tell the agent.

use std::env;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use rustix::process::{Pid, getppid};
use serde_json::{Value, json};
use tapline_core::Profile;
use tapline_core::command::HOSTED_BY_CLIENT;
use tapline_core::policy::{Screen, Stop};
use tapline_journal::Home;

use super::{Courier, denials, screening};
use crate::files::BOM;
use crate::payload::Payload;
use crate::process;
use crate::table::{CLAUDE, QWEN};

/// An agent writes its payload at once, but a starved one may not get to.
const STDIN_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct Message {
    pub(super) home: Home,
    pub(super) profile: &'static Profile,
    pub(super) time: SystemTime,
    head: Value,
    /// On one line. `None` if it is not a JSON object.
    payload: Option<String>,
    pub(super) stop: Option<Stop>,
    pub(super) role: Role,
    pub(super) agent: Option<Pid>,
    pub(super) shell: Option<Pid>,
}

/// What the agent does while the hook runs, and so how long the hook may take.
#[derive(Debug, PartialEq)]
pub(super) enum Role {
    /// It waits, with work to do.
    Report,
    /// It waits, and would next wait for a person.
    Request,
    /// It shows its own prompt, and says so in this file.
    BesidePrompt(PathBuf),
    /// Nothing: the hook runs in the background.
    Waiter,
    /// The plugin waits. It reports by a link of its own.
    ForPlugin,
}

impl Message {
    /// `None` if there is nothing to tell.
    pub(super) fn read(courier: &Courier) -> Option<Self> {
        let Courier { agent, event, is_waiter, .. } = courier;
        let (shell, time) = (getppid(), SystemTime::now());
        let input = process::read_stdin(Instant::now() + STDIN_TIMEOUT).unwrap_or_default();
        let (home, profile) = (Home::from_env().ok()?, Profile::known_as(agent.name)?);
        let text = String::from_utf8_lossy(&input);
        let text = text.trim_start_matches(BOM).trim();
        let parsed = Payload::parse(text).ok().filter(|_| text.starts_with('{'));
        let one_line = parsed.as_ref().map(|_| text.replace(['\n', '\r'], " "));
        let payload = parsed.unwrap_or_default();

        // Another agent, started from this one's shell, inherits its variables.
        let own = |owner, name| env::var(name).ok().filter(|_| *agent == owner);
        let is_headless =
            own(&CLAUDE, "CLAUDE_CODE_ENTRYPOINT").is_some_and(|way| way.starts_with("sdk"));
        if agent.guest_in(&payload).is_some() || (*is_waiter && is_headless) {
            return None;
        }
        let pid = courier.pid.or_else(|| own(&CLAUDE, "CLAUDE_PID")?.parse().ok());
        let pid = pid.filter(|pid| *pid > 0).and_then(Pid::from_raw).or(shell);
        let folder = agent.watch.and_then(|watch| watch.folders().next()).map(|(folder, _)| folder);
        // Claude's `cwd` follows its shell.
        let project = own(&CLAUDE, "CLAUDE_PROJECT_DIR");
        let stop = screening::screen(&home, profile, event, project.as_deref(), text);

        // Only Copilot spells it so.
        let (has_denials, has_grants) = (folder.as_ref().filter(|_| event == "permissionRequest"))
            .map(|folder| denials::read(Pid::as_raw(pid), folder, payload.folder()))
            .unwrap_or_default();
        let inbox = [
            (&CLAUDE, "CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN"),
            (&QWEN, "QWEN_CODE_MESSAGING_SOCKET", "QWEN_CODE_MESSAGING_TOKEN"),
        ];
        let inbox = inbox
            .into_iter()
            .find_map(|(owner, socket, token)| own(owner, socket).zip(own(owner, token)));
        let job = own(&CLAUDE, "CLAUDE_JOB_DIR").filter(|_| !is_headless);
        let denial = if let Some(Stop::Denied(_, denial)) = &stop { denial.as_ref() } else { None };
        let mut head = json!({
            "kind": "hook",
            "event": event,
            "id": format!("{:016x}", getrandom::u64().unwrap_or_default()),
            "pid": Pid::as_raw(pid),
            "home": folder.as_ref().map(|folder| folder.to_string_lossy()),
            "project": project,
            "job": job.as_deref().and_then(|folder| folder.rsplit('/').next()),
            "waiter": is_waiter,
            "headless": is_headless,
            "denials": has_denials,
            "grants": has_grants,
            "denied": denial,
            "inbox": inbox.map(|(socket, token)| json!({ "socket": socket, "token": token })),
        });
        head.as_object_mut()?.retain(|_, value| !matches!(value, Value::Null | Value::Bool(false)));

        let is_request = event.eq_ignore_ascii_case("PermissionRequest") && denial.is_none();
        let shows_prompt = **agent == CLAUDE && !payload.has("agent_id") && !is_headless;
        let role = match folder {
            None => Role::ForPlugin,
            Some(_) if *is_waiter => Role::Waiter,
            Some(folder) if is_request && shows_prompt => {
                Role::BesidePrompt(folder.join(format!("sessions/{}.json", Pid::as_raw(pid))))
            }
            Some(_) if is_request => Role::Request,
            Some(_) => Role::Report,
        };
        // The plugin reports its calls itself, and has the courier only judge them. So does an
        // agent that tapline runs.
        let is_judged_only = (role == Role::ForPlugin && Screen::of(profile, event).is_some())
            || env::var(HOSTED_BY_CLIENT).is_ok_and(|hosted| hosted == profile.name);
        let payload = one_line.filter(|_| !is_judged_only || denial.is_some());
        Some(Self { home, profile, time, head, payload, stop, role, agent: pid, shell })
    }

    /// The line, with one more member that is true.
    pub(super) fn line(&self, flag: Option<&str>) -> Option<String> {
        let (head, payload) = (self.head.to_string(), self.payload.as_ref()?);
        let flag = flag.map(|flag| format!(",\"{flag}\":true")).unwrap_or_default();
        Some(format!("{}{flag},\"payload\":{payload}}}\n", head.strip_suffix('}')?))
    }
}
