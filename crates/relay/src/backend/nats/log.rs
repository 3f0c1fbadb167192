//! One JetStream stream, which may be a bucket: making it, writing to it and reading a part of it.
//!
//! Reads go to its leader. A bucket's direct get could be answered by a replica that lags.

use std::time::Duration;

use async_nats::HeaderMap;
use async_nats::jetstream::consumer::DeliverPolicy;
use async_nats::jetstream::consumer::push::{Ordered, OrderedConfig};
use async_nats::jetstream::context::{
    CreateStreamErrorKind, PublishAckFuture, PublishError, PublishErrorKind,
};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::{Config, Info, LastRawMessageErrorKind, Stream};
use async_nats::jetstream::{Context, ErrorCode, Message};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use tokio::time::timeout;

use super::follow::Progress;
use super::{Fault, layout, unavailable};
use crate::Refusal;

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const OPERATION: &str = "KV-Operation";
/// More than a `Nats-Msg-Id` takes on the wire.
const HEADER_BYTES: usize = 128;

pub(super) struct Log {
    context: Context,
    pub(super) config: Config,
    /// What the subject of every key starts with.
    prefix: String,
    pub(super) progress: Progress,
}

/// A message, as it was read.
pub(super) struct Entry<'a> {
    pub(super) key: &'a str,
    /// `None` if the key was deleted.
    pub(super) value: Option<&'a [u8]>,
    pub(super) sequence: u64,
    /// By the server's clock.
    pub(super) time: Timestamp,
    /// How many more the reader has to come.
    pub(super) pending: u64,
}

impl Log {
    pub(super) fn new(context: Context, config: Config, prefix: String) -> Self {
        let config = Config { subjects: vec![format!("{prefix}>")], ..config };
        Self { context, config, prefix, progress: Progress::default() }
    }

    /// Makes the stream if there is none. Its description tells it from an earlier one of its name.
    pub(super) async fn open(&self) -> Result<Info, Fault> {
        let mark = layout::digest(&[&self.context.client().new_inbox()]);
        let description = Some(format!("tapline's store, format 1, made as {}", &mark[..16]));
        let config = Config { description, ..self.config.clone() };
        let mut opened = self.context.get_or_create_stream(config.clone()).await;
        // 2.9 can tell the loser of a race to make it that its subjects overlap with the winner's.
        if let Err(CreateStreamErrorKind::JetStream(error)) =
            opened.as_ref().map_err(|it| it.kind())
            && error.error_code() == ErrorCode::STREAM_SUBJECT_OVERLAP
        {
            opened = self.context.get_or_create_stream(config).await;
        }
        let stream = opened.map_err(|error| {
            let is_lasting = match error.kind() {
                // Another relay has just made it, or servers are yet to join.
                CreateStreamErrorKind::JetStream(error) => {
                    let passing = [ErrorCode::STREAM_NAME_EXIST, ErrorCode::CLUSTER_NO_PEERS];
                    !passing.contains(&error.error_code())
                        && (error.code() != 503
                            || error.error_code() == ErrorCode::JETSTREAM_NOT_ENABLED_FOR_ACCOUNT)
                }
                _ => false,
            };
            let words = format!("cannot open the stream {}: {error}", self.config.name);
            Fault { words, is_lasting }
        })?;
        Ok(stream.cached_info().clone())
    }

    pub(super) async fn info(&self) -> Result<Info, Refusal> {
        self.open().await.map_err(|fault| unavailable(fault.words))
    }

    /// Sends a message. An id is left off where it would take a message past `max_payload`.
    pub(super) async fn send(
        &self,
        key: &str,
        value: Bytes,
        id: Option<String>,
    ) -> Result<PublishAckFuture, Refusal> {
        let id = id.filter(|_| value.len() + HEADER_BYTES <= self.context.client().max_payload());
        let message = id.into_iter().fold(message(Some(value)), PublishMessage::message_id);
        self.context.send_publish(self.subject(key), message).await.map_err(unavailable)
    }

    /// Writes a key, or with `None` deletes it, and gives the new revision.
    pub(super) async fn put(&self, key: &str, value: Option<Bytes>) -> Result<u64, Refusal> {
        self.write(key, message(value)).await.map_err(unavailable)
    }

    /// As [`put`](Self::put), or `None` if the key is no longer at `revision`, where 0 is "absent".
    pub(super) async fn swap(
        &self,
        key: &str,
        value: Option<Bytes>,
        revision: u64,
    ) -> Result<Option<u64>, Refusal> {
        match self.write(key, message(value).expected_last_subject_sequence(revision)).await {
            Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(None),
            outcome => outcome.map(Some).map_err(unavailable),
        }
    }

    /// Writes a key unless it has a value.
    pub(super) async fn create(&self, key: &str, value: Bytes) -> Result<Option<u64>, Refusal> {
        match self.get(key).await? {
            (Some(_), _) => Ok(None),
            (None, revision) => self.swap(key, Some(value), revision).await,
        }
    }

