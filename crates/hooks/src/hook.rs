//! One call of `tapline hook`: who is calling, for which project, and running its handlers.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::agent::{Agent, Quirk};
use crate::config::{self, Config};
use crate::event::Event;
use crate::files::resolved;
use crate::handler::{self, Action, Handler};
use crate::payload::Payload;
use crate::place::{Place, is_registered};
use crate::process::{self, Ending, Finished, Runner};
use crate::report::{Outcome, Report, Step};
use crate::tool::ToolKind;
use crate::{rules, speckit};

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
    directory: PathBuf,
    place: Place,
    started: Instant,
}

impl Hook {
    /// Finds the project from the agent's own variable, or else from `directory`. When an agent is
    /// calling, only a project that was installed into has its handlers run.
    pub fn new(agent: &'static Agent, event: Event, directory: &Path) -> Self {
        let started = Instant::now();
        let place = Place::find(agent, directory);
        Self { agent, event, directory: directory.to_owned(), place, started }
    }

    /// Marks the call as a person's own, which runs the handlers of any project.
    #[must_use]
    pub fn by_hand(mut self) -> Self {
        self.place.is_allowed = true;
        self
    }

    /// [Runs](Self::run) the handlers on a made-up payload. `tool` is a portable kind or the
    /// agent's own name, and is the shell if only `command` is given.
    pub fn run_sample(
        self,
        prompt: Option<&str>,
        tool: Option<&str>,
        command: Option<&str>,
        path: Option<&str>,
    ) -> Report {
        let tool = tool.or(command.map(|_| "shell"));
        let payload = serde_json::json!({
            "cwd": self.directory.to_string_lossy(),
            "prompt": prompt,
            "tool_name": tool.map(|tool| self.agent.native_tool(tool).unwrap_or(tool)),
            "tool_input": { "command": command, "file_path": path },
        });
        self.run(payload.to_string().as_bytes())
    }

