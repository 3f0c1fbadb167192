//! Reads `policy.toml`. Its errors go out as metadata, so they quote no pattern.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use tapline_core::Profile;
use tapline_core::policy::{Decision, Limit, Measure, UNANSWERED};
use toml_edit::{Document, Item, Key, TableLike, Value};

use crate::commands::CommandPattern;
use crate::hosts;
use crate::paths::PathPattern;
use crate::rule::{Patterns, Rule};
use crate::surroundings::Surroundings;

/// A larger file is refused.
pub const MAX_FILE_BYTES: usize = 1024 * 1024;
const MAX_NAME_BYTES: usize = 100;
const MAX_REASON_BYTES: usize = 4096;
const A_TIME: &str = r#"a time such as "90s", "30m" or "2h""#;
const RULE_KEYS: [&str; 9] =
    ["name", "decision", "reason", "commands", "paths", "hosts", "tools", "projects", "agents"];

/// A mistake in the file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {fault}")]
#[non_exhaustive]
pub struct Error {
    /// Where it is, from 1.
    pub line: usize,
    /// What is wrong.
    pub fault: String,
}

type Span = Option<Range<usize>>;
type Parsed<T> = Result<T, (Span, String)>;

#[derive(Debug)]
pub(crate) struct File {
    pub(crate) rules: Vec<Rule>,
    pub(crate) reject_after: Option<Duration>,
    pub(crate) limits: Vec<Limit>,
}

pub(crate) fn parse(bytes: &[u8], around: &Surroundings) -> Result<File, Error> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    document(bytes, around).map_err(|(span, fault)| {
        let before = bytes.iter().take(span.map_or(0, |span| span.start));
        Error { line: 1 + before.filter(|byte| **byte == b'\n').count(), fault }
    })
}

fn document(bytes: &[u8], around: &Surroundings) -> Parsed<File> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err((None, "the file is over 1 MiB".into()));
    }
    let text = str::from_utf8(bytes).map_err(|error| {
        (Some(error.valid_up_to()..bytes.len()), "save the file as UTF-8".into())
    })?;
    let document = Document::parse(text).map_err(|error| (error.span(), error.message().into()))?;
    check_keys(document.as_table(), &["rule", UNANSWERED, "limits"])?;

    let (mut rules, mut names) = (Vec::new(), BTreeSet::new());
    for (table, span) in document.get("rule").map(tables).transpose()?.unwrap_or_default() {
        let rule = rule(table, &span, around)?;
        if !names.insert(rule.name.clone()) {
            return Err((span, "an earlier rule has the same name".into()));
        }
        rules.push(rule);
    }
    let reject_after = document.get(UNANSWERED).map(reject_after).transpose()?.flatten();
    let limits = document.get("limits").map_or(Ok(Limit::USUAL.into()), limits)?;
    Ok(File { rules, reject_after, limits })
}

fn tables(item: &Item) -> Parsed<Vec<(&dyn TableLike, Span)>> {
    let tables = match item {
        Item::ArrayOfTables(all) => Some(all.iter().map(|it| (it as _, it.span())).collect()),
        Item::Value(Value::Array(all)) => {
            all.iter().map(|it| Some((it.as_inline_table()? as _, it.span()))).collect()
        }
        _ => None,
    };
    tables.ok_or((item.span(), "each rule starts with [[rule]], in double brackets".into()))
}

