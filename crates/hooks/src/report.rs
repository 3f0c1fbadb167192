//! What each handler's ending means, and the one reply that follows from them all. Pure.

use std::path::PathBuf;

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::agent::{Agent, NativeHook, Quirk};
use crate::envelope::Envelope;
use crate::event::Event;
use crate::files::BOM;
use crate::handler::Handler;
use crate::process::{Ending, Finished};

/// What came of one [`Hook`](crate::Hook).
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The agent that really called.
    #[serde(serialize_with = "agent_name")]
    pub agent: &'static Agent,
    /// The project's root, in which the handlers ran.
    pub root: PathBuf,
    /// Why no handler was even considered, if that is so.
    pub skipped: Option<String>,
    /// The portable payload that the handlers read.
    pub input: String,
    /// The event's handlers, in order.
    pub steps: Vec<Step>,
    /// What to print for the agent.
    pub reply: String,
    /// What went wrong, one line each.
    pub warnings: Vec<String>,
    /// Why a guard is not running. Agents hide stderr, so the reply carries these to the person.
    #[serde(skip)]
    pub(crate) notices: Vec<String>,
    /// The step whose refusal the reply carries.
    #[serde(skip)]
    pub(crate) refusing_step: Option<usize>,
    /// Of `policy.toml`, if that step is one of its rules.
    #[serde(skip)]
    pub(crate) rules_digest: Option<String>,
}

/// What came of one handler.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// Where it is declared, such as `tapline.toml:12`.
    pub origin: String,
    /// Its `run` line, or its spec-kit command.
    pub run: String,
    /// How it ended.
    pub outcome: Outcome,
    /// What it printed for the model.
    pub context: String,
    /// What it printed on stderr.
    pub stderr: String,
    /// The reason, if it refused.
    pub refusal: Option<String>,
}

/// How a handler ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::exhaustive_enums, reason = "whoever explains them must leave none out")]
pub enum Outcome {
    /// It exited with 0.
    Succeeded,
    /// It exited with 2.
    Refused,
    /// It crashed, timed out or could not start, as the text says.
    Failed(String),
    /// It is for other tools, and did not run.
    #[default]
    OtherTool,
    /// An earlier handler refused, so it did not run.
    NotReached,
}

impl Report {
    /// Whether a handler refused, or failed with `on_error = "block"`.
    pub fn is_refused(&self) -> bool {
        self.steps.iter().any(|step| step.refusal.is_some())
    }

    /// Leaves word for `tapline up` of a refusal that the reply carries, for the record.
    pub fn record_refusal(&self) {
        crate::courier::refusal::tell(self);
    }

    /// What to print on stderr: the warnings, and what handlers wrote there.
    pub fn diagnostics(&self) -> String {
        let mut text: String =
            self.warnings.iter().map(|line| format!("tapline: {line}\n")).collect();
        for step in &self.steps {
            let is_shown = match step.outcome {
                Outcome::Succeeded => !self.agent.has(Quirk::ShowsStderr),
                Outcome::Failed(_) => true,
                Outcome::Refused | Outcome::OtherTool | Outcome::NotReached => false,
            };
            if is_shown && !step.stderr.is_empty() {
                text.extend([&step.stderr, "\n"]);
            }
        }
        text
    }

    pub(crate) fn new(agent: &'static Agent, root: PathBuf) -> Self {
        Self {
            agent,
            root,
            skipped: None,
            input: String::new(),
            steps: Vec::new(),
            reply: String::new(),
            warnings: Vec::new(),
            notices: Vec::new(),
            refusing_step: None,
            rules_digest: None,
        }
    }

