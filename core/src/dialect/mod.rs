//! Decodes what each agent sends into [`Frame`]s, and spells what is sent to it.
//!
//! Nothing outside this module branches on the agent's version.
//!
//! | Events | From OpenCode 1.x and Kilo | From OpenCode 2 |
//! |---|---|---|
//! | `session.*` | `session.created`, `.updated`, `.compacted`, `.deleted` | `session.created`, `.compaction.ended`, `.deleted` |
//! | `run.*` | A fresh user message or a busy status, and the first idle | A queued prompt, and `session.execution.*` |
//! | `tool.*` | The plugin's hooks, or the tool's message part | `session.tool.called`, `.success`, `.failed` |
//! | `progress.*` | `session.status`, `todo.updated` | Steps, retries, and the todo tool's result |
//! | `attention.*` | `permission.*`, `question.*`, Kilo's `suggestion.*` | `permission.*`, `form.*` |
//!
//! These agents give the same events for the same scenario, though not always in one order, except:
//!
//! - An aborted command fails on OpenCode 2, and completes as `killed` elsewhere.
//! - An unknown tool completes as `invalid` on OpenCode 1.x, and fails elsewhere.
//! - A dismissed question's tool completes on Kilo, and fails elsewhere.
//! - A prompt to a busy session starts a second run on Kilo, and joins the first on OpenCode.
//! - OpenCode 2 calls its tools `shell` and `subagent`, where the others say `bash` and `task`.
//! - 1.x has no event for a cancel, so a run that finishes just then counts as cancelled. 1.0 names
//!   its own abort only after the idle, so that run finishes.

#[cfg(feature = "acp")]
pub(crate) mod acp;
mod asks;
mod calls;
pub(crate) mod codex;
mod envelope;
pub(crate) mod history;
pub(crate) mod hooks;
pub(crate) mod lists;
pub(crate) mod opening;
pub(crate) mod plugin;
mod routes;
pub(crate) mod screen;
mod usual;
mod v1;
mod v2;
pub(crate) mod values;

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

pub(crate) use routes::{
    Action, Address, Listing, Read, STREAM_ROUTES, error_message, refusal_in_success,
};

use crate::moment::{Exit, Fault, Frame, Todo, Usage};
use values::leniently;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Generation {
    /// OpenCode 1.0: frames have no ids. It forwards a route that it lacks to its vendor's site.
    Early,
    /// OpenCode 1.x and Kilo.
    One,
    Two,
}

impl Generation {
    /// OpenCode 1.19.5 and Kilo 7.7.9 send their first frame before they listen to their own bus,
    /// so what happens just after it, such as the broadcast of a write, is lost.
    pub(crate) fn subscribes_late(self) -> bool {
        self == Self::One
    }

    /// OpenCode 1.0 broadcasts an ask before its call. So does Kilo 7.7.9 when it is slow, by seconds.
    pub(crate) fn names_calls_late(self, profile: &crate::Profile) -> bool {
        self == Self::Early || profile.family == crate::profile::Family::Kilo
    }

    /// Whether a session itself tells how its last run ended.
    pub(crate) fn states_outcomes(self) -> bool {
        self == Self::Two
    }

    /// Whether a prompt has to name the agent and the model, or else gets the defaults.
    pub(crate) fn forgets_model(self) -> bool {
        self != Self::Two
    }

    pub(crate) fn heartbeat_seconds(self) -> u64 {
        match self {
            Self::Early => 30,
            Self::One => 10,
            Self::Two => 15,
        }
    }
}

/// A bus event.
pub(crate) fn decode(json: &str) -> serde_json::Result<Frame<'_>> {
    let mut frame = Frame::default();
    decode_into(json, &mut frame).map(|_| frame)
}

/// The same in place, since a frame is large. Returns the generation that its shape tells.
pub(crate) fn decode_into<'a>(
    json: &'a str,
    frame: &mut Frame<'a>,
) -> serde_json::Result<Generation> {
    if usual::decode(json, frame).is_none() {
        let generation;
        (*frame, generation) = envelope::decode(json)?;
        return Ok(generation);
    }
    // This is how every test, and the fuzzer, holds the short way to the long one.
    debug_assert!(envelope::decode(json).is_ok_and(|(general, generation)| {
        (generation, &general.name, &general.session, &general.directory)
            == (Generation::One, &frame.name, &frame.session, &frame.directory)
    }));
    Ok(Generation::One)
}

