//! `tapline doctor`: what works here, and the remedy for what does not. It changes nothing.

use std::io::{self, Write};
use std::process::ExitCode;

use tapline_client::text::{escaped, escaped_json};
use tapline_host::RelayOptions;

use crate::installation::{Findings, Status};

const EXAMPLES: &str = "\
Run it in a project, with the variables that your agent and `tapline up` have. It exits with 1 if a
check fails, and with 0 if there are only warnings.

Examples:
  tapline doctor
  tapline doctor --json | jq 'select(.status != \"ok\")'";

/// Check the settings, relay, token, daemon, plugin, agents, hooks and service, and say how to mend what is wrong
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Print each finding as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    relay: RelayOptions,
}

impl Arguments {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let findings = crate::installation::examine(&self.relay, &std::env::current_dir()?, true)?;
        if self.json {
            for finding in &findings.0 {
                say(&escaped_json(&serde_json::to_string(finding)?));
            }
        } else {
            show(&findings);
        }
        Ok(exit_code(findings.has_failed()))
    }
}

pub(super) fn show(Findings(findings): &Findings) {
    let width = findings.iter().map(|finding| finding.check.len()).max().unwrap_or_default();
    for finding in findings {
        let status = match finding.status {
            Status::Ok => "ok",
            Status::Warn => "warn",
            Status::Fail => "FAIL",
        };
        say(&format!("{status:4}  {:width$}  {}", finding.check, escaped(&finding.detail)));
        if let Some(remedy) = &finding.remedy {
            say(&format!("      {:width$}  → {}", "", escaped(remedy)));
        }
    }
}

pub(super) fn exit_code(has_failed: bool) -> ExitCode {
    if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// The exit code still tells the result to a reader that has gone.
pub(super) fn say(line: &str) {
    writeln!(io::stdout(), "{line}").ok();
}
