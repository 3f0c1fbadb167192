//! How `tapline setup` asks: on standard error, so that a question shows where the output is piped.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};

#[derive(clap::Args)]
pub(super) struct Questions {
    /// Ask nothing. What no flag names stays as it is: at first, no content, prompts, rules or service
    #[arg(long, short)]
    pub(super) yes: bool,
}

impl Questions {
    /// Asks unless one of a pair of flags has given the answer.
    pub(super) fn settle(
        &self,
        (on, off): (bool, bool),
        question: &str,
        default: bool,
    ) -> Result<bool> {
        Ok(on || (!off && self.ask(question, default)?))
    }

    pub(super) fn ask(&self, mut question: &str, default: bool) -> Result<bool> {
        if self.yes {
            return Ok(default);
        }
        if !io::stdin().is_terminal() {
            let fault =
                "there is no terminal for its questions; pass --yes, with flags for what you want";
            return Err(tapline_host::Error::setting("setup", fault).into());
        }
        let answer = loop {
            let reply =
                reply_to(&format!("{question} {}", if default { "[Y/n]" } else { "[y/N]" }))?;
            match &*reply.context("no answer was given, and nothing was changed")?.to_lowercase() {
                "" => break default,
                "y" | "yes" => break true,
                "n" | "no" => break false,
                _ => question = "Please answer y or n.",
            }
        };
        writeln!(io::stderr())?;
        Ok(answer)
    }
}

/// The line that is typed after `prompt`, trimmed. `None` if the input has ended.
pub(super) fn reply_to(prompt: &str) -> io::Result<Option<String>> {
    write!(io::stderr(), "{prompt} ")?;
    Ok(io::stdin().lines().next().transpose()?.map(|line| line.trim().to_owned()))
}