fn rule(table: &dyn TableLike, span: &Span, around: &Surroundings) -> Parsed<Rule> {
    check_keys(table, &RULE_KEYS)?;
    let fault = |fault: &str| (span.clone(), fault.to_owned());
    let name = text(table, "name", |name| {
        let is_fit = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
        match name {
            UNANSWERED => Err("the record keeps that one for reject_after".into()),
            _ if !is_fit => Err(format!("it must be one line of 1 to {MAX_NAME_BYTES} bytes")),
            _ => Ok(name.to_owned()),
        }
    })?;
    let decision = text(table, "decision", |word| {
        let mut all = [Decision::Allow, Decision::Ask, Decision::Deny].into_iter();
        all.find(|it| it.as_str() == word).ok_or(r#"it must be "allow", "ask" or "deny""#.into())
    })?;
    let decision = decision.ok_or_else(|| fault("this rule needs a decision"))?;
    let is_wary = decision != Decision::Allow;
    let rule = Rule {
        name: name.ok_or_else(|| fault("this rule needs a name"))?,
        decision,
        reason: text(table, "reason", |reason| match reason.len() > MAX_REASON_BYTES {
            true => Err(format!("it is over {MAX_REASON_BYTES} bytes")),
            false => Ok(reason.to_owned()),
        })?,
        // An exception from an allow is matched as a deny is, and one from a deny as an allow is.
        commands: patterns(table, "commands", |text, is_exception| {
            CommandPattern::parse(text, is_wary != is_exception)
        })?,
        paths: patterns(table, "paths", |text, is_exception| {
            PathPattern::parse(text, is_wary || is_exception, around)
        })?,
        hosts: list(table, "hosts", hosts::parse)?,
        tools: list(table, "tools", |tool| match tool.trim_end_matches('*').contains('*') {
            true => Err("only a last * is a wildcard".into()),
            false => Ok(tool.to_lowercase()),
        })?,
        projects: list(table, "projects", |text| {
            let pattern = Some(PathPattern::parse(text, is_wary, around)?);
            pattern
                .filter(|it| !it.is_in_project)
                .ok_or("a project is a path that starts with / or ~/".into())
        })?,
        agents: list(table, "agents", agent_named)?,
    };
    match ["commands", "paths", "hosts"].iter().filter(|key| table.contains_key(key)).count() {
        0 if !is_wary
            && !["tools", "projects", "agents"].iter().any(|key| table.contains_key(key)) =>
        {
            Err(fault("this rule would allow everything: say what it is for"))
        }
        2.. if !rule.hosts.is_empty() => {
            Err(fault("a rule with hosts takes no commands or paths: make it two rules"))
        }
        _ => Ok(rule),
    }
}

/// An agent's name in events, from that or its program's name.
pub fn agent_named(name: &str) -> Result<&'static str, String> {
    let all = Profile::ALL.iter().chain(Profile::HOOKED).map(|profile| profile.name);
    let known = || format!("the agents are {}", Vec::from_iter(all).join(", "));
    Profile::known_as(name).map(|profile| profile.name).ok_or_else(known)
}

fn reject_after(item: &Item) -> Parsed<Option<Duration>> {
    let table = item.as_table_like().ok_or((item.span(), "write it as [unanswered]".into()))?;
    check_keys(table, &["reject_after"])?;
    text(table, "reject_after", |text| duration(text).ok_or(format!("it must be {A_TIME}")))
}

fn limits(item: &Item) -> Parsed<Vec<Limit>> {
    let table = item.as_table_like().ok_or((item.span(), "write it as [limits]".into()))?;
    check_keys(table, &Measure::ALL.map(Measure::as_str))?;
    let each = |measure: Measure| match table.get(measure.as_str()) {
        None => Limit::USUAL.into_iter().find(|usual| usual.measure == measure).map(Ok),
        Some(item) if item.as_bool() == Some(false) => None,
        Some(item) => Some(limit(measure, item)),
    };
    Measure::ALL.into_iter().filter_map(each).collect()
}

