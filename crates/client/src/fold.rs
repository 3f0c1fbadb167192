//! What one session's events add up to. They may come twice and in any order.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use tapline_common::names;
use tapline_core::aep::{Event, Position};
use tapline_core::project_name;

use crate::command::AWAY_CHANGED;
use crate::session::{is_emitters, string};
use crate::{Changes, Context, Ending, Names, Need, Session, State, Todo, Usage, text, time};

/// Past this the earliest run is forgotten, though its usage still counts.
const MAX_RUNS: usize = 1000;
/// Further tasks are ignored.
const MAX_TASKS: usize = 1000;
const MAX_TITLE_CHARACTERS: usize = 120;
const MAX_WORDS_CHARACTERS: usize = 200;

/// The value that the latest of several events gave.
type Latest<T> = Option<(Position, T)>;

#[derive(Default)]
pub(crate) struct SessionFold {
    agent: String,
    /// False while it has only vendor events, and for an emitter's own session.
    pub(crate) is_listed: bool,
    pub(crate) last_activity: Timestamp,
    /// From the snapshot, from the start, and from a request's detail: the first that has one wins.
    names: [Latest<Names>; 3],
    ended: Option<Position>,
    started: Option<Position>,
    /// The snapshot's `reply` and `cancel`.
    limits: Latest<[Option<String>; 2]>,
    pub(crate) is_away: Latest<bool>,
    pub(crate) policy_problem: Latest<Option<String>>,
    feed_is_lost: Latest<bool>,
    runs: BTreeMap<String, Run>,
    /// Of the runs that have ended.
    usage: Usage,
    /// A run, and what it has used so far.
    live_usage: Latest<(String, Usage)>,
    context: Latest<Context>,
    changes: Latest<Changes>,
    last_words: Latest<String>,
    is_retrying: Latest<bool>,
    todos: Latest<Vec<(String, String)>>,
    tasks: BTreeMap<String, (Position, Todo)>,
}

struct Run {
    start: (Position, Timestamp),
    end: Option<RunEnd>,
}

struct RunEnd {
    ending: Ending,
    error: Option<String>,
    time: Timestamp,
    need: Option<Need>,
    limit: Option<String>,
    resets_at: Option<Timestamp>,
}

impl SessionFold {
    pub(crate) fn apply(&mut self, event: &Event, position: Position) {
        let (kind, time) = (event.kind(), time(event).unwrap_or_default());
        event.agent().clone_into(&mut self.agent);
        self.last_activity = self.last_activity.max(time);
        self.is_listed |= !is_emitters(event.session().unwrap_or_default(), event.agent())
            && (!kind.starts_with("x.") || kind == "x.tapline.session.updated");
        if let Some(run) = event.run() {
            self.note_run(run, event, (position, time));
        }
        let mut name = |rank: usize, title: &str| {
            let data = event.data();
            let project = data["cwd"].as_str().and_then(project_name).map(str::to_owned);
            let names = Names {
                title: string(&data[title]).map(|it| text::cut(&it, MAX_TITLE_CHARACTERS)),
                project: string(&data["project"]).or(project),
                host: None,
                parent: string(&data["parent"]).or(string(&data["parent"]["session"])),
            };
            keep(&mut self.names[rank], position, names);
        };
        match kind {
            "x.tapline.session.updated" => {
                name(0, "title");
                let data = event.data();
                keep(&mut self.limits, position, ["reply", "cancel"].map(|key| string(&data[key])));
            }
            "session.started" => {
                name(1, "label");
                self.started = self.started.max(Some(position));
            }
            AWAY_CHANGED => keep(&mut self.is_away, position, event.data()["away"] == true),
            "x.tapline.policy.changed" => {
                keep(&mut self.policy_problem, position, string(&event.data()["problem"]))
            }
            "x.tapline.run.usage" => {
                let (run, data) = (event.run().unwrap_or_default().to_owned(), event.data());
                keep(&mut self.live_usage, position, (run, Usage::of(&data)));
                self.note_context(&data, position);
            }
            "x.tapline.session.changes" if let Ok(changes) = Changes::deserialize(event.data()) => {
                keep(&mut self.changes, position, changes);
            }
            "message.agent.replied" if let Some(words) = last_words(&event.data()) => {
                keep(&mut self.last_words, position, words);
            }
            "x.tapline.attention.detail" => name(2, "task"),
            "session.ended" => self.ended = self.ended.max(Some(position)),
            "x.tapline.feed.lost" => keep(&mut self.feed_is_lost, position, true),
            "x.tapline.feed.restored" => keep(&mut self.feed_is_lost, position, false),
            "progress.status" => {
                keep(&mut self.is_retrying, position, event.subject() == Some("retry"));
            }
            "x.tapline.todos.updated" => {
                let data = event.data();
                let todos = data["todos"].as_array().into_iter().flatten().take(MAX_TASKS);
                let read = |todo: &Value| string(&todo["id"]).zip(string(&todo["status"]));
                keep(&mut self.todos, position, todos.filter_map(read).collect());
            }
            "progress.task.planned" | "progress.task.completed" => self.note_task(event, position),
            _ => {}
        }
    }

