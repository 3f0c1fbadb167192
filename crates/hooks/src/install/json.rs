//! tapline's entries in an agent's JSON settings.
//!
//! Uninstalling removes every container that it leaves empty. Where that would not give the old
//! file back, the entry says what the installer found, under [`FOUND_KEY`], so that any checkout
//! can be restored.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;

use super::entry::{Hook, Wanted};
use super::jsonc::{Document, enclose, members, property};
use super::splice::{line_ending, replace_all};
use crate::agent::JsonLayout;
use crate::error::Mistake;

const FOUND_KEY: &str = "tapline_found";
const BLANK_FILE: &str = "blank-file";
const EMPTY_ROOT: &str = "empty-root";
const EMPTY_HOOKS: &str = "empty-hooks";
const EMPTY_LIST: &str = "empty-list";
const NO_VERSION: &str = "no-version";

const BRACES: [char; 2] = ['{', '}'];
const BRACKETS: [char; 2] = ['[', ']'];

/// Puts what is wanted into a file of one layout, and takes it out.
pub(super) struct Editor<'a> {
    pub(super) wanted: &'a Wanted,
    pub(super) layout: JsonLayout,
}

impl Editor<'_> {
    pub(super) fn install(&self, original: Option<&str>) -> Result<String, Mistake> {
        let mut cleared = None;
        if let Some(original) = original {
            if let Some(text) = self.updated(original) {
                return self.add_missing(text, Vec::new());
            }
            cleared = self.uninstall(original)?;
        }

        let mut found = Vec::new();
        let is_new = cleared.is_none();
        let mut text = cleared.unwrap_or_else(|| "{}\n".to_owned());
        if Document::parse(&text)?.is_none() {
            found.push(BLANK_FILE);
            text = format!("{{}}{}{text}", line_ending(&text));
        }
        let file = reparse(&text)?;
        if !is_new && self.is_bare(&file) {
            found.push(EMPTY_ROOT);
        }
        if self.lacks_version(&file) {
            found.extend((!is_new).then_some(NO_VERSION));
            text = file.add(&file.root, "\"version\": 1");
        }
        self.add_missing(text, found)
    }

    /// The text without tapline's entries, or `None` if the file was there only to hold them.
    pub(super) fn uninstall(&self, original: &str) -> Result<Option<String>, Mistake> {
        let file = Document::parse(original)?;
        let entries = file.as_ref().map(|file| self.ours(file)).unwrap_or_default();
        if entries.is_empty() {
            return Ok(Some(original.to_owned()));
        }
        let was_found = |word| entries.iter().any(|entry| entry.found(word));

        let mut text = original.to_owned();
        for _ in &entries {
            let file = reparse(&text)?;
            let Some(entry) = self.ours(&file).pop() else { break };
            let containers = [
                (entry.group, false),
                (Some(entry.list), entry.found(EMPTY_LIST)),
                (events(&file, self.layout), was_found(EMPTY_HOOKS)),
            ];
            let innermost_that_stays = containers.into_iter().find_map(|(container, was_there)| {
                container
                    .filter(|it| was_there || members(it).len() > 1 || file.has_comments_in(it))
            });
            text = file.remove(innermost_that_stays.unwrap_or(&file.root), entry.value);
        }

        let file = reparse(&text)?;
        if self.is_bare(&file) && !file.has_comments() && !was_found(EMPTY_ROOT) {
            return Ok(None);
        }
        if let Some(version) = property(&file.root, "version").filter(|_| was_found(NO_VERSION)) {
            text = file.remove(&file.root, version);
        }
        let blank = text.strip_prefix(&format!("{{}}{}", line_ending(&text)));
        Ok(Some(blank.filter(|_| was_found(BLANK_FILE)).unwrap_or(&text).to_owned()))
    }

    /// The text with our entries brought up to date where they stand, so that the user's keep their
    /// order. `None` if there are none, or if they are not as an install left them.
    fn updated(&self, text: &str) -> Option<String> {
        let JsonLayout { command_key, timeout_key, .. } = self.layout;
        let file = Document::parse(text).ok()??;
        let mut unseen: Vec<_> = self.wanted.hooks.iter().collect();
        let mut edits = Vec::new();
        for own in self.ours(&file) {
            let hook = unseen.swap_remove(unseen.iter().position(|hook| own.is(hook))?);
            let span = |key| property(own.value, key).map(|value| value.start()..value.end());
            if own.command != hook.command {
                edits.push((span(command_key)?, hook.quoted_command()));
            }
            edits.push((span(timeout_key)?, hook.timeout.to_string()));
        }
        (!edits.is_empty() && !self.lacks_version(&file)).then(|| replace_all(text, edits))
    }

    fn add_missing(&self, mut text: String, mut found: Vec<&str>) -> Result<String, Mistake> {
        let file = reparse(&text)?;
        let (ours, events) = (self.ours(&file), events(&file, self.layout));
        let is_missing = |hook: &&Hook| !ours.iter().any(|own| own.is(hook));
        let mut missing: Vec<_> = self.wanted.hooks.iter().filter(is_missing).collect();
        // Entries come out last first, and one can change the indent of a list later on its line. So
        // they must go in first first, for each removal to see the text that its addition saw.
        missing.sort_by_key(|hook| {
            events.and_then(|events| property(events, hook.event)).map_or(usize::MAX, Ranged::start)
        });
        for hook in missing {
            text = self.add(&reparse(&text)?, hook, std::mem::take(&mut found))?;
        }
        Ok(text)
    }

    fn add(
        &self,
        file: &Document<'_>,
        hook: &Hook,
        mut found: Vec<&str>,
    ) -> Result<String, Mistake> {
        let events = events(file, self.layout);
        let list = events.and_then(|events| property(events, hook.event));
        if let Some(other) = events.filter(|events| events.as_object().is_none()) {
            return Err(Mistake::at(other.start(), "\"hooks\" must be an object"));
        }
        if let Some(other) = list.filter(|list| list.as_array().is_none()) {
            return Err(Mistake::at(other.start(), format!("{:?} must be a list", hook.event)));
        }
        if self.layout.wrapped && events.is_some_and(|events| members(events).is_empty()) {
            found.push(EMPTY_HOOKS);
        }
        if list.is_some_and(|list| members(list).is_empty()) {
            found.push(EMPTY_LIST);
        }

        let mut fields = vec![
            "\"type\": \"command\"".to_owned(),
            format!("\"{}\": {}", self.layout.command_key, hook.quoted_command()),
            format!("\"{}\": {}", self.layout.timeout_key, hook.timeout),
        ];
        if hook.is_waiter() {
            fields.push("\"asyncRewake\": true".to_owned());
        }
        if hook.event == crate::watch::WRITING {
            fields.push("\"async\": true".to_owned());
        }
        if !found.is_empty() {
            fields.push(format!("\"{FOUND_KEY}\": \"{}\"", found.join(" ")));
        }
        let mut member = enclose(BRACES, &fields);
        if self.layout.grouped {
            member = enclose(BRACES, &[format!("\"hooks\": {}", enclose(BRACKETS, &[member]))]);
        }
        if list.is_none() {
            member = format!("\"{}\": {}", hook.event, enclose(BRACKETS, &[member]));
        }
        if events.is_none() {
            member = format!("\"hooks\": {}", enclose(BRACES, &[member]));
        }
        Ok(file.add(list.or(events).unwrap_or(&file.root), &member))
    }

    /// In the order of the file.
    fn ours<'a>(&self, file: &'a Document<'a>) -> Vec<Entry<'a>> {
        let mut entries = Vec::new();
        for (event, list) in events(file, self.layout).into_iter().flat_map(properties) {
            for member in elements(list) {
                let group = properties(member).find(|it| it.0 == "hooks").map(|it| it.1);
                let grouped = group.into_iter().flat_map(elements).map(|value| (value, group));
                for (value, group) in [(member, None)].into_iter().chain(grouped) {
                    let command = text_of(value, self.layout.command_key);
                    entries.push(Entry { event, command, value, list, group });
                }
            }
        }
        entries.retain(|entry| self.wanted.owns(entry.command));
        entries
    }

    /// Whether the top object says nothing.
    fn is_bare(&self, file: &Document<'_>) -> bool {
        properties(&file.root).all(|(name, _)| self.layout.versioned && name == "version")
    }

    fn lacks_version(&self, file: &Document<'_>) -> bool {
        self.layout.versioned && property(&file.root, "version").is_none()
    }
}

