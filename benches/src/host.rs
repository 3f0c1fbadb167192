//! Drives a primary bridge through the machine's public API, with no socket and no journal.

use std::time::{Duration, SystemTime};

use tapline_core::aep::Severity;
use tapline_core::{Config, Effect, Id, Input, Machine, Mode, Profile, Record, Start};

use crate::traffic;

/// The time between two reads, so that timestamps and timers do their work.
const STEP: Duration = Duration::from_micros(500);
/// The most that one read from a socket gives.
const READ_BYTES: usize = 64 * 1024;

/// A machine that is attached to an agent's stream.
#[derive(Debug)]
pub struct Host {
    machine: Machine,
    stream: Id,
    now: Duration,
}

impl Host {
    /// Attaches a machine that emits events from `min_severity` up.
    pub fn new(min_severity: Severity) -> Self {
        let mut config = Config::new(Profile::OPENCODE);
        config.bridge = Some(Mode::Primary);
        config.min_severity = min_severity;
        let start = SystemTime::UNIX_EPOCH + Duration::from_secs(1_798_216_046);
        let mut machine = Machine::new(config, Start::new(1, 7, start));
        let now = Duration::ZERO;
        machine.handle(now, Input::Tick);
        let Some(Effect::Http { id, .. }) = machine.poll_effect() else {
            panic!("a bridge begins by asking for the stream");
        };
        machine.handle(now, Input::Opened { id, status: 200, content_type: "text/event-stream" });
        let mut host = Self { machine, stream: id, now };
        host.feed(traffic::greeting(), drop);
        host
    }

    /// Gives the machine one frame in reads of its own, as frames come from a live agent.
    pub fn feed(&mut self, frame: &str, mut consume: impl FnMut(Record)) {
        for bytes in frame.as_bytes().chunks(READ_BYTES) {
            self.now += STEP;
            self.machine.handle(self.now, Input::Data { id: self.stream, bytes });
            while let Some(effect) = self.machine.poll_effect() {
                match effect {
                    Effect::Emit(record) => consume(record),
                    Effect::Http { id, request } => self.answer(id, &request.path),
                    Effect::Notice(notice) if notice.severity < Severity::Warning => {}
                    other => panic!("the machine did not expect this traffic: {other:?}"),
                }
            }
        }
    }

    fn answer(&mut self, id: Id, path: &str) {
        let bytes = idle_answer(path).as_bytes();
        let content_type = "application/json";
        self.machine.handle(self.now, Input::Opened { id, status: 200, content_type });
        self.machine.handle(self.now, Input::Data { id, bytes });
        self.machine.handle(self.now, Input::Done { id, result: Ok(()) });
    }
}

/// What an agent with no open work answers to a `GET` of `path`.
pub fn idle_answer(path: &str) -> &'static str {
    match path.split('?').next() {
        Some("/path") => r#"{"directory":"/home/user/proj"}"#,
        Some("/session/status") => "{}",
        _ => "[]",
    }
}
