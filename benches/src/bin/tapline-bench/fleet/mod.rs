//! Two relays on one NATS server, with a thousand emitters, beside a bare JetStream publisher.

mod bare;
mod crowd;

use std::fs;
use std::time::{Duration, Instant};

use serde_json::Value;
use tapline_benches::table::{self, Target};
use tapline_scenarios::eventually;

use self::crowd::{CONSUMERS, Crowd, EMITTERS, SESSIONS};
use crate::program::{Sandbox, Server, binary};
use crate::samples::{median, quantile};

/// Without optimisation a relay is over ten times slower, and gets a tenth of the work.
const SHARE: u32 = if cfg!(debug_assertions) { 10 } else { 1 };
/// How far back a relay that starts reads.
const WINDOW: u64 = 200_000;
/// Of each emitter, which asks for a pong after every `crowd::BATCH`.
const FLOOD_EVENTS: usize = 200 / SHARE as usize;
const STEADY_PER_SECOND: u32 = 2000 / SHARE;
const STEADY_TIME: Duration = Duration::from_secs(10);

pub(crate) fn scale() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(measure());
}

async fn measure() {
    let sandbox = Sandbox::new();
    let (nats, url) = start_nats(&sandbox);
    let events = (EMITTERS * FLOOD_EVENTS) as f64;
    let bare_seconds = bare::publish(&url, EMITTERS * FLOOD_EVENTS).await;

    let start =
        || Server::listening(sandbox.command(binary("tapline")).args(["relay", "--nats", &url]));
    let relays = [start(), start()];
    let sum =
        |figure: fn(&Server) -> f64| relays.iter().map(|(relay, _)| figure(relay)).sum::<f64>();
    let empty = sum(Server::peak_megabytes);
    let mut crowd = Crowd::connect(relays.each_ref().map(|(_, address)| &**address)).await;
    let each = (sum(Server::peak_megabytes) - empty) * 1e3 / (EMITTERS + CONSUMERS) as f64;

    let began = Instant::now();
    crowd.start_sessions().await;
    let opening = SESSIONS as f64 / began.elapsed().as_secs_f64();
    crowd.settle().await;

    let (relays_before, nats_before) = (sum(Server::processor_seconds), nats.processor_seconds());
    let began = Instant::now();
    crowd.flood(FLOOD_EVENTS).await;
    let seconds = began.elapsed().as_secs_f64();
    let relay_time = (sum(Server::processor_seconds) - relays_before) * 1e6 / events;
    let nats_time = (nats.processor_seconds() - nats_before) * 1e6 / events;
    let (stored, bytes) = bare::stream_size(&url, "tapline-events").await;
    assert_eq!(stored as usize, crowd.sent(), "the stream has each event once");

    let began = Instant::now();
    let (newcomer, _) = start();
    let (start_time, read) = (
        began.elapsed().as_secs_f64(),
        newcomer.processor_seconds() * 1e6 / stored.min(WINDOW) as f64,
    );
    drop(newcomer);
    let asks = crowd.ask_steadily(STEADY_PER_SECOND, STEADY_TIME).await;
    let lost = crowd.lost();

    let who = format!("{EMITTERS} emitters, {SESSIONS} sessions and {CONSUMERS} consumers");
    let measure =
        format!("Fleet of two relays, {who}: events a second; a bare JetStream publisher");
    table::compare(&measure, "", events / seconds, events / bare_seconds, Target::None);
    table::state(&format!("Fleet: events lost, of {}", crowd.sent()), "", lost as f64, Some(0.0));
    let measure = |what| {
        format!("Fleet: ask to every consumer, at {STEADY_PER_SECOND} events a second, {what}")
    };
    table::state(&measure("p99"), "µs", quantile(&asks, 0.99), None);
    table::state(&measure("median"), "µs", median(&asks), None);
    let figures = [
        ("memory for each connection", "KB", each),
        ("a relay's peak memory", "MB", sum(Server::peak_megabytes) / 2.0),
        (
            "`take`, the rest of the two relays' processor time per event",
            "µs",
            relay_time - 2.0 * read,
        ),
        ("`read`, a relay's processor time to read an event from the stream", "µs", read),
        ("`store`, NATS's processor time per event", "µs", nats_time),
        ("`size`, an event in the stream", "bytes", (bytes / stored) as f64),
        ("new sessions a second", "", opening),
        ("a relay's start on a full stream", "s", start_time),
    ];
    for (name, unit, figure) in figures {
        table::state(&format!("Fleet: {name}"), unit, figure, None);
    }
}

fn start_nats(sandbox: &Sandbox) -> (Server, String) {
    let arguments = "-js -a 127.0.0.1 -p -1 -sd . --ports_file_dir .".split(' ');
    let server = Server::start(sandbox.command("nats-server").args(arguments));
    let ports: Value = eventually("nats-server to start", || {
        let files = fs::read_dir(sandbox.path()).unwrap().flatten();
        files.flat_map(|file| fs::read_to_string(file.path())).find_map(|text| text.parse().ok())
    });
    (server, ports["nats"][0].as_str().unwrap().to_owned())
}
