//! A session as a person reads it: what was said, run, edited and decided, without the protocol.

use std::io::{self, Write};
use std::time::Duration;

use anstream::stdout;
use anstyle::{AnsiColor, Style};
use hashlink::LruCache;
use serde::Deserialize;
use serde_json::Value;
use tapline_client::text::duration;
use tapline_client::{Changes, Ending, Resolution, Usage, describe};
use tapline_core::aep::{Event, OpenWork, Transition};

use super::calls;
use super::describe::{local_time, message};
use super::output::{
    CAUTION, FAINT, STRONG, diff_style, escaped, in_margin, keeping_tabs, shortened,
};

/// Of a longer output or edit, this many lines are shown from each end.
const FOLDED_LINES: usize = 8;
const HEADING_CHARACTERS: usize = 400;
/// Past this, the earliest call or subagent is forgotten, and its end names only the tool.
const REMEMBERED: usize = 256;
const RED: Style = AnsiColor::Red.on_default();
const PLAIN: Style = Style::new();

pub(super) struct Conversation {
    out: anstream::Stdout,
    is_full: bool,
    day: String,
    /// What each open request is about. A run's mark is empty.
    open: OpenWork<String>,
    /// The headings of calls, and the names of subagents, by id.
    names: LruCache<String, String>,
    /// The call whose heading stands above, with no other's or any words since.
    last_call: Option<String>,
}

impl Conversation {
    pub(super) fn new(is_full: bool) -> Self {
        let (day, open, last_call) = Default::default();
        Self { out: stdout(), is_full, day, open, names: LruCache::new(REMEMBERED), last_call }
    }

    pub(super) fn show(&mut self, event: &Event) -> io::Result<()> {
        let data = event.data();
        let settled = self.open.apply(event, || subject(event, &data));
        let id = event.subject().unwrap_or_default();
        match event.kind() {
            "message.user.submitted" => self.message(event, "You", &data),
            "message.agent.replied" => self.message(event, event.agent(), &data),
            "tool.requested" => self.call(event, &data),
            "tool.completed" | "tool.failed" | "tool.denied" => self.result(event, &data),
            "attention.answered" if data["answer"]["text"].is_string() => {
                self.message(event, data["by"].as_str().unwrap_or("You"), &data["answer"])
            }
            "attention.resolved" | "attention.timeout" => {
                let what = settled.into_iter().find(|what| !what.is_empty()).unwrap_or_default();
                let line = format!("Asked: {what} → {}", Resolution::of(event));
                self.line(event, AnsiColor::Cyan.on_default(), &line)
            }
            "delegation.subagent.started" => {
                self.names
                    .insert(id.into(), data["agent_type"].as_str().unwrap_or("subagent").into());
                Ok(())
            }
            "session.compacted" => self.line(event, FAINT, "The conversation was compacted"),
            "session.ended" => self.line(event, FAINT, "The session ended"),
            "progress.status" if id == "retry" => self.line(event, CAUTION, &describe(event)),
            "x.tapline.limit.reached"
            | "x.tapline.guard.refused"
            | "x.tapline.feed.lost"
            | "x.tapline.feed.restored" => self.line(event, CAUTION, &describe(event)),
            "x.tapline.session.changes" if let Ok(changes) = Changes::deserialize(&data) => {
                self.line(event, FAINT, &format!("Changed so far: {changes}"))
            }
            _ => Ending::of(event).map_or(Ok(()), |ending| self.ending(event, ending, &data)),
        }
    }

    /// Says what the log leaves open.
    pub(super) fn finish(mut self) -> io::Result<()> {
        for marks in self.open.requests() {
            let what = marks.iter().flatten().find(|what| !what.is_empty());
            let what = escaped(what.map_or("", String::as_str));
            writeln!(self.out, "{CAUTION}Not answered so far: {what}{CAUTION:#}")?;
        }
        Ok(())
    }

    fn message(&mut self, event: &Event, who: &str, data: &Value) -> io::Result<()> {
        self.last_call = None;
        self.line(event, STRONG, who)?;
        message(data).try_for_each(|line| self.indented(&line))
    }

    fn call(&mut self, event: &Event, data: &Value) -> io::Result<()> {
        let arguments = data.get("args").unwrap_or(&data["args_redacted"]);
        let (mut heading, lines) = calls::read(event.subject().unwrap_or("tool"), arguments);
        if let Some(subagent) = data["subagent"].as_str() {
            heading = format!("[{}] {heading}", self.name_of(subagent).unwrap_or("subagent"));
        }
        let id = data["tool"]["call_id"].as_str().unwrap_or_default();
        self.names.insert(id.to_owned(), heading.clone());
        self.last_call = Some(id.to_owned());
        self.line(event, PLAIN, &heading)?;
        self.block(&lines, diff_style)
    }

