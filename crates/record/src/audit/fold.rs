//! Gathers what one log says of each request and command into its row.
//!
//! A hub's copy of a log can have gaps, so whichever event first tells of a case opens it.

use std::collections::VecDeque;

use serde::Deserialize;
use serde_json::Value;
use tapline_core::aep::Event;
use tapline_core::command::{CommandKind, SEND_INPUT, START};

use super::wording::{self, NOT_RUN, UNKNOWN};
use super::{Row, sender};
use crate::place::Place;
use crate::values::{self, owned, time, time_open};

/// Past either, the oldest case that is over becomes a row, and hears of nothing later.
const CASES: usize = 1024;
const CASE_BYTES: usize = 8 << 20;
/// Past this, so does an open one. A machine's own log never has that much open.
const OPEN_BYTES: usize = 96 << 20;
const OPEN_CALLS: usize = 1024;
const NAME_BYTES: usize = 1024;
/// On an ack or an end, the source of the command, without which its id is not unique.
const SENDER: &str = "taplinesender";

pub(super) struct Fold {
    place: Place,
    cases: VecDeque<Draft>,
    bytes: usize,
    /// The id and tool of each call that has not ended.
    calls: VecDeque<(String, String)>,
    /// The last answer that can have settled other requests too.
    last_answer: Row,
}

#[derive(Default)]
struct Draft {
    row: Row,
    /// A command's source. A request has none.
    sender: Option<String>,
    /// The request's or the command's. A guard's refusal has none.
    id: Option<String>,
    call: Option<String>,
    always: Option<String>,
    fields: Value,
    has_detail: bool,
    has_run: bool,
    is_over: bool,
    bytes: usize,
}

impl Fold {
    pub(super) fn new(place: Place) -> Self {
        let (cases, calls) = Default::default();
        Self { place, cases, bytes: 0, calls, last_answer: Row::default() }
    }

    pub(super) fn apply(&mut self, event: &Event) {
        self.place.learn(event);
        let subject = event.subject().unwrap_or_default();
        match event.kind() {
            _ if event.is_command() => self.command(event),
            "x.tapline.attention.detail" => self.case(None, subject, event).detail(&event.data()),
            "attention.requested" => self.case(None, event.id(), event).ask(event),
            "attention.answered" => self.answer(event),
            "attention.resolved" | "attention.timeout" => self.resolve(event),
            "control.accepted" | "control.rejected" | "x.tapline.command.ended" => self.ack(event),
            "tool.requested" | "tool.completed" | "tool.failed" | "tool.denied" => self.call(event),
            "x.tapline.guard.refused" => self.refuse(event),
            kind if CommandKind::ALL.iter().any(|it| it.proof == kind) => self.prove(event),
            _ => {}
        }
    }

    /// A row for which there is no more room.
    pub(super) fn overflow(&mut self) -> Option<Row> {
        let over = || self.cases.iter().position(|case| case.is_over);
        let index =
            match (self.cases.len() > CASES || self.bytes > OPEN_BYTES, self.bytes > CASE_BYTES) {
                (true, _) => over().unwrap_or(0),
                // The latest may still hear of its call.
                (_, true) => over().filter(|index| index + 1 < self.cases.len())?,
                _ => return None,
            };
        Some(self.remove(index)?.finish(&self.place))
    }

    pub(super) fn finish(self) -> impl Iterator<Item = Row> {
        self.cases.into_iter().map(move |case| case.finish(&self.place))
    }

