//! What an alert says. Others' text is escaped, and what does not fit is cut visibly.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use tapline_client::text::{duration, prose};
use tapline_client::{Ending, Event, Field, Names, Request, Session, annotated, describe};

use tapline_journal::Device;

use crate::alert::{Alert, Kind, id_of};
use crate::queue::MAX_SUMMARISED;

/// What a phone shows of an unfolded notification.
const BODY_LINES: usize = 12;
const BODY_BYTES: usize = 700;
const REPLY_BYTES: usize = 300;
const NAME_BYTES: usize = 80;
/// A button carries the request's id.
const LONGEST_ID: usize = 128;

pub(crate) fn request_id(request: &Request) -> String {
    id_of(&[request.event.source(), request.id()])
}

/// With `waited`, it is the reminder.
pub(crate) fn request(request: &Request, waited: Option<Duration>) -> Alert {
    // An alert never offers `always`, so it need not explain it.
    let mut shown = request.clone();
    if let Some(detail) = shown.detail.as_object_mut() {
        detail.remove("always");
        if let Some(Value::Array(settles)) = detail.get_mut("settles") {
            settles.retain(|option| option != "always");
        }
    }
    let mut lines: Vec<_> = shown.lines(usize::MAX).into_iter().map(|(_, line)| line).collect();
    let questions: Vec<_> = request.fields.iter().map(|field| question(field, &lines)).collect();
    lines.extend(questions.into_iter().flatten());
    if let Some(limit) = request.detail["limit"].as_str() {
        lines.push(format!("No rule allows it now, because of your limit on {}.", name(limit)));
    }
    let whole = lines.join("\n");
    let mut body = start_of(&whole, BODY_BYTES);
    let is_whole = body == whole;
    if !is_whole {
        body.push_str("\n[There is more: open the inbox to see all of it.]");
    }
    let (kind, state) = match waited {
        Some(waited) => (Kind::Reminder, format!("Still waiting after {}", duration(waited))),
        None => (Kind::Waiting, "Waiting".to_owned()),
    };
    Alert {
        request: Some(request.id().to_owned()),
        options: options(request).filter(|_| is_whole),
        ..about(&request.event, &request.names, kind, &state, body)
    }
}

/// `names` must not come from a request's detail, which has a capture ceiling of its own.
pub(crate) fn run_end(event: &Event, ending: Ending, names: &Names, reply: Option<&str>) -> Alert {
    let (kind, state, _) = outcome(event, ending);
    let facts = Some(prose(&describe(event))).filter(|facts| !facts.is_empty());
    let parts = [reply.filter(|_| kind == Kind::Finished).map(str::to_owned), facts];
    let body = parts.into_iter().flatten().reduce(|reply, facts| format!("{reply}\n{facts}"));
    about(event, names, kind, state, start_of(body.as_deref().unwrap_or(state), BODY_BYTES))
}

/// The kind and the first words of the alert, if the event tells of something that holds work up.
pub(crate) fn setback(event: &Event) -> Option<(Kind, &'static str)> {
    let is_scheduled = event.cause().is_some_and(|command| command.starts_with("scheduled-"));
    Some(match (event.kind(), event.subject()?) {
        ("x.tapline.limit.reached", "silence") => (Kind::Limit, "No sign of life"),
        // The request that it leaves to a person says so.
        ("x.tapline.limit.reached", "repeats") if event.data()["cancels"] != true => return None,
        ("x.tapline.limit.reached", _) => (Kind::Limit, "At a limit"),
        ("x.tapline.schedule.changed", "failed") => (Kind::Unsent, "Scheduled prompt not sent"),
        ("x.tapline.command.ended", _) if is_scheduled => {
            (Kind::Unsent, "Scheduled prompt not confirmed")
        }
        _ => return None,
    })
}

pub(crate) fn of_setback(event: &Event, (kind, state): (Kind, &str), names: &Names) -> Alert {
    let body = start_of(&prose(&describe(event)), BODY_BYTES);
    let aside = format!("({})", state.to_lowercase());
    let script_input = Some(for_script(event, names, json!(names), &aside, body.clone()));
    Alert { script_input, ..about(event, names, kind, state, body) }
}

