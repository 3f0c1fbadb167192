//! One start, from its command to its outcome.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::{Route, Tasks, is_within};
use crate::aep::{Event, Severity};
use crate::command::START;
use crate::dialect::values::{list, word};
use crate::exchange::Reply;
use crate::feed::Context;
use crate::json::Object;
use crate::mapping::Draft;
use crate::refusal::Refusal;
use crate::session::commands::{CLAIM, Fate, SENDER, audit};
use crate::tasks::{Prompt, Task};
use crate::{Effect, Groundwork, START_WINDOW, capture, limits};

const MODEL_BYTES: usize = 128;
/// Leaves the agent as long again to start.
const GROUNDWORK_TIMEOUT: Duration = Duration::from_secs(60);

const NO_PROJECT: Refusal = Refusal::new("invalid", "no-project", "a task needs a folder");
const TOO_MANY: Refusal =
    Refusal::new("busy", "too-many-tasks", "as many tasks are at work as max_tasks allows");
const NO_FOLDER: Refusal = Refusal::new("refused", "no-folder", "there is no such folder");
const OUTSIDE: Refusal =
    Refusal::new("refused", "outside-start-in", "the folder is not under start_in");
const NO_WORKTREE: Refusal = Refusal::new("refused", "no-worktree", "no worktree could be made");

#[derive(Debug)]
pub(super) struct Launch {
    command: Event,
    /// Its folder is what the sender wrote, until the host has found it.
    task: Task,
    stage: Stage,
    worktree: Option<Worktree>,
    pub(super) due: Duration,
}

#[derive(Debug, PartialEq, Eq)]
enum Stage {
    Finding,
    Branching,
    Starting,
}

/// Its branch and its handlers are known once it has been made.
#[derive(Debug, Default)]
struct Worktree {
    project: String,
    name: String,
    branch: String,
    lacks_handlers: bool,
}

pub(super) fn read(command: &Event, route: &Route) -> Result<Task, Refusal> {
    let data = command.data();
    let prompt = Prompt::read(&data)?;
    let folder = word(&data["project"]).to_owned();
    if !(1..=limits::DIRECTORY_BYTES).contains(&folder.len()) {
        return Err(NO_PROJECT);
    }
    let mode = Option::deserialize(&data["mode"]).ok().map(Option::unwrap_or_default);
    let mode = mode.filter(|mode| route.modes.contains(mode)).ok_or(Refusal::UNKNOWN_MODE)?;
    let is_name = |model: &str| {
        model.starts_with(|first: char| first.is_ascii_alphanumeric())
            && model.len() <= MODEL_BYTES
            && model.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/@[]".contains(&byte))
    };
    let model = match &data["model"] {
        Value::Null => None,
        Value::String(model) if is_name(model) => Some(model.clone()),
        _ => return Err(Refusal::BAD_MODEL.because("that is not the name of one")),
    };
    Ok(Task { session: None, folder, prompt, mode, model })
}

impl Tasks {
    pub(super) fn begin(&mut self, command: &Event, cx: &mut Context) {
        let task = match read(command, &self.route) {
            Ok(_) if self.at_work(cx) >= self.starting.max_tasks => {
                return end(command, Fate::Failed, Some(&TOO_MANY), cx);
            }
            Ok(task) => task,
            Err(refusal) => return end(command, Fate::Failed, Some(&refusal), cx),
        };
        let roots = self.starting.roots.clone();
        let paths = self.meant_by(&task.folder, cx.config.redaction.home.as_deref());
        let launch = Launch {
            command: command.clone(),
            task,
            stage: Stage::Finding,
            worktree: None,
            due: cx.effects.after(START_WINDOW),
        };
        self.ask(launch, Groundwork::Find { paths, roots }, cx);
    }

