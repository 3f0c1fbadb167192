//! Maps a recorded event stream, on a virtual clock that follows the timestamps in it.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use regex::bytes::Regex;

use crate::framing::{Frames, TooLarge};
use crate::{Config, Effect, Input, Machine, Mode, Start};

/// How much of a recording may wait for its first timestamp.
const UNTIMED_BYTES: usize = 256 * 1024;

/// Times of the past, in Unix milliseconds. Those of the future, such as a retry's, have other names.
static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?-u)"(?:time|created|updated|completed|start|end)":(\d{13})\b"#;
    Regex::new(pattern).expect("the pattern is a constant")
});

/// Runs a recorded SSE body through a [`Machine`]. The same recording gives the same bytes.
///
/// It is read-only, and its only effects are [`Effect::Emit`] and [`Effect::Notice`].
#[derive(Debug)]
pub struct Replay {
    machine: Machine,
    frames: Frames,
    /// The wall clock at the first frame, if it is not to be the recording's own.
    start: Option<SystemTime>,
    first_timestamp: Option<u64>,
    untimed: Vec<Vec<u8>>,
    untimed_bytes: usize,
    now: Duration,
    frames_read: u64,
}

impl Replay {
    /// A companion's view, unless `config.bridge` says primary.
    pub fn new(config: Config) -> Self {
        let bridge = config.bridge.or(Some(Mode::Companion));
        let config = Config {
            bridge,
            control: false,
            accept_prompts: false,
            plugins: false,
            relay: false,
            journal: false,
            ..config
        };
        Self {
            machine: Machine::assemble(config, Start::new(0, 0, SystemTime::UNIX_EPOCH), true),
            frames: Frames::default(),
            start: None,
            first_timestamp: None,
            untimed: Vec::new(),
            untimed_bytes: 0,
            now: Duration::ZERO,
            frames_read: 0,
        }
    }

    /// Dates the first frame `start`, and the others as far from it as they were recorded.
    pub fn starting_at(self, start: SystemTime) -> Self {
        Self { start: Some(start), ..self }
    }

    /// Takes the next part of the recording.
    pub fn feed(&mut self, mut bytes: &[u8]) {
        let mut frames = std::mem::take(&mut self.frames);
        while let Some(frame) = frames.next(&mut bytes) {
            self.take(frame);
        }
        self.frames = frames;
    }

    /// Ends the recording: a last frame counts without its blank line, and every timer runs out.
    pub fn finish(&mut self) {
        self.feed(b"\n\n\n");
        self.begin(0);
        self.advance(Duration::MAX);
    }

    /// The next event or notice.
    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.machine.poll_effect()
    }

    /// How many frames held an agent's event, heartbeats included.
    pub fn frames_read(&self) -> u64 {
        self.frames_read
    }

    fn take(&mut self, frame: Result<&[u8], TooLarge>) {
        let timestamp = frame.as_ref().ok().and_then(|frame| latest_timestamp(frame));
        if let (Ok(frame), None, None) = (&frame, timestamp, self.first_timestamp)
            && self.untimed_bytes + frame.len() <= UNTIMED_BYTES
        {
            self.untimed_bytes += frame.len();
            return self.untimed.push(frame.to_vec());
        }
        let first = self.begin(timestamp.unwrap_or_default());
        self.advance(Duration::from_millis(timestamp.unwrap_or_default().saturating_sub(first)));
        self.read(frame);
    }

    /// Sets the clock if that is still to do, and returns the recording's first timestamp.
    fn begin(&mut self, timestamp: u64) -> u64 {
        if self.first_timestamp.is_none() {
            let recorded = SystemTime::UNIX_EPOCH + Duration::from_millis(timestamp);
            self.machine.handle(self.now, Input::WallClock(self.start.unwrap_or(recorded)));
            std::mem::take(&mut self.untimed).iter().for_each(|frame| self.read(Ok(frame)));
        }
        *self.first_timestamp.get_or_insert(timestamp)
    }

    fn read(&mut self, frame: Result<&[u8], TooLarge>) {
        self.frames_read += u64::from(self.machine.cx.any_feed(|feed, cx| feed.replay(frame, cx)));
    }

    /// Stops at each timer on the way, so that what it emits has its own time.
    fn advance(&mut self, to: Duration) {
        while let Some((timer, _)) = self.machine.cx.sessions.earliest().filter(|it| it.0 <= to) {
            self.machine.handle(timer, Input::Tick);
        }
        if to < Duration::MAX {
            self.now = self.now.max(to);
            self.machine.handle(self.now, Input::Tick);
        }
    }
}

fn latest_timestamp(frame: &[u8]) -> Option<u64> {
    let digits = TIMESTAMP.captures_iter(frame).filter_map(|found| found.get(1));
    digits.filter_map(|digits| str::from_utf8(digits.as_bytes()).ok()?.parse().ok()).max()
}
