//! Tool calls: one request and one terminal each, whether a hook, the bus or both report them.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use serde_json::value::RawValue;

use super::recent::{Recent, fingerprint};
use super::runs::Current;
use super::{Journalled, SessionWriter};
use crate::mapping::Draft;
use crate::mapping::tools::Label;
use crate::moment::{Fault, Stage, Tool};
use crate::{capture, limits};

/// How long a call waits for the end of the reply that introduces it.
const REPLY_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(crate) struct Calls {
    open: Vec<Call>,
    finished: Recent<Maker>,
}

/// The fingerprint of the message that made a call. An enum would be twice the size.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Maker(u64);

impl Maker {
    /// Only a hook has reported the call so far.
    const UNNAMED: Self = Self(0);
    /// The call ended before a restart.
    const FORGOTTEN: Self = Self(1);

    fn of(tool: &Tool<'_>) -> Self {
        tool.message.as_deref().map_or(Self::UNNAMED, |message| Self(fingerprint(message).max(2)))
    }
}

#[derive(Debug, Default)]
struct Call {
    label: Label,
    run: Option<Arc<str>>,
    /// When its arguments were whole.
    started_at: Option<u64>,
    /// The id of its `tool.requested`.
    requested: Option<String>,
    /// Until when that event waits behind a reply.
    postponed: Option<Duration>,
    expires: Option<Duration>,
    maker: Maker,
    /// JSON, kept in case the call asks for permission.
    arguments: Option<Box<str>>,
    /// It was open in a gap, so no word of it does not mean that it was cut off.
    is_unseen: bool,
    /// It waits on a request that outlives its run.
    lingers: bool,
}

impl Calls {
    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn is_open(&self, call: &str) -> bool {
        self.find(call).is_some()
    }

    /// Whether the call has been named, and its arguments are yet to come.
    pub(super) fn is_being_written(&self, call: &str) -> bool {
        self.find(call).is_some_and(|index| self.open[index].requested.is_none())
    }

    /// The id and tool of each call that has not ended.
    pub(crate) fn open(&self) -> impl Iterator<Item = (&str, &str)> {
        self.open.iter().map(|call| (call.label.id.as_str(), call.label.name.as_str()))
    }

    /// The tool's name, and the arguments if they are known.
    pub(super) fn describe(&self, call: &str) -> Option<(&str, Option<Value>)> {
        let Call { label, arguments, .. } = &self.open[self.find(call)?];
        Some((&label.name, arguments.as_deref().and_then(|json| serde_json::from_str(json).ok())))
    }

    /// Opens the call if it is new. Returns whether it has just been requested, or `None` for an
    /// echo of one that has ended.
    pub(super) fn request(
        &mut self,
        tool: &Tool<'_>,
        run: Current,
        follows_reply: bool,
        writer: &mut SessionWriter<'_>,
    ) -> Option<bool> {
        let index = self.find(&tool.call).or_else(|| self.admit(tool, run, writer))?;
        let has_arguments = !matches!(tool.stage, Stage::Named);
        if let Some(json) = &tool.arguments
            && has_arguments
            && self.open[index].arguments.is_none()
        {
            let kept = self.open.iter().flat_map(|call| &call.arguments).map(|json| json.len());
            if kept.sum::<usize>() + json.get().len() <= limits::ARGUMENT_BYTES {
                self.open[index].arguments = Some(json.get().into());
            }
        }
        let call = &mut self.open[index];
        if call.maker == Maker::UNNAMED {
            call.maker = Maker::of(tool);
        }
        let is_first = call.requested.is_none() && has_arguments;
        call.started_at = call.started_at.or(is_first.then(|| writer.unix_millis()));
        if is_first && follows_reply && call.arguments.is_some() {
            call.postponed.get_or_insert(writer.after(REPLY_WAIT));
        } else if is_first {
            call.emit_request(tool.arguments.as_deref(), writer);
        }
        Some(is_first)
    }

    /// Requests the calls whose wait behind a reply is over by `time`.
    pub(super) fn release(&mut self, time: Duration, writer: &mut SessionWriter<'_>) {
        for call in self.open.iter_mut().filter(|call| call.postponed.is_some_and(|at| at <= time))
        {
            let json = call.arguments.clone().unwrap_or_default();
            call.emit_request(serde_json::from_str(&json).ok(), writer);
        }
    }

    /// Returns whether `tool` ends its call. A recalled one ended at some earlier time.
    pub(super) fn end(
        &mut self,
        tool: &Tool<'_>,
        is_recalled: bool,
        writer: &mut SessionWriter<'_>,
    ) -> bool {
        let Some(index) = self.find(&tool.call).filter(|_| tool.stage.is_over()) else {
            return false;
        };
        let call = self.open.remove(index);
        let draft = match &tool.stage {
            Stage::Completed { output, exit, .. } => {
                writer.mapper.tool_completed(&call.label, output.as_deref(), *exit)
            }
            Stage::Failed(fault) => writer.mapper.tool_failed(&call.label, fault),
            _ => return false,
        };
        self.finished.insert(&call.label.id, call.maker);
        call.emit_end(draft, if is_recalled { tool.millis } else { call.age(writer) }, writer);
        true
    }