    fn result(&mut self, event: &Event, data: &Value) -> io::Result<()> {
        let id = data["tool"]["call_id"].as_str().unwrap_or_default();
        let heading = self.name_of(id).or(event.subject()).unwrap_or_default().to_owned();
        let result = data.get("result").unwrap_or(&data["result_redacted"]);
        let output = if calls::is_command(&heading) || self.is_full {
            calls::output(result)
        } else {
            Vec::new()
        };
        let trouble = match event.kind() {
            "tool.completed" => data["status"].as_str().map(str::to_owned),
            _ if data["inferred"] == true => Some("outcome unknown".to_owned()),
            _ => {
                let error = &data["error"];
                let cause = error["message"].as_str().or(error["type"].as_str());
                Some(format!("failed: {}", cause.unwrap_or("no cause was given")))
            }
        };
        if (trouble.is_some() || !output.is_empty()) && self.last_call.take().as_deref() != Some(id)
        {
            self.line(event, FAINT, &heading)?;
        }
        self.block(&output, |_| PLAIN)?;
        self.block(&calls::output(&trouble.into()), |_| RED)
    }

    fn ending(&mut self, event: &Event, ending: Ending, data: &Value) -> io::Result<()> {
        let (style, mut words) = match ending {
            Ending::Finished => (AnsiColor::Green.on_default(), "Finished".to_owned()),
            Ending::Failed => (RED, format!("Failed: {}", Ending::cause(data).unwrap_or_default())),
            Ending::Cancelled => {
                let by = data["requested_by"].as_str().or(data["by"].as_str());
                (CAUTION, format!("Stopped by {}", by.unwrap_or("someone")))
            }
            Ending::Unknown => {
                (CAUTION, "Outcome unknown: tapline lost sight of the agent".to_owned())
            }
        };
        let usage = Usage::of(data);
        let took = data["duration_ms"].as_u64().map(Duration::from_millis).map(duration);
        let facts = [took, usage.tokens_in_words().map(|it| it + " tokens"), usage.cost_in_words()];
        words.extend(facts.into_iter().flatten().map(|fact| format!(" · {fact}")));
        self.line(event, style, &words)
    }

    fn line(&mut self, event: &Event, style: Style, text: &str) -> io::Result<()> {
        let day = local_time(event, "%Y-%m-%d");
        if day != self.day {
            writeln!(self.out, "{FAINT}{day}{FAINT:#}")?;
            self.day = day;
        }
        let (time, mut shown) = (local_time(event, "%H:%M:%S"), escaped(text));
        if !self.is_full {
            shown = shortened(&shown, HEADING_CHARACTERS);
        }
        writeln!(self.out, "{FAINT}{time}{FAINT:#}  {style}{shown}{style:#}")
    }

    fn block(&mut self, lines: &[String], style: fn(&str) -> Style) -> io::Result<()> {
        let hidden =
            FOLDED_LINES..if self.is_full { 0 } else { lines.len().saturating_sub(FOLDED_LINES) };
        for (index, line) in lines.iter().enumerate() {
            if hidden.len() < 2 || !hidden.contains(&index) {
                self.indented(&in_margin(style(line), &keeping_tabs(line, escaped)))?;
            } else if index == hidden.start {
                self.indented(&format!("{FAINT}[{} more lines: --full]{FAINT:#}", hidden.len()))?;
            }
        }
        Ok(())
    }

    fn indented(&mut self, line: &str) -> io::Result<()> {
        writeln!(self.out, "          {line}")
    }

    fn name_of(&self, id: &str) -> Option<&str> {
        self.names.peek(id).map(String::as_str)
    }
}

/// What a request or its detail is about, in a few words. It is empty if the event does not say.
fn subject(event: &Event, data: &Value) -> String {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let subject = match event.transition() {
        Some(Transition::Detailed(_)) => text(&data["command"]).or_else(|| {
            let what = [&data["files"][0]["path"], &data["paths"][0], &data["url"]];
            Some(format!("{} {}", data["tool"].as_str()?, what.into_iter().find_map(text)?))
        }),
        Some(Transition::Asked(_)) => {
            let asked = data["fields"][0]["label"].as_str().or(data["prompt"].as_str());
            asked.and_then(|asked| asked.lines().next()).map(str::to_owned)
        }
        _ => None,
    };
    shortened(&subject.unwrap_or_default(), 200)
}
