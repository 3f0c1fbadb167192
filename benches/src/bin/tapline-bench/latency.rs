//! How long a person waits: for an ask to reach them, and for their answer to be acknowledged.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tapline_benches::table::{self, Target};
use tapline_benches::traffic;
use tapline_benches::workload::DELTA;
use tapline_scenarios::respond;

use crate::agent::{self, Stream};
use crate::samples::{median, quantile, seconds};
use crate::socket::has_type;
use crate::stage::{Runtime, Stage};

const SESSIONS: usize = 200;
const ASKS: usize = 1000;
/// No multiple of the load's period, so that asks fall on every part of it.
const ASK_EVERY: Duration = Duration::from_micros(10_037);
const DELTAS_PER_MILLISECOND: usize = 20;
const COMMANDS: usize = 300;

pub(crate) fn ask() {
    ask_under_load(Runtime::Up);
}

pub(crate) fn ask_among_relayed_deltas() {
    ask_under_load(Runtime::Bridge);
}

fn ask_under_load(runtime: Runtime) {
    let mut stage = Stage::new(runtime);
    let deltas = open_runs(&mut stage, SESSIONS);
    let (unloaded, _) = time_asks(&mut stage, 0, |_| {});

    let bursts = (ASK_EVERY * ASKS as u32).as_millis() as usize;
    let (loaded, relayed) = time_asks(&mut stage, ASKS, |stream| {
        let mut deltas = deltas.iter().cycle();
        on_schedule(bursts, Duration::from_millis(1), |_| {
            stream.send(deltas.by_ref().take(DELTAS_PER_MILLISECOND));
        });
    });
    let measure = |what| format!("Ask to a subscriber through {runtime}, {what}, loaded; unloaded");
    let (loaded_p99, unloaded_p99) = (quantile(&loaded, 0.99), quantile(&unloaded, 0.99));
    table::compare(&measure("p99"), "µs", loaded_p99, unloaded_p99, Target::Times(3.0));
    table::compare(&measure("median"), "µs", median(&loaded), median(&unloaded), Target::None);
    table::state(&format!("Asks lost, of {ASKS}"), "", (ASKS - loaded.len()) as f64, Some(0.0));
    if runtime.relays_deltas() {
        let sent = bursts * DELTAS_PER_MILLISECOND;
        table::state(&format!("Deltas shed, of {sent}"), "", (sent - relayed) as f64, None);
    }
}

/// Plays each session's turn up to its first delta, and gives the deltas of all, interleaved.
fn open_runs(stage: &mut Stage, sessions: usize) -> Vec<String> {
    for session in 0..sessions {
        let turn = traffic::turn(session, 0);
        stage.stream.send(turn.iter().take_while(|frame| !traffic::is_delta(frame)));
        stage.subscriber.expect("run.started");
    }
    traffic::interleaved(sessions, 1).filter(|frame| traffic::is_delta(frame)).collect()
}

/// Gives the microseconds that each ask took, and the number of deltas that came among them.
///
/// Asks go out on a schedule, whether or not the last has arrived, so that a stall counts in full.
fn time_asks(
    stage: &mut Stage,
    first: usize,
    load: impl FnOnce(&Stream) + Send,
) -> (Vec<f64>, usize) {
    let Stage { stream, subscriber, .. } = stage;
    let (mut sent, mut arrivals, mut deltas) = (Vec::new(), Vec::new(), 0);
    thread::scope(|scope| {
        scope.spawn(|| {
            subscriber.read_until("session.compacted", |json| {
                if has_type(json, DELTA) {
                    deltas += 1;
                } else if has_type(json, "attention.requested") {
                    arrivals.push((Instant::now(), json.to_owned()));
                }
            })
        });
        let loading = scope.spawn(|| load(stream));
        on_schedule(2 * ASKS, ASK_EVERY / 2, |step| {
            let ask = first + step / 2;
            if step % 2 == 0 {
                let frame = agent::asked(ask % SESSIONS, ask);
                sent.push((Instant::now(), agent::asked_file(ask)));
                stream.send([frame]);
            } else {
                stream.send([agent::replied(ask % SESSIONS, ask)]);
            }
        });
        loading.join().unwrap();
        // It marks the end.
        stream.send([agent::compacted(0)]);
    });
    let waits = sent.iter().filter_map(|(sent, file)| {
        let (arrived, _) = arrivals.iter().find(|(_, json)| json.contains(file))?;
        Some(arrived.duration_since(*sent).as_secs_f64() * 1e6)
    });
    (waits.collect(), deltas)
}

/// Takes `steps` steps, one each `period`. A late one is made up for, so the rate holds.
fn on_schedule(steps: usize, period: Duration, mut step: impl FnMut(usize)) {
    let start = Instant::now();
    for number in 0..steps {
        thread::sleep((period * number as u32).saturating_sub(start.elapsed()));
        step(number);
    }
}

pub(crate) fn command() {
    for runtime in [Runtime::Bridge, Runtime::Mini] {
        let mut stage = Stage::new(runtime);
        open_runs(&mut stage, 1);
        let audit = File::create(stage.sandbox.path().join("audit")).unwrap();
        let (mut through_tapline, mut direct) = (Vec::new(), Vec::new());
        for ask in 0..COMMANDS {
            stage.stream.send([agent::asked(0, ask)]);
            let command = respond(&stage.subscriber.expect("attention.requested"), "once");
            through_tapline.push(seconds(|| {
                stage.subscriber.send([&command]);
                assert_eq!(stage.subscriber.expect("control.accepted")["cause"], command["id"]);
            }));
            stage.stream.send([agent::replied(0, ask)]);
            stage.subscriber.expect("attention.resolved");
            direct.push(seconds(|| record_and_post(&stage, &audit, &command)));
        }
        let measure = format!("Command to its ack through {runtime}; one synced line and one POST");
        let (figure, baseline) = (median(&through_tapline) * 1e3, median(&direct) * 1e3);
        table::compare(&measure, "ms", figure, baseline, Target::None);
    }
}

/// The least that an audited answer can cost.
fn record_and_post(stage: &Stage, mut audit: &File, command: &Value) {
    audit.write_all(format!("{command}\n").as_bytes()).and_then(|()| audit.sync_data()).unwrap();
    let (mut connection, mut response) =
        (TcpStream::connect(stage.agent.address).unwrap(), String::new());
    connection.write_all(b"POST /permission HTTP/1.1\r\n\r\n").unwrap();
    connection.read_to_string(&mut response).unwrap();
    assert!(response.ends_with("true"));
}
