//! What matters of one event, in words.

use std::time::Duration;

use serde_json::Value;
use tapline_core::aep::Event;

use crate::refusal::{self, meaning};
use crate::{Resolution, command, text};

/// What matters of an event's payload, which may be nothing. It is not escaped.
pub fn describe(event: &Event) -> String {
    let data = event.data();
    let member = |name: &str| shown(&data[name]);
    let subject = event.subject().map(str::to_owned);
    let request = labelled("request", subject.clone());
    let run = labelled("run", event.run().map(str::to_owned));
    let claim = event.text(command::CLAIM).map(str::to_owned).or(member("claimed_by"));
    let claim = claim.map(|name| format!(" (who claims to be {name})")).unwrap_or_default();
    let by = |name: Option<String>| Some(format!("by {}{claim}", name?));
    let rule = event.text("taplinerule").map(str::to_owned);
    let sender = labelled("by rule", rule).or(by(Some(event.agent().to_owned())));
    let words = |words: &str| Some(words.to_owned());
    let usage = || {
        vec![
            duration(&data["duration_ms"]),
            labelled("tokens in", member("gen_ai.usage.input_tokens")),
            labelled("out", member("gen_ai.usage.output_tokens")),
            cost(&data["cost"]),
        ]
    };
    let is_inferred = data["inferred"] == true;
    let unknown = words("outcome unknown (tapline lost sight of it)");
    let parts = match event.kind() {
        "session.started" | "x.tapline.session.updated" => vec![
            member("title").or(member("label")),
            labelled("in", member("cwd")),
            labelled("subagent of", shown(&data["parent"]["session"]).or(member("parent"))),
            member("model"),
        ],
        "run.started" => vec![run],
        "run.finished" | "run.failed" | "run.cancelled" if is_inferred => vec![unknown],
        "run.finished" => {
            let tasks = data["background"].as_array().map(Vec::len).filter(|tasks| *tasks > 0);
            let tasks = tasks.map(|tasks| match tasks {
                1 => "a background task is still running".to_owned(),
                _ => format!("{tasks} background tasks are still running"),
            });
            [vec![tasks], usage()].concat()
        }
        "run.failed" => {
            let reset = labelled("the limit resets at", member("resets_at"));
            [vec![fault(&data).or(member("reason")), reset], usage()].concat()
        }
        "run.cancelled" if data["limit"].is_string() => {
            [vec![labelled("at your limit on", member("limit"))], usage()].concat()
        }
        "run.cancelled" => [vec![by(member("requested_by").or(member("by")))], usage()].concat(),
        "message.user.submitted" | "message.agent.replied" => {
            vec![member("text").or(labelled("characters not captured:", member("chars")))]
        }
        "tool.requested" => vec![subject, member("args").or(member("args_redacted"))],
        "tool.completed" => vec![subject, member("status"), duration(&data["duration_ms"])],
        "tool.failed" => vec![subject, if is_inferred { unknown } else { fault(&data) }],
        "progress.status" => vec![subject, member("message")],
        "progress.task.planned" | "progress.task.completed" => {
            vec![shown(&data["task"]["title"]).or(subject)]
        }
        "x.tapline.todos.updated" => {
            let todos = data["todos"].as_array().map(Vec::as_slice).unwrap_or_default();
            let done = todos.iter().filter(|todo| todo["status"] == "completed").count();
            vec![Some(format!("{done} of {} done", todos.len()))]
        }
        "x.tapline.attention.detail" => {
            let files = data["files"].as_array().into_iter().flatten();
            let files = files.map(|file| labelled(file["change"].as_str()?, shown(&file["path"])));
            let what = ["tool", "access", "command", "url", "arguments"].map(member);
            let folder = labelled("in", member("folder"));
            [request].into_iter().chain(what).chain(files).chain([folder]).collect()
        }
        "attention.requested" => vec![Some(format!("request {}", event.id())), member("prompt")],
        "attention.answered" => {
            vec![
                request,
                answer(&data["answer"]),
                labelled("by rule", member("rule")).or(by(member("by"))),
            ]
        }
        "attention.resolved" | "attention.timeout" => {
            vec![request, Some(Resolution::of(event).to_string())]
        }
        "control.attention.respond" => vec![request, answer(&data["answer"]), sender],
        "control.cancel" => vec![run, sender, member("reason")],
        command::SEND_INPUT => vec![sender, member("text")],
        "control.accepted" if event.subject() == Some("will-try") => {
            vec![words("will try: it is not known whether the agent got it")]
        }
        "control.rejected" => vec![Some(refusal::by_emitter(event))],
        "x.tapline.command.ended" => vec![match event.subject() {
            Some("unknown") => words("outcome unknown: the agent gave no sign that it took effect"),
            _ => subject,
        }],
        "x.tapline.input.sent" => {
            let queued = words("queued").filter(|_| data["queued"] == true);
            vec![by(member("by")), queued]
        }
        command::SET_AWAY => vec![labelled("away:", member("away")), sender],
        command::AWAY_CHANGED => {
            vec![labelled("away:", member("away")), labelled("by", member("by"))]
        }
        "x.tapline.limit.reached" => limit(event.subject().unwrap_or_default(), &data),
        "x.tapline.schedule.changed" => match event.subject() {
            Some("set") => {
                vec![labelled("a prompt is scheduled for", member("at")), by(member("by"))]
            }
            Some("withdrawn") => vec![words("the scheduled prompt is withdrawn"), by(member("by"))],
            Some("due") => vec![words("the scheduled prompt is due")],
            _ => vec![
                words("the scheduled prompt was not sent"),
                data["code"].as_str().and_then(meaning).map(str::to_owned).or(member("code")),
            ],
        },
        "x.tapline.policy.changed" => vec![
            member("problem"),
            labelled("rules in force:", member("rules")),
            labelled("reject after", duration(&data["reject_after_ms"])),
            labelled("digest", member("digest")),
        ],
        "x.tapline.guard.refused" => vec![
            labelled("refused by", member("guard")),
            member("command").or(member("paths")).or(member("tool")).or(member("event")),
            member("reason"),
        ],
        "x.tapline.feed.lost" => vec![words("the agent is unreachable from here on")],
        "x.tapline.feed.restored" => vec![
            words("a gap: events may be missing before this"),
            labelled("unseen for", duration(&data["unseen_ms"])),
        ],
        _ if event.is_command() => vec![subject, sender, shown(&data)],
        _ => vec![subject, shown(&data)],
    };
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn limit(measure: &str, data: &Value) -> Vec<Option<String>> {
    let (amount, estimate) =
        (&data["limit"], if data["estimated"] == true { " (estimated)" } else { "" });
    let reached = match measure {
        "repeats" => Some(format!("the same call was allowed {amount} times with no edit between")),
        "run_time" => labelled("it has worked for", duration(amount)),
        "silence" => labelled("no sign of life for", duration(amount)),
        "cost" => amount.as_f64().map(|dollars| format!("it has cost ${dollars:.2}{estimate}")),
        _ => Some(format!("it has used {amount} {measure}")),
    };
    let outcome = match measure {
        _ if data["overdue"] == true => Some("and the run has not stopped yet"),
        _ if data["cancels"] == true => Some("so tapline is trying to cancel the run"),
        "silence" => None,
        "repeats" => Some("so it is left to you"),
        _ => Some("so rules allow nothing more in this run"),
    };
    vec![reached, outcome.map(str::to_owned)]
}

/// The `error` of a payload.
pub(crate) fn fault(data: &Value) -> Option<String> {
    let [kind, status, message] =
        ["type", "status", "message"].map(|name| shown(&data["error"][name]));
    let parts = [kind, labelled("HTTP", status), message].into_iter().flatten();
    parts.reduce(|first, second| format!("{first}, {second}"))
}

/// A string as it is, and anything else that is not empty as JSON.
fn shown(value: &Value) -> Option<String> {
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

fn duration(milliseconds: &Value) -> Option<String> {
    milliseconds.as_u64().map(Duration::from_millis).map(text::duration)
}

fn cost(cost: &Value) -> Option<String> {
    Some(format!("{:.4} {}", cost["total"].as_f64()?, cost["currency"].as_str()?))
}

fn answer(answer: &Value) -> Option<String> {
    let words = shown(&answer["text"]).map(|words| format!("\"{words}\""));
    let parts = [shown(&answer["option"]), words, shown(&answer["values"])];
    parts.into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::event;

    #[test]
    fn an_event_says_what_happened_who_decided_and_what_is_not_known() {
        let usage = json!({
            "duration_ms": 65_000, "gen_ai.usage.input_tokens": 120, "gen_ai.usage.output_tokens": 8,
            "cost": { "currency": "USD", "total": 0.0125 },
        });
        let cases = json!([
            ["run.finished", usage, "1m 5s, tokens in 120, out 8, 0.0125 USD"],
            ["run.finished", { "background": ["shell"] }, "a background task is still running"],
            ["run.finished", { "inferred": true }, "outcome unknown (tapline lost sight of it)"],
            ["run.failed", { "error": { "type": "APIError", "status": 401 } }, "APIError, HTTP 401"],
            ["run.cancelled", { "by": "control", "requested_by": "ada" }, "by ada"],
            ["tool.failed", { "inferred": true }, "x, outcome unknown (tapline lost sight of it)"],
            ["attention.resolved", { "decision": "reject", "via": "agent" },
                "request x, reject, in the agent itself"],
            ["attention.resolved", { "decision": "always", "via": "cascade" },
                "request x, always, by the answer to another request"],
            ["attention.resolved", { "resolution": "dismissed", "inferred": true },
                "request x, outcome unknown"],
            ["attention.resolved", { "decision": "once", "via": "policy", "by": "policy", "rule": "routine" },
                "request x, once, by rule routine"],
            ["attention.resolved", { "decision": "reject", "via": "unanswered", "rule": "unanswered" },
                "request x, reject, since nobody answered in time"],
            ["x.tapline.guard.refused", { "guard": "tapline.toml:12", "command": "ls", "reason": "No" },
                "refused by tapline.toml:12, ls, No"],
            ["x.tapline.feed.restored", { "unseen_ms": 20_000 },
                "a gap: events may be missing before this, unseen for 20s"],
            ["x.acme.space.low", { "free": 3 }, r#"x, {"free":3}"#],
        ]);
        for case in cases.as_array().unwrap() {
            let changes = json!({ "subject": "x", "data": case[1] });
            assert_eq!(describe(&event(1, case[0].as_str().unwrap(), changes)), case[2]);
        }
    }
}