    /// Reads the agent's payload from stdin and [runs](Self::run) the handlers.
    pub fn run_on_stdin(self) -> Report {
        let deadline = self.deadline().min(self.started + STDIN_TIMEOUT);
        match process::read_stdin(deadline) {
            // Read as an empty payload, it would take a tool past the guards that name it.
            Ok(input)
                if self.event.has_tool() && input.is_empty() && Instant::now() >= deadline =>
            {
                self.run_handlers(b"", Err("none came in time".to_owned()))
            }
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
        let guest = self.agent.guest_in(&payload);
        self.agent = guest.unwrap_or(self.agent);
        let working = self.directory.join(payload.folder().unwrap_or_default());
        let mut report = Report::new(self.agent, self.place.root_for(&working));
        report.skipped = self.reason_to_skip(guest.is_some(), &payload);
        if report.skipped.is_some() {
            return report;
        }

        let handlers = self.handlers(&mut report);
        if !handlers.is_empty() {
            report.warnings.extend(unreadable.clone());
            report.notices.extend(unreadable.clone().filter(|_| self.event.has_tool()));
            report.input = payload.portable(self.agent, self.event, &report.root);
        }
        if self.event == Event::PreToolUse
            && let Some(denial) = rules::denial(self.agent, &payload, input, &report.root)
        {
            report.input = payload.portable(self.agent, self.event, &report.root);
            report.rules_digest = Some(denial.digest);
            report.steps.push(Step::denied_by(&denial.rule, denial.reason));
        }
        let tool = payload.tool(self.agent);
        let mut runner = Runner::default();
        for handler in handlers {
            let mut step = Step::new(&handler.origin, handler.action.text());
            if report.is_refused() {
                step.outcome = Outcome::NotReached;
            } else if let Some(why) = unreadable.as_ref().filter(|_| handler.blocks_on_error) {
                step.fail(&handler, why.clone());
            } else if handler.tools.accepts(tool.as_ref())
                && !(handler.is_broken() && self.is_mending(&payload, &report.root))
            {
                match self.start(&mut runner, &handler, &report, input) {
                    Ok(finished) => step.finish(&handler, finished),
                    Err(error) => step.fail(&handler, error.to_string()),
                }
            }
            report.steps.push(step);
        }
        let named = payload.native_event();
        let hooks = self.agent.hooks.iter().filter(|hook| hook.event == self.event);
        if let Some(hook) = hooks.min_by_key(|hook| Some(hook.name) != named.as_deref()) {
            report.conclude(hook, payload.follows_refused_stop());
        }
        report
    }

    /// Whether the call reads or changes `tapline.toml` and nothing else.
    fn is_mending(&self, payload: &Payload<'_>, root: &Path) -> bool {
        let file = resolved(&self.place.project.join(config::FILE_NAME));
        let (_, paths) = payload.call(self.agent, root);
        let kind = payload.tool(self.agent).map(|tool| tool.kind);
        !matches!(kind, None | Some(ToolKind::Shell | ToolKind::Other))
            && !paths.is_empty()
            && paths.iter().all(|path| resolved(Path::new(path)) == file)
    }

    fn reason_to_skip(&self, is_guest: bool, payload: &Payload<'_>) -> Option<String> {
        let Self { agent, event, .. } = self;
        if agent.hook(*event).is_none() {
            return Some(format!("{} has no {event} event", agent.name));
        }
        if is_guest && is_registered(agent, &self.place.project) {
            return Some(format!("the caller is {}, which has a hook of its own", agent.name));
        }
        let is_repeat = *event == Event::UserPromptSubmit
            && agent.has(Quirk::RepeatsPrompt)
            && payload.prompt(agent).is_some_and(|prompt| prompt.is_empty());
        is_repeat.then(|| format!("{} is repeating the event with no prompt", agent.name))
    }

    fn handlers(&self, report: &mut Report) -> Vec<Handler> {
        let Place { project, is_allowed } = &self.place;
        if !is_allowed {
            let (name, folder) = (self.agent.name, project.display());
            let why =
                format!("no handler runs in {folder} until `tapline install {name}` is run there");
            report.notices.extend(project.join(config::FILE_NAME).exists().then(|| why.clone()));
            report.skipped = Some(why);
            return Vec::new();
        }
        let Config { mut handlers, mut errors } = Config::load(project).unwrap_or_default();
        handlers.retain(|handler| handler.event == self.event);
        handlers.extend(speckit::handlers(project, self.agent, self.event, &mut errors));
        report.warnings.extend(errors.iter().map(ToString::to_string));
        report.notices.extend(errors.iter().map(|error| format!("a hook is not running: {error}")));
        handlers
    }

    fn start(
        &self,
        runner: &mut Runner,
        handler: &Handler,
        report: &Report,
        native: &[u8],
    ) -> io::Result<Finished> {
        let unstarted = |why: &dyn Display| io::Error::other(format!("could not start: {why}"));
        let deadline = self.deadline().min(Instant::now() + handler.timeout);
        let (mut command, input) = match &handler.action {
            Action::Shell(script) => (handler::shell("-c", script), report.input.as_bytes()),
            Action::SpecKit(name) => (
                speckit::resolve(&self.place.project, name).map_err(|why| unstarted(&why))?,
                native,
            ),
            Action::Broken(mistake) => {
                return Err(io::Error::other(format!(
                    "{mistake} (it refuses until that is mended; the file itself can be read and edited)"
                )));
            }
        };
        command.current_dir(&report.root);
        let finished = runner.run(command, input, deadline).map_err(|why| unstarted(&why))?;
        if let Some(hook) = self.agent.hook(self.event)
            && finished.ending == Ending::TimedOut
            && deadline == self.deadline()
        {
            return Err(io::Error::other(format!("timed out: {}", self.agent.patience(hook))));
        }

        // A shell that cannot parse the line also exits with 2, and that is no refusal.
        if let (Action::Shell(script), Ending::Exited(2)) = (&handler.action, finished.ending) {
            let check = runner.run(handler::shell("-nc", script), b"", self.deadline());
            if check.is_ok_and(|check| check.ending == Ending::Exited(2)) {
                return Err(unstarted(&finished.stderr.trim()));
            }
        }
        Ok(finished)
    }

    fn deadline(&self) -> Instant {
        let timeout = self.agent.hook(self.event).map_or(STDIN_TIMEOUT, |hook| hook.timeout);
        self.started + timeout.saturating_sub(MARGIN)
    }
}