    fn command(&mut self, command: &Event) {
        let (data, is_hubs_copy) = (command.data(), self.place.device.is_some());
        let asked = self.find(None, command.subject().unwrap_or_default());
        let asked = asked.map(|index| &self.cases[index]);
        let (tool, what) = asked.map(|it| (it.row.tool.clone(), it.row.what.clone())).unzip();
        let answer = wording::answer(&data["answer"], asked.map_or(&Value::Null, |it| &it.fields));

        let row = &mut self.case(Some(command.source()), command.id(), command).row;
        sender::name(row, command, is_hubs_copy);
        let (kind, what) = match command.kind() {
            "control.attention.respond" => {
                row.choose(owned(&data["answer"]["option"]));
                row.request = command.subject().map(str::to_owned);
                (row.tool, row.answer) = (tool.flatten(), answer);
                ("answer", what.flatten())
            }
            "control.cancel" => {
                row.answer = owned(&data["reason"]);
                ("cancel", command.run().map(str::to_owned))
            }
            kind @ ("x.tapline.control.send_input" | "x.tapline.control.start") => {
                row.project = owned(&data["project"]).or(row.project.take());
                row.incomplete = data["text"].is_null().then(|| "capture".to_owned());
                (if kind == SEND_INPUT.name { "prompt" } else { "start" }, owned(&data["text"]))
            }
            "x.tapline.control.schedule_input" => {
                let time = data["at"].as_str().map(|at| format!("at {at}"));
                row.answer = time.or(Some("withdrawn".to_owned()));
                ("schedule", owned(&data["text"]))
            }
            "x.tapline.control.set_away" => {
                ("away", data["away"].as_bool().map(|is| if is { "on" } else { "off" }.to_owned()))
            }
            other => ("command", Some(other.to_owned())),
        };
        (row.kind, row.what) = (kind.to_owned(), what);
    }

    fn ack(&mut self, event: &Event) {
        let Some(id) = event.cause() else { return };
        // Other emitters do not name the sender.
        let known = || self.cases[self.find_command(id, None)?].sender.clone();
        let source = event.text(SENDER).map(str::to_owned).or_else(known).unwrap_or_default();
        let case = self.case(Some(&source), id, event);
        case.row.route.get_or_insert_with(|| sender::route_by_ack(&source).to_owned());
        // A command has its sender's time, which may be any.
        if event.kind().starts_with("control.") {
            case.row.time = time(event);
        }
        let code = event.subject().map(str::to_owned).or_else(|| owned(&event.data()["reason"]));
        case.end(match event.kind() {
            "control.accepted" => return,
            "control.rejected" => code.map_or("refused".to_owned(), |it| format!("refused: {it}")),
            _ => match event.data()["code"].as_str() {
                Some(cause) => format!("failed: {cause}"),
                None => code.unwrap_or(UNKNOWN.to_owned()),
            },
        });
    }

    /// A command's outcome, which may come after it has ended as unknown.
    fn prove(&mut self, event: &Event) {
        let data = event.data();
        let by = data["requested_by"].as_str().or(data["by"].as_str());
        let Some(index) = event.cause().and_then(|id| self.find_command(id, by)) else { return };
        let case = &mut self.cases[index];
        let row = &mut case.row;
        if row.by.is_none() {
            (row.by, row.claimed_by) = (by.map(str::to_owned), owned(&data["claimed_by"]));
        }
        if event.kind() == START.proof {
            row.session = owned(&data["session"]).unwrap_or_default();
            row.project = owned(&data["project"]).or(row.project.take());
        }
        case.end(match (data["inferred"] == true, data["queued"] == true) {
            (true, _) => UNKNOWN.to_owned(),
            (_, true) => "queued".to_owned(),
            _ => "done".to_owned(),
        });
    }

    /// The command that settled a request has no row but the request's.
    fn answer(&mut self, event: &Event) {
        let data = event.data();
        let command = event.cause().and_then(|id| self.find_command(id, data["by"].as_str()));
        let command = command.and_then(|index| self.remove(index));
        let Draft { row, fields, .. } = self.case(None, event.subject().unwrap_or_default(), event);
        command.iter().for_each(|command| row.credit(&command.row));
        row.by = row.by.take().or(owned(&data["by"]));
        row.claimed_by = row.claimed_by.take().or(owned(&data["claimed_by"]));
        row.command = event.cause().map(str::to_owned);
        row.choose(owned(&data["answer"]["option"]));
        row.answer = wording::answer(&data["answer"], fields);
        row.decided_at = Some(time(event));
    }