/// An amount, or a table with the amount `at` which it `then` asks or cancels.
fn limit(measure: Measure, item: &Item) -> Parsed<Limit> {
    let (mut at, mut cancels) = (Some(item), None);
    if let Some(table) = item.as_table_like() {
        check_keys(table, &["at", "then"])?;
        at = table.get("at");
        cancels = text(table, "then", |word| match word {
            "ask" | "cancel" => Ok(word == "cancel"),
            _ => Err(r#"it must be "ask" or "cancel""#.into()),
        })?;
    }
    let count = at.and_then(Item::as_integer).map(|count| count as f64);
    let (amount, expected) = match measure {
        Measure::RunTime | Measure::Silence => {
            (at.and_then(Item::as_str).and_then(duration).map(|it| it.as_millis() as f64), A_TIME)
        }
        Measure::Cost => (count.or(at.and_then(Item::as_float)), "a number of dollars above 0"),
        _ => (count, "a whole number above 0"),
    };
    let amount = amount.filter(|amount| *amount > 0.0 && amount.is_finite());
    let fault = || (item.span(), format!("{}: it must be {expected}, or false", measure.as_str()));
    Ok(Limit::new(measure, amount.ok_or_else(fault)?, cancels.unwrap_or(false)))
}

fn duration(text: &str) -> Option<Duration> {
    let days = jiff::SpanRelativeTo::days_are_24_hours();
    let span = text.parse::<jiff::Span>().and_then(|span| span.to_duration(days));
    Duration::try_from(span.ok()?).ok().filter(|wait| !wait.is_zero())
}

fn check_keys(table: &dyn TableLike, known: &[&str]) -> Parsed<()> {
    let Some((key, _)) = table.iter().find(|(key, _)| !known.contains(key)) else { return Ok(()) };
    let shown = &key[..key.floor_char_boundary(MAX_NAME_BYTES)];
    let fault = match known.iter().find(|name| strsim::damerau_levenshtein(name, shown) <= 2) {
        Some(near) => format!("{shown:?} is not a key here: did you mean {near}?"),
        None => format!("{shown:?} is not a key here: those are {}", known.join(", ")),
    };
    Err((table.key(key).and_then(Key::span), fault))
}

fn text<T>(
    table: &dyn TableLike,
    key: &str,
    read: impl Fn(&str) -> Result<T, String>,
) -> Parsed<Option<T>> {
    table.get(key).map(|item| string(key, item.as_str(), item.span(), &read)).transpose()
}

/// A lone string is a list of one. An empty list is refused, lest it read as no condition.
fn list<T>(
    table: &dyn TableLike,
    key: &str,
    read: impl Fn(&str) -> Result<T, String>,
) -> Parsed<Vec<T>> {
    let read = |text: &str| {
        if text.trim().is_empty() { Err("an entry is empty".into()) } else { read(text) }
    };
    match table.get(key).and_then(Item::as_array) {
        Some(all) if all.is_empty() => Err((all.span(), format!("{key}: the list is empty"))),
        Some(all) => all.iter().map(|it| string(key, it.as_str(), it.span(), &read)).collect(),
        None => text(table, key, read).map(Vec::from_iter),
    }
}

/// A list in which an entry that starts with `!` is an exception from the others.
fn patterns<T>(
    table: &dyn TableLike,
    key: &str,
    read: impl Fn(&str, bool) -> Result<T, String>,
) -> Parsed<Patterns<T>> {
    let mut patterns = Patterns { any: Vec::new(), except: Vec::new() };
    let entries = list(table, key, |text| match text.strip_prefix('!') {
        Some(rest) if rest.trim().is_empty() => Err("an entry is empty".into()),
        Some(rest) => Ok((read(rest, true)?, true)),
        None => Ok((read(text, false)?, false)),
    });
    for (entry, is_exception) in entries? {
        if is_exception { &mut patterns.except } else { &mut patterns.any }.push(entry);
    }
    if patterns.any.is_empty() && !patterns.except.is_empty() {
        let fault = format!("{key}: it has only exceptions: add what they are exceptions from");
        return Err((table.get(key).and_then(Item::span), fault));
    }
    Ok(patterns)
}

fn string<T>(
    key: &str,
    text: Option<&str>,
    span: Span,
    read: &impl Fn(&str) -> Result<T, String>,
) -> Parsed<T> {
    let read = text.map_or(Err("it must be text in quotes".into()), read);
    read.map_err(|fault| (span, format!("{key}: {fault}")))
}
