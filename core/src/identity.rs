//! Ids, timestamps and jitter, all derived from the seed and the wall clock given at the start.

use std::fmt::Write;
use std::time::{Duration, SystemTime};

const CROCKFORD: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

/// SplitMix64. Ids need to be distinct, not secret.
#[derive(Debug)]
pub(crate) struct Random(u64);

impl Random {
    pub(crate) fn new(seed: u64, epoch: u64) -> Self {
        Self(Self(seed).next() ^ epoch.rotate_left(32))
    }

    pub(crate) fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Ulid([u8; 26]);

impl Ulid {
    pub(crate) fn new(unix_millis: u64, random: &mut Random) -> Self {
        let mut text = [0; 26];
        let bits = random.next();
        spell(&mut text[..10], unix_millis);
        spell(&mut text[10..22], bits >> 4);
        spell(&mut text[22..], random.next() << 4 | bits & 15);
        Self(text)
    }

    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

fn spell(digits: &mut [u8], mut number: u64) {
    for digit in digits.iter_mut().rev() {
        *digit = CROCKFORD[number as usize & 31];
        number >>= 5;
    }
}

/// Turns the host's `now` into calendar time.
#[derive(Debug, Default)]
pub(crate) struct WallClock {
    unix_millis_at_zero: i64,
    second: Option<u64>,
    /// Formatting is the slow part, so the text up to the second is kept.
    text: String,
}

impl WallClock {
    pub(crate) fn set(&mut self, now: Duration, time: SystemTime) {
        let unix = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        self.unix_millis_at_zero = signed_millis(unix) - signed_millis(now);
    }

    pub(crate) fn unix_millis(&self, now: Duration) -> u64 {
        self.unix_millis_at_zero.saturating_add(signed_millis(now)).max(0).unsigned_abs()
    }

    /// Appends the RFC 3339 form of `unix_millis`.
    pub(crate) fn write(&mut self, unix_millis: u64, out: &mut String) {
        let (second, millis) = (unix_millis / 1000, unix_millis % 1000);
        if self.second.replace(second) != Some(second) {
            let time = jiff::Timestamp::from_second(second as i64).unwrap_or(jiff::Timestamp::MAX);
            self.text.clear();
            let _ = write!(self.text, "{time:.0}");
            self.text.pop();
        }
        out.push_str(&self.text);
        out.push('.');
        for digit in [millis / 100, millis / 10 % 10, millis % 10] {
            out.push(char::from(b'0' + digit as u8));
        }
        out.push('Z');
    }
}

pub(crate) fn parse_unix_millis(timestamp: &str) -> Option<u64> {
    timestamp.parse::<jiff::Timestamp>().ok()?.as_millisecond().try_into().ok()
}

fn signed_millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ulid_opens_with_its_time() {
        let id = Ulid::new(1_469_918_176_385, &mut Random::new(0, 0));
        assert_eq!(&id.as_str()[..10], "01ARYZ6S41");
    }

    #[test]
    fn another_epoch_gives_other_ids_from_the_same_seed_and_time() {
        assert_ne!(Ulid::new(1, &mut Random::new(5, 1)), Ulid::new(1, &mut Random::new(5, 2)));
    }

    #[test]
    fn timestamps_are_rfc_3339_with_milliseconds() {
        let (mut clock, mut text) = (WallClock::default(), String::new());
        clock.write(1_798_215_988_004, &mut text);
        clock.write(1_798_215_989_750, &mut text);
        assert_eq!(text, "2026-12-25T16:26:28.004Z2026-12-25T16:26:29.750Z");
    }
}