pub(crate) fn start_of_reply(text: &str) -> String {
    let words = text.split_whitespace().take(REPLY_BYTES).collect::<Vec<_>>();
    start_of(&prose(&words.join(" ")), REPLY_BYTES)
}

pub(crate) fn away(id: String, machine: &str, open_work: &[Session]) -> Alert {
    let lines = open_work.iter().map(|session| {
        let state = if session.requests > 0 { "was waiting" } else { "was working" };
        format!("{} {state}", heading(&session.names, &session.agent, &session.id))
    });
    let body = start_of(&lines.collect::<Vec<_>>().join("\n"), BODY_BYTES);
    let title = format!("Away with work open: {}", name(machine));
    Alert { host: Some(machine.to_owned()), ..Alert::new(Kind::Away, id, title, body) }
}

pub(crate) fn paired(Device { id, name, role, .. }: &Device) -> Alert {
    let body = format!(
        "It may {}. If you did not expect it, run: tapline devices revoke {name}",
        role.powers()
    );
    Alert::new(Kind::Paired, id_of(&[id]), format!("A device has paired: {name}"), body)
}

/// Counts the alerts that were not sent one by one.
pub(crate) fn summary(alerts: &BTreeMap<String, Kind>) -> Alert {
    let mut counts = BTreeMap::<_, usize>::new();
    for kind in alerts.values() {
        let state = match kind {
            Kind::Waiting | Kind::Reminder => (0, "waiting"),
            Kind::Failed => (1, "failed"),
            Kind::Finished => (2, "finished"),
            _ => (3, "other"),
        };
        *counts.entry(state).or_default() += 1;
    }
    let counts: Vec<_> =
        counts.iter().map(|((_, state), count)| format!("{count} {state}")).collect();
    let bound = if alerts.len() == MAX_SUMMARISED { "At least " } else { "" };
    let title = format!("{bound}{} more at once: open the inbox", alerts.len());
    let ids: Vec<_> = alerts.keys().map(String::as_str).collect();
    Alert::new(Kind::Summary, id_of(&ids), title, counts.join(", "))
}

/// What the `--notify` command reads of a request: its event, with words for a person added.
pub(crate) fn request_for_script(request: &Request) -> String {
    let Some(context) = request.context() else { return request.json() };
    let lines = request.lines(BODY_LINES).into_iter().map(|(_, line)| line);
    let questions = request.fields.iter().map(|field| prose(&field.label));
    let body = lines.chain(questions).collect::<Vec<_>>().join("\n");
    for_script(&request.event, &request.names, context, "is waiting", body)
}

/// The same, of a run's end.
pub(crate) fn run_end_for_script(event: &Event, ending: Ending, names: &Names) -> String {
    let (.., state) = outcome(event, ending);
    let mut context = json!(names);
    context["outcome"] = json!(ending);
    for_script(event, names, context, state, prose(&describe(event)))
}

/// The kind of a run's alert, the first words of its title, and what a script's summary says.
fn outcome(end: &Event, ending: Ending) -> (Kind, &'static str, &'static str) {
    let goes_on = end.data()["background"].as_array().is_some_and(|tasks| !tasks.is_empty());
    match ending {
        Ending::Finished if goes_on => (Kind::Finished, "Replied", "replied"),
        Ending::Finished => (Kind::Finished, "Finished", "finished"),
        Ending::Failed => (Kind::Failed, "Failed", "failed"),
        Ending::Cancelled => (Kind::Cancelled, "Cancelled", "was cancelled"),
        Ending::Unknown => (Kind::Unknown, "Out of sight", "is out of sight"),
    }
}

fn for_script(
    event: &Event,
    names: &Names,
    mut context: Value,
    state: &str,
    body: String,
) -> String {
    let name = names.heading().unwrap_or_else(|| event.session().unwrap_or_default().into());
    context["summary"] = prose(&format!("{} {state}: {name}", event.agent())).into();
    context["body"] = body.into();
    annotated(event, context)
}

