//! JetStream without a relay.

use std::collections::VecDeque;
use std::time::Instant;

use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::Config;
use async_nats::jetstream::{self, Context};

use super::crowd::{SESSIONS, STEP, event};

/// As many as two relays have.
const IN_FLIGHT: usize = 2048;

/// The seconds to store the fleet's events, with an id and a subject for each session. Nothing reads them.
pub(super) async fn publish(url: &str, events: usize) -> f64 {
    let context = connect(url).await;
    let config =
        Config { name: "bare".into(), subjects: vec!["bare.*".into()], ..Config::default() };
    context.create_stream(config).await.unwrap();
    let (began, mut acks) = (Instant::now(), VecDeque::new());
    for number in 0..events {
        let session = number % SESSIONS;
        let text = event(session, number / SESSIONS, STEP, "");
        let message =
            PublishMessage::build().payload(text.into()).message_id(format!("{number:032}"));
        acks.push_back(context.send_publish(format!("bare.{session:032}"), message).await.unwrap());
        if acks.len() == IN_FLIGHT {
            acks.pop_front().unwrap().await.unwrap();
        }
    }
    for ack in acks {
        ack.await.unwrap();
    }
    let seconds = began.elapsed().as_secs_f64();
    assert_eq!(stream_size(url, "bare").await.0 as usize, events);
    context.delete_stream("bare").await.unwrap();
    seconds
}

/// Its messages and its bytes.
pub(super) async fn stream_size(url: &str, name: &str) -> (u64, u64) {
    let stream = connect(url).await.get_stream(name).await.unwrap();
    (stream.cached_info().state.messages, stream.cached_info().state.bytes)
}

async fn connect(url: &str) -> Context {
    jetstream::new(async_nats::connect(url).await.unwrap())
}
