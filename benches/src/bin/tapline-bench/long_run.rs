//! What one `up` holds, and how fast it answers, after many sessions have come and gone.

use std::ops::RangeInclusive;
use std::thread::sleep;
use std::time::Duration;

use tapline_benches::table::{self, Target};
use tapline_benches::traffic;
use tapline_journal::Home;

use crate::agent;
use crate::history::{self, Viewer};
use crate::stage::{Runtime, Stage};

pub(crate) fn many_sessions() {
    let mut many = Stage::new(Runtime::Up);
    let [(memory_before, files_before), (memory, files)] =
        [1..=1000, 1001..=10_000].map(|numbers| {
            finish(&mut many, numbers);
            (many.adapter.peak_megabytes(), many.adapter.open_files() as f64)
        });
    let circumstances = "of `up` after 10,000 finished sessions; after 1,000";
    let target = Target::Times(1.3);
    table::compare(&format!("Peak memory {circumstances}"), "MB", memory, memory_before, target);
    table::compare(&format!("Open files {circumstances}"), "", files, files_before, target);

    let mut few = Stage::new(Runtime::Up);
    finish(&mut few, 1..=100);
    for stage in [&mut many, &mut few] {
        stage.stream.send([agent::asked(0, 0)]);
        stage.subscriber.await_request(&agent::asked_file(0));
    }
    let viewers = [(&many, 10_000), (&few, 100)].map(|(stage, latest)| Viewer {
        sandbox: &stage.sandbox,
        address: &stage.address,
        latest,
    });
    history::compare(&viewers, "after 10,000 sessions in one run; after 100");
}

/// Plays a turn of each session, and waits until all is sealed.
fn finish(stage: &mut Stage, numbers: RangeInclusive<usize>) {
    let turn: String =
        traffic::turn(0, 0).into_iter().filter(|it| !traffic::is_delta(it)).collect();
    for number in numbers {
        stage.stream.send([turn.replace(&traffic::session_id(0), &traffic::session_id(number))]);
        assert_eq!(stage.subscriber.expect("run.finished")["session"], traffic::session_id(number));
    }
    let home = Home::new(stage.sandbox.state());
    let is_sealed = (0..30).any(|_| {
        stage.stream.send([agent::heartbeat()]);
        sleep(Duration::from_secs(1));
        let report = home.verify(None, &[]).unwrap();
        assert_eq!(report.findings, []);
        report.unsealed.is_empty()
    });
    assert!(is_sealed);
}
