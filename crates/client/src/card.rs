//! A request in lines for a person: all that is being approved, and what an answer would do.

use serde_json::Value;

use crate::Request;
use crate::text::{escaped, keeping_tabs, prose};

/// What a line of a request is. Those from `Quoted` on are the agent's own text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum LineKind {
    /// A statement about the request.
    Fact,
    /// Something that a person must not miss.
    Warning,
    /// A command, a prompt, or an unchanged line of a diff.
    Quoted,
    /// A line that would be added.
    Added,
    /// A line that would be removed.
    Removed,
    /// The start of a diff's hunk.
    Hunk,
}

struct Card {
    lines: Vec<(LineKind, String)>,
    fold: usize,
}

impl Request {
    /// What it asks, escaped for a terminal. A file, a plan or arguments past `fold` lines are cut,
    /// visibly; a command never is.
    pub fn lines(&self, fold: usize) -> Vec<(LineKind, String)> {
        let (mut card, detail) = (Card { lines: Vec::new(), fold }, &self.detail);
        if !card.content(detail) {
            let escape = if self.fields.is_empty() { escaped } else { prose };
            // The prompt repeats these for consumers that have no detail.
            let is_new = |line: &&str| {
                let mut known = [("Project: ", "project"), ("Task: ", "task")].into_iter();
                !known.any(|(lead, key)| {
                    line.strip_prefix(lead).is_some_and(|rest| detail[key] == rest)
                })
            };
            for line in self.prompt().split('\n').filter(is_new) {
                card.add(LineKind::Quoted, escape(line));
            }
        }
        card.fact("in", &detail["folder"], escaped);
        card.fact("the agent says:", &detail["description"], prose);
        card.fact("always:", &detail["always"], escaped);

        let others = match self.others {
            1 => "the session's other request".to_owned(),
            count => format!("the session's {count} other requests"),
        };
        let settles = list(&detail["settles"]).filter(|_| self.others > 0 && self.is_answerable());
        for option in settles.filter_map(Value::as_str).map(escaped) {
            let condition = if option == "always" { ", where it matches" } else { "" };
            card.add(LineKind::Fact, format!("{option} also settles {others}{condition}"));
        }
        if let Some(warning) = self.warning() {
            card.add(LineKind::Warning, format!("warning: {warning}"));
        }
        if self.is_unreachable {
            let words = "unreachable: the way to its agent is down, so it may have ended, \
                         and cannot be answered from here for now";
            card.add(LineKind::Warning, words.to_owned());
        } else if !self.is_answerable() {
            card.add(LineKind::Fact, "This can be answered only in the agent itself.".to_owned());
            let label = match detail["remedy"] == "tapline away on" {
                true => "To answer the next one here, run",
                false => "To answer such requests here, start tapline with",
            };
            card.fact(label, &detail["remedy"], escaped);
        }
        card.lines
    }
}

impl Card {
    /// Whether the detail had anything to show in the prompt's place.
    fn content(&mut self, detail: &Value) -> bool {
        let tool = escaped(detail["tool"].as_str().or(detail["action"].as_str()).unwrap_or("it"));
        let wish = match (detail["access"].as_str(), detail["kind"].as_str()) {
            (Some(access), _) => format!("{} outside the project", escaped(access)),
            (_, Some("command")) => "run".to_owned(),
            (_, Some("edit")) => "change files".to_owned(),
            (_, Some(verb @ ("read" | "fetch"))) => verb.to_owned(),
            (_, Some("subagent")) => "start a subagent".to_owned(),
            (_, Some("plan")) => "follow this plan".to_owned(),
            _ => "be called".to_owned(),
        };
        self.add(LineKind::Fact, format!("{tool} wants to {wish}:"));

        let is_file = |path: &Value| list(&detail["files"]).any(|file| file["path"] == *path);
        let paths = list(&detail["paths"]).filter(|path| !is_file(path));
        let lines = detail["command"].as_str().into_iter().flat_map(|text| text.split('\n'));
        for line in lines.chain(paths.chain([&detail["url"]]).filter_map(Value::as_str)) {
            self.add(LineKind::Quoted, escaped(line));
        }
        list(&detail["files"]).for_each(|file| self.file(file));
        let arguments = match &detail["arguments"] {
            Value::Null | Value::String(_) => detail["arguments"].clone(),
            json => format!("{json:#}").into(),
        };
        self.block(&arguments, |line| (LineKind::Quoted, escaped(line)));
        self.fact("subagent:", &detail["subagent"]["type"], escaped);
        for text in [&detail["subagent"]["prompt"], &detail["plan"]] {
            self.block(text, |line| (LineKind::Quoted, prose(line)));
        }
        let has_content = self.lines.len() > 1;
        if !has_content {
            self.lines.clear();
        }
        has_content
    }

    fn file(&mut self, file: &Value) {
        let [change, path] = ["change", "path"].map(|name| file[name].as_str().unwrap_or_default());
        let to = file["to"].as_str().map(|to| format!(" to {to}")).unwrap_or_default();
        self.add(LineKind::Fact, escaped(&format!("{change} {path}{to}")));
        let code = |line: &str| keeping_tabs(line, escaped);
        self.block(&file["diff"], |line| match line.as_bytes().first() {
            Some(b'+') => (LineKind::Added, code(line)),
            Some(b'-') => (LineKind::Removed, code(line)),
            Some(b'@') => (LineKind::Hunk, code(line)),
            _ => (LineKind::Quoted, code(line)),
        });
        if !file["diff"].is_string() {
            self.block(&file["content"], |line| (LineKind::Added, format!("+{}", code(line))));
        }
    }

    fn block(&mut self, text: &Value, show: impl Fn(&str) -> (LineKind, String)) {
        let mut lines = text.as_str().unwrap_or_default().split_terminator('\n');
        self.lines.extend(lines.by_ref().take(self.fold).map(show));
        if let hidden @ 1.. = lines.count() {
            self.add(LineKind::Warning, format!("[{hidden} more lines: `tapline pending --full`]"));
        }
    }

    fn fact(&mut self, label: &str, value: &Value, escape: fn(&str) -> String) {
        if let Some(text) = value.as_str() {
            self.add(LineKind::Fact, format!("{label} {}", escape(text)));
        }
    }

    fn add(&mut self, role: LineKind, text: String) {
        self.lines.push((role, text));
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
