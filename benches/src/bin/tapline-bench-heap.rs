//! Counts the machine's allocations and the memory that it keeps.
//!
//! Counting slows the allocator, so nothing is timed in this program.

use tapline_benches::host::Host;
use tapline_benches::table::{self, Target};
use tapline_benches::traffic;
use tapline_benches::workload::{TURNS, Workload};
use tapline_core::aep::Severity;

fn main() {
    println!("{}", table::HEAD);
    if table::is_picked("allocations") {
        let (emitted, filtered) = (per_delta(Severity::Debug), per_delta(Severity::Info));
        table::state("Allocations per delta", "", emitted, Some(1.0));
        table::state("Allocations per delta whose severity is filtered", "", filtered, Some(0.0));
    }
    if table::is_picked("heap") {
        let kept_after = |sessions, turns| kilobytes_kept(&Workload::new(sessions, turns));
        let (usual, large) = (kept_after(1, TURNS), kept_after(1, 10 * TURNS));
        table::compare("Heap kept at 10x the events", "KB", large, usual, Target::Times(1.3));
        let huge = kept_after(1, 100 * TURNS);
        table::compare(
            "Heap kept at 100x the events; at 10x",
            "KB",
            huge,
            large,
            Target::Times(1.3),
        );
        let (usual, large) = (kept_after(20, 1), kept_after(200, 1));
        table::compare("Heap kept at 10x the sessions", "KB", large, usual, Target::Times(13.0));
        let with_output = |bytes| kilobytes_kept(&Workload::lengthened(4, "output", bytes));
        let (usual, large) = (with_output(50_000), with_output(500_000));
        table::compare("Heap kept at 10x the tool output size", "KB", large, usual, Target::None);
    }
}

/// The mean number of allocations for a delta, once a first turn has sized the buffers.
fn per_delta(min_severity: Severity) -> f64 {
    let mut host = Host::new(min_severity);
    traffic::turn(0, 0).iter().for_each(|frame| host.feed(frame, drop));
    let (mut deltas, mut events, mut allocations) = (0, 0, 0);
    for frame in (1..=TURNS).flat_map(|turn| traffic::turn(0, turn)) {
        if traffic::is_delta(&frame) {
            deltas += 1;
            allocations +=
                allocation_counter::measure(|| host.feed(&frame, |_| events += 1)).count_total;
        } else {
            host.feed(&frame, drop);
        }
    }
    assert_eq!(events, if min_severity == Severity::Debug { deltas } else { 0 });
    allocations as f64 / f64::from(deltas)
}

fn kilobytes_kept(workload: &Workload) -> f64 {
    let mut kept = None;
    let counts = allocation_counter::measure(|| {
        let host = kept.insert(Host::new(Severity::Debug));
        workload.frames.iter().for_each(|frame| host.feed(frame, drop));
    });
    counts.bytes_current as f64 / 1e3
}
