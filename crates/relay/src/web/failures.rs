//! Slows down an address that keeps showing wrong tokens or codes. A right one is never counted or
//! held up, so nobody can lock out a device that shares their address.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::Rejection;

const WINDOW: Duration = Duration::from_secs(60);
const FAILURES_PER_WINDOW: u32 = 20;
/// Past this, any further address is taken to be over the limit.
const MAX_ADDRESSES: usize = 1024;
const DELAY: Duration = Duration::from_secs(1);

/// The start of the window, and each address's failures in it.
pub(super) struct Failures(Mutex<(Instant, HashMap<IpAddr, u32>)>);

impl Failures {
    pub(super) fn new() -> Self {
        Self(Mutex::new((Instant::now(), HashMap::new())))
    }

    /// Counts a failure, and gives `usual`, or past the limit a late 429.
    pub(super) async fn refuse(&self, address: IpAddr, usual: impl IntoResponse) -> Response {
        if self.is_within_limit(address, Instant::now()) {
            return usual.into_response();
        }
        sleep(DELAY).await;
        let detail = "this token or code is wrong, as many from this address have been";
        let rejection = Rejection::new(StatusCode::TOO_MANY_REQUESTS, "too-many-failures", detail);
        ([(header::RETRY_AFTER, WINDOW.as_secs().to_string())], rejection).into_response()
    }

    fn is_within_limit(&self, address: IpAddr, now: Instant) -> bool {
        let (started, counts) = &mut *self.0.lock();
        if now.duration_since(*started) >= WINDOW {
            (*started, *counts) = (now, HashMap::new());
        }
        if counts.len() >= MAX_ADDRESSES && !counts.contains_key(&address) {
            return false;
        }
        let count = counts.entry(address).or_default();
        *count = count.saturating_add(1);
        if *count == FAILURES_PER_WINDOW + 1 {
            tracing::warn!("{address} keeps showing the relay wrong tokens or pairing codes");
        }
        *count <= FAILURES_PER_WINDOW
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_address_has_its_own_allowance_in_each_window() {
        let (failures, now) = (Failures::new(), Instant::now());
        let allows =
            |address: u32, time| failures.is_within_limit(IpAddr::V4(address.into()), time);
        let now = now + WINDOW;
        assert_eq!((0..30).filter(|_| allows(0, now)).count(), 20);
        assert_eq!((1..2000).filter(|address| allows(*address, now)).count(), MAX_ADDRESSES - 1);
        assert!(allows(0, now + WINDOW));
    }
}
