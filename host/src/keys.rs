//! Every setting: its key in `config.toml`, its variable, and the values that it takes.
//!
//! A key in a table is written with dots, as in `alerts.ntfy.topic`.

use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroU32;
use std::str::FromStr;

use tapline_core::aep::{Capture, Severity};
use tapline_core::{ACK_WINDOW, Profile};

use crate::Endpoint;

#[derive(Debug)]
pub(crate) struct Key {
    pub(crate) name: &'static str,
    /// One that starts with `_` follows the profile's prefix.
    pub(crate) variable: Option<&'static str>,
    pub(crate) kind: Kind,
}

#[derive(Debug)]
pub(crate) struct Kind {
    /// Completes the sentence "expected ...".
    pub(crate) expected: &'static str,
    /// The value in the spelling that its type parses, if it is one of this kind.
    pub(crate) read: fn(&str) -> Option<String>,
}

const SWITCH: Kind = Kind { expected: "true or false (1 or 0)", read: switch };
const PORT: Kind = Kind { expected: "a port from 0 to 65535", read: parses::<u16> };
const CAPTURE: Kind =
    Kind { expected: "one of none, metadata, redacted, full", read: parses::<Capture> };
const SEVERITY: Kind = Kind {
    expected: "one of debug, info, notice, warning, error, critical",
    read: parses::<Severity>,
};
const HOST: Kind = Kind { expected: "an IP address, such as 127.0.0.1 or ::1", read: host };
const URL: Kind = Kind {
    expected: "a URL such as http://127.0.0.1:PORT, without credentials or a query",
    read: url,
};
const ATTACH: Kind = Kind {
    expected: "a URL such as http://127.0.0.1:PORT, without credentials or a query; or true or false",
    read: |text| switch(text).or_else(|| url(text)),
};
const PROFILE: Kind = Kind {
    expected: "an agent's profile, such as opencode or kilocode",
    read: |text| Some(Profile::named(text)?.name.to_owned()),
};
const ACK_GUARD: Kind = Kind {
    expected: "a number of milliseconds above 0 and below the ack window of 10000 ms",
    read: |text| (1..ACK_WINDOW.as_millis()).contains(&text.parse().ok()?).then(|| text.into()),
};
const COMMAND: Kind =
    Kind { expected: "a shell command", read: |text| (!text.is_empty()).then(|| text.into()) };
const FILE: Kind = Kind { expected: "a file's path", read: COMMAND.read };
const DOMAIN: Kind = Kind { expected: "a domain name, such as agents.example.org", read: domain };
const EMAIL: Kind =
    Kind { expected: "an e-mail address", read: |text| text.contains('@').then(|| text.into()) };
const NAMES: Kind = Kind { expected: "a list of variables' names", read: parses::<String> };
const EVENTS: Kind = Kind { expected: "a number of events", read: parses::<usize> };
const DAYS: Kind = Kind { expected: "a number of days, 1 or more", read: parses::<NonZeroU32> };
const CONNECTIONS: Kind = Kind {
    expected: "a number of connections from 1 to 1000000",
    read: |text| (1..=1_000_000).contains(&text.parse::<u32>().ok()?).then(|| text.into()),
};
const SERVERS: Kind = Kind { expected: "NATS URLs, between commas", read: COMMAND.read };
const REPLICAS: Kind = Kind {
    expected: "a number of servers from 1 to 5",
    read: |text| (1..=5).contains(&text.parse::<u8>().ok()?).then(|| text.into()),
};
const MILLISECONDS: Kind = Kind { expected: "a number of milliseconds", read: parses::<u64> };
const SECONDS: Kind = Kind { expected: "a number of seconds", read: parses::<u32> };
const TOKEN: Kind = Kind {
    expected: "a token of printable ASCII",
    read: |text| made_of(text, u8::is_ascii_graphic),
};
/// ntfy takes 64 characters, and the reply topic's name is 6 longer.
const TOPIC: Kind = Kind {
    expected: "a topic of up to 58 letters, digits, - and _",
    read: |text| {
        made_of(text, |byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte))
            .filter(|topic| topic.len() <= 58)
    },
};
const WEBHOOK: Kind = Kind {
    expected: "an http or https URL, without a user or password",
    read: |text| url(text.split('?').next()?).and(parses::<http::Uri>(text)),
};
const CONTACT: Kind = Kind {
    expected: "a mailto: or https: URL",
    read: |text| (text.starts_with("mailto:") || text.starts_with("https:")).then(|| text.into()),
};
const SERVICES: Kind = Kind {
    expected: "a list of hosts, such as push.example.org or push.example.org:8443",
    read: |text| {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-:,[]".contains(&byte);
        text.bytes().all(is_plain).then(|| text.into())
    },
};
const COUNT: Kind = Kind { expected: "a whole number, 1 or more", read: parses::<NonZeroU32> };
const TIMEOUT: Kind = Kind { expected: MILLISECONDS.expected, read: parses::<u32> };
const NAME: Kind = Kind { expected: "a name", read: COMMAND.read };
const OTLP_PROTOCOL: Kind = Kind {
    expected: "http/protobuf or http/json; tapline does not speak gRPC",
    read: |text| one_of(text, &["http/protobuf", "http/json"]),
};
const COMPRESSION: Kind =
    Kind { expected: "gzip or none", read: |text| one_of(text, &["gzip", "none"]) };
