//! A state folder whose logs a test writes, event by event.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tapline_scenarios::{copy_folder, json_lines};
use tempfile::TempDir;

pub(crate) const OWNER: &str = "aep://laptop/agent/tapline/cli";

pub(crate) struct Folder(TempDir);

pub(crate) struct Log {
    pub(crate) path: PathBuf,
    session: String,
    source: String,
    pub(crate) now: Timestamp,
    seq: u64,
}

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn released() -> Self {
        let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/released/home/.aep");
        let folder = Self::new();
        copy_folder(stored, folder.path(""));
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Its clock starts at noon on 1 March 2026, and each event takes a second.
    pub(crate) fn log(&self, channel: &str, session: &str) -> Log {
        let folder = self.path("logs").join(channel);
        fs::create_dir_all(&folder).unwrap();
        Log {
            path: folder.join(format!("{session}.jsonl")),
            session: session.to_owned(),
            source: format!("aep://laptop/agent/opencode/{channel}"),
            now: "2026-03-01T12:00:00Z".parse().unwrap(),
            seq: 0,
        }
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tapline"));
        command.args(arguments.split(' ')).env_clear().env("TZ", "UTC");
        command
            .env("AEP_HOME", self.path(""))
            .env("HOME", self.path(""))
            .current_dir(self.path(""));
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    pub(crate) fn says(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{arguments}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn objects(&self, arguments: &str) -> Vec<Value> {
        json_lines(&self.says(arguments))
    }

    /// These columns of each row, parted by bars.
    pub(crate) fn columns(&self, arguments: &str, names: &str) -> Vec<String> {
        let line = |row: &Value| {
            let cells = names.split(' ').map(|name| match &row[name] {
                Value::Null => "-".to_owned(),
                cell => cell.as_str().map_or(cell.to_string(), str::to_owned),
            });
            cells.collect::<Vec<_>>().join("|")
        };
        self.objects(&format!("{arguments} --format json")).iter().map(line).collect()
    }
}

impl Log {
    pub(crate) fn append(&self, bytes: impl AsRef<[u8]>) {
        let mut file = OpenOptions::new().append(true).create(true).open(&self.path).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
    }

    /// `members` go over the usual ones, and `null` takes one away. Returns the id.
    pub(crate) fn event(&mut self, kind: &str, members: Value) -> String {
        (self.seq, self.now) = (self.seq + 1, self.now + SignedDuration::from_secs(1));
        let mut event = json!({
            "aep": "0.1", "id": format!("{}-{}", self.session, self.seq), "type": kind,
            "time": self.now.to_string(), "source": self.source, "agent": "opencode",
            "session": self.session, "seq": self.seq,
        });
        let all = event.as_object_mut().unwrap();
        all.extend(members.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        self.append(format!("{event}\n"));
        event["id"].as_str().unwrap().to_owned()
    }

    /// A request to run `line`, whose call has the request's id.
    pub(crate) fn ask(&mut self, line: &str) -> String {
        let id = format!("{}-ask{}", self.session, self.seq);
        let data = json!({
            "project": "shop", "tool": "bash", "command": line, "call_id": id,
            "always": "Allows `git *`.",
        });
        let detail = json!({ "subject": id, "capture": "redacted", "data": data });
        self.event("x.tapline.attention.detail", detail);
        let data = json!({ "kind": "permission", "prompt": format!("May I run {line}") });
        let request = json!({ "id": id, "subject": "bash", "capture": "redacted", "data": data });
        self.event("attention.requested", request)
    }

    /// A command and its ack: `control.accepted`, or else a refusal with this code.
    pub(crate) fn send(&mut self, kind: &str, mut members: Value, refusal: Option<&str>) -> String {
        members["seq"] = Value::Null;
        let sender = members["source"].clone();
        let id = self.event(kind, members);
        let ack = if refusal.is_some() { "control.rejected" } else { "control.accepted" };
        self.event(ack, json!({ "cause": id, "subject": refusal, "taplinesender": sender }));
        id
    }

    /// An answer that settles the request. `sender` has the command's names.
    pub(crate) fn answer(&mut self, request: &str, answer: Value, mut sender: Value) {
        let (by, decision) = (sender["agent"].clone(), answer["option"].clone());
        (sender["subject"], sender["data"]) = (request.into(), json!({ "answer": answer }));
        let command = self.send("control.attention.respond", sender, None);
        let data = json!({ "answer": answer, "by": by, "via": "control" });
        self.event(
            "attention.answered",
            json!({ "subject": request, "cause": command, "data": data }),
        );
        let decision = decision.as_str().unwrap_or("answered");
        self.resolve(request, json!({ "decision": decision, "via": "control", "by": by }));
    }

    pub(crate) fn resolve(&mut self, request: &str, members: Value) {
        let mut data = json!({ "resolution": "answered", "latency_ms": 1500 });
        data.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
        self.event("attention.resolved", json!({ "subject": request, "data": data }));
    }

    pub(crate) fn end_call(&mut self, kind: &str, call: &str, mut data: Value) {
        data["tool"] = json!({ "name": "bash", "call_id": call });
        self.event(kind, json!({ "subject": "bash", "data": data }));
    }
}