    pub(crate) fn names(&self, source: &str) -> Names {
        let first = |member: fn(&Names) -> &Option<String>| {
            self.names.iter().flatten().find_map(|(_, names)| member(names).clone())
        };
        Names {
            title: first(|names| &names.title),
            project: first(|names| &names.project),
            host: host(source),
            parent: first(|names| &names.parent),
        }
    }

    pub(crate) fn has_ended_since(&self, position: Position) -> bool {
        self.ended > Some(position)
    }

    /// Whether the way to the agent went down after `position`, and still is.
    pub(crate) fn is_lost_since(&self, position: Position) -> bool {
        self.feed_is_lost.is_some_and(|(since, is_lost)| is_lost && since > position)
    }

    pub(crate) fn is_running(&self) -> bool {
        self.latest_run().is_some_and(|id| self.runs[id].end.is_none())
    }

    pub(crate) fn latest_run(&self) -> Option<&str> {
        self.runs.iter().max_by_key(|(_, run)| run.start).map(|(id, _)| id.as_str())
    }

    /// `requests` are the positions of those that are open.
    pub(crate) fn row(
        &self,
        (source, id): &(String, String),
        requests: &[Position],
        is_claimed: bool,
    ) -> Session {
        let run = self.latest_run().map(|id| &self.runs[id]);
        let end = run.and_then(|run| run.end.as_ref());
        let last_run = end.map(|end| end.ending);
        let start = run.map(|run| run.start.0).filter(|start| !self.has_ended_since(*start));
        let open_run = start.filter(|_| last_run.is_none());
        let latest_work = requests.iter().copied().chain(open_run).max();
        let is_retrying = |start| self.is_retrying.is_some_and(|(at, is)| is && at >= start);
        let ended = self.ended > self.started.max(start) && latest_work.is_none();
        let state = match (latest_work, open_run) {
            (Some(work), _) if !is_claimed || self.is_lost_since(work) => State::Unreachable,
            _ if !requests.is_empty() => State::Waiting,
            (_, Some(start)) if is_retrying(start) => State::Retrying,
            (_, Some(_)) => State::Working,
            _ if last_run == Some(Ending::Failed) => State::Failed,
            _ if ended => State::Ended,
            _ => State::Idle,
        };
        let names = self.names(source);
        let need = match state {
            State::Waiting => Some(Need::Waiting),
            State::Failed => Some(Need::Failed),
            // What a subagent says goes to the agent that started it.
            State::Idle | State::Ended if names.parent.is_none() => end.and_then(|end| end.need),
            _ => None,
        };
        let mut usage = self.usage.clone();
        let is_open = |id: &String| self.runs.get(id).is_some_and(|run| run.end.is_none());
        if let Some((_, (id, live))) = &self.live_usage
            && is_open(id)
        {
            usage.add(live);
        }
        let (_, [reply, cancel]) = self.limits.clone().unwrap_or_default();
        Session {
            reply,
            cancel,
            id: id.clone(),
            source: source.clone(),
            agent: self.agent.clone(),
            names,
            state,
            requests: requests.len(),
            ended,
            is_unused: ended && run.is_none(),
            last_run,
            error: end.and_then(|end| end.error.clone()),
            todos: self.todos(),
            need,
            limit: end.and_then(|end| end.limit.clone()),
            resets_at: end.and_then(|end| end.resets_at),
            last_words: self.last_words.clone().map(|(_, words)| words),
            changes: self.changes.map(|(_, changes)| changes),
            usage,
            context: self.context.map(|(_, context)| context),
            run_ended: end.map(|end| end.time),
            last_activity: self.last_activity,
            busy_since: run.map_or(self.last_activity, |run| run.start.1),
        }
    }

