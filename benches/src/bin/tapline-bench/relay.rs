//! What the relay spends on each event, as its subscribers multiply.

use std::hint::black_box;
use std::sync::mpsc::channel;
use std::thread;

use serde_json::Value;
use tapline_benches::host::Host;
use tapline_benches::table::{self, Target};
use tapline_benches::traffic;
use tapline_benches::workload::TURNS;
use tapline_core::aep::Severity;

use crate::program::Sandbox;
use crate::samples;
use crate::socket::{PATIENCE, Socket};

pub(crate) fn fan_out() {
    let mut host = Host::new(Severity::Debug);
    let mut turns = vec![Vec::new(); TURNS];
    for (number, events) in turns.iter_mut().enumerate() {
        for frame in traffic::turn(0, number) {
            host.feed(&frame, |record| events.push(record.json().to_owned()));
        }
    }
    let events = turns.concat();
    let round_trip = || {
        for event in &events {
            black_box(serde_json::from_str::<Value>(event).unwrap().to_string());
        }
    };
    let baseline = samples::race(20, [&round_trip])[0] * 1e6 / events.len() as f64;
    let alone = samples::median(&[(); 5].map(|()| microseconds_per_event(&turns, 1)));
    let measure =
        "Relay's processor time per event, 1 subscriber; a `serde_json::Value` round trip";
    table::compare(measure, "µs", alone, baseline, Target::Times(3.5));
    for subscribers in [10, 100] {
        let measure = format!("The same, {subscribers} subscribers; 1 subscriber");
        let figure = microseconds_per_event(&turns, subscribers);
        table::compare(&measure, "µs", figure, alone, Target::None);
    }
}

/// Publishes each turn when all have the one before, so that the relay has no cause to shed any.
fn microseconds_per_event(turns: &[Vec<String>], subscribers: usize) -> f64 {
    let sandbox = Sandbox::new();
    let (relay, address) = sandbox.relay();
    let mut emitter = Socket::connect(&address, "emitter");
    let (turn_read, turns_read) = channel();
    thread::scope(|scope| {
        for _ in 0..subscribers {
            let (mut subscriber, turn_read) = (Socket::subscriber(&address), turn_read.clone());
            scope.spawn(move || {
                for events in turns {
                    events.iter().for_each(|event| assert_eq!(subscriber.read().as_str(), event));
                    turn_read.send(()).unwrap();
                }
            });
        }
        let before = relay.processor_seconds();
        for events in turns {
            emitter.send(events);
            (0..subscribers).for_each(|_| turns_read.recv_timeout(PATIENCE).unwrap());
        }
        let events: usize = turns.iter().map(Vec::len).sum();
        (relay.processor_seconds() - before) * 1e6 / events as f64
    })
}
