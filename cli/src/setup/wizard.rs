//! `tapline setup`: its flags, its questions, and what it says at the end.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use tapline_core::aep::Capture;
use tapline_hooks::Agent;
use tapline_host::{Preferences, RelayOptions};

use super::doctor::{exit_code, say, show};
use super::questions::{Questions, reply_to};
use crate::installation::{Choices, Findings, Installation, Manager, examine};

const EXAMPLES: &str = "\
It writes config.toml in the state folder, connects each agent for every project of yours, checks the
result, and prints a link that signs a browser in. Run it again to change an answer.

Examples:
  tapline setup
  tapline setup --yes --capture redacted --accept-prompts --start-in ~/work --service
  tapline setup --yes --ntfy --ntfy-answer
  tapline setup --yes --service --tailscale
  tapline setup --undo";

const CONTENT: &str = "\
Titles, prompts, replies and tool calls can be shown, and kept in the journal, with secrets redacted.
Without them, you see only what each agent is asking for, and that it is working.
Keep content?";
const PROMPTS: &str = "\
Whoever has the link could also send an agent a prompt, and so have it do anything that you can.
Accept prompts?";
const START_IN: &str = "\
New tasks can be started from the page too, in the folders that you name and in those below them.
Which folder holds your projects? Leave it empty to start none:";
const RULES: &str = "\
Rules can answer the routine for you. The starter rules allow reading within the project, local git, and
builds and tests, which run the project's code. They ask about secrets, and deny forced pushes.
Write the starter rules?";

/// Set this machine up: find the agents, ask what to keep and allow, and install what is needed
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// opencode, kilocode, claude, codex, qwen, copilot or gemini [default: those on PATH]
    #[arg(value_name = "AGENT", value_parser = Agent::named)]
    agents: Vec<&'static Agent>,
    #[command(flatten)]
    questions: Questions,
    /// What to keep: none, metadata, redacted (content, without secrets) or full
    #[arg(long, value_name = "LEVEL")]
    capture: Option<Capture>,
    /// Let the page and `tapline send` give agents prompts
    #[arg(long, overrides_with = "no_accept_prompts")]
    accept_prompts: bool,
    /// Do not let them
    #[arg(long)]
    no_accept_prompts: bool,
    /// Let them start tasks in this folder, and below it. Repeat it for more folders
    #[arg(long, value_name = "DIR")]
    start_in: Vec<PathBuf>,
    /// Write the starter rules, unless there are rules already
    #[arg(long, overrides_with = "no_rules")]
    rules: bool,
    /// Do not
    #[arg(long)]
    no_rules: bool,
    /// Run `tapline up` as a user service of systemd or launchd
    #[arg(long, overrides_with = "no_service")]
    service: bool,
    /// Do not, and remove the one that setup installed
    #[arg(long)]
    no_service: bool,
    #[command(flatten)]
    ntfy: super::ntfy::Flags,
    #[command(flatten)]
    reach: super::reach::Flags,
    /// Reverse all that setup did, leave the hub, and say what still runs. The journal stays
    #[arg(long, conflicts_with_all = ["agents", "capture", "accept_prompts", "no_accept_prompts", "start_in", "rules", "no_rules", "service", "no_service"])]
    undo: bool,
}

impl Arguments {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let mut machine = Installation::open()?;
        if self.undo {
            let port = Preferences::load().map_or(8787, |it| it.listen_address().port());
            let mut done = machine.undo()?;
            super::reach::check_undone(port, &mut done);
            show(&done);
            return Ok(exit_code(done.has_failed()));
        }
        let now = Preferences::load()?;
        let mut choices = self.choose(&now, &machine)?;
        let reach = self.reach.choose(&now, &self.questions)?;
        if let Some(reach) = &reach {
            choices.keys.extend(reach.prepare(&now)?);
        }
        let done = machine.set_up(&choices)?;
        show(&done);

        say("\nWhat `tapline doctor` finds:");
        let (relay, should_run) =
            (RelayOptions::default(), machine.is_running() || machine.has_service());
        let checks = examine(&relay, &std::env::current_dir()?, should_run)?;
        show(&checks);