    /// Works out the reply from the steps.
    pub(crate) fn conclude(&mut self, hook: &NativeHook, follows_refused_stop: bool) {
        let (agent, event) = (self.agent, hook.event);
        let mut texts = Vec::new();
        let mut refusal = None;
        for (index, step) in self.steps.iter().enumerate() {
            if let Outcome::Failed(why) = &step.outcome {
                self.warnings.push(format!("{}: {why}", step.origin));
                // A line such as `grep -q x && exit 2` ends with 1 when it has no objection.
                if hook.refusal.is_some() && step.refusal.is_none() && why != "exited with 1" {
                    self.notices
                        .push(format!("the hook at {} checked nothing: {why}", step.origin));
                }
            }
            texts.extend(Some(step.context.as_str()).filter(|context| !context.is_empty()));

            let Some(reason) = &step.refusal else { continue };
            let ignored = if event == Event::Stop && follows_refused_stop {
                "a stop is refused only once in a row".to_owned()
            } else if let Some(reply) = agent.render_refusal(event, reason) {
                (refusal, self.refusing_step) = (Some(reply), Some(index));
                break;
            } else if event == Event::PostToolUse {
                // The tool has run, so all that is left is to tell the model, ahead of any cut.
                texts.insert(0, reason);
                continue;
            } else {
                format!("{} cannot refuse {event}", agent.name)
            };
            self.warnings.push(format!("{}: refused with {reason:?}, but {ignored}", step.origin));
        }

        // Once for each prompt and each call is enough.
        let is_opening = matches!(event, Event::SessionStart | Event::UserPromptSubmit);
        let notice = (!self.notices.is_empty() && (is_opening || event == Event::PreToolUse))
            .then(|| hook.limit.fit(&format!("tapline: {}", self.notices.join("\ntapline: "))));
        // Run headless, some agents show no message at all, so the model hears of it once too.
        let is_relayed = event == Event::SessionStart || (is_opening && agent.notice_key.is_none());
        let relayed = notice.as_ref().filter(|_| is_relayed);
        let relayed = relayed.map(|notice| format!("Tell the user this.\n{notice}"));
        texts.splice(..0, relayed.as_deref());
        let context = texts.join("\n\n");
        if refusal.is_none() && hook.envelope != Envelope::Suppress && !hook.limit.holds(&context) {
            self.warnings.push(format!("the context was cut to {}", hook.limit));
        }
        self.reply = refusal.unwrap_or_else(|| hook.render_context(&context));
        if let Some((key, notice)) = agent.notice_key.zip(notice) {
            // Plain text has no room for a message.
            let wrapped = || Envelope::HookSpecificOutput.json(self.reply.trim_end(), hook.name);
            let object = serde_json::from_str(&self.reply).ok().filter(Value::is_object);
            let mut object = object.or_else(wrapped).unwrap_or_default();
            object[key] = notice.into();
            self.reply = format!("{object}\n");
        }
    }
}

impl Step {
    pub(crate) fn new(origin: &str, run: &str) -> Self {
        Self { origin: origin.to_owned(), run: run.to_owned(), ..Self::default() }
    }

    /// One of the user's rules, which come before a project's handlers.
    pub(crate) fn denied_by(rule: &str, reason: String) -> Self {
        Self { outcome: Outcome::Refused, refusal: Some(reason), ..Self::new(rule, "policy.toml") }
    }

    pub(crate) fn finish(&mut self, handler: &Handler, finished: Finished) {
        self.stderr = trimmed(&finished.stderr);
        // A linter exits with 1 when it has most to say. Only output that was cut short is dropped.
        if let Ending::Exited(_) = finished.ending {
            self.context = trimmed(&finished.stdout);
        }
        match finished.ending {
            Ending::Exited(0) => self.outcome = Outcome::Succeeded,
            Ending::Exited(2) => {
                self.outcome = Outcome::Refused;
                // Some agents ignore a refusal that has no reason.
                self.refusal = Some(match (self.stderr.is_empty(), self.context.is_empty()) {
                    (false, _) => self.stderr.clone(),
                    (true, false) => std::mem::take(&mut self.context),
                    (true, true) => format!("Refused by the hook at {}.", self.origin),
                });
            }
            Ending::Exited(status) => self.fail(handler, format!("exited with {status}")),
            Ending::Signalled(signal) => self.fail(handler, format!("ended by signal {signal}")),
            Ending::TimedOut => self.fail(handler, "timed out".to_owned()),
        }
    }

    pub(crate) fn fail(&mut self, handler: &Handler, why: String) {
        if handler.blocks_on_error {
            let reason = format!("The hook at {} failed: {why}.\n{}", self.origin, self.stderr);
            self.refusal = Some(trimmed(&reason));
        }
        self.outcome = Outcome::Failed(why);
    }
}

/// The first line keeps its indent, which in `git status --short` has a meaning.
fn trimmed(text: &str) -> String {
    text.trim_start_matches(BOM).trim_start_matches(['\r', '\n']).trim_end().to_owned()
}

fn agent_name<S: Serializer>(agent: &&Agent, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(agent.name)
}
