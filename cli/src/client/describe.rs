//! One event as a line for a person.

use std::time::Duration;

use anstyle::{AnsiColor, Style};
use jiff::tz::TimeZone;
use serde_json::Value;
use tapline_client::{refusal, time};
use tapline_core::aep::{Event, Severity};

use super::output::{self, CAUTION, FAINT, escaped};

/// Longer details are cut, and say so. `--json` has them whole.
const MAX_DETAIL_CHARACTERS: usize = 400;

/// The event's time in the local zone, in a `strftime` format.
pub(super) fn local_time(event: &Event, format: &str) -> String {
    match time(event) {
        Some(time) => time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string(),
        None => escaped(event.time()),
    }
}

/// Its type, in colour, and what matters of its payload.
pub(super) fn summary(event: &Event) -> String {
    let (style, kind) = (style(event), event.kind());
    let details = details(event);
    if details.is_empty() {
        return format!("{style}{kind}{style:#}");
    }
    let mut shown = escaped(&details.chars().take(MAX_DETAIL_CHARACTERS).collect::<String>());
    if let hidden @ 1.. = details.chars().skip(MAX_DETAIL_CHARACTERS).count() {
        shown += &format!(" {CAUTION}[{hidden} more characters]{CAUTION:#}");
    }
    format!("{style}{kind:19}{style:#}  {shown}")
}

fn style(event: &Event) -> Style {
    match (event.kind(), event.severity()) {
        ("attention.requested", _) => CAUTION,
        ("control.rejected", _) | (_, Severity::Error | Severity::Critical) => {
            AnsiColor::Red.on_default()
        }
        (_, Severity::Warning) => AnsiColor::Yellow.on_default(),
        ("run.finished", _) => AnsiColor::Green.on_default(),
        _ if event.is_command() => AnsiColor::Magenta.on_default(),
        (_, Severity::Notice) => AnsiColor::Cyan.on_default(),
        (_, Severity::Debug) => FAINT,
        _ => Style::new(),
    }
}

fn details(event: &Event) -> String {
    let data = event.data();
    let subject = event.subject().map(str::to_owned);
    let request = labelled("request", subject.clone());
    let sender = Some(format!("by {}", event.agent()));
    let error = [text(&data["error"]["type"]), text(&data["error"]["message"])];
    let parts = match event.kind() {
        "session.started" => vec![
            text(&data["label"]),
            labelled("in", text(&data["cwd"])),
            labelled("subagent of", text(&data["parent"]["session"])),
        ],
        "run.started" => vec![labelled("run", event.run().map(str::to_owned))],
        "run.finished" => vec![
            duration(&data),
            labelled("tokens in", text(&data["gen_ai.usage.input_tokens"])),
            labelled("out", text(&data["gen_ai.usage.output_tokens"])),
            cost(&data["cost"]),
        ],
        "run.failed" => [text(&data["reason"])].into_iter().chain(error).collect(),
        "run.cancelled" => vec![labelled("by", text(&data["by"]))],
        "tool.requested" => {
            vec![subject, text(&data["args"]).or_else(|| text(&data["args_redacted"]))]
        }
        "tool.completed" => vec![subject, text(&data["status"]), duration(&data)],
        "tool.failed" => [subject].into_iter().chain(error).collect(),
        "progress.status" => vec![subject, text(&data["message"])],
        "progress.task.planned" | "progress.task.completed" => {
            vec![text(&data["task"]["title"]).or(subject)]
        }
        "attention.requested" => {
            vec![Some(format!("request {}", event.id())), text(&data["prompt"])]
        }
        "attention.answered" => {
            vec![request, answer(&data["answer"]), labelled("by", text(&data["by"]))]
        }
        "attention.resolved" | "attention.timeout" => vec![request, text(&data["resolution"])],
        "control.attention.respond" => vec![request, answer(&data["answer"]), sender],
        "control.cancel" => {
            vec![labelled("run", event.run().map(str::to_owned)), sender, text(&data["reason"])]
        }
        "control.rejected" => vec![Some(refusal::by_emitter(event))],
        _ if event.is_command() => vec![subject, sender, text(&data)],
        _ => vec![subject, text(&data)],
    };
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// A string as it is, and anything else that is not empty as JSON.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Object(members) if members.is_empty() => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

fn labelled(label: &str, value: Option<String>) -> Option<String> {
    Some(format!("{label} {}", value?))
}

fn duration(data: &Value) -> Option<String> {
    data["duration_ms"].as_u64().map(Duration::from_millis).map(output::duration)
}

fn cost(cost: &Value) -> Option<String> {
    Some(format!("{:.4} {}", cost["total"].as_f64()?, cost["currency"].as_str()?))
}

fn answer(answer: &Value) -> Option<String> {
    let words = text(&answer["text"]).map(|words| format!("\"{words}\""));
    let parts = [text(&answer["option"]), words, text(&answer["values"])];
    parts.into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn event(seq: u64, kind: &str, changes: Value) -> Event {
        let mut event = json!({
            "aep": "0.1", "id": "e", "type": kind, "time": "2026-01-01T12:00:00Z",
            "source": "aep://host/agent/opencode", "agent": "opencode", "session": "s", "seq": seq,
        });
        event.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        Event::parse(&event.to_string()).unwrap()
    }

    #[test]
    fn a_finished_run_shows_its_time_tokens_and_cost() {
        let data = json!({
            "duration_ms": 65_000, "gen_ai.usage.input_tokens": 120, "gen_ai.usage.output_tokens": 8,
            "cost": { "currency": "USD", "total": 0.0125 },
        });
        let finished = event(1, "run.finished", json!({ "data": data }));
        assert_eq!(details(&finished), "1m 5s, tokens in 120, out 8, 0.0125 USD");
    }

    #[test]
    fn an_unknown_type_shows_its_subject_and_payload() {
        let changes = json!({ "subject": "disk", "data": { "free": 3 } });
        assert_eq!(details(&event(1, "x.acme.space.low", changes)), r#"disk, {"free":3}"#);
    }

    #[test]
    fn a_cut_is_visible() {
        let long = event(1, "tool.requested", json!({ "subject": "é".repeat(450) }));
        assert!(summary(&long).contains("[50 more characters]"));
    }
}
