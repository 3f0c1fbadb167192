//! What a consumer gets when it reads too slowly.

use super::*;

#[test]
fn a_slow_consumer_loses_debug_and_then_info_but_nothing_that_matters() {
    let mut hub = Hub::new(10, true);
    let slow = hub.watch(json!({}));
    for (seqs, severity) in [(0..20, "debug"), (20..40, "info")] {
        for seq in seqs {
            hub.post(json!({ "seq": seq, "severity": severity, "data": padding(128 * 1024) }));
        }
    }
    hub.post(json!({ "seq": 40, "severity": "notice" }));
    hub.post(json!({ "seq": 41, "type": "attention.resolved", "severity": "info" }));
    let messages = hub.drain(slow);
    assert_eq!(seqs(&messages), (0..8).chain(20..28).chain([40, 41]).collect::<Vec<_>>());
    assert!(messages.contains(&json!({ "partial": [0, 0, 24] })));

    let dropped = |hub: &Hub| hub.readings().iter().find(|it| it.0 == "dropped_total").unwrap().2;
    assert_eq!(dropped(&hub), 24);
    hub.disconnect(slow);
    assert_eq!(dropped(&hub), 24);
}

#[test]
fn a_consumer_that_would_miss_a_notice_is_closed_with_its_position_and_delays_no_other() {
    let mut hub = Hub::new(10, true);
    let (slow, quick) = (hub.watch(json!({})), hub.watch(json!({})));
    hub.post(json!({ "seq": 0 }));
    hub.drain(slow);
    for seq in 1..40 {
        hub.post(json!({ "seq": seq, "severity": "notice", "data": padding(128 * 1024) }));
        assert_eq!(seqs(&hub.drain(quick)).last(), Some(&seq));
    }
    assert_eq!(hub.drain(slow), [json!({ "closing": "slow-consumer", "last": 0 })]);
}

#[test]
fn a_replay_larger_than_the_queue_arrives_whole_and_before_live_events() {
    let mut hub = Hub::new(20_000, true);
    for seq in 0..80 {
        hub.post(json!({ "seq": seq, "severity": "debug", "data": padding(128 * 1024) }));
    }
    let id = hub.watch(json!({ "from": "all" }));
    hub.post(json!({ "seq": 80, "severity": "debug" }));
    assert_eq!(seqs(&hub.drain(id)), (0..=80).collect::<Vec<_>>());
}

#[test]
fn unread_replays_and_subscriptions_are_limited_in_band() {
    let mut hub = Hub::new(10, true);
    (0..4).for_each(|seq| hub.post(json!({ "seq": seq, "data": padding(900_000) })));
    for (from, attempts) in [(json!("all"), 6), (json!(null), 65)] {
        let id = hub.join("consumer", &[]);
        for index in 0..attempts {
            let filter = json!({ "agent": "nobody" });
            let frame = json!({ "type": "subscribe", "id": index.to_string(), "from": from, "filter": filter });
            hub.say(id, &frame.to_string());
        }
        let replies = hub.drain(id);
        assert_eq!(replies[attempts - 2]["type"], "subscribed");
        assert_eq!(replies[attempts - 1]["code"], "limit-exceeded");
    }
}

#[test]
fn only_a_little_chatter_may_wait_for_more() {
    let mut hub = Hub::new(10, true);
    let id = hub.watch(json!({}));
    let mut is_urgent_after = |members| {
        hub.drain(id);
        hub.post(members);
        hub.poll_urgent(id, Waker::noop()).is_ready()
    };
    assert!(!is_urgent_after(json!({ "severity": "debug" })));
    assert!(is_urgent_after(json!({ "severity": "debug", "data": padding(40_000) })));
    assert!(is_urgent_after(json!({ "severity": "debug", "type": "attention.resolved" })));
    assert!(is_urgent_after(json!({ "severity": "info" })));
}
