//! Stands in for OpenCode's server: streams what it is given, and agrees to every write.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use serde_json::{Value, json};
use tapline_benches::{host, traffic};

use crate::socket::PATIENCE;

pub(crate) struct Agent {
    pub(crate) address: SocketAddr,
    streams: Receiver<TcpStream>,
}

impl Agent {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, (attached, streams)) = (listener.local_addr().unwrap(), channel());
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let attached = attached.clone();
                thread::spawn(move || serve(connection, &attached));
            }
        });
        Self { address, streams }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Waits for a bridge to ask for the event stream.
    pub(crate) fn await_attach(&self) -> TcpStream {
        self.streams.recv_timeout(PATIENCE).expect("an attach")
    }

    /// Waits for a bridge, and greets it.
    pub(crate) fn stream(&self) -> Stream {
        let stream = Stream(Mutex::new(self.await_attach()));
        stream.send([traffic::greeting()]);
        stream
    }
}

/// Answers one request.
fn serve(mut connection: TcpStream, attached: &Sender<TcpStream>) -> io::Result<()> {
    connection.set_nodelay(true)?;
    let mut reader = BufReader::new(&connection);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head
        .iter()
        .find_map(|line| line.to_ascii_lowercase().strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; length.unwrap_or(0)])?;

    let ok = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type:";
    let words: Vec<_> = head.iter().take(1).flat_map(|line| line.split(' ')).collect();
    let body = match words[..] {
        ["GET", "/global/event", _] => {
            let head = format!("{ok} text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n");
            connection.write_all(head.as_bytes())?;
            return attached.send(connection).map_err(io::Error::other);
        }
        ["GET", path, _] => host::idle_answer(path),
        _ => "true",
    };
    let response = format!("{ok} application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    connection.write_all(response.as_bytes())
}

/// The event stream to one bridge.
pub(crate) struct Stream(Mutex<TcpStream>);

impl Stream {
    /// Sends frames in one write, each as a chunk of its own.
    pub(crate) fn send(&self, frames: impl IntoIterator<Item = impl AsRef<str>>) {
        let chunk = |frame: &str| format!("{:x}\r\n{frame}\r\n", frame.len());
        let chunks: String = frames.into_iter().map(|frame| chunk(frame.as_ref())).collect();
        self.0.lock().unwrap().write_all(chunks.as_bytes()).unwrap();
    }
}

/// The file that the ask with this number wants to create, by which its event is known.
pub(crate) fn asked_file(ask: usize) -> String {
    format!("file-{ask}.txt")
}

pub(crate) fn asked(session: usize, ask: usize) -> String {
    let command = format!("touch {}", asked_file(ask));
    let properties = json!({
        "id": format!("per_{ask}"),
        "sessionID": traffic::session_id(session),
        "permission": "bash",
        "patterns": [command],
        "metadata": { "command": command },
        "always": ["touch *"],
    });
    frame("permission.asked", &properties)
}

pub(crate) fn replied(session: usize, ask: usize) -> String {
    let properties = json!({
        "sessionID": traffic::session_id(session),
        "requestID": format!("per_{ask}"),
        "reply": "once",
    });
    frame("permission.replied", &properties)
}

pub(crate) fn compacted(session: usize) -> String {
    frame("session.compacted", &json!({ "sessionID": traffic::session_id(session) }))
}

pub(crate) fn heartbeat() -> String {
    frame("server.heartbeat", &json!({}))
}

fn frame(kind: &str, properties: &Value) -> String {
    format!("data: {{\"id\":\"evt_0\",\"type\":\"{kind}\",\"properties\":{properties}}}\n\n")
}
