//! The lines that the plugin and the daemon exchange.
//!
//! The plugin connects to `run/AGENT.sock` in the state folder. Each side writes lines of JSON, and
//! ignores a `kind` that it does not know. On connecting, the plugin reports what is open and what has
//! ended meanwhile, and replays nothing else. OpenCode 2 loads plugins late, so the start of its first
//! session can be missing.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::Error;
use serde_json::value::RawValue;

use super::asks::AskWire;
use super::routes::with_prompt;
use super::{Action, Address, Generation, Read, ToolMetadata, leniently};
use crate::Id;
use crate::json::Object;
use crate::moment::{ALLOW_DENY, AskKind, Frame, Moment, Stage, Text, Tool, Wants};

#[derive(Debug)]
pub(crate) enum Message<'a> {
    /// The agent has loaded the plugin for this directory.
    Serve {
        directory: Text<'a>,
        routes: Routes,
    },
    /// Where a session stands, as a plugin says of each that it knows when it connects.
    State {
        session: Text<'a>,
        is_busy: bool,
        asks: Vec<Text<'a>>,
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

/// What a plugin can do in one directory, beyond replying to permissions and cancelling.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Routes {
    pub(crate) questions: bool,
    pub(crate) pictures: bool,
    /// Whose routes it takes for all else. The first plugins had none.
    pub(crate) generation: Option<Generation>,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    kind: Text<'a>,
    directory: Option<Text<'a>>,
    #[serde(default)]
    questions: bool,
    #[serde(default)]
    pictures: bool,
    generation: Option<u8>,
    session: Option<Text<'a>>,
    #[serde(default)]
    busy: bool,
    #[serde(default)]
    asks: Vec<Text<'a>>,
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
        "bus" => super::decode(line.event.ok_or_else(|| missing("event"))?.get())?,
        "permission.ask" => {
            let (session, mut ask) = line.permission.ok_or_else(|| missing("permission"))?.read();
            if let Wants::Permission(asked) = &mut ask.wants {
                (asked.is_held, asked.options, asked.settles) = (true, ALLOW_DENY, &[]);
            }
            hook_frame("permission.ask", session, Moment::Ask(ask))
        }
        kind @ ("tool.before" | "tool.after") => {
            let input = line.input.ok_or_else(|| missing("input"))?;
            tool_hook(kind == "tool.before", input, line.output.unwrap_or_default())
        }
        kind @ ("serve" | "release") => {
            let directory = line.directory.ok_or_else(|| missing("directory"))?;
            let generation = line
                .generation
                .map(|number| if number == 2 { Generation::Two } else { Generation::One });
            let pictures = line.pictures || generation == Some(Generation::One);
            let routes = Routes { questions: line.questions, pictures, generation };
            return Ok(match kind {
                "serve" => Message::Serve { directory, routes },
                _ => Message::Release { directory },
            });
        }
        "state" => {
            let session = line.session.ok_or_else(|| missing("session"))?;
            return Ok(Message::State { session, is_busy: line.busy, asks: line.asks });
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
        false => (
            "tool.execute.after",
            Stage::Completed { output: output.output.map(Cow::Borrowed), exit, todos: None },
        ),
    };
    let tool = Tool::new(input.call, Some(input.tool), output.args.or(input.args), stage);
    hook_frame(name, input.session, Moment::Tool(Box::new(tool)))
}

fn hook_frame<'a>(name: &'a str, session: Text<'a>, moment: Moment<'a>) -> Frame<'a> {
    Frame { name: name.into(), session: Some(session), directory: None, moment }
}

impl Routes {
    /// Whether the plugin can carry this write.
    pub(crate) fn carry(self, action: &Action) -> bool {
        self.generation.is_some() || named_order(action).is_some()
    }
}

/// An order, which the plugin carries out and answers with a `result` of the same id.
pub(crate) fn order(id: Id, action: &Action, to: Address<'_>, routes: Routes) -> String {
    let order = match (named_order(action), action, routes.generation) {
        (Some(order), ..) => order,
        (_, Action::Prompt { prompt, .. }, Some(Generation::Two)) => {
            with_prompt(kind("prompt"), prompt)
        }
        _ => {
            let (_, path, body) = Generation::One.route(action, to.session);
            kind("post").text("path", &path).text("body", &body)
        }
    };
    addressed(order, id, to)
}

/// A read, which is answered like an order.
pub(crate) fn read(id: Id, read: Read, of: Address<'_>, generation: Generation) -> String {
    let order = match (generation, read) {
        (Generation::Two, Read::Session) => kind("session"),
        (Generation::Two, Read::Messages) => kind("messages"),
        _ => kind("get").text("path", &generation.path(read, of.session)),
    };
    addressed(order, id, of)
}

/// Asks the plugin to say again what is open, as it does when it connects.
pub(crate) fn announce() -> String {
    kind("announce").finish() + "\n"
}

/// The orders that every plugin knows.
fn named_order(action: &Action) -> Option<Object> {
    Some(match action {
        Action::Abort => kind("cancel"),
        Action::Decide { request, decision, reason, held, by_person: false } => {
            kind(if *held { "settle" } else { "permission" })
                .text("request", request)
                .text("decision", decision)
                .maybe_text("message", reason.as_ref())
        }
        Action::Answer { request, kind: AskKind::Question, answers: Some(answers) } => {
            kind("answer").text("request", request).value("answers", answers)
        }
        _ => return None,
    })
}

fn kind(kind: &str) -> Object {
    Object::new().text("kind", kind)
}

fn addressed(order: Object, id: Id, to: Address<'_>) -> String {
    let order = order.count("id", id.0).text("session", to.session);
    order.maybe_text("directory", to.directory).finish() + "\n"
}

/// Tells a held hook to go on waiting, which it does not for a silent daemon, or else to give way
/// to the agent's own prompt.
pub(crate) fn hold(request: &str, is_held: bool) -> String {
    kind(if is_held { "holding" } else { "unhold" }).text("request", request).finish() + "\n"
}