fn reparse(text: &str) -> Result<Document<'_>, Mistake> {
    Document::parse(text)?.ok_or_else(|| Mistake::at(0, "expected an object"))
}

/// One of tapline's hooks in a file.
struct Entry<'a> {
    event: &'a str,
    command: &'a str,
    value: &'a Value<'a>,
    /// The event's list.
    list: &'a Value<'a>,
    /// If it lies in a member of that: the member's own list of hooks.
    group: Option<&'a Value<'a>>,
}

impl Entry<'_> {
    fn is(&self, hook: &Hook) -> bool {
        hook.is(self.event, self.command)
    }

    fn found(&self, word: &str) -> bool {
        text_of(self.value, FOUND_KEY).split(' ').any(|found| found == word)
    }
}

fn events<'a>(file: &'a Document<'a>, layout: JsonLayout) -> Option<&'a Value<'a>> {
    if layout.wrapped { property(&file.root, "hooks") } else { Some(&file.root) }
}

fn properties<'a>(object: &'a Value<'a>) -> impl Iterator<Item = (&'a str, &'a Value<'a>)> {
    let all = object.as_object().into_iter().flat_map(|object| &object.properties);
    all.map(|property| (property.name.as_str(), &property.value))
}

fn elements<'a>(list: &'a Value<'a>) -> impl Iterator<Item = &'a Value<'a>> {
    list.as_array().into_iter().flat_map(|list| &list.elements)
}

fn text_of<'a>(object: &'a Value<'a>, key: &str) -> &'a str {
    object.as_object().and_then(|object| object.get_string(key)).map_or("", |text| &text.value)
}