    fn todos(&self) -> Vec<Todo> {
        let Some((_, listed)) = &self.todos else {
            let mut tasks: Vec<_> = self.tasks.values().collect();
            tasks.sort_by_key(|(position, _)| position);
            return tasks.into_iter().map(|(_, todo)| todo.clone()).collect();
        };
        let todos = listed.iter().cloned().map(|(id, status)| {
            let title = self.tasks.get(&id).and_then(|(_, todo)| todo.title.clone());
            Todo { id, status, title }
        });
        todos.collect()
    }

    fn note_run(&mut self, id: &str, event: &Event, start: (Position, Timestamp)) {
        let run = self.runs.entry(id.to_owned()).or_insert(Run { start, end: None });
        run.start = run.start.min(start);
        if let Some(ending) = Ending::of(event).filter(|_| run.end.is_none()) {
            let data = event.data();
            let need = match ending {
                Ending::Finished if data["question"] == true => Some(Need::Question),
                Ending::Finished => Some(Need::Unread),
                Ending::Cancelled if data["by"] == "policy" || data["requested_by"] == "policy" => {
                    Some(Need::Stopped)
                }
                _ => None,
            };
            run.end = Some(RunEnd {
                ending,
                error: Ending::cause(&data),
                time: start.1,
                need,
                limit: string(&data["limit"]),
                resets_at: data["resets_at"].as_str().and_then(|time| time.parse().ok()),
            });
            self.usage.add(&Usage::of(&data));
            self.note_context(&data, start.0);
        }
        if self.runs.len() > MAX_RUNS {
            let earliest = self.runs.values().map(|run| run.start).min();
            self.runs.retain(|_, run| Some(run.start) != earliest);
        }
    }

    fn note_context(&mut self, data: &Value, position: Position) {
        if let Ok(context) = Context::deserialize(&data["context"]) {
            keep(&mut self.context, position, context);
        }
    }

    fn note_task(&mut self, event: &Event, position: Position) {
        let task = &event.data()["task"];
        let Some(id) = event.subject().or(task["id"].as_str()) else { return };
        if self.tasks.len() >= MAX_TASKS && !self.tasks.contains_key(id) {
            return;
        }
        let fresh = Todo { id: id.to_owned(), status: "pending".to_owned(), title: None };
        let (first, todo) = self.tasks.entry(id.to_owned()).or_insert((position, fresh));
        *first = position.min(*first);
        todo.title = string(&task["title"]).or(todo.title.take());
        if event.kind() == "progress.task.completed" {
            "completed".clone_into(&mut todo.status);
        }
    }
}

/// The last line of a reply, where a question or a conclusion stands.
fn last_words(reply: &Value) -> Option<String> {
    let line =
        reply["text"].as_str()?.lines().rfind(|line| line.contains(char::is_alphanumeric))?.trim();
    Some(match line.char_indices().nth_back(MAX_WORDS_CHARACTERS) {
        Some((start, _)) => format!("…{}", &line[start..]),
        None => line.to_owned(),
    })
}

/// The authority of an emitter's URI.
fn host(source: &str) -> Option<String> {
    let host = source.split_once("://")?.1.split('/').next().filter(|host| !host.is_empty())?;
    Some(names::decode(host))
}

fn keep<T>(latest: &mut Latest<T>, position: Position, value: T) {
    if latest.as_ref().is_none_or(|(held, _)| *held < position) {
        *latest = Some((position, value));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::Inbox;
    use crate::testing::event;

    #[test]
    fn a_session_in_a_worktree_goes_by_the_name_of_its_project() {
        for cwd in ["/srv/shop/", "/srv/shop/.tapline/worktrees/a", "/srv/shop/.claude/worktrees/b"]
        {
            let started = event(1, "session.started", json!({ "data": { "cwd": cwd } }));
            let mut inbox = Inbox::default();
            inbox.apply(&started);
            assert_eq!(inbox.names(&started).project.as_deref(), Some("shop"), "{cwd}");
        }
    }
}