    /// The host has answered.
    pub(super) fn advance(&mut self, mut launch: Launch, reply: &Reply, cx: &mut Context) {
        let found: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let is_allowed = |folder| list(&found["roots"]).any(|it| is_within(folder, word(it)));
        let refusal = match (&launch.stage, found["folder"].as_str()) {
            (Stage::Finding, None) => {
                NO_FOLDER.because(reply.failure.as_ref().unwrap_or(&launch.task.folder))
            }
            (Stage::Finding, Some(folder)) if !is_allowed(folder) => {
                OUTSIDE.because(&launch.task.folder)
            }
            (Stage::Finding, Some(folder)) if found["is_trusted"] != true => {
                Refusal::UNTRUSTED.because(folder)
            }
            (Stage::Finding, Some(folder)) if launch.command.data()["worktree"] == true => {
                let id = cx.effects.new_ulid();
                let (project, name) = (folder.to_owned(), id.as_str()[20..].to_ascii_lowercase());
                let work = Groundwork::AddWorktree { project: project.clone(), name: name.clone() };
                launch.worktree = Some(Worktree { project, name, ..Worktree::default() });
                launch.stage = Stage::Branching;
                return self.ask(launch, work, cx);
            }
            (_, None) => NO_WORKTREE.because(&reply.describe()),
            (_, Some(folder)) => {
                (launch.task.folder, launch.stage) = (folder.to_owned(), Stage::Starting);
                if let Some(worktree) = &mut launch.worktree {
                    worktree.branch = word(&found["branch"]).to_owned();
                    worktree.lacks_handlers = found["lacks_handlers"] == true;
                }
                let id = cx.effects.next_id();
                cx.any_feed(|feed, cx| {
                    let can_start = feed.route().is_some();
                    can_start.then(|| feed.start(id, launch.task.clone(), cx)).is_some()
                });
                return drop(self.launches.insert(id, launch));
            }
        };
        end(&launch.command, Fate::Failed, Some(&refusal), cx);
    }

    /// The feed has started it, or has failed to.
    pub(super) fn conclude(
        &mut self,
        launch: Launch,
        result: &Result<String, Refusal>,
        cx: &mut Context,
    ) {
        let Launch { command, task, worktree, .. } = launch;
        let session = match result {
            Ok(session) => session,
            Err(refusal) => {
                if let Some(Worktree { project, name, .. }) = worktree {
                    let work = Groundwork::RemoveWorktree { project, name };
                    cx.effects.begin(|id| Effect::Prepare { id, work });
                }
                return end(&command, Fate::Failed, Some(refusal), cx);
            }
        };
        self.remember(session);
        let mut unenforced = self.route.unenforced(cx.feeds.has_hooks).to_vec();
        if worktree.as_ref().is_some_and(|it| it.lacks_handlers) {
            unenforced.retain(|what| *what == "rules");
            unenforced.extend(["guards", "context"]);
        }
        let project = worktree.as_ref().map_or(&task.folder, |it| &it.project);
        let Some(slot) = cx.own_slot() else { return };
        cx.change(slot, |_, writer| {
            let gate = writer.mapper.attention_gate();
            let data = Object::new()
                .text("session", session)
                .text("by", capture::name(command.agent()))
                .maybe_text("claimed_by", command.text(CLAIM))
                .value("mode", &task.mode)
                .maybe_text("model", task.model.as_ref())
                .maybe_text("branch", worktree.as_ref().map(|it| &it.branch))
                .maybe_text("project", gate.project(Some(project)))
                .maybe_text("folder", gate.text(Some(&task.folder)))
                .maybe_count("images", Some(task.prompt.images.len() as u64).filter(|it| *it > 0))
                .any("unenforced", &unenforced);
            let draft = Draft::new(START.proof, Severity::Notice, data, &gate).about(session);
            writer.insist(draft.caused_by(Some(command.id())).marked(SENDER, command.source()));
        });
        self.offer.note_start(project);
        self.tell_offer(cx);
    }

    fn ask(&mut self, launch: Launch, work: Groundwork, cx: &mut Context) {
        self.launches.insert(cx.effects.prepare(work, GROUNDWORK_TIMEOUT), launch);
    }
}

impl Launch {
    pub(super) fn give_up(self, cx: &mut Context) {
        match self.stage {
            Stage::Starting => end(&self.command, Fate::Unknown, None, cx),
            _ => end(&self.command, Fate::Failed, Some(&Refusal::RESTARTED), cx),
        }
    }
}

fn end(command: &Event, fate: Fate, cause: Option<&Refusal>, cx: &mut Context) {
    if let Some(slot) = cx.own_slot() {
        cx.change(slot, |_, writer| {
            audit::ended(command.source(), command.id(), fate, cause, writer)
        });
    }
}
