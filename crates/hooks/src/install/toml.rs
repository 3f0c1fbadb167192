//! tapline's entries in an agent's TOML settings. The parser says where things are, and the text
//! is spliced there, so that every other byte stays.

use std::ops::Range;

use toml_edit::{Array, Document, Item, Table, TableLike};

use super::entry::{Hook, Wanted};
use super::splice::{line_ending, replace_all, strip_line_end};
use crate::agent::Layout;
use crate::error::{Mistake, start};

/// Entries that are there are updated where they stand, and others go last: Codex trusts a hook by
/// its position.
pub(super) fn install(
    original: Option<&str>,
    wanted: &Wanted,
    layout: Layout,
) -> Result<String, Mistake> {
    let mut text = original.unwrap_or_default().to_owned();
    remove_entries(&mut text, wanted, |entries, index| {
        let event = entries[index].event;
        entries[..index].iter().any(|earlier| earlier.event == event)
            || wanted.hooks.iter().all(|hook| hook.event != event)
    })?;
    for hook in &wanted.hooks {
        let document = Document::parse(text.as_str())?;
        let list = inline_list(&document, layout, hook)?;
        text = match our_entries(&document, wanted).iter().find(|own| own.event == hook.event) {
            Some(entry) => entry.own.updated(&text, hook),
            None => add_entry(&text, list, layout, hook),
        };
    }
    Document::parse(&text)?;
    // A new file does not start with a blank line.
    Ok(if original.is_some() { text } else { text.trim_start().to_owned() })
}

/// The text without tapline's entries, or `None` if the file was there only to hold them.
pub(super) fn uninstall(original: &str, wanted: &Wanted) -> Result<Option<String>, Mistake> {
    let mut text = original.to_owned();
    remove_entries(&mut text, wanted, |_, _| true)?;
    // In a file that was there before, even an empty one, a blank line comes first.
    Ok(Some(text).filter(|text| !text.is_empty() || !original.starts_with('[')))
}

/// Removes each of our entries whose index is `unwanted`, the last first.
fn remove_entries(
    text: &mut String,
    wanted: &Wanted,
    unwanted: impl Fn(&[Entry<'_>], usize) -> bool,
) -> Result<(), Mistake> {
    loop {
        let document = Document::parse(text.clone())?;
        let mut entries = our_entries(&document, wanted);
        entries.sort_by_key(|entry| entry.own.span.start);
        let Some(index) = (0..entries.len()).rfind(|index| unwanted(&entries, *index)) else {
            return Ok(());
        };
        let Entry { own, group, .. } = entries.swap_remove(index);
        match group {
            Some(mut group) if is_adjacent(text, &group, &own) => {
                group.span.end = group.span.end.max(own.span.end);
                group.remove(text);
            }
            Some(group) => {
                own.remove(text);
                group.remove(text);
            }
            None => own.remove(text),
        }
    }
}

/// Whether `entry` lies inside `group`, or after it with only space between.
fn is_adjacent(text: &str, group: &Member<'_>, entry: &Member<'_>) -> bool {
    text.get(group.span.end..entry.span.start).is_none_or(|between| between.trim().is_empty())
}

/// The list for `hook`, if it is written in brackets and so cannot be added to below. Also refuses
/// a file in which something of another type is in the way.
fn inline_list<'a>(
    root: &'a Table,
    layout: Layout,
    hook: &Hook,
) -> Result<Option<&'a Array>, Mistake> {
    let Some(hooks) = root.get("hooks") else { return Ok(None) };
    let place = start(root.key("hooks").and_then(|key| key.span()));
    let (name, list) = match (layout, hooks) {
        (Layout::TomlList, _) => ("hooks", Some(hooks)),
        (_, Item::Table(events)) => (hook.event, events.get(hook.event)),
        _ => return Err(Mistake::at(place, "`hooks` must be a table with a [hooks] header")),
    };
    match list {
        None | Some(Item::ArrayOfTables(_)) => Ok(None),
        Some(list) if list.is_array() => Ok(list.as_array()),
        Some(other) => {
            let place = other.span().map_or(place, |span| span.start);
            Err(Mistake::at(place, format!("`{name}` must be a list of tables")))
        }
    }
}

