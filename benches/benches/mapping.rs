//! Times the mapping hot path beside its baseline, and as its input grows tenfold.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use tapline_benches::workload::{GROWTHS, TURNS, Workload};

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(3))
        .configure_from_args();
    hot_path(&mut criterion);
    growth(&mut criterion);
    criterion.final_summary();
}

fn hot_path(criterion: &mut Criterion) {
    let workload = Workload::new(1, TURNS);
    let mut group = criterion.benchmark_group("realistic");
    group.throughput(Throughput::Elements(workload.frames.len() as u64));
    group.bench_function("tapline", |bencher| bencher.iter(|| workload.map()));
    group.bench_function("Value round trip", |bencher| bencher.iter(|| workload.round_trip()));
}

fn growth(criterion: &mut Criterion) {
    for growth in GROWTHS {
        let mut group = criterion.benchmark_group(growth.name);
        group.sampling_mode(SamplingMode::Flat);
        for times in [1, 10] {
            let workload = (growth.at)(times);
            group.throughput(match growth.per_byte {
                true => Throughput::Bytes(workload.bytes() as u64),
                false => Throughput::Elements(workload.events as u64),
            });
            group.bench_function(format!("{times}x"), |bencher| bencher.iter(|| workload.map()));
        }
    }
}
