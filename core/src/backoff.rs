//! The wait before each new try at a link, and saying only once why it is down.

use std::time::Duration;

use crate::Peer;
use crate::aep::Severity;
use crate::effects::Effects;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(5);
/// A link that fails sooner than this after coming up does not start again from `FIRST`.
const STABLE: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(crate) struct Backoff {
    failures: u32,
    up_since: Option<Duration>,
    reported: String,
}

impl Backoff {
    pub(crate) fn succeeded(&mut self, now: Duration) {
        self.up_since.get_or_insert(now);
        self.reported.clear();
    }

    /// Reports `cause` if it is news, and returns the time of the next try.
    pub(crate) fn failed(&mut self, peer: Peer, cause: String, effects: &mut Effects) -> Duration {
        if cause != self.reported {
            effects.notice(Severity::Warning, Some(peer), &cause);
            self.reported = cause;
        }
        if self.up_since.take().is_some_and(|since| effects.now - since >= STABLE) {
            self.failures = 0;
        }
        let ceiling = FIRST.saturating_mul(1 << self.failures.min(16)).min(LONGEST);
        self.failures = self.failures.saturating_add(1);
        let jitter = (effects.random.next() % 1000) as u32;
        effects.after(ceiling / 2 + ceiling / 2 * jitter / 1000)
    }
}
