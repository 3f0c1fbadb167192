//! What a person waits for when many sessions are stored: two commands, and the page's first screen.

use std::io::{Read, Write};
use std::net::TcpStream;

use jiff::SignedDuration;
use serde_json::{Value, json};
use tapline_benches::table::{self, Target};
use tapline_benches::traffic;
use tapline_core::aep::Severity;

use crate::agent::{self, Agent};
use crate::program::{self, Sandbox, TOKEN, binary};
use crate::samples::race;
use crate::socket::Socket;
use crate::stored::{self, Template};

/// All fall within the last day, of which a start sends the most again.
const APART: SignedDuration = SignedDuration::from_secs(5);
const ROUNDS: usize = 15;
const ROWS: usize = 50;

/// A running `up`, in which the request of `agent::asked(0, 0)` waits.
pub(crate) struct Viewer<'a> {
    pub(crate) sandbox: &'a Sandbox,
    pub(crate) address: &'a str,
    /// The number of the latest finished session.
    pub(crate) latest: usize,
}

pub(crate) fn many_sessions() {
    let template = Template::of_turns(Severity::Info, 1);
    let stages = [10_000, 100].map(|sessions| {
        let (sandbox, agent) = (Sandbox::with_policy(), Agent::start());
        template.store(&mut stored::journal(&sandbox), sessions, APART);
        let (up, address) = sandbox.up(&agent.url());
        let (mut subscriber, stream) = (Socket::subscriber(&address), agent.stream());
        stream.send([agent::asked(0, 0)]);
        subscriber.await_request(&agent::asked_file(0));
        (up, stream, sandbox, address, sessions)
    });
    let viewers = stages.each_ref().map(|(.., sandbox, address, latest)| Viewer {
        sandbox,
        address,
        latest: *latest,
    });
    compare(&viewers, "with 10,000 stored sessions; with 100");
}

/// Prints what the first waits, beside what the second does.
pub(crate) fn compare([many, few]: &[Viewer<'_>; 2], circumstances: &str) {
    type Look = fn(&Viewer<'_>);
    let looks: [(&str, Look); 3] = [
        ("`sessions`", sessions),
        ("`pending`", pending),
        ("The page's first screen", first_screen),
    ];
    for (name, look) in looks {
        let [many, few] = race(ROUNDS, [&|| look(many), &|| look(few)]).map(|it| it * 1e3);
        table::compare(&format!("{name} {circumstances}"), "ms", many, few, Target::Times(2.0));
    }
}

fn run(viewer: &Viewer<'_>, name: &str) -> String {
    let mut command = viewer.sandbox.command(binary("tapline"));
    command.args([name, "--json", "--relay", &format!("http://{}", viewer.address)]);
    program::output(command.stderr(std::process::Stdio::null()), "")
}

fn sessions(viewer: &Viewer<'_>) {
    let listed = run(viewer, "sessions");
    assert!(listed.lines().count() == ROWS && listed.contains(&traffic::session_id(viewer.latest)));
}

fn pending(viewer: &Viewer<'_>) {
    let listed = run(viewer, "pending");
    assert!(listed.lines().count() == 1 && listed.contains(&agent::asked_file(0)));
}

/// What the page asks for, and parses, before it draws. The drawing is not timed.
fn first_screen(viewer: &Viewer<'_>) {
    let mut socket = Socket::connect(viewer.address, "consumer");
    let filter = json!({ "severity": { "gte": "info" } });
    socket.send([
        json!({ "type": "subscribe", "id": "inbox", "filter": filter, "from": "all" }),
        json!({ "type": "roster", "id": "after-replay", "grouped": true }),
    ]);
    let mut requests = 0;
    socket.read_until("roster", |text| {
        requests += usize::from(text.parse::<Value>().unwrap()["type"] == "attention.requested");
    });
    assert_ne!(requests, 0);

    let (mut stream, mut response) = (TcpStream::connect(viewer.address).unwrap(), String::new());
    let request = format!(
        "GET /history/sessions?limit={ROWS} HTTP/1.1\r\nhost: {}\r\nauthorization: Bearer {TOKEN}\r\nconnection: close\r\n\r\n",
        viewer.address
    );
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    let page: Value = response.split_once("\r\n\r\n").unwrap().1.parse().unwrap();
    assert_eq!(page["sessions"].as_array().unwrap().len(), ROWS);
}