    fn resolve(&mut self, event: &Event) {
        let data = event.data();
        let index = self.charge(None, event.subject().unwrap_or_default(), event);
        let Draft { row, call, is_over, .. } = &mut self.cases[index];
        let stated = data["decision"].as_str();
        let decision = match (event.kind(), stated, data["resolution"].as_str()) {
            ("attention.timeout", ..) => Some("timeout"),
            _ if data["inferred"] == true => Some(UNKNOWN),
            (_, Some("answered") | None, _) if row.decision.is_some() => None,
            (_, Some(option), _) => Some(values::decision(option)),
            (_, None, Some("dismissed")) => Some("dismissed"),
            (_, None, Some(_)) => Some("answered"),
            (_, None, None) => Some(UNKNOWN),
        };
        row.decision = decision.map(str::to_owned).or(row.decision.take());
        let option = stated.filter(|word| !["allowed", "answered", "declined"].contains(word));
        row.option = row.option.take().or(option.map(str::to_owned));
        row.waited_ms = time_open(&data);
        (row.decided_at, *is_over) = (Some(time(event)), true);

        let is_first_release = stated.is_none() && data["resolution"] == "answered";
        match data["via"].as_str() {
            _ if data["resolution"] == "auto" => {
                sender::name_rule(row, owned(&data["rule"]), owned(&data["digest"]));
            }
            Some("cascade") => {
                if self.last_answer.decision == row.decision {
                    row.credit(&self.last_answer);
                }
                row.route = Some("cascade".to_owned());
            }
            Some("agent") => row.route = Some("terminal".to_owned()),
            None if is_first_release && row.command.is_none() => {
                row.route = Some("terminal".into())
            }
            _ => row.by = row.by.take().or(owned(&data["by"])),
        }
        if data["via"] != "cascade" && matches!(row.decision.as_deref(), Some("always" | "deny")) {
            self.last_answer = row.clone();
        }
        // Where a request names no call, only a tool's one open call is surely its own.
        let mut calls = self.calls.iter().filter(|(_, tool)| Some(tool) == row.tool.as_ref());
        if let (None, Some((id, _)), None) = (&call, calls.next(), calls.next()) {
            *call = Some(id.clone());
        }
    }

    fn call(&mut self, event: &Event) {
        #[derive(Deserialize)]
        struct Call {
            tool: Tool,
        }
        #[derive(Deserialize)]
        struct Tool {
            call_id: String,
        }
        // Most calls have no request, and their arguments and results are the bulk of a log.
        let Some(Call { tool: Tool { call_id } }) = event.data_as() else { return };
        let id = call_id.as_str();
        self.calls.retain(|(open, _)| open != id);
        if event.kind() == "tool.requested" {
            let names = [id, event.subject().unwrap_or_default()];
            let [id, tool] = names.map(|it| it[..it.floor_char_boundary(NAME_BYTES)].to_owned());
            self.calls.push_back((id, tool));
            self.calls.drain(..self.calls.len().saturating_sub(OPEN_CALLS));
            return;
        }
        let is_its = |case: &&mut Draft| case.call.as_deref() == Some(id);
        for case in self.cases.iter_mut().filter(is_its).filter(|it| it.row.outcome.is_empty()) {
            case.row.outcome = wording::call_end(event, &event.data());
            case.has_run = event.kind() == "tool.completed";
        }
    }

    fn refuse(&mut self, event: &Event) {
        let data = event.data();
        let outcome = match data["event"].as_str() {
            Some("stop") => "told to go on",
            Some("user_prompt_submit") => "prompt blocked",
            _ => NOT_RUN,
        };
        let failure = if data["failed"] == true { ": the guard failed" } else { "" };
        let blank = self.blank_row(event);
        let mut row = Row {
            kind: "guard".to_owned(),
            project: owned(&data["project"]).or(blank.project),
            agent: owned(&data["agent"]),
            session: owned(&data["session"]).unwrap_or(blank.session),
            tool: owned(&data["tool"]),
            what: wording::subject(&data),
            decision: Some("deny".to_owned()),
            answer: owned(&data["reason"]),
            by: owned(&data["guard"]),
            verified: true,
            route: Some("guard".to_owned()),
            outcome: format!("{outcome}{failure}"),
            incomplete: wording::omissions(&data),
            ..blank
        };
        if let Some(digest) = owned(&data["digest"]) {
            row.kind = "permission".to_owned();
            sender::name_rule(&mut row, owned(&data["guard"]), Some(digest));
        }
        let bytes = event.json().len();
        self.bytes += bytes;
        self.cases.push_back(Draft { row, is_over: true, bytes, ..Draft::default() });
    }