    /// Writes what is not worth waiting for.
    pub(super) async fn mention(&self, key: &str, value: Bytes) {
        self.context.client().publish(self.subject(key), value).await.ok();
    }

    /// A key's value and its revision.
    pub(super) async fn get(&self, key: &str) -> Result<(Option<Bytes>, u64), Refusal> {
        match self.stream().await?.get_last_raw_message_by_subject(&self.subject(key)).await {
            Ok(it) => Ok(((!is_deletion(Some(&it.headers))).then_some(it.payload), it.sequence)),
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok((None, 0)),
            Err(error) => Err(unavailable(error)),
        }
    }

    pub(super) async fn keys(&self, pattern: &str) -> Result<Vec<String>, Refusal> {
        let subjects = self.stream().await?.info_with_subjects(self.subject(pattern)).await;
        let keys =
            subjects.map_err(unavailable)?.map_ok(|(subject, _)| self.key(&subject).to_owned());
        keys.try_collect().await.map_err(unavailable)
    }

    /// Removes a key and leaves no mark, so those who follow the bucket are not told.
    pub(super) async fn purge(&self, key: &str) -> Result<(), Refusal> {
        self.stream().await?.purge().filter(self.subject(key)).await.map(drop).map_err(unavailable)
    }

    /// Shows `each` the messages of these keys and sequence numbers, in order.
    pub(super) async fn read(
        &self,
        pattern: &str,
        range: std::ops::Range<u64>,
        mut each: impl FnMut(Entry<'_>),
    ) -> Result<(), Refusal> {
        let mut cursor = self.cursor(Some(pattern), range.start).await?;
        while cursor.pending > 0 {
            let message = timeout(2 * REQUEST_TIMEOUT, cursor.messages.next()).await.ok().flatten();
            let message = message.ok_or_else(|| unavailable("a read has stalled"))?;
            let message = message.map_err(unavailable)?;
            let entry = self.entry(&message)?;
            cursor.pending = entry.pending;
            match entry.sequence {
                sequence if sequence >= range.end => break,
                sequence if sequence >= range.start => each(entry),
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) async fn cursor(&self, pattern: Option<&str>, from: u64) -> Result<Cursor, Refusal> {
        let config = OrderedConfig {
            deliver_subject: self.context.client().new_inbox(),
            filter_subject: pattern.map(|pattern| self.subject(pattern)).unwrap_or_default(),
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: from.max(1) },
            ..OrderedConfig::default()
        };
        let stream = self.stream().await?;
        let consumer = stream.create_consumer(config).await.map_err(unavailable)?;
        let info = consumer.cached_info();
        let (name, pending) = (info.name.clone(), info.num_pending);
        let messages = consumer.messages().await.map_err(unavailable)?;
        Ok(Cursor { messages, pending, name, stream })
    }

    pub(super) fn entry<'a>(&self, message: &'a Message) -> Result<Entry<'a>, Refusal> {
        let info = message.info().map_err(unavailable)?;
        let time = Timestamp::from_nanosecond(info.published.unix_timestamp_nanos());
        Ok(Entry {
            key: self.key(&message.subject),
            value: (!is_deletion(message.headers.as_ref())).then_some(&message.payload[..]),
            sequence: info.stream_sequence,
            time: time.unwrap_or_default(),
            pending: info.pending,
        })
    }

    async fn write(&self, key: &str, message: PublishMessage) -> Result<u64, PublishError> {
        Ok(self.context.send_publish(self.subject(key), message).await?.await?.sequence)
    }

    async fn stream(&self) -> Result<Stream<()>, Refusal> {
        self.context.get_stream_no_info(&self.config.name).await.map_err(unavailable)
    }

    fn subject(&self, key: &str) -> String {
        [&self.prefix, key].concat()
    }

    fn key<'a>(&self, subject: &'a str) -> &'a str {
        subject.strip_prefix(&self.prefix).unwrap_or_default()
    }
}

/// An ordered consumer, which is deleted with it.
pub(super) struct Cursor {
    pub(super) messages: Ordered,
    pending: u64,
    name: String,
    stream: Stream<()>,
}

impl Drop for Cursor {
    fn drop(&mut self) {
        let (stream, name) = (self.stream.clone(), std::mem::take(&mut self.name));
        // Otherwise the server deletes it after half a minute.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { stream.delete_consumer(&name).await.ok() });
        }
    }
}

impl Entry<'_> {
    /// `None` for a deletion, and for what this release cannot read.
    pub(super) fn json<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(self.value?).ok()
    }
}

pub(super) fn json(value: &impl serde::Serialize) -> Bytes {
    serde_json::to_vec(value).unwrap_or_default().into()
}

fn message(value: Option<Bytes>) -> PublishMessage {
    match value {
        Some(value) => PublishMessage::build().payload(value),
        None => PublishMessage::build().header(OPERATION, "DEL"),
    }
}

fn is_deletion(headers: Option<&HeaderMap>) -> bool {
    headers.and_then(|headers| headers.get(OPERATION)).is_some_and(|it| it.as_str() != "PUT")
}
