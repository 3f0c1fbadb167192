//! The time from a bridge's start to its attach, when it has a large journal to restore.

use std::time::Instant;

use tapline_benches::host::Host;
use tapline_benches::table::{self, Target};
use tapline_benches::traffic;
use tapline_core::aep::Severity;
use tapline_core::{Channel, Profile};
use tapline_journal::{Home, Journal};

use crate::agent::Agent;
use crate::program::Sandbox;
use crate::samples::median;
use crate::socket::Socket;

const SESSIONS: usize = 200;
const TURNS: usize = 5;
const STARTS: usize = 5;

pub(crate) fn large_journal() {
    let (empty, full) = (Sandbox::new(), Sandbox::new());
    let (events, bytes) = write_journal(&full);
    let [figure, baseline] = [&full, &empty].map(|sandbox| {
        median(&(0..STARTS).map(|_| milliseconds_to_attach(sandbox)).collect::<Vec<_>>())
    });
    check_restored(&full);
    let megabytes = bytes / 1_000_000;
    let measure = format!("Start with {events} events ({megabytes} MB) in the journal; with none");
    table::compare(&measure, "ms", figure, baseline, Target::None);
}

/// Writes whole turns of every session, and leaves one more open. Gives the events and their bytes.
fn write_journal(sandbox: &Sandbox) -> (usize, usize) {
    let (home, channel) = (sandbox.home().join(".aep"), Channel::Primary.name(&Profile::OPENCODE));
    let mut journal = Journal::open(&Home::new(home), &channel).unwrap();
    let (mut host, mut events, mut bytes) = (Host::new(Severity::Debug), 0, 0);
    let whole = (0..SESSIONS * TURNS).flat_map(|count| traffic::turn(count / TURNS, count % TURNS));
    let open = traffic::turn(0, TURNS).into_iter().take_while(|frame| !traffic::is_delta(frame));
    for frame in whole.chain(open) {
        host.feed(&frame, |record| {
            journal.append(record.session(), record.json()).unwrap();
            (events, bytes) = (events + 1, bytes + record.json().len() + 1);
        });
    }
    journal.locate(&traffic::session_id(0), "/home/user/proj").unwrap();
    (events, bytes)
}

fn milliseconds_to_attach(sandbox: &Sandbox) -> f64 {
    let (agent, (_relay, address)) = (Agent::start(), sandbox.relay());
    let start = Instant::now();
    let _bridge = sandbox.bridge("tapline", &agent.url(), &address);
    let _connection = agent.await_attach();
    start.elapsed().as_secs_f64() * 1e3
}

/// The agent has no open work, so a bridge that has restored the open run ends it.
fn check_restored(sandbox: &Sandbox) {
    let (agent, (_relay, address)) = (Agent::start(), sandbox.relay());
    let mut subscriber = Socket::subscriber(&address);
    let _bridge = sandbox.bridge("tapline", &agent.url(), &address);
    let _stream = agent.stream();
    assert_eq!(subscriber.expect("run.cancelled")["session"], traffic::session_id(0));
}
