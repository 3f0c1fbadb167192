//! `[export.otlp]`, and OpenTelemetry's variables. No message repeats a header's value or a URL's path.

use std::collections::BTreeMap;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use percent_encoding::percent_decode_str;
use tapline_core::aep::{Capture, Severity};
use tapline_host::{Endpoint, Error, Preferences};

use super::batch::{BATCH_EVENTS, SERVICE_NAME};
use super::collector::Collector;
use super::tls;

pub(super) const ENDPOINT: &str = "export.otlp.endpoint";
const HEADERS: &str = "export.otlp.headers";
/// The one endpoint that is no base.
const WHOLE_URL: &str = "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT";
const LOGS_PATH: &str = "/v1/logs";
const TIMEOUT_MS: u64 = 10_000;
const INTERVAL_MS: u64 = 1000;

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
        if preferences.get("export.otlp.enabled")? == Some(false) {
            return Ok(None);
        }
        if let Some(variable) = disabling_variable() {
            if preferences.in_file(ENDPOINT).is_some() {
                tracing::warn!("{variable} turns the OTLP export off");
            }
            return Ok(None);
        }
        let Some(origin) = preferences.origin(ENDPOINT)? else { return Ok(None) };
        let endpoint: String = preferences.get(ENDPOINT)?.unwrap_or_default();
        let (url, server) = logs_url(&endpoint, &origin)?;
        let (headers, ceiling) = (
            headers(preferences, &server)?,
            preferences.get("export.otlp.capture")?.unwrap_or_default(),
        );
        let is_exposed = !server.uses_tls() && !server.is_loopback();
        if is_exposed && (!headers.is_empty() || ceiling > Capture::Metadata) {
            tracing::warn!("{server} is plain HTTP, which shows headers and events to the network");
        }

        let timeout = preferences.get("export.otlp.timeout_ms")?.unwrap_or(TIMEOUT_MS);
        let proxy = server.proxy_url().map(ureq::Proxy::new).transpose();
        let mut agent = ureq::Agent::config_builder()
            .proxy(proxy.map_err(|_| Error::setting("HTTPS_PROXY", "it cannot be used"))?)
            // One could lead the headers anywhere.
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("tapline/", env!("CARGO_PKG_VERSION")))
            .timeout_global((timeout > 0).then(|| Duration::from_millis(timeout)));
        if server.uses_tls() {
            agent = agent.tls_config(tls::config(preferences)?);
        }
        let is_chosen = |key, word| {
            Ok::<_, Error>(preferences.get::<String>(key)?.is_some_and(|it| it == word))
        };
        let mut resource: BTreeMap<_, _> =
            pairs(preferences, "export.otlp.resource_attributes")?.into_iter().collect();
        let service = preferences.get("export.otlp.service_name")?;
        resource.extend(service.map(|name| (SERVICE_NAME.to_owned(), name)));
        let interval = preferences.get("export.otlp.interval_ms")?.unwrap_or(INTERVAL_MS);
        let settings = Self {
            collector: Collector {
                agent: agent.build().new_agent(),
                name: server.to_string(),
                url,
                headers,
                is_json: is_chosen("export.otlp.protocol", "http/json")?,
                is_gzip: is_chosen("export.otlp.compression", "gzip")?,
            },
            ceiling,
            lowest: preferences.get("export.otlp.min_severity")?.unwrap_or(Severity::Debug),
            batch_size: preferences.get("export.otlp.batch_size")?.unwrap_or(BATCH_EVENTS),
            interval: Duration::from_millis(interval.max(10)),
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
    let server = server_of(&url)?.with_proxy_from_env()?;
    Ok((url, server))
}

fn server_of(url: &Uri) -> Result<Endpoint, Error> {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    Endpoint::new(&format!("{}://{authority}", url.scheme_str().unwrap_or_default()))
}

fn headers(preferences: &Preferences, server: &Endpoint) -> Result<HeaderMap, Error> {
    let origin = preferences.origin(HEADERS)?.unwrap_or_default();
    let files_server =
        preferences.in_file(ENDPOINT).and_then(|url| server_of(&url.parse().ok()?).ok());
    let is_elsewhere = files_server.is_some_and(|its| its.to_string() != server.to_string());
    if is_elsewhere && !origin.is_empty() && !origin.starts_with("OTEL_") {
        tracing::warn!(
            "the headers in config.toml are for its own endpoint, and do not go to {server}"
        );
        return Ok(HeaderMap::new());
    }
    let mut headers = HeaderMap::new();
    for (number, (name, value)) in (1..).zip(pairs(preferences, HEADERS)?) {
        let unusable = || Error::setting(&origin, format!("pair {number} is no valid HTTP header"));
        let name = HeaderName::try_from(name).map_err(|_| unusable())?;
        let mut value = HeaderValue::try_from(value).map_err(|_| unusable())?;
        // ureq sends only ASCII.
        value.to_str().map_err(|_| unusable())?;
        value.set_sensitive(true);
        headers.try_append(name, value).map_err(|_| unusable())?;
    }
    Ok(headers)
}

fn pairs(preferences: &Preferences, key: &str) -> Result<Vec<(String, String)>, Error> {
    let text: String = preferences.get(key)?.unwrap_or_default();
    let decoded = |part: &str| percent_decode_str(part.trim()).decode_utf8_lossy().into_owned();
    let pairs = text.split(',').filter_map(|pair| pair.split_once('='));
    Ok(pairs.map(|(name, value)| (decoded(name), decoded(value))).collect())
}
