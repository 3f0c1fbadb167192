//! What is kept with an open request, and what a consumer is told of the rest.

use super::*;
use crate::hub::store::{MAX_PINNED_BYTES, MAX_SESSIONS};

fn kind(seq: u64, kind: &str) -> Value {
    json!({ "type": kind, "seq": seq })
}

fn about(seq: u64, kind: &str, request: u64) -> Value {
    json!({ "type": kind, "seq": seq, "subject": format!("e{request}") })
}

#[test]
fn an_open_request_keeps_its_detail_and_its_sessions_latest_names_and_feed_state() {
    let mut hub = Hub::new(1, true);
    hub.post(kind(1, "x.tapline.session.updated"));
    hub.post(kind(0, "x.tapline.session.updated"));
    hub.post(kind(2, "x.tapline.feed.restored"));
    hub.post(about(3, "x.tapline.attention.detail", 99));
    hub.post(about(4, "x.tapline.attention.detail", 5));
    hub.post(kind(5, "attention.requested"));
    hub.post(kind(6, "x.tapline.feed.lost"));
    (7..10).for_each(|seq| hub.post(json!({ "seq": seq })));
    assert_eq!(seqs(&hub.replay(json!("all"))), [1, 4, 5, 6, 9]);
    hub.post(about(10, "attention.resolved", 5));
    assert_eq!(seqs(&hub.replay(json!("all"))), [1, 6, 10]);
}

#[test]
fn large_requests_are_kept_and_those_past_the_limit_are_counted_until_they_close() {
    let (mut hub, data) = (Hub::new(1, true), padding(1_000_000));
    let kept = MAX_PINNED_BYTES as u64 / 1_000_000 + 1;
    for seq in 0..kept + 2 {
        hub.post(json!({ "type": "attention.requested", "seq": seq, "data": data }));
    }
    let told = |hub: &mut Hub| hub.resume(json!([{ "session": "other", "seq": 0 }]));
    assert_eq!(told(&mut hub), [json!({ "partial": [2, 1, 0] })]);
    hub.post(about(100, "attention.resolved", kept));
    assert_eq!(told(&mut hub)[0]["partial"][0], 1);
    hub.post(kind(101, "session.ended"));
    assert!(told(&mut hub).is_empty());
}

#[test]
fn a_session_that_was_evicted_whole_is_owned_up_to() {
    let mut hub = Hub::new(10, true);
    hub.post(kind(0, "x.tapline.session.updated"));
    hub.post(kind(1, "run.finished"));
    assert_eq!(hub.resume(json!("all")).len(), 2, "a whole view says nothing");
    (0..2 * MAX_SESSIONS).for_each(|name| hub.post(json!({ "session": name.to_string() })));

    let from = |session, seq| json!([{ "session": session, "seq": seq }]);
    assert_eq!(hub.replay(from("s", 0)), [json!({ "earliest": 2 })]);
    assert!(hub.replay(from("s", 1)).is_empty() && hub.replay(from("unseen", 0)).is_empty());
    let all = hub.resume(json!("all"));
    assert_eq!(all[0], json!({ "partial": [0, 2 * MAX_SESSIONS + 2 - seqs(&all).len(), 0] }));
    assert_eq!(hub.store.usage.pinned, 0);
}

#[test]
fn an_emitters_latest_away_and_policy_outlast_floods_of_events_and_of_sessions() {
    let mut hub = Hub::new(1, true);
    hub.post(kind(0, "x.tapline.policy.changed"));
    hub.post(kind(1, "x.tapline.away.changed"));
    hub.post(kind(2, "x.tapline.policy.changed"));
    (3..6).for_each(|seq| hub.post(json!({ "seq": seq })));
    (0..2 * MAX_SESSIONS).for_each(|name| hub.post(json!({ "session": name.to_string() })));
    assert_eq!(seqs(&hub.replay(json!([{ "session": "s", "seq": 0 }]))), [1, 2, 5]);
}
