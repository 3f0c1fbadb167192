//! `[export.otlp]`, and OpenTelemetry's variables. No message repeats a header's value or a URL's path.

use std::collections::BTreeMap;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use tapline_core::aep::{Capture, Severity};
use tapline_host::{Endpoint, Error, Preferences};

use super::batch::{BATCH_EVENTS, SERVICE_NAME};
use super::collector::Collector;
use super::tls;

/// The one endpoint that is no base.
const WHOLE_URL: &str = "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT";
const LOGS_PATH: &str = "/v1/logs";
const TIMEOUT_MS: u32 = 10_000;
const INTERVAL_MS: u32 = 1000;

pub(super) struct Settings {
    pub(super) collector: Collector,
    pub(super) ceiling: Capture,
    pub(super) lowest: Severity,
    pub(super) batch_size: usize,
    pub(super) interval: Duration,
    pub(super) resource: BTreeMap<String, String>,
}

impl Settings {
    pub(super) fn read(preferences: &Preferences) -> Result<Option<Self>, Error> {
        if preferences.export.otlp.enabled == Some(false) {
            return Ok(None);
        }
        if let Some(variable) = disabling_variable() {
            if preferences.file.export.otlp.endpoint.is_some() {
                tracing::warn!("{variable} turns the OTLP export off");
            }
            return Ok(None);
        }
        let Some(preferences) = &preferences.for_export()? else { return Ok(None) };
        let otlp = preferences.export.otlp.clone();
        let origin = preferences.origin("export.otlp.endpoint").unwrap_or_default();
        let (url, server) = logs_url(&otlp.endpoint.unwrap_or_default(), origin)?;
        let (headers, ceiling) = (headers(preferences, &server)?, otlp.capture.unwrap_or_default());
        if server.is_exposed() && (!headers.is_empty() || ceiling > Capture::Metadata) {
            tracing::warn!("{server} is plain HTTP, which shows headers and events to the network");
        }

        let timeout = otlp.timeout_ms.unwrap_or(TIMEOUT_MS);
        let mut agent = tapline_common::http::agent(&server)?
            .timeout_global((timeout > 0).then(|| Duration::from_millis(timeout.into())));
        if server.uses_tls() {
            agent = agent.tls_config(tls::config(preferences)?);
        }
        let mut resource = BTreeMap::from_iter(otlp.resource_attributes);
        resource.extend(otlp.service_name.map(|name| (SERVICE_NAME.to_owned(), name)));
        let settings = Self {
            collector: Collector {
                agent: agent.build().new_agent(),
                name: server.to_string(),
                url,
                headers,
                is_json: otlp.protocol.is_some_and(|it| it == "http/json"),
                is_gzip: otlp.compression.is_some_and(|it| it == "gzip"),
            },
            ceiling,
            lowest: otlp.min_severity.unwrap_or(Severity::Debug),
            batch_size: otlp.batch_size.unwrap_or(BATCH_EVENTS),
            interval: Duration::from_millis(otlp.interval_ms.unwrap_or(INTERVAL_MS).max(10).into()),
            resource,
        };
        tracing::info!("exporting the journal to {server} at capture {ceiling} ({origin})");
        Ok(Some(settings))
    }
}

fn disabling_variable() -> Option<&'static str> {
    let says = |name: &str, word: &str| {
        std::env::var(name).is_ok_and(|text| text.trim().eq_ignore_ascii_case(word))
    };
    let all = [("OTEL_SDK_DISABLED", "true"), ("OTEL_LOGS_EXPORTER", "none")];
    all.into_iter().find(|(name, word)| says(name, word)).map(|(name, _)| name)
}

/// Where logs go, and the server alone, which may be named in a log.
fn logs_url(endpoint: &str, origin: &str) -> Result<(Uri, Endpoint), Error> {
    let malformed = |_| Error::setting(origin, "expected an http or https URL");
    let (base, query) = endpoint.split_at(endpoint.find('?').unwrap_or(endpoint.len()));
    // People paste the whole URL into the file. A variable means what OpenTelemetry says.
    let is_whole =
        origin == WHOLE_URL || (!origin.starts_with("OTEL_") && base.ends_with(LOGS_PATH));
    let url = match is_whole {
        true => endpoint.to_owned(),
        false => format!("{}{LOGS_PATH}{query}", base.trim_end_matches('/')),
    };
    let url: Uri = url.parse().map_err(malformed)?;
    let server = Endpoint::of_origin(&url)?;
    Ok((url, server))
}

fn headers(preferences: &Preferences, server: &Endpoint) -> Result<HeaderMap, Error> {
    let origin = preferences.origin("export.otlp.headers").unwrap_or_default();
    let files_url = preferences.file.export.otlp.endpoint.as_ref();
    let files_server = files_url.and_then(|url| Endpoint::of_origin(&url.parse().ok()?).ok());
    let is_elsewhere = files_server.is_some_and(|its| its.to_string() != server.to_string());
    if is_elsewhere && !origin.is_empty() && !origin.starts_with("OTEL_") {
        tracing::warn!(
            "the headers in config.toml are for its own endpoint, and do not go to {server}"
        );
        return Ok(HeaderMap::new());
    }
    let mut headers = HeaderMap::new();
    for (number, (name, value)) in (1..).zip(&preferences.export.otlp.headers) {
        let unusable = || Error::setting(origin, format!("pair {number} is no valid HTTP header"));
        let name = HeaderName::try_from(name).map_err(|_| unusable())?;
        let mut value = HeaderValue::try_from(value).map_err(|_| unusable())?;
        // ureq sends only ASCII.
        value.to_str().map_err(|_| unusable())?;
        value.set_sensitive(true);
        headers.try_append(name, value).map_err(|_| unusable())?;
    }
    Ok(headers)
}