    /// The request, or the command of this `sender`, of which `event` tells.
    fn case(&mut self, sender: Option<&str>, id: &str, event: &Event) -> &mut Draft {
        let index = self.charge(sender, id, event);
        &mut self.cases[index]
    }

    /// Counts the event's size against its case, which is opened if it is new. Gives its index.
    fn charge(&mut self, sender: Option<&str>, id: &str, event: &Event) -> usize {
        let index = self.find(sender, id).unwrap_or_else(|| {
            let (mut row, id) = (self.blank_row(event), Some(id.to_owned()));
            match sender {
                None => (row.kind, row.request) = ("request".to_owned(), id.clone()),
                Some(_) => (row.kind, row.command) = ("command".to_owned(), id.clone()),
            }
            let sender = sender.map(str::to_owned);
            self.cases.push_back(Draft { row, sender, id, ..Draft::default() });
            self.cases.len() - 1
        });
        self.cases[index].bytes += event.json().len();
        self.bytes += event.json().len();
        index
    }

    fn find(&self, sender: Option<&str>, id: &str) -> Option<usize> {
        let is_it =
            |case: &Draft| case.id.as_deref() == Some(id) && case.sender.as_deref() == sender;
        self.cases.iter().rposition(is_it)
    }

    /// An outcome names its command's id and sender's name, but not its source.
    fn find_command(&self, id: &str, by: Option<&str>) -> Option<usize> {
        self.cases.iter().rposition(|Draft { row, sender, .. }| {
            sender.is_some()
                && row.command.as_deref() == Some(id)
                && !row.outcome.starts_with("refused")
                && row.by.as_deref().zip(by).is_none_or(|(its, named)| its == named)
        })
    }

    fn blank_row(&self, event: &Event) -> Row {
        let session = event.session().unwrap_or_default().to_owned();
        Row { time: time(event), project: self.place.project.clone(), session, ..Row::default() }
    }

    fn remove(&mut self, index: usize) -> Option<Draft> {
        self.cases.remove(index).inspect(|case| self.bytes -= case.bytes)
    }
}

impl Draft {
    fn detail(&mut self, detail: &Value) {
        let row = &mut self.row;
        row.tool = owned(&detail["tool"]).or(row.tool.take());
        row.what = wording::subject(detail).or(row.what.take());
        row.incomplete = wording::omissions(detail);
        (self.call, self.has_detail) = (owned(&detail["call_id"]), true);
        self.always = owned(&detail["always"]);
    }

    fn ask(&mut self, request: &Event) {
        let (row, mut data) = (&mut self.row, request.data());
        let is_form = data["kind"] == "form";
        row.kind =
            if is_form { "question" } else { data["kind"].as_str().unwrap_or("request") }.into();
        (row.time, row.shown) = (time(request), wording::shown(&data));
        row.what = row.what.take().or_else(|| wording::subject_in_prompt(&data));
        if !is_form && row.tool.is_none() {
            row.tool = request.subject().map(str::to_owned);
        }
        if !self.has_detail {
            let grant = data["prompt"].as_str().and_then(|prompt| wording::split_grant(prompt).1);
            self.always = grant.map(str::to_owned);
        }
        self.fields = data.get_mut("fields").map(Value::take).unwrap_or_default();
    }

    fn end(&mut self, outcome: String) {
        (self.row.outcome, self.is_over) = (outcome, true);
    }

    fn finish(self, place: &Place) -> Row {
        let Self { mut row, sender, always, has_run, .. } = self;
        let is_request = sender.is_none() && row.request.is_some();
        // An agent reports a refused call as one that failed.
        match row.decision.as_deref().filter(|_| is_request) {
            Some("deny" | "declined") if !has_run => row.outcome = NOT_RUN.to_owned(),
            Some("always") => row.granted = always,
            None if is_request && row.outcome.is_empty() => row.outcome = "open".to_owned(),
            _ => {}
        }
        if row.outcome.is_empty() {
            row.outcome = UNKNOWN.to_owned();
        }
        Row {
            host: place.host.clone().or(place.device.clone()),
            project: row.project.or(place.project.clone()),
            agent: row.agent.or(place.agent.clone()),
            ..row
        }
    }
}
