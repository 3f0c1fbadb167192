//! Why a command was refused, in plain words.

use serde_json::Value;
use tapline_core::aep::Event;
use tapline_core::command::{CommandKind, Power};

/// For a `control.rejected`.
pub(crate) fn by_emitter(ack: &Event) -> String {
    let data = ack.data();
    explain(&codes(ack, &data), data["detail"].as_str())
}

/// Whether a `control.rejected` means that another answer may have come first.
pub(crate) fn is_race(ack: &Event) -> bool {
    matches!(codes(ack, &ack.data())[..], ["stale-request" | "in-flight" | "refused", ..])
}

/// For the end of a command that has failed, whose detail says all that its code does.
pub(crate) fn of_failure(end: &Event) -> String {
    let data = end.data();
    let code = data["code"].as_str().unwrap_or("agent-refused");
    match (data["detail"].as_str(), remedy(code)) {
        (Some(detail), Some(remedy)) => format!("{detail}; {remedy}"),
        (Some(detail), None) => detail.to_owned(),
        (None, _) => explain(&[code], None),
    }
}

/// For a relay's `error` frame about a command of this type.
pub(crate) fn by_relay(frame: &Value, kind: &str) -> String {
    let is_prompt = CommandKind::named(kind).is_some_and(|it| it.power == Power::Prompt);
    match frame["code"].as_str() {
        Some("unsupported") if is_prompt => explain(&["prompts-off"], None),
        code => explain(code.as_slice(), frame["detail"].as_str()),
    }
}

pub(crate) fn explain(codes: &[&str], detail: Option<&str>) -> String {
    let mut words = match codes.iter().find_map(|code| meaning(code)) {
        Some(words) => words.to_owned(),
        None => {
            format!("no reason was given, only the code {}", codes.first().unwrap_or(&"no code"))
        }
    };
    // The relay's own detail says the same in the protocol's words.
    let is_news = |detail: &&str| !words.contains(detail) && !detail.contains("emitter");
    words.extend(detail.filter(is_news).map(|detail| format!(" ({detail})")));
    words
}

/// The most exact first. tapline's own acks carry a code as their subject; any other has a reason.
fn codes<'a>(ack: &'a Event, data: &'a Value) -> Vec<&'a str> {
    [ack.subject(), data["reason"].as_str()].into_iter().flatten().collect()
}

fn remedy(code: &str) -> Option<&'static str> {
    Some(match code {
        "outside-start-in" => "add it to start_in in that machine's config.toml",
        "untrusted-folder" => "open the agent there once, and answer its question",
        "signed-out" => "open the agent on that machine, and sign in",
        "still-open" => "close it there, or send again with --move",
        "too-many-tasks" => "wait for one to end",
        _ => return None,
    })
}

pub(crate) fn meaning(code: &str) -> Option<&'static str> {
    Some(match code {
        "stale-request" => "the request is not open",
        "expired" => "it arrived too late, so it was not carried out; send it again",
        "no-open-run" => "the session has no open run, so there is nothing to cancel",
        "other-run" => "that run is not the open one; leave out --run to cancel the one that is",
        "session-scope" => "only a run can be cancelled",
        "unknown-option" => "the request has no such option; `tapline pending` lists its options",
        "answer-shape" => {
            "the answer does not fit the request; `tapline pending` shows what it takes"
        }
        "bad-time" => "the time must be within the next 32 days",
        "no-reset" => "its last run did not say when a usage limit resets; give a time",
        "nothing-scheduled" => "no prompt is scheduled for that session",
        "too-late" => "tapline was not running at its time, or in the 12 hours after it",
        "in-flight" => "another command for it is under way",
        "agent-unreachable" => "the agent cannot be reached; check that it is running",
        "agent-refused" => "the agent refused",
        "agent-error" => "the agent failed to carry it out; try again",
        "journal-unwritable" => "the command could not be recorded; check the disk under AEP_HOME",
        "restarted" => "tapline stopped before it acted on the command; send it again",
        "read-only" => "the bridge only watches; start it with --control",
        "not-answerable" => "the request must be answered in the agent itself",
        "old-plugin" => {
            "the plugin is too old for this; run `tapline install`, and restart the agent"
        }
        "too-many-commands" => "too many commands are under way; try again",
        "no-reasons" => "this agent cannot take a reason; reject without one",
        "prompts-off" => {
            "prompts are turned off; start tapline with --accept-prompts, \
             or set accept_prompts = true in config.toml"
        }
        "no-text" => "the prompt is empty",
        "text-too-long" => "the prompt is longer than 128 KiB",
        "no-way-in" => "the agent has no way to take a prompt now",
        "not-idle" => "the session is at work, or shows a dialog; try again when it is idle",
        "unknown-session" => "that machine's journal has no such session",
        "at-work" => "the session is in the middle of a turn; wait for its end, or cancel it",
        "start-off" => {
            "starting is turned off; name folders in start_in in that machine's config.toml"
        }
        "agent-missing" => {
            "the agent, or its hooks, are not installed where tapline looks; run `tapline doctor` there"
        }
        "no-project" | "no-folder" => "there is no such folder",
        "outside-start-in" => "the folder is not under start_in",
        "untrusted-folder" => "the agent does not trust the folder",
        "no-worktree" => "no worktree could be made",
        "signed-out" => "the agent is not signed in",
        "too-many-tasks" => "as many tasks are at work as max_tasks allows",
        "unknown-mode" => "the agent has no such mode",
        "bad-model" => "the agent has no such model",
        "bad-image" => "a picture must be a JPEG, PNG, GIF or WebP",
        "images-too-large" => "a prompt takes up to 4 pictures, of 600 KiB together",
        "no-images" => "this session cannot be given pictures",
        "session-ended" => "the session has ended",

        "no-route" => {
            "no agent that is connected has this session; `tapline sessions` lists them, and `tapline up` must run on its machine"
        }
        "ambiguous" => "more than one program reports this session; stop all but one",
        "unsupported" => "this session does not take that command; a bridge needs --control",
        "unauthorized" => "this connection may not send commands; a relay needs a token for them",
        "busy" => "the agent cannot take the command now; try again",
        "refused" => "the agent declined",
        "invalid" | "invalid-event" => "the command is not valid",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::event;

    #[test]
    fn the_most_exact_known_code_is_explained() {
        let rejected = |changes| by_emitter(&event(1, "control.rejected", changes));
        assert_eq!(
            rejected(json!({ "subject": "no-open-run", "data": { "reason": "refused" } })),
            "the session has no open run, so there is nothing to cancel"
        );
        assert_eq!(
            rejected(
                json!({ "subject": "new", "data": { "reason": "refused", "detail": "late" } })
            ),
            "the agent declined (late)"
        );
    }
}
