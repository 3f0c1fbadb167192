//! The lines that the plugin and the daemon exchange. `docs/plugin.md` describes them.

use serde::Deserialize;
use serde::de::Error;
use serde_json::value::RawValue;

use super::asks::AskWire;
use super::{Action, ToolMetadata, leniently};
use crate::Id;
use crate::json::Object;
use crate::moment::{Carrier, Frame, Moment, Stage, Text, Tool};

#[derive(Debug)]
pub(crate) enum Message<'a> {
    /// The agent has loaded the plugin for this directory.
    Serve {
        directory: Text<'a>,
        answers_questions: bool,
    },
    Release {
        directory: Text<'a>,
    },
    Frame(Frame<'a>),
    /// How an order went, as the HTTP status and body that the agent's server would give.
    Result {
        id: Id,
        status: u16,
        body: &'a str,
    },
    /// From a newer plugin.
    Unknown,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    kind: Text<'a>,
    directory: Option<Text<'a>>,
    #[serde(default)]
    questions: bool,
    event: Option<&'a RawValue>,
    permission: Option<AskWire<'a>>,
    input: Option<HookInput<'a>>,
    output: Option<HookOutput<'a>>,
    id: Option<u64>,
    status: Option<u16>,
    body: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct HookInput<'a> {
    #[serde(borrow)]
    tool: Text<'a>,
    #[serde(rename = "sessionID")]
    session: Text<'a>,
    #[serde(rename = "callID")]
    call: Text<'a>,
    args: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct HookOutput<'a> {
    #[serde(borrow)]
    args: Option<&'a RawValue>,
    output: Option<&'a RawValue>,
    metadata: Option<&'a RawValue>,
}

pub(crate) fn decode(json: &str) -> serde_json::Result<Message<'_>> {
    let line: Line<'_> = serde_json::from_str(json)?;
    let missing = serde_json::Error::missing_field;
    let mut frame = match &*line.kind {
        "bus" => super::decode(line.event.ok_or_else(|| missing("event"))?.get())?.0,
        "permission.ask" => {
            let (session, ask) =
                line.permission.ok_or_else(|| missing("permission"))?.read(Carrier::Hook);
            Frame {
                name: line.kind,
                session: Some(session),
                directory: None,
                moment: Moment::Ask(ask),
            }
        }
        kind @ ("tool.before" | "tool.after") => {
            let input = line.input.ok_or_else(|| missing("input"))?;
            tool_hook(kind == "tool.before", input, line.output.unwrap_or_default())
        }
        kind @ ("serve" | "release") => {
            let directory = line.directory.ok_or_else(|| missing("directory"))?;
            return Ok(match kind {
                "serve" => Message::Serve { directory, answers_questions: line.questions },
                _ => Message::Release { directory },
            });
        }
        "result" => {
            return Ok(Message::Result {
                id: Id(line.id.ok_or_else(|| missing("id"))?),
                status: line.status.ok_or_else(|| missing("status"))?,
                body: line.body.map_or("", RawValue::get),
            });
        }
        _ => return Ok(Message::Unknown),
    };
    frame.directory = line.directory.or(frame.directory);
    Ok(Message::Frame(frame))
}

fn tool_hook<'a>(before: bool, input: HookInput<'a>, output: HookOutput<'a>) -> Frame<'a> {
    let exit = leniently::<ToolMetadata<'_>>(output.metadata).exit();
    let (name, stage) = match before {
        true => ("tool.execute.before", Stage::Intercepted),
        false => {
            ("tool.execute.after", Stage::Completed { output: output.output, exit, todos: None })
        }
    };
    let arguments = output.args.or(input.args);
    let tool = Tool { call: input.call, message: None, name: Some(input.tool), arguments, stage };
    Frame {
        name: name.into(),
        session: Some(input.session),
        directory: None,
        moment: Moment::Tool(Box::new(tool)),
    }
}

/// An order, which the plugin carries out and answers with a `result` of the same id.
pub(crate) fn order(id: Id, action: &Action, session: &str, directory: Option<&str>) -> String {
    let kind = |kind| Object::new().text("kind", kind);
    let order = match action {
        Action::Abort => kind("cancel"),
        Action::Decide { request, decision, reason, held } => {
            kind(if *held { "settle" } else { "permission" })
                .text("request", request)
                .text("decision", decision)
                .maybe_text("message", reason.as_ref())
        }
        Action::Answer { request, answers } => {
            kind("answer").text("request", request).value("answers", answers)
        }
    };
    order.count("id", id.0).text("session", session).maybe_text("directory", directory).finish()
        + "\n"
}

/// Tells a held hook to go on waiting, which it does not for a silent daemon, or else to give way
/// to the agent's own prompt.
pub(crate) fn hold(request: &str, is_held: bool) -> String {
    let kind = if is_held { "holding" } else { "unhold" };
    Object::new().text("kind", kind).text("request", request).finish() + "\n"
}
