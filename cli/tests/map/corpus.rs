//! Every recording of every agent, through the bridge's path and the daemon's, held against an
//! independent checker.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tapline_core::{Config, Effect, Id, Input, Machine, Profile, Start};
use tapline_scenarios::json_lines;

use crate::{clean_stdout, piped, profile_of, recordings, tapline_map};

/// Words from the recordings' prompts, commands, paths, titles and answers.
const CONTENT: [&str; 8] =
    ["/home/", "do:", "touch ", "echo ", ".txt", "Scripted", "Hello", "Step 1"];

fn shared() -> PathBuf {
    std::env::var_os("TAPLINE_SHARED")
        .map_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared").into(), PathBuf::from)
}

fn all(suffix: &str) -> Vec<PathBuf> {
    let mut found = recordings(&shared().join("observed/recordings"), suffix);
    found.retain(|path| fs::read_to_string(path).unwrap().contains("\"type\""));
    found
}

fn map(recording: &Path, flags: &[&str], capture: &str) -> String {
    let mut command = tapline_map();
    command.args(flags).args(["--profile", profile_of(recording)]).arg(recording);
    clean_stdout(command.env("AEP_CAPTURE", capture).output().unwrap())
}

/// Checks the streams in one run of the checker, each under a source of its own.
fn assert_sound_and_settled(streams: impl Iterator<Item = String>) {
    let input: String = streams
        .enumerate()
        .map(|(index, stream)| stream.replace("aep://localhost/", &format!("aep://{index}/")))
        .collect();
    let mut checker = Command::new("python3");
    let output =
        piped(checker.arg(shared().join("tools/check-stream")).arg("--settled"), input.as_bytes());
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
}

fn assert_no_content(stream: &str, recording: &Path) {
    let is_attention = |line: &str| {
        line.contains(r#""type":"attention."#) || line.contains(r#""type":"x.tapline.attention."#)
    };
    for line in stream.lines().filter(|line| !is_attention(line)) {
        assert!(!CONTENT.iter().any(|word| line.contains(word)), "{recording:?}: {line}");
    }
}

fn core_counts(stream: &str) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for event in json_lines(stream) {
        *counts.entry(event["type"].as_str().unwrap().to_owned()).or_default() += 1;
    }
    counts.retain(|kind, _| !kind.starts_with("x."));
    counts
}

#[test]
#[ignore = "needs the recordings and check-stream in ../shared"]
fn every_recording_is_sound_in_both_modes_and_shows_no_content() {
    let recordings = all(".sse");
    let modes = recordings
        .iter()
        .flat_map(|recording| [(recording, &[][..]), (recording, &["--primary"][..])]);
    assert_sound_and_settled(modes.map(|(recording, flags)| {
        let stream = map(recording, flags, "metadata");
        assert_no_content(&stream, recording);
        stream
    }));
}

