//! The agent's own list of tasks.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Journalled, SessionWriter};
use crate::capture::name;
use crate::dialect::values::{list, word};
use crate::limits::TODOS_PER_SESSION;
use crate::mapping::todos::{List, known_status};
use crate::moment::{Text, Todo};

#[derive(Debug, Default)]
pub(super) struct Todos {
    /// Whether each known task is completed, by id.
    tasks: BTreeMap<String, bool>,
    list: List,
    /// By id, for an agent that changes a task without naming it again.
    titles: BTreeMap<String, String>,
}

impl Todos {
    /// Takes the whole list. New tasks are planned, and tasks that reach `completed` complete.
    pub(super) fn update(
        &mut self,
        todos: &[Todo<'_>],
        session: &str,
        writer: &mut SessionWriter<'_>,
    ) {
        if todos.len() > TODOS_PER_SESSION {
            return writer.refuse("a todo list", TODOS_PER_SESSION, "items");
        }
        let (mut tasks, list) = (BTreeMap::new(), writer.mapper.identify(todos, session));
        for (todo, (id, status)) in todos.iter().zip(&list) {
            let is_completed = *status == "completed";
            let before = tasks.insert(id.clone(), is_completed).or(self.tasks.get(id).copied());
            if before.is_none() {
                writer.emit(writer.mapper.task(id, &todo.content, false));
            }
            if is_completed && before != Some(true) {
                writer.emit(writer.mapper.task(id, &todo.content, true));
            }
        }
        if list != self.list || tasks != self.tasks {
            writer.emit(writer.mapper.todo_list(&list));
        }
        let named = todos.iter().filter_map(|todo| Some((todo.id.as_deref()?, &todo.content)));
        let redactor = &writer.mapper.redactor;
        let titles = named.map(|(id, it)| (name(id).to_owned(), redactor.shortened(it))).collect();
        *self = Self { tasks, list, titles };
    }

    pub(super) fn change(
        &mut self,
        change: &Todo<'_>,
        session: &str,
        writer: &mut SessionWriter<'_>,
    ) {
        let Some(id) = change.id.as_deref().map(name) else { return };
        let listed = self.list.iter().map(|(id, status)| Todo {
            id: Some(Text::owned(id)),
            content: self.titles.get(id).map(|title| Text::owned(title)).unwrap_or_default(),
            status: (*status).into(),
        });
        let mut todos: Vec<_> = listed.collect();
        match todos.iter_mut().find(|todo| todo.id.as_deref() == Some(id)) {
            Some(todo) => {
                let latest =
                    |new: &str, old: &str| Text::owned(if new.is_empty() { old } else { new });
                todo.content = latest(&change.content, &todo.content);
                todo.status = latest(&change.status, &todo.status);
            }
            None => todos.push(change.owned()),
        }
        todos.retain(|todo| &*todo.status != "deleted");
        self.update(&todos, session, writer);
    }

    pub(super) fn restore(&mut self, line: &Journalled<'_>) {
        if line.event.kind() == "x.tapline.todos.updated" {
            let data = line.event.data();
            let read =
                |it: &Value| (name(word(&it["id"])).into(), known_status(word(&it["status"])));
            self.list = list(&data["todos"]).take(TODOS_PER_SESSION).map(read).collect();
        }
        if let Some(change) = line.event.kind().strip_prefix("progress.task.") {
            if self.tasks.len() == TODOS_PER_SESSION {
                self.tasks.pop_first();
                self.titles.pop_first();
            }
            let id = line.event.subject().unwrap_or_default();
            self.tasks.insert(id.to_owned(), change == "completed");
            let title = line.event.data()["task"]["title"].as_str().map(|it| name(it).to_owned());
            self.titles.insert(id.to_owned(), title.unwrap_or_default());
        }
    }
}
