//! `tapline start`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, json};
use tapline_client::{Command, Error, Offer, Outcome, Survey};
use tapline_core::command::START;
use tapline_journal::Home;

use super::command::{EXIT_CODES, Sender, report};
use super::output::{escaped_json, note};
use super::prompt::Prompt;

/// A `tapline up` that has only just started has yet to say what it offers.
const OFFER_WAIT: Duration = Duration::from_secs(2);

const EXAMPLES: &str = "\
The machine needs accept_prompts = true in config.toml, and the folder must be under its start_in.

Examples:
  tapline start --agent claude 'Fix the flaky checkout test'
  tapline start --host devbox --project shop --worktree --mode plan 'Move the cart to Postgres'
  tapline start --agent gemini --image bug.png 'Why is the header cut off?'";

/// Start a task, on this machine or another
#[derive(clap::Args)]
#[command(after_help = format!("{EXIT_CODES}\n{EXAMPLES}"))]
pub(crate) struct Arguments {
    #[command(flatten)]
    prompt: Prompt,
    /// claude, codex, opencode, kilo, gemini, qwen, copilot, or one in [agents] of config.toml [default: the one last used there]
    #[arg(long)]
    agent: Option<String>,
    /// A folder on that machine, or the name of one under its start_in [default: the current folder]
    #[arg(long, value_name = "DIR")]
    project: Option<String>,
    /// The machine [default: this one, or the only one]
    #[arg(long)]
    host: Option<String>,
    /// Work in a new git worktree, on a new branch
    #[arg(long)]
    worktree: bool,
    /// ask: before edits and commands; edits: only before commands; plan: change nothing
    #[arg(long, default_value = "ask", value_parser = ["ask", "edits", "plan"])]
    mode: String,
    /// The model, by the agent's name for it [default: the agent's own]
    #[arg(long)]
    model: Option<String>,
    /// Print the new session as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sender: Sender,
}

impl Arguments {
    pub(super) fn run(self) -> Result<ExitCode> {
        let (prompt, began) = (self.prompt.load()?, Instant::now());
        let here = this_host()?;
        let (survey, offer) = loop {
            let survey = self.sender.survey()?;
            match self.choose(&survey, &here)? {
                Ok(offer) => break (survey, offer),
                Err(_) if began.elapsed() < OFFER_WAIT => std::thread::sleep(OFFER_WAIT / 8),
                Err(why) => return Ok(report(&Outcome::Refused(why), "")),
            }
        };
        let data = json!({
            "text": prompt.text,
            "project": self.project(&offer, &here)?,
            "mode": self.mode,
            "model": self.model,
            "worktree": self.worktree,
        });
        let command = Command::new(&START, &offer.session, data);
        let outcome = self.sender.send(&prompt.attach_to(command), &survey)?;
        let Outcome::Done(proof) = &outcome else { return Ok(report(&outcome, "")) };
        let mut started = proof.data();
        (started["agent"], started["host"]) = (json!(offer.agent), json!(offer.host));
        note_unenforced(&started);
        if self.json {
            writeln!(io::stdout(), "{}", escaped_json(&started.to_string()))?;
            return Ok(ExitCode::SUCCESS);
        }
        let part = |lead: &str, key: &str| {
            started[key].as_str().map(|text| format!("{lead} {text}")).unwrap_or_default()
        };
        let place =
            part(" in", "folder") + &part(" on", "host") + &part(", on the branch", "branch");
        Ok(report(&outcome, &format!("Started {}{place}{}", offer.agent, part(":", "session"))))
    }

    /// The inner error is why no machine can do it. The outer is a choice that is the person's.
    fn choose(&self, survey: &Survey, here: &str) -> Result<Result<Offer, String>> {
        let hosts = BTreeSet::from_iter(survey.offers().map(|offer| &*offer.host));
        let host = match (self.host.as_deref(), &Vec::from_iter(hosts.iter().copied())[..]) {
            (Some(host), _) | (None, &[host]) => host,
            (None, all) if all.is_empty() || all.contains(&here) => here,
            (None, all) => {
                bail!(Error::Usage(format!("name a machine with --host: {}", all.join(", "))))
            }
        };
        let offers = Vec::from_iter(survey.offers().filter(|offer| offer.host == host));
        let able =
            Vec::from_iter(offers.iter().copied().filter(|offer| offer.obstacle().is_none()));
        let names = Vec::from_iter(able.iter().map(|offer| &*offer.agent)).join(", ");
        let mut sessions = survey.inbox.sessions();
        sessions.sort_by_key(|session| std::cmp::Reverse(session.last_activity));
        let last_used =
            sessions.iter().find_map(|it| able.iter().find(|offer| offer.continues(&it.source)));
        let chosen = match (&self.agent, &able[..]) {
            (Some(name), _) => offers.iter().find(|offer| offer.is_of(name)),
            (None, []) => None,
            (None, [only]) => Some(only),
            (None, _) if last_used.is_some() => last_used,
            (None, _) => bail!(Error::Usage(format!("name an agent with --agent: {names}"))),
        };
        let agent = self.agent.as_deref().unwrap_or("an agent");
        Ok(match chosen {
            Some(offer) => offer.obstacle().map_or(Ok((*offer).clone()), Err),
            None if !able.is_empty() => Err(format!(
                "{agent} is not on the PATH of tapline on {host}, which can start {names}"
            )),
            None => Err(format!(
                "{host} cannot start {agent}. There, `tapline up` must run with accept_prompts = true and a start_in in config.toml, and find the agent on its PATH"
            )),
        })
    }

    /// On this machine a path means what it does to the shell.
    fn project(&self, offer: &Offer, here: &str) -> Result<String> {
        let given = self.project.as_deref().unwrap_or(".");
        let local =
            std::path::absolute(given).ok().filter(|path| offer.host == here && path.is_dir());
        match local.and_then(|path| path.into_os_string().into_string().ok()) {
            Some(path) => Ok(path),
            None if self.project.is_some() => Ok(given.to_owned()),
            None => bail!(Error::Usage(format!("name a folder on {} with --project", offer.host))),
        }
    }
}

/// The name by which a relay knows this machine.
fn this_host() -> Result<String> {
    let joined =
        Home::from_env()?.membership()?.filter(|hub| hub.role == tapline_journal::Role::Agent);
    Ok(joined.map_or_else(tapline_host::host_name, |hub| hub.name))
}

fn note_unenforced(started: &Value) {
    for what in started["unenforced"].as_array().into_iter().flatten() {
        note(match what.as_str().unwrap_or_default() {
            "rules" => "in this task your rules judge only what the agent asks permission for",
            "guards" => "the project's guards do not run in this task",
            _ => "some or all of the project's context does not reach this task",
        });
    }
}
