//! `tapline install` and `tapline uninstall`: their arguments, and printing what was done.

use std::process::ExitCode;

use anyhow::Context;
use tapline_hooks::{Agent, Installer, Job, Line, PluginShape, project_root};

use super::print_quietly;

const INSTALL_EXAMPLES: &str = "\
Examples:
  tapline install                   the agents found in this project or on PATH
  tapline install claude codex --dry-run
  tapline install --check           for CI: fails if anything is missing, outdated or invalid
  tapline install opencode --user   watch OpenCode in every project
  tapline install claude codex qwen copilot gemini --user";

const UNINSTALL_EXAMPLES: &str = "\
Examples:
  tapline uninstall
  tapline uninstall gemini --dry-run
  tapline uninstall --user";

/// Register tapline's hooks, or its plugin, with this project's agents.
///
/// Only tapline's own entries are touched, and what is written can be committed. A first install
/// also writes a commented tapline.toml.
#[derive(clap::Args)]
#[command(after_help = INSTALL_EXAMPLES)]
pub(crate) struct Install {
    #[command(flatten)]
    selection: Selection,
    /// Write nothing, and exit with 1 unless all is current, will run, and tapline.toml is valid.
    /// Agents that are only on PATH do not count
    #[arg(long, conflicts_with = "dry_run")]
    check: bool,
    /// What the plugin exports [default: chosen from `opencode --version`]
    #[arg(long, value_name = "SHAPE")]
    plugin_shape: Option<PluginShape>,
}

/// Take tapline's hooks and plugin out again, leaving each file as it was before.
///
/// tapline.toml stays, unless it is the unedited starter and no agent is left.
#[derive(clap::Args)]
#[command(after_help = UNINSTALL_EXAMPLES)]
pub(crate) struct Uninstall {
    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Args)]
struct Selection {
    /// claude, codex, gemini, tabnine, qwen, devin, copilot, cursor, opencode, kilocode or vibe
    /// [default: those found]
    #[arg(value_name = "AGENT", value_parser = Agent::named)]
    agents: Vec<&'static Agent>,
    /// Watch and answer the agent in every project of yours (claude, codex, qwen, copilot, gemini,
    /// opencode and kilocode). This never runs a repository's tapline.toml
    #[arg(long)]
    user: bool,
    /// Write nothing, and print the diff
    #[arg(long)]
    dry_run: bool,
}

impl Install {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let job = self.selection.job(self.plugin_shape)?;
        let lines = if self.check { job.check() } else { job.install() };
        let is_said = |line: &Line| matches!(line, Line::Said(_));
        if !self.check && !self.selection.dry_run && lines.iter().any(is_said) {
            crate::program::link();
        }
        Ok(self.selection.print(lines))
    }
}

impl Uninstall {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let lines = self.selection.job(None)?.uninstall();
        if !self.selection.dry_run {
            crate::program::unlink_if_unused();
        }
        Ok(self.selection.print(lines))
    }
}

impl Selection {
    fn job(&self, shape: Option<PluginShape>) -> anyhow::Result<Job> {
        let installer = if self.user {
            Installer::user()?
        } else {
            Installer::project(project_root(&std::env::current_dir().context("no current folder")?))
        };
        Ok(Job::new(installer.with_plugin_shape(shape), &self.agents, self.dry_run))
    }

    fn print(&self, lines: Vec<Line>) -> ExitCode {
        let mut code = ExitCode::SUCCESS;
        for line in lines {
            match line {
                // In a dry run, stdout holds the diff alone.
                Line::Said(text) if self.dry_run => print_quietly("", &format!("{text}\n")),
                Line::Said(text) => print_quietly(&format!("{text}\n"), ""),
                Line::Diff(diff) => print_quietly(&diff, ""),
                Line::Warning(text) => print_quietly("", &format!("tapline: warning: {text}\n")),
                Line::Failure(error) => {
                    print_quietly("", &format!("tapline: {error}\n"));
                    code = ExitCode::FAILURE;
                }
            }
        }
        code
    }
}