fn add_entry(text: &str, list: Option<&Array>, layout: Layout, hook: &Hook) -> String {
    let is_grouped = matches!(layout, Layout::TomlGroups);
    let event = hook.event;
    let mut fields = match is_grouped {
        true => vec!["type = \"command\"".to_owned()],
        false => vec![format!("name = \"tapline-{event}\""), format!("type = \"{event}\"")],
    };
    fields.push(format!("command = {}", hook.quoted_command()));
    fields.push(format!("timeout = {}", hook.timeout));

    if let Some(list) = list {
        let own = format!("{{ {} }}", fields.join(", "));
        let member = if is_grouped { format!("{{ hooks = [{own}] }}") } else { own };
        let (place, added) = match list.iter().last().and_then(|last| last.span()) {
            Some(last) => (last.end, format!(", {member}")),
            None => (start(list.span()) + 1, format!("{member}, ")),
        };
        return replace_all(text, vec![(place..place, added)]);
    }
    let headers = match is_grouped {
        true => vec![format!("[[hooks.{event}]]"), format!("[[hooks.{event}.hooks]]")],
        false => vec!["[[hooks]]".to_owned()],
    };
    let ending = line_ending(text);
    format!("{text}{ending}{}{ending}", [headers, fields].concat().join(ending))
}

struct Entry<'a> {
    event: &'a str,
    own: Member<'a>,
    /// Its group, if it is alone there.
    group: Option<Member<'a>>,
}

fn our_entries<'a>(root: &'a Table, wanted: &Wanted) -> Vec<Entry<'a>> {
    let Some(hooks) = root.get("hooks") else { return Vec::new() };
    let listed = members(hooks).into_iter();
    let mut entries: Vec<_> =
        listed.map(|own| Entry { event: own.text("type"), own, group: None }).collect();
    for (event, groups) in hooks.as_table_like().into_iter().flat_map(TableLike::iter) {
        for group in members(groups) {
            let grouped = group.table.get("hooks").map(members).unwrap_or_default();
            let group = (grouped.len() == 1).then_some(group);
            entries.extend(grouped.into_iter().map(|own| Entry {
                event,
                own,
                group: group.clone(),
            }));
        }
    }
    entries.retain(|entry| wanted.owns(entry.own.text("command")));
    entries
}

/// One table of a list, written under a header or in braces.
#[derive(Clone)]
struct Member<'a> {
    table: &'a dyn TableLike,
    /// From its header or brace to its last value or brace.
    span: Range<usize>,
    is_inline: bool,
}

fn members(list: &Item) -> Vec<Member<'_>> {
    let headed = list.as_array_of_tables().into_iter().flatten().filter_map(|table| {
        let header = table.span()?;
        let values = table.get_values().into_iter().filter_map(|(_, value)| value.span());
        let end = values.map(|value| value.end).fold(header.end, usize::max);
        Some(Member { table, span: header.start..end, is_inline: false })
    });
    let inline = list.as_array().into_iter().flatten().filter_map(|value| {
        Some(Member { table: value.as_inline_table()?, span: value.span()?, is_inline: true })
    });
    headed.chain(inline).collect()
}

impl<'a> Member<'a> {
    fn text(&self, key: &str) -> &'a str {
        self.table.get(key).and_then(Item::as_str).unwrap_or_default()
    }

    /// `text` with this entry's command and timeout as they should be.
    fn updated(&self, text: &str, hook: &Hook) -> String {
        let (command, timeout) = (&hook.command, hook.timeout);
        let written = self.table.get("command").and_then(Item::span).unwrap_or_default();
        let mut edits = Vec::new();
        if self.text("command") != command {
            edits.push((written.clone(), hook.quoted_command()));
        }
        edits.push(match self.table.get("timeout").and_then(Item::span) {
            Some(span) => (span, timeout.to_string()),
            None => {
                let separator = if self.is_inline { ", " } else { line_ending(text) };
                (written.end..written.end, format!("{separator}timeout = {timeout}"))
            }
        });
        replace_all(text, edits)
    }

    fn remove(&self, text: &mut String) {
        let (mut head, mut tail) = (&text[..self.span.start], &text[self.span.end..]);
        if self.is_inline {
            if let Some(rest) = head.strip_suffix(", ") {
                head = rest;
            } else if let Some(rest) = tail.trim_start().strip_prefix(',') {
                tail = rest.strip_prefix(' ').unwrap_or(rest);
            }
        } else {
            head = head.trim_end_matches([' ', '\t']);
            tail = tail.split_once('\n').map_or("", |(_, rest)| rest);
            // The line end that was put before it goes too, unless the next line needs it.
            let is_blank_line = |head: &&str| head.is_empty() || head.ends_with('\n');
            let is_spare = |head: &&str| tail.is_empty() || is_blank_line(head);
            head = strip_line_end(head).filter(is_spare).unwrap_or(head);
        }
        *text = format!("{head}{tail}");
    }
}
