//! The agent's own tasks, and their list.

use std::collections::BTreeMap;

use super::{Draft, Mapper};
use crate::aep::Severity;
use crate::capture::{self, digest_bytes};
use crate::json::Object;
use crate::moment::Todo;

/// Every task's id and status, in the agent's order.
pub(crate) type List = Vec<(String, &'static str)>;

pub(crate) fn known_status(status: &str) -> &'static str {
    let known = ["in_progress", "completed", "cancelled"];
    known.into_iter().find(|known| *known == status).unwrap_or("pending")
}

impl Mapper {
    /// A todo without an id gets a digest of its text, salted so that it matches in no other session.
    pub(crate) fn identify(&self, todos: &[Todo<'_>], salt: &str) -> List {
        let mut repeats = BTreeMap::<String, usize>::new();
        let mut id_of = |todo: &Todo<'_>| {
            if let Some(id) = &todo.id {
                return capture::name(id).to_owned();
            }
            // A digest of the raw text would confirm a guess at a secret in it.
            let title = self.redactor.conceal(&todo.content).to_string();
            let repeat = repeats.entry(title.clone()).and_modify(|count| *count += 1).or_default();
            let digest = digest_bytes(format!("{salt}\0{repeat}\0{title}").as_bytes());
            format!("task_{}", &digest[..16])
        };
        todos.iter().map(|todo| (id_of(todo), known_status(&todo.status))).collect()
    }

    /// AEP's own events cannot say that a task was begun, dropped or moved.
    pub(crate) fn todo_list(&self, list: &List) -> Draft<'static> {
        let todos =
            list.iter().map(|(id, status)| Object::new().text("id", id).text("status", status));
        let data = Object::new().list("todos", todos);
        Draft::new("x.tapline.todos.updated", Severity::Info, data, &self.gate())
    }

    pub(crate) fn task<'a>(&self, id: &'a str, title: &str, is_completed: bool) -> Draft<'a> {
        let gate = self.gate();
        let task = gate.text(Some(title)).map(|it| Object::new().text("id", id).text("title", &it));
        let data = Object::new().maybe_object("task", task);
        let kind = if is_completed { "progress.task.completed" } else { "progress.task.planned" };
        Draft::new(kind, Severity::Info, data, &gate).about(id)
    }
}