        let mut reached = Findings::default();
        let phones_link = reach.map(|reach| reach.confirm(&mut reached)).transpose()?.flatten();
        show(&reached);

        let relay = relay.resolve()?;
        let has_failed = [done, checks, reached].iter().any(Findings::has_failed);
        if has_failed {
            say("\nMend what failed above. Then `tapline open` prints the inbox's link.");
        } else if !machine.is_running() {
            say("\nNothing is watching yet. Start `tapline up`, and open the link that it prints.");
        } else if tapline_journal::Home::from_env()?.is_reporting() {
            say("\nThe inbox is the hub's:");
            say(&relay.url("/"));
        } else {
            say("\nThis link signs a browser in to the inbox. `tapline open` prints another:");
            say(&crate::serve::sign_in_link(&relay)?);
        }
        if let Some(link) = phones_link {
            say("\nScan this with your phone, within five minutes. `tapline pair` prints another:");
            crate::devices::show_code(&link, &mut anstream::stdout().lock())?;
        }
        Ok(exit_code(has_failed))
    }

    fn choose(&self, now: &Preferences, machine: &Installation) -> Result<Choices> {
        let (questions, mut choices) = (&self.questions, Choices::default());
        if self.agents.is_empty() {
            choices.agents.extend(Agent::all().filter(|agent| agent.is_on_path()));
            let names = Vec::from_iter(choices.agents.iter().map(|agent| agent.name()));
            if !names.is_empty() {
                say(&format!("Found {}.\n", names.join(", ")));
            }
        } else {
            choices.agents.extend(Agent::all().filter(|agent| self.agents.contains(agent)));
        }

        let capture = now.capture.unwrap_or(Capture::Metadata);
        let keeps_content = capture >= Capture::Redacted;
        choices.capture = match self.capture {
            Some(level) => level,
            None if questions.ask(CONTENT, keeps_content)? == keeps_content => capture,
            None if keeps_content => Capture::Metadata,
            None => Capture::Redacted,
        };
        let flags = (self.accept_prompts, self.no_accept_prompts);
        choices.accept_prompts = questions.settle(flags, PROMPTS, now.accept_prompts)?;
        let mut folders: Vec<_> =
            self.start_in.iter().map(|it| folder(it)).collect::<Result<_>>()?;
        let may_ask = choices.accept_prompts && !questions.yes && io::stdin().is_terminal();
        if may_ask && folders.is_empty() && now.start_in.is_empty() {
            folders.extend(ask_for_folder()?);
        }
        choices.keys.extend((!folders.is_empty()).then(|| ("start_in", json!(folders))));
        choices.starter_rules =
            !machine.has_rules() && questions.settle((self.rules, self.no_rules), RULES, false)?;
        choices.service = match Manager::find().map(Manager::name) {
            _ if self.service || self.no_service => self.service,
            Some(name) => {
                let question = format!("Keep tapline running, as a user service of {name}?");
                questions.ask(&question, machine.has_service())?
            }
            None => machine.has_service(),
        };
        self.ntfy.choose(now, questions, &mut choices)?;
        Ok(choices)
    }
}

fn ask_for_folder() -> Result<Option<String>> {
    let mut prompt = START_IN.to_owned();
    loop {
        let reply = reply_to(&prompt)?.filter(|reply| !reply.is_empty());
        writeln!(io::stderr())?;
        match reply.map(|reply| folder(reply.as_ref())).transpose() {
            Ok(folder) => return Ok(folder),
            Err(fault) => prompt = format!("{fault}. Which folder?"),
        }
    }
}

/// The whole path of a folder that exists.
fn folder(given: &Path) -> Result<String> {
    let below_home = given.strip_prefix("~").ok().zip(std::env::home_dir());
    let path = below_home
        .map_or_else(|| std::path::absolute(given), |(rest, home)| Ok(home.join(rest)))?;
    let missing =
        || tapline_host::Error::setting(&given.display().to_string(), "there is no such folder");
    Ok(path.to_str().filter(|_| path.is_dir()).ok_or_else(missing)?.to_owned())
}
