//! `tapline resume`.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{self, ExitCode};

use anyhow::{Context, Result};
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;
use tapline_client::{Command, Error, Listing, Outcome, Session, SessionLog, State};
use tapline_common::TaskServer;
use tapline_core::Profile;
use tapline_core::command::RELEASE;
use tapline_journal::{Home, LogFile};

use super::command::{Sender, report};
use super::output::{SESSION_HELP, escaped, note};

const EXAMPLES: &str = "\
Run it on the session's own machine. Claude Code, Codex and OpenCode show a running task live.
Gemini, Qwen and Copilot open a session once its turn is over.

Examples:
  tapline resume shop
  tapline resume 4f2a --print";

/// Open a session in its agent's own terminal interface
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[arg(help = SESSION_HELP, value_parser = NonEmptyStringValueParser::new())]
    session: String,
    /// Print the agent's command, and do not run it
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    sender: Sender,
}

impl Arguments {
    pub(super) fn run(self) -> Result<ExitCode> {
        let home = Home::from_env()?;
        let (log, folder) = self.find(&home)?;
        let mut profiles = Profile::ALL.iter().chain(Profile::HOOKED);
        let profile = profiles.find(|it| {
            log.channel == it.name || log.channel.starts_with(&format!("{}-sse", it.name))
        });
        let profile = profile.with_context(|| {
            format!(
                "tapline does not know how {} opens a session; its id is {}, in {folder}",
                log.channel, log.session
            )
        })?;
        let (mut words, is_live) = invocation(profile, &log.session);
        let server = profile.server.zip(TaskServer::running(home.path(), profile));
        if let Some((_, server)) = &server {
            words.splice(1..1, ["attach", &server.url, "--dir", &folder].map(str::to_owned));
        }
        if self.print {
            if let Some((names, _)) = server {
                let file = TaskServer::file(home.path(), profile, "json");
                let variable = names.password_variable;
                note(format_args!("set {variable} to the password in {}", file.display()));
            }
            let (folder, words) =
                (shlex::try_quote(&folder)?, shlex::try_join(words.iter().map(String::as_str))?);
            writeln!(io::stdout(), "{}", escaped(&format!("cd {folder} && {words}")))?;
            return Ok(ExitCode::SUCCESS);
        }
        if !is_live && let Some(refusal) = self.release(profile, &log, &home)? {
            return Ok(report(&refusal, ""));
        }
        let mut agent = process::Command::new(&words[0]);
        agent.args(&words[1..]).current_dir(&folder).env("PWD", &folder);
        if let Some((names, server)) = server {
            agent.env(names.password_variable, server.password).env_remove(names.username_variable);
            // The agent's process inherits the lock, which keeps the server while it is shown.
            let record = File::open(TaskServer::file(home.path(), profile, "json"))?;
            record.lock_shared()?;
            std::mem::forget(rustix::io::dup(record)?);
        }
        Err(agent.exec()).with_context(|| format!("cannot run {} in {folder}", words[0]))
    }

    fn find(&self, home: &Home) -> Result<(LogFile, String)> {
        let given = &self.session;
        let session = SessionLog::open(home, given)?;
        let logs = session.iter().flat_map(SessionLog::files);
        // An id is an argument of the agent's, where it must not pass for a flag.
        for log in logs.filter(|it| !it.session.starts_with('-')) {
            if let Some(folder) = home.directory_of(log)? {
                return Ok((log.clone(), folder));
            }
        }
        let fault = format!(
            "no session of this machine fits {given}; `tapline sessions` shows each one's machine"
        );
        Err(Error::Usage(fault).into())
    }

    /// Two processes on one conversation would fork it, so the one that tapline runs has to go.
    fn release(&self, profile: &Profile, log: &LogFile, home: &Home) -> Result<Option<Outcome>> {
        let Ok(survey) = self.sender.survey() else {
            // A joined machine's token sends no command. Its agent goes once the terminal is heard.
            let is_open = |it: &Session| {
                it.id == log.session
                    && [State::Waiting, State::Working, State::Retrying].contains(&it.state)
            };
            let is_at_work =
                home.is_reporting() && !Listing::find(&self.sender.relay(), 1, is_open)?.is_empty();
            let words = "the session is in the middle of a turn; wait for its end, or cancel it";
            return Ok(is_at_work.then(|| Outcome::Refused(words.to_owned())));
        };
        let row = survey.inbox.sessions().into_iter().find(|row| row.id == log.session);
        let is_its = |source: &str| {
            survey.offers().find(|it| it.agent == profile.name && it.continues(source))
        };
        let Some(offer) = row.and_then(|row| is_its(&row.source)) else { return Ok(None) };
        let release = Command::new(&RELEASE, &offer.session, json!({ "session": log.session }));
        let outcome = self.sender.send(&release, &survey)?;
        Ok(Some(outcome).filter(|outcome| !matches!(outcome, Outcome::Done(_))))
    }
}

/// The agent's command, and whether that joins a session that is running elsewhere.
fn invocation(profile: &Profile, session: &str) -> (Vec<String>, bool) {
    let (way, is_live) = match profile.name {
        "claude-code" => ("--resume", true),
        "codex" => ("resume", true),
        "opencode" | "kilocode" => ("--session", true),
        _ => ("--resume", false),
    };
    ([profile.program, way, session].map(str::to_owned).into(), is_live)
}
