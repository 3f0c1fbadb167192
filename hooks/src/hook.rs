//! One call of `tapline hook`: who is calling, for which project, and running its handlers.

use std::env;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::agent::{Agent, Quirk};
use crate::config::Config;
use crate::event::Event;
use crate::handler::{self, Action, Handler};
use crate::install::is_registered;
use crate::payload::Payload;
use crate::process::{self, Ending, Finished, Runner};
use crate::report::{Outcome, Report, Step};
use crate::table::CLAUDE;
use crate::{files, speckit};

const STDIN_TIMEOUT: Duration = Duration::from_secs(5);
/// Handlers are ended this long before the agent would end tapline.
const MARGIN: Duration = Duration::from_millis(500);

/// One event of one agent, about to be handled.
///
/// It is meant for a process that does nothing else: once a handler has been started, SIGTERM,
/// SIGINT and SIGHUP are taken over so that the handler ends with the process.
#[derive(Debug)]
pub struct Hook {
    agent: &'static Agent,
    event: Event,
    root: PathBuf,
    started: Instant,
}

impl Hook {
    /// Finds the project from the agent's own variable, or else from `directory`. The nearest
    /// folder in which the agent is registered wins, so that a checkout inside the project does
    /// not get its own `tapline.toml` run.
    pub fn new(agent: &'static Agent, event: Event, directory: &Path) -> Self {
        let started = Instant::now();
        let named = agent.project_variable.and_then(env::var_os);
        let start = named.map_or_else(|| directory.to_owned(), |named| directory.join(named));
        let registered = start.ancestors().find(|folder| is_registered(agent, folder));
        let root = registered.unwrap_or_else(|| files::project_root(&start)).to_owned();
        Self { agent, event, root, started }
    }

    /// Reads the agent's payload from stdin and [runs](Self::run) the handlers.
    pub fn run_on_stdin(self) -> Report {
        let input = process::read_stdin(self.deadline().min(self.started + STDIN_TIMEOUT));
        match input {
            Ok(input) => self.run(&input),
            Err(error) => self.run_handlers(b"", Err(error.to_string())),
        }
    }

    /// Runs the handlers, in order, up to the first that refuses. Nothing that goes wrong is an
    /// error: it is a warning in the report, and the agent carries on.
    pub fn run(self, input: &[u8]) -> Report {
        let text = String::from_utf8_lossy(input);
        self.run_handlers(input, Payload::parse(&text).map_err(|error| error.to_string()))
    }

    fn run_handlers(mut self, input: &[u8], payload: Result<Payload<'_>, String>) -> Report {
        let unreadable = payload.as_ref().err().map(|why| format!("unreadable payload: {why}"));
        let payload = payload.unwrap_or_default();
        let guest = self.guest(&payload);
        self.agent = guest.unwrap_or(self.agent);
        let mut report = Report::new(self.agent, self.root.clone());
        report.skipped = self.reason_to_skip(guest.is_some(), &payload);
        if report.skipped.is_some() {
            return report;
        }

        let handlers = self.handlers(&mut report.warnings);
        if handlers.is_empty() {
            return report;
        }
        report.warnings.extend(unreadable.clone());
        report.input = payload.portable(self.agent, self.event, &self.root);
        let tool = payload.tool(self.agent);
        let mut runner = Runner::default();
        for handler in handlers {
            let mut step = Step::new(&handler);
            if report.steps.iter().any(|step| step.refusal.is_some()) {
                step.outcome = Outcome::NotReached;
            } else if let Some(why) = unreadable.as_ref().filter(|_| handler.blocks_on_error) {
                step.fail(&handler, why.clone());
            } else if handler.tools.accepts(tool.as_ref()) {
                match self.start(&mut runner, &handler, &report.input, input) {
                    Ok(finished) => step.finish(&handler, finished),
                    Err(error) => step.fail(&handler, format!("could not start: {error}")),
                }
            }
            report.steps.push(step);
        }
        report.conclude(self.event, payload.follows_refused_stop());
        report
    }

    /// The agent that is really calling, if another one is running the hook in Claude's settings.
    fn guest(&self, payload: &Payload<'_>) -> Option<&'static Agent> {
        Agent::all().filter(|_| *self.agent == CLAUDE).find(|agent| {
            agent.guest.is_some_and(|guest| {
                guest.variable.is_none_or(|variable| env::var_os(variable).is_some())
                    && guest.payload_field.is_none_or(|field| payload.has(field))
            })
        })
    }

    fn reason_to_skip(&self, is_guest: bool, payload: &Payload<'_>) -> Option<String> {
        let Self { agent, event, .. } = self;
        if agent.hook(*event).is_none() {
            return Some(format!("{} has no {event} event", agent.name));
        }
        if is_guest && is_registered(agent, &self.root) {
            return Some(format!("the caller is {}, which has a hook of its own", agent.name));
        }
        let is_repeat = *event == Event::UserPromptSubmit
            && agent.has(Quirk::RepeatsPrompt)
            && payload.prompt(agent).is_some_and(|prompt| prompt.is_empty());
        is_repeat.then(|| format!("{} is repeating the event with no prompt", agent.name))
    }

    fn handlers(&self, warnings: &mut Vec<String>) -> Vec<Handler> {
        let Config { mut handlers, mut errors } = Config::load(&self.root).unwrap_or_default();
        handlers.retain(|handler| handler.event == self.event);
        handlers.extend(speckit::handlers(&self.root, self.agent, self.event, &mut errors));
        warnings.extend(errors.iter().map(ToString::to_string));
        handlers
    }

    fn start(
        &self,
        runner: &mut Runner,
        handler: &Handler,
        portable: &str,
        native: &[u8],
    ) -> io::Result<Finished> {
        let deadline = self.deadline().min(Instant::now() + handler.timeout);
        let (mut command, input) = match &handler.action {
            Action::Shell(script) => (handler::shell("-c", script), portable.as_bytes()),
            Action::SpecKit(name) => {
                (speckit::resolve(&self.root, name).map_err(io::Error::other)?, native)
            }
        };
        command.current_dir(&self.root);
        let finished = runner.run(command, input, deadline)?;

        // A shell that cannot parse the line also exits with 2, and that is no refusal.
        if let (Action::Shell(script), Ending::Exited(2)) = (&handler.action, finished.ending) {
            let check = runner.run(handler::shell("-nc", script), b"", self.deadline());
            if check.is_ok_and(|check| check.ending == Ending::Exited(2)) {
                return Err(io::Error::other(finished.stderr.trim()));
            }
        }
        Ok(finished)
    }

    fn deadline(&self) -> Instant {
        let timeout = self.agent.hook(self.event).map_or(STDIN_TIMEOUT, |hook| hook.timeout);
        self.started + timeout.saturating_sub(MARGIN)
    }
}
