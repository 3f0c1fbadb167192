//! The agent's own list of tasks.

use super::{Journalled, Scribe};
use crate::limits::TODOS_PER_SESSION;
use crate::mapping::todos::{List, Tasks, diff};
use crate::moment::Todo;

#[derive(Debug, Default)]
pub(super) struct Todos {
    tasks: Tasks,
    list: List,
}

impl Todos {
    pub(super) fn update(&mut self, todos: &[Todo<'_>], session: &str, scribe: &mut Scribe<'_>) {
        if todos.len() > TODOS_PER_SESSION {
            return scribe.refuse("a todo list", TODOS_PER_SESSION, "items");
        }
        let (tasks, list, changes) = diff(&self.tasks, todos, session);
        for change in &changes {
            scribe.emit(scribe.mapper.task(change));
        }
        if list != self.list || tasks != self.tasks {
            scribe.emit(scribe.mapper.todo_list(&list));
        }
        *self = Self { tasks, list };
    }

    pub(super) fn restore(&mut self, line: &Journalled<'_>) {
        if let Some(change) = line.event.kind().strip_prefix("progress.task.") {
            if self.tasks.len() == TODOS_PER_SESSION {
                self.tasks.pop_first();
            }
            self.tasks
                .insert(line.event.subject().unwrap_or_default().to_owned(), change == "completed");
        }
    }
}
