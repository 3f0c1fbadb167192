//! One request to the collector, and what OTLP says that its answer means.

use std::io::{self, Read, Write};
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Request, Response, Uri};
use jiff::Timestamp;
use prost::Message;
use serde_json::Value;
use tapline_client::text::escaped;
use tapline_common::http::retry_after;
use ureq::Body;

use super::Halt;
use super::messages::{
    ExportLogsServiceRequest, ExportLogsServiceResponse, PartialSuccess, RpcStatus,
};

const ANSWER_BYTES: u64 = 64 << 10;
const QUOTED_CHARACTERS: usize = 300;
/// A collector that asks for a longer pause gets this one.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// A shorter word of a header is no secret, and hiding it would garble a message.
const SHORTEST_SECRET: usize = 4;

pub(super) struct Collector {
    pub(super) agent: ureq::Agent,
    /// Its URL without the path, which may be a secret.
    pub(super) name: String,
    pub(super) url: Uri,
    pub(super) headers: HeaderMap,
    pub(super) is_json: bool,
    pub(super) is_gzip: bool,
}

pub(super) enum Answer {
    /// All but `rejected` were taken. Words with none rejected are a warning.
    Taken {
        rejected: u64,
        words: String,
    },
    TooLarge(String),
    BadData(String),
}

impl Collector {
    pub(super) fn send(&self, logs: &ExportLogsServiceRequest) -> Result<Answer, Halt> {
        match self.post(logs) {
            Ok(response) => self.understand(response),
            Err(ureq::Error::BadUri(_)) => Err(Halt::Refusal("its URL cannot be used".into())),
            Err(error) => {
                let why =
                    format!("cannot reach {}: {}", self.name, self.quoted(&error.to_string()));
                Err(Halt::Outage(why, Duration::ZERO))
            }
        }
    }

    fn post(&self, logs: &ExportLogsServiceRequest) -> Result<Response<Body>, ureq::Error> {
        let mut headers = self.headers.clone();
        let (kind, mut body) = match self.is_json {
            true => ("application/json", serde_json::to_vec(logs).map_err(io::Error::from)?),
            false => ("application/x-protobuf", logs.encode_to_vec()),
        };
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        if self.is_gzip {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&body)?;
            body = encoder.finish()?;
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        let mut request = Request::post(&self.url).body(body)?;
        *request.headers_mut() = headers;
        self.agent.run(request)
    }

    fn understand(&self, mut response: Response<Body>) -> Result<Answer, Halt> {
        // The status stands, even if the body breaks off.
        let body = &mut Vec::new();
        response.body_mut().as_reader().take(ANSWER_BYTES).read_to_end(body).ok();
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let kind = header(CONTENT_TYPE).unwrap_or_default();
        let answered = format!("{} answered {}", self.name, response.status());
        if response.status().is_success() {
            if kind.starts_with("text/html") && body.trim_ascii_start().starts_with(b"<") {
                return Err(Halt::Refusal(answered + " with a web page, so it is no collector"));
            }
            let partial = partial_success(kind, body);
            let rejected = partial.rejected_log_records.try_into().unwrap_or(0);
            return Ok(Answer::Taken { rejected, words: self.quoted(&partial.error_message) });
        }
        let why = match self.quoted(&complaint(kind, body)) {
            words if words.is_empty() => answered,
            words => format!("{answered}: {words}"),
        };
        let pause = retry_after(header(RETRY_AFTER).unwrap_or_default(), Timestamp::now());
        match response.status().as_u16() {
            429 | 502..=504 => Err(Halt::Outage(why, pause.min(LONGEST_PAUSE))),
            413 => Ok(Answer::TooLarge(why)),
            400 | 422 => Ok(Answer::BadData(why)),
            _ => Err(Halt::Refusal(why)),
        }
    }

    /// A collector's own words, fit for a log. It may repeat the credential that it did not like.
    fn quoted(&self, words: &str) -> String {
        let values = self.headers.values().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let values: Vec<_> = values.collect();
        let query = self.url.query().unwrap_or_default().split('&');
        let in_url = query.filter_map(|pair| pair.rsplit('=').next());
        let secrets = values.iter().flat_map(|value| value.split_whitespace()).chain(in_url);
        let mut secrets: Vec<_> = secrets.filter(|it| it.len() >= SHORTEST_SECRET).collect();
        secrets.extend(self.url.path().split('/').filter(|part| part.len() >= 4 * SHORTEST_SECRET));
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let words = secrets.iter().fold(words.to_owned(), |words, it| words.replace(it, "***"));
        escaped(&words.trim().chars().take(QUOTED_CHARACTERS).collect::<String>())
    }
}

fn partial_success(kind: &str, body: &[u8]) -> PartialSuccess {
    if !kind.starts_with("application/json") {
        return ExportLogsServiceResponse::decode(body).unwrap_or_default().partial_success;
    }
    let partial = &serde_json::from_slice::<Value>(body).unwrap_or_default()["partialSuccess"];
    let count = &partial["rejectedLogRecords"];
    PartialSuccess {
        rejected_log_records: count.as_i64().or_else(|| count.as_str()?.parse().ok()).unwrap_or(0),
        error_message: partial["errorMessage"].as_str().unwrap_or_default().to_owned(),
    }
}

fn complaint(kind: &str, body: &[u8]) -> String {
    match kind.split(';').next().unwrap_or_default() {
        "application/x-protobuf" => RpcStatus::decode(body).unwrap_or_default().message,
        "application/json" => {
            let status: Value = serde_json::from_slice(body).unwrap_or_default();
            status["message"].as_str().unwrap_or_default().to_owned()
        }
        "text/plain" => String::from_utf8_lossy(body).into_owned(),
        _ => String::new(),
    }
}