#[test]
#[ignore = "needs the recordings and check-stream in ../shared"]
fn core_events_are_sound_at_every_other_capture_level() {
    let recordings = all(".sse");
    let levels = recordings
        .iter()
        .flat_map(|recording| ["none", "redacted", "full"].map(|level| (recording, level)));
    assert_sound_and_settled(levels.map(|(recording, level)| {
        let stream = map(recording, &["--primary"], level);
        stream
            .split_inclusive('\n')
            .filter(|line| !line.contains(r#""data":{}"#) || !line.contains(r#""type":"x."#))
            // The checker knows only registered types, and AEP-0007's messages are a draft.
            .filter(|line| !line.contains(r#""type":"message."#))
            .collect()
    }));
}

/// Counts from the raw frames: each stretch of work is a run, and so is a prompt that led to none.
#[test]
#[ignore = "needs the recordings in ../shared"]
fn no_run_is_a_phantom() {
    // That one begins in the middle of a run, whose start it therefore lacks.
    for recording in
        all(".sse").into_iter().filter(|path| !path.ends_with("opencode-2.2.5/reconnect.late.sse"))
    {
        let (mut states, mut expected) = (BTreeMap::new(), 0);
        for line in fs::read_to_string(&recording)
            .unwrap()
            .lines()
            .filter_map(|line| line.strip_prefix("data:"))
        {
            let frame: Value = line.parse().unwrap();
            let event = frame.get("payload").unwrap_or(&frame);
            let body = event.get("properties").unwrap_or(&event["data"]);
            let session = body.get("sessionID").unwrap_or(&body["info"]["sessionID"]).to_string();
            let state = states.entry(session).or_insert("idle");
            let kind = event["type"].as_str().unwrap();
            let is_fresh_prompt =
                body["info"]["role"] == "user" && body["info"]["summary"].is_null();
            if *state == "idle"
                && (is_fresh_prompt
                    || body["status"]["type"] == "busy"
                    || kind == "session.execution.started")
            {
                (*state, expected) = ("running", expected + 1);
            } else if kind == "session.idle"
                || (kind.starts_with("session.execution.") && !kind.ends_with("started"))
            {
                *state = "idle";
            }
        }
        let runs =
            core_counts(&map(&recording, &["--primary"], "metadata")).get("run.started").copied();
        assert_eq!(runs.unwrap_or(0), expected, "{recording:?}");
    }
}

/// What the plugin would send for a recorded hook call. On OpenCode 2 the bus has the tool calls.
fn plugin_line(call: &Value) -> Option<Value> {
    let is_version_2 = call.get("directory").is_some();
    let mut line = match call["hook"].as_str()? {
        "event" => json!({ "kind": "bus", "event": call["input"]["event"] }),
        "permission.ask" => json!({ "kind": "permission.ask", "permission": call["input"] }),
        "tool.execute.before" if !is_version_2 => {
            json!({ "kind": "tool.before", "input": call["input"], "output": call["output"] })
        }
        "tool.execute.after" if !is_version_2 => {
            json!({ "kind": "tool.after", "input": call["input"], "output": call["output"] })
        }
        _ => return None,
    };
    if !is_version_2 {
        line["directory"] = "/home/user/proj".into();
    }
    Some(line)
}

fn through_the_daemon(recording: &Path) -> String {
    let mut config = Config::new(*Profile::named(profile_of(recording)).unwrap());
    config.plugins = true;
    let mut machine = Machine::new(config, Start::new(0, 0, SystemTime::UNIX_EPOCH));
    let (id, calls) = (Id::plugin(1), json_lines(&fs::read_to_string(recording).unwrap()));
    machine.handle(Duration::ZERO, Input::PluginConnected { id });
    let serve = json!({ "kind": "serve", "directory": "/home/user/proj", "questions": true });
    machine.handle(Duration::ZERO, Input::Data { id, bytes: format!("{serve}\n").as_bytes() });
    let mut now = Duration::ZERO;
    for call in &calls {
        now = Duration::from_millis(call["t"].as_u64().unwrap() - calls[0]["t"].as_u64().unwrap());
        if let Some(line) = plugin_line(call) {
            machine.handle(now, Input::Data { id, bytes: format!("{line}\n").as_bytes() });
        }
    }
    machine.handle(now + Duration::from_secs(60), Input::Done { id, result: Ok(()) });
    assert_eq!(machine.health().malformed, 0, "{recording:?}");
    let emitted = std::iter::from_fn(|| machine.poll_effect()).filter_map(|effect| match effect {
        Effect::Emit(record) => Some(format!("{}\n", record.json())),
        _ => None,
    });
    emitted.collect()
}

#[test]
#[ignore = "needs the recordings and check-stream in ../shared"]
fn every_hook_recording_is_sound_and_has_the_calls_of_its_stream() {
    assert_sound_and_settled(all(".hooks.jsonl").into_iter().map(|recording| {
        let stream = through_the_daemon(&recording);
        assert_no_content(&stream, &recording);
        let twin = PathBuf::from(recording.to_string_lossy().replace(".hooks.jsonl", ".sse"));
        // The plugin is told nothing after its instance is disposed, and serves one directory here.
        if !["instance-dispose.sse", "directories.sse"].iter().any(|name| twin.ends_with(name)) {
            let (by_plugin, by_bridge) =
                (core_counts(&stream), core_counts(&map(&twin, &["--primary"], "metadata")));
            for kind in ["run.started", "tool.requested"] {
                assert_eq!(by_plugin.get(kind), by_bridge.get(kind), "{kind} in {recording:?}");
            }
        }
        stream
    }));
}

#[test]
#[ignore = "needs the recordings in ../shared"]
fn a_scenario_gives_the_same_core_events_on_each_agent() {
    let scenarios = [
        "abort-idle",
        "abort-mid-stream",
        "abort-permission-pending",
        "compaction",
        "compaction-auto",
        "permission-once",
        "permission-reject",
        "permission-reject-message",
        "permission-two-always",
        "permission-two-reject",
        "plain",
        "provider-retry",
        "question",
        "question-abort",
        "session-delete",
        "session-delete-busy",
        "subagent",
        "subagent-abort",
        "todo",
        "tool-nonzero-exit",
        "tool-success",
        "tool-throws",
        "two-turns",
    ];
    for scenario in scenarios {
        let counts = ["opencode-1.19.5", "opencode-2.2.5", "kilo-7.7.9"].map(|agent| {
            let recording = shared().join(format!("observed/recordings/{agent}/{scenario}.sse"));
            let mut counts = core_counts(&map(&recording, &["--primary"], "metadata"));
            counts.remove("progress.status");
            counts
        });
        assert_eq!(counts[0], counts[1], "{scenario} on OpenCode 2");
        assert_eq!(counts[0], counts[2], "{scenario} on Kilo");
    }
}