fn about(event: &Event, names: &Names, kind: Kind, state: &str, body: String) -> Alert {
    let session = event.session().unwrap_or_default();
    let host = names.host.as_deref().map(|host| format!(" on {}", name(host))).unwrap_or_default();
    let title = format!("{state}{host}: {}", heading(names, event.agent(), session));
    Alert {
        host: names.host.clone(),
        project: names.project.clone(),
        task: names.title.clone(),
        agent: Some(event.agent().to_owned()),
        source: Some(event.source().to_owned()),
        session: Some(session.to_owned()),
        ..Alert::new(kind, id_of(&[event.source(), event.id()]), title, body)
    }
}

fn heading(names: &Names, agent: &str, session: &str) -> String {
    let task = name(&names.title.clone().unwrap_or_else(|| format!("{agent} {session}")));
    names.project.as_deref().map_or(task.clone(), |project| format!("{}, {task}", name(project)))
}

fn name(text: &str) -> String {
    start_of(&prose(text), NAME_BYTES)
}

/// Its words, unless the prompt has said them, and its choices.
fn question(field: &Field, said: &[String]) -> Option<String> {
    let label = prose(&field.label);
    let label = Some(label).filter(|label| !said.iter().any(|line| line.contains(label)));
    let choices = field.choices.iter().map(|choice| prose(&choice.label));
    let choices = choices.reduce(|first, second| format!("{first} / {second}"));
    [label, choices].into_iter().flatten().reduce(|label, choices| format!("{label}\n{choices}"))
}

fn options(request: &Request) -> Option<[String; 2]> {
    let find = |ids: [&str; 2]| {
        let option = request.options.iter().find(|option| ids.contains(&&*option.id));
        option.map(|option| option.id.clone())
    };
    let is_shown = |file: &Value| {
        [json!("delete"), json!("move")].contains(&file["change"])
            || file["diff"].is_string()
            || file["content"].is_string()
    };
    let is_offered = request.is_answerable()
        && request.fields.is_empty()
        && request.omissions().is_empty()
        && !(request.prompt().is_empty() && request.detail.is_null())
        && request.detail["files"].as_array().into_iter().flatten().all(is_shown)
        && request.id().len() <= LONGEST_ID;
    is_offered.then_some([find(["once", "allow"])?, find(["reject", "deny"])?])
}

fn start_of(text: &str, bytes: usize) -> String {
    let last_line = text.match_indices('\n').nth(BODY_LINES - 1).map_or(bytes, |(end, _)| end);
    match text.floor_char_boundary(bytes.min(last_line)) {
        end if end == text.len() => text.to_owned(),
        end => format!("{}…", &text[..end]),
    }
}

#[cfg(test)]
mod tests {
    use tapline_client::Inbox;

    use super::*;
    use crate::testing::asked;

    fn alert(detail: Value, data: Value) -> Alert {
        let mut inbox = Inbox::default();
        asked(detail, data).iter().for_each(|event| inbox.apply(event));
        request(&inbox.requests()[0], None)
    }

    #[test]
    fn a_request_names_its_place_and_its_command() {
        let alert = alert(json!({ "command": "rm a\u{202e}b", "always": "All of rm" }), json!({}));
        assert_eq!(alert.title, "Waiting on box: shop, Fix login");
        assert_eq!(alert.body, "bash wants to run:\nrm a\\u{202e}b");
        assert_eq!(alert.options, Some(["once".to_owned(), "reject".to_owned()]));
    }

    #[test]
    fn only_what_is_shown_whole_can_be_answered() {
        let edit = json!({ "files": [{ "path": "a", "change": "edit" }] });
        let cases = [
            (json!({ "command": "é".repeat(BODY_BYTES) }), json!({})),
            (json!({ "command": "true\n".repeat(BODY_LINES) + "rm -r ~" }), json!({})),
            (json!({ "incomplete": ["arguments"] }), json!({})),
            (json!({}), json!({ "prompt": "curl [REDACTED:token]" })),
            (json!({}), json!({ "respond_via": ["native"] })),
            (json!({}), json!({ "options": [{ "id": "always" }, { "id": "reject" }] })),
            (edit, json!({})),
        ];
        for (detail, data) in cases {
            let alert = alert(detail, data);
            assert_eq!(alert.options, None, "{}", alert.body);
            assert!(alert.body.len() < BODY_BYTES + 60);
        }
    }
}