/// The text of a frame. JavaScript writes half a surrogate pair where it cut a string inside an
/// emoji, as agents do to long output. Rust has no such character, so it becomes U+FFFD.
pub(crate) fn text(bytes: &[u8]) -> Result<Cow<'_, str>, std::str::Utf8Error> {
    // The fast check does not say where the fault is.
    let valid = simdutf8::basic::from_utf8(bytes).or_else(|_| str::from_utf8(bytes))?;
    let mut text = Cow::Borrowed(valid);
    let unit_at = |at: usize| match bytes.get(at..at + 6)? {
        [b'\\', b'u', hex @ ..] if hex.iter().all(u8::is_ascii_hexdigit) => {
            u16::from_str_radix(str::from_utf8(hex).ok()?, 16).ok()
        }
        _ => None,
    };
    let mut at = 0;
    while let Some(skipped) = bytes.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += skipped;
        at += match unit_at(at) {
            Some(0xd800..0xdc00) if matches!(unit_at(at + 6), Some(0xdc00..0xe000)) => 12,
            Some(0xd800..0xe000) => {
                text.to_mut().replace_range(at + 2..at + 6, "fffd");
                6
            }
            _ => 2,
        };
    }
    Ok(text)
}

fn fault(kind: Option<&str>, message: Option<&str>, status: Option<u64>) -> Fault {
    let refusals = ["The user rejected permission", "The user declined", "The user dismissed"];
    let words = message.unwrap_or_default().trim_start_matches("Error: ");
    let is_refusal =
        kind == Some("permission.rejected") || refusals.iter().any(|it| words.starts_with(it));
    Fault { status, is_refusal, ..Fault::new(kind, message) }
}

#[derive(Default, Deserialize)]
struct Tokens {
    input: Option<f64>,
    output: Option<f64>,
    reasoning: Option<f64>,
    cache: Option<CachedTokens>,
}

#[derive(Default, Deserialize)]
struct CachedTokens {
    read: Option<f64>,
    write: Option<f64>,
}

/// The vendor counts cached input and reasoning apart; `gen_ai.usage.*` includes them.
fn usage(tokens: Option<Tokens>, cost: Option<f64>) -> Usage {
    let Tokens { input, output, reasoning, cache } = tokens.unwrap_or_default();
    let CachedTokens { read, write } = cache.unwrap_or_default();
    let sum = |counts: &[Option<f64>]| counts.iter().flatten().sum::<f64>() as u64;
    Usage {
        cached_tokens: sum(&[read]),
        input_tokens: sum(&[input, read, write]),
        output_tokens: sum(&[output, reasoning]),
        dollars: cost.unwrap_or_default().max(0.0),
        ..Usage::default()
    }
}

#[derive(Default, Deserialize)]
struct ToolMetadata<'a> {
    #[serde(default, borrow, deserialize_with = "even_if_null")]
    exit: Option<&'a RawValue>,
    todos: Option<Vec<Todo<'a>>>,
}

impl ToolMetadata<'_> {
    fn exit(&self) -> Exit {
        match self.exit.map(RawValue::get) {
            Some("null") => Exit::Killed,
            code => Exit::with(code.and_then(|code| code.parse().ok())),
        }
    }
}

fn even_if_null<'a, D: serde::Deserializer<'a>>(
    member: D,
) -> Result<Option<&'a RawValue>, D::Error> {
    Deserialize::deserialize(member).map(Some)
}

/// What a tool of this name is to each family of agents.
pub(crate) fn kinds_of_tool(name: &str) -> [crate::facts::Act; 2] {
    [calls::kind(name), hooks::kind(name)]
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_half_a_surrogate_pair_is_replaced() {
        let mended = super::text(br#""\ud83d \ud83d\ude00 \\ud83d \ude00\""#).unwrap();
        assert_eq!(mended, r#""\ufffd \ud83d\ude00 \\ud83d \ufffd\""#);
    }
}
