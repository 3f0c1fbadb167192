//! `tapline doctor`: what works here, and the remedy for what does not. It changes nothing.

mod project;
mod services;

use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;
use tapline_host::RelayOptions;

use crate::client::output::{escaped, escaped_json};

const EXAMPLES: &str = "\
Run it in a project, with the variables that your agent and `tapline up` have. It exits with 1 if a
check fails, and with 0 if there are only warnings.

Examples:
  tapline doctor
  tapline doctor --json | jq 'select(.status != \"ok\")'";

/// Check the relay, token, daemon, plugin, agents and hooks, and say how to mend what is wrong
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Print each finding as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    relay: RelayOptions,
}

#[derive(Serialize)]
struct Finding {
    check: String,
    status: Status,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warn,
    Fail,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Arguments {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut findings = Findings::default();
        services::check_relay(&self.relay, &mut findings);
        let with_plugin = project::check(&std::env::current_dir()?, &mut findings);
        services::check_adapters(&with_plugin, &mut findings)?;

        let width = findings.0.iter().map(|finding| finding.check.len()).max().unwrap_or_default();
        for finding in &findings.0 {
            let text = if self.json {
                escaped_json(&serde_json::to_string(finding)?)
            } else {
                finding.show(width)
            };
            // The exit code still tells the result to a reader that has gone.
            writeln!(io::stdout(), "{text}").ok();
        }
        let has_failed = findings.0.iter().any(|finding| finding.status == Status::Fail);
        Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

impl Findings {
    fn ok(&mut self, check: &str, detail: impl ToString) {
        self.0.push(Finding {
            check: check.to_owned(),
            status: Status::Ok,
            detail: detail.to_string(),
            remedy: None,
        });
    }

    fn fault(&mut self, status: Status, check: &str, detail: impl ToString, remedy: impl ToString) {
        let (check, detail, remedy) =
            (check.to_owned(), detail.to_string(), Some(remedy.to_string()));
        self.0.push(Finding { check, status, detail, remedy });
    }

    /// tapline's errors read "cause; remedy".
    fn error(&mut self, check: &str, error: impl ToString, otherwise: &str) {
        let message = error.to_string();
        let (cause, remedy) = message.rsplit_once("; ").unwrap_or((&message, otherwise));
        self.fault(Status::Fail, check, cause, remedy);
    }
}

impl Finding {
    fn show(&self, width: usize) -> String {
        let status = match self.status {
            Status::Ok => "ok",
            Status::Warn => "warn",
            Status::Fail => "FAIL",
        };
        let line = format!("{status:4}  {:width$}  {}", self.check, escaped(&self.detail));
        match &self.remedy {
            Some(remedy) => format!("{line}\n      {:width$}  → {}", "", escaped(remedy)),
            None => line,
        }
    }
}