    /// Fails the calls whose grace has ended by `time`; at `Duration::MAX`, all of them.
    pub(super) fn interrupt(&mut self, time: Duration, writer: &mut SessionWriter<'_>) {
        self.release(time, writer);
        let is_over = |call: &mut Call| call.expires.unwrap_or(Duration::MAX) <= time;
        for call in self.open.extract_if(.., is_over).collect::<Vec<_>>() {
            let kind = if call.is_unseen { "unknown" } else { "interrupted" };
            let fault = Fault { kind: Some(kind.into()), ..Fault::default() };
            let draft = writer.mapper.tool_failed(&call.label, &fault);
            let draft = draft.with(|data| data.flag("inferred", call.is_unseen));
            // An ending that is only a guess gives way if the call shows itself again.
            if !call.is_unseen {
                self.finished.insert(&call.label.id, call.maker);
            }
            call.emit_end(draft, call.age(writer).filter(|_| !call.is_unseen), writer);
        }
    }

    pub(super) fn start_grace(&mut self, until: Duration) {
        for call in self.open.iter_mut().filter(|call| !call.lingers) {
            call.expires.get_or_insert(until);
        }
    }

    /// Lets exactly the calls that `is_awaited` names outlive their run.
    pub(super) fn keep_waiting(&mut self, is_awaited: impl Fn(&str) -> bool, grace_ends: Duration) {
        for call in &mut self.open {
            match (std::mem::replace(&mut call.lingers, is_awaited(&call.label.id)), call.lingers) {
                (_, true) => call.expires = None,
                (true, false) => call.expires = Some(grace_ends),
                _ => {}
            }
        }
    }

    pub(crate) fn mark_unseen(&mut self) {
        self.open.iter_mut().for_each(|call| call.is_unseen = true);
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.open.iter().flat_map(|call| [call.expires, call.postponed]).flatten().min()
    }

    pub(super) fn restore(&mut self, line: &Journalled<'_>) {
        let event = line.event;
        let data = if event.kind().starts_with("tool.") { event.data() } else { Value::Null };
        match (event.kind(), data["tool"]["call_id"].as_str()) {
            ("run.finished" | "run.failed" | "run.cancelled", _) => {
                self.start_grace(Duration::ZERO)
            }
            ("tool.requested", Some(id)) if self.open.len() < limits::CALLS_PER_SESSION => {
                let name = event.subject().unwrap_or_default().to_owned();
                let subagent = data["subagent"].as_str().map(str::to_owned);
                self.open.push(Call {
                    label: Label { id: id.to_owned(), name, subagent },
                    run: event.run().map(Arc::from),
                    started_at: Some(line.unix_millis),
                    requested: Some(event.id().to_owned()),
                    is_unseen: true,
                    ..Call::default()
                });
            }
            ("tool.completed" | "tool.failed", Some(id)) => {
                self.open.retain(|call| call.label.id != id);
                if data["inferred"] != true {
                    self.finished.insert(id, Maker::FORGOTTEN);
                }
            }
            _ => {}
        }
    }

    fn find(&self, call: &str) -> Option<usize> {
        self.open.iter().position(|open| open.label.id == call)
    }

    fn admit(
        &mut self,
        tool: &Tool<'_>,
        run: Current,
        writer: &mut SessionWriter<'_>,
    ) -> Option<usize> {
        // Forking a session broadcasts its history.
        let is_history = run.is_none() && tool.stage.is_over();
        if self.is_echo(tool) || is_history {
            return None;
        }
        if self.open.len() == limits::CALLS_PER_SESSION {
            writer.refuse("a tool call", limits::CALLS_PER_SESSION, "open calls in a session");
            return None;
        }
        let name = capture::name(tool.name.as_deref().unwrap_or_default()).to_owned();
        let (run, expires) = run.map_or((None, None), |(run, expires)| (Some(run), expires));
        let subagent = tool.subagent.as_deref().map(|id| capture::name(id).to_owned());
        let label = Label { id: tool.call.to_string(), name, subagent };
        self.open.push(Call { label, run, expires, ..Call::default() });
        Some(self.open.len() - 1)
    }

    /// Whether `tool` reports a call that has ended, and not a new one under the same id.
    fn is_echo(&mut self, tool: &Tool<'_>) -> bool {
        let Some(known) = self.finished.note_mut(&tool.call) else { return false };
        match (&tool.stage, *known, Maker::of(tool)) {
            (Stage::Intercepted, ..) | (Stage::Named, Maker::FORGOTTEN, _) => false,
            (.., Maker::UNNAMED) => true,
            (_, Maker::UNNAMED | Maker::FORGOTTEN, maker) => {
                *known = maker;
                true
            }
            (_, known, maker) => known == maker,
        }
    }
}

impl Call {
    fn age(&self, writer: &SessionWriter<'_>) -> Option<u64> {
        self.started_at.map(|at| writer.millis_since(at))
    }

    fn emit_request(&mut self, arguments: Option<&RawValue>, writer: &mut SessionWriter<'_>) {
        let draft = writer.mapper.tool_requested(&self.label, arguments);
        let id = writer.emit_in(&self.run, draft).as_str().to_owned();
        (self.requested, self.postponed) = (Some(id), None);
    }

    fn emit_end(&self, draft: Draft<'_>, millis: Option<u64>, writer: &mut SessionWriter<'_>) {
        if let Some(requested) = &self.requested {
            writer
                .emit_in(&self.run, draft.timed("duration_ms", millis).caused_by(Some(requested)));
        }
    }
}
