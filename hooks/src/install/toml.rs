//! tapline's entries in an agent's TOML settings. The parser says where things are, and the text
//! is spliced there, so that every other byte stays.

use std::ops::Range;

use toml_edit::{Document, Item, Table, TableLike};

use super::entry;
use super::splice::{line_ending, strip_line_end};
use crate::agent::{Agent, Layout, NativeHook};
use crate::config::start;
use crate::error::Mistake;

pub(super) fn install(original: Option<&str>, agent: &Agent) -> Result<String, Mistake> {
    let mut text = None;
    if let Some(original) = original {
        if is_current(Document::parse(original)?.as_table(), agent)? {
            return Ok(original.to_owned());
        }
        text = uninstall(original)?;
    }
    for hook in agent.hooks {
        text = Some(add_entry(text.as_deref(), agent, hook)?);
    }
    let text = text.unwrap_or_default();
    Document::parse(&text)?;
    Ok(text)
}

/// The text without tapline's entries, or `None` if the file was there only to hold them.
pub(super) fn uninstall(original: &str) -> Result<Option<String>, Mistake> {
    let mut text = original.to_owned();
    loop {
        let document = Document::parse(text.clone())?;
        let Some(entry) =
            our_entries(&document).into_iter().max_by_key(|entry| entry.own.span.start)
        else {
            // In a file that was there before, even an empty one, a blank line comes first.
            return Ok(Some(text).filter(|text| !text.is_empty() || !original.starts_with('[')));
        };
        let Entry { own, group, .. } = entry;
        match group {
            Some(mut group) if is_adjacent(&text, &group, &own) => {
                group.span.end = group.span.end.max(own.span.end);
                group.remove(&mut text);
            }
            Some(group) => {
                own.remove(&mut text);
                group.remove(&mut text);
            }
            None => own.remove(&mut text),
        }
    }
}

/// Whether `entry` lies inside `group`, or after it with only space between.
fn is_adjacent(text: &str, group: &Member<'_>, entry: &Member<'_>) -> bool {
    text.get(group.span.end..entry.span.start).is_none_or(|between| between.trim().is_empty())
}

/// Also refuses a file in which something of another type is in the way.
fn is_current(root: &Table, agent: &Agent) -> Result<bool, Mistake> {
    let entries = our_entries(root);
    let mut is_current = entries.len() == agent.hooks.len();
    for hook in agent.hooks {
        inline_list_start(root, agent, hook)?;
        is_current &= entries.iter().any(|Entry { event, own, .. }| {
            let timeout = own.table.get("timeout").and_then(Item::as_integer);
            *event == hook.name
                && own.text("command") == entry::command(agent, hook)
                && timeout.map(i128::from) == entry::timeout(agent, hook).try_into().ok()
        });
    }
    Ok(is_current)
}

/// Where the list for `hook` opens, if it is written in brackets and so cannot be added to below.
fn inline_list_start(
    root: &Table,
    agent: &Agent,
    hook: &NativeHook,
) -> Result<Option<usize>, Mistake> {
    let Some(hooks) = root.get("hooks") else { return Ok(None) };
    let place = start(root.key("hooks").and_then(|key| key.span()));
    let (name, list) = match (agent.layout, hooks) {
        (Layout::TomlList, _) => ("hooks", Some(hooks)),
        (_, Item::Table(events)) => (hook.name, events.get(hook.name)),
        _ => return Err(Mistake::at(place, "`hooks` must be a table with a [hooks] header")),
    };
    match list {
        None | Some(Item::ArrayOfTables(_)) => Ok(None),
        Some(list) if list.is_array() => Ok(Some(start(list.span()))),
        Some(other) => {
            let place = other.span().map_or(place, |span| span.start);
            Err(Mistake::at(place, format!("`{name}` must be a list of tables")))
        }
    }
}

fn add_entry(text: Option<&str>, agent: &Agent, hook: &NativeHook) -> Result<String, Mistake> {
    let is_grouped = matches!(agent.layout, Layout::TomlGroups);
    let (event, existing) = (hook.name, text.unwrap_or_default());
    let mut fields = match is_grouped {
        true => vec!["type = \"command\"".to_owned()],
        false => vec![format!("name = \"tapline-{event}\""), format!("type = \"{event}\"")],
    };
    fields.push(format!("command = \"{}\"", entry::command(agent, hook)));
    fields.push(format!("timeout = {}", entry::timeout(agent, hook)));

    if let Some(bracket) = inline_list_start(Document::parse(existing)?.as_table(), agent, hook)? {
        let (head, tail) = existing.split_at(bracket + 1);
        let own = format!("{{ {} }}", fields.join(", "));
        let member = if is_grouped { format!("{{ hooks = [{own}] }}") } else { own };
        return Ok(format!("{head}{member}, {tail}"));
    }
    let headers = match is_grouped {
        true => vec![format!("[[hooks.{event}]]"), format!("[[hooks.{event}.hooks]]")],
        false => vec!["[[hooks]]".to_owned()],
    };
    let ending = line_ending(existing);
    let separator = if text.is_some() { ending } else { "" };
    Ok(format!("{existing}{separator}{}{ending}", [headers, fields].concat().join(ending)))
}

struct Entry<'a> {
    event: &'a str,
    own: Member<'a>,
    /// Its group, if it is alone there.
    group: Option<Member<'a>>,
}

fn our_entries(root: &Table) -> Vec<Entry<'_>> {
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
    entries.retain(|entry| entry::is_ours(entry.own.text("command")));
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

    fn remove(&self, text: &mut String) {
        let (mut head, mut tail) = (&text[..self.span.start], &text[self.span.end..]);
        if self.is_inline {
            if let Some(rest) = tail.trim_start().strip_prefix(',') {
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
