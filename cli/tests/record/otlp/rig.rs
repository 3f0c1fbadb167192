//! A collector that answers as a test says, and `tapline up` beside it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::{Value, json};
use tapline_scenarios::{Server, eventually};

use crate::journal::{Folder, Log};

pub(super) const TAKEN: &str = "200 OK\r\ncontent-type: application/json\r\n\r\n{}";

#[derive(Clone)]
pub(super) struct Received {
    pub(super) at: Instant,
    /// The request's line and headers.
    pub(super) head: String,
    /// The ids of the events of the tests' own logs.
    pub(super) ids: Vec<String>,
    pub(super) body: Value,
    pub(super) was_taken: bool,
}

pub(super) struct Collector {
    pub(super) url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Collector {
    /// `answer` gets a request's ids, and how many came before it. It gives the response after its
    /// `HTTP/1.1`, or nothing to hang up.
    pub(super) fn start(answer: impl Fn(&[String], usize) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let received = Arc::new(Mutex::new(Vec::new()));
        let all = received.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(mut request) = read(&stream) else { continue };
                let mut all = all.lock().unwrap();
                let response = answer(&request.ids, all.len());
                request.was_taken = response.starts_with("200");
                all.push(request);
                if let Some((head, body)) = response.split_once("\r\n\r\n") {
                    let length = format!("connection: close\r\ncontent-length: {}", body.len());
                    write!(stream, "HTTP/1.1 {head}\r\n{length}\r\n\r\n{body}").ok();
                }
            }
        });
        Self { url, received }
    }

    pub(super) fn taking_all() -> Self {
        Self::start(|_, _| TAKEN.to_owned())
    }

    pub(super) fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    /// The ids of all that it has taken, once `last` is among them.
    pub(super) fn taken_up_to(&self, last: &str) -> Vec<String> {
        eventually(last, || {
            let taken = self.received().into_iter().filter(|request| request.was_taken);
            let ids: Vec<_> = taken.flat_map(|request| request.ids).collect();
            ids.iter().any(|id| id == last).then_some(ids)
        })
    }
}

pub(super) fn start_up(folder: &Folder, variables: &[(&str, &str)]) -> Server {
    let mut up = folder.command("up --port 0");
    up.env("AEP_ADAPTER_PORT", "0").envs(variables.iter().copied());
    let up = Server::start(up.stderr(File::create(folder.path("up.log")).unwrap()));
    assert_ne!(up.link, "", "{}", logged(folder));
    up
}

pub(super) fn configure(folder: &Folder, endpoint: &str, more: &str) {
    let usual = format!("endpoint = '{endpoint}'\nprotocol = 'http/json'\ninterval_ms = 20");
    fs::write(folder.path("config.toml"), format!("[export.otlp]\n{usual}\n{more}")).unwrap();
}

pub(super) fn emit(log: &mut Log, count: usize) -> Vec<String> {
    (0..count).map(|_| log.event("progress.status", json!({}))).collect()
}

pub(super) fn logged(folder: &Folder) -> String {
    fs::read_to_string(folder.path("up.log")).unwrap()
}

/// What a command says on standard error, once that has these words.
pub(super) fn told(folder: &Folder, words: &str) -> String {
    eventually(words, || Some(notes(folder)).filter(|notes| notes.contains(words)))
}

pub(super) fn notes(folder: &Folder) -> String {
    String::from_utf8(folder.run("usage --json").stderr).unwrap()
}

/// Each log record of a request, with its attributes and its resource's as plain objects.
pub(super) fn records(request: &Value) -> Vec<Value> {
    let mut records = Vec::new();
    for logs in request["resourceLogs"].as_array().unwrap() {
        for mut record in logs["scopeLogs"][0]["logRecords"].as_array().unwrap().clone() {
            record["resource"] = members(&logs["resource"]["attributes"]);
            record["attributes"] = members(&record["attributes"]);
            record["body"] = plain(&record["body"]);
            records.push(record);
        }
    }
    records
}

fn members(pairs: &Value) -> Value {
    let pairs = pairs.as_array().unwrap().iter();
    pairs.map(|pair| (pair["key"].as_str().unwrap(), plain(&pair["value"]))).collect()
}

fn plain(any: &Value) -> Value {
    match any.as_object().and_then(|any| any.iter().next()) {
        Some((kind, value)) if kind == "intValue" => value.as_str().unwrap().parse().unwrap(),
        Some((kind, value)) if kind == "kvlistValue" => members(&value["values"]),
        Some((kind, value)) if kind == "arrayValue" => {
            value["values"].as_array().unwrap().iter().map(plain).collect()
        }
        Some((_, value)) => value.clone(),
        None => Value::Null,
    }
}

fn read(stream: &TcpStream) -> Option<Received> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).ok().filter(|length| *length > 0)?;
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "))?;
    let body: Value = serde_json::from_reader(stream.take(length.parse().ok()?)).ok()?;
    let ids = records(&body).into_iter().filter_map(|record| {
        record["attributes"]["aep.event_id"].as_str().filter(|id| id.contains('-')).map(Into::into)
    });
    Some(Received { at: Instant::now(), head, ids: ids.collect(), body, was_taken: false })
}