/// The names and values are percent-encoded. In the file they may be a table.
pub(crate) const PAIRS: Kind = Kind {
    expected: "name=value pairs parted by commas, or a table of strings",
    read: |text| {
        let is_pair = |pair: &str| pair.is_empty() || pair.find('=').is_some_and(|at| at > 0);
        text.split(',').map(str::trim).all(is_pair).then(|| text.into())
    },
};

pub(crate) static KEYS: &[Key] = &[
    key("accept_prompts", Some("AEP_ACCEPT_PROMPTS"), SWITCH),
    key("ack_guard_ms", Some("_SSE_ACK_GUARD_MS"), ACK_GUARD),
    key("acme", None, DOMAIN),
    key("acme_directory", None, URL),
    key("acme_email", None, EMAIL),
    key("alerts.away_after_s", None, SECONDS),
    key("alerts.desktop", None, SWITCH),
    key("alerts.ntfy.answer", None, SWITCH),
    key("alerts.ntfy.token", None, TOKEN),
    key("alerts.ntfy.topic", None, TOPIC),
    key("alerts.ntfy.url", None, URL),
    key("alerts.push.contact", None, CONTACT),
    key("alerts.push.services", None, SERVICES),
    key("alerts.remind_after_s", None, SECONDS),
    key("alerts.shortest_run_s", None, SECONDS),
    key("alerts.webhook.token", None, TOKEN),
    key("alerts.webhook.url", None, WEBHOOK),
    key("answer_questions", None, SWITCH),
    key("attach", None, ATTACH),
    key("attention_timeout_ms", Some("AEP_ATTENTION_TIMEOUT_MS"), MILLISECONDS),
    key("bridge_port", Some("AEP_SSE_IN_PORT"), PORT),
    key("buffer", Some("AEP_BUFFER"), EVENTS),
    key("capture", Some("AEP_CAPTURE"), CAPTURE),
    key("capture_attention", Some("AEP_CAPTURE_ATTENTION"), CAPTURE),
    key("control", Some("_SSE_CONTROL"), SWITCH),
    key("daemon_port", Some("AEP_ADAPTER_PORT"), PORT),
    key("export.otlp.batch_size", Some("OTEL_BLRP_MAX_EXPORT_BATCH_SIZE"), COUNT),
    key("export.otlp.capture", None, CAPTURE),
    key("export.otlp.certificate", Some("OTEL_EXPORTER_OTLP_CERTIFICATE"), FILE),
    key("export.otlp.client_certificate", Some("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE"), FILE),
    key("export.otlp.client_key", Some("OTEL_EXPORTER_OTLP_CLIENT_KEY"), FILE),
    key("export.otlp.compression", Some("OTEL_EXPORTER_OTLP_COMPRESSION"), COMPRESSION),
    key("export.otlp.enabled", None, SWITCH),
    key("export.otlp.endpoint", Some("OTEL_EXPORTER_OTLP_ENDPOINT"), WEBHOOK),
    key("export.otlp.headers", Some("OTEL_EXPORTER_OTLP_HEADERS"), PAIRS),
    key("export.otlp.interval_ms", Some("OTEL_BLRP_SCHEDULE_DELAY"), TIMEOUT),
    key("export.otlp.min_severity", None, SEVERITY),
    key("export.otlp.protocol", Some("OTEL_EXPORTER_OTLP_PROTOCOL"), OTLP_PROTOCOL),
    key("export.otlp.resource_attributes", Some("OTEL_RESOURCE_ATTRIBUTES"), PAIRS),
    key("export.otlp.service_name", Some("OTEL_SERVICE_NAME"), NAME),
    key("export.otlp.timeout_ms", Some("OTEL_EXPORTER_OTLP_TIMEOUT"), TIMEOUT),
    key("host", Some("AEP_HOST"), HOST),
    key("insecure", None, SWITCH),
    key("max_connections", Some("AEP_MAX_CONNECTIONS"), CONNECTIONS),
    key("min_severity", Some("AEP_MIN_SEVERITY"), SEVERITY),
    key("nats", Some("AEP_NATS"), SERVERS),
    key("nats_ca", Some("NATS_CA"), FILE),
    key("nats_cert", Some("NATS_CERT"), FILE),
    key("nats_creds", Some("NATS_CREDS"), FILE),
    key("nats_key", Some("NATS_KEY"), FILE),
    key("no_token", None, SWITCH),
    key("notify", None, COMMAND),
    key("port", Some("AEP_PORT"), PORT),
    key("primary", None, SWITCH),
    key("profile", None, PROFILE),
    key("public_url", None, URL),
    key("redact_pii", Some("AEP_REDACT_PII"), SWITCH),
    key("relay", Some("AEP_RELAY"), URL),
    key("replicas", Some("AEP_REPLICAS"), REPLICAS),
    key("retain_days", Some("AEP_RETAIN_DAYS"), DAYS),
    key("secret_names", Some("AEP_SECRET_NAMES"), NAMES),
    key("tls_cert", None, FILE),
    key("tls_key", None, FILE),
    key("url", Some("_URL"), URL),
];

