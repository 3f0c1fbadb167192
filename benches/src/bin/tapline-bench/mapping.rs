//! The mapping hot path beside its two baselines, and as its input grows tenfold.

use std::process::Command;

use tapline_benches::table::{self, Target};
use tapline_benches::workload::{GROWTHS, TURNS, Workload};

use crate::{program, samples};

pub(crate) fn hot_path() {
    let workload = Workload::new(1, TURNS);
    let [mapping, round_trip] = samples::race(200, [&|| workload.map(), &|| workload.round_trip()])
        .map(|seconds| seconds * 1e9 / workload.frames.len() as f64);
    let measure = "Mapping, per frame; a `serde_json::Value` round trip";
    table::compare(measure, "ns", mapping, round_trip, Target::Times(0.45));

    let mut node = Command::new("node");
    let printed =
        program::output(node.arg(program::script("round-trip.mjs")), &workload.frames.concat());
    let measure = "Mapping, per frame; Node's `JSON.parse` and `JSON.stringify`";
    table::compare(measure, "ns", mapping, printed.trim().parse().unwrap(), Target::Fraction(3.0));
}

pub(crate) fn growth() {
    for growth in GROWTHS {
        let (usual, large) = ((growth.at)(1), (growth.at)(10));
        let [usual_seconds, large_seconds] = samples::race(30, [&|| usual.map(), &|| large.map()]);
        let (per, count): (_, fn(&Workload) -> f64) = match growth.per_byte {
            true => ("KB", |workload| workload.bytes() as f64 / 1e3),
            false => ("event", |workload| workload.events as f64),
        };
        table::compare(
            &format!("Time per {per} at 10x the {}", growth.name),
            "ns",
            large_seconds * 1e9 / count(&large),
            usual_seconds * 1e9 / count(&usual),
            Target::Times(1.3),
        );
    }
}