const fn key(name: &'static str, variable: Option<&'static str>, kind: Kind) -> Key {
    Key { name, variable, kind }
}

/// The key of this name, or else a sentence that names the nearest.
pub(crate) fn named(name: &str) -> Result<&'static Key, String> {
    KEYS.iter().find(|key| key.name == name).ok_or_else(|| {
        let word = name.rsplit('.').next().unwrap_or_default().chars().take(64);
        let word = word.collect::<String>().to_lowercase();
        let path = name.chars().take(64).collect::<String>();
        let likeness = |key: &&Key| match key.name.contains('.') {
            true => strsim::jaro_winkler(&path, key.name),
            false => strsim::jaro_winkler(word.trim_start_matches("aep_"), key.name),
        };
        let nearest = KEYS.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let nearest = nearest.map_or("", |key| key.name);
        let is_misplaced = name.contains('.') && word == nearest;
        let place = if is_misplaced { ", which goes above the first [table]" } else { "" };
        format!("unknown key {name:?}; the nearest known one is {nearest:?}{place}")
    })
}

fn parses<T: FromStr>(text: &str) -> Option<String> {
    text.parse::<T>().ok().map(|_| text.to_owned())
}

fn made_of(text: &str, is_allowed: fn(&u8) -> bool) -> Option<String> {
    (!text.is_empty() && text.as_bytes().iter().all(is_allowed)).then(|| text.to_owned())
}

fn one_of(text: &str, words: &[&str]) -> Option<String> {
    Some(text.to_ascii_lowercase()).filter(|word| words.contains(&word.as_str()))
}

fn switch(text: &str) -> Option<String> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Some(true.to_string()),
        "0" | "false" | "off" | "no" => Some(false.to_string()),
        _ => None,
    }
}

fn host(text: &str) -> Option<String> {
    match text.trim_matches(['[', ']']) {
        "localhost" => Some(Ipv4Addr::LOCALHOST.to_string()),
        address => parses::<IpAddr>(address),
    }
}

fn domain(text: &str) -> Option<String> {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let name = text.trim_end_matches('.').to_ascii_lowercase();
    (name.split('.').all(is_label) && name.parse::<IpAddr>().is_err()).then_some(name)
}

fn url(text: &str) -> Option<String> {
    Endpoint::new(text).ok().map(|_| text.to_owned())
}
